// What npu-run prints, for people and as JSON.
#pragma once

#include "runtime/gpu/backend.h"
#include "runtime/measure.h"
#include "runtime/npu_summary.h"
#include "support/text.h"

typedef struct {
  const Feed *feed;
  const Measurement *measurement;
  const NpuSummary *npu; // of the last run; NULL if the model has no NPU
  const char *device;    // NULL if the model has no GPU
  size_t threads;
  double load_ms;
  uint64_t peak_memory_bytes; // 0 where the system does not tell
  bool show_profile;
  double peak_gflops; // with a profile, unless on a GPU
} RunResult;

// What the signature says of an output, with the shape that it had in the run.
static inline NpucTensorInfo output_as_run(const Feed *feed, size_t index) {
  NpucTensorInfo info = *npuc_entry_output(feed->entry, index);
  info.shape = feed->output_tensors[index].shape;
  info.bounded_dimensions = 0;
  return info;
}

static inline double step_gflops(const NpucStepInfo *step, double ms) {
  return ms > 0 ? (double)step->flops / ms / 1e6 : 0;
}

// `only` may be NULL, for all entry points.
void report_signature_text(Text *text, const NpucModel *model, const NpucEntry *only);
void report_signature_json(Text *text, const NpucModel *model, const NpucEntry *only);

void report_devices_text(Text *text, GpuInfoList devices);
void report_devices_json(Text *text, GpuInfoList devices);

void report_run_text(Text *text, const RunResult *result);
void report_run_json(Text *text, const RunResult *result);
// Leaves the object open.
void report_step_json(Text *text, const NpucStepInfo *step);

// The instance's latest run, which was profiled, in the Trace Event format.
NPUC_MUST_USE NpucError *report_trace(Text *text, const RunResult *result,
                                      const NpucInstance *instance);
