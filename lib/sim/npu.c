// What an instruction of the set "npu" touches and costs, and the set's table.
#include "sim/npu.h"

#include "support/integer.h"

#include <assert.h>

const char *instruction_mnemonic(const Instruction *instruction) {
  static const char *const names[] = {"sync", "load", "store", "matmul"};
  return instruction->opcode == OPCODE_VECTOR ? vector_op_name(instruction->vector.op)
                                              : names[instruction->opcode];
}

int instruction_operand_count(const Instruction *instruction) {
  static const int counts[] = {0, 2, 2, 3};
  return instruction->opcode == OPCODE_VECTOR ? 1 + vector_op_source_count(instruction->vector.op)
                                              : counts[instruction->opcode];
}

static int64_t padded(const Instruction *instruction, int level, int64_t extent) {
  if (instruction->opcode != OPCODE_LOAD)
    return extent;
  return instruction->padding.before[level] + extent + instruction->padding.after[level];
}

int64_t instruction_padded_extent(const Instruction *instruction, int loop) {
  return padded(instruction, loop, instruction->extents[loop]);
}

int64_t instruction_padded_width(const Instruction *instruction) {
  return padded(instruction, instruction->loop_count, instruction->width);
}

int64_t instruction_steps(const Instruction *instruction) {
  int64_t steps = instruction->opcode != OPCODE_SYNC;
  for (int i = 0; steps && i < instruction->loop_count; i++)
    if (!checked_mul(steps, instruction_padded_extent(instruction, i), &steps))
      return INT64_MAX;
  return steps;
}

static int64_t vector_operand_bytes(const Instruction *instruction, int index) {
  const InstructionOperand *operand = &instruction->operands[index];
  if (operand->kind == OPERAND_IMMEDIATE)
    return 0;
  if (instruction->vector.op == VECTOR_LOOKUP && index == 2)
    return LOOKUP_TABLE_BYTES;
  return (operand->is_broadcast ? 1 : instruction->width) * (operand->kind == OPERAND_I32 ? 4 : 1);
}

AccessPattern instruction_access(const Machine *machine, const Instruction *instruction,
                                 int operand, AccessStorage *storage) {
  const InstructionOperand *place = &instruction->operands[operand];
  AccessPattern access = {.memory = place->memory,
                          .address = place->address,
                          .width = instruction->width,
                          .loop_count = instruction->loop_count,
                          .extents = storage->extents,
                          .strides = storage->strides};
  for (int i = 0; i < instruction->loop_count; i++) {
    storage->extents[i] =
        operand == 0 ? instruction_padded_extent(instruction, i) : instruction->extents[i];
    storage->strides[i] = place->strides[i];
  }
  if (instruction->opcode == OPCODE_LOAD && operand == 0) {
    access.width = instruction_padded_width(instruction);
  } else if (instruction->opcode == OPCODE_VECTOR) {
    access.width = vector_operand_bytes(instruction, operand);
  } else if (instruction->opcode == OPCODE_MATMUL) {
    access.width = machine->matrix.size * (operand == 0 ? 4 : 1);
    if (operand == 2) {
      storage->extents[access.loop_count] = machine->matrix.size;
      storage->strides[access.loop_count++] = instruction->matrix.row_stride;
    }
  }
  return access;
}

bool instruction_reads_destination(const Instruction *instruction) {
  if (instruction->opcode == OPCODE_MATMUL)
    return !instruction->matrix.overwrites;
  return instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_MAC;
}

void instruction_footprint(const Machine *machine, const Instruction *instruction,
                           Footprint *footprint) {
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    AccessStorage storage;
    AccessPattern access = instruction_access(machine, instruction, i, &storage);
    if (i == 0)
      footprint_write(footprint, access);
    if (i > 0 || instruction_reads_destination(instruction))
      footprint_read(footprint, access);
  }
}

static InstructionCost transfer_cost(const Machine *machine, const Instruction *instruction) {
  AccessStorage storage;
  int in_dram = instruction->opcode == OPCODE_LOAD ? 1 : 0;
  AccessPattern access = instruction_access(machine, instruction, in_dram, &storage);
  int64_t runs = 1;
  for (int i = 0; i < instruction->loop_count; i++)
    runs *= instruction->extents[i];
  int64_t padding = (instruction_steps(instruction) * instruction_padded_width(instruction)) -
                    (runs * instruction->width);
  return (InstructionCost){.has_latency = true,
                           .dram_bytes = access_charged_bytes(machine, access),
                           .cycles = ceil_div(padding, machine->dma.pad_bytes_per_cycle)};
}

static int64_t matmul_cycles(const Machine *machine, const Instruction *instruction) {
  int64_t steps = instruction_steps(instruction);
  int last = instruction->loop_count - 1;
  assert(last < MAX_LOOPS);
  if (last < 0 || instruction->operands[2].strides[last] || !instruction->operands[0].strides[last])
    return steps;
  int64_t rows = instruction->extents[last];
  return steps / rows * ceil_div(rows, machine->matrix.rows);
}

static int64_t vector_cycles(const Machine *machine, const Instruction *instruction) {
  return instruction_steps(instruction) * ceil_div(instruction->width, machine->vector.lanes) *
         machine->vector.cycles_per_op;
}

InstructionCost instruction_cost(const Machine *machine, const Instruction *instruction) {
  InstructionCost cost = {0};
  if (instruction->opcode == OPCODE_MATMUL)
    cost.cycles = machine->matrix.fill_cycles + matmul_cycles(machine, instruction);
  else if (instruction->opcode == OPCODE_VECTOR)
    cost.cycles = machine->vector.fill_cycles + vector_cycles(machine, instruction);
  else if (instruction->opcode != OPCODE_SYNC)
    cost = transfer_cost(machine, instruction);
  return cost;
}

static const char *decode(const uint8_t *bytes, int64_t available, Operation *operation) {
  Instruction instruction;
  const char *fault = instruction_decode(bytes, available, &instruction, &operation->size);
  if (fault)
    return fault;
  operation->bytes = bytes;
  operation->mnemonic = instruction_mnemonic(&instruction);
  operation->engine = instruction.engine;
  operation->pops = instruction.pops;
  operation->pushes = instruction.pushes;
  return NULL;
}

// An Instruction is many times the size of its encoding, so none is kept.
static Instruction unpack(const Operation *operation) {
  Instruction instruction;
  int size;
  const char *fault = instruction_decode(operation->bytes, operation->size, &instruction, &size);
  assert(!fault);
  return instruction;
}

static const char *analyze(Analysis *analysis, Operation *operation) {
  const Stream *stream = analysis->stream;
  Instruction instruction = unpack(operation);
  const char *fault =
      instruction_check(analysis->arena, &stream->machine, stream->dram_bytes, &instruction);
  if (fault)
    return fault;
  operation->cost = instruction_cost(&stream->machine, &instruction);
  operation->steps = instruction_steps(&instruction);
  return NULL;
}

static void add_footprint(const Machine *machine, const Operation *operation,
                          Footprint *footprint) {
  Instruction instruction = unpack(operation);
  instruction_footprint(machine, &instruction, footprint);
}

static void execute(const Machine *machine, const Operation *operation, const Memories *memories,
                    int64_t first, int64_t end) {
  Instruction instruction = unpack(operation);
  instruction_execute(machine, &instruction, memories, first, end);
}

static void print(const Operation *operation, Text *text) {
  Instruction instruction = unpack(operation);
  instruction_print(&instruction, text);
}

static void parse(Words *words, unsigned pops, unsigned pushes, Text *code) {
  Instruction instruction = {.pops = pops, .pushes = pushes};
  instruction_parse(words, &instruction);
  const char *fault = words->error ? NULL : instruction_check_form(&instruction);
  if (fault)
    words_fail(words, "%s", fault);
  if (!words->error)
    instruction_encode(&instruction, code);
}

#define ALL_BUT(engine) [engine] = (((1U << ENGINE_COUNT) - 1) & ~(1U << (engine)))

const InstructionSet npu_instruction_set = {
    .name = "npu",
    .partners = {ALL_BUT(ENGINE_LOAD), ALL_BUT(ENGINE_MATRIX), ALL_BUT(ENGINE_VECTOR),
                 ALL_BUT(ENGINE_STORE)},
    .decode = decode,
    .analyze = analyze,
    .footprint = add_footprint,
    .execute = execute,
    .print = print,
    .parse = parse,
};
