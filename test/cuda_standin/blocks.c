// Runs a launch: one block after another, and in a block one warp after another up to each barrier.
#include "machine.h"

#include "support/integer.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void fault(const Instruction *in, Warp *warp, int lane, Status status, const char *format, ...) {
  Block *block = warp->block;
  char what[MESSAGE_BYTES / 2];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  snprintf(block->error, MESSAGE_BYTES, "%s, line %d, block (%u, %u, %u), thread %d: %s",
           block->launch->kernel->name, in->line, block->id[0], block->id[1], block->id[2],
           warp->first_thread + lane, what);
  block->status = status;
  longjmp(block->on_fault, 1);
}

static uint32_t lanes_at(const Warp *warp, uint32_t among, int position) {
  uint32_t found = 0;
  FOR_EACH_LANE (lane, among) {
    found |= (uint32_t)(warp->positions[lane] == position) << lane;
  }
  return found;
}

static int earliest(const Warp *warp, uint32_t among) {
  int position = INT_MAX;
  FOR_EACH_LANE (lane, among) {
    position = min_i64(position, warp->positions[lane]);
  }
  return position;
}

static void place(Warp *warp, uint32_t mask, int position) {
  FOR_EACH_LANE (lane, mask) {
    warp->positions[lane] = position;
  }
}

static uint32_t guarded(const Instruction *in, const Warp *warp, uint32_t mask) {
  if (!in->guard)
    return mask;
  uint32_t holds = 0;
  for (int lane = 0; lane < WARP_SIZE; lane++)
    holds |= (uint32_t)(warp->registers[in->guard][lane] & 1) << lane;
  return mask & (in->negated ? ~holds : holds);
}

static void compute(const Instruction *in, Lanes *registers, uint32_t mask) {
  const int *operands = in->operands;
  uint64_t *result = registers[operands[0]];
  Lanes all;
  in->compute(in, mask == ALL_LANES ? result : all, registers[operands[1]], registers[operands[2]],
              registers[operands[3]]);
  if (mask != ALL_LANES)
    FOR_EACH_LANE (lane, mask) {
      result[lane] = all[lane];
    }
}

// Runs the lanes that are furthest behind, until they part, wait, return or catch up with others.
static void advance(Warp *warp) {
  const Instruction *code = warp->block->launch->kernel->code.items;
  int position = earliest(warp, warp->running);
  uint32_t group = lanes_at(warp, warp->running, position);
  int others = earliest(warp, warp->running & ~group);
  while (position < others) {
    const Instruction *in = &code[position++];
    uint32_t mask = guarded(in, warp, group);
    if (!mask)
      continue;
    if (in->action == COMPUTE) {
      compute(in, warp->registers, mask);
    } else if (in->action == EXECUTE || (in->action == COLLECTIVE && mask == warp->present)) {
      in->execute(in, warp, mask);
    } else if (in->action == BRANCH && mask == group) {
      position = (int)in->offset;
    } else {
      place(warp, mask, in->action == BRANCH ? (int)in->offset : position - 1);
      group &= ~mask;
      if (in->action != BRANCH)
        warp->running &= ~mask;
      if (in->action == COLLECTIVE || in->action == BARRIER)
        warp->waiting |= mask;
      break;
    }
  }
  place(warp, group, position);
}

// Leaves each lane at a barrier, or returned.
static void run_warp(Warp *warp) {
  const Instruction *code = warp->block->launch->kernel->code.items;
  while (warp->running) {
    while (warp->running)
      advance(warp);
    FOR_EACH_LANE (lane, warp->waiting) {
      int position = warp->positions[lane];
      if (code[position].action != COLLECTIVE)
        continue;
      warp->running = lanes_at(warp, warp->waiting, position);
      warp->waiting &= ~warp->running;
      code[position].execute(&code[position], warp, warp->running);
      place(warp, warp->running, position + 1);
      break;
    }
  }
}

// False once all threads have returned.
static bool pass_barrier(Block *block, Warp *warps, int count) {
  int position = INT_MAX;
  for (int i = 0; i < count; i++)
    position = min_i64(position, earliest(&warps[i], warps[i].waiting));
  if (position == INT_MAX)
    return false;
  for (Warp *warp = warps; warp < warps + count; warp++) {
    uint32_t absent = warp->present & ~lanes_at(warp, warp->waiting, position);
    if (absent)
      fault(&block->launch->kernel->code.items[position], warp, __builtin_ctz(absent),
            CUDA_ERROR_LAUNCH_FAILED, "divergent: does not reach the barrier at which others wait");
    warp->running = warp->present;
    warp->waiting = 0;
    place(warp, warp->present, position + 1);
  }
  block->barriers++;
  return true;
}

static void broadcast(Warp *warp, int index, uint64_t value) {
  for (int lane = 0; lane < WARP_SIZE; lane++)
    warp->registers[index][lane] = value;
}

static int thread_count(const Launch *launch) {
  return (int)(launch->threads[0] * launch->threads[1] * launch->threads[2]);
}

static void run_block(Block *block, Warp *warps, int count) {
  memset(block->shared, POISON, block->shared_bytes);
  memset(block->local, POISON,
         (size_t)thread_count(block->launch) * block->launch->kernel->local_bytes);
  block->barriers++;
  for (Warp *warp = warps; warp < warps + count; warp++) {
    warp->running = warp->present;
    place(warp, warp->present, 0);
    for (int axis = 0; axis < 3; axis++)
      broadcast(warp, BLOCK_ID + axis, block->id[axis]);
  }
  do {
    for (int i = 0; i < count; i++)
      run_warp(&warps[i]);
  } while (pass_barrier(block, warps, count));
}

// Blocks run in no promised order. The last goes first, which shows one that relies on another.
static void run_grid(Block *block, Warp *warps, int count) {
  const uint32_t *blocks = block->launch->blocks;
  if (setjmp(block->on_fault))
    return;
  for (block->id[2] = blocks[2]; block->id[2]--;)
    for (block->id[1] = blocks[1]; block->id[1]--;)
      for (block->id[0] = blocks[0]; block->id[0]--;)
        run_block(block, warps, count);
}

static void prepare_warp(Warp *warp, Arena *arena) {
  const Launch *launch = warp->block->launch;
  const Kernel *kernel = launch->kernel;
  warp->registers = ARENA_NEW(arena, Lanes, kernel->registers);
  memset(warp->registers, POISON, kernel->registers * sizeof(Lanes));
  for (int i = 0; i < kernel->constants.count; i++)
    broadcast(warp, kernel->constants.items[i].index, kernel->constants.items[i].value);
  broadcast(warp, ZERO, 0);
  broadcast(warp, DYNAMIC_SHARED, SHARED_START + warp->block->shared_bytes - launch->shared_bytes);
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    uint32_t thread = warp->first_thread + lane;
    warp->present |= (uint32_t)((int)thread < thread_count(launch)) << lane;
    warp->registers[LANE_ID][lane] = lane;
    for (int axis = 0; axis < 3; axis++) {
      warp->registers[THREAD_ID + axis][lane] = thread % launch->threads[axis];
      warp->registers[THREAD_COUNT + axis][lane] = launch->threads[axis];
      warp->registers[BLOCK_COUNT + axis][lane] = launch->blocks[axis];
      thread /= launch->threads[axis];
    }
  }
}

Status launch_run(const Launch *launch, AddressSpace *global, char error[MESSAGE_BYTES]) {
  const Kernel *kernel = launch->kernel;
  Arena arena = {0};
  Block block = {launch, global, .error = error};
  block.shared_bytes =
      round_up(kernel->shared_bytes, DYNAMIC_SHARED_ALIGNMENT) + launch->shared_bytes;
  block.shared = ARENA_NEW(&arena, uint8_t, block.shared_bytes);
  block.traces = ARENA_NEW(&arena, Trace, block.shared_bytes / kernel->shared_grain);
  block.local = arena_alloc(&arena, thread_count(launch), kernel->local_bytes);
  int count = (int)ceil_div(thread_count(launch), WARP_SIZE);
  Warp *warps = ARENA_NEW(&arena, Warp, count);
  for (int i = 0; i < count; i++) {
    warps[i] = (Warp){&block, .first_thread = i * WARP_SIZE};
    prepare_warp(&warps[i], &arena);
  }
  run_grid(&block, warps, count);
  arena_free(&arena);
  return block.status;
}
