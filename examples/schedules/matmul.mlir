// A matmul with a ReLU, and a schedule for a CPU with sixteen 8-lane registers.
func.func @main(%A: tensor<500x256xf32>, %B: tensor<256x300xf32>) -> tensor<500x300xf32> {
  %C = te.compute "C" (%i < 500, %j < 300) reduce add (%k < 256) -> f32 {
    %a = te.read %A[%i, %k] : tensor<500x256xf32>
    %b = te.read %B[%k, %j] : tensor<256x300xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %R = te.compute "R" (%i < 500, %j < 300) -> f32 {
    %c = te.read %C[%i, %j] : tensor<500x300xf32>
    %zero = arith.constant 0.0 : f32
    %positive = arith.maximumf %c, %zero : f32
    te.yield %positive : f32
  }
  return %R : tensor<500x300xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %R = schedule.stage "R"
  %i, %j, %k = schedule.loops %C

  // A block of 6 rows by 2 vectors stays in registers during the whole reduction.
  %io, %row = schedule.split %i [6]
  %jo, %vector, %lane = schedule.split %j [2, 8]
  schedule.reorder %jo, %io, %k, %row, %vector, %lane
  schedule.unroll %row
  schedule.unroll %vector
  schedule.vectorize %lane
  schedule.parallel %jo

  // Each thread packs the 16 columns of B that it is about to use.
  %panel = schedule.cache_read %C [1] "local"
  schedule.compute_at %panel, %jo
  %outer, %panel_row, %panel_column = schedule.loops %panel
  schedule.vectorize %panel_column

  // The ReLU takes each block as soon as it is finished, so C is never stored.
  schedule.reverse_compute_at %R, %io
}
