// The rules for a reduction that is no matrix product.
//
// Where its terms lie along memory, threads share each row (rows.c). Otherwise neighbouring threads
// take neighbouring elements and sum them in registers: windows, pools and column sums. If those
// are too few, as in a vector times a matrix, thread.y shares out the terms too:
//
//   block
//     thread.y (every so many terms), thread.x (element): partial results, into shared memory
//     thread.x (element): their total, and the elementwise stage that reads it
//
// If there are still too few blocks, the terms are first cut into pieces with a dispatch of their
// own.
#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

enum {
  LONGEST_UNROLLED_WINDOW = 32,
  UNROLLED_TERMS = 8,         // loads in flight
  FEWEST_TERMS_TO_SHARE = 32, // a window has fewer
  FEWEST_TERMS_IN_A_PART = 4,
  MOST_TERMS_OF_A_THREAD = 128, // while units are idle
  TERMS_IN_A_PIECE = 16,        // for each thread, at least
  BLOCKS_FOR_A_UNIT = 4,
  LINE_BYTES = 128, // what the threads along a line of a block read together
};

typedef struct {
  ElementSizes elements;
  int64_t parts; // threads that share the terms of an element
} ColumnSizes;

static int64_t term_count(const StageFacts *facts) {
  return gpu_extent(facts, facts->domain.spatial_count, facts->domain.axes.count);
}

static int64_t element_count(const StageFacts *facts) {
  return gpu_extent(facts, 0, facts->domain.spatial_count);
}

static NameList reduced_loops(const StageFacts *facts, NameList loops) {
  return last_loops(loops, facts->domain.axes.count - facts->domain.spatial_count);
}

static bool can_regroup(const StageFacts *facts) {
  return !facts->is_ordered && facts->domain.spatial_count < MAX_RANK &&
         facts->points <= MAX_ELEMENTS && gpu_can_move(facts);
}

// `threads` share the terms of an element in each of `blocks` blocks. The pieces become the last
// axis of a row's partial results, and the first of a column's.
static bool cut_into_pieces(StageFacts *facts, int64_t blocks, int64_t threads, bool is_row) {
  int64_t terms = term_count(facts), units = gpu_of(facts)->units;
  if (2 * blocks > units || terms / threads <= MOST_TERMS_OF_A_THREAD || !can_regroup(facts))
    return false;
  int64_t least = threads * TERMS_IN_A_PIECE;
  int64_t piece = round_up(ceil_div(terms, BLOCKS_FOR_A_UNIT * units / blocks), least);
  if (piece > INT32_MAX)
    return false;
  record_loops(facts);
  const char *pieces =
      split_loop(facts, fuse_loops(facts, reduced_loops(facts, facts->loops)), piece).items[0];
  int rank = facts->domain.spatial_count;
  if (!is_row) {
    NameList order = {0};
    for (int axis = -1; axis < rank; axis++)
      VEC_PUSH(facts->arena, &order, axis < 0 ? pieces : facts->loops.items[axis]);
    gpu_reorder(facts, order);
  }
  record(facts->recorder, "rfactor",
         (Step){.handles = NAMES(pieces), .numbers = NUMBERS(is_row ? rank : 0)});
  return true;
}

//===--- Along memory ---===//

// Returns the loop of a block's rows.
static const char *spread_rows(StageFacts *facts, int64_t rows) {
  record_loops(facts);
  if (!facts->domain.spatial_count)
    return NULL;
  NameList parts = split_loop(facts, fuse_axes(facts, 0, facts->domain.spatial_count - 1), rows);
  gpu_bind(facts, parts.items[1], "thread.y");
  return gpu_bind_blocks(facts, parts.items[0]);
}

static void apply_row_sizes(StageFacts *facts, RowSizes sizes) {
  const char *reader =
      facts->domain.spatial_count && gpu_can_move(facts) ? gpu_sole_reader(facts) : NULL;
  if (reader) {
    StageFacts last = gpu_facts(facts, reader);
    if (gpu_place_in_rows(facts, spread_rows(&last, sizes.rows), sizes))
      return;
  }
  spread_rows(facts, sizes.rows);
  gpu_share_terms(facts, reduced_loops(facts, facts->loops), sizes);
}

//===--- Across memory ---===//

static void unroll_terms(const StageFacts *facts, NameList reduced) {
  int64_t copies = 1;
  for (int i = reduced.count - 1; i >= 0; i--) {
    int64_t extent = named_extent(facts, reduced.items[i]);
    if (extent > LONGEST_UNROLLED_WINDOW / copies) {
      if (copies > 1)
        return;
      int64_t terms = sample_power(facts->recorder, facts->domain.name, "unroll", UNROLLED_TERMS, 1,
                                   LONGEST_UNROLLED_WINDOW);
      mark_loop(facts, "unroll", split_loop(facts, reduced.items[i], terms).items[1]);
      return;
    }
    if (extent > 1)
      mark_loop(facts, "unroll", reduced.items[i]);
    copies *= max_i64(extent, 1);
  }
}

bool gpu_reduce_in_thread(const StageFacts *facts, const char *stage, const char *thread,
                          int64_t width) {
  StageFacts reduction = gpu_facts(facts, stage);
  if (!gpu_place(facts, stage, thread, width))
    return false;
  NameList loops = loops_within(facts, stage, thread), order = {0};
  NameList reduced = reduced_loops(&reduction, loops);
  if (width > 1) {
    for (int i = 0; i < reduced.count; i++)
      VEC_PUSH(facts->arena, &order, reduced.items[i]);
    const char *lane = fuse_loops(facts, first_loops(loops, loops.count - reduced.count));
    VEC_PUSH(facts->arena, &order, lane);
    gpu_reorder(facts, order);
    gpu_vectorize(facts, lane);
  }
  unroll_terms(facts, reduced);
  return true;
}

static ColumnSizes choose_column_sizes(const StageFacts *facts) {
  const Gpu *gpu = gpu_of(facts);
  int64_t elements = element_count(facts), terms = term_count(facts);
  int64_t bytes = gpu_output_bytes(facts);
  // Its own total and the total of its parts, and room for what the formula needs.
  int64_t widest = power_of_two_below(gpu->memory.local_bytes / 4 / bytes);
  ColumnSizes sizes = {gpu_element_sizes(facts), 1};
  sizes.elements.width = min_i64(sizes.elements.width, widest);
  if (terms < FEWEST_TERMS_TO_SHARE || !can_regroup(facts) ||
      2 * elements / sizes.elements.width > gpu_filling_threads(gpu))
    return sizes;

  int lane = last_long_axis(facts, facts->domain.spatial_count);
  int64_t width = gpu_vector_width(facts, lane, min_i64(gpu_lanes(facts), widest));
  int64_t room = min_i64(min_i64(gpu->threads.per_block, USUAL_BLOCK_THREADS),
                         gpu->memory.shared_bytes / 2 / (width * bytes));
  int64_t line = min_i64(LINE_BYTES / (width * facts->element_bytes), room);
  line = min_i64(gpu_block_threads(gpu, line), power_of_two_above(elements / width));
  int64_t parts = min_i64(min_i64(room / line, gpu->threads.y), terms / FEWEST_TERMS_IN_A_PART);
  parts = power_of_two_below(min_i64(parts, 2 * gpu_filling_threads(gpu) * width / elements));
  // Where few parts are enough, longer lines fill the block.
  while (2 * line * parts <= room && 2 * line <= gpu->threads.x &&
         elements / width / line >= 2 * gpu->units)
    line *= 2;
  return parts > 1 ? (ColumnSizes){{line, width}, parts} : sizes;
}

// `copy` stores the partial results, which `partial` sums in registers.
static void place_parts(const StageFacts *facts, const char *partial, const char *copy,
                        const char *block, ColumnSizes sizes) {
  int64_t width = sizes.elements.width;
  if (!gpu_place(facts, copy, block, sizes.parts * sizes.elements.threads * width))
    return;
  NameList loops = loops_within(facts, copy, block);
  NameList parts =
      gpu_split(facts, fuse_loops(facts, loops), NUMBERS(sizes.elements.threads, width));
  // The parts have a loop of their own unless a block takes all elements.
  gpu_bind(facts, parts.items[0], "thread.y");
  gpu_bind(facts, parts.items[1], "thread.x");
  gpu_vectorize(facts, parts.items[2]);
  gpu_reduce_in_thread(facts, partial, parts.items[1], width);
}

static void apply_column_sizes(StageFacts *facts, ColumnSizes sizes) {
  Recorder *recorder = facts->recorder;
  const char *name = facts->domain.name, *partial = NULL, *copy = NULL;
  if (sizes.parts > 1) {
    record_loops(facts);
    const char *terms = fuse_loops(facts, reduced_loops(facts, facts->loops));
    const char *part = split_loop(facts, terms, sizes.parts).items[1];
    partial =
        record(recorder, "rfactor", (Step){.handles = NAMES(part), .numbers = NUMBERS(0)}).items[0];
    copy = record(recorder, "cache_write", (Step){.handles = NAMES(partial), .text = "local"})
               .items[0];
  }
  StageFacts last = gpu_facts(facts, gpu_finishing_stage(facts));
  ElementLoops loops = gpu_spread_elements(&last, sizes.elements);
  if (gpu_reduce_in_thread(facts, name, loops.thread, sizes.elements.width) && partial)
    place_parts(facts, partial, copy, loops.block, sizes);
  gpu_attach_readers(facts, last.domain.name, loops.thread);
}

void gpu_schedule_reduction(StageFacts *facts) {
  int64_t elements = element_count(facts);
  if (gpu_reduces_along_memory(facts)) {
    RowSizes sizes = gpu_row_sizes(facts);
    if (!cut_into_pieces(facts, ceil_div(elements, sizes.rows), sizes.threads * sizes.width, true))
      apply_row_sizes(facts, sizes);
    return;
  }
  ColumnSizes sizes = choose_column_sizes(facts);
  if (!facts->domain.spatial_count || !facts->points || !gpu_can_move(facts) ||
      4 * gpu_output_bytes(facts) > gpu_of(facts)->memory.local_bytes) {
    // Each thread sums in place.
    gpu_spread_elements(facts, (ElementSizes){gpu_element_sizes(facts).threads, 1});
    return;
  }
  if (sizes.parts > 1)
    sizes.parts =
        sample_power(facts->recorder, facts->domain.name, "parts", sizes.parts, 1, sizes.parts);
  if (sizes.parts == 1)
    sizes.elements = gpu_sample_element_sizes(facts, sizes.elements);
  int64_t blocks = ceil_div(elements, sizes.elements.threads * sizes.elements.width);
  if (!cut_into_pieces(facts, blocks, sizes.parts, false))
    apply_column_sizes(facts, sizes);
}
