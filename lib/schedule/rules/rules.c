// Chooses what to inline and which rule takes each remaining stage.
#include "schedule/rules/rules.h"

#include "analysis/region.h"
#include "schedule/rules/dot_product.h"
#include "schedule/rules/stages.h"
#include "schedule/rules/transformed_product.h"
#include "schedule/rules/views.h"
#include "support/integer.h"

#include <string.h>

// Below this many points, waking another thread costs more than it saves.
enum { LEAST_PARALLEL_POINTS = 16384 };
// A tuner may think otherwise within this factor of it.
enum { DOUBTFUL_FACTOR = 8 };
// Beyond these, a tuner need not try.
enum { MOST_INLINED_READS = 9, MOST_INLINED_REREADS = 32, MOST_UNROLLED_STEPS = 8 };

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
  const Atom *atom = facts->axes.items[axis].terms[0].atom;
  return !uses_axis(facts, index_without(facts->recorder->schedule.builder.indices, address, atom),
                    axis);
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

// Whether inlining would compute some element of the buffer many times over.
static bool is_reread(Builder *b, MlirOperation load) {
  MlirOperation reader = op_parent(load);
  if (access_of(b->indices, load).guard.count && !op_string(reader, "reducer"))
    return false;
  return stage_points(b->arena, reader) / 2 > shape_elements(value_shape(accessed_buffer(load)));
}

static bool is_worth_inlining(Builder *b, MlirOperation stage, MlirOperation kernel) {
  if (is_free_view(b, stage, kernel))
    return true;
  OpList loads = output_loads(b->arena, stage, kernel);
  bool is_pointwise = true;
  for (int i = 0; i < loads.count; i++) {
    if (is_reread(b, loads.items[i]))
      return false;
    is_pointwise &= load_is_pointwise(b->indices, loads.items[i]);
  }
  // Reads at several positions, as in a chain of stencils, would multiply at each step.
  return is_pointwise || loads.count == 1;
}

// How many elements the stage's own loops write.
static int64_t elements_in_loops(Arena *arena, MlirOperation stage) {
  OpList loops = loops_around(arena, stage);
  int64_t elements = 1;
  for (int i = 0; i < value_shape(stage_output(stage)).rank; i++)
    elements *= loop_extent(loops.items[i]);
  return elements;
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

// They come first, since they may take in the stages before them.
static void schedule_windows(Recorder *recorder, const Target *target) {
  Builder *b = &recorder->schedule.builder;
  NameList names = stage_names(b->arena, recorder->schedule.kernel);
  for (int i = 0; i < names.count; i++) {
    MlirOperation stage = schedule_find_stage(&recorder->schedule, names.items[i]);
    if (!stage_reduces(stage) || !stage_is_untouched(b, stage) || !stage_points(b->arena, stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    schedule_window(&facts);
  }
}

// Whether both inlining the stage and storing it could be the faster.
static bool is_inlining_doubtful(Builder *b, MlirOperation stage, MlirOperation kernel) {
  OpList loads = output_loads(b->arena, stage, kernel);
  if (stage_reduces(stage) || !outputs_are_internal(b->arena, stage) || !loads.count ||
      loads.count > MOST_INLINED_READS)
    return false;
  int64_t elements = shape_elements(value_shape(stage_output(stage)));
  for (int i = 0; i < loads.count; i++)
    if (stage_points(b->arena, op_parent(loads.items[i])) / MOST_INLINED_REREADS > elements)
      return false;
  return loads.count > 1 || !load_is_pointwise(b->indices, loads.items[0]);
}

static bool has_transformed_product(Builder *b, MlirOperation kernel) {
  OpList stages = stages_within(b->arena, kernel);
  for (int i = 0; i < stages.count; i++)
    if (ends_transformed_product(b, kernel, stages.items[i]))
      return true;
  return false;
}

void inline_cheap_stages(Recorder *recorder) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  NameList names = stage_names(b->arena, schedule->kernel);
  bool samples = is_sampling(recorder) && !has_transformed_product(b, schedule->kernel);
  // Readers first, so that each stage is judged by the readers that will remain.
  for (int i = names.count - 1; i >= 0; i--) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!stage_is_untouched(b, stage))
      continue;
    bool inlines = is_worth_inlining(b, stage, schedule->kernel) &&
                   !ends_transformed_product(b, schedule->kernel, stage);
    if (samples && is_inlining_doubtful(b, stage, schedule->kernel))
      inlines = sample_flag(recorder, names.items[i], "inline", inlines);
    if (inlines)
      recorder_try(recorder, "compute_inline", &(Step){.handles = NAMES(names.items[i])});
  }
}

void schedule_by_rules(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  inline_cheap_stages(recorder);
  schedule_transformed_products(recorder, target);
  schedule_rows(recorder, target);
  sample_tiled_stages(recorder, target);
  schedule_windows(recorder, target);
  NameList names = stage_names(b->arena, schedule->kernel);
  for (int i = 0; i < names.count; i++) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!stage_is_untouched(b, stage) || !stage_points(b->arena, stage))
      continue;
    bool is_one_element = elements_in_loops(b->arena, stage) <= 1;
    if (is_one_element && !stage_reduces(stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    if (!op_enclosing(stage, "loop.scan").ptr)
      factor_column_reduction(&facts);
    stage = schedule_find_stage(schedule, names.items[i]);
    record_loops(&facts);
    if (schedule_dot_product(&facts))
      continue;
    if (outputs_live_within(b->arena, stage, op_scope(stage)) && is_row_reduction(&facts))
      schedule_row_reduction(&facts);
    else if (is_one_element)
      continue;
    else if (facts.domain.reducer)
      schedule_reduction(&facts);
    else
      schedule_elementwise(&facts);
  }
}
