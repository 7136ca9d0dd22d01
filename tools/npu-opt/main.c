// npu-opt: mlir-opt with npuc's dialects, passes and pipelines.
#include "passes/registry.h"

#include <mlir-c/RegisterEverything.h>

static const char title[] =
    "Runs passes of npuc and of MLIR on text or bytecode.\n"
    "\n"
    "Examples:\n"
    "  npu-opt model.mlir --graph-fuse\n"
    "  npu-opt kernel.mlir --convert-te-to-loop --loop-tile='stage=C sizes=8,16'\n"
    "  npu-opt model.mlir --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir\n";

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  registry_add_dialects(registry);
  registry_add_passes();
  int status = bridge_opt_main(argc, argv, title, "npu-opt " NPUC_VERSION, registry);
  mlirDialectRegistryDestroy(registry);
  return status;
}
