// Unsigned bytes times signed bytes, summed in 32 bits, on AVX-512 VNNI. The weights are packed as
// the instruction reads them: [column block][term block][16 columns][4 terms].
func.func @main(%A: tensor<30x64xui8>, %B: tensor<3x16x16x4xi8>) -> tensor<30x48xi32> {
  %C = te.compute "C" (%i < 30, %j < 48) reduce add (%k < 64) -> i32 {
    %a = te.read %A[%i, %k] : tensor<30x64xui8>
    %b = te.read %B[%j floordiv 16, %k floordiv 4, %j mod 16, %k mod 4] : tensor<3x16x16x4xi8>
    %wide_a = arith.extui %a : i8 to i32
    %wide_b = arith.extsi %b : i8 to i32
    %product = arith.muli %wide_a, %wide_b : i32
    te.yield %product : i32
  }
  return %C : tensor<30x48xi32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %store = schedule.cache_write %C "local"
  %i, %j, %k = schedule.loops %C
  %io, %row = schedule.split %i [4]
  %block, %lane = schedule.split %j [16]
  %ko, %term = schedule.split %k [4]
  schedule.reorder %io, %ko, %row, %block, %lane, %term

  // Four rows of three vectors stay in registers during the whole reduction.
  schedule.unroll %row
  schedule.unroll %block
  schedule.tensorize %lane @x86_avx512_vnni
  schedule.parallel %io

  schedule.reverse_compute_at %store, %io
  %outer, %store_row, %store_block, %store_lane = schedule.loops %store
  schedule.vectorize %store_lane
}
