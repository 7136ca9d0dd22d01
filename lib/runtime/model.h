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
  uint64_t default_offset;     // of that value, among the weights
  const int64_t *size_offsets; // NULL unless a dimension is bounded; see ArtifactTensor
} Port;

typedef struct {
  uint64_t offset;
  const char *message;
} Check;

// See ArtifactDispatch. Each size is from 1 to INT32_MAX, and so is the number of threads.
typedef struct {
  const char *function;
  const uint64_t *blocks, *threads;
  uint64_t shared_bytes;
  const uint64_t *buffers;
  size_t buffer_count, counter_count;
} Dispatch;

static inline uint64_t dispatch_threads(const Dispatch *dispatch) {
  return dispatch->threads[0] * dispatch->threads[1] * dispatch->threads[2];
}

typedef struct {
  const Dispatch *dispatches;
  const int64_t *sequence; // see ArtifactKernel
  size_t dispatch_count, sequence_length, launch_count;
} GpuKernel;

typedef struct {
  ArtifactGpuApi api;
  uint64_t compute_capability;
  const char *code; // empty when nothing is dispatched
} GpuCode;

typedef struct GpuDevices GpuDevices;
typedef struct Delegate Delegate;

typedef struct {
  NpucStepInfo info;
  const char *symbol;               // of its kernel
  ArtifactKernelFunction *function; // on the CPU
  const GpuKernel *gpu;             // on a GPU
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
  // It stems from one of these three.
  SharedObject object;
  const NpucLinkedArtifact *linked;
  const ArtifactHeader *bare_manifest; // without code or weights
  size_t bare_manifest_bytes;
  atomic_size_t holders; // the caller and each instance
  const char *producer, *target, *features;
  const Machine *npu;  // NULL if the target has none
  const GpuCode *gpu;  // likewise
  GpuDevices *devices; // with a GPU: what its instances share
  const char *weights;
  size_t weight_bytes;
  const NpucEntry *entries;
  size_t entry_count;
  // Only an inspected model has these.
  Delegate *delegate;     // runs it elsewhere; may be NULL
  _Atomic(void *) pieces; // how lib/rpc has cut the file up, from malloc; NULL until then
};

// False if it is only inspected.
static inline bool model_is_loaded(const NpucModel *model) {
  return model->object.handle || model->linked;
}

typedef NpucError *ObjectOpener(Arena *arena, const char *path, SharedObject *object);
NPUC_MUST_USE NpucError *model_open(const char *path, ObjectOpener *opener, NpucModel **model);

// For the compiler: the signatures and steps of a manifest, which is copied.
NPUC_MUST_USE NpucError *model_from_manifest(const void *manifest, size_t bytes, NpucModel **model);

// Fills in the model from its manifest, trusting none of it.
NPUC_MUST_USE NpucError *manifest_read(NpucModel *model);
