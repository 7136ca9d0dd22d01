#include "driver/disabled_passes.h"

#include "passes/registry.h"

#include <string.h>

static NpucError *check_name(Session *session, const char *name) {
  Text optional = {.arena = &session->arena};
  for (const PassDef *const *pass = npuc_passes; *pass; pass++) {
    if (!(*pass)->is_optional)
      continue;
    if (strcmp((*pass)->name, name) == 0)
      return NULL;
    text_printf(&optional, "%s%s", optional.length ? ", " : "", (*pass)->name);
  }
  return error_new("%s: cannot disable '%s': the optional passes are %s", session->model_path, name,
                   text_string(&optional));
}

NpucError *session_disable_passes(Session *session, OptionValues names, const Target *target) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  MlirAttribute own = op_attribute(module, DISABLED_PASSES_ATTRIBUTE);
  bool is_list = own.ptr && mlirAttributeIsAArray(own), is_valid = is_list || !own.ptr;
  OptionValues all = {0};
  for (intptr_t i = 0; is_list && i < mlirArrayAttrGetNumElements(own); i++) {
    VEC_PUSH(&session->arena, &all, attribute_text(mlirArrayAttrGetElement(own, i)));
    is_valid &= all.items[i] != NULL;
  }
  if (!is_valid)
    return error_new("%s: '" DISABLED_PASSES_ATTRIBUTE "' must be a list of strings",
                     session->model_path);
  for (int i = 0; i < names.count; i++)
    VEC_PUSH(&session->arena, &all, names.items[i]);
  for (int i = 0; i < all.count; i++) {
    NpucError *error = check_name(session, all.items[i]);
    if (error)
      return error;
  }
  if (all.count && target->npu)
    return error_new("%s: cannot disable '%s': a target with an NPU needs every pass",
                     session->model_path, all.items[0]);
  if (all.count)
    op_set_attribute(module, DISABLED_PASSES_ATTRIBUTE,
                     strings_attribute(session->context, all.items, all.count));
  return NULL;
}
