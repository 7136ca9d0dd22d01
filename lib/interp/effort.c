#include "interp/effort.h"

#include "dialects/te/bulk.h"
#include "interp/interp.h"
#include "ir/constant.h"
#include "ops/ops.h"
#include "support/input_limits.h"

_Static_assert(FREE_FOLDED_BYTES == 1 << 30 && FREE_FOLDED_STEPS == 1 << 30 &&
                   FOLDING_PER_STORED_BYTE == 64,
               "EFFORT_EXCESS states the limits");

typedef struct {
  double bytes, steps;
} Work;

void effort_note_result(Effort *effort, MlirAttribute elements) {
  map_put(effort->arena, &effort->counted, elements.ptr, effort);
}

static void count_weights(Effort *effort, Arena *scratch, MlirOperation op) {
  ValueList inputs = interp_inputs(scratch, op);
  for (int i = 0; i < inputs.count; i++) {
    MlirAttribute elements = constant_of(inputs.items[i]);
    if (!elements.ptr || constant_is_splat(elements) || map_get(&effort->counted, elements.ptr))
      continue;
    effort_note_result(effort, elements);
    effort->stored_bytes += (double)shaped_type_bytes(value_type(inputs.items[i]));
  }
}

static void add_stage(Effort *effort, Arena *scratch, MlirOperation op, Work *work) {
  bool is_bulk = op_is_bulk(op);
  if (!is_bulk && !op_is(op, "te.compute"))
    return;
  count_weights(effort, scratch, op);
  work->bytes += (double)shaped_type_bytes(value_type(op_result(op, 0)));
  IntList extents = is_bulk ? (IntList){0} : op_extents(scratch, op);
  double steps = 1;
  // The loops around an empty one still run.
  for (int i = 0; i < extents.count; i++)
    steps *= extents.items[i] ? (double)extents.items[i] : 1;
  for (int i = 0; is_bulk && i < op_operand_count(op); i++)
    steps += (double)shape_elements(value_shape(op_operand(op, i)));
  work->steps += steps;
}

static bool admit(Effort *effort, Work work) {
  double earned = FOLDING_PER_STORED_BYTE * effort->stored_bytes;
  if (effort->bytes + work.bytes > FREE_FOLDED_BYTES + earned ||
      effort->steps + work.steps > FREE_FOLDED_STEPS + earned)
    return false;
  effort->bytes += work.bytes;
  effort->steps += work.steps;
  return true;
}

bool effort_admit_table(Effort *effort, MlirType type) {
  return admit(effort, (Work){.bytes = (double)shaped_type_bytes(type)});
}

bool effort_admit_stage(Effort *effort, MlirOperation stage) {
  Arena scratch = {0};
  Work work = {0};
  add_stage(effort, &scratch, stage, &work);
  arena_free(&scratch);
  return admit(effort, work);
}

bool effort_admit_block(Effort *effort, MlirBlock block) {
  Arena scratch = {0};
  Work work = {0};
  FOR_EACH_OP (op, block)
    add_stage(effort, &scratch, op, &work);
  arena_free(&scratch);
  return admit(effort, work);
}

bool effort_admit_call(Effort *effort, MlirOperation call, MlirOperation callee) {
  Arena scratch = {0};
  count_weights(effort, &scratch, call);
  arena_free(&scratch);
  return effort_admit_block(effort, op_body(callee));
}

bool effort_admit_operator(Effort *effort, MlirOperation op) {
  Arena scratch = {0};
  MlirBlock stages = mlirBlockCreate(0, NULL, NULL);
  Builder b = builder_new(&scratch, op_context(op));
  b = builder_at_end(&b, stages);
  // If it cannot be lowered, evaluating it will fail too.
  lower_graph_op(&(Lowering){.b = &b}, op);
  bool is_admitted = effort_admit_block(effort, stages);
  mlirBlockDestroy(stages);
  arena_free(&scratch);
  return is_admitted;
}
