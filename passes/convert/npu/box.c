#include "passes/convert/npu/box.h"

#include "support/integer.h"

#include <stdlib.h>

static bool add_division(const Environment *environment, Term term, Linear *linear) {
  Linear operand;
  int64_t divisor = term.atom->divisor;
  bool is_mod = term.atom->kind == ATOM_MOD;
  if (!linear_of(environment, term.atom->operand, &operand))
    return false;
  for (int i = 0; i < DEEPEST_NEST; i++) {
    if (!operand.steps[i])
      continue;
    if (operand.steps[i] % divisor)
      return false;
    linear->steps[i] += is_mod ? 0 : term.coefficient * (operand.steps[i] / divisor);
  }
  linear->constant += term.coefficient * (is_mod ? floor_mod(operand.constant, divisor)
                                                 : floor_div(operand.constant, divisor));
  return true;
}

bool linear_of(const Environment *environment, Index index, Linear *linear) {
  *linear = (Linear){.constant = index.constant};
  for (int i = 0; i < index.count; i++) {
    Term term = index.terms[i];
    int loop = environment->free_loop[term.atom->id] - 1;
    if (loop >= 0) {
      linear->constant += term.coefficient * environment->starts[loop];
      linear->steps[loop] += term.coefficient * environment->periods[loop];
    } else if (term.atom->kind == ATOM_VARIABLE) {
      linear->constant += term.coefficient * environment->values[term.atom->id];
    } else if (!add_division(environment, term, linear)) {
      return false;
    }
  }
  return true;
}

int64_t linear_at_corner(const Linear *linear, const Box *box) {
  int64_t value = linear->constant;
  for (int i = 0; i < box->count; i++)
    value += linear->steps[i] * box->low[i];
  return value;
}

// The loop that moves the condition most must decide it alone, as `c` does in c * 16 + lane < 32.
static bool clip_one(const Linear *condition, Box *box) {
  int64_t least = condition->constant, most = condition->constant, step = 0;
  int loop = 0;
  for (int i = 0; i < box->count; i++) {
    int64_t first = condition->steps[i] * box->low[i],
            last = condition->steps[i] * (box->end[i] - 1);
    least += min_i64(first, last);
    most += max_i64(first, last);
    if (first != last && llabs(condition->steps[i]) > llabs(step)) {
      step = condition->steps[i];
      loop = i;
    }
  }
  if (least >= 0)
    return true;
  if (most < 0 || !step) {
    box->end[0] = box->low[0];
    return true;
  }
  // Counting from the end at which it fails: the iterations that fail somewhere, and everywhere.
  int64_t stride = llabs(step), failing = ceil_div(-least, stride);
  int64_t most_at_that_end = most - (stride * (box->end[loop] - box->low[loop] - 1));
  if (ceil_div(-most_at_that_end, stride) != failing)
    return false;
  if (step > 0)
    box->low[loop] += failing;
  else
    box->end[loop] -= failing;
  return true;
}

bool box_clip(const Environment *environment, IndexList conditions, Box *box) {
  bool is_box = true;
  for (int i = 0; i < conditions.count && box_volume(box); i++) {
    Linear condition;
    is_box &= linear_of(environment, conditions.items[i], &condition) && clip_one(&condition, box);
  }
  return is_box || !box_volume(box);
}

int64_t box_volume(const Box *box) {
  int64_t volume = 1;
  for (int i = 0; i < box->count; i++)
    if (!checked_mul(volume, box->end[i] - box->low[i], &volume))
      volume = INT64_MAX;
  return volume;
}

bool boxes_meet(const Box *a, const Box *b) {
  for (int i = 0; i < a->count; i++)
    if (max_i64(a->low[i], b->low[i]) >= min_i64(a->end[i], b->end[i]))
      return false;
  return true;
}

bool box_is_injective(const Box *box, const Linear *address, int64_t bytes) {
  for (int i = 0; i < box->count; i++) {
    int64_t reach = bytes;
    for (int k = 0; k < box->count; k++)
      if (k != i && address->steps[k] <= address->steps[i])
        reach += address->steps[k] * (box->end[k] - box->low[k] - 1);
    if (box->end[i] - box->low[i] > 1 && address->steps[i] < reach)
      return false;
  }
  return true;
}

static bool walk_as_one(const StridedLoop *outer, const StridedLoop *inner) {
  for (int i = 0; i < MAX_OPERANDS; i++)
    if (outer->strides[i] != inner->strides[i] * inner->extent)
      return false;
  return !inner->before && !inner->after;
}

void strided_loops_simplify(StridedLoops *loops) {
  int count = 0;
  for (int i = 0; i < loops->count; i++) {
    StridedLoop loop = loops->items[i];
    if (loop.before + loop.extent + loop.after == 1)
      continue;
    if (count && walk_as_one(&loops->items[count - 1], &loop)) {
      const StridedLoop *outer = &loops->items[--count];
      loop.before = outer->before * loop.extent;
      loop.after = outer->after * loop.extent;
      loop.extent *= outer->extent;
    }
    loops->items[count++] = loop;
  }
  loops->count = count;
}

bool strided_loops_assign(const StridedLoops *loops, int most, Instruction *instruction) {
  if (loops->count > most)
    return false;
  instruction->loop_count = loops->count;
  for (int i = 0; i < loops->count; i++) {
    instruction->extents[i] = loops->items[i].extent;
    for (int k = 0; k < MAX_OPERANDS; k++) {
      if (loops->items[i].strides[k] < 0)
        return false;
      instruction->operands[k].strides[i] = loops->items[i].strides[k];
    }
  }
  return true;
}
