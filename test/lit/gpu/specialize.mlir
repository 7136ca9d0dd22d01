// RUN: npu-opt %s --loop-specialize | FileCheck %s
// RUN: npu-opt %s --loop-flatten-buffers --loop-specialize --loop-vectorize | FileCheck %s --check-prefix=VECTOR

// CHECK-LABEL: @last_iteration
// CHECK:      loop.grid blocks
// CHECK:      loop.for %k < 7 {
// CHECK-NEXT:   loop.barrier
// CHECK-NOT:    loop.if
// CHECK:      loop.barrier
// CHECK-NEXT: loop.store
// CHECK-NEXT: loop.if %tx < 52 {
// CHECK-NOT:  loop.barrier
func.func @last_iteration(%A: memref<f32>, %C: memref<4x1012xf32> {npuc.output}) {
  loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %a = loop.load %A[] : memref<f32>
    loop.for %k < 8 {
      loop.barrier
      loop.for %u < 2 unrolled {
        loop.if %k * 128 + %u * 64 + %tx < 1012 {
          loop.store %a, %C[%bx, %k * 128 + %u * 64 + %tx] : memref<4x1012xf32>
        }
      }
    }
  }
  return
}

// CHECK-LABEL: @last_block
// CHECK:      loop.for %k < 8 {
// CHECK-NEXT:   loop.barrier
// CHECK-NEXT:   loop.if %bx < 3 {
// CHECK-NEXT:     loop.store
// CHECK-NEXT:     loop.store
// CHECK-NEXT:   } else {
// CHECK-NEXT:     loop.store
// CHECK-NEXT:     loop.if
func.func @last_block(%A: memref<f32>, %C: memref<8x500xf32> {npuc.output}) {
  loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %a = loop.load %A[] : memref<f32>
    loop.for %k < 8 {
      loop.barrier
      loop.for %u < 2 unrolled {
        loop.if %bx * 128 + %u * 64 + %tx < 500 {
          loop.store %a, %C[%k, %bx * 128 + %u * 64 + %tx] : memref<8x500xf32>
        }
      }
    }
  }
  return
}

// A test that is made once is cheaper than a copy, and a host's loop keeps one kernel.
// CHECK-LABEL: @plain_tests
// CHECK:     loop.grid
// CHECK-NOT: {{else|loop.grid}}
// CHECK:     return
func.func @plain_tests(%A: memref<f32>, %C: memref<500xf32> {npuc.output}) {
  loop.for %t < 8 {
    loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
      %a = loop.load %A[] : memref<f32>
      loop.for %u < 2 unrolled {
        loop.if %bx * 128 + %u * 64 + %tx < 500, %t + %u < 8 {
          loop.store %a, %C[%bx * 128 + %u * 64 + %tx] : memref<500xf32>
        }
      }
    }
  }
  return
}

// CHECK-LABEL: @whole_vectors
// VECTOR-LABEL: @whole_vectors
// VECTOR:      loop.if %tx < 25 {
// VECTOR:        vector.load
// VECTOR:        vector.store
func.func @whole_vectors(%A: memref<100xf32>, %C: memref<4x100xf32> {npuc.output}) {
  loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    loop.for %v < 4 vectorized {
      loop.if %tx * 4 + %v < 100 {
        %a = loop.load %A[%tx * 4 + %v] : memref<100xf32>
        loop.store %a, %C[%bx, %tx * 4 + %v] : memref<4x100xf32>
      }
    }
  }
  return
}

// VECTOR-LABEL: @masked_lanes
// VECTOR: vector.maskedload
// VECTOR: vector.maskedstore
func.func @masked_lanes(%C: memref<4x101xf32> {npuc.output}) {
  loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %s = loop.alloc : memref<256xf32, "shared">
    loop.for %v < 4 vectorized {
      loop.if %tx * 4 + %v < 101 {
        %a = loop.load %s[%tx * 4 + %v] : memref<256xf32, "shared">
        loop.store %a, %C[%bx, %tx * 4 + %v] : memref<4x101xf32>
      }
    }
  }
  return
}
