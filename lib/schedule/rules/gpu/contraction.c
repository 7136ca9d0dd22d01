// The rule for matrix products and convolutions of any rank. as_matmul gives them one form, whose
// operands are never stored whole: a block gathers its tiles of them, with zeros for padding.
//
//   block (batch, tile of rows, tile of columns)
//     thread, virtual threads for runs of its elements that lie far apart
//       steps along the depth
//         all threads: both operands' tiles into shared memory, a step ahead
//         unrolled depth
//           a vector of each operand into registers
//           the outer product of those
//       the elementwise stage that reads the result
//
// With runs of one vector, neighbouring threads read neighbouring vectors of shared memory, and
// store neighbouring vectors of the result.
#include "schedule/rules/gpu/product_tile.h"
#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

enum {
  FEWEST_ROWS_AND_COLUMNS = 4, // with fewer, an operand is not shared enough to be worth staging
  FEWEST_TERMS = 4,
  SECTOR_BYTES = 32, // the least that a read of global memory moves
  MOST_UNROLLED_FETCHES = 32,
};

static int64_t run_length(const ProductTile *tile, int side) {
  return min_i64(tile->elements[side], tile->run);
}

// `parts` may lack the batch. Returns the loop that holds one virtual thread's tile.
static const char *tile_result(const StageFacts *facts, const char *const parts[PRODUCT_DEPTH],
                               const ProductTile *tile) {
  const char **rows = NULL, **columns = NULL;
  for (int side = 0; side < 2; side++) {
    int64_t run = run_length(tile, side);
    *(side ? &columns : &rows) =
        gpu_split(facts, parts[PRODUCT_ROWS + side],
                  NUMBERS(tile->elements[side] / run, tile->threads[side], run))
            .items;
  }
  enum { BLOCK, VIRTUAL, THREAD, RUN };
  gpu_reorder(facts, NAMES(rows[BLOCK], columns[BLOCK], rows[THREAD], columns[THREAD],
                           rows[VIRTUAL], columns[VIRTUAL], rows[RUN], columns[RUN]));
  NameList blocks = NAMES(parts[PRODUCT_BATCH], rows[BLOCK], columns[BLOCK]);
  gpu_bind_blocks(facts, fuse_loops(facts, last_loops(blocks, parts[PRODUCT_BATCH] ? 3 : 2)));
  gpu_bind(facts, fuse_loops(facts, NAMES(rows[THREAD], columns[THREAD])), "thread.x");
  gpu_bind(facts, rows[VIRTUAL], "vthread");
  gpu_bind(facts, columns[VIRTUAL], "vthread");
  mark_loop(facts, "unroll", rows[RUN]);
  gpu_vectorize(facts, columns[RUN]);
  return columns[VIRTUAL];
}

// Gives a stage of the old shape one loop each for the batch, the rows and the columns.
static const char *tile_like_product(StageFacts *last, const MatrixProduct *product,
                                     const ProductTile *tile) {
  record_loops(last);
  NameList order = {0};
  for (int part = 0; part < PRODUCT_DEPTH; part++)
    for (int i = 0; i < product->digits[part].count; i++) {
      AxisDigit digit = product->digits[part].items[i];
      const char **loop = &last->loops.items[digit.axis], *taken = *loop;
      if (digit.stride > 1) {
        NameList halves = split_loop(last, *loop, digit.stride);
        taken = halves.items[0];
        *loop = halves.items[1];
      }
      VEC_PUSH(last->arena, &order, taken);
    }
  gpu_reorder(last, order);
  const char *parts[PRODUCT_DEPTH] = {0};
  for (int part = PRODUCT_COLUMNS; part >= 0; part--) {
    int count = product->digits[part].count;
    parts[part] = count ? fuse_loops(last, last_loops(order, count)) : NULL;
    order.count -= count;
  }
  return tile_result(last, parts, tile);
}

// Stores the product, or its pieces, with their padding.
static const char *tile_copy(const StageFacts *facts, const char *sum, const ProductTile *tile) {
  StageFacts copy = gpu_facts(
      facts, record(facts->recorder, "cache_write", (Step){.handles = NAMES(sum), .text = "local"})
                 .items[0]);
  record_loops(&copy);
  int rows = copy.loops.count - 2;
  const char *parts[] = {fuse_axes(&copy, 0, rows - 1), copy.loops.items[rows],
                         copy.loops.items[rows + 1]};
  return tile_result(facts, parts, tile);
}

// An operand's axes are the batch, the depth, and its side of the result.
enum { OPERAND_DEPTH = 1, OPERAND_SIDE = 2 };

static bool lies_along_depth(const StageFacts *operand) {
  for (int i = 0; i < operand->addresses.count; i++) {
    int64_t depth = gpu_step(operand, operand->addresses.items[i], OPERAND_DEPTH);
    int64_t side = gpu_step(operand, operand->addresses.items[i], OPERAND_SIDE);
    if (depth && side)
      return depth < side;
  }
  return false;
}

// Threads follow the operand's own order in memory. Where that is along the depth, they write
// columns of the tile: then a warp takes just a sector of each line, and the tile's lines are
// padded by a vector, so that its writes meet different banks.
static void fetch_together(const StageFacts *facts, const char *name, const char *step,
                           const ProductTile *tile, int side) {
  StageFacts operand = gpu_facts(facts, name);
  bool transposes = lies_along_depth(&operand);
  int64_t width =
      gpu_vector_width(&operand, transposes ? OPERAND_DEPTH : OPERAND_SIDE,
                       min_i64(tile->run, transposes ? tile->depth : tile_side(tile, side)));
  record(facts->recorder, "set_scope", (Step){.handles = NAMES(name), .text = "shared"});
  record(facts->recorder, "compute_at", (Step){.handles = NAMES(name, step)});
  NameList loops = last_loops(loops_within(facts, name, step), 2);
  if (transposes) {
    int64_t sector = max_i64(SECTOR_BYTES / operand.element_bytes, width);
    NameList depth = split_loop(facts, loops.items[0], min_i64(sector, tile->depth));
    const char *across = loops.items[1];
    loops = (NameList){0};
    VEC_PUSH(facts->arena, &loops, depth.items[0]);
    VEC_PUSH(facts->arena, &loops, across);
    VEC_PUSH(facts->arena, &loops, depth.items[1]);
    gpu_reorder(facts, loops);
  }
  NameList vectors = split_loop(facts, fuse_loops(facts, loops), width);
  // Threads beyond a small tile would have positions beyond it too, and so enlarge its buffer.
  int64_t threads =
      min_i64(tile->threads[0] * tile->threads[1], named_extent(facts, vectors.items[0]));
  NameList turns = split_loop(facts, vectors.items[0], threads);
  gpu_bind(facts, turns.items[1], "thread.x");
  gpu_vectorize(facts, vectors.items[1]);
  if (named_extent(facts, turns.items[0]) <= MOST_UNROLLED_FETCHES)
    mark_loop(facts, "unroll", turns.items[0]);
  if (transposes)
    record(facts->recorder, "storage_align",
           (Step){.handles = NAMES(name),
                  .numbers = NUMBERS(OPERAND_DEPTH, 2 * tile->run, tile->run)});
}

// `sum` has just been placed in `around`.
static void tile_sum(const StageFacts *facts, const char *sum, NameList operands,
                     const char *around, const ProductTile *tile) {
  Recorder *recorder = facts->recorder;
  NameList loops = last_loops(loops_within(facts, sum, around), 3);
  NameList depth = split_loop(facts, loops.items[2], tile->depth);
  gpu_reorder(facts, NAMES(depth.items[0], depth.items[1], loops.items[0], loops.items[1]));
  mark_loop(facts, "unroll", depth.items[1]);
  mark_loop(facts, "unroll", loops.items[0]);
  gpu_vectorize(facts, loops.items[1]);
  for (int side = 0; side < 2; side++) {
    const char *vector =
        record(recorder, "cache_read",
               (Step){.handles = NAMES(sum), .numbers = NUMBERS(side), .text = "local"})
            .items[0];
    record(recorder, "compute_at", (Step){.handles = NAMES(vector, depth.items[1])});
    gpu_vectorize(facts, last_loops(loops_within(facts, vector, depth.items[1]), 1).items[0]);
  }
  for (int side = 0; side < 2; side++)
    fetch_together(facts, operands.items[side], depth.items[0], tile, side);
  for (int side = 0; side < 2 && tile->is_double_buffered; side++)
    recorder_try(recorder, "double_buffer", &(Step){.handles = NAMES(operands.items[side])});
}

// Returns the stage that then has the product's elements, in the old shape.
static const char *join_with_reader(const StageFacts *facts) {
  const char *reader = gpu_sole_reader(facts);
  return reader && recorder_try(facts->recorder, "compute_inline",
                                &(Step){.handles = NAMES(facts->domain.name)})
             ? reader
             : facts->domain.name;
}

// Returns the stage of the pieces' sums, which `last` adds up.
static const char *cut_depth(StageFacts *last, const char *product, int64_t pieces) {
  StageFacts sum = gpu_facts(last, product);
  record_loops(&sum);
  const char *piece =
      split_loop(last, sum.loops.items[PRODUCT_DEPTH], axis_extent(&sum, PRODUCT_DEPTH) / pieces)
          .items[0];
  const char *partial =
      record(last->recorder, "rfactor", (Step){.handles = NAMES(piece), .numbers = NUMBERS(0)})
          .items[0];
  ElementSizes sizes = gpu_element_sizes(last);
  ElementLoops loops = gpu_spread_elements(last, sizes);
  gpu_reduce_in_thread(last, product, loops.thread, sizes.width);
  gpu_attach_readers(last, last->domain.name, loops.thread);
  return partial;
}

static bool apply_tile(const StageFacts *facts, const MatrixProduct *product,
                       const ProductTile *tile) {
  Step form = {.handles = NAMES(facts->domain.name),
               .numbers =
                   NUMBERS(tile_side(tile, 0), tile_side(tile, 1), tile->depth * tile->pieces)};
  if (!recorder_try(facts->recorder, "as_matmul", &form))
    return false;
  const char *sum = form.results.items[2], *around = NULL;
  StageFacts last = gpu_facts(facts, join_with_reader(facts));
  if (tile->pieces > 1) {
    sum = cut_depth(&last, sum, tile->pieces);
  } else {
    around = tile_like_product(&last, product, tile);
    gpu_attach_readers(facts, last.domain.name, around);
  }
  if (!around || !gpu_place(facts, sum, around, run_length(tile, 0) * run_length(tile, 1))) {
    around = tile_copy(facts, sum, tile);
    record(facts->recorder, "compute_at", (Step){.handles = NAMES(sum, around)});
  }
  tile_sum(facts, sum, form.results, around, tile);
  return true;
}

bool gpu_schedule_contraction(const StageFacts *facts) {
  MatrixProduct product;
  if (find_matrix_product(facts->recorder->schedule.builder.indices,
                          gpu_stage(facts, facts->domain.name), &product) ||
      product.extents[PRODUCT_ROWS] < FEWEST_ROWS_AND_COLUMNS ||
      product.extents[PRODUCT_COLUMNS] < FEWEST_ROWS_AND_COLUMNS ||
      product.extents[PRODUCT_DEPTH] < FEWEST_TERMS || product.extents[PRODUCT_DEPTH] > INT32_MAX)
    return false;
  ProductTile tile = choose_product_tile(gpu_of(facts), product.extents, gpu_output_bytes(facts));
  if (!tile.depth)
    return false;
  tile = sample_product_tile(facts->recorder, facts->domain.name, gpu_of(facts), product.extents,
                             gpu_output_bytes(facts), tile);
  return apply_tile(facts, &product, &tile);
}
