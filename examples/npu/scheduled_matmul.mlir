// A quantised matmul, scheduled by hand for the default NPU.
func.func @main(%A: tensor<100x256xi8>, %W: tensor<256x96xi8>) -> tensor<100x96xi8>
    attributes {npuc.device = "npu"} {
  %sum = te.compute "sum" (%i < 100, %j < 96) reduce add (%k < 256) -> i32 {
    %a = te.read %A[%i, %k] : tensor<100x256xi8>
    %w = te.read %W[%k, %j] : tensor<256x96xi8>
    %wide_a = arith.extsi %a : i8 to i32
    %wide_w = arith.extsi %w : i8 to i32
    %product = arith.muli %wide_a, %wide_w : i32
    te.yield %product : i32
  }
  %Y = te.compute "Y" (%i < 100, %j < 96) -> i8 {
    %total = te.read %sum[%i, %j] : tensor<100x96xi32>
    %bias = arith.constant 0 : i32
    %multiplier = arith.constant 3 : i32
    %shift = arith.constant 13 : i8
    %y = te.requantize %total, %bias, %multiplier, %shift {zero_point = 0, min = -128, max = 127}
    te.yield %y : i8
  }
  return %Y : tensor<100x96xi8>
}

schedule.script @main {
  // Every operand and result gets a place in SRAM. The copies become DMA.
  %sum = schedule.stage "sum"
  %Y = schedule.stage "Y"
  %load_a = schedule.cache_read %sum [0] "activation"
  %load_w = schedule.cache_read %sum [1] "weight"
  schedule.set_scope %sum "accumulator"
  %store = schedule.cache_write %Y "activation"

  // Tiles of 32 rows, two at a time, as if they ran in parallel.
  %i, %j = schedule.loops %store
  %round, %thread, %row = schedule.split %i [2, 32]
  schedule.bind %thread "vthread"
  schedule.compute_at %Y, %thread
  schedule.compute_at %sum, %thread

  // The sum arrives in four parts. The two innermost loops are one cycle of the matrix unit.
  %r, %t, %si, %sj, %k = schedule.loops %sum
  %part, %block, %depth = schedule.split %k [4, 16]
  %column, %lane = schedule.split %sj [16]
  schedule.reorder %part, %block, %column, %si, %lane, %depth
  schedule.compute_at %load_a, %part
  schedule.compute_at %load_w, %part
  schedule.tensorize %lane @npu_matrix
}
