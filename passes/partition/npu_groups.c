#include "passes/partition/npu_groups.h"

#include "passes/partition/operators.h"
#include "passes/partition/placement.h"
#include "support/integer.h"

#include <stdlib.h>

typedef struct {
  MlirOperation op;
  int64_t key;
} Ranked;

typedef VEC(Ranked) RankedList;

static int compare_ranked(const void *a, const void *b) {
  int64_t left = ((const Ranked *)a)->key, right = ((const Ranked *)b)->key;
  return (left > right) - (left < right);
}

static OpList sorted_ops(Arena *arena, RankedList ranked) {
  if (ranked.count)
    qsort(ranked.items, (size_t)ranked.count, sizeof *ranked.items, compare_ranked);
  OpList ops = {0};
  for (int i = 0; i < ranked.count; i++)
    VEC_PUSH(arena, &ops, ranked.items[i].op);
  return ops;
}

//===--- Groups ---===//

typedef struct {
  Arena *arena;
  const Map *free_ops; // the Ranked position of each operator on the NPU
  RankedList members;
  Map inside;
  bool has_anchor, has_wide_work;
  int64_t phases; // of its interleave; 1 with an upsample, and 0 with neither
  Shape shape;    // of the results that may join
} Growth;

static const Ranked *free_producer(const Growth *g, MlirValue value) {
  MlirOperation op = value_definition(value);
  return op.ptr && !map_get(&g->inside, op.ptr) ? map_get(g->free_ops, op.ptr) : NULL;
}

static bool is_used_only_inside(const Growth *g, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    if (!map_get(&g->inside, mlirOpOperandGetOwner(use).ptr))
      return false;
  return true;
}

// Adds an operator, and the i32 work that it cannot be without.
static void absorb(Growth *g, const Ranked *member) {
  MlirOperation op = member->op;
  VEC_PUSH(g->arena, &g->members, *member);
  map_put(g->arena, &g->inside, op.ptr, op.ptr);
  g->has_anchor |= role_is_anchor(op_role(op));
  if (role_spreads(op_role(op))) {
    g->shape = value_shape(op_operand(op, 0));
    g->phases = g->shape.dims[1] / value_shape(op_result(op, 0)).dims[1];
  }
  g->has_wide_work |= value_is_wide(op_result(op, 0));
  for (int i = 0; i < op_operand_count(op); i++) {
    const Ranked *producer = free_producer(g, op_operand(op, i));
    if (producer && value_is_wide(op_operand(op, i)))
      absorb(g, producer);
  }
}

// Of the 8-bit results that only the group needs, the one that is computed last; or NULL.
static const Ranked *latest_private_producer(const Growth *g) {
  const Ranked *latest = NULL;
  for (int m = 0; m < g->members.count; m++) {
    MlirOperation op = g->members.items[m].op;
    bool takes_in = role_is_elementwise(op_role(op)) || role_spreads(op_role(op));
    for (int i = 0; takes_in && i < op_operand_count(op); i++) {
      MlirValue operand = op_operand(op, i);
      const Ranked *producer = free_producer(g, operand);
      if (producer &&
          (op_role(producer->op) < ROLE_CONCAT ||
           (role_spreads(op_role(producer->op)) && !g->phases)) &&
          shape_equal(value_shape(operand), g->shape) && is_used_only_inside(g, operand) &&
          (!latest || producer->key > latest->key))
        latest = producer;
    }
  }
  return latest;
}

// A load pads for free, so an anchor takes the pad before it, if nothing else reads that.
static void absorb_pad(Growth *g) {
  for (int m = 0; m < g->members.count; m++) {
    if (!role_is_anchor(op_role(g->members.items[m].op)))
      continue;
    MlirValue input = op_operand(g->members.items[m].op, 0);
    const Ranked *pad = free_producer(g, input);
    bool is_private = pad && op_role(pad->op) == ROLE_PAD && is_used_only_inside(g, input);
    OpList users = is_private ? value_users(g->arena, input) : (OpList){0};
    for (int i = 0; i < users.count; i++)
      is_private &= role_is_anchor(op_role(users.items[i]));
    if (is_private)
      absorb(g, pad);
  }
}

// Backwards from its result, up to the first convolution or pool. VTA cannot widen a result that it
// has narrowed without storing it.
static OpList grow_group(Growth *g, const Ranked *root, const Machine *machine, int64_t limit) {
  g->shape = value_shape(op_result(root->op, 0));
  absorb(g, root);
  while (!g->has_anchor && g->phases <= machine_most_phases(machine) && g->members.count < limit &&
         !(machine->isa == ISA_VTA && g->has_wide_work)) {
    const Ranked *producer = latest_private_producer(g);
    if (!producer)
      break;
    absorb(g, producer);
  }
  absorb_pad(g);
  return sorted_ops(g->arena, g->members);
}

void fuse_npu_operators(Builder *b, MlirOperation function, const Machine *machine,
                        int64_t max_operators) {
  RankedList ops = {0};
  FOR_EACH_OP (op, op_body(function))
    if (graph_op(op) && op_is_on_npu(op))
      VEC_PUSH(b->arena, &ops, (Ranked){op, ops.count});
  Map free_ops = {0};
  for (int i = 0; i < ops.count; i++)
    map_put(b->arena, &free_ops, ops.items[i].op.ptr, &ops.items[i]);
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation root = ops.items[i].op;
    if (!map_get(&free_ops, root.ptr))
      continue;
    Growth growth = {.arena = b->arena, .free_ops = &free_ops};
    OpList members = grow_group(&growth, &ops.items[i], machine, max_operators);
    for (int m = 0; m < members.count; m++)
      map_put(b->arena, &free_ops, members.items[m].ptr, NULL);
    Builder at = builder_after(b, root);
    if (members.count > 1)
      op_place_on_npu(group_build(&at, members));
  }
}

//===--- Runs ---===//

// Phases take turns, the even ones on the host. Each op goes into the first that its operands
// allow, and no order has fewer.
void gather_npu_runs(Builder *b, MlirOperation function) {
  Map phases = {0};
  RankedList ops = {0};
  int64_t foreign_phase = 0, last_phase = 0;
  FOR_EACH_OP (op, op_body(function)) {
    if (op_same(op, op_terminator(function)))
      continue;
    bool is_foreign = !op_in_dialect(op, "graph") && !op_is(op, "arith.constant");
    int64_t *phase = ARENA_NEW(b->arena, int64_t, 1);
    *phase = is_foreign ? foreign_phase : 0;
    ValueList inputs = op_captures(b->arena, op);
    for (int i = 0; i < inputs.count; i++) {
      const int64_t *earlier = map_get(&phases, value_owner(inputs.items[i]).ptr);
      *phase = max_i64(*phase, earlier ? *earlier : 0);
    }
    *phase += *phase % 2 != op_is_on_npu(op);
    foreign_phase = is_foreign ? *phase : foreign_phase;
    last_phase = max_i64(last_phase, *phase);
    map_put(b->arena, &phases, op.ptr, phase);
    VEC_PUSH(b->arena, &ops, (Ranked){op, (*phase << 32) + ops.count});
  }
  if (!last_phase)
    return;
  Builder end = builder_before(b, op_terminator(function));
  OpList order = sorted_ops(b->arena, ops);
  for (int i = 0; i < order.count; i++)
    ir_move(&end, order.items[i]);
}
