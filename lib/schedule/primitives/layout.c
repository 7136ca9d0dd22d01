// The primitive that changes the order in which a buffer's elements are stored.
#include "dialects/graph/layout.h"

#include "analysis/requests.h"
#include "ir/function.h"
#include "schedule/rewrite.h"
#include "schedule/schedule.h"

static bool read_layout(Schedule *schedule, MlirOperation stage, MlirAttribute attribute,
                        Layout *layout) {
  if (!attribute.ptr || mlirAffineMapGetNumSymbols(mlirAffineMapAttrGetValue(attribute)))
    return refuse(schedule, "needs an affine map without symbols");
  const char *problem = layout_from_map(mlirAffineMapAttrGetValue(attribute), 0, layout);
  if (problem)
    return refuse(schedule, "cannot store stage '%s' by this map: %s", stage_name(stage), problem);
  Shape shape = value_shape(stage_output(stage));
  if (layout->rank != shape.rank)
    return refuse(schedule, "the map takes %d indices, but stage '%s' has %d dimensions",
                  layout->rank, stage_name(stage), shape.rank);
  Shape storage = layout_storage_shape(layout, shape);
  for (int i = 0; i < storage.rank; i++)
    storage.dims[i] += !storage.dims[i];
  return shape_elements(storage) <= MAX_ELEMENTS ||
         refuse(schedule, "stage '%s' would have more than 2^40 elements with its padding",
                stage_name(stage));
}

static const char *digit_name(Arena *arena, const char *axis, Digit digit) {
  if (digit.stride == 1)
    return digit.radix ? arena_printf(arena, "%s_i", axis) : axis;
  return arena_printf(arena, "%s_%s", axis, digit.radix ? "m" : "o");
}

static void renew_loops(Schedule *schedule, MlirOperation stage, AxisList axes) {
  MlirOperation old_nest = root_nest(stage);
  Builder b = builder_before(&schedule->builder, old_nest);
  Access placement = {0};
  for (int i = 0; i < axes.count; i++) {
    const char *name =
        unique_name(b.arena, &schedule->loop_names, axis_loop_name(axes.items[i].name));
    VEC_PUSH(b.arena, &placement.indices, loop_enter(&b, name, axes.items[i].extent, LOOP_SERIAL));
  }
  if (axes.count)
    move_stage(&b, stage, placement);
}

// The stage gets an axis for each stored dimension. It writes the padding too, so that the buffer
// can be copied whole, but reads nothing for it.
static void rewrite_writer(Schedule *schedule, MlirOperation stage, const Layout *layout,
                           Shape shape) {
  Builder *b = &schedule->builder;
  AxisList old = stage_domain(b->arena, stage).axes, axes = {0};
  Shape storage = layout_storage_shape(layout, shape);
  for (int i = 0; i < storage.rank; i++) {
    Digit digit = layout->digits[i];
    VEC_PUSH(b->arena, &axes,
             (Axis){digit_name(b->arena, old.items[digit.dimension].name, digit), storage.dims[i]});
  }
  for (int i = shape.rank; i < old.count; i++)
    VEC_PUSH(b->arena, &axes, old.items[i]);
  IndexList variables = stage_add_axes(b, stage, axes), inside = {0};
  IndexList values = layout_to_logical(b->indices, layout, variables.items);
  for (int i = 0; i < shape.rank; i++)
    conditions_add(b->indices, &inside, index_below(b->indices, values.items[i], shape.dims[i]));
  for (int i = storage.rank; i < variables.count; i++)
    VEC_PUSH(b->arena, &values, variables.items[i]);
  stage_remove_old_axes(b, stage, values);
  renew_loops(schedule, stage, axes);
  if (!op_attribute(stage, "reducer").ptr) {
    stage_guard_loads(b, stage, inside);
    return;
  }
  IndexList where = stage_where(b->indices, stage);
  for (int i = 0; i < inside.count; i++)
    VEC_PUSH(b->arena, &where, inside.items[i]);
  stage_set_where(b->indices, stage, where);
}

static bool transform_layout(Schedule *schedule, OpList targets, Step *step) {
  Builder *b = &schedule->builder;
  MlirOperation stage = targets.items[0];
  Layout layout = {0};
  if (!require_internal_buffers(schedule, stage, "layout") || !require_alone(schedule, stage) ||
      !require_unbound(schedule, stage) || !read_layout(schedule, stage, step->map, &layout))
    return false;
  ValueList buffers = stage_outputs(b->arena, stage);
  for (int i = 0; i < buffers.count; i++)
    if (alloc_alignments(b->arena, value_definition(buffers.items[i])).count)
      return refuse(schedule, "stage '%s' has aligned strides; transform its layout first",
                    stage_name(stage));

  Shape shape = value_shape(buffers.items[0]), storage = layout_storage_shape(&layout, shape);
  rewrite_writer(schedule, stage, &layout, shape);
  for (int i = 0; i < buffers.count; i++) {
    MlirType type = value_type(buffers.items[i]);
    mlirValueSetType(buffers.items[i], buffer_type(storage, element_of(type), buffer_scope(type)));
    OpList loads = buffer_loads(b->arena, buffers.items[i], schedule->kernel);
    for (int k = 0; k < loads.count; k++) {
      Access access = access_of(b->indices, loads.items[k]);
      access.indices = layout_to_storage(b->indices, &layout, access.indices.items);
      access_set(b->indices, loads.items[k], access);
    }
  }
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.transform_layout",
       .summary = "Stores a stage's buffer in another order, padded where a block does not divide "
                  "its dimension. The stage gets new loops, one for each stored dimension.",
       .example =
           "schedule.transform_layout %packed affine_map<(k, j) -> (j floordiv 8, k, j mod 8)>",
       .operands = "stage",
       ATTRIBUTE_DEFS(STEP_MAP("From an element's indices to where it is stored. Each result is "
                               "one digit of one index, and each digit occurs once."))},
      "s",
      HANDLE_STAGE},
     transform_layout},
};

const OpTable layout_primitives = OP_TABLE(rows);
