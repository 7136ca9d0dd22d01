// What a compile decided, gathered from the module as it goes down. See docs/report.md.
#pragma once

#include "dialects/loop/gpu.h"
#include "ir/types.h"
#include "passes/partition/placement.h"
#include "passes/tuning.h"
#include "runtime/npu_summary.h"
#include "target/target.h"

typedef VEC(const char *) ReportWords;

typedef struct {
  const char *type;   // logical, such as "1x16x8x8xf32"
  const char *layout; // NULL for row-major order
} ReportTensor;

typedef VEC(ReportTensor) ReportTensors;

// The operators that were fused into one kernel.
typedef struct {
  ReportWords operators;
  int leader; // the one that does the most work
  ReportTensors inputs, outputs;
  bool is_constant;
  int kernel; // its number among the entry point's, or -1
} ReportGroup;

// An operator, an input or an output.
typedef struct {
  const char *label, *nodes, *type;
  const ReportGroup *group; // NULL for an input or an output
  IntList sources;          // the earlier nodes that it reads
} ReportNode;

typedef VEC(ReportNode) ReportNodes;

typedef struct {
  const char *name, *kind;
  int64_t extent;
} ReportLoop;

typedef VEC(ReportLoop) ReportLoops;

// A buffer in an NPU's SRAM, for one virtual thread, or in a GPU's shared or local memory.
typedef struct {
  const char *name, *memory, *type;
  int64_t bytes;
} ReportTile;

typedef struct {
  int64_t extents[GRID_AXES], shared_bytes;
} ReportGrid;

// One launch of a kernel, before an NPU's kernels are joined into streams.
typedef struct {
  const char *name, *nodes;
  bool is_on_npu, is_on_gpu;
  bool is_stream; // one that the model itself holds
  int64_t flops, macs, bytes;
  ReportGroup group; // empty for a kernel that stems from no graph
  ReportLoops loops; // around its largest stage
  VEC(ReportTile) tiles;
  VEC(ReportGrid) grids;
  int layer; // its number in the NPU's summary, or -1
} ReportKernel;

typedef struct {
  const char *type;
  int64_t offset, bytes;
  int first_kernel, last_kernel;
} ReportBuffer;

// The arena of the host or the GPU, or the tensors between the layers of one stream.
typedef struct {
  const char *device;
  VEC(ReportBuffer) buffers; // by their first use; never empty
} ReportArena;

typedef struct {
  int64_t input_bytes, output_bytes, weight_bytes;
  int64_t arena_bytes, arena_bytes_without_reuse;
  int64_t npu_dram_bytes, npu_instruction_bytes;
  VEC(ReportArena) arenas;
} ReportMemory;

typedef struct {
  const char *name;
  ReportNodes graph;
  VEC(ReportKernel) kernels;
  ReportMemory memory;
  bool is_on_gpu;
  NpuSummary npu; // its machine is NULL for a CPU
} ReportEntry;

// Zero all but the first three fields.
typedef struct {
  Arena *arena;
  const char *model;
  const Target *target;
  VEC(ReportEntry) entries;
  NodePlacementList placement;
  TunedList tuned;
  bool is_complete;
  Map groups; // those that wait for their launch
  Map graphs; // function's name -> ReportNodes
  Map loops;  // kernel's name -> ReportLoops
} Report;

// Call it before each pass of the pipeline, with that pass's name, until the report is complete.
NPUC_MUST_USE NpucError *report_observe(Report *report, MlirOperation module, const char *pass);

void report_json(const Report *report, Text *text);
// One page that needs no other file and runs no script.
void report_html(const Report *report, Text *text);
