// RUN: npu-opt %s --npu-check-reads --split-input-file --verify-diagnostics

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    npu.load %a[0] by [16], %x[0] loops [2] width 8 : !a, !d
    npu.store %y[0], %a[0] by [16] loops [2] width 8 : !d, !a
    // expected-error @below {{reads bytes 8 to 15 of 'a', which nothing has written}}
    npu.store %y[0], %a[0] width 24 : !d, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    npu.vector fill i8 %a[0], 1 width 16 : !a
    npu.vector fill i8 %w[0], 1 width 256 : !w
    // expected-error @below {{reads bytes 0 to 63 of 'c'}}
    npu.matmul %c[0], %a[0], %w[0] row_stride 16 : !c, !a, !w
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    // expected-error @below {{reads bytes 0 to 3 of 'c'}}
    npu.vector mac i32 %c[0], 1, 2 width 1 : !c
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{reads bytes 0 to 3 of argument 1}}
    npu.load %a[0], %y[0] width 4 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  // expected-error @below {{never writes bytes 200 to 255 of its output, argument 1}}
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    npu.load %a[0], %x[0] width 256 : !a, !d
    npu.store %y[0], %a[0] width 200 : !d, !a
    return
  }
}
