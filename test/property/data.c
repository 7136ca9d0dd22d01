#include "data.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTE = 0xA5, THREADS = 2 };

static size_t element_size(Element element) { return ((size_t)elements[element].bits + 7) / 8; }

static size_t tensor_bytes(Tensor tensor) {
  return (size_t)shape_elements(tensor.shape) * element_size(tensor.element);
}

// The bits of a small whole number.
static uint64_t encode(Element element, int number) {
  if (!is_float(element))
    return (uint64_t)number;
  double wide = number;
  float narrow = (float)number;
  uint64_t bits = 0;
  memcpy(&bits, element == F64 ? (void *)&wide : (void *)&narrow,
         element == F64 ? sizeof wide : sizeof narrow);
  if (element == F16 && number)
    return ((bits >> 16) & 0x8000) | (((bits & 0x7FFFFFFF) >> 13) - ((127 - 15) << 10));
  return element == BF16 ? bits >> 16 : bits;
}

InterpTensor *draw_inputs(Arena *arena, MlirOperation function, Tensors inputs, int64_t seed) {
  Random random = random_new(seed, STREAM_DATA);
  InterpTensor *tensors = ARENA_NEW(arena, InterpTensor, inputs.count);
  for (int i = 0; i < inputs.count; i++) {
    Tensor input = inputs.items[i];
    size_t size = element_size(input.element);
    int bound = (int)input.bound;
    char *data = arena_alloc(arena, tensor_bytes(input), 1);
    for (size_t at = 0; at < tensor_bytes(input); at += size) {
      uint64_t bits =
          encode(input.element, input.element == BOOL ? random_below(&random, 2)
                                                      : random_between(&random, -bound, bound));
      memcpy(data + at, &bits, size);
    }
    tensors[i] = (InterpTensor){.type = value_type(op_argument(function, i)), .data = data};
  }
  return tensors;
}

static uint64_t element_bits(Element element, const void *data, int64_t position) {
  static const uint64_t infinities[] = {
      [F32] = 0x7F800000, [F64] = 0x7FF0000000000000, [F16] = 0x7C00, [BF16] = 0x7F80};
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + ((size_t)position * element_size(element)),
         element_size(element));
  if (!is_float(element))
    return bits;
  uint64_t all_but_sign = UINT64_MAX >> (65 - elements[element].bits);
  uint64_t magnitude = bits & all_but_sign;
  return magnitude > infinities[element] ? all_but_sign : magnitude ? bits : 0;
}

const char *outputs_difference(Arena *arena, Tensors outputs, const InterpTensor *expected,
                               const InterpTensor *actual) {
  for (int i = 0; i < outputs.count; i++) {
    Tensor output = outputs.items[i];
    for (int64_t at = 0, count = shape_elements(output.shape); at < count; at++) {
      uint64_t wanted = element_bits(output.element, expected[i].data, at);
      uint64_t got = element_bits(output.element, actual[i].data, at);
      if (got != wanted)
        return arena_printf(arena, "element %" PRId64 " of %s is 0x%" PRIx64 ", not 0x%" PRIx64, at,
                            output.name, got, wanted);
    }
  }
  return NULL;
}

// A buffer that ends at a page that cannot be touched, and follows a zone of GUARD_BYTE.
typedef struct {
  unsigned char *zone, *data;
  size_t mapped;
} Guarded;

static Guarded guarded_new(size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = ((bytes / page) + 2) * page;
  unsigned char *zone =
      mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zone == MAP_FAILED || mprotect(zone + usable, page, PROT_NONE) != 0) {
    perror("cannot map a buffer");
    abort();
  }
  memset(zone, GUARD_BYTE, usable);
  return (Guarded){zone, zone + usable - bytes, usable + page};
}

// Returns whether the zone was intact.
static bool guarded_free(Guarded buffer) {
  const unsigned char *at = buffer.zone;
  while (at < buffer.data && *at == GUARD_BYTE)
    at++;
  bool is_intact = at == buffer.data;
  munmap(buffer.zone, buffer.mapped);
  return is_intact;
}

static const char *run_entry(Arena *arena, const NpucEntry *entry, const char *device,
                             const Program *program, const NpucInput *inputs,
                             const NpucOutput *outputs) {
  NpucInstance *instance;
  NpucInstanceOptions options = {
      .struct_size = sizeof options, .threads = THREADS, .device = device};
  NpucError *error = npuc_instance_create(entry, &options, &instance);
  if (!error)
    error = npuc_instance_run(instance, inputs, (size_t)program->inputs.count, outputs,
                              (size_t)program->outputs.count);
  npuc_instance_destroy(instance);
  const char *problem = error ? arena_printf(arena, "%s", npuc_error_message(error)) : NULL;
  npuc_error_free(error);
  return problem;
}

const char *compiled_difference(Arena *arena, const NpucEntry *entry, const char *device,
                                const Program *program, const InterpTensor *inputs,
                                const InterpTensor *expected) {
  int input_count = program->inputs.count, output_count = program->outputs.count;
  Guarded *buffers = ARENA_NEW(arena, Guarded, input_count + output_count);
  NpucInput *arguments = ARENA_NEW(arena, NpucInput, input_count);
  NpucOutput *results = ARENA_NEW(arena, NpucOutput, output_count);
  InterpTensor *actual = ARENA_NEW(arena, InterpTensor, output_count);
  for (int i = 0; i < input_count; i++) {
    size_t bytes = tensor_bytes(program->inputs.items[i]);
    buffers[i] = guarded_new(bytes);
    arguments[i] = (NpucInput){memcpy(buffers[i].data, inputs[i].data, bytes), bytes};
  }
  for (int i = 0; i < output_count; i++) {
    size_t bytes = tensor_bytes(program->outputs.items[i]);
    buffers[input_count + i] = guarded_new(bytes);
    results[i] = (NpucOutput){buffers[input_count + i].data, bytes};
    actual[i].data = results[i].data;
  }
  const char *problem = run_entry(arena, entry, device, program, arguments, results);
  if (!problem)
    problem = outputs_difference(arena, program->outputs, expected, actual);
  for (int i = 0; i < input_count; i++)
    if (memcmp(arguments[i].data, inputs[i].data, arguments[i].bytes) != 0)
      problem = "an input was overwritten";
  for (int i = 0; i < input_count + output_count; i++)
    if (!guarded_free(buffers[i]))
      problem = "the memory before a buffer was overwritten";
  return problem;
}
