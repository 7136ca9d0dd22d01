// --loop-inject-virtual-threads interleaves the iterations of each loop bound to vthread. Every
// thread gets its own copy of the loop's buffers, so one can compute while another loads.
//
//   loop.for %t < 2 bound to vthread {          %a0 = loop.alloc;  %a1 = loop.alloc
//     %a = loop.alloc                           loop.for %k < 8 {
//     loop.for %k < 8 {                   ->      load %a0;  compute from %a0
//       load %a;  compute from %a                 load %a1;  compute from %a1
//     }                                         }
//     finish }                                  finish thread 0;  finish thread 1
//
// On a GPU, and among real threads anywhere, they are the strided parts of one thread's tile: only
// the innermost work is copied, and what is the same for all of them is done once.
#include "analysis/stages.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "passes/gpu/virtual_threads.h"
#include "passes/loop/lowering.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/parse.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_THREADS = 64, MOST_NESTED_THREADS = 1024 };

typedef struct {
  const char *devices; // whose kernels to change; empty for all
  const char *usual_device;
} Choice;

typedef struct {
  int count;
  Map *values; // for each thread: its own for those of the loop
} Threads;

// A loop is shared when it runs several nests in turn, since those are what can overlap.
static bool is_shared_loop(MlirOperation op) {
  if (!op_is(op, "loop.for") || loop_kind(op) != LOOP_SERIAL || loop_intrinsic(op))
    return false;
  int nests = 0;
  FOR_EACH_OP (inner, op_body(op)) {
    if (is_shared_loop(inner))
      return true;
    nests += op_is(inner, "loop.for") || op_is(inner, "loop.if");
  }
  return nests > 1;
}

// The ops from `first` up to `end`, for one thread after the other.
static void copy_run(Builder *b, Threads threads, MlirOperation first, MlirOperation end) {
  for (int t = 0; t < threads.count; t++)
    for (MlirOperation op = first; !op_same(op, end); op = op_next(op))
      ir_clone(b, op, &threads.values[t]);
}

static void interleave(Builder *b, Threads threads, MlirBlock block) {
  MlirOperation run = mlirBlockGetFirstOperation(block);
  FOR_EACH_OP (op, block) {
    if (!is_shared_loop(op))
      continue;
    copy_run(b, threads, run, op);
    run = op_next(op);
    Builder outside = *b;
    outside.location = op_location(op);
    MlirOperation loop = loop_for(&outside, loop_name(op), loop_extent(op), LOOP_SERIAL);
    for (int t = 0; t < threads.count; t++)
      value_map_put(b->arena, &threads.values[t], loop_variable(op), loop_variable(loop));
    Builder inside = builder_at_end(b, op_body(loop));
    interleave(&inside, threads, op_body(op));
  }
  copy_run(b, threads, run, NO_OP);
}

static bool check_count(Arena *arena, MlirOperation loop) {
  if (loop_extent(loop) > MOST_THREADS)
    return op_error(loop, "'%s' has %" PRId64 " virtual threads, and at most %d can be interleaved",
                    loop_name(loop), loop_extent(loop), MOST_THREADS);
  // The loops around it have passed this check.
  int64_t count = loop_extent(loop);
  OpList around = loops_around(arena, loop);
  for (int i = 0; i < around.count; i++)
    count *= loop_kind(around.items[i]) == LOOP_VTHREAD ? loop_extent(around.items[i]) : 1;
  return count <= MOST_NESTED_THREADS ||
         op_error(loop,
                  "'%s' makes %" PRId64
                  " virtual threads with the loops around it, and at most %d can be interleaved",
                  loop_name(loop), count, MOST_NESTED_THREADS);
}

static void inject(const Builder *builder, MlirOperation loop) {
  Builder b = builder_before(builder, loop);
  Threads threads = {(int)loop_extent(loop), ARENA_NEW(b.arena, Map, loop_extent(loop))};
  for (int t = 0; t < threads.count; t++)
    value_map_put(b.arena, &threads.values[t], loop_variable(loop), ir_index(&b, t));
  interleave(&b, threads, op_body(loop));
  mlirOperationDestroy(loop);
}

static OpList thread_loops(Arena *arena, MlirOperation function) {
  OpList loops = op_collect(arena, function, "loop.for"), bound = {0};
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) == LOOP_VTHREAD)
      VEC_PUSH(arena, &bound, loops.items[i]);
  return bound;
}

static bool has_real_threads(Arena *arena, MlirOperation function) {
  OpList loops = op_collect(arena, function, "loop.for");
  for (int i = 0; i < loops.count; i++)
    if (loop_kind_is_thread(loop_kind(loops.items[i])))
      return true;
  return false;
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  const Choice *choice = data;
  const char *device = op_string(function, DEVICE_ATTRIBUTE);
  device = device ? device : choice->usual_device;
  if ((*choice->devices && !strstr(choice->devices, device)) ||
      !thread_loops(b->arena, function).count)
    return true;
  // A stage cannot stand in two places, and a buffer must shrink before it is multiplied.
  // Shrinking it a second time would undo its alignment.
  if (stages_within(b->arena, function).count) {
    if (!lower_stages(b, function))
      return false;
    infer_bounds(b, function);
  }
  bool merges = strcmp(device, "gpu") == 0 ||
                (strcmp(device, "npu") != 0 && has_real_threads(b->arena, function));
  OpList loops = thread_loops(b->arena, function);
  for (int i = 0; i < loops.count; i++)
    if (!check_count(b->arena, loops.items[i]))
      return false;
  for (int i = loops.count - 1; i >= 0; i--)
    (merges ? merge_virtual_threads : inject)(b, loops.items[i]);
  // This folds the threads' numbers into the indices.
  op_substitute(b, function, &(Substitution){0});
  op_erase_dead_code(function);
  return true;
}

static bool check_devices(const PassRun *run, const char *rest) {
  const char *item;
  for (size_t length; parse_list_item(&rest, &item, &length);) {
    const char *name = arena_string(run->arena, item, length);
    if (strcmp(name, "cpu") != 0 && strcmp(name, "npu") != 0 && strcmp(name, "gpu") != 0)
      return ir_error(op_location(run->module),
                      "%s: option 'devices' takes cpu, npu and gpu, not '%s'", run->def->name,
                      name);
  }
  return true;
}

static bool run(PassRun *run) {
  Choice choice = {pass_option(run, "devices"), module_is_for_gpu(run->module) ? "gpu" : "cpu"};
  return check_devices(run, choice.devices) && pass_each_function(run, visit, &choice);
}

const PassDef inject_virtual_threads_pass = {
    .name = "loop-inject-virtual-threads",
    .summary = "Interleaves the iterations of loops bound to `vthread`, with buffers for each. It "
               "first lowers such a kernel's stages and infers its bounds.",
    PASS_OPTIONS({"devices",
                  "Only the kernels of these, among `cpu`, `npu` and `gpu`; by default all.",
                  NULL}),
    .run = run,
};
