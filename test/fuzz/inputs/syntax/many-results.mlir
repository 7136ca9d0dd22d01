schedule.script @f {
  %C = schedule.stage "C"
  %c:2147483648 = schedule.loops %C
}
