#include "analysis/requests.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

const char *alloc_name(MlirOperation alloc) {
  return op_string(alloc, "name") ? op_string(alloc, "name") : "";
}

bool aligned_strides(Shape shape, AlignmentList alignments, Shape *strides) {
  strides->rank = shape.rank;
  int64_t stride = 1;
  for (int d = shape.rank - 1; d >= 0; d--) {
    for (int i = 0; i < alignments.count; i++)
      if (alignments.items[i].dimension == d)
        stride += floor_mod(alignments.items[i].offset - stride, alignments.items[i].factor);
    strides->dims[d] = stride;
    if (!checked_mul(stride, max_i64(shape.dims[d], 1), &stride) || stride > MAX_ELEMENTS)
      return false;
  }
  return true;
}

// A launch ends a kernel, and what two kernels share has the strides that its type says.
static bool is_used_across_a_launch(Arena *arena, MlirOperation alloc) {
  MlirValue buffer = op_result(alloc, 0);
  bool used = false, launched_since = false;
  FOR_EACH_OP (op, mlirOperationGetBlock(alloc)) {
    bool uses = value_position(op_captures(arena, op), buffer) >= 0;
    used |= uses;
    launched_since |= used && op_is(op, "loop.launch");
    if (uses && launched_since)
      return true;
  }
  return false;
}

const char *aligned_buffer_problem(Arena *arena, MlirOperation alloc, AlignmentList alignments) {
  Shape strides;
  if (!aligned_strides(value_shape(op_result(alloc, 0)), alignments, &strides))
    return "it would have more than 2^40 elements";
  return is_used_across_a_launch(arena, alloc) ? "another kernel uses it too" : NULL;
}

static bool only_reads(MlirOperation user) {
  return op_is(user, "loop.load") || op_is(user, "loop.prefetch");
}

static bool is_double_buffer_of(MlirValue buffer, MlirOperation loop) {
  MlirOperation alloc = value_definition(buffer);
  return op_is(alloc, "loop.alloc") && op_same(op_parent(alloc), loop) &&
         alloc_is_double_buffered(alloc);
}

static bool is_written_within(Arena *arena, MlirValue buffer, MlirOperation op) {
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++)
    if (!only_reads(users.items[i]) && op_is_within(users.items[i], op))
      return true;
  return false;
}

OpList double_buffer_producers(Arena *arena, MlirOperation loop) {
  OpList body = {0}, producers = {0};
  FOR_EACH_OP (op, op_body(loop))
    VEC_PUSH(arena, &body, op);
  Map needed = {0};
  for (int i = body.count - 1; i >= 0; i--) {
    MlirOperation op = body.items[i];
    ValueList used = op_captures(arena, op);
    for (int k = 0; k < used.count; k++)
      if (is_double_buffer_of(used.items[k], loop) && is_written_within(arena, used.items[k], op))
        map_put(arena, &needed, op.ptr, op.ptr);
    for (int k = 0; map_get(&needed, op.ptr) && k < used.count; k++) {
      MlirOperation definition = value_definition(used.items[k]);
      if (definition.ptr && !op_is(definition, "loop.alloc"))
        map_put(arena, &needed, definition.ptr, definition.ptr);
    }
  }
  for (int i = 0; i < body.count; i++)
    if (map_get(&needed, body.items[i].ptr))
      VEC_PUSH(arena, &producers, body.items[i]);
  return producers;
}

static bool is_within_any(MlirOperation op, OpList holders) {
  for (int i = 0; i < holders.count; i++)
    if (op_is_within(op, holders.items[i]))
      return true;
  return false;
}

// A producer will run an iteration early, so it must not depend on the rest of the loop's body,
// nor change anything there.
static const char *producer_problem(Arena *arena, MlirOperation producer, MlirOperation loop) {
  ValueList used = op_captures(arena, producer);
  for (int i = 0; i < used.count; i++) {
    MlirValue buffer = used.items[i];
    if (!mlirTypeIsAMemRef(value_type(buffer)) || is_double_buffer_of(buffer, loop))
      continue;
    if (is_written_within(arena, buffer, producer))
      return "the loops that fill it also write a buffer that is not double";
    if (op_is_within(value_owner(buffer), loop) || is_written_within(arena, buffer, loop) ||
        op_is(value_owner(buffer), "loop.view"))
      return arena_printf(arena,
                          "it is computed from a buffer that loop '%s' writes too, and that is "
                          "not double",
                          loop_name(loop));
  }
  return NULL;
}

// Whether the rest of the body reads the buffer only once it is filled.
static bool is_filled_first(Arena *arena, MlirValue buffer, MlirOperation loop, OpList producers) {
  bool is_read = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (value_position(op_captures(arena, op), buffer) < 0)
      continue;
    if (is_read && is_written_within(arena, buffer, op))
      return false;
    is_read |= !is_within_any(op, producers);
    // A value that a producer loads may go on to the rest.
    for (int i = 0; i < op_result_count(op); i++) {
      OpList users = value_users(arena, op_result(op, i));
      for (int k = 0; k < users.count; k++)
        is_read |= !is_within_any(users.items[k], producers);
    }
  }
  return true;
}

const char *double_buffer_problem(Arena *arena, MlirOperation alloc) {
  MlirOperation loop = op_parent(alloc);
  MlirValue buffer = op_result(alloc, 0);
  if (!op_is(loop, "loop.for"))
    return "it is in no loop; place its stage with compute_at first";
  if (loop_kind(loop) != LOOP_SERIAL && loop_kind(loop) != LOOP_UNROLLED)
    return arena_printf(arena, "loop '%s' is %s, so no iteration is the next one", loop_name(loop),
                        loop_kind_name(loop_kind(loop)));
  if (value_shape(buffer).rank == MAX_RANK ||
      shape_elements(value_shape(buffer)) > MAX_ELEMENTS / 2)
    return "it would have too many dimensions or elements";
  OpList producers = double_buffer_producers(arena, loop);
  for (int i = 0; i < producers.count; i++) {
    const char *problem = producer_problem(arena, producers.items[i], loop);
    if (problem)
      return problem;
  }
  return is_filled_first(arena, buffer, loop, producers) ? NULL : "it is read before it is filled";
}

static MlirOperation stage_in(Arena *arena, MlirOperation loop, const char *name) {
  OpList stages = stages_within(arena, loop);
  for (int i = 0; i < stages.count; i++)
    if (strcmp(stage_name(stages.items[i]), name) == 0)
      return stages.items[i];
  return NO_OP;
}

OpList prefetch_loads(Arena *arena, MlirOperation loop, Prefetch prefetch) {
  MlirOperation stage = stage_in(arena, loop, prefetch.stage);
  ValueList inputs = stage.ptr ? stage_inputs(arena, stage) : (ValueList){0};
  if (prefetch.input < 0 || prefetch.input >= inputs.count)
    return (OpList){0};
  return buffer_loads(arena, inputs.items[prefetch.input], stage);
}

static bool depends_on_data(IndexContext *context, MlirOperation load) {
  IndexList indices = load_indices_in_loops(context, load);
  AtomList variables = {0};
  for (int i = 0; i < indices.count; i++)
    index_variables(context->arena, indices.items[i], &variables);
  for (int i = 0; i < variables.count; i++)
    if (!mlirValueIsABlockArgument(variables.items[i]->variable))
      return true;
  return false;
}

const char *prefetch_problem(IndexContext *context, MlirOperation loop, Prefetch prefetch) {
  Arena *arena = context->arena;
  MlirOperation stage = stage_in(arena, loop, prefetch.stage);
  if (!stage.ptr)
    return "the stage is not in the loop";
  OpList loads = prefetch_loads(arena, loop, prefetch);
  if (!loads.count)
    return arena_printf(arena, "the stage reads %d buffers; give the number of one, from 0",
                        stage_inputs(arena, stage).count);
  if (prefetch.distance < 1 || prefetch.distance >= loop_extent(loop))
    return arena_printf(arena,
                        "the distance %" PRId64 " must be at least 1 and less than the loop's "
                        "%" PRId64 " iterations",
                        prefetch.distance, loop_extent(loop));
  if (prefetch.burst < 0)
    return "the burst must not be negative";
  for (MlirOperation at = loop; at.ptr; at = op_enclosing(at, "loop.for"))
    if (loop_kind(at) == LOOP_VECTORIZED)
      return arena_printf(arena, "loop '%s' is vectorized", loop_name(at));
  if (op_is_within(value_owner(accessed_buffer(loads.items[0])), loop))
    return "each iteration has a buffer of its own";
  for (int i = 0; i < loads.count; i++)
    if (depends_on_data(context, loads.items[i]))
      return "the position that is read comes from data";
  return NULL;
}
