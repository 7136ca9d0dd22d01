// A search with backtracking: loops are given to axes in order, and then the stage's term is
// compared with the formula. Of all that fail, the attempt that came furthest explains why.
#include "schedule/intrinsics/match.h"

#include "analysis/region.h"
#include "analysis/stages.h"
#include "dialects/loop/requests.h"
#include "schedule/intrinsics/binding.h"
#include "support/integer.h"

#include <string.h>

enum { MOST_STEPS = 100000, DEEPEST_SEARCH = 2000 };

typedef enum {
  REACHED_NOTHING,
  REACHED_EXTENTS,
  REACHED_FORMULA,
  REACHED_TYPES,
  REACHED_STRIDES, // and one more for each stride that agrees
} Progress;

typedef struct {
  Arena *arena;
  IndexContext *indices;
  const Intrinsic *intrinsic;
  Match *match;
  OpList by_role[2]; // the spatial and the reduced loops that repeat
  Map counterparts;  // of the formula's values, in the stage
  bool may_cut;      // whether a loop may be longer than its axis
  int steps, depth, progress;
  const char *problem;
} Search;

// A value of the formula, the value of the stage that must equal it, and the pairs that remain.
typedef struct Pair Pair;
struct Pair {
  MlirValue wanted, found;
  const Pair *next;
};

static bool fail(Search *s, int progress, const char *problem) {
  if (progress > s->progress) {
    s->progress = progress;
    s->problem = problem;
  }
  return false;
}

static const char *bind_extents(const Search *s, Binding *binding) {
  const char *problem = NULL;
  for (int i = 0; !problem && i < s->intrinsic->axes.count; i++) {
    MlirOperation loop = s->match->loops[i];
    int64_t longest = s->may_cut ? intrinsic_extents(s->intrinsic, i).high : INT64_MAX;
    problem = bind_extent(binding, i, loop.ptr ? min_i64(loop_extent(loop), longest) : 1);
  }
  return problem;
}

// A buffer of the kernel's own may yet be moved into a loop and shrunk, which keeps only the
// strides within its last dimension.
static bool stride_may_change(MlirValue buffer, IndexList indices, MlirValue variable) {
  if (!op_is(value_definition(buffer), "loop.alloc") || !indices.count)
    return false;
  indices.count--;
  return indices_use(indices, variable);
}

// Shrinking changes how long a stride is, but not which way it goes.
static bool admits_direction(const Intrinsic *intrinsic, Size wanted, int64_t stride) {
  Range range = wanted.parameter == NO_PARAMETER
                    ? (Range){wanted.fixed, wanted.fixed}
                    : intrinsic->parameters.items[wanted.parameter].range;
  return stride < 0 ? range.low < 0 : range.high > 0;
}

// A walk across the ends of rows has no constant stride once they are padded, or cut to
// the part of them that is used.
static const char *padding_problem(const Search *s, MlirValue buffer, IndexList indices,
                                   MlirOperation loop) {
  MlirOperation alloc = value_definition(buffer);
  bool is_aligned = op_is(alloc, "loop.alloc") && alloc_alignments(s->arena, alloc).count;
  for (int i = 0; is_aligned && i < indices.count; i++)
    if (!index_is_linear_in(indices.items[i], loop_variable(loop)))
      return arena_printf(s->arena, "loop '%s' crosses the rows of a buffer with aligned strides",
                          loop_name(loop));
  for (int i = 1; op_is(alloc, "loop.alloc") && i < indices.count; i++) {
    Range used = index_range(indices.items[i]);
    if (!index_is_linear_in(indices.items[i - 1], loop_variable(loop)) &&
        !index_is_linear_in(indices.items[i], loop_variable(loop)) &&
        (used.low > 0 || used.high < value_shape(buffer).dims[i] - 1))
      return arena_printf(
          s->arena, "loop '%s' crosses the rows of a buffer that may shrink to a part of each row",
          loop_name(loop));
  }
  return NULL;
}

static bool check_strides(Search *s) {
  Binding binding = binding_new(s->indices, s->intrinsic, s->match->loops);
  bind_extents(s, &binding);
  int progress = REACHED_STRIDES;
  for (int i = 0; i < s->intrinsic->operands.count; i++) {
    MlirOperation access = s->match->accesses[i];
    MlirValue buffer = accessed_buffer(access);
    IndexList indices =
        i ? load_indices_in_loops(s->indices, access) : stage_write_indices(s->indices, access);
    Index position = index_flatten(s->indices, value_shape(buffer), indices, 0, indices.count);
    for (int axis = 0; axis < s->intrinsic->axes.count; axis++, progress++) {
      if (!s->match->loops[axis].ptr)
        continue;
      MlirValue variable = loop_variable(s->match->loops[axis]);
      const char *problem = padding_problem(s, buffer, indices, s->match->loops[axis]);
      if (problem)
        return fail(s, progress, problem);
      Size wanted = s->intrinsic->operands.items[i].strides[axis];
      if (stride_may_change(buffer, indices, variable) && index_is_linear_in(position, variable) &&
          admits_direction(s->intrinsic, wanted, index_step(position, variable)))
        continue;
      problem = bind_stride(&binding, i, axis, position);
      if (problem)
        return fail(s, progress, problem);
    }
  }
  return true;
}

static const char *operand_problem(const Search *s, int position, MlirValue buffer) {
  IntrinsicOperand operand = s->intrinsic->operands.items[position];
  const char *verb = position ? "reads" : "writes", *scope = buffer_scope(value_type(buffer));
  MlirType element = element_of(value_type(buffer));
  if (!mlirTypeEqual(element, operand.element))
    return arena_printf(s->arena, "the stage %s %s, but %%%s holds %s", verb,
                        type_text(s->arena, element), operand.name,
                        type_text(s->arena, operand.element));
  scope = scope ? scope : "global";
  if (*operand.scope && strcmp(operand.scope, scope) != 0)
    return arena_printf(s->arena, "the stage %s a buffer in scope '%s', but %%%s must be in '%s'",
                        verb, scope, operand.name, operand.scope);
  return NULL;
}

static bool check_operands(Search *s) {
  for (int i = 1; i < s->intrinsic->operands.count; i++) {
    MlirValue element = op_argument(s->intrinsic->op, i - 1);
    MlirOperation load = value_definition(value_map_get(&s->counterparts, element));
    s->match->accesses[i] = load;
    const char *problem = operand_problem(s, i, accessed_buffer(load));
    if (!problem && load_depends_on_data(s->indices, load))
      problem = arena_printf(s->arena, "the read for %%%s has an index that is computed from data",
                             s->intrinsic->operands.items[i].name);
    if (problem)
      return fail(s, REACHED_TYPES, problem);
  }
  return check_strides(s);
}

static bool same_attributes(Arena *arena, MlirOperation a, MlirOperation b) {
  return mlirAttributeEqual(op_attribute_dictionary(arena, a), op_attribute_dictionary(arena, b));
}

static bool are_same_read(Arena *arena, MlirOperation a, MlirOperation b) {
  bool same = op_operand_count(a) == op_operand_count(b) && same_attributes(arena, a, b);
  for (int i = 0; same && i < op_operand_count(a); i++)
    same = value_same(op_operand(a, i), op_operand(b, i));
  return same;
}

static bool is_commutative(MlirOperation op) {
  static const char *const names[] = {
      "arith.addi",     "arith.addf",     "arith.muli",  "arith.mulf",  "arith.andi",
      "arith.ori",      "arith.xori",     "arith.maxsi", "arith.maxui", "arith.minsi",
      "arith.maximumf", "arith.minimumf", "arith.minui"};
  for (int i = 0; i < COUNT_OF(names); i++)
    if (op_is(op, names[i]))
      return true;
  return false;
}

static const char *describe(const Search *s, MlirValue value) {
  MlirOperation op = value_definition(value);
  const char *type = type_text(s->arena, value_type(value));
  if (op_is(op, "arith.constant")) {
    Text text = {.arena = s->arena};
    mlirAttributePrint(op_attribute(op, "value"), text_append_piece, &text);
    return arena_printf(s->arena, "the constant %s", text_string(&text));
  }
  if (op_is(op, "loop.load") || op_is(value_owner(value), "te.intrinsic"))
    return arena_printf(s->arena, "a read of %s", type);
  return op.ptr ? arena_printf(s->arena, "'%s' of %s", op_name(op), type) : "an axis";
}

// NULL when the two are alike, whatever their operands.
static const char *difference(const Search *s, MlirValue wanted, MlirValue found) {
  MlirOperation model = value_definition(wanted), op = value_definition(found);
  bool alike = mlirTypeEqual(value_type(wanted), value_type(found)) &&
               op_is(op, model.ptr ? op_name(model) : "loop.load");
  if (alike &&
      (!model.ptr || (same_attributes(s->arena, model, op) &&
                      op_operand_count(model) == op_operand_count(op) && op_result_count(op) == 1)))
    return NULL;
  if (alike && !op_is(op, "arith.constant"))
    return arena_printf(s->arena, "the stage's '%s' has other attributes than the formula's",
                        op_name(op));
  return arena_printf(s->arena, "the stage has %s where the formula has %s", describe(s, found),
                      describe(s, wanted));
}

static bool match_pairs(Search *s, const Pair *pair);

static bool match_operands(Search *s, const Pair *pair, bool swapped) {
  MlirOperation model = value_definition(pair->wanted), op = value_definition(pair->found);
  const Pair *rest = pair->next;
  for (int i = model.ptr ? op_operand_count(model) - 1 : -1; i >= 0; i--) {
    Pair *first = ARENA_NEW(s->arena, Pair, 1);
    *first = (Pair){op_operand(model, i), op_operand(op, swapped ? 1 - i : i), rest};
    rest = first;
  }
  return match_pairs(s, rest);
}

static bool match_pair(Search *s, const Pair *pair) {
  MlirValue earlier = {map_get(&s->counterparts, pair->wanted.ptr)};
  if (value_same(earlier, pair->found))
    return match_pairs(s, pair->next);
  const char *problem = difference(s, pair->wanted, pair->found);
  MlirOperation model = value_definition(pair->wanted);
  if (!problem && !model.ptr && earlier.ptr &&
      !are_same_read(s->arena, value_definition(earlier), value_definition(pair->found)))
    problem = "the stage has two different reads where the formula uses one element twice";
  if (problem)
    return fail(s, REACHED_FORMULA, problem);
  value_map_put(s->arena, &s->counterparts, pair->wanted, pair->found);
  if (match_operands(s, pair, false) || (is_commutative(model) && match_operands(s, pair, true)))
    return true;
  value_map_put(s->arena, &s->counterparts, pair->wanted, earlier);
  return false;
}

static bool take_step(Search *s) {
  return (s->steps++ < MOST_STEPS && s->depth < DEEPEST_SEARCH) ||
         fail(s, INT32_MAX, "the intrinsic is too large, or has too many ways, to be matched");
}

static bool match_pairs(Search *s, const Pair *pair) {
  if (!take_step(s))
    return false;
  s->depth++;
  bool matched = pair ? match_pair(s, pair) : check_operands(s);
  s->depth--;
  return matched;
}

static bool match_formula(Search *s) {
  Binding binding = binding_new(s->indices, s->intrinsic, s->match->loops);
  const char *problem = bind_extents(s, &binding);
  if (problem)
    return fail(s, REACHED_EXTENTS, problem);
  return match_pairs(s, &(Pair){stage_term(s->intrinsic->op), stage_term(s->match->stage), NULL});
}

// Gives the loops of this axis's role, from the `next` on, to the axes from this one on.
static bool assign_loops(Search *s, int axis, int next) {
  int spatial = s->intrinsic->spatial_count, count = s->intrinsic->axes.count;
  if (axis == count)
    return match_formula(s);
  if (!take_step(s))
    return false;
  next = axis == spatial ? 0 : next;
  OpList loops = s->by_role[axis >= spatial];
  int axes_left = (axis < spatial ? spatial : count) - axis;
  s->match->loops[axis] = next < loops.count ? loops.items[next] : NO_OP;
  if (next < loops.count && assign_loops(s, axis + 1, next + 1))
    return true;
  s->match->loops[axis] = NO_OP;
  return loops.count - next < axes_left && assign_loops(s, axis + 1, next);
}

static const char *find_nest(Arena *arena, MlirOperation loop, Match *match) {
  OpList around = loops_around(arena, loop);
  for (int i = 0; i < around.count; i++)
    if (loop_kind(around.items[i]) == LOOP_VECTORIZED || loop_intrinsic(around.items[i]))
      return arena_printf(arena, "loop '%s' around it is %s", loop_name(around.items[i]),
                          loop_intrinsic(around.items[i]) ? "tensorized" : "vectorized");
  MlirOperation op = loop;
  while (op_is(op, "loop.for")) {
    if (loop_kind(op) != LOOP_SERIAL || (match->nest.count && loop_intrinsic(op)))
      return arena_printf(
          arena, "loop '%s' is %s, and tensorized loops must be serial", loop_name(op),
          loop_kind(op) == LOOP_SERIAL ? "tensorized" : loop_kind_name(loop_kind(op)));
    if (loop_prefetches(arena, op).count)
      return arena_printf(arena, "loop '%s' prefetches, which a tensorized loop cannot",
                          loop_name(op));
    VEC_PUSH(arena, &match->nest, op);
    loop = op;
    op = block_only_op(op_body(op));
  }
  match->stage = op;
  if (op_is(op, "loop.stage"))
    return NULL;
  return arena_printf(arena, "loop '%s' must hold one loop or one stage, and nothing else",
                      loop_name(loop));
}

static const char *reducer_text(Arena *arena, const char *reducer) {
  return reducer ? arena_printf(arena, "reduces by '%s'", reducer) : "does not reduce";
}

static const char *check_stage(Search *s) {
  MlirOperation stage = s->match->stage;
  if (op_operand_count(op_terminator(stage)) != 1)
    return arena_printf(s->arena, "stage '%s' has several results, and an intrinsic has one",
                        stage_name(stage));
  if (op_attribute(stage, "reducer").ptr != op_attribute(s->intrinsic->op, "reducer").ptr) {
    MlirAttribute reducer = op_attribute(stage, "reducer");
    const char *name = op_string(stage, "reducer");
    if (name && !mlirAttributeIsAString(reducer))
      name = arena_printf(s->arena, "@%s", name);
    return arena_printf(s->arena, "stage '%s' %s, but the intrinsic %s", stage_name(stage),
                        reducer_text(s->arena, name),
                        reducer_text(s->arena, s->intrinsic->reducer));
  }
  return operand_problem(s, 0, stage_output(stage));
}

static const char *sort_loops(Search *s) {
  int spatial = s->intrinsic->spatial_count;
  int axes[] = {spatial, s->intrinsic->axes.count - spatial};
  for (int i = 0; i < s->match->nest.count; i++) {
    MlirOperation loop = s->match->nest.items[i];
    if (loop_extent(loop) == 1)
      continue;
    LoopRole role = loop_role(s->indices, s->match->stage, loop);
    if (role == ROLE_NONE)
      return arena_printf(s->arena, "loop '%s' feeds no axis of stage '%s'", loop_name(loop),
                          stage_name(s->match->stage));
    bool reduced = role == ROLE_REDUCED;
    VEC_PUSH(s->arena, &s->by_role[reduced], loop);
    if (s->by_role[reduced].count > axes[reduced])
      return arena_printf(s->arena,
                          "loop '%s' is %s loop number %d, but the intrinsic has %d such "
                          "%s",
                          loop_name(loop), reduced ? "reduced" : "spatial",
                          s->by_role[reduced].count, axes[reduced],
                          axes[reduced] == 1 ? "axis" : "axes");
  }
  return NULL;
}

static const char *search(IndexContext *indices, const Intrinsic *intrinsic, MlirOperation loop,
                          bool may_cut, Match *match) {
  Arena *arena = indices->arena;
  *match = (Match){.loops = ARENA_NEW(arena, MlirOperation, intrinsic->axes.count),
                   .accesses = ARENA_NEW(arena, MlirOperation, intrinsic->operands.count)};
  Search s = {.arena = arena,
              .indices = indices,
              .intrinsic = intrinsic,
              .match = match,
              .may_cut = may_cut};
  const char *problem = find_nest(arena, loop, match);
  if (!problem)
    problem = check_stage(&s);
  if (!problem)
    problem = sort_loops(&s);
  match->accesses[0] = match->stage;
  return problem || assign_loops(&s, 0, 0) ? problem : s.problem;
}

const char *intrinsic_match(IndexContext *indices, const Intrinsic *intrinsic, MlirOperation loop,
                            Match *match) {
  return search(indices, intrinsic, loop, false, match)
             ? search(indices, intrinsic, loop, true, match)
             : NULL;
}

const char *tensorized_match(IndexContext *indices, MlirOperation module, MlirOperation loop,
                             Intrinsic *intrinsic, Match *match) {
  MlirOperation op = intrinsic_lookup(module, loop_intrinsic(loop));
  if (!op.ptr)
    return "the module has no such intrinsic";
  *intrinsic = intrinsic_of(indices->arena, op);
  return search(indices, intrinsic, loop, false, match);
}
