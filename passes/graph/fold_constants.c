// --graph-fold-constants evaluates the operators whose operands are all constant.
//
//   %a = arith.constant dense<[1, 2]> : tensor<2xi64>
//   %b = graph.mul %a, %a                ->     %b = arith.constant dense<[1, 4]> : tensor<2xi64>
//
// It runs their te formulas, so that a folded operator and a compiled one cannot disagree. MLIR
// never frees an attribute, so only the ends of a chain become attributes.
#include "interp/effort.h"
#include "interp/graph_chain.h"
#include "ir/constant.h"
#include "ops/ops.h"
#include "passes/graph/settle_checks.h"
#include "passes/passes.h"
#include "support/integer.h"

// A result may be somewhat larger than the data that it stems from, but not as a broadcast is.
enum { MAX_GROWTH = 4, FREE_ELEMENTS = 4096 };

typedef struct {
  Arena *arena;
  int64_t max_elements;
  Map sources; // for each value of the chain, the int64_t count of the elements that it stems from
  OpList chain;
  Effort effort;
} Folder;

// -1 for a value that is not constant.
static int64_t source_elements(const Folder *folder, MlirValue value) {
  const int64_t *known = map_get(&folder->sources, value.ptr);
  if (known)
    return *known;
  MlirAttribute elements = constant_of(value);
  if (!elements.ptr || type_has_layout(value_type(value)))
    return -1;
  return constant_is_splat(elements) ? 1 : shape_elements(value_shape(value));
}

static bool admit(Folder *folder, MlirOperation op) {
  int64_t sources = 0;
  for (int i = 0; i < op_operand_count(op); i++) {
    int64_t count = source_elements(folder, op_operand(op, i));
    if (count < 0)
      return false;
    sources = min_i64(sources + count, MAX_ELEMENTS);
  }
  MlirValue result = op_result(op, 0);
  int64_t elements = shape_elements(value_shape(result));
  if (type_has_layout(value_type(result)) || elements > folder->max_elements ||
      elements > (MAX_GROWTH * sources) + FREE_ELEMENTS ||
      !effort_admit_operator(&folder->effort, op))
    return false;
  sources = min_i64(sources, elements);
  map_put(folder->arena, &folder->sources, result.ptr,
          arena_copy(folder->arena, &sources, 1, sizeof sources));
  return true;
}

// A group is folded whole or not at all.
static void extend_chain(Folder *folder, const Builder *builder, MlirOperation op) {
  OpList members = group_members(folder->arena, op);
  int admitted = 0;
  while (admitted < members.count && admit(folder, members.items[admitted]))
    admitted++;
  for (int i = 0; i < admitted; i++) {
    if (admitted == members.count)
      VEC_PUSH(folder->arena, &folder->chain, members.items[i]);
    else
      map_put(folder->arena, &folder->sources, op_result(members.items[i], 0).ptr, NULL);
  }
  if (op_is_group(op) && admitted == members.count)
    group_dissolve(builder, op);
}

static bool is_chain_end(const Folder *folder, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!graph_op(user) || !map_get(&folder->sources, op_result(user, 0).ptr))
      return true;
  }
  return false;
}

static bool fold_function(Builder *builder, MlirOperation function, void *max_elements) {
  Arena *arena = builder->arena;
  Folder folder = {
      .arena = arena, .max_elements = *(int64_t *)max_elements, .effort = {.arena = arena}};
  FOR_EACH_OP (op, op_body(function))
    extend_chain(&folder, builder, op);
  if (!folder.chain.count)
    return true;
  ValueList ends = {0};
  for (int i = 0; i < folder.chain.count; i++)
    if (is_chain_end(&folder, op_result(folder.chain.items[i], 0)))
      VEC_PUSH(arena, &ends, op_result(folder.chain.items[i], 0));
  InterpTensor *results = ARENA_NEW(arena, InterpTensor, ends.count);
  if (!interp_graph_chain(folder.chain, ends, results))
    return false;
  for (int i = 0; i < ends.count; i++) {
    Builder b = builder_before(builder, value_definition(ends.items[i]));
    mlirValueReplaceAllUsesOfWith(
        ends.items[i], ir_tensor_constant(&b, interp_into_attribute(results[i], "folded")));
  }
  for (int i = folder.chain.count - 1; i >= 0; i--)
    erase_with_constants(arena, folder.chain.items[i]);
  return true;
}

static bool run(PassRun *run) {
  int64_t max_elements = MAX_ELEMENTS;
  if (*pass_option(run, "max-elements") && !pass_option_int(run, "max-elements", &max_elements))
    return false;
  return pass_each_function(run, fold_function, &max_elements) && settle_constant_checks(run);
}

const PassDef graph_fold_constants_pass = {
    .name = "graph-fold-constants",
    .summary = "Replaces the operators whose operands are all constant by their values, unless "
               "those have a layout or are much larger than the data that they stem from.",
    PASS_OPTIONS(
        {"max-elements", "The size of the largest result to fold; unlimited by default.", NULL}),
    .run = run,
};
