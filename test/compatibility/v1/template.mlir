func.func @main(%A: tensor<64x64xf32> {npuc.name = "a"}, %B: tensor<64x64xf32> {npuc.name = "b"})
    -> (tensor<64x64xf32> {npuc.name = "c"}) {
  %C = te.compute "C" (%i < 64, %j < 64) reduce add (%k < 64) -> f32 {
    %a = te.read %A[%i, %k] : tensor<64x64xf32>
    %b = te.read %B[%k, %j] : tensor<64x64xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<64x64xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %lanes = schedule.sample "lanes" [1, 16, 32]
  %outer, %lane = schedule.split %j [%lanes]
  schedule.reorder %i, %outer, %k, %lane
  schedule.vectorize %lane
}
