// RUN: npu-opt %s --npuc-set-target='target=x86-64-v3' \
// RUN:   --convert-te-to-loop --loop-apply-schedule --loop-insert-prefetches | FileCheck %s

// A row of 40 floats is three lines of 64 bytes, and never reaches into a fourth.
// CHECK: loop.for %i < 8 {
// CHECK-NEXT: loop.if %i < 6 {
// CHECK-NEXT: loop.for %line < 3 {
// CHECK-NEXT: loop.prefetch %P[%i + 2, %line * 16]
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: loop.for %k < 40
func.func @f(%X: tensor<8x40xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 40) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x40xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 40) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x40xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.prefetch %S, %i [0, 2]
}

// With a burst, the 40 steps of the next row's sum fetch their share each.
// CHECK-LABEL: @spread
// CHECK: loop.for %i < 8 {
// CHECK-NEXT: loop.for %k < 40 {
// CHECK-NEXT: loop.prefetch %{{.*}}[%i + 1, %k]
// CHECK-NEXT: loop.stage "S"
func.func @spread(%X: tensor<8x40xf32>) -> tensor<8xf32> {
  %S = te.compute "S" (%i < 8) reduce add (%k < 40) -> f32 {
    %a = te.read %X[%i, %k] : tensor<8x40xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @spread {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.prefetch %S, %i [0, 1, 1]
}
