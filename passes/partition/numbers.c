#include "passes/partition/numbers.h"

#include "ir/constant.h"
#include "support/integer.h"

// Numbers that are all the same become one.
static Numbers condensed(Shape shape, const int64_t *values) {
  for (int64_t i = shape_elements(shape) - 1; i > 0; i--)
    if (values[i] != values[0])
      return (Numbers){shape, values};
  return (Numbers){{IMAGE_RANK, {1, 1, 1, 1}}, values};
}

Numbers integers_scalar(Arena *arena, int64_t value) {
  return condensed((Shape){0}, arena_copy(arena, &value, 1, sizeof value));
}

// A hole gets what the first channel has, which keeps uniform numbers uniform.
static int64_t channel_in_lane(const Form *form, int64_t lane) {
  return max_i64(form->lanes.items[lane], 0);
}

Numbers numbers_by_channel(Arena *arena, const Form *form, const int64_t *channels) {
  int64_t *values = ARENA_NEW(arena, int64_t, form->lanes.count);
  for (int i = 0; i < form->lanes.count; i++)
    values[i] = (int32_t)channels[channel_in_lane(form, i)];
  return condensed((Shape){IMAGE_RANK, {1, form->lanes.count, 1, 1}}, values);
}

// The row-major position in `from` of what is broadcast to a position in `to`.
static int64_t broadcast_position(const Shape *from, const Shape *to, int64_t position) {
  int64_t own = 0, stride = 1;
  for (int d = from->rank - 1, axis = to->rank - 1; d >= 0; d--, axis--) {
    own += position % to->dims[axis] % from->dims[d] * stride;
    position /= to->dims[axis];
    stride *= from->dims[d];
  }
  return own;
}

Numbers numbers_in_form(Arena *arena, const Known *known, Shape from, Shape to, const Form *form) {
  if (known->count == 1)
    return integers_scalar(arena, known_at(known, 0));
  Shape whole = form_image_shape(form), shape = {IMAGE_RANK, {1, 1, 1, 1}};
  int64_t strides[DIM_COUNT];
  for (int dim = 0; dim < DIM_COUNT; dim++) {
    int axis = dim_image_axis((Dim)dim);
    strides[dim] = form_stride(form, (Dim)dim);
    if (form_operand_varies(form, to, from, (Dim)dim))
      shape.dims[axis] = whole.dims[axis];
  }
  int64_t count = shape_elements(shape), channels = form->sizes[DIM_CHANNEL];
  int64_t *values = ARENA_NEW(arena, int64_t, count);
  Shape steps = shape_strides(shape);
  for (int64_t i = 0; i < count; i++) {
    int64_t channel = channel_in_lane(form, i / steps.dims[1] % shape.dims[1]);
    int64_t position = (i / steps.dims[0] * strides[DIM_BATCH]) +
                       (channel / channels * strides[DIM_GROUP]) +
                       (channel % channels * strides[DIM_CHANNEL]) +
                       (i / steps.dims[2] % shape.dims[2] * strides[DIM_HEIGHT]) +
                       (i % shape.dims[3] * strides[DIM_WIDTH]);
    values[i] = known_at(known, broadcast_position(&from, &to, position));
  }
  return condensed(shape, values);
}

Numbers numbers_combine(Arena *arena, Numbers a, Numbers b, int64_t (*combine)(int64_t, int64_t)) {
  Shape shape = a.shape;
  for (int d = 0; d < IMAGE_RANK; d++)
    shape.dims[d] = max_i64(a.shape.dims[d], b.shape.dims[d]);
  int64_t count = shape_elements(shape), *values = ARENA_NEW(arena, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = (int32_t)combine(a.values[broadcast_position(&a.shape, &shape, i)],
                                 b.values[broadcast_position(&b.shape, &shape, i)]);
  return condensed(shape, values);
}

static int64_t sum(int64_t a, int64_t b) { return a + b; }
static int64_t difference(int64_t a, int64_t b) { return a - b; }
static int64_t product(int64_t a, int64_t b) { return a * b; }

Numbers integers_add(Arena *arena, Numbers a, Numbers b) {
  return numbers_combine(arena, a, b, sum);
}

Numbers numbers_subtract(Arena *arena, Numbers a, Numbers b) {
  return numbers_combine(arena, a, b, difference);
}

Numbers numbers_multiply(Arena *arena, Numbers a, Numbers b) {
  return numbers_combine(arena, a, b, product);
}

MlirValue integers_constant(Builder *b, Numbers numbers, unsigned bits) {
  size_t count = (size_t)shape_elements(numbers.shape), size = bits / 8;
  char *bytes = arena_alloc(b->arena, count, size);
  for (size_t i = 0; i < count; i++)
    memcpy(bytes + (i * size), &numbers.values[i], size);
  MlirType type =
      tensor_type(count == 1 ? (Shape){0} : numbers.shape, mlirIntegerTypeGet(b->context, bits));
  return ir_tensor_constant(b, mlirDenseElementsAttrRawBufferGet(type, count * size, bytes));
}
