// A plugin whose pass is wrong on purpose. It runs after the pass $WRONG_AFTER, and does to each op
// called $WRONG_OP what $WRONG_DEED says: "overlap" moves a planned buffer to offset 0, "trap" puts
// a trap before the op, "abort" ends the compiler, and anything else is the op's new name.
#include <npuc/plugin.h>

#include <mlir-c/BuiltinAttributes.h>
#include <stdlib.h>
#include <string.h>

static void insert_before(MlirOperation op, const char *name, bool replaces) {
  MlirOperationState state =
      mlirOperationStateGet(mlirStringRefCreateFromCString(name), mlirOperationGetLocation(op));
  for (intptr_t i = 0; replaces && i < mlirOperationGetNumOperands(op); i++)
    mlirOperationStateAddOperands(&state, 1, (MlirValue[]){mlirOperationGetOperand(op, i)});
  MlirValue old = mlirOperationGetResult(op, 0);
  if (replaces)
    mlirOperationStateAddResults(&state, 1, (MlirType[]){mlirValueGetType(old)});
  MlirOperation made = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, made);
  if (replaces) {
    mlirValueReplaceAllUsesOfWith(old, mlirOperationGetResult(made, 0));
    mlirOperationDestroy(op);
  }
}

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

static MlirWalkResult damage(MlirOperation op, void *data) {
  (void)data;
  const char *deed = setting("WRONG_DEED");
  if (strcmp(mlirIdentifierStr(mlirOperationGetName(op)).data, setting("WRONG_OP")) != 0)
    return MlirWalkResultAdvance;
  bool is_on_npu = strcmp(setting("WRONG_OP"), "npu.alloc") == 0;
  MlirStringRef name = mlirStringRefCreateFromCString(is_on_npu ? "address" : "offset");
  MlirAttribute offset = mlirOperationGetAttributeByName(op, name);
  if (strcmp(deed, "abort") == 0)
    abort();
  else if (strcmp(deed, "trap") == 0)
    insert_before(op, "llvm.intr.trap", false);
  else if (strcmp(deed, "overlap") != 0)
    insert_before(op, deed, true);
  else if (offset.ptr)
    mlirOperationSetAttributeByName(op, name, mlirIntegerAttrGet(mlirAttributeGetType(offset), 0));
  return MlirWalkResultAdvance;
}

static NpucError *run(NpucPassRun *pass, void *data) {
  mlirOperationWalk(npuc_pass_module(pass), damage, data, MlirWalkPostOrder);
  return NULL;
}

static NpucError *register_all(NpucRegistry *registry) {
  return npuc_register_pass(registry, &(NpucPassDefinition){.name = "wrong-pass",
                                                            .summary = "Damages a program.",
                                                            .after = setting("WRONG_AFTER"),
                                                            .run = run});
}

const NpucPlugin *npuc_plugin_entry(void) {
  static const NpucPlugin plugin = {NPUC_PLUGIN_VERSION, register_all};
  return &plugin;
}
