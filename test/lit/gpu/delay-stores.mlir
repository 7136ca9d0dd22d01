// RUN: npu-opt %s --npuc-set-target=target=opencl --gpu-delay-stores | FileCheck %s

// CHECK-LABEL: @other_half
// CHECK:      %held = loop.alloc "held" : memref<2xf32, "local">
// CHECK:      loop.store %{{.*}}, %held[%lane]
// CHECK:      loop.load %[[S:.*]][%k mod 2, %tx]
// CHECK:      loop.if %k < 7 {
// CHECK-NEXT:   loop.for %lane < 2 vectorized {
// CHECK-NEXT:     %[[X:.*]] = loop.load %held[%lane]
// CHECK-NEXT:     loop.store %[[X]], %[[S]][(%k + 1) mod 2, %tx * 2 + %lane]
func.func private @other_half(%A: memref<8x64xf32>, %C: memref<8x32xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid lockstep blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<2x64xf32, "shared">
    loop.for %k < 8 {
      loop.if %k < 7 {
        loop.for %lane < 2 vectorized {
          %a = loop.load %A[%k + 1, %tx * 2 + %lane] : memref<8x64xf32>
          loop.store %a, %s[(%k + 1) mod 2, %tx * 2 + %lane] : memref<2x64xf32, "shared">
        }
      }
      %x = loop.load %s[%k mod 2, %tx] : memref<2x64xf32, "shared">
      loop.store %x, %C[%k, %tx] : memref<8x32xf32>
    }
  }
  return
}

// CHECK-LABEL: @same_half
// CHECK-NOT: held
func.func private @same_half(%A: memref<8x64xf32>, %C: memref<8x32xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid lockstep blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<2x64xf32, "shared">
    loop.for %k < 8 {
      loop.if %k < 7 {
        loop.for %lane < 2 vectorized {
          %a = loop.load %A[%k + 1, %tx * 2 + %lane] : memref<8x64xf32>
          loop.store %a, %s[(%k + 1) mod 2, %tx * 2 + %lane] : memref<2x64xf32, "shared">
        }
      }
      %x = loop.load %s[(%k + 1) mod 2, %tx] : memref<2x64xf32, "shared">
      loop.store %x, %C[%k, %tx] : memref<8x32xf32>
    }
  }
  return
}
