// The loop dialect: loop nests, stages and buffers, and the host program that launches kernels.
#pragma once

#include "dialects/te/read.h"
#include "dialects/te/stage.h"

extern const DialectDef loop_dialect;

typedef enum {
  LOOP_SERIAL,
  LOOP_PARALLEL,
  LOOP_VECTORIZED,
  LOOP_UNROLLED,
  // The rest are bound to a thread axis. A CPU runs them as serial loops.
  LOOP_BLOCK_X,
  LOOP_BLOCK_Y,
  LOOP_BLOCK_Z,
  LOOP_THREAD_X,
  LOOP_THREAD_Y,
  LOOP_THREAD_Z,
  LOOP_VTHREAD,
} LoopKind;

// Limits that keep the generated code, and the time to compile it, within reason.
enum { MOST_LANES = 256, MOST_UNROLLED_COPIES = 1024 };

// Such as "parallel" or "bound to block.x".
const char *loop_kind_name(LoopKind kind);
static inline bool loop_kind_is_bound(LoopKind kind) { return kind >= LOOP_BLOCK_X; }
static inline bool loop_kind_is_block(LoopKind kind) {
  return kind >= LOOP_BLOCK_X && kind <= LOOP_BLOCK_Z;
}
static inline bool loop_kind_is_thread(LoopKind kind) {
  return kind >= LOOP_THREAD_X && kind <= LOOP_THREAD_Z;
}
// The kind of a loop that is bound to the axis; serial when there is no such axis.
LoopKind loop_kind_bound_to(const char *thread_axis);
#define THREAD_AXES "block.x, block.y, block.z, thread.x, thread.y, thread.z and vthread"

MlirOperation loop_for(Builder *b, const char *name, int64_t extent, LoopKind kind);
// Makes a loop, moves the builder to the end of its body and returns its variable.
Index loop_enter(Builder *b, const char *name, int64_t extent, LoopKind kind);
static inline MlirValue loop_variable(MlirOperation loop) { return op_argument(loop, 0); }
const char *loop_name(MlirOperation loop);
int64_t loop_extent(MlirOperation loop);
LoopKind loop_kind(MlirOperation loop);
void loop_set_name(MlirOperation loop, const char *name);
void loop_set_kind(MlirOperation loop, LoopKind kind);
// The intrinsic that computes the nest from this loop inward, or NULL.
static inline const char *loop_intrinsic(MlirOperation loop) {
  return op_string(loop, "intrinsic");
}
void loop_set_intrinsic(MlirOperation loop, const char *name);
// The loops inside `root` that have one.
OpList tensorized_loops(Arena *arena, MlirOperation root);
// Whether a loop.invoke runs the reset rather than the update.
bool invoke_resets(MlirOperation invoke);
// The loops around an op, outermost first.
OpList loops_around(Arena *arena, MlirOperation op);

// Its step is read like a loop's variable, name and extent.
MlirOperation loop_scan(Builder *b, const char *name, int64_t steps);
// The loop.scan or the function in whose body an op stands, at any depth of loops.
MlirOperation op_scope(MlirOperation op);

// Region 0 runs when all of the conditions hold, and region 1 otherwise.
MlirOperation loop_if(Builder *b, IndexList conditions);

// Makes a stage with an empty body. `placement` has the value of each axis, and the conditions
// under which this iteration exists.
MlirOperation loop_stage(Builder *b, Domain domain, MlirValue output, Access placement);
// Whether a reduction goes on from what its buffers hold, instead of starting from the identity.
bool stage_continues(MlirOperation stage);
// Gives a stage one more buffer to write.
void stage_add_output(Arena *arena, MlirOperation stage, MlirValue buffer);
// The same inside a new serial loop for each axis. `loop_names` holds the names that are taken.
MlirOperation loop_stage_nest(Builder *b, Map *loop_names, Domain domain, MlirValue output);
// A nest that copies a whole buffer. Returns its stage.
MlirOperation loop_copy_nest(Builder *b, Map *loop_names, Domain domain, MlirValue source,
                             MlirValue destination);
// An axis of a stage is called as its loop would be, with a "v" in front. This removes that.
const char *axis_loop_name(const char *axis_name);

// A null `fallback` stands for zero.
MlirValue loop_load(Builder *b, MlirValue buffer, Access access, MlirValue fallback);
void loop_store(Builder *b, MlirValue value, MlirValue buffer, IndexList indices);
void loop_prefetch(Builder *b, MlirValue buffer, IndexList indices);
void loop_yield(Builder *b, MlirValue term);
void loop_yield_all(Builder *b, ValueList terms);
// The buffer that a loop.load, loop.store or loop.stage accesses.
static inline MlirValue accessed_buffer(MlirOperation op) { return op_operand(op, 0); }
// Whether the op is a load, a store or a prefetch: its indices name one element of that buffer.
bool op_touches_element(MlirOperation op);

// Where the memory plan put a buffer.
#define SPACE_ARENA "arena"     // the instance's arena, at an offset
#define SPACE_SCRATCH "scratch" // the running thread's scratch, at an offset
#define SPACE_STACK "stack"     // the stack or registers

// `name` may be NULL.
MlirValue loop_alloc(Builder *b, const char *name, MlirType type);
MlirValue loop_constant(Builder *b, MlirAttribute elements);
// The type of a loop.view of a buffer.
MlirType view_type(MlirType buffer);
MlirOperation loop_launch(Builder *b, const char *kernel, ValueList arguments);

// On a kernel: the arithmetic operations of one launch.
#define FLOPS_ATTRIBUTE "npuc.flops"
// On a kernel: it has its schedule, so no rule adds one.
#define SCHEDULED_ATTRIBUTE "npuc.scheduled"

bool argument_is_output(MlirOperation function, int position);
// Whether its scope is "shared": the threads of a block have one between them.
bool buffer_has_shared_scope(MlirValue buffer);
bool buffer_is_writable(MlirValue buffer);
MlirValue kernel_add_argument(Arena *arena, MlirOperation kernel, MlirType type, bool is_output);
// Whether the function takes only buffers and returns nothing.
bool function_is_on_buffers(MlirOperation function);

// The parts of the dialect's table.
extern const OpTable loop_nest_ops, loop_buffer_ops, loop_call_ops, loop_bulk_ops, loop_gpu_ops;
