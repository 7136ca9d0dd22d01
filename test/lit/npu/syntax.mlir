// RUN: npu-opt %s | npu-opt --mlir-print-op-generic | npu-opt | FileCheck %s

// CHECK-LABEL: func.func private @every_op
// CHECK-NEXT: npu.layer "first" macs 4096
// CHECK-NEXT: %a = npu.alloc "a" at 64 : memref<1024xi8, "activation">
// CHECK-NEXT: %w = npu.alloc "w" : memref<16x16xi8, "weight">
// CHECK-NEXT: %[[C:.*]] = npu.alloc : memref<16x16xi32, "accumulator">
// CHECK-NEXT: npu.load %a[0] by [32], %arg0[16] by [16] loops [8] width 16 pad [1, 0] [2, 16] with -3 :
// CHECK-NEXT: npu.load %w[0], %arg0[0] width 256 {acme.note} :
// CHECK-NEXT: npu.push load -> matrix
// CHECK-NEXT: npu.pop load -> matrix
// CHECK-NEXT: npu.matmul overwrite transposed %[[C]][0] by [0, 64], %a[0] by [16, 32], %w[0] loops [2, 8] row_stride 16 :
// CHECK-NEXT: npu.vector max i32 %[[C]][0], i32 %[[C]][0], -5 width 128 :
// CHECK-NEXT: npu.vector requantize i8 %a[0] by [16], i32 %[[C]][0] by [64], i32 %w[64], broadcast i32 %w[4], 7 loops [8] width 16 zero_point 1 min -128 max 100 :
// CHECK-NEXT: npu.store %arg1[0] by [64, 16], %a[0] by [32, 16] loops [4, 2] width 16 :
// CHECK-NEXT: return
!a = memref<1024xi8, "activation">
!w = memref<16x16xi8, "weight">
!c = memref<16x16xi32, "accumulator">
module attributes {npuc.target = "npu"} {
  func.func private @every_op(%x: memref<256xi8>, %y: memref<256xi8> {npuc.output})
      attributes {npuc.stream} {
    npu.layer "first" macs 4096
    %a = npu.alloc "a" at 64 : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc : !c
    npu.load %a[0] by [32], %x[16] by [16] loops [8] width 16 pad [1, 0] [2, 16] with -3
        : !a, memref<256xi8>
    npu.load %w[0], %x[0] width 256 {acme.note} : !w, memref<256xi8>
    npu.push load -> matrix
    npu.pop load -> matrix
    npu.matmul overwrite transposed %c[0] by [0, 64], %a[0] by [16, 32], %w[0] by [0, 0]
        loops [2, 8] row_stride 16 : !c, !a, !w
    npu.vector max i32 %c[0], i32 %c[0], -5 width 128 : !c, !c
    npu.vector requantize i8 %a[0] by [16], i32 %c[0] by [64], i32 %w[64], broadcast i32 %w[4], 7
        loops [8] width 16 zero_point 1 min -128 max 100 : !a, !c, !w, !w
    npu.store %y[0] by [64, 16], %a[0] by [32, 16] loops [4, 2] width 16 : memref<256xi8>, !a
    return
  }

  // CHECK: npu.encoded dense<[1, 2]> : tensor<2xi8>
  func.func private @encoded() attributes {npuc.stream} {
    npu.encoded dense<[1, 2]> : tensor<2xi8>
    return
  }
}
