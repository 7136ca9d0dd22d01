// RUN: npu-opt %s --loop-collapse-parallel | FileCheck %s

// CHECK:      loop.for %i_j_k < 24 parallel {
// CHECK-NEXT:   loop.for %serial < 5 {
// CHECK-NEXT:     loop.for %deep < 6 parallel {
// CHECK-NEXT:       loop.store %{{.*}}[%i_j_k floordiv 12, %i_j_k floordiv 4 mod 3, %i_j_k mod 4, %serial, %deep]
func.func @f(%Y: memref<2x3x4x5x6xf32> {npuc.output}) {
  %one = arith.constant 1.0 : f32
  loop.for %i < 2 parallel {
    loop.for %j < 3 parallel {
      loop.for %k < 4 parallel {
        loop.for %serial < 5 {
          loop.for %deep < 6 parallel {
            loop.store %one, %Y[%i, %j, %k, %serial, %deep] : memref<2x3x4x5x6xf32>
          }
        }
      }
    }
  }
  return
}
