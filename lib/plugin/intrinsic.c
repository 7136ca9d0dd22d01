// A plugin's intrinsics: text like the built-in ones, which is checked when it is registered.
#include "plugin/registry.h"

#include "ir/capture.h"
#include "ir/module_parse.h"
#include "passes/registry.h"

static NpucError *add_intrinsics(NpucRegistry *registry, MlirOperation module, const char *text) {
  if (block_is_empty(op_body(module)))
    return registry_refuse(registry, "the text of an intrinsic holds no 'te.intrinsic'");
  FOR_EACH_OP (op, op_body(module)) {
    if (!op_is(op, "te.intrinsic"))
      return registry_refuse(registry, "the text of an intrinsic holds a '%s'", op_name(op));
    VEC_PUSH(&registry->arena, &registry->intrinsics,
             (IntrinsicText){registry_keep(registry, op_string(op, "sym_name")), text});
  }
  return NULL;
}

NpucError *npuc_register_intrinsic(NpucRegistry *registry, const char *text) {
  text = registry_keep(registry, text ? text : "");
  MlirDialectRegistry dialects = mlirDialectRegistryCreate();
  registry_add_dialects(dialects);
  MlirContext context = mlirContextCreateWithRegistry(dialects, false);
  mlirDialectRegistryDestroy(dialects);
  mlirContextLoadAllAvailableDialects(context);
  Capture capture;
  capture_begin(&capture, &registry->arena, context);
  MlirModule module = module_parse(context, string_ref(text), "intrinsic");
  const char *problem = capture_end(&capture);
  NpucError *error = module.ptr ? add_intrinsics(registry, mlirModuleGetOperation(module), text)
                                : registry_refuse(registry, "an intrinsic is wrong: %s", problem);
  if (module.ptr)
    mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return error;
}
