// RUN: npu-opt %s --convert-te-to-loop | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@matmul(
// CHECK-NEXT: loop.for %i < 10 {
// CHECK-NEXT: loop.for %j < 6 {
// CHECK-NEXT: loop.for %k < 4 {
// CHECK-NEXT: loop.stage "C" (%vi < 10 = %i, %vj < 6 = %j) reduce add (%vk < 4 = %k) into %arg2
// CHECK-NEXT: loop.load %arg0[%vi, %vk]
func.func private @matmul(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}

// CHECK-LABEL: func.func {{.*}}@main(
// CHECK-SAME: {npuc.name = "y", npuc.output}
// CHECK-NEXT: %[[W:.*]] = loop.constant dense<1.000000e+00>
// CHECK-NEXT: %[[T:.*]] = loop.alloc : memref<10x6xf32>
// CHECK-NEXT: loop.launch @matmul(%arg0, %[[W]], %[[T]]) on cpu
// CHECK-NEXT: loop.launch @matmul(%arg0, %[[W]], %arg1) on cpu
// CHECK: loop.stage "copy" {{.*}} into %arg2
// CHECK-NEXT: loop.load %arg1[
func.func @main(%x: tensor<10x4xf32>) -> (tensor<10x6xf32> {npuc.name = "y"}, tensor<10x6xf32>) {
  %w = arith.constant dense<1.0> : tensor<4x6xf32>
  %t = call @matmul(%x, %w) : (tensor<10x4xf32>, tensor<4x6xf32>) -> tensor<10x6xf32>
  %y = call @matmul(%x, %w) : (tensor<10x4xf32>, tensor<4x6xf32>) -> tensor<10x6xf32>
  return %y, %y : tensor<10x6xf32>, tensor<10x6xf32>
}
