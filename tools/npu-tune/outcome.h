// Showing the summary that npuc_tune gives.
#pragma once

#include "support/text.h"

// A table of the kernels, and the gain of the whole model.
void outcome_text(Text *text, const char *summary, const char *database_path);

// Draws the trials that the database has for the summary's kernels, earlier runs' included.
NPUC_MUST_USE NpucError *outcome_plot(const char *summary, const char *database_path,
                                      const char *title, const char *path);
