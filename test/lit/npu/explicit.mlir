// RUN: npu-opt %S/../../../examples/npu/explicit_matmul.mlir --lower-to-npu=target=npu | FileCheck %s

// The matmul waits for its copies in, and the copy out for the matmul.
// CHECK-LABEL: func.func private @main_stream
// CHECK: npu.load %a[0], %arg0[0] width 4096
// CHECK-NEXT: npu.load %b[0], %arg1[0] width 4096
// CHECK-NEXT: npu.push load -> matrix
// CHECK-NEXT: npu.pop load -> matrix
// CHECK-NEXT: npu.matmul overwrite %c[0] by [64, 0, 256], %a[0] by [0, 16, 64], %b[0] by [16, 1024, 0] loops [4, 4, 64] row_stride 64
// CHECK-NEXT: npu.push matrix -> store
// CHECK-NEXT: npu.pop matrix -> store
// CHECK-NEXT: npu.store %arg2[0], %c[0] width 16384
// CHECK-NEXT: return
// CHECK-LABEL: func.func @main(
// CHECK-NEXT: loop.launch @main_stream(%arg0, %arg1, %arg2) on npu
