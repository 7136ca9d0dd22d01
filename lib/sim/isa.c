#include "sim/isa.h"

#include <string.h>

static const char *const engine_names[ENGINE_COUNT] = {"load", "matrix", "vector", "store"};

const char *engine_name(Engine engine) { return engine_names[engine]; }

Engine engine_named(const char *name) {
  Engine engine = 0;
  while (engine < ENGINE_COUNT && strcmp(name, engine_names[engine]) != 0)
    engine++;
  return engine;
}

const InstructionSet *instruction_set(Isa isa) {
  if (isa == ISA_VTA)
    return &vta_instruction_set;
  return isa == ISA_NPU ? &npu_instruction_set : NULL;
}
