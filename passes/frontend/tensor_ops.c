// The tensor dialect, and the other ops around linalg that are not structured.
#include "passes/frontend/structured.h"

#include "ir/function.h"
#include "support/integer.h"

#include <assert.h>
#include <inttypes.h>

static MlirType result_type(const Raiser *r) { return value_type(op_result(r->op, 0)); }

// A list whose open entries are given by the operands from `*next` on.
static IntList filled(Raiser *r, IntList list, int *next) {
  for (int i = 0; i < list.count; i++) {
    if (!mlirShapedTypeIsDynamicSize(list.items[i]))
      continue;
    // Not every verifier counts them.
    if (*next < op_operand_count(r->op)) {
      list.items[i] = raised_sizes(r, op_operand(r->op, (*next)++), 1).items[0];
    } else {
      raise_error(r, "has an open size or offset that no operand gives");
      list.items[i] = 0;
    }
  }
  return list;
}

static IntList mixed_list(Raiser *r, const char *name, int *next) {
  return filled(r, raised_array(r, name), next);
}

static int open_entries(IntList list) {
  int count = 0;
  for (int i = 0; i < list.count; i++)
    count += mlirShapedTypeIsDynamicSize(list.items[i]);
  return count;
}

static IntList repeated(Raiser *r, int count, int64_t value) {
  IntList list = {0};
  while (list.count < count)
    VEC_PUSH(r->b.arena, &list, value);
  return list;
}

static Shape as_shape(Raiser *r, IntList sizes) {
  Shape shape = {0};
  if (sizes.count > MAX_RANK)
    raise_error(r, "gives a tensor of more than %d dimensions", MAX_RANK);
  for (int d = 0; d < sizes.count && d < MAX_RANK; d++)
    shape.dims[shape.rank++] = sizes.items[d];
  return shape;
}

// The result's type, whose open sizes are the op's operands from `first_size` on.
static Shape given_shape(Raiser *r, int first_size) {
  IntList sizes = {0};
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(result_type(r)); d++)
    VEC_PUSH(r->b.arena, &sizes, mlirShapedTypeGetDimSize(result_type(r), d));
  return as_shape(r, filled(r, sizes, &first_size));
}

static MlirValue filled_with(Raiser *r, MlirValue value, Shape shape) {
  return raise_broadcast(r, raise_reshape(r, value, (Shape){0}), shape);
}

static MlirValue index_number(Raiser *r, int64_t value) {
  return raise_constant(r, int_attribute(r->b.context, value));
}

static MlirValue empty(Raiser *r) {
  MlirValue zero = raise_number(r, raised_element(r, result_type(r)), 0);
  return filled_with(r, zero, given_shape(r, 0));
}

static MlirValue alloc_tensor(Raiser *r) {
  bool is_copy = op_operand_count(r->op) && mlirTypeIsATensor(value_type(op_operand(r->op, 0)));
  return is_copy ? raised_operand(r, 0) : empty(r);
}

static MlirValue generate(Raiser *r) { return raise_generator(r, given_shape(r, 0)); }

static MlirValue splat(Raiser *r) {
  Shape shape = given_shape(r, 1);
  return filled_with(r, raised_operand(r, 0), shape);
}

static MlirValue unchanged(Raiser *r) { return raised_operand(r, 0); }

static MlirValue bitcast(Raiser *r) {
  MlirAttribute to = mlirTypeAttrGet(raised_element(r, result_type(r)));
  return RAISE(r, "graph.elementwise", OPERANDS(raised_operand(r, 0)),
               ATTRIBUTES({"op", string_attribute(r->b.context, "arith.bitcast")}, {"to", to}));
}

static MlirValue dim(Raiser *r) {
  Shape shape = value_shape(raised_operand(r, 0));
  int64_t d = raised_sizes(r, op_operand(r->op, 1), 1).items[0];
  if (d < 0 || d >= shape.rank)
    return raise_error(r, "asks for dimension %" PRId64 " of %s", d, shape_text(r->b.arena, shape));
  return index_number(r, shape.dims[d]);
}

static MlirValue rank(Raiser *r) { return index_number(r, value_shape(raised_operand(r, 0)).rank); }

static MlirValue affine_apply(Raiser *r) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(r->op, "map"));
  IndexContext context = {.arena = r->b.arena};
  Index *inputs = ARENA_NEW(r->b.arena, Index, op_operand_count(r->op) + 1);
  for (int i = 0; i < op_operand_count(r->op); i++)
    inputs[i] = index_constant(raised_sizes(r, op_operand(r->op, i), 1).items[0]);
  if (!affine_map_is_linear(map))
    return raise_error(r, "has a map that is not linear");
  int64_t value = indices_from_map(&context, map, inputs).items[0].constant;
  return context.overflowed ? raise_error(r, "overflows") : index_number(r, value);
}

// A store is refused, so even a mutable global keeps its first value.
static MlirValue global_load(Raiser *r) {
  const char *name = op_string(r->op, "global");
  MlirOperation global = name ? symbols_find(r->symbols, name) : NO_OP;
  MlirAttribute value =
      op_is(global, "ml_program.global") ? op_attribute(global, "value") : NO_ATTRIBUTE;
  if (!value.ptr || !mlirAttributeIsAElements(value))
    return raise_error(r, "loads a global whose elements the module does not hold");
  return raise_cast(r, raise_constant(r, value), raised_element(r, result_type(r)));
}

//===--- Shapes ---===//

static MlirValue collapse_shape(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  MlirAttribute groups = op_attribute(r->op, "reassociation");
  Shape shape = {0};
  for (intptr_t i = 0; !r->failed && i < mlirArrayAttrGetNumElements(groups); i++) {
    IntList group = attribute_ints(r->b.arena, mlirArrayAttrGetElement(groups, i));
    shape.dims[shape.rank++] = 1;
    for (int k = 0; k < group.count; k++)
      shape.dims[i] *= value_shape(x).dims[group.items[k]];
  }
  return raise_reshape(r, x, shape);
}

static MlirValue expand_shape(Raiser *r) {
  Shape shape = as_shape(r, mixed_list(r, "static_output_shape", &(int){1}));
  return raise_reshape(r, raised_operand(r, 0), shape);
}

static MlirValue reshape(Raiser *r) {
  int64_t count = shape_elements(value_shape(raised_operand(r, 1)));
  Shape shape = as_shape(r, raised_sizes(r, op_operand(r->op, 1), (int)min_i64(count, INT16_MAX)));
  return raise_reshape(r, raised_operand(r, 0), shape);
}

static MlirValue joined(Raiser *r, ValueList parts, int64_t axis) {
  return parts.count == 1 ? parts.items[0]
                          : RAISE(r, "graph.concat", OPERAND_LIST(parts),
                                  ATTRIBUTES({"axis", int_attribute(r->b.context, axis)}));
}

static MlirValue concat(Raiser *r) {
  ValueList parts = {0};
  for (int i = 0; i < op_operand_count(r->op); i++)
    VEC_PUSH(r->b.arena, &parts, raised_operand(r, i));
  return joined(r, parts, op_int(r->op, "dim", 0));
}

static MlirValue from_elements(Raiser *r) {
  ValueList parts = {0};
  for (int i = 0; i < op_operand_count(r->op); i++)
    VEC_PUSH(r->b.arena, &parts, raise_reshape(r, raised_operand(r, i), (Shape){1, {1}}));
  return parts.count ? raise_reshape(r, joined(r, parts, 0), given_shape(r, 0)) : empty(r);
}

//===--- Parts ---===//

// A slice whose offset along `axis` is known only at run time.
static MlirValue moving_slice(Raiser *r, MlirValue x, int axis, MlirValue offset, int64_t size,
                              int64_t step) {
  int64_t whole = value_shape(x).dims[axis];
  if (step < 1 || size < 1 || size > whole || size - 1 > (whole - 1) / step)
    return raise_error(r, "has a slice that leaves dimension %d of %s", axis,
                       shape_text(r->b.arena, value_shape(x)));
  raise_check(r, offset, 0, whole - 1 - ((size - 1) * step), NULL);
  MlirValue distances = raise_positions(r, size, step);
  return RAISE(r, "graph.gather", OPERANDS(x, RAISE(r, "graph.add", OPERANDS(distances, offset))),
               ATTRIBUTES({"axis", int_attribute(r->b.context, axis)}));
}

// An open offset is an operand, from the second on.
static MlirValue part_of(Raiser *r, MlirValue x, IntList offsets, Shape sizes, IntList steps) {
  for (int d = 0, next = 1; !r->failed && d < offsets.count; d++) {
    if (!mlirShapedTypeIsDynamicSize(offsets.items[d]))
      continue;
    MlirValue offset = raised_operand(r, next++);
    IntList known = INT_LIST(0);
    if (!raised_known(r, offset, &known) && shape_elements(sizes)) {
      x = moving_slice(r, x, d, offset, sizes.dims[d], steps.items[d]);
      steps.items[d] = 1;
    }
    offsets.items[d] = known.items[0];
  }
  return raise_slice(r, x, offsets.items, sizes, steps.items);
}

// Drops the dimensions of size 1 that the result's type lacks.
static Shape reduced_shape(Raiser *r, IntList written, Shape sizes) {
  Shape shape = {0};
  for (int d = 0; d < sizes.rank; d++) {
    bool is_kept = shape.rank < mlirShapedTypeGetRank(result_type(r)) &&
                   mlirShapedTypeGetDimSize(result_type(r), shape.rank) == written.items[d];
    if (is_kept || written.items[d] != 1)
      shape.dims[shape.rank++] = sizes.dims[d];
  }
  return shape;
}

static MlirValue extract_slice(Raiser *r) {
  IntList offsets = raised_array(r, "static_offsets");
  int next = 1 + open_entries(offsets);
  Shape sizes = as_shape(r, mixed_list(r, "static_sizes", &next));
  IntList steps = mixed_list(r, "static_strides", &next);
  MlirValue part = part_of(r, raised_operand(r, 0), offsets, sizes, steps);
  return raise_reshape(r, part, reduced_shape(r, raised_array(r, "static_sizes"), sizes));
}

static MlirValue extract(Raiser *r) {
  int count = op_operand_count(r->op) - 1;
  IntList offsets = repeated(r, count, mlirShapedTypeGetDynamicSize()),
          ones = repeated(r, count, 1);
  Shape sizes = as_shape(r, ones);
  return raise_reshape(r, part_of(r, raised_operand(r, 0), offsets, sizes, ones), (Shape){0});
}

// Puts `step - 1` elements of `gap` between neighbours along an axis.
static MlirValue dilated(Raiser *r, MlirValue x, int axis, int64_t step, MlirValue gap) {
  Shape shape = value_shape(x), split = {3, {1, 1, 1}};
  assert(axis >= 0 && axis < MAX_RANK);
  for (int d = 0; d < shape.rank; d++)
    split.dims[d <= axis ? 0 : 2] *= shape.dims[d];
  x = raise_pad(r, raise_reshape(r, x, split), INT_LIST(0, 0, 0, 0, step - 1, 0), gap);
  shape.dims[axis] *= step;
  x = raise_reshape(r, x, shape);
  shape.dims[axis] -= step - 1;
  return raise_slice(r, x, (int64_t[MAX_RANK]){0}, shape, NULL);
}

// `part` at its place in a tensor of `shape` that otherwise holds `around`.
static MlirValue placed(Raiser *r, MlirValue part, Shape shape, const int64_t *starts,
                        const int64_t *steps, MlirValue around) {
  IntList pads = {0};
  for (int d = 0; d < shape.rank; d++) {
    if (steps && steps[d] > 1 && value_shape(part).dims[d] > 1)
      part = dilated(r, part, d, steps[d], around);
    VEC_PUSH(r->b.arena, &pads, starts[d]);
  }
  for (int d = 0; d < shape.rank; d++)
    VEC_PUSH(r->b.arena, &pads, shape.dims[d] - starts[d] - value_shape(part).dims[d]);
  return raise_pad(r, part, pads, around);
}

static MlirValue inserted(Raiser *r, MlirValue x, MlirValue part, const int64_t *starts,
                          const int64_t *steps) {
  Shape shape = value_shape(x), sizes = value_shape(part);
  for (int d = 0; !r->failed && steps && d < shape.rank; d++)
    if (steps[d] < 1)
      raise_error(r, "has a stride below 1");
  // For its check of the bounds.
  raise_slice(r, x, starts, sizes, steps);
  if (r->failed || !shape_elements(sizes))
    return x;
  if (shape_equal(shape, sizes))
    return part;
  MlirValue around = raise_unbroadcast(r, x);
  if (shape_elements(value_shape(around)) == 1)
    return placed(r, part, shape, starts, steps, around);
  // One mask for each dimension, so that none is as large as the tensor.
  MlirType bit = mlirIntegerTypeGet(r->b.context, 1);
  MlirValue y = placed(r, part, shape, starts, steps, raise_number(r, value_element(x), 0));
  for (int d = 0; d < shape.rank; d++) {
    if (sizes.dims[d] == shape.dims[d])
      continue;
    MlirValue mask = filled_with(r, raise_number(r, bit, 1), (Shape){1, {sizes.dims[d]}});
    Shape line = {1, {shape.dims[d]}};
    mask = placed(r, mask, line, &starts[d], steps ? &steps[d] : NULL, raise_number(r, bit, 0));
    while (line.rank < shape.rank - d)
      line.dims[line.rank++] = 1;
    y = RAISE(r, "graph.where", OPERANDS(raise_reshape(r, mask, line), y, x));
  }
  return y;
}

// Makes `*part` as long as `x` along an axis, with itself at an offset that is known only at run
// time. Gives the mask of where it lies.
static MlirValue move_part(Raiser *r, MlirValue x, MlirValue *part, int axis, MlirValue offset) {
  Shape shape = value_shape(x), line = {1, {shape.dims[axis]}};
  int64_t size = value_shape(*part).dims[axis];
  raise_check(r, offset, 0, line.dims[0] - size, NULL);
  MlirValue at = RAISE(r, "graph.sub", OPERANDS(raise_positions(r, line.dims[0], 1), offset));
  MlirValue nearest = RAISE(r, "graph.clip", OPERANDS(at),
                            ATTRIBUTES({"min", int_attribute(r->b.context, 0)},
                                       {"max", int_attribute(r->b.context, size - 1)}));
  *part = RAISE(r, "graph.gather", OPERANDS(*part, nearest),
                ATTRIBUTES({"axis", int_attribute(r->b.context, axis)}));
  while (line.rank < shape.rank - axis)
    line.dims[line.rank++] = 1;
  return raise_reshape(r, RAISE(r, "graph.equal", OPERANDS(at, nearest)), line);
}

// An open offset is an operand, from the third on.
static MlirValue with_part(Raiser *r, MlirValue part, IntList offsets, IntList steps) {
  MlirValue x = raised_operand(r, 1);
  ValueList masks = {0};
  for (int d = 0, next = 2; !r->failed && d < offsets.count; d++) {
    if (!mlirShapedTypeIsDynamicSize(offsets.items[d]))
      continue;
    MlirValue offset = raised_operand(r, next++);
    IntList known = INT_LIST(0);
    if (!raised_known(r, offset, &known) && shape_elements(value_shape(part))) {
      if (steps.items[d] != 1)
        return raise_error(r, "has both a stride and an offset that depends on data");
      VEC_PUSH(r->b.arena, &masks, move_part(r, x, &part, d, offset));
    }
    offsets.items[d] = known.items[0];
  }
  MlirValue y = inserted(r, x, part, offsets.items, steps.items);
  for (int i = 0; i < masks.count; i++)
    y = RAISE(r, "graph.where", OPERANDS(masks.items[i], y, x));
  return y;
}

static MlirValue insert_slice(Raiser *r) {
  IntList offsets = raised_array(r, "static_offsets");
  int next = 2 + open_entries(offsets);
  Shape sizes = as_shape(r, mixed_list(r, "static_sizes", &next));
  IntList steps = mixed_list(r, "static_strides", &next);
  return with_part(r, raise_reshape(r, raised_operand(r, 0), sizes), offsets, steps);
}

static MlirValue insert(Raiser *r) {
  int count = op_operand_count(r->op) - 2;
  MlirValue part = raise_reshape(r, raised_operand(r, 0), as_shape(r, repeated(r, count, 1)));
  return with_part(r, part, repeated(r, count, mlirShapedTypeGetDynamicSize()),
                   repeated(r, count, 1));
}

static MlirValue pad(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  int next = 1;
  IntList pads = mixed_list(r, "static_low", &next), high = mixed_list(r, "static_high", &next);
  Shape shape = value_shape(x);
  for (int d = 0; !r->failed && d < high.count; d++) {
    if (!checked_add(shape.dims[d], pads.items[d], &shape.dims[d]) ||
        !checked_add(shape.dims[d], high.items[d], &shape.dims[d]))
      raise_error(r, "pads too much");
    VEC_PUSH(r->b.arena, &pads, high.items[d]);
  }
  MlirValue all = raise_generator(r, shape), value = raise_unbroadcast(r, all);
  return shape_elements(value_shape(value)) == 1 ? raise_pad(r, x, pads, value)
                                                 : inserted(r, all, x, pads.items, NULL);
}

//===--- linalg ---===//

static MlirValue softmax(Raiser *r) {
  MlirAttribute axis = int_attribute(r->b.context, op_int(r->op, "dimension", 0));
  return RAISE(r, "graph.softmax", OPERANDS(raised_operand(r, 0)), ATTRIBUTES({"axis", axis}));
}

// How a packed tensor stems from a plain one: pad, split the tiled dimensions, reorder.
typedef struct {
  Shape padded, split;
  IntList order;
} Packing;

static Packing packing_of(Raiser *r, Shape plain, Shape packed) {
  IntList tiled = raised_array(r, "inner_dims_pos"), outer = raised_array(r, "outer_dims_perm");
  Packing p = {.padded = plain};
  int64_t first[MAX_RANK] = {0};
  for (int d = 0; d < plain.rank; d++) {
    int at = d;
    for (int i = 0; i < outer.count; i++)
      at = outer.items[i] == d ? i : at;
    first[d] = p.split.rank;
    p.padded.dims[d] = p.split.dims[p.split.rank++] = packed.dims[at];
    for (int i = 0; i < tiled.count; i++)
      if (tiled.items[i] == d)
        p.padded.dims[d] *= p.split.dims[p.split.rank++] = packed.dims[plain.rank + i];
  }
  for (int d = 0; d < plain.rank; d++)
    VEC_PUSH(r->b.arena, &p.order, first[outer.count ? outer.items[d] : d]);
  for (int i = 0; i < tiled.count; i++)
    VEC_PUSH(r->b.arena, &p.order, first[tiled.items[i]] + 1);
  return p;
}

static MlirValue pack(Raiser *r) {
  MlirValue x = raised_operand(r, 0), packed = raised_operand(r, 1);
  if (r->failed)
    return x;
  Packing p = packing_of(r, value_shape(x), value_shape(packed));
  MlirValue value = raised_array(r, "operandSegmentSizes").items[2]
                        ? raised_operand(r, 2)
                        : raise_number(r, value_element(x), 0);
  x = inserted(r, filled_with(r, value, p.padded), x, (int64_t[MAX_RANK]){0}, NULL);
  return raise_transpose(r, raise_reshape(r, x, p.split), p.order);
}

static MlirValue unpack(Raiser *r) {
  MlirValue x = raised_operand(r, 0), plain = raised_operand(r, 1);
  if (r->failed)
    return x;
  Packing p = packing_of(r, value_shape(plain), value_shape(x));
  int64_t back[MAX_RANK];
  for (int d = 0; d < p.order.count; d++)
    back[p.order.items[d]] = d;
  x = raise_transpose(r, x, (IntList){.items = back, .count = p.order.count});
  return raise_slice(r, raise_reshape(r, x, p.padded), (int64_t[MAX_RANK]){0}, value_shape(plain),
                     NULL);
}

const RaiseRow tensor_rows[] = {
    {"affine.apply", affine_apply},
    {"bufferization.alloc_tensor", alloc_tensor},
    {"linalg.pack", pack},
    {"linalg.softmax", softmax},
    {"linalg.unpack", unpack},
    {"ml_program.global_load", global_load},
    {"ml_program.global_load_const", global_load},
    {"tensor.bitcast", bitcast},
    {"tensor.cast", unchanged},
    {"tensor.collapse_shape", collapse_shape},
    {"tensor.concat", concat},
    {"tensor.dim", dim},
    {"tensor.empty", empty},
    {"tensor.expand_shape", expand_shape},
    {"tensor.extract", extract},
    {"tensor.extract_slice", extract_slice},
    {"tensor.from_elements", from_elements},
    {"tensor.generate", generate},
    {"tensor.insert", insert},
    {"tensor.insert_slice", insert_slice},
    {"tensor.pad", pad},
    {"tensor.rank", rank},
    {"tensor.reshape", reshape},
    {"tensor.splat", splat},
    {0},
};
