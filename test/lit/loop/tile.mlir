// RUN: npu-opt %s --convert-te-to-loop --loop-tile='stage=C sizes=4,0,2' | FileCheck %s
// RUN: not npu-opt %s --convert-te-to-loop --loop-tile='stage=C' 2>&1 | FileCheck %s --check-prefix=USAGE
// RUN: not npu-opt %s --convert-te-to-loop --loop-tile='stage=D sizes=2' 2>&1 | FileCheck %s --check-prefix=STAGE
// RUN: not npu-opt %s --convert-te-to-loop --loop-tile='stage=C sizes=2,2,2,2' 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: not npu-opt %s --convert-te-to-loop --loop-tile='stage=C sizes=-2' 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: not npu-opt %s --convert-te-to-loop --loop-tile='stage=C sizes=2,x' 2>&1 | FileCheck %s --check-prefix=TEXT

// USAGE: loop-tile: needs a stage and sizes, as in
// STAGE: loop-tile: no loop.stage is called 'D'
// COUNT: loop-tile: has 4 sizes, but stage 'C' has 3 loops
// SIZE: loop-tile: cannot split loop 'i' by -2
// TEXT: loop-tile: option 'sizes' takes integers with commas between them, not '2,x'

// CHECK-LABEL: func.func {{.*}}@f(
// CHECK-NEXT: loop.for %i_o < 3
// CHECK-NEXT: loop.for %k_o < 2
// CHECK-NEXT: loop.for %j < 6
// CHECK-NEXT: loop.for %i_i < 4
// CHECK-NEXT: loop.for %k_i < 2
func.func @f(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
