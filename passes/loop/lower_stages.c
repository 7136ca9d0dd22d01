// --loop-lower-stages turns each stage into loads and a store. A reduction gets a nest that sets
// its elements to the identity, and each condition moves out to the loop that decides it.
//
//   loop.for %k < 8 {                            loop.store %zero, %S[%i]
//     loop.stage "S" (%vi = %i)            ->    loop.for %k < 8 {
//         reduce add (%vk = %k) into %S {          %total = loop.load %S[%i]
//       ... loop.yield %term }}                    loop.store (%total + %term), %S[%i] }
#include "analysis/stages.h"
#include "ir/arith.h"
#include "passes/loop/intrinsic_tags.h"
#include "passes/loop/lowering.h"
#include "passes/loop/operation_count.h"
#include "passes/passes.h"

static MlirOperation wrap_in_if(const Builder *builder, MlirOperation op, IndexList conditions) {
  if (!conditions.count)
    return op;
  Builder b = builder_before(builder, op);
  MlirOperation branch = loop_if(&b, conditions);
  b = builder_at_end(&b, op_body(branch));
  ir_move(&b, op);
  return branch;
}

static bool holds_one_op_besides_prefetches(MlirOperation loop) {
  int count = 0;
  FOR_EACH_OP (op, op_body(loop))
    count += !op_is(op, "loop.prefetch");
  return count == 1;
}

static void place_conditions(const Builder *b, MlirOperation op, IndexList conditions) {
  while (conditions.count) {
    MlirOperation loop = op_parent(op);
    bool can_leave = op_is(loop, "loop.for") && holds_one_op_besides_prefetches(loop);
    IndexList here = {0}, further = {0};
    for (int i = 0; i < conditions.count; i++) {
      bool stays = !can_leave || index_uses(conditions.items[i], loop_variable(loop));
      conditions_add(b->indices, stays ? &here : &further, conditions.items[i]);
    }
    wrap_in_if(b, op, here);
    conditions = further;
    op = loop;
  }
}

// A product that is only added may skip its rounding, which lets the two become one instruction.
static void allow_fused_multiply_add(MlirValue term, MlirValue sum) {
  MlirOperation product = value_definition(term), addition = value_definition(sum);
  if (!op_is(product, "arith.mulf") || !op_is(addition, "arith.addf") ||
      mlirOpOperandGetNextUse(mlirValueGetFirstUse(term)).ptr)
    return;
  MlirAttribute contract =
      mlirAttributeParseGet(op_context(product), string_ref("#arith.fastmath<contract>"));
  op_set_attribute(product, "fastmath", contract);
  op_set_attribute(addition, "fastmath", contract);
}

static void replace_stage(const Builder *builder, MlirOperation stage) {
  IndexContext *context = builder->indices;
  Substitution bindings = stage_bindings(context, stage);
  IndexList conditions = access_of(context, stage).guard;
  IndexList where = indices_substitute(context, stage_where(context, stage), &bindings);
  for (int i = 0; i < where.count; i++)
    VEC_PUSH(builder->arena, &conditions, where.items[i]);
  place_conditions(builder, stage, conditions);

  op_substitute(builder, stage, &bindings);
  ValueList values = stage_terms(builder->arena, stage),
            outputs = stage_outputs(builder->arena, stage);
  mlirOperationDestroy(op_terminator(stage));
  Builder b = builder_before(builder, stage);
  ir_move_all(&b, op_body(stage));
  IndexList position = stage_write_indices(context, stage);
  if (stage_reduces(stage)) {
    ValueList totals = {0}, terms = values;
    for (int i = 0; i < outputs.count; i++)
      VEC_PUSH(b.arena, &totals,
               loop_load(&b, outputs.items[i], (Access){.indices = position}, NO_VALUE));
    values = stage_combine(&b, stage, totals, terms);
    for (int i = 0; i < values.count && !stage_reducer_definition(stage).ptr; i++)
      allow_fused_multiply_add(terms.items[i], values.items[i]);
  }
  for (int i = 0; i < outputs.count; i++)
    loop_store(&b, values.items[i], outputs.items[i], position);
  mlirOperationDestroy(stage);
}

// A reduction starts where the stage's 'if' holds at the first step. That must cover every element
// that a later step updates, and no other.
bool reduction_can_start(IndexContext *context, MlirOperation stage, OpList loops) {
  ValueList outputs = stage_outputs(context->arena, stage);
  for (int i = 0; loops.count && i < outputs.count; i++)
    if (op_is_within(value_owner(outputs.items[i]), loops.items[0]))
      return op_error(stage, "its buffer does not outlive loop '%s', over which it reduces",
                      loop_name(loops.items[0]));
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    if (loop_role(context, stage, loop) != ROLE_SPATIAL)
      continue;
    for (MlirOperation at = op_parent(stage); !op_same(at, loop); at = op_parent(at))
      if (op_is(at, "loop.if") && indices_use(access_of(context, at).guard, loop_variable(loop)))
        return op_error(stage,
                        "is under a 'loop.if' on loop '%s' within its reduction; put that "
                        "condition in the stage's own 'if'",
                        loop_name(loop));
  }
  return guard_admits_first_step(context, stage, loops) ||
         op_error(stage,
                  "its 'if' excludes the first step of its reduction; use 'where' to skip terms");
}

// Makes the stage that starts a reduction. Null after an error.
static MlirOperation add_start(const Builder *builder, MlirOperation stage) {
  OpList loops = loops_around(builder->arena, stage);
  while (loops.count && !loop_intrinsic(loops.items[0]) &&
         loop_role(builder->indices, stage, loops.items[0]) != ROLE_REDUCED) {
    loops.items++;
    loops.count--;
  }
  Builder b = builder_before(builder, loops.count ? loops.items[0] : stage);
  b.location = op_location(stage);
  ValueList outputs = stage_outputs(b.arena, stage);
  MlirValue output = outputs.items[0];
  if (!reduction_can_start(b.indices, stage, loops))
    return NO_OP;
  Access placement = copy_spatial_loops(&b, stage, loops, NULL);
  Domain domain = domain_over(b.arena, stage_name(stage), value_shape(output));
  MlirOperation start = loop_stage(&b, domain, output, placement);
  b = builder_at_end(&b, op_body(start));
  for (int i = 1; i < outputs.count; i++)
    stage_add_output(b.arena, start, outputs.items[i]);
  loop_yield_all(&b, stage_identity(&b, stage));
  tag_reset(builder, stage, start);
  return start;
}

// Threads that still share a reduction would now race for its total, so they take turns.
static void unbind_reduced_loops(const Builder *b, MlirOperation stage) {
  OpList loops = loops_around(b->arena, stage);
  for (int i = 0; i < loops.count; i++)
    if (loop_kind_is_thread(loop_kind(loops.items[i])) &&
        loop_role(b->indices, stage, loops.items[i]) == ROLE_REDUCED)
      loop_set_kind(loops.items[i], LOOP_SERIAL);
}

static void replace_scan(const Builder *builder, MlirOperation scan) {
  Builder b = builder_before(builder, scan);
  MlirOperation loop = loop_for(&b, loop_name(scan), loop_extent(scan), LOOP_SERIAL);
  b = builder_at_end(&b, op_body(loop));
  ir_move_all(&b, op_body(scan));
  mlirValueReplaceAllUsesOfWith(loop_variable(scan), loop_variable(loop));
  mlirOperationDestroy(scan);
}

bool lower_stages(Builder *b, MlirOperation function) {
  if (!tag_tensorized_stages(b, function))
    return false;
  OpList stages = stages_within(b->arena, function);
  int64_t operations = 0;
  for (int i = 0, count = stages.count; i < count; i++) {
    operations = add_operations(b, operations, stages.items[i]);
    unbind_reduced_loops(b, stages.items[i]);
    if (!stage_reduces(stages.items[i]) || stage_continues(stages.items[i]))
      continue;
    MlirOperation start = add_start(b, stages.items[i]);
    if (!start.ptr)
      return false;
    VEC_PUSH(b->arena, &stages, start);
  }
  for (int i = 0; i < stages.count; i++)
    replace_stage(b, stages.items[i]);
  lower_bulk_ops(b, function);
  OpList scans = op_collect(b->arena, function, "loop.scan");
  for (int i = 0; i < scans.count; i++)
    replace_scan(b, scans.items[i]);
  if (stages.count)
    op_set_attribute(function, FLOPS_ATTRIBUTE, int_attribute(b->context, operations));
  return true;
}

static bool lower_function(Builder *b, MlirOperation function, void *data) {
  (void)data;
  return lower_stages(b, function);
}

static bool run(PassRun *run) {
  if (!pass_each_function(run, lower_function, NULL))
    return false;
  bool has_formulas = op_collect(run->arena, run->module, "te.compute").count > 0;
  FOR_EACH_OP (op, op_body(run->module))
    if (op_is(op, "te.reducer") && !has_formulas)
      mlirOperationDestroy(op);
  return true;
}

const PassDef lower_stages_pass = {
    .name = "loop-lower-stages",
    .summary = "Turns stages into loads, stores and branches. No schedule applies after it.",
    .run = run,
};
