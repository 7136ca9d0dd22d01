#include "target/keys.h"

#include "support/cpu.h"
#include "support/parse.h"
#include "support/spelling.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

static NpucError *check_not_empty(const char *value) {
  return *value ? NULL : error_new("must not be empty");
}

static NpucError *check_llvm_features(const char *value) {
  const char *name;
  size_t length;
  while (parse_list_item(&value, &name, &length))
    if (length < 2 || (name[0] != '+' && name[0] != '-'))
      return error_new("'%.*s' must be a feature's name after + or -", (int)length, name);
  return NULL;
}

static NpucError *check_required_features(const char *value) {
  const char *name;
  size_t length;
  while (parse_list_item(&value, &name, &length))
    if (!cpu_feature_is_known(name, length))
      return error_new("the runtime cannot detect a feature named '%.*s'", (int)length, name);
  return NULL;
}

// Stored descriptions lack a key that is added to these tables, and tuning records hold a hash of
// the others. So a new key needs a default, and stays out of target_identity while it has that.
#define MEMBER(path) .key = #path, .offset = offsetof(Target, path)

#define ADVICE(path) MEMBER(path), .is_advice = true

static const Field cpu_fields[] = {
    {ADVICE(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {ADVICE(name), .check = check_not_empty},
    {MEMBER(kind), .type = FIELD_KIND},
    {MEMBER(llvm.triple), .check = check_not_empty},
    {MEMBER(llvm.cpu), .check = check_not_empty},
    {MEMBER(llvm.tune), .check = check_not_empty},
    {MEMBER(llvm.features), .check = check_llvm_features},
    {ADVICE(required_features), .check = check_required_features},
    {MEMBER(vector.bytes), .type = FIELD_POWER_OF_TWO, .minimum = 8, .maximum = 256},
    {ADVICE(vector.registers), .type = FIELD_INTEGER, .minimum = 4, .maximum = 256},
    {ADVICE(vector.fma_units), .type = FIELD_INTEGER, .minimum = 1, .maximum = 16},
    {ADVICE(vector.fma_latency), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {ADVICE(vector.loads_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 16},
    {MEMBER(cache.line_bytes), .type = FIELD_POWER_OF_TWO, .minimum = 16, .maximum = 1024},
    {MEMBER(cache.l1_bytes), .type = FIELD_INTEGER, .minimum = 1024, .maximum = 1 << 30},
    {MEMBER(cache.l2_bytes), .type = FIELD_INTEGER, .minimum = 1024, .maximum = 1 << 30},
    {ADVICE(layouts), .type = FIELD_LAYOUTS},
};

#define PART(path) .key = #path, .offset = offsetof(Machine, path), .is_in_device = true
#define SRAM(name, memory)                                                                         \
  .key = "sram." name "_bytes", .offset = offsetof(Machine, sram_bytes[memory]),                   \
  .is_in_device = true, .type = FIELD_INTEGER, .maximum = MAX_SRAM_BYTES

static const Field npu_fields[] = {
    {ADVICE(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {ADVICE(name), .check = check_not_empty},
    {MEMBER(kind), .type = FIELD_KIND},
    {PART(isa), .type = FIELD_ISA},
    {PART(queues.instructions), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(queues.tokens), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(matrix.size), .type = FIELD_POWER_OF_TWO, .minimum = 8, .maximum = 64},
    {PART(matrix.rows), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {PART(matrix.fill_cycles), .type = FIELD_INTEGER, .maximum = 4096},
    {PART(vector.lanes), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 256},
    {PART(vector.cycles_per_op), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {PART(vector.fill_cycles), .type = FIELD_INTEGER, .maximum = 4096},
    {PART(vector.ops), .type = FIELD_VECTOR_OPS},
    {SRAM("activation", MEMORY_ACTIVATION), .minimum = 1},
    {SRAM("weight", MEMORY_WEIGHT), .minimum = 1},
    {SRAM("accumulator", MEMORY_ACCUMULATOR), .minimum = 1},
    {SRAM("micro_op", MEMORY_MICRO_OP)},
    {PART(dma.pad_bytes_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(dram.bytes_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(dram.burst_bytes), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 4096},
    {PART(dram.latency_cycles), .type = FIELD_INTEGER, .maximum = 100000},
    {ADVICE(layouts), .type = FIELD_LAYOUTS},
    {ADVICE(host), .type = FIELD_HOST},
};

#define GPU(path) .key = #path, .offset = offsetof(Gpu, path), .is_in_device = true
#define COUNT(most) .type = FIELD_INTEGER, .minimum = 1, .maximum = (most)

static const Field gpu_fields[] = {
    {ADVICE(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {ADVICE(name), .check = check_not_empty},
    {MEMBER(kind), .type = FIELD_KIND},
    {GPU(language), .type = FIELD_LANGUAGE},
    {GPU(architecture)},
    {GPU(features), .check = gpu_check_features},
    {GPU(units), COUNT(65536)},
    {GPU(warp_size), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 128},
    {GPU(threads.per_block), COUNT(65536)},
    {GPU(threads.x), COUNT(65536)},
    {GPU(threads.y), COUNT(65536)},
    {GPU(threads.z), COUNT(65536)},
    {GPU(blocks.x), COUNT(INT32_MAX)},
    {GPU(blocks.y), COUNT(INT32_MAX)},
    {GPU(blocks.z), COUNT(INT32_MAX)},
    {GPU(memory.shared_bytes), .type = FIELD_INTEGER, .minimum = 1024, .maximum = 1 << 30},
    {GPU(memory.local_bytes), .type = FIELD_INTEGER, .minimum = 256, .maximum = 1 << 30},
    {GPU(memory.banks), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 128},
    {GPU(memory.vector_bytes), .type = FIELD_POWER_OF_TWO, .minimum = 4, .maximum = 64},
    {GPU(registers_per_thread), .is_advice = true, .type = FIELD_INTEGER, .minimum = 16,
     .maximum = 4096},
    {ADVICE(layouts), .type = FIELD_LAYOUTS},
    {ADVICE(host), .type = FIELD_HOST},
};

Fields fields_of(const Target *target) {
  return target->npu   ? (Fields){npu_fields, COUNT_OF(npu_fields)}
         : target->gpu ? (Fields){gpu_fields, COUNT_OF(gpu_fields)}
                       : (Fields){cpu_fields, COUNT_OF(cpu_fields)};
}

void *field_member(const Target *target, const Field *field) {
  const void *device = target->npu ? (const void *)target->npu : target->gpu;
  return (char *)(field->is_in_device ? device : target) + field->offset;
}

bool field_takes(const Field *field, int64_t number) {
  return number >= field->minimum && number <= field->maximum &&
         (field->type != FIELD_POWER_OF_TWO || !(number & (number - 1)));
}

NpucError *field_range_rule(const Field *field) {
  return error_new("must be %s from %" PRId64 " to %" PRId64,
                   field->type == FIELD_POWER_OF_TWO ? "a power of two" : "an integer",
                   field->minimum, field->maximum);
}

const Field *field_named(const Target *target, const char *key) {
  Fields fields = fields_of(target);
  for (int i = 0; i < fields.count; i++)
    if (strcmp(fields.items[i].key, key) == 0)
      return &fields.items[i];
  return NULL;
}

bool key_is_group(const Target *target, const char *key) {
  Fields fields = fields_of(target);
  size_t length = strlen(key);
  for (int i = 0; i < fields.count; i++)
    if (strncmp(fields.items[i].key, key, length) == 0 && fields.items[i].key[length] == '.')
      return true;
  return false;
}

static bool has_key_or_group(const Target *target, const char *key) {
  return field_named(target, key) || key_is_group(target, key);
}

NpucError *unknown_key_error(Target *target, const char *key) {
  const char *kind = target_kind_phrase(target);
  if (key_is_group(target, key))
    return error_new("'%s' is a group of keys; name one of them, as in '%s.KEY'", key, key);
  if (target_has_device(target) && has_key_or_group(&(Target){0}, key))
    return error_new("'%s' is a key of the CPU beside the %s; write 'host.%s', or in a description "
                     "put it within \"host\"",
                     key, target->npu ? "NPU" : "GPU", key);
  if (has_key_or_group(&(Target){.npu = &(Machine){0}}, key))
    return error_new("'%s' is a key of an NPU, and this target is %s; start from the target "
                     "'npu' or 'vta', which a description does with \"extends\": \"npu\"",
                     key, kind);
  if (has_key_or_group(&(Target){.gpu = &(Gpu){0}}, key))
    return error_new(
        "'%s' is a key of a GPU, and this target is %s; start from the target "
        "'opencl', 'cuda' or 'metal', which a description does with \"extends\": \"opencl\"",
        key, kind);
  Fields fields = fields_of(target);
  Suggestion suggestion = {.typed = key};
  Text keys = {.arena = &target->arena};
  for (int i = 0; i < fields.count; i++) {
    suggestion_offer(&suggestion, fields.items[i].key);
    text_printf(&keys, "%s%s", i ? ", " : "", fields.items[i].key);
  }
  if (suggestion.best)
    return error_new("unknown key '%s'; did you mean '%s'?", key, suggestion.best);
  return error_new("unknown key '%s'; the keys are %s", key, text_string(&keys));
}
