// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-outline-kernels

// expected-error @below {{must have one block}}
func.func @f() {
  cf.br ^next
^next:
  return
}

// -----

// expected-error @below {{has an open dimension}}
func.func @f(%A: memref<?xf32>) {
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{cannot be compiled; a function on buffers may hold loop ops and arithmetic}}
  memref.copy %A, %B : memref<8xf32> to memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{names @g, which is no function on buffers}}
  loop.launch @g() on cpu
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{has 1 arguments, but @g takes 2}}
  loop.launch @g(%A) on cpu : memref<8xf32>
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<4xf32>
  // expected-error @below {{argument 0 must be memref<8xf32>}}
  loop.launch @g(%t, %B) on cpu : memref<4xf32>, memref<8xf32>
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %row = loop.view %A : memref<8xf32>
  // expected-error @below {{argument 0 must be a whole buffer, not a view}}
  loop.launch @g(%row, %B) on cpu : memref<8xf32>, memref<8xf32>
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{@g writes argument 1, which is read-only here}}
  loop.launch @g(%B, %A) on cpu : memref<8xf32>, memref<8xf32>
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{@g writes argument 1, which is also its argument 0}}
  loop.launch @g(%B, %B) on cpu : memref<8xf32>, memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{is recursive, or nested more than 64 deep}}
  loop.launch @f() on cpu
  return
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{gives a value that is used after a launch; only buffers can be}}
  %a = loop.load %A[0] : memref<8xf32>
  loop.launch @g(%A, %B) on cpu : memref<8xf32>, memref<8xf32>
  loop.store %a, %B[0] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.for %k < 4 parallel {
      // expected-error @below {{writes the same elements in every iteration of loop 'k', which therefore cannot be parallel}}
      loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) into %B : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.for %k < 4 vectorized {
      // expected-error @below {{writes the same elements in every iteration of loop 'k', which therefore cannot be vectorized}}
      loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) into %B : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 7 vectorized {
    %a = loop.load %B[0] : memref<8xf32>
    // expected-error @below {{writes the same elements in every iteration of loop 'i', which therefore cannot be vectorized}}
    loop.store %a, %B[0] : memref<8xf32>
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 7 vectorized {
    %a = loop.load %B[%i] : memref<8xf32>
    // expected-error @below {{writes what another iteration of loop 'i' reads or writes, which therefore cannot be vectorized}}
    loop.store %a, %B[%i + 1] : memref<8xf32>
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 7 parallel {
    %a = loop.load %B[%i + 1] : memref<8xf32>
    // expected-error @below {{writes what another iteration of loop 'i' reads or writes, which therefore cannot be parallel}}
    loop.store %a, %B[%i] : memref<8xf32>
  }
  return
}
