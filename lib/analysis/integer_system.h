// Whether linear equations and inequalities can hold in integers.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

// items[0] + items[1] * x1 + items[2] * x2 + ..., with zeros beyond its end.
typedef VEC(int64_t) LinearForm;

typedef struct {
  LinearForm form;
  bool is_equation; // the form is zero; otherwise it is at least zero
} Constraint;

typedef VEC(Constraint) ConstraintList;

// False is a proof that there is no solution. The work is bounded, and what is not settled within
// it, or within 64 bits, may have one.
bool constraints_may_hold(ConstraintList constraints);
