// RUN: npu-opt %s --graph-simplify | FileCheck %s

!t = tensor<2x3x4xf32>
!u = tensor<4x2x3xf32>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !t) -> !t {
  %0 = graph.cast %x {to = f32} : !t
  %1 = graph.reshape %0 {shape = [2, -1, 4]} : !t
  %2 = graph.broadcast %1 {shape = [3, 1]} : !t
  %3 = graph.slice %2 {starts = [0], ends = [9]} : !t
  %4 = graph.pad %3 {pads = [0, 0, 0, 0, 0, 0]} : !t
  %5 = graph.concat %4 {axis = 1} : !t
  return %5 : !t
}

// These keep the type too, but not the value.
// CHECK-LABEL: @no_identities
// CHECK-NEXT: graph.slice
// CHECK-NEXT: graph.pad
// CHECK-NEXT: graph.cast
// CHECK-NEXT: graph.cast
func.func @no_identities(%x: !t) -> !t {
  %0 = graph.slice %x {starts = [9], ends = [-9], steps = [-1]} : !t
  %1 = graph.pad %0 {pads = [0, 1, 0, 0, -1, 0]} : !t
  %2 = graph.cast %1 {to = f16} : !t
  %3 = graph.cast %2 {to = f32} : tensor<2x3x4xf16>
  return %3 : !t
}

// CHECK-LABEL: @common
// CHECK-NEXT: arith.constant
// CHECK-NEXT: %[[SUM:.*]] = graph.add
// CHECK-NEXT: %[[A:.*]] = graph.softmax %[[SUM]] :
// CHECK-NEXT: %[[B:.*]] = graph.softmax %[[SUM]] {axis = 0 : i64}
// CHECK-NEXT: return %[[A]], %[[A]], %[[B]]
func.func @common(%x: !t) -> (!t, !t, !t) {
  %c = arith.constant dense<1.0> : tensor<f32>
  %d = arith.constant dense<1.0> : tensor<f32>
  %0 = graph.add %x, %c : !t, tensor<f32>
  %1 = graph.add %x, %d : !t, tensor<f32>
  %2 = graph.softmax %0 : !t
  %3 = graph.softmax %1 : !t
  %4 = graph.softmax %1 {axis = 0} : !t
  return %2, %3, %4 : !t, !t, !t
}

// CHECK-LABEL: @chains
// CHECK-NEXT: %[[A:.*]] = graph.transpose %arg0 {perm = [1, 0, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %arg0 {shape = [6, 4]}
// CHECK-NEXT: return %[[A]], %[[B]]
func.func @chains(%x: !t) -> (tensor<3x2x4xf32>, tensor<6x4xf32>) {
  %0 = graph.transpose %x {perm = [-1, 0, 1]} : !t
  %1 = graph.transpose %0 : !u
  %2 = graph.reshape %0 {shape = [4, 6]} : !u
  %3 = graph.transpose %2 : tensor<4x6xf32>
  return %1, %3 : tensor<3x2x4xf32>, tensor<6x4xf32>
}

// The reshape mixes the dimensions, so the second transpose does not undo the first.
// CHECK-LABEL: @shuffle
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.reshape
// CHECK-NEXT: graph.transpose
func.func @shuffle(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = graph.transpose %x : tensor<2x3xf32>
  %1 = graph.reshape %0 {shape = [2, 3]} : tensor<3x2xf32>
  %2 = graph.transpose %1 : tensor<2x3xf32>
  return %2 : tensor<3x2xf32>
}

// CHECK-LABEL: @region
// CHECK-NEXT: %[[BIAS:.*]] = graph.reshape %arg1 {shape = [1, 3, 1]}
// CHECK-NEXT: graph.add %arg0, %[[BIAS]]
// CHECK-NEXT: graph.pad {{.*}}pads = [0, 0, 1, 0, 0, 2]
// CHECK-NEXT: graph.slice {{.*}}axes = [2]
// CHECK-NEXT: graph.concat {{.*}}axis = 1
// CHECK-NEXT: %[[Y:.*]] = graph.softmax {{.*}}axis = 1
// CHECK-NEXT: %[[SUM:.*]] = graph.reduce_sum {{.*}}axes = [2]
// CHECK-NEXT: return %[[Y]], %[[SUM]]
func.func @region(%x: !t, %bias: tensor<3xf32>) -> (tensor<2x6x4xf32>, tensor<2x6xf32>) {
  %0 = graph.transpose %x {perm = [2, 0, 1]} : !t
  %1 = graph.add %0, %bias : !u, tensor<3xf32>
  %2 = graph.pad %1 {pads = [1, 0, 0, 2, 0, 0]} : !u
  %3 = graph.slice %2 {starts = [3], ends = [7]} : tensor<7x2x3xf32>
  %4 = graph.concat %3, %0 {axis = -1} : !u, !u
  %5 = graph.softmax %4 : tensor<4x2x6xf32>
  %6 = graph.reduce_sum %5 {axes = [0], keepdims = false} : tensor<4x2x6xf32>
  %7 = graph.transpose %5 {perm = [1, 2, 0]} : tensor<4x2x6xf32>
  return %7, %6 : tensor<2x6x4xf32>, tensor<2x6xf32>
}

// Moving this transpose would make two of it.
// CHECK-LABEL: @no_gain
// CHECK-NEXT: graph.transpose %arg0
// CHECK-NEXT: graph.add
// CHECK-NEXT: return
func.func @no_gain(%x: !t, %y: !u) -> !u {
  %0 = graph.transpose %x {perm = [2, 0, 1]} : !t
  %1 = graph.add %0, %y : !u, !u
  return %1 : !u
}

// CHECK-LABEL: @reshaped_region
// CHECK-NEXT: graph.add %arg0, %arg1
// CHECK-NEXT: graph.tanh
// CHECK-NEXT: graph.mul
// CHECK-NEXT: return
func.func @reshaped_region(%x: tensor<6x4xf32>, %bias: tensor<4xf32>) -> tensor<6x4xf32> {
  %0 = graph.reshape %x {shape = [2, 3, 4]} : tensor<6x4xf32>
  %1 = graph.add %0, %bias : !t, tensor<4xf32>
  %2 = graph.tanh %1 : !t
  %3 = graph.mul %1, %2 : !t, !t
  %4 = graph.reshape %3 {shape = [6, 4]} : !t
  return %4 : tensor<6x4xf32>
}

// CHECK-LABEL: @with_a_layout
// CHECK-NEXT: graph.cast
func.func @with_a_layout(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = graph.cast %x {to = f32} : tensor<2x3xf32> -> tensor<2x3xf32, #graph.layout<(i, j) -> (j, i)>>
  %1 = graph.relu %0 : tensor<2x3xf32, #graph.layout<(i, j) -> (j, i)>> -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
