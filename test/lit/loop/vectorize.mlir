// RUN: npu-opt %s --loop-vectorize | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@contiguous(
// CHECK-NOT: loop.for
// CHECK: vector.load {{.*}} vector<8xf32>
// CHECK: vector.store
func.func private @contiguous(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %a_row = loop.view %A : memref<100xf32>
  %b_row = loop.view %B : memref<100xf32>
  loop.for %i < 8 vectorized {
    %a = loop.load %a_row[%i + 3] : memref<100xf32>
    loop.store %a, %b_row[%i + 3] : memref<100xf32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@strided(
// CHECK: loop.load %{{.*}}[21]
// CHECK-NEXT: vector.from_elements
// CHECK: vector.scatter
func.func private @strided(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %a_row = loop.view %A : memref<100xf32>
  %b_row = loop.view %B : memref<100xf32>
  loop.for %i < 8 vectorized {
    %a = loop.load %a_row[%i * 3] : memref<100xf32>
    loop.store %a, %b_row[%i * 3] : memref<100xf32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@uniform(
// CHECK: loop.load %{{[^ ]*}}[5]
// CHECK: vector.broadcast
// CHECK: vector.store
func.func private @uniform(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %a_row = loop.view %A : memref<100xf32>
  %b_row = loop.view %B : memref<100xf32>
  loop.for %i < 8 vectorized {
    %a = loop.load %a_row[%i floordiv 8 + 5] : memref<100xf32>
    loop.store %a, %b_row[%i] : memref<100xf32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@masked(
// CHECK-NOT: loop.if
// CHECK: vector.maskedload
// CHECK: vector.maskedstore
func.func private @masked(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %a_row = loop.view %A : memref<100xf32>
  %b_row = loop.view %B : memref<100xf32>
  loop.for %i < 8 vectorized {
    loop.if %i < 5 {
      %a = loop.load %a_row[%i + 95] : memref<100xf32>
      loop.store %a, %b_row[%i + 95] : memref<100xf32>
    }
  }
  return
}
