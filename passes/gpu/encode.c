// --gpu-encode replaces the device module by the text that a GPU's driver takes: PTX for CUDA, and
// otherwise source.
//
//   module { module @npuc_device {...} }   ->   module attributes {npuc.gpu_code = "..."}
#include "codegen/source/source.h"
#include "dialects/loop/dispatch.h"
#include "passes/gpu/ptx.h"
#include "passes/module_target.h"
#include "passes/passes.h"

static bool run(PassRun *run) {
  MlirOperation device = device_module_of(run->module);
  if (!device.ptr)
    return true;
  Target *target = module_target(run->module);
  const char *code = NULL;
  if (target && !target->gpu)
    op_error(device, "holds a GPU's code, but target '%s' is no GPU", target->name);
  else if (target)
    code = (target->gpu->language == GPU_CUDA ? gpu_ptx : gpu_source)(run->arena, device, target);
  target_free(target);
  if (!code)
    return false;
  op_set_attribute(run->module, GPU_CODE_ATTRIBUTE, string_attribute(run->context, code));
  mlirOperationDestroy(device);
  return true;
}

const PassDef gpu_encode_pass = {
    .name = "gpu-encode",
    .summary = "Replaces the device module by its text: PTX for CUDA, and otherwise source.",
    .run = run,
};
