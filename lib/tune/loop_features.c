#include "tune/loop_features.h"

#include "dialects/loop/requests.h"
#include "ir/function.h"
#include "tune/footprints.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
  DESCRIBED_STAGES = 2,  // the largest
  DESCRIBED_BUFFERS = 3, // of each of those
  DECISION_SLOTS = 32,
  GPU_SECTOR_BYTES = 32,
};

// Rough figures that only weigh the terms of an estimate, which the model is free to ignore.
#define L2_BYTES_PER_CYCLE 32.0
#define MEMORY_BYTES_PER_CYCLE 8.0
#define CYCLES_PER_PARALLEL_TASK 50.0

typedef struct {
  Arena *arena;
  const Target *target;
  double threads;
  StageNests nests;
  double work; // the points of the largest stage
  double vector_bytes, registers, line_bytes;
  Map working_sets; // loop -> the bytes that one iteration touches
  Features features;
  int count;
} Extractor;

static void put(Extractor *x, double value) {
  assert(x->count < FEATURE_COUNT);
  x->features.values[x->count++] = isfinite(value) ? (float)fmin(fmax(value, -1e30), 1e30) : 0;
}

static void put_work(Extractor *x, double amount) { put(x, amount / x->work); }

static double extent_of_kinds(const StageNest *nest, LoopKind first, LoopKind last) {
  double product = 1;
  for (int i = 0; i < nest->loops.count; i++)
    if (nest->loops.items[i].kind >= first && nest->loops.items[i].kind <= last)
      product *= nest->loops.items[i].extent;
  return product;
}

static double extent_of_kind(const StageNest *nest, LoopKind kind) {
  return extent_of_kinds(nest, kind, kind);
}

// The innermost loop of the kind, or -1.
static int innermost(const StageNest *nest, LoopKind kind) {
  int at = nest->loops.count - 1;
  while (at >= 0 && nest->loops.items[at].kind != kind)
    at--;
  return at;
}

static double stride_along(const Footprint *footprint, int loop) {
  return loop < 0 ? -1 : footprint->strides[loop];
}

// The share of `workers` that have something to do, over all rounds.
static double balance(double tasks, double workers) {
  return tasks / (ceil(tasks / workers) * workers);
}

//===--- Registers ---===//

// The straight-line code at the heart of a nest: its unrolled, vectorized and tensorized loops.
typedef struct {
  int level;
  double lanes;        // of a register
  double instructions; // of each operation of the formula
  double accumulators, loads, gathers, registers;
  double steps;  // of the reduction, for which the accumulators stay in registers
  double cycles; // of one pass
} Block;

static Block block_of(const Extractor *x, const StageNest *nest) {
  Block block = {.level = nest->loops.count, .steps = 1};
  for (; block.level; block.level--) {
    const NestLoop *loop = &nest->loops.items[block.level - 1];
    if (loop->kind != LOOP_UNROLLED && loop->kind != LOOP_VECTORIZED && !loop->is_tensorized)
      break;
  }
  const Footprint *written = &nest->footprints.items[0];
  int vector_loop = innermost(nest, LOOP_VECTORIZED);
  if (vector_loop < 0 && block.level < nest->loops.count &&
      nest->loops.items[nest->loops.count - 1].is_tensorized)
    for (int i = block.level; i < nest->loops.count; i++)
      vector_loop = written->moves[i] ? i : vector_loop;
  double width = vector_loop < 0 ? 1 : nest->loops.items[vector_loop].extent;
  block.lanes = width / ceil(width * written->element_bytes / x->vector_bytes);
  block.instructions = nest_iterations(nest) / nest->passes[block.level] / block.lanes;
  block.accumulators = written->elements[block.level] / block.lanes;
  double fewest = 0;
  for (int i = 1; i < nest->footprints.count; i++) {
    const Footprint *read = &nest->footprints.items[i];
    double stride = stride_along(read, vector_loop), elements = read->elements[block.level];
    double loads = stride == 1 ? elements / block.lanes : elements;
    block.loads += loads;
    block.gathers += stride > 1 ? elements : 0;
    fewest = i == 1 ? loads : fmin(fewest, loads);
  }
  for (int i = block.level - 1; i >= 0 && !written->moves[i]; i--)
    block.steps *= nest->loops.items[i].extent;
  // One operand of an outer product is held, while the other passes through.
  block.registers = block.steps > 1 ? block.accumulators + fewest + 1 : 1;
  double spills = 2 * fmax(0, block.registers - x->registers);
  double arithmetic = block.instructions * fmax(1, nest->operations - 1) /
                      fmax(1, (double)x->target->vector.fma_units);
  double memory = (block.loads + spills) / fmax(1, (double)x->target->vector.loads_per_cycle);
  double chain = block.instructions / block.accumulators * (double)x->target->vector.fma_latency;
  block.cycles = fmax(fmax(arithmetic, memory), block.steps > 1 ? chain : 1) +
                 (block.accumulators / block.steps);
  return block;
}

//===--- Caches ---===//

static double line_bytes_at(const Extractor *x, const Footprint *footprint, int level) {
  double run = footprint->runs[level];
  return footprint->elements[level] / run * ceil(run * footprint->element_bytes / x->line_bytes) *
         x->line_bytes;
}

// The bytes of all the buffers that one iteration of the nest's loop touches, in any stage.
static double working_set(Extractor *x, const StageNest *nest, int loop) {
  MlirOperation op = nest->loops.items[loop].op;
  double *sum = map_get(&x->working_sets, op.ptr);
  if (sum)
    return *sum;
  sum = ARENA_NEW(x->arena, double, 1);
  Map counted = {0};
  for (int i = 0; i < x->nests.count; i++) {
    const StageNest *other = &x->nests.items[i];
    if (loop >= other->loops.count || !op_same(other->loops.items[loop].op, op))
      continue;
    for (int j = 0; j < other->footprints.count; j++) {
      const Footprint *footprint = &other->footprints.items[j];
      if (!map_get(&counted, footprint->buffer.ptr))
        *sum += line_bytes_at(x, footprint, loop + 1);
      map_put(x->arena, &counted, footprint->buffer.ptr, sum);
    }
  }
  map_put(x->arena, &x->working_sets, op.ptr, sum);
  return *sum;
}

// The bytes that enter a cache for this buffer. A loop whose iteration fits loads nothing twice.
static double traffic(Extractor *x, const StageNest *nest, const Footprint *footprint,
                      int64_t capacity) {
  int level = nest->loops.count;
  while (level && working_set(x, nest, level - 1) <= (double)capacity)
    level--;
  if (footprint->home > level)
    return 0;
  return line_bytes_at(x, footprint, level) * nest->passes[level];
}

static double nest_traffic(Extractor *x, const StageNest *nest, int64_t capacity) {
  double sum = 0;
  for (int i = 0; i < nest->footprints.count; i++)
    sum += traffic(x, nest, &nest->footprints.items[i], capacity);
  return sum;
}

//===--- One stage ---===//

static void describe_buffer(Extractor *x, const StageNest *nest, const Footprint *footprint,
                            const Block *block) {
  int still = block->level - 1;
  while (still >= 0 && footprint->moves[still])
    still--;
  LoopKind across = x->target->gpu ? LOOP_THREAD_X : LOOP_VECTORIZED;
  put(x, stride_along(footprint, innermost(nest, across)));
  put(x, stride_along(footprint, block->level - 1) * footprint->element_bytes);
  put(x, footprint->elements[block->level]);
  put(x, footprint->home ? footprint->elements[0] * footprint->element_bytes : 0);
  // How often the innermost loop that reuses it does so, and what passes between two uses.
  put(x, still < 0 ? 1 : nest->loops.items[still].extent);
  put(x, still < 0 ? 0 : working_set(x, nest, still) / (double)x->target->cache.l1_bytes);
  put_work(x, traffic(x, nest, footprint, x->target->cache.l1_bytes));
  put_work(x, traffic(x, nest, footprint, x->target->cache.l2_bytes));
}

static void describe_stage(Extractor *x, const StageNest *nest) {
  Block block = block_of(x, nest);
  double tasks = extent_of_kind(nest, LOOP_PARALLEL);
  put(x, nest_iterations(nest) / nest->points);
  put(x, nest->guards);
  put(x, nest->loops.count);
  put(x, block.level ? nest->loops.items[block.level - 1].extent : 1);
  put(x, extent_of_kind(nest, LOOP_VECTORIZED));
  put(x, extent_of_kind(nest, LOOP_UNROLLED));
  put(x, block.lanes * nest->footprints.items[0].element_bytes / x->vector_bytes);
  put(x, block.instructions * nest->operations);
  put(x, block.accumulators);
  put(x, block.registers / x->registers);
  put(x, block.loads / block.instructions);
  put(x, block.gathers / block.instructions);
  put(x, block.steps);
  put_work(x, block.cycles * nest->passes[block.level]);
  put(x, tasks / x->threads);
  put(x, balance(tasks, x->threads));
  put(x, nest_iterations(nest) / tasks);
  put(x, nest_iterations(nest) / nest->passes[nest->own_level]);
  for (int i = 0; i < DESCRIBED_BUFFERS && i < nest->footprints.count; i++)
    describe_buffer(x, nest, &nest->footprints.items[i], &block);
}

enum { STAGE_FEATURES = 18 + (8 * DESCRIBED_BUFFERS) };

// The size of a stage's formula hardly depends on the schedule, so each keeps its place.
static void describe_largest_stages(Extractor *x) {
  bool *is_described = ARENA_NEW(x->arena, bool, x->nests.count);
  for (int place = 0; place < DESCRIBED_STAGES; place++) {
    int largest = -1, end = x->count + STAGE_FEATURES;
    double most = 0;
    for (int i = 0; i < x->nests.count; i++) {
      double size = x->nests.items[i].points * (1 + x->nests.items[i].operations);
      if (!is_described[i] && size > most)
        largest = i, most = size;
    }
    if (largest >= 0) {
      is_described[largest] = true;
      describe_stage(x, &x->nests.items[largest]);
    }
    assert(x->count <= end);
    x->count = end;
  }
}

//===--- The whole kernel ---===//

// The bytes that are allocated in a scope at once, with a copy for each virtual thread.
static double scope_bytes(const Extractor *x, const char *scope) {
  double sum = 0;
  Map counted = {0};
  for (int i = 0; i < x->nests.count; i++) {
    const StageNest *nest = &x->nests.items[i];
    const Footprint *written = &nest->footprints.items[0];
    MlirOperation owner = value_owner(written->buffer);
    if (strcmp(written->scope, scope) != 0 || !op_is(owner, "loop.alloc") ||
        map_get(&counted, owner.ptr))
      continue;
    map_put(x->arena, &counted, owner.ptr, (void *)nest);
    double copies = alloc_is_double_buffered(owner) ? 2 : 1;
    for (int l = 0; l < written->home; l++)
      if (nest->loops.items[l].kind == LOOP_VTHREAD && strcmp(scope, "shared") != 0)
        copies *= nest->loops.items[l].extent;
    sum += copies * written->elements[0] * written->element_bytes;
  }
  return sum;
}

enum { CPU_FEATURES = 11 };

static void describe_cpu(Extractor *x) {
  double cycles = 0, into_l1 = 0, into_l2 = 0, elapsed = 0, code = 0, tasks = 0, scalar = 0;
  double branches = 0, regions = 0;
  for (int i = 0; i < x->nests.count; i++) {
    const StageNest *nest = &x->nests.items[i];
    Block block = block_of(x, nest);
    double own = block.cycles * nest->passes[block.level];
    double l1 = nest_traffic(x, nest, x->target->cache.l1_bytes);
    double l2 = nest_traffic(x, nest, x->target->cache.l2_bytes);
    double parallel = extent_of_kind(nest, LOOP_PARALLEL);
    cycles += own, into_l1 += l1, into_l2 += l2;
    elapsed += (own + (l1 / L2_BYTES_PER_CYCLE) + (l2 / MEMORY_BYTES_PER_CYCLE) +
                (parallel * CYCLES_PER_PARALLEL_TASK)) /
               (x->threads * balance(parallel, x->threads));
    code += block.instructions * (1 + nest->operations) * (1 + nest->guards);
    tasks = fmax(tasks, parallel);
    scalar += block.lanes > 1 ? 0 : nest_iterations(nest);
    branches += nest->passes[block.level];
    regions += !i || !nest->loops.count || !nest[-1].loops.count ||
               !op_same(nest->loops.items[0].op, nest[-1].loops.items[0].op);
  }
  const double amounts[] = {elapsed, cycles, into_l1, into_l2, scalar, branches};
  for (int i = 0; i < COUNT_OF(amounts); i++)
    put_work(x, amounts[i]);
  put(x, code);
  put(x, tasks / x->threads);
  put(x, regions);
  put(x, scope_bytes(x, "") / (double)x->target->cache.l2_bytes);
  put(x, scope_bytes(x, "local") / (double)x->target->cache.l1_bytes);
}

// What one of an NPU's engines has to do.
typedef struct {
  double instructions, amount, cycles;
  double longest; // the cycles of one instruction, which nothing overlaps at the start or the end
} Engine;

static void engine_add(Engine *engine, double instructions, double amount, double cycles) {
  engine->instructions += instructions;
  engine->amount += amount;
  engine->cycles += cycles;
  engine->longest = fmax(engine->longest, cycles / instructions);
}

static void add_transfer(const Machine *machine, const StageNest *nest, const Footprint *dram,
                         Engine *engine) {
  // A load is dropped while the buffer still holds its data.
  double repeats = 1;
  for (int l = nest->own_level - 1; l >= 0 && !dram->is_written; l--) {
    if (nest->loops.items[l].kind == LOOP_VTHREAD)
      continue;
    if (dram->moves[l])
      break;
    repeats *= nest->loops.items[l].extent;
  }
  int level = nest->own_level;
  double count = nest->passes[level] / repeats, burst = (double)machine->dram.burst_bytes;
  double run = dram->runs[level] * dram->element_bytes;
  double bytes = count * dram->elements[level] / dram->runs[level] * ceil(run / burst) * burst;
  engine_add(engine, count, bytes,
             (bytes / (double)machine->dram.bytes_per_cycle) +
                 (count * (double)machine->dram.latency_cycles));
}

static void describe_npu(Extractor *x) {
  const Machine *machine = x->target->npu;
  enum { LOAD, STORE, MATRIX, VECTOR, ENGINES };
  Engine engines[ENGINES] = {0};
  double threads = 1, size = (double)machine->matrix.size;
  for (int i = 0; i < x->nests.count; i++) {
    const StageNest *nest = &x->nests.items[i];
    const Footprint *written = &nest->footprints.items[0];
    const Footprint *read = &nest->footprints.items[nest->footprints.count - 1];
    double count = nest->passes[nest->own_level], points = nest_iterations(nest);
    threads = fmax(threads, extent_of_kind(nest, LOOP_VTHREAD));
    if (!*written->scope)
      add_transfer(machine, nest, written, &engines[STORE]);
    else if (!*read->scope && !nest->operations)
      add_transfer(machine, nest, read, &engines[LOAD]);
    else if (nest->loops.count && nest->loops.items[nest->loops.count - 1].is_tensorized)
      engine_add(&engines[MATRIX], count, points,
                 (points / size / size) + (count * (double)machine->matrix.fill_cycles));
    else
      engine_add(&engines[VECTOR], count, points,
                 fmax(1, nest->operations) * ((points * (double)machine->vector.cycles_per_op /
                                               (double)machine->vector.lanes) +
                                              (count * (double)machine->vector.fill_cycles)));
  }
  double busiest = 0, sum = 0, exposed = 0;
  for (int i = 0; i < ENGINES; i++) {
    put(x, engines[i].instructions);
    put_work(x, engines[i].amount);
    put_work(x, engines[i].cycles);
    put_work(x, engines[i].longest);
    busiest = fmax(busiest, engines[i].cycles);
    sum += engines[i].cycles;
    exposed += engines[i].longest;
  }
  put(x, threads);
  put_work(x, busiest);
  put_work(x, exposed);
  put_work(x, fmax(busiest, sum / threads) + exposed);
  double fullest = 0;
  for (Memory memory = MEMORY_ACTIVATION; memory <= MEMORY_ACCUMULATOR; memory++) {
    double share = scope_bytes(x, memory_name(memory)) / (double)machine->sram_bytes[memory];
    put(x, share);
    fullest = fmax(fullest, share);
  }
  put(x, fullest);
}

// The accesses that all threads make, when each keeps what its straight-line code uses again.
static double thread_accesses(const StageNest *nest, const Footprint *footprint, int level) {
  return footprint->elements[level] * nest->passes[level];
}

static void describe_gpu(Extractor *x) {
  const Gpu *gpu = x->target->gpu;
  double blocks = 1, threads = 1, virtual_threads = 1, global = 0, scattered = 0, shared = 0;
  double conflicts = 0, barriers = 0, serial = 0, code = 0;
  for (int i = 0; i < x->nests.count; i++) {
    const StageNest *nest = &x->nests.items[i];
    double own_blocks = extent_of_kinds(nest, LOOP_BLOCK_X, LOOP_BLOCK_Z);
    double own_threads = extent_of_kinds(nest, LOOP_THREAD_X, LOOP_THREAD_Z);
    Block block = block_of(x, nest);
    blocks = fmax(blocks, own_blocks);
    threads = fmax(threads, own_threads);
    virtual_threads = fmax(virtual_threads, extent_of_kind(nest, LOOP_VTHREAD));
    serial += nest_iterations(nest) / own_blocks / own_threads;
    code += block.instructions * (1 + nest->operations);
    for (int j = 0; j < nest->footprints.count; j++) {
      const Footprint *footprint = &nest->footprints.items[j];
      double accesses = thread_accesses(nest, footprint, block.level);
      double step = stride_along(footprint, innermost(nest, LOOP_THREAD_X));
      double step_bytes = fabs(step) * footprint->element_bytes;
      double own_bytes = footprint->runs[block.level] * footprint->element_bytes;
      if (!*footprint->scope) {
        global += accesses * footprint->element_bytes;
        scattered += step_bytes > own_bytes ? accesses * fmin(step_bytes, GPU_SECTOR_BYTES) : 0;
      } else if (strcmp(footprint->scope, "shared") == 0) {
        shared += accesses;
        conflicts +=
            step > 0 && fmod(step_bytes, 4 * (double)gpu->memory.banks) == 0 ? accesses : 0;
        barriers += footprint->is_written ? nest->passes[footprint->home] / own_blocks : 0;
      }
    }
  }
  put(x, blocks / (double)gpu->units);
  put(x, balance(blocks, (double)gpu->units));
  put(x, threads);
  put(x, balance(threads, (double)gpu->warp_size));
  put(x, blocks * threads / (double)gpu->units);
  put(x, virtual_threads);
  put(x, scope_bytes(x, "shared") / (double)gpu->memory.shared_bytes);
  put(x, scope_bytes(x, "local") / 4 / x->registers);
  put(x, scope_bytes(x, "fragment") / 4 / x->registers);
  put(x, barriers);
  put(x, serial);
  put(x, code);
  const double amounts[] = {global, scattered, shared, conflicts};
  for (int i = 0; i < COUNT_OF(amounts); i++)
    put_work(x, amounts[i]);
}

// What late passes will do, which the loops do not show yet.
static void describe_requests(Extractor *x, MlirOperation kernel) {
  double prefetches = 0, distance = 0, double_buffers = 0, alignments = 0;
  OpList ops = op_collect(x->arena, kernel, NULL);
  for (int i = 0; i < ops.count; i++) {
    if (op_is(ops.items[i], "loop.alloc")) {
      double_buffers += alloc_is_double_buffered(ops.items[i]);
      alignments += alloc_alignments(x->arena, ops.items[i]).count;
    } else if (op_is(ops.items[i], "loop.for")) {
      PrefetchList list = loop_prefetches(x->arena, ops.items[i]);
      prefetches += list.count;
      distance += list.count ? (double)list.items[0].distance : 0;
    }
  }
  put(x, prefetches);
  put(x, distance);
  put(x, double_buffers);
  put(x, alignments);
  put(x, x->nests.count);
}

// The rules' own choices are informed guesses, so the distance from them says much.
static void describe_decisions(Extractor *x, SamplingPoints points) {
  double slots[DECISION_SLOTS] = {0}, changed = 0, distance = 0;
  for (int i = 0; i < points.count; i++) {
    const SamplingPoint *point = &points.items[i];
    double step = asinh((double)point->chosen) - asinh((double)point->values.items[0]);
    slots[hash_bytes(point->name, strlen(point->name)) % DECISION_SLOTS] += step;
    changed += step != 0;
    distance += fabs(step);
  }
  put(x, changed);
  put(x, distance);
  for (int i = 0; i < DECISION_SLOTS; i++)
    put(x, slots[i]);
}

Features schedule_features(Arena *arena, MlirOperation scheduled, SamplingPoints points,
                           const Target *target, int64_t threads) {
  const Gpu *gpu = target->gpu;
  Extractor x = {
      .arena = arena,
      .target = target,
      .threads = fmax(1, (double)threads),
      .nests = stage_nests(arena, scheduled),
      .work = 1,
      .vector_bytes = fmax(1, (double)(gpu ? gpu->memory.vector_bytes : target->vector.bytes)),
      .registers = fmax(1, (double)(gpu ? gpu->registers_per_thread : target->vector.registers)),
      .line_bytes = fmax(1, (double)target->cache.line_bytes)};
  for (int i = 0; i < x.nests.count; i++)
    x.work = fmax(x.work, x.nests.items[i].points);
  describe_decisions(&x, points);
  describe_requests(&x, scheduled);
  describe_largest_stages(&x);
  // A model for an NPU has kernels on the host too, so those have columns of their own.
  int device_start = x.count + CPU_FEATURES;
  const char *device = op_string(scheduled, DEVICE_ATTRIBUTE);
  if (gpu) {
    x.count = device_start;
    describe_gpu(&x);
  } else if (target->npu && device && strcmp(device, "npu") == 0) {
    x.count = device_start;
    describe_npu(&x);
  } else {
    describe_cpu(&x);
    assert(x.count == device_start);
  }
  return x.features;
}
