// Operators that only move elements. Where they can, they change an image's form and not the image.
#include "passes/partition/legalizer.h"
#include "support/integer.h"

// Dimensions for the axes of the first `count` operands: those of one that is on the NPU already.
static void choose_axes(const Legalizer *l, MlirOperation op, int count, Dim *dims) {
  for (int i = 0; i < count; i++) {
    const Image *image = computed_image(l, op_operand(op, i));
    if (image && form_find_axes(&image->form, value_shape(op_operand(op, i)), dims))
      return;
  }
  Shape shape = value_shape(op_operand(op, 0));
  Form form = default_form(l->arena, shape, l->block);
  form_find_axes(&form, shape, dims);
}

static Form form_with_axes(const Legalizer *l, MlirValue tensor, const Dim *dims) {
  return nearest_form(l, tensor, form_along(l->arena, value_shape(tensor), dims, l->block));
}

// Every later layer pays for holes, so they are closed once they are half of the lanes.
static void define_compact_image(Legalizer *l, MlirValue tensor, Image image) {
  IntList plain = plain_lanes(l->arena, form_channels(&image.form), l->block);
  MlirValue compact =
      image.form.lanes.count >= 2 * plain.count ? move_lanes(l, &image, plain) : NO_VALUE;
  if (compact.ptr) {
    image.value = compact;
    image.form.lanes = plain;
  }
  define_image(l, tensor, image);
}

static void legalize_concat(Legalizer *l, MlirOperation op) {
  MlirValue result = op_result(op, 0);
  int64_t rank = value_shape(result).rank, axis = floor_mod(op_int(op, "axis", 0), rank);
  Dim dims[IMAGE_RANK];
  choose_axes(l, op, op_operand_count(op), dims);
  bool joins_channels = dims[axis] == DIM_CHANNEL;
  Form form = form_with_axes(l, result, dims);
  form.lanes = joins_channels ? (IntList){0} : form_with_axes(l, op_operand(op, 0), dims).lanes;
  ValueList images = {0};
  int64_t channels = 0;
  for (int i = 0; i < op_operand_count(op); i++) {
    Form part = form_with_axes(l, op_operand(op, i), dims);
    if (!joins_channels)
      part.lanes = form.lanes;
    for (int k = 0; joins_channels && k < part.lanes.count; k++)
      VEC_PUSH(l->arena, &form.lanes,
               part.lanes.items[k] == HOLE ? HOLE : channels + part.lanes.items[k]);
    channels += form_channels(&part);
    MlirValue image = image_in(l, op_operand(op, i), &part);
    VEC_PUSH(l->arena, &images, image);
  }
  MlirAttribute image_axis = int_attribute(l->b.context, dim_image_axis(dims[axis]));
  MlirValue joined =
      NPU_VALUE(l, "graph.concat", OPERAND_LIST(images), ATTRIBUTES({"axis", image_axis}));
  define_compact_image(l, result, (Image){joined, form});
}

// The other channels become holes, and the blocks at either end that have nothing else go.
static void slice_channels(Legalizer *l, Image *image, int64_t start, int64_t count) {
  int64_t *lanes = ARENA_NEW(l->arena, int64_t, image->form.lanes.count);
  int64_t first = image->form.lanes.count, end = 0;
  for (int i = 0; i < image->form.lanes.count; i++) {
    int64_t lane = image->form.lanes.items[i] - start;
    bool is_kept = lane >= 0 && lane < count;
    lanes[i] = is_kept ? lane : HOLE;
    if (is_kept) {
      first = min_i64(first, i / l->block * l->block);
      end = round_up(i + 1, l->block);
    }
  }
  image->value = slice_image(l, image->value, 1, first, end - first);
  image->form.lanes = (IntList){lanes + first, (int)(end - first), (int)(end - first)};
}

static void legalize_slice(Legalizer *l, MlirOperation op) {
  Shape shape = value_shape(op_result(op, 0));
  SliceSteps kept = slice_steps(l->arena, op);
  Dim dims[IMAGE_RANK];
  choose_axes(l, op, 1, dims);
  Image image = {.form = form_with_axes(l, op_operand(op, 0), dims)};
  image.value = image_in(l, op_operand(op, 0), &image.form);
  for (int d = 0; d < shape.rank; d++) {
    if (dims[d] == DIM_CHANNEL)
      slice_channels(l, &image, kept.starts[d], shape.dims[d]);
    else
      image.value =
          slice_image(l, image.value, dim_image_axis(dims[d]), kept.starts[d], shape.dims[d]);
    image.form.sizes[dims[d]] = shape.dims[d];
  }
  define_compact_image(l, op_result(op, 0), image);
}

static void legalize_pad(Legalizer *l, MlirOperation op) {
  MlirValue input = op_operand(op, 0), result = op_result(op, 0);
  int rank = value_shape(input).rank;
  const Dim *dims = channels_first(rank);
  IntList pads = attribute_ints(l->arena, op_attribute(op, "pads"));
  Window border = {.rank = 2};
  for (int d = 2; d < rank; d++)
    border.axes[dims[d] - DIM_HEIGHT] =
        (WindowAxis){.low = pads.items[d], .high = pads.items[rank + d]};
  Form given = form_with_axes(l, input, dims), form = form_with_axes(l, result, dims);
  form.lanes = given.lanes;
  int64_t value = signed_scalar(l, op, 1, input);
  define_image(l, result, (Image){pad_image(l, image_in(l, input, &given), &border, value), form});
}

static bool transpose_form(Legalizer *l, MlirOperation op, Form *form) {
  Node node = node_of(l->arena, op);
  Shape shape = node_shape(&node, 0);
  IntList permutation = node_axes(&node, "perm", shape.rank, shape.rank);
  for (int d = 0; !node_attribute(&node, "perm").ptr && d < shape.rank; d++)
    permutation.items[d] = shape.rank - 1 - d;
  return form_transpose(l->arena, form, shape, permutation.items);
}

static void legalize_view(Legalizer *l, MlirOperation op) {
  const Image *given = computed_image(l, op_operand(op, 0));
  Image image = given ? *given : (Image){0};
  if (given && (op_role(op) == ROLE_RESHAPE || transpose_form(l, op, &image.form))) {
    define_image(l, op_result(op, 0), image);
    return;
  }
  note_trip(l, graph_op_kind(graph_op(op)), "gives an order that only the host can bring about");
  MlirValue input = host_tensor(l, op_operand(op, 0));
  MlirOperation copy = ir_clone(&l->b, op, NULL);
  mlirOperationSetOperand(copy, 0, input);
  op_set_attribute(copy, DEVICE_ATTRIBUTE, NO_ATTRIBUTE);
  value_map_put(l->arena, &l->on_host, op_result(op, 0), op_result(copy, 0));
}

void legalize_movement(Legalizer *l, MlirOperation op) {
  switch (op_role(op)) {
  case ROLE_CONCAT:
    legalize_concat(l, op);
    break;
  case ROLE_SLICE:
    legalize_slice(l, op);
    break;
  case ROLE_PAD:
    legalize_pad(l, op);
    break;
  default:
    legalize_view(l, op);
  }
}
