// The checks of a stream: scopes for each op, then bounds, alignment and capacity on the machine.
#include "dialects/loop/loop.h"
#include "dialects/npu/internal.h"
#include "ir/function.h"
#include "support/integer.h"
#include "target/target.h"

#include <inttypes.h>

enum { TABLE_BYTES = 256, VTA_DRAM_GRANULE = 256, VTA_SRAM_GRANULE = 64 };

int64_t npu_granule(const Machine *machine, Memory memory) {
  int64_t size = machine->matrix.size, burst = machine->dram.burst_bytes;
  if (machine->isa != ISA_VTA)
    return memory == MEMORY_DRAM ? burst : 4 * size;
  if (memory == MEMORY_DRAM)
    return burst / gcd_i64(burst, VTA_DRAM_GRANULE) * VTA_DRAM_GRANULE;
  return memory == MEMORY_WEIGHT ? size * size : VTA_SRAM_GRANULE;
}

bool stream_machine(MlirOperation function, Machine *machine) {
  MlirOperation module = op_enclosing(function, "builtin.module");
  const char *spec = module.ptr ? op_string(module, "npuc.target") : NULL;
  Target *target = NULL;
  if (spec)
    npuc_error_free(target_load(spec, NULL, 0, &target));
  bool is_npu = target && target->npu;
  if (is_npu)
    *machine = *target->npu;
  target_free(target);
  return is_npu;
}

static const char *role_of(const Instruction *instruction, int position) {
  static const char *const factors[] = {"accumulators", "activations", "weights"};
  static const char *const sources[] = {"first source", "second source", "third source",
                                        "fourth source"};
  if (instruction->opcode == OPCODE_MATMUL && position < COUNT_OF(factors))
    return factors[position];
  if (!position)
    return "destination";
  return instruction->opcode == OPCODE_VECTOR ? sources[position - 1] : "source";
}

static bool verify_scope(MlirOperation op, const NpuWork *work, int position) {
  static const Memory factors[MAX_OPERANDS] = {MEMORY_ACCUMULATOR, MEMORY_ACTIVATION,
                                               MEMORY_WEIGHT};
  const Instruction *instruction = &work->instruction;
  Opcode opcode = instruction->opcode;
  Memory memory = instruction->operands[position].memory;
  bool valid = memory != MEMORY_DRAM && memory != MEMORY_COUNT;
  const char *wanted = "SRAM";
  if (opcode == OPCODE_MATMUL) {
    valid = memory == factors[position];
    wanted = memory_name(factors[position]);
  } else if (opcode == (position ? OPCODE_LOAD : OPCODE_STORE)) {
    valid = memory == MEMORY_DRAM;
    wanted = "DRAM";
  }
  const char *scope = buffer_scope(value_type(work->buffers[position]));
  return valid || op_error(op, "its %s must be in %s, not in %s", role_of(instruction, position),
                           wanted, scope ? scope : "DRAM");
}

static bool is_count(int64_t value, int64_t least) { return value >= least && value <= INT32_MAX; }

static bool verify_counts(MlirOperation op, const Instruction *instruction) {
  // A load may be all padding.
  int64_t least = instruction->opcode != OPCODE_LOAD;
  for (int i = 0; i < instruction->loop_count; i++)
    if (!is_count(instruction->extents[i], least))
      return op_error(op, "each loop must have between 1 and 2^31 - 1 steps");
  if (instruction->opcode == OPCODE_MATMUL)
    return is_count(instruction->matrix.row_stride, 0) ||
           op_error(op, "its row stride must be between 0 and 2^31 - 1");
  for (int i = 0; i <= MAX_DMA_LOOPS; i++) {
    int64_t before = instruction->padding.before[i], after = instruction->padding.after[i];
    if (!is_count(before, 0) || !is_count(after, 0) ||
        (i > instruction->loop_count && (before || after)))
      return op_error(op, "may pad each loop and the width, by between 0 and 2^31 - 1");
  }
  return is_count(instruction->width, least) ||
         op_error(op, "its width must be between 1 and 2^31 - 1");
}

static bool verify_vector(MlirOperation op, const Instruction *instruction) {
  const InstructionOperand *operands = instruction->operands;
  VectorOp vector_op = instruction->vector.op;
  int sources = 0;
  while (sources + 1 < MAX_OPERANDS && operands[sources + 1].kind != OPERAND_NONE)
    sources++;
  if (sources != vector_op_source_count(vector_op))
    return op_error(op, "%s takes %d sources, but has %d", vector_op_name(vector_op),
                    vector_op_source_count(vector_op), sources);
  if (operands[0].kind == OPERAND_IMMEDIATE || operands[0].is_broadcast)
    return op_error(op, "its destination must be a buffer, and not broadcast");
  if (vector_op == VECTOR_FILL && operands[1].kind != OPERAND_IMMEDIATE)
    return op_error(op, "fill takes an immediate");
  bool is_table = operands[2].kind == OPERAND_I8 && !operands[2].is_broadcast;
  for (int i = 0; i < instruction->loop_count; i++)
    is_table &= !operands[2].strides[i];
  return vector_op != VECTOR_LOOKUP || is_table ||
         op_error(op, "the table of a lookup must be a buffer of i8, without strides");
}

bool verify_work(MlirOperation op, Arena *arena) {
  NpuWork work;
  if (!verify_work_attributes(op) || !npu_read(op, &work) || !verify_counts(op, &work.instruction))
    return false;
  if (work.instruction.opcode == OPCODE_VECTOR && !verify_vector(op, &work.instruction))
    return false;
  for (int i = 0; i < MAX_OPERANDS; i++)
    if (work.buffers[i].ptr && !verify_scope(op, &work, i))
      return false;
  return (work.instruction.opcode != OPCODE_STORE || buffer_is_writable(work.buffers[0]) ||
          op_error(op, "may write only an 'npu.alloc' or an argument marked {%s}",
                   OUTPUT_ATTRIBUTE)) &&
         verify_in_stream(op, arena);
}

// The bytes from an operand's address in one step to the last that it touches there.
static int64_t step_bytes(const Instruction *instruction, int position, int64_t size) {
  const InstructionOperand *operand = &instruction->operands[position];
  int64_t element = operand->kind == OPERAND_I32 ? 4 : 1;
  if (instruction->opcode == OPCODE_MATMUL)
    return (size * element) + (position == 2 ? (size - 1) * instruction->matrix.row_stride : 0);
  if (instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_LOOKUP &&
      position == 2)
    return TABLE_BYTES;
  int last = instruction->loop_count;
  if (instruction->opcode == OPCODE_LOAD && !position)
    return instruction->padding.before[last] + instruction->width +
           instruction->padding.after[last];
  return operand->is_broadcast ? element : element * instruction->width;
}

static bool verify_bounds(MlirOperation op, Arena *arena, const NpuWork *work, int position,
                          int64_t size) {
  const Instruction *instruction = &work->instruction;
  const InstructionOperand *operand = &instruction->operands[position];
  const char *role = role_of(instruction, position);
  int64_t end = 0, touched = step_bytes(instruction, position, size);
  bool is_empty = !touched;
  bool is_forward = operand->address >= 0;
  bool is_finite = checked_add(operand->address, touched, &end);
  for (int i = 0; i < instruction->loop_count; i++) {
    int64_t steps = instruction->extents[i], span = 0;
    if (instruction->opcode == OPCODE_LOAD && !position)
      steps += instruction->padding.before[i] + instruction->padding.after[i];
    is_empty |= !steps;
    is_forward &= operand->strides[i] >= 0;
    is_finite = is_finite && checked_mul(steps - 1, operand->strides[i], &span) &&
                checked_add(end, span, &end);
  }
  if (!is_forward)
    return op_error(op, "the offset and the strides of its %s may not be negative", role);
  int64_t bytes = shaped_type_bytes(value_type(work->buffers[position]));
  return is_empty || (is_finite && end <= bytes) ||
         op_error(op, "needs %" PRId64 " bytes for its %s, but %s has %" PRId64,
                  is_finite ? end : INT64_MAX, role,
                  npu_buffer_label(arena, work->buffers[position]), bytes);
}

static bool verify_alignment(MlirOperation op, const Instruction *instruction, int position,
                             int64_t size) {
  const InstructionOperand *operand = &instruction->operands[position];
  bool is_matmul = instruction->opcode == OPCODE_MATMUL;
  int64_t unit = (operand->kind == OPERAND_I32 ? 4 : 1) * (is_matmul ? size : 1);
  bool is_aligned = operand->address % unit == 0;
  for (int i = 0; i < instruction->loop_count; i++)
    is_aligned &= operand->strides[i] % unit == 0;
  if (is_matmul && position == 2)
    is_aligned &= instruction->matrix.row_stride % unit == 0;
  return is_aligned ||
         op_error(op, "the offset and the strides of its %s must be multiples of %" PRId64,
                  role_of(instruction, position), unit);
}

// Without a machine, what depends on one goes unchecked.
static bool verify_work_on(MlirOperation op, Arena *arena, const NpuWork *work,
                           const Machine *machine) {
  const Instruction *instruction = &work->instruction;
  int64_t size = machine ? machine->matrix.size : 1;
  for (int i = 0; i < MAX_OPERANDS; i++)
    if (work->buffers[i].ptr &&
        (!verify_bounds(op, arena, work, i, size) || !verify_alignment(op, instruction, i, size)))
      return false;
  // What VTA lacks, --npu-legalize rewrites or refuses.
  if (!machine || machine->isa == ISA_VTA)
    return true;
  if (instruction->opcode == OPCODE_STORE && instruction->operands[1].kind == OPERAND_I32)
    return op_error(op, "narrows its source, which only VTA does");
  if (instruction->opcode != OPCODE_VECTOR)
    return true;
  const InstructionOperand *result = &instruction->operands[0];
  if (instruction->vector.op == VECTOR_REQUANTIZE &&
      (result->kind != OPERAND_I8 || result->memory != MEMORY_ACTIVATION))
    return op_error(op, "requantize must write i8 to activation");
  if (!(machine->vector.ops >> instruction->vector.op & 1))
    return op_error(op, "uses '%s', which is not among the machine's vector.ops",
                    vector_op_name(instruction->vector.op));
  return true;
}

static bool verify_alloc_on(MlirOperation alloc, const Machine *machine) {
  Memory memory = npu_memory(op_result(alloc, 0));
  int64_t address = op_int(alloc, "address", 0), granule = npu_granule(machine, memory);
  int64_t end = address + shaped_type_bytes(value_type(op_result(alloc, 0)));
  if (address % granule)
    return op_error(alloc, "its address must be a multiple of %" PRId64, granule);
  return memory == MEMORY_DRAM || end <= machine->sram_bytes[memory] ||
         op_error(alloc, "needs %" PRId64 " bytes, but the machine's sram.%s_bytes is %" PRId64,
                  end, memory_name(memory), machine->sram_bytes[memory]);
}

static bool verify_token_on(MlirOperation op, NpuToken token, const Machine *machine) {
  bool exists = (token.from == ENGINE_MATRIX || token.to == ENGINE_MATRIX) &&
                token.from != ENGINE_VECTOR && token.to != ENGINE_VECTOR;
  return machine->isa != ISA_VTA || exists ||
         op_error(op, "uses a queue that VTA lacks; it joins matrix to load and to store");
}

static bool verify_signature(MlirOperation function, Arena *arena) {
  if (!function_is_on_buffers(function) || mlirBlockGetNextInRegion(op_body(function)).ptr)
    return op_error(function,
                    "is a stream, so it takes buffers, returns nothing and has one block");
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirValue argument = op_argument(function, i);
    if (!verify_shaped_type(function, arena, "argument", value_type(argument), true))
      return false;
    if (npu_memory(argument) != MEMORY_DRAM)
      return op_error(function, "argument %d of a stream is in DRAM, so it has no scope", i);
    MlirAttribute address = function_attribute(function, "arg_attrs", i, ADDRESS_ATTRIBUTE);
    if (address.ptr &&
        (!attribute_has_kind(address, ATTRIBUTE_INT) || mlirIntegerAttrGetValueInt(address) < 0 ||
         mlirIntegerAttrGetValueInt(address) > MAX_ELEMENTS))
      return op_error(function, "the %s of argument %d must be between 0 and 2^40",
                      ADDRESS_ATTRIBUTE, i);
  }
  return true;
}

bool verify_stream(MlirOperation function, Arena *arena) {
  if (!verify_signature(function, arena))
    return false;
  Machine loaded;
  const Machine *machine = stream_machine(function, &loaded) ? &loaded : NULL;
  FOR_EACH_OP (op, op_body(function)) {
    NpuWork work;
    NpuToken token;
    bool valid = true;
    if (npu_read(op, &work))
      valid = verify_work_on(op, arena, &work, machine);
    else if (npu_read_token(op, &token))
      valid = !machine || verify_token_on(op, token, machine);
    else if (op_is(op, "npu.alloc"))
      valid = !machine || verify_alloc_on(op, machine);
    else if (!op_in_dialect(op, "npu") && !op_is(op, "func.return"))
      valid = op_error(op, "cannot be in a stream, which holds only ops of the npu dialect");
    if (!valid)
      return false;
  }
  return true;
}

bool verify_in_stream(MlirOperation op, Arena *arena) {
  MlirOperation function = op_parent(op);
  if (!op_is(function, "func.func") || !function_is_stream(function))
    return op_error(op, "must be directly inside a function marked {%s}", STREAM_ATTRIBUTE);
  MlirOperation next = op_next(op);
  if (op_in_dialect(next, "npu"))
    return true;
  if (next.ptr && !op_is(next, "func.return"))
    return op_error(next, "cannot be in a stream, which holds only ops of the npu dialect");
  // Only now have all of its ops been verified.
  return op_next(next).ptr ? op_error(next, "must be the last op of its stream")
                           : verify_stream(function, arena);
}
