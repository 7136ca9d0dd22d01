te.intrinsic @dot parameters (%n in [2, 3]) axes (%i < %n) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} reset {
  loop.call "clear"(%C[%c], %n) : memref<?xf32>, index
} update {
  loop.call "dot"(%C[%c], %A[%a], %B[%b], %n) : memref<?xf32>, memref<?xf32>, memref<?xf32>, index
}
