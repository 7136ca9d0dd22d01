#include "report.h"

#include "support/printable.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SHOWN_VALUES = 8 };

static void append_tensor(Text *text, const char *role, const NpucTensorInfo *info) {
  text_printf(text, "%s %s: %s", role, printable(text->arena, info->name),
              typed_shape_text(text->arena, info->type, info->shape, info->rank));
  for (size_t d = 0; d < info->rank; d++)
    if ((info->bounded_dimensions >> d) & 1)
      text_printf(text, ", dimension %zu is an upper bound", d);
  if (info->scale != 0)
    text_printf(text, ", scale %.9g, zero point %" PRId64, info->scale, info->zero_point);
  text_printf(text, "%s\n", info->has_default ? ", has a default" : "");
}

void report_signature_text(Text *text, const NpucModel *model, const NpucEntry *only) {
  for (size_t i = 0; i < npuc_model_entry_count(model); i++) {
    const NpucEntry *entry = npuc_model_entry(model, i);
    if (only && entry != only)
      continue;
    text_printf(text, "entry %s\n", printable(text->arena, npuc_entry_name(entry)));
    for (size_t j = 0; j < npuc_entry_input_count(entry); j++)
      append_tensor(text, "  input", npuc_entry_input(entry, j));
    for (size_t j = 0; j < npuc_entry_output_count(entry); j++)
      append_tensor(text, "  output", npuc_entry_output(entry, j));
  }
}

void report_devices_text(Text *text, GpuInfoList devices) {
  for (int i = 0; i < devices.count; i++) {
    const GpuInfo *device = &devices.items[i];
    text_printf(text, "%d: %s (%s%" PRIu64 " threads and %" PRIu64 " shared bytes in a block)\n", i,
                printable(text->arena, device->name), device->is_gpu ? "" : "not a GPU; ",
                device->threads_per_block, device->shared_bytes);
  }
}

static void append_element(Text *text, const Tensor *tensor, size_t index) {
  text_printf(text, element_type_is_float(tensor->type) ? "%Lg" : "%.0Lf",
              tensor_element(tensor, index));
}

// The first NaN if there is one, so that it cannot go unseen.
static size_t index_of_largest(const Tensor *tensor) {
  size_t best = 0;
  long double largest = tensor_element(tensor, 0);
  for (size_t i = 1; i < tensor_element_count(tensor) && !isnan(largest); i++) {
    long double value = tensor_element(tensor, i);
    if (isnan(value) || value > largest) {
      best = i;
      largest = value;
    }
  }
  return best;
}

static void append_values(Text *text, const Tensor *tensor) {
  size_t count = tensor_element_count(tensor);
  if (!count)
    return;
  text_printf(text, "  values:");
  for (size_t i = 0; i < count && i < SHOWN_VALUES; i++) {
    text_printf(text, " ");
    append_element(text, tensor, i);
  }
  text_printf(text, "%s\n  largest: ", count > SHOWN_VALUES ? " ..." : "");
  size_t largest = index_of_largest(tensor);
  append_element(text, tensor, largest);
  text_printf(text, " at index %zu\n", largest);
}

static void append_profile(Text *text, const RunResult *result) {
  const NpucEntry *entry = result->feed->entry;
  const JobStep *steps = result->job->steps;
  double total_ms = 0;
  for (size_t i = 0; i < npuc_entry_step_count(entry); i++)
    total_ms += steps[i].times.median_ms;
  bool has_rates = !result->job->is_emulated;
  text_printf(text, "%5s %10s %6s%s%s  %s\n", "step", has_rates ? "ms" : "emulated", "%",
              has_rates ? "  GFLOP/s" : "", has_peak(result->job) ? " % peak" : "",
              "kernel: nodes");
  for (size_t i = 0; i < npuc_entry_step_count(entry); i++) {
    const NpucStepInfo *step = npuc_entry_step(entry, i);
    double ms = steps[i].times.median_ms, gflops = step_gflops(step, ms);
    text_printf(text, "%5zu %10.4f %6.1f", i, ms, ms > 0 ? 100 * ms / total_ms : 0);
    if (has_rates)
      text_printf(text, " %8.1f", gflops);
    if (has_peak(result->job))
      text_printf(text, " %6.1f", 100 * gflops / result->job->peak_gflops);
    text_printf(text, "  %s: %s\n", printable(text->arena, step->kernel),
                step->is_on_npu ? "the NPU's layers below" : printable(text->arena, step->nodes));
  }
  if (has_peak(result->job))
    text_printf(text, "peak: %.1f GFLOP/s of float32 multiply-adds, as measured now\n",
                result->job->peak_gflops);
}

static const char *cycles_name(const NpuSummary *npu) {
  return npu->is_modelled ? "modelled cycles" : "cycles";
}

static void append_layers(Text *text, const NpuSummary *npu) {
  text_printf(text, "%46s%s\n%5s %15s %6s %11s", "", "% busy", "layer", cycles_name(npu), "MAC %",
              "DRAM bytes");
  for (int engine = 0; engine < ENGINE_COUNT; engine++)
    text_printf(text, " %6s", engine_name((Engine)engine));
  text_printf(text, "  nodes\n");
  for (int i = 0; i < npu->layers.count; i++) {
    const NpucLayerInfo *info = &npu->layers.items[i].info;
    const NpucCounters *counters = &npu->layers.items[i].counters;
    double cycles = (double)counters->cycles;
    text_printf(text, "%5d %15" PRIu64 " %6.1f %11" PRIu64, i, counters->cycles,
                100 * mac_utilization(npu->machine, info->macs, counters->cycles),
                dram_bytes_of(counters));
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
      text_printf(text, " %6.1f",
                  cycles > 0 ? 100 * (double)counters->engines[engine].busy / cycles : 0);
    text_printf(text, "  %s\n", printable(text->arena, *info->nodes ? info->nodes : info->name));
  }
}

static void append_npu(Text *text, const NpuSummary *npu) {
  text_printf(text,
              "npu: %" PRIu64 " %s%s, %" PRIu64 " MACs (%.1f%% of the peak), %" PRIu64
              " DRAM bytes\nhost: %" PRIu64 " MACs, %" PRIu64 " bytes\n",
              npu->total.cycles, cycles_name(npu),
              npu->has_random_timing ? " under random timing" : "", npu->macs,
              100 * mac_utilization(npu->machine, npu->macs, npu->total.cycles),
              dram_bytes_of(&npu->total), npu->host_macs, npu->host_bytes);
}

static void append_time(Text *text, size_t runs, double min_ms, double median_ms, double max_ms) {
  if (runs == 1)
    text_printf(text, "%.3f ms", min_ms);
  else
    text_printf(text, "min %.3f ms, median %.3f ms, max %.3f ms in %zu runs", min_ms, median_ms,
                max_ms, runs);
}

void report_run_text(Text *text, const RunResult *result) {
  const NpucEntry *entry = result->feed->entry;
  const JobResult *job = result->job;
  for (size_t i = 0; i < npuc_entry_output_count(entry); i++) {
    NpucTensorInfo output = output_as_run(result->feed, i);
    append_tensor(text, "output", &output);
    append_values(text, &result->feed->output_tensors[i]);
  }
  if (result->show_profile)
    append_profile(text, result);
  if (result->npu && result->show_profile)
    append_layers(text, result->npu);
  if (result->npu)
    append_npu(text, result->npu);
  if (result->remote)
    text_printf(text, "remote: %s%s%s; %" PRIu64 " bytes sent\n",
                printable(text->arena, result->remote->architecture),
                *result->remote->processor ? ", " : "",
                printable(text->arena, result->remote->processor), result->sent_bytes);
  text_printf(text, "time%s: ", job->is_emulated ? " under emulation, not performance" : "");
  append_time(text, job->runs, job->times.min_ms, job->times.median_ms, job->times.max_ms);
  if (result->job->device) {
    text_printf(text, " on %s\nwithout the copies: ", printable(text->arena, result->job->device));
    append_time(text, job->runs, job->device_times.min_ms, job->device_times.median_ms,
                job->device_times.max_ms);
    text_printf(text, "\n");
    return;
  }
  text_printf(text, " on %zu thread%s%s\n", result->job->threads,
              result->job->threads == 1 ? "" : "s",
              result->npu && result->npu->is_modelled ? ", the simulation included" : "");
}
