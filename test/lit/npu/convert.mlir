// RUN: npu-opt %s --split-input-file --npuc-set-target=target=npu --convert-loop-to-npu | FileCheck %s

// A guarded read becomes padding.
// CHECK:      npu.layer "layer"
// CHECK:      npu.load %tile[0] by [10], %arg0[0] by [8] loops [4] width 8 pad [1, 2] [1, 0] with -7
// CHECK-NEXT: npu.store %arg1[0], %tile[0] width 60
// CHECK:      loop.launch @main_stream(%arg0, %arg1) on npu
func.func private @layer(%X: memref<4x8xi8>, %Y: memref<6x10xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %tile = loop.alloc "tile" : memref<6x10xi8, "activation">
  %pad = arith.constant -7 : i8
  loop.for %h < 6 {
    loop.for %w < 10 {
      %x = loop.load %X[%h - 1, %w - 2] if %h >= 1, %h < 5, %w >= 2 else %pad : memref<4x8xi8>
      loop.store %x, %tile[%h, %w] : memref<6x10xi8, "activation">
    }
  }
  loop.for %h < 6 {
    loop.for %w < 10 {
      %x = loop.load %tile[%h, %w] : memref<6x10xi8, "activation">
      loop.store %x, %Y[%h, %w] : memref<6x10xi8>
    }
  }
  return
}
func.func @main(%X: memref<4x8xi8>, %Y: memref<6x10xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<4x8xi8>, memref<6x10xi8>
  return
}

// -----

// The last tile is cut short, and the tile after it loads nothing. What stays the same is loaded once.
// CHECK:      npu.load %b[0], %arg1[0] width 16
// CHECK-NEXT: npu.load %y[0], %arg0[0] width 16
// CHECK-NEXT: npu.vector max
// CHECK-NEXT: npu.store %arg2[0], %y[0] width 16
// CHECK-NEXT: npu.load %y[0], %arg0[16] width 16
// CHECK-NEXT: npu.vector max
// CHECK-NEXT: npu.store %arg2[16], %y[0] width 16
// CHECK-NEXT: npu.load %y[0], %arg0[0] width 16
// CHECK-NEXT: npu.vector max
// CHECK-NEXT: npu.store %arg2[32], %y[0] width 8
// CHECK-NEXT: return
func.func private @layer(%X: memref<40xi8>, %B: memref<16xi8>, %Y: memref<40xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  loop.for %o < 4 {
    %b = loop.alloc "b" : memref<16xi8, "weight">
    %y = loop.alloc "y" : memref<16xi8, "activation">
    loop.for %i < 16 {
      %x = loop.load %B[%i] : memref<16xi8>
      loop.store %x, %b[%i] : memref<16xi8, "weight">
    }
    loop.for %i < 16 {
      %x = loop.load %X[%o mod 2 * 16 + %i] : memref<40xi8>
      loop.store %x, %y[%i] : memref<16xi8, "activation">
    }
    loop.for %i < 16 {
      %p = loop.load %y[%i] : memref<16xi8, "activation">
      %q = loop.load %b[%i] : memref<16xi8, "weight">
      %r = arith.maxsi %p, %q : i8
      loop.store %r, %y[%i] : memref<16xi8, "activation">
    }
    loop.for %i < 16 {
      loop.if %o * 16 + %i < 40 {
        %r = loop.load %y[%i] : memref<16xi8, "activation">
        loop.store %r, %Y[%o * 16 + %i] : memref<40xi8>
      }
    }
  }
  return
}
func.func @main(%X: memref<40xi8>, %B: memref<16xi8>, %Y: memref<40xi8> {npuc.output}) {
  loop.launch @layer(%X, %B, %Y) on npu : memref<40xi8>, memref<16xi8>, memref<40xi8>
  return
}

// -----

// A chain of ops keeps its partial results in the destination.
// CHECK:      npu.vector multiply i32 %sum[0], i8 %a[0], 3 width 64
// CHECK-NEXT: npu.vector mac i32 %sum[0], i8 %a[0], {{.*}}broadcast{{.*}} width 64
// CHECK-NEXT: npu.vector shift i32 %sum[0], i32 %sum[0], -3 width 64
// CHECK-NEXT: npu.store %arg1[0], %sum[0] width 256
func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi32> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %sum = loop.alloc "sum" : memref<64xi32, "accumulator">
  %three = arith.constant 3 : i32
  loop.for %i < 64 {
    %x = loop.load %X[%i] : memref<64xi8>
    loop.store %x, %a[%i] : memref<64xi8, "activation">
  }
  loop.for %i < 64 {
    %p = loop.load %a[%i] : memref<64xi8, "activation">
    %q = loop.load %a[0] : memref<64xi8, "activation">
    %wide_p = arith.extsi %p : i8 to i32
    %wide_q = arith.extsi %q : i8 to i32
    %left = arith.muli %wide_p, %three : i32
    %right = arith.muli %wide_p, %wide_q : i32
    %both = arith.addi %left, %right : i32
    %r = arith.shli %both, %three : i32
    loop.store %r, %sum[%i] : memref<64xi32, "accumulator">
  }
  loop.for %i < 64 {
    %x = loop.load %sum[%i] : memref<64xi32, "accumulator">
    loop.store %x, %Y[%i] : memref<64xi32>
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi32> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi32>
  return
}
