#include "moves.h"

#include "dialects/loop/gpu.h"

enum { GRID_RANK = 3, MOST_DEPTH = 11 };

#define PICK(drawing, ...) RANDOM_ITEM(&(drawing)->random, ((const int[]){__VA_ARGS__}))

static bool chance(Drawing *drawing, int percent) {
  return random_chance(&drawing->random, percent);
}

static MlirOperation stage_named(const Drawing *drawing, const char *name) {
  return name ? schedule_find_stage(&drawing->recorder.schedule, name) : NO_OP;
}

static MlirOperation loop_named(const Drawing *drawing, const char *name) {
  return name ? schedule_find_loop(&drawing->recorder.schedule, name) : NO_OP;
}

static OpList loops_of(Drawing *drawing, const char *stage) {
  MlirOperation op = stage_named(drawing, stage);
  return op.ptr ? loops_around(drawing->arena, op) : (OpList){0};
}

// The step's results; none when it is refused, or names what an earlier refusal has left unmade.
static NameList attempt(Drawing *drawing, const char *primitive, const char *stage, NameList loops,
                        Step step) {
  if (stage)
    VEC_PUSH(drawing->arena, &step.handles, stage);
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loop_named(drawing, loops.items[i]);
    if (!loop.ptr)
      return (NameList){0};
    VEC_PUSH(drawing->arena, &step.handles, loop_handle(drawing, loop));
  }
  return try_step(drawing, primitive, &step) ? step.results : (NameList){0};
}

static const char *first_of(NameList names) { return names.count ? names.items[0] : NULL; }

static void mark(Drawing *drawing, const char *primitive, const char *loop) {
  attempt(drawing, primitive, NULL, NAMES(loop), (Step){0});
}

static void bind(Drawing *drawing, const char *loop, const char *axis) {
  attempt(drawing, "bind", NULL, NAMES(loop), (Step){.text = axis});
}

// Gives the inner loop, and leaves the outer one in `loop`. NULL when it is refused.
static const char *split_off(Drawing *drawing, const char **loop, int64_t factor) {
  NameList parts =
      attempt(drawing, "split", NULL, NAMES(*loop), (Step){.numbers = NUMBERS(factor)});
  if (!parts.count)
    return NULL;
  *loop = parts.items[0];
  return parts.items[1];
}

static NameList fused(Drawing *drawing, NameList loops) {
  NameList one = loops.count > 1 ? attempt(drawing, "fuse", NULL, loops, (Step){0}) : loops;
  return one.count ? one : loops;
}

static void append(Drawing *drawing, NameList *list, const char *name) {
  if (name)
    VEC_PUSH(drawing->arena, list, name);
}

// The serial loops of a role that hold nothing but the stage.
static NameList own_loops(Drawing *drawing, const char *stage, LoopRole role) {
  OpList loops = loops_of(drawing, stage);
  IndexContext context = {.arena = drawing->arena};
  NameList own = {0};
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) == LOOP_SERIAL &&
        stages_within(drawing->arena, loops.items[i]).count == 1 &&
        loop_role(&context, stage_named(drawing, stage), loops.items[i]) == role)
      append(drawing, &own, loop_name(loops.items[i]));
  return own;
}

// The longest loop among these that is bound to the axis; 0 for none.
static int64_t bound_extent(OpList loops, GridAxis axis) {
  int64_t extent = 0;
  for (int i = 0; i < loops.count; i++)
    if ((int)loop_kind(loops.items[i]) == LOOP_BLOCK_X + (int)axis &&
        loop_extent(loops.items[i]) > extent)
      extent = loop_extent(loops.items[i]);
  return extent;
}

static bool has_any(OpList loops, GridAxis first) {
  return bound_extent(loops, first) || bound_extent(loops, first + 1) ||
         bound_extent(loops, first + 2);
}

static const char *innermost_thread_loop(Drawing *drawing, const char *stage) {
  OpList loops = loops_of(drawing, stage);
  for (int i = loops.count - 1; i >= 0; i--)
    if (loop_kind_is_thread(loop_kind(loops.items[i])))
      return loop_name(loops.items[i]);
  return NULL;
}

//===--- Tiles ---===//

typedef enum { BLOCKS, VIRTUAL, THREADS, STEPS, TERMS, INNER, LEVELS } TileLevel;

static void reorder_levels(Drawing *drawing, const NameList *levels) {
  static const TileLevel orders[][LEVELS] = {{BLOCKS, VIRTUAL, THREADS, STEPS, TERMS, INNER},
                                             {BLOCKS, VIRTUAL, THREADS, STEPS, TERMS, INNER},
                                             {BLOCKS, THREADS, VIRTUAL, STEPS, INNER, TERMS},
                                             {BLOCKS, STEPS, VIRTUAL, THREADS, TERMS, INNER},
                                             {BLOCKS, INNER, THREADS, STEPS, TERMS, VIRTUAL},
                                             {STEPS, BLOCKS, VIRTUAL, THREADS, TERMS, INNER}};
  const TileLevel *order = RANDOM_ITEM(&drawing->random, orders);
  NameList all = {0};
  for (int i = 0; i < LEVELS; i++)
    for (int k = 0; k < levels[order[i]].count; k++)
      append(drawing, &all, levels[order[i]].items[k]);
  if (all.count > 1)
    attempt(drawing, "reorder", NULL, all, (Step){0});
}

// From the last loop outwards, each takes the next axis.
static void bind_level(Drawing *drawing, NameList loops, GridAxis first, int next) {
  for (int i = loops.count - 1; i >= 0 && i >= loops.count - GRID_RANK; i--)
    if (!chance(drawing, 6))
      bind(drawing, loops.items[i], grid_axis_name(first + (next++ % GRID_RANK)));
}

// Cuts spatial loops into blocks, virtual threads, threads and a tile for each thread. `first_axis`
// is the thread axis, from 0, of the innermost.
static void map_stage(Drawing *drawing, const char *stage, int first_axis, bool splits_terms) {
  NameList spatial = own_loops(drawing, stage, ROLE_SPATIAL), levels[LEVELS] = {0};
  NameList reduced = own_loops(drawing, stage, ROLE_REDUCED);
  bool is_in_block = has_any(loops_of(drawing, stage), GRID_BLOCK_X);
  if (spatial.count > GRID_RANK - first_axis || chance(drawing, 30))
    spatial = fused(drawing, spatial);
  for (int i = 0; i < spatial.count; i++) {
    const char *loop = spatial.items[i];
    if (chance(drawing, 35))
      append(drawing, &levels[INNER], split_off(drawing, &loop, PICK(drawing, 2, 2, 3, 4)));
    int threads = spatial.count == 1 && !first_axis ? PICK(drawing, 2, 3, 4, 5, 8, 16, 32, 48)
                                                    : PICK(drawing, 1, 2, 2, 3, 4, 4, 5);
    if (i >= spatial.count - (GRID_RANK - first_axis) && !chance(drawing, 10))
      append(drawing, &levels[THREADS], split_off(drawing, &loop, threads));
    if (chance(drawing, 20))
      append(drawing, &levels[VIRTUAL], split_off(drawing, &loop, PICK(drawing, 2, 2, 3)));
    append(drawing, &levels[BLOCKS], loop);
  }
  for (int i = 0; i < reduced.count; i++) {
    const char *loop = reduced.items[i];
    const char *inner = splits_terms && i == 0 && chance(drawing, 75)
                            ? split_off(drawing, &loop, PICK(drawing, 1, 2, 2, 3, 4, 8))
                            : NULL;
    append(drawing, &levels[i ? TERMS : STEPS], loop);
    append(drawing, &levels[TERMS], inner);
  }
  reorder_levels(drawing, levels);
  if (!is_in_block)
    bind_level(drawing, levels[BLOCKS], GRID_BLOCK_X, PICK(drawing, 0, 0, 1, 2));
  bind_level(drawing, levels[THREADS], GRID_THREAD_X, first_axis);
  for (int i = 0; i < levels[VIRTUAL].count; i++)
    bind(drawing, levels[VIRTUAL].items[i], "vthread");
  if (levels[INNER].count && chance(drawing, 50))
    mark(drawing, chance(drawing, 70) ? "vectorize" : "unroll",
         levels[INNER].items[levels[INNER].count - 1]);
}

//===--- Cooperative fetching ---===//

// Shares the stage's loops out among the threads of its nest, or among some other number of them.
static void spread(Drawing *drawing, const char *stage) {
  NameList loops = own_loops(drawing, stage, ROLE_SPATIAL);
  if (chance(drawing, 70))
    loops = fused(drawing, loops);
  if (!loops.count)
    return;
  OpList nest = op_collect(drawing->arena, root_nest(stage_named(drawing, stage)), "loop.for");
  VEC_PUSH(drawing->arena, &nest, loops_of(drawing, stage).items[0]);
  int64_t extents[GRID_RANK];
  for (int i = 0; i < GRID_RANK; i++)
    extents[i] = bound_extent(nest, GRID_THREAD_X + i);
  const char *loop = loops.items[--loops.count], *threads[GRID_RANK] = {0};
  const char *lanes =
      chance(drawing, 35) ? split_off(drawing, &loop, PICK(drawing, 2, 4, 4)) : NULL;
  for (int i = 0; i < GRID_RANK; i++) {
    if (chance(drawing, extents[i] ? 10 : i ? 97 : 20))
      continue;
    int64_t count = extents[i] && chance(drawing, 65) ? extents[i] : PICK(drawing, 1, 2, 3, 4, 7);
    threads[i] = split_off(drawing, &loop, count);
    if (loops.count)
      loop = loops.items[--loops.count];
  }
  for (int i = 0; i < GRID_RANK; i++)
    bind(drawing, threads[i], grid_axis_name(GRID_THREAD_X + i));
  mark(drawing, "vectorize", lanes);
}

// A loop around the reader: mostly one that reduces, and else any.
static const char *draw_place(Drawing *drawing, const char *reader) {
  OpList loops = loops_of(drawing, reader);
  IndexContext context = {.arena = drawing->arena};
  for (int i = 0; i < loops.count; i++)
    if (loop_role(&context, stage_named(drawing, reader), loops.items[i]) == ROLE_REDUCED &&
        chance(drawing, 60))
      return loop_name(loops.items[i]);
  return loops.count ? loop_name(loops.items[random_below(&drawing->random, loops.count)]) : NULL;
}

// The stage that gives one of the reader's inputs in this scope: its producer, or a new copy.
static const char *draw_source(Drawing *drawing, const char *reader, const char *scope) {
  ValueList inputs = stage_inputs(drawing->arena, stage_named(drawing, reader));
  if (!inputs.count)
    return NULL;
  int input = random_below(&drawing->random, inputs.count);
  MlirOperation writer = buffer_writer(drawing->arena, inputs.items[input]);
  if (!writer.ptr || !stage_is_alone(drawing->arena, writer) || chance(drawing, 35))
    return first_of(attempt(drawing, "cache_read", reader, (NameList){0},
                            (Step){.numbers = NUMBERS(input), .text = scope}));
  const char *producer = stage_name(writer);
  attempt(drawing, "set_scope", producer, (NameList){0}, (Step){.text = scope});
  return producer;
}

static void fetch(Drawing *drawing, const char *reader) {
  const char *stage = draw_source(drawing, reader, SCOPE_SHARED);
  if (!stage)
    return;
  const char *own_copy = chance(drawing, 15) ? draw_source(drawing, reader, "local") : NULL;
  if (own_copy)
    attempt(drawing, "compute_at", own_copy, NAMES(draw_place(drawing, reader)), (Step){0});
  attempt(drawing, "compute_at", stage, NAMES(draw_place(drawing, reader)), (Step){0});
  if (chance(drawing, 90))
    spread(drawing, stage);
  int rank = value_shape(stage_output(stage_named(drawing, stage))).rank;
  if (rank > 1 && chance(drawing, 25))
    attempt(drawing, "storage_align", stage, (NameList){0},
            (Step){.numbers = NUMBERS(rank - 2, 8, PICK(drawing, 0, 1, 4))});
  if (chance(drawing, 35))
    attempt(drawing, "double_buffer", stage, (NameList){0}, (Step){0});
}

//===--- Reductions across threads ---===//

static void reduce_across(Drawing *drawing, const char *stage) {
  NameList loops = own_loops(drawing, stage, ROLE_REDUCED);
  if (chance(drawing, 40))
    loops = fused(drawing, loops);
  if (!loops.count)
    return;
  const char *loop = loops.items[random_below(&drawing->random, loops.count)];
  const char *threads =
      chance(drawing, 25) ? loop : split_off(drawing, &loop, PICK(drawing, 2, 3, 4, 5, 8, 16, 32));
  const char *partial = chance(drawing, 35)
                            ? first_of(attempt(drawing, "rfactor", NULL, NAMES(threads),
                                               (Step){.numbers = NUMBERS(0)}))
                            : NULL;
  if (partial)
    threads = first_of(own_loops(drawing, stage, ROLE_REDUCED));
  int axis = PICK(drawing, 0, 0, 0, 0, 1);
  if (chance(drawing, 75))
    map_stage(drawing, stage, axis + 1, false);
  bind(drawing, threads, grid_axis_name(GRID_THREAD_X + axis));
  if (chance(drawing, 25))
    bind(drawing, first_of(own_loops(drawing, stage, ROLE_REDUCED)), "thread.z");
  if (partial && chance(drawing, 80))
    attempt(drawing, "compute_at", partial, NAMES(threads), (Step){0});
}

//===--- Whole stages ---===//

// What reads the stage follows it into its threads, or into its block.
static void place_reader(Drawing *drawing, const char *stage, const char *reader) {
  attempt(drawing, "reverse_compute_at", reader,
          NAMES(chance(drawing, 70) ? innermost_thread_loop(drawing, stage)
                                    : draw_place(drawing, stage)),
          (Step){0});
}

static void schedule_tile(Drawing *drawing, const char *stage) {
  const char *store = NULL;
  if (chance(drawing, 35))
    store = first_of(attempt(drawing, "cache_write", stage, (NameList){0},
                             (Step){.text = chance(drawing, 75) ? "local" : SCOPE_SHARED}));
  map_stage(drawing, stage, 0, true);
  if (store)
    place_reader(drawing, stage, store);
}

void draw_move(Drawing *drawing) {
  const char *stage = stage_name(any_stage(drawing));
  // Readers are placed before their producers, and reductions have the most to show.
  for (int i = 0; i < 2 && !stage_reduces(stage_named(drawing, stage)); i++)
    stage = stage_name(any_stage(drawing));
  OpList loops = loops_of(drawing, stage);
  if (loops.count > MOST_DEPTH)
    return;
  if (stage_reduces(stage_named(drawing, stage)) && chance(drawing, 40))
    reduce_across(drawing, stage);
  else if (!has_any(loops, GRID_THREAD_X) || chance(drawing, 15))
    schedule_tile(drawing, stage);
  for (int i = PICK(drawing, 0, 1, 1, 2); i > 0; i--)
    fetch(drawing, stage);
}
