// A stage as a register program. A register has one lane for each point of a chunk: consecutive
// elements of the output. Reduced axes are stepped through outside the program, in row-major order.
#pragma once

#include "interp/interp.h"
#include "ir/types.h"

enum { CHUNK_LANES = 256, MAX_SCALAR_OPERANDS = 3 };

// The bits of a scalar of any type, extended with zeros.
typedef uint64_t Lane;

typedef struct {
  const Lane *lanes;
  uint64_t factor;
} LaneTerm;

typedef struct Instruction Instruction;
typedef void Execute(const Instruction *instruction, int count);

// The result is never one of the operands.
struct Instruction {
  Execute *execute;
  Lane *result;
  const Lane *operands[MAX_SCALAR_OPERANDS];
  int operand_bits, result_bits;
  bool operand_is_brain, result_is_brain; // a float of 16 bits is bf16, not f16
  int64_t immediate;                      // a predicate, a divisor or a number of elements
  const void *source;                     // of a read
  // Of a sum: terms that have one value for the whole chunk, and terms that have one for each lane.
  VEC(LaneTerm) uniform_terms, varying_terms;
};

typedef struct {
  VEC(Instruction) instructions;
  IntList extents;
  int spatial_count;
  // A chunk covers `step` values of the axis `split`, and all of the spatial axes after it, which
  // have `inner_points` points. Without spatial axes `split` is -1.
  int split;
  int64_t step, inner_points;
  Lane *position; // each axis's value in the chunk's first lane
  // The instructions turn `total` into `result`. Only a reduction has a total and an identity.
  Lane *total;
  const Lane *identity, *result;
  int element_bytes;
} Program;

// `tensors` has the data of each of `inputs`. The program lives in the arena.
bool program_compile(Arena *arena, MlirOperation stage, ValueList inputs,
                     const InterpTensor *tensors, Program *program);
void program_run(const Program *program, void *output);

// What gives one result of an `arith` or `math` op, or NULL.
Execute *scalar_instruction(const char *op_name, int result);

// operands[0] plus the terms, modulo 2^64.
Execute execute_sum;
// -1 where the exact sum of the immediate and the varying terms is negative, otherwise 0.
Execute execute_sign_of_sum;
// Of operands[0] by the immediate, rounding down.
Execute execute_floordiv, execute_mod;
// The element at the offset operands[0]. Outside the tensor, where a guard discards it, zero.
Execute execute_read;
// operands[1] where the condition operands[0] is at least zero, otherwise operands[2].
Execute execute_guard;
