// The softmax of each row. Both of its reductions run along memory, so rfactor gives them lanes.
func.func @main(%X: tensor<64x1001xf32>) -> tensor<64x1001xf32> {
  %M = te.compute "M" (%i < 64) reduce max (%k < 1001) -> f32 {
    %x = te.read %X[%i, %k] : tensor<64x1001xf32>
    te.yield %x : f32
  }
  %E = te.compute "E" (%i < 64, %j < 1001) -> f32 {
    %x = te.read %X[%i, %j] : tensor<64x1001xf32>
    %largest = te.read %M[%i] : tensor<64xf32>
    %shifted = arith.subf %x, %largest : f32
    %power = math.exp %shifted : f32
    te.yield %power : f32
  }
  %S = te.compute "S" (%i < 64) reduce add (%k < 1001) -> f32 {
    %power = te.read %E[%i, %k] : tensor<64x1001xf32>
    te.yield %power : f32
  }
  %Y = te.compute "Y" (%i < 64, %j < 1001) -> f32 {
    %power = te.read %E[%i, %j] : tensor<64x1001xf32>
    %sum = te.read %S[%i] : tensor<64xf32>
    %share = arith.divf %power, %sum : f32
    te.yield %share : f32
  }
  return %Y : tensor<64x1001xf32>
}

schedule.script @main {
  %M = schedule.stage "M"
  %E = schedule.stage "E"
  %S = schedule.stage "S"
  %Y = schedule.stage "Y"

  // Threads share the rows.
  %row, %j = schedule.loops %Y
  %jo, %lane = schedule.split %j [8]
  schedule.vectorize %lane
  schedule.parallel %row

  // Everything that a row needs is computed just before it, from the last reader back.
  schedule.compute_at %S, %row
  schedule.compute_at %E, %row
  schedule.compute_at %M, %row
  %e_outer, %e_row, %e_j = schedule.loops %E
  %e_jo, %e_lane = schedule.split %e_j [8]
  schedule.vectorize %e_lane

  // A reduced loop cannot be vectorized, since its iterations all write one element. After rfactor
  // each of the 8 has a partial sum of its own, and S only adds those up.
  %s_outer, %s_row, %s_k = schedule.loops %S
  %s_ko, %s_lane = schedule.split %s_k [8]
  %partial_sums = schedule.rfactor %s_lane [1]
  schedule.vectorize %s_lane

  %m_outer, %m_row, %m_k = schedule.loops %M
  %m_ko, %m_lane = schedule.split %m_k [8]
  %partial_maxima = schedule.rfactor %m_lane [1]
  schedule.vectorize %m_lane
}
