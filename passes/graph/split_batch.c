// --graph-split-batch takes a batch through a run of kernels piece by piece, where the whole of it
// would not stay in the cache from one kernel to the next.
//
//                                 %a0 = graph.conv (first half of %x), %w
//   %a = graph.conv %x, %w        %b0 = graph.max_pool %a0
//   %b = graph.max_pool %a   ->   %a1 = graph.conv (second half of %x), %w
//                                 %b1 = graph.max_pool %a1
//                                 %b = graph.concat %b0, %b1 {axis = 0}
//
// Pieces of one size share their kernels' code, and there are at most two sizes. A kernel whose
// weights outweigh a piece keeps the whole batch, for which it reads them once.
#include "ir/function.h"
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/cpu_pass.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <math.h>

enum {
  MOST_PIECES = 16, // each adds launches, and a choice to the concatenation
  CACHE_IN_L2S = 8, // what a model can count on, with its share of the last level
};

typedef struct {
  int64_t cache_bytes;
  Builder *b;
  ConstantSet constants;
} Splitter;

static int64_t batch_of(MlirValue value) {
  Shape shape = value_shape(value);
  return shape.rank && shape_elements(shape) ? shape.dims[0] : 0;
}

static MlirType with_batch(MlirType type, int64_t batch) {
  Shape shape = shape_of(type);
  shape.dims[0] = batch;
  return mlirRankedTensorTypeGet(shape.rank, shape.dims, element_of(type),
                                 mlirRankedTensorTypeGetEncoding(type));
}

// What types cannot tell: that no element moves along the first dimension.
static bool stays_in_place(Arena *arena, MlirOperation op) {
  FusionClass fusion = graph_op(op)->fusion;
  if (op_is(op, "graph.pad"))
    return attribute_ints(arena, op_attribute(op, "pads")).items[0] == 0;
  return op_is(op, "graph.concat") || op_is(op, "graph.relayout") || op_is(op, "graph.transpose") ||
         fusion == FUSION_ELEMENTWISE ||
         ((fusion == FUSION_REDUCTION || fusion == FUSION_COMPLEX) && graph_op_named(op_name(op)));
}

static bool works_on_each_item(const Splitter *s, MlirOperation op, int64_t batch) {
  MlirValue result = op_result(op, 0);
  if (batch_of(result) != batch || value_shape(result).rank < 2 || !stays_in_place(s->b->arena, op))
    return false;
  FusionClass fusion = graph_op(op)->fusion;
  Node node = node_of(s->b->arena, op);
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue x = op_operand(op, i);
    if (constant_set_has(&s->constants, x))
      continue;
    if (batch_of(x) != batch || (fusion == FUSION_COMPLEX && i > 0) ||
        (fusion != FUSION_REDUCTION && value_shape(x).rank != value_shape(result).rank))
      return false;
    node.operands.items[i] = with_batch(value_type(x), 1);
  }
  MlirType inferred = node_infer(&node);
  return inferred.ptr &&
         mlirTypeEqual(inferred, with_batch(type_without_layout(value_type(result)), 1));
}

// A group, or an operator outside one.
typedef struct {
  MlirOperation op;
  int64_t batch;                   // 0 if it cannot be split
  int64_t read, written, constant; // bytes; the first two for one item of the batch
} Kernel;

typedef VEC(Kernel) Kernels;

static Kernel describe(const Splitter *s, MlirOperation op) {
  Kernel kernel = {.op = op};
  OpList members = group_members(s->b->arena, op);
  int64_t batch = members.count ? batch_of(op_result(op, 0)) : 0;
  for (int i = 0; batch > 1 && i < members.count; i++)
    batch = works_on_each_item(s, members.items[i], batch) ? batch : 0;
  if (batch <= 1)
    return kernel;
  ValueList inputs = op_captures(s->b->arena, op);
  for (int i = 0; i < inputs.count; i++) {
    int64_t bytes = shaped_type_bytes(value_type(inputs.items[i]));
    if (constant_set_has(&s->constants, inputs.items[i]))
      kernel.constant += bytes;
    else
      kernel.read += bytes / batch;
  }
  for (int i = 0; i < op_result_count(op); i++) {
    // A group may pass on a value from outside.
    if (op_is_group(op) && !op_is_within(value_owner(op_operand(op_terminator(op), i)), op))
      return kernel;
    kernel.written += shaped_type_bytes(value_type(op_result(op, i))) / batch;
  }
  kernel.batch = batch;
  return kernel;
}

static bool outgrows_cache(const Splitter *s, Kernel kernel, int64_t items) {
  return kernel.read + kernel.written > s->cache_bytes / items;
}

static bool gains(const Splitter *s, Kernel kernel) {
  return outgrows_cache(s, kernel, kernel.batch) && kernel.read + kernel.written > kernel.constant;
}

// The fewest that fit the cache, or else the most that are allowed. Equal ones need half the code,
// and so may be up to twice as large.
static int64_t count_pieces(const Splitter *s, Kernels run) {
  int64_t batch = run.items[0].batch, equal = 1, any = 1;
  for (int i = 0; i < run.count; i++) {
    for (int64_t more = equal + 1;
         more <= MOST_PIECES && outgrows_cache(s, run.items[i], batch / equal); more++)
      equal = batch % more ? equal : more;
    while (any < min_i64(batch, MOST_PIECES) &&
           outgrows_cache(s, run.items[i], ceil_div(batch, any)))
      any++;
  }
  return equal > 1 && batch / equal <= 2 * ceil_div(batch, any) ? equal : any;
}

static MlirValue slice_of(Builder *b, MlirValue x, int64_t start, int64_t size) {
  int64_t end = start + size;
  return IR_VALUE(b, "graph.slice", OPERANDS(x), RESULT(with_batch(value_type(x), size)),
                  ATTRIBUTES({"starts", ints_attribute(b->context, &start, 1)},
                             {"ends", ints_attribute(b->context, &end, 1)}));
}

static void set_batch(MlirOperation op, int64_t size) {
  for (int i = 0; i < op_result_count(op); i++)
    mlirValueSetType(op_result(op, i), with_batch(value_type(op_result(op, i)), size));
}

// A group that alone reads a slice takes it in, and so needs no copy of it. It is then compiled for
// each piece, which the long code of Winograd's transforms would not repay.
static void move_into_reader(const Builder *builder, MlirValue slice) {
  OpList users = value_users(builder->arena, slice);
  if (users.count != 1 || !op_is_group(op_parent(users.items[0])) ||
      op_is(users.items[0], "graph.winograd_conv"))
    return;
  Builder b = builder_at_start(builder, op_body(op_parent(users.items[0])));
  ir_move(&b, value_definition(slice));
}

// Returns the piece of each value that the run uses or gives.
static Map add_piece(const Splitter *s, Builder *b, Kernels run, int64_t start, int64_t size) {
  Map values = {0};
  ValueList slices = {0};
  for (int k = 0; k < run.count; k++) {
    b->location = op_location(run.items[k].op);
    ValueList inputs = op_captures(b->arena, run.items[k].op);
    for (int i = 0; i < inputs.count; i++) {
      MlirValue x = inputs.items[i];
      if (constant_set_has(&s->constants, x) || map_get(&values, x.ptr))
        continue;
      VEC_PUSH(b->arena, &slices, slice_of(b, x, start, size));
      value_map_put(b->arena, &values, x, slices.items[slices.count - 1]);
    }
    MlirOperation copy = ir_clone(b, run.items[k].op, &values);
    OpList members = group_members(b->arena, copy);
    for (int i = 0; i < members.count; i++)
      set_batch(members.items[i], size);
    set_batch(copy, size);
  }
  for (int i = 0; i < slices.count; i++)
    move_into_reader(b, slices.items[i]);
  return values;
}

static void split(Splitter *s, Kernels run, int64_t count) {
  Builder b = builder_before(s->b, op_next(run.items[run.count - 1].op));
  int64_t size = run.items[0].batch / count, larger = run.items[0].batch % count;
  Map *pieces = ARENA_NEW(b.arena, Map, count);
  for (int i = 0; i < count; i++)
    pieces[i] = add_piece(s, &b, run, (i * size) + min_i64(i, larger), size + (i < larger));
  // Readers first, so that what is still used is used after the run.
  for (int k = run.count - 1; k >= 0; k--) {
    MlirOperation op = run.items[k].op;
    b.location = op_location(op);
    for (int r = 0; r < op_result_count(op); r++) {
      MlirValue whole = op_result(op, r);
      if (!value_is_used(whole))
        continue;
      ValueList parts = {0};
      for (int i = 0; i < count; i++)
        VEC_PUSH(b.arena, &parts, value_map_get(&pieces[i], whole));
      mlirValueReplaceAllUsesOfWith(
          whole, IR_VALUE(&b, "graph.concat", OPERAND_LIST(parts), RESULT(value_type(whole)),
                          ATTRIBUTES({"axis", int_attribute(b.context, 0)})));
    }
    mlirOperationDestroy(op);
  }
}

// From a kernel that gains to where the tensors kept in the cache most outweigh the weights that
// each piece reads again, and on while there is ever less to concatenate.
static Kernels run_from(const Splitter *s, Kernels all, int first) {
  int last = first;
  double saved = 0, most = 0;
  for (int i = first + 1; i < all.count && all.items[i].batch == all.items[first].batch; i++) {
    Kernel kernel = all.items[i];
    if (outgrows_cache(s, kernel, kernel.batch))
      saved += (double)(kernel.read + kernel.written);
    saved -= (double)kernel.constant;
    if (saved > most || (i == last + 1 && kernel.written < all.items[last].written))
      last = i;
    most = fmax(most, saved);
  }
  return (Kernels){.items = all.items + first, .count = last - first + 1};
}

static void rewrite_function(Builder *b, MlirOperation function, const Target *target) {
  if (!function_is_public(function))
    return;
  Splitter *s =
      &(Splitter){CACHE_IN_L2S * target->cache.l2_bytes, b, constant_set_of(b->arena, function)};
  Kernels all = {0};
  FOR_EACH_OP (op, op_body(function))
    if (!op_result_count(op) || !constant_set_has(&s->constants, op_result(op, 0)))
      VEC_PUSH(b->arena, &all, describe(s, op));
  for (int first = 0; first < all.count; first++) {
    if (!all.items[first].batch || !gains(s, all.items[first]))
      continue;
    Kernels run = run_from(s, all, first);
    first += run.count - 1;
    // What passes between its kernels must repay the copies at its two ends.
    int64_t passed = 0, copied = run.items[0].read + run.items[run.count - 1].written;
    for (int i = 0; i + 1 < run.count; i++)
      passed += run.items[i].written;
    int64_t pieces = count_pieces(s, run);
    if (pieces > 1 && passed > 2 * copied)
      split(s, run, pieces);
  }
}

static bool run(PassRun *run) { return rewrite_for_cpu(run, rewrite_function); }

const PassDef graph_split_batch_pass = {
    .name = "graph-split-batch",
    .summary = "On a CPU, takes a batch through a run of kernels in pieces that stay in the cache.",
    .run = run,
    .is_optional = true,
};
