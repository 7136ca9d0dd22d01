// An LSTM over 12 steps, with 20 inputs and 24 cells. The gates are in the order i, f, g, o.
func.func @main(%X: tensor<12x20xf32>, %W: tensor<20x96xf32>, %R: tensor<24x96xf32>)
    -> tensor<12x24xf32> {
  // The inputs' share of the gates does not depend on the state, so it stays outside the scan.
  %input = te.compute "input" (%t < 12, %g < 96) reduce add (%k < 20) -> f32 {
    %x = te.read %X[%t, %k] : tensor<12x20xf32>
    %w = te.read %W[%k, %g] : tensor<20x96xf32>
    %product = arith.mulf %x, %w : f32
    te.yield %product : f32
  }
  %zeros = arith.constant dense<0.0> : tensor<24xf32>
  %one = arith.constant 1.0 : f32

  %all:2 = te.scan %t < 12 state (%h = %zeros, %c = %zeros) : tensor<24xf32>, tensor<24xf32> {
    %recurrent = te.compute "recurrent" (%g < 96) reduce add (%k < 24) -> f32 {
      %x = te.read %h[%k] : tensor<24xf32>
      %w = te.read %R[%k, %g] : tensor<24x96xf32>
      %product = arith.mulf %x, %w : f32
      te.yield %product : f32
    }
    // Each gate both ways: through the logistic function, and through tanh.
    %gate:2 = te.compute "gate" (%g < 96) -> f32, f32 {
      %a = te.read %input[%t, %g] : tensor<12x96xf32>
      %b = te.read %recurrent[%g] : tensor<96xf32>
      %sum = arith.addf %a, %b : f32
      %negated = arith.negf %sum : f32
      %power = math.exp %negated : f32
      %divisor = arith.addf %one, %power : f32
      %logistic = arith.divf %one, %divisor : f32
      %tanh = math.tanh %sum : f32
      te.yield %logistic, %tanh : f32, f32
    }
    %cell = te.compute "cell" (%j < 24) -> f32 {
      %i = te.read %gate#0[%j] : tensor<96xf32>
      %f = te.read %gate#0[%j + 24] : tensor<96xf32>
      %g = te.read %gate#1[%j + 48] : tensor<96xf32>
      %old = te.read %c[%j] : tensor<24xf32>
      %kept = arith.mulf %f, %old : f32
      %added = arith.mulf %i, %g : f32
      %new = arith.addf %kept, %added : f32
      te.yield %new : f32
    }
    %hidden = te.compute "hidden" (%j < 24) -> f32 {
      %o = te.read %gate#0[%j + 72] : tensor<96xf32>
      %new = te.read %cell[%j] : tensor<24xf32>
      %squashed = math.tanh %new : f32
      %out = arith.mulf %o, %squashed : f32
      te.yield %out : f32
    }
    te.next %hidden, %cell : tensor<24xf32>, tensor<24xf32>
  }
  return %all#0 : tensor<12x24xf32>
}

// The stages inside the scan are scheduled like any others.
schedule.script @main {
  %input = schedule.stage "input"
  %t, %column, %k = schedule.loops %input
  %columns, %input_lane = schedule.split %column [8]
  schedule.reorder %k, %input_lane
  schedule.vectorize %input_lane

  %recurrent = schedule.stage "recurrent"
  %g, %r = schedule.loops %recurrent
  %block, %vector, %lane = schedule.split %g [6, 8]
  schedule.reorder %block, %r, %vector, %lane
  schedule.unroll %vector
  schedule.vectorize %lane
  %gate = schedule.stage "gate"
  schedule.reverse_compute_at %gate, %block

  // The stage "c" fetches the state of the step before, and "h_store" stores the new one.
  %c = schedule.stage "c"
  schedule.compute_inline %c
  %cell = schedule.stage "cell"
  %j = schedule.loops %cell
  %cells, %cell_lane = schedule.split %j [8]
  schedule.vectorize %cell_lane
  %hidden = schedule.stage "hidden"
  schedule.reverse_compute_at %hidden, %cells
}
