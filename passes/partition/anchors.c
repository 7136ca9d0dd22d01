// Convolutions, matmuls and pools as convolutions and pools of images.
#include "passes/partition/legalizer.h"
#include "support/integer.h"

static Form plane_form(Legalizer *l, MlirValue tensor) {
  Shape shape = value_shape(tensor);
  return form_along(l->arena, shape, channels_first(shape.rank), l->block);
}

//===--- Constant weights ---===//

// The distances in a weight tensor between outputs, and between the inputs and taps of each.
typedef struct {
  int64_t output, outer_input, input, height, width;
  int64_t inner_inputs; // how many inputs make one outer step
} WeightStrides;

static void read_weights(Legalizer *l, Arena *scratch, MlirOperation op, WeightStrides strides,
                         Filter *filter) {
  Known weights = read_constant(l, scratch, op_operand(op, 1)), zeros = {.bytes = "", .count = 1};
  if (op_operand_count(op) > 3)
    zeros = read_constant(l, scratch, op_operand(op, 3));
  filter_allocate(scratch, filter);
  int16_t *next = filter->values;
  for (int64_t o = 0; o < filter->outputs; o++) {
    int64_t zero = known_at(&zeros, o);
    for (int64_t i = 0; i < filter->inputs; i++) {
      int64_t first = (o * strides.output) + (i / strides.inner_inputs * strides.outer_input) +
                      (i % strides.inner_inputs * strides.input);
      for (int64_t y = 0; y < filter->height; y++)
        for (int64_t x = 0; x < filter->width; x++)
          *next++ =
              (int16_t)(known_at(&weights, first + (y * strides.height) + (x * strides.width)) -
                        zero);
    }
  }
}

// The sum of (x - zero) * w is that of x * w, less zero times that of w, if padding holds `zero`.
// `result` comes with its arrangement, and gets its lanes: `wanted`, if any are and can be.
static Sum apply_filter(Legalizer *l, MlirValue tensor, Form form, const Filter *filter,
                        const Window *window, int64_t zero, IntList wanted, Form *result) {
  Grouping grouping = merge_groups(l, filter, nearest_form(l, tensor, form).lanes);
  if (wanted.count && grouping.groups == 1)
    grouping.outputs = wanted;
  form.lanes = grouping.inputs;
  result->lanes = grouping.outputs;
  MlirValue image = image_in(l, tensor, &form);
  if (window)
    image = pad_image(l, image, window, zero);
  int64_t *offsets = ARENA_NEW(l->arena, int64_t, filter->outputs);
  int64_t terms = filter->inputs * filter->height * filter->width;
  for (int64_t o = 0; zero && o < filter->outputs; o++)
    for (int64_t i = 0; i < terms; i++)
      offsets[o] -= zero * filter->values[(o * terms) + i];
  return (Sum){convolve(l, image, filter, &grouping, window),
               numbers_by_channel(l->arena, result, offsets)};
}

//===--- Convolutions ---===//

static Sum legalize_convolution(Legalizer *l, Arena *scratch, MlirOperation op, Wishes *wishes,
                                Form *form) {
  MlirValue input = op_operand(op, 0);
  Shape shape = value_shape(op_operand(op, 1));
  Window window = plane_window(scratch, op);
  Filter filter = {.groups = op_int(op, "group", 1),
                   .outputs = shape.dims[0],
                   .inputs = shape.dims[1],
                   .height = window.axes[0].size,
                   .width = window.axes[1].size,
                   .source = op_operand(op, 1)};
  int64_t taps = filter.height * filter.width, zero = signed_scalar(l, op, 2, input);
  read_weights(l, scratch, op,
               (WeightStrides){filter.inputs * taps, 0, taps, filter.width, 1, filter.inputs},
               &filter);
  *form = plane_form(l, op_result(op, 0));
  if (!choose_folding(l, input, &filter, &window, wishes))
    return apply_filter(l, input, plane_form(l, input), &filter, &window, zero, wishes->lanes,
                        form);
  int64_t phases = wishes->phases[0] * wishes->phases[1];
  IntList wanted = phases > 1 ? phase_lanes(l, filter.outputs, phases, 1) : wishes->lanes;
  input = fold_input(l, input, &window, wishes->phases, zero);
  filter = fold_filter(scratch, &filter, &window, wishes->phases);
  Sum sum = apply_filter(l, input, plane_form(l, input), &filter, NULL, zero, wanted, form);
  for (int i = 0; phases > 1 && i < form->lanes.count; i++)
    form->lanes.items[i] = floor_div(form->lanes.items[i], phases); // which keeps a hole
  return sum;
}

//===--- Matmuls ---===//

// Whether a row of `depth` elements is the channels with whole spatial dimensions.
static bool rows_are_windows(const Form *form, int64_t depth) {
  for (int dim = 0; dim < DIM_COUNT; dim++) {
    int64_t stride = form_stride(form, (Dim)dim), size = form->sizes[dim];
    bool is_inside = stride * size <= depth, is_outside = stride >= depth;
    bool is_channel = dim == DIM_GROUP || dim == DIM_CHANNEL;
    if (size > 1 && !(is_inside && dim != DIM_BATCH) && !(is_outside && !is_channel))
      return false;
  }
  return true;
}

// A convolution whose window is a row of the left operand.
static Sum multiply_by_weights(Legalizer *l, Arena *scratch, MlirOperation op, Form *result) {
  MlirValue left = op_operand(op, 0);
  Shape shape = value_shape(left);
  int64_t depth = shape.dims[shape.rank - 1];
  int64_t columns = shape_elements(value_shape(op_operand(op, 1))) / depth;
  const Image *image = computed_image(l, left);
  Form form = image && rows_are_windows(&image->form, depth)
                  ? image->form
                  : form_of_rows(l->arena, shape, l->block);
  *result = form;
  int64_t strides[DIM_COUNT];
  for (int i = 0; i < DIM_COUNT; i++) {
    Dim dim = (Dim)i;
    strides[dim] = form_stride(&form, dim) * columns;
    if (form_stride(&form, dim) < depth)
      result->sizes[dim] = 1;
  }
  form_move_dim(result, DIM_CHANNEL, DIM_COUNT - 1);
  result->sizes[DIM_CHANNEL] = columns;
  Filter filter = {.groups = 1,
                   .outputs = columns,
                   .inputs = form_channels(&form),
                   .height = form.sizes[DIM_HEIGHT] / result->sizes[DIM_HEIGHT],
                   .width = form.sizes[DIM_WIDTH] / result->sizes[DIM_WIDTH]};
  read_weights(l, scratch, op,
               (WeightStrides){1, strides[DIM_GROUP], strides[DIM_CHANNEL], strides[DIM_HEIGHT],
                               strides[DIM_WIDTH], form.sizes[DIM_CHANNEL]},
               &filter);
  return apply_filter(l, left, form, &filter, NULL, signed_scalar(l, op, 2, left), (IntList){0},
                      result);
}

// Matrices of `columns`, each in whole blocks of its own. `rows` is the form of one of them.
static Form stacked_form(Legalizer *l, Form rows, int64_t count, int64_t columns) {
  Form form = rows;
  form_move_dim(&form, DIM_GROUP, 0);
  form.sizes[DIM_GROUP] = count;
  form.sizes[DIM_CHANNEL] = columns;
  form.lanes = (IntList){0};
  for (int64_t matrix = 0; matrix < count; matrix++)
    for (int64_t i = 0; i < round_up(columns, l->block); i++)
      VEC_PUSH(l->arena, &form.lanes, i < columns ? (matrix * columns) + i : HOLE);
  form_normalise(l->arena, &form);
  return form;
}

// From count x depth x columns.
static MlirValue pack_matrices(Legalizer *l, MlirValue right, Shape shape) {
  int64_t depth = round_up(shape.dims[1], l->block), columns = round_up(shape.dims[2], l->block);
  MlirValue value = graph_reshape(&l->b, signed_host_tensor(l, right), shape);
  MlirAttribute pads = INTS(l, 0, 0, 0, 0, depth - shape.dims[1], columns - shape.dims[2]);
  value = GRAPH_VALUE(&l->b, "graph.pad", OPERANDS(value), ATTRIBUTES({"pads", pads}));
  value = GRAPH_VALUE(&l->b, "graph.transpose", OPERANDS(value),
                      ATTRIBUTES({"perm", INTS(l, 0, 2, 1)}));
  return graph_reshape(&l->b, value, (Shape){IMAGE_RANK, {shape.dims[0] * columns, depth, 1, 1}});
}

// On the host: `factor` times the sum of each output's weights, as 1 x outputs x 1 x 1.
static MlirValue scaled_weight_sums(Legalizer *l, MlirValue weights, int64_t factor) {
  MlirAttribute wide = mlirTypeAttrGet(mlirIntegerTypeGet(l->b.context, 32));
  MlirValue value = GRAPH_VALUE(&l->b, "graph.cast", OPERANDS(weights), ATTRIBUTES({"to", wide}));
  value = GRAPH_VALUE(&l->b, "graph.reduce_sum", OPERANDS(value), ATTRIBUTES({"axes", INTS(l, 1)}));
  MlirValue scale = scalar_constant(l, factor, 32);
  value = GRAPH_VALUE(&l->b, "graph.mul", OPERANDS(value, scale));
  return graph_reshape(&l->b, value, (Shape){IMAGE_RANK, {1, value_shape(weights).dims[0], 1, 1}});
}

// A convolution with a group for each matrix, whose weights the host packs. Of the four terms of
// (a - za)(b - zb), a * zb is a second convolution and za * b a bias that the host sums.
static Sum multiply_tensors(Legalizer *l, Arena *scratch, MlirOperation op, int64_t count,
                            Form *result) {
  MlirValue left = op_operand(op, 0), right = op_operand(op, 1);
  Shape shape = value_shape(left);
  int64_t depth = shape.dims[shape.rank - 1];
  int64_t columns = shape_elements(value_shape(right)) / depth / count;
  if (count > 1)
    shape = (Shape){2, {shape_elements(shape) / depth / count, depth}};
  Form rows = form_of_rows(l->arena, shape, l->block), form = stacked_form(l, rows, count, depth);
  *result = stacked_form(l, rows, count, columns);
  int64_t left_zero = signed_scalar(l, op, 2, left), right_zero = signed_scalar(l, op, 3, right);
  if (computed_image(l, right))
    note_trip(l, "relayout", "has a second operand that the host packs as the NPU's weights");
  MlirValue weights = pack_matrices(l, right, (Shape){3, {count, depth, columns}});
  MlirValue image = image_in(l, left, &form);
  MlirValue sum = NPU_VALUE(l, "graph.conv_integer", OPERANDS(image, weights),
                            ATTRIBUTES({"group", int_attribute(l->b.context, count)}));
  if (right_zero) {
    Filter filter = {
        .groups = count, .outputs = count * columns, .inputs = depth, .height = 1, .width = 1};
    filter_allocate(scratch, &filter);
    for (int64_t i = 0; i < filter.outputs * depth; i++)
      filter.values[i] = (int16_t)-right_zero;
    MlirValue term =
        convolve(l, image, &filter, &(Grouping){count, form.lanes, result->lanes}, NULL);
    sum = NPU_VALUE(l, "graph.add", OPERANDS(sum, term));
  }
  if (left_zero) {
    MlirValue term = scaled_weight_sums(l, weights, -left_zero);
    sum = NPU_VALUE(l, "graph.add", OPERANDS(sum, term));
  }
  return (Sum){sum, integers_scalar(l->arena, (int32_t)(depth * left_zero * right_zero))};
}

static Sum legalize_matmul(Legalizer *l, Arena *scratch, MlirOperation op, Form *form) {
  int64_t count = matrix_count(value_shape(op_operand(op, 1)));
  return count == 1 && is_constant_tensor(l, op_operand(op, 1))
             ? multiply_by_weights(l, scratch, op, form)
             : multiply_tensors(l, scratch, op, count, form);
}

//===--- Pools ---===//

static Sum legalize_pool(Legalizer *l, MlirOperation op, Form *form) {
  MlirValue input = op_operand(op, 0);
  Window window = plane_window(l->arena, op);
  WindowAxis h = window.axes[0], w = window.axes[1];
  Form given = nearest_form(l, input, plane_form(l, input));
  *form = plane_form(l, op_result(op, 0));
  form->lanes = given.lanes;
  // To a sum, padding is the 0 of the tensor's own type.
  bool sums = op_role(op) == ROLE_SUM_POOL;
  int64_t zero = sums ? value_sign_offset(input) : 0;
  MlirValue image = pad_image(l, image_in(l, input, &given), &window, sums ? zero : INT8_MIN);
  MlirValue result = NPU_VALUE(l, op_name(op), OPERANDS(image),
                               ATTRIBUTES({"kernel_shape", INTS(l, h.size, w.size)},
                                          {"strides", INTS(l, h.stride, w.stride)},
                                          {"dilations", INTS(l, h.dilation, w.dilation)}));
  return (Sum){result, integers_scalar(l->arena, (int32_t)(-zero * h.size * w.size))};
}

Sum legalize_anchor(Legalizer *l, MlirOperation op, Wishes *wishes, Form *form) {
  Role role = op_role(op);
  if (role == ROLE_SUM_POOL || role == ROLE_MAX_POOL)
    return legalize_pool(l, op, form);
  Arena scratch = {0};
  Sum sum = role == ROLE_MATMUL ? legalize_matmul(l, &scratch, op, form)
                                : legalize_convolution(l, &scratch, op, wishes, form);
  arena_free(&scratch);
  // A product that two layers use is computed for each, but the model asks for it once.
  op_set_attribute(value_definition(sum.value), MACS_ATTRIBUTE, op_attribute(op, MACS_ATTRIBUTE));
  op_set_attribute(op, MACS_ATTRIBUTE, NO_ATTRIBUTE);
  return sum;
}
