// What the compiler writes and the runtime reads. A released field never changes its meaning.
//
// An artifact is a shared object with no undefined symbols and no initialisers. It exports its
// manifest, its weights and its kernels. The manifest is the host program: for each entry point,
// the signature, the arenas and the kernel launches in order. It holds no pointers, is
// little-endian, and all of its tables are aligned to eight bytes.
#pragma once

#include <inttypes.h>

#define ARTIFACT_MANIFEST_SYMBOL "npuc_manifest"
#define ARTIFACT_WEIGHTS_SYMBOL "npuc_weights"
#define ARTIFACT_KERNEL_PREFIX "npuc_kernel_"
#define ARTIFACT_MAGIC "NPUC-ART" // without the NUL

enum {
  ARTIFACT_VERSION = 1,
  // Of weights, arenas and scratch. The caller's buffers need only their element's alignment.
  ARTIFACT_ALIGNMENT = 64,
};

// `count` items at `offset` bytes from the manifest's start. A string is `count` bytes and a NUL.
typedef struct {
  uint64_t offset, count;
} ArtifactSpan;

typedef enum {
  ARTIFACT_GPU_NONE = 0,
  ARTIFACT_GPU_OPENCL = 1,
  ARTIFACT_GPU_CUDA = 2
} ArtifactGpuApi;

// In an artifact with a GPU, every kernel and every arena is on it.
typedef struct {
  uint64_t api;
  uint64_t compute_capability; // of CUDA: the least that runs the code, such as 80
  ArtifactSpan code;           // string: OpenCL C, or PTX
} ArtifactGpu;

typedef struct {
  char magic[8];
  uint64_t version;
  uint64_t manifest_bytes, weight_bytes;
  ArtifactSpan producer; // string: the compiler and its version
  ArtifactSpan target;   // string: the target's description, as JSON
  ArtifactSpan features; // string: what the CPU must have, in LLVM's names, such as "avx2,fma"
  ArtifactSpan kernels;  // ArtifactKernel
  ArtifactSpan entries;  // ArtifactEntry
  ArtifactGpu gpu;
} ArtifactHeader;

typedef enum {
  ARTIFACT_DEVICE_CPU = 0,
  ARTIFACT_DEVICE_NPU = 1,
  ARTIFACT_DEVICE_GPU = 2
} ArtifactDevice;

typedef struct {
  ArtifactSpan symbol; // string: an ArtifactKernelFunction when the device is the CPU
  uint64_t device;
  uint64_t flops; // arithmetic operations in one launch, by its formulas
  // An NPU's kernel is a stream file (sim/stream.h): `stream_bytes` at `stream_offset` among the
  // weights. A step's arguments are its bindings, in order. Its symbol is only a name.
  uint64_t stream_offset, stream_bytes;
  // A GPU's kernel is a sequence of dispatches, with the host's loops and conditions worked out.
  // Its symbol is only a name.
  ArtifactSpan dispatches; // ArtifactDispatch
  ArtifactSpan sequence;   // int64_t: the number of a dispatch, then its counters, and so on
} ArtifactKernel;

// A function of the GPU's code, run by a grid of threads. It takes its buffers, and then an int64_t
// for each counter. A buffer is a pointer in CUDA; in OpenCL it is a pointer and a uint64_t offset
// in bytes. Each starts at a multiple of ARTIFACT_ALIGNMENT.
typedef struct {
  ArtifactSpan function; // string
  uint64_t blocks[3], threads[3];
  uint64_t shared_bytes; // dynamic in CUDA; in OpenCL the function declares them
  ArtifactSpan buffers;  // uint64_t: positions among the step's arguments
  uint64_t counter_count;
} ArtifactDispatch;

typedef struct {
  ArtifactSpan name;      // string
  ArtifactSpan inputs;    // ArtifactTensor
  ArtifactSpan outputs;   // ArtifactTensor
  ArtifactSpan arenas;    // ArtifactArena
  ArtifactSpan steps;     // ArtifactStep
  uint64_t scratch_bytes; // for each thread
  ArtifactSpan checks;    // ArtifactCheck
} ArtifactEntry;

typedef struct {
  ArtifactSpan name;  // string: the model's own name
  uint64_t type;      // NpucElementType
  ArtifactSpan shape; // int64_t
  // Of a quantised tensor, real = scale * (stored - zero_point); otherwise the scale is 0.
  double scale;
  int64_t zero_point;
  // An input that the caller may leave out has its value among the weights; otherwise -1.
  int64_t default_offset;
  // int64_t; empty unless the shape is an upper bound. For each dimension -1, or the offset in the
  // first arena where the steps leave its true size, an int64_t.
  ArtifactSpan size_offsets;
} ArtifactTensor;

typedef struct {
  uint64_t device, bytes;
} ArtifactArena;

// The steps leave a uint64_t status in the first arena. Unless it is 0, the run has failed, and the
// status is the value at fault.
typedef struct {
  uint64_t offset;
  ArtifactSpan message; // string: what was required
} ArtifactCheck;

#define ARTIFACT_STATUS_OF_ZERO (INT64_MIN + 2)
static inline int64_t artifact_value_at_fault(uint64_t status) {
  return (int64_t)status == ARTIFACT_STATUS_OF_ZERO ? 0 : (int64_t)status;
}
// Takes the message and that value.
#define ARTIFACT_CHECK_FORMAT "%s, but is %" PRId64

typedef enum { ARTIFACT_STEP_LAUNCH = 0 } ArtifactStepKind;

typedef struct {
  uint64_t kind, kernel;
  ArtifactSpan nodes;     // string: the names of the model's nodes that this step computes
  ArtifactSpan arguments; // ArtifactBuffer
  uint64_t macs;          // the multiply-adds of the model's convolutions and matmuls in this step
} ArtifactStep;

typedef enum {
  ARTIFACT_INPUT = 0,
  ARTIFACT_OUTPUT = 1,
  ARTIFACT_ARENA = 2,
  ARTIFACT_WEIGHTS = 3,
} ArtifactSpace;

// `bytes` bytes at `offset` within the input, output or arena numbered `index`, or the weights.
typedef struct {
  uint64_t space, index, offset, bytes;
} ArtifactBuffer;

// Runs iterations [begin, end) of a parallel loop. `scratch` belongs to the running thread.
typedef void ArtifactTaskFunction(void *closure, int64_t begin, int64_t end, void *scratch);

// All that a kernel may ask of the runtime. Later versions add fields at the end.
typedef struct ArtifactHost ArtifactHost;
struct ArtifactHost {
  uint64_t version;
  // Covers [0, count) with calls of `task`, and returns when all have. Tasks do not call it.
  void (*parallel_for)(const ArtifactHost *host, ArtifactTaskFunction *task, void *closure,
                       int64_t count);
};

typedef void ArtifactKernelFunction(const ArtifactHost *host, void *const *arguments);

// What a static library exports in the place of a shared object's symbols. The manifest stays
// first in every version.
struct NpucLinkedArtifact {
  const ArtifactHeader *manifest;
  const char *weights;
  ArtifactKernelFunction *kernels[]; // in the manifest's order; NULL for one that is not on the CPU
};
