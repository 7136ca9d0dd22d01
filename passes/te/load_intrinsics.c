// --te-load-intrinsics copies the intrinsics of a file into the module.
//
//   --te-load-intrinsics=file=dot.mlir:   module {...}   ->   module {... te.intrinsic @dot ...}
#include "passes/passes.h"
#include "schedule/intrinsics/library.h"

static bool run(PassRun *run) {
  const char *path = pass_option(run, "file");
  if (!*path)
    return ir_error(op_location(run->module),
                    "te-load-intrinsics: needs a file, as in --te-load-intrinsics=file=dot.mlir");
  return intrinsics_load_file(run->module, path);
}

const PassDef load_intrinsics_pass = {
    .name = "te-load-intrinsics",
    .summary =
        "Copies the intrinsics of a file into the module, as `npu-compile --intrinsics` does.",
    PASS_OPTIONS({"file", "MLIR that holds only `te.intrinsic` ops.", NULL}),
    .run = run,
};
