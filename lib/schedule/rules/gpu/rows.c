// The rules for reductions along memory. A warp or a whole block takes each row:
//
//   block (a few rows)
//     thread.y (row), thread.x (every so many terms, combined across the threads)
//     ... more such reductions, and stages with one element for each row ...
//     thread.y (row), thread.x (every so many elements): the stage that reads them
//
// Softmax and layer normalisation so read a row from memory once, and then from the cache.
#include "schedule/rules/gpu/rules.h"
#include "schedule/rules/stages.h"
#include "support/integer.h"

enum {
  SHORTEST_ROW = 8,           // threads that each walk a shorter one still coalesce
  FEWEST_STEPS = 2,           // of a thread along its row, if a row gets more than a warp
  MOST_STEPS = 16,            // with more, a row gets more threads even on a busy GPU
  UNROLLED_STEPS = 4,         // loads in flight
  LONGEST_FUSED_STEPS = 256,  // a few rows that are longer are better cut into pieces
  SHARED_BUFFER_PADDING = 64, // at most
};

bool gpu_reduces_along_memory(const StageFacts *facts) {
  int rank = facts->domain.spatial_count, count = facts->domain.axes.count;
  int term = last_long_axis(facts, count), lane = last_long_axis(facts, rank);
  int64_t terms = gpu_extent(facts, rank, count);
  if (facts->is_ordered || terms < SHORTEST_ROW || terms > MAX_ELEMENTS)
    return false;
  for (int i = 0; i < facts->addresses.count; i++)
    if (gpu_step(facts, facts->addresses.items[i], term) == 1 &&
        gpu_step(facts, facts->addresses.items[i], lane) >= SHORTEST_ROW)
      return true;
  return lane < 0;
}

// `bytes` is what a thread may need of shared memory to combine its total with the others.
static RowSizes choose_row_sizes(const StageFacts *facts, int64_t rows, int64_t length,
                                 int64_t width, int64_t bytes) {
  const Gpu *gpu = gpu_of(facts);
  const char *name = facts->domain.name;
  int64_t most =
      power_of_two_below(min_i64(gpu->threads.per_block, gpu->memory.shared_bytes / 4 / bytes));
  int64_t along = gpu_block_threads(gpu, most);
  RowSizes sizes = {.threads = min_i64(min_i64(gpu->warp_size, along), power_of_two_above(length)),
                    .width = width};
  while (sizes.threads < along) {
    int64_t steps = length / width / sizes.threads;
    if (steps < 2 * (int64_t)FEWEST_STEPS ||
        (steps <= MOST_STEPS && rows * sizes.threads >= gpu_filling_threads(gpu)))
      break;
    sizes.threads *= 2;
  }
  sizes.threads = sample_power(facts->recorder, name, "row_threads", sizes.threads, SHORTEST_ROW,
                               min_i64(along, power_of_two_above(length)));
  while (sizes.width > 1 && length < sizes.threads * sizes.width)
    sizes.width /= 2;
  sizes.rows = power_of_two_below(
      min_i64(min_i64(most, USUAL_BLOCK_THREADS) / sizes.threads, gpu->threads.y));
  while (sizes.rows > 1 &&
         (sizes.rows >= 2 * rows ||
          (rows / sizes.rows < gpu->units && sizes.rows * sizes.threads > gpu->warp_size)))
    sizes.rows /= 2;
  sizes.width = sample_power(facts->recorder, name, "width", sizes.width, 1, sizes.width);
  int64_t most_rows = min_i64(min_i64(most, MOST_SAMPLED_THREADS) / sizes.threads, gpu->threads.y);
  sizes.rows =
      sample_power(facts->recorder, name, "block_rows", sizes.rows, 1, min_i64(most_rows, rows));
  return sizes;
}

RowSizes gpu_row_sizes(const StageFacts *facts) {
  int rank = facts->domain.spatial_count, count = facts->domain.axes.count;
  return choose_row_sizes(facts, gpu_extent(facts, 0, rank), gpu_extent(facts, rank, count),
                          gpu_vector_width(facts, last_long_axis(facts, count), gpu_lanes(facts)),
                          gpu_output_bytes(facts));
}

// `kind` is what the loop over a thread's neighbouring positions becomes.
static void share_row(const StageFacts *facts, const char *row, RowSizes sizes, const char *kind) {
  if (sizes.width > 1) {
    NameList vectors = split_loop(facts, row, sizes.width);
    mark_loop(facts, kind, vectors.items[1]);
    row = vectors.items[0];
  }
  NameList parts = split_loop(facts, row, sizes.threads);
  const char *steps = parts.items[0];
  gpu_reorder(facts, NAMES(parts.items[1], steps));
  gpu_bind(facts, parts.items[1], "thread.x");
  if (named_extent(facts, steps) > 2 * (int64_t)UNROLLED_STEPS)
    steps = split_loop(facts, steps, UNROLLED_STEPS).items[1];
  mark_loop(facts, "unroll", steps);
}

void gpu_share_terms(const StageFacts *facts, NameList reduced, RowSizes sizes) {
  sizes.width =
      gpu_vector_width(facts, last_long_axis(facts, facts->domain.axes.count), sizes.width);
  share_row(facts, fuse_loops(facts, reduced), sizes, "unroll");
}

bool gpu_place_in_rows(const StageFacts *facts, const char *block, RowSizes sizes) {
  if (!gpu_place(facts, facts->domain.name, block, sizes.rows))
    return false;
  NameList loops = loops_within(facts, facts->domain.name, block);
  int reduced = facts->domain.axes.count - facts->domain.spatial_count;
  gpu_bind(facts, fuse_loops(facts, first_loops(loops, loops.count - reduced)), "thread.y");
  if (reduced)
    gpu_share_terms(facts, last_loops(loops, reduced), sizes);
  return true;
}

//===--- Several stages on the same rows ---===//

// The stages before this one in its scope that nobody has scheduled, the last first.
static NameList earlier_stages(const StageFacts *facts, Shape shape) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation last = gpu_stage(facts, facts->domain.name);
  OpList stages = stages_within(facts->arena, op_scope(last));
  NameList names = {0};
  bool is_before = false;
  for (int i = stages.count - 1; i >= 0; i--) {
    MlirOperation stage = stages.items[i];
    if (is_before && op_same(op_scope(stage), op_scope(last)) &&
        shape_equal(value_shape(stage_output(stage)), shape) &&
        stage_is_untouched(&schedule->builder, stage) && outputs_are_internal(facts->arena, stage))
      VEC_PUSH(facts->arena, &names, stage_name(stage));
    is_before |= op_same(stage, last);
  }
  return names;
}

// The greatest bytes of a total, if the stage reads one of `totals`, and some of those reduce along
// memory and none otherwise. Else 0.
static int64_t bytes_of_totals(const StageFacts *facts, NameList totals) {
  MlirOperation last = gpu_stage(facts, facts->domain.name);
  int64_t bytes = 0;
  bool is_read = false;
  for (int i = 0; i < totals.count; i++) {
    StageFacts total = gpu_facts(facts, totals.items[i]);
    is_read |= output_loads(facts->arena, gpu_stage(facts, totals.items[i]), last).count > 0;
    if (total.domain.reducer && !gpu_reduces_along_memory(&total))
      return 0;
    if (total.domain.reducer)
      bytes = max_i64(bytes, gpu_output_bytes(&total));
  }
  return is_read ? bytes : 0;
}

// Computing an element again costs less than keeping its row anywhere.
static void inline_whole_rows(const StageFacts *facts, Shape shape) {
  Schedule *schedule = &facts->recorder->schedule;
  NameList names = earlier_stages(facts, shape);
  for (int i = 0; i < names.count; i++) {
    OpList loads = output_loads(facts->arena, gpu_stage(facts, names.items[i]), schedule->kernel);
    bool is_read_once_each = true;
    for (int k = 0; k < loads.count; k++) {
      MlirOperation reader = op_parent(loads.items[k]);
      is_read_once_each &= stage_reduces(reader)
                               ? stage_points(facts->arena, reader) <= shape_elements(shape)
                               : load_is_pointwise(schedule->builder.indices, loads.items[k]);
    }
    if (is_read_once_each)
      recorder_try(facts->recorder, "compute_inline", &(Step){.handles = NAMES(names.items[i])});
  }
}

static void apply_rows(StageFacts *last, NameList totals, RowSizes sizes) {
  int along = last->domain.spatial_count - 1;
  record_loops(last);
  NameList rows = split_loop(last, fuse_axes(last, 0, along - 1), sizes.rows);
  const char *block = gpu_bind_blocks(last, rows.items[0]);
  gpu_bind(last, rows.items[1], "thread.y");
  share_row(last, last->loops.items[along], sizes, "vectorize");
  int64_t room = gpu_of(last)->memory.shared_bytes / 2;
  for (int i = 0; i < totals.count; i++) {
    StageFacts total = gpu_facts(last, totals.items[i]);
    room -=
        (sizes.rows * gpu_output_bytes(&total)) + ((int64_t)SHARED_BUFFER_PADDING * total.outputs);
    if (room >= 0)
      gpu_place_in_rows(&total, block, sizes);
  }
}

bool gpu_schedule_rows(const StageFacts *facts) {
  const Gpu *gpu = gpu_of(facts);
  Shape shape = value_shape(stage_output(gpu_stage(facts, facts->domain.name))), column = shape;
  int along = shape.rank - 1;
  if (along < 1 || shape.dims[along] < SHORTEST_ROW || facts->points != shape_elements(shape))
    return false;
  column.dims[along] = 1;
  NameList totals = earlier_stages(facts, column);
  int64_t bytes = bytes_of_totals(facts, totals);
  int64_t length = shape.dims[along], rows = facts->points / length;
  if (!bytes ||
      (rows < gpu->units && length > LONGEST_FUSED_STEPS * gpu_block_threads(gpu, INT32_MAX)))
    return false;
  inline_whole_rows(facts, shape);
  StageFacts last = gpu_facts(facts, facts->domain.name);
  int64_t width = gpu_vector_width(&last, along, gpu_lanes(&last));
  apply_rows(&last, totals, choose_row_sizes(&last, rows, length, width, bytes));
  return true;
}
