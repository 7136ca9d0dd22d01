#include "ir/module_parse.h"

#include "bridge/nesting.h"
#include "ir/bytecode.h"
#include "ir/excess.h"

// It describes the process, not one compilation.
static bool distrusts_bytecode;

void module_parse_distrust_bytecode(void) { distrusts_bytecode = true; }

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
  if (module.ptr && (excess.problem || !mlirOperationVerify(mlirModuleGetOperation(module)))) {
    bridge_dismantle(mlirModuleGetOperation(module));
    module = (MlirModule){NULL};
  }
  arena_free(&arena);
  return module;
}
