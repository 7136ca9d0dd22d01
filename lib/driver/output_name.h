// What an output's name tells: that the file under it is the user's, or that --emit was left out.
#pragma once

#include "driver/session.h"

// Refuses to put an output in the place of the user's own C, C++ or MLIR.
NPUC_MUST_USE NpucError *output_spare_source(const char *path, NpucEmit emit);

// Whether a file has content that begins with none of the `count` marks.
bool file_is_foreign(const char *path, const char *const *marks, int count);

// For an artifact whose name is that of another kind of output.
void warn_about_artifact_name(Session *session, const char *path);
