#include "npuc/frontend.h"

#include "ir/ir.h"
#include "passes/registry.h"
#include "support/error.h"

void npuc_load_dialects(MlirContext context) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  registry_add_dialects(registry);
  mlirContextAppendDialectRegistry(context, registry);
  mlirDialectRegistryDestroy(registry);
  mlirContextLoadAllAvailableDialects(context);
}

// A compile needs a context of its own: one with the options' plugins and its own handler of
// diagnostics, that takes the folded weights with it when it ends. Bytecode is the way there.
NpucError *npuc_compile_mlir(MlirModule module, const char *output_path,
                             const NpucCompileOptions *options) {
  if (!module.ptr || !output_path)
    return error_new("npuc_compile_mlir needs a module and the path of the output");
  Arena arena = {0};
  Text bytecode = {.arena = &arena};
  mlirOperationWriteBytecode(mlirModuleGetOperation(module), text_append_piece, &bytecode);
  NpucError *error = npuc_compile_bytes(bytecode.bytes, bytecode.length, output_path, options);
  arena_free(&arena);
  return error;
}
