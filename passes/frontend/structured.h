// A structured op of linalg, named or generic: loops, a map for each operand, and a scalar body.
#pragma once

#include "passes/frontend/raiser.h"

typedef unsigned LoopSet; // a bit for each

enum { NO_LOOP = -1 };

typedef struct {
  MlirValue tensor;
  MlirAffineMap map;
  IndexList at; // over the op's `variables`
  LoopSet loops;
  // Each dimension is a loop of its own, or has size 1 and none. `dimensions` then says which.
  bool is_plain;
  IntList dimensions;
} Operand;

// What a value of the body depends on.
typedef struct {
  LoopSet loops;
  bool uses_total;  // an output's element, while it is being reduced
  bool needs_stage; // an op that no graph operator stands for
} Dependence;

typedef struct {
  Raiser *r;
  MlirBlock body;
  Shape extents;
  AtomList variables;    // of the loops
  VEC(Operand) operands; // the inputs, then the outputs; none when the body's arguments are loops
  int input_count;
  Map dependences;
} Structured;

static inline LoopSet loop_bit(int64_t loop) { return 1U << loop; }
static inline LoopSet all_loops(const Structured *s) { return loop_bit(s->extents.rank) - 1; }

// Whether the op has maps and a body.
bool op_is_structured(MlirOperation op);
// Enters what stands for each result of the raiser's op that is used.
void raise_structured(Raiser *r);
// The tensor whose elements the op's body gives, with the position as its arguments.
MlirValue raise_generator(Raiser *r, Shape shape);

//===--- Loops and bodies (structured.c) ---===//

bool structured_read(Raiser *r, Structured *s);
bool structured_read_generator(Raiser *r, Shape shape, Structured *s);
// NULL for any other value than an argument that stands for an operand.
const Operand *operand_of(const Structured *s, MlirValue value);
// The loop whose position a value is, or NO_LOOP.
int loop_of(const Structured *s, MlirValue value);
bool is_in_body(const Structured *s, MlirValue value);
Dependence dependence_of(const Structured *s, MlirValue value);
// The ops of the body that the values stem from, in order.
OpList body_slice(const Structured *s, ValueList values);

// The operand's loops that are in `wanted`, in the order of its dimensions.
IntList loops_in_order(const Structured *s, const Operand *operand, LoopSet wanted);
IntList loops_joined(const Structured *s, IntList first, IntList second);
Shape loops_shape(const Structured *s, IntList loops);
// `x` has a dimension for each of `loops`, and the result one for each of `wanted`.
MlirValue rearranged(Structured *s, MlirValue x, IntList loops, IntList wanted);

//===--- Products and windows (products.c) ---===//

// A reduction whose terms do not depend on the total.
typedef struct {
  const Operand *output;
  const char *reducer; // as te names it
  bool is_unsigned;
  MlirValue term;
} Fold;

// The reduction without its start, in the loops of the output, when it is a matrix product, a
// convolution or a pool. Otherwise null.
MlirValue raise_product(Structured *s, const Fold *fold);
// Whether a constant term cannot change a result that starts from the fold's output.
bool fold_ignores(const Fold *fold, MlirValue constant);

//===--- Formulas (stages.c) ---===//

// A value of the body at each point of `loops`, which hold all that it depends on.
MlirValue stage_of_value(Structured *s, MlirValue value, IntList loops);
// The reduction without its start, in the loops of the output.
MlirValue stage_of_fold(Structured *s, const Fold *fold);
// Runs the body in the order of the loops. Gives each output in the loops of the first.
ValueList stage_of_body(Structured *s);
// Whether an index of the body lies in [0, size) at every point of the loops.
bool index_is_within(Structured *s, MlirValue index, int64_t size);
