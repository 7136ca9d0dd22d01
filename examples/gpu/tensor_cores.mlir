// A product of f16 matrices on tensor cores, summed in f32. See docs/gpu/cuda.md.
func.func @main(%A: tensor<?x?xf16> {npuc.dims = ["m", "k"]},
                %B: tensor<?x?xf16> {npuc.dims = ["k", "n"]}) -> tensor<?x?xf16> {
  %m = te.dim "m"
  %n = te.dim "n"
  %depth = te.dim "k"
  %C = te.compute "C" (%i < %m, %j < %n) reduce add (%k < %depth) -> f32 {
    %a = te.read %A[%i, %k] : tensor<?x?xf16>
    %b = te.read %B[%k, %j] : tensor<?x?xf16>
    %wide_a = arith.extf %a : f16 to f32
    %wide_b = arith.extf %b : f16 to f32
    %product = arith.mulf %wide_a, %wide_b : f32
    te.yield %product : f32
  }
  %Y = te.compute "Y" (%i < %m, %j < %n) -> f16 {
    %sum = te.read %C[%i, %j] : tensor<?x?xf32>
    %rounded = arith.truncf %sum : f32 to f16
    te.yield %rounded : f16
  }
  return %Y : tensor<?x?xf16>
}

schedule.script @main {
  %C = schedule.stage "C"
  %Y = schedule.stage "Y"
  %i, %j, %k = schedule.loops %C

  // A block has 2x2 warps, and a warp 4x4 tiles of 16x16. thread.x is left to the lanes.
  %block_row, %warp_row, %tile_row, %row = schedule.split %i [2, 4, 16]
  %block_column, %warp_column, %tile_column, %column = schedule.split %j [2, 4, 16]
  %step, %tile_term, %term = schedule.split %k [2, 16]
  schedule.reorder %block_row, %block_column, %warp_row, %warp_column,
      %step, %tile_term, %tile_row, %tile_column, %row, %column, %term
  schedule.bind %block_row "block.y"
  schedule.bind %block_column "block.x"
  schedule.bind %warp_row "thread.z"
  schedule.bind %warp_column "thread.y"
  schedule.unroll %tile_term

  // The warp's sums stay in its lanes' registers, and each lane rounds and stores its own.
  schedule.reverse_compute_at %Y, %warp_column
  schedule.set_scope %C "fragment"

  // The block's 128 threads fetch the operands of a step, 16 bytes at a time.
  %As = schedule.cache_read %C [0] "shared"
  schedule.compute_at %As, %step
  %a:7 = schedule.loops %As
  %a_vector, %a_element = schedule.split %a#6 [8]
  %a_all = schedule.fuse %a#5, %a_vector
  %a_turn, %a_z, %a_y, %a_x = schedule.split %a_all [2, 2, 32]
  schedule.unroll %a_turn
  schedule.bind %a_z "thread.z"
  schedule.bind %a_y "thread.y"
  schedule.bind %a_x "thread.x"
  schedule.vectorize %a_element

  %Bs = schedule.cache_read %C [1] "shared"
  schedule.compute_at %Bs, %step
  %b:7 = schedule.loops %Bs
  %b_vector, %b_element = schedule.split %b#6 [8]
  %b_all = schedule.fuse %b#5, %b_vector
  %b_turn, %b_z, %b_y, %b_x = schedule.split %b_all [2, 2, 32]
  schedule.unroll %b_turn
  schedule.bind %b_z "thread.z"
  schedule.bind %b_y "thread.y"
  schedule.bind %b_x "thread.x"
  schedule.vectorize %b_element

  schedule.tensorize %row @nvidia_mma_f16

  // Eight more elements in a row keep it aligned, and put neighbouring rows into other banks.
  schedule.storage_align %As [0, 16, 8]
  schedule.storage_align %Bs [0, 16, 8]
  schedule.double_buffer %As
  schedule.double_buffer %Bs
}
