// RUN: npu-opt %s --loop-outline-kernels | FileCheck %s
// RUN: npu-opt %s --loop-outline-kernels | not grep @wrapper

func.func private @step(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  return
}

func.func private @wrapper(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  loop.launch @step(%A, %B) on cpu : memref<100xf32>, memref<100xf32>
  return
}

// CHECK-LABEL: func.func {{.*}}@main_kernel(
// CHECK-SAME: %arg0: memref<100xf32>, %arg1: memref<100xf32> {npuc.output})
// CHECK-NEXT: loop.for %i < 100
// CHECK-LABEL: func.func {{.*}}@main(
// CHECK-NEXT: %[[T:.*]] = loop.alloc
// CHECK-NEXT: loop.launch @main_kernel(%arg0, %[[T]])
// CHECK-NEXT: loop.launch @step(%[[T]], %arg1)
// CHECK-NEXT: return
func.func @main(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %t = loop.alloc : memref<100xf32>
  loop.for %i < 100 {
    %a = loop.load %A[%i] : memref<100xf32>
    loop.store %a, %t[%i] : memref<100xf32>
  }
  loop.launch @wrapper(%t, %B) on cpu : memref<100xf32>, memref<100xf32>

return
}
