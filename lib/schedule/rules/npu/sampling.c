// The tilings that a tuner may choose: the search's runners-up, or any that fits.
#include "schedule/rules/npu/search.h"
#include "support/integer.h"

enum {
  RUNNERS_UP = 32,   // that a tuner may try
  FURTHEST_SIZE = 4, // how many times below the best it may go
  MOST_SAMPLED_CUTS = 12,
};

// Sorts the finalists by the cycles that playing them gives.
static Tiling runner_up(Arena *arena, Search *s, int64_t rank) {
  for (int i = 0; i < s->finalist_count; i++) {
    Finalist played = s->finalists[i];
    model_measure(&s->model, &played.tiling);
    played.bound = model_cycles(arena, &s->model, &played.tiling);
    search_insert(s, i, played);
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
  return sample(recorder, store_part(s->model.parts)->stage, what, fits ? usual : values.items[0],
                values);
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
      if (search_may_fit(s, tiling))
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
  const Part *store = store_part(s->model.parts);
  for (int d = s->rank - 1; d >= 0; d--)
    if (tiling.sizes[d] < part_extent(store, d) || (!d && !axes.count))
      VEC_PUSH(arena, &axes, d);
  tiling.innermost = (int)sample_fitting(recorder, s, "innermost_axis", best->innermost, axes);
  return tiling;
}

Tiling sample_tiling(Recorder *recorder, Search *s, Tiling best) {
  const char *stage = store_part(s->model.parts)->stage;
  if (sample_flag(recorder, stage, "free", false))
    return sample_freely(recorder, s, &best);
  int64_t rank =
      sample_range(recorder, stage, "rank", 0, 0, min_i64(s->finalist_count, RUNNERS_UP) - 1);
  return rank ? runner_up(recorder->schedule.builder.arena, s, rank) : best;
}
