// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-vectorize

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 vectorized {
    // expected-error @below {{cannot be vectorized yet; run --loop-flatten-buffers first}}
    %a = loop.load %A[%i] : memref<8xf32>
  }
  return
}

// -----

func.func @f() {
  loop.for %i < 8 vectorized {
    // expected-error @below {{cannot be inside a vectorized loop}}
    %t = loop.alloc : memref<8xf32>
  }
  return
}

// -----

func.func @f() {
  loop.for %i < 8 vectorized {
    // expected-error @below {{cannot be inside a vectorized loop}}
    loop.for %j < 2 vectorized {
    }
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{can be vectorized only with 1 to 256 iterations}}
  loop.for %i < 257 vectorized {
  }
  return
}
