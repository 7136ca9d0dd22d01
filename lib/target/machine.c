#include "target/machine.h"

#include "target/keys.h"

#include <inttypes.h>
#include <string.h>

static const char *const memory_names[MEMORY_COUNT] = {
    [MEMORY_DRAM] = "dram",         [MEMORY_ACTIVATION] = "activation",
    [MEMORY_WEIGHT] = "weight",     [MEMORY_ACCUMULATOR] = "accumulator",
    [MEMORY_MICRO_OP] = "micro_op",
};

static const struct {
  const char *name;
  int source_count;
} vector_ops[VECTOR_OP_COUNT] = {
    [VECTOR_FILL] = {"fill", 1},
    [VECTOR_COPY] = {"copy", 1},
    [VECTOR_ADD] = {"add", 2},
    [VECTOR_SUBTRACT] = {"subtract", 2},
    [VECTOR_MULTIPLY] = {"multiply", 2},
    [VECTOR_MAC] = {"mac", 2},
    [VECTOR_MIN] = {"min", 2},
    [VECTOR_MAX] = {"max", 2},
    [VECTOR_SHIFT] = {"shift", 2},
    [VECTOR_LOOKUP] = {"lookup", 2},
    [VECTOR_REQUANTIZE] = {"requantize", 4},
};

const char *memory_name(Memory memory) { return memory_names[memory]; }
const char *vector_op_name(VectorOp op) { return vector_ops[op].name; }
int vector_op_source_count(VectorOp op) { return vector_ops[op].source_count; }

Memory memory_named(const char *name) {
  int memory = 0;
  while (memory < MEMORY_COUNT && strcmp(memory_names[memory], name) != 0)
    memory++;
  return (Memory)memory;
}

VectorOp vector_op_named(const char *name) {
  int op = 0;
  while (op < VECTOR_OP_COUNT && strcmp(vector_ops[op].name, name) != 0)
    op++;
  return (VectorOp)op;
}

// A buffer takes a multiple of one row of accumulators, whatever it holds.
static NpucError *check_one_tile_fits(const Machine *machine) {
  int64_t size = machine->matrix.size, granule = size * (int64_t)sizeof(int32_t);
  const struct {
    Memory memory;
    int64_t bytes;
    const char *content;
  } needs[] = {
      {MEMORY_ACTIVATION, 2 * granule, "one tile's input and output"},
      {MEMORY_WEIGHT, (size * size) + (machine->isa == ISA_NPU ? 3 * granule : 0),
       "one tile of weights with its parameters"},
      {MEMORY_ACCUMULATOR, granule * machine->matrix.rows, "one tile of sums"},
  };
  for (int i = 0; i < COUNT_OF(needs); i++)
    if (machine->sram_bytes[needs[i].memory] < needs[i].bytes)
      return error_new("sram.%s_bytes: %" PRId64 " is too small for %s, which takes %" PRId64
                       " bytes where matrix.size is %" PRId64,
                       memory_name(needs[i].memory), machine->sram_bytes[needs[i].memory],
                       needs[i].content, needs[i].bytes, size);
  return NULL;
}

// The widths of VTA's bit-fields follow from its default geometry, and they are fixed here.
static NpucError *check_vta(const Machine *machine) {
  const struct {
    const char *key;
    int64_t value, required;
  } geometry[] = {{"matrix.size", machine->matrix.size, 16},
                  {"matrix.rows", machine->matrix.rows, 1},
                  {"vector.lanes", machine->vector.lanes, 16}};
  for (int i = 0; i < COUNT_OF(geometry); i++)
    if (geometry[i].value != geometry[i].required)
      return error_new("%s: must be %" PRId64 " for VTA's encoding, not %" PRId64
                       "; the target 'npu' takes other values",
                       geometry[i].key, geometry[i].required, geometry[i].value);

  static const struct {
    int64_t tile_bytes, most_bytes;
  } buffers[MEMORY_COUNT] = {[MEMORY_ACTIVATION] = {16, 32 << 10},
                             [MEMORY_WEIGHT] = {256, 256 << 10},
                             [MEMORY_ACCUMULATOR] = {64, 128 << 10},
                             [MEMORY_MICRO_OP] = {4, 32 << 10}};
  for (int memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++) {
    int64_t bytes = machine->sram_bytes[memory], tile = buffers[memory].tile_bytes;
    if (!bytes || bytes % tile || bytes > buffers[memory].most_bytes)
      return error_new("sram.%s_bytes: must be a multiple of %" PRId64 " from %" PRId64
                       " to %" PRId64 " for VTA's encoding, not %" PRId64,
                       memory_name((Memory)memory), tile, tile, buffers[memory].most_bytes, bytes);
  }

  unsigned alu = 1U << VECTOR_ADD | 1U << VECTOR_MIN | 1U << VECTOR_MAX | 1U << VECTOR_SHIFT;
  unsigned others = machine->vector.ops & ~alu;
  return others ? error_new("vector.ops: VTA's encoding has add, min, max and shift, but no %s",
                            vector_op_name((VectorOp)__builtin_ctz(others)))
                : NULL;
}

static NpucError *check_ranges(const Machine *machine) {
  const Target target = {.npu = machine};
  Fields fields = fields_of(&target);
  for (int i = 0; i < fields.count; i++) {
    const Field *field = &fields.items[i];
    const int64_t *number = field_member(&target, field);
    if (!field->is_in_device || !field->maximum || field_takes(field, *number))
      continue;
    NpucError *rule = field_range_rule(field);
    NpucError *error =
        error_new("%s: %s, not %" PRId64, field->key, npuc_error_message(rule), *number);
    npuc_error_free(rule);
    return error;
  }
  return NULL;
}

bool machine_equal(const Machine *a, const Machine *b) {
  const Target first = {.npu = a}, second = {.npu = b};
  Fields fields = fields_of(&first);
  for (int i = 0; i < fields.count; i++) {
    const Field *field = &fields.items[i];
    if (field->is_in_device && field->maximum &&
        memcmp(field_member(&first, field), field_member(&second, field), sizeof(int64_t)) != 0)
      return false;
  }
  return a->isa == b->isa && a->vector.ops == b->vector.ops;
}

NpucError *machine_check(const Machine *machine) {
  if (machine->isa != ISA_NPU && machine->isa != ISA_VTA)
    return error_new("isa: must be \"npu\" or \"vta\"");
  if (machine->vector.ops >> VECTOR_OP_COUNT)
    return error_new("vector.ops: has an unknown op");
  NpucError *error = check_ranges(machine);
  if (!error && machine->isa == ISA_VTA)
    error = check_vta(machine);
  else if (!error && machine->sram_bytes[MEMORY_MICRO_OP])
    error = error_new("sram.micro_op_bytes: must be 0, since only the isa \"vta\" has micro-ops");
  return error ? error : check_one_tile_fits(machine);
}
