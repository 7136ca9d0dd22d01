schedule.script @main {
  %C = schedule.stage "C"
  %store = schedule.cache_write %C "local"
  %i, %j = schedule.loops %store
  %bi, %bj, %ti, %tj = schedule.tile %i, %j [8, 8]
  schedule.bind %bi "block.y"
  schedule.bind %bj "block.x"
  schedule.bind %ti "thread.y"
  schedule.bind %tj "thread.x"
  schedule.compute_at %C, %tj
}
