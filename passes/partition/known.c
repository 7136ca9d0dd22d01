#include "passes/partition/known.h"

#include "dialects/graph/graph.h"
#include "interp/graph_chain.h"
#include "ir/constant.h"
#include "support/integer.h"

enum { MAX_EXPRESSION_DEPTH = 64 };

// Lists the operators that lead to `value`, each after those that it uses.
static bool collect(Arena *arena, MlirValue value, int depth, Map *seen, OpList *chain) {
  MlirOperation op = value_definition(value);
  if (type_has_layout(value_type(value)))
    return false;
  if (constant_of(value).ptr || map_get(seen, value.ptr))
    return true;
  if (!graph_op(op) || depth == MAX_EXPRESSION_DEPTH)
    return false;
  for (int i = 0; i < op_operand_count(op); i++)
    if (!collect(arena, op_operand(op, i), depth + 1, seen, chain))
      return false;
  map_put(arena, seen, value.ptr, seen);
  VEC_PUSH(arena, chain, op);
  return true;
}

bool value_is_known(MlirValue value) {
  Arena arena = {0};
  bool is_known = collect(&arena, value, 0, &(Map){0}, &(OpList){0});
  arena_free(&arena);
  return is_known;
}

bool known_read(Arena *arena, MlirValue value, Known *known) {
  MlirType element = element_of(value_type(value));
  *known = (Known){.count = shape_elements(value_shape(value)),
                   .is_wide = element_bytes(element) == 4,
                   .is_long = element_bytes(element) == 8,
                   .is_unsigned = type_is_unsigned(element)};
  MlirAttribute elements = constant_of(value);
  if (elements.ptr) {
    MlirStringRef bytes = {0};
    bool succeeded = constant_bytes(arena, elements, op_location(value_owner(value)), &bytes);
    known->bytes = bytes.data;
    if (constant_is_splat(elements))
      known->count = 1;
    return succeeded;
  }
  OpList chain = {0};
  collect(arena, value, 0, &(Map){0}, &chain);
  InterpTensor result;
  if (!interp_graph_chain(chain, (ValueList){&value, 1, 1}, &result))
    return false;
  known->bytes = arena_copy(arena, result.data, (size_t)shaped_type_bytes(result.type), 1);
  interp_free(result);
  return true;
}

Extremes known_extremes(const Known *known) {
  Extremes extremes = {INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < known->count; i++) {
    extremes.least = min_i64(extremes.least, known_at(known, i));
    extremes.most = max_i64(extremes.most, known_at(known, i));
  }
  return extremes;
}
