// What the ops of the npu dialect mean, without the simulator's code. Tokens mean nothing here.
#include "interp/reference/stream.h"

#include "dialects/loop/loop.h"
#include "dialects/npu/npu.h"
#include "interp/reference.h"
#include "ir/constant.h"
#include "sim/simulator.h"
#include "support/integer.h"

#include <stdlib.h>
#include <string.h>

// What memory holds before it is written, so that no wrong program is right by the luck of zeros.
enum { GARBAGE = 0xA5 };

typedef struct {
  Arena arena;
  MlirOperation stream;
  int64_t size; // of the matrix unit
  Map offsets;  // buffer -> int64_t, within `memory`
  uint8_t *memory;
  int32_t *lanes; // for the widest step
} StreamRun;

static int32_t element(const InstructionOperand *operand, const uint8_t *bytes, int64_t lane) {
  if (operand->kind == OPERAND_NONE || operand->kind == OPERAND_IMMEDIATE)
    return operand->immediate;
  lane = operand->is_broadcast ? 0 : lane;
  if (operand->kind == OPERAND_I8)
    return (int8_t)bytes[lane];
  int32_t value;
  memcpy(&value, bytes + (4 * lane), sizeof value);
  return value;
}

static void write_lanes(const InstructionOperand *operand, uint8_t *bytes, const int32_t *lanes,
                        int64_t count) {
  if (operand->kind == OPERAND_I32)
    memcpy(bytes, lanes, (size_t)count * sizeof *lanes);
  else
    for (int64_t i = 0; i < count; i++)
      bytes[i] = (uint8_t)lanes[i];
}

static int64_t requantize(const Instruction *instruction, const int64_t *x) {
  int64_t shift = min_i64(max_i64(x[4], 0), 62);
  int64_t product = (int32_t)(uint32_t)(x[1] + x[2]) * x[3];
  int64_t rounded = (product + (((int64_t)1 << shift) >> 1)) >> shift;
  return min_i64(max_i64(rounded + instruction->vector.zero_point, instruction->vector.min),
                 instruction->vector.max);
}

// `x` has the destination's old value, and then the sources'.
static int64_t apply(const Instruction *instruction, const int64_t *x, const uint8_t *table) {
  switch (instruction->vector.op) {
  case VECTOR_ADD:
    return x[1] + x[2];
  case VECTOR_SUBTRACT:
    return x[1] - x[2];
  case VECTOR_MULTIPLY:
    return x[1] * x[2];
  case VECTOR_MAC:
    return x[0] + (x[1] * x[2]);
  case VECTOR_MIN:
    return min_i64(x[1], x[2]);
  case VECTOR_MAX:
    return max_i64(x[1], x[2]);
  case VECTOR_SHIFT:
    return x[2] >= 0 ? x[1] >> min_i64(x[2], 32) : x[1] * ((int64_t)1 << min_i64(-x[2], 32));
  case VECTOR_LOOKUP:
    return (int8_t)table[x[1] & 255];
  case VECTOR_REQUANTIZE:
    return requantize(instruction, x);
  default:
    return x[1];
  }
}

static void step_vector(StreamRun *run, const Instruction *instruction, uint8_t *const *at) {
  int operands = instruction->vector.op == VECTOR_LOOKUP ? 2 : MAX_OPERANDS;
  for (int64_t lane = 0; lane < instruction->width; lane++) {
    int64_t x[MAX_OPERANDS] = {0};
    for (int i = 0; i < operands; i++)
      x[i] = element(&instruction->operands[i], at[i], lane);
    run->lanes[lane] = (int32_t)(uint32_t)apply(instruction, x, at[2]);
  }
  write_lanes(&instruction->operands[0], at[0], run->lanes, instruction->width);
}

static void step_matmul(StreamRun *run, const Instruction *instruction, uint8_t *const *at,
                        const int64_t *position) {
  bool starts = instruction->matrix.overwrites;
  for (int i = 0; i < instruction->loop_count; i++)
    starts &= instruction->operands[0].strides[i] || !position[i];
  int64_t row = instruction->matrix.row_stride;
  int64_t per_input = instruction->matrix.is_transposed ? 1 : row;
  int64_t per_output = instruction->matrix.is_transposed ? row : 1;
  for (int64_t output = 0; output < run->size; output++) {
    int64_t sum = starts ? 0 : element(&instruction->operands[0], at[0], output);
    for (int64_t input = 0; input < run->size; input++)
      sum += (int64_t)(int8_t)at[1][input] *
             (int8_t)at[2][(input * per_input) + (output * per_output)];
    run->lanes[output] = (int32_t)(uint32_t)sum;
  }
  write_lanes(&instruction->operands[0], at[0], run->lanes, run->size);
}

// A null source stands for a step that is all padding.
static void step_copy_bytes(const Instruction *instruction, uint8_t *to, const uint8_t *from) {
  int64_t before = instruction->padding.before[instruction->loop_count];
  int64_t after = instruction->padding.after[instruction->loop_count];
  memset(to, instruction->padding.value, (size_t)(before + instruction->width + after));
  for (int64_t i = 0; from && i < instruction->width; i++)
    to[before + i] = (uint8_t)element(&instruction->operands[1], from, i);
}

static int64_t padding_before(const Instruction *instruction, int loop) {
  return instruction->opcode == OPCODE_LOAD ? instruction->padding.before[loop] : 0;
}

static int64_t padded_extent(const Instruction *instruction, int loop) {
  return padding_before(instruction, loop) + instruction->extents[loop] +
         (instruction->opcode == OPCODE_LOAD ? instruction->padding.after[loop] : 0);
}

static void run_step(StreamRun *run, const Instruction *instruction, const int64_t *position) {
  bool is_padding = instruction->opcode == OPCODE_LOAD && !instruction->width;
  for (int k = 0; k < instruction->loop_count; k++) {
    int64_t own = position[k] - padding_before(instruction, k);
    is_padding |= own < 0 || own >= instruction->extents[k];
  }
  uint8_t *at[MAX_OPERANDS];
  for (int i = 0; i < (is_padding ? 1 : MAX_OPERANDS); i++) {
    int64_t address = instruction->operands[i].address;
    for (int k = 0; k < instruction->loop_count; k++)
      address += (position[k] - (i ? padding_before(instruction, k) : 0)) *
                 instruction->operands[i].strides[k];
    at[i] = run->memory + address;
  }
  if (is_padding)
    step_copy_bytes(instruction, at[0], NULL);
  else if (instruction->opcode == OPCODE_MATMUL)
    step_matmul(run, instruction, at, position);
  else if (instruction->opcode == OPCODE_VECTOR)
    step_vector(run, instruction, at);
  else
    step_copy_bytes(instruction, at[0], at[1]);
}

static void run_loops(StreamRun *run, const Instruction *instruction, int64_t *position, int loop) {
  if (loop == instruction->loop_count) {
    run_step(run, instruction, position);
    return;
  }
  for (position[loop] = 0; position[loop] < padded_extent(instruction, loop); position[loop]++)
    run_loops(run, instruction, position, loop + 1);
}

static int64_t offset_of(const StreamRun *run, MlirValue buffer) {
  return *(const int64_t *)map_get(&run->offsets, buffer.ptr);
}

static size_t bytes_of(MlirValue buffer) { return (size_t)shaped_type_bytes(value_type(buffer)); }

// Buffers with addresses share their memory as they will on the machine. Returns the bytes of all.
static int64_t lay_out(StreamRun *run, int64_t *largest) {
  ValueList buffers = {0};
  for (int i = 0; i < op_argument_count(run->stream); i++)
    VEC_PUSH(&run->arena, &buffers, op_argument(run->stream, i));
  FOR_EACH_OP (op, op_body(run->stream))
    if (op_is(op, "npu.alloc"))
      VEC_PUSH(&run->arena, &buffers, op_result(op, 0));
  int64_t *offsets = ARENA_NEW(&run->arena, int64_t, buffers.count), end = 0;
  for (Memory memory = MEMORY_DRAM; memory <= MEMORY_COUNT; memory++) {
    int64_t start = end;
    for (int i = 0; i < buffers.count; i++) {
      MlirValue buffer = buffers.items[i];
      int64_t address = npu_address(buffer), bytes = (int64_t)bytes_of(buffer);
      if (memory != (address < 0 ? MEMORY_COUNT : npu_memory(buffer)))
        continue;
      offsets[i] = address < 0 ? end : start + address;
      end = max_i64(end, offsets[i] + bytes);
      if (npu_memory(buffer) != MEMORY_DRAM)
        *largest = max_i64(*largest, bytes);
      map_put(&run->arena, &run->offsets, buffer.ptr, &offsets[i]);
    }
  }
  return end;
}

static bool allocate(StreamRun *run, int64_t bytes, int64_t lanes) {
  run->memory = malloc((size_t)bytes + 1);
  run->lanes = calloc((size_t)lanes + 1, sizeof *run->lanes);
  if (!run->memory || !run->lanes) {
    op_error(run->stream, "out of memory: its buffers take %lld bytes", (long long)bytes);
    return false;
  }
  memset(run->memory, GARBAGE, (size_t)bytes);
  return true;
}

static void copy_arguments(const StreamRun *run, char *const *arguments, bool outputs) {
  for (int i = 0; i < op_argument_count(run->stream); i++) {
    MlirValue argument = op_argument(run->stream, i);
    uint8_t *place = run->memory + offset_of(run, argument);
    if (outputs && argument_is_output(run->stream, i))
      memcpy(arguments[i], place, bytes_of(argument));
    else if (!outputs && !argument_is_output(run->stream, i))
      memcpy(place, arguments[i], bytes_of(argument));
  }
}

static bool run_ops(StreamRun *run, char *const *arguments) {
  Machine machine;
  if (!stream_machine(run->stream, &machine)) {
    op_error(run->stream, REFERENCE_CANNOT_RUN ": its module's target is no NPU");
    return false;
  }
  run->size = machine.matrix.size;
  int64_t largest = run->size, bytes = lay_out(run, &largest);
  if (!allocate(run, bytes, largest))
    return false;
  copy_arguments(run, arguments, false);
  FOR_EACH_OP (op, op_body(run->stream)) {
    NpuWork work;
    if (!npu_read(op, &work))
      continue;
    for (int i = 0; i < MAX_OPERANDS; i++)
      if (work.buffers[i].ptr)
        work.instruction.operands[i].address += offset_of(run, work.buffers[i]);
    run_loops(run, &work.instruction, (int64_t[MAX_LOOPS]){0}, 0);
  }
  return true;
}

static bool report(const StreamRun *run, NpucError *error) {
  if (error)
    op_error(run->stream, "%s", npuc_error_message(error));
  npuc_error_free(error);
  return !error;
}

static bool run_encoded(StreamRun *run, char *const *arguments) {
  MlirStringRef file;
  Stream stream;
  if (!constant_bytes(&run->arena, stream_encoding(run->stream), op_location(run->stream), &file) ||
      !report(run, stream_parse(&run->arena, file.data, file.length, &stream)))
    return false;
  bool fits = stream.binding_count == op_argument_count(run->stream);
  for (int i = 0; fits && i < stream.binding_count; i++) {
    MlirValue argument = op_argument(run->stream, i);
    fits = (size_t)stream.bindings[i].bytes == bytes_of(argument);
    map_put(&run->arena, &run->offsets, argument.ptr, (void *)&stream.bindings[i].address);
  }
  if (!fits)
    op_error(run->stream, "holds a stream that has other arguments");
  if (!fits || !allocate(run, stream.dram_bytes, 0))
    return false;
  if (stream.data_bytes)
    memcpy(run->memory + stream.data_address, stream.data, (size_t)stream.data_bytes);
  copy_arguments(run, arguments, false);
  Timing timing;
  return report(run, stream_run(&run->arena, &stream, run->memory, (TimingOptions){0}, &timing));
}

bool is_stream(MlirOperation function) { return function_is_stream(function); }

bool run_stream(MlirOperation stream, char *const *arguments) {
  StreamRun run = {.stream = stream};
  bool succeeded =
      stream_encoding(stream).ptr ? run_encoded(&run, arguments) : run_ops(&run, arguments);
  if (succeeded)
    copy_arguments(&run, arguments, true);
  free(run.memory);
  free(run.lanes);
  arena_free(&run.arena);
  return succeeded;
}
