// A compile's side of --report.
#pragma once

#include "driver/session.h"
#include "passes/pipelines.h"
#include "report/report.h"

// Whether the name asks for a known format, and is not that of the compile's other output.
NPUC_MUST_USE NpucError *reporting_check_path(const char *path, const char *output_path);

// Lowers the session's module while the report, which may be NULL, looks on.
NPUC_MUST_USE NpucError *reporting_lower(Session *session, Report *report, Level from, Level to);

// Completes the report of a module that stays at `level`, by lowering a copy.
NPUC_MUST_USE NpucError *reporting_finish(Session *session, Report *report, Level level);

NPUC_MUST_USE NpucError *reporting_write(const Report *report, const char *path);
