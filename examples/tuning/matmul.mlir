// A template for a matmul: a schedule with points that npu-tune may decide. It also compiles as it
// stands, with the first value of each.
func.func @main(%A: tensor<250x192xf32>, %B: tensor<192x300xf32>) -> tensor<250x300xf32> {
  %C = te.compute "C" (%i < 250, %j < 300) reduce add (%k < 192) -> f32 {
    %a = te.read %A[%i, %k] : tensor<250x192xf32>
    %b = te.read %B[%k, %j] : tensor<192x300xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<250x300xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C

  // Sizes come from a list, or from a loop's extent.
  %vectors = schedule.sample "vectors" [2, 1, 3, 4]
  %lanes = schedule.sample "lanes" [8, 16]
  %rows = schedule.sample_tile %i "rows" [2] {most = [12]}
  %io, %row = schedule.split %i [%rows]
  %jo, %vector, %lane = schedule.split %j [%vectors, %lanes]

  // Each case gives the loop that threads share, and the loop around one tile.
  %tasks, %tile = schedule.choose "order" {
    schedule.case {
      schedule.reorder %io, %jo, %k, %row, %vector, %lane
      schedule.yield %io, %jo
    }
    schedule.case {
      schedule.reorder %jo, %io, %k, %row, %vector, %lane
      // A point within a case exists only when the case is taken.
      schedule.choose "pack" {
        schedule.case {
        }
        schedule.case {
          %panel = schedule.cache_read %C [1] "local"
          schedule.compute_at %panel, %jo
          %outer, %panel_row, %panel_column = schedule.loops %panel
          schedule.vectorize %panel_column
        }
      }
      schedule.yield %jo, %io
    }
  }
  schedule.unroll %row
  schedule.unroll %vector
  schedule.vectorize %lane
  schedule.parallel %tasks
  %store = schedule.cache_write %C "local"
  schedule.reverse_compute_at %store, %tile
}
