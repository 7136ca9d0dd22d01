// RUN: npu-opt %s --graph-fuse | FileCheck %s
// RUN: npu-opt %s --graph-fuse --graph-fuse | FileCheck %s
// RUN: npu-opt %s --graph-fuse=max-operators=2 | FileCheck %s --check-prefix=PAIRS

!t = tensor<1x4x8xf32>
!w = tensor<4x4x1xf32>
!b = tensor<4x1xf32>
!row = tensor<1x4x1xf32>

// CHECK-LABEL: @residual
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.fused -> tensor<1x4x8xf32> {
// CHECK-NEXT:   graph.conv
// CHECK-NEXT:   graph.add
// CHECK-NEXT:   graph.add
// CHECK-NEXT:   graph.relu
// CHECK-NEXT:   graph.yield
// PAIRS-LABEL: @residual
// PAIRS: graph.conv
// PAIRS-NEXT: graph.add
// PAIRS-NEXT: graph.yield
func.func @residual(%x: !t, %w: !w, %b: !b) -> !t {
  %e = graph.exp %x : !t
  %0 = graph.conv %e, %w : !t, !w
  %1 = graph.add %0, %b : !t, !b
  %2 = graph.add %e, %1 : !t, !t
  %3 = graph.relu %2 : !t
  return %3 : !t
}

// CHECK-LABEL: @diamond_with_two_outputs
// CHECK-NEXT: %[[FIRST:.*]], %[[SECOND:.*]] = graph.fused
// CHECK-NEXT:   graph.conv
// CHECK-NEXT:   %[[SUM:.*]] = graph.add
// CHECK-NEXT:   graph.sigmoid
// CHECK-NEXT:   %[[PRODUCT:.*]] = graph.mul
// CHECK-NEXT:   graph.yield %[[SUM]], %[[PRODUCT]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[S:.*]] = graph.softmax %[[FIRST]]
// CHECK-NEXT: return %[[SECOND]], %[[S]]
func.func @diamond_with_two_outputs(%x: !t, %w: !w, %b: !b) -> (!t, !t) {
  %0 = graph.conv %x, %w : !t, !w
  %1 = graph.add %0, %b : !t, !b
  %s = graph.softmax %1 : !t
  %2 = graph.sigmoid %1 : !t
  %3 = graph.mul %1, %2 : !t, !t
  return %3, %s : !t, !t
}

// CHECK-LABEL: @no_cycle
// CHECK-NOT: graph.fused
func.func @no_cycle(%x: !t) -> !t {
  %0 = graph.exp %x : !t
  %1 = graph.softmax %0 : !t
  %2 = graph.add %0, %1 : !t, !t
  %3 = call @no_cycle(%2) : (!t) -> !t
  %4 = graph.add %2, %3 : !t, !t
  return %4 : !t
}

// A complex operator takes no consumer of another shape or layout, and no second of its kind.
// CHECK-LABEL: @complex_alone
// CHECK-NOT: graph.fused
func.func @complex_alone(%x: !t, %w: !w, %large: tensor<2x4x8xf32>) {
  %0 = graph.conv %x, %w : !t, !w
  %1 = graph.add %0, %large : !t, tensor<2x4x8xf32>
  %2 = graph.relu %0 : !t -> tensor<1x4x8xf32, #graph.layout<(n, c, w) -> (n, w, c)>>
  %3 = graph.reshape %0 {shape = [1, 4, 8]} : !t
  %4 = graph.max_pool %0 {kernel_shape = [1]} : !t
  return
}

// CHECK-LABEL: @reduction
// CHECK-NEXT: graph.fused
// CHECK-NEXT:   graph.transpose
// CHECK-NEXT:   graph.mul
// CHECK-NEXT:   graph.reduce_mean
// CHECK-NEXT:   graph.sqrt
// CHECK-NEXT:   graph.yield
// CHECK-NEXT: }
// CHECK-NEXT: graph.div
func.func @reduction(%x: tensor<8x4x1xf32>, %y: !t) -> (!t, !row) {
  %0 = graph.transpose %x : tensor<8x4x1xf32>
  %1 = graph.mul %0, %0 : !t, !t
  %2 = graph.reduce_mean %1 {axes = [2]} : !t
  %3 = graph.sqrt %2 : !row
  %4 = graph.div %y, %3 : !t, !row
  return %4, %3 : !t, !row
}

// CHECK-LABEL: @normalisation
// CHECK-NEXT: graph.fused
// CHECK-NEXT:   graph.mul
// CHECK-NEXT:   graph.reduce_mean
// CHECK-NEXT:   graph.sqrt
// CHECK-NEXT:   graph.div
// CHECK-NEXT:   graph.yield
func.func @normalisation(%x: !t) -> !t {
  %0 = graph.mul %x, %x : !t, !t
  %1 = graph.reduce_mean %0 {axes = [2]} : !t
  %2 = graph.sqrt %1 : !row
  %3 = graph.div %x, %2 : !t, !row
  return %3 : !t
}

// CHECK-LABEL: @constants_apart
// CHECK: %[[C:.*]] = graph.fused
// CHECK-NEXT:   graph.exp
// CHECK-NEXT:   graph.neg
// CHECK-NEXT:   graph.yield
// CHECK-NEXT: }
// CHECK-NEXT: graph.add %arg0, %[[C]]
func.func @constants_apart(%x: !t) -> !t {
  %c = arith.constant dense<1.0> : !t
  %0 = graph.exp %c : !t
  %1 = graph.neg %0 : !t
  %2 = graph.add %x, %1 : !t, !t
  return %2 : !t
}
