// RUN: npu-opt %s --convert-te-to-loop --loop-apply-schedule | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@compute_at(
// CHECK-NEXT: loop.for %xo < 2 {
// CHECK-NEXT: %P = loop.alloc
// CHECK-NEXT: loop.for %[[I:.*]] < 5 {
// CHECK-NEXT: loop.stage "P" (%vi < 8 = %xo * 4 + %[[I]] - 1) if %xo * 4 + %[[I]] >= 1 into %P
// CHECK: loop.for %xi < 4 {
// CHECK-NEXT: loop.stage "C"
func.func @compute_at(%A: tensor<8xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%i < 8) -> f32 {
    %a = te.read %A[%i] : tensor<8xf32>
    %n = arith.negf %a : f32
    te.yield %n : f32
  }
  %C = te.compute "C" (%x < 8) -> f32 {
    %here = te.read %P[%x] : tensor<8xf32>
    %left = te.read %P[%x - 1] if %x >= 1 else %here : tensor<8xf32>
    te.yield %left : f32
  }
  return %C : tensor<8xf32>
}
schedule.script @compute_at {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %x = schedule.loops %C
  %xo, %xi = schedule.split %x [4]
  schedule.compute_at %P, %xo
}

// CHECK-LABEL: func.func {{.*}}@compute_inline(
// CHECK-NEXT: loop.for %x < 8 {
// CHECK-NEXT: loop.stage "C"
// CHECK-NEXT: loop.load %arg0[%vx] :
// CHECK-NEXT: arith.negf
// CHECK: loop.load %arg0[%vx - 1] if %vx >= 1 else
// CHECK-NEXT: arith.negf
// CHECK: arith.select
func.func @compute_inline(%A: tensor<8xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%i < 8) -> f32 {
    %a = te.read %A[%i] : tensor<8xf32>
    %n = arith.negf %a : f32
    te.yield %n : f32
  }
  %C = te.compute "C" (%x < 8) -> f32 {
    %here = te.read %P[%x] : tensor<8xf32>
    %left = te.read %P[%x - 1] if %x >= 1 else %here : tensor<8xf32>
    te.yield %left : f32
  }
  return %C : tensor<8xf32>
}
schedule.script @compute_inline {
  %P = schedule.stage "P"
  schedule.compute_inline %P
}

// CHECK-LABEL: func.func {{.*}}@cache_read(
// CHECK-NEXT: %copy = loop.alloc "copy" : memref<4x6xf32, "local">
// CHECK: loop.stage "copy" {{.*}} into %copy
// CHECK-NEXT: loop.load %arg1[
// CHECK: loop.stage "C"
// CHECK-NEXT: loop.load %arg0[
// CHECK-NEXT: loop.load %copy[%vk, %vj]
func.func @cache_read(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @cache_read {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %copy = schedule.cache_read %C [1] "local"
}

// CHECK-LABEL: func.func {{.*}}@cache_write(
// CHECK-NEXT: %C_global = loop.alloc "C_global" : memref<10x6xf32>
// CHECK: loop.stage "C" {{.*}} into %C_global
// CHECK: loop.stage "out" {{.*}} into %arg2
// CHECK-NEXT: loop.load %C_global[
func.func @cache_write(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @cache_write {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %out = schedule.cache_write %C "global"
}

// CHECK-LABEL: func.func {{.*}}@reverse_compute_at(
// CHECK-NEXT: loop.for %i < 10 {
// CHECK-NEXT: %C_local = loop.alloc
// CHECK: loop.stage "C"
// CHECK: loop.for %[[J:.*]] < 6 vectorized {
// CHECK-NEXT: loop.stage "out" (%vi < 10 = %i, %vj < 6 = %[[J]]) into %arg2
func.func @reverse_compute_at(%A: tensor<10x4xf32>, %B: tensor<4x6xf32>) -> tensor<10x6xf32> {
  %C = te.compute "C" (%i < 10, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<10x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x6xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<10x6xf32>
}
schedule.script @reverse_compute_at {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %out = schedule.cache_write %C "local"
  schedule.vectorize %j
  schedule.reverse_compute_at %out, %i
}
