#include "schedule/rules/stage_facts.h"

#include "analysis/region.h"
#include "support/integer.h"

#include <string.h>

// Below this many points, waking another thread costs more than it saves.
enum { LEAST_PARALLEL_POINTS = 16384 };
// A tuner may think otherwise within this factor of it.
enum { DOUBTFUL_FACTOR = 8 };
enum { MOST_UNROLLED_STEPS = 8 }; // that a tuner may try

bool uses_axis(const StageFacts *facts, Index index, int axis) {
  return axis >= 0 && index_uses(index, facts->axes.items[axis].terms[0].atom->variable);
}

bool any_uses_axis(const StageFacts *facts, IndexList indices, int axis) {
  for (int i = 0; i < indices.count; i++)
    if (uses_axis(facts, indices.items[i], axis))
      return true;
  return false;
}

int64_t axis_stride(const StageFacts *facts, Index address, int axis) {
  return index_coefficient(address, facts->axes.items[axis].terms[0].atom);
}

bool takes_whole_vectors(const StageFacts *facts, Index address, int axis) {
  IndexContext *context = facts->recorder->schedule.builder.indices;
  int64_t extent = axis_extent(facts, axis), lanes = min_i64(facts->lanes, extent);
  MlirValue variable = facts->axes.items[axis].terms[0].atom->variable;
  Index vector = index_placeholder(context, (Range){0, (extent / lanes) - 1});
  Index lane = index_placeholder(context, (Range){0, lanes - 1});
  Substitution first = {0}, any = {0};
  substitution_set(context, &first, variable, index_scale(context, vector, lanes));
  substitution_set(context, &any, variable, index_scale_add(context, vector, lanes, lane));
  Index offset = index_sub(context, index_substitute(context, address, &any),
                           index_substitute(context, address, &first));
  return index_equal(offset, lane) || index_equal(offset, index_constant(0));
}

int last_long_axis(const StageFacts *facts, int end) {
  int axis = end - 1;
  while (axis >= 0 && axis_extent(facts, axis) <= 1)
    axis--;
  return axis;
}

static bool is_linear_in(const StageFacts *facts, Index address, int axis) {
  return index_is_linear_in(address, facts->axes.items[axis].terms[0].atom->variable);
}

static bool axes_walk_as_one(const StageFacts *facts, int outer, int inner) {
  if (any_uses_axis(facts, facts->conditions, outer) ||
      any_uses_axis(facts, facts->conditions, inner))
    return false;
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    int64_t row;
    if (!is_linear_in(facts, address, outer) || !is_linear_in(facts, address, inner) ||
        !checked_mul(axis_stride(facts, address, inner), axis_extent(facts, inner), &row) ||
        axis_stride(facts, address, outer) != row)
      return false;
  }
  return true;
}

int contiguous_run_start(const StageFacts *facts, int last) {
  int first = last;
  for (int outer = last_long_axis(facts, first);
       outer >= 0 && axes_walk_as_one(facts, outer, first); outer = last_long_axis(facts, first))
    first = outer;
  return first;
}

int64_t named_extent(const StageFacts *facts, const char *loop) {
  return loop_extent(schedule_find_loop(&facts->recorder->schedule, loop));
}

NameList loops_within(const StageFacts *facts, const char *stage, const char *around) {
  NameList loops = record(facts->recorder, "loops", (Step){.handles = NAMES(stage)});
  int outer = 1;
  while (strcmp(loops.items[outer - 1], around) != 0)
    outer++;
  return (NameList){.items = loops.items + outer, .count = loops.count - outer};
}

NameList split_loop(const StageFacts *facts, const char *loop, int64_t factor) {
  return record(facts->recorder, "split",
                (Step){.handles = NAMES(loop), .numbers = NUMBERS(factor)});
}

void mark_loop(const StageFacts *facts, const char *primitive, const char *loop) {
  record(facts->recorder, primitive, (Step){.handles = NAMES(loop)});
}

const char *fuse_loops(const StageFacts *facts, NameList loops) {
  if (loops.count == 1)
    return loops.items[0];
  return record(facts->recorder, "fuse", (Step){.handles = loops}).items[0];
}

const char *fuse_axes(const StageFacts *facts, int first, int last) {
  return fuse_loops(facts,
                    (NameList){.items = facts->loops.items + first, .count = last - first + 1});
}

const char *spread_over_threads(const StageFacts *facts, NameList loops) {
  const char *loop = fuse_loops(facts, loops);
  if (named_extent(facts, loop) <= 1)
    return loop;
  bool is_parallel = facts->points >= LEAST_PARALLEL_POINTS;
  if (facts->points >= LEAST_PARALLEL_POINTS / DOUBTFUL_FACTOR &&
      facts->points / DOUBTFUL_FACTOR <= LEAST_PARALLEL_POINTS)
    is_parallel = sample_flag(facts->recorder, facts->domain.name, "parallel", is_parallel);
  if (is_parallel)
    mark_loop(facts, "parallel", loop);
  return loop;
}

int64_t sample_unrolling(Recorder *recorder, const char *stage, int64_t usual, int64_t extent) {
  IntList factors = {0};
  for (int64_t factor = 1; is_sampling(recorder) && factor <= MOST_UNROLLED_STEPS; factor++)
    if (extent % factor == 0)
      VEC_PUSH(recorder->schedule.builder.arena, &factors, factor);
  return sample(recorder, stage, "unroll", usual, factors);
}

StageFacts stage_facts(Recorder *recorder, const Target *target, MlirOperation stage) {
  Builder *b = &recorder->schedule.builder;
  StageFacts facts = {.recorder = recorder,
                      .target = target,
                      .arena = b->arena,
                      .domain = stage_domain(b->arena, stage),
                      .axes = stage_axes(b->indices, stage),
                      .conditions = stage_where(b->indices, stage),
                      .is_ordered = stage_is_ordered(stage),
                      .outputs = stage_outputs(b->arena, stage).count,
                      .points = stage_points(b->arena, stage),
                      .element_bytes = element_bytes(element_of(value_type(stage_output(stage))))};
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load"))
      continue;
    MlirType type = value_type(accessed_buffer(load));
    Access access = access_of(b->indices, load);
    VEC_PUSH(b->arena, &facts.addresses,
             index_flatten(b->indices, shape_of(type), access.indices, 0, access.indices.count));
    for (int i = 0; i < access.guard.count; i++)
      VEC_PUSH(b->arena, &facts.conditions, access.guard.items[i]);
    facts.element_bytes = max_i64(facts.element_bytes, element_bytes(element_of(type)));
  }
  OpList loops = loops_around(b->arena, stage);
  for (int i = 0; i < loops.count; i++) {
    if (facts.points)
      facts.points = facts.points / facts.domain.axes.items[i].extent * loop_extent(loops.items[i]);
    facts.domain.axes.items[i].extent = loop_extent(loops.items[i]);
  }
  facts.lanes = min_i64(max_i64(target->vector.bytes / facts.element_bytes, 1), MOST_LANES);
  return facts;
}

void record_loops(StageFacts *facts) {
  facts->loops = record(facts->recorder, "loops", (Step){.handles = NAMES(facts->domain.name)});
}
