// Recognising a kernel that only lays its operands end to end, by following each byte through SRAM.
#include "passes/convert/npu/nest.h"

#include "dialects/loop/loop.h"
#include "ir/function.h"

#include <assert.h>

typedef struct {
  int argument; // one more than its position; 0 for a byte that stems from none
  int64_t offset;
} Origin;

typedef struct {
  Arena *arena;
  const Machine *machine;
  Map origins; // an SRAM buffer -> the origin of each of its bytes
  int64_t *offsets, *bytes;
} Tracer;

static int argument_position(MlirValue buffer) {
  return value_definition(buffer).ptr ? -1 : (int)mlirBlockArgumentGetArgNumber(buffer);
}

static Origin *origins_of(Tracer *t, MlirValue buffer) {
  if (!map_get(&t->origins, buffer.ptr))
    map_put(t->arena, &t->origins, buffer.ptr,
            ARENA_NEW(t->arena, Origin, shaped_type_bytes(value_type(buffer))));
  return map_get(&t->origins, buffer.ptr);
}

static bool trace_run(Tracer *t, const NpuWork *work, int64_t to, int64_t from) {
  bool loads = work->instruction.opcode == OPCODE_LOAD;
  MlirValue sram = work->buffers[loads ? 0 : 1];
  int64_t bytes = shaped_type_bytes(value_type(sram));
  // The stream's verifier refuses these, but has not seen them yet.
  if (bytes > t->machine->sram_bytes[buffer_memory(sram)] ||
      (loads ? to : from) + work->instruction.width > bytes)
    return false;
  Origin *origins = origins_of(t, sram);
  int argument = argument_position(work->buffers[loads ? 1 : 0]);
  for (int64_t i = 0; argument >= 0 && i < work->instruction.width; i++) {
    if (loads) {
      origins[to + i] = (Origin){argument + 1, from + i};
      continue;
    }
    int source = origins[from + i].argument - 1;
    int64_t offset = to + i - origins[from + i].offset;
    if (source < 0 || (t->bytes[source]++ && t->offsets[source] != offset))
      return false;
    t->offsets[source] = offset;
  }
  return argument >= 0;
}

static bool trace(Tracer *t, const NpuWork *work, int loop, int64_t to, int64_t from) {
  const Instruction *dma = &work->instruction;
  assert(loop <= MAX_DMA_LOOPS);
  if (dma->padding.before[loop] || dma->padding.after[loop])
    return false;
  if (loop == dma->loop_count)
    return trace_run(t, work, to, from);
  for (int64_t i = 0; i < dma->extents[loop]; i++)
    if (!trace(t, work, loop + 1, to + (i * dma->operands[0].strides[loop]),
               from + (i * dma->operands[1].strides[loop])))
      return false;
  return true;
}

bool kernel_only_copies(Arena *arena, MlirOperation kernel) {
  OpList ops = op_collect(arena, kernel, NULL);
  for (int i = 0; i < ops.count; i++)
    if (op_result_count(ops.items[i]) && !op_in_dialect(ops.items[i], "loop") &&
        !op_is(ops.items[i], "arith.constant"))
      return false;
  return true;
}

int64_t *concatenation_offsets(Arena *arena, const Machine *machine, MlirOperation kernel,
                               WorkList works) {
  int result = op_argument_count(kernel) - 1;
  Tracer t = {arena, machine, .offsets = ARENA_NEW(arena, int64_t, result + 1),
              .bytes = ARENA_NEW(arena, int64_t, result + 1)};
  for (int i = 0; i < works.count; i++) {
    const NpuWork *work = &works.items[i].work;
    Opcode opcode = work->instruction.opcode;
    bool is_copy = opcode == OPCODE_LOAD ||
                   (opcode == OPCODE_STORE && argument_position(work->buffers[0]) == result);
    if (!works.items[i].is_dropped &&
        (!is_copy || !trace(&t, work, 0, work->instruction.operands[0].address,
                            work->instruction.operands[1].address)))
      return NULL;
  }
  // The operands must follow each other without a gap, each stored whole and once.
  int64_t end = 0;
  for (int i = 0; i < result; i++) {
    if (t.bytes[i] != shaped_type_bytes(value_type(op_argument(kernel, i))))
      return NULL;
    for (int k = 0; k < i; k++)
      if (t.offsets[k] < t.offsets[i] + t.bytes[i] && t.offsets[i] < t.offsets[k] + t.bytes[k])
        return NULL;
    end += t.bytes[i];
  }
  return result > 0 && end == shaped_type_bytes(value_type(op_argument(kernel, result))) ? t.offsets
                                                                                         : NULL;
}
