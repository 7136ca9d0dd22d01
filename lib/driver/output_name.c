#include "driver/output_name.h"

#include "codegen/embed/interface.h"
#include "driver/embedding.h"
#include "driver/output.h"
#include "support/spared_files.h"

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

NpucError *output_spare_source(const char *path, NpucEmit emit) {
  static const char *const sources[] = {".c", ".h", ".cc", ".cpp", ".hpp"};
  // An artifact or a library is under such a name after a compile with the wrong --emit.
  static const char *const marks[] = {EMBEDDING_MARK, "\177ELF", "!<arch>\n"};
  // A GPU's source belongs under such names, and must be free to replace itself.
  if (emit == NPUC_EMIT_SOURCE || output_is_stream(path))
    return NULL;
  // MLIR may replace MLIR, and so may the other text that has no mark.
  bool is_source =
      (emit == NPUC_EMIT_SO || emit_is_embedding(emit)) && path_leads_to_extension(path, ".mlir");
  for (int i = 0; !is_source && i < COUNT_OF(sources); i++)
    is_source = path_leads_to_extension(path, sources[i]);
  return is_source && file_is_foreign(path, marks, COUNT_OF(marks))
             ? error_new("cannot write '%s': it would replace source that may be your own; move "
                         "that, or give the output another name",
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
