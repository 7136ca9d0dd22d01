// As @nvidia_mma_f16, for a B that has a row for each column of the result.
te.intrinsic @nvidia_mma_f16_transposed requires "tensor_cores"
    parameters (%ldc, %lda, %ldb)
    axes (%i < 16, %j < 16) reduce add (%k < 16)
    writes (%C[%c + %i * %ldc + %j] : f32 in "fragment")
    reads (%A[%a + %i * %lda + %k] : f16 in "shared" aligned 16,
           %B[%b + %j * %ldb + %k] : f16 in "shared" aligned 16)
formula (%x, %y) {
  %wide_x = arith.extf %x : f16 to f32
  %wide_y = arith.extf %y : f16 to f32
  %product = arith.mulf %wide_x, %wide_y : f32
  te.yield %product : f32
} update {
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %sixteen = arith.constant 16 : index

  // Each lane names eight elements of an operand. The quarters arrive in the order top left,
  // bottom left, top right, bottom right.
  %id = loop.ptx "mov.u32 $0, %laneid;"() -> i32
  %lane = arith.index_castui %id : i32 to index
  %row = arith.remui %lane, %sixteen : index
  %side = arith.divui %lane, %sixteen : index
  %column = arith.muli %side, %eight : index
  %a_row = arith.muli %row, %lda : index
  %a_lane = arith.addi %a_row, %column : index
  %a_at = arith.addi %a_lane, %a : index
  %a0, %a1, %a2, %a3 = loop.ptx
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];"
      (%A[%a_at]) : memref<?xf16> -> i32, i32, i32, i32
  %b_row = arith.muli %row, %ldb : index
  %b_lane = arith.addi %b_row, %column : index
  %b_at = arith.addi %b_lane, %b : index
  %b0, %b1, %b2, %b3 = loop.ptx
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];"
      (%B[%b_at]) : memref<?xf16> -> i32, i32, i32, i32

  // The lane holds two rows of four sums. Each instruction takes a pair from both.
  %c1 = arith.addi %c, %one : index
  %c2 = arith.addi %c1, %one : index
  %c3 = arith.addi %c2, %one : index
  %d = arith.addi %c, %ldc : index
  %d1 = arith.addi %d, %one : index
  %d2 = arith.addi %d1, %one : index
  %d3 = arith.addi %d2, %one : index
  %s0 = memref.load %C[%c] : memref<?xf32>
  %s1 = memref.load %C[%c1] : memref<?xf32>
  %s2 = memref.load %C[%c2] : memref<?xf32>
  %s3 = memref.load %C[%c3] : memref<?xf32>
  %s4 = memref.load %C[%d] : memref<?xf32>
  %s5 = memref.load %C[%d1] : memref<?xf32>
  %s6 = memref.load %C[%d2] : memref<?xf32>
  %s7 = memref.load %C[%d3] : memref<?xf32>
  %t0, %t1, %t4, %t5 = loop.ptx
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
      (%a0, %a1, %a2, %a3, %b0, %b2, %s0, %s1, %s4, %s5)
      : i32, i32, i32, i32, i32, i32, f32, f32, f32, f32 -> f32, f32, f32, f32
  %t2, %t3, %t6, %t7 = loop.ptx
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
      (%a0, %a1, %a2, %a3, %b1, %b3, %s2, %s3, %s6, %s7)
      : i32, i32, i32, i32, i32, i32, f32, f32, f32, f32 -> f32, f32, f32, f32
  memref.store %t0, %C[%c] : memref<?xf32>
  memref.store %t1, %C[%c1] : memref<?xf32>
  memref.store %t2, %C[%c2] : memref<?xf32>
  memref.store %t3, %C[%c3] : memref<?xf32>
  memref.store %t4, %C[%d] : memref<?xf32>
  memref.store %t5, %C[%d1] : memref<?xf32>
  memref.store %t6, %C[%d2] : memref<?xf32>
  memref.store %t7, %C[%d3] : memref<?xf32>
}
