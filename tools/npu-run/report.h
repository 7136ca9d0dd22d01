// What npu-run prints, for people and as JSON.
#pragma once

#include "runtime/measure.h"
#include "runtime/npu_summary.h"
#include "support/text.h"

typedef struct {
  const Feed *feed;
  const Measurement *measurement;
  const NpuSummary *npu; // of the last run; NULL if the model has no NPU
  size_t threads;
  double load_ms;
  bool show_profile;
} RunResult;

// `only` may be NULL, for all entry points.
void report_signature_text(Text *text, const NpucModel *model, const NpucEntry *only);
void report_signature_json(Text *text, const NpucModel *model, const NpucEntry *only);

void report_run_text(Text *text, const RunResult *result);
void report_run_json(Text *text, const RunResult *result);
// Leaves the object open.
void report_step_json(Text *text, const NpucStepInfo *step);

// The instance's latest run, which was profiled, in the Trace Event format.
NPUC_MUST_USE NpucError *report_trace(Text *text, const RunResult *result,
                                      const NpucInstance *instance);
