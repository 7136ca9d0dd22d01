// vdpbf16ps on 512 bits: each of 16 lanes adds two products of bf16. It takes denormals as zero.
te.intrinsic @x86_avx512_bf16 requires "avx512bf16"
    axes (%lane < 16) reduce add (%k < 2)
    writes (%C[%c + %lane] : f32)
    reads (%A[%a + %k] : bf16, %B[%b + %lane * 2 + %k] : bf16)
formula (%x, %y) {
  %wide_x = arith.extf %x : bf16 to f32
  %wide_y = arith.extf %y : bf16 to f32
  %product = arith.mulf %wide_x, %wide_y : f32
  te.yield %product : f32
} reset {
  %zeros = arith.constant dense<0.0> : vector<16xf32>
  vector.store %zeros, %C[%c] : memref<?xf32>, vector<16xf32>
} update {
  %two = vector.load %A[%a] : memref<?xbf16>, vector<2xbf16>
  %word = llvm.bitcast %two : vector<2xbf16> to i32
  %words = vector.broadcast %word : i32 to vector<16xi32>
  %left = vector.bitcast %words : vector<16xi32> to vector<32xbf16>
  %right = vector.load %B[%b] : memref<?xbf16>, vector<32xbf16>
  %before = vector.load %C[%c] : memref<?xf32>, vector<16xf32>
  %after = llvm.call_intrinsic "llvm.x86.avx512bf16.dpbf16ps.512"(%before, %left, %right)
      : (vector<16xf32>, vector<32xbf16>, vector<32xbf16>) -> vector<16xf32>
  vector.store %after, %C[%c] : memref<?xf32>, vector<16xf32>
}
