// Turns the times of instructions into counters.
#pragma once

#include "sim/timing.h"

// Sets each event's layer. The result keeps the events.
Timing tally_events(Arena *arena, const Program *program, InstructionEvent *events);
