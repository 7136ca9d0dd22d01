// --gpu-promote-partials moves the partial results of reductions from shared memory to registers.
// What a thread reads of a lane nearby then comes by a shuffle.
//
//   %p = loop.alloc {npuc.partials}              %p = loop.alloc : memref<1xf32, "local">
//       : memref<32xf32, "shared">         ->    %own = loop.load %p[0]
//   loop.if %tx < 16 {                           %x = loop.shuffle %own xor 16
//     %x = loop.load %p[%tx + 16] ... }          loop.if %tx < 16 { ... }
//
// The tag only says where to look: a buffer for which this cannot be proved right stays as it is.
#include "analysis/thread_overlap.h"
#include "ir/arith.h"
#include "passes/gpu/common.h"
#include "passes/gpu/convergence.h"
#include "passes/gpu/partials.h"
#include "passes/passes.h"
#include "support/integer.h"

typedef struct {
  ThreadAccess access; // as the thread that owns the element would do it
  Index slot;          // within that thread's part
  int64_t distance;    // of that thread along x
} Use;

typedef struct {
  MlirOperation grid, alloc;
  int64_t warp_size; // 1 without shuffles
  Index start;       // of a thread's part
  VEC(Use) uses;
  int64_t depth;
} Promotion;

static Index id_of(IndexContext *context, MlirOperation grid, GridAxis axis) {
  return index_of_value(context, op_argument(grid, (int)axis));
}

static int64_t stride_along(IndexContext *context, MlirOperation grid, Index index, GridAxis axis) {
  return index_coefficient(index, id_of(context, grid, axis).terms[0].atom);
}

static bool can_shuffle(IndexContext *context, const Promotion *p, const ThreadAccess *access,
                        int64_t distance) {
  int64_t pair = 2 * distance;
  if (access->writes || read_fallback(access->op).ptr || op_attribute(access->op, "guard").ptr ||
      p->warp_size % pair || grid_extent(p->grid, GRID_THREAD_X) % pair)
    return false;
  for (MlirOperation loop = op_enclosing(access->op, "loop.for"); loop.ptr;
       loop = op_enclosing(loop, "loop.for"))
    if (loop_kind(loop) == LOOP_VECTORIZED || loop_intrinsic(loop))
      return false;
  Index lane = index_mod(context, id_of(context, p->grid, GRID_THREAD_X), pair);
  return !thread_access_may_have(context, access, index_at_least(context, lane, distance));
}

static bool add_use(IndexContext *context, Promotion *p, ThreadAccess access) {
  Use use = {access, index_sub(context, access.position, p->start), 0};
  for (GridAxis axis = GRID_THREAD_X; axis < GRID_AXES; axis++) {
    Index id = id_of(context, p->grid, axis);
    if (thread_access_may_have(context, &access, index_at_least(context, id, 1)))
      continue;
    Substitution only_first = {0};
    substitution_set(context, &only_first, op_argument(p->grid, (int)axis), index_constant(0));
    use.slot = index_substitute(context, use.slot, &only_first);
  }
  int64_t stride = stride_along(context, p->grid, p->start, GRID_THREAD_X);
  Range offset = index_range(use.slot);
  if (stride > 0 && offset.low == offset.high && offset.low >= stride) {
    use.distance = offset.low / stride;
    use.slot = index_constant(offset.low % stride);
    if (!can_shuffle(context, p, &access, use.distance))
      return false;
    Substitution reader = {0};
    substitution_set(context, &reader, op_argument(p->grid, GRID_THREAD_X),
                     index_offset(context, id_of(context, p->grid, GRID_THREAD_X), -use.distance));
    use.access.position = index_substitute(context, access.position, &reader);
    use.access.indices = indices_substitute(context, access.indices, &reader);
    use.access.conditions = indices_substitute(context, access.conditions, &reader);
    use.access = thread_access_if(context, use.access,
                                  *substitution_get(&reader, op_argument(p->grid, GRID_THREAD_X)));
  }
  Range range = index_range(use.slot);
  p->depth = max_i64(p->depth, range.high + 1);
  VEC_PUSH(context->arena, &p->uses, use);
  return !index_diverges(context->arena, use.slot) && range.low >= 0 &&
         range.high < shape_elements(value_shape(access.buffer));
}

static bool plan_promotion(IndexContext *context, Promotion *p) {
  OpList ops = op_collect(context->arena, op_parent(p->alloc), NULL);
  MlirValue buffer = op_result(p->alloc, 0);
  ThreadAccessList accesses = {0};
  for (int i = 0; i < ops.count; i++)
    if ((op_is(ops.items[i], "loop.load") || op_is(ops.items[i], "loop.store")) &&
        value_same(accessed_buffer(ops.items[i]), buffer))
      thread_accesses_of(context, ops.items[i], &accesses);
  if (!accesses.count || accesses.count != value_users(context->arena, buffer).count)
    return false;
  for (GridAxis axis = GRID_THREAD_X; axis < GRID_AXES; axis++)
    p->start =
        index_scale_add(context, id_of(context, p->grid, axis),
                        stride_along(context, p->grid, accesses.items[0].position, axis), p->start);
  for (int i = 0; i < accesses.count; i++)
    if (!add_use(context, p, accesses.items[i]))
      return false;
  for (int i = 0; i < p->uses.count; i++)
    for (int k = 0; k <= i; k++) {
      const ThreadAccess *a = &p->uses.items[i].access, *b = &p->uses.items[k].access;
      if ((a->writes || b->writes) &&
          threads_may_overlap(context, a, b, (Timing){op_parent(p->alloc), SAME_ITERATION}))
        return false;
    }
  return true;
}

// Narrow values travel as words.
static MlirValue shuffle(Builder *b, MlirValue value, int64_t mask) {
  MlirType type = value_type(value);
  if (element_bytes(type) >= 4)
    return loop_shuffle(b, value, mask);
  MlirValue bits = type_is_half(type) ? ir_half_bits(b, value) : value;
  MlirValue word = ir_convert(b, "arith.extui", bits, mlirIntegerTypeGet(b->context, 32));
  MlirValue other = ir_convert(b, "arith.trunci", loop_shuffle(b, word, mask), value_type(bits));
  return type_is_half(type) ? ir_convert(b, "arith.bitcast", other, type) : other;
}

static void promote(const Builder *builder, const Promotion *p) {
  MlirValue buffer = op_result(p->alloc, 0);
  mlirValueSetType(buffer,
                   buffer_type((Shape){1, {p->depth}}, element_of(value_type(buffer)), "local"));
  bool is_shuffled = false;
  for (int i = 0; i < p->uses.count; i++) {
    Use *use = &p->uses.items[i];
    Builder b = builder_before(builder, use->access.op);
    Access own = {{&use->slot, 1, 1}, access_of(b.indices, use->access.op).guard};
    if (use->distance)
      op_replace(use->access.op, shuffle(&b, loop_load(&b, buffer, own, NO_VALUE), use->distance));
    else
      access_set(b.indices, use->access.op, own);
    is_shuffled |= use->distance > 0;
  }
  // A lane that has no partial result takes part all the same, under whatever conditions.
  if (is_shuffled) {
    Builder b = builder_before(builder, mlirBlockGetFirstOperation(op_body(p->grid)));
    if (!op_same(b.before, p->alloc))
      ir_move(&b, p->alloc);
    b = builder_after(builder, p->alloc);
    Index slot = p->depth > 1 ? loop_enter(&b, "slot", p->depth, LOOP_SERIAL) : index_constant(0);
    loop_store(&b, ir_constant(&b, value_scalar_type(buffer), 0), buffer, (IndexList){&slot, 1, 1});
  }
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  const Gpu *gpu = data;
  OpList grids = op_collect(b->arena, function, "loop.grid");
  for (int g = 0; g < grids.count; g++) {
    if (!grid_is_lockstep(grids.items[g]))
      continue;
    OpList allocs = op_collect(b->arena, grids.items[g], "loop.alloc");
    for (int i = 0; i < allocs.count; i++) {
      Promotion p = {.grid = grids.items[g],
                     .alloc = allocs.items[i],
                     .warp_size = gpu_has_feature(gpu, "shuffle") ? gpu->warp_size : 1};
      if (!op_attribute(p.alloc, PARTIALS_TAG).ptr)
        continue;
      op_set_attribute(p.alloc, PARTIALS_TAG, NO_ATTRIBUTE);
      if (buffer_is_shared(op_result(p.alloc, 0)) && !op_string(p.alloc, "space") &&
          plan_promotion(b->indices, &p))
        promote(b, &p);
    }
    if (!converge_threads(b, grids.items[g]))
      return false;
  }
  return true;
}

static bool run(PassRun *run) { return pass_each_gpu_function(run, visit); }

const PassDef gpu_promote_partials_pass = {
    .name = "gpu-promote-partials",
    .summary = "Keeps the threads' partial results of a reduction in registers, and passes them "
               "within a warp by shuffles where the target has those.",
    .run = run,
};
