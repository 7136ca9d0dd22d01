// The size and the cost of each part's share of one tile.
#include "schedule/rules/npu/npu.h"

#include "dialects/npu/npu.h"
#include "support/integer.h"

#include <assert.h>
#include <math.h>
#include <string.h>

// What VTA's ALU needs for a requantize: add, shift, max and min.
enum { VTA_REQUANTIZE_OPS = 4, TYPICAL_INSTRUCTION_BYTES = 48 };

// How far an index moves within a tile. Never less than bounds inference will find.
typedef struct {
  int64_t width;
  unsigned follows;
  bool is_aligned;
} Reach;

typedef struct {
  const Part *part;
  const PartCost *cost;
  bool is_whole_reduction;
} Scope;

static Reach index_reach(const Scope *scope, Index index);

static Reach atom_reach(const Scope *scope, const Atom *atom) {
  Range range = atom_range(atom);
  Reach whole = {.width = range.high - range.low};
  for (int i = 0; atom->kind == ATOM_VARIABLE && i < scope->part->domain.axes.count; i++) {
    if (scope->part->axes[i] != atom)
      continue;
    int64_t size = scope->cost->sizes[i];
    // Bounds inference takes the last cut for a full one.
    if (i >= scope->part->domain.spatial_count && scope->is_whole_reduction)
      size = round_up(part_extent(scope->part, i), size);
    return (Reach){size - 1, scope->cost->follows[i], scope->cost->is_aligned[i]};
  }
  if (atom->kind == ATOM_VARIABLE)
    return whole;
  Reach operand = index_reach(scope, atom->operand);
  if (atom->kind == ATOM_MOD)
    return whole;
  if (!operand.width)
    return (Reach){.follows = operand.follows};
  bool divides = operand.is_aligned && (operand.width + 1) % atom->divisor == 0;
  int64_t width = divides ? operand.width / atom->divisor : ceil_div(operand.width, atom->divisor);
  return width < whole.width ? (Reach){width, operand.follows, divides} : whole;
}

static Reach index_reach(const Scope *scope, Index index) {
  Reach sum = {0};
  for (int i = 0; i < index.count; i++) {
    int64_t coefficient = index.terms[i].coefficient;
    Reach term = atom_reach(scope, index.terms[i].atom);
    sum.width += term.width * (coefficient < 0 ? -coefficient : coefficient);
    sum.follows |= term.follows;
    sum.is_aligned = term.is_aligned && index.count == 1 && coefficient == 1 && !index.constant;
  }
  return sum;
}

static bool is_axis(const Part *part, int axis, Index index) {
  return !index.constant &&
         (!index.count || (index.count == 1 && index_coefficient(index, part->axes[axis]) == 1));
}

// The producer computes what its readers reach. Reads at unlike positions take the whole axis.
static void spread_to_producer(const CostModel *model, const Tiling *tiling, int reader,
                               PartRead read) {
  const Part *producer = &model->parts.items[read.producer];
  PartCost *cost = &model->costs[read.producer];
  Scope scope = {&model->parts.items[reader], &model->costs[reader],
                 !part_is_in_reduction(model->parts, read.producer, tiling)};
  for (int d = 0; d < read.indices.count; d++) {
    Reach reach = index_reach(&scope, read.indices.items[d]);
    bool is_unlike =
        cost->sizes[d] &&
        (cost->sizes[d] != reach.width + 1 || cost->follows[d] != reach.follows ||
         (producer->reader == reader && !is_axis(scope.part, d, read.indices.items[d])));
    if (is_unlike || reach.width + 1 >= part_extent(producer, d) ||
        part_is_preloaded(producer, tiling))
      reach = (Reach){part_extent(producer, d) - 1, 0, true};
    cost->sizes[d] = reach.width + 1;
    cost->follows[d] = reach.follows;
    cost->is_aligned[d] = reach.is_aligned;
  }
}

static double product(const int64_t *sizes, int first, int end) {
  double total = 1;
  for (int i = first; i < end; i++)
    total *= (double)sizes[i];
  return total;
}

static void measure_dma(const Machine *machine, const Part *part, PartCost *cost) {
  const Shape *dram = &part->dram_shape;
  int64_t run = part->element_bytes, pitch = run, burst = machine->dram.burst_bytes;
  double runs = 1, instructions = 1;
  int loops = 0, most_loops = machine->isa == ISA_VTA ? 1 : MAX_DMA_LOOPS;
  bool in_run = true, joins = true, is_aligned = true;
  for (int d = dram->rank - 1; d >= 0; pitch *= dram->dims[d--]) {
    int64_t size = min_i64(cost->sizes[d], dram->dims[d]);
    bool is_padded = part_extent(part, d) != dram->dims[d];
    // A padded axis is a loop of its own, which the next cannot join.
    bool follows_run = in_run;
    if (in_run)
      run *= size;
    else
      runs *= (double)size;
    if (size < dram->dims[d] || (!follows_run && size > 1))
      is_aligned &= (follows_run ? run : pitch) % burst == 0 && !is_padded;
    in_run &= size == dram->dims[d];
    if (cost->sizes[d] > 1 && !joins)
      loops++;
    if (loops > most_loops)
      instructions *= (double)size;
    if (cost->sizes[d] > 1 || dram->dims[d] > 1)
      joins = (joins || cost->sizes[d] > 1) && size == dram->dims[d] && !is_padded;
  }
  double read = runs * (double)run, waste = (double)max_i64(burst - machine->matrix.size, 0);
  double padding = (product(cost->sizes, 0, dram->rank) * (double)part->element_bytes) - read;
  cost->instructions = instructions;
  cost->channel_cycles =
      (is_aligned && run % burst == 0 ? read : read + (fmax(runs, instructions) * waste)) /
      (double)machine->dram.bytes_per_cycle;
  cost->fixed_cycles = instructions * (double)machine->dram.latency_cycles;
  cost->cycles = cost->channel_cycles + (padding / (double)machine->dma.pad_bytes_per_cycle);
}

static void measure_matrix(const Machine *machine, const Part *part, PartCost *cost) {
  int spatial = part->domain.spatial_count, row = spatial - 2;
  assert(spatial > 0 && spatial <= MAX_RANK);
  double size = (double)machine->matrix.size;
  cost->cycles = product(cost->sizes, 0, part->domain.axes.count) / (size * size);
  while (row > 0 && cost->sizes[row] == 1)
    row--;
  if (row >= 0)
    cost->cycles *=
        (double)ceil_div(cost->sizes[row], machine->matrix.rows) / (double)cost->sizes[row];
  cost->fixed_cycles = (double)machine->matrix.fill_cycles;
  if (machine->isa == ISA_VTA)
    cost->start_cycles = cost->fixed_cycles + (product(cost->sizes, 0, spatial) / size);
}

static void measure_vector(const Machine *machine, const Part *part, PartCost *cost) {
  int spatial = part->domain.spatial_count;
  assert(spatial > 0 && spatial <= MAX_RANK);
  bool is_vta = machine->isa == ISA_VTA;
  double pass = product(cost->sizes, 0, spatial - 1) *
                (double)(ceil_div(cost->sizes[spatial - 1], machine->vector.lanes) *
                         machine->vector.cycles_per_op);
  cost->instructions = is_vta && part->requantizes ? VTA_REQUANTIZE_OPS : part->vector_ops;
  cost->cycles = cost->instructions * pass * product(cost->sizes, spatial, part->domain.axes.count);
  cost->fixed_cycles = cost->instructions * (double)machine->vector.fill_cycles;
  if (part_reduces(part))
    cost->start_cycles = pass + (double)machine->vector.fill_cycles;
}

static void add_bytes(const Machine *machine, int64_t *bytes, Memory memory, double amount) {
  int64_t capped = (int64_t)fmin(amount, 2.0 * MAX_SRAM_BYTES);
  bytes[memory] += round_up(capped, npu_granule(machine, memory));
}

static void measure_bytes(CostModel *model, const Tiling *tiling, int position) {
  const Machine *machine = model->machine;
  const Part *part = &model->parts.items[position];
  int64_t *bytes = part_is_preloaded(part, tiling) ? model->shared_bytes : model->thread_bytes;
  double elements = product(model->costs[position].sizes, 0, part->domain.spatial_count);
  if (machine->isa != ISA_VTA || part->memory != MEMORY_ACCUMULATOR) {
    add_bytes(machine, bytes, part->memory, elements * (double)part->element_bytes);
    return;
  }
  // VTA's accumulators are all wide, a requantize works in place, and bytes reach them through the
  // activations and an identity matrix.
  if (!part->requantizes)
    add_bytes(machine, bytes, MEMORY_ACCUMULATOR, elements * 4);
  if (part->kind == PART_LOAD && part->element_bytes == 1) {
    add_bytes(machine, bytes, MEMORY_ACTIVATION, elements);
    model->shared_bytes[MEMORY_WEIGHT] = npu_granule(machine, MEMORY_WEIGHT);
  }
}

static void measure_part(CostModel *model, const Tiling *tiling, int position) {
  const Machine *machine = model->machine;
  const Part *part = &model->parts.items[position];
  PartCost *cost = &model->costs[position];
  int spatial = part->domain.spatial_count;
  cost->steps = 1;
  cost->instructions = 1;
  for (int d = 0; d < spatial; d++)
    cost->moved_by |= cost->follows[d];
  if (part_reduces(part)) {
    const Cut *cut = part_cut(part, tiling->cut);
    cost->steps = cut->steps;
    for (int i = spatial; i < part->domain.axes.count; i++) {
      cost->sizes[i] = cut->sizes[i - spatial];
      cost->is_aligned[i] = true;
    }
  } else if (part_is_in_reduction(model->parts, position, tiling)) {
    cost->steps = model->costs[part->reader].steps;
  }
  if (part->kind == PART_MATRIX)
    measure_matrix(machine, part, cost);
  else if (part->kind == PART_VECTOR)
    measure_vector(machine, part, cost);
  else
    measure_dma(machine, part, cost);
  cost->channel_cycles +=
      cost->instructions * TYPICAL_INSTRUCTION_BYTES / (double)machine->dram.bytes_per_cycle;
  if (part->kind != PART_STORE)
    measure_bytes(model, tiling, position);
}

void model_measure(CostModel *model, const Tiling *tiling) {
  int last = model->parts.count - 1;
  const Part *store = &model->parts.items[last];
  memset(model->costs, 0, (size_t)model->parts.count * sizeof *model->costs);
  memset(model->thread_bytes, 0, sizeof model->thread_bytes);
  memset(model->shared_bytes, 0, sizeof model->shared_bytes);
  for (int d = 0; d < store->domain.spatial_count; d++) {
    model->costs[last].sizes[d] = tiling->sizes[d];
    model->costs[last].follows[d] = tiling->sizes[d] < part_extent(store, d) ? 1U << d : 0;
    model->costs[last].is_aligned[d] = true;
  }
  for (int i = last; i >= 0; i--) {
    measure_part(model, tiling, i);
    for (int k = 0; k < model->parts.items[i].reads.count; k++)
      spread_to_producer(model, tiling, i, model->parts.items[i].reads.items[k]);
  }
}

Memory model_overflow(const CostModel *model, int threads) {
  int memory = MEMORY_ACTIVATION;
  while (memory < MEMORY_COUNT &&
         model->shared_bytes[memory] + (threads * model->thread_bytes[memory]) <=
             model->machine->sram_bytes[memory])
    memory++;
  return (Memory)memory;
}
