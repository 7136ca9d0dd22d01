// The instruction set "npu". A function that returns a string returns NULL or the cause.
//
// A load's and a store's operands are the destination and the source. A matmul's are the
// accumulator, the activation and the weight.
#pragma once

#include "sim/isa.h"

enum { LOOKUP_TABLE_BYTES = 256 };

// "sync", "load", "store", "matmul", or the name of the vector op.
const char *instruction_mnemonic(const Instruction *instruction);

// With the destination.
int instruction_operand_count(const Instruction *instruction);
bool instruction_reads_destination(const Instruction *instruction);

// With a load's padding. The steps are INT64_MAX on overflow.
int64_t instruction_padded_extent(const Instruction *instruction, int loop);
int64_t instruction_padded_width(const Instruction *instruction);
int64_t instruction_steps(const Instruction *instruction);

// The engine that runs an opcode other than a sync.
static inline Engine opcode_engine(Opcode opcode) {
  static const Engine engines[] = {[OPCODE_LOAD] = ENGINE_LOAD,
                                   [OPCODE_STORE] = ENGINE_STORE,
                                   [OPCODE_MATMUL] = ENGINE_MATRIX,
                                   [OPCODE_VECTOR] = ENGINE_VECTOR};
  return engines[opcode];
}

// Whether the machine can run it: fields, ops, memories, alignment and bounds.
const char *instruction_check(Arena *arena, const Machine *machine, int64_t dram_bytes,
                              const Instruction *instruction);

// The part of that which is the same for every machine: whether it can be encoded.
const char *instruction_check_form(const Instruction *instruction);

// The bytes that an operand covers, for an instruction of the right form. `storage` holds the
// loops.
typedef struct {
  int64_t extents[MAX_ACCESS_LOOPS], strides[MAX_ACCESS_LOOPS];
} AccessStorage;
AccessPattern instruction_access(const Machine *machine, const Instruction *instruction,
                                 int operand, AccessStorage *storage);

// Adds to the footprint. Addresses may count from anywhere.
void instruction_footprint(const Machine *machine, const Instruction *instruction,
                           Footprint *footprint);

InstructionCost instruction_cost(const Machine *machine, const Instruction *instruction);

// Appends an instruction of the right form. Fields that its opcode does not use are dropped.
void instruction_encode(const Instruction *instruction, Text *code);

const char *instruction_decode(const uint8_t *bytes, int64_t available, Instruction *instruction,
                               int *size);

// The functions of npu_instruction_set that have files of their own.
void instruction_execute(const Machine *machine, const Instruction *instruction,
                         const Memories *memories, int64_t first, int64_t end);
void instruction_print(const Instruction *instruction, Text *text);
void instruction_parse(Words *words, Instruction *instruction);
