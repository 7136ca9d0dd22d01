// smlal: each of 4 lanes adds two products of 16-bit numbers.
te.intrinsic @aarch64_smlal requires "neon"
    axes (%lane < 4) reduce add (%k < 2)
    writes (%C[%c + %lane] : i32)
    reads (%A[%a + %k] : i16, %B[%b + %lane * 2 + %k] : i16)
formula (%x, %y) {
  %wide_x = arith.extsi %x : i16 to i32
  %wide_y = arith.extsi %y : i16 to i32
  %product = arith.muli %wide_x, %wide_y : i32
  te.yield %product : i32
} reset {
  %zeros = arith.constant dense<0> : vector<4xi32>
  vector.store %zeros, %C[%c] : memref<?xi32>, vector<4xi32>
} update {
  %pair = vector.load %A[%a] : memref<?xi16>, vector<2xi16>
  %word = llvm.bitcast %pair : vector<2xi16> to i32
  %words = vector.broadcast %word : i32 to vector<2xi32>
  %left = vector.bitcast %words : vector<2xi32> to vector<4xi16>
  %first = vector.shuffle %left, %left [0, 0, 0, 0] : vector<4xi16>, vector<4xi16>
  %second = vector.shuffle %left, %left [1, 1, 1, 1] : vector<4xi16>, vector<4xi16>
  %right = vector.load %B[%b] : memref<?xi16>, vector<8xi16>
  %evens = vector.shuffle %right, %right [0, 2, 4, 6] : vector<8xi16>, vector<8xi16>
  %odds = vector.shuffle %right, %right [1, 3, 5, 7] : vector<8xi16>, vector<8xi16>
  %firsts = llvm.call_intrinsic "llvm.aarch64.neon.smull"(%evens, %first)
      : (vector<4xi16>, vector<4xi16>) -> vector<4xi32>
  %seconds = llvm.call_intrinsic "llvm.aarch64.neon.smull"(%odds, %second)
      : (vector<4xi16>, vector<4xi16>) -> vector<4xi32>
  %before = vector.load %C[%c] : memref<?xi32>, vector<4xi32>
  %between = arith.addi %before, %firsts : vector<4xi32>
  %after = arith.addi %between, %seconds : vector<4xi32>
  vector.store %after, %C[%c] : memref<?xi32>, vector<4xi32>
}
