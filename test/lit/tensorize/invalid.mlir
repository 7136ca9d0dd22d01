// RUN: npu-opt %s --split-input-file --verify-diagnostics

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
// expected-error @below {{%a is declared twice}}
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%a + %i] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
// expected-error @below {{%s is none of the intrinsic's parameters}}
    writes (%C[%c + %i] : f32) reads (%A[%a + %k * %s] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
// expected-error @below {{after the offset, each term is another axis}}
    writes (%C[%c + %i] : f32) reads (%A[%a + %k + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
// expected-error @below {{expected the type of one element}}
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : index, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
// expected-error @below {{the formula takes one element of each of the 2 operands that are read}}
formula (%x) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{has the unknown reducer 'xor'}}
te.intrinsic @dot axes (%i < 4) reduce xor (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{%C must hold integers or floats}}
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : i1) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{the range of %n must ascend}}
te.intrinsic @dot parameters (%n in [4, 2]) axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{%n is no extent and no stride, so nothing can bind it}}
te.intrinsic @dot parameters (%n) axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{axis %i must have a positive extent}}
te.intrinsic @dot axes (%i < 0) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{but %C moves with %k}}
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i + %k] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{its formula must end with a 'te.yield' of one f64}}
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f64) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{its formula does not use %B}}
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.negf %x : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
// expected-error @below {{is not used by the intrinsic's formula}}
  %q = arith.negf %x : f32
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
// expected-error @below {{cannot be part of an intrinsic's formula}}
  %p = llvm.fmul %x, %y : f32
  te.yield %p : f32
} update {}

// -----

// expected-error @below {{its reset may use only %C, with its offset, extents and strides}}
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} reset {
  loop.call "f"(%a) : index
} update {}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  // expected-error @below {{cannot be part of an intrinsic's lowering}}
  %m = memref.alloc() : memref<4xf32>
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  // expected-error @below {{runs only on some processors; name their features after 'requires'}}
  llvm.call_intrinsic "llvm.x86.avx.vzeroall"() : () -> ()
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  // expected-error @below {{'a b' is no name of a C function}}
  loop.call "a b"()
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  // expected-error @below {{memory is passed with an offset}}
  loop.call "f"(%C) : memref<?xf32>
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  %byte = arith.constant 1 : i8
  // expected-error @below {{can pass memory, index, i32, i64, f32 and f64, but not i8}}
  loop.call "f"(%byte) : i8
}

// -----

func.func @f() {
  // expected-error @below {{must be in the lowering of a 'te.intrinsic'}}
  loop.call "f"()
  return
}

// -----

func.func @f(%C: memref<4xf32> {npuc.output}) {
  // expected-error @below {{takes one 'loop.view' or more, each with an offset}}
  loop.invoke @dot(%C[0]) : memref<4xf32>
  return
}
