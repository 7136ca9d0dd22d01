// The questions and the steps that the GPU's rules share.
#include "analysis/region.h"
#include "schedule/rules/gpu/rules.h"
#include "schedule/rules/stages.h"
#include "support/integer.h"

#include <stdlib.h>

enum {
  WARPS_THAT_FILL_A_UNIT = 16,
  MOST_GPU_LANES = 8, // arithmetic is copied for each
};

int64_t power_of_two_below(int64_t n) {
  int64_t power = 1;
  while (power <= n / 2)
    power *= 2;
  return power;
}

int64_t power_of_two_above(int64_t n) {
  int64_t below = power_of_two_below(min_i64(n, MAX_ELEMENTS));
  return below < n ? 2 * below : below;
}

int64_t gpu_block_threads(const Gpu *gpu, int64_t wanted) {
  return power_of_two_below(min_i64(wanted, min_i64(gpu->threads.per_block, gpu->threads.x)));
}

int64_t gpu_filling_threads(const Gpu *gpu) {
  return gpu->units * gpu->warp_size * WARPS_THAT_FILL_A_UNIT;
}

int64_t gpu_lanes(const StageFacts *facts) {
  return power_of_two_below(
      min_i64(gpu_of(facts)->memory.vector_bytes / facts->element_bytes, MOST_GPU_LANES));
}

MlirOperation gpu_stage(const StageFacts *facts, const char *name) {
  return schedule_find_stage(&facts->recorder->schedule, name);
}

StageFacts gpu_facts(const StageFacts *facts, const char *stage) {
  return stage_facts(facts->recorder, facts->target, gpu_stage(facts, stage));
}

int64_t gpu_extent(const StageFacts *facts, int first, int end) {
  int64_t product = 1;
  for (int axis = first; axis < end; axis++)
    if (!checked_mul(product, axis_extent(facts, axis), &product))
      product = INT64_MAX;
  return product;
}

int64_t gpu_output_bytes(const StageFacts *facts) {
  ValueList outputs = stage_outputs(facts->arena, gpu_stage(facts, facts->domain.name));
  int64_t bytes = 0;
  for (int i = 0; i < outputs.count; i++)
    bytes += element_bytes(element_of(value_type(outputs.items[i])));
  return bytes;
}

static IndexContext *context_of(const StageFacts *facts) {
  return facts->recorder->schedule.builder.indices;
}

static Index with_axis(const StageFacts *facts, Index index, int axis, Index value) {
  Substitution one = {0};
  substitution_set(context_of(facts), &one, facts->axes.items[axis].terms[0].atom->variable, value);
  return index_substitute(context_of(facts), index, &one);
}

int64_t gpu_step(const StageFacts *facts, Index address, int axis) {
  if (!uses_axis(facts, address, axis))
    return 0;
  for (int other = 0; other < facts->axes.count; other++)
    if (other != axis)
      address = with_axis(facts, address, other, index_constant(0));
  Index step = index_sub(context_of(facts), with_axis(facts, address, axis, index_constant(1)),
                         with_axis(facts, address, axis, index_constant(0)));
  return index_is_constant(step) ? llabs(step.constant) : INT64_MAX;
}

static bool is_multiple(Index index, int64_t factor) {
  for (int i = 0; i < index.count; i++)
    if (index.terms[i].coefficient % factor)
      return false;
  return index.constant % factor == 0;
}

static bool takes_vectors(const StageFacts *facts, int axis, int64_t width) {
  IndexContext *context = context_of(facts);
  Index vector = index_placeholder(context, (Range){0, (axis_extent(facts, axis) / width) - 1});
  Index lane = index_placeholder(context, (Range){0, width - 1});
  Index first = index_scale(context, vector, width), any = index_add(context, first, lane);
  for (int i = 0; i < facts->addresses.count; i++) {
    Index start = with_axis(facts, facts->addresses.items[i], axis, first);
    Index offset =
        index_sub(context, with_axis(facts, facts->addresses.items[i], axis, any), start);
    if (!index_equal(offset, index_constant(0)) &&
        !(index_equal(offset, lane) && is_multiple(start, width)))
      return false;
  }
  return true;
}

int64_t gpu_vector_width(const StageFacts *facts, int axis, int64_t most) {
  int64_t width = axis < 0 ? 1 : most;
  while (width > 1 && (axis_extent(facts, axis) % width || !takes_vectors(facts, axis, width)))
    width /= 2;
  return width;
}

NameList gpu_split(const StageFacts *facts, const char *loop, IntList factors) {
  return record(facts->recorder, "split", (Step){.handles = NAMES(loop), .numbers = factors});
}

void gpu_reorder(const StageFacts *facts, NameList loops) {
  NameList order = {0};
  for (int i = 0; i < loops.count; i++)
    if (loops.items[i])
      VEC_PUSH(facts->arena, &order, loops.items[i]);
  record(facts->recorder, "reorder", (Step){.handles = order});
}

void gpu_bind(const StageFacts *facts, const char *loop, const char *axis) {
  record(facts->recorder, "bind", (Step){.handles = NAMES(loop), .text = axis});
}

void gpu_vectorize(const StageFacts *facts, const char *loop) {
  if (named_extent(facts, loop) > 1)
    mark_loop(facts, "vectorize", loop);
}

const char *gpu_bind_blocks(const StageFacts *facts, const char *loop) {
  const char *inner = loop;
  while (named_extent(facts, loop) > gpu_of(facts)->blocks.x) {
    int64_t turns = ceil_div(named_extent(facts, loop), gpu_of(facts)->blocks.x);
    NameList parts = split_loop(facts, loop, min_i64(turns, INT32_MAX));
    inner = inner == loop ? parts.items[1] : inner;
    loop = parts.items[0];
  }
  gpu_bind(facts, loop, "block.x");
  return inner;
}

bool gpu_place(const StageFacts *facts, const char *stage, const char *loop, int64_t most) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation producer = gpu_stage(facts, stage), around = schedule_find_loop(schedule, loop);
  OpList loads = output_loads(facts->arena, producer, around);
  AccessList reads = {0};
  for (int i = 0; i < loads.count; i++)
    VEC_PUSH(facts->arena, &reads, load_indices_in_loops(context_of(facts), loads.items[i]));
  Region region = region_of_accesses(context_of(facts), value_shape(stage_output(producer)), reads,
                                     op_body(around));
  int64_t elements = 1;
  for (int i = 0; i < region.count; i++)
    elements *= region.items[i].extent;
  return elements <= most &&
         recorder_try(facts->recorder, "compute_at", &(Step){.handles = NAMES(stage, loop)});
}

bool gpu_can_move(const StageFacts *facts) {
  return require_alone(&facts->recorder->schedule, gpu_stage(facts, facts->domain.name));
}

const char *gpu_sole_reader(const StageFacts *facts) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation stage = gpu_stage(facts, facts->domain.name);
  OpList loads = output_loads(facts->arena, stage, schedule->kernel);
  if (!loads.count || !outputs_are_internal(facts->arena, stage))
    return NULL;
  MlirOperation reader = op_parent(loads.items[0]);
  for (int i = 0; i < loads.count; i++)
    if (!op_same(op_parent(loads.items[i]), reader) ||
        !load_is_pointwise(context_of(facts), loads.items[i]))
      return NULL;
  if (stage_reduces(reader) || !op_same(op_scope(reader), op_scope(stage)) ||
      !stage_is_untouched(&schedule->builder, reader))
    return NULL;
  // One that follows a scan's step has a single element along that axis in its loops.
  StageFacts theirs = gpu_facts(facts, stage_name(reader));
  return theirs.points == shape_elements(value_shape(stage_output(stage))) ? theirs.domain.name
                                                                           : NULL;
}

const char *gpu_finishing_stage(const StageFacts *facts) {
  const char *reader = gpu_sole_reader(facts);
  return reader ? reader
                : record(facts->recorder, "cache_write",
                         (Step){.handles = NAMES(facts->domain.name), .text = "local"})
                      .items[0];
}

// A buffer of the kernel's own would move into the loop with its last reader, and there be far
// larger than the scattered elements that a thread has of it.
void gpu_attach_readers(const StageFacts *facts, const char *stage, const char *loop) {
  Schedule *schedule = &facts->recorder->schedule;
  if (outputs_are_internal(facts->arena, gpu_stage(facts, stage)))
    return;
  NameList names = stage_names(facts->arena, schedule->kernel);
  for (int i = 0; i < names.count; i++) {
    MlirOperation reader = gpu_stage(facts, names.items[i]);
    if (stage_is_untouched(&schedule->builder, reader) &&
        !outputs_are_internal(facts->arena, reader))
      recorder_try(facts->recorder, "reverse_compute_at",
                   &(Step){.handles = NAMES(names.items[i], loop)});
  }
}
