#include "ir/module_parse.h"

#include "bridge/nesting.h"
#include "ir/bytecode.h"
#include "ir/excess.h"
#include "support/input_limits.h"

// It describes the process, not one compilation.
static bool distrusts_bytecode;

void module_parse_distrust_bytecode(void) { distrusts_bytecode = true; }

// Calls and returns may be wider. Only a verified op can be asked whether it is pure.
static bool verify_widths(Arena *arena, MlirOperation module) {
  OpList ops = op_collect(arena, module, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_operand_count(op) > WIDEST_OPERATOR && op_result_count(op) && bridge_op_is_pure(op))
      return op_error(op, "has %d operands, and the limit is %d; divide them among several ops",
                      op_operand_count(op), WIDEST_OPERATOR);
  }
  return true;
}

MlirModule module_parse(MlirContext context, MlirStringRef source, const char *file_name) {
  Arena arena = {0};
  TextExcess excess = {0};
  if (!source_is_bytecode(source))
    excess = find_text_excess(&arena, source);
  else if (distrusts_bytecode)
    excess.problem = bytecode_rehearse(&arena, context, source);
  MlirModule module =
      excess.problem ? (MlirModule){NULL} : bridge_parse_module(context, source, file_name);
  if (module.ptr)
    excess.problem = find_module_excess(&arena, mlirModuleGetOperation(module));
  if (excess.problem)
    ir_error(mlirLocationFileLineColGet(context, string_ref(file_name), (unsigned)excess.line,
                                        (unsigned)excess.column),
             "%s", excess.problem);
  MlirOperation root = module.ptr ? mlirModuleGetOperation(module) : NO_OP;
  if (root.ptr && (excess.problem || !mlirOperationVerify(root) || !verify_widths(&arena, root))) {
    bridge_dismantle(root);
    module = (MlirModule){NULL};
  }
  arena_free(&arena);
  return module;
}
