// The parts of report_observe.
#pragma once

#include "report/report.h"

// Such as "1x16x8x8xf32".
const char *report_type_text(Arena *arena, MlirType type);

//===--- dataflow.c ---===//

// Notes a function's fused groups, and returns its graph: empty if it has no graph operator.
ReportNodes report_note_graph(Report *report, MlirOperation function);
// The group that a launch stems from, or NULL. Each is given once.
ReportGroup *report_take_group(Report *report, MlirOperation launch);

//===--- arenas.c: `function` is the entry point's ---===//

void report_note_stream_arenas(Arena *arena, const Map *symbols, MlirOperation function,
                               ReportEntry *entry);
void report_note_arena(Arena *arena, const Map *symbols, MlirOperation function,
                       ReportEntry *entry);

// Null for any op but a launch.
static inline MlirOperation launched_function(const Map *symbols, MlirOperation op) {
  return op_is(op, "loop.launch") ? symbols_find(symbols, op_string(op, "kernel")) : NO_OP;
}
