schedule.script @main {
  %C = schedule.stage "C"
  %store = schedule.cache_write %C "local"
  %i, %j = schedule.loops %store
  %bi, %ti, %row = schedule.split %i [8, 4]
  %bj, %tj, %column = schedule.split %j [8, 4]
  schedule.reorder %bi, %bj, %ti, %tj, %row, %column
  schedule.bind %bi "block.y"
  schedule.bind %bj "block.x"
  schedule.bind %ti "thread.y"
  schedule.bind %tj "thread.x"
  schedule.unroll %row
  schedule.unroll %column
  schedule.compute_at %C, %tj

  %c:7 = schedule.loops %C
  %step, %k = schedule.split %c#6 [8]
  schedule.reorder %step, %k, %c#4, %c#5
  schedule.unroll %c#4
  schedule.unroll %c#5

  %A = schedule.cache_read %C [0] "shared"
  %B = schedule.cache_read %C [1] "shared"
  schedule.compute_at %A, %step
  schedule.compute_at %B, %step
  %a:7 = schedule.loops %A
  %a_turn, %ay = schedule.split %a#5 [8]
  schedule.bind %ay "thread.y"
  schedule.bind %a#6 "thread.x"
  %b:7 = schedule.loops %B
  %b_turn, %bx = schedule.split %b#6 [8]
  schedule.bind %b#5 "thread.y"
  schedule.bind %bx "thread.x"
}
