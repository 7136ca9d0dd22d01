schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.reorder %k, %j
  %jo, %lane = schedule.split %j [8]
  schedule.vectorize %lane
}
