// VTA's instructions as bits and as text. One table of fields serves both.
#include "sim/vta.h"

#include <inttypes.h>
#include <string.h>

// `count` numbers of `width` bits each. No field crosses from one 64-bit word to the other.
typedef struct {
  const char *key;  // NULL if the mnemonic or an operand says it
  unsigned opcodes; // a bit for each that has it
  size_t member;
  int bit, width, count;
  bool is_signed;
} Field;

enum {
  DMA = 1 << VTA_LOAD | 1 << VTA_STORE,
  GEMM = 1 << VTA_GEMM,
  ALU = 1 << VTA_ALU,
  OPCODE_MASK = 7,
  POP_PREVIOUS = 1 << 3,
  POP_NEXT = 1 << 4,
  PUSH_PREVIOUS = 1 << 5,
  PUSH_NEXT = 1 << 6,
  DISPUTED_ALU_OP = 4,
  NARROW_ACCUMULATORS = 5,
};

#define MEMBER(name) offsetof(VtaInstruction, name)

static const Field fields[] = {
    {NULL, DMA, MEMBER(buffer), 7, 3, 1, false},
    {"sram", DMA, MEMBER(sram), 10, 16, 1, false},
    {"dram", DMA, MEMBER(dram), 26, 32, 1, false},
    {"rows", DMA, MEMBER(rows), 64, 16, 1, false},
    {"columns", DMA, MEMBER(columns), 80, 16, 1, false},
    {"stride", DMA, MEMBER(stride), 96, 16, 1, false},
    {"row_pads", 1 << VTA_LOAD, MEMBER(row_pads), 112, 4, 2, false},
    {"column_pads", 1 << VTA_LOAD, MEMBER(column_pads), 120, 4, 2, false},
    {NULL, GEMM, MEMBER(is_reset), 7, 1, 1, false},
    {"begin", GEMM | ALU, MEMBER(begin), 8, 13, 1, false},
    {"end", GEMM | ALU, MEMBER(end), 21, 14, 1, false},
    {"loops", GEMM | ALU, MEMBER(loops), 35, 14, 2, false},
    {"destination", GEMM | ALU, MEMBER(factors[VTA_DESTINATION]), 64, 11, 2, false},
    {"source", GEMM | ALU, MEMBER(factors[VTA_SOURCE]), 86, 11, 2, false},
    {"weight", GEMM, MEMBER(factors[VTA_WEIGHT]), 108, 10, 2, false},
    {NULL, ALU, MEMBER(alu_op), 108, 3, 1, false},
    {NULL, ALU, MEMBER(has_immediate), 111, 1, 1, false},
    {"immediate", ALU, MEMBER(immediate), 112, 16, 1, true},
};

static const struct {
  const char *name;
  Memory memory;
  int64_t tile_bytes;
} buffers[VTA_BUFFER_COUNT] = {
    [VTA_MICRO_OPS] = {"micro_op", MEMORY_MICRO_OP, VTA_MICRO_OP_BYTES},
    [VTA_WEIGHTS] = {"weight", MEMORY_WEIGHT, VTA_WEIGHT_BYTES},
    [VTA_INPUTS] = {"activation", MEMORY_ACTIVATION, VTA_LANES},
    [VTA_ACCUMULATORS] = {"accumulator", MEMORY_ACCUMULATOR, VTA_ACCUMULATOR_BYTES},
    [VTA_OUTPUTS] = {"output", MEMORY_ACCUMULATOR, VTA_LANES},
};

static const struct {
  const char *name;
  VtaOpcode opcode;
  int64_t is_reset, alu_op;
} mnemonics[] = {
    {"load", VTA_LOAD, 0, 0},     {"store", VTA_STORE, 0, 0},   {"gemm", VTA_GEMM, 0, 0},
    {"reset", VTA_GEMM, 1, 0},    {"finish", VTA_FINISH, 0, 0}, {"min", VTA_ALU, 0, VTA_MIN},
    {"max", VTA_ALU, 0, VTA_MAX}, {"add", VTA_ALU, 0, VTA_ADD}, {"shift", VTA_ALU, 0, VTA_SHIFT},
};

// The engines form a row, and tokens pass only between neighbours.
static const struct {
  unsigned previous, next;
} neighbours[ENGINE_COUNT] = {
    [ENGINE_LOAD] = {0, 1U << ENGINE_MATRIX},
    [ENGINE_MATRIX] = {1U << ENGINE_LOAD, 1U << ENGINE_STORE},
    [ENGINE_STORE] = {1U << ENGINE_MATRIX, 0},
};

Memory vta_memory(VtaBuffer buffer) { return buffers[buffer].memory; }

int64_t vta_tile_bytes(VtaBuffer buffer) { return buffers[buffer].tile_bytes; }

Engine vta_engine(const VtaInstruction *instruction) {
  if (instruction->opcode == VTA_STORE)
    return ENGINE_STORE;
  bool is_operand = instruction->buffer == VTA_INPUTS || instruction->buffer == VTA_WEIGHTS;
  return instruction->opcode == VTA_LOAD && is_operand ? ENGINE_LOAD : ENGINE_MATRIX;
}

const char *vta_mnemonic(const VtaInstruction *instruction) {
  for (int i = 0; i < COUNT_OF(mnemonics); i++)
    if (mnemonics[i].opcode == instruction->opcode &&
        mnemonics[i].is_reset == instruction->is_reset &&
        mnemonics[i].alu_op == instruction->alu_op)
      return mnemonics[i].name;
  return NULL;
}

static bool has_field(const VtaInstruction *instruction, const Field *field) {
  return field->opcodes >> instruction->opcode & 1;
}

static const int64_t *values_of(const VtaInstruction *instruction, const Field *field) {
  return (const int64_t *)((const char *)instruction + field->member);
}

static int64_t *values_in(VtaInstruction *instruction, const Field *field) {
  return (int64_t *)((char *)instruction + field->member);
}

static int64_t field_mask(const Field *field) { return (INT64_C(1) << field->width) - 1; }

static int64_t field_min(const Field *field) {
  return field->is_signed ? -(INT64_C(1) << (field->width - 1)) : 0;
}

static int64_t field_max(const Field *field) { return field_min(field) + field_mask(field); }

//===--- Bits ---===//

static const char *form_problem(const VtaInstruction *instruction) {
  if (instruction->opcode >= VTA_OPCODE_COUNT)
    return "VTA has no such opcode";
  if (instruction->alu_op == DISPUTED_ALU_OP)
    return "ALU opcode 4 multiplies in VTA's simulator and is a left shift in its Chisel design";
  if (!vta_mnemonic(instruction))
    return "VTA has no such ALU opcode";
  if (instruction->opcode == VTA_LOAD && instruction->buffer == NARROW_ACCUMULATORS)
    return "VTA's Chisel and HLS designs have no 8-bit load into the accumulators";
  if (instruction->opcode == VTA_LOAD && instruction->buffer >= VTA_OUTPUTS)
    return "VTA cannot load into that buffer";
  if (instruction->opcode == VTA_STORE && instruction->buffer != VTA_OUTPUTS)
    return "VTA stores only from its output buffer";
  if (instruction->immediate && !instruction->has_immediate)
    return "it has an immediate that it does not use";
  return NULL;
}

const char *vta_pack(const VtaInstruction *instruction, uint8_t *bytes) {
  const char *problem = form_problem(instruction);
  if (problem)
    return problem;
  Engine engine = vta_engine(instruction);
  unsigned previous = neighbours[engine].previous, next = neighbours[engine].next;
  if ((instruction->pops | instruction->pushes) & ~(previous | next))
    return "VTA passes tokens only between the matrix engine and the load or the store engine";
  uint64_t words[2] = {instruction->opcode, 0};
  words[0] |= instruction->pops & previous ? POP_PREVIOUS : 0;
  words[0] |= instruction->pops & next ? POP_NEXT : 0;
  words[0] |= instruction->pushes & previous ? PUSH_PREVIOUS : 0;
  words[0] |= instruction->pushes & next ? PUSH_NEXT : 0;
  for (const Field *field = fields; field < fields + COUNT_OF(fields); field++)
    for (int i = 0; has_field(instruction, field) && i < field->count; i++) {
      int64_t value = values_of(instruction, field)[i];
      if (value < field_min(field) || value > field_max(field))
        return "a number does not fit its field of VTA's instruction";
      int bit = field->bit + (i * field->width);
      words[bit / 64] |= (uint64_t)(value & field_mask(field)) << bit % 64;
    }
  for (int i = 0; i < VTA_INSTRUCTION_BYTES; i++)
    bytes[i] = (uint8_t)(words[i / 8] >> (i % 8 * 8));
  return NULL;
}

const char *vta_unpack(const uint8_t *bytes, VtaInstruction *instruction) {
  uint64_t words[2] = {0, 0};
  for (int i = 0; i < VTA_INSTRUCTION_BYTES; i++)
    words[i / 8] |= (uint64_t)bytes[i] << (i % 8 * 8);
  *instruction = (VtaInstruction){.opcode = (VtaOpcode)(words[0] & OPCODE_MASK)};
  for (const Field *field = fields; field < fields + COUNT_OF(fields); field++)
    for (int i = 0; has_field(instruction, field) && i < field->count; i++) {
      int bit = field->bit + (i * field->width);
      int64_t value = (int64_t)(words[bit / 64] >> bit % 64 & (uint64_t)field_mask(field));
      values_in(instruction, field)[i] =
          value > field_max(field) ? value - field_mask(field) - 1 : value;
    }
  Engine engine = vta_engine(instruction);
  unsigned previous = neighbours[engine].previous, next = neighbours[engine].next;
  instruction->pops = (words[0] & POP_PREVIOUS ? previous : 0) | (words[0] & POP_NEXT ? next : 0);
  instruction->pushes =
      (words[0] & PUSH_PREVIOUS ? previous : 0) | (words[0] & PUSH_NEXT ? next : 0);

  uint8_t again[VTA_INSTRUCTION_BYTES];
  const char *problem = vta_pack(instruction, again);
  if (!problem && memcmp(again, bytes, sizeof again) != 0)
    return "a bit is set that this instruction does not use";
  return problem;
}

void vta_append_micro_op(Text *text, VtaMicroOp micro_op) {
  uint32_t word =
      (uint32_t)(micro_op.indices[VTA_DESTINATION] | micro_op.indices[VTA_SOURCE] << 11 |
                 micro_op.indices[VTA_WEIGHT] << 22);
  uint8_t bytes[VTA_MICRO_OP_BYTES];
  for (int i = 0; i < VTA_MICRO_OP_BYTES; i++)
    bytes[i] = (uint8_t)(word >> (8 * i));
  text_append(text, bytes, sizeof bytes);
}

//===--- Text ---===//

void vta_print(const VtaInstruction *instruction, Text *text) {
  text_printf(text, "%s", vta_mnemonic(instruction));
  if (instruction->opcode == VTA_LOAD)
    text_printf(text, " %s", buffers[instruction->buffer].name);
  for (const Field *field = fields; field < fields + COUNT_OF(fields); field++) {
    if (!field->key || !has_field(instruction, field))
      continue;
    const int64_t *values = values_of(instruction, field);
    bool is_immediate = field->member == MEMBER(immediate) && instruction->has_immediate;
    if (values[0] || values[field->count - 1] || is_immediate) {
      text_printf(text, " %s=", field->key);
      words_print_numbers(text, values, field->count);
    }
  }
}

static void parse_field(Words *words, const Field *field, VtaInstruction *instruction) {
  const char *text = words_option(words, field->key);
  if (!text)
    return;
  int64_t *values = values_in(instruction, field);
  if (field->is_signed)
    values[0] = words_number(words, field->key, text, field_min(field), field_max(field));
  else if (words_numbers(words, field->key, text, values, field->count) != field->count)
    words_fail(words, "'%s' takes %d numbers", field->key, field->count);
  for (int i = 0; i < field->count; i++)
    if (values[i] < field_min(field) || values[i] > field_max(field))
      words_fail(words, "'%s' must be from %" PRId64 " to %" PRId64, field->key, field_min(field),
                 field_max(field));
  if (field->member == MEMBER(immediate))
    instruction->has_immediate = 1;
}

static VtaBuffer parse_buffer(Words *words) {
  for (VtaBuffer buffer = 0; buffer < VTA_OUTPUTS; buffer++)
    if (words_flag(words, buffers[buffer].name))
      return buffer;
  words_fail(words, "a load needs its buffer: activation, weight, accumulator or micro_op");
  return VTA_INPUTS;
}

void vta_parse(Words *words, VtaInstruction *instruction) {
  *instruction = (VtaInstruction){.opcode = VTA_FINISH};
  int row = 0;
  while (row < COUNT_OF(mnemonics) && strcmp(mnemonics[row].name, words->mnemonic) != 0)
    row++;
  if (row == COUNT_OF(mnemonics)) {
    words_fail(words, "VTA has no instruction '%s'", words->mnemonic);
    return;
  }
  instruction->opcode = mnemonics[row].opcode;
  instruction->is_reset = mnemonics[row].is_reset;
  instruction->alu_op = mnemonics[row].alu_op;
  if (instruction->opcode == VTA_LOAD)
    instruction->buffer = parse_buffer(words);
  if (instruction->opcode == VTA_STORE)
    instruction->buffer = VTA_OUTPUTS;
  for (const Field *field = fields; field < fields + COUNT_OF(fields); field++)
    if (field->key && has_field(instruction, field))
      parse_field(words, field, instruction);
}
