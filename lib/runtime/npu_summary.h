// Where an NPU's cycles went, for npu-run, npu-sim and for the compiler's report.
#pragma once

#include "npuc/runtime.h"
#include "sim/timing.h"

typedef struct {
  NpucLayerInfo info;
  NpucCounters counters;
} NpuLayer;

typedef struct {
  const Machine *machine;
  bool is_modelled, has_random_timing;
  NpucCounters total;
  uint64_t macs;
  uint64_t host_macs, host_bytes; // of the kernels on the CPU; bytes that they read and write
  VEC(NpuLayer) layers;
} NpuSummary;

NpucCounters public_counters(const Counters *counters);
void public_counters_add(NpucCounters *sum, const NpucCounters *other);
NpucLayerInfo public_layer(Arena *arena, const StreamLayer *layer, size_t step);

uint64_t dram_bytes_of(const NpucCounters *counters);
// All but the busy and the idle cycles.
uint64_t stalled_cycles(const NpucEngineCounters *engine);
uint64_t token_cycles(const NpucEngineCounters *engine);
uint64_t macs_per_cycle(const Machine *machine);
// From 0 to 1; 0 where there are no cycles.
double mac_utilization(const Machine *machine, uint64_t macs, uint64_t cycles);

// Appends the members that a run and a layer have in common, without braces.
void npu_counters_json(Text *text, const Machine *machine, const NpucCounters *counters,
                       uint64_t macs);
// Appends the `npu` object of docs/npu/running.md.
void npu_summary_json(Text *text, const NpuSummary *summary);
