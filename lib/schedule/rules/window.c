// The rule for a window that slides over each channel apart: depthwise convolutions and pools.
//
//   parallel (batch, band of lines, block of channels)
//     the pointwise convolution before it, if the kernel has one, for this band and block
//     lines in the band, tiles along the line, vectors in the block
//       the window's other axes
//         unrolled position, unrolled tap, vectorized lane
//       epilogue
//
// Neighbouring positions share their loads in registers, and neighbouring lines share theirs in L1.
// What the pointwise convolution gives, often the network's largest tensor, never leaves the core.
#include "schedule/rules/register_tile.h"
#include "schedule/rules/rules.h"
#include "schedule/rules/stages.h"

#include "support/integer.h"

enum {
  MOST_TAPS = 7,
  MOST_POSITIONS = 14,    // more would save few loads
  LEAST_TASKS = 16,       // enough for threads to even out
  VECTORS_IN_A_PANEL = 2, // of the pointwise convolution: each row's load serves as many
  MOST_VECTORS_IN_A_PANEL = 4,
  BANDS_IN_L2 = 2, // leaves room for the kernel's input and result
  LEAST_LINES_TO_HALVE = 12,
  LINES_FOR_AN_OVERLAP = 12,
  PRODUCT_UNROLLING = 4,
  LEAST_STREAMED_LINES = 4,
  STREAMED_POSITIONS = 2,
  MOST_UNROLLED_LINES = 3,
};

// Axes of the stage. `line` is -1 when the window has one dimension.
typedef struct {
  int line, position, lane, tap;
  int image;    // the load that slides
  int64_t step; // between positions, in taps
} Window;

static bool slides(const StageFacts *facts, Index address, Window *window) {
  int64_t along = axis_stride(facts, address, window->position);
  if (axis_stride(facts, address, window->lane) != 1)
    return false;
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++) {
    int64_t stride = axis_stride(facts, address, axis), taps = axis_extent(facts, axis);
    if (taps > 1 && taps <= MOST_TAPS && stride > 0 && along > 0 && along / taps <= stride &&
        (window->tap < 0 || stride < axis_stride(facts, address, window->tap))) {
      window->tap = axis;
      window->step = ceil_div(along, stride);
    }
  }
  return window->tap >= 0;
}

static bool find_window(const StageFacts *facts, Window *window) {
  int lane = last_long_axis(facts, facts->domain.spatial_count);
  int position = last_long_axis(facts, lane);
  if (position < 0 || facts->is_ordered || facts->outputs != 1)
    return false;
  *window = (Window){last_long_axis(facts, position), position, lane, .tap = -1, .image = -1};
  for (int i = 0; i < facts->addresses.count; i++) {
    if (!uses_axis(facts, facts->addresses.items[i], position))
      continue;
    if (window->image >= 0 || !slides(facts, facts->addresses.items[i], window))
      return false;
    window->image = i;
  }
  return window->image >= 0 && !any_uses_axis(facts, facts->conditions, lane);
}

//===--- The pointwise convolution before it ---===//

// Whether each load is either one row's or one column's, and no term is skipped.
static bool is_plain_product(const StageFacts *facts) {
  int lane = facts->domain.spatial_count - 1;
  if (!facts->domain.reducer || facts->is_ordered || facts->outputs != 1 || facts->conditions.count)
    return false;
  for (int i = 0; i < facts->addresses.count; i++)
    for (int axis = 0; axis < lane; axis++)
      if (uses_axis(facts, facts->addresses.items[i], lane) &&
          uses_axis(facts, facts->addresses.items[i], axis))
        return false;
  return true;
}

// The stage of the same kernel that gives `reader` one of its buffers, and gives nobody else any.
static MlirOperation private_producer(const StageFacts *facts, MlirOperation reader) {
  Schedule *schedule = &facts->recorder->schedule;
  ValueList inputs = stage_inputs(facts->arena, reader);
  for (int i = 0; i < inputs.count; i++) {
    MlirOperation writer = buffer_writer(facts->arena, inputs.items[i]);
    if (writer.ptr && stage_is_untouched(&schedule->builder, writer) &&
        op_same(op_scope(writer), schedule->kernel) && outputs_are_internal(facts->arena, writer) &&
        output_loads(facts->arena, writer, schedule->kernel).count ==
            output_loads(facts->arena, writer, reader).count)
      return writer;
  }
  return NO_OP;
}

// `product` is NULL when there is none, and `epilogue` when the window reads the product itself.
typedef struct {
  const char *product, *epilogue;
} Source;

static bool is_read_pointwise(const StageFacts *facts, MlirOperation stage, MlirOperation reader) {
  OpList loads = output_loads(facts->arena, stage, reader);
  for (int i = 0; i < loads.count; i++)
    if (!load_is_pointwise(facts->recorder->schedule.builder.indices, loads.items[i]))
      return false;
  return true;
}

static Source find_source(const StageFacts *facts, const Window *window) {
  MlirOperation own = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  MlirOperation stage = private_producer(facts, own);
  Source source = {0};
  if (stage.ptr && !stage_reduces(stage)) {
    MlirOperation epilogue = stage;
    source.epilogue = stage_name(epilogue);
    stage = private_producer(facts, epilogue);
    if (stage.ptr && !is_read_pointwise(facts, stage, epilogue))
      return (Source){0};
  }
  if (!stage.ptr || !op_same(op_scope(own), op_scope(stage)) ||
      !stage_points(facts->arena, stage) || !stage_reduces(stage))
    return (Source){0};
  StageFacts product = stage_facts(facts->recorder, facts->target, stage);
  int rank = product.domain.spatial_count;
  if (rank != window->lane + 1 || product.domain.axes.count == rank ||
      product.lanes != facts->lanes || !is_plain_product(&product) ||
      axis_extent(&product, rank - 1) != axis_extent(facts, window->lane))
    return (Source){0};
  source.product = product.domain.name;
  return source;
}

static NameList make_vectors(const StageFacts *facts, const char *loop) {
  return split_loop(facts, loop, min_i64(facts->lanes, named_extent(facts, loop)));
}

static void mark_tile(const StageFacts *facts, NameList loops) {
  for (int i = 0; i < loops.count; i++)
    mark_loop(facts, i + 1 < loops.count ? "unroll" : "vectorize", loops.items[i]);
}

static void place_product(const StageFacts *facts, const char *product, const char *tile) {
  Recorder *recorder = facts->recorder;
  record(recorder, "compute_at", (Step){.handles = NAMES(product, tile)});
  Domain domain = stage_domain(facts->arena, schedule_find_stage(&recorder->schedule, product));
  NameList loops = loops_within(facts, product, tile), order = {0}, inner = {0};
  int spatial = loops.count - (domain.axes.count - domain.spatial_count);
  for (int i = spatial; i < loops.count; i++) {
    const char *loop = loops.items[i];
    int64_t extent = named_extent(facts, loop), steps = 1;
    if (i + 1 == loops.count)
      steps = sample_unrolling(recorder, product,
                               extent % PRODUCT_UNROLLING ? 1 : PRODUCT_UNROLLING, extent);
    if (steps > 1) {
      NameList parts = split_loop(facts, loop, steps);
      loop = parts.items[0];
      VEC_PUSH(facts->arena, &inner, parts.items[1]);
    }
    VEC_PUSH(facts->arena, &order, loop);
  }
  for (int i = 0; i < spatial - 1; i++)
    VEC_PUSH(facts->arena, &inner, loops.items[i]);
  NameList vectors = make_vectors(facts, loops.items[spatial - 1]);
  VEC_PUSH(facts->arena, &inner, vectors.items[0]);
  VEC_PUSH(facts->arena, &inner, vectors.items[1]);
  for (int i = 0; i < inner.count; i++)
    VEC_PUSH(facts->arena, &order, inner.items[i]);
  record(recorder, "reorder", (Step){.handles = order});
  mark_tile(facts, inner);
}

// Computes in `task` what the window reads there, in register tiles as wide as the block.
static void place_source(const StageFacts *facts, Source source, const char *task, bool is_banded,
                         int64_t block_vectors) {
  Recorder *recorder = facts->recorder;
  if (!source.epilogue)
    source.epilogue =
        record(recorder, "cache_write", (Step){.handles = NAMES(source.product), .text = "local"})
            .items[0];
  if (!recorder_try(recorder, "compute_at", &(Step){.handles = NAMES(source.epilogue, task)}))
    return;
  NameList loops = loops_within(facts, source.epilogue, task);
  const char *channels = loops.items[--loops.count];
  // A reader that takes the channels apart otherwise may need more of them than a tile can hold.
  if (!loops.count ||
      named_extent(facts, channels) >
          min_i64(max_i64(VECTORS_IN_A_PANEL, block_vectors) * facts->lanes, MOST_LANES))
    return;
  // The first and the last band have lines outside the image, which no tile should straddle.
  const char *rows = is_banded ? loops.items[loops.count - 1] : fuse_loops(facts, loops);
  int64_t vectors = ceil_div(named_extent(facts, channels), facts->lanes);
  TileProblem problem = {.rows = named_extent(facts, rows),
                         .vectors = vectors,
                         .outputs = 1,
                         .loads = {{0, 1}, {1, 0}}};
  RegisterTile tile = choose_register_tile(facts->target, problem);
  int64_t most_rows = (facts->target->vector.registers - vectors - 1) / vectors;
  int64_t tile_rows =
      sample_range(recorder, source.product, "rows", max_i64(min_i64(tile.rows, most_rows), 1),
                   max_i64(most_rows / 4, 1), min_i64(most_rows, problem.rows));
  NameList tiles = split_loop(facts, rows, tile_rows);
  // One long vector interleaves the epilogue's chains of arithmetic.
  mark_tile(facts, NAMES(tiles.items[1], channels));
  place_product(facts, source.product, tiles.items[0]);
  // The next task's weights.
  int64_t ahead = sample_range(recorder, source.product, "prefetch", 1, 0, MOST_PREFETCHED_TASKS);
  if (ahead)
    recorder_try(recorder, "prefetch",
                 &(Step){.handles = NAMES(source.product, task), .numbers = NUMBERS(1, ahead, 1)});
}

//===--- The window itself ---===//

// The size of the equal parts, each of at most `most`.
static int64_t even_part(int64_t extent, int64_t most) {
  return ceil_div(extent, ceil_div(extent, max_i64(most, 1)));
}

// A pool with a stride shares few loads and has no weights to keep in registers. It waits for
// memory, which it had best read in order.
static bool is_streamed(const StageFacts *facts, const Window *window) {
  return facts->addresses.count == 1 && window->step > 1 && window->line >= 0 &&
         axis_extent(facts, window->line) >= LEAST_STREAMED_LINES;
}

// Besides the totals, registers hold the taps' weights and the elements under the window.
static int64_t positions_in_a_tile(const StageFacts *facts, const Window *window) {
  int64_t registers = facts->target->vector.registers;
  int64_t operands = min_i64(2 * axis_extent(facts, window->tap) - 1, registers / 2 + 1);
  int64_t positions = axis_extent(facts, window->position);
  int64_t most = min_i64(registers - operands, MOST_POSITIONS);
  if (is_streamed(facts, window))
    return STREAMED_POSITIONS;
  // A short last tile waits for its own sums, and is more code.
  for (int64_t size = most; size > most / 2; size--)
    if (positions % size == 0)
      return size;
  return even_part(positions, most);
}

typedef struct {
  int64_t lines, vectors;
} Task;

static Task choose_task(const StageFacts *facts, const Window *window, bool has_source) {
  const Target *target = facts->target;
  int64_t lines = window->line < 0 ? 1 : axis_extent(facts, window->line);
  int64_t vectors = ceil_div(axis_extent(facts, window->lane), facts->lanes);
  // What one vector of channels reads for one line.
  int64_t line_bytes = axis_extent(facts, window->position) * window->step * target->vector.bytes;
  if (has_source) {
    vectors = min_i64(vectors, VECTORS_IN_A_PANEL);
    int64_t most = target->cache.l2_bytes / BANDS_IN_L2 / line_bytes / window->step / vectors;
    // Threads that share out lines keep the same part of the image from layer to layer. That pays
    // while the lines which two bands both compute are few.
    int64_t overlap = axis_extent(facts, window->tap) - window->step;
    if (lines >= LEAST_LINES_TO_HALVE && lines * window->step >= LINES_FOR_AN_OVERLAP * overlap)
      most = min_i64(most, ceil_div(lines, 2));
    return (Task){even_part(lines, most), vectors};
  }
  if (is_streamed(facts, window))
    return (Task){ceil_div(lines, LEAST_TASKS), vectors};
  int64_t in_line = max_i64(target->cache.line_bytes / target->vector.bytes, 1);
  int64_t most =
      target->cache.l1_bytes / line_bytes / (max_i64(axis_extent(facts, window->tap), 1) + 1);
  int64_t block = round_up(even_part(vectors, max_i64(most, 2 * in_line)), in_line);
  int64_t bands = ceil_div(LEAST_TASKS, ceil_div(vectors, block));
  return (Task){ceil_div(lines, bands), min_i64(block, vectors)};
}

static Task sample_task(const StageFacts *facts, const Window *window, bool has_source) {
  Task task = choose_task(facts, window, has_source);
  int64_t lines = window->line < 0 ? 1 : axis_extent(facts, window->line);
  int64_t vectors = ceil_div(axis_extent(facts, window->lane), facts->lanes);
  task.lines = sample_size(facts->recorder, facts->domain.name, "lines", task.lines, lines, lines);
  task.vectors = sample_size(facts->recorder, facts->domain.name, "block_vectors", task.vectors,
                             vectors, has_source ? MOST_VECTORS_IN_A_PANEL : vectors);
  return task;
}

void schedule_window(StageFacts *facts) {
  Recorder *recorder = facts->recorder;
  Arena *arena = facts->arena;
  Window window;
  if (!find_window(facts, &window))
    return;
  record_loops(facts);
  Source source = find_source(facts, &window);
  const char *name = facts->domain.name;
  if (source.product && !sample_flag(recorder, source.product, "in_tile", true))
    source = (Source){0};
  Task task = sample_task(facts, &window, source.product);
  int64_t positions = sample_range(
      recorder, name, "positions", positions_in_a_tile(facts, &window), 2,
      min_i64(axis_extent(facts, window.position), facts->target->vector.registers - 4));
  const char *const *loops = facts->loops.items;

  NameList spread = {0}, order = {0}, lines = {0};
  for (int axis = 0; axis < facts->domain.spatial_count; axis++)
    if (axis != window.line && axis != window.position && axis != window.lane)
      VEC_PUSH(arena, &spread, loops[axis]);
  if (window.line >= 0) {
    lines = split_loop(facts, loops[window.line], task.lines);
    VEC_PUSH(arena, &spread, lines.items[0]);
  }
  NameList tiles = split_loop(facts, loops[window.position], positions);
  NameList channels =
      record(recorder, "split",
             (Step){.handles = NAMES(loops[window.lane]),
                    .numbers = NUMBERS(task.vectors,
                                       min_i64(facts->lanes, axis_extent(facts, window.lane)))});
  VEC_PUSH(arena, &spread, channels.items[0]);

  for (int i = 0; i < spread.count; i++)
    VEC_PUSH(arena, &order, spread.items[i]);
  // The further out the vectors are, the longer their weights stay in use.
  NameList block = NAMES(lines.count ? lines.items[1] : NULL, tiles.items[0], channels.items[1]);
  int64_t depth = task.vectors > 1 ? sample_range(recorder, name, "vector_depth", 2, 0, 2) : 2;
  for (int i = 2; i > depth; i--) {
    block.items[i] = block.items[i - 1];
    block.items[i - 1] = channels.items[1];
  }
  for (int i = 0; i < block.count; i++)
    if (block.items[i])
      VEC_PUSH(arena, &order, block.items[i]);
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++)
    if (axis != window.tap)
      VEC_PUSH(arena, &order, loops[axis]);
  NameList tile = NAMES(tiles.items[1], loops[window.tap], channels.items[2]);
  for (int i = 0; i < tile.count; i++)
    VEC_PUSH(arena, &order, tile.items[i]);
  record(recorder, "reorder", (Step){.handles = order});
  int outer_tap = window.tap - 1;
  if (outer_tap >= facts->domain.spatial_count && axis_extent(facts, outer_tap) > 1 &&
      axis_extent(facts, outer_tap) <= MOST_TAPS &&
      sample_flag(recorder, name, "unroll_lines",
                  !source.product && axis_extent(facts, outer_tap) <= MOST_UNROLLED_LINES))
    mark_loop(facts, "unroll", loops[outer_tap]);
  mark_tile(facts, tile);

  const char *around = spread_over_threads(facts, spread);
  finish_in_tile(facts, block.items[2]);
  if (source.product)
    place_source(facts, source, around, lines.count && task.lines < axis_extent(facts, window.line),
                 task.vectors);
}
