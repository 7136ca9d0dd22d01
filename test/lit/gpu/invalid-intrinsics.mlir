// RUN: npu-opt %s --split-input-file --verify-diagnostics

te.intrinsic @copy parameters (%n) axes (%i < %n)
    writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32 in "shared")
formula (%x) {
  te.yield %x : f32
} body {
  // expected-error @+1 {{has a '$' that is none of $0 to $1}}
  %r = loop.ptx "mov.b32 $0, $2;"(%n) : index -> i32
}

// -----

te.intrinsic @copy parameters (%n) axes (%i < %n)
    writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  // expected-error @+1 {{can address only shared memory, but %A is not}}
  %r = loop.ptx "ld.shared.b32 $0, [$1];"(%A[%a]) : memref<?xf32> -> i32
}

// -----

te.intrinsic @copy parameters (%n) axes (%i < %n)
    writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  // expected-error @+1 {{can give i32, i64, f32 and f64, but not i16}}
  %r = loop.ptx "mov.b16 $0, 0;"() -> i16
}

// -----

// expected-error @+1 {{the alignment of %A must be a power of two}}
te.intrinsic @copy axes (%i < 8)
    writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32 aligned 12)
formula (%x) {
  te.yield %x : f32
} body {
}

// -----

// expected-error @+1 {{only what it writes may be a fragment}}
te.intrinsic @copy axes (%i < 8)
    writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32 in "fragment")
formula (%x) {
  te.yield %x : f32
} body {
}

// -----

// expected-error @+1 {{two spatial axes, whose extents are multiples of 8}}
te.intrinsic @copy axes (%i < 8, %j < 12)
    writes (%C[%c + %i * 12 + %j] : f32 in "fragment") reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {
}
