#include "onnx/node.h"

#include <inttypes.h>
#include <string.h>

static void record(OnnxNode *node, const char *cause) {
  const char *kind = arena_printf(node->arena, "%s node", proto_string(node->proto->op_type));
  problems_add(&node->importer->problems, kind, node->label, cause);
  node->failed = true;
}

MlirValue onnx_fail(OnnxNode *node, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!node->failed)
    record(node, arena_vprintf(node->arena, format, arguments));
  va_end(arguments);
  return NO_VALUE;
}

void onnx_report(OnnxNode *node, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(node, arena_vprintf(node->arena, format, arguments));
  va_end(arguments);
}

const AttributeProto *onnx_attribute(const OnnxNode *node, const char *name) {
  for (size_t i = 0; i < node->proto->n_attribute; i++)
    if (strcmp(proto_string(node->proto->attribute[i]->name), name) == 0)
      return node->proto->attribute[i];
  return NULL;
}

int64_t onnx_int(const OnnxNode *node, const char *name, int64_t absent) {
  const AttributeProto *attribute = onnx_attribute(node, name);
  return attribute ? attribute->i : absent;
}

double onnx_float(const OnnxNode *node, const char *name, double absent) {
  const AttributeProto *attribute = onnx_attribute(node, name);
  // The defaults in ONNX's schemas are float32 too.
  return attribute ? attribute->f : (float)absent;
}

const char *onnx_string(const OnnxNode *node, const char *name, const char *absent) {
  const AttributeProto *attribute = onnx_attribute(node, name);
  if (!attribute)
    return absent;
  return attribute->s.len
             ? arena_string(node->arena, (const char *)attribute->s.data, attribute->s.len)
             : "";
}

bool onnx_string_is(const OnnxNode *node, const char *name, const char *text) {
  return strcmp(onnx_string(node, name, ""), text) == 0;
}

IntList onnx_ints(const OnnxNode *node, const char *name) {
  const AttributeProto *attribute = onnx_attribute(node, name);
  IntList values = {0};
  for (size_t i = 0; attribute && i < attribute->n_ints; i++)
    VEC_PUSH(node->arena, &values, attribute->ints[i]);
  return values;
}

int onnx_axis(OnnxNode *node, int64_t axis, int rank) {
  if (axis >= -rank && axis < rank)
    return (int)(axis < 0 ? axis + rank : axis);
  onnx_fail(node, "the axis %" PRId64 " is out of range for %d dimensions", axis, rank);
  return 0;
}

IntList onnx_axes(OnnxNode *node, IntList axes, int rank) {
  IntList normal = {0};
  for (int i = 0; i < axes.count && !node->failed; i++) {
    int axis = onnx_axis(node, axes.items[i], rank);
    if (int_list_has(normal, axis))
      onnx_fail(node, "the axes %s name one axis twice", int_list_text(node->arena, axes));
    VEC_PUSH(node->arena, &normal, axis);
  }
  return node->failed ? (IntList){0} : normal;
}

Shape onnx_shape(OnnxNode *node, IntList dims) {
  Shape shape = {0};
  if (dims.count > MAX_RANK)
    onnx_fail(node, "the result would have %d dimensions, and the most is %d", dims.count,
              MAX_RANK);
  for (int i = 0; i < dims.count && !node->failed; i++)
    shape.dims[shape.rank++] = dims.items[i];
  return shape;
}

IntList int_range(Arena *arena, int64_t first, int64_t end) {
  IntList list = {0};
  for (int64_t value = first; value < end; value++)
    VEC_PUSH(arena, &list, value);
  return list;
}

IntList int_repeated(Arena *arena, int64_t value, int count) {
  IntList list = {0};
  for (int i = 0; i < count; i++)
    VEC_PUSH(arena, &list, value);
  return list;
}

bool int_list_has(IntList list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == value)
      return true;
  return false;
}

const char *int_list_text(Arena *arena, IntList list) {
  Text text = {.arena = arena};
  text_printf(&text, "[");
  for (int i = 0; i < list.count; i++)
    text_printf(&text, "%s%" PRId64, i ? "," : "", list.items[i]);
  text_printf(&text, "]");
  return text_string(&text);
}
