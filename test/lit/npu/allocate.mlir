// RUN: npu-opt %s --npu-allocate | FileCheck %s

!half = memref<32768xi8, "accumulator">
!most = memref<40000xi8, "accumulator">
!rest = memref<65472xi8, "accumulator">
!small = memref<10xi8, "accumulator">
!d = memref<100xi8>
module attributes {npuc.target = "npu"} {
  // A layer's first buffer goes where the layer before finishes first.
  // CHECK-LABEL: @earliest_free
  // CHECK: "a" at 0
  // CHECK: "b" at 32768
  // CHECK: "c" at 32768
  // CHECK: "d" at 0
  func.func private @earliest_free() attributes {npuc.stream} {
    npu.layer "first"
    %a = npu.alloc "a" : !half
    %b = npu.alloc "b" : !half
    npu.vector fill i8 %a[0], 0 width 1 : !half
    npu.vector fill i8 %b[0], 0 width 1 : !half
    npu.vector fill i8 %a[0], 0 width 1 : !half
    npu.layer "second"
    %c = npu.alloc "c" : !half
    %d = npu.alloc "d" : !half
    npu.vector fill i8 %c[0], 0 width 1 : !half
    npu.vector fill i8 %d[0], 0 width 1 : !half
    return
  }

  // The idle middle would suit "d" best, but leave no room for "e".
  // CHECK-LABEL: @always_fits
  // CHECK: "d" at 0
  // CHECK: "e" at 64
  func.func private @always_fits() attributes {npuc.stream} {
    npu.layer "first"
    %a = npu.alloc "a" at 0 : !half
    %b = npu.alloc "b" at 65472 : !small
    npu.vector fill i8 %a[0], 0 width 1 : !half
    npu.vector fill i8 %b[0], 0 width 1 : !small
    npu.layer "second"
    %d = npu.alloc "d" : !small
    %e = npu.alloc "e" : !rest
    npu.vector copy i8 %d[0], i8 %e[0] width 1 : !small, !rest
    return
  }

  // CHECK-LABEL: @by_live_ranges
  // CHECK-NEXT: "a" at 0
  // CHECK-NEXT: "b" at 0
  // CHECK-NEXT: "both" at 40000
  // CHECK-NOT: unused
  func.func private @by_live_ranges() attributes {npuc.stream} {
    %a = npu.alloc "a" : !most
    %b = npu.alloc "b" : !most
    %both = npu.alloc "both" : !small
    %unused = npu.alloc "unused" : !most
    npu.vector copy i8 %both[0], i8 %a[0] width 1 : !small, !most
    npu.vector copy i8 %b[0], i8 %both[0] width 1 : !most, !small
    return
  }

  // CHECK-LABEL: @around_fixed
  // CHECK-SAME: npuc.address = 128
  // CHECK-SAME: npuc.address = 0
  // CHECK: "free" at 64
  // CHECK: "fixed" at 0
  func.func private @around_fixed(%x: !d, %y: !d {npuc.address = 0}) attributes {npuc.stream} {
    %free = npu.alloc "free" : !small
    %fixed = npu.alloc "fixed" at 0 : !small
    npu.vector copy i8 %free[0], i8 %fixed[0] width 1 : !small, !small
    return
  }

  // A tensor's place stays its own during the layer after its last use.
  // CHECK-LABEL: @dram
  // CHECK: "t" at 128
  // CHECK: "u" at 256
  // CHECK: "v" at 128
  func.func private @dram(%x: !d) attributes {npuc.stream} {
    %s = npu.alloc : !small
    %t = npu.alloc "t" : !d
    %u = npu.alloc "u" : !d
    %v = npu.alloc "v" : !d
    npu.layer "first"
    npu.store %t[0], %s[0] width 1 : !d, !small
    npu.layer "second"
    npu.store %u[0], %s[0] width 1 : !d, !small
    npu.layer "third"
    npu.store %v[0], %s[0] width 1 : !d, !small
    return
  }
}
