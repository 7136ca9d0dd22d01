schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.reorder %k, %j
}
