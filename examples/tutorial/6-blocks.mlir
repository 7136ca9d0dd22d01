schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %row = schedule.split %i [6]
  %block, %jo, %vector, %lane = schedule.split %j [4, 2, 8]
  %ko, %step = schedule.split %k [4]
  schedule.reorder %block, %io, %jo, %ko, %step, %row, %vector, %lane
  schedule.unroll %step
  schedule.unroll %row
  schedule.unroll %vector
  schedule.vectorize %lane
  schedule.parallel %block
  %store = schedule.cache_write %C "local"
  schedule.reverse_compute_at %store, %jo
  %panels = schedule.cache_read %C [1] "local"
  schedule.transform_layout %panels affine_map<(k, j) -> (j floordiv 16, k, j mod 16)>
  schedule.compute_at %panels, %block
  %outer, %panel, %panel_row, %panel_column = schedule.loops %panels
  schedule.reorder %panel_row, %panel
  schedule.vectorize %panel_column
}
