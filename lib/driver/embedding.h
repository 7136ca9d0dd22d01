// --emit static and --emit c: the output, and the header and the sample beside it.
#pragma once

#include "driver/session.h"

static inline bool emit_is_embedding(NpucEmit emit) {
  return emit == NPUC_EMIT_STATIC || emit == NPUC_EMIT_C;
}

typedef struct {
  // Both are NULL when the output is a stream. Portable C then has its header in it.
  const char *header, *sample;
  const char *prefix;
} EmbeddingFiles;

// Refuses a path or a name that will not do, and files beside the output that npuc has not written.
NPUC_MUST_USE NpucError *embedding_files(Arena *arena, const char *path,
                                         const NpucCompileOptions *options, EmbeddingFiles *files);

// The module has its manifest. For a library it is in the LLVM dialect, and for C it has loops.
NPUC_MUST_USE NpucError *embedding_write(Session *session, const Target *target, const char *path,
                                         const NpucCompileOptions *options);
