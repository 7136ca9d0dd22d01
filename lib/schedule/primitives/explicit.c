// Primitives that construct a stream, an instruction at a time. They number its buffers in the
// order of the text: first the arguments, which are in DRAM, and then each npu.alloc.
#include "dialects/npu/npu.h"
#include "ir/function.h"
#include "schedule/schedule.h"

#include <inttypes.h>
#include <string.h>

static int64_t step_int(const Step *step, const char *name) {
  return mlirIntegerAttrGetValueInt(
      mlirDictionaryAttrGetElementByName(step->attributes, string_ref(name)));
}

static bool require_open_stream(Schedule *schedule, Machine *machine) {
  MlirOperation kernel = schedule->kernel;
  bool has_machine = stream_machine(kernel, machine);
  if (!function_is_stream(kernel))
    return refuse(schedule, "adds to a stream, but @%s is not marked {%s}", function_name(kernel),
                  STREAM_ATTRIBUTE);
  if (!has_machine)
    return refuse(schedule, "needs a target that is an NPU");
  if (stream_encoding(kernel).ptr || stream_has_tokens(kernel))
    return refuse(schedule, "cannot add to @%s, whose tokens are already placed",
                  function_name(kernel));
  return true;
}

// The buffer whose number is the attribute `role`. MEMORY_COUNT stands for any SRAM.
static bool require_buffer(Schedule *schedule, const Step *step, const char *role, Memory wanted,
                           int64_t bytes, MlirValue *buffer) {
  MlirOperation kernel = schedule->kernel;
  int64_t number = step_int(step, role), count = 0;
  *buffer = NO_VALUE;
  for (; count < op_argument_count(kernel); count++)
    if (count == number)
      *buffer = op_argument(kernel, (int)count);
  FOR_EACH_OP (op, op_body(kernel))
    if (op_is(op, "npu.alloc") && count++ == number)
      *buffer = op_result(op, 0);
  if (!buffer->ptr)
    return refuse(schedule,
                  "%s: there is no buffer %" PRId64 "; @%s has %" PRId64 ", numbered from 0", role,
                  number, function_name(kernel), count);
  if (!mlirTypeIsAMemRef(value_type(*buffer)) || shaped_type_problem(value_type(*buffer)) ||
      npu_memory(*buffer) == MEMORY_COUNT)
    return refuse(schedule, "%s: buffer %" PRId64 " is none that an NPU can use", role, number);
  Memory memory = npu_memory(*buffer);
  if (wanted == MEMORY_COUNT ? memory == MEMORY_DRAM : memory != wanted)
    return refuse(schedule, "%s: buffer %" PRId64 " is in %s, but must be in %s", role, number,
                  memory_name(memory), wanted == MEMORY_COUNT ? "SRAM" : memory_name(wanted));
  int64_t size = shaped_type_bytes(value_type(*buffer));
  return bytes <= size ||
         refuse(schedule, "%s: needs %" PRId64 " bytes, but buffer %" PRId64 " has %" PRId64, role,
                bytes, number, size);
}

static bool require_element(Schedule *schedule, const Step *step, const char *role,
                            MlirValue buffer, MlirType wanted, const char *why) {
  MlirType element = element_of(value_type(buffer));
  Arena *arena = schedule->builder.arena;
  return mlirTypeEqual(element, wanted) ||
         refuse(schedule, "%s: buffer %" PRId64 " holds %s, but must hold %s, since %s", role,
                step_int(step, role), type_text(arena, element), type_text(arena, wanted), why);
}

static bool require_size(Schedule *schedule, const char *name, int64_t value, int64_t most) {
  return (value >= 1 && value <= most) ||
         refuse(schedule, "%s is %" PRId64 ", but must be between 1 and %" PRId64, name, value,
                most);
}

static void add_work(const Schedule *schedule, const NpuWork *work) {
  Builder b = builder_before(&schedule->builder, op_terminator(schedule->kernel));
  b.location = schedule->builder.location;
  npu_build(&b, work);
}

static bool copy(Schedule *schedule, OpList targets, Step *step) {
  (void)targets;
  const char *direction =
      attribute_text(mlirDictionaryAttrGetElementByName(step->attributes, string_ref("direction")));
  bool is_load = strcmp(direction, "dram_to_sram") == 0;
  if (!is_load && strcmp(direction, "sram_to_dram") != 0)
    return refuse(schedule, "there is no direction '%s'; there are dram_to_sram and sram_to_dram",
                  direction);
  int64_t bytes = step_int(step, "bytes");
  NpuWork work = {.instruction = {.opcode = is_load ? OPCODE_LOAD : OPCODE_STORE, .width = bytes}};
  Machine machine;
  if (!require_open_stream(schedule, &machine) ||
      !require_size(schedule, "bytes", bytes, INT32_MAX) ||
      !require_buffer(schedule, step, "source", is_load ? MEMORY_DRAM : MEMORY_COUNT, bytes,
                      &work.buffers[1]) ||
      !require_buffer(schedule, step, "destination", is_load ? MEMORY_COUNT : MEMORY_DRAM, bytes,
                      &work.buffers[0]) ||
      !require_element(schedule, step, "destination", work.buffers[0],
                       element_of(value_type(work.buffers[1])), "a copy converts nothing"))
    return false;
  if (!buffer_is_writable(work.buffers[0]))
    return refuse(schedule,
                  "destination: buffer %" PRId64 " is an argument that is not marked {%s}",
                  step_int(step, "destination"), OUTPUT_ATTRIBUTE);
  add_work(schedule, &work);
  return true;
}

static bool matmul(Schedule *schedule, OpList targets, Step *step) {
  (void)targets;
  enum { LARGEST_SIZE = 1 << 24 };
  int64_t m = step_int(step, "m"), n = step_int(step, "n"), k = step_int(step, "k");
  Machine machine;
  if (!require_open_stream(schedule, &machine) || !require_size(schedule, "m", m, LARGEST_SIZE) ||
      !require_size(schedule, "n", n, LARGEST_SIZE) ||
      !require_size(schedule, "k", k, LARGEST_SIZE))
    return false;
  if (machine.isa == ISA_VTA)
    return refuse(schedule,
                  "cannot run on VTA, which takes only tiled weights and stores only 8 bits");
  int64_t size = machine.matrix.size;
  if (n % size || k % size)
    return refuse(schedule,
                  "n and k must be multiples of the machine's matrix.size, %" PRId64
                  ", but are %" PRId64 " and %" PRId64 "; pad the matrices with zeros",
                  size, n, k);
  // The rows are innermost, so that an array of several rows takes them together.
  NpuWork work = {.instruction = {.opcode = OPCODE_MATMUL,
                                  .loop_count = 3,
                                  .extents = {n / size, k / size, m},
                                  .operands = {{.strides = {4 * size, 0, 4 * n}},
                                               {.strides = {0, size, k}},
                                               {.strides = {size, size * n, 0}}},
                                  .matrix = {.overwrites = true, .row_stride = n}}};
  if (!require_buffer(schedule, step, "a", MEMORY_ACTIVATION, m * k, &work.buffers[1]) ||
      !require_buffer(schedule, step, "b", MEMORY_WEIGHT, k * n, &work.buffers[2]) ||
      !require_buffer(schedule, step, "c", MEMORY_ACCUMULATOR, 4 * m * n, &work.buffers[0]))
    return false;
  static const char *const roles[] = {"c", "a", "b"};
  for (int i = 0; i < COUNT_OF(roles); i++)
    if (!require_element(schedule, step, roles[i], work.buffers[i],
                         mlirIntegerTypeGet(schedule->builder.context, i ? 8 : 32),
                         "the matrix unit sums products of signed bytes in i32"))
      return false;
  add_work(schedule, &work);
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.npu_copy",
       .summary = "Adds to a stream a copy from the start of one buffer to the start of another. "
                  "Buffers are numbered from 0: the arguments, and then each `npu.alloc`.",
       .example = "schedule.npu_copy {direction = \"dram_to_sram\", source = 0, destination = 3, "
                  "bytes = 4096}",
       ATTRIBUTE_DEFS({"direction", ATTRIBUTE_STRING, false, "`dram_to_sram` or `sram_to_dram`."},
                      {"source", ATTRIBUTE_INT, false, "The buffer that is read."},
                      {"destination", ATTRIBUTE_INT, false, "The buffer that is written."},
                      {"bytes", ATTRIBUTE_INT, false, "How many."})},
      "",
      HANDLE_STAGE},
     copy},
    {{{.name = "schedule.npu_matmul",
       .summary = "Adds to a stream the product c = a b of row-major matrices in SRAM.",
       .example = "schedule.npu_matmul {a = 3, b = 4, c = 5, m = 64, n = 64, k = 64}",
       ATTRIBUTE_DEFS({"a", ATTRIBUTE_INT, false, "An `activation` buffer: m by k of i8."},
                      {"b", ATTRIBUTE_INT, false, "A `weight` buffer: k by n of i8."},
                      {"c", ATTRIBUTE_INT, false, "An `accumulator` buffer: m by n of i32."},
                      {"m", ATTRIBUTE_INT, false, "Any number of rows."},
                      {"n", ATTRIBUTE_INT, false, "A multiple of the machine's `matrix.size`."},
                      {"k", ATTRIBUTE_INT, false, "Likewise."})},
      "",
      HANDLE_STAGE},
     matmul},
};

const OpTable explicit_primitives = OP_TABLE(rows);

bool primitive_constructs(const OpDef *row) {
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (row == &rows[i].step.op)
      return true;
  return false;
}
