// RUN: npu-opt %s --loop-specialize | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@tail(
// CHECK-NEXT: loop.for %io < 13 {
// CHECK-NEXT: loop.if %io < 12 {
// CHECK-NEXT: loop.for %i < 8 vectorized {
// CHECK-NEXT: loop.load %arg0[%io * 8 + %i]
// CHECK: } else {
// CHECK-NEXT: loop.for %i < 4 vectorized {
// CHECK-NEXT: loop.load %arg0[%i + 96]
func.func private @tail(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  loop.for %io < 13 {
    loop.for %i < 8 vectorized {
      loop.if %io * 8 + %i < 100 {
        %a = loop.load %A[%io * 8 + %i] : memref<100xf32>
        loop.store %a, %B[%io * 8 + %i] : memref<100xf32>
      }
    }
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@unrolled(
// CHECK-NOT: loop.for
// CHECK: loop.store %cst, %arg1[0]
// CHECK-NEXT: loop.load %arg0[0]
// CHECK-NEXT: loop.store %{{[^ ]*}} %arg1[1]
// CHECK-NEXT: return
func.func private @unrolled(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %z = arith.constant 0.0 : f32
  loop.for %i < 2 unrolled {
    %a = loop.load %A[%i - 1] if %i >= 1 else %z : memref<100xf32>
    loop.store %a, %B[%i] : memref<100xf32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@neighbours(
// CHECK: loop.if %i < 5 {
// CHECK-NEXT: loop.store %cst, %arg0[%i]
// CHECK-NEXT: loop.store %cst, %arg1[%i]
// CHECK-NEXT: }
// CHECK-NEXT: loop.if %i < 6 {
func.func private @neighbours(%A: memref<8xf32> {npuc.output}, %B: memref<8xf32> {npuc.output}) {
  %z = arith.constant 0.0 : f32
  loop.for %i < 7 {
    loop.if %i < 5 {
      loop.store %z, %A[%i] : memref<8xf32>
    }
    loop.if %i < 5 {
      loop.store %z, %B[%i] : memref<8xf32>
    }
    loop.if %i < 6 {
      loop.store %z, %B[%i + 1] : memref<8xf32>
    }
  }
  return
}

// Peeling %block would copy the large body, for a condition that the loop over %tile can test.
// CHECK-LABEL: func.func {{.*}}@large_body(
// CHECK: loop.for %block < 3 {
// CHECK-NEXT: loop.for %tile < 4 {
// CHECK-NEXT: loop.if (%block * 4 + %tile) mod 3 < 2 {
func.func private @large_body(%B: memref<2500xf32> {npuc.output}) {
  %z = arith.constant 0.0 : f32
  loop.for %block < 3 {
    loop.for %tile < 4 {
      loop.for %i < 1000 unrolled {
        loop.if ((%block * 4 + %tile) mod 3) * 1000 + %i < 2500 {
          loop.store %z, %B[((%block * 4 + %tile) mod 3) * 1000 + %i] : memref<2500xf32>
        }
      }
    }
  }
  return
}
