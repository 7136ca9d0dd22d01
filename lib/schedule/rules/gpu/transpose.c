// The rule for an elementwise stage that reads along one axis and writes along another. A square
// tile passes through shared memory, so that both sides coalesce:
//
//   block (the other axes, tile)
//     threads along the axis that is read: the tile into shared memory, with padded lines
//     threads along the axis that is written: the formula
#include "analysis/region.h"
#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

// With shorter sides, neighbouring threads share their memory transactions anyway.
enum { SHORTEST_SIDE = 8 };
enum { MOST_UNROLLED_TURNS = 8 };

typedef struct {
  int read, written; // axes
  int input;         // among the stage's buffers
} Transpose;

typedef struct {
  int64_t side, threads;
} TileSizes;

// Each of the two axes must be one dimension of the buffer, or a part of one that steps by one.
static bool find_transpose(const StageFacts *facts, Transpose *found) {
  MlirOperation stage = gpu_stage(facts, facts->domain.name);
  int written = last_long_axis(facts, facts->domain.spatial_count), position = 0;
  if (written < 0 || axis_extent(facts, written) < SHORTEST_SIDE || facts->conditions.count)
    return false;
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load"))
      continue;
    Index address = facts->addresses.items[position++];
    MlirValue buffer = accessed_buffer(load);
    if (axis_stride(facts, address, written) < SHORTEST_SIDE ||
        buffer_loads(facts->arena, buffer, stage).count > 1)
      continue;
    for (int read = 0; read < written; read++)
      if (axis_stride(facts, address, read) == 1 && axis_extent(facts, read) >= SHORTEST_SIDE) {
        *found =
            (Transpose){read, written, value_position(stage_inputs(facts->arena, stage), buffer)};
        return true;
      }
  }
  return false;
}

static TileSizes choose_tile(const StageFacts *facts) {
  const Gpu *gpu = gpu_of(facts);
  int64_t side = gpu->memory.banks;
  while (side > 1 && side * 2 * side * facts->element_bytes > gpu->memory.shared_bytes)
    side /= 2;
  return (TileSizes){side, gpu_block_threads(gpu, min_i64(USUAL_BLOCK_THREADS, side * side))};
}

static void share_among_threads(const StageFacts *facts, NameList loops, int64_t threads) {
  NameList parts = split_loop(facts, fuse_loops(facts, loops), threads);
  gpu_reorder(facts, NAMES(parts.items[1], parts.items[0]));
  gpu_bind(facts, parts.items[1], "thread.x");
  if (named_extent(facts, parts.items[0]) <= MOST_UNROLLED_TURNS)
    mark_loop(facts, "unroll", parts.items[0]);
}

// Pads the stride between the tile's lines to one more than its side. That is the stride of the
// last dimension but one that has more than one element.
static void pad_lines(const StageFacts *facts, const char *copy, int64_t side) {
  Builder *b = &facts->recorder->schedule.builder;
  MlirOperation stage = gpu_stage(facts, copy);
  IndexList at = stage_write_indices(b->indices, stage);
  MlirBlock block = mlirOperationGetBlock(value_definition(stage_output(stage)));
  Region region = region_by_dimension(b->indices, value_shape(stage_output(stage)),
                                      (AccessList){&at, 1, 1}, block);
  int64_t elements = 1;
  int lines = -1;
  for (int d = region.count - 1; d >= 0; d--) {
    lines = lines < 0 && elements > 1 && region.items[d].extent > 1 ? d : lines;
    elements *= region.items[d].extent;
  }
  if (lines >= 0 && elements <= side * side)
    recorder_try(facts->recorder, "storage_align",
                 &(Step){.handles = NAMES(copy), .numbers = NUMBERS(lines, 2, 1)});
}

static void apply_tile(StageFacts *facts, Transpose transpose, TileSizes sizes) {
  record_loops(facts);
  NameList order = facts->loops, inner = {0};
  int axes[] = {transpose.read, transpose.written};
  for (int i = 0; i < COUNT_OF(axes); i++) {
    NameList parts =
        split_loop(facts, order.items[axes[i]], min_i64(sizes.side, axis_extent(facts, axes[i])));
    order.items[axes[i]] = parts.items[0];
    VEC_PUSH(facts->arena, &inner, parts.items[1]);
  }
  for (int i = 0; i < inner.count; i++)
    VEC_PUSH(facts->arena, &order, inner.items[i]);
  gpu_reorder(facts, order);
  const char *block =
      gpu_bind_blocks(facts, fuse_loops(facts, first_loops(order, order.count - inner.count)));
  share_among_threads(facts, inner, sizes.threads);

  Step caching = {
      .handles = NAMES(facts->domain.name), .numbers = NUMBERS(transpose.input), .text = "shared"};
  if (!recorder_try(facts->recorder, "cache_read", &caching))
    return;
  const char *copy = caching.results.items[0];
  if (!gpu_place(facts, copy, block, sizes.side * sizes.side)) {
    if (!recorder_try(facts->recorder, "compute_inline", &(Step){.handles = NAMES(copy)}))
      record(facts->recorder, "set_scope", (Step){.handles = NAMES(copy), .text = "global"});
    return;
  }
  share_among_threads(facts, loops_within(facts, copy, block), sizes.threads);
  pad_lines(facts, copy, sizes.side);
}

bool gpu_schedule_transpose(StageFacts *facts) {
  Transpose transpose;
  TileSizes sizes = choose_tile(facts);
  if (sizes.side < SHORTEST_SIDE || !find_transpose(facts, &transpose))
    return false;
  const char *name = facts->domain.name;
  if (!sample_flag(facts->recorder, name, "tiled", true))
    return false;
  sizes.side = sample_power(facts->recorder, name, "side", sizes.side, SHORTEST_SIDE, sizes.side);
  int64_t most =
      gpu_block_threads(gpu_of(facts), min_i64(sizes.side * sizes.side, MOST_SAMPLED_THREADS));
  sizes.threads = sample_power(facts->recorder, name, "tile_threads", min_i64(sizes.threads, most),
                               gpu_of(facts)->warp_size, most);
  apply_tile(facts, transpose, sizes);
  return true;
}
