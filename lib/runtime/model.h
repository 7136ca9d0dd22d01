// A loaded model: its manifest, validated and with offsets turned into pointers.
#pragma once

#include "npuc/runtime.h"
#include "runtime/artifact_format.h"
#include "runtime/shared_object.h"
#include "sim/stream.h"

#include <stdatomic.h>

typedef struct {
  NpucTensorInfo info;
  const void *default_value;
  const int64_t *size_offsets; // NULL unless a dimension is bounded; see ArtifactTensor
} Port;

typedef struct {
  uint64_t offset;
  const char *message;
} Check;

typedef struct {
  NpucStepInfo info;
  ArtifactKernelFunction *function; // on the CPU
  const Stream *stream;             // on the NPU
  const void *stream_file;
  size_t stream_file_bytes;
  size_t first_layer; // among the entry's
  const ArtifactBuffer *arguments;
  size_t argument_count;
} Step;

struct NpucEntry {
  NpucModel *model;
  const char *name;
  const Port *inputs, *outputs;
  const ArtifactArena *arenas;
  const Step *steps;
  const NpucLayerInfo *layers;
  const Check *checks;
  size_t input_count, output_count, arena_count, step_count, layer_count, check_count;
  uint64_t scratch_bytes;
};

struct NpucModel {
  Arena arena;
  SharedObject object;
  atomic_size_t holders; // the caller and each instance
  const char *producer, *target, *features;
  const Machine *npu; // NULL if the target has none
  const char *weights;
  const NpucEntry *entries;
  size_t entry_count;
};

// Fills in the model from the manifest of its `object`, trusting none of it.
NPUC_MUST_USE NpucError *manifest_read(NpucModel *model);
