// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt | FileCheck %s

// CHECK-LABEL: @kernel
func.func private @kernel(%A: memref<8x128xf32>, %C: memref<8x128xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  // CHECK: loop.grid blocks (%bx < 8, %by < 1, %bz < 1) threads (%tx < 128, %ty < 1, %tz < 1) {
  loop.grid blocks (%bx < 8, %by < 1, %bz < 1) threads (%tx < 128, %ty < 1, %tz < 1) {
    // CHECK: loop.alloc in shared at 64 : memref<128xf32, "shared">
    %s = loop.alloc in shared at 64 : memref<128xf32, "shared">
    %a = loop.load %A[%bx, %tx] : memref<8x128xf32>
    loop.store %a, %s[%tx] : memref<128xf32, "shared">
    // CHECK: loop.barrier{{$}}
    loop.barrier
    %x = loop.load %s[127 - %tx] : memref<128xf32, "shared">
    // CHECK: loop.shuffle %{{.*}} xor 16 : f32
    %y = loop.shuffle %x xor 16 : f32
    loop.store %y, %C[%bx, %tx] : memref<8x128xf32>
  }
  return
}

func.func @main(%A: memref<8x128xf32>, %C: memref<8x128xf32> {npuc.output}) {
  // CHECK: loop.launch @kernel({{.*}}) on gpu
  loop.launch @kernel(%A, %C) on gpu : memref<8x128xf32>, memref<8x128xf32>
  return
}
