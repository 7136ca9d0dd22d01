// Which instructions of the set "npu" are legal.
#include "sim/npu.h"

#include "support/integer.h"

#include <inttypes.h>

#define MAX_WORK (INT64_C(1) << 32)
enum { MAX_TRANSFER_STEPS = 1 << 24 };

static bool is_number(int64_t value, int64_t min) {
  return value >= min && value <= MAX_DRAM_BYTES;
}

static bool is_sram(Memory memory) {
  return memory == MEMORY_ACTIVATION || memory == MEMORY_WEIGHT || memory == MEMORY_ACCUMULATOR;
}

static bool is_immediate(const Instruction *instruction, int operand) {
  return instruction->opcode == OPCODE_VECTOR &&
         instruction->operands[operand].kind == OPERAND_IMMEDIATE;
}

static const char *check_numbers(const Instruction *instruction) {
  bool is_load = instruction->opcode == OPCODE_LOAD;
  for (int i = 0; i < instruction->loop_count; i++)
    if (!is_number(instruction->extents[i], !is_load))
      return "a loop's extent must be from 1 (0 in a load) to 2^40";
  if (instruction->opcode != OPCODE_MATMUL && !is_number(instruction->width, !is_load))
    return "the width must be from 1 (0 in a load) to 2^40";
  for (int i = 0; is_load && i <= instruction->loop_count; i++)
    if (!is_number(instruction->padding.before[i], 0) ||
        !is_number(instruction->padding.after[i], 0))
      return "padding must be from 0 to 2^40";
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    const InstructionOperand *operand = &instruction->operands[i];
    bool is_valid = is_number(operand->address, 0);
    for (int loop = 0; loop < instruction->loop_count; loop++)
      is_valid &= is_number(operand->strides[loop], 0);
    if (!is_valid && !is_immediate(instruction, i))
      return "addresses and strides must be from 0 to 2^40";
  }
  return NULL;
}

static const char *check_transfer(const Instruction *instruction) {
  int in_dram = instruction->opcode == OPCODE_LOAD ? 1 : 0;
  if (instruction->operands[in_dram].memory == MEMORY_DRAM &&
      is_sram(instruction->operands[1 - in_dram].memory))
    return NULL;
  return in_dram ? "a load goes to an SRAM from dram" : "a store goes to dram from an SRAM";
}

static const char *check_matmul(const Instruction *instruction) {
  const InstructionOperand *operands = instruction->operands;
  if (operands[0].memory != MEMORY_ACCUMULATOR || operands[1].memory != MEMORY_ACTIVATION ||
      operands[2].memory != MEMORY_WEIGHT)
    return "a matmul's operands are in the accumulator, activation and weight SRAMs, in that order";
  return is_number(instruction->matrix.row_stride, 0) ? NULL
                                                      : "the row stride must be from 0 to 2^40";
}

static const char *check_table(const Instruction *instruction) {
  const InstructionOperand *table = &instruction->operands[2];
  bool moves = false;
  for (int i = 0; i < instruction->loop_count; i++)
    moves |= table->strides[i] != 0;
  return table->kind != OPERAND_I8 || moves ? "a table is of i8, and its strides are 0" : NULL;
}

static const char *check_vector(const Instruction *instruction) {
  const InstructionOperand *operands = instruction->operands;
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    bool has_type = operands[i].kind == OPERAND_I8 || operands[i].kind == OPERAND_I32;
    if (!is_immediate(instruction, i) && !(has_type && is_sram(operands[i].memory)))
      return "a vector operand is an immediate, or i8 or i32 in an SRAM";
  }
  if (is_immediate(instruction, 0) || operands[0].is_broadcast)
    return "the destination can be neither an immediate nor broadcast";
  VectorOp op = instruction->vector.op;
  if (op == VECTOR_FILL && !is_immediate(instruction, 1))
    return "a fill's source is an immediate";
  if (op == VECTOR_REQUANTIZE &&
      (operands[0].kind != OPERAND_I8 || operands[0].memory != MEMORY_ACTIVATION))
    return "a requantize writes i8 to the activation SRAM";
  if (op == VECTOR_REQUANTIZE && instruction->vector.min > instruction->vector.max)
    return "a requantize's min is above its max";
  return op == VECTOR_LOOKUP ? check_table(instruction) : NULL;
}

const char *instruction_check_form(const Instruction *instruction) {
  Opcode opcode = instruction->opcode;
  if ((unsigned)opcode > OPCODE_VECTOR)
    return "the opcode is unknown";
  if (opcode == OPCODE_VECTOR && (unsigned)instruction->vector.op >= VECTOR_OP_COUNT)
    return "the vector op is unknown";
  if ((unsigned)instruction->engine >= ENGINE_COUNT ||
      (opcode != OPCODE_SYNC && instruction->engine != opcode_engine(opcode)))
    return "its engine does not run that opcode";
  if ((instruction->pops | instruction->pushes) &
      ~npu_instruction_set.partners[instruction->engine])
    return "an engine has token queues only to the other engines";
  if (opcode == OPCODE_SYNC)
    return NULL;
  bool is_transfer = opcode == OPCODE_LOAD || opcode == OPCODE_STORE;
  if ((unsigned)instruction->loop_count > (is_transfer ? MAX_DMA_LOOPS : MAX_LOOPS))
    return is_transfer ? "a transfer has at most 2 loops" : "an instruction has at most 6 loops";
  const char *fault = check_numbers(instruction);
  if (fault)
    return fault;
  if (is_transfer)
    return check_transfer(instruction);
  return opcode == OPCODE_MATMUL ? check_matmul(instruction) : check_vector(instruction);
}

static int64_t alignment(const Machine *machine, const Instruction *instruction, int operand) {
  if (instruction->opcode == OPCODE_MATMUL)
    return machine->matrix.size * (operand == 0 ? 4 : 1);
  bool is_wide = instruction->operands[operand].kind == OPERAND_I32;
  return instruction->opcode == OPCODE_VECTOR && is_wide ? 4 : 1;
}

static const char *check_operand(Arena *arena, const Machine *machine, int64_t dram_bytes,
                                 const Instruction *instruction, int operand) {
  AccessStorage storage;
  AccessPattern access = instruction_access(machine, instruction, operand, &storage);
  const char *memory = memory_name(access.memory);
  int64_t multiple = alignment(machine, instruction, operand), bits = access.address;
  for (int i = 0; i < access.loop_count; i++)
    bits |= access.strides[i];
  if (bits & (multiple - 1))
    return arena_printf(arena,
                        "the address and strides of operand %d, in %s, must be multiples of "
                        "%" PRId64,
                        operand, memory, multiple);
  int64_t size = access.memory == MEMORY_DRAM ? dram_bytes : machine->sram_bytes[access.memory];
  int64_t end = access_end(access);
  if (end > size && end > access.address)
    return arena_printf(arena,
                        "operand %d spans %s bytes %" PRId64 " to %" PRId64 ", but %s has %" PRId64,
                        operand, memory, access.address, end - 1, memory, size);
  return NULL;
}

const char *instruction_check(Arena *arena, const Machine *machine, int64_t dram_bytes,
                              const Instruction *instruction) {
  const char *fault = instruction_check_form(instruction);
  Opcode opcode = instruction->opcode;
  if (fault || opcode == OPCODE_SYNC)
    return fault;
  if (opcode == OPCODE_VECTOR && !(machine->vector.ops >> instruction->vector.op & 1))
    return arena_printf(arena, "the machine's vector.ops has no %s",
                        instruction_mnemonic(instruction));
  for (int i = 0; !fault && i < instruction_operand_count(instruction); i++)
    if (!is_immediate(instruction, i))
      fault = check_operand(arena, machine, dram_bytes, instruction, i);
  if (fault)
    return fault;
  int64_t steps = instruction_steps(instruction), work;
  if ((opcode == OPCODE_LOAD || opcode == OPCODE_STORE) && steps > MAX_TRANSFER_STEPS)
    return "a transfer has at most 2^24 steps";
  int64_t width = opcode == OPCODE_MATMUL ? 1 : instruction_padded_width(instruction);
  if (!checked_mul(steps, width, &work) || work > MAX_WORK)
    return "an instruction covers at most 2^32 bytes, elements or products";
  return NULL;
}
