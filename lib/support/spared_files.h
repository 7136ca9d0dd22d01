// Files that an output may not replace, because its name is then more likely a slip.
#pragma once

#include "support/file.h"

// The first words of every file of C that is written for a model.
#define EMBEDDING_MARK "// Written by npuc "

// Refuses the path of a model, a checkpoint, a tensor, a picture, an archive or a tuning database.
NPUC_MUST_USE NpucError *file_spare(const char *path);

// Refuses the path of C or C++ that npuc has not written, and that of MLIR if `spares_mlir`.
NPUC_MUST_USE NpucError *file_spare_source(const char *path, bool spares_mlir);

// For an output that always begins with `mark`: refuses any other file. `what` is such as "plot".
NPUC_MUST_USE NpucError *file_spare_all_but(const char *path, const char *mark, const char *what);

// Whether a regular file is there, and is not empty.
bool file_has_content(const char *path);

// Whether that file begins with `mark`.
bool file_has_mark(const char *path, const char *mark);
