// Translates te.compute and loop.stage, with their reducers.
#include "interp/reference/machine.h"

#include "dialects/loop/loop.h"
#include "ir/function.h"
#include "support/integer.h"

#include <math.h>
#include <string.h>

typedef struct {
  MlirOperation op;
  ValueList outputs, axes;
  TypeList elements; // of the outputs
  IntList extents;
  int spatial_count;
  const char *reducer;      // NULL when nothing is reduced
  MlirOperation definition; // of a reducer that is not built in
} StageParts;

static StageParts parts_of(Translator *t, MlirOperation op) {
  StageParts stage = {
      .op = op, .extents = op_extents(t->arena, op), .reducer = op_string(op, "reducer")};
  stage.outputs = stage_outputs(t->arena, op);
  int count = op_argument_count(op);
  stage.axes = (ValueList){ARENA_NEW(t->arena, MlirValue, count), count, count};
  for (int i = 0; i < count; i++)
    stage.axes.items[i] = op_argument(op, i);
  for (int i = 0; i < stage.outputs.count; i++)
    VEC_PUSH(t->arena, &stage.elements, element_of(value_type(stage.outputs.items[i])));
  stage.spatial_count = value_shape(stage_output(op)).rank;
  if (stage.reducer && !mlirAttributeIsAString(op_attribute(op, "reducer"))) {
    stage.definition = symbols_find(&t->interpreter->symbols, stage.reducer);
    if (!op_is(stage.definition, "te.reducer")) {
      refuse_op(t, op);
      stage.definition = NO_OP;
    }
  }
  return stage;
}

//===--- Reducers ---===//

typedef struct {
  const char *name, *on_floats, *on_signed, *on_unsigned;
  double identity;
} BuiltInReducer;

static const BuiltInReducer built_in_reducers[] = {
    {"add", "arith.addf", "arith.addi", "arith.addi", 0},
    {"mul", "arith.mulf", "arith.muli", "arith.muli", 1},
    {"max", "arith.maximumf", "arith.maxsi", "arith.maxui", -INFINITY},
    {"min", "arith.minimumf", "arith.minsi", "arith.minui", INFINITY},
};

static const BuiltInReducer *built_in_reducer(Translator *t, const StageParts *stage) {
  for (int i = 0; i < COUNT_OF(built_in_reducers); i++)
    if (strcmp(built_in_reducers[i].name, stage->reducer) == 0)
      return &built_in_reducers[i];
  refuse_op(t, stage->op);
  return built_in_reducers;
}

static Lane identity_of(Translator *t, const StageParts *stage, int output) {
  if (stage->definition.ptr)
    return attribute_lane(
        mlirArrayAttrGetElement(op_attribute(stage->definition, "identity"), output));
  MlirType element = stage->elements.items[output];
  double identity = built_in_reducer(t, stage)->identity;
  if (mlirTypeIsAFloat(element))
    return float_lane(element, identity);
  if (!isinf(identity))
    return (Lane)identity;
  Lane ones = UINT64_MAX >> (64 - mlirIntegerTypeGetWidth(element));
  Lane largest = type_is_unsigned(element) ? ones : ones >> 1;
  return identity > 0 ? largest : ones ^ largest;
}

Register *translate_body(Translator *t, MlirOperation op) {
  MlirOperation yield = op_terminator(op);
  FOR_EACH_OP (inner, op_body(op))
    if (!op_same(inner, yield))
      translate_formula_op(t, inner);
  Register *terms = ARENA_NEW(t->arena, Register, op_operand_count(yield));
  for (int i = 0; i < op_operand_count(yield); i++)
    terms[i] = register_of(t, op_operand(yield, i));
  return terms;
}

static Register *combine(Translator *t, const StageParts *stage, const Register *totals,
                         Register *terms) {
  int count = stage->elements.count;
  if (stage->definition.ptr) {
    for (int i = 0; i < count; i++) {
      bind_register(t, op_argument(stage->definition, i), totals[i]);
      bind_register(t, op_argument(stage->definition, count + i), terms[i]);
    }
    return translate_body(t, stage->definition);
  }
  const BuiltInReducer *reducer = built_in_reducer(t, stage);
  for (int i = 0; i < count; i++) {
    MlirType element = stage->elements.items[i];
    const char *on_integers = type_is_unsigned(element) ? reducer->on_unsigned : reducer->on_signed;
    terms[i] = add_binary(t, mlirTypeIsAFloat(element) ? reducer->on_floats : on_integers, element,
                          totals[i], terms[i]);
  }
  return terms;
}

Register reduce_by_name(Translator *t, MlirOperation op, const char *reducer, MlirType element,
                        const Register *total, Register term) {
  StageParts stage = {.op = op, .elements = {&element, 1, 1}, .reducer = reducer};
  return total ? *combine(t, &stage, total, &term)
               : constant_register(t, identity_of(t, &stage, 0));
}

static FormList spatial_position(Translator *t, const StageParts *stage) {
  FormList position = {0};
  for (int i = 0; i < stage->spatial_count; i++) {
    Form axis = form_of_value(t, stage->axes.items[i]);
    VEC_PUSH(t->arena, &position, axis);
  }
  return position;
}

static void store_outputs(Translator *t, const StageParts *stage, const Register *values,
                          int width) {
  FormList position = spatial_position(t, stage);
  for (int i = 0; i < stage->outputs.count; i++)
    add_access(t, step_store, stage->op, stage->outputs.items[i], position,
               broadcast(t, values[i], width));
}

// What follows runs only where the conditions hold.
static void enter_conditions(Translator *t, MlirOperation op, FormList conditions) {
  if (!conditions.count)
    return;
  int width = forms_width(t, conditions);
  Step *step = add_step(t, width > 1 ? step_if_any : step_if, op);
  step->guard = conditions;
  t->steps = &step->body;
  if (width > 1) {
    step->width = width;
    step->result = new_register(t, width);
    t->mask = step->result.lanes;
  }
}

void enter_loop(Translator *t, MlirValue variable, int64_t extent, int width) {
  Step *step = add_step(t, step_for, NO_OP);
  step->number = extent;
  step->result = new_register(t, width);
  bind_register(t, variable, step->result);
  t->steps = &step->body;
}

//===--- te.compute ---===//

// The longest spatial axis, unless `where` would often mask some of its lanes. -1 for none.
static int choose_lane_axis(Translator *t, const StageParts *stage) {
  int best = -1;
  int64_t best_score = 0;
  for (int i = 0; i < stage->spatial_count; i++) {
    bool is_masked = first_result_using(t->arena, stage->op, "where", stage->axes.items,
                                        stage->axes.items[i]) >= 0;
    int64_t score = min_i64(stage->extents.items[i], CHUNK_LANES) * (is_masked ? 1 : 8);
    if (stage->extents.items[i] > 1 && score >= best_score) {
      best = i;
      best_score = score;
    }
  }
  return best;
}

static const Register *translate_reduction(Translator *t, const StageParts *stage, int width) {
  int count = stage->outputs.count;
  Register *totals = ARENA_NEW(t->arena, Register, count);
  for (int i = 0; i < count; i++) {
    totals[i] = new_register(t, width);
    add_copy(t, constant_register(t, identity_of(t, stage, i)), totals[i], NULL);
  }
  StepList *outside = t->steps;
  for (int i = stage->spatial_count; i < stage->axes.count; i++)
    enter_loop(t, stage->axes.items[i], stage->extents.items[i], 1);
  enter_conditions(t, stage->op, forms_of_map(t, stage->op, "where", stage->axes.items));
  Register *next = combine(t, stage, totals, translate_body(t, stage->op));
  // A reducer may give one old total as another's new one.
  for (int i = 0; count > 1 && i < count; i++) {
    Register kept = new_register(t, width);
    add_copy(t, next[i], kept, NULL);
    next[i] = kept;
  }
  for (int i = 0; i < count; i++)
    add_copy(t, next[i], totals[i], t->mask);
  t->steps = outside;
  t->mask = NULL;
  return totals;
}

void translate_compute(Translator *t, MlirOperation compute) {
  StageParts stage = parts_of(t, compute);
  int lane_axis = choose_lane_axis(t, &stage), width = 1;
  if (lane_axis >= 0) {
    int64_t extent = stage.extents.items[lane_axis];
    width = (int)ceil_div(extent, ceil_div(extent, CHUNK_LANES));
    t->lane_axis = stage.axes.items[lane_axis];
  }
  for (int i = 0; i < stage.spatial_count; i++)
    enter_loop(t, stage.axes.items[i], stage.extents.items[i], i == lane_axis ? width : 1);
  store_outputs(t, &stage,
                stage.reducer ? translate_reduction(t, &stage, width) : translate_body(t, compute),
                width);
}

//===--- loop.stage ---===//

// What follows runs only in the iterations that exist, with the first `count` axes bound.
static void enter_placement(Translator *t, const StageParts *stage, int count) {
  enter_conditions(t, stage->op, forms_of_access(t, stage->op, "guard"));
  FormList bindings = forms_of_access(t, stage->op, "indices");
  for (int i = 0; i < count; i++) {
    Step *step = add_step(t, step_check_axis, stage->op);
    step->indices = (FormList){&bindings.items[i], 1, 1};
    step->number = stage->extents.items[i];
    step->data =
        (void *)attribute_text(mlirArrayAttrGetElement(op_attribute(stage->op, "axes"), i));
    step->result = new_register(t, 1);
    bind_register(t, stage->axes.items[i], step->result);
  }
}

void translate_stage(Translator *t, MlirOperation op) {
  StageParts stage = parts_of(t, op);
  translate_reduction_starts(t, op);
  StepList *outside = t->steps;
  enter_placement(t, &stage, stage.axes.count);
  enter_conditions(t, op, forms_of_map(t, op, "where", stage.axes.items));
  Register *values = translate_body(t, op);
  if (stage.reducer) {
    Register *totals = ARENA_NEW(t->arena, Register, stage.outputs.count);
    for (int i = 0; i < stage.outputs.count; i++) {
      totals[i] = new_register(t, 1);
      add_access(t, step_load, op, stage.outputs.items[i], spatial_position(t, &stage), totals[i]);
    }
    values = combine(t, &stage, totals, values);
  }
  store_outputs(t, &stage, values, 1);
  t->steps = outside;
}

// The first axis that the loop feeds, or -1.
static int axis_fed_by(Translator *t, const StageParts *stage, MlirOperation loop) {
  return first_result_using(t->arena, stage->op, "indices", access_inputs(t->arena, stage->op),
                            loop_variable(loop));
}

// The loops from the outermost that feeds a reduced axis inwards.
static OpList reduction_loops(Translator *t, const StageParts *stage) {
  OpList around = {0}, loops = {0};
  for (MlirOperation at = op_parent(stage->op); op_is(at, "loop.for") || op_is(at, "loop.if");
       at = op_parent(at))
    if (op_is(at, "loop.for"))
      VEC_PUSH(t->arena, &around, at);
  for (int i = around.count - 1; i >= 0; i--)
    if (loops.count || axis_fed_by(t, stage, around.items[i]) >= stage->spatial_count)
      VEC_PUSH(t->arena, &loops, around.items[i]);
  return loops;
}

// Sets to the identity each element that the first step of the reduction would touch.
static void translate_start(Translator *t, const StageParts *stage, OpList loops) {
  StepList *outside = t->steps;
  for (int i = 0; i < loops.count; i++) {
    int axis = axis_fed_by(t, stage, loops.items[i]);
    bool is_spatial = axis >= 0 && axis < stage->spatial_count;
    enter_loop(t, loop_variable(loops.items[i]), is_spatial ? loop_extent(loops.items[i]) : 1, 1);
  }
  enter_placement(t, stage, stage->spatial_count);
  Register *identities = ARENA_NEW(t->arena, Register, stage->outputs.count);
  for (int i = 0; i < stage->outputs.count; i++) {
    identities[i] = constant_register(t, identity_of(t, stage, i));
    if (!map_get(&t->buffers, stage->outputs.items[i].ptr) && !t->failed)
      t->failed = !op_error(stage->op, "its buffer does not outlive a loop over which it reduces");
  }
  store_outputs(t, stage, identities, 1);
  t->steps = outside;
}

void translate_reduction_starts(Translator *t, MlirOperation op) {
  OpList stages = op_collect(t->arena, op, "loop.stage");
  if (op_is(op, "loop.stage"))
    VEC_PUSH(t->arena, &stages, op);
  for (int i = 0; i < stages.count; i++) {
    if (!op_string(stages.items[i], "reducer") || stage_continues(stages.items[i]))
      continue;
    StageParts stage = parts_of(t, stages.items[i]);
    OpList loops = reduction_loops(t, &stage);
    if (op_same(loops.count ? loops.items[0] : stage.op, op))
      translate_start(t, &stage, loops);
  }
}
