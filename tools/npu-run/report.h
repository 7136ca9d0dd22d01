// What npu-run prints, for people and as JSON.
#pragma once

#include "rpc/client.h"
#include "runtime/feed.h"
#include "runtime/npu_summary.h"
#include "support/text.h"

typedef struct {
  const Feed *feed;
  const JobResult *job;
  const NpuSummary *npu;   // of the last run; NULL if the model has no NPU
  const RpcDevice *remote; // NULL for a run in this process
  uint64_t sent_bytes;     // to the remote device
  bool show_profile;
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

static inline bool has_peak(const JobResult *job) { return !job->device && !job->is_emulated; }

// `only` may be NULL, for all entry points.
void report_signature_text(Text *text, const NpucModel *model, const NpucEntry *only);
void report_signature_json(Text *text, const NpucModel *model, const NpucEntry *only);

void report_devices_text(Text *text, GpuInfoList devices);
void report_devices_json(Text *text, GpuInfoList devices);

void report_run_text(Text *text, const RunResult *result);
void report_run_json(Text *text, const RunResult *result);
// Leaves the object open.
void report_step_json(Text *text, const NpucStepInfo *step);

#define TRACE_START "{\"displayTimeUnit\": \"ms\", \"traceEvents\": ["

// The last run of a job with a timeline, in the Trace Event format.
NPUC_MUST_USE NpucError *report_trace(Text *text, const RunResult *result);
