// RUN: npu-opt %s --convert-te-to-loop --loop-apply-schedule --loop-lower-stages --loop-infer-bounds \
// RUN:   --loop-align-storage --loop-double-buffer | FileCheck %s

// CHECK: %P = loop.alloc "P" : memref<2x1x9xf32>
// CHECK: loop.load %arg0[%{{[a-z_0-9]+}}, %{{[a-z_0-9]+}}]
// CHECK-NEXT: loop.store %{{.*}}, %P[0, 
// CHECK: loop.for %i < 8 {
// CHECK-NEXT: loop.if %i < 7 {
// CHECK: loop.store %{{.*}}, %P[(%i + 1) mod 2, 
// CHECK: loop.load %P[%i mod 2, 0, %k]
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
  schedule.storage_align %P [0, 8, 1]
  schedule.double_buffer %P
}
