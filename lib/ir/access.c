#include "ir/access.h"

#include "ir/arith.h"
#include "ir/index_size.h"
#include "support/input_limits.h"

static const char *const map_names[] = {"indices", "guard"};

static MlirAffineMap map_of(MlirOperation op, const char *name) {
  MlirAttribute attribute = op_attribute(op, name);
  return attribute.ptr ? mlirAffineMapAttrGetValue(attribute) : (MlirAffineMap){NULL};
}

static int input_count(MlirOperation op) {
  for (int i = 0; i < COUNT_OF(map_names); i++) {
    MlirAffineMap map = map_of(op, map_names[i]);
    if (map.ptr)
      return (int)mlirAffineMapGetNumInputs(map);
  }
  return 0;
}

bool op_has_access(MlirOperation op) {
  return bridge_op_data(op) && (op_attribute(op, "indices").ptr || op_attribute(op, "guard").ptr);
}

int access_leading_operands(MlirOperation op) { return op_operand_count(op) - input_count(op); }

int access_index_count(MlirOperation op) {
  MlirAffineMap indices = map_of(op, "indices");
  return indices.ptr ? (int)mlirAffineMapGetNumResults(indices) : 0;
}

Access access_of(IndexContext *context, MlirOperation op) {
  int leading = access_leading_operands(op), count = op_operand_count(op) - leading;
  Index *inputs = ARENA_NEW(context->arena, Index, count);
  for (int i = 0; i < count; i++)
    inputs[i] = index_of_value(context, op_operand(op, leading + i));
  MlirAffineMap indices = map_of(op, "indices"), guard = map_of(op, "guard");
  Access access = {0};
  if (indices.ptr)
    access.indices = indices_from_map(context, indices, inputs);
  if (guard.ptr)
    access.guard = indices_from_map(context, guard, inputs);
  return access;
}

void access_set(IndexContext *context, MlirOperation op, Access access) {
  Arena *arena = context->arena;
  IndexList guard = {0};
  for (int i = 0; i < access.guard.count; i++)
    conditions_add(context, &guard, access.guard.items[i]);
  IndexList lists[] = {access.indices, guard};

  AtomList variables = {0};
  for (int list = 0; list < COUNT_OF(lists); list++)
    for (int i = 0; i < lists[list].count; i++)
      index_variables(arena, lists[list].items[i], &variables);
  ValueList operands = op_operands(arena, op);
  operands.count = access_leading_operands(op);
  for (int i = 0; i < variables.count; i++)
    VEC_PUSH(arena, &operands, variables.items[i]->variable);
  mlirOperationSetOperands(op, operands.count, operands.items);

  for (int list = 0; list < COUNT_OF(lists); list++) {
    MlirAffineMap map = indices_to_map(op_context(op), arena, lists[list], variables);
    op_set_attribute(op, map_names[list],
                     lists[list].count ? mlirAffineMapAttrGet(map) : NO_ATTRIBUTE);
  }
}

bool access_verify(MlirOperation op) {
  int count = input_count(op);
  for (int i = 0; i < COUNT_OF(map_names); i++) {
    MlirAffineMap map = map_of(op, map_names[i]);
    if (map.ptr && !affine_map_is_linear(map))
      return op_error(op, "'%s' may multiply and divide only by positive constants", map_names[i]);
    if (map.ptr && (mlirAffineMapGetNumInputs(map) != count || count > op_operand_count(op)))
      return op_error(op, "'%s' must have one input for each index operand", map_names[i]);
  }
  for (int i = access_leading_operands(op); i < op_operand_count(op); i++) {
    if (!mlirTypeIsAIndex(value_type(op_operand(op, i))))
      return op_error(op, "operand %d must be an index", i);
    if (!index_value_is_small(op_operand(op, i)))
      return op_error(op,
                      "has an index that, with each affine.apply written out, passes the limit of "
                      "%d operators or of %d levels",
                      MOST_APPLIED_OPERATORS, DEEPEST_INDEX);
  }
  return true;
}

static bool is_linear_apply(MlirOperation op) {
  return op_is(op, "affine.apply") && affine_map_is_linear(map_of(op, "map"));
}

static void substitute_one(const Builder *builder, MlirOperation op,
                           const Substitution *substitution) {
  Builder b = builder_before(builder, op);
  if (is_linear_apply(op)) {
    Index old = index_of_value(b.indices, op_result(op, 0));
    op_replace(op, ir_index_value(&b, index_substitute(b.indices, old, substitution)));
    return;
  }
  int plain_operands = op_operand_count(op);
  if (op_has_access(op)) {
    plain_operands = access_leading_operands(op);
    Access access = access_of(b.indices, op);
    access_set(b.indices, op,
               (Access){indices_substitute(b.indices, access.indices, substitution),
                        indices_substitute(b.indices, access.guard, substitution)});
  }
  for (int i = 0; i < plain_operands; i++) {
    const Index *replacement = substitution_get(substitution, op_operand(op, i));
    if (replacement)
      mlirOperationSetOperand(op, i, ir_index_value(&b, *replacement));
  }
}

void op_substitute(const Builder *builder, MlirOperation op, const Substitution *substitution) {
  // Users first: they see through affine.apply, and must not be substituted twice.
  OpList inside = op_collect(builder->arena, op, NULL);
  for (int i = inside.count - 1; i >= 0; i--)
    substitute_one(builder, inside.items[i], substitution);
  substitute_one(builder, op, substitution);
}
