schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %row = schedule.split %i [6]
  %jo, %vector, %lane = schedule.split %j [2, 8]
  schedule.reorder %jo, %io, %k, %row, %vector, %lane
  schedule.unroll %row
  schedule.unroll %vector
  schedule.vectorize %lane
  %store = schedule.cache_write %C "local"
  schedule.reverse_compute_at %store, %io
  %panel = schedule.cache_read %C [1] "local"
  schedule.compute_at %panel, %jo
  %outer, %panel_row, %panel_column = schedule.loops %panel
  schedule.vectorize %panel_column
}
