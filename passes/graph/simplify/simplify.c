// --graph-simplify removes the operators that exporters leave and that change no value.
//
//   %a = graph.transpose %x {perm = [0, 2, 3, 1]}
//   %b = graph.relu %a
//   %c = graph.relu %a                              ->     %b = graph.relu %x
//   %d = graph.add %b, %c                                  %d = graph.add %b, %b
//   %e = graph.transpose %d {perm = [0, 3, 1, 2]}
//
// It uses no law of arithmetic, so at most the order of a reduction changes.
#include "passes/graph/simplify/simplify.h"

#include "ir/constant.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"

// One region's gain may give its neighbours another.
enum { MAX_ROUNDS = 4 };

bool is_plain_operator(MlirOperation op) {
  if (!graph_op(op) || type_has_layout(value_type(op_result(op, 0))))
    return false;
  for (int i = 0; i < op_operand_count(op); i++)
    if (type_has_layout(value_type(op_operand(op, i))))
      return false;
  return !op_attribute(op, DEVICE_ATTRIBUTE).ptr;
}

static bool has_only(Arena *arena, MlirOperation op, const char *attribute, int64_t value) {
  IntList values = attribute_ints(arena, op_attribute(op, attribute));
  for (int i = 0; i < values.count; i++)
    if (values.items[i] != value)
      return false;
  return true;
}

static bool gives_its_operand(Arena *arena, MlirOperation op) {
  if (!mlirTypeEqual(value_type(op_operand(op, 0)), value_type(op_result(op, 0))))
    return false;
  return op_is(op, "graph.cast") || op_is(op, "graph.broadcast") || op_is(op, "graph.concat") ||
         (op_is(op, "graph.slice") && has_only(arena, op, "steps", 1)) ||
         (op_is(op, "graph.pad") && has_only(arena, op, "pads", 0));
}

// Null when there is none.
static MlirValue simpler_value(Builder *builder, MlirOperation op) {
  if (!is_plain_operator(op))
    return NO_VALUE;
  Builder b = builder_before(builder, op);
  if (op_rearranges(op))
    return shorten_chain(&b, op);
  return gives_its_operand(b.arena, op) ? op_operand(op, 0) : NO_VALUE;
}

typedef struct {
  MlirOperation op;
  VEC(MlirLocation) locations; // its own, and of those that it has replaced
} Original;

typedef struct {
  Map by_key;
  VEC(Original *) all; // in the function's order
} Originals;

// Replaces the op by an earlier one that is the same, or enters it in `known`.
static void merge_with_known(Arena *arena, Originals *known, MlirOperation op) {
  VEC(const void *) key = {0};
  VEC_PUSH(arena, &key, mlirOperationGetName(op).ptr);
  VEC_PUSH(arena, &key, op_attribute_dictionary(arena, op).ptr);
  VEC_PUSH(arena, &key, value_type(op_result(op, 0)).ptr);
  for (int i = 0; i < op_operand_count(op); i++)
    VEC_PUSH(arena, &key, op_operand(op, i).ptr);
  size_t length = (size_t)key.count * sizeof *key.items;
  Original *earlier = map_get_bytes(&known->by_key, (const void *)key.items, length);
  if (!earlier) {
    earlier = ARENA_NEW(arena, Original, 1);
    earlier->op = op;
    map_put_bytes(arena, &known->by_key, (const void *)key.items, length, earlier);
    VEC_PUSH(arena, &known->all, earlier);
  }
  VEC_PUSH(arena, &earlier->locations, op_location(op));
  if (!op_same(earlier->op, op))
    op_replace(op, op_result(earlier->op, 0));
}

static bool is_mergeable(MlirOperation op) {
  return graph_op(op) || (op_is(op, "arith.constant") && constant_of(op_result(op, 0)).ptr);
}

static void simplify_operators(Builder *b, MlirOperation function) {
  Originals known = {0};
  FOR_EACH_OP (op, op_body(function)) {
    if (!is_mergeable(op))
      continue;
    MlirValue simpler = simpler_value(b, op);
    if (!simpler.ptr) {
      merge_with_known(b->arena, &known, op);
      continue;
    }
    bool is_new = !value_is_used(simpler);
    op_replace(op, simpler);
    if (is_new)
      merge_with_known(b->arena, &known, value_definition(simpler));
  }
  for (int i = known.all.count - 1; i >= 0; i--) {
    const Original *kept = known.all.items[i];
    if (!op_is_used(kept->op))
      mlirOperationDestroy(kept->op);
    else if (graph_op(kept->op) && kept->locations.count > 1)
      mlirOperationSetLocation(kept->op, mlirLocationFusedGet(b->context, kept->locations.count,
                                                              kept->locations.items, NO_ATTRIBUTE));
  }
}

static bool simplify_function(Builder *b, MlirOperation function, void *pinned) {
  // A script may name any of its stages.
  if (map_get_string(pinned, function_name(function)))
    return true;
  simplify_operators(b, function);
  bool has_changed = true;
  for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
    has_changed = false;
    for (Rearrangement kind = REARRANGE_BY_TRANSPOSE; kind <= REARRANGE_BY_RESHAPE; kind++) {
      if (!rearrange_regions(b, function, kind))
        continue;
      simplify_operators(b, function);
      has_changed = true;
    }
  }
  return true;
}

static bool run(PassRun *run) {
  Map pinned = pinned_symbols(run->arena, run->module);
  return pass_each_function(run, simplify_function, &pinned);
}

const PassDef graph_simplify_pass = {
    .name = "graph-simplify",
    .summary = "Merges equal operators, removes those that give their operand, and cancels "
               "transposes and reshapes, also across the operators that are indifferent to them.",
    .run = run,
};
