// RUN: npu-compile %s --target opencl --emit source -o - | FileCheck %s

// C compilers warn of an integer that is compared with itself. A store may make the two differ.
// CHECK:     __kernel
// CHECK-NOT: ==
// CHECK:     = 7L;
// CHECK:     ==
func.func @main(%A: memref<8xi64>, %B: memref<3x8xi64> {npuc.output}) {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%t < 8, %ty < 1, %tz < 1) {
    %x = loop.load %A[%t] : memref<8xi64>
    %y = loop.load %A[%t] : memref<8xi64>
    %same = arith.cmpi eq, %x, %y : i64
    %one = arith.extui %same : i1 to i64
    loop.store %one, %B[0, %t] : memref<3x8xi64>

    %before = loop.load %B[0, %t] : memref<3x8xi64>
    %seven = arith.constant 7 : i64
    loop.store %seven, %B[0, %t] : memref<3x8xi64>
    %after = loop.load %B[0, %t] : memref<3x8xi64>
    %kept = arith.cmpi eq, %before, %after : i64
    %zero = arith.extui %kept : i1 to i64
    loop.store %zero, %B[1, %t] : memref<3x8xi64>
  }
  return
}
