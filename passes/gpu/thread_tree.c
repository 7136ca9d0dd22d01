// Each step of a tree is `p[t] = combine(p[t], p[t + distance])` in the lower half of the threads
// that are left. There t + distance is t xor distance, so a step within a warp can become a
// shuffle.
#include "passes/gpu/thread_tree.h"

#include "passes/gpu/partials.h"
#include "support/integer.h"

// Reading so many partial results one after the other is faster than steps with barriers.
enum { MOST_READ_IN_TURN = 8 };

static const Index first_slot = {0};

Threads team_threads(const Team *team) {
  Threads threads;
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    threads.extents[axis] = team->loops[axis].ptr ? loop_extent(team->loops[axis]) : 1;
  return threads;
}

Thread enter_threads(Builder *b, const Team *team, Threads threads) {
  Thread thread = {0};
  for (int axis = THREAD_AXIS_COUNT - 1; axis >= 0; axis--)
    if (threads.extents[axis] > 1)
      thread.ids[axis] = loop_enter(b, loop_name(team->loops[axis]), threads.extents[axis],
                                    (LoopKind)(LOOP_THREAD_X + axis));
  return thread;
}

Partials partials_new(Builder *b, const Team *team, const char *suffix, Threads threads,
                      int64_t depth, bool are_own) {
  Partials partials = {stage_outputs(b->arena, team->stage), threads, threads, depth};
  Shape shape = {1, {threads.extents[0] * threads.extents[1] * threads.extents[2] * depth}};
  const char *name = arena_printf(b->arena, "%s_%s", stage_name(team->stage), suffix);
  for (int i = 0; i < partials.buffers.count; i++) {
    MlirValue *buffer = &partials.buffers.items[i];
    *buffer =
        loop_alloc(b, name, buffer_type(shape, element_of(value_type(*buffer)), SCOPE_SHARED));
    if (are_own)
      op_set_attribute(value_definition(*buffer), PARTIALS_TAG, mlirUnitAttrGet(b->context));
  }
  return partials;
}

Index partials_position(IndexContext *context, const Partials *partials, Thread thread,
                        Index slot) {
  Index position = index_constant(0);
  for (int axis = THREAD_AXIS_COUNT - 1; axis >= 0; axis--)
    position =
        index_scale_add(context, position, partials->threads.extents[axis], thread.ids[axis]);
  return index_scale_add(context, position, partials->depth, slot);
}

static ValueList partials_load(Builder *b, const Partials *partials, Thread thread, Index slot) {
  Index position = partials_position(b->indices, partials, thread, slot);
  ValueList values = {0};
  for (int i = 0; i < partials->buffers.count; i++)
    VEC_PUSH(
        b->arena, &values,
        loop_load(b, partials->buffers.items[i], (Access){.indices = {&position, 1, 1}}, NO_VALUE));
  return values;
}

void partials_store(Builder *b, const Partials *partials, Thread thread, Index slot,
                    ValueList values) {
  Index position = partials_position(b->indices, partials, thread, slot);
  for (int i = 0; i < values.count; i++)
    loop_store(b, values.items[i], partials->buffers.items[i], (IndexList){&position, 1, 1});
}

void enter_if(Builder *b, IndexList conditions) {
  IndexList open = {0};
  for (int i = 0; i < conditions.count; i++)
    conditions_add(b->indices, &open, conditions.items[i]);
  if (open.count)
    *b = builder_at_end(b, op_body(loop_if(b, open)));
}

// The largest power of two below `count`, or 0.
static int64_t first_distance(int64_t count) {
  int64_t distance = count > 1;
  while (distance && distance * 2 < count)
    distance *= 2;
  return distance;
}

// Within each run of `group` threads along the axis, the first `distance` take up a partner each.
static void add_step(const Builder *builder, const Team *team, const Partials *partials, int axis,
                     int64_t group, int64_t distance) {
  Threads active = partials->left;
  int64_t count = active.extents[axis];
  // Only threads that have a partner, which in whole groups all the lower ones do.
  if (count <= group)
    active.extents[axis] = min_i64(count - distance, distance);
  else if (count % group)
    active.extents[axis] = count - distance;
  Builder b = *builder;
  Thread thread = enter_threads(&b, team, active), other = thread;
  Index is_lower = index_below(b.indices, index_mod(b.indices, thread.ids[axis], group), distance);
  enter_if(&b, (IndexList){&is_lower, 1, 1});
  other.ids[axis] = index_offset(b.indices, thread.ids[axis], distance);
  ValueList terms = partials_load(&b, partials, other, first_slot);
  ValueList totals = partials_load(&b, partials, thread, first_slot);
  partials_store(&b, partials, thread, first_slot, stage_combine(&b, team->stage, totals, terms));
}

// Copies the slot of every `step`th thread along x.
static Partials gather(Builder *b, const Team *team, const Partials *source, Index slot,
                       int64_t step, bool are_own) {
  Threads threads = source->threads;
  threads.extents[0] = ceil_div(threads.extents[0], step);
  Partials copy = partials_new(b, team, are_own ? "lanes" : "tree", threads, 1, are_own);
  Builder inside = *b;
  Thread thread = enter_threads(&inside, team, source->threads), place = thread;
  Index is_first = index_below(b->indices, index_mod(b->indices, thread.ids[0], step), 1);
  enter_if(&inside, (IndexList){&is_first, 1, 1});
  place.ids[0] = index_floordiv(b->indices, thread.ids[0], step);
  partials_store(&inside, &copy, place, first_slot, partials_load(&inside, source, thread, slot));
  return copy;
}

// How many partial results each total has.
static int64_t reduced_count(const Team *team, Threads threads) {
  int64_t count = 1;
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    count *= team->is_reduced[axis] ? threads.extents[axis] : 1;
  return count;
}

// The thread that has the partial result of this number, for the same total as `thread`.
static Thread owner_of(IndexContext *context, const Team *team, Threads threads, Thread thread,
                       Index number) {
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    if (team->is_reduced[axis]) {
      thread.ids[axis] = index_mod(context, number, threads.extents[axis]);
      number = index_floordiv(context, number, threads.extents[axis]);
    }
  return thread;
}

// Gives all the partial results of each total to neighbouring lanes.
static Partials line_up(Builder *b, const Team *team, const Partials *source) {
  Threads threads = source->threads;
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    if (team->is_reduced[axis])
      threads.extents[axis] = axis ? 1 : reduced_count(team, source->threads);
  Partials line = partials_new(b, team, "lanes", threads, 1, true);
  Builder inside = *b;
  Thread thread = enter_threads(&inside, team, threads);
  Thread owner = owner_of(b->indices, team, source->threads, thread, thread.ids[0]);
  partials_store(&inside, &line, thread, first_slot,
                 partials_load(&inside, source, owner, first_slot));
  return line;
}

// Combines each run of lanes into its first. What is left goes to shared memory, unless that is
// just one total for its own thread to store.
static Partials fold_lanes(Builder *b, const Team *team, Partials lanes) {
  int64_t width = lanes.threads.extents[0];
  for (int64_t distance = first_distance(min_i64(width, team->lanes)); distance; distance /= 2)
    add_step(b, team, &lanes, 0, team->lanes, distance);
  lanes.left.extents[0] = ceil_div(width, team->lanes);
  if (reduced_count(team, lanes.left) == 1 && !team->all_need_totals)
    return lanes;
  return gather(b, team, &lanes, first_slot, team->lanes, false);
}

Partials combine_threads(Builder *b, const Team *team, const Partials *partials, Index slot) {
  int64_t width = partials->threads.extents[0];
  bool shuffles = team->is_reduced[0] && team->lanes > 1 && width > 1;
  Partials level = gather(b, team, partials, slot, 1, shuffles);
  if (shuffles)
    level = fold_lanes(b, team, level);
  int64_t count = reduced_count(team, level.left);
  if (shuffles && count > MOST_READ_IN_TURN && count <= min_i64(team->lanes, width))
    return fold_lanes(b, team, line_up(b, team, &level));
  // From the outermost axis, so that the threads that still work are neighbours.
  for (int axis = THREAD_AXIS_COUNT - 1; axis >= 0; axis--) {
    int64_t *left = &level.left.extents[axis];
    while (team->is_reduced[axis] && *left > 1 &&
           reduced_count(team, level.left) > MOST_READ_IN_TURN) {
      add_step(b, team, &level, axis, *left, first_distance(*left));
      *left = first_distance(*left);
    }
  }
  return level;
}

ValueList partials_total(Builder *b, const Team *team, const Partials *partials, Thread thread) {
  ValueList totals = {0};
  for (int64_t i = 0; i < reduced_count(team, partials->left); i++) {
    Thread owner = owner_of(b->indices, team, partials->left, thread, index_constant(i));
    ValueList terms = partials_load(b, partials, owner, first_slot);
    totals = i ? stage_combine(b, team->stage, totals, terms) : terms;
  }
  return totals;
}
