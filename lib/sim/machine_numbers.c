#include "sim/machine_numbers.h"

#include <stddef.h>

#define NUMBER(member) {#member, offsetof(Machine, member)}

static const struct {
  const char *key;
  size_t offset;
} numbers[MACHINE_NUMBER_COUNT] = {
    NUMBER(queues.instructions),
    NUMBER(queues.tokens),
    NUMBER(matrix.size),
    NUMBER(matrix.rows),
    NUMBER(matrix.fill_cycles),
    NUMBER(vector.lanes),
    NUMBER(vector.cycles_per_op),
    NUMBER(vector.fill_cycles),
    {"sram.activation_bytes", offsetof(Machine, sram_bytes[MEMORY_ACTIVATION])},
    {"sram.weight_bytes", offsetof(Machine, sram_bytes[MEMORY_WEIGHT])},
    {"sram.accumulator_bytes", offsetof(Machine, sram_bytes[MEMORY_ACCUMULATOR])},
    {"sram.micro_op_bytes", offsetof(Machine, sram_bytes[MEMORY_MICRO_OP])},
    NUMBER(dma.pad_bytes_per_cycle),
    NUMBER(dram.bytes_per_cycle),
    NUMBER(dram.burst_bytes),
    NUMBER(dram.latency_cycles),
};

const char *machine_number_key(int index) { return numbers[index].key; }

int64_t *machine_number(Machine *machine, int index) {
  return (void *)((char *)machine + numbers[index].offset);
}
