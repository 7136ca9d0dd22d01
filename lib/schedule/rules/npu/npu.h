// The default schedule for an accelerator. A kernel's result is cut into tiles; each is loaded,
// computed and stored by one virtual thread, in buffers whose sizes a cost model chooses.
#pragma once

#include "schedule/recorder.h"
#include "target/machine.h"

// `threads` is 0 to leave their number to the cost model. Returns NULL, or why there is no
// schedule.
const char *schedule_for_npu(Recorder *recorder, const Machine *machine, int threads);

//===--- Between its files ---===//

typedef enum { PART_LOAD, PART_MATRIX, PART_VECTOR, PART_STORE } PartKind;

enum { NO_PART = -1, MOST_AXES = 2 * MAX_RANK };

typedef struct {
  int producer;
  IndexList indices;
} PartRead;

// The sizes into which a reduction is cut, for each of its axes.
typedef struct {
  int64_t sizes[MAX_RANK];
  int64_t steps;
} Cut;

// One stage of a kernel all of whose operands have been given copies in SRAM.
typedef struct {
  PartKind kind;
  const char *stage;
  Domain domain;
  const Atom *axes[MOST_AXES];
  Memory memory; // that it writes
  int64_t element_bytes;
  VEC(PartRead) reads; // of other parts
  Shape dram_shape;    // of a load's source or a store's destination
  bool is_parameter;   // a small operand that may be loaded whole before the first tile
  bool is_table;       // which must be
  int reader;          // the only one, or NO_PART
  int depth_axis;      // along which a matmul's activations are consecutive
  int vector_ops;      // for each vector of a vector part
  bool requantizes;
  // No instruction can step along such an axis, as along the groups of a convolution.
  bool is_divided[MAX_RANK];
  VEC(Cut) cuts; // of a reduction, from the largest
} Part;

// Producers stand before their readers, in the order in which a tile runs them. The store is last.
typedef VEC(Part) Parts;

static inline const Part *store_part(Parts parts) { return &parts.items[parts.count - 1]; }
static inline bool part_reduces(const Part *part) { return part->domain.reducer != NULL; }
static inline int64_t part_extent(const Part *part, int axis) {
  return part->domain.axes.items[axis].extent;
}

// Gives every operand and result its copy and its scope. Returns NULL, or why that cannot be done.
const char *stage_in_sram(Recorder *recorder, const Machine *machine);
const char *read_parts(Builder *b, const Machine *machine, MlirOperation kernel, Parts *parts);
// Whether the stage multiplies activations by weights. It then gives their loads.
bool is_contraction(Builder *b, MlirOperation stage, MlirOperation *activation,
                    MlirOperation *weight);

typedef struct {
  int64_t sizes[MAX_RANK]; // of a tile of the result
  int cut;                 // which of each reduction's cuts; its last if it has fewer
  int innermost;           // the axis along which consecutive tiles lie
  int threads;
  bool preloads; // the parameters are loaded whole
} Tiling;

const Cut *part_cut(const Part *part, int cut);
// Whether the part is a load that runs once for each step of its reader's reduction.
bool part_is_in_reduction(Parts parts, int part, const Tiling *tiling);
static inline bool part_is_preloaded(const Part *part, const Tiling *tiling) {
  return part->is_table || (part->is_parameter && tiling->preloads);
}

// What one part does for a whole tile, or for one step of a reduction.
typedef struct {
  int64_t sizes[MOST_AXES];
  unsigned follows[MOST_AXES]; // for each axis, a bit for each of the result's that moves it
  bool is_aligned[MOST_AXES];  // its part starts at a multiple of its size
  unsigned moved_by;           // all of `follows`
  int64_t steps;
  double fixed_cycles, cycles, channel_cycles, start_cycles, instructions;
} PartCost;

typedef struct {
  const Machine *machine;
  Parts parts;
  PartCost *costs;
  int64_t thread_bytes[MEMORY_COUNT], shared_bytes[MEMORY_COUNT];
} CostModel;

// Fills in the costs and the bytes, which depend on neither the threads nor the order.
void model_measure(CostModel *model, const Tiling *tiling);
// The memory that is too small, or MEMORY_COUNT.
Memory model_overflow(const CostModel *model, int threads);
int64_t tile_count(Parts parts, const Tiling *tiling);
// From the busiest resource: quick, and too low where engines wait for each other.
double model_bound(const CostModel *model, const Tiling *tiling);
// From playing the tiles through the engines.
double model_cycles(Arena *arena, const CostModel *model, const Tiling *tiling);

// Returns NULL, or why no tiling fits.
const char *search_tiling(Recorder *recorder, const Machine *machine, Parts parts, int threads,
                          Tiling *best);
// Sizes that cut `extent` into nearly equal multiples of `unit`, from the largest.
IntList tile_sizes(Arena *arena, int64_t extent, int64_t unit);
