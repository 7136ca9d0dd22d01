// Dropping the instructions of an unrolled kernel that change nothing.
#include "passes/convert/npu/nest.h"

#include "sim/npu.h"

#include <string.h>

// How many loads into one buffer are remembered.
enum { MOST_RESIDENT_LOADS = 64 };

// A thread that has no tile left in the last round still has its producers.
static void drop_unread(Arena *arena, WorkList works, int life_count) {
  bool *is_read = ARENA_NEW(arena, bool, life_count);
  is_read[0] = true;
  for (int i = works.count - 1; i >= 0; i--) {
    Work *work = &works.items[i];
    work->is_dropped = !is_read[work->lives[0]];
    for (int k = 1; !work->is_dropped && k < MAX_OPERANDS; k++)
      is_read[work->lives[k]] = true;
  }
}

typedef struct {
  int count;
  int64_t extents[MAX_LOOPS + 1], strides[MAX_LOOPS + 1];
} Pattern;

// The bytes that an instruction writes, as loops in the order of their strides.
static Pattern written_pattern(const Instruction *instruction, int64_t run_bytes) {
  Pattern pattern = {1, {run_bytes}, {1}};
  const int64_t *strides = instruction->operands[0].strides;
  bool is_taken[MAX_LOOPS] = {0};
  for (int n = 0; n < instruction->loop_count; n++) {
    int next = -1, last = pattern.count - 1;
    for (int i = 0; i < instruction->loop_count; i++)
      if (!is_taken[i] && (next < 0 || strides[i] < strides[next]))
        next = i;
    is_taken[next] = true;
    if (strides[next] == pattern.strides[last] * pattern.extents[last]) {
      pattern.extents[last] *= instruction->extents[next];
    } else if (strides[next]) {
      pattern.extents[pattern.count] = instruction->extents[next];
      pattern.strides[pattern.count++] = strides[next];
    }
  }
  return pattern;
}

static bool can_overwrite(const Machine *machine, const Instruction *fill,
                          const Instruction *matmul) {
  if (matmul->opcode != OPCODE_MATMUL || fill->operands[0].address != matmul->operands[0].address)
    return false;
  Pattern cleared = written_pattern(fill, fill->width * 4);
  Pattern summed = written_pattern(matmul, machine->matrix.size * 4);
  bool same = cleared.count == summed.count;
  for (int i = 0; same && i < cleared.count; i++)
    same = cleared.extents[i] == summed.extents[i] && cleared.strides[i] == summed.strides[i] &&
           (!i || cleared.strides[i] >= cleared.strides[i - 1] * cleared.extents[i - 1]);
  return same;
}

static bool is_zero_fill(const Instruction *instruction) {
  return instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_FILL &&
         instruction->operands[0].kind == OPERAND_I32 && !instruction->operands[1].immediate;
}

static void fold_fills(Arena *arena, const Machine *machine, WorkList works, int life_count) {
  Work **last_touch = ARENA_NEW(arena, Work *, life_count);
  for (int i = 0; i < works.count; i++) {
    Work *work = &works.items[i], *fill = work->lives[0] ? last_touch[work->lives[0]] : NULL;
    if (work->is_dropped)
      continue;
    if (fill && is_zero_fill(&fill->work.instruction) &&
        can_overwrite(machine, &fill->work.instruction, &work->work.instruction))
      fill->is_dropped = work->work.instruction.matrix.overwrites = true;
    for (int k = 0; k < MAX_OPERANDS; k++)
      last_touch[work->lives[k]] = work;
  }
}

// The loads whose data a buffer still holds.
typedef struct {
  int count;
  const NpuWork *loads[MOST_RESIDENT_LOADS];
} Resident;

static int64_t load_end(const Instruction *load) {
  int64_t end = load->operands[0].address + instruction_padded_width(load);
  for (int i = 0; i < load->loop_count; i++)
    end += load->operands[0].strides[i] * (instruction_padded_extent(load, i) - 1);
  return end;
}

static bool same_numbers(const int64_t *a, const int64_t *b, int count) {
  return memcmp(a, b, (size_t)count * sizeof *a) == 0;
}

static bool same_load(const NpuWork *first, const NpuWork *second) {
  const Instruction *a = &first->instruction, *b = &second->instruction;
  int count = a->loop_count;
  bool same = value_same(first->buffers[1], second->buffers[1]) && count == b->loop_count &&
              a->width == b->width && a->padding.value == b->padding.value &&
              same_numbers(a->extents, b->extents, count) &&
              same_numbers(a->padding.before, b->padding.before, count + 1) &&
              same_numbers(a->padding.after, b->padding.after, count + 1);
  for (int k = 0; same && k < 2; k++)
    same = a->operands[k].address == b->operands[k].address &&
           same_numbers(a->operands[k].strides, b->operands[k].strides, count);
  return same;
}

static bool is_resident(Resident *resident, const NpuWork *load) {
  for (int i = 0; i < resident->count; i++)
    if (same_load(resident->loads[i], load))
      return true;
  int kept = 0;
  for (int i = 0; i < resident->count; i++) {
    const Instruction *old = &resident->loads[i]->instruction;
    if (load_end(old) <= load->instruction.operands[0].address ||
        load_end(&load->instruction) <= old->operands[0].address)
      resident->loads[kept++] = resident->loads[i];
  }
  if (kept < MOST_RESIDENT_LOADS)
    resident->loads[kept++] = load;
  resident->count = kept;
  return false;
}

// A buffer keeps its address from one tile to the next, and so what was loaded into it.
static void drop_reloads(Arena *arena, WorkList works) {
  Map residents = {0}, stored = {0};
  for (int i = 0; i < works.count; i++) {
    Work *work = &works.items[i];
    const void *target = work->work.buffers[0].ptr;
    if (work->is_dropped)
      continue;
    if (work->work.instruction.opcode == OPCODE_STORE) {
      map_put(arena, &stored, target, work);
      continue;
    }
    Resident *resident = map_get(&residents, target);
    if (!resident) {
      resident = ARENA_NEW(arena, Resident, 1);
      map_put(arena, &residents, target, resident);
    }
    if (work->work.instruction.opcode != OPCODE_LOAD || map_get(&stored, work->work.buffers[1].ptr))
      resident->count = 0;
    else
      work->is_dropped = is_resident(resident, &work->work);
  }
}

void works_prune(Arena *arena, const Machine *machine, WorkList works, int life_count) {
  drop_unread(arena, works, life_count);
  fold_fills(arena, machine, works, life_count);
  drop_reloads(arena, works);
}
