// Trying every tiling that fits by its bound, and the most promising by playing them.
#include "schedule/rules/npu/search.h"

#include "support/integer.h"

#include <inttypes.h>

enum {
  MOST_CHOSEN_THREADS = 4,
  MOST_TILED_AXES = 5,  // those further out get tiles of 1
  MOST_SHAPES = 12000,  // of the result's tile
  FINEST_SIZE_STEP = 8, // a size is at least an eighth below the one before
};

IntList tile_sizes(Arena *arena, int64_t extent, int64_t unit) {
  IntList sizes = {0};
  int64_t units = extent / unit;
  for (int64_t size = units; size >= 1;) {
    VEC_PUSH(arena, &sizes, size * unit);
    size -= max_i64(size / FINEST_SIZE_STEP, 1);
    size = size ? ceil_div(units, ceil_div(units, size)) : 0;
  }
  return sizes;
}

void search_insert(Search *s, int end, Finalist finalist) {
  int at = end;
  for (; at > 0 && s->finalists[at - 1].bound > finalist.bound; at--)
    s->finalists[at] = s->finalists[at - 1];
  s->finalists[at] = finalist;
}

static void consider(Search *s, const Tiling *tiling) {
  double bound = model_bound(&s->model, tiling);
  int at = (int)min_i64(s->finalist_count, FINALISTS - 1);
  if (s->finalist_count == FINALISTS && bound >= s->finalists[at].bound)
    return;
  s->finalist_count = at + 1;
  search_insert(s, at, (Finalist){*tiling, bound});
}

static void try_orders(Search *s, Tiling *tiling) {
  const Part *store = store_part(s->model.parts);
  // The order matters only where a load stays the same from one tile to the next.
  unsigned tiled = s->model.costs[s->model.parts.count - 1].moved_by, unmoving = 0;
  for (int i = 0; i < s->model.parts.count; i++)
    if (s->model.parts.items[i].kind == PART_LOAD && s->model.costs[i].steps == 1 &&
        s->model.costs[i].moved_by)
      unmoving |= tiled & ~s->model.costs[i].moved_by;
  int last_tiled = 0;
  for (int d = 0; d < store->domain.spatial_count; d++)
    last_tiled = tiled >> d & 1 ? d : last_tiled;
  for (tiling->innermost = last_tiled; tiling->innermost >= 0; tiling->innermost--)
    if (tiling->innermost == last_tiled || unmoving >> tiling->innermost & 1)
      consider(s, tiling);
}

static void try_variants(Search *s, Tiling *tiling) {
  tiling->innermost = 0;
  int64_t tiles = tile_count(s->model.parts, tiling);
  for (tiling->cut = 0; tiling->cut < s->cuts; tiling->cut++)
    for (int preloads = s->has_parameters; preloads >= 0; preloads--) {
      tiling->preloads = preloads;
      model_measure(&s->model, tiling);
      int64_t most = min_i64(s->most_threads, tiles);
      for (int64_t threads = min_i64(s->least_threads, most); threads <= most; threads++) {
        tiling->threads = (int)threads;
        if (model_overflow(&s->model, tiling->threads) == MEMORY_COUNT)
          try_orders(s, tiling);
      }
    }
}

bool search_may_fit(Search *s, Tiling *tiling) {
  tiling->cut = s->cuts - 1;
  tiling->preloads = false;
  model_measure(&s->model, tiling);
  return model_overflow(&s->model, 1) == MEMORY_COUNT;
}

static void try_shapes(Search *s, Tiling *tiling, int axis) {
  if (axis == s->rank) {
    if (search_may_fit(s, tiling))
      try_variants(s, tiling);
    return;
  }
  for (int i = 0; i < s->sizes[axis].count; i++) {
    tiling->sizes[axis] = s->sizes[axis].items[i];
    try_shapes(s, tiling, axis + 1);
  }
}

static IntList axis_sizes(Arena *arena, const Machine *machine, const Part *store, int axis) {
  int rank = store->domain.spatial_count;
  int64_t extent = part_extent(store, axis), unit = machine->matrix.size;
  IntList all = tile_sizes(arena, extent, axis == rank - 1 && extent % unit == 0 ? unit : 1);
  IntList kept = {0};
  for (int i = 0; i < all.count; i++) {
    // A ragged row leaves gaps in SRAM, and VTA's DMA cannot skip them.
    bool leaves_gaps = machine->isa == ISA_VTA && axis >= rank - 2 && extent % all.items[i];
    if (!leaves_gaps && (axis >= rank - MOST_TILED_AXES || all.items[i] == 1))
      VEC_PUSH(arena, &kept, all.items[i]);
  }
  return kept;
}

// Halves the longest lists until their product is small enough. Each keeps both of its ends.
static void thin_sizes(Search *s) {
  for (;;) {
    double shapes = 1;
    IntList *longest = &s->sizes[0];
    for (int d = 0; d < s->rank; d++) {
      shapes *= s->sizes[d].count;
      longest = s->sizes[d].count > longest->count ? &s->sizes[d] : longest;
    }
    if (shapes <= MOST_SHAPES)
      return;
    int count = (longest->count / 2) + 1;
    for (int i = 0; i < count; i++)
      longest->items[i] = longest->items[min_i64(2L * i, longest->count - 1)];
    longest->count = count;
  }
}

static const char *explain_overflow(Arena *arena, Search *s) {
  Tiling smallest = {0};
  for (int d = 0; d < s->rank; d++)
    smallest.sizes[d] = s->sizes[d].items[s->sizes[d].count - 1];
  search_may_fit(s, &smallest);
  int threads = (int)min_i64(s->least_threads, tile_count(s->model.parts, &smallest));
  Memory memory = model_overflow(&s->model, threads);
  return arena_printf(arena,
                      "its smallest tiles need %" PRId64 " bytes%s, but sram.%s_bytes is %" PRId64,
                      s->model.shared_bytes[memory] + (threads * s->model.thread_bytes[memory]),
                      threads > 1 ? arena_printf(arena, " for %d virtual threads", threads) : "",
                      memory_name(memory), s->model.machine->sram_bytes[memory]);
}

const char *search_tiling(Recorder *recorder, const Machine *machine, Parts parts, int threads,
                          Tiling *best) {
  Arena *arena = recorder->schedule.builder.arena;
  const Part *store = store_part(parts);
  Search *s = ARENA_NEW(arena, Search, 1);
  s->model = (CostModel){machine, parts, ARENA_NEW(arena, PartCost, parts.count), {0}, {0}};
  s->rank = store->domain.spatial_count;
  s->cuts = 1;
  s->least_threads = threads ? threads : 1;
  s->most_threads = threads ? threads : MOST_CHOSEN_THREADS;
  for (int i = 0; i < parts.count; i++) {
    s->cuts = (int)max_i64(s->cuts, parts.items[i].cuts.count);
    s->has_parameters |= parts.items[i].is_parameter;
  }
  for (int d = 0; d < s->rank; d++)
    s->sizes[d] = axis_sizes(arena, machine, store, d);
  thin_sizes(s);
  try_shapes(s, &(Tiling){0}, 0);
  if (!s->finalist_count)
    return explain_overflow(arena, s);
  double least = 0;
  for (int i = 0; i < s->finalist_count && (!i || s->finalists[i].bound < least); i++) {
    model_measure(&s->model, &s->finalists[i].tiling);
    double cycles = model_cycles(arena, &s->model, &s->finalists[i].tiling);
    if (!i || cycles < least) {
      least = cycles;
      *best = s->finalists[i].tiling;
    }
  }
  *best = sample_tiling(recorder, s, *best);
  return NULL;
}
