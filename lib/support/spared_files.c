#include "support/spared_files.h"

#include "support/arena.h"
#include "support/file_kind.h"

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

bool file_has_mark(const char *path, const char *mark) {
  if (!file_has_content(path))
    return false;
  MappedFile file;
  // What cannot be read has no mark.
  npuc_error_free(file_map(path, &file));
  bool has = file_starts_with(&file, mark);
  file_unmap(&file);
  return has;
}

static bool would_replace(const char *path) {
  return !path_names_descriptor(path) && file_has_content(path);
}

static NpucError *refuse(const char *path, const char *kind) {
  return error_new("cannot write '%s': it would replace %s; give the output another name", path,
                   kind);
}

NpucError *file_spare(const char *path) {
  if (!would_replace(path))
    return NULL;
  MappedFile file;
  npuc_error_free(file_map(path, &file));
  const char *kind =
      leads_to_extension(path, ".onnx") ? "an ONNX model" : file_irreplaceable_kind(&file);
  file_unmap(&file);
  return kind ? refuse(path, kind) : NULL;
}

NpucError *file_spare_source(const char *path, bool spares_mlir) {
  static const char *const extensions[] = {".c", ".h", ".cc", ".cpp", ".hpp"};
  // An artifact or a library is under such a name after a compile with the wrong --emit.
  static const char *const marks[] = {EMBEDDING_MARK, "\177ELF", "!<arch>\n"};
  bool is_source =
      spares_mlir && (leads_to_extension(path, ".mlir") || leads_to_extension(path, ".mlirbc"));
  for (int i = 0; !is_source && i < COUNT_OF(extensions); i++)
    is_source = leads_to_extension(path, extensions[i]);
  for (int i = 0; is_source && i < COUNT_OF(marks); i++)
    is_source = !file_has_mark(path, marks[i]);
  return is_source && would_replace(path) ? refuse(path, "source that may be your own") : NULL;
}

NpucError *file_spare_all_but(const char *path, const char *mark, const char *what) {
  NpucError *error = file_spare(path);
  if (error || !would_replace(path) || file_has_mark(path, mark))
    return error;
  return error_new(
      "cannot write '%s': it would replace a file that is no %s; give the %s another name", path,
      what, what);
}
