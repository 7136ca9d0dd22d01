schedule.script @main {
}
