// What the functions in gemm.c compute, and how to call them.
te.intrinsic @gemm
    parameters (%rows in [1, 4], %columns in [1, 16], %depth in [1, 256], %ldc, %lda, %ldb)
    axes (%i < %rows, %j < %columns) reduce add (%k < %depth)
    writes (%C[%c + %i * %ldc + %j] : f32)
    reads (%A[%a + %i * %lda + %k] : f32, %B[%b + %k * %ldb + %j] : f32)
formula (%x, %y) {
  %product = arith.mulf %x, %y : f32
  te.yield %product : f32
} reset {
  loop.call "gemm_reset"(%C[%c], %rows, %columns, %ldc) : memref<?xf32>, index, index, index
} update {
  loop.call "gemm_update"(%C[%c], %A[%a], %B[%b], %rows, %columns, %depth, %ldc, %lda, %ldb)
      : memref<?xf32>, memref<?xf32>, memref<?xf32>, index, index, index, index, index, index
}
