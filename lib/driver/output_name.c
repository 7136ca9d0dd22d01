#include "driver/output_name.h"

#include "support/file.h"

void warn_about_artifact_name(Session *session, const char *path) {
  static const struct {
    const char *extension, *emit;
  } hints[] = {
      {".c", "c"},       {".h", "c"},          {".cc", "c"},
      {".cpp", "c"},     {".a", "static"},     {".o", "static"},
      {".ll", "llvm"},   {".s", "asm"},        {".ptx", "asm"},
      {".cu", "source"}, {".metal", "source"}, {".mlir", "graph, te, loop or npu"},
      {".cl", "source"},
  };
  for (int i = 0; i < COUNT_OF(hints); i++)
    if (path_has_extension(path, hints[i].extension))
      session_warn(session, arena_printf(&session->arena,
                                         "'%s' is a shared object, but its name suggests --emit %s",
                                         path, hints[i].emit));
}
