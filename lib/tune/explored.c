#include "tune/explored.h"

#include "schedule/space.h"

#include <inttypes.h>
#include <string.h>

// A point that a draw reveals can get a value only in the next.
enum { MOST_RANDOM_ROUNDS = 4 };

int explored_random(Explored *explored, int count) {
  return (int)random_below(&explored->random, count);
}

void explored_note_past(Explored *explored, const char *script) {
  map_put_string(&explored->arena, &explored->past_scripts, script, explored);
}

static const char *decisions_key(Arena *arena, Decisions decisions) {
  Text key = {.arena = arena};
  for (int i = 0; i < decisions.count; i++)
    text_printf(&key, "%s=%" PRId64 "\n", decisions.items[i].name, decisions.items[i].value);
  return text_string(&key);
}

static void decide(Arena *arena, Decisions *decisions, const char *name, int64_t value) {
  VEC_PUSH(arena, decisions, (Decision){name, value});
}

// Most draws meet the same points, so they share the default's lists where they can.
static SamplingPoint keep_point(Explored *explored, SamplingPoint point, int position) {
  size_t bytes = (size_t)point.values.count * sizeof(int64_t);
  if (explored->all.count && position < explored->all.items[0]->points.count) {
    SamplingPoint known = explored->all.items[0]->points.items[position];
    if (strcmp(known.name, point.name) == 0 && known.values.count == point.values.count &&
        memcmp(known.values.items, point.values.items, bytes) == 0)
      return (SamplingPoint){known.name, known.values, point.chosen};
  }
  point.name = arena_string(&explored->arena, point.name, strlen(point.name));
  point.values.items = arena_copy(&explored->arena, point.values.items, 1, bytes);
  point.values.capacity = point.values.count;
  return point;
}

static Decisions departures(Arena *arena, SamplingPoints points) {
  Decisions decisions = {0};
  for (int i = 0; i < points.count; i++)
    if (points.items[i].chosen != points.items[i].values.items[0])
      decide(arena, &decisions, points.items[i].name, points.items[i].chosen);
  return decisions;
}

static Draw *keep(Explored *explored, Arena *scratch, const Candidate *candidate) {
  Arena *arena = &explored->arena;
  Draw *draw = ARENA_NEW(arena, Draw, 1);
  for (int i = 0; i < candidate->points.count; i++)
    VEC_PUSH(arena, &draw->points, keep_point(explored, candidate->points.items[i], i));
  draw->proposal.decisions = departures(arena, draw->points);
  draw->proposal.is_default = !explored->all.count;
  VEC_PUSH(arena, &explored->all, draw);
  if (!candidate->script) {
    if (!explored->refusals.count++)
      explored->refusals.first = arena_printf(arena, "%s", candidate->refusal);
    return draw;
  }
  const Draw *first = map_get_string(&explored->by_script, candidate->script);
  if (first) {
    draw->proposal.script = first->proposal.script;
    return draw;
  }
  map_put_string(arena, &explored->by_script, candidate->script, draw);
  draw->proposal.script = arena_string(arena, candidate->script, strlen(candidate->script));
  const SearchOptions *options = &explored->options;
  Features features = {0};
  if (options->model)
    features = schedule_features(scratch, candidate->scheduled, draw->points, options->target,
                                 options->threads);
  draw->features = arena_copy(arena, &features, 1, sizeof features);
  draw->is_taken = map_get_string(&explored->past_scripts, candidate->script);
  explored->fruitless = 0;
  if (!draw->is_taken)
    VEC_PUSH(arena, &explored->fresh, draw);
  return draw;
}

Draw *explored_draw(Explored *explored, Decisions decisions) {
  Arena scratch = {0};
  const char *asked = decisions_key(&scratch, decisions);
  Draw *draw = map_get_string(&explored->by_decisions, asked);
  if (!draw) {
    const SearchOptions *options = &explored->options;
    Builder builder = builder_new(&scratch, op_context(options->kernel));
    Candidate candidate = space_draw(&builder, options->kernel, options->target, decisions);
    explored->fruitless++;
    const char *taken = decisions_key(&scratch, departures(&scratch, candidate.points));
    draw = map_get_string(&explored->by_decisions, taken);
    if (!draw)
      draw = keep(explored, &scratch, &candidate);
    map_put_string(&explored->arena, &explored->by_decisions, taken, draw);
    map_put_string(&explored->arena, &explored->by_decisions, asked, draw);
    candidate_free(&candidate);
  }
  arena_free(&scratch);
  return draw;
}

// A point that stays at its default is left open, so that it follows changes of the earlier ones.
static Draw *draw_points(Explored *explored, Arena *scratch, SamplingPoints points) {
  return explored_draw(explored, departures(scratch, points));
}

static SamplingPoints copy_points(Arena *arena, SamplingPoints points) {
  points.items = arena_copy(arena, points.items, (size_t)points.count, sizeof *points.items);
  points.capacity = points.count;
  return points;
}

static const SamplingPoint *find_point(SamplingPoints points, const char *name) {
  for (int i = 0; i < points.count; i++)
    if (strcmp(points.items[i].name, name) == 0)
      return &points.items[i];
  return NULL;
}

static int64_t any_value(Explored *explored, const SamplingPoint *point) {
  return point->values.items[explored_random(explored, point->values.count)];
}

void explored_draw_random(Explored *explored) {
  Arena scratch = {0};
  SamplingPoints asked = {0};
  Draw *draw = explored->all.items[0];
  for (int round = 0; round < MOST_RANDOM_ROUNDS; round++) {
    SamplingPoints points = copy_points(&scratch, draw->points);
    Decisions decisions = {0};
    bool is_settled = true;
    for (int i = 0; i < points.count; i++) {
      SamplingPoint *point = &points.items[i];
      const SamplingPoint *before = find_point(asked, point->name);
      if (!before || before->chosen != point->chosen) {
        point->chosen = any_value(explored, point);
        is_settled = false;
      }
      decide(&scratch, &decisions, point->name, point->chosen);
    }
    if (is_settled)
      break;
    asked = points;
    draw = explored_draw(explored, decisions);
  }
  arena_free(&scratch);
}

// The nearest value above or below the chosen one; the chosen one if there is none.
static int64_t next_value(const SamplingPoint *point, bool upward) {
  int64_t next = point->chosen;
  for (int i = 0; i < point->values.count; i++) {
    int64_t value = point->values.items[i];
    if (value != point->chosen && (value > point->chosen) == upward &&
        (next == point->chosen || (value < next) == upward))
      next = value;
  }
  return next;
}

static void move_point(Explored *explored, SamplingPoint *point) {
  int64_t before = point->chosen;
  if (explored_random(explored, 2)) {
    bool upward = explored_random(explored, 2);
    do
      point->chosen = next_value(point, upward);
    while (!explored_random(explored, 3));
  }
  while (point->chosen == before && point->values.count > 1)
    point->chosen = any_value(explored, point);
}

void explored_mutate(Explored *explored, const Draw *parent) {
  if (!parent->points.count)
    return;
  Arena scratch = {0};
  SamplingPoints points = copy_points(&scratch, parent->points);
  do
    move_point(explored, &points.items[explored_random(explored, points.count)]);
  while (explored_random(explored, 2));
  draw_points(explored, &scratch, points);
  arena_free(&scratch);
}

void explored_cross(Explored *explored, const Draw *first, const Draw *second) {
  Arena scratch = {0};
  SamplingPoints points = copy_points(&scratch, first->points);
  for (int i = 0; i < points.count; i++) {
    const SamplingPoint *other = find_point(second->points, points.items[i].name);
    if (other && explored_random(explored, 2))
      points.items[i].chosen = other->chosen;
  }
  draw_points(explored, &scratch, points);
  arena_free(&scratch);
}

// Every draw, refused or not, has each of its points set to each value, with the later ones left
// open. Since a point depends only on earlier ones, that reaches every sequence of choices.
bool explored_walk(Explored *explored) {
  __typeof__(explored->next_neighbour) *next = &explored->next_neighbour;
  for (; next->draw < explored->all.count; next->draw++, next->point = 0) {
    SamplingPoints points = explored->all.items[next->draw]->points;
    for (; next->point < points.count; next->point++, next->value = 0) {
      IntList values = points.items[next->point].values;
      if (next->value == values.count)
        continue;
      Arena scratch = {0};
      points = copy_points(&scratch, points);
      points.count = next->point + 1;
      points.items[next->point].chosen = values.items[next->value++];
      draw_points(explored, &scratch, points);
      arena_free(&scratch);
      return true;
    }
  }
  return false;
}
