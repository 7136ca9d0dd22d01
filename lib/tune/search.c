// Each batch breeds some candidates from the fastest schedules so far, adds them to a pool of those
// that were never measured, and takes what the cost model likes best.
#include "tune/search.h"

#include "support/clock.h"
#include "support/integer.h"
#include "tune/explored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  DRAWS_PER_PROPOSAL = 6,
  GENERATIONS = 2,      // the later ones also breed from what the model likes
  BREEDING_PART = 8,    // of the time allowed, for each generation, where draws are slow
  MOST_POOLED = 1024,   // so that scoring stays cheap
  EXPLORING_PERIOD = 8, // one proposal in so many ignores the model
  ROAMING_PERIOD = 3,   // and one in so many is drawn at random, where the default is poor
  MOST_REPLAYED = 96,   // past records, each of which costs a draw
  MOST_FRUITLESS = 512, // draws in a row without a new script, after which a space counts as spent
  PATIENCE = 16,        // attempts in a row without one, after which the walk takes over
};

static const double slowdown_of_a_poor_default = 1.5;

typedef struct {
  Decisions decisions;
  const char *script;
  double cost; // infinite for a failure
} PastTrial;

struct Search {
  Explored explored;
  int task;            // in the cost model
  VEC(PastTrial) past; // from the fastest
  int replayed;
  Draws pool;     // never proposed; from the best score, if `is_ranked`
  Draws reserve;  // what the pool had no room for
  Draws drafts;   // steps on the way to a random draw, which come last
  Draws measured; // with success, from the fastest
  bool is_ranked, is_spent;
  int proposed;
  uint64_t deadline;
};

static int compare_past(const void *first, const void *second) {
  const PastTrial *a = first, *b = second;
  return a->cost != b->cost ? (a->cost < b->cost ? -1 : 1) : strcmp(a->script, b->script);
}

static void copy_past(Search *search, TuningRecords records) {
  Arena *arena = &search->explored.arena;
  for (int i = 0; i < records.count; i++) {
    const TuningRecord *record = &records.items[i];
    PastTrial trial = {.script = arena_string(arena, record->script, strlen(record->script)),
                       .cost = record->failure || record->cost <= 0 ? INFINITY : record->cost};
    for (int j = 0; j < record->decisions.count; j++) {
      Decision decision = record->decisions.items[j];
      decision.name = arena_string(arena, decision.name, strlen(decision.name));
      VEC_PUSH(arena, &trial.decisions, decision);
    }
    explored_note_past(&search->explored, trial.script);
    if (record->status == TUNING_TRIAL || record->cost > 0)
      VEC_PUSH(arena, &search->past, trial);
  }
  if (search->past.count)
    qsort(search->past.items, (size_t)search->past.count, sizeof(PastTrial), compare_past);
}

Search *search_create(const SearchOptions *options) {
  Arena arena = {0};
  Search *search = ARENA_NEW(&arena, Search, 1);
  search->explored = (Explored){.arena = arena, .options = *options, .random = {options->seed}};
  search->explored.options.past = (TuningRecords){0};
  search->task = options->model ? cost_model_add_task(options->model) : 0;
  copy_past(search, options->past);
  return search;
}

void search_free(Search *search) {
  if (!search)
    return;
  Arena arena = search->explored.arena;
  arena_free(&arena);
}

bool search_is_spent(const Search *search) { return search->is_spent; }

Refusals search_refusals(const Search *search) { return search->explored.refusals; }

static bool has_time(const Search *search) {
  return !search->deadline || clock_nanoseconds() < search->deadline;
}

static void learn_from(Search *search, Draw *draw, double cost) {
  CostModel *model = search->explored.options.model;
  draw->cost = isfinite(cost) && cost > 0 ? cost : 0;
  if (model)
    cost_model_add(model, search->task, draw->features, draw->cost);
  if (!draw->cost)
    return;
  Draws *measured = &search->measured;
  VEC_PUSH(&search->explored.arena, measured, draw);
  int at = measured->count - 1;
  for (; at && measured->items[at - 1]->cost > cost; at--)
    measured->items[at] = measured->items[at - 1];
  measured->items[at] = draw;
}

void search_observe(Search *search, const Proposal *proposal, double cost) {
  learn_from(search, (Draw *)proposal, cost);
}

// The fastest records, and an even spread of the others. Where the rules have changed, a record's
// decisions give another script, which is simply a promising candidate.
static void replay_past(Search *search) {
  int total = search->past.count, count = (int)min_i64(total, MOST_REPLAYED), leading = count / 2;
  for (; search->replayed < count && has_time(search); search->replayed++) {
    int64_t at = search->replayed;
    if (at >= leading)
      at = leading + ((at - leading) * (total - leading) / (count - leading));
    const PastTrial *trial = &search->past.items[at];
    Draw *draw = explored_draw(&search->explored, trial->decisions);
    if (draw->features && !draw->cost && strcmp(draw->proposal.script, trial->script) == 0)
      learn_from(search, draw, trial->cost);
  }
}

static void pool_fresh(Search *search) {
  Explored *explored = &search->explored;
  for (int i = 0; i < explored->fresh.count; i++)
    VEC_PUSH(&explored->arena, &search->pool, explored->fresh.items[i]);
  explored->fresh.count = 0;
}

static int compare_scores(const void *first, const void *second) {
  const Draw *a = *(const Draw *const *)first, *b = *(const Draw *const *)second;
  if (a->score != b->score)
    return a->score > b->score ? -1 : 1;
  if (a->proposal.decisions.count != b->proposal.decisions.count)
    return a->proposal.decisions.count - b->proposal.decisions.count;
  return strcmp(a->proposal.script, b->proposal.script);
}

static void rank_pool(Search *search) {
  pool_fresh(search);
  Draws *pool = &search->pool;
  Arena scratch = {0};
  Features *rows = ARENA_NEW(&scratch, Features, pool->count);
  float *scores = ARENA_NEW(&scratch, float, pool->count);
  for (int i = 0; i < pool->count; i++)
    rows[i] = *pool->items[i]->features;
  search->is_ranked =
      cost_model_score(search->explored.options.model, search->task, rows, pool->count, scores);
  if (search->is_ranked) {
    for (int i = 0; i < pool->count; i++)
      pool->items[i]->score = scores[i];
    qsort((void *)pool->items, (size_t)pool->count, sizeof(Draw *), compare_scores);
    for (; pool->count > MOST_POOLED; pool->count--)
      VEC_PUSH(&search->explored.arena, &search->reserve, pool->items[pool->count - 1]);
  }
  arena_free(&scratch);
}

// Mostly one of the first few.
static const Draw *leading_draw(Search *search, Draws draws) {
  if (!draws.count)
    return search->explored.all.items[0];
  int at = 0;
  while (explored_random(&search->explored, 5))
    at++;
  return draws.items[at % draws.count];
}

static void breed(Search *search, bool from_pool) {
  Explored *explored = &search->explored;
  int way = explored_random(explored, 16);
  const Draw *parent = leading_draw(search, from_pool && way % 2 ? search->pool : search->measured);
  if (way < 2)
    explored_draw_random(explored);
  else if (way < 4 && search->measured.count > 1)
    explored_cross(explored, parent, leading_draw(search, search->measured));
  else
    explored_mutate(explored, parent);
}

static void breed_generations(Search *search, int proposals) {
  Explored *explored = &search->explored;
  int wanted = proposals * DRAWS_PER_PROPOSAL / GENERATIONS;
  uint64_t deadline = search->deadline;
  for (int generation = 0; generation < GENERATIONS && has_time(search); generation++) {
    int end = explored->all.count + wanted;
    uint64_t now = clock_nanoseconds();
    if (deadline > now)
      search->deadline = now + ((deadline - now) / BREEDING_PART);
    // An attempt that repeats known decisions is nearly free.
    for (int i = 0; i < 4 * wanted && explored->all.count < end && has_time(search); i++)
      breed(search, generation && search->is_ranked);
    search->deadline = deadline;
    rank_pool(search);
  }
}

// Leaves a candidate in the pool, unless the space or the time is spent.
static void refill_pool(Search *search) {
  Explored *explored = &search->explored;
  if (search->reserve.count)
    VEC_PUSH(&explored->arena, &search->pool, search->reserve.items[--search->reserve.count]);
  for (int attempt = 0; !search->pool.count && !search->is_spent && has_time(search); attempt++) {
    if (attempt < PATIENCE) {
      explored_draw_random(explored);
      // The drafts of a random draw lean towards the default.
      Draws *fresh = &explored->fresh;
      for (int i = 0; i + 1 < fresh->count; i++)
        VEC_PUSH(&explored->arena, &search->drafts, fresh->items[i]);
      if (fresh->count)
        VEC_PUSH(&explored->arena, &search->pool, fresh->items[fresh->count - 1]);
      fresh->count = 0;
    } else if (search->drafts.count) {
      VEC_PUSH(&explored->arena, &search->pool, search->drafts.items[--search->drafts.count]);
    } else {
      search->is_spent = explored->fruitless > MOST_FRUITLESS || !explored_walk(explored);
    }
    pool_fresh(search);
  }
}

static Draw *take(Search *search, int at) {
  Draws *pool = &search->pool;
  Draw *draw = pool->items[at];
  for (pool->count--; at < pool->count; at++)
    pool->items[at] = pool->items[at + 1];
  draw->is_taken = true;
  search->proposed++;
  return draw;
}

// Breeding stays near the default, but where that is poor the best may be of quite another kind.
static bool has_poor_default(const Search *search) {
  return search->explored.options.model && search->measured.count &&
         search->explored.all.items[0]->cost >
             slowdown_of_a_poor_default * search->measured.items[0]->cost;
}

// The position in the pool of the next proposal.
static int choose(Search *search) {
  Explored *explored = &search->explored;
  if (search->proposed % ROAMING_PERIOD == 0 && has_poor_default(search) && has_time(search)) {
    explored_draw_random(explored);
    bool is_new = explored->fresh.count > 0;
    pool_fresh(search);
    if (is_new)
      return search->pool.count - 1;
  }
  bool explores = !search->is_ranked || search->proposed % EXPLORING_PERIOD == 0;
  return explores ? explored_random(explored, search->pool.count) : 0;
}

Proposals search_propose(Search *search, Arena *arena, int count, uint64_t deadline) {
  Explored *explored = &search->explored;
  Proposals proposals = {0};
  search->deadline = deadline;
  if (count <= 0 || search->is_spent)
    return proposals;
  if (!explored->all.count) {
    explored_draw(explored, (Decisions){0});
    pool_fresh(search);
    if (search->pool.count)
      VEC_PUSH(arena, &proposals, &take(search, 0)->proposal);
  }
  if (explored->options.model && proposals.count < count) {
    replay_past(search);
    breed_generations(search, count - proposals.count);
    pool_fresh(search);
  }
  while (proposals.count < count) {
    if (!search->pool.count)
      refill_pool(search);
    if (!search->pool.count)
      break;
    VEC_PUSH(arena, &proposals, &take(search, choose(search))->proposal);
  }
  return proposals;
}
