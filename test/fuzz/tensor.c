// The readers of .npy, .npz and .pb files.
#include "fuzz.h"

#include "runtime/npz.h"
#include "runtime/tensor_file.h"

static void inspect(NpucError *error, Tensor *tensor) {
  if (!succeeded(error))
    return;
  size_t bytes, count = tensor_element_count(tensor);
  require(tensor->rank <= MAX_RANK &&
              shape_bytes(tensor->type, tensor->shape, tensor->rank, &bytes) &&
              bytes == tensor->bytes,
          "a tensor has the bytes that its shape needs");
  if (count)
    tensor_element(tensor, count - 1);
  tensor_free(tensor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MappedFile file = {.bytes = data, .size = size};
  Tensor tensor;
  if (file_starts_with(&file, NPY_MAGIC)) {
    inspect(npy_parse(&file, &tensor), &tensor);
  } else if (npz_is_archive(&file)) {
    Arena arena = {0};
    NpzArrays arrays = {0};
    if (succeeded(npz_list(&arena, &file, &arrays)))
      for (int i = 0; i < arrays.count; i++)
        inspect(npz_read(&arrays.items[i], &tensor), &tensor);
    arena_free(&arena);
  } else if (size) {
    inspect(tensor_proto_parse(&file, &tensor), &tensor);
  }
  return 0;
}
