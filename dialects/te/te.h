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
