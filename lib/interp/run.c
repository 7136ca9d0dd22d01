// Runs a program, and the instructions that deal with indices and memory.
#include "interp/program.h"

#include "support/integer.h"

#include <string.h>

void execute_sum(const Instruction *instruction, int count) {
  Lane base = 0, *restrict result = instruction->result;
  for (int k = 0; k < instruction->uniform_terms.count; k++) {
    LaneTerm term = instruction->uniform_terms.items[k];
    base += term.lanes[0] * term.factor;
  }
  const Lane *pattern = instruction->operands[0];
  for (int i = 0; i < count; i++)
    result[i] = base + pattern[i];
  for (int k = 0; k < instruction->varying_terms.count; k++) {
    LaneTerm term = instruction->varying_terms.items[k];
    for (int i = 0; i < count; i++)
      result[i] += term.lanes[i] * term.factor;
  }
}

void execute_sign_of_sum(const Instruction *instruction, int count) {
  for (int i = 0; i < count; i++) {
    unsigned __int128 sum = (unsigned __int128)instruction->immediate;
    for (int k = 0; k < instruction->varying_terms.count; k++) {
      LaneTerm term = instruction->varying_terms.items[k];
      sum += (unsigned __int128)((__int128)(int64_t)term.lanes[i] * (int64_t)term.factor);
    }
    instruction->result[i] = -(Lane)(sum >> 127);
  }
}

static void divide(const Instruction *instruction, int count, bool wants_remainder) {
  Lane *restrict result = instruction->result;
  const Lane *values = instruction->operands[0];
  Lane divisor = (Lane)instruction->immediate, quotient = 0, multiple = 0;
  for (int i = 0; i < count; i++) {
    // Neighbours mostly share their quotient, which saves the division.
    if (values[i] - multiple >= divisor) {
      quotient = (Lane)floor_div((int64_t)values[i], (int64_t)divisor);
      multiple = quotient * divisor;
    }
    result[i] = wants_remainder ? values[i] - multiple : quotient;
  }
}

void execute_floordiv(const Instruction *instruction, int count) {
  divide(instruction, count, false);
}

void execute_mod(const Instruction *instruction, int count) { divide(instruction, count, true); }

static inline void gather(const Instruction *instruction, int count, size_t bytes) {
  Lane *restrict result = instruction->result;
  const Lane *offsets = instruction->operands[0];
  const char *source = instruction->source;
  for (int i = 0; i < count; i++) {
    Lane element = 0;
    if (offsets[i] < (Lane)instruction->immediate)
      memcpy(&element, source + (offsets[i] * bytes), bytes);
    result[i] = element;
  }
}

void execute_read(const Instruction *instruction, int count) {
  switch (instruction->result_bits) {
  case 64:
    gather(instruction, count, 8);
    break;
  case 32:
    gather(instruction, count, 4);
    break;
  case 16:
    gather(instruction, count, 2);
    break;
  default:
    gather(instruction, count, 1);
  }
  for (int i = 0; instruction->result_bits == 1 && i < count; i++)
    instruction->result[i] = instruction->result[i] != 0;
}

void execute_guard(const Instruction *instruction, int count) {
  Lane *restrict result = instruction->result;
  const Lane *const *operands = instruction->operands;
  for (int i = 0; i < count; i++)
    result[i] = (int64_t)operands[0][i] >= 0 ? operands[1][i] : operands[2][i];
}

static inline void narrow(char *output, const Lane *lanes, int count, size_t bytes) {
  for (int i = 0; i < count; i++)
    memcpy(output + ((size_t)i * bytes), &lanes[i], bytes);
}

static void store(char *output, const Lane *lanes, int count, int bytes) {
  switch (bytes) {
  case 8:
    narrow(output, lanes, count, 8);
    break;
  case 4:
    narrow(output, lanes, count, 4);
    break;
  case 2:
    narrow(output, lanes, count, 2);
    break;
  default:
    narrow(output, lanes, count, 1);
  }
}

// Moves the axes from `first` to `last` on. After their last point they are zero, and it is false.
static bool advance(const Program *program, int first, int last, int64_t step) {
  for (int axis = last; axis >= first; axis--, step = 1) {
    program->position[axis] += (Lane)step;
    if (program->position[axis] < (Lane)program->extents.items[axis])
      return true;
    program->position[axis] = 0;
  }
  return false;
}

static bool is_empty(const Program *program, int first, int end) {
  for (int axis = first; axis < end; axis++)
    if (program->extents.items[axis] == 0)
      return true;
  return false;
}

static void execute_all(const Program *program, int count) {
  for (int i = 0; i < program->instructions.count; i++)
    program->instructions.items[i].execute(&program->instructions.items[i], count);
}

static const Lane *run_chunk(const Program *program, int count) {
  if (!program->total) {
    execute_all(program, count);
    return program->result;
  }
  if (is_empty(program, program->spatial_count, program->extents.count))
    return program->identity;
  memcpy(program->total, program->identity, (size_t)count * sizeof(Lane));
  do {
    execute_all(program, count);
    memcpy(program->total, program->result, (size_t)count * sizeof(Lane));
  } while (advance(program, program->spatial_count, program->extents.count - 1, 1));
  return program->total;
}

void program_run(const Program *program, void *output) {
  if (is_empty(program, 0, program->spatial_count))
    return;
  char *next = output;
  int split = program->split;
  do {
    int64_t left =
        split < 0 ? 1 : program->extents.items[split] - (int64_t)program->position[split];
    int count = (int)(min_i64(left, program->step) * program->inner_points);
    store(next, run_chunk(program, count), count, program->element_bytes);
    next += (ptrdiff_t)count * program->element_bytes;
  } while (advance(program, 0, split, program->step));
}
