// RUN: npu-opt %s --convert-te-to-loop --loop-apply-schedule | FileCheck %s --implicit-check-not=schedule.script
// RUN: npu-opt %s --cse --canonicalize --convert-te-to-loop --loop-apply-schedule | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@split(
// CHECK-SAME: npuc.scheduled
// CHECK-NEXT: loop.for %io < 3 {
// CHECK-NEXT: loop.for %ii < 4 {
// CHECK-NEXT: loop.for %j < 6 {
// CHECK-NEXT: loop.for %k_o < 1 {
// CHECK-NEXT: loop.for %k_m < 2 {
// CHECK-NEXT: loop.for %k_i < 2 {
// CHECK-NEXT: (%vi < 10 = %io * 4 + %ii, %vj < 6 = %j) reduce add (%vk < 4 = %k_o * 4 + %k_m * 2 + %k_i) if %io * 4 + %ii < 10 into
func.func @split(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @split {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %n = arith.constant 2 : index
  %io, %ii = schedule.split %i [4]
  schedule.split %k [%n, 2]
}

// CHECK-LABEL: func.func {{.*}}@fuse(
// CHECK-NEXT: loop.for %f < 60 {
// CHECK-NEXT: loop.for %k < 4 {
// CHECK-NEXT: (%vi < 10 = %f floordiv 6, %vj < 6 = %f mod 6)
func.func @fuse(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @fuse {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %f = schedule.fuse %i, %j
}

// CHECK-LABEL: func.func {{.*}}@reorder(
// CHECK-NEXT: loop.for %k < 4 {
// CHECK-NEXT: loop.for %j < 6 {
// CHECK-NEXT: loop.for %i < 10 {
// CHECK-NEXT: (%vi < 10 = %i, %vj < 6 = %j) reduce add (%vk < 4 = %k)
func.func @reorder(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @reorder {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.reorder %k, %i
}

// CHECK-LABEL: func.func {{.*}}@tile(
// CHECK-NEXT: loop.for %io < 2 {
// CHECK-NEXT: loop.for %jo < 2 {
// CHECK-NEXT: loop.for %ii < 5 {
// CHECK-NEXT: loop.for %ji < 4 {
// CHECK: if %jo * 4 + %ji < 6 into
func.func @tile(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @tile {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %jo, %ii, %ji = schedule.tile %i, %j [5, 4]
}

// CHECK-LABEL: func.func {{.*}}@marks(
// CHECK-NEXT: loop.for %i < 10 parallel {
// CHECK-NEXT: loop.for %j < 6 vectorized {
// CHECK-NEXT: loop.for %k < 4 unrolled {
func.func @marks(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @marks {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.parallel %i
  schedule.vectorize %j
  schedule.unroll %k
}
