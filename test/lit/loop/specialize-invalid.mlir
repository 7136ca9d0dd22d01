// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-specialize

// expected-error @below {{unrolls to more than 400000 ops; unroll fewer loops}}
func.func @f() {
  loop.for %i < 1000 unrolled {
    loop.for %j < 1000 unrolled {
    }
  }
  return
}

// -----

// expected-error @below {{loop-specialize: this function has an index that overflows}}
func.func @f(%B: memref<4xi64> {npuc.output}) {
  loop.for %i < 4 unrolled {
    %x = affine.apply affine_map<(d0) -> (d0 * 1000000000000000000)>(%i)
    %n = arith.index_cast %x : index to i64
    loop.store %n, %B[%i] : memref<4xi64>
  }
  return
}
