#include "support/spared_files.h"

#include "support/file_kind.h"

#include <stdlib.h>
#include <sys/stat.h>

bool path_leads_to_extension(const char *path, const char *extension) {
  char *real = realpath(path, NULL);
  bool has = path_has_extension(path, extension) || (real && path_has_extension(real, extension));
  free(real);
  return has;
}

bool file_has_content(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
}

NpucError *file_spare(const char *path) {
  if (path_names_descriptor(path) || !file_has_content(path))
    return NULL;
  MappedFile file;
  // What cannot be read is of no kind.
  npuc_error_free(file_map(path, &file));
  const char *kind =
      path_leads_to_extension(path, ".onnx") ? "an ONNX model" : file_irreplaceable_kind(&file);
  file_unmap(&file);
  return kind ? error_new("cannot write '%s': it would replace %s; give the output another name",
                          path, kind)
              : NULL;
}

NpucError *file_check_output(const char *path) {
  OutputFile *trial = NULL;
  NpucError *error = file_spare(path);
  if (!error)
    error = output_file_open(path, &trial);
  output_file_discard(trial);
  return error;
}
