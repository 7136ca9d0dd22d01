#include "passes/partition/form.h"

#include "support/integer.h"

#include <string.h>

Shape form_image_shape(const Form *form) {
  const int64_t *sizes = form->sizes;
  return (Shape){IMAGE_RANK,
                 {sizes[DIM_BATCH], form->lanes.count, sizes[DIM_HEIGHT], sizes[DIM_WIDTH]}};
}

int64_t form_stride(const Form *form, Dim dim) {
  int64_t stride = 1;
  for (int i = DIM_COUNT - 1; form->order[i] != dim; i--)
    stride *= form->sizes[form->order[i]];
  return stride;
}

IntList plain_lanes(Arena *arena, int64_t count, int64_t block) {
  IntList lanes = {0};
  for (int64_t i = 0; i < round_up(count, block); i++)
    VEC_PUSH(arena, &lanes, i < count ? i : HOLE);
  return lanes;
}

IntList form_places(Arena *arena, const Form *form) {
  IntList places = plain_lanes(arena, form_channels(form), 1);
  for (int i = 0; i < form->lanes.count; i++)
    if (form->lanes.items[i] != HOLE)
      places.items[form->lanes.items[i]] = i;
  return places;
}

// Without lanes.
static Form arrangement_along(Shape shape, const Dim *dims) {
  Form form = {.sizes = {1, 1, 1, 1, 1}};
  bool is_used[DIM_COUNT] = {0};
  int count = DIM_COUNT - shape.rank;
  for (int i = 0; i < shape.rank; i++) {
    form.order[count + i] = dims[i];
    form.sizes[dims[i]] = shape.dims[i];
    is_used[dims[i]] = true;
  }
  for (int dim = DIM_COUNT - 1; dim >= 0; dim--)
    if (!is_used[dim])
      form.order[--count] = (Dim)dim;
  return form;
}

Form form_along(Arena *arena, Shape shape, const Dim *dims, int64_t block) {
  Form form = arrangement_along(shape, dims);
  form.lanes = plain_lanes(arena, form_channels(&form), block);
  return form;
}

const Dim *channels_first(int rank) {
  static const Dim planes[] = {DIM_BATCH, DIM_CHANNEL, DIM_HEIGHT, DIM_WIDTH};
  static const Dim lines[IMAGE_RANK] = {DIM_BATCH, DIM_CHANNEL, DIM_WIDTH};
  return rank == IMAGE_RANK ? planes : lines + (rank < 2);
}

// Joins the axes from `first` on until there are at most 4.
static Shape merged(Shape shape, int first) {
  for (; shape.rank > IMAGE_RANK; shape.rank--) {
    shape.dims[first] *= shape.dims[first + 1];
    for (int d = first + 1; d + 1 < shape.rank; d++)
      shape.dims[d] = shape.dims[d + 1];
  }
  return shape;
}

Form form_of_rows(Arena *arena, Shape shape, int64_t block) {
  static const Dim dims[] = {DIM_BATCH, DIM_HEIGHT, DIM_WIDTH, DIM_CHANNEL};
  shape = merged(shape, 0);
  return form_along(arena, shape, dims + IMAGE_RANK - shape.rank, block);
}

Form default_form(Arena *arena, Shape shape, int64_t block) {
  if (shape.rank < 3 || (shape.rank == 3 && shape.dims[2] % block == 0 && shape.dims[1] % block))
    return form_of_rows(arena, shape, block);
  shape = merged(shape, 2);
  return form_along(arena, shape, channels_first(shape.rank), block);
}

// The dimensions that are longer than 1, in order. Returns their number.
static int long_dims(const Form *form, Dim *dims) {
  int count = 0;
  for (int i = 0; i < DIM_COUNT; i++)
    if (form->sizes[form->order[i]] > 1)
      dims[count++] = form->order[i];
  return count;
}

bool forms_arrange_alike(const Form *a, const Form *b) {
  Dim ours[DIM_COUNT] = {0}, theirs[DIM_COUNT] = {0};
  long_dims(a, ours);
  long_dims(b, theirs);
  return memcmp(a->sizes, b->sizes, sizeof a->sizes) == 0 && memcmp(ours, theirs, sizeof ours) == 0;
}

bool form_serves(const Form *given, const Form *wanted) {
  bool serves = forms_arrange_alike(given, wanted) && given->lanes.count == wanted->lanes.count;
  for (int i = 0; serves && i < wanted->lanes.count; i++)
    serves = wanted->lanes.items[i] == HOLE || wanted->lanes.items[i] == given->lanes.items[i];
  return serves;
}

// Tries each free dimension for the axes from `axis` on, beginning with the usual one.
static bool assign_axes(const Form *form, Shape shape, int axis, unsigned taken, Dim *dims) {
  if (axis >= shape.rank || axis == IMAGE_RANK) {
    Form candidate = arrangement_along(shape, dims);
    return forms_arrange_alike(form, &candidate);
  }
  for (int i = 0; i < DIM_COUNT; i++) {
    dims[axis] = (Dim)((channels_first(shape.rank)[axis] + i) % DIM_COUNT);
    if (!(taken >> dims[axis] & 1) &&
        assign_axes(form, shape, axis + 1, taken | 1U << dims[axis], dims))
      return true;
  }
  return false;
}

bool form_find_axes(const Form *form, Shape shape, Dim *dims) {
  return assign_axes(form, shape, 0, 1U << DIM_GROUP, dims);
}

static int position_of(const Form *form, Dim dim) {
  int position = 0;
  while (form->order[position] != dim)
    position++;
  return position;
}

void form_move_dim(Form *form, Dim dim, int position) {
  Form before = *form;
  int from = position_of(form, dim);
  for (int i = 0; i < DIM_COUNT; i++) {
    if (i == position)
      form->order[i] = dim;
    else if (i >= from && i < position && i + 1 < DIM_COUNT)
      form->order[i] = before.order[i + 1];
    else if (i <= from && i > position && i > 0)
      form->order[i] = before.order[i - 1];
  }
}

void form_normalise(Arena *arena, Form *form) {
  int64_t groups = form->sizes[DIM_GROUP], channels = form->sizes[DIM_CHANNEL];
  int64_t group_stride = form_stride(form, DIM_GROUP), stride = form_stride(form, DIM_CHANNEL);
  if (groups == 1)
    return;
  if (channels == 1) {
    int group_at = position_of(form, DIM_GROUP), channel_at = position_of(form, DIM_CHANNEL);
    form->order[group_at] = DIM_CHANNEL;
    form->order[channel_at] = DIM_GROUP;
  } else if (stride == group_stride * groups) {
    IntList shuffled = {0};
    for (int i = 0; i < form->lanes.count; i++) {
      int64_t lane = form->lanes.items[i];
      VEC_PUSH(arena, &shuffled,
               lane == HOLE ? HOLE : (lane % channels * groups) + (lane / channels));
    }
    form->lanes = shuffled;
  } else if (group_stride != stride * channels) {
    return;
  }
  form->sizes[DIM_GROUP] = 1;
  form->sizes[DIM_CHANNEL] = groups * channels;
}

// Whether stepping along the dimension and along the axis cover a common range of strides.
static bool overlaps(const Form *form, Dim dim, Shape shape, int axis) {
  int64_t ours = form_stride(form, dim), theirs = shape_strides(shape).dims[axis];
  return max_i64(ours, theirs) < min_i64(ours * form->sizes[dim], theirs * shape.dims[axis]);
}

static bool keeps_axis(Shape to, Shape from, int axis) {
  int own = axis + from.rank - to.rank;
  return own >= 0 && from.dims[own] > 1;
}

// Whether the dimension overlaps an axis that the operand has, or else one that it lacks.
static bool meets_axis(const Form *form, Shape to, Shape from, Dim dim, bool is_kept) {
  for (int axis = 0; axis < to.rank; axis++)
    if (keeps_axis(to, from, axis) == is_kept && overlaps(form, dim, to, axis))
      return true;
  return false;
}

bool form_operand_varies(const Form *form, Shape to, Shape from, Dim dim) {
  if (meets_axis(form, to, from, dim, true))
    return true;
  // A step also reaches the axes outside it, unless it stays within whole rows of them.
  int64_t end = form_stride(form, dim) * form->sizes[dim];
  Shape strides = shape_strides(to);
  for (int axis = 0; form->sizes[dim] > 1 && axis < to.rank; axis++) {
    int64_t stride = strides.dims[axis];
    bool is_apart = stride % end == 0 || form_stride(form, dim) % (stride * to.dims[axis]) == 0;
    if (keeps_axis(to, from, axis) && !is_apart)
      return true;
  }
  return false;
}

bool form_of_operand(Arena *arena, const Form *form, Shape to, Shape from, Form *operand) {
  *operand = *form;
  for (int dim = 0; dim < DIM_COUNT; dim++) {
    if (!meets_axis(form, to, from, (Dim)dim, false))
      continue;
    if (meets_axis(form, to, from, (Dim)dim, true))
      return false;
    operand->sizes[dim] = 1;
  }
  operand->lanes = (IntList){0};
  int64_t channels = form->sizes[DIM_CHANNEL], kept = operand->sizes[DIM_CHANNEL];
  for (int i = 0; i < form->lanes.count; i++) {
    int64_t lane = form->lanes.items[i], group = lane / channels % operand->sizes[DIM_GROUP];
    VEC_PUSH(arena, &operand->lanes, lane == HOLE ? HOLE : (group * kept) + (lane % kept));
  }
  form_normalise(arena, operand);
  return true;
}

// Where the channels span two axes, makes the outer one the group.
static void split_channels(Form *form, Shape shape) {
  int64_t stride = form_stride(form, DIM_CHANNEL), channels = form->sizes[DIM_CHANNEL];
  Shape strides = shape_strides(shape);
  for (int axis = 0; form->sizes[DIM_GROUP] == 1 && axis < shape.rank; axis++) {
    int64_t inner = strides.dims[axis] / stride;
    if (strides.dims[axis] % stride || inner <= 1 || inner >= channels || channels % inner)
      continue;
    form_move_dim(form, DIM_GROUP, 0);
    form_move_dim(form, DIM_GROUP, position_of(form, DIM_CHANNEL) - 1);
    form->sizes[DIM_GROUP] = channels / inner;
    form->sizes[DIM_CHANNEL] = inner;
  }
}

bool form_transpose(Arena *arena, Form *form, Shape shape, const int64_t *permutation) {
  split_channels(form, shape);
  Form moved = *form;
  int count = 0;
  for (int dim = 0; dim < DIM_COUNT; dim++)
    if (form->sizes[dim] == 1)
      moved.order[count++] = (Dim)dim;
  bool is_placed[DIM_COUNT] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    for (int i = 0; i < DIM_COUNT; i++) {
      Dim dim = form->order[i];
      if (!overlaps(form, dim, shape, (int)permutation[axis]))
        continue;
      if (is_placed[dim])
        return false;
      is_placed[dim] = true;
      moved.order[count++] = dim;
    }
  }
  *form = moved;
  form_normalise(arena, form);
  return true;
}
