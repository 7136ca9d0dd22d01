#include "analysis/product.h"

#include <string.h>

// The ops of the body that a value is computed from.
static OpList sources_of(Arena *arena, MlirOperation stage, MlirValue value) {
  OpList body = op_collect(arena, stage, NULL), sources = {0};
  Map needed = {0};
  map_put(arena, &needed, value.ptr, stage.ptr);
  for (int i = body.count - 1; i >= 0; i--) {
    MlirOperation op = body.items[i];
    bool is_needed = false;
    for (int k = 0; k < op_result_count(op); k++)
      is_needed |= map_get(&needed, op_result(op, k).ptr) != NULL;
    if (!is_needed)
      continue;
    VEC_PUSH(arena, &sources, op);
    for (int k = 0; k < op_operand_count(op); k++)
      map_put(arena, &needed, op_operand(op, k).ptr, stage.ptr);
  }
  return sources;
}

// Every index that those ops use.
static IndexList indices_of(IndexContext *context, OpList ops) {
  IndexList all = {0};
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_is(op, "loop.load")) {
      Access access = access_of(context, op);
      for (int k = 0; k < access.indices.count; k++)
        VEC_PUSH(context->arena, &all, access.indices.items[k]);
      for (int k = 0; k < access.guard.count; k++)
        VEC_PUSH(context->arena, &all, access.guard.items[k]);
      continue;
    }
    for (int k = 0; k < op_operand_count(op); k++)
      if (mlirTypeIsAIndex(value_type(op_operand(op, k))))
        VEC_PUSH(context->arena, &all, index_of_value(context, op_operand(op, k)));
  }
  return all;
}

// The size of a group, if the indices use the axis only as `axis floordiv size`; otherwise 1.
static int64_t group_size(IndexList indices, MlirValue axis, Index whole) {
  int64_t size = 0;
  for (int i = 0; i < indices.count; i++)
    for (int t = 0; t < indices.items[i].count; t++) {
      const Atom *atom = indices.items[i].terms[t].atom;
      if (!atom_uses(atom, axis))
        continue;
      if (atom->kind != ATOM_FLOORDIV || !index_equal(atom->operand, whole) ||
          (size && size != atom->divisor))
        return 1;
      size = atom->divisor;
    }
  return size ? size : 1;
}

static void add_digit(Arena *arena, MatrixProduct *product, ProductPart part, AxisDigit digit) {
  VEC_PUSH(arena, &product->digits[part], digit);
  product->extents[part] *= digit.extent;
}

static void sort_axes(IndexContext *context, MlirOperation stage, const IndexList used[2],
                      MatrixProduct *product) {
  Arena *arena = context->arena;
  Domain domain = stage_domain(arena, stage);
  IndexList axes = stage_axes(context, stage);
  for (int i = 0; i < domain.axes.count; i++) {
    int64_t extent = domain.axes.items[i].extent, size = 1;
    MlirValue axis = op_argument(stage, i);
    bool first = indices_use(used[0], axis), second = indices_use(used[1], axis);
    ProductPart part = i >= domain.spatial_count        ? PRODUCT_DEPTH
                       : first == second || extent == 1 ? PRODUCT_BATCH
                       : first                          ? PRODUCT_ROWS
                                                        : PRODUCT_COLUMNS;
    int grouped = 0;
    while (part == PRODUCT_BATCH && grouped < 2 && size == 1)
      size = group_size(used[grouped++], axis, axes.items[i]);
    if (extent % size)
      size = 1;
    add_digit(arena, product, part, (AxisDigit){i, size, extent / size});
    if (size > 1)
      add_digit(arena, product, grouped == 1 ? PRODUCT_COLUMNS : PRODUCT_ROWS,
                (AxisDigit){i, 1, size});
  }
}

static int last_axis(AxisDigits digits) {
  return digits.count ? digits.items[digits.count - 1].axis : -1;
}

static bool depends_on(MlirOperation stage, Index index, AxisDigits digits) {
  for (int i = 0; i < digits.count; i++)
    if (index_uses(index, op_argument(stage, digits.items[i].axis)))
      return true;
  return false;
}

// Whether the condition says that one of the loads stays within its buffer.
static bool is_padding(IndexContext *context, OpList ops, Index condition) {
  for (int i = 0; i < ops.count; i++) {
    if (!op_is(ops.items[i], "loop.load"))
      continue;
    Shape shape = value_shape(accessed_buffer(ops.items[i]));
    IndexList at = access_of(context, ops.items[i]).indices;
    for (int d = 0; d < at.count; d++)
      if (index_equal(condition, at.items[d]) ||
          index_equal(condition, index_below(context, at.items[d], shape.dims[d])))
        return true;
  }
  return false;
}

// Zero times an infinity is not zero. That is what padding means, but not what a mask does.
static const char *sort_conditions(IndexContext *context, MlirOperation stage,
                                   MatrixProduct *product) {
  IndexList where = stage_where(context, stage);
  for (int i = 0; i < where.count; i++) {
    bool depends[] = {depends_on(stage, where.items[i], product->digits[PRODUCT_ROWS]),
                      depends_on(stage, where.items[i], product->digits[PRODUCT_COLUMNS])};
    if (depends[0] && depends[1])
      return "has a condition on both its rows and its columns";
    for (int side = 0; side < 2; side++) {
      MlirValue factor = product->factors[side];
      if (depends[side] && mlirTypeIsAFloat(value_type(factor)) &&
          !is_padding(context, sources_of(context->arena, stage, factor), where.items[i]))
        return "skips terms that lie within its operands, where a float need not be finite";
      if (!depends[1 - side])
        VEC_PUSH(context->arena, &product->conditions[side], where.items[i]);
    }
  }
  return NULL;
}

static void find_parts(IndexContext *context, MlirOperation stage, MlirValue rows,
                       MlirValue columns, MatrixProduct *product) {
  *product = (MatrixProduct){.extents = {1, 1, 1, 1}, .factors = {rows, columns}};
  IndexList used[] = {indices_of(context, sources_of(context->arena, stage, rows)),
                      indices_of(context, sources_of(context->arena, stage, columns))};
  sort_axes(context, stage, used, product);
}

const char *find_matrix_product(IndexContext *context, MlirOperation stage,
                                MatrixProduct *product) {
  const char *reducer = op_string(stage, "reducer");
  MlirOperation term = value_definition(stage_term(stage));
  if (!reducer || strcmp(reducer, "add") != 0 || stage_reducer_definition(stage).ptr ||
      stage_outputs(context->arena, stage).count != 1 ||
      !(op_is(term, "arith.mulf") || op_is(term, "arith.muli")))
    return "is not one sum of products";
  int64_t points = stage_points(context->arena, stage);
  if (!points || points == INT64_MAX)
    return points ? "has too many terms" : "has no terms";
  find_parts(context, stage, op_operand(term, 0), op_operand(term, 1), product);
  if (last_axis(product->digits[PRODUCT_ROWS]) > last_axis(product->digits[PRODUCT_COLUMNS]))
    find_parts(context, stage, op_operand(term, 1), op_operand(term, 0), product);
  return sort_conditions(context, stage, product);
}
