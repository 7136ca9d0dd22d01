// RUN: npu-opt %s --graph-fold-batch-norm | FileCheck %s --check-prefix=EXPRESSIONS
// RUN: npu-opt %s --graph-fold-batch-norm --graph-fold-constants --graph-remove-dead-code \
// RUN:   | FileCheck %s

!c = tensor<2xf32>
!x = tensor<1x2x3xf32>
!w = tensor<2x2x1xf32>

// The factors are 2 and 3. Two convolutions share the weight, and each gets its own.
// EXPRESSIONS-LABEL: @shared_weight
// EXPRESSIONS: graph.sqrt
// EXPRESSIONS: %[[W:.*]] = graph.mul {{.*}} -> tensor<2x2x1xf32>
// EXPRESSIONS-NEXT: graph.conv %arg0, %[[W]]
// CHECK-LABEL: @shared_weight
// CHECK-DAG: %[[W:.*]] = arith.constant dense<{{.+}}1.000000e+00], [2.000000e+00]], {{.*}} : tensor<2x2x1xf32>
// CHECK-DAG: %[[SCALED:.*]] = arith.constant dense<{{.+}}2.000000e+00], [4.000000e+00]], {{.+}}9.000000e+00], [1.200000e+01]]]>
// CHECK-DAG: %[[SHIFT:.*]] = arith.constant dense<{{.+}}-1.000000e+00], [-2.000000e+00]]> : tensor<2x1xf32>
// CHECK-DAG: %[[Y:.*]] = graph.conv %arg0, %[[SCALED]]
// CHECK-DAG: %[[Z:.*]] = graph.add %[[Y]], %[[SHIFT]]
// CHECK-DAG: %[[OTHER:.*]] = graph.conv %arg0, %[[W]]
// CHECK: return %[[Z]], %[[OTHER]]
func.func @shared_weight(%x: !x) -> (!x, !x) {
  %w = arith.constant dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : !w
  %y = graph.conv %x, %w : !x, !w
  %other = graph.conv %x, %w : !x, !w
  %scale = arith.constant dense<[4.0, 6.0]> : !c
  %one = arith.constant dense<1.0> : !c
  %z = graph.batch_norm %y, %scale, %one, %one, %one {epsilon = 3.0} : !x, !c, !c, !c, !c
  return %z, %other : !x, !x
}

// CHECK-LABEL: @bias
// CHECK: %[[SHIFT:.*]] = arith.constant dense<{{.+}}9.000000e+00], [1.300000e+01]]>
// CHECK: %[[Y:.*]] = graph.conv
// CHECK-NEXT: %[[Z:.*]] = graph.add %[[Y]], %[[SHIFT]]
// CHECK-NEXT: return %[[Z]]
func.func @bias(%x: !x) -> !x {
  %w = arith.constant dense<1.0> : !w
  %b = arith.constant dense<5.0> : tensor<2x1xf32>
  %scale = arith.constant dense<[4.0, 6.0]> : !c
  %one = arith.constant dense<1.0> : !c
  %y = graph.conv %x, %w : !x, !w
  %sum = graph.add %b, %y : tensor<2x1xf32>, !x
  %z = graph.batch_norm %sum, %scale, %one, %one, %one {epsilon = 3.0} : !x, !c, !c, !c, !c
  return %z : !x
}

// CHECK-LABEL: @grouped_transpose
// CHECK: %[[W:.*]] = arith.constant dense<{{.+}}2.000000e+00]], {{.+}}2.000000e+00]], {{.+}}3.000000e+00]], {{.+}}3.000000e+00]]]>
// CHECK-NEXT: graph.conv_transpose %arg0, %[[W]] {group = 2 : i64}
func.func @grouped_transpose(%x: tensor<1x4x3xf32>) -> !x {
  %w = arith.constant dense<1.0> : tensor<4x1x1xf32>
  %scale = arith.constant dense<[4.0, 6.0]> : !c
  %one = arith.constant dense<1.0> : !c
  %y = graph.conv_transpose %x, %w {group = 2} : tensor<1x4x3xf32>, tensor<4x1x1xf32>
  %z = graph.batch_norm %y, %scale, %one, %one, %one {epsilon = 3.0} : !x, !c, !c, !c, !c
  return %z : !x
}

// Dimension 1 is the weight's columns only when the product is a matrix.
// CHECK-LABEL: @matmul
// CHECK: %[[W:.*]] = arith.constant dense<{{.+}}2.000000e+00, 3.000000e+00]]> : tensor<1x2xf32>
// CHECK-NEXT: graph.matmul %arg0, %[[W]]
// CHECK: %[[BATCHED:.*]] = graph.matmul %arg1
// CHECK: graph.mul %[[BATCHED]]
func.func @matmul(%a: tensor<5x1xf32>, %b: tensor<5x2x1xf32>) -> (tensor<5x2xf32>, tensor<5x2x2xf32>) {
  %w = arith.constant dense<1.0> : tensor<1x2xf32>
  %scale = arith.constant dense<[4.0, 6.0]> : !c
  %one = arith.constant dense<1.0> : !c
  %0 = graph.matmul %a, %w : tensor<5x1xf32>, tensor<1x2xf32>
  %1 = graph.batch_norm %0, %scale, %one, %one, %one {epsilon = 3.0} : tensor<5x2xf32>, !c, !c, !c, !c
  %2 = graph.matmul %b, %w : tensor<5x2x1xf32>, tensor<1x2xf32>
  %3 = graph.batch_norm %2, %scale, %one, %one, %one : tensor<5x2x2xf32>, !c, !c, !c, !c
  return %1, %3 : tensor<5x2xf32>, tensor<5x2x2xf32>
}

// CHECK-LABEL: @second_user
// CHECK: %[[Y:.*]] = graph.conv
// CHECK: %[[SCALED:.*]] = graph.mul %[[Y]]
// CHECK: %[[Z:.*]] = graph.add %[[SCALED]]
// CHECK: return %[[Y]], %[[Z]]
func.func @second_user(%x: !x) -> (!x, !x) {
  %w = arith.constant dense<1.0> : !w
  %one = arith.constant dense<1.0> : !c
  %y = graph.conv %x, %w : !x, !w
  %z = graph.batch_norm %y, %one, %one, %one, %one : !x, !c, !c, !c, !c
  return %y, %z : !x, !x
}

// EXPRESSIONS-LABEL: @in_a_group
// EXPRESSIONS: graph.sqrt
// EXPRESSIONS: graph.fused
// EXPRESSIONS-NEXT: graph.mul
// EXPRESSIONS-NEXT: graph.add
// EXPRESSIONS-NEXT: graph.yield
func.func @in_a_group(%x: !x) -> !x {
  %one = arith.constant dense<1.0> : !c
  %y = graph.fused -> !x {
    %z = graph.batch_norm %x, %one, %one, %one, %one : !x, !c, !c, !c, !c
    graph.yield %z : !x
  }
  return %y : !x
}

// CHECK-LABEL: @parameter_is_an_input
// CHECK: graph.batch_norm
func.func @parameter_is_an_input(%x: !x, %mean: !c) -> !x {
  %one = arith.constant dense<1.0> : !c
  %z = graph.batch_norm %x, %one, %one, %mean, %one : !x, !c, !c, !c, !c
  return %z : !x
}
