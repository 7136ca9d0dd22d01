// Rebuilds a layer, which is the i32 work that leads to one 8-bit result, in one form.
#include "ir/constant.h"
#include "passes/partition/legalizer.h"
#include "support/integer.h"

enum { TABLE_ENTRIES = 256, SIGN_BIT = 128 };

typedef struct {
  Legalizer *l;
  Shape shape; // of its result
  Form form;
  Map sums; // from each i32 tensor to its Sum
} Layer;

static bool is_inner(const Legalizer *l, MlirValue tensor) {
  return value_is_wide(tensor) && !is_constant_tensor(l, tensor);
}

// The layer's i32 operators and then its root, each after those that it uses.
static void collect(Legalizer *l, MlirOperation op, Map *seen, OpList *ops) {
  if (map_get(seen, op.ptr))
    return;
  map_put(l->arena, seen, op.ptr, op.ptr);
  for (int i = 0; i < op_operand_count(op); i++)
    if (is_inner(l, op_operand(op, i)))
      collect(l, value_definition(op_operand(op, i)), seen, ops);
  VEC_PUSH(l->arena, ops, op);
}

// That of a whole operand which is on the NPU already.
static Form choose_form(const Layer *layer, OpList ops) {
  for (int k = 0; k < ops.count; k++)
    for (int i = 0; i < op_operand_count(ops.items[k]); i++) {
      MlirValue operand = op_operand(ops.items[k], i);
      const Image *image = computed_image(layer->l, operand);
      if (image && shape_elements(value_shape(operand)) == shape_elements(layer->shape))
        return image->form;
    }
  return default_form(layer->l->arena, layer->shape, layer->l->block);
}

//===--- Operands ---===//

static Numbers constant_operand(Layer *layer, MlirValue tensor) {
  Arena *arena = layer->l->arena;
  Known known = read_constant(layer->l, arena, tensor);
  Numbers numbers = numbers_in_form(arena, &known, value_shape(tensor), layer->shape, &layer->form);
  return integers_add(arena, numbers, integers_scalar(arena, value_sign_offset(tensor)));
}

static MlirValue narrow_operand(Layer *layer, MlirValue tensor) {
  Legalizer *l = layer->l;
  Form form;
  if (form_of_operand(l->arena, &layer->form, layer->shape, value_shape(tensor), &form))
    return image_in(l, tensor, &form);
  note_trip(l, "broadcast", "has an operand that only the host can broadcast");
  MlirValue value = signed_host_tensor(l, tensor);
  MlirAttribute shape = ints_attribute(l->b.context, layer->shape.dims, layer->shape.rank);
  value = GRAPH_VALUE(&l->b, "graph.broadcast", OPERANDS(value), ATTRIBUTES({"shape", shape}));
  return image_in(l, value, &layer->form);
}

// A constant is an offset without a value.
static Sum operand_sum(Layer *layer, MlirOperation op, int operand) {
  MlirValue tensor = op_operand(op, operand);
  if (is_constant_tensor(layer->l, tensor))
    return (Sum){NO_VALUE, constant_operand(layer, tensor)};
  if (value_is_narrow(tensor))
    return (Sum){narrow_operand(layer, tensor), integers_scalar(layer->l->arena, 0)};
  return *(const Sum *)map_get(&layer->sums, tensor.ptr);
}

static MlirValue with_numbers(Legalizer *l, const char *name, MlirValue value, Numbers numbers) {
  MlirValue constant = integers_constant(&l->b, numbers, value_is_wide(value) ? 32 : 8);
  return NPU_VALUE(l, name, OPERANDS(value, constant));
}

// With the offset added.
static MlirValue settled(Legalizer *l, Sum sum) {
  return numbers_are(sum.offset, 0) ? sum.value
                                    : with_numbers(l, "graph.add", sum.value, sum.offset);
}

static Sum exactly(Legalizer *l, MlirValue value) {
  return (Sum){value, integers_scalar(l->arena, 0)};
}

//===--- Arithmetic ---===//

static Sum add(Legalizer *l, Sum a, Sum b) {
  MlirValue value = a.value.ptr ? a.value : b.value;
  if (a.value.ptr && b.value.ptr)
    value = NPU_VALUE(l, "graph.add", OPERANDS(a.value, b.value));
  return (Sum){value, integers_add(l->arena, a.offset, b.offset)};
}

static Sum subtract(Legalizer *l, Sum a, Sum b) {
  MlirValue value = a.value;
  if (b.value.ptr) {
    value = value.ptr ? value : scalar_constant(l, 0, 32);
    value = NPU_VALUE(l, "graph.sub", OPERANDS(value, b.value));
  }
  return (Sum){value, numbers_subtract(l->arena, a.offset, b.offset)};
}

// Of a commutative operator, with a constant as its second operand.
static Sum combine(Legalizer *l, const char *name, Sum a, Sum b) {
  if (!a.value.ptr)
    return combine(l, name, b, a);
  MlirValue first = settled(l, a);
  if (!b.value.ptr)
    return exactly(l, with_numbers(l, name, first, b.offset));
  MlirValue second = settled(l, b);
  return exactly(l, NPU_VALUE(l, name, OPERANDS(first, second)));
}

static Sum multiply(Legalizer *l, Sum a, Sum b) {
  if (a.value.ptr && b.value.ptr)
    return combine(l, "graph.mul", a, b);
  Sum tensor = a.value.ptr ? a : b;
  Numbers factor = a.value.ptr ? b.offset : a.offset;
  if (numbers_are(factor, 1))
    return tensor;
  return (Sum){with_numbers(l, "graph.mul", tensor.value, factor),
               numbers_multiply(l->arena, tensor.offset, factor)};
}

static Sum extreme(Layer *layer, MlirOperation op) {
  int first = 0;
  while (is_constant_tensor(layer->l, op_operand(op, first)))
    first++;
  Sum best = operand_sum(layer, op, first);
  for (int i = 0; i < op_operand_count(op); i++)
    if (i != first)
      best = combine(layer->l, op_name(op), best, operand_sum(layer, op, i));
  return best;
}

static Sum clip(Legalizer *l, MlirOperation op, Sum sum) {
  int64_t low, high, sign = value_sign_offset(op_result(op, 0));
  clip_bounds(op, &low, &high);
  if (low != INT64_MIN)
    sum = combine(l, "graph.max", sum, (Sum){NO_VALUE, integers_scalar(l->arena, low + sign)});
  if (high != INT64_MAX)
    sum = combine(l, "graph.min", sum, (Sum){NO_VALUE, integers_scalar(l->arena, high + sign)});
  return sum;
}

static Sum widen(Legalizer *l, MlirOperation op, Sum sum) {
  MlirValue value =
      NPU_VALUE(l, "graph.cast", OPERANDS(sum.value), ATTRIBUTES({"to", op_attribute(op, "to")}));
  return (Sum){value, integers_scalar(l->arena, -value_sign_offset(op_operand(op, 0)))};
}

//===--- Back to 8 bits ---===//

typedef struct {
  Numbers multiplier, shift;
  int64_t zero_point, min, max;
} Scaling;

static MlirValue build_requantize(Legalizer *l, Sum sum, Scaling scaling) {
  MlirContext context = l->b.context;
  MlirValue bias = integers_constant(&l->b, sum.offset, 32);
  MlirValue multiplier = integers_constant(&l->b, scaling.multiplier, 32);
  MlirValue shift = integers_constant(&l->b, scaling.shift, 8);
  return NPU_VALUE(l, "graph.requantize", OPERANDS(sum.value, bias, multiplier, shift),
                   ATTRIBUTES({"to", mlirTypeAttrGet(mlirIntegerTypeGet(context, 8))},
                              {"zero_point", int_attribute(context, scaling.zero_point)},
                              {"min", int_attribute(context, scaling.min)},
                              {"max", int_attribute(context, scaling.max)}));
}

MlirValue requantize_image(Legalizer *l, MlirValue sum) {
  return build_requantize(
      l, exactly(l, sum),
      (Scaling){integers_scalar(l->arena, 1), integers_scalar(l->arena, 0), 0, INT8_MIN, INT8_MAX});
}

static int64_t net_shift(int64_t shift, int64_t multiplier) {
  return min_i64(max_i64(shift, 0), MAX_SHIFT) - exact_log2(multiplier);
}

// Makes the multiplier, a power of two, 1. What is scaled up is clamped first, to where the result
// saturates anyway, so that it stays within 32 bits.
static Sum scale_by_shifting(Legalizer *l, Sum sum, Scaling *scaling) {
  Arena *arena = l->arena;
  scaling->shift = numbers_combine(arena, scaling->shift, scaling->multiplier, net_shift);
  scaling->multiplier = integers_scalar(arena, 1);
  int64_t growth = -scaling->shift.values[0];
  if (growth <= 0)
    return sum;
  scaling->shift = integers_scalar(arena, 0);
  MlirValue value = with_numbers(l, "graph.max", settled(l, sum), integers_scalar(arena, -256));
  value = with_numbers(l, "graph.min", value, integers_scalar(arena, 256));
  return exactly(l, with_numbers(l, "graph.mul", value, integers_scalar(arena, 1 << growth)));
}

static Sum requantize(Layer *layer, MlirOperation op, Sum sum) {
  Legalizer *l = layer->l;
  int64_t sign = value_sign_offset(op_result(op, 0));
  sum = add(l, sum, operand_sum(layer, op, 1));
  Scaling scaling = {constant_operand(layer, op_operand(op, 2)),
                     constant_operand(layer, op_operand(op, 3)), op_int(op, "zero_point", 0) + sign,
                     op_int(op, "min", INT8_MIN - sign) + sign,
                     op_int(op, "max", INT8_MAX - sign) + sign};
  if (l->machine->isa == ISA_VTA)
    sum = scale_by_shifting(l, sum, &scaling);
  return exactly(l, build_requantize(l, sum, scaling));
}

static Sum look_up(Legalizer *l, MlirOperation op, Sum sum) {
  Known given = read_constant(l, l->arena, op_operand(op, 1));
  int flip = value_sign_offset(op_operand(op, 0)) ? SIGN_BIT : 0;
  int8_t entries[TABLE_ENTRIES];
  for (int i = 0; i < TABLE_ENTRIES; i++)
    entries[i] = (int8_t)(known_at(&given, i ^ flip) + value_sign_offset(op_result(op, 0)));
  MlirType type = tensor_type((Shape){1, {TABLE_ENTRIES}}, mlirIntegerTypeGet(l->b.context, 8));
  MlirValue table =
      ir_tensor_constant(&l->b, mlirDenseElementsAttrInt8Get(type, TABLE_ENTRIES, entries));
  return exactly(l, NPU_VALUE(l, "graph.lookup", OPERANDS(sum.value, table)));
}

//===--- Layers ---===//

static Sum rebuild(Layer *layer, MlirOperation op) {
  Legalizer *l = layer->l;
  Role role = op_role(op);
  if (role == ROLE_MIN || role == ROLE_MAX)
    return extreme(layer, op);
  Sum first = operand_sum(layer, op, 0);
  switch (role) {
  case ROLE_CAST:
    return widen(l, op, first);
  case ROLE_CLIP:
    return clip(l, op, first);
  case ROLE_REQUANTIZE:
    return requantize(layer, op, first);
  case ROLE_LOOKUP:
    return look_up(l, op, first);
  case ROLE_ADD:
    return add(l, first, operand_sum(layer, op, 1));
  case ROLE_SUBTRACT:
    return subtract(l, first, operand_sum(layer, op, 1));
  default:
    return multiply(l, first, operand_sum(layer, op, 1));
  }
}

static void enter(Layer *layer, MlirOperation op, Sum sum) {
  Arena *arena = layer->l->arena;
  map_put(arena, &layer->sums, op_result(op, 0).ptr, arena_copy(arena, &sum, 1, sizeof sum));
}

// Whether all that joins the anchor's sums are constants that differ only between channels.
static bool treats_positions_alike(const Layer *layer, OpList ops) {
  int spatial = layer->shape.rank - 2;
  for (int k = 0; k < ops.count; k++)
    for (int i = 0; !role_is_anchor(op_role(ops.items[k])) && i < op_operand_count(ops.items[k]);
         i++) {
      MlirValue operand = op_operand(ops.items[k], i);
      Shape shape = value_shape(operand);
      if (is_inner(layer->l, operand))
        continue;
      if (!is_constant_tensor(layer->l, operand))
        return false;
      for (int64_t d = max_i64(shape.rank - spatial, 0); d < shape.rank; d++)
        if (shape.dims[d] > 1)
          return false;
    }
  return true;
}

void legalize_layer(Legalizer *l, MlirOperation root) {
  MlirValue result = op_result(root, 0);
  Layer layer = {.l = l, .shape = value_shape(result)};
  OpList ops = {0};
  collect(l, root, &(Map){0}, &ops);
  MlirOperation anchor = NO_OP;
  for (int i = 0; i < ops.count; i++)
    if (role_is_anchor(op_role(ops.items[i])))
      anchor = ops.items[i];
  Wishes wishes = {.phases = {1, 1}};
  if (anchor.ptr) {
    wishes.lanes = lanes_wanted_later(l, result);
    wishes.may_have_phases = !wishes.lanes.count && treats_positions_alike(&layer, ops);
    l->b.location = op_location(anchor);
    enter(&layer, anchor, legalize_anchor(l, anchor, &wishes, &layer.form));
  } else {
    layer.form = choose_form(&layer, ops);
  }
  for (int i = 0; i < ops.count; i++) {
    l->b.location = op_location(ops.items[i]);
    if (!op_same(ops.items[i], anchor))
      enter(&layer, ops.items[i], rebuild(&layer, ops.items[i]));
  }
  const Sum *sum = map_get(&layer.sums, result.ptr);
  Image image = {sum->value, layer.form};
  if (wishes.phases[0] * wishes.phases[1] > 1) {
    image.form.lanes = plain_lanes(l->arena, form_channels(&image.form), l->block);
    image.value = interleave_image(l, image.value, wishes.phases, (int64_t[]){0, 0}, &image.form);
  }
  define_image(l, result, image);
}
