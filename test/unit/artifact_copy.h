// Loading an artifact with a field of its manifest changed.
#pragma once

#include "testing.h"

#include "npuc/runtime.h"
#include "runtime/artifact_format.h"

// A copy of an artifact's bytes, to be changed.
typedef struct {
  char *bytes;
  size_t size;
  ArtifactHeader *header;
} Copy;

static inline Copy copy_of(Arena *arena, const char *path) {
  MappedFile file;
  assert_succeeds(file_map(path, &file));
  Copy copy = {.bytes = arena_copy(arena, file.bytes, file.size, 1), .size = file.size};
  file_unmap(&file);
  copy.header = memmem(copy.bytes, copy.size, ARTIFACT_MAGIC, strlen(ARTIFACT_MAGIC));
  REQUIRE(copy.header, "no manifest in %s", path);
  return copy;
}

static inline void *table(Copy copy, ArtifactSpan span) {
  return (char *)copy.header + span.offset;
}

static inline NpucError *load_copy(Copy copy, NpucModel **model) {
  assert_succeeds(file_write("model.so", copy.bytes, copy.size));
  return npuc_model_load("model.so", model);
}

// Uses the caller's `copy` and `model`.
#define ASSERT_REFUSED_WITH(field, value, message)                                                 \
  do {                                                                                             \
    __typeof__(field) original = (field);                                                          \
    (field) = (value);                                                                             \
    assert_fails(load_copy(copy, &model), message);                                                \
    (field) = original;                                                                            \
  } while (0)
