schedule.script @main {
  %C = schedule.stage "C"
  %A, %B, %sum = schedule.as_matmul %C [64, 64, 8]
  %i, %j = schedule.loops %C
  %bi, %vi, %ti, %row = schedule.split %i [2, 8, 4]
  %bj, %vj, %tj, %lane = schedule.split %j [2, 8, 4]
  schedule.reorder %bi, %bj, %ti, %tj, %vi, %vj, %row, %lane
  %thread = schedule.fuse %ti, %tj
  schedule.bind %bi "block.y"
  schedule.bind %bj "block.x"
  schedule.bind %thread "thread.x"
  schedule.bind %vi "vthread"
  schedule.bind %vj "vthread"
  schedule.unroll %row
  schedule.vectorize %lane
  schedule.compute_at %sum, %vj

  %s:9 = schedule.loops %sum
  %step, %k = schedule.split %s#8 [8]
  schedule.reorder %step, %k, %s#6, %s#7
  schedule.unroll %k
  schedule.unroll %s#6
  schedule.vectorize %s#7

  // A lies along k in memory, and along i in its tile.
  schedule.set_scope %A "shared"
  schedule.compute_at %A, %step
  %a:10 = schedule.loops %A
  %a_turn, %a_lane = schedule.split %a#8 [4]
  schedule.reorder %a_turn, %a#9, %a_lane
  schedule.bind %a#9 "thread.x"
  schedule.unroll %a_turn
  schedule.vectorize %a_lane

  schedule.set_scope %B "shared"
  schedule.compute_at %B, %step
  %b:10 = schedule.loops %B
  %b_all = schedule.fuse %b#8, %b#9
  %b_turn, %b_thread, %b_lane = schedule.split %b_all [64, 4]
  schedule.bind %b_thread "thread.x"
  schedule.unroll %b_turn
  schedule.vectorize %b_lane
}
