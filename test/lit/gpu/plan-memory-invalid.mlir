// RUN: npu-opt %s --npuc-set-target=target=opencl --gpu-plan-memory --split-input-file --verify-diagnostics

func.func @blocks() {
  // expected-error @below {{loop 'rows' has 65536 iterations, but target 'opencl' allows 65535 (blocks.y)}}
  loop.grid lockstep blocks (%bx < 1, %rows < 65536, %bz < 1) threads (%j < 1, %i < 1, %tz < 1) {
  }
  return
}

// -----

func.func @threads() {
  // expected-error @below {{a block has 288 threads, 32 for loop 'j' times 9 for loop 'i', but target 'opencl' allows 256 (threads.per_block)}}
  loop.grid lockstep blocks (%bx < 1, %rows < 65535, %bz < 1) threads (%j < 32, %i < 9, %tz < 1) {
  }
  return
}

// -----

func.func @shared(%A: memref<f32>) {
  // expected-error @below {{a block needs 32784 bytes of shared memory, but target 'opencl' has 32768 (memory.shared_bytes): 'tile' takes 32768 (64x128), 'flag' takes 4 (1)}}
  loop.grid lockstep blocks (%bx < 1, %rows < 1, %bz < 1) threads (%j < 1, %i < 1, %tz < 1) {
    %flag = loop.alloc "flag" : memref<1xf32, "shared">
    %tile = loop.alloc "tile" : memref<64x128xf32, "shared">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %flag[0] : memref<1xf32, "shared">
    loop.store %a, %tile[0, 0] : memref<64x128xf32, "shared">
    %x = loop.load %flag[0] : memref<1xf32, "shared">
  }
  return
}

// -----

// The same fits once the tiny buffer is dead.
func.func @just_enough(%A: memref<f32>) {
  loop.grid lockstep blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 1, %ty < 1, %tz < 1) {
    %flag = loop.alloc "flag" : memref<1xf32, "shared">
    %tile = loop.alloc "tile" : memref<64x128xf32, "shared">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %flag[0] : memref<1xf32, "shared">
    loop.store %a, %tile[0, 0] : memref<64x128xf32, "shared">
  }
  return
}

// -----

func.func @local(%A: memref<f32>) {
  // expected-error @below {{a thread needs 16388 bytes of local memory, but target 'opencl' has 16384 (memory.local_bytes): 'row' takes 16388 (4097)}}
  loop.grid lockstep blocks (%bx < 1, %rows < 1, %bz < 1) threads (%j < 1, %i < 1, %tz < 1) {
    %row = loop.alloc "row" : memref<4097xf32>
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %row[0] : memref<4097xf32>
  }
  return
}
