// The files that hold a model's weights: its own and its side files. Each is mapped once, and stays
// so until the last constant that points into it is gone.
#pragma once

#include "onnx/model_file.h"
#include "support/map.h"

typedef struct {
  MappedFile file;
  int users;
} SharedFile;

void shared_file_retain(SharedFile *shared);
// Takes a SharedFile. Fits the `release` of constant_attribute.
void shared_file_release(void *shared);

typedef struct {
  Arena *arena;
  const char *model_path; // NULL for a model in memory
  SharedFile *model;
  Map side_files_by_location;
  VEC(SharedFile *) side_files;
  Map constants; // the attribute of each TensorProto that has been read
} WeightFiles;

// Takes `model` over and zeroes it.
WeightFiles weight_files_open(Arena *arena, const char *model_path, MappedFile *model);
void weight_files_close(WeightFiles *files);

// Finds the `size` bytes of a tensor with external data. Returns NULL or what is wrong.
const char *weight_files_find_external(WeightFiles *files, const TensorProto *tensor, size_t size,
                                       SharedFile **file, size_t *offset);

typedef VEC(const char *) PathList;

// The side files of all of the model's tensors, used or not, each once. Those that may not be read
// are left out.
PathList weight_files_list(const WeightFiles *files, const ModelProto *model);

// Whether the file at `path` is one of them.
bool weight_files_include(const WeightFiles *files, const ModelProto *model, const char *path);
