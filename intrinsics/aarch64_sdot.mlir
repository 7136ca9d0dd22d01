// sdot: each of 4 lanes adds four products of two signed bytes.
te.intrinsic @aarch64_sdot requires "dotprod"
    axes (%lane < 4) reduce add (%k < 4)
    writes (%C[%c + %lane] : i32)
    reads (%A[%a + %k] : i8, %B[%b + %lane * 4 + %k] : i8)
formula (%x, %y) {
  %wide_x = arith.extsi %x : i8 to i32
  %wide_y = arith.extsi %y : i8 to i32
  %product = arith.muli %wide_x, %wide_y : i32
  te.yield %product : i32
} reset {
  %zeros = arith.constant dense<0> : vector<4xi32>
  vector.store %zeros, %C[%c] : memref<?xi32>, vector<4xi32>
} update {
  %four = vector.load %A[%a] : memref<?xi8>, vector<4xi8>
  %word = llvm.bitcast %four : vector<4xi8> to i32
  %words = vector.broadcast %word : i32 to vector<4xi32>
  %left = vector.bitcast %words : vector<4xi32> to vector<16xi8>
  %right = vector.load %B[%b] : memref<?xi8>, vector<16xi8>
  %before = vector.load %C[%c] : memref<?xi32>, vector<4xi32>
  %after = llvm.call_intrinsic "llvm.aarch64.neon.sdot"(%before, %left, %right)
      : (vector<4xi32>, vector<16xi8>, vector<16xi8>) -> vector<4xi32>
  vector.store %after, %C[%c] : memref<?xi32>, vector<4xi32>
}
