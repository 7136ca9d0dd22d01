// What VTA's instructions compute. A step is a row of a transfer, or one run of a micro-op.
#include "sim/vta.h"

#include <string.h>

static void load_row(const VtaInstruction *load, const Memories *memories, int64_t padded_row) {
  int64_t tile = vta_tile_bytes((VtaBuffer)load->buffer);
  int64_t width = load->column_pads[0] + load->columns + load->column_pads[1];
  uint8_t *to = memories->bytes[vta_memory((VtaBuffer)load->buffer)] +
                ((load->sram + padded_row * width) * tile);
  int64_t row = padded_row - load->row_pads[0];
  memset(to, 0, (size_t)(width * tile));
  if (row >= 0 && row < load->rows)
    memcpy(to + (load->column_pads[0] * tile),
           memories->bytes[MEMORY_DRAM] + ((load->dram + row * load->stride) * tile),
           (size_t)(load->columns * tile));
}

static void store_row(const VtaInstruction *store, const Memories *memories, int64_t row) {
  const uint8_t *from = memories->bytes[MEMORY_ACCUMULATOR] +
                        ((store->sram + row * store->columns) * VTA_ACCUMULATOR_BYTES);
  uint8_t *to = memories->bytes[MEMORY_DRAM] + ((store->dram + row * store->stride) * VTA_LANES);
  for (int64_t i = 0; i < store->columns * VTA_LANES; i++)
    to[i] = from[4 * i];
}

static void multiply(uint32_t *sums, const int8_t *input, const int8_t *weights) {
  for (int output = 0; output < VTA_LANES; output++) {
    int32_t sum = 0;
    for (int i = 0; i < VTA_LANES; i++)
      sum += input[i] * weights[(output * VTA_LANES) + i];
    sums[output] += (uint32_t)sum;
  }
}

static int32_t combine(VtaAluOp op, int32_t a, int32_t b) {
  switch (op) {
  case VTA_MIN:
    return a < b ? a : b;
  case VTA_MAX:
    return a > b ? a : b;
  case VTA_ADD:
    return (int32_t)((uint32_t)a + (uint32_t)b);
  default:
    return b >= 0 ? a >> (b & 31) : (int32_t)((uint32_t)a << (-(uint32_t)b & 31));
  }
}

static void run_micro_op(const VtaInstruction *instruction, const Memories *memories,
                         const int64_t *indices) {
  uint8_t *accumulators = memories->bytes[MEMORY_ACCUMULATOR];
  uint8_t *destination = accumulators + (indices[VTA_DESTINATION] * VTA_ACCUMULATOR_BYTES);
  int32_t values[VTA_LANES] = {0};
  if (!instruction->is_reset)
    memcpy(values, destination, sizeof values);
  if (instruction->opcode == VTA_ALU) {
    int32_t source[VTA_LANES];
    memcpy(source, accumulators + (indices[VTA_SOURCE] * VTA_ACCUMULATOR_BYTES), sizeof source);
    for (int i = 0; i < VTA_LANES; i++)
      values[i] = combine((VtaAluOp)instruction->alu_op, values[i],
                          instruction->has_immediate ? (int32_t)instruction->immediate : source[i]);
  } else if (!instruction->is_reset) {
    multiply((uint32_t *)values,
             (const int8_t *)memories->bytes[MEMORY_ACTIVATION] + (indices[VTA_SOURCE] * VTA_LANES),
             (const int8_t *)memories->bytes[MEMORY_WEIGHT] +
                 (indices[VTA_WEIGHT] * VTA_WEIGHT_BYTES));
  }
  memcpy(destination, values, sizeof values);
}

static void run_micro_ops(const VtaWork *work, const Memories *memories, int64_t first,
                          int64_t end) {
  const VtaInstruction *instruction = &work->instruction;
  int64_t length = instruction->end - instruction->begin;
  for (int64_t step = first; step < end;) {
    int64_t outer = step / length / instruction->loops[1];
    int64_t inner = step / length % instruction->loops[1];
    for (int64_t position = step % length; position < length && step < end; position++, step++) {
      VtaMicroOp micro_op = vta_micro_op(work->micro_ops, position);
      for (int i = 0; i < VTA_INDEX_COUNT; i++)
        micro_op.indices[i] +=
            (outer * instruction->factors[i][0]) + (inner * instruction->factors[i][1]);
      run_micro_op(instruction, memories, micro_op.indices);
    }
  }
}

void vta_execute(const Machine *machine, const Operation *operation, const Memories *memories,
                 int64_t first, int64_t end) {
  (void)machine;
  const VtaWork *work = operation->detail;
  if (work->instruction.opcode == VTA_LOAD)
    for (int64_t row = first; row < end; row++)
      load_row(&work->instruction, memories, row);
  else if (work->instruction.opcode == VTA_STORE)
    for (int64_t row = first; row < end; row++)
      store_row(&work->instruction, memories, row);
  else if (first < end)
    run_micro_ops(work, memories, first, end);
}
