// RUN: npu-opt %s --npu-allocate --npu-place-tokens --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=npu.push --implicit-check-not=npu.pop

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  // The second load follows the vector op too, but the store's token says so already.
  // CHECK-LABEL: @implied
  // CHECK: npu.load
  // CHECK-NEXT: npu.push load -> vector
  // CHECK-NEXT: npu.pop load -> vector
  // CHECK-NEXT: npu.vector
  // CHECK-NEXT: npu.push vector -> store
  // CHECK-NEXT: npu.pop vector -> store
  // CHECK-NEXT: npu.store
  // CHECK-NEXT: npu.push store -> load
  // CHECK-NEXT: npu.pop store -> load
  // CHECK-NEXT: npu.load
  func.func private @implied(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : !a
    npu.load %a[0], %x[0] width 64 : !a, !d
    npu.vector add i8 %a[0], i8 %a[0], 1 width 64 : !a, !a
    npu.store %y[0], %a[0] width 64 : !d, !a
    npu.load %a[0], %x[64] width 64 : !a, !d
    return
  }

  // Interleaved bytes do not conflict, nor do two reads.
  // CHECK-LABEL: @exact
  func.func private @exact(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : !a
    npu.load %a[0] by [32], %x[0] loops [4] width 16 : !a, !d
    npu.vector copy i8 %a[16] by [32], i8 %a[128] loops [4] width 16 : !a, !a
    npu.store %y[0], %a[128] width 16 : !d, !a
    return
  }

  // A load waits for the store of its own rows only.
  // CHECK-LABEL: @through_dram
  // CHECK: npu.store %t[0]
  // CHECK-NEXT: npu.push store -> load
  // CHECK-NEXT: npu.store %t[64]
  // CHECK-NEXT: npu.pop store -> load
  // CHECK-NEXT: npu.load
  func.func private @through_dram() attributes {npuc.stream} {
    %a = npu.alloc : !a
    %t = npu.alloc "t" : !d
    npu.store %t[0], %a[0] width 64 : !d, !a
    npu.store %t[64], %a[0] width 64 : !d, !a
    npu.load %a[128], %t[0] width 64 : !a, !d
    return
  }

  // CHECK-LABEL: @by_hand
  // CHECK: npu.push matrix -> store
  func.func private @by_hand(%x: !d) attributes {npuc.stream} {
    %a = npu.alloc : !a
    npu.load %a[0], %x[0] width 64 : !a, !d
    npu.vector fill i8 %a[0], 1 width 64 : !a
    npu.push matrix -> store
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "vta"} {
  // The matrix engine loads accumulators, runs vector ops, and relays from store to load.
  // CHECK-LABEL: @relay
  // CHECK: npu.load
  // CHECK-NEXT: npu.vector
  // CHECK-NEXT: npu.push matrix -> store
  // CHECK-NEXT: npu.pop matrix -> store
  // CHECK-NEXT: npu.store
  // CHECK-NEXT: npu.push store -> matrix
  // CHECK-NEXT: npu.pop store -> matrix
  // CHECK-NEXT: npu.push matrix -> load
  // CHECK-NEXT: npu.pop matrix -> load
  // CHECK-NEXT: npu.load
  func.func private @relay(%x: !d) attributes {npuc.stream} {
    %a = npu.alloc : !a
    %c = npu.alloc : !c
    %t = npu.alloc : !d
    npu.load %c[0], %x[0] width 256 : !c, !d
    npu.vector max i32 %c[0], i32 %c[0], 0 width 64 : !c, !c
    npu.store %t[0], i32 %c[0] width 64 : !d, !c
    npu.load %a[0], %t[0] width 64 : !a, !d
    return
  }

  // No relay is needed where the matrix engine has already waited for the store.
  // CHECK-LABEL: @witness
  // CHECK: npu.store
  // CHECK-NEXT: npu.push store -> matrix
  // CHECK-NEXT: npu.pop store -> matrix
  // CHECK-NEXT: npu.vector
  // CHECK-NEXT: npu.push matrix -> load
  // CHECK-NEXT: npu.vector
  // CHECK-NEXT: npu.pop matrix -> load
  // CHECK-NEXT: npu.load
  func.func private @witness() attributes {npuc.stream} {
    %a = npu.alloc : !a
    %c = npu.alloc : !c
    %t = npu.alloc : !d
    npu.store %t[0], i32 %c[0] width 64 : !d, !c
    npu.vector fill i32 %c[192], 0 width 16 : !c
    npu.vector fill i32 %c[0], 0 width 64 : !c
    npu.load %a[0], %t[0] width 64 : !a, !d
    return
  }
}
