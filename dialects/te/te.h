// The te dialect: how each element of a tensor is defined.
#pragma once

#include "dialects/te/read.h"
#include "dialects/te/stage.h"

extern const DialectDef te_dialect;

// Makes a te.compute with an empty body. Fill it through builder_at_end(b, op_body(compute)), with
// stage_axes for the indices, and end it with te_yield.
MlirOperation te_compute(Builder *b, Domain domain, MlirType element);
// A null `fallback` stands for zero.
MlirValue te_read(Builder *b, MlirValue tensor, Access access, MlirValue fallback);
void te_yield(Builder *b, MlirValue term);

// On a function's argument: the name of each of its symbolic extents, in order.
#define DIMS_ATTRIBUTE "npuc.dims"

// Whether a stage or a scan depends on a symbolic extent.
bool op_is_symbolic(Arena *arena, MlirOperation op);
// Checks that a stage or a scan stands directly in a function or in a scan.
bool verify_te_scope(MlirOperation op);

// The operands of a te.scan begin with this many initial states.
static inline int scan_state_count(MlirOperation scan) { return op_result_count(scan); }
// A unit attribute on a te.scan: a state of which only the last row is read is stored in one row.
#define IN_PLACE_ATTRIBUTE "npuc.in_place"

extern const OpTable te_scan_ops;
