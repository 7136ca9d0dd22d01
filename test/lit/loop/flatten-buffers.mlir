// RUN: npu-opt %s --loop-flatten-buffers | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@digits(
// CHECK-NEXT: %[[ROW:.*]] = loop.view %arg0
// CHECK: loop.load %[[ROW]][%f] : memref<35xi32>
func.func private @digits(%A: memref<5x7xui32>) {
  loop.for %f < 35 {
    %a = loop.load %A[%f floordiv 7, %f mod 7] : memref<5x7xui32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@bools(
// CHECK: loop.load %{{[^ ]*}}[0] : memref<1xi8>
// CHECK: arith.cmpi ne
// CHECK: arith.extui {{.*}} : i1 to i8
// CHECK-NEXT: loop.store %{{[^ ]*}} %{{[^ ]*}}[0] : memref<1xi8>
func.func private @bools(%B: memref<i1> {npuc.output}) {
  %a = loop.load %B[] : memref<i1>
  loop.store %a, %B[] : memref<i1>
  return
}
