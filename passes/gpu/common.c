#include "passes/gpu/common.h"

#include "passes/module_target.h"

bool pass_each_gpu_function(PassRun *run,
                            bool (*visit)(Builder *b, MlirOperation function, void *gpu)) {
  if (!module_is_for_gpu(run->module))
    return true;
  Target *target = module_target(run->module);
  bool succeeded = target && pass_each_function(run, visit, (void *)target->gpu);
  target_free(target);
  return succeeded;
}

bool access_stays_in_bounds(IndexContext *context, MlirOperation access) {
  IndexList indices = access_of(context, access).indices;
  for (int i = 0; i < indices.count; i++) {
    Range range = index_range(indices.items[i]);
    if (range.low < 0 || range.high >= value_shape(accessed_buffer(access)).dims[i])
      return false;
  }
  return true;
}
