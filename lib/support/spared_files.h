// Files that no output may replace. Each is of a kind that npuc never writes whole under a name of
// the user's choice, so the name is a slip.
#pragma once

#include "support/file.h"

// Refuses the path of a model, a checkpoint, a tensor, a picture, an archive or a tuning database.
NPUC_MUST_USE NpucError *file_spare(const char *path);

// The same, and that the path can be written: for before the work, so that a slip does not cost it.
NPUC_MUST_USE NpucError *file_check_output(const char *path);

// Whether a regular file is there, and is not empty.
bool file_has_content(const char *path);

// A write follows links, so the name at their end counts too.
bool path_leads_to_extension(const char *path, const char *extension);
