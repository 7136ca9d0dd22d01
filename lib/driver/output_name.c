#include "driver/output_name.h"

#include "codegen/embed/interface.h"
#include "driver/model_kind.h"
#include "driver/output.h"

#include <stdlib.h>
#include <sys/stat.h>

// A write follows links, so the name at their end counts too.
static bool leads_to_extension(const char *path, const char *extension) {
  char *real = realpath(path, NULL);
  bool has = path_has_extension(path, extension) || (real && path_has_extension(real, extension));
  free(real);
  return has;
}

bool file_has_content(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
}

bool file_is_foreign(const char *path, const char *const *marks, int count) {
  if (!file_has_content(path))
    return false;
  MappedFile file;
  // What cannot be read has no mark.
  npuc_error_free(file_map(path, &file));
  bool is_foreign = true;
  for (int i = 0; is_foreign && i < count; i++)
    is_foreign = !file_starts_with(&file, marks[i]);
  file_unmap(&file);
  return is_foreign;
}

NpucError *output_spare_model(const char *path) {
  return leads_to_extension(path, ".onnx") && !output_is_stream(path) && file_has_content(path)
             ? error_new("cannot write '%s': it would replace an .onnx file, and the output is not "
                         "ONNX; give the output another name",
                         path)
             : NULL;
}

NpucError *output_spare_source(const char *path, NpucEmit emit) {
  static const char *const sources[] = {".c", ".h", ".cc", ".cpp", ".hpp"};
  // An artifact or a library is under such a name after a compile with the wrong --emit.
  static const char *const marks[] = {EMBEDDING_MARK, "\177ELF", "!<arch>\n"};
  // A GPU's source belongs under such names, and must be free to replace itself.
  if (emit == NPUC_EMIT_SOURCE || output_is_stream(path))
    return NULL;
  bool is_source = false;
  for (int i = 0; !is_source && i < COUNT_OF(sources); i++)
    is_source = leads_to_extension(path, sources[i]);
  return is_source && file_is_foreign(path, marks, COUNT_OF(marks))
             ? error_new("cannot write '%s': it would replace source that npuc has not written; "
                         "move that, "
                         "or give the output another name",
                         path)
             : NULL;
}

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
