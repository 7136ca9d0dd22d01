#include "passes/frontend/structured.h"

#include "ir/arith.h"

#include <inttypes.h>
#include <mlir-c/Dialect/Linalg.h>

// Longer loops are counted by a kernel, not by a constant.
enum { LONGEST_LISTED_LOOP = 1 << 16 };

bool op_is_structured(MlirOperation op) {
  return op_in_dialect(op, "linalg") && mlirLinalgGetIndexingMapsAttribute(op).ptr;
}

bool is_in_body(const Structured *s, MlirValue value) {
  return op_same(mlirValueIsABlockArgument(value) ? value_owner(value)
                                                  : op_parent(value_definition(value)),
                 s->r->op);
}

const Operand *operand_of(const Structured *s, MlirValue value) {
  return s->operands.count && mlirValueIsABlockArgument(value) && is_in_body(s, value)
             ? &s->operands.items[mlirBlockArgumentGetArgNumber(value)]
             : NULL;
}

int loop_of(const Structured *s, MlirValue value) {
  if (op_is(value_definition(value), "linalg.index"))
    return (int)op_int(value_definition(value), "dim", 0);
  return !s->operands.count && mlirValueIsABlockArgument(value) && is_in_body(s, value)
             ? (int)mlirBlockArgumentGetArgNumber(value)
             : NO_LOOP;
}

Dependence dependence_of(const Structured *s, MlirValue value) {
  const Operand *operand = operand_of(s, value);
  if (operand)
    return (Dependence){.loops = operand->loops,
                        .uses_total = operand - s->operands.items >= s->input_count &&
                                      operand->loops != all_loops(s)};
  int loop = loop_of(s, value);
  if (loop != NO_LOOP)
    return (Dependence){.loops = loop_bit(loop),
                        .needs_stage = s->extents.dims[loop] > LONGEST_LISTED_LOOP};
  const Dependence *known = map_get(&s->dependences, value_definition(value).ptr);
  return known ? *known : (Dependence){0};
}

static void study_op(Structured *s, MlirOperation op) {
  Raiser *r = s->r;
  bool is_simple = scalar_op_is_raised(op) || op_is(op, "arith.constant") ||
                   op_is(op, "linalg.index") || op_is(op, "cf.assert") || op_is(op, "tensor.dim");
  bool is_known = is_simple || op_is(op, "tensor.extract") ||
                  (op_is_scalar_arithmetic(op) && !op_attribute(op, "roundingmode").ptr);
  for (int i = 0; i < op_result_count(op); i++) {
    MlirType type = value_type(op_result(op, i));
    is_known &= element_code(type) || mlirTypeIsAIndex(type);
  }
  if (!is_known && !r->failed) {
    op_error(op, "cannot be part of a body, which may hold 'linalg.index', 'tensor.extract' and "
                 "arith and math ops on scalars of " ELEMENT_TYPE_NAMES);
    r->failed = true;
  }
  Dependence *all = ARENA_NEW(r->b.arena, Dependence, 1);
  all->needs_stage = !is_simple;
  for (int i = 0; i < op_operand_count(op); i++) {
    Dependence one = dependence_of(s, op_operand(op, i));
    all->loops |= one.loops;
    all->uses_total |= one.uses_total;
    all->needs_stage |= one.needs_stage;
  }
  if (all->uses_total && (op_is(op, "tensor.extract") || op_is(op, "cf.assert")))
    raise_error(r, "has a '%s' that depends on the total of its reduction", op_name(op));
  map_put(r->b.arena, &s->dependences, op.ptr, all);
}

static bool study_body(Structured *s) {
  FOR_EACH_OP (op, s->body)
    if (op_next(op).ptr)
      study_op(s, op);
  return !s->r->failed;
}

OpList body_slice(const Structured *s, ValueList values) {
  Arena *arena = s->r->b.arena;
  OpList all = op_collect(arena, s->r->op, NULL), slice = {0};
  Map needed = {0};
  for (int i = 0; i < values.count; i++)
    if (value_definition(values.items[i]).ptr)
      map_put(arena, &needed, value_definition(values.items[i]).ptr, &needed);
  for (int i = all.count - 1; i >= 0; i--)
    for (int k = 0; map_get(&needed, all.items[i].ptr) && k < op_operand_count(all.items[i]); k++)
      if (value_definition(op_operand(all.items[i], k)).ptr)
        map_put(arena, &needed, value_definition(op_operand(all.items[i], k)).ptr, &needed);
  for (int i = 0; i < all.count; i++)
    if (map_get(&needed, all.items[i].ptr))
      VEC_PUSH(arena, &slice, all.items[i]);
  return slice;
}

//===--- Loops ---===//

static int plain_loop(MlirAffineMap map, int dimension) {
  MlirAffineExpr index = mlirAffineMapGetResult(map, dimension);
  return mlirAffineExprIsADim(index) ? (int)mlirAffineDimExprGetPosition(index) : NO_LOOP;
}

static void find_extents(Structured *s) {
  LoopSet found = 0;
  for (int i = 0; i < s->operands.count; i++) {
    Shape shape = value_shape(s->operands.items[i].tensor);
    for (int d = 0; d < shape.rank; d++) {
      int loop = plain_loop(s->operands.items[i].map, d);
      if (loop == NO_LOOP)
        continue;
      if (found & loop_bit(loop) && s->extents.dims[loop] != shape.dims[d])
        raise_error(s->r, "has operands that give loop %d the sizes %" PRId64 " and %" PRId64, loop,
                    s->extents.dims[loop], shape.dims[d]);
      found |= loop_bit(loop);
      s->extents.dims[loop] = shape.dims[d];
    }
  }
  if (found != all_loops(s))
    raise_error(s->r, "has a loop whose size no operand gives");
}

static void check_bounds(Structured *s) {
  IndexContext context = {.arena = s->r->b.arena};
  Index at[MAX_RANK];
  for (int loop = 0; loop < s->extents.rank; loop++) {
    if (!s->extents.dims[loop])
      return;
    at[loop] = index_placeholder(&context, (Range){0, s->extents.dims[loop] - 1});
  }
  for (int i = 0; i < s->operands.count; i++) {
    Shape shape = value_shape(s->operands.items[i].tensor);
    IndexList read = indices_from_map(&context, s->operands.items[i].map, at);
    for (int d = 0; d < read.count; d++) {
      Range range = index_range(read.items[d]);
      if (context.overflowed || range.low < 0 || range.high >= shape.dims[d])
        raise_error(s->r, "can leave dimension %d of operand %d, which is %s", d, i,
                    shape_text(context.arena, shape));
    }
  }
}

static void describe_operand(Structured *s, IndexContext *context, const Index *loops,
                             Operand *operand) {
  operand->at = indices_from_map(context, operand->map, loops);
  operand->is_plain = true;
  for (int d = 0; d < operand->at.count; d++) {
    int loop = plain_loop(operand->map, d);
    AtomList used = {0};
    index_variables(context->arena, operand->at.items[d], &used);
    operand->is_plain &= loop == NO_LOOP ? !used.count && value_shape(operand->tensor).dims[d] == 1
                                         : !(operand->loops & loop_bit(loop));
    VEC_PUSH(context->arena, &operand->dimensions, loop);
    for (int i = 0; i < used.count; i++)
      for (int k = 0; k < s->variables.count; k++)
        operand->loops |= used.items[i] == s->variables.items[k] ? loop_bit(k) : 0;
  }
}

bool structured_read(Raiser *r, Structured *s) {
  Arena *arena = r->b.arena;
  MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(r->op);
  int count = op_operand_count(r->op);
  *s = (Structured){r, op_body(r->op), .input_count = count - op_result_count(r->op)};
  for (int i = 0; i < count; i++) {
    Operand operand = {.tensor = raised_operand(r, i),
                       .map = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i))};
    if (!affine_map_is_linear(operand.map) || mlirAffineMapGetNumSymbols(operand.map))
      raise_error(r, "has a map that is not linear");
    if (mlirAffineMapGetNumDims(operand.map) > MAX_RANK)
      raise_error(r, "has more than %d loops", MAX_RANK);
    if (mlirAffineMapGetNumResults(operand.map) != value_shape(operand.tensor).rank)
      raise_error(r, "has a map that does not fit the rank of operand %d", i);
    s->extents.rank = (int)mlirAffineMapGetNumDims(operand.map);
    VEC_PUSH(arena, &s->operands, operand);
  }
  if (!r->failed)
    find_extents(s);
  if (!r->failed)
    check_bounds(s);
  if (r->failed)
    return false;
  // The variables have no range, so that a loop of one step keeps its place in the structure.
  Index loops[MAX_RANK];
  for (int loop = 0; loop < s->extents.rank; loop++) {
    loops[loop] = index_placeholder(r->b.indices, (Range){-INDEX_UNBOUNDED, INDEX_UNBOUNDED});
    VEC_PUSH(arena, &s->variables, loops[loop].terms[0].atom);
  }
  for (int i = 0; i < count; i++) {
    describe_operand(s, r->b.indices, loops, &s->operands.items[i]);
    if (i >= s->input_count && !s->operands.items[i].is_plain)
      raise_error(r, "has an output whose map is not a choice of its loops, each at most once");
  }
  return study_body(s);
}

bool structured_read_generator(Raiser *r, Shape shape, Structured *s) {
  *s = (Structured){r, op_body(r->op), .extents = shape};
  return study_body(s);
}

IntList loops_in_order(const Structured *s, const Operand *operand, LoopSet wanted) {
  IntList loops = {0};
  for (int d = 0; d < operand->dimensions.count; d++) {
    int64_t loop = operand->dimensions.items[d];
    if (loop != NO_LOOP && wanted & loop_bit(loop)) {
      VEC_PUSH(s->r->b.arena, &loops, loop);
      wanted &= ~loop_bit(loop);
    }
  }
  return loops;
}

IntList loops_joined(const Structured *s, IntList first, IntList second) {
  IntList both = {0};
  for (int i = 0; i < first.count + second.count; i++)
    VEC_PUSH(s->r->b.arena, &both,
             i < first.count ? first.items[i] : second.items[i - first.count]);
  return both;
}

Shape loops_shape(const Structured *s, IntList loops) {
  Shape shape = {.rank = loops.count};
  for (int d = 0; d < loops.count; d++)
    shape.dims[d] = s->extents.dims[loops.items[d]];
  return shape;
}

MlirValue rearranged(Structured *s, MlirValue x, IntList loops, IntList wanted) {
  IntList order = {0};
  for (int d = 0; d < wanted.count; d++)
    for (int source = 0; source < loops.count; source++)
      if (loops.items[source] == wanted.items[d])
        VEC_PUSH(s->r->b.arena, &order, source);
  return raise_transpose(s->r, x, order);
}
