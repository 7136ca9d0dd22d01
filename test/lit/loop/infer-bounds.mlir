// RUN: npu-opt %s --loop-infer-bounds | FileCheck %s

// CHECK-LABEL: func.func {{.*}}@window(
// CHECK: %whole = loop.alloc "whole" : memref<100xf32>
// CHECK: %t = loop.alloc "t" : memref<9xf32, "local">
// CHECK: loop.store %{{[^ ]*}} %t[%ii] :
// CHECK-NEXT: loop.load %t[%ii + 1] :
func.func private @window() {
  %whole = loop.alloc "whole" : memref<100xf32>
  %a = loop.load %whole[0] : memref<100xf32>
  loop.for %io < 12 {
    %t = loop.alloc "t" : memref<100xf32, "local">
    loop.for %ii < 8 {
      loop.store %a, %t[%io * 8 + %ii] : memref<100xf32, "local">
      %b = loop.load %t[%io * 8 + %ii + 1] : memref<100xf32, "local">
    }
  }
  return
}
