// RUN: npu-opt %s --loop-insert-barriers -o %t
// RUN: FileCheck %s --implicit-check-not=loop.barrier --implicit-check-not=lockstep < %t
// Even a grid that is said to be in lockstep again gets nothing more.
// RUN: sed 's/loop.grid/loop.grid lockstep/' %t | npu-opt --loop-insert-barriers | diff %t -

// CHECK-LABEL: @cooperative
// CHECK:      loop.for
// CHECK:        loop.barrier
// CHECK-NEXT:   loop.store
// CHECK-NEXT:   loop.barrier
// CHECK-NEXT:   loop.load
func.func @cooperative(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    loop.for %k < 8 {
      %s = loop.alloc : memref<64xf32, "shared">
      %a = loop.load %A[%bx, %k, %tx] : memref<4x8x64xf32>
      loop.store %a, %s[%tx] : memref<64xf32, "shared">
      %x = loop.load %s[63 - %tx] : memref<64xf32, "shared">
      loop.store %x, %C[%bx, %k, %tx] : memref<4x8x64xf32>
    }
  }
  return
}

// CHECK-LABEL: @double_buffered
// CHECK:      loop.for
// CHECK-NEXT:   loop.barrier
func.func @double_buffered(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<2x64xf32, "shared">
    %first = loop.load %A[%bx, 0, %tx] : memref<4x8x64xf32>
    loop.store %first, %s[0, %tx] : memref<2x64xf32, "shared">
    loop.for %k < 8 {
      loop.if %k < 7 {
        %a = loop.load %A[%bx, %k + 1, %tx] : memref<4x8x64xf32>
        loop.store %a, %s[(%k + 1) mod 2, %tx] : memref<2x64xf32, "shared">
      }
      %x = loop.load %s[%k mod 2, 63 - %tx] : memref<2x64xf32, "shared">
      loop.store %x, %C[%bx, %k, %tx] : memref<4x8x64xf32>
    }
  }
  return
}

// Through fused and strided indices too.
// CHECK-LABEL: @own_elements
func.func @own_elements(%C: memref<7x9x11x3xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 8, %ty < 8, %tz < 1) {
    loop.for %k < 5 {
      loop.for %i < 9 {
        loop.if %bx * 576 + %i * 64 + %ty * 8 + %tx < 2079 {
          %x = loop.load %C[(%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 297, (%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 33 mod 9, (%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 3 mod 11, (%bx * 576 + %i * 64 + %ty * 8 + %tx) mod 3] : memref<7x9x11x3xf32>
          %y = arith.addf %x, %x : f32
          loop.store %y, %C[(%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 297, (%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 33 mod 9, (%bx * 576 + %i * 64 + %ty * 8 + %tx) floordiv 3 mod 11, (%bx * 576 + %i * 64 + %ty * 8 + %tx) mod 3] : memref<7x9x11x3xf32>
        }
      }
    }
  }
  return
}

// CHECK-LABEL: @global_memory
// CHECK:      loop.store
// CHECK-NEXT: loop.barrier
// CHECK-NEXT: loop.load
func.func @global_memory(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 8, %ty < 8, %tz < 1) {
    %a = loop.load %A[%bx, %ty, %tx] : memref<4x8x64xf32>
    loop.store %a, %C[%bx, %ty, %tx] : memref<4x8x64xf32>
    %x = loop.load %C[%bx, %tx, %ty] : memref<4x8x64xf32>
    loop.store %x, %C[%bx, %ty, %tx + 8] : memref<4x8x64xf32>
  }
  return
}

// Two iterations apart, another thread writes the element again.
// CHECK-LABEL: @write_after_write
// CHECK:      loop.for
// CHECK:        loop.barrier
// CHECK-NEXT:   loop.store
func.func @write_after_write(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    loop.for %k < 8 {
      %a = loop.load %A[%bx, %k, %tx] : memref<4x8x64xf32>
      loop.store %a, %C[%bx, %k mod 2, (%tx + %k) mod 64] : memref<4x8x64xf32>
    }
  }
  return
}

// Each thread keeps to its own elements of both, but they lie over each other.
// CHECK-LABEL: @reused
// CHECK:      loop.store %{{.*}}, %apart
// CHECK-NEXT: loop.barrier
// CHECK-NEXT: loop.store %{{.*}}, %over
func.func @reused(%A: memref<64xf32>, %B: memref<64xf16>) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %old = loop.alloc "old" in shared at 0 : memref<64xf32, "shared">
    %apart = loop.alloc "apart" in shared at 256 : memref<64xf32, "shared">
    %over = loop.alloc "over" in shared at 0 : memref<64xf16, "shared">
    %a = loop.load %A[%tx] : memref<64xf32>
    %b = loop.load %B[%tx] : memref<64xf16>
    loop.store %a, %old[%tx] : memref<64xf32, "shared">
    loop.store %a, %apart[63 - %tx] : memref<64xf32, "shared">
    loop.store %b, %over[%tx] : memref<64xf16, "shared">
  }
  return
}

// CHECK-LABEL: @divergent
// CHECK:      loop.for
// CHECK-NEXT:   loop.alloc
// CHECK:        loop.if %tx < 49 {
// CHECK-NEXT:     %[[A:.*]] = loop.load
// CHECK-NEXT:     loop.store %[[A]], %[[CELL:carried[0-9_]*]][]
// CHECK-NEXT:   }
// CHECK-NEXT:   %[[KEPT:.*]] = loop.load %[[CELL]][]
// CHECK-NEXT:   loop.barrier
// CHECK-NEXT:   loop.if %tx < 49 {
// CHECK-NEXT:     loop.store %[[KEPT]], %s[%tx]
// CHECK-NEXT:   }
// CHECK-NEXT:   loop.barrier
// CHECK-NEXT:   loop.if %tx < 49 {
// CHECK-NEXT:     loop.load %s
func.func @divergent(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    loop.if %tx < 49 {
      loop.for %k < 8 {
        %s = loop.alloc "s" : memref<64xf32, "shared">
        %a = loop.load %A[%bx, %k, %tx] : memref<4x8x64xf32>
        loop.store %a, %s[%tx] : memref<64xf32, "shared">
        %x = loop.load %s[48 - %tx] : memref<64xf32, "shared">
        loop.store %x, %C[%bx, %k, %tx] : memref<4x8x64xf32>
      }
    }
  }
  return
}

// CHECK-LABEL: @other_side
// CHECK:      loop.if %tx < 32 {
// CHECK-NEXT:   loop.store
// CHECK-NEXT: }
// CHECK-NEXT: loop.barrier
// CHECK-NEXT: loop.if %tx < 32 {
// CHECK-NEXT: } else {
// CHECK-NEXT:   loop.load
func.func @other_side(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<64xf32, "shared">
    %a = loop.load %A[%bx, 0, %tx] : memref<4x8x64xf32>
    loop.if %tx < 32 {
      loop.store %a, %s[%tx] : memref<64xf32, "shared">
    } else {
      %x = loop.load %s[%tx - 32] : memref<64xf32, "shared">
      loop.store %x, %C[%bx, 0, %tx] : memref<4x8x64xf32>
    }
  }
  return
}

// A barrier that only some blocks reach does not serve the others.
// CHECK-LABEL: @some_blocks
// CHECK:      loop.if %bx < 2 {
// CHECK-NEXT:   loop.store
// CHECK-NEXT:   loop.barrier
// CHECK:      }
// CHECK-NEXT: loop.barrier
// CHECK-NEXT: loop.load
func.func @some_blocks(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<64xf32, "shared">
    %t = loop.alloc : memref<64xf32, "shared">
    %a = loop.load %A[%bx, 0, %tx] : memref<4x8x64xf32>
    loop.store %a, %t[%tx] : memref<64xf32, "shared">
    loop.if %bx < 2 {
      loop.store %a, %s[%tx] : memref<64xf32, "shared">
      %x = loop.load %s[0] : memref<64xf32, "shared">
      loop.store %x, %C[%bx, 0, %tx] : memref<4x8x64xf32>
    }
    %y = loop.load %t[0] : memref<64xf32, "shared">
    loop.store %y, %C[%bx, 1, %tx] : memref<4x8x64xf32>
  }
  return
}

// CHECK-LABEL: @position_from_data
// CHECK:      loop.barrier
// CHECK-NEXT: loop.load
func.func @position_from_data(%I: memref<64xui8>, %C: memref<4x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<64xf32, "shared">
    %one = arith.constant 1.0 : f32
    loop.store %one, %s[%tx] : memref<64xf32, "shared">
    %byte = loop.load %I[%tx] : memref<64xui8>
    %i = arith.index_castui %byte : i8 to index
    %x = loop.load %s[%i mod 64] : memref<64xf32, "shared">
    loop.store %x, %C[%bx, %tx] : memref<4x64xf32>
  }
  return
}

// CHECK-LABEL: @intrinsic
// CHECK:      loop.barrier
// CHECK-NEXT: loop.invoke
func.func @intrinsic(%A: memref<4x8x64xf32>, %C: memref<4x8x64xf32> {npuc.output}) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<64xf32, "shared">
    %own = loop.alloc : memref<1xf32, "local">
    %a = loop.load %A[%bx, 0, %tx] : memref<4x8x64xf32>
    loop.store %a, %s[%tx] : memref<64xf32, "shared">
    %row = loop.view %s : memref<64xf32, "shared">
    %total = loop.view %own : memref<1xf32, "local">
    loop.invoke @sum(%total[0], %row[0]) : memref<1xf32>, memref<64xf32>
  }
  return
}

// CHECK-LABEL: @within_vectors
// CHECK:      loop.for %v < 4 vectorized
// CHECK:      loop.barrier
// CHECK-NEXT: loop.for %{{.*}} < 4 {
// CHECK-NEXT:   loop.load
// CHECK-NEXT:   loop.barrier
// CHECK-NEXT:   loop.store
func.func @within_vectors(%A: memref<256xf32>) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<64x4xf32, "shared">
    loop.for %v < 4 vectorized {
      %a = loop.load %A[%tx * 4 + %v] : memref<256xf32>
      loop.store %a, %s[%tx, %v] : memref<64x4xf32, "shared">
    }
    loop.for %w < 4 vectorized {
      %x = loop.load %s[63 - %tx, %w] : memref<64x4xf32, "shared">
      loop.store %x, %s[%tx, %w] : memref<64x4xf32, "shared">
    }
  }
  return
}
