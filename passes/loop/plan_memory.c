// --loop-plan-memory decides where every buffer lives, so that a run allocates nothing.
//
// In a kernel, a small buffer goes on the stack and a larger one in a parallel loop into the
// thread's scratch. Any other becomes an argument, as do constants. In an entry point, each buffer
// gets a place in the arena that is free from its first launch to its last.
//
//   %a = loop.alloc : memref<64xf32>   ->   %a = loop.alloc in arena at 0 : memref<64xf32>
#include "analysis/packing.h"
#include "dialects/loop/loop.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "runtime/artifact_format.h"
#include "support/integer.h"

enum { LARGEST_STACK_BUFFER = 4096, MOST_STACK_BYTES = 32768, STEPS_SORTED_TOGETHER = 1024 };

static int64_t reserved_bytes(MlirOperation alloc) {
  return round_up(shaped_type_bytes(value_type(op_result(alloc, 0))), ARTIFACT_ALIGNMENT);
}

// A negative offset is none.
static void place(MlirOperation alloc, const char *space, int64_t offset) {
  MlirContext context = op_context(alloc);
  op_set_attribute(alloc, "space", space ? string_attribute(context, space) : NO_ATTRIBUTE);
  op_set_attribute(alloc, "offset", offset < 0 ? NO_ATTRIBUTE : int_attribute(context, offset));
}

typedef struct {
  Arena *arena;
  OpList hoisted; // the ops that each launch must supply
  int64_t stack_bytes;
} KernelPlan;

// `scratch` is the first free offset; negative outside a parallel loop. Unrolling will make
// `copies` of the block, each with stack memory of its own.
static void plan_block(KernelPlan *plan, MlirBlock block, int64_t scratch, int64_t copies) {
  FOR_EACH_OP (op, block) {
    bool is_alloc = op_is(op, "loop.alloc");
    int64_t bytes = is_alloc ? reserved_bytes(op) : 0;
    if (is_alloc && bytes <= LARGEST_STACK_BUFFER &&
        plan->stack_bytes + (bytes * copies) <= MOST_STACK_BYTES) {
      place(op, SPACE_STACK, -1);
      plan->stack_bytes += bytes * copies;
    } else if (is_alloc && scratch >= 0) {
      place(op, SPACE_SCRATCH, scratch);
      scratch += bytes;
    } else if (is_alloc || op_is(op, "loop.constant")) {
      VEC_PUSH(plan->arena, &plan->hoisted, op);
    } else if (op_is(op, "loop.for")) {
      // A loop of one iteration becomes no task, and so has no thread's scratch.
      bool is_spread = loop_kind(op) == LOOP_PARALLEL && loop_extent(op) > 1;
      int64_t factor = loop_kind(op) == LOOP_UNROLLED ? loop_extent(op) : 1;
      plan_block(plan, op_body(op), is_spread ? max_i64(scratch, 0) : scratch,
                 min_i64(copies * factor, MOST_STACK_BYTES));
    } else if (op_is(op, "loop.if")) {
      plan_block(plan, op_block(op, 0), scratch, copies);
      plan_block(plan, op_block(op, 1), scratch, copies);
    }
  }
}

static KernelPlan *plan_kernel(Arena *arena, MlirOperation kernel) {
  KernelPlan *plan = ARENA_NEW(arena, KernelPlan, 1);
  plan->arena = arena;
  // What stands outside a grid is global memory, and what is inside has its place already.
  if (op_collect(arena, kernel, "loop.grid").count)
    plan->stack_bytes = MOST_STACK_BYTES + 1;
  plan_block(plan, op_body(kernel), -1, 1);
  for (int i = 0; i < plan->hoisted.count; i++) {
    MlirValue buffer = op_result(plan->hoisted.items[i], 0);
    mlirValueReplaceAllUsesOfWith(
        buffer, kernel_add_argument(arena, kernel, value_type(buffer), buffer_is_writable(buffer)));
  }
  return plan;
}

static void supply_hoisted(const Builder *builder, MlirOperation launch, const KernelPlan *plan) {
  Builder b = builder_before(builder, launch);
  ValueList arguments = op_operands(b.arena, launch);
  for (int i = 0; plan && i < plan->hoisted.count; i++)
    VEC_PUSH(b.arena, &arguments, op_result(ir_clone(&b, plan->hoisted.items[i], NULL), 0));
  mlirOperationSetOperands(launch, arguments.count, arguments.items);
}

// Neither order is always the better. Short of a huge model, the second is simply largest first.
static LiveBlocks tightest_packing(Arena *arena, LiveBlocks in_time) {
  LiveBlocks by_size = in_time;
  by_size.items = arena_copy(arena, in_time.items, (size_t)in_time.count, sizeof(LiveBlock));
  int64_t end = pack_blocks(arena, in_time, ARTIFACT_ALIGNMENT, 1);
  return pack_blocks(arena, by_size, ARTIFACT_ALIGNMENT, STEPS_SORTED_TOGETHER) < end ? by_size
                                                                                      : in_time;
}

static void plan_arena(Arena *arena, MlirOperation entry) {
  OpList allocs = {0};
  Map by_alloc = {0};
  int position = 0;
  FOR_EACH_OP (op, op_body(entry)) {
    if (op_is(op, "loop.alloc") && !op_is_used(op))
      place(op, SPACE_ARENA, 0);
    ValueList used = op_captures(arena, op);
    for (int i = 0; i < used.count; i++) {
      MlirOperation alloc = value_definition(used.items[i]);
      if (!op_is(alloc, "loop.alloc"))
        continue;
      LiveBlock *block = map_get(&by_alloc, alloc.ptr);
      if (!block) {
        block = ARENA_NEW(arena, LiveBlock, 1);
        *block = (LiveBlock){reserved_bytes(alloc), position, .offset = -1};
        map_put(arena, &by_alloc, alloc.ptr, block);
        VEC_PUSH(arena, &allocs, alloc);
      }
      block->last = position;
    }
    position += used.count > 0;
  }
  LiveBlocks blocks = {0};
  for (int i = 0; i < allocs.count; i++)
    VEC_PUSH(arena, &blocks, *(LiveBlock *)map_get(&by_alloc, allocs.items[i].ptr));
  blocks = tightest_packing(arena, blocks);
  for (int i = 0; i < allocs.count; i++)
    place(allocs.items[i], SPACE_ARENA, blocks.items[i].offset);
}

static bool run(PassRun *run) {
  OpList functions = module_functions(run->arena, run->module);
  Map plans = {0};
  for (int i = 0; i < functions.count; i++)
    if (!function_is_public(functions.items[i]) && function_is_on_buffers(functions.items[i]))
      map_put_string(run->arena, &plans, function_name(functions.items[i]),
                     plan_kernel(run->arena, functions.items[i]));
  for (int i = 0; i < functions.count; i++) {
    FOR_EACH_OP (op, op_body(functions.items[i]))
      if (op_is(op, "loop.launch"))
        supply_hoisted(&run->builder, op, map_get_string(&plans, op_string(op, "kernel")));
    if (function_is_public(functions.items[i]))
      plan_arena(run->arena, functions.items[i]);
  }
  for (int i = 0; i < functions.count; i++) {
    const KernelPlan *plan = map_get_string(&plans, function_name(functions.items[i]));
    for (int k = 0; plan && k < plan->hoisted.count; k++)
      mlirOperationDestroy(plan->hoisted.items[k]);
  }
  return true;
}

const PassDef plan_memory_pass = {
    .name = "loop-plan-memory",
    .summary = "Puts each buffer on the stack, in a thread's scratch or in the arena, where dead "
               "buffers are reused.",
    .run = run,
};
