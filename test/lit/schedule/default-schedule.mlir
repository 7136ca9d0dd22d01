// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 --convert-te-to-loop --loop-default-schedule | FileCheck %s

// The kernel stays as it is until the script is applied.
// CHECK-LABEL: func.func {{.*}}@plain(
// CHECK-NEXT: loop.for %i < 10 {
// CHECK: schedule.script @plain {
// CHECK-NEXT: schedule.stage "C"
// CHECK: schedule.vectorize
func.func @plain(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}

// CHECK-LABEL: func.func {{.*}}@scripted(
// CHECK: schedule.script @scripted {
// CHECK-NEXT: }
// CHECK-NOT: schedule.script
func.func @scripted(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @scripted {
}
