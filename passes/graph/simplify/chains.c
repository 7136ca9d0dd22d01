// Composes reshapes and transposes, by following the order in which they list the elements.
#include "ir/constant.h"
#include "passes/graph/simplify/simplify.h"

// Earlier parts of a chain have been shortened already, so there is little to gain further back.
enum { MAX_CHAIN = 8 };

Permutation permutation_of_transpose(Arena *arena, MlirOperation transpose) {
  IntList given = attribute_ints(arena, op_attribute(transpose, "perm"));
  Permutation order = {.rank = value_shape(op_result(transpose, 0)).rank};
  for (int d = 0; d < order.rank; d++)
    order.dims[d] = given.count ? (given.items[d] + order.rank) % order.rank : order.rank - 1 - d;
  return order;
}

Permutation permutation_inverse(Permutation order) {
  Permutation inverse = {.rank = order.rank};
  for (int d = 0; d < order.rank; d++)
    inverse.dims[order.dims[d]] = d;
  return inverse;
}

Shape shape_permuted(Shape shape, Permutation order) {
  Shape permuted = {.rank = order.rank};
  for (int d = 0; d < order.rank; d++)
    permuted.dims[d] = shape.dims[order.dims[d]];
  return permuted;
}

bool permutation_moves_elements(Permutation order, Shape shape) {
  int64_t last = -1;
  for (int d = 0; d < order.rank; d++) {
    if (shape.dims[order.dims[d]] == 1)
      continue;
    if (order.dims[d] < last)
      return shape_elements(shape) > 0;
    last = order.dims[d];
  }
  return false;
}

static bool is_splat(MlirValue x) {
  return constant_of(x).ptr && constant_is_splat(constant_of(x));
}

MlirValue build_reshaped(Builder *b, MlirValue x, Shape shape) {
  // It stays a constant of one value, which a formula can hold as a scalar.
  if (is_splat(x) && !shape_equal(value_shape(x), shape))
    return ir_tensor_constant(
        b, mlirDenseElementsAttrReshapeGet(constant_of(x),
                                           tensor_type(shape, element_of(value_type(x)))));
  return graph_reshape(b, x, shape);
}

MlirValue build_transposed(Builder *b, MlirValue x, Permutation order) {
  if (is_splat(x) || !permutation_moves_elements(order, value_shape(x)))
    return build_reshaped(b, x, shape_permuted(value_shape(x), order));
  MlirAttribute perm = ints_attribute(b->context, order.dims, order.rank);
  return GRAPH_VALUE(b, "graph.transpose", OPERANDS(x), ATTRIBUTES({"perm", perm}));
}

// Loops, outermost first, that visit the chain's source in the order of a later tensor.
typedef struct {
  int64_t size, stride;
} Walk;
typedef VEC(Walk) WalkList;

static void append_walk(Arena *arena, WalkList *walks, Walk inner) {
  Walk *outer = walks->count ? &walks->items[walks->count - 1] : NULL;
  if (outer && outer->stride == inner.size * inner.stride)
    *outer = (Walk){outer->size * inner.size, inner.stride};
  else if (inner.size > 1)
    VEC_PUSH(arena, walks, inner);
}

// Shares the loops out among the dimensions. False when one ends amid a loop's step.
static bool split_walks(Arena *arena, WalkList walks, Shape shape, WalkList *parts) {
  Walk rest = {.size = 1};
  for (int d = 0, next = 0; d < shape.rank; d++) {
    parts[d] = (WalkList){0};
    for (int64_t needed = shape.dims[d]; needed > 1;) {
      if (rest.size == 1 && next < walks.count)
        rest = walks.items[next++];
      int64_t taken = needed < rest.size ? needed : rest.size;
      if (taken == 1 || needed % taken || rest.size % taken)
        return false;
      needed /= taken;
      rest.size /= taken;
      VEC_PUSH(arena, &parts[d], ((Walk){taken, rest.stride * rest.size}));
    }
  }
  return true;
}

// `chain` lists the operators from the last to the first.
static bool follow_chain(Arena *arena, OpList chain, WalkList *walks) {
  *walks = (WalkList){0};
  append_walk(arena, walks, (Walk){shape_elements(value_shape(op_result(chain.items[0], 0))), 1});
  for (int i = chain.count - 1; i >= 0; i--) {
    if (!op_is(chain.items[i], "graph.transpose"))
      continue;
    WalkList parts[MAX_RANK] = {0};
    if (!split_walks(arena, *walks, value_shape(op_operand(chain.items[i], 0)), parts))
      return false;
    Permutation order = permutation_of_transpose(arena, chain.items[i]);
    *walks = (WalkList){0};
    for (int d = 0; d < order.rank; d++)
      for (int k = 0; k < parts[order.dims[d]].count; k++)
        append_walk(arena, walks, parts[order.dims[d]].items[k]);
  }
  return true;
}

static bool find_permutation(Arena *arena, WalkList walks, Shape source, Shape result,
                             Permutation *order) {
  WalkList parts[MAX_RANK];
  if (source.rank != result.rank || !split_walks(arena, walks, result, parts))
    return false;
  Shape strides = shape_strides(source);
  bool taken[MAX_RANK] = {0};
  order->rank = result.rank;
  for (int d = 0; d < result.rank; d++) {
    int from = 0;
    while (from < source.rank &&
           (taken[from] || source.dims[from] != result.dims[d] ||
            (parts[d].count && strides.dims[from] != parts[d].items[0].stride)))
      from++;
    if (from == source.rank || parts[d].count > 1)
      return false;
    taken[from] = true;
    order->dims[d] = from;
  }
  return true;
}

MlirValue shorten_chain(Builder *b, MlirOperation op) {
  Shape result = value_shape(op_result(op, 0));
  OpList chain = {0};
  for (MlirOperation link = op; op_rearranges(link) && chain.count < MAX_CHAIN;
       link = value_definition(op_operand(link, 0)))
    VEC_PUSH(b->arena, &chain, link);
  for (; chain.count; chain.count--) {
    MlirValue source = op_operand(chain.items[chain.count - 1], 0);
    WalkList walks = {0};
    if (shape_elements(result) && !follow_chain(b->arena, chain, &walks))
      continue;
    bool is_as_short =
        chain.count == 1 && op_is(op, "graph.reshape") && !shape_equal(value_shape(source), result);
    if (walks.count <= 1 && !is_as_short)
      return build_reshaped(b, source, result);
    Permutation order;
    if (chain.count > 1 && find_permutation(b->arena, walks, value_shape(source), result, &order))
      return build_transposed(b, source, order);
  }
  return NO_VALUE;
}
