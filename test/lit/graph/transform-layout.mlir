// RUN: npu-opt %s --graph-transform-layout | FileCheck %s
// RUN: npu-opt %s --graph-transform-layout --graph-transform-layout | FileCheck %s
// RUN: npu-opt %s --npuc-set-target=target=%S/Inputs/renamed.json --graph-transform-layout \
// RUN:   | FileCheck %s
// RUN: npu-opt %s --npuc-set-target=target=%S/Inputs/blocked.json --graph-transform-layout \
// RUN:   | FileCheck %s --check-prefix=BLOCKED

!t = tensor<1x3x4x4xf32>
!w = tensor<3x3x3x3xf32>

module attributes {npuc.target = "x86-64-v3"} {

// CHECK-LABEL: @carried
// CHECK-NEXT: %[[X:.*]] = graph.relayout %arg0 {{.*}} #graph.layout<[[LAST:\(d0, d1, d2, d3\) -> \(d0, d2, d3, d1\)]]>>
// CHECK-NEXT: %[[W:.*]] = graph.relayout %arg1 {{.*}} -> (d0 floordiv 8, d2, d3, d1, d0 mod 8)>>
// CHECK-NEXT: graph.conv %[[X]], %[[W]] {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.add %{{.*}}, %arg2 {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.add %[[X]], {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.max_pool {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.concat {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.slice {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.conv %{{.*}}, %[[W]]
// CHECK-NEXT: %[[Y:.*]] = graph.relayout {{.*}} -> tensor<1x3x4x4xf32>{{$}}
// CHECK-NEXT: return %[[Y]], %[[Y]]
// BLOCKED-LABEL: @carried
// BLOCKED: graph.conv %{{.*}}, %arg1 {{.*}} -> (d0, d1 floordiv 8, d2, d3, d1 mod 8)>>{{$}}
// BLOCKED-NOT: graph.relayout
// BLOCKED: graph.conv
func.func @carried(%x: !t, %w: !w, %bias: tensor<3x1x1xf32>) -> (!t, !t) {
  %0 = graph.conv %x, %w {pads = [1, 1, 1, 1]} : !t, !w
  %1 = graph.add %0, %bias : !t, tensor<3x1x1xf32>
  %2 = graph.add %x, %1 : !t, !t
  %3 = graph.max_pool %2 {kernel_shape = [1, 1]} : !t
  %4 = graph.concat %3, %2 {axis = 1} : !t, !t
  %5 = graph.slice %4 {starts = [1], ends = [4], axes = [1]} : tensor<1x6x4x4xf32>
  %6 = graph.conv %5, %w {pads = [1, 1, 1, 1]} : !t, !w
  return %6, %6 : !t, !t
}

// An operator that moves each element once gives the layout that its users want.
// CHECK-LABEL: @wanted
// CHECK-NEXT: %[[X:.*]] = graph.transpose %arg0 {{.*}}[[LAST]]>>{{$}}
// CHECK-NEXT: graph.relayout %arg1
// CHECK-NEXT: graph.conv %[[X]]
func.func @wanted(%x: tensor<1x4x4x3xf32>, %w: !w) {
  %0 = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<1x4x4x3xf32>
  %1 = graph.conv %0, %w : !t, !w
  return
}

// CHECK-LABEL: @same_order
// CHECK-NEXT: %[[Y:.*]] = graph.conv %arg0, %arg1 {{.*}} -> tensor<1x16x1x1xf32>{{$}}
// CHECK-NEXT: return %[[Y]]
func.func @same_order(%x: tensor<1x1x1x1xf32>, %w: tensor<16x1x1x1xf32>) -> tensor<1x16x1x1xf32> {
  %0 = graph.conv %x, %w : tensor<1x1x1x1xf32>, tensor<16x1x1x1xf32>
  return %0 : tensor<1x16x1x1xf32>
}

// Lanes follow the element type, and only a constant is packed.
// CHECK-LABEL: @matmul
// CHECK: %[[W:.*]] = graph.relayout {{.*}} -> (d1 floordiv 4, d0, d1 mod 4)>>
// CHECK-NEXT: graph.matmul %arg0, %[[W]]
// CHECK-NEXT: graph.matmul %arg0, %arg0
func.func @matmul(%a: tensor<9x9xf64>) {
  %c = arith.constant dense<1.0> : tensor<9x9xf64>
  %w = graph.exp %c : tensor<9x9xf64>
  %0 = graph.matmul %a, %w : tensor<9x9xf64>, tensor<9x9xf64>
  %1 = graph.matmul %a, %a : tensor<9x9xf64>, tensor<9x9xf64>
  return
}

// CHECK-LABEL: @after_fusion
// CHECK-COUNT-2: graph.relayout
// CHECK-NEXT: %[[Y:.*]] = graph.fused -> {{.*}} -> (d0, d2, d1)>> {
// CHECK-NEXT:   graph.conv_transpose
// CHECK-NEXT:   graph.relu
// CHECK-NEXT:   graph.yield
// CHECK-NEXT: }
// CHECK-NEXT: graph.relayout %[[Y]]
func.func @after_fusion(%x: tensor<1x3x4xf32>, %w: tensor<3x3x1xf32>) -> tensor<1x3x4xf32> {
  %y = graph.fused -> tensor<1x3x4xf32> {
    %0 = graph.conv_transpose %x, %w : tensor<1x3x4xf32>, tensor<3x3x1xf32>
    %1 = graph.relu %0 : tensor<1x3x4xf32>
    graph.yield %1 : tensor<1x3x4xf32>
  }
  return %y : tensor<1x3x4xf32>
}

}
