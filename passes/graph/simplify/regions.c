// Moves transposes and reshapes through the operators that work as well on rearranged tensors.
//
// Such operators form connected regions. A region is rearranged as a whole, so that the transposes
// around a residual block or a gate cancel, although no single one could be moved with gain.
#include "passes/graph/constant_set.h"
#include "passes/graph/simplify/simplify.h"

#include <string.h>

// Of the rearrangements at a region's border, so many different ones are tried.
enum { MAX_CANDIDATES = 8 };

//===--- Operators ---===//

typedef struct {
  const char *name;
  int data_operands; // the others stay as they are; 0 for all
  // Gives the attributes their values for transposed operands.
  void (*permute)(Arena *arena, MlirOperation op, Permutation order);
} Rule;

static void set_ints(MlirOperation op, const char *name, IntList values) {
  op_set_attribute(op, name, ints_attribute(op_context(op), values.items, values.count));
}

static int64_t moved_axis(int64_t axis, Permutation order) {
  return permutation_inverse(order).dims[(axis + order.rank) % order.rank];
}

static void permute_axis(Arena *arena, MlirOperation op, Permutation order) {
  (void)arena;
  int64_t axis = moved_axis(op_int(op, "axis", -1), order);
  op_set_attribute(op, "axis", int_attribute(op_context(op), axis));
}

static void permute_axes(Arena *arena, MlirOperation op, Permutation order) {
  IntList axes = attribute_ints(arena, op_attribute(op, "axes"));
  for (int i = 0; i < axes.count; i++)
    axes.items[i] = moved_axis(axes.items[i], order);
  if (axes.count)
    set_ints(op, "axes", axes);
}

static void permute_slice(Arena *arena, MlirOperation op, Permutation order) {
  if (!op_attribute(op, "axes").ptr) {
    IntList axes = attribute_ints(arena, op_attribute(op, "starts"));
    for (int i = 0; i < axes.count; i++)
      axes.items[i] = i;
    set_ints(op, "axes", axes);
  }
  permute_axes(arena, op, order);
}

static void permute_pads(Arena *arena, MlirOperation op, Permutation order) {
  IntList pads = attribute_ints(arena, op_attribute(op, "pads")), moved = {0};
  for (int i = 0; i < pads.count; i++)
    VEC_PUSH(arena, &moved, pads.items[i - (i % order.rank) + order.dims[i % order.rank]]);
  set_ints(op, "pads", moved);
}

static void permute_shape(Arena *arena, MlirOperation op, Permutation order) {
  (void)arena;
  Shape shape = shape_permuted(value_shape(op_result(op, 0)), order);
  set_ints(op, "shape", (IntList){.items = shape.dims, .count = shape.rank});
}

static const Rule named_rules[] = {
    {"graph.concat", 0, permute_axis},     {"graph.softmax", 0, permute_axis},
    {"graph.slice", 0, permute_slice},     {"graph.pad", 1, permute_pads},
    {"graph.broadcast", 0, permute_shape}, {"graph.lookup", 1, NULL},
};

// NULL for an operator that depends on the arrangement. Nothing is assumed of a plugin's.
static const Rule *rule_for(MlirOperation op) {
  static const Rule elementwise = {0}, reduction = {.permute = permute_axes};
  if (!is_plain_operator(op) || !graph_op_named(op_name(op)))
    return NULL;
  for (int i = 0; i < COUNT_OF(named_rules); i++)
    if (op_is(op, named_rules[i].name))
      return &named_rules[i];
  const GraphOp *row = graph_op(op);
  // A BatchNorm's parameters belong to dimension 1.
  if (!row->keeps_dimensions || op_is(op, "graph.batch_norm") || op_attribute(op, "axis").ptr)
    return NULL;
  if (row->fusion == FUSION_REDUCTION)
    return &reduction;
  return row->fusion == FUSION_ELEMENTWISE ? &elementwise : NULL;
}

static int data_operand_count(MlirOperation op) {
  int count = rule_for(op)->data_operands;
  return count ? count : op_operand_count(op);
}

static bool drops_dimensions(MlirOperation op) {
  return value_shape(op_result(op, 0)).rank < value_shape(op_operand(op, 0)).rank;
}

// The shape whose dimensions the operator's attributes count.
static Shape working_shape(MlirOperation op) {
  return value_shape(drops_dimensions(op) ? op_operand(op, 0) : op_result(op, 0));
}

// How the result is transposed when the operands are.
static Permutation result_order(Arena *arena, MlirOperation op, Permutation order) {
  if (!drops_dimensions(op))
    return order;
  IntList axes = attribute_ints(arena, op_attribute(op, "axes"));
  bool is_dropped[MAX_RANK] = {0};
  for (int i = 0; i < axes.count; i++)
    is_dropped[(axes.items[i] + order.rank) % order.rank] = true;
  Permutation kept = {0};
  for (int d = 0; axes.count && d < order.rank; d++) {
    if (is_dropped[order.dims[d]])
      continue;
    kept.dims[kept.rank] = 0;
    for (int k = 0; k < order.dims[d]; k++)
      kept.dims[kept.rank] += !is_dropped[k];
    kept.rank++;
  }
  return kept;
}

static Shape with_rank(Shape shape, int rank) {
  Shape wider = {.rank = rank};
  for (int d = 0, added = rank - shape.rank; d < rank; d++)
    wider.dims[d] = d < added ? 1 : shape.dims[d - added];
  return wider;
}

static Shape without_leading_ones(Shape shape) {
  while (shape.rank && shape.dims[0] == 1)
    memmove(shape.dims, shape.dims + 1, (size_t)--shape.rank * sizeof *shape.dims);
  return shape;
}

static bool ends_with(Shape shape, Shape end) {
  return end.rank <= shape.rank && memcmp(shape.dims + (shape.rank - end.rank), end.dims,
                                          (size_t)end.rank * sizeof *end.dims) == 0;
}

//===--- Regions ---===//

typedef struct Region Region;
struct Region {
  Region *joined; // towards the one that stands for all that are connected
  OpList members;
};

typedef struct {
  Builder *b;
  Arena *arena;
  Rearrangement kind;
  ConstantSet constants;
  Map regions; // by op
} Mover;

// Either the permutation of a region's tensors, or their new shape.
typedef Shape Arrangement;

static Region *region_of(const Mover *m, MlirOperation op) {
  Region *region = op.ptr ? map_get(&m->regions, op.ptr) : NULL;
  while (region && region->joined) {
    if (region->joined->joined)
      region->joined = region->joined->joined;
    region = region->joined;
  }
  return region;
}

static bool can_be_member(const Mover *m, MlirOperation op) {
  const Rule *rule = rule_for(op);
  return rule && !constant_set_has(&m->constants, op_result(op, 0)) &&
         shape_elements(working_shape(op)) && (m->kind == REARRANGE_BY_TRANSPOSE || !rule->permute);
}

// Whether the user takes that operand as its producer would give it, once both are rearranged.
static bool is_link(const Mover *m, MlirOperation user, int operand) {
  MlirValue value = op_operand(user, operand);
  MlirOperation producer = value_definition(value);
  if (!region_of(m, user) || !region_of(m, producer) || operand >= data_operand_count(user))
    return false;
  if (m->kind == REARRANGE_BY_RESHAPE)
    return shape_equal(value_shape(value), working_shape(user));
  return !drops_dimensions(producer) && value_shape(value).rank == working_shape(user).rank;
}

static OpList find_regions(Mover *m, MlirOperation function) {
  OpList members = {0};
  FOR_EACH_OP (op, op_body(function)) {
    if (!can_be_member(m, op))
      continue;
    map_put(m->arena, &m->regions, op.ptr, ARENA_NEW(m->arena, Region, 1));
    VEC_PUSH(m->arena, &members, op);
    for (int i = 0; i < op_operand_count(op); i++) {
      Region *own = region_of(m, op), *other = region_of(m, value_definition(op_operand(op, i)));
      if (is_link(m, op, i) && own != other)
        own->joined = other;
    }
  }
  for (int i = 0; i < members.count; i++)
    VEC_PUSH(m->arena, &region_of(m, members.items[i])->members, members.items[i]);
  return members;
}

//===--- Costs: the elements that are moved at a region's border ---===//

static bool is_of_kind(const Mover *m, MlirOperation op) {
  return op_rearranges(op) && op_is(op, "graph.reshape") == (m->kind == REARRANGE_BY_RESHAPE);
}

static int64_t transpose_cost(Shape shape, Permutation order) {
  return permutation_moves_elements(order, shape) ? shape_elements(shape) : 0;
}

static int64_t reshape_cost(Shape from, Shape to) {
  return shape_equal(from, to) ? 0 : shape_elements(from);
}

static bool is_used_only_in(const Mover *m, MlirValue value, const Region *region) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    if (region_of(m, mlirOpOperandGetOwner(use)) != region)
      return false;
  return true;
}

// What rearranging the region adds to the cost of one of its inputs.
static int64_t input_cost(const Mover *m, const Region *region, MlirValue input,
                          Arrangement target) {
  MlirOperation producer = value_definition(input);
  Shape shape = value_shape(input);
  bool reshapes = m->kind == REARRANGE_BY_RESHAPE;
  if (reshapes && shape_elements(shape) != shape_elements(target))
    return reshape_cost(shape, without_leading_ones(shape));
  if (!is_of_kind(m, producer) || (!reshapes && shape.rank != target.rank))
    return reshapes ? reshape_cost(shape, target)
                    : transpose_cost(with_rank(shape, target.rank), target);
  Shape source = value_shape(op_operand(producer, 0));
  int64_t saved = is_used_only_in(m, input, region) ? shape_elements(shape) : 0;
  if (reshapes)
    return reshape_cost(source, target) - saved;
  Permutation both = shape_permuted(permutation_of_transpose(m->arena, producer), target);
  return transpose_cost(source, both) - saved;
}

static int64_t result_cost(const Mover *m, MlirOperation op, Arrangement target) {
  MlirValue result = op_result(op, 0);
  bool reshapes = m->kind == REARRANGE_BY_RESHAPE, is_needed_as_it_was = false;
  Shape old = value_shape(result), moved = target;
  Permutation back = {0};
  if (!reshapes) {
    Permutation order = result_order(m->arena, op, target);
    moved = shape_permuted(old, order);
    back = permutation_inverse(order);
  }
  int64_t cost = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(result); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!is_of_kind(m, user)) {
      is_needed_as_it_was |= !is_link(m, user, (int)mlirOpOperandGetOperandNumber(use));
      continue;
    }
    cost -= shape_elements(old);
    cost +=
        reshapes
            ? reshape_cost(moved, value_shape(op_result(user, 0)))
            : transpose_cost(moved, shape_permuted(back, permutation_of_transpose(m->arena, user)));
  }
  if (is_needed_as_it_was)
    cost += reshapes ? reshape_cost(moved, old) : transpose_cost(moved, back);
  return cost;
}

// An operand that is broadcast must repeat along the first dimensions of both shapes.
static bool can_reshape(MlirOperation op, MlirValue operand, Shape target) {
  Shape shape = without_leading_ones(value_shape(operand));
  return shape_elements(shape) == shape_elements(target) ||
         (ends_with(working_shape(op), shape) && ends_with(target, shape));
}

// Negative for a gain.
static int64_t added_cost(const Mover *m, const Region *region, Arrangement target) {
  Map counted = {0};
  int64_t cost = 0;
  for (int k = 0; k < region->members.count; k++) {
    MlirOperation op = region->members.items[k];
    cost += result_cost(m, op, target);
    for (int i = 0; i < data_operand_count(op); i++) {
      MlirValue input = op_operand(op, i);
      if (m->kind == REARRANGE_BY_RESHAPE && !can_reshape(op, input, target))
        return INT64_MAX;
      if (is_link(m, op, i) || constant_set_has(&m->constants, input) ||
          map_get(&counted, input.ptr))
        continue;
      value_map_put(m->arena, &counted, input, input);
      cost += input_cost(m, region, input, target);
    }
  }
  return cost;
}

//===--- Choosing and rearranging ---===//

typedef struct {
  Arrangement items[MAX_CANDIDATES];
  int count;
} Candidates;

static void propose(Candidates *candidates, Arrangement target) {
  for (int i = 0; i < candidates->count; i++)
    if (shape_equal(candidates->items[i], target))
      return;
  if (candidates->count < MAX_CANDIDATES)
    candidates->items[candidates->count++] = target;
}

// Those that would cancel an operator at the border.
static void propose_for(const Mover *m, MlirOperation op, const Map *takers, Candidates *all) {
  bool reshapes = m->kind == REARRANGE_BY_RESHAPE;
  Shape shape = working_shape(op);
  for (int i = 0; i < data_operand_count(op); i++) {
    MlirOperation producer = value_definition(op_operand(op, i));
    Shape given = value_shape(op_operand(op, i));
    if (!is_of_kind(m, producer) || constant_set_has(&m->constants, op_operand(op, i)))
      continue;
    if (reshapes && shape_elements(given) == shape_elements(shape))
      propose(all, value_shape(op_operand(producer, 0)));
    else if (!reshapes && given.rank == shape.rank)
      propose(all, permutation_inverse(permutation_of_transpose(m->arena, producer)));
  }
  MlirOperation taker = {map_get(takers, op_result(op, 0).ptr)};
  if (taker.ptr && !drops_dimensions(op))
    propose(all, reshapes ? value_shape(op_result(taker, 0))
                          : permutation_of_transpose(m->arena, taker));
}

static MlirValue rearranged(const Mover *m, Builder *b, MlirValue x, Arrangement target) {
  Shape shape = value_shape(x);
  if (m->kind == REARRANGE_BY_RESHAPE)
    return build_reshaped(
        b, x,
        shape_elements(shape) == shape_elements(target) ? target : without_leading_ones(shape));
  if (!shape.rank)
    return x;
  return build_transposed(b, build_reshaped(b, x, with_rank(shape, target.rank)), target);
}

// The operator stays, with rearranged operands, and its users get the result arranged as it was.
static void rearrange(const Mover *m, MlirOperation op, Arrangement target) {
  MlirValue result = op_result(op, 0);
  Shape old = value_shape(result);
  bool reshapes = m->kind == REARRANGE_BY_RESHAPE;
  Permutation order = reshapes ? (Permutation){0} : result_order(m->arena, op, target);
  Builder b = builder_before(m->b, op);
  if (rule_for(op)->permute)
    rule_for(op)->permute(m->arena, op, target);
  for (int i = 0; i < data_operand_count(op); i++)
    mlirOperationSetOperand(op, i, rearranged(m, &b, op_operand(op, i), target));
  Shape shape = reshapes ? target : shape_permuted(old, order);
  mlirValueSetType(result, tensor_type(shape, element_of(value_type(result))));
  b = builder_after(m->b, op);
  MlirValue restored = reshapes ? build_reshaped(&b, result, old)
                                : build_transposed(&b, result, permutation_inverse(order));
  if (!value_same(restored, result)) {
    mlirValueReplaceAllUsesOfWith(result, restored);
    mlirOperationSetOperand(value_definition(restored), 0, result);
  }
}

static bool choose_target(const Mover *m, const Region *region, const Map *takers,
                          Arrangement *best) {
  Candidates candidates = {0};
  for (int i = 0; i < region->members.count; i++)
    propose_for(m, region->members.items[i], takers, &candidates);
  int64_t least = 0;
  for (int i = 0; i < candidates.count; i++) {
    int64_t cost = added_cost(m, region, candidates.items[i]);
    if (cost < least) {
      least = cost;
      *best = candidates.items[i];
    }
  }
  return least < 0;
}

// Whether a chain joins the region to one that has been rearranged, and so has not its final cost.
static bool follows_change(const Mover *m, const Region *region, const Map *changed) {
  for (int k = 0; k < region->members.count; k++) {
    MlirOperation op = region->members.items[k];
    for (int i = 0; i < op_operand_count(op); i++) {
      MlirOperation producer = value_definition(op_operand(op, i));
      if (is_of_kind(m, producer))
        producer = value_definition(op_operand(producer, 0));
      if (region_of(m, producer) && map_get(changed, region_of(m, producer)))
        return true;
    }
  }
  return false;
}

bool rearrange_regions(Builder *b, MlirOperation function, Rearrangement kind) {
  Mover m = {b, b->arena, kind, constant_set_of(b->arena, function), {0}};
  OpList members = find_regions(&m, function);
  // For each value, the last operator that rearranges it. The order of its uses would not do.
  Map takers = {0}, targets = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_of_kind(&m, op))
      map_put(m.arena, &takers, op_operand(op, 0).ptr, op.ptr);
  for (int i = 0; i < members.count; i++) {
    Region *region = region_of(&m, members.items[i]);
    Arrangement target;
    if (op_same(members.items[i], region->members.items[region->members.count - 1]) &&
        !follows_change(&m, region, &targets) && choose_target(&m, region, &takers, &target))
      map_put(m.arena, &targets, region, arena_copy(m.arena, &target, 1, sizeof target));
  }
  for (int i = 0; i < members.count; i++) {
    const Arrangement *target = map_get(&targets, region_of(&m, members.items[i]));
    if (target)
      rearrange(&m, members.items[i], *target);
  }
  return targets.count > 0;
}
