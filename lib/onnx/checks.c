#include "onnx/checks.h"

#include "ir/constant.h"
#include "onnx/compose.h"
#include "runtime/artifact_format.h"

#include <inttypes.h>

enum { MOST_ELEMENTS_CHECKED_AT_ONCE = 1 << 20 };

// True when nothing is left to check at run time.
static bool check_constant(OnnxNode *node, MlirValue values, int64_t min, int64_t max,
                           const char *rule) {
  if (!constant_of(values).ptr ||
      shape_elements(value_shape(values)) > MOST_ELEMENTS_CHECKED_AT_ONCE)
    return false;
  if (type_is_unsigned(value_element(values)) && min < 0)
    min = 0;
  // Any number of nodes may check one large constant.
  Arena scratch = {0};
  IntList list = constant_ints_in(&scratch, node, values);
  int at = 0;
  while (at < list.count && list.items[at] >= min && list.items[at] <= max)
    at++;
  if (at < list.count && !node->importer->open_conditions)
    onnx_fail(node, "%s, but is %" PRId64, rule, list.items[at]);
  arena_free(&scratch);
  return at == list.count || node->failed;
}

static void add_check(OnnxNode *node, MlirValue status, const char *rule) {
  if (!node->failed)
    VEC_PUSH(node->arena, &node->importer->checks,
             (RunTimeCheck){status, arena_printf(node->arena, "node '%s': %s", node->label, rule)});
}

void emit_check(OnnxNode *node, MlirValue values, int64_t min, int64_t max, const char *role) {
  if (node->failed || !shape_elements(value_shape(values)))
    return;
  Arena *arena = node->arena;
  const char *rule =
      min > max
          ? arena_printf(arena, "its %s must lie in a dimension that is empty", role)
          : arena_printf(arena, "its %s must be from %" PRId64 " to %" PRId64, role, min, max);
  if (check_constant(node, values, min, max, rule))
    return;
  MlirValue status = EMIT(node, "graph.check", OPERANDS(values),
                          ATTRIBUTES({"min", int_attribute(node->b.context, min)},
                                     {"max", int_attribute(node->b.context, max)}));
  add_check(node, status, rule);
}

void emit_requirement(OnnxNode *node, MlirValue holds, MlirValue values, const char *rule) {
  MlirContext context = node->b.context;
  MlirValue zero = emit_number(node, values, 0);
  MlirValue for_zero = emit_constant(node, tensor_type((Shape){0}, mlirIntegerTypeGet(context, 64)),
                                     &(int64_t){ARTIFACT_STATUS_OF_ZERO});
  MlirValue faults =
      emit_select(node, emit_binary(node, "graph.equal", values, zero), for_zero, values);
  // Each is a status already, which a check for 0 passes on as it is.
  MlirValue status =
      EMIT(node, "graph.check", OPERANDS(emit_select(node, holds, zero, faults)),
           ATTRIBUTES({"min", int_attribute(context, 0)}, {"max", int_attribute(context, 0)}));
  add_check(node, status, rule);
}

void condition_checks(OnnxNode *node, int first, MlirValue condition) {
  for (int i = first; !node->failed && i < node->importer->checks.count; i++) {
    MlirValue *status = &node->importer->checks.items[i].status;
    MlirValue holds = emit_reshape(node, condition, (Shape){0});
    *status = EMIT(node, "graph.where", OPERANDS(holds, *status, emit_number(node, *status, 0)));
  }
}
