te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
