// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 --convert-te-to-loop --loop-default-schedule | FileCheck %s

// A pool with a stride takes all channels of two positions at a time, and so reads in order.
// CHECK-LABEL: schedule.script @strided_pool
// CHECK: schedule.split %x [2]
// CHECK: schedule.split %c [16, 8]
// CHECK: schedule.unroll %r{{$}}
func.func @strided_pool(%A: tensor<113x113x128xf32>) -> tensor<56x56x128xf32> {
  %P = te.compute "P" (%y < 56, %x < 56, %c < 128) reduce max (%r < 3, %s < 3) -> f32 {
    %a = te.read %A[%y * 2 + %r, %x * 2 + %s, %c] : tensor<113x113x128xf32>
    te.yield %a : f32
  }
  return %P : tensor<56x56x128xf32>
}

// Without one, neighbouring positions share their loads.
// CHECK-LABEL: schedule.script @dense_pool
// CHECK: schedule.split %x [8]
func.func @dense_pool(%A: tensor<58x58x128xf32>) -> tensor<56x56x128xf32> {
  %P = te.compute "P" (%y < 56, %x < 56, %c < 128) reduce max (%r < 3, %s < 3) -> f32 {
    %a = te.read %A[%y + %r, %x + %s, %c] : tensor<58x58x128xf32>
    te.yield %a : f32
  }
  return %P : tensor<56x56x128xf32>
}

// A long reduction fills the registers, and a short one leaves some to its epilogue.
// CHECK-LABEL: schedule.script @many_terms
// CHECK: schedule.split %i [6]
func.func @many_terms(%A: tensor<600x256xf32>, %B: tensor<256x16xf32>) -> tensor<600x16xf32> {
  %C = te.compute "C" (%i < 600, %j < 16) reduce add (%k < 256) -> f32 {
    %a = te.read %A[%i, %k] : tensor<600x256xf32>
    %b = te.read %B[%k, %j] : tensor<256x16xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<600x16xf32>
}

// CHECK-LABEL: schedule.script @few_terms
// CHECK: schedule.split %i [5]
func.func @few_terms(%A: tensor<600x24xf32>, %B: tensor<24x16xf32>) -> tensor<600x16xf32> {
  %C = te.compute "C" (%i < 600, %j < 16) reduce add (%k < 24) -> f32 {
    %a = te.read %A[%i, %k] : tensor<600x24xf32>
    %b = te.read %B[%k, %j] : tensor<24x16xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<600x16xf32>
}
