// RUN: npu-opt %s --loop-lower-stages | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@reduction(
// CHECK-SAME: npuc.flops = 600
// CHECK-NEXT: loop.for %io < 13 {
// CHECK-NEXT: loop.for %ii < 8 {
// CHECK-NEXT: loop.if %io * 8 + %ii < 100 {
// CHECK-NEXT: %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT: loop.store %[[ZERO]], %arg1[%io * 8 + %ii]
// CHECK: loop.for %k < 3 {
// CHECK-NEXT: loop.if %k >= 1 {
// CHECK-NEXT: loop.for %ii < 8 {
// CHECK-NEXT: loop.if %io * 8 + %ii < 100 {
// CHECK: arith.mulf {{.*}} fastmath<contract>
// CHECK-NEXT: loop.load %arg1[%io * 8 + %ii]
// CHECK-NEXT: arith.addf {{.*}} fastmath<contract>
// CHECK-NEXT: loop.store
func.func private @reduction(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  loop.for %io < 13 {
    loop.for %k < 3 {
      loop.for %ii < 8 {
        loop.stage "S" (%vi < 100 = %io * 8 + %ii) reduce add (%vk < 3 = %k) where %vk >= 1 if %io * 8 + %ii < 100 into %B : memref<100xf32> {
          %a = loop.load %A[%vi] : memref<100xf32>
          %p = arith.mulf %a, %a : f32
          loop.yield %p : f32
        }
      }
    }
  }
  return
}
