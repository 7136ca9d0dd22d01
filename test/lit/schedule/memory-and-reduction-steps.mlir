// RUN: npu-opt %s --split-input-file --convert-te-to-loop --loop-apply-schedule | npu-opt --split-input-file | FileCheck %s

// CHECK-LABEL: func.func @f
// CHECK: loop.for %i < 8 bound to thread.x prefetch "P" [0, 2] {
// CHECK-NEXT: loop.alloc "P" aligned [0, 8, 1] : memref<8x6xf32, "shared">
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.compute_at %P, %i
  schedule.bind %i "thread.x"
  schedule.set_scope %P "shared"
  schedule.storage_align %P [0, 8, 1]
  schedule.prefetch %P, %i [0, 2]
}

// -----

// CHECK-LABEL: func.func @f
// CHECK: loop.for %i < 8 {
// CHECK-NEXT: loop.alloc "P" double_buffered
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.compute_at %P, %i
  schedule.double_buffer %P
}

// -----

// CHECK-LABEL: func.func @f
// CHECK: loop.alloc "P" : memref<2x8x4xf32>
// CHECK: loop.stage "P" (%vx_o < 2 = %x_o, %vy < 8 = %{{.*}}, %vx_i < 4 = %x_i)
// CHECK: loop.load %{{.*}}[%vy, %vx_o * 4 + %vx_i] if %vx_o * 4 + %vx_i < 6
// CHECK: loop.load %P[%vk floordiv 4, %vi, %vk mod 4]
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  schedule.transform_layout %P affine_map<(y, x) -> (x floordiv 4, y, x mod 4)>
}

// -----

// CHECK-LABEL: func.func @f
// CHECK: loop.alloc "partial" : memref<4x8xf32>
// CHECK: loop.for %ki < 4 vectorized
// CHECK-NEXT: loop.stage "partial" (%vki < 4 = %ki, %vi < 8 = %i) reduce add (%vko < 2 = %ko) where %vko * 4 + %vki < 6 into %partial
// CHECK-NEXT: loop.load %P[%vi, %vko * 4 + %vki]
// CHECK: loop.stage "S" (%vi < 8 = %{{.*}}) reduce add (%vki < 4 = %{{.*}}) into
// CHECK-NEXT: loop.load %partial[%vki, %vi]
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %ko, %ki = schedule.split %k [4]
  %partial = schedule.rfactor %ki
  schedule.vectorize %ki
}

// -----

// CHECK-LABEL: func.func @f
// CHECK: loop.for %i < 8 {
// CHECK-NEXT: loop.stage "S_start" (%vi < 8 = %i) into
// CHECK-NEXT: arith.constant 0.0
// CHECK: loop.for %k < 6 {
// CHECK-NEXT: loop.stage "S" {{.*}} continuing into
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.decompose_reduction %S, %k
}
