// Perfect nests around one store, each of which becomes one instruction or a few.
#pragma once

#include "analysis/vector_ops.h"
#include "passes/convert/npu/box.h"

// A load or a store, in bytes.
typedef struct {
  MlirOperation op;
  MlirValue buffer;
  Memory memory;
  int64_t element_bytes;
  Index address;
  IndexList guard;
} Place;

typedef enum { NEST_LOAD, NEST_STORE, NEST_MATRIX, NEST_VECTOR } NestKind;

typedef struct {
  NestKind kind;
  int loop_count;
  Atom *variables[DEEPEST_NEST]; // NULL for a loop of one iteration
  int64_t extents[DEEPEST_NEST];
  IndexList conditions;
  Place destination;
  // Of a load: each but the first stands in where the guards before it fail, and then `pad_value`.
  // Of a matmul: the activation and the weight.
  VEC(Place) sources;
  int8_t pad_value;
  int lane_loop, depth_loop; // of a matmul
  VectorSteps steps;
} Nest;

// Whether the op is a loop, a condition or a store that holds one store in a perfect nest.
bool is_nest(MlirOperation op);
// Returns false after it has reported why no engine can run it.
bool nest_read(const Builder *b, const Machine *machine, MlirOperation op, Nest *nest);
// MEMORY_COUNT for a scope that is none of the accelerator's.
Memory buffer_memory(MlirValue buffer);

typedef struct {
  NpuWork work;
  MlirLocation location;
  int lives[MAX_OPERANDS]; // which execution of each buffer's loop.alloc it touches; 0 for DRAM
  bool is_dropped;
} Work;

typedef VEC(Work) WorkList;

// Appends the instructions for the nest, with the environment's values for the loops around it.
// Returns NULL, or why there are none.
const char *nest_instructions(Arena *arena, const Machine *machine, const Nest *nest,
                              Environment *environment, WorkList *works);

enum { MOST_KERNEL_INSTRUCTIONS = 1 << 19 };

// The instructions of a kernel whose stages are lowered, over its own arguments and buffers.
// Returns false after it has reported an error.
bool kernel_instructions(const Builder *b, const Machine *machine, MlirOperation kernel,
                         WorkList *works);

// Marks the work that changes nothing as dropped. Lives are numbered below `life_count`.
void works_prune(Arena *arena, const Machine *machine, WorkList works, int life_count);

// Whether the kernel has no arithmetic, which is quick to see.
bool kernel_only_copies(Arena *arena, MlirOperation kernel);
// Where in the last argument each of the others goes, if that is all that the work does; else NULL.
int64_t *concatenation_offsets(Arena *arena, const Machine *machine, MlirOperation kernel,
                               WorkList works);
