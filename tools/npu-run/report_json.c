#include "report.h"

#include "support/json.h"

#include <inttypes.h>

// `before` is the punctuation and the key that precede the value.
static void append_string(Text *text, const char *before, const char *value) {
  text_printf(text, "%s", before);
  json_append_string(text, value);
}

static void append_number(Text *text, const char *before, double value) {
  text_printf(text, "%s", before);
  json_append_number(text, value);
}

static void append_tensor(Text *text, const NpucTensorInfo *info) {
  append_string(text, "{\"name\": ", info->name);
  append_string(text, ", \"type\": ", npuc_element_type_name(info->type));
  text_printf(text, ", \"shape\": [");
  for (size_t i = 0; i < info->rank; i++)
    text_printf(text, "%s%" PRId64, i ? ", " : "", info->shape[i]);
  text_printf(text, "]");
  for (size_t d = 0, listed = 0; d < info->rank; d++)
    if ((info->bounded_dimensions >> d) & 1)
      text_printf(text, "%s%zu", listed++ ? ", " : ", \"bounded_dimensions\": [", d);
  text_printf(text, "%s", info->bounded_dimensions ? "]" : "");
  if (info->scale != 0) {
    append_number(text, ", \"scale\": ", info->scale);
    text_printf(text, ", \"zero_point\": %" PRId64, info->zero_point);
  }
  text_printf(text, "%s}", info->has_default ? ", \"has_default\": true" : "");
}

static void append_tensors(Text *text, const char *key, const NpucEntry *entry,
                           const NpucTensorInfo *(*tensor_at)(const NpucEntry *, size_t)) {
  text_printf(text, ", \"%s\": [", key);
  for (size_t i = 0; tensor_at(entry, i); i++) {
    text_printf(text, "%s", i ? ", " : "");
    append_tensor(text, tensor_at(entry, i));
  }
  text_printf(text, "]");
}

void report_signature_json(Text *text, const NpucModel *model, const NpucEntry *only) {
  append_string(text, "{\"producer\": ", npuc_model_producer(model));
  text_printf(text, ", \"entries\": [");
  for (size_t i = 0; i < npuc_model_entry_count(model); i++) {
    const NpucEntry *entry = npuc_model_entry(model, i);
    if (only && entry != only)
      continue;
    append_string(text, i && !only ? ", {\"name\": " : "{\"name\": ", npuc_entry_name(entry));
    append_tensors(text, "inputs", entry, npuc_entry_input);
    append_tensors(text, "outputs", entry, npuc_entry_output);
    text_printf(text, "}");
  }
  text_printf(text, "]}\n");
}

void report_devices_json(Text *text, GpuInfoList devices) {
  text_printf(text, "{\"devices\": [");
  for (int i = 0; i < devices.count; i++) {
    const GpuInfo *device = &devices.items[i];
    append_string(text, i ? ", {\"name\": " : "{\"name\": ", device->name);
    text_printf(text,
                ", \"is_gpu\": %s, \"threads_per_block\": %" PRIu64 ", \"shared_bytes\": %" PRIu64
                "}",
                device->is_gpu ? "true" : "false", device->threads_per_block, device->shared_bytes);
  }
  text_printf(text, "]}\n");
}

void report_step_json(Text *text, const NpucStepInfo *step) {
  append_string(text, "{\"kernel\": ", step->kernel);
  append_string(text, ", \"nodes\": ", step->nodes);
  text_printf(text, ", \"flops\": %" PRIu64, step->flops);
}

void report_run_json(Text *text, const RunResult *result) {
  const NpucEntry *entry = result->feed->entry;
  const JobResult *job = result->job;
  append_string(text, "{\"entry\": ", npuc_entry_name(entry));
  text_printf(text, ", \"threads\": %zu, \"runs\": %zu", result->job->threads, job->runs);
  if (result->remote) {
    append_string(text, ", \"remote\": {\"architecture\": ", result->remote->architecture);
    append_string(text, ", \"processor\": ", result->remote->processor);
    text_printf(text, ", \"sent_bytes\": %" PRIu64 "}", result->sent_bytes);
  }
  if (result->remote || job->is_emulated)
    text_printf(text, ", \"emulated\": %s", job->is_emulated ? "true" : "false");
  append_number(text, ", \"load_ms\": ", result->job->load_ms);
  if (result->job->peak_memory_bytes)
    text_printf(text, ", \"peak_memory_bytes\": %" PRIu64, result->job->peak_memory_bytes);
  append_number(text, ", \"time_ms\": {\"min\": ", job->times.min_ms);
  append_number(text, ", \"median\": ", job->times.median_ms);
  append_number(text, ", \"max\": ", job->times.max_ms);
  text_printf(text, "}, \"outputs\": [");
  for (size_t i = 0; i < npuc_entry_output_count(entry); i++) {
    NpucTensorInfo output = output_as_run(result->feed, i);
    text_printf(text, "%s", i ? ", " : "");
    append_tensor(text, &output);
  }
  text_printf(text, "]");
  if (result->npu) {
    text_printf(text, ", \"npu\": ");
    npu_summary_json(text, result->npu);
  }
  if (result->job->device) {
    append_string(text, ", \"gpu\": {\"device\": ", result->job->device);
    append_number(text, ", \"time_ms\": {\"min\": ", job->device_times.min_ms);
    append_number(text, ", \"median\": ", job->device_times.median_ms);
    append_number(text, ", \"max\": ", job->device_times.max_ms);
    text_printf(text, "}}");
  }
  if (result->show_profile) {
    if (has_peak(job))
      append_number(text, ", \"peak_gflops\": ", result->job->peak_gflops);
    text_printf(text, ", \"profile\": [");
    for (size_t i = 0; i < npuc_entry_step_count(entry); i++) {
      text_printf(text, "%s", i ? ", " : "");
      report_step_json(text, npuc_entry_step(entry, i));
      append_number(text, ", \"time_ms\": ", job->steps[i].times.median_ms);
      double gflops = step_gflops(npuc_entry_step(entry, i), job->steps[i].times.median_ms);
      if (!job->is_emulated)
        append_number(text, ", \"gflops\": ", gflops);
      if (has_peak(job))
        append_number(text, ", \"share_of_peak\": ", gflops / result->job->peak_gflops);
      text_printf(text, "}");
    }
    text_printf(text, "]");
  }
  text_printf(text, "}\n");
}
