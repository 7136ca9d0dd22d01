// RUN: npu-opt %s --split-input-file --npu-legalize | FileCheck %s

// A convolution costs a reset and four ALU ops for each vector. The bias takes in the rounding and
// the zero point, is loaded first, and the result takes the place of the sums.
// CHECK-LABEL: func.func private @convolution
// CHECK-SAME: %[[POOL:[^:]*]]: memref<64xi8>)
// CHECK: %c = npu.alloc "c" : memref<256xi8, "accumulator">
// CHECK-NEXT: %parameters = npu.alloc
// CHECK-NEXT: npu.load %parameters[0], %[[POOL]][0] width 64
// CHECK-NEXT: npu.load %a[0], %arg0[0] width 64 :
// CHECK-NEXT: npu.load %w
// CHECK-NEXT: npu.vector fill i32 %c[0] by [64], 0 loops [4]
// CHECK-NEXT: npu.matmul transposed %c[0]
// CHECK-NEXT: npu.vector add i32 %c[0] by [64], i32 %c[0] by [64], i32 %parameters[0] loops [4]
// CHECK-NEXT: npu.vector shift {{.*}}, 4 loops
// CHECK-NEXT: npu.vector max {{.*}}, 2 loops
// CHECK-NEXT: npu.vector min {{.*}}, 127 loops
// CHECK-NEXT: npu.store %arg2[0], i32 %c[0] width 64
// CHECK-NEXT: return
// CHECK: loop.constant dense<[40, 0, 0, 0, 41, 0, 0, 0, 39, 0, 0, 0, 40,
!a = memref<64xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!b = memref<64xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @convolution(%X: memref<256xi8>, %B: memref<16xi32>,
                                 %Y: memref<64xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    %b = npu.alloc "b" : !b
    %y = npu.alloc "y" : !b
    npu.load %a[0] by [32], %X[0] by [32] loops [2] width 32 : !a, memref<256xi8>
    npu.load %w[0], %X[0] width 256 : !w, memref<256xi8>
    npu.matmul overwrite transposed %c[0] by [64], %a[0] by [16], %w[0] loops [4] row_stride 16
        : !c, !a, !w
    npu.load %b[0], %B[0] width 64 : !b, memref<16xi32>
    npu.vector requantize i8 %y[0] by [16], i32 %c[0] by [64], i32 %b[0], 2, 5
        loops [4] width 16 zero_point 2 min 2 max 127 : !b, !c, !b
    npu.store %Y[0], %y[0] width 64 : memref<64xi8>, !b
    return
  }
  func.func @main(%X: memref<256xi8>, %Y: memref<64xi8> {npuc.output}) {
    %B = loop.constant dense<[0, 1, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]> : memref<16xi32>
    loop.launch @convolution(%X, %B, %Y) on npu : memref<256xi8>, memref<16xi32>, memref<64xi8>
    return
  }
}

// -----

// CHECK-LABEL: func.func private @transfers
!a = memref<4096xi8, "activation">
!x = memref<4194304xi8>
module attributes {npuc.target = "vta"} {
  func.func private @transfers(%X: !x) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // One load for each plane, with VTA's padding.
    // CHECK: npu.load %a[0] by [48], %arg0[0] by [64] loops [2] width 32 pad [1, 0] [0, 16] with 0
    // CHECK-NEXT: npu.load %a[144] by [48], %arg0[256] by [64] loops [2] width 32 pad
    npu.load %a[0] by [144, 48], %X[0] by [256, 64] loops [2, 2] width 32
        pad [0, 1, 0] [0, 0, 16] with 0 : !a, !x
    // Padding that is too wide, or not zero, comes from a constant.
    // CHECK-NEXT: npu.load %a[0], %arg1[0] width 256 :
    // CHECK-NEXT: npu.load %a[256], %arg0[0] width 16 :
    npu.load %a[0], %X[0] width 16 pad [256] [0] with 0 : !a, !x
    // CHECK-NEXT: npu.load %a[16], %arg1[256] width 16 :
    // CHECK-NEXT: npu.load %a[0], %arg0[0] width 16 :
    npu.load %a[0], %X[0] width 16 pad [0] [16] with 7 : !a, !x
    // CHECK-NEXT: npu.load %a[32], %arg1[256] width 16 :
    npu.vector fill i8 %a[32], 7 width 16 : !a
    // The stride has 16 bits.
    // CHECK-NEXT: npu.load %a[0], %arg0[0] width 16 :
    // CHECK-NEXT: npu.load %a[16], %arg0[1048576] width 16 :
    npu.load %a[0] by [16], %X[0] by [1048576] loops [2] width 16 : !a, !x
    return
  }
}

// -----

// Bytes arrive through the identity. A source that is read again is copied; a dead one is reused.
// CHECK-LABEL: func.func private @sharing
// CHECK: npu.load %identity[0]
// CHECK-NEXT: npu.load %staging[0], %arg0[0] width 16
// CHECK-NEXT: npu.vector fill i32 %x[0] by [64], 0
// CHECK-NEXT: npu.matmul transposed %x[0] by [64], %staging[0] by [16], %identity[0]
// CHECK-NEXT: npu.vector fill i32 %t[0], 0
// CHECK-NEXT: npu.vector add i32 %t[0], i32 %t[0], i32 %x[0]
// CHECK-NEXT: npu.vector shift i32 %t[0], i32 %t[0], -16
// CHECK-NEXT: npu.vector shift i32 %t[0], i32 %t[0], -1
// CHECK-NEXT: npu.vector max i32 %x[0], i32 %x[0], i32 %t[0]
// What does not fit a byte wraps.
// CHECK-NEXT: npu.vector shift i32 %x[0], i32 %x[0], -16
// CHECK-NEXT: npu.vector shift i32 %x[0], i32 %x[0], -8
// CHECK-NEXT: npu.vector shift i32 %x[0], i32 %x[0], 15
// CHECK-NEXT: npu.vector shift i32 %x[0], i32 %x[0], 9
// CHECK-NEXT: npu.store %arg1[0], i32 %x[0] width 16
!b = memref<16xi8, "accumulator">
!c = memref<16xi32, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @sharing(%X: memref<16xi8>, %Y: memref<16xi8> {npuc.output})
      attributes {npuc.stream} {
    %x = npu.alloc "x" : !b
    %t = npu.alloc "t" : !c
    %y = npu.alloc "y" : !b
    npu.load %x[0], %X[0] width 16 : !b, memref<16xi8>
    npu.vector multiply i32 %t[0], i8 %x[0], 131072 width 16 : !c, !b
    npu.vector max i8 %y[0], i8 %x[0], i32 %t[0] width 16 : !b, !b, !c
    npu.store %Y[0], %y[0] width 16 : memref<16xi8>, !b
    return
  }
}

// -----

// CHECK-LABEL: func.func private @another_machine
// CHECK: npu.vector multiply i32 %c[0], i32 %c[0], 3 width 5
!c = memref<16xi32, "accumulator">
module attributes {npuc.target = "npu"} {
  func.func private @another_machine() attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    npu.vector multiply i32 %c[0], i32 %c[0], 3 width 5 : !c, !c
    return
  }
}
