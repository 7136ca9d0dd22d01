// The counters of a run, for people and for programs.
#pragma once

#include "sim/timing.h"

void report_timing_text(Text *text, const Stream *stream, const Timing *timing);
void report_timing_json(Text *text, const Stream *stream, const Timing *timing, bool with_events);
