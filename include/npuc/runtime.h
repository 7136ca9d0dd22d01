// Loading and running compiled models.
//
// A model is a loaded artifact. It has entry points, each with a fixed signature. An instance holds
// the memory and the threads to run one entry point. Models and entry points never change and may
// be used from any number of threads; an instance runs one call at a time.
//
// Pointer arguments must not be NULL unless a function says so. A structure that the library
// returns by pointer may gain fields at its end in later releases.
#ifndef NPUC_RUNTIME_H
#define NPUC_RUNTIME_H

#include "npuc/driver.h"
#include "npuc/error.h"
#include "npuc/types.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NpucModel NpucModel;
typedef struct NpucEntry NpucEntry;
typedef struct NpucInstance NpucInstance;

// Maps the artifact at `path`, without reading its weights. On failure `*model` is NULL.
//
// An artifact is native code: load only what you would run. While it is loaded, its file may be
// deleted, or replaced by a rename, but must not be written to.
NPUC_MUST_USE NpucError *npuc_model_load(const char *path, NpucModel **model);

// An artifact that is part of the program. A library from `npu-compile --emit static` defines one,
// and its header declares it.
typedef struct NpucLinkedArtifact NpucLinkedArtifact;

// As npuc_model_load. It opens no file, and copies neither code nor weights.
NPUC_MUST_USE NpucError *npuc_model_load_linked(const NpucLinkedArtifact *artifact,
                                                NpucModel **model);

// Gives up the caller's hold on the model. The model, and all that it has returned, lives on until
// its last instance is destroyed. Accepts NULL.
void npuc_model_unload(NpucModel *model);

// The compiler and its version, and the target's description as JSON. The model owns both.
const char *npuc_model_producer(const NpucModel *model);
const char *npuc_model_target(const NpucModel *model);

// A model has at least one entry point and owns them all. NULL when there is no such entry point.
size_t npuc_model_entry_count(const NpucModel *model);
const NpucEntry *npuc_model_entry(const NpucModel *model, size_t index);
const NpucEntry *npuc_model_find_entry(const NpucModel *model, const char *name);

// As a rank: the input is left out, or its shape does not matter.
#define NPUC_ANY_SHAPE SIZE_MAX

typedef struct {
  size_t rank;
  const int64_t *dims;
} NpucShape;

// The first entry point whose inputs have these shapes, in the signature's order: the way to choose
// in a model compiled with `--dim seq=32,64`. The error lists the shapes that the model takes, and
// `*entry` is then NULL.
NPUC_MUST_USE NpucError *npuc_model_select_entry(const NpucModel *model, const NpucShape *shapes,
                                                 size_t count, const NpucEntry **entry);

// An input or an output. Its elements are dense, in row-major order.
typedef struct {
  const char *name; // the model's own
  NpucElementType type;
  size_t rank;
  const int64_t *shape;
  size_t bytes;
  // Of a quantised tensor, real = scale * (stored - zero_point); otherwise the scale is 0.
  double scale;
  int64_t zero_point;
  bool has_default; // an input that the caller may leave out
  // Bit d is set when an output's size along dimension d depends on the data. `shape` and `bytes`
  // are then upper bounds; see npuc_instance_output_shape.
  uint32_t bounded_dimensions;
} NpucTensorInfo;

// One launch: a kernel on the CPU or a GPU, or a command stream on the NPU.
typedef struct {
  const char *kernel;
  const char *nodes; // the names of the model's nodes that it computes
  uint64_t flops;    // arithmetic operations
  uint64_t macs;     // the multiply-adds of the model's convolutions and matmuls among them
  uint64_t bytes;    // of the buffers that it reads and writes
  bool is_on_npu;
} NpucStepInfo;

// The part of a command stream that computes one kernel.
typedef struct {
  const char *name;
  const char *nodes;
  size_t step; // its stream's
  uint64_t macs;
  // The most that it holds in each SRAM.
  uint64_t activation_bytes, weight_bytes, accumulator_bytes, micro_op_bytes;
} NpucLayerInfo;

// The model owns what these return. An index out of range gives NULL.
const char *npuc_entry_name(const NpucEntry *entry);
size_t npuc_entry_input_count(const NpucEntry *entry);
const NpucTensorInfo *npuc_entry_input(const NpucEntry *entry, size_t index);
size_t npuc_entry_output_count(const NpucEntry *entry);
const NpucTensorInfo *npuc_entry_output(const NpucEntry *entry, size_t index);
size_t npuc_entry_step_count(const NpucEntry *entry);
const NpucStepInfo *npuc_entry_step(const NpucEntry *entry, size_t index);
size_t npuc_entry_layer_count(const NpucEntry *entry);
const NpucLayerInfo *npuc_entry_layer(const NpucEntry *entry, size_t index);

// Such as "float32". NULL for a value that is no element type.
const char *npuc_element_type_name(NpucElementType type);

// The driver that simulates whichever NPU a model was compiled for.
const NpucDriver *npuc_simulator_driver(void);

// Loads a shared library that implements npuc/driver.h. It stays loaded until the process ends. On
// failure `*driver` is NULL.
NPUC_MUST_USE NpucError *npuc_driver_load(const char *path, const NpucDriver **driver);

#define NPUC_MAX_THREADS 1024

// Zero is each field's default: `{.struct_size = sizeof(NpucInstanceOptions), .threads = 2}`.
typedef struct {
  size_t struct_size; // lets later releases add fields
  // The caller's thread counts as one. 0 means the cores that the process may use, by its
  // affinity mask and its cgroup's quota.
  size_t threads;

  // Only a model for an NPU uses these.
  const NpucDriver *driver;   // NULL means the simulator; it must outlive the instance
  uint64_t driver_timeout_ms; // for each command stream; 0 means a minute
  // The simulator slows its engines down at random. No output may change; the counters do.
  bool random_timing;
  uint64_t timing_seed;

  // For a model for a GPU: a device's number, such as "1", or a part of its name in any case. NULL
  // means the first GPU or, where there is none, the first device of any kind.
  const char *device;
} NpucInstanceOptions;

// Allocates all that runs will need, starts the threads, and uploads an NPU's weights. `options`
// may be NULL. On failure `*instance` is NULL.
//
// A model's first instance on a GPU builds its code and uploads its weights. All instances there
// share them, and they stay until the model goes.
NPUC_MUST_USE NpucError *npuc_instance_create(const NpucEntry *entry,
                                              const NpucInstanceOptions *options,
                                              NpucInstance **instance);

// The instance must not be running. Accepts NULL.
void npuc_instance_destroy(NpucInstance *instance);

size_t npuc_instance_thread_count(const NpucInstance *instance);

// The GPU that the instance runs on, or NULL if the model is for none. The model owns the name.
const char *npuc_instance_device_name(const NpucInstance *instance);

// Refuses an instance that is NULL, or is not of that entry point of that artifact. The functions
// of a static library's header call it, since two models may take buffers of the same sizes.
NPUC_MUST_USE NpucError *npuc_instance_check_linked(const NpucInstance *instance,
                                                    const NpucLinkedArtifact *artifact,
                                                    size_t entry_index);

// The caller's memory, aligned to the size of an element. `bytes` must equal the signature's.
typedef struct {
  const void *data;
  size_t bytes;
} NpucInput;

typedef struct {
  void *data;
  size_t bytes;
} NpucOutput;

// Computes the outputs. There is one buffer for each input and output, in the signature's order.
// An input whose `data` is NULL takes its default; any other `data` may be NULL only if the tensor
// is empty. An output must not overlap an input or another output.
//
// A refused call writes nothing. A successful one keeps no pointer, and on the CPU allocates
// nothing. If an NPU's driver fails, the outputs may be partly written; if a stream fails or times
// out, later runs of the instance are refused. An index out of range among the data gives an error
// that names the node; the outputs then hold nothing of use, and the instance may run again.
NPUC_MUST_USE NpucError *npuc_instance_run(NpucInstance *instance, const NpucInput *inputs,
                                           size_t input_count, const NpucOutput *outputs,
                                           size_t output_count);

// An output's true shape in the latest run, valid until the next: as many sizes as its rank. Its
// elements are dense in that shape, at the start of its buffer. NULL if that run failed or there
// was none, or the index is out of range.
const int64_t *npuc_instance_output_shape(const NpucInstance *instance, size_t index);

typedef struct {
  uint64_t start_ns; // since the start of the run; on a GPU, of its first launch
  uint64_t duration_ns;
} NpucStepTime;

// Whether later runs time each step; at first they do not. Call it between runs.
void npuc_instance_set_profiling(NpucInstance *instance, bool enabled);

// A step's time in the latest run, valid until the next. NULL if that run was not profiled or the
// index is out of range.
const NpucStepTime *npuc_instance_step_time(const NpucInstance *instance, size_t index);

typedef struct {
  double min_ms, median_ms, max_ms;
  const double *step_ms; // each step's median; NULL without profiling
  bool is_emulated;      // the machine is, so these say nothing of performance
} NpucTimes;

// As npuc_instance_run, but times `runs` runs after a warm-up of 10 runs or 0.2 s, whichever ends
// first. `*times` is valid until the next run, and NULL on failure.
NPUC_MUST_USE NpucError *npuc_instance_bench(NpucInstance *instance, const NpucInput *inputs,
                                             size_t input_count, const NpucOutput *outputs,
                                             size_t output_count, size_t runs,
                                             const NpucTimes **times);

// The time from the first launch's start to the last one's end in the latest run, by the GPU's own
// clock, so without the copies. 0 if the model is for no GPU, or no run has finished on it.
uint64_t npuc_instance_device_time_ns(const NpucInstance *instance);

// The NPU's counters in the latest run, valid until the next: of all steps, of one, and of a layer.
// NULL if the model has no NPU, if that run failed or there was none, or the index is out of range.
const NpucCounters *npuc_instance_counters(const NpucInstance *instance);
const NpucCounters *npuc_instance_step_counters(const NpucInstance *instance, size_t index);
const NpucCounters *npuc_instance_layer_counters(const NpucInstance *instance, size_t index);

// The same for each instruction of a step's stream. NULL also if the run was not profiled, or the
// driver does not time instructions.
const NpucInstructionTimes *npuc_instance_instruction_times(const NpucInstance *instance,
                                                            size_t index, size_t *count);

// Makes the next run, and only that, write each command stream with its DRAM image before and after
// into a directory, which it creates. The path is copied. Call it between runs.
void npuc_instance_dump_streams(NpucInstance *instance, const char *directory);

#ifdef __cplusplus
}
#endif

#endif
