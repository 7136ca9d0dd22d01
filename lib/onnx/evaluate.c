// Values that decide shapes. The operators behind one are evaluated when it is asked for, each
// once.
#include "interp/graph_chain.h"
#include "ir/constant.h"
#include "onnx/node.h"
#include "onnx/tensor_data.h"
#include "support/shell.h"

#include <string.h>

// More than any list of sizes or axes, or the parts of a Split.
enum { MAX_LIST_LENGTH = 1 << 20 };

static bool is_known(const Importer *importer, MlirValue value) {
  return constant_of(value_map_get(&importer->evaluated, value)).ptr != NULL;
}

static Argument *argument_of(const Importer *importer, MlirValue value) {
  return &importer->arguments.items[mlirBlockArgumentGetArgNumber(value)];
}

static bool comes_from_scan(MlirValue value) { return op_is(value_owner(value), "graph.scan"); }

// The unknown values that `root` depends on, each after its operands, with `root` last. It does not
// look behind those in `ends`.
static ValueList unknown_values(const Importer *importer, Arena *arena, MlirValue root,
                                const Map *ends) {
  typedef struct {
    MlirValue value;
    int next_operand;
  } Visit;
  VEC(Visit) path = {0};
  ValueList order = {0};
  Map seen = {0};
  if (!is_known(importer, root))
    VEC_PUSH(arena, &path, (Visit){.value = root});
  while (path.count) {
    Visit *visit = &path.items[path.count - 1];
    MlirOperation op = value_definition(visit->value);
    if (!op.ptr || visit->next_operand == op_operand_count(op) || map_get(ends, visit->value.ptr)) {
      VEC_PUSH(arena, &order, visit->value);
      path.count--;
      continue;
    }
    MlirValue operand = op_operand(op, visit->next_operand++);
    if (is_known(importer, operand) || map_get(&seen, operand.ptr))
      continue;
    value_map_put(arena, &seen, operand, operand);
    VEC_PUSH(arena, &path, (Visit){.value = operand});
  }
  return order;
}

static void refuse_run_time_inputs(OnnxNode *node, ValueList values, const char *role) {
  Text names = {.arena = node->arena}, flags = {.arena = node->arena};
  bool follows_failure = false;
  for (int i = 0; i < values.count; i++) {
    if (comes_from_scan(values.items[i])) {
      onnx_fail(node, "its %s must be known at compile time, not computed by the steps of a loop",
                role);
      return;
    }
    if (value_definition(values.items[i]).ptr)
      continue;
    const Argument *argument = argument_of(node->importer, values.items[i]);
    follows_failure |= argument->is_stand_in;
    if (argument->is_stand_in || argument->default_value.ptr)
      continue;
    text_printf(&names, "%s'%s'", names.length ? " and " : "", argument->tensor->name);
    const char *value = arena_printf(node->arena, "%s=FILE", argument->tensor->name);
    text_printf(&flags, " %s", shell_option(node->arena, "const", value));
  }
  if (names.length)
    onnx_report(
        node,
        "its %s must be known at compile time, not computed from the input %s; fix the value "
        "with%s",
        role, text_string(&names), text_string(&flags));
  node->failed |= follows_failure;
}

static void evaluate_one(OnnxNode *node, MlirValue value, const char *role) {
  Importer *importer = node->importer;
  MlirOperation op = value_definition(value);
  MlirAttribute elements = NO_ATTRIBUTE;
  if (op.ptr) {
    op_remap_operands(op, &importer->evaluated);
    if (!effort_admit_operator(&importer->effort, op)) {
      onnx_fail(node, "its %s cannot be evaluated: %s", role, EFFORT_EXCESS);
      return;
    }
    InterpTensor result;
    if (interp_graph_chain((OpList){.items = &op, .count = 1},
                           (ValueList){.items = &value, .count = 1}, &result))
      elements = interp_into_attribute(result, "folded");
    if (elements.ptr)
      effort_note_result(&importer->effort, elements);
  } else {
    importer->run_time_values = (Map){0};
    argument_of(importer, value)->is_fixed = true;
    elements = argument_of(importer, value)->default_value;
  }
  if (!elements.ptr) {
    onnx_fail(node, "its %s cannot be evaluated at compile time", role);
    return;
  }
  Builder b = op.ptr ? builder_before(&node->b, op)
                     : builder_at_start(&node->b, op_body(importer->function));
  value_map_put(importer->arena, &importer->evaluated, value, ir_tensor_constant(&b, elements));
}

// No flag could fix such a value, short of fixing the data.
static bool refuse_true_sizes(OnnxNode *node, ValueList values, const char *role) {
  for (int i = 0; i < values.count; i++) {
    const char *origin = map_get(&node->importer->size_origins, values.items[i].ptr);
    if (origin) {
      onnx_fail(node,
                "its %s must be known at compile time, but follows from a size that depends on the "
                "data of node '%s'",
                role, origin);
      return true;
    }
  }
  return false;
}

static MlirValue evaluate(OnnxNode *node, MlirValue value, const char *role) {
  Arena scratch = {0};
  ValueList values = unknown_values(node->importer, &scratch, value, &(Map){0});
  if (!refuse_true_sizes(node, values, role))
    refuse_run_time_inputs(node, values, role);
  for (int i = 0; i < values.count && !node->failed; i++)
    evaluate_one(node, values.items[i], role);
  arena_free(&scratch);
  return value_map_get(&node->importer->evaluated, value);
}

IntList constant_ints_in(Arena *arena, OnnxNode *node, MlirValue constant) {
  MlirAttribute elements = constant_of(constant);
  MlirStringRef bytes;
  IntList values = {0};
  if (!constant_bytes(arena, elements, node->b.location, &bytes)) {
    onnx_fail(node, "a constant cannot be read");
    return values;
  }
  MlirType element = value_element(constant);
  size_t width = (size_t)element_bytes(element), stride = constant_is_splat(elements) ? 0 : width;
  uint64_t sign = type_is_unsigned(element) ? 0 : (uint64_t)1 << ((8 * width) - 1);
  int64_t count = shape_elements(value_shape(constant));
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = 0;
    memcpy(&bits, bytes.data + ((size_t)i * stride), width);
    VEC_PUSH(arena, &values, (int64_t)((bits ^ sign) - sign));
  }
  return values;
}

IntList constant_ints(OnnxNode *node, MlirValue constant) {
  return constant_ints_in(node->arena, node, constant);
}

IntList onnx_input_ints(OnnxNode *node, int position, const char *role) {
  MlirValue value = onnx_input(node, position);
  if (!value.ptr)
    return (IntList){0};
  Shape shape = value_shape(value);
  if (mlirTypeIsAFloat(value_element(value)) || shape.rank > 1 ||
      shape_elements(shape) > MAX_LIST_LENGTH)
    onnx_fail(node, "its %s must be a short list of integers, not %s", role,
              onnx_type_text(node->arena, value_type(value)));
  else // even after a failure, so that one message names every flag that is needed
    value = evaluate(node, value, role);
  return node->failed ? (IntList){0} : constant_ints(node, value);
}

MlirValue onnx_constant(OnnxNode *node, MlirValue value, const char *role) {
  value = value.ptr ? evaluate(node, value, role) : value;
  return node->failed ? NO_VALUE : value;
}

MlirValue onnx_input_constant(OnnxNode *node, int position, const char *role) {
  return onnx_constant(node, onnx_input(node, position), role);
}

// It remembers what is not, so that asking at each node of a chain takes linear time.
bool onnx_is_known(OnnxNode *node, MlirValue value) {
  if (!value.ptr)
    return true;
  Arena scratch = {0};
  Map *run_time = &node->importer->run_time_values;
  ValueList values = unknown_values(node->importer, &scratch, value, run_time);
  for (int i = 0; i < values.count; i++) {
    MlirOperation op = value_definition(values.items[i]);
    bool varies = !op.ptr || comes_from_scan(values.items[i]);
    for (int k = 0; !varies && k < op_operand_count(op); k++)
      varies = map_get(run_time, op_operand(op, k).ptr);
    if (varies)
      value_map_put(node->importer->arena, run_time, values.items[i], values.items[i]);
  }
  arena_free(&scratch);
  return !map_get(run_time, value.ptr);
}

IntList onnx_ints_or_input(OnnxNode *node, const char *role, int position) {
  return onnx_attribute(node, role) ? onnx_ints(node, role) : onnx_input_ints(node, position, role);
}
