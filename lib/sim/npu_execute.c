// The arithmetic of the instruction set "npu". Like the machine, the host is little-endian.
#include "sim/npu.h"

#include "support/integer.h"

#include <string.h>

enum { MAX_MATRIX_SIZE = 64, CHUNK = 64 };

// A position in an instruction's loops.
typedef struct {
  const Instruction *instruction;
  int operand_count;
  int64_t extents[MAX_LOOPS], indices[MAX_LOOPS];
  int64_t addresses[MAX_OPERANDS];
} Cursor;

static Cursor cursor_at(const Instruction *instruction, int64_t step) {
  // A load's source does not move with the padding, so load_step finds it.
  int count = instruction->opcode == OPCODE_LOAD ? 1 : instruction_operand_count(instruction);
  Cursor cursor = {.instruction = instruction, .operand_count = count};
  for (int i = 0; i < cursor.operand_count; i++)
    cursor.addresses[i] = instruction->operands[i].address;
  for (int loop = instruction->loop_count - 1; loop >= 0; loop--) {
    cursor.extents[loop] = instruction_padded_extent(instruction, loop);
    cursor.indices[loop] = step % cursor.extents[loop];
    step /= cursor.extents[loop];
    for (int i = 0; i < cursor.operand_count; i++)
      cursor.addresses[i] += cursor.indices[loop] * instruction->operands[i].strides[loop];
  }
  return cursor;
}

static inline void cursor_advance(Cursor *cursor) {
  const Instruction *instruction = cursor->instruction;
  for (int loop = instruction->loop_count - 1; loop >= 0; loop--) {
    bool wraps = cursor->indices[loop] + 1 == cursor->extents[loop];
    int64_t move = wraps ? -cursor->indices[loop] : 1;
    cursor->indices[loop] += move;
    for (int i = 0; i < cursor->operand_count; i++)
      cursor->addresses[i] += move * instruction->operands[i].strides[loop];
    if (!wraps)
      return;
  }
}

static uint8_t *operand_bytes(const Cursor *cursor, const Memories *memories, int operand) {
  return memories->bytes[cursor->instruction->operands[operand].memory] +
         cursor->addresses[operand];
}

static bool reads_nothing(const Instruction *load) {
  for (int loop = 0; loop < load->loop_count; loop++)
    if (load->extents[loop] == 0)
      return true;
  return load->width == 0;
}

static void load_step(const Cursor *cursor, const Memories *memories) {
  const Instruction *load = cursor->instruction;
  int64_t width = instruction_padded_width(load), source = load->operands[1].address;
  bool reads = !reads_nothing(load);
  for (int loop = 0; reads && loop < load->loop_count; loop++) {
    int64_t index = cursor->indices[loop] - load->padding.before[loop];
    reads = index >= 0 && index < load->extents[loop];
    source += reads ? index * load->operands[1].strides[loop] : 0;
  }
  uint8_t *row = operand_bytes(cursor, memories, 0);
  if (!reads || width > load->width)
    memset(row, load->padding.value, (size_t)width);
  if (reads)
    memcpy(row + load->padding.before[load->loop_count], memories->bytes[MEMORY_DRAM] + source,
           (size_t)load->width);
}

static inline bool is_first_term(const Cursor *cursor) {
  for (int loop = 0; loop < cursor->instruction->loop_count; loop++)
    if (cursor->indices[loop] && !cursor->instruction->operands[0].strides[loop])
      return false;
  return true;
}

// Inlined for each size, so that the loops become vector code.
__attribute__((always_inline)) static inline void
multiply_tiles(Cursor *cursor, const Memories *memories, int64_t steps, int size) {
  const Instruction *matmul = cursor->instruction;
  int64_t row_stride = matmul->matrix.row_stride;
  for (; steps > 0; steps--, cursor_advance(cursor)) {
    const int8_t *inputs = (const int8_t *)operand_bytes(cursor, memories, 1);
    const int8_t *tile = (const int8_t *)operand_bytes(cursor, memories, 2);
    int32_t sums[MAX_MATRIX_SIZE];
    if (matmul->matrix.is_transposed) {
      for (int output = 0; output < size; output++, tile += row_stride) {
        int32_t sum = 0;
        for (int input = 0; input < size; input++)
          sum += inputs[input] * tile[input];
        sums[output] = sum;
      }
    } else {
      memset(sums, 0, size * sizeof *sums);
      for (int input = 0; input < size; input++, tile += row_stride)
        for (int output = 0; output < size; output++)
          sums[output] += (int16_t)(inputs[input] * tile[output]);
    }
    uint32_t *accumulators = (void *)operand_bytes(cursor, memories, 0);
    uint32_t kept = matmul->matrix.overwrites && is_first_term(cursor) ? 0 : UINT32_MAX;
    for (int output = 0; output < size; output++)
      accumulators[output] = (accumulators[output] & kept) + (uint32_t)sums[output];
  }
}

__attribute__((always_inline)) static inline void
multiply_any_size(Cursor *cursor, const Memories *memories, int64_t steps, int size) {
  if (size == 16)
    multiply_tiles(cursor, memories, steps, 16);
  else if (size == 8)
    multiply_tiles(cursor, memories, steps, 8);
  else if (size == 32)
    multiply_tiles(cursor, memories, steps, 32);
  else
    multiply_tiles(cursor, memories, steps, MAX_MATRIX_SIZE);
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static void multiply_avx2(Cursor *cursor, const Memories *memories,
                                                          int64_t steps, int size) {
  multiply_any_size(cursor, memories, steps, size);
}
#endif

static void multiply(Cursor *cursor, const Memories *memories, int64_t steps, int size) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    multiply_avx2(cursor, memories, steps, size);
    return;
  }
#endif
  multiply_any_size(cursor, memories, steps, size);
}

static int32_t element(OperandKind kind, const uint8_t *bytes, int64_t index) {
  if (kind == OPERAND_I8)
    return (bytes[index] ^ 128) - 128;
  int32_t value;
  memcpy(&value, bytes + (4 * index), sizeof value);
  return value;
}

static void gather(const Cursor *cursor, const Memories *memories, int index, int64_t first,
                   int count, int32_t *values) {
  const InstructionOperand *operand = &cursor->instruction->operands[index];
  if (operand->kind == OPERAND_IMMEDIATE || operand->is_broadcast) {
    int32_t value = operand->kind == OPERAND_IMMEDIATE
                        ? operand->immediate
                        : element(operand->kind, operand_bytes(cursor, memories, index), 0);
    for (int i = 0; i < count; i++)
      values[i] = value;
    return;
  }
  const uint8_t *bytes = operand_bytes(cursor, memories, index);
  if (operand->kind == OPERAND_I32)
    memcpy(values, bytes + (4 * first), count * sizeof *values);
  else
    for (int i = 0; i < count; i++)
      values[i] = element(OPERAND_I8, bytes, first + i);
}

static int32_t shift(int32_t value, int32_t amount) {
  if (amount >= 0)
    return value >> min_i64(amount, 31);
  return amount <= -32 ? 0 : (int32_t)((uint32_t)value << -amount);
}

static int32_t requantize(const Instruction *instruction, int32_t value, int32_t bias,
                          int32_t multiplier, int32_t amount) {
  int64_t bits = max_i64(0, min_i64(amount, 62));
  int64_t product = (int64_t)(int32_t)((uint32_t)value + (uint32_t)bias) * multiplier;
  int64_t scaled = (product + ((INT64_C(1) << bits) >> 1)) >> bits;
  return (int32_t)min_i64(max_i64(scaled + instruction->vector.zero_point, instruction->vector.min),
                          instruction->vector.max);
}

#define EACH_LANE(expression)                                                                      \
  for (int i = 0; i < count; i++) {                                                                \
    results[i] = (int32_t)(expression);                                                            \
  }                                                                                                \
  return

static void compute_chunk(const Cursor *cursor, const Memories *memories, int64_t first, int count,
                          int32_t *restrict results) {
  const Instruction *instruction = cursor->instruction;
  VectorOp op = instruction->vector.op;
  int32_t a[CHUNK], b[CHUNK], c[CHUNK], d[CHUNK];
  gather(cursor, memories, 1, first, count, a);
  if (op == VECTOR_FILL || op == VECTOR_COPY) {
    EACH_LANE(a[i]);
  }
  if (op == VECTOR_LOOKUP) {
    const uint8_t *table = operand_bytes(cursor, memories, 2);
    EACH_LANE(element(OPERAND_I8, table, a[i] & 255));
  }
  gather(cursor, memories, 2, first, count, b);
  switch (op) {
  case VECTOR_ADD:
    EACH_LANE((uint32_t)a[i] + (uint32_t)b[i]);
  case VECTOR_SUBTRACT:
    EACH_LANE((uint32_t)a[i] - (uint32_t)b[i]);
  case VECTOR_MULTIPLY:
    EACH_LANE((uint32_t)a[i] * (uint32_t)b[i]);
  case VECTOR_MAC:
    gather(cursor, memories, 0, first, count, c);
    EACH_LANE((uint32_t)c[i] + ((uint32_t)a[i] * (uint32_t)b[i]));
  case VECTOR_MIN:
    EACH_LANE(a[i] < b[i] ? a[i] : b[i]);
  case VECTOR_MAX:
    EACH_LANE(a[i] > b[i] ? a[i] : b[i]);
  case VECTOR_SHIFT:
    EACH_LANE(shift(a[i], b[i]));
  default:
    gather(cursor, memories, 3, first, count, c);
    gather(cursor, memories, 4, first, count, d);
    EACH_LANE(requantize(instruction, a[i], b[i], c[i], d[i]));
  }
}

static void vector_step(const Cursor *cursor, const Memories *memories) {
  int64_t width = cursor->instruction->width;
  int32_t *results = memories->scratch;
  for (int64_t first = 0; first < width; first += CHUNK)
    compute_chunk(cursor, memories, first, (int)min_i64(CHUNK, width - first), results + first);
  uint8_t *restrict destination = operand_bytes(cursor, memories, 0);
  if (cursor->instruction->operands[0].kind == OPERAND_I32)
    memcpy(destination, results, width * sizeof *results);
  else
    for (int64_t i = 0; i < width; i++)
      destination[i] = (uint8_t)results[i];
}

void instruction_execute(const Machine *machine, const Instruction *instruction,
                         const Memories *memories, int64_t first, int64_t end) {
  Opcode opcode = instruction->opcode;
  if (first >= end || (opcode == OPCODE_LOAD && instruction_padded_width(instruction) == 0))
    return;
  Cursor cursor = cursor_at(instruction, first);
  if (opcode == OPCODE_MATMUL) {
    multiply(&cursor, memories, end - first, (int)machine->matrix.size);
    return;
  }
  for (int64_t step = first; step < end; step++, cursor_advance(&cursor)) {
    if (opcode == OPCODE_LOAD)
      load_step(&cursor, memories);
    else if (opcode == OPCODE_VECTOR)
      vector_step(&cursor, memories);
    else
      memcpy(operand_bytes(&cursor, memories, 0), operand_bytes(&cursor, memories, 1),
             (size_t)instruction->width);
  }
}
