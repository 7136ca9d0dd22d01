// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @alone() {
  // expected-error @below {{must be inside a 'loop.grid'}}
  loop.barrier
  return
}

// -----

func.func @divergent() {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    loop.if %tx < 16 {
      // expected-error @below {{is under a condition on a thread's id}}
      loop.barrier
    }
  }
  return
}

// -----

func.func @nested() {
  loop.for %i < 4 parallel {
    // expected-error @below {{inside nothing but serial loops and 'loop.if'}}
    loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    }
  }
  return
}

// -----

func.func @bound() {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    // expected-error @below {{cannot be bound to thread.y inside a 'loop.grid'}}
    loop.for %i < 4 bound to thread.y {
    }
  }
  return
}

// -----

func.func @narrow() {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %x = arith.constant 1 : i8
    // expected-error @below {{can pass i32, i64, f32 and f64, but not i8}}
    %y = loop.shuffle %x xor 1 : i8
  }
  return
}

// -----

func.func @mask() {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %x = arith.constant 1 : i32
    // expected-error @below {{its mask must be between 1 and 1023}}
    %y = loop.shuffle %x xor 0 : i32
  }
  return
}

// -----

func.func @no_block() {
  // expected-error @below {{can be in shared memory only inside a 'loop.grid'}}
  %s = loop.alloc in shared at 0 : memref<4xf32, "shared">
  return
}

// -----

func.func @no_arena() {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    // expected-error @below {{cannot have the space 'arena' inside a 'loop.grid'}}
    %s = loop.alloc in arena at 0 : memref<4xf32>
  }
  return
}
