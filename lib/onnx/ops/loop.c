// Scan and Loop.
#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/input_flags.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"
#include "onnx/tensor_data.h"
#include "support/input_limits.h"

#include <inttypes.h>

// A greater trip count than a scan's stands for none, as in a `while` loop.
enum { MOST_SCANNED_STEPS = 1 << 24 };

// Unlike ANY_NUMBER, this lets the first ones be omitted.
enum { MOST_INPUTS = ANY_NUMBER - 1 };

static ValueList given_inputs(OnnxNode *node, int first) {
  ValueList values = {0};
  for (int i = first; i < node->inputs.count; i++) {
    if (!node->inputs.items[i].ptr)
      onnx_fail(node, "input %d is missing", i);
    VEC_PUSH(node->arena, &values, node->inputs.items[i]);
  }
  return values;
}

static ValueList with_values(Arena *arena, ValueList list, ValueList from, int first, int end) {
  for (int i = first; i < end; i++)
    VEC_PUSH(arena, &list, from.items[i]);
  return list;
}

static int body_output_count(const OnnxNode *node) {
  return (int)onnx_attribute(node, "body")->g->n_output;
}

static MlirValue give_outputs(OnnxNode *node, ValueList results) {
  if (node->proto->n_output > (size_t)results.count)
    onnx_fail(node, "it has %zu outputs, but its body gives %d", node->proto->n_output,
              results.count);
  for (int i = 0; !node->failed && i < results.count; i++)
    onnx_set_output(node, i, results.items[i]);
  return node->outputs[0];
}

// Imports the body for a step that counts only where `is_live` holds, which may be null.
static ValueList import_step(OnnxNode *node, ValueList arguments, int64_t steps,
                             MlirValue is_live) {
  Importer *importer = node->importer;
  int first = importer->checks.count;
  bool may_not_run = is_live.ptr || !steps;
  importer->open_conditions += may_not_run;
  ValueList results = import_subgraph(node, "body", arguments, body_output_count(node));
  importer->open_conditions -= may_not_run;
  require_plain_results(node, results);
  if (is_live.ptr)
    condition_checks(node, first, is_live);
  return results;
}

// A value of another type is left for scan_finish to refuse.
static MlirValue kept_unless(OnnxNode *node, MlirValue is_live, MlirValue next, MlirValue old) {
  return !node->failed && is_live.ptr && mlirTypeEqual(value_type(next), value_type(old))
             ? emit_select(node, is_live, next, old)
             : next;
}

//===--- Scan ---===//

// One value for each scanned input or output.
static IntList scan_list(OnnxNode *node, const char *name, int count) {
  IntList given = onnx_ints(node, name);
  if (given.count && given.count != count)
    onnx_fail(node, "%s must have %d values, not %d", name, count, given.count);
  return given.count == count ? given : int_repeated(node->arena, 0, count);
}

static int scanned_state_count(OnnxNode *node, ValueList inputs) {
  int64_t sequences = onnx_int(node, "num_scan_inputs", 0);
  if (sequences < 1 || sequences > inputs.count)
    onnx_fail(node, "num_scan_inputs must be from 1 to %d, not %" PRId64, inputs.count, sequences);
  else if (body_output_count(node) < inputs.count - sequences)
    onnx_fail(node, "its body has fewer outputs than states");
  return node->failed ? 0 : inputs.count - (int)sequences;
}

static int64_t shared_length(OnnxNode *node, ValueList values, const char *role) {
  int64_t length = shape_or_scalar(values.items[0]).dims[0];
  for (int i = 0; i < values.count; i++) {
    Shape shape = shape_or_scalar(values.items[i]);
    if (!shape.rank || shape.dims[0] != length)
      onnx_fail(node, "its inputs must have one %s, but there are %s and %s", role,
                shape_text(node->arena, shape_or_scalar(values.items[0])),
                shape_text(node->arena, shape));
  }
  return length;
}

// Along dimension 0. Beyond `length`, which may be null, the states stay and the outputs are zero.
static ValueList scan_forwards(OnnxNode *node, ValueList inputs, int states, MlirValue length) {
  Arena *arena = node->arena;
  OpenScan scan = {.initial = with_values(arena, (ValueList){0}, inputs, 0, states),
                   .sequences = with_values(arena, (ValueList){0}, inputs, states, inputs.count)};
  scan.steps = shared_length(node, scan.sequences, "sequence length");
  if (length.ptr)
    VEC_PUSH(arena, &scan.sequences,
             emit_binary(node, "graph.less", emit_positions(node, scan.steps), length));
  scan_begin(node, &scan);
  int sequences = inputs.count - states;
  MlirValue is_live = length.ptr ? scan.slices.items[sequences] : NO_VALUE;
  ValueList arguments = with_values(arena, (ValueList){0}, scan.states, 0, states);
  ValueList next = import_step(node, with_values(arena, arguments, scan.slices, 0, sequences),
                               scan.steps, is_live);
  for (int i = 0; is_live.ptr && i < next.count; i++)
    next.items[i] = kept_unless(
        node, is_live, next.items[i],
        i < states ? scan.states.items[i]
                   : emit_filled(node, next.items[i], shape_or_scalar(next.items[i]), 0));
  return scan_finish(node, &scan, next);
}

static MlirValue import_scan(OnnxNode *node) {
  ValueList inputs = given_inputs(node, 0);
  int states = scanned_state_count(node, inputs);
  if (node->failed)
    return NO_VALUE;
  IntList axes = scan_list(node, "scan_input_axes", inputs.count - states);
  IntList directions = scan_list(node, "scan_input_directions", inputs.count - states);
  for (int i = 0; i < axes.count; i++) {
    MlirValue *x = &inputs.items[states + i];
    *x = emit_moved_axis(node, *x, onnx_axis(node, axes.items[i], shape_or_scalar(*x).rank), 0);
    *x = directions.items[i] ? emit_reversed(node, *x, 0) : *x;
  }
  ValueList results = scan_forwards(node, inputs, states, NO_VALUE);
  axes = scan_list(node, "scan_output_axes", results.count - states);
  directions = scan_list(node, "scan_output_directions", results.count - states);
  for (int i = 0; i < axes.count; i++) {
    MlirValue *y = &results.items[states + i];
    *y = directions.items[i] ? emit_reversed(node, *y, 0) : *y;
    *y = emit_moved_axis(node, *y, 0, onnx_axis(node, axes.items[i], shape_or_scalar(*y).rank));
  }
  return give_outputs(node, results);
}

// The first `length` rows in reverse, and then rows that do not count.
static MlirValue reversed_prefix(OnnxNode *node, MlirValue x, MlirValue length) {
  if (!length.ptr)
    return emit_reversed(node, x, 0);
  MlirValue last = emit_with_number(node, "graph.sub", length, 1);
  MlirValue rows = emit_sub(node, last, emit_positions(node, shape_or_scalar(x).dims[0]));
  return emit_binary(node, "graph.gather", x, rows);
}

// In opset 8 everything has a batch dimension first, which an outer scan runs over.
static MlirValue import_batched_scan(OnnxNode *node) {
  ValueList inputs = given_inputs(node, 1);
  int states = scanned_state_count(node, inputs);
  if (node->failed)
    return NO_VALUE;
  OpenScan batch = {.steps = shared_length(node, inputs, "batch size"), .sequences = inputs};
  MlirValue lengths = onnx_input(node, 0);
  require_sizes(node, lengths, SIZES(batch.steps), "sequence_lens");
  if (lengths.ptr) {
    emit_check(node, lengths, 0, value_shape(inputs.items[states]).dims[1], "sequence length");
    VEC_PUSH(node->arena, &batch.sequences, emit_as_int64(node, lengths));
  }
  scan_begin(node, &batch);
  MlirValue length = lengths.ptr ? batch.slices.items[--batch.slices.count] : NO_VALUE;
  IntList directions = scan_list(node, "directions", inputs.count - states);
  for (int i = 0; i < directions.count; i++)
    if (directions.items[i])
      batch.slices.items[states + i] =
          reversed_prefix(node, batch.slices.items[states + i], length);
  ValueList results = scan_forwards(node, batch.slices, states, length);
  return give_outputs(node, scan_finish(node, &batch, results));
}

//===--- Loop ---===//

typedef struct {
  OnnxNode *node;
  int64_t limit;       // the trip count
  MlirValue condition; // a scalar; null when the loop has none, and so ignores its body's
  ValueList initial;
  int stacked_count;
} Loop;

static bool condition_holds(OnnxNode *node, MlirValue condition, const char *role) {
  MlirValue constant = onnx_constant(node, condition, role);
  IntList values = constant.ptr ? constant_ints(node, constant) : (IntList){0};
  return values.count && values.items[0];
}

static MlirValue emit_true(OnnxNode *node) {
  return emit_constant(node, tensor_type((Shape){0}, mlirIntegerTypeGet(node->b.context, 1)),
                       &(bool){true});
}

static MlirValue emit_step_number(OnnxNode *node, int64_t step) {
  return emit_constant(node, tensor_type((Shape){0}, mlirIntegerTypeGet(node->b.context, 64)),
                       &step);
}

// Some exporters declare the step and the condition as vectors of one element.
static MlirValue as_declared(OnnxNode *node, size_t position, MlirValue scalar) {
  const GraphProto *body = onnx_attribute(node, "body")->g;
  const Onnx__TensorShapeProto *shape =
      position < body->n_input ? declared_shape(body->input[position]) : NULL;
  return shape && shape->n_dim == 1 ? emit_reshape(node, scalar, SIZES(1)) : scalar;
}

// The condition comes first, as a scalar. In a step that counts, the one before it has held.
static ValueList loop_step(const Loop *loop, MlirValue step, ValueList carried, MlirValue is_live) {
  OnnxNode *node = loop->node;
  ValueList arguments = {0};
  VEC_PUSH(node->arena, &arguments, as_declared(node, 0, step));
  VEC_PUSH(node->arena, &arguments, as_declared(node, 1, emit_true(node)));
  arguments = with_values(node->arena, arguments, carried, 0, loop->initial.count);
  ValueList results = import_step(node, arguments, loop->limit, is_live);
  require_one_bool(node, results.items[0], "body's condition");
  results.items[0] = emit_reshape(node, results.items[0], (Shape){0});
  return results;
}

#define EARLY_END "condition, which decides the length of its scan outputs,"

// Two further states count the steps, and say whether the loop is still running.
static ValueList scan_loop(const Loop *loop) {
  OnnxNode *node = loop->node;
  Arena *arena = node->arena;
  int carried = loop->initial.count;
  bool may_end = loop->condition.ptr && !loop->stacked_count;
  OpenScan scan = {.steps = loop->limit,
                   .initial = with_values(arena, (ValueList){0}, loop->initial, 0, carried)};
  VEC_PUSH(arena, &scan.initial, emit_step_number(node, 0));
  if (may_end)
    VEC_PUSH(arena, &scan.initial, loop->condition);
  scan_begin(node, &scan);
  MlirValue step = scan.states.items[carried];
  MlirValue is_live = may_end ? scan.states.items[carried + 1] : NO_VALUE;
  ValueList given = loop_step(loop, step, scan.states, is_live), next = {0};
  if (loop->condition.ptr && !may_end && loop->limit > 1 && !node->failed &&
      !condition_holds(node, given.items[0], EARLY_END))
    onnx_fail(node, "its body always ends the loop");
  for (int i = 0; i < carried; i++)
    VEC_PUSH(arena, &next, kept_unless(node, is_live, given.items[1 + i], scan.states.items[i]));
  VEC_PUSH(arena, &next, emit_with_number(node, "graph.add", step, 1));
  if (may_end)
    VEC_PUSH(arena, &next, emit_binary(node, "graph.and", is_live, given.items[0]));
  ValueList all =
      scan_finish(node, &scan, with_values(arena, next, given, 1 + carried, given.count));
  ValueList results = with_values(arena, (ValueList){0}, all, 0, carried);
  return with_values(arena, results, all, scan.initial.count, all.count);
}

static MlirValue stack_of(OnnxNode *node, ValueList rows) {
  for (int i = 0; i < rows.count; i++)
    rows.items[i] = emit_with_axis(node, rows.items[i], 0);
  return EMIT(node, "graph.concat", OPERAND_LIST(rows),
              ATTRIBUTES({"axis", int_attribute(node->b.context, 0)}));
}

static ValueList unroll_loop(const Loop *loop) {
  OnnxNode *node = loop->node;
  const char *role = loop->stacked_count ? EARLY_END
                     : loop->limit > MOST_SCANNED_STEPS
                         ? "condition, since it has no trip count of at most 2^24,"
                         : "condition, since the shapes in its body change,";
  ValueList carried = loop->initial;
  ValueList *stacks = ARENA_NEW(node->arena, ValueList, loop->stacked_count);
  MlirValue condition = loop->condition;
  for (int64_t step = 0; step < loop->limit && !node->failed; step++) {
    if (condition.ptr && !condition_holds(node, condition, role))
      break;
    if (step == MOST_UNROLLED_STEPS)
      onnx_fail(node, "it must be unrolled, and has more than %d steps", MOST_UNROLLED_STEPS);
    ValueList given = loop_step(loop, emit_step_number(node, step), carried, NO_VALUE);
    condition = condition.ptr ? given.items[0] : condition;
    carried = with_values(node->arena, (ValueList){0}, given, 1, 1 + carried.count);
    for (int i = 0; i < loop->stacked_count; i++)
      VEC_PUSH(node->arena, &stacks[i], given.items[1 + carried.count + i]);
  }
  for (int i = 0; i < loop->stacked_count; i++)
    VEC_PUSH(node->arena, &carried, stack_of(node, stacks[i]));
  return carried;
}

static int64_t trip_count(OnnxNode *node) {
  MlirValue count = onnx_input(node, 0);
  if (!count.ptr)
    return INT64_MAX;
  if (shape_elements(value_shape(count)) != 1)
    onnx_fail(node, "its trip count must be one integer, not %s",
              onnx_type_text(node->arena, value_type(count)));
  IntList values = onnx_input_ints(node, 0, "trip count");
  return values.count && values.items[0] > 0 ? values.items[0] : 0;
}

static MlirValue import_loop(OnnxNode *node) {
  Loop loop = {node, trip_count(node), onnx_input(node, 1), .initial = given_inputs(node, 2)};
  loop.stacked_count = body_output_count(node) - 1 - loop.initial.count;
  if (loop.stacked_count < 0)
    onnx_fail(node, "its body must give a condition and %d carried values", loop.initial.count);
  if (!onnx_input(node, 0).ptr && !loop.condition.ptr)
    onnx_fail(node, "it has neither a trip count nor a condition, and would never end");
  require_one_bool(node, loop.condition, "condition");
  if (loop.condition.ptr && (loop.stacked_count > 0 || onnx_is_known(node, loop.condition)) &&
      !condition_holds(node, loop.condition, EARLY_END))
    loop.limit = 0;
  if (node->failed)
    return NO_VALUE;
  if (loop.condition.ptr)
    loop.condition = emit_reshape(node, loop.condition, (Shape){0});
  if (!loop.limit)
    return give_outputs(node, loop.stacked_count ? scan_loop(&loop) : loop.initial);
  if (loop.limit <= MOST_SCANNED_STEPS) {
    if (loop.limit > MOST_UNROLLED_STEPS && !loop.condition.ptr)
      return give_outputs(node, scan_loop(&loop));
    Trial trial = trial_begin(node);
    ValueList results = scan_loop(&loop);
    if (trial_end(node, trial))
      return give_outputs(node, results);
  }
  return give_outputs(node, unroll_loop(&loop));
}

#define BODY {"body", ONNX_GRAPH, .required = true}
#define SCAN_RULES                                                                                 \
  BODY, { "num_scan_inputs", ONNX_INT, .required = true }

const OnnxOperator onnx_loop_operators[] = {
    {"Loop", 0, MOST_INPUTS, .import = import_loop, .further_outputs = ANY_NUMBER, ACCEPTS(BODY)},
    {"Scan", 0, MOST_INPUTS, .import = import_batched_scan, .further_outputs = ANY_NUMBER,
     ACCEPTS(SCAN_RULES, {"directions", .kind = ONNX_INTS})},
    {"Scan", 1, ANY_NUMBER, .import = import_scan, .further_outputs = ANY_NUMBER, .since = 9,
     ACCEPTS(SCAN_RULES, {"scan_input_axes", .kind = ONNX_INTS},
             {"scan_input_directions", .kind = ONNX_INTS}, {"scan_output_axes", .kind = ONNX_INTS},
             {"scan_output_directions", .kind = ONNX_INTS})},
    {0},
};
