// Tensors in files: NumPy's .npy and .npz, and ONNX's TensorProto (.pb). The contents decide the
// format, and errors name the file.
#pragma once

#include "runtime/tensor.h"
#include "support/file.h"

typedef VEC(const char *) TensorNames;

bool tensor_names_have(TensorNames names, const char *name);
// Such as "'a', 'b' and 3 more", or "none".
const char *tensor_names_text(Arena *arena, TensorNames names);

// Owns the tensors and the text that the functions below give out. It is empty when zeroed.
typedef struct {
  VEC(Tensor) tensors;
  VEC(const char *) warnings; // for the user: what was converted or left out
  Arena arena;
} TensorStore;

void tensor_store_free(TensorStore *store);

typedef struct {
  const char *name;   // NULL if it goes by position
  const char *origin; // such as "'a.npy'" or "the array 'x' of 'a.npz'"
  Tensor tensor;
} FileTensor;
typedef VEC(FileTensor) FileTensors;

// What an archive's arrays may be for.
typedef struct {
  const char *noun; // "input" or "output"
  TensorNames names;
  TensorNames others; // the model's other names, whose arrays are left out in silence
} TensorPlaces;

// Appends the tensor for `name`: an archive's array of that name, or else the file's only one,
// unless that has the name of another place.
NPUC_MUST_USE NpucError *tensor_file_read_named(TensorStore *store, const char *path,
                                                const char *name, const TensorPlaces *places,
                                                FileTensors *tensors);

// Appends an archive's arrays that have the name of a place, and then without names those that
// numpy.savez has numbered. Failing both, appends the file's only tensor.
NPUC_MUST_USE NpucError *tensor_file_read(TensorStore *store, const char *path,
                                          const TensorPlaces *places, FileTensors *tensors);

// Gives the tensor the type, with a warning, if type_converts allows that. `place` is such as
// "input 'x'".
NPUC_MUST_USE NpucError *tensor_store_convert(TensorStore *store, const char *place,
                                              NpucElementType type, FileTensor *tensor);

// NumPy has no bfloat16, so that type is read and written as two raw bytes, as ml_dtypes does.
NPUC_MUST_USE NpucError *npy_write(const char *path, const Tensor *tensor);
// All of that but the commit. The caller commits or discards `*output`, after an error too.
NPUC_MUST_USE NpucError *npy_prepare(const char *path, const Tensor *tensor, OutputFile **output);

// The formats on their own.
#define NPY_MAGIC "\x93NUMPY"
NPUC_MUST_USE NpucError *npy_parse(const MappedFile *file, Tensor *tensor);
NPUC_MUST_USE NpucError *tensor_proto_parse(const MappedFile *file, Tensor *tensor);
