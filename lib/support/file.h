// Reading whole files, and replacing files whole. Every error names the file.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stddef.h>

// A file's bytes, read-only, aligned for any type and not followed by a NUL.
typedef struct {
  const unsigned char *bytes;
  size_t size;
  bool is_mapped; // false for a pipe or the like, which is read into memory
} MappedFile;

// Refuses a missing file, a directory and an empty file. On failure `file` is zeroed.
NPUC_MUST_USE NpucError *file_map(const char *path, MappedFile *file);

// The same for a descriptor, which stays open. `path` serves the messages.
NPUC_MUST_USE NpucError *file_map_descriptor(int descriptor, const char *path, MappedFile *file);

bool file_starts_with(const MappedFile *file, const char *prefix);

// In either case of letters. `extension` starts with its dot.
bool path_has_extension(const char *path, const char *extension);

// As /dev/stdout does. That may lead to a regular file, but it means the open descriptor.
bool path_names_descriptor(const char *path);

// Whether it is "-" or a name of that descriptor.
bool path_is_standard_output(const char *path);

// Whether both paths lead to one regular file.
bool file_is_same(const char *a, const char *b);

// Accepts a zeroed file.
void file_unmap(MappedFile *file);

// An output in the making. Its bytes go to a temporary beside the destination, which a commit
// renames. A symbolic link is followed and stays a link. A device or a pipe cannot be replaced, so
// its temporary is in $TMPDIR and a commit copies it.
//
// While the temporary exists, the calling thread holds back the signals of support/signals.h. So of
// several outputs the first to be opened must be the last to end, or all must end in one call.
typedef struct OutputFile OutputFile;

// Creates the temporary. The caller either commits or discards the result.
NPUC_MUST_USE NpucError *output_file_open(const char *path, OutputFile **output);

// Whether that would succeed: for before the work, so that a mistyped path does not cost it.
NPUC_MUST_USE NpucError *output_file_try(const char *path);

// Another program may write or replace the file at this path.
const char *output_file_temporary_path(const OutputFile *output);

// Appends to the temporary, unbuffered. After a failure the commit fails too.
NPUC_MUST_USE NpucError *output_file_write(OutputFile *output, const void *bytes, size_t size);

// Ends the writing and gives up the descriptor, so that any number of outputs may await a commit.
NPUC_MUST_USE NpucError *output_file_finish(OutputFile *output);

// Frees `output`, even on failure; the destination is then as it was.
NPUC_MUST_USE NpucError *output_file_commit(OutputFile *output);

// Removes the temporary and frees `output`. Accepts NULL.
void output_file_discard(OutputFile *output);

// The same for outputs that belong together: none is replaced unless all have been written.
NPUC_MUST_USE NpucError *output_files_commit(OutputFile *const *outputs, int count);
void output_files_discard(OutputFile *const *outputs, int count);

// Opens, writes and commits.
NPUC_MUST_USE NpucError *file_write(const char *path, const void *bytes, size_t size);

// Creates a directory and its parents, where they do not exist.
NPUC_MUST_USE NpucError *directory_create(const char *path);

// Writes all of the bytes. Returns 0 or an errno value.
int descriptor_write(int descriptor, const void *bytes, size_t size);
