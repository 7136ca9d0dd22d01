// A function of one 8-bit tensor is a table. Its operators are copied onto the 256 values that an
// element can have, and evaluated by their own formulas.
#include "ir/constant.h"
#include "passes/graph/quantized/rewriter.h"

#include <math.h>

enum { ENTRIES = 256 };

typedef struct {
  Rewriter *r;
  Builder b;
  Shape shape;
  MlirValue root, root_entries; // the one tensor that all depends on
  Map entries;                  // the copy of each value
  bool merges;
} Tabulator;

static MlirValue entries_of(Tabulator *t, MlirValue value);

static MlirValue root_entries(Tabulator *t, MlirValue stored) {
  if (t->root.ptr)
    return value_same(stored, t->root) ? t->root_entries : NO_VALUE;
  Numbers bytes = numbers_new(t->b.arena, (Shape){1, {ENTRIES}});
  for (int i = 0; i < ENTRIES; i++)
    bytes.values[i] = i;
  t->root = stored;
  return t->root_entries = numbers_constant(&t->b, bytes, element_of(value_type(stored)));
}

// Looks through the tables that were made before.
static MlirValue stored_entries(Tabulator *t, MlirValue stored) {
  MlirOperation lookup = value_definition(stored);
  if (!op_is(lookup, "graph.lookup") || !constant_of(op_operand(lookup, 1)).ptr)
    return root_entries(t, stored);
  t->merges = true;
  MlirValue inner = root_entries(t, op_operand(lookup, 0));
  return inner.ptr ? GRAPH_VALUE(&t->b, "graph.lookup", OPERANDS(inner, op_operand(lookup, 1)))
                   : NO_VALUE;
}

static MlirValue conversion(Builder *b, const char *name, MlirValue x, Quantization q) {
  MlirType f32 = mlirF32TypeGet(b->context);
  MlirValue scale = ir_tensor_constant(
      b, mlirDenseElementsAttrFloatSplatGet(tensor_type((Shape){0}, f32), (float)q.scale));
  return GRAPH_VALUE(b, name, OPERANDS(x, scale, integer_constant(b, q.element, q.zero_point)));
}

static bool is_function_of_elements(MlirOperation op) {
  static const char *const others[] = {"graph.broadcast", "graph.batch_norm", "graph.lookup"};
  for (int i = 0; i < COUNT_OF(others); i++)
    if (op_is(op, others[i]))
      return false;
  return graph_op(op) && graph_op(op)->fusion == FUSION_ELEMENTWISE;
}

static MlirValue copy_function(Tabulator *t, MlirOperation op) {
  ValueList operands = op_operands(t->b.arena, op);
  for (int i = 0; i < operands.count; i++) {
    operands.items[i] = entries_of(t, operands.items[i]);
    if (!operands.items[i].ptr)
      return NO_VALUE;
  }
  MlirType type = tensor_type((Shape){1, {ENTRIES}}, element_of(value_type(op_result(op, 0))));
  return op_result(ir_op_like(&t->b, op, operands, (TypeList){.items = &type, .count = 1}), 0);
}

static MlirValue find_entries(Tabulator *t, MlirValue value) {
  if (is_constant(t->r, value))
    return shape_elements(value_shape(value)) != 1
               ? NO_VALUE
               : GRAPH_VALUE(&t->b, "graph.reshape", OPERANDS(value),
                             ATTRIBUTES({"shape", ints_attribute(t->b.context, NULL, 0)}));
  if (!shape_equal(value_shape(value), t->shape))
    return NO_VALUE;
  MlirOperation op = value_definition(value);
  if (is_function_of_elements(op) && !op_is(op, "graph.dequantize"))
    return copy_function(t, op);
  Source source = source_of(t->r, value);
  MlirValue stored = source.stored.ptr ? stored_entries(t, source.stored) : NO_VALUE;
  return stored.ptr ? conversion(&t->b, "graph.dequantize", stored, source.quantization) : NO_VALUE;
}

static MlirValue entries_of(Tabulator *t, MlirValue value) {
  MlirValue entries = {map_get(&t->entries, value.ptr)};
  if (entries.ptr || t->r->depth >= MAX_DEPTH)
    return entries;
  t->r->depth++;
  entries = find_entries(t, value);
  t->r->depth--;
  value_map_put(t->b.arena, &t->entries, value, entries);
  return entries;
}

bool value_is_tabular(Rewriter *r, MlirValue value) {
  MlirOperation op = value_definition(value);
  if (!is_function_of_elements(op))
    return false;
  Tabulator t = {.r = r, .b = builder_before(r->builder, op), .shape = value_shape(value)};
  return entries_of(&t, value).ptr && t.root.ptr;
}

MlirValue tabulate(Rewriter *r, MlirValue real, const Goal *goal, bool only_merging) {
  MlirOperation op = value_definition(real);
  if (!is_function_of_elements(op))
    return NO_VALUE;
  Tabulator t = {.r = r, .b = builder_before(r->builder, op), .shape = value_shape(real)};
  MlirValue entries = entries_of(&t, real);
  if (!entries.ptr || !t.root.ptr || (only_merging && !t.merges))
    return NO_VALUE;
  Numbers exact =
      numbers_of(r->arena, conversion(&t.b, "graph.quantize", entries, goal->quantization));
  if (!exact.values)
    return NO_VALUE;
  Numbers table = numbers_new(r->arena, (Shape){1, {ENTRIES}});
  for (int i = 0; i < ENTRIES; i++)
    table.values[i] =
        fmin(fmax(numbers_at(exact, table.shape, i), (double)goal->min), (double)goal->max);
  t.b.location = location_fuse(op_location(op), goal->location);
  return GRAPH_VALUE(&t.b, "graph.lookup",
                     OPERANDS(t.root, numbers_constant(&t.b, table, goal->quantization.element)));
}
