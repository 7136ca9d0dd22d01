// A plugin that spoils a kernel by the extent of its loop "inner": 3 crashes the compiler, 5 hangs
// it, 7 gives a wrong answer, 9 crashes the code, 11 is refused, and with 13 the code never ends.
#include <npuc/plugin.h>

#include <mlir-c/AffineMap.h>
#include <mlir-c/BuiltinAttributes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
  int64_t extent;
  const char *attribute, *op;
} faults[] = {
    {9, "test.trap", "llvm.intr.trap"},
    {13, "test.spin",
     "scf.while : () -> () { %t = arith.constant true scf.condition(%t) } "
     "do { llvm.fence seq_cst scf.yield }"},
};

enum { FAULTS = sizeof faults / sizeof *faults };

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static bool is(MlirOperation op, const char *name) {
  return strcmp(mlirIdentifierStr(mlirOperationGetName(op)).data, name) == 0;
}

static MlirBlock body_of(MlirOperation op) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0));
}

static MlirWalkResult find_extent(MlirOperation op, void *extent) {
  if (!is(op, "loop.for"))
    return MlirWalkResultAdvance;
  MlirAttribute name =
      mlirArrayAttrGetElement(mlirOperationGetAttributeByName(op, text("axes")), 0);
  if (mlirStringRefEqual(mlirStringAttrGetValue(name), text("inner")))
    *(int64_t *)extent = mlirAffineMapGetSingleConstantResult(
        mlirAffineMapAttrGetValue(mlirOperationGetAttributeByName(op, text("extents"))));
  return MlirWalkResultAdvance;
}

static MlirWalkResult double_one_operand(MlirOperation op, void *data) {
  (void)data;
  if (is(op, "arith.addf"))
    mlirOperationSetOperand(op, 1, mlirOperationGetOperand(op, 0));
  return MlirWalkResultAdvance;
}

static NpucError *spoil_loops(NpucPassRun *pass, void *data) {
  (void)data;
  MlirOperation module = npuc_pass_module(pass);
  for (MlirOperation op = mlirBlockGetFirstOperation(body_of(module)); op.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    int64_t extent = 0;
    mlirOperationWalk(op, find_extent, &extent, MlirWalkPostOrder);
    if (extent == 3)
      abort();
    if (extent == 5)
      sleep(3600);
    if (extent == 7)
      mlirOperationWalk(op, double_one_operand, NULL, MlirWalkPostOrder);
    for (int i = 0; i < FAULTS; i++)
      if (extent == faults[i].extent)
        mlirOperationSetAttributeByName(module, text(faults[i].attribute),
                                        mlirOperationGetAttributeByName(op, text("sym_name")));
    if (extent == 11)
      return npuc_error_create("eleven is refused");
  }
  return NULL;
}

static void add_fault(MlirOperation module, MlirAttribute kernel, const char *fault) {
  for (MlirOperation op = mlirBlockGetFirstOperation(body_of(module)); kernel.ptr && op.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    MlirAttribute name = mlirOperationGetAttributeByName(op, text("sym_name"));
    if (is(op, "func.func") &&
        strstr(mlirStringAttrGetValue(name).data, mlirStringAttrGetValue(kernel).data))
      mlirBlockInsertOwnedOperation(
          body_of(op), 0,
          mlirOperationCreateParse(mlirOperationGetContext(op), text(fault), text("fault")));
  }
}

static NpucError *add_trap(NpucPassRun *pass, void *data) {
  (void)data;
  MlirOperation module = npuc_pass_module(pass);
  for (int i = 0; i < FAULTS; i++)
    add_fault(module, mlirOperationGetAttributeByName(module, text(faults[i].attribute)),
              faults[i].op);
  return NULL;
}

static NpucError *register_all(NpucRegistry *registry) {
  NpucError *error =
      npuc_register_pass(registry, &(NpucPassDefinition){.name = "spoil-loops",
                                                         .summary = "Damages some schedules.",
                                                         .after = "loop-apply-schedule",
                                                         .run = spoil_loops});
  return error ? error
               : npuc_register_pass(registry, &(NpucPassDefinition){.name = "add-trap",
                                                                    .summary = "Damages a kernel.",
                                                                    .after = "convert-loop-to-scf",
                                                                    .run = add_trap});
}

const NpucPlugin *npuc_plugin_entry(void) {
  static const NpucPlugin plugin = {NPUC_PLUGIN_VERSION, register_all};
  return &plugin;
}
