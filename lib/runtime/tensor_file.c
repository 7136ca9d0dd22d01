#include "runtime/tensor_file.h"

static NpucError *parse(const MappedFile *file, Tensor *tensor) {
  if (file_starts_with(file, NPY_MAGIC))
    return npy_parse(file, tensor);
  if (file_starts_with(file, "PK\x03\x04"))
    return error_new("this is a zip archive, such as .npz or .pt; save each array with numpy.save");
  return tensor_proto_parse(file, tensor);
}

NpucError *tensor_file_read(const char *path, Tensor *tensor) {
  *tensor = (Tensor){0};
  MappedFile file;
  NpucError *error = file_map(path, &file);
  if (!error)
    error = error_wrap(parse(&file, tensor), "%s", path);
  file_unmap(&file);
  if (!error)
    tensor_normalise_bools(tensor);
  return error;
}
