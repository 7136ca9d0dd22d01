// (A x B) / 8, with the plugin's intrinsic and its primitive. Its pass rewrites the division.
func.func @main(%A: tensor<9x20xf32>, %B: tensor<20x30xf32>) -> tensor<9x30xf32> {
  %C = te.compute "C" (%i < 9, %j < 30) reduce add (%k < 20) -> f32 {
    %a = te.read %A[%i, %k] : tensor<9x20xf32>
    %b = te.read %B[%k, %j] : tensor<20x30xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %D = te.compute "D" (%row < 9, %column < 30) -> f32 {
    %c = te.read %C[%row, %column] : tensor<9x30xf32>
    %eight = arith.constant 8.0 : f32
    %eighth = arith.divf %c, %eight : f32
    te.yield %eighth : f32
  }
  return %D : tensor<9x30xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @acme_axpy
  %D = schedule.stage "D"
  %row, %column = schedule.loops %D
  %block, %lane = schedule.acme_lanes %column {width = 8}
}
