// RUN: npu-opt %s --split-input-file --verify-diagnostics --npuc-set-target=target=cuda --gpu-spread-fragments | FileCheck %s

// CHECK-LABEL: @ragged(
// CHECK: loop.alloc "C" : memref<4x4xf32, "fragment">
// CHECK-NEXT: loop.for %tile < 2 unrolled
// CHECK-NEXT: loop.for %lane < 32 bound to thread.x
// CHECK-NEXT: loop.for %i < 2 unrolled
// CHECK-NEXT: loop.for %j < 2 unrolled
// CHECK-NEXT: loop.for %neighbour < 2 unrolled
// CHECK-NEXT: loop.if %j * 8 + (%lane mod 4) * 2 + %neighbour < 13
// CHECK-NEXT: loop.load %C[%tile * 2 + %i, %j * 2 + %neighbour]
// CHECK-NEXT: loop.store %{{.*}}[%tile * 16 + %i * 8 + %lane floordiv 4, %j * 8 + (%lane mod 4) * 2 + %neighbour]
func.func private @ragged(%Y: memref<32x13xf32> {npuc.output}) {
  loop.for %b < 1 bound to block.x {
    %C = loop.alloc "C" : memref<32x13xf32, "fragment">
    loop.for %tile < 2 {
      loop.for %i < 16 {
        loop.for %j < 13 {
          %x = loop.load %C[%tile * 16 + %i, %j] : memref<32x13xf32, "fragment">
          loop.store %x, %Y[%tile * 16 + %i, %j] : memref<32x13xf32>
        }
      }
    }
  }
  return
}

// -----

func.func private @shifted(%Y: memref<8x8xf32> {npuc.output}) {
  loop.for %b < 1 bound to block.x {
    %C = loop.alloc "C" : memref<16x8xf32, "fragment">
    loop.for %i < 8 {
      loop.for %j < 8 {
        // expected-error @+1 {{the fragment 'C' cannot be spread over a warp: one loop must walk its rows, from a multiple of 8}}
        %x = loop.load %C[%i + 1, %j] : memref<16x8xf32, "fragment">
        loop.store %x, %Y[%i, %j] : memref<8x8xf32>
      }
    }
  }
  return
}

// -----

func.func private @transposed(%Y: memref<8x8xf32> {npuc.output}) {
  loop.for %b < 1 bound to block.x {
    %C = loop.alloc "C" : memref<8x8xf32, "fragment">
    loop.for %i < 8 {
      loop.for %j < 8 {
        %x = loop.load %C[%i, %j] : memref<8x8xf32, "fragment">
        // expected-error @+1 {{one stage needs elements that different lanes hold}}
        %y = loop.load %C[%j, %i] : memref<8x8xf32, "fragment">
        %sum = arith.addf %x, %y : f32
        loop.store %sum, %Y[%i, %j] : memref<8x8xf32>
      }
    }
  }
  return
}

// -----

func.func private @row_sums(%Y: memref<8xf32> {npuc.output}) {
  loop.for %b < 1 bound to block.x {
    %C = loop.alloc "C" : memref<8x8xf32, "fragment">
    loop.for %i < 8 {
      loop.for %j < 8 {
        %x = loop.load %C[%i, %j] : memref<8x8xf32, "fragment">
        %y = loop.load %Y[%i] : memref<8xf32>
        %sum = arith.addf %x, %y : f32
        // expected-error @+1 {{loop 'j' reduces over its columns; copy it to shared memory first}}
        loop.store %sum, %Y[%i] : memref<8xf32>
      }
    }
  }
  return
}

// -----

func.func private @two_warps(%Y: memref<16x8xf32> {npuc.output}) {
  loop.for %b < 1 bound to block.x {
    %C = loop.alloc "C" : memref<16x8xf32, "fragment">
    loop.for %warp < 2 bound to thread.y {
      loop.for %i < 8 {
        loop.for %j < 8 {
          // expected-error @+1 {{loop 'warp' is bound to thread.y, and those that use a fragment are serial or unrolled}}
          %x = loop.load %C[%warp * 8 + %i, %j] : memref<16x8xf32, "fragment">
          loop.store %x, %Y[%warp * 8 + %i, %j] : memref<16x8xf32>
        }
      }
    }
  }
  return
}

// -----

func.func private @unplaced() {
  // expected-error @+1 {{it lies in no bound loop}}
  %C = loop.alloc "C" : memref<8x8xf32, "fragment">
  return
}
