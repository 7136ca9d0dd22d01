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

  %c:7 = schedule.loops %C
  %step, %k = schedule.split %c#6 [8]
  %A = schedule.cache_read %C [0] "shared"
  %B = schedule.cache_read %C [1] "shared"
  schedule.compute_at %A, %step
  schedule.compute_at %B, %step
  %a:9 = schedule.loops %A
  schedule.bind %a#7 "thread.y"
  schedule.bind %a#8 "thread.x"
  %b:9 = schedule.loops %B
  schedule.bind %b#7 "thread.y"
  schedule.bind %b#8 "thread.x"
}
