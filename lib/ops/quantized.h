// What the operators on 8-bit integers share.
#pragma once

#include "dialects/te/requantize.h"
#include "ops/formula.h"

// i8 or ui8.
static inline bool type_is_byte(MlirType element) {
  return element_code(element) == NPUC_INT8 || element_code(element) == NPUC_UINT8;
}

// Those, or i16.
static inline bool type_is_narrow(MlirType element) {
  return type_is_byte(element) || element_code(element) == NPUC_INT16;
}

static inline int lowest_byte(MlirType element) { return type_is_unsigned(element) ? 0 : INT8_MIN; }

// Refuses unless the operand has i8, ui8 or i16.
void node_require_narrow(Node *node, int operand);
// The elements of a widening product of the first two operands, which it checks: i32 or f32.
MlirType node_widening_sum(Node *node);

// Of a graph.requantize that gives such elements.
OutputRange node_output_range(const Node *node, MlirType element);

// In a product of two integer operands, the zero point of operand i is operand i + 2, if the node
// has that many. It broadcasts to its operand, but must not vary along a dimension that is summed
// over, of which `summed` has a bit for each. One of rank 1 lies along `vector_axis`.
typedef struct {
  int operand;
  int vector_axis;
  unsigned summed;
} Factor;

void node_check_factor(Node *node, Factor factor);
// An element of the operand less its zero point, as an i32.
MlirValue stage_read_factor(Formula *f, Stage *s, Factor factor, const Index *at);
