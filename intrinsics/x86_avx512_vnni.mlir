// vpdpbusd on 512 bits: each of 16 lanes adds four products of an unsigned and a signed byte.
te.intrinsic @x86_avx512_vnni requires "avx512vnni"
    axes (%lane < 16) reduce add (%k < 4)
    writes (%C[%c + %lane] : i32)
    reads (%A[%a + %k] : ui8, %B[%b + %lane * 4 + %k] : i8)
formula (%x, %y) {
  %wide_x = arith.extui %x : i8 to i32
  %wide_y = arith.extsi %y : i8 to i32
  %product = arith.muli %wide_x, %wide_y : i32
  te.yield %product : i32
} reset {
  %zeros = arith.constant dense<0> : vector<16xi32>
  vector.store %zeros, %C[%c] : memref<?xi32>, vector<16xi32>
} update {
  %four = vector.load %A[%a] : memref<?xi8>, vector<4xi8>
  %word = llvm.bitcast %four : vector<4xi8> to i32
  %words = vector.broadcast %word : i32 to vector<16xi32>
  %left = vector.bitcast %words : vector<16xi32> to vector<64xi8>
  %right = vector.load %B[%b] : memref<?xi8>, vector<64xi8>
  %before = vector.load %C[%c] : memref<?xi32>, vector<16xi32>
  %after = llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.512"(%before, %left, %right)
      : (vector<16xi32>, vector<64xi8>, vector<64xi8>) -> vector<16xi32>
  vector.store %after, %C[%c] : memref<?xi32>, vector<16xi32>
}
