// The binary form of the instruction set "npu". See docs/npu/streams.md.
//
// One walk over the fields serves both directions, so that they cannot disagree.
#include "sim/npu.h"

#include <assert.h>
#include <string.h>

enum { MAX_INSTRUCTION_BYTES = 512, SIZE_CODE_COUNT = 3 };

// What the header holds beyond the fields of an Instruction.
typedef struct {
  int64_t units;     // of 16 bytes, less one
  int64_t size_code; // numbers have 16 << size_code bits
} Shape;

// A cursor over the bits of an instruction, from the lowest of its first byte.
typedef struct {
  uint8_t bytes[MAX_INSTRUCTION_BYTES + 8];
  int bit;
  bool is_writing;
  bool overflowed; // a value did not fit its field
  Shape shape;
} Coder;

// Writes `value`, or reads another. No field has both a part of a byte and more than 56 bits.
static int64_t code(Coder *coder, int bits, int64_t value) {
  assert(coder->bit + bits <= MAX_INSTRUCTION_BYTES * 8);
  uint8_t *bytes = coder->bytes + (coder->bit / 8);
  int shift = coder->bit % 8, count = (shift + bits + 7) / 8;
  uint64_t mask = UINT64_MAX >> (64 - bits), word = 0;
  coder->bit += bits;
  if (!coder->is_writing) {
    for (int i = 0; i < count; i++)
      word |= (uint64_t)bytes[i] << (8 * i);
    return (int64_t)(word >> shift & mask);
  }
  coder->overflowed |= (uint64_t)value > mask;
  word = ((uint64_t)value & mask) << shift;
  for (int i = 0; i < count; i++)
    bytes[i] |= (uint8_t)(word >> (8 * i));
  return value;
}

#define CODE(coder, bits, field) ((field) = code(coder, bits, field))

static void code_number(Coder *coder, int64_t *number) {
  CODE(coder, 16 << coder->shape.size_code, *number);
}

static void code_numbers(Coder *coder, int64_t *numbers, int count) {
  for (int i = 0; i < count; i++)
    code_number(coder, &numbers[i]);
}

static void code_address(Coder *coder, int64_t *address) {
  CODE(coder, coder->shape.size_code == 2 ? 64 : 32, *address);
}

static void code_i32(Coder *coder, int32_t *value) {
  *value = (int32_t)code(coder, 32, (uint32_t)*value);
}

// Leaves the rest of its group of `group_bits` zero.
static void align(Coder *coder, int group_bits) {
  coder->bit = (coder->bit + group_bits - 1) / group_bits * group_bits;
}

static void code_transfer(Coder *coder, Instruction *instruction) {
  bool is_load = instruction->opcode == OPCODE_LOAD, is_padded = false;
  int loop_count = instruction->loop_count;
  for (int i = 0; is_load && i <= loop_count; i++)
    is_padded |= instruction->padding.before[i] || instruction->padding.after[i];
  CODE(coder, 3, instruction->operands[is_load ? 0 : 1].memory);
  if (is_load)
    CODE(coder, 1, is_padded);
  align(coder, 32);
  code_numbers(coder, instruction->extents, loop_count);
  code_number(coder, &instruction->width);
  for (int i = 0; i < 2; i++) {
    instruction->operands[i].kind = OPERAND_I8;
    code_address(coder, &instruction->operands[i].address);
    code_numbers(coder, instruction->operands[i].strides, loop_count);
  }
  if (is_padded) {
    code_numbers(coder, instruction->padding.before, loop_count + 1);
    code_numbers(coder, instruction->padding.after, loop_count + 1);
    instruction->padding.value = (int8_t)code(coder, 8, (uint8_t)instruction->padding.value);
  }
}

static unsigned moving_loops(const Instruction *instruction, const InstructionOperand *operand) {
  unsigned loops = 0;
  for (int i = 0; i < instruction->loop_count; i++)
    loops |= (unsigned)(operand->strides[i] != 0) << i;
  return loops;
}

static void code_place(Coder *coder, const Instruction *instruction, InstructionOperand *operand) {
  int64_t loops = code(coder, MAX_LOOPS, moving_loops(instruction, operand));
  align(coder, 16);
  code_address(coder, &operand->address);
  for (int i = 0; i < instruction->loop_count; i++)
    if (loops >> i & 1)
      code_number(coder, &operand->strides[i]);
}

static void code_matmul(Coder *coder, Instruction *instruction) {
  static const Memory memories[] = {MEMORY_ACCUMULATOR, MEMORY_ACTIVATION, MEMORY_WEIGHT};
  CODE(coder, 1, instruction->matrix.overwrites);
  CODE(coder, 1, instruction->matrix.is_transposed);
  align(coder, 32);
  code_numbers(coder, instruction->extents, instruction->loop_count);
  code_number(coder, &instruction->matrix.row_stride);
  for (int i = 0; i < COUNT_OF(memories); i++) {
    instruction->operands[i].kind = i == 0 ? OPERAND_I32 : OPERAND_I8;
    instruction->operands[i].memory = memories[i];
    code_place(coder, instruction, &instruction->operands[i]);
  }
}

static void code_vector(Coder *coder, Instruction *instruction) {
  if (CODE(coder, 4, instruction->vector.op) >= VECTOR_OP_COUNT)
    return;
  align(coder, 32);
  code_numbers(coder, instruction->extents, instruction->loop_count);
  code_number(coder, &instruction->width);
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    InstructionOperand *operand = &instruction->operands[i];
    if (CODE(coder, 2, operand->kind) == OPERAND_IMMEDIATE) {
      align(coder, 16);
      code_i32(coder, &operand->immediate);
      continue;
    }
    CODE(coder, 3, operand->memory);
    CODE(coder, 1, operand->is_broadcast);
    code_place(coder, instruction, operand);
  }
  if (instruction->vector.op == VECTOR_REQUANTIZE) {
    code_i32(coder, &instruction->vector.zero_point);
    code_i32(coder, &instruction->vector.min);
    code_i32(coder, &instruction->vector.max);
  }
}

// It stops at a field that no instruction has, which a check of the form then finds.
static void code_instruction(Coder *coder, Instruction *instruction) {
  CODE(coder, 5, coder->shape.units);
  Opcode opcode = CODE(coder, 3, instruction->opcode);
  CODE(coder, 4, instruction->pops);
  CODE(coder, 4, instruction->pushes);
  CODE(coder, 2, instruction->engine);
  if (opcode == OPCODE_SYNC)
    return;
  CODE(coder, 3, instruction->loop_count);
  if (CODE(coder, 2, coder->shape.size_code) >= SIZE_CODE_COUNT)
    return;
  if ((opcode == OPCODE_LOAD || opcode == OPCODE_STORE) && instruction->loop_count <= MAX_DMA_LOOPS)
    code_transfer(coder, instruction);
  else if (opcode == OPCODE_MATMUL && instruction->loop_count <= MAX_LOOPS)
    code_matmul(coder, instruction);
  else if (opcode == OPCODE_VECTOR && instruction->loop_count <= MAX_LOOPS)
    code_vector(coder, instruction);
}

// Takes the smallest numbers that fit, and returns the size.
static int encode(Instruction instruction, Coder *coder) {
  for (int size_code = 0;; size_code++) {
    assert(size_code < SIZE_CODE_COUNT);
    *coder = (Coder){.is_writing = true, .shape.size_code = size_code};
    code_instruction(coder, &instruction);
    if (!coder->overflowed)
      break;
  }
  align(coder, INSTRUCTION_UNIT_BYTES * 8);
  int size = coder->bit / 8;
  coder->bytes[0] |= (size / INSTRUCTION_UNIT_BYTES) - 1;
  return size;
}

void instruction_encode(const Instruction *instruction, Text *code) {
  assert(!instruction_check_form(instruction));
  Coder coder;
  int size = encode(*instruction, &coder);
  text_append(code, coder.bytes, (size_t)size);
}

const char *instruction_decode(const uint8_t *bytes, int64_t available, Instruction *instruction,
                               int *size) {
  *instruction = (Instruction){0};
  *size = available > 0 ? ((bytes[0] & 31) + 1) * INSTRUCTION_UNIT_BYTES : INSTRUCTION_UNIT_BYTES;
  if (*size > available)
    return "the code ends within it";
  Coder coder = {0};
  memcpy(coder.bytes, bytes, (size_t)*size);
  code_instruction(&coder, instruction);
  if (coder.shape.size_code >= SIZE_CODE_COUNT)
    return "the size of its numbers is unknown";
  const char *fault = instruction_check_form(instruction);
  if (fault)
    return fault;
  if (encode(*instruction, &coder) != *size || memcmp(coder.bytes, bytes, (size_t)*size) != 0)
    return "a reserved bit is set, or it is not in its shortest form";
  return NULL;
}
