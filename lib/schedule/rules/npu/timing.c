// Estimating a tiling's cycles from the costs of its parts.
#include "schedule/rules/npu/npu.h"

#include "sim/instruction.h"
#include "support/integer.h"

#include <math.h>

// Long kernels are played in part, and the rest is taken to go on alike.
enum { MOST_PLAYED_STEPS = 6000, LEAST_PLAYED_ROUNDS = 2, MOST_PLAYED_REDUCTION_STEPS = 256 };

// Between tilings that are about as fast, this favours less traffic and so fewer instructions.
#define TRAFFIC_WEIGHT 0.02

// The axes of the result from the outermost tile loop in, with the tiles along each.
typedef struct {
  int rank;
  int axes[MAX_RANK];
  int64_t counts[MAX_RANK];
  double last_share[MAX_RANK]; // of a whole tile, which the last one has
  int64_t tiles;
} Grid;

static Grid grid_of(Parts parts, const Tiling *tiling) {
  const Part *store = store_part(parts);
  Grid grid = {.tiles = 1};
  for (int turn = 0; turn <= store->domain.spatial_count; turn++) {
    int axis = turn == store->domain.spatial_count ? tiling->innermost : turn;
    int64_t extent = part_extent(store, axis), size = tiling->sizes[axis];
    if (size == extent || turn == tiling->innermost)
      continue;
    grid.axes[grid.rank] = axis;
    grid.counts[grid.rank] = ceil_div(extent, size);
    grid.last_share[grid.rank] = (double)(((extent - 1) % size) + 1) / (double)size;
    grid.tiles *= grid.counts[grid.rank++];
  }
  return grid;
}

int64_t tile_count(Parts parts, const Tiling *tiling) { return grid_of(parts, tiling).tiles; }

static Engine engine_of(const Machine *machine, const Part *part) {
  bool is_vta = machine->isa == ISA_VTA;
  switch (part->kind) {
  case PART_LOAD:
    return is_vta && part->memory == MEMORY_ACCUMULATOR && part->element_bytes > 1 ? ENGINE_MATRIX
                                                                                   : ENGINE_LOAD;
  case PART_VECTOR:
    return is_vta ? ENGINE_MATRIX : ENGINE_VECTOR;
  case PART_MATRIX:
    return ENGINE_MATRIX;
  default:
    return ENGINE_STORE;
  }
}

// A ragged reduction has fewer terms than its steps could hold.
static double reduction_share(const CostModel *model, const Tiling *tiling, int position) {
  int owner = part_is_in_reduction(model->parts, position, tiling)
                  ? model->parts.items[position].reader
                  : position;
  const Part *part = &model->parts.items[owner];
  double share = 1 / (double)model->costs[owner].steps;
  for (int i = part->domain.spatial_count; i < part->domain.axes.count; i++)
    share *= (double)part_extent(part, i) / (double)model->costs[owner].sizes[i];
  return share;
}

// A load is left out where its thread's buffer still holds the same data.
static double times_run(const Part *part, const PartCost *cost, const Grid *grid,
                        const Tiling *tiling) {
  if (part_is_preloaded(part, tiling))
    return 1;
  if (part->kind != PART_LOAD || cost->steps > 1)
    return (double)grid->tiles;
  int64_t alike = 1, period = 1;
  int i = grid->rank - 1;
  for (; i >= 0 && tiling->threads % (period * grid->counts[i]) == 0; i--)
    period *= grid->counts[i];
  for (; i >= 0 && !(cost->moved_by >> grid->axes[i] & 1); i--)
    alike *= grid->counts[i];
  return (double)grid->tiles * fmin(1, (double)tiling->threads / (double)(alike * period));
}

typedef struct {
  double busy[ENGINE_COUNT], channel[ENGINE_COUNT], all_channel, ramp;
} Totals;

static Totals totals_of(const CostModel *model, const Tiling *tiling, const Grid *grid) {
  Totals totals = {0};
  for (int i = 0; i < model->parts.count; i++) {
    const Part *part = &model->parts.items[i];
    const PartCost *cost = &model->costs[i];
    double share = reduction_share(model, tiling, i), times = times_run(part, cost, grid, tiling);
    for (int k = 0; k < grid->rank; k++)
      if (cost->moved_by >> grid->axes[k] & 1)
        share *= ((double)grid->counts[k] - 1 + grid->last_share[k]) / (double)grid->counts[k];
    Engine engine = engine_of(model->machine, part);
    double steps = (double)cost->steps, channel = times * steps * share * cost->channel_cycles;
    totals.busy[engine] +=
        times * (cost->start_cycles + (steps * (cost->fixed_cycles + (share * cost->cycles))));
    totals.channel[engine] += channel;
    totals.all_channel += channel;
    totals.ramp += cost->fixed_cycles + cost->cycles;
  }
  return totals;
}

static double busiest(const Totals *totals) {
  double most = totals->all_channel;
  for (int i = 0; i < ENGINE_COUNT; i++)
    most = fmax(most, totals->busy[i]);
  return most;
}

double model_bound(const CostModel *model, const Tiling *tiling) {
  Grid grid = grid_of(model->parts, tiling);
  Totals totals = totals_of(model, tiling, &grid);
  double in_turn = 0;
  for (int i = 0; i < ENGINE_COUNT; i++)
    in_turn += totals.busy[i];
  return fmax(busiest(&totals) + (totals.ramp / 2), in_turn / tiling->threads) +
         (TRAFFIC_WEIGHT * totals.all_channel);
}

// One thread's copy of one part's buffer.
typedef struct {
  double written, read;
  int64_t holds; // one more than the number of the data in it
} Slot;

typedef struct {
  const CostModel *model;
  const Tiling *tiling;
  Grid grid;
  Slot *slots;
  double *shares; // of each part's reduction
  double free_at[ENGINE_COUNT], channel_wait[ENGINE_COUNT];
  int64_t steps;
} Player;

static Slot *slot_of(const Player *p, int part, int64_t tile) {
  bool is_shared = part_is_preloaded(&p->model->parts.items[part], p->tiling);
  return &p->slots[(part * p->tiling->threads) + (is_shared ? 0 : tile % p->tiling->threads)];
}

static void play_part(Player *p, int position, int64_t tile, int64_t step, double repeats) {
  const Part *part = &p->model->parts.items[position];
  const PartCost *cost = &p->model->costs[position];
  double share = p->shares[position];
  int64_t data = 0, rest = tile;
  for (int k = p->grid.rank - 1; k >= 0; rest /= p->grid.counts[k--]) {
    int64_t at = rest % p->grid.counts[k];
    if (!(cost->moved_by >> p->grid.axes[k] & 1))
      continue;
    data = (data * p->grid.counts[k]) + at;
    share *= at == p->grid.counts[k] - 1 ? p->grid.last_share[k] : 1;
  }
  Slot *slot = slot_of(p, position, tile);
  if (part->kind == PART_LOAD && cost->steps == 1 && slot->holds == data + 1)
    return;
  slot->holds = data + 1;
  Engine engine = engine_of(p->model->machine, part);
  double start = fmax(p->free_at[engine], slot->read);
  for (int i = 0; i < part->reads.count; i++)
    start = fmax(start, slot_of(p, part->reads.items[i].producer, tile)->written);
  double cycles = cost->fixed_cycles +
                  (share * (cost->cycles + (cost->channel_cycles * p->channel_wait[engine])));
  slot->written = p->free_at[engine] = start + (step ? 0 : cost->start_cycles) + (cycles * repeats);
  for (int i = 0; i < part->reads.count; i++) {
    int producer = part->reads.items[i].producer;
    Slot *source = slot_of(p, producer, tile);
    source->read = fmax(source->read, slot->written);
    // On VTA a requantize leaves its result in its source's buffer.
    const Part *origin = &p->model->parts.items[producer];
    if (origin->requantizes && origin->reads.count && p->model->machine->isa == ISA_VTA)
      slot_of(p, origin->reads.items[0].producer, tile)->read = slot->written;
  }
  p->steps++;
}

// As --loop-inject-virtual-threads orders them: the threads share each reduction's outer loop.
static void play_round(Player *p, int64_t first_tile) {
  const CostModel *model = p->model;
  int64_t end_tile = min_i64(first_tile + p->tiling->threads, p->grid.tiles);
  for (int first = 0, end; first < model->parts.count; first = end) {
    int64_t steps = model->costs[first].steps;
    for (end = first + 1; end < model->parts.count && model->costs[end].steps == steps; end++)
      if (steps > 1 && part_reduces(&model->parts.items[end - 1]))
        break;
    int64_t played = min_i64(steps, MOST_PLAYED_REDUCTION_STEPS);
    for (int64_t step = 0; step < played; step++)
      for (int64_t tile = first_tile; tile < end_tile; tile++)
        for (int i = first; i < end; i++)
          play_part(p, i, tile, step, (double)steps / (double)played);
  }
}

double model_cycles(Arena *arena, const CostModel *model, const Tiling *tiling) {
  Player p = {.model = model,
              .tiling = tiling,
              .grid = grid_of(model->parts, tiling),
              .slots = ARENA_NEW(arena, Slot, model->parts.count * tiling->threads),
              .shares = ARENA_NEW(arena, double, model->parts.count)};
  Totals totals = totals_of(model, tiling, &p.grid);
  // A transfer finds the channel taken about as often as the other direction uses it.
  p.channel_wait[ENGINE_LOAD] = totals.channel[ENGINE_STORE] / busiest(&totals);
  p.channel_wait[ENGINE_STORE] = totals.channel[ENGINE_LOAD] / busiest(&totals);
  for (int i = 0; i < model->parts.count; i++)
    p.shares[i] = reduction_share(model, tiling, i);
  for (int i = 0; i < model->parts.count; i++)
    if (part_is_preloaded(&model->parts.items[i], tiling))
      play_part(&p, i, 0, 0, 1);
  int64_t tile = 0;
  for (int round = 0;
       tile < p.grid.tiles && (p.steps < MOST_PLAYED_STEPS || round < LEAST_PLAYED_ROUNDS);
       round++, tile += tiling->threads)
    play_round(&p, tile);
  double cycles = p.free_at[ENGINE_STORE] * fmax(1, (double)p.grid.tiles / (double)tile);
  return fmax(cycles, totals.all_channel + (totals.ramp / 2)) +
         (TRAFFIC_WEIGHT * totals.all_channel);
}
