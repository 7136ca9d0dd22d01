// Reads the memory plan: where each buffer lies, and from which kernel to which it is live.
#include "report/collect.h"

#include "dialects/npu/npu.h"

// The entry point's kernels that one launch stands for.
typedef struct {
  int first, last;
} KernelRange;

typedef struct {
  Arena *arena;
  ReportArena plan;
  Map positions; // buffer -> its position in the plan
} Planner;

// A stream that the compiler has assembled stands for a run of the NPU's kernels.
static KernelRange next_range(const ReportEntry *entry, KernelRange before, MlirOperation kernel) {
  KernelRange range = {before.last + 1, before.last + 1};
  const ReportKernel *kernels = entry->kernels.items;
  if (!function_is_stream(kernel) || range.first >= entry->kernels.count ||
      kernels[range.first].is_stream)
    return range;
  while (range.last + 1 < entry->kernels.count && kernels[range.last + 1].is_on_npu &&
         !kernels[range.last + 1].is_stream)
    range.last++;
  return range;
}

static void note_use(Planner *p, MlirValue value, int64_t offset, KernelRange users) {
  const int *known = map_get(&p->positions, value.ptr);
  if (known) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a known buffer has been pushed.
    p->plan.buffers.items[*known].last_kernel = users.last;
    return;
  }
  int position = p->plan.buffers.count;
  map_put(p->arena, &p->positions, value.ptr, arena_copy(p->arena, &position, 1, sizeof position));
  VEC_PUSH(p->arena, &p->plan.buffers,
           (ReportBuffer){report_type_text(p->arena, value_type(value)), offset,
                          shaped_type_bytes(value_type(value)), users.first, users.last});
}

// It has a layer for each of its kernels.
static void note_stream(Arena *arena, MlirOperation stream, KernelRange range, ReportEntry *entry) {
  Planner p = {.arena = arena, .plan.device = "npu"};
  int kernel = range.first - 1;
  FOR_EACH_OP (op, op_body(stream)) {
    kernel += op_is(op, "npu.layer") && kernel < range.last;
    for (int i = 0; kernel >= range.first && i < op_operand_count(op); i++) {
      MlirValue buffer = op_operand(op, i);
      if (value_definition(buffer).ptr && npu_memory(buffer) == MEMORY_DRAM)
        note_use(&p, buffer, npu_address(buffer), (KernelRange){kernel, kernel});
    }
  }
  if (p.plan.buffers.count)
    VEC_PUSH(arena, &entry->memory.arenas, p.plan);
}

void report_note_stream_arenas(Arena *arena, const Map *symbols, MlirOperation function,
                               ReportEntry *entry) {
  KernelRange range = {-1, -1};
  FOR_EACH_OP (op, op_body(function)) {
    MlirOperation kernel = launched_function(symbols, op);
    if (!kernel.ptr)
      continue;
    range = next_range(entry, range, kernel);
    if (range.last > range.first)
      note_stream(arena, kernel, range, entry);
  }
}

void report_note_arena(Arena *arena, const Map *symbols, MlirOperation function,
                       ReportEntry *entry) {
  Planner p = {.arena = arena, .plan.device = entry->is_on_gpu ? "gpu" : "host"};
  KernelRange range = {-1, -1};
  FOR_EACH_OP (op, op_body(function)) {
    MlirOperation kernel = launched_function(symbols, op);
    if (!kernel.ptr)
      continue;
    range = next_range(entry, range, kernel);
    for (int i = 0; range.last < entry->kernels.count && i < op_operand_count(op); i++) {
      MlirOperation alloc = value_definition(op_operand(op, i));
      if (op_is(alloc, "loop.alloc"))
        note_use(&p, op_operand(op, i), op_int(alloc, "offset", 0), range);
    }
  }
  if (!p.plan.buffers.count)
    return;
  // It is planned after the streams', but listed before them.
  ReportMemory *memory = &entry->memory;
  VEC_PUSH(arena, &memory->arenas, p.plan);
  for (int i = memory->arenas.count - 1; i > 0; i--)
    memory->arenas.items[i] = memory->arenas.items[i - 1];
  memory->arenas.items[0] = p.plan;
}
