// A padded 3x3 convolution with a ReLU, channels last, for a CPU with sixteen 8-lane registers.
func.func @main(%X: tensor<30x30x16xf32>, %W: tensor<3x3x16x40xf32>) -> tensor<30x30x40xf32> {
  %zero = arith.constant 0.0 : f32
  %P = te.compute "P" (%y < 32, %x < 32, %c < 16) -> f32 {
    %pixel = te.read %X[%y - 1, %x - 1, %c] if %y >= 1, %y <= 30, %x >= 1, %x <= 30 else %zero
        : tensor<30x30x16xf32>
    te.yield %pixel : f32
  }
  %C = te.compute "C" (%y < 30, %x < 30, %o < 40) reduce add (%r < 3, %s < 3, %c < 16) -> f32 {
    %pixel = te.read %P[%y + %r, %x + %s, %c] : tensor<32x32x16xf32>
    %weight = te.read %W[%r, %s, %c, %o] : tensor<3x3x16x40xf32>
    %product = arith.mulf %pixel, %weight : f32
    te.yield %product : f32
  }
  %R = te.compute "R" (%y < 30, %x < 30, %o < 40) -> f32 {
    %sum = te.read %C[%y, %x, %o] : tensor<30x30x40xf32>
    %positive = arith.maximumf %sum, %zero : f32
    te.yield %positive : f32
  }
  return %R : tensor<30x30x40xf32>
}

schedule.script @main {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %R = schedule.stage "R"
  %y, %x, %o, %r, %s, %c = schedule.loops %C

  // A block of 6 pixels by 2 vectors of channels stays in registers during the whole reduction.
  %xo, %pixel = schedule.split %x [6]
  %oo, %vector, %lane = schedule.split %o [2, 8]
  schedule.reorder %y, %oo, %xo, %r, %s, %c, %pixel, %vector, %lane
  schedule.unroll %pixel
  schedule.unroll %vector
  schedule.vectorize %lane
  schedule.parallel %y

  // The weights are packed once into panels of 16 channels, the last one padded, so that a block
  // reads its own in order.
  %packed = schedule.cache_read %C [1] "global"
  schedule.transform_layout %packed affine_map<(r, s, c, o) -> (o floordiv 16, r, s, c, o mod 16)>
  %panel, %panel_r, %panel_s, %panel_c, %panel_lane = schedule.loops %packed
  schedule.vectorize %panel_lane

  // Each row of the result pads just the three rows that it reads.
  schedule.compute_at %P, %y
  %outer, %pad_y, %pad_x, %pad_c = schedule.loops %P
  schedule.vectorize %pad_c

  // The ReLU takes each block as soon as it is finished, so C is never stored.
  schedule.reverse_compute_at %R, %xo
}
