#include "passes/npu/streams.h"

#include "passes/module_target.h"

bool pass_each_stream(PassRun *run,
                      bool (*visit)(Builder *b, MlirOperation stream, const Machine *machine)) {
  OpList functions = module_functions(run->arena, run->module);
  Target *target = NULL;
  bool succeeded = true;
  for (int i = 0; succeeded && i < functions.count; i++) {
    MlirOperation stream = functions.items[i];
    if (!function_is_stream(stream) || stream_encoding(stream).ptr)
      continue;
    target = target ? target : module_target(run->module);
    if (!target)
      return false;
    Arena arena = {0};
    Builder b = builder_new(&arena, run->context);
    // A stream's own ops have it checked, but it may have none.
    bool has_ops = op_in_dialect(mlirBlockGetFirstOperation(op_body(stream)), "npu");
    succeeded = target->npu
                    ? (has_ops || verify_stream(stream, &arena)) && visit(&b, stream, target->npu)
                    : op_error(stream, "is a stream, but the target '%s' is no NPU", target->name);
    arena_free(&arena);
  }
  target_free(target);
  return succeeded;
}

bool require_addresses(MlirOperation stream) {
  bool is_placed = true;
  for (int i = 0; i < op_argument_count(stream); i++)
    is_placed &= npu_address(op_argument(stream, i)) >= 0;
  FOR_EACH_OP (op, op_body(stream))
    if (op_result_count(op))
      is_placed &= npu_address(op_result(op, 0)) >= 0;
  return is_placed || op_error(stream, "has buffers without addresses; run --npu-allocate first");
}

bool read_placed(MlirOperation op, const Machine *machine, Instruction *instruction) {
  NpuWork work;
  if (!npu_read(op, &work))
    return false;
  *instruction = work.instruction;
  for (int i = 0; i < MAX_OPERANDS; i++)
    if (work.buffers[i].ptr)
      instruction->operands[i].address += npu_address(work.buffers[i]);
  Memory written = instruction->operands[0].memory;
  if (machine->isa == ISA_VTA && (instruction->opcode == OPCODE_VECTOR ||
                                  written == MEMORY_ACCUMULATOR || written == MEMORY_MICRO_OP))
    instruction->engine = ENGINE_MATRIX;
  return true;
}

AccessPattern operand_access(const Machine *machine, const Instruction *instruction, int operand,
                             AccessStorage *storage) {
  AccessPattern access = instruction_access(machine, instruction, operand, storage);
  if (instruction->opcode == OPCODE_STORE && instruction->operands[operand].kind == OPERAND_I32)
    access.width = 4 * instruction->width;
  return access;
}
