// RUN: not npu-compile %s -o %t.so 2>&1 | FileCheck %s

// CHECK: 'loop.grid' op runs only on a GPU; give a GPU target
func.func @main(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%t < 8, %ty < 1, %tz < 1) {
    %a = loop.load %A[%t] : memref<8xf32>
    loop.store %a, %B[%t] : memref<8xf32>
  }
  return
}
