// Makes smaller programs out of an entry point on tensors.
#include "check/checker.h"

#include "dialects/graph/layout.h"
#include "ir/function.h"
#include "passes/partition/placement.h"

#include <string.h>

static const char *scripted_function(MlirOperation op) {
  return op_is(op, "schedule.script") ? op_string(op, "kernel") : NULL;
}

static bool is_plain_tensor(MlirValue value) {
  return mlirTypeIsARankedTensor(value_type(value)) && !type_has_layout(value_type(value));
}

// -1 for a value that no node gives.
static int producer_of(const Dataflow *flow, MlirValue value) {
  MlirOperation definition = value_definition(value);
  const int *position = definition.ptr ? map_get(&flow->positions, definition.ptr) : NULL;
  return position ? *position : -1;
}

bool node_is_observable(const Dataflow *flow, MlirOperation node) {
  for (int i = 0; i < op_result_count(node); i++)
    if (!map_get(&flow->values, op_result(node, i).ptr))
      return false;
  return op_result_count(node) && !op_is(node, "arith.constant");
}

// The nodes that depend on no input, since they are folded, and those whose results have no value.
static bool *find_inseparable(Arena *arena, const Dataflow *flow) {
  bool *is_constant = ARENA_NEW(arena, bool, flow->nodes.count);
  bool *stays = ARENA_NEW(arena, bool, flow->nodes.count);
  for (int i = 0; i < flow->nodes.count; i++) {
    ValueList used = op_captures(arena, flow->nodes.items[i]);
    is_constant[i] = true;
    for (int k = 0; k < used.count; k++) {
      int producer = producer_of(flow, used.items[k]);
      is_constant[i] &= producer >= 0 && is_constant[producer];
    }
    stays[i] = is_constant[i] || !node_is_observable(flow, flow->nodes.items[i]);
  }
  return stays;
}

// `left` has, for each node, one more than the steps that may still be taken from it.
static void reach_producers(Arena *arena, const Dataflow *flow, MlirOperation op, int depth,
                            const bool *stays, int *left) {
  ValueList used = op_captures(arena, op);
  for (int i = 0; i < used.count; i++) {
    int producer = producer_of(flow, used.items[i]);
    if (producer >= 0 && left[producer] < depth + stays[producer])
      left[producer] = depth + stays[producer];
  }
}

void mark_producers(const Dataflow *flow, MlirOperation op, int depth, bool *marks) {
  Arena arena = {0};
  const bool *stays = find_inseparable(&arena, flow);
  int *left = ARENA_NEW(&arena, int, flow->nodes.count);
  reach_producers(&arena, flow, op, depth, stays, left);
  for (int i = flow->nodes.count - 1; i >= 0; i--)
    if (left[i]) {
      marks[i] = true;
      reach_producers(&arena, flow, flow->nodes.items[i], left[i] - 1, stays, left);
    }
  arena_free(&arena);
}

static void mark_called(Arena *arena, const Map *symbols, MlirOperation function, Map *reached) {
  OpList pending = {0};
  VEC_PUSH(arena, &pending, function);
  while (pending.count) {
    function = pending.items[--pending.count];
    if (!function.ptr || map_get(reached, function.ptr))
      continue;
    map_put(arena, reached, function.ptr, function.ptr);
    OpList calls = op_collect(arena, function, "func.call");
    for (int i = 0; i < calls.count; i++)
      VEC_PUSH(arena, &pending, symbols_find(symbols, op_string(calls.items[i], "callee")));
  }
}

// Erases the functions that the entry point does not reach, and their scripts.
static void prune(Arena *arena, MlirOperation entry, bool keeps_own_script) {
  Map symbols = module_symbols(arena, op_parent(entry)), reached = {0};
  mark_called(arena, &symbols, entry, &reached);
  FOR_EACH_OP (op, op_body(op_parent(entry))) {
    MlirOperation function = op_is(op, "func.func") ? op : NO_OP;
    if (scripted_function(op))
      function = symbols_find(&symbols, scripted_function(op));
    bool is_own_script = scripted_function(op) && op_same(function, entry);
    if ((function.ptr && !map_get(&reached, function.ptr)) || (is_own_script && !keeps_own_script))
      mlirOperationDestroy(op);
  }
}

// A copy of the program that is being changed.
typedef struct {
  Subject subject;
  MlirOperation entry;
  OpList nodes;
  Map copies; // by value
} Copy;

static Copy copy_program(Checker *checker, const Dataflow *flow) {
  Copy copy = {
      .subject = {.module = mlirOperationClone(flow->whole->module), .entry = flow->whole->entry}};
  MlirOperation module = copy.subject.module;
  if (op_attribute(module, PLACE_ATTRIBUTE).ptr || op_attribute(module, NO_FALLBACK_ATTRIBUTE).ptr)
    op_set_attribute(module, EXCERPT_ATTRIBUTE, mlirUnitAttrGet(op_context(module)));
  copy.entry = subject_entry(checker, &copy.subject);
  FOR_EACH_OP (op, op_body(copy.entry)) {
    int position = copy.nodes.count;
    if (position == flow->nodes.count)
      break;
    for (int i = 0; i < op_result_count(op); i++)
      value_map_put(checker->arena, &copy.copies, op_result(flow->nodes.items[position], i),
                    op_result(op, i));
    VEC_PUSH(checker->arena, &copy.nodes, op);
  }
  return copy;
}

static void add_value(Arena *arena, const Dataflow *flow, TensorList *list, MlirValue value) {
  VEC_PUSH(arena, list, *(const InterpTensor *)map_get(&flow->values, value.ptr));
}

// Gives the node's results, and returns them in the copy's terms.
static ValueList expect_results(Arena *arena, const Dataflow *flow, Copy *copy,
                                MlirOperation node) {
  ValueList results = {0};
  for (int i = 0; i < op_result_count(node); i++) {
    add_value(arena, flow, &copy->subject.expected, op_result(node, i));
    VEC_PUSH(arena, &results, value_map_get(&copy->copies, op_result(node, i)));
  }
  return results;
}

static void set_results(Copy *copy, ValueList results) {
  mlirOperationSetOperands(op_terminator(copy->entry), results.count, results.items);
}

static Subject finish(Checker *checker, Copy *copy, bool keeps_own_script) {
  op_set_attribute(copy->entry, "arg_attrs", NO_ATTRIBUTE);
  op_set_attribute(copy->entry, "res_attrs", NO_ATTRIBUTE);
  function_update_type(copy->entry);
  prune(checker->arena, copy->entry, keeps_own_script);
  copy->subject.output_types = reference_output_types(checker->arena, copy->entry);
  copy->subject.steps = output_steps(checker->arena, copy->entry);
  return copy->subject;
}

Subject cut_out(Checker *checker, const Dataflow *flow, const bool *marks, MlirOperation node) {
  Arena *arena = checker->arena;
  Copy copy = copy_program(checker, flow);
  set_results(&copy, expect_results(arena, flow, &copy, node));
  TensorList inputs = {0};
  for (int i = 0; i < flow->whole->inputs.count; i++)
    VEC_PUSH(arena, &inputs, flow->whole->inputs.items[i]);
  for (int i = copy.nodes.count - 1; i >= 0; i--) {
    if (marks[i])
      continue;
    for (int k = 0; k < op_result_count(copy.nodes.items[i]); k++) {
      MlirValue result = op_result(copy.nodes.items[i], k);
      if (!value_is_used(result))
        continue;
      mlirValueReplaceAllUsesOfWith(result,
                                    mlirBlockAddArgument(op_body(copy.entry), value_type(result),
                                                         mlirValueGetLocation(result)));
      add_value(arena, flow, &inputs, op_result(flow->nodes.items[i], k));
    }
    mlirOperationDestroy(copy.nodes.items[i]);
  }
  for (int i = 0; i < inputs.count; i++) {
    int position = copy.subject.inputs.count;
    if (value_is_used(op_argument(copy.entry, position)))
      VEC_PUSH(arena, &copy.subject.inputs, inputs.items[i]);
    else
      mlirBlockEraseArgument(op_body(copy.entry), (unsigned)position);
  }
  return finish(checker, &copy, false);
}

Subject cut_open(Checker *checker, const Dataflow *flow, MlirOperation node) {
  Copy copy = copy_program(checker, flow);
  ValueList results = expect_results(checker->arena, flow, &copy, node);
  ValueList own = op_operands(checker->arena, op_terminator(copy.entry));
  for (int i = 0; i < own.count; i++)
    if (value_position(results, own.items[i]) < 0)
      VEC_PUSH(checker->arena, &results, own.items[i]);
  set_results(&copy, results);
  copy.subject.inputs = flow->whole->inputs;
  return finish(checker, &copy, true);
}

Subject cut_callee(Checker *checker, const Dataflow *flow, MlirOperation call) {
  for (int i = 0; i < op_operand_count(call); i++)
    if (!map_get(&flow->values, op_operand(call, i).ptr))
      return (Subject){0};
  Copy copy = copy_program(checker, flow);
  expect_results(checker->arena, flow, &copy, call);
  for (int i = 0; i < op_operand_count(call); i++)
    add_value(checker->arena, flow, &copy.subject.inputs, op_operand(call, i));
  copy.subject.entry = op_string(call, "callee");
  copy.entry = subject_entry(checker, &copy.subject);
  op_set_attribute(copy.entry, "sym_visibility", NO_ATTRIBUTE);
  return finish(checker, &copy, true);
}

// One run of the interpreter, with every tensor as an output.
static bool find_values(Checker *checker, Dataflow *flow) {
  Arena *arena = checker->arena;
  Copy copy = copy_program(checker, flow);
  ValueList originals = {0}, copies = {0};
  for (int i = 0; i < flow->nodes.count; i++)
    for (int k = 0; k < op_result_count(flow->nodes.items[i]); k++)
      if (is_plain_tensor(op_result(flow->nodes.items[i], k))) {
        VEC_PUSH(arena, &originals, op_result(flow->nodes.items[i], k));
        VEC_PUSH(arena, &copies, op_result(copy.nodes.items[i], k));
      }
  set_results(&copy, copies);
  copy.subject.inputs = flow->whole->inputs;
  Subject subject = finish(checker, &copy, false);
  TensorList values;
  bool succeeded = !interpret(checker, subject.module, &subject, &values);
  for (int i = 0; succeeded && i < originals.count; i++)
    map_put(arena, &flow->values, originals.items[i].ptr, &values.items[i]);
  mlirOperationDestroy(subject.module);
  return succeeded;
}

bool dataflow_create(Checker *checker, const Subject *whole, Dataflow *flow) {
  Arena *arena = checker->arena;
  MlirOperation entry = subject_entry(checker, whole);
  *flow = (Dataflow){.whole = whole};
  if (!entry.ptr || !op_operand_count(op_terminator(entry)))
    return false;
  FOR_EACH_OP (op, op_body(entry)) {
    if (!op_next(op).ptr)
      break;
    map_put(arena, &flow->positions, op.ptr, arena_copy(arena, &flow->nodes.count, 1, sizeof(int)));
    VEC_PUSH(arena, &flow->nodes, op);
  }
  for (int i = 0; i < whole->inputs.count; i++)
    map_put(arena, &flow->values, op_argument(entry, i).ptr, &whole->inputs.items[i]);
  FOR_EACH_OP (op, op_body(whole->module))
    flow->is_scripted |= scripted_function(op) && strcmp(scripted_function(op), whole->entry) == 0;
  return find_values(checker, flow);
}
