// Trying every tiling that fits by its bound, and the most promising by playing them.
#include "schedule/rules/npu/npu.h"

#include "support/integer.h"

#include <inttypes.h>

enum {
  FINALISTS = 192,
  MOST_CHOSEN_THREADS = 4,
  RUNNERS_UP = 32,   // that a tuner may try
  FURTHEST_SIZE = 4, // how many times below the best it may go
  MOST_SAMPLED_CUTS = 12,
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

typedef struct {
  Tiling tiling;
  double bound;
} Finalist;

typedef struct {
  CostModel model;
  IntList sizes[MAX_RANK];
  int rank, cuts, least_threads, most_threads;
  bool has_parameters;
  Finalist finalists[FINALISTS]; // from the best
  int finalist_count;
} Search;

static void consider(Search *s, const Tiling *tiling) {
  double bound = model_bound(&s->model, tiling);
  int at = (int)min_i64(s->finalist_count, FINALISTS - 1);
  if (s->finalist_count == FINALISTS && bound >= s->finalists[at].bound)
    return;
  s->finalist_count = at + 1;
  for (; at > 0 && s->finalists[at - 1].bound > bound; at--)
    s->finalists[at] = s->finalists[at - 1];
  s->finalists[at] = (Finalist){*tiling, bound};
}

static void try_orders(Search *s, Tiling *tiling) {
  const Part *store = &s->model.parts.items[s->model.parts.count - 1];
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

// Whether the tile fits at all, with every other choice at its smallest.
static bool may_fit(Search *s, Tiling *tiling) {
  tiling->cut = s->cuts - 1;
  tiling->preloads = false;
  model_measure(&s->model, tiling);
  return model_overflow(&s->model, 1) == MEMORY_COUNT;
}

static void try_shapes(Search *s, Tiling *tiling, int axis) {
  if (axis == s->rank) {
    if (may_fit(s, tiling))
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
  may_fit(s, &smallest);
  int threads = (int)min_i64(s->least_threads, tile_count(s->model.parts, &smallest));
  Memory memory = model_overflow(&s->model, threads);
  return arena_printf(arena,
                      "its smallest tiles need %" PRId64 " bytes%s, but sram.%s_bytes is %" PRId64,
                      s->model.shared_bytes[memory] + (threads * s->model.thread_bytes[memory]),
                      threads > 1 ? arena_printf(arena, " for %d virtual threads", threads) : "",
                      memory_name(memory), s->model.machine->sram_bytes[memory]);
}

//===--- What a tuner may choose ---===//

// Sorts the finalists by the cycles that playing them gives.
static Tiling runner_up(Arena *arena, Search *s, int64_t rank) {
  for (int i = 0; i < s->finalist_count; i++) {
    Finalist played = s->finalists[i];
    model_measure(&s->model, &played.tiling);
    played.bound = model_cycles(arena, &s->model, &played.tiling);
    int at = i;
    for (; at > 0 && s->finalists[at - 1].bound > played.bound; at--)
      s->finalists[at] = s->finalists[at - 1];
    s->finalists[at] = played;
  }
  return s->finalists[rank].tiling;
}

// `usual` if it is among the values, and otherwise the first.
static int64_t sample_fitting(Recorder *recorder, const Search *s, const char *what, int64_t usual,
                              IntList values) {
  if (!values.count)
    refuse_decisions(recorder, "the tile does not fit in SRAM");
  bool fits = false;
  for (int i = 0; i < values.count; i++)
    fits |= values.items[i] == usual;
  return sample(recorder, s->model.parts.items[s->model.parts.count - 1].stage, what,
                fits ? usual : values.items[0], values);
}

// Each size is among those near the best that leave room for the smallest of the later ones.
static void sample_shape(Recorder *recorder, Search *s, const Tiling *best, Tiling *tiling) {
  Arena *arena = recorder->schedule.builder.arena;
  for (int d = 0; d < s->rank; d++)
    for (int i = 0; i < s->sizes[d].count; i++)
      if (s->sizes[d].items[i] * FURTHEST_SIZE >= best->sizes[d])
        tiling->sizes[d] = s->sizes[d].items[i];
  for (int d = 0; d < s->rank; d++) {
    IntList fitting = {0};
    int64_t least = tiling->sizes[d];
    for (int i = 0; i < s->sizes[d].count && s->sizes[d].items[i] >= least; i++) {
      tiling->sizes[d] = s->sizes[d].items[i];
      if (may_fit(s, tiling))
        VEC_PUSH(arena, &fitting, tiling->sizes[d]);
    }
    tiling->sizes[d] =
        sample_fitting(recorder, s, arena_printf(arena, "size.%d", d), best->sizes[d], fitting);
  }
}

static bool fits_with(Search *s, const Tiling *tiling, int threads) {
  model_measure(&s->model, tiling);
  return model_overflow(&s->model, threads) == MEMORY_COUNT;
}

// Any tiling that fits, whatever the model thinks of it.
static Tiling sample_freely(Recorder *recorder, Search *s, const Tiling *best) {
  Arena *arena = recorder->schedule.builder.arena;
  Tiling tiling = *best;
  sample_shape(recorder, s, best, &tiling);
  IntList threads = {0}, cuts = {0}, preloads = {0}, axes = {0};
  tiling.cut = s->cuts - 1;
  tiling.preloads = false;
  int64_t most = min_i64(s->most_threads, tile_count(s->model.parts, &tiling));
  for (int64_t count = most; count >= min_i64(s->least_threads, most); count--)
    if (fits_with(s, &tiling, (int)count))
      VEC_PUSH(arena, &threads, count);
  tiling.threads = (int)sample_fitting(recorder, s, "threads", best->threads, threads);
  for (tiling.cut = 0; tiling.cut < s->cuts && cuts.count < MOST_SAMPLED_CUTS; tiling.cut++)
    if (fits_with(s, &tiling, tiling.threads))
      VEC_PUSH(arena, &cuts, tiling.cut);
  tiling.cut = (int)sample_fitting(recorder, s, "cut", best->cut, cuts);
  for (int value = 0; value <= s->has_parameters; value++) {
    tiling.preloads = value;
    if (fits_with(s, &tiling, tiling.threads))
      VEC_PUSH(arena, &preloads, value);
  }
  tiling.preloads = sample_fitting(recorder, s, "preload", best->preloads, preloads);
  const Part *store = &s->model.parts.items[s->model.parts.count - 1];
  for (int d = s->rank - 1; d >= 0; d--)
    if (tiling.sizes[d] < part_extent(store, d) || (!d && !axes.count))
      VEC_PUSH(arena, &axes, d);
  tiling.innermost = (int)sample_fitting(recorder, s, "innermost_axis", best->innermost, axes);
  return tiling;
}

static Tiling sample_tiling(Recorder *recorder, Search *s, Tiling best) {
  const char *stage = s->model.parts.items[s->model.parts.count - 1].stage;
  if (sample_flag(recorder, stage, "free", false))
    return sample_freely(recorder, s, &best);
  int64_t rank =
      sample_range(recorder, stage, "rank", 0, 0, min_i64(s->finalist_count, RUNNERS_UP) - 1);
  return rank ? runner_up(recorder->schedule.builder.arena, s, rank) : best;
}

const char *search_tiling(Recorder *recorder, const Machine *machine, Parts parts, int threads,
                          Tiling *best) {
  Arena *arena = recorder->schedule.builder.arena;
  const Part *store = &parts.items[parts.count - 1];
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
