#include "passes/registry.h"

#include "dialects/loop/loop.h"
#include "dialects/npu/npu.h"
#include "dialects/te/te.h"
#include "ops/ops.h"
#include "passes/passes.h"
#include "schedule/schedule.h"

#include <mlir-c/Dialect/Affine.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Vector.h>
#include <mlir-c/RegisterEverything.h>
#include <pthread.h>

const DialectDef *const npuc_dialects[] = {
    &graph_dialect, &te_dialect, &schedule_dialect, &loop_dialect, &npu_dialect, NULL,
};

#define PASS_ADDRESS(name) &(name),
const PassDef *const npuc_passes[] = {FOR_EACH_PASS(PASS_ADDRESS) NULL};

void registry_add_dialects(MlirDialectRegistry registry) {
  MlirDialectHandle upstream[] = {
      mlirGetDialectHandle__affine__(), mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__func__(),   mlirGetDialectHandle__llvm__(),
      mlirGetDialectHandle__math__(),   mlirGetDialectHandle__memref__(),
      mlirGetDialectHandle__scf__(),    mlirGetDialectHandle__vector__(),
  };
  for (int i = 0; i < COUNT_OF(upstream); i++)
    mlirDialectHandleInsertDialect(upstream[i], registry);
  for (const DialectDef *const *dialect = npuc_dialects; *dialect; dialect++)
    dialect_register(registry, *dialect);
}

static void add_passes(void) {
  mlirRegisterAllPasses();
  for (const PassDef *const *pass = npuc_passes; *pass; pass++)
    pass_register(*pass, registry_add_dialects);
}

void registry_add_passes(void) {
  // MLIR's table of passes belongs to the process, so this must too.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, add_passes);
}
