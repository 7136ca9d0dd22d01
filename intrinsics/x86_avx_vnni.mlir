// vpdpbusd on 256 bits: each of 8 lanes adds four products of an unsigned and a signed byte.
// LLVM has one name for the AVX and the AVX-512 encoding of the instruction.
te.intrinsic @x86_avx_vnni requires "avxvnni"
    axes (%lane < 8) reduce add (%k < 4)
    writes (%C[%c + %lane] : i32)
    reads (%A[%a + %k] : ui8, %B[%b + %lane * 4 + %k] : i8)
formula (%x, %y) {
  %wide_x = arith.extui %x : i8 to i32
  %wide_y = arith.extsi %y : i8 to i32
  %product = arith.muli %wide_x, %wide_y : i32
  te.yield %product : i32
} reset {
  %zeros = arith.constant dense<0> : vector<8xi32>
  vector.store %zeros, %C[%c] : memref<?xi32>, vector<8xi32>
} update {
  %four = vector.load %A[%a] : memref<?xi8>, vector<4xi8>
  %word = llvm.bitcast %four : vector<4xi8> to i32
  %words = vector.broadcast %word : i32 to vector<8xi32>
  %left = vector.bitcast %words : vector<8xi32> to vector<32xi8>
  %right = vector.load %B[%b] : memref<?xi8>, vector<32xi8>
  %before = vector.load %C[%c] : memref<?xi32>, vector<8xi32>
  %after = llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.256"(%before, %left, %right)
      : (vector<8xi32>, vector<32xi8>, vector<32xi8>) -> vector<8xi32>
  vector.store %after, %C[%c] : memref<?xi32>, vector<8xi32>
}
