// A template for a 3x3 blur in two passes. The tuner chooses the tile, and where the first pass is
// computed: whole beforehand, for each tile, or again for each element that reads it.
func.func @main(%image: tensor<514x1026xf32>) -> tensor<512x1024xf32> {
  %across = te.compute "across" (%y < 514, %x < 1024) -> f32 {
    %left = te.read %image[%y, %x] : tensor<514x1026xf32>
    %middle = te.read %image[%y, %x + 1] : tensor<514x1026xf32>
    %right = te.read %image[%y, %x + 2] : tensor<514x1026xf32>
    %two = arith.addf %left, %middle : f32
    %three = arith.addf %two, %right : f32
    te.yield %three : f32
  }
  %down = te.compute "down" (%y < 512, %x < 1024) -> f32 {
    %above = te.read %across[%y, %x] : tensor<514x1024xf32>
    %middle = te.read %across[%y + 1, %x] : tensor<514x1024xf32>
    %below = te.read %across[%y + 2, %x] : tensor<514x1024xf32>
    %two = arith.addf %above, %middle : f32
    %three = arith.addf %two, %below : f32
    te.yield %three : f32
  }
  return %down : tensor<512x1024xf32>
}

schedule.script @main {
  %across = schedule.stage "across"
  %down = schedule.stage "down"
  %y, %x = schedule.loops %down

  %height = schedule.sample_tile %y "height" [8] {most = [128]}
  %steps, %lanes = schedule.sample_tile %x "width" [4, 8] {most = [128, 32]}
  %yo, %yi = schedule.split %y [%height]
  %xo, %xi, %lane = schedule.split %x [%steps, %lanes]
  schedule.reorder %yo, %xo, %yi, %xi, %lane
  schedule.vectorize %lane
  schedule.parallel %yo

  schedule.choose "across" {
    schedule.case {
      %line, %column = schedule.loops %across
      %piece, %piece_lane = schedule.split %column [%lanes]
      schedule.vectorize %piece_lane
      schedule.parallel %line
    }
    schedule.case {
      schedule.compute_at %across, %xo
      %band, %tile, %line, %column = schedule.loops %across
      %piece, %piece_lane = schedule.split %column [%lanes]
      schedule.vectorize %piece_lane
    }
    schedule.case {
      schedule.compute_inline %across
    }
  }
}
