// A loaded model: its manifest, validated and with offsets turned into pointers.
#pragma once

#include "npuc/runtime.h"
#include "runtime/artifact_format.h"
#include "runtime/shared_object.h"

#include <stdatomic.h>

typedef struct {
  NpucTensorInfo info;
  const void *default_value;
} Port;

typedef struct {
  NpucStepInfo info;
  ArtifactKernelFunction *function;
  const ArtifactBuffer *arguments;
  size_t argument_count;
} Step;

struct NpucEntry {
  NpucModel *model;
  const char *name;
  const Port *inputs, *outputs;
  const ArtifactArena *arenas;
  const Step *steps;
  size_t input_count, output_count, arena_count, step_count;
  uint64_t scratch_bytes;
};

struct NpucModel {
  Arena arena;
  SharedObject object;
  atomic_size_t holders; // the caller and each instance
  const char *producer, *target;
  const char *weights;
  const NpucEntry *entries;
  size_t entry_count;
};

// Fills in the model from the manifest of its `object`, trusting none of it.
NPUC_MUST_USE NpucError *manifest_read(NpucModel *model);
