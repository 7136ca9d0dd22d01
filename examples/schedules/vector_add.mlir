// A vector add, laid out as a grid of blocks of threads.
func.func @main(%A: tensor<1000xf32>, %B: tensor<1000xf32>) -> tensor<1000xf32> {
  %C = te.compute "C" (%i < 1000) -> f32 {
    %a = te.read %A[%i] : tensor<1000xf32>
    %b = te.read %B[%i] : tensor<1000xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %C : tensor<1000xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i = schedule.loops %C

  // 64 does not divide 1000, so the last 24 threads of the last block do nothing.
  %block, %thread = schedule.split %i [64]

  // A CPU runs bound loops in order, so the script gives the same result there.
  schedule.bind %block "block.x"
  schedule.bind %thread "thread.x"
}
