// A copy of the device module takes the road of a processor's kernels: --convert-loop-to-scf,
// upstream's conversions and LLVM.
#include "passes/gpu/ptx.h"

#include "codegen/codegen.h"
#include "dialects/loop/gpu.h"
#include "ir/pass.h"
#include "passes/convert/loop_to_scf.h"
#include "passes/pipelines.h"

#include <mlir-c/RegisterEverything.h>

static MlirOperation copy_with_intrinsics(MlirOperation device_module) {
  MlirOperation copy = mlirOperationClone(device_module), host = op_parent(device_module);
  if (host.ptr)
    FOR_EACH_OP (op, op_body(host))
      if (op_is(op, "te.intrinsic"))
        mlirBlockAppendOwnedOperation(op_body(copy), mlirOperationClone(op));
  return copy;
}

static bool convert_to_llvm_dialect(Arena *arena, MlirOperation module) {
  PassRun run = {.module = module, .context = op_context(module), .arena = arena};
  run.builder = builder_new(arena, run.context);
  if (!pass_each_function(&run, convert_device_function, NULL))
    return false;
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "te.intrinsic"))
      mlirOperationDestroy(op);
  return pipeline_run(arena, module, pipeline_after_scf(arena));
}

static bool check_grids(Arena *arena, MlirOperation device_module) {
  OpList grids = op_collect(arena, device_module, "loop.grid");
  for (int i = 0; i < grids.count; i++)
    if (grid_is_lockstep(grids.items[i]))
      return op_error(grids.items[i], "is still in lockstep; run --loop-insert-barriers first");
  return true;
}

static const char *compile(Arena *arena, MlirOperation device_module, const Target *target,
                           CodeKind kind) {
  if (!check_grids(arena, device_module))
    return NULL;
  mlirRegisterAllLLVMTranslations(op_context(device_module));
  MlirOperation copy = copy_with_intrinsics(device_module);
  const char *code = convert_to_llvm_dialect(arena, copy)
                         ? codegen_compile_for_cuda(arena, copy, target, kind)
                         : NULL;
  mlirOperationDestroy(copy);
  return code;
}

const char *gpu_ptx(Arena *arena, MlirOperation device_module, const Target *target) {
  return compile(arena, device_module, target, CODE_ASSEMBLY);
}

const char *gpu_llvm_ir(Arena *arena, MlirOperation device_module, const Target *target) {
  return compile(arena, device_module, target, CODE_LLVM_IR);
}
