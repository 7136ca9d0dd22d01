// The PTX interpreter, as the driver sees it.
#pragma once

#include "address_space.h"
#include "status.h"

enum { MESSAGE_BYTES = 512 };

typedef struct Instruction Instruction;

typedef struct {
  uint32_t offset, size;
} Parameter;

typedef struct {
  int index;
  uint64_t value;
} Constant;

typedef struct {
  const char *name;
  VEC(Parameter) parameters;
  VEC(Instruction) code;
  VEC(Constant) constants; // registers that hold literals and addresses
  int registers;
  uint32_t parameter_bytes, shared_bytes, local_bytes;
  uint32_t shared_grain; // the narrowest access that may reach shared memory
  uint32_t most_threads, required_threads[3];
} Kernel;

typedef struct {
  Arena arena;
  int version, architecture; // 70 for ".version 7.0"; 80 for ".target sm_80"
  VEC(Kernel *) kernels;
  VEC(uint64_t) variables; // in global memory
  char error[MESSAGE_BYTES];
} Program;

typedef struct {
  const Kernel *kernel;
  uint32_t blocks[3], threads[3], shared_bytes;
  uint8_t *parameters;
} Launch;

// Fills a zeroed program, which must be freed even after a failure.
bool program_parse(Program *program, const char *text, AddressSpace *global);
void program_free(Program *program, AddressSpace *global);

Status launch_run(const Launch *launch, AddressSpace *global, char error[MESSAGE_BYTES]);
