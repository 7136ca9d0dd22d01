// Brings tensors into the forms that their users need, on the NPU and on the host.
#include "ir/constant.h"
#include "passes/partition/legalizer.h"

typedef VEC(Image) ImageList;

MlirValue placed_on_npu(MlirValue result) {
  op_place_on_npu(value_definition(result));
  return result;
}

//===--- Constants ---===//

bool is_constant_tensor(const Legalizer *l, MlirValue tensor) {
  return constant_set_has(&l->constants, tensor) && value_is_known(tensor);
}

Known read_constant(Legalizer *l, Arena *arena, MlirValue tensor) {
  Known known;
  if (known_read(arena, tensor, &known))
    return known;
  l->failed = true;
  return (Known){.bytes = "", .count = 1};
}

int64_t signed_scalar(Legalizer *l, MlirOperation op, int operand, MlirValue like) {
  if (operand >= op_operand_count(op))
    return value_sign_offset(like);
  Known known = read_constant(l, l->arena, op_operand(op, operand));
  return known_at(&known, 0) + value_sign_offset(like);
}

MlirValue scalar_constant(Legalizer *l, int64_t value, unsigned bits) {
  return integers_constant(&l->b, integers_scalar(l->arena, value), bits);
}

//===--- On the host ---===//

// Between the dimensions in the form's order and in the image's.
static MlirValue host_reorder(Legalizer *l, MlirValue value, const Form *form, bool to_image) {
  Shape shape = {.rank = DIM_COUNT};
  int64_t permutation[DIM_COUNT];
  bool moves = false;
  for (int i = 0, last = -1; i < DIM_COUNT; i++) {
    int dim = form->order[i];
    shape.dims[i] = form->sizes[to_image ? dim : i];
    permutation[to_image ? dim : i] = to_image ? i : dim;
    if (form->sizes[dim] > 1) {
      moves |= dim < last;
      last = dim;
    }
  }
  if (!moves)
    return value;
  value = graph_reshape(&l->b, value, shape);
  return GRAPH_VALUE(&l->b, "graph.transpose", OPERANDS(value),
                     ATTRIBUTES({"perm", ints_attribute(l->b.context, permutation, DIM_COUNT)}));
}

// The channels that `picks` lists, with zeros for its holes.
static MlirValue host_pick_channels(Legalizer *l, MlirValue value, IntList picks) {
  int64_t count = value_shape(value).dims[1];
  bool is_prefix = true;
  for (int i = 0; i < picks.count; i++)
    is_prefix &= picks.items[i] == (i < count ? i : HOLE);
  if (is_prefix && picks.count == count)
    return value;
  if (is_prefix && picks.count > count)
    return GRAPH_VALUE(&l->b, "graph.pad", OPERANDS(value),
                       ATTRIBUTES({"pads", INTS(l, 0, 0, 0, 0, 0, picks.count - count, 0, 0)}));
  if (is_prefix)
    return GRAPH_VALUE(
        &l->b, "graph.slice", OPERANDS(value),
        ATTRIBUTES({"starts", INTS(l, 0)}, {"ends", INTS(l, picks.count)}, {"axes", INTS(l, 1)}));
  int64_t *positions = ARENA_NEW(l->arena, int64_t, picks.count);
  for (int i = 0; i < picks.count; i++)
    positions[i] = picks.items[i] == HOLE ? count : picks.items[i];
  MlirType type = tensor_type((Shape){1, {picks.count}}, mlirIntegerTypeGet(l->b.context, 64));
  MlirValue indices =
      ir_tensor_constant(&l->b, mlirDenseElementsAttrInt64Get(type, picks.count, positions));
  return GRAPH_VALUE(&l->b, "graph.gather", OPERANDS(value, indices),
                     ATTRIBUTES({"axis", int_attribute(l->b.context, 1)}));
}

static MlirValue host_cast(Legalizer *l, MlirValue value, MlirType element) {
  return GRAPH_VALUE(&l->b, "graph.cast", OPERANDS(value),
                     ATTRIBUTES({"to", mlirTypeAttrGet(element)}));
}

// Of an i8 value. It is its own inverse.
static MlirValue host_flip_top_bit(Legalizer *l, MlirValue value) {
  MlirValue top = scalar_constant(l, INT8_MIN, 8);
  return GRAPH_VALUE(&l->b, "graph.add", OPERANDS(value, top));
}

static MlirValue download(Legalizer *l, const Image *image, Shape shape) {
  MlirValue value = host_pick_channels(l, image->value, form_places(l->arena, &image->form));
  return graph_reshape(&l->b, host_reorder(l, value, &image->form, false), shape);
}

MlirValue host_tensor(Legalizer *l, MlirValue tensor) {
  const Image *image = computed_image(l, tensor);
  if (!image || map_get(&l->on_host, tensor.ptr))
    return value_map_get(&l->on_host, tensor);
  MlirValue value = download(l, image, value_shape(tensor));
  if (value_sign_offset(tensor))
    value = host_cast(l, host_flip_top_bit(l, value), element_of(value_type(tensor)));
  value_map_put(l->arena, &l->on_host, tensor, value);
  return value;
}

MlirValue signed_host_tensor(Legalizer *l, MlirValue tensor) {
  const Image *image = computed_image(l, tensor);
  if (image)
    return download(l, image, value_shape(tensor));
  MlirValue value = host_tensor(l, tensor);
  if (!value_sign_offset(tensor))
    return value;
  return host_flip_top_bit(l, host_cast(l, value, mlirIntegerTypeGet(l->b.context, 8)));
}

static MlirValue upload(Legalizer *l, MlirValue tensor, const Form *form) {
  Shape shape = form_image_shape(form);
  shape.dims[1] = form_channels(form);
  MlirValue value = host_reorder(l, signed_host_tensor(l, tensor), form, true);
  return host_pick_channels(l, graph_reshape(&l->b, value, shape), form->lanes);
}

void note_trip(Legalizer *l, const char *kind, const char *reason) {
  VEC_PUSH(l->arena, &l->trips,
           (NodePlacement){
               .nodes = location_names(l->arena, l->b.location), .kind = kind, .reason = reason});
}

//===--- On the NPU ---===//

static MlirValue slice_image(Legalizer *l, MlirValue image, int axis, int64_t start,
                             int64_t count) {
  if (count == value_shape(image).dims[axis])
    return image;
  return NPU_VALUE(l, "graph.slice", OPERANDS(image),
                   ATTRIBUTES({"starts", INTS(l, start)}, {"ends", INTS(l, start + count)},
                              {"axes", INTS(l, axis)}));
}

MlirValue pad_image(Legalizer *l, MlirValue image, const Window *window, int64_t value) {
  if (!window_is_padded(window))
    return image;
  WindowAxis h = window->axes[0], w = window->axes[1];
  MlirValue filler = scalar_constant(l, value, 8);
  return NPU_VALUE(l, "graph.pad", OPERANDS(image, filler),
                   ATTRIBUTES({"pads", INTS(l, 0, 0, h.low, w.low, 0, 0, h.high, w.high)}));
}

// For each block of `lanes`, where it starts in the image. Empty if one is not there as a whole.
static IntList find_blocks(Legalizer *l, const Image *image, IntList lanes) {
  IntList places = form_places(l->arena, &image->form), starts = {0};
  for (int64_t first = 0, next = 0; first < lanes.count; first += l->block) {
    bool is_found = false;
    int64_t start = next % image->form.lanes.count;
    for (int64_t i = 0; i < l->block; i++) {
      if (lanes.items[first + i] == HOLE)
        continue;
      int64_t place = places.items[lanes.items[first + i]];
      if (place % l->block != i || (is_found && place - i != start))
        return (IntList){0};
      start = place - i;
      is_found = true;
    }
    VEC_PUSH(l->arena, &starts, start);
    next = start + l->block;
  }
  return starts;
}

static MlirValue move_blocks(Legalizer *l, MlirValue image, IntList starts) {
  ValueList runs = {0};
  for (int first = 0, end; first < starts.count; first = end) {
    for (end = first + 1; end < starts.count; end++)
      if (starts.items[end] != starts.items[end - 1] + l->block)
        break;
    MlirValue run = slice_image(l, image, 1, starts.items[first], (end - first) * l->block);
    VEC_PUSH(l->arena, &runs, run);
  }
  return runs.count == 1 ? runs.items[0]
                         : NPU_VALUE(l, "graph.concat", OPERAND_LIST(runs),
                                     ATTRIBUTES({"axis", int_attribute(l->b.context, 1)}));
}

MlirValue move_lanes(Legalizer *l, const Image *image, IntList lanes) {
  enum { MAX_MOVED_CHANNELS = 8192 };
  IntList starts = find_blocks(l, image, lanes);
  if (starts.count)
    return move_blocks(l, image->value, starts);
  if (!machine_can_requantize(l->machine) || lanes.count > MAX_MOVED_CHANNELS ||
      image->form.lanes.count > MAX_MOVED_CHANNELS)
    return NO_VALUE;
  int64_t channels = form_channels(&image->form);
  Arena scratch = {0};
  Filter identity = {.groups = 1, .outputs = channels, .inputs = channels, .height = 1, .width = 1};
  filter_allocate(&scratch, &identity);
  for (int64_t i = 0; i < channels; i++)
    *filter_taps(&identity, i, i) = 1;
  MlirValue sum =
      convolve(l, image->value, &identity, &(Grouping){1, image->form.lanes, lanes}, NULL);
  arena_free(&scratch);
  return requantize_image(l, sum);
}

void define_image(Legalizer *l, MlirValue tensor, Image image) {
  map_put(l->arena, &l->computed, tensor.ptr, arena_copy(l->arena, &image, 1, sizeof image));
}

Form nearest_form(const Legalizer *l, MlirValue tensor, Form form) {
  const Image *image = computed_image(l, tensor);
  if (image && forms_arrange_alike(&image->form, &form))
    form.lanes = image->form.lanes;
  return form;
}

MlirValue image_in(Legalizer *l, MlirValue tensor, const Form *form) {
  const Image *image = computed_image(l, tensor);
  if (image && form_serves(&image->form, form))
    return image->value;
  ImageList *copies = map_get(&l->copies, tensor.ptr);
  if (!copies) {
    copies = ARENA_NEW(l->arena, ImageList, 1);
    map_put(l->arena, &l->copies, tensor.ptr, copies);
  }
  for (int i = 0; i < copies->count; i++)
    if (form_serves(&copies->items[i].form, form))
      return copies->items[i].value;
  MlirValue value = NO_VALUE;
  if (image && forms_arrange_alike(&image->form, form))
    value = move_lanes(l, image, form->lanes);
  if (!value.ptr && image)
    note_trip(l, "relayout", "needs an operand in an order that only the host can bring it into");
  if (!value.ptr)
    value = upload(l, tensor, form);
  VEC_PUSH(l->arena, copies, (Image){value, *form});
  return value;
}
