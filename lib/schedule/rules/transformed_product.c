// The rule for a batch of matrix products between two separable transforms, as in Winograd's
// convolution. Four stages have the axes (i, j, tile, channel), and the last is an image:
//
//   parallel (block of tiles, block of channels)
//     tile, vector:  first and second pass of the input's transform, unrolled
//     i, j, panel, rows:  a register tile of the products
//     tile, vector:  first and second pass of the output's transform, unrolled; epilogue
//
// A block's transformed inputs and products stay in L2. Where the weights are so large that reading
// them once for each such block would cost more, the input is transformed whole beforehand.
#include "schedule/rules/transformed_product.h"

#include "schedule/rules/dot_product.h"
#include "schedule/rules/register_tile.h"
#include "schedule/rules/stages.h"
#include "support/integer.h"

enum { AXIS_I, AXIS_J, AXIS_TILE, AXIS_CHANNEL, AXES };
enum { INPUT_COLUMNS, INPUT, PRODUCTS, OUTPUT_COLUMNS, OUTPUT, STAGES };
enum { REDUCTION_UNROLLING = 4, MOST_POINTS = 8, LEAST_TASKS = 4 };

typedef struct {
  const char *stages[STAGES];
  int64_t points, tiles, inputs, outputs; // the last two are channels
  int64_t height, width;                  // of a tile of the image
  int64_t element_bytes;
} Chain;

//===--- Matching ---===//

// The stage whose buffer `reader` loads first, if it has four axes, one result and no other reader.
static MlirOperation private_source(Builder *b, MlirOperation kernel, MlirOperation reader) {
  ValueList inputs = stage_inputs(b->arena, reader);
  MlirOperation source = inputs.count ? buffer_writer(b->arena, inputs.items[0]) : NO_OP;
  if (!source.ptr || !op_is(source, "loop.stage") || value_shape(inputs.items[0]).rank != AXES ||
      stage_outputs(b->arena, source).count != 1 || !outputs_are_internal(b->arena, source))
    return NO_OP;
  OpList loads = output_loads(b->arena, source, kernel);
  for (int i = 0; i < loads.count; i++)
    if (!op_same(op_parent(loads.items[i]), reader))
      return NO_OP;
  return source;
}

static OpList first_loads(Arena *arena, MlirOperation stage) {
  return buffer_loads(arena, stage_inputs(arena, stage).items[0], stage);
}

// Whether the stage reads its first buffer at its own position, except in one dimension.
static bool reads_along(Builder *b, MlirOperation stage, int dimension) {
  OpList loads = first_loads(b->arena, stage);
  IndexList axes = stage_axes(b->indices, stage);
  for (int i = 0; i < loads.count; i++) {
    IndexList at = access_of(b->indices, loads.items[i]).indices;
    for (int d = 0; d < AXES; d++) {
      Index expected = axes.items[d == dimension ? axes.count - 1 : d];
      bool is_free = d == dimension && !stage_reduces(stage);
      if (is_free ? !index_is_constant(at.items[d]) : !index_equal(at.items[d], expected))
        return false;
    }
  }
  return true;
}

// Sets the size of a tile, if the stage is an image whose tiles are numbered in row-major order.
static bool match_image(Builder *b, MlirOperation stage, Shape source, Chain *chain) {
  IndexContext *context = b->indices;
  Shape image = value_shape(stage_output(stage));
  const Index *axes = stage_axes(context, stage).items;
  OpList loads = first_loads(b->arena, stage);
  chain->height = source.dims[AXIS_I];
  for (chain->width = 1; chain->width <= source.dims[AXIS_J]; chain->width++) {
    Index row = index_scale_add(context, axes[0], ceil_div(image.dims[1], chain->height),
                                index_floordiv(context, axes[1], chain->height));
    Index tile = index_scale_add(context, row, ceil_div(image.dims[2], chain->width),
                                 index_floordiv(context, axes[2], chain->width));
    bool matches = true;
    for (int i = 0; i < loads.count; i++) {
      const Index *at = access_of(context, loads.items[i]).indices.items;
      matches &= index_equal(at[AXIS_TILE], tile) && index_equal(at[AXIS_CHANNEL], axes[3]);
    }
    if (matches)
      return true;
  }
  return false;
}

static bool match(Builder *b, MlirOperation kernel, MlirOperation last, Chain *chain) {
  MlirOperation stages[STAGES] = {[OUTPUT] = last};
  for (int i = OUTPUT; i >= 0; i--) {
    if (i < OUTPUT)
      stages[i] = private_source(b, kernel, stages[i + 1]);
    if (!stages[i].ptr || stage_domain(b->arena, stages[i]).axes.count != AXES + (i == PRODUCTS) ||
        value_shape(stage_output(stages[i])).rank != AXES || !stage_points(b->arena, stages[i]) ||
        stage_reduces(stages[i]) != (i == PRODUCTS) || !op_same(op_scope(stages[i]), kernel) ||
        !stage_is_untouched(b, stages[i]))
      return false;
    chain->stages[i] = stage_name(stages[i]);
  }
  Shape input = value_shape(stage_output(stages[INPUT]));
  Shape columns = value_shape(stage_output(stages[OUTPUT_COLUMNS]));
  chain->points = input.dims[AXIS_I] * input.dims[AXIS_J];
  chain->tiles = input.dims[AXIS_TILE];
  chain->inputs = input.dims[AXIS_CHANNEL];
  chain->outputs = columns.dims[AXIS_CHANNEL];
  chain->element_bytes = element_bytes(element_of(value_type(stage_output(stages[PRODUCTS]))));
  return max_i64(input.dims[AXIS_I], input.dims[AXIS_J]) <= MOST_POINTS &&
         max_i64(columns.dims[AXIS_I], columns.dims[AXIS_J]) <= MOST_POINTS &&
         !stage_is_ordered(stages[PRODUCTS]) && reads_along(b, stages[INPUT], AXIS_J) &&
         reads_along(b, stages[PRODUCTS], AXIS_CHANNEL) &&
         reads_along(b, stages[OUTPUT_COLUMNS], AXIS_I) && match_image(b, last, columns, chain);
}

bool ends_transformed_product(Builder *b, MlirOperation kernel, MlirOperation stage) {
  return match(b, kernel, stage, &(Chain){0});
}

//===--- Sizes ---===//

typedef struct {
  Recorder *recorder;
  const Target *target;
  Chain chain;
  int64_t lanes, input_lanes;
  const DotProduct *dot; // may be NULL
  RegisterTile tile;
  int64_t block_tiles, block_vectors;
  bool is_input_whole;
} Plan;

// The size of equal blocks, each a multiple of `unit` and if possible at most `most`.
static int64_t even_block(int64_t extent, int64_t unit, int64_t most) {
  int64_t units = ceil_div(extent, unit);
  return min_i64(ceil_div(units, ceil_div(units, max_i64(most / unit, 1))) * unit, extent);
}

// Takes the blocks that move the fewest bytes into L2.
static void choose_blocks(Plan *plan) {
  const Chain *chain = &plan->chain;
  int64_t vectors = ceil_div(chain->outputs, plan->lanes);
  const char *name = chain->stages[PRODUCTS];
  TileProblem problem = {.rows = chain->tiles,
                         .vectors = vectors,
                         .outputs = 1,
                         .loads = {{0, 1}, {1, 0}},
                         .reserved_registers = 1};
  RegisterTile tile = plan->tile =
      plan->dot
          ? choose_dot_tile(plan->recorder, name, plan->target, plan->dot, chain->tiles, vectors)
          : sample_register_tile(plan->recorder, name, plan->target, problem,
                                 choose_register_tile(plan->target, problem));
  int64_t room = plan->target->cache.l2_bytes / 2 / (chain->points * chain->element_bytes);
  double inputs = (double)chain->tiles * (double)chain->inputs;
  double weights = (double)chain->outputs * (double)chain->inputs;

  plan->block_vectors = vectors;
  // Inputs that have been used may leave the cache while the products fill it.
  plan->block_tiles =
      even_block(chain->tiles, tile.rows, room * 3 / 2 / (chain->inputs + chain->outputs));
  int64_t blocks = ceil_div(chain->tiles, plan->block_tiles);
  double least = (double)blocks * weights;
  bool is_shared_out = blocks >= LEAST_TASKS;
  // Weights are prefetched behind the work of two register tiles, and a whole input is not.
  if (is_shared_out && inputs > weights && plan->block_tiles >= 2 * tile.rows)
    return;
  for (int64_t most = tile.vectors; most < vectors + tile.vectors; most += tile.vectors) {
    int64_t block_vectors = even_block(vectors, tile.vectors, most);
    int64_t block_tiles = even_block(chain->tiles, tile.rows, room / (block_vectors * plan->lanes));
    int64_t down = ceil_div(chain->tiles, block_tiles), across = ceil_div(vectors, block_vectors);
    double moved = ((double)down * weights) + ((double)(across + 3) * inputs);
    bool is_better = is_shared_out ? moved < least && down * across >= LEAST_TASKS
                                   : most == tile.vectors && down * across > blocks;
    if (!is_better)
      continue;
    least = moved;
    is_shared_out = down * across >= LEAST_TASKS;
    plan->block_vectors = block_vectors;
    plan->block_tiles = block_tiles;
    plan->is_input_whole = true;
  }
}

// A block stays a whole number of register tiles, unless it takes everything.
static int64_t sample_block(const Plan *plan, const char *what, int64_t usual, int64_t extent,
                            int64_t unit) {
  int64_t units = ceil_div(extent, unit);
  return min_i64(extent, unit * sample_size(plan->recorder, plan->chain.stages[PRODUCTS], what,
                                            ceil_div(usual, unit), units, units));
}

static void sample_blocks(Plan *plan) {
  int64_t vectors = ceil_div(plan->chain.outputs, plan->lanes);
  plan->is_input_whole = sample_flag(plan->recorder, plan->chain.stages[PRODUCTS], "whole_input",
                                     plan->is_input_whole);
  plan->block_tiles =
      sample_block(plan, "row_block", plan->block_tiles, plan->chain.tiles, plan->tile.rows);
  plan->block_vectors =
      sample_block(plan, "column_block", plan->block_vectors, vectors, plan->tile.vectors);
}

//===--- Steps ---===//

static const char *const *split(const Plan *plan, const char *loop, IntList factors) {
  return record(plan->recorder, "split", (Step){.handles = NAMES(loop), .numbers = factors}).items;
}

static NameList apply(const Plan *plan, const char *primitive, NameList handles) {
  return record(plan->recorder, primitive, (Step){.handles = handles});
}

// Moves the stage into `loop`, unless that is NULL, and gives its own loops. NULL if it has not one
// for each axis there, and is then left as it is.
static const char *const *place(const Plan *plan, const char *stage, const char *loop) {
  Schedule *schedule = &plan->recorder->schedule;
  Arena *arena = schedule->builder.arena;
  int outer = 0;
  if (loop) {
    if (!recorder_try(plan->recorder, "compute_at", &(Step){.handles = NAMES(stage, loop)}))
      return NULL;
    outer = loops_around(arena, schedule_find_loop(schedule, loop)).count + 1;
  }
  NameList loops = apply(plan, "loops", NAMES(stage));
  int axes = stage_domain(arena, schedule_find_stage(schedule, stage)).axes.count;
  return loops.count - outer == axes ? loops.items + outer : NULL;
}

// The first pass of a transform, for one vector of one tile.
static void schedule_columns(const Plan *plan, const char *stage, const char *loop) {
  const char *const *loops = place(plan, stage, loop);
  if (!loops)
    return;
  apply(plan, "reorder", NAMES(loops[AXIS_TILE], loops[AXIS_J], loops[AXIS_I]));
  apply(plan, "unroll", NAMES(loops[AXIS_I]));
  apply(plan, "unroll", NAMES(loops[AXIS_J]));
  recorder_try(plan->recorder, "vectorize", &(Step){.handles = NAMES(loops[AXIS_CHANNEL])});
}

// A transform touches all the points of a tile at once. An odd number of cache lines between them
// keeps them out of each other's sets.
static void stagger_points(const Plan *plan, const char *stage) {
  MlirValue buffer = stage_output(schedule_find_stage(&plan->recorder->schedule, stage));
  int64_t line =
      max_i64(plan->target->cache.line_bytes / element_bytes(element_of(value_type(buffer))), 1);
  recorder_try(plan->recorder, "storage_align",
               &(Step){.handles = NAMES(stage), .numbers = NUMBERS(AXIS_J, 2 * line, line)});
}

static void schedule_input(const Plan *plan, const char *block) {
  const char *const *loops = place(plan, plan->chain.stages[INPUT], block);
  if (!loops)
    return;
  const char *const *channels = split(plan, loops[AXIS_CHANNEL], NUMBERS(plan->input_lanes));
  apply(plan, "reorder", NAMES(loops[AXIS_TILE], channels[0], loops[AXIS_I], loops[AXIS_J]));
  if (sample_flag(plan->recorder, plan->chain.stages[INPUT], "unroll_lines", false))
    apply(plan, "unroll", NAMES(loops[AXIS_I]));
  apply(plan, "unroll", NAMES(loops[AXIS_J]));
  apply(plan, "vectorize", NAMES(channels[1]));
  if (!block)
    apply(plan, "parallel", NAMES(loops[AXIS_TILE]));
  schedule_columns(plan, plan->chain.stages[INPUT_COLUMNS], channels[0]);
}

// `store` copies the products from their accumulators.
static void schedule_products(const Plan *plan, const char *store, const char *block) {
  const char *const *loops = place(plan, store, block);
  if (!loops)
    return;
  const char *const *rows = split(plan, loops[AXIS_TILE], NUMBERS(plan->tile.rows));
  const char *const *columns =
      split(plan, loops[AXIS_CHANNEL], NUMBERS(plan->tile.vectors, plan->lanes));
  apply(plan, "reorder", NAMES(columns[0], rows[0], rows[1], columns[1]));
  const char *panels =
      apply(plan, "fuse", NAMES(loops[AXIS_I], loops[AXIS_J], columns[0])).items[0];
  apply(plan, "unroll", NAMES(rows[1]));
  apply(plan, "unroll", NAMES(columns[1]));
  apply(plan, "vectorize", NAMES(columns[2]));

  loops = place(plan, plan->chain.stages[PRODUCTS], rows[0]);
  if (!loops)
    return;
  columns = split(plan, loops[AXIS_CHANNEL], NUMBERS(plan->lanes));
  int64_t unrolled = plan->chain.inputs % REDUCTION_UNROLLING ? 1 : REDUCTION_UNROLLING;
  const char *name = plan->chain.stages[PRODUCTS];
  if (!plan->dot)
    unrolled = sample_unrolling(plan->recorder, name, unrolled, plan->chain.inputs);
  const char *const *steps =
      split(plan, loops[AXES], NUMBERS(plan->dot ? plan->dot->group : unrolled));
  if (plan->dot) {
    apply(plan, "reorder", NAMES(steps[0], loops[AXIS_TILE], columns[0], steps[1], columns[1]));
  } else {
    apply(plan, "reorder", NAMES(steps[0], steps[1], loops[AXIS_TILE], columns[0], columns[1]));
    apply(plan, "unroll", NAMES(steps[1]));
  }
  recorder_try(plan->recorder, "unroll", &(Step){.handles = NAMES(loops[AXIS_TILE])});
  recorder_try(plan->recorder, "unroll", &(Step){.handles = NAMES(columns[0])});
  if (plan->dot)
    use_dot_product(plan->recorder, plan->dot, steps[1], columns[1]);
  else
    apply(plan, "vectorize", NAMES(columns[1]));
  // A panel of wide vectors is as much to fetch as two of narrow ones.
  int64_t ahead = sample(plan->recorder, name, "prefetch", plan->target->vector.bytes > 32 ? 1 : 2,
                         NUMBERS(0, 1, 2, 3, 4, 8));
  if (ahead)
    recorder_try(plan->recorder, "prefetch",
                 &(Step){.handles = NAMES(name, panels), .numbers = NUMBERS(1, ahead, 1)});
}

static void schedule_chain(Plan *plan) {
  Recorder *recorder = plan->recorder;
  const Chain *chain = &plan->chain;
  choose_blocks(plan);
  sample_blocks(plan);
  const char *store = record(recorder, "cache_write",
                             (Step){.handles = NAMES(chain->stages[PRODUCTS]), .text = "local"})
                          .items[0];
  const char *const *image = place(plan, chain->stages[OUTPUT], NULL);
  const char *const *down = split(plan, image[1], NUMBERS(chain->height));
  const char *const *across = split(plan, image[2], NUMBERS(chain->width));
  const char *const *channels = split(plan, image[3], NUMBERS(plan->block_vectors, plan->lanes));
  apply(plan, "reorder", NAMES(across[0], channels[0], channels[1], down[1], across[1]));
  const char *const *tiles =
      split(plan, apply(plan, "fuse", NAMES(image[0], down[0], across[0])).items[0],
            NUMBERS(plan->block_tiles));
  apply(plan, "reorder", NAMES(channels[0], tiles[1]));
  if (sample_flag(recorder, chain->stages[OUTPUT], "unroll_lines", true))
    apply(plan, "unroll", NAMES(down[1]));
  apply(plan, "unroll", NAMES(across[1]));
  apply(plan, "vectorize", NAMES(channels[2]));
  apply(plan, "parallel", NAMES(tiles[0]));
  if (plan->is_input_whole)
    apply(plan, "parallel", NAMES(channels[0]));
  NameList names = stage_names(recorder->schedule.builder.arena, recorder->schedule.kernel);
  for (int i = 0; i < names.count; i++)
    recorder_try(recorder, "reverse_compute_at",
                 &(Step){.handles = NAMES(names.items[i], down[1])});

  schedule_columns(plan, chain->stages[OUTPUT_COLUMNS], channels[1]);
  schedule_products(plan, store, channels[0]);
  schedule_input(plan, plan->is_input_whole ? NULL : tiles[0]);
  stagger_points(plan, store);
  stagger_points(plan, chain->stages[INPUT]);
}

void schedule_transformed_products(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  NameList names = stage_names(schedule->builder.arena, schedule->kernel);
  for (int i = 0; i < names.count; i++) {
    Plan plan = {.recorder = recorder, .target = target};
    if (!match(&schedule->builder, schedule->kernel, schedule_find_stage(schedule, names.items[i]),
               &plan.chain))
      continue;
    plan.lanes = min_i64(max_i64(target->vector.bytes / plan.chain.element_bytes, 1), MOST_LANES);
    MlirOperation input = schedule_find_stage(schedule, plan.chain.stages[INPUT]);
    int64_t input_bytes = element_bytes(element_of(value_type(stage_output(input))));
    plan.input_lanes = min_i64(max_i64(target->vector.bytes / input_bytes, 1), MOST_LANES);
    plan.dot =
        stage_dot_product(target, schedule_find_stage(schedule, plan.chain.stages[PRODUCTS]));
    schedule_chain(&plan);
  }
}
