// Lays weights out for the lanes of a convolution's input and output.
#include "ir/constant.h"
#include "passes/partition/legalizer.h"
#include "support/integer.h"

#include <stdlib.h>

void filter_allocate(Arena *arena, Filter *filter) {
  filter->values =
      ARENA_NEW(arena, int16_t, filter->outputs * filter->inputs * filter->height * filter->width);
}

// Cuts the lanes into ranges of `width`, and finds the range of each group. Returns the most groups
// that one range has, or 0 when a group lies in two.
static int64_t assign_ranges(const Filter *filter, IntList lanes, int64_t width, int64_t *ranges) {
  for (int64_t group = 0; group < filter->groups; group++)
    ranges[group] = -1;
  int64_t most = 0;
  for (int64_t i = 0, count = 0; i < lanes.count; i++) {
    if (i % width == 0)
      count = 0;
    if (lanes.items[i] == HOLE)
      continue;
    int64_t *range = &ranges[lanes.items[i] / filter->inputs];
    if (*range >= 0 && *range != i / width)
      return 0;
    count += *range < 0;
    most = max_i64(most, count);
    *range = i / width;
  }
  return most;
}

static IntList with_holes(Arena *arena, IntList lanes, int64_t count) {
  IntList longer = {0};
  for (int i = 0; i < count; i++)
    VEC_PUSH(arena, &longer, i < lanes.count ? lanes.items[i] : HOLE);
  return longer;
}

Grouping merge_groups(Legalizer *l, const Filter *filter, IntList lanes) {
  if (filter->groups == 1)
    return (Grouping){1, lanes, plain_lanes(l->arena, filter->outputs, l->block)};
  int64_t *ranges = ARENA_NEW(l->arena, int64_t, filter->groups);
  int64_t outputs = filter->outputs / filter->groups, width = lanes.count, least_work = INT64_MAX;
  // No range is narrower on the side of the outputs than a block.
  for (int64_t candidate = l->block;
       candidate <= lanes.count && (lanes.count * l->block) < least_work; candidate += l->block) {
    int64_t most = assign_ranges(filter, lanes, candidate, ranges);
    int64_t work = round_up(lanes.count, candidate) * round_up(most * outputs, l->block);
    if (most && work < least_work) {
      least_work = work;
      width = candidate;
    }
  }
  int64_t output_width = round_up(assign_ranges(filter, lanes, width, ranges) * outputs, l->block);
  Grouping grouping = {.groups = ceil_div(lanes.count, width)};
  grouping.inputs = with_holes(l->arena, lanes, grouping.groups * width);
  if (outputs == filter->inputs && output_width == width) {
    grouping.outputs = grouping.inputs;
    return grouping;
  }
  grouping.outputs = with_holes(l->arena, (IntList){0}, grouping.groups * output_width);
  int64_t *filled = ARENA_NEW(l->arena, int64_t, grouping.groups);
  for (int64_t output = 0; output < filter->outputs; output++) {
    int64_t range = ranges[output / outputs];
    grouping.outputs.items[(range * output_width) + filled[range]++] = output;
  }
  return grouping;
}

static int64_t clamp_to_i8(int64_t value) { return min_i64(max_i64(value, INT8_MIN), INT8_MAX); }

// A weight less its zero point is the sum of up to three parts that each fit in i8. Writes one of
// them, and returns whether more follow.
static bool write_part(const Filter *filter, const Grouping *grouping, int part, int8_t *weights) {
  int64_t inputs = grouping->inputs.count / grouping->groups;
  int64_t outputs = grouping->outputs.count / grouping->groups;
  int64_t taps = filter->height * filter->width;
  bool has_more = false;
  for (int64_t o = 0; o < grouping->outputs.count; o++) {
    int64_t output = grouping->outputs.items[o];
    int64_t first = output / (filter->outputs / filter->groups) * filter->inputs;
    const int64_t *lanes = grouping->inputs.items + (o / outputs * inputs);
    for (int64_t i = 0; output != HOLE && i < inputs; i++) {
      if (lanes[i] < first || lanes[i] >= first + filter->inputs)
        continue;
      const int16_t *values = filter_taps(filter, output, lanes[i] - first);
      for (int64_t tap = 0; tap < taps; tap++) {
        int64_t rest = values[tap];
        for (int earlier = 0; earlier < part; earlier++)
          rest -= clamp_to_i8(rest);
        weights[(((o * inputs) + i) * taps) + tap] = (int8_t)clamp_to_i8(rest);
        has_more |= rest != clamp_to_i8(rest);
      }
    }
  }
  return has_more;
}

// Most weights need no change, and are then not kept twice.
static bool source_holds(Legalizer *l, MlirValue source, MlirType type, const int8_t *weights) {
  if (!source.ptr || !constant_of(source).ptr || !mlirTypeEqual(value_type(source), type))
    return false;
  Known known = read_constant(l, l->arena, source);
  return known.count == shaped_type_bytes(type) &&
         memcmp(known.bytes, weights, (size_t)known.count) == 0;
}

// Zeros after an error.
static MlirValue weight_part(Legalizer *l, const Filter *filter, const Grouping *grouping, int part,
                             bool *has_more) {
  Shape shape = {IMAGE_RANK,
                 {grouping->outputs.count, grouping->inputs.count / grouping->groups,
                  filter->height, filter->width}};
  MlirType type = tensor_type(shape, mlirIntegerTypeGet(l->b.context, 8));
  int8_t *weights = calloc((size_t)shape_elements(shape), 1);
  if (!weights) {
    ir_error(l->b.location, "out of memory for weights of %s", shape_text(l->arena, shape));
    l->failed = true;
    *has_more = false;
    MlirAttribute zero = mlirIntegerAttrGet(element_of(type), 0);
    return ir_tensor_constant(&l->b, mlirDenseElementsAttrSplatGet(type, zero));
  }
  *has_more = write_part(filter, grouping, part, weights);
  if (source_holds(l, filter->source, type, weights)) {
    free(weights);
    return filter->source;
  }
  return ir_tensor_constant(&l->b, constant_attribute(type, "weights", weights, free, weights));
}

MlirValue convolve(Legalizer *l, MlirValue image, const Filter *filter, const Grouping *grouping,
                   const Window *window) {
  MlirAttribute strides = NO_ATTRIBUTE, dilations = NO_ATTRIBUTE, groups = NO_ATTRIBUTE;
  if (window && (window->axes[0].stride > 1 || window->axes[1].stride > 1))
    strides = INTS(l, window->axes[0].stride, window->axes[1].stride);
  if (window && (window->axes[0].dilation > 1 || window->axes[1].dilation > 1))
    dilations = INTS(l, window->axes[0].dilation, window->axes[1].dilation);
  if (grouping->groups > 1)
    groups = int_attribute(l->b.context, grouping->groups);
  MlirValue sum = NO_VALUE;
  bool has_more = true;
  for (int part = 0; has_more; part++) {
    MlirValue weights = weight_part(l, filter, grouping, part, &has_more);
    MlirValue product =
        NPU_VALUE(l, "graph.conv_integer", OPERANDS(image, weights),
                  ATTRIBUTES({"strides", strides}, {"dilations", dilations}, {"group", groups}));
    sum = sum.ptr ? NPU_VALUE(l, "graph.add", OPERANDS(sum, product)) : product;
  }
  return sum;
}
