// No extent is a multiple of the microkernel's, so the edges get smaller blocks.
func.func @main(%A: tensor<50x300xf32>, %B: tensor<300x70xf32>) -> tensor<50x70xf32> {
  %C = te.compute "C" (%i < 50, %j < 70) reduce add (%k < 300) -> f32 {
    %a = te.read %A[%i, %k] : tensor<50x300xf32>
    %b = te.read %B[%k, %j] : tensor<300x70xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<50x70xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %row = schedule.split %i [4]
  %jo, %column = schedule.split %j [16]
  %ko, %term = schedule.split %k [256]
  schedule.reorder %io, %jo, %ko, %row, %column, %term
  schedule.tensorize %row @gemm
  schedule.parallel %io
}
