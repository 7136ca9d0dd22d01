// A stream's instructions, decoded.
#pragma once

#include "sim/isa.h"

typedef struct {
  const Stream *stream;
  const InstructionSet *set;
  Operation *operations;
  int count;
} Program;

// Only decodes, so the operations have no costs. The program points at the stream.
NPUC_MUST_USE NpucError *program_decode(Arena *arena, const Stream *stream, Program *program);

// Decodes, and checks each instruction against the stream's machine and DRAM size.
NPUC_MUST_USE NpucError *program_analyze(Arena *arena, const Stream *stream, Program *program);

// Such as `instruction 12 (matmul, in layer "conv1")`.
const char *program_describe(Arena *arena, const Program *program, int index);

// Turns a copy of the stream's code into what a machine runs whose image starts at `base`.
NPUC_MUST_USE NpucError *stream_relocate(const Stream *stream, uint8_t *code, int64_t base);
