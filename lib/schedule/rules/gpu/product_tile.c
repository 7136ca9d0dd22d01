// Larger tiles load less for each multiply-add, but leave units idle and compute more padding. The
// model counts cycles for that, with figures that are typical of current GPUs.
#include "schedule/rules/gpu/product_tile.h"

#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

#include <math.h>

enum {
  MOST_ELEMENTS_ON_A_SIDE = 8,
  MOST_THREADS_ON_A_SIDE = 64,
  MOST_DEPTH = 32,
  MOST_PIECES = 64,
  MOST_UNROLLED_TERMS = 1024, // of one step, which has to stay in the instruction cache
  LONGEST_RUN = 4,
  REGISTER_BYTES = 4,
  REGISTERS_FOR_ADDRESSES = 24,
  SHARED_PADDING_BYTES = 128,
};

// In slots, of which one issues one instruction for one warp.
static const double slots_per_cycle = 4, slots_to_read_shared = 2, slots_to_fetch = 6,
                    slots_to_store = 8, slots_per_step = 30;
static const double load_latency = 500, dispatch_cycles = 4000;
static const double cache_bytes_per_cycle = 32; // for each unit
static const double registers_of_a_unit = 65536, most_resident_blocks = 16;
static const double shared_memories_of_a_unit = 1.5; // of the most that a block may have

typedef struct {
  const Gpu *gpu;
  const int64_t *extents;
  int64_t bytes;
  ProductTile best;
  double least_cycles;
} Search;

static int64_t thread_count(const ProductTile *tile) { return tile->threads[0] * tile->threads[1]; }

// What a thread has of the operands on their way to shared memory.
static int64_t fetched_elements(const ProductTile *tile) {
  int64_t vectors = 0;
  for (int side = 0; side < 2; side++)
    vectors += ceil_div(tile_side(tile, side) * tile->depth, thread_count(tile) * tile->run);
  return vectors * tile->run;
}

static int64_t private_bytes(const Search *search, const ProductTile *tile) {
  const int64_t *elements = tile->elements;
  return ((elements[0] * elements[1]) + elements[0] + elements[1] + fetched_elements(tile)) *
         search->bytes;
}

static int64_t registers(const Search *search, const ProductTile *tile) {
  return ceil_div(private_bytes(search, tile), REGISTER_BYTES) + REGISTERS_FOR_ADDRESSES;
}

static int64_t shared_bytes(const Search *search, const ProductTile *tile) {
  int64_t line = tile_side(tile, 0) + tile_side(tile, 1) + (4 * tile->run);
  return (line * tile->depth * search->bytes * (1 + tile->is_double_buffered)) +
         SHARED_PADDING_BYTES;
}

static bool is_within_limits(const Search *search, const ProductTile *tile) {
  const Gpu *gpu = search->gpu;
  return shared_bytes(search, tile) <= gpu->memory.shared_bytes &&
         registers(search, tile) <= gpu->registers_per_thread &&
         3 * private_bytes(search, tile) <= gpu->memory.local_bytes &&
         tile->elements[0] * tile->elements[1] * tile->depth <= MOST_UNROLLED_TERMS;
}

static double estimated_cycles(const Search *search, const ProductTile *tile) {
  const Gpu *gpu = search->gpu;
  const int64_t *extents = search->extents;
  double rows = (double)tile->elements[0], columns = (double)tile->elements[1];
  double sides = (double)(tile_side(tile, 0) + tile_side(tile, 1)), depth = (double)tile->depth;
  double threads = (double)thread_count(tile), warps = ceil(threads / (double)gpu->warp_size);
  double steps = (double)ceil_div(extents[PRODUCT_DEPTH], tile->depth * tile->pieces);
  double blocks = (double)extents[PRODUCT_BATCH] * (double)tile->pieces *
                  (double)ceil_div(extents[PRODUCT_ROWS], tile_side(tile, 0)) *
                  (double)ceil_div(extents[PRODUCT_COLUMNS], tile_side(tile, 1));
  double turns = ceil(blocks / (double)gpu->units);
  double resident = fmin(floor(registers_of_a_unit / (threads * (double)registers(search, tile))),
                         most_resident_blocks);
  resident = fmin(resident, floor(shared_memories_of_a_unit * (double)gpu->memory.shared_bytes /
                                  (double)shared_bytes(search, tile)));

  double step = (depth * ((rows * columns) + (slots_to_read_shared * (rows + columns)))) +
                (slots_to_fetch * (double)fetched_elements(tile)) + slots_per_step;
  // A warp's stores scatter when a line of its threads is short.
  double scatter = fmax((double)gpu->warp_size / (double)tile_side(tile, 1), 1);
  double slots = (steps * step) + (slots_to_store * rows * columns * scatter);
  double issuing = turns * warps * slots / slots_per_cycle;
  double waiting = ceil(turns / fmax(resident, 1)) *
                   ((slots * fmax(warps / slots_per_cycle, 1)) + (steps * load_latency));
  double fetching = turns * steps * sides * depth * (double)search->bytes / cache_bytes_per_cycle;
  // They overlap, but never wholly.
  double cycles = fmax(issuing, fmax(waiting, fetching)) + ((issuing + waiting + fetching) / 8);
  if (tile->pieces == 1)
    return cycles;
  // Pieces are for filling idle units. Their memory is not worth a more even last turn.
  if (blocks / (double)tile->pieces >= (double)gpu->units)
    return INFINITY;
  double partial_bytes = threads * rows * columns * (double)search->bytes;
  return cycles + dispatch_cycles + (2 * turns * partial_bytes / cache_bytes_per_cycle);
}

static void try_depths(Search *search, ProductTile tile) {
  int64_t terms = search->extents[PRODUCT_DEPTH];
  int64_t deepest = min_i64(power_of_two_above(terms), MOST_DEPTH);
  for (tile.depth = 1; tile.depth <= deepest; tile.depth *= 2) {
    int64_t steps = ceil_div(terms, tile.depth);
    for (int64_t most = 1; most <= min_i64(steps, MOST_PIECES); most *= 2) {
      // No piece is left empty.
      tile.pieces = ceil_div(steps, ceil_div(steps, most));
      tile.is_double_buffered = steps > tile.pieces;
      double cycles = is_within_limits(search, &tile) ? estimated_cycles(search, &tile) : INFINITY;
      if (cycles < search->least_cycles) {
        search->least_cycles = cycles;
        search->best = tile;
      }
    }
  }
}

static void try_side(Search *search, ProductTile tile, int side) {
  int64_t longest = power_of_two_above(search->extents[PRODUCT_ROWS + side]);
  int64_t threads = gpu_block_threads(search->gpu, USUAL_BLOCK_THREADS);
  threads = min_i64(side ? threads / tile.threads[0] : threads, MOST_THREADS_ON_A_SIDE);
  for (tile.elements[side] = 1; tile.elements[side] <= MOST_ELEMENTS_ON_A_SIDE;
       tile.elements[side] *= 2)
    for (tile.threads[side] = 1; tile.threads[side] <= threads && tile_side(&tile, side) <= longest;
         tile.threads[side] *= 2) {
      if (side)
        try_depths(search, tile);
      else
        try_side(search, tile, 1);
    }
}

ProductTile choose_product_tile(const Gpu *gpu, const int64_t *extents, int64_t bytes) {
  ProductTile least = {.threads = {1, 1}, .elements = {1, 1}, .depth = 1, .pieces = 1};
  least.run = power_of_two_below(min_i64(gpu->memory.vector_bytes / bytes, LONGEST_RUN));
  Search search = {gpu, extents, bytes, .least_cycles = INFINITY};
  try_side(&search, least, 0);
  return search.best;
}

static void sample_sides(Recorder *recorder, const char *stage, const Search *search,
                         ProductTile *tile) {
  static const char *const names[][2] = {{"thread_rows", "row_threads"},
                                         {"thread_columns", "column_threads"}};
  int64_t room = gpu_block_threads(search->gpu, MOST_SAMPLED_THREADS);
  for (int side = 0; side < 2; side++) {
    int64_t longest = power_of_two_above(search->extents[PRODUCT_ROWS + side]);
    tile->elements[side] = sample_power(recorder, stage, names[side][0], tile->elements[side], 1,
                                        min_i64(longest, MOST_ELEMENTS_ON_A_SIDE));
    int64_t most = min_i64(min_i64(room, MOST_THREADS_ON_A_SIDE), longest / tile->elements[side]);
    // Less than a warp wastes its lanes.
    int64_t least = side ? max_i64(search->gpu->warp_size / tile->threads[0], 1) : 2;
    tile->threads[side] = sample_power(recorder, stage, names[side][1],
                                       min_i64(tile->threads[side], most), least, most);
    room /= tile->threads[side];
  }
}

ProductTile sample_product_tile(Recorder *recorder, const char *stage, const Gpu *gpu,
                                const int64_t *extents, int64_t bytes, ProductTile usual) {
  if (!is_sampling(recorder))
    return usual;
  Search search = {.gpu = gpu, .extents = extents, .bytes = bytes};
  ProductTile tile = usual;
  sample_sides(recorder, stage, &search, &tile);
  tile.depth = min_i64(power_of_two_above(extents[PRODUCT_DEPTH]), MOST_DEPTH);
  while (tile.depth > 1 && !is_within_limits(&search, &tile))
    tile.depth /= 2;
  tile.depth = sample_power(recorder, stage, "depth", min_i64(usual.depth, tile.depth), LONGEST_RUN,
                            tile.depth);
  int64_t steps = ceil_div(extents[PRODUCT_DEPTH], tile.depth);
  int64_t pieces = sample_power(recorder, stage, "pieces", usual.pieces, 1,
                                min_i64(steps, min_i64(4 * usual.pieces, MOST_PIECES)));
  tile.pieces = ceil_div(steps, ceil_div(steps, pieces));
  tile.is_double_buffered =
      steps > tile.pieces && sample_flag(recorder, stage, "double_buffer", true);
  if (!is_within_limits(&search, &tile) ||
      (double)(thread_count(&tile) * registers(&search, &tile)) > registers_of_a_unit)
    refuse_decisions(recorder, "the tile needs more registers or shared memory than there is");
  return tile;
}
