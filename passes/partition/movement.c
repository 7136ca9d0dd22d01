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

static IntList without_empty_blocks(Legalizer *l, IntList lanes) {
  IntList kept = {0};
  for (int64_t first = 0; first < lanes.count; first += l->block) {
    bool is_used = false;
    for (int64_t i = first; i < first + l->block; i++)
      is_used |= lanes.items[i] != HOLE;
    for (int64_t i = first; is_used && i < first + l->block; i++)
      VEC_PUSH(l->arena, &kept, lanes.items[i]);
  }
  return kept;
}

// Every later layer pays for holes. Empty blocks only have to be left out of a copy, while other
// holes take a convolution to close, and stay until they are half of the lanes.
static void define_compact_image(Legalizer *l, MlirValue tensor, Image image) {
  IntList plain = plain_lanes(l->arena, form_channels(&image.form), l->block);
  IntList lanes = without_empty_blocks(l, image.form.lanes);
  MlirValue compact = lanes.count >= 2 * plain.count ? move_lanes(l, &image, plain) : NO_VALUE;
  if (compact.ptr)
    lanes = plain;
  else if (lanes.count < image.form.lanes.count)
    compact = move_lanes(l, &image, lanes);
  if (compact.ptr) {
    image.value = compact;
    image.form.lanes = lanes;
  }
  define_image(l, tensor, image);
}

static void run_on_host(Legalizer *l, MlirOperation op, const char *reason) {
  note_trip(l, graph_op_kind(graph_op(op)), reason);
  ValueList inputs = op_operands(l->arena, op);
  for (int i = 0; i < inputs.count; i++)
    inputs.items[i] = host_tensor(l, inputs.items[i]);
  MlirOperation copy = ir_clone(&l->b, op, NULL);
  for (int i = 0; i < inputs.count; i++)
    mlirOperationSetOperand(copy, i, inputs.items[i]);
  op_set_attribute(copy, DEVICE_ATTRIBUTE, NO_ATTRIBUTE);
  value_map_put(l->arena, &l->on_host, op_result(op, 0), op_result(copy, 0));
}

static bool only_the_host_uses(const Legalizer *l, MlirValue tensor) {
  OpList pending = value_users(l->arena, tensor);
  while (pending.count) {
    MlirOperation user = pending.items[--pending.count];
    if (!op_is_on_npu(user))
      continue;
    if (op_role(user) < ROLE_RESHAPE)
      return false;
    OpList further = value_users(l->arena, op_result(user, 0));
    for (int i = 0; i < further.count; i++)
      VEC_PUSH(l->arena, &pending, further.items[i]);
  }
  return true;
}

// Whether an operand that the NPU has computed could reach the concat only through the host.
static bool needs_a_trip(const Legalizer *l, MlirOperation op, const Dim *dims) {
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    const Image *image = computed_image(l, operand);
    Form form = form_with_axes(l, operand, dims);
    if (image ? !forms_arrange_alike(&image->form, &form) : op_is_on_npu(value_definition(operand)))
      return true;
  }
  return false;
}

static void legalize_concat(Legalizer *l, MlirOperation op) {
  MlirValue result = op_result(op, 0);
  int64_t rank = value_shape(result).rank, axis = floor_mod(op_int(op, "axis", 0), rank);
  Dim dims[IMAGE_RANK];
  choose_axes(l, op, op_operand_count(op), dims);
  if (needs_a_trip(l, op, dims) && only_the_host_uses(l, result)) {
    run_on_host(l, op, "joins what the host has to rearrange, and gives it only to the host");
    return;
  }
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

// Channel picks[i] becomes channel i, and the others become holes.
static void pick_channels(Legalizer *l, Image *image, IntList picks) {
  IntList places = form_places(l->arena, &image->form);
  IntList lanes = plain_lanes(l->arena, image->form.lanes.count, 1);
  for (int i = 0; i < lanes.count; i++)
    lanes.items[i] = HOLE;
  for (int i = 0; i < picks.count; i++)
    lanes.items[places.items[picks.items[i]]] = i;
  image->form.lanes = lanes;
}

static void legalize_gather(Legalizer *l, MlirOperation op) {
  MlirValue input = op_operand(op, 0);
  Image image = {.form = form_with_axes(l, input, channels_first(value_shape(input).rank))};
  image.value = image_in(l, input, &image.form);
  Known indices = read_constant(l, l->arena, op_operand(op, 1));
  IntList picks = plain_lanes(l->arena, value_shape(op_result(op, 0)).dims[1], 1);
  for (int i = 0; i < picks.count; i++)
    picks.items[i] = floor_mod(known_at(&indices, i), image.form.sizes[DIM_CHANNEL]);
  pick_channels(l, &image, picks);
  image.form.sizes[DIM_CHANNEL] = picks.count;
  define_compact_image(l, op_result(op, 0), image);
}

static void legalize_slice(Legalizer *l, MlirOperation op) {
  Shape shape = value_shape(op_result(op, 0));
  SliceSteps kept = slice_steps(l->arena, op);
  Dim dims[IMAGE_RANK];
  choose_axes(l, op, 1, dims);
  Image image = {.form = form_with_axes(l, op_operand(op, 0), dims)};
  image.value = image_in(l, op_operand(op, 0), &image.form);
  Shape whole = value_shape(image.value), ends = whole;
  int64_t starts[IMAGE_RANK] = {0}, steps[IMAGE_RANK] = {1, 1, 1, 1};
  bool cuts = false;
  for (int d = 0; d < shape.rank; d++) {
    int axis = dim_image_axis(dims[d]);
    if (dims[d] == DIM_CHANNEL) {
      IntList picks = {0};
      for (int64_t i = 0; i < shape.dims[d]; i++)
        VEC_PUSH(l->arena, &picks, kept.starts[d] + (i * kept.steps[d]));
      pick_channels(l, &image, picks);
    } else if (shape.dims[d] < whole.dims[axis]) {
      cuts = true;
      starts[axis] = kept.starts[d];
      steps[axis] = kept.steps[d];
      ends.dims[axis] = starts[axis] + ((shape.dims[d] - 1) * steps[axis]) + 1;
    }
    image.form.sizes[dims[d]] = shape.dims[d];
  }
  if (cuts)
    image.value =
        NPU_VALUE(l, "graph.slice", OPERANDS(image.value),
                  ATTRIBUTES({"starts", ints_attribute(l->b.context, starts, IMAGE_RANK)},
                             {"ends", ints_attribute(l->b.context, ends.dims, IMAGE_RANK)},
                             {"steps", ints_attribute(l->b.context, steps, IMAGE_RANK)}));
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
  run_on_host(l, op, "gives an order that only the host can bring about");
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
  case ROLE_GATHER:
    legalize_gather(l, op);
    break;
  case ROLE_UPSAMPLE:
  case ROLE_INTERLEAVE:
    legalize_spread(l, op);
    break;
  default:
    legalize_view(l, op);
  }
}
