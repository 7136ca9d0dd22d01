// --loop-specialize unrolls the marked loops and takes conditions out of them.
//
// Where a condition inside an unrolled or vectorized loop depends on a loop further out, that
// loop's body is compiled once for the iterations in which the condition always holds, and once for
// each of the few in which it does not. Tails and borders then run without tests, and a vector that
// sticks out becomes a shorter one.
//
//   loop.for %io < 13 {                       loop.for %io < 13 {
//     loop.for %ii < 8 vectorized {      ->     loop.if %io < 12 { loop.for %ii < 8 vectorized }
//       loop.if %io * 8 + %ii < 100 }}          else { loop.for %ii < 4 vectorized }}
//
// In a grid, threads that part ways would run the versions in turn, so none is made on a thread's
// id. A condition on ids earns a version only where that is free of it in most iterations or
// blocks.
#include "dialects/loop/gpu.h"
#include "ir/arith.h"
#include "passes/gpu/convergence.h"
#include "passes/passes.h"
#include "support/input_limits.h"
#include "support/integer.h"

enum {
  MOST_PEELED_ITERATIONS = 4,
  // Past this many ops in a kernel, conditions are left to be tested at run time.
  VERSIONING_BUDGET = 40000,
  // A few copies of a body this large, each with its own versions, would use that up.
  LARGE_BODY = VERSIONING_BUDGET / 16,
};

// The kernel is rebuilt in front of the old ops, which are then erased.
typedef struct {
  Substitution variables;    // old index value -> its value in the new ops
  Map values;                // old -> new
  Map hot_conditions;        // old loop -> IndexList
  MlirOperation last_branch; // the latest that emit_if has finished
  MlirOperation grid;        // the new one that is being filled, or null
  bool blocks_are_sorted;    // the ops being emitted are in a version for some of its blocks
  int64_t emitted;
} Rebuild;

static void emit_block(Rebuild *r, Builder *b, MlirBlock block);

static bool is_expanded(MlirOperation op) {
  return op_is(op, "loop.for") &&
         (loop_kind(op) == LOOP_UNROLLED || loop_kind(op) == LOOP_VECTORIZED);
}

// Whether a test of the condition would run once for each copy or lane of the loops inside `end`.
static bool is_hot(MlirOperation op, Index condition, MlirOperation end) {
  // The choice between an intrinsic and the loops for its leftovers.
  if (op_is(op, "loop.if") && op_is(block_only_op(op_body(op)), "loop.invoke"))
    return true;
  for (MlirOperation around = op_parent(op); !op_same(around, end); around = op_parent(around))
    if (is_expanded(around) &&
        (op_is(op, "loop.load") || index_uses(condition, loop_variable(around))))
      return true;
  return false;
}

static IndexList hot_conditions(Rebuild *r, Builder *b, MlirOperation loop) {
  IndexList *conditions = map_get(&r->hot_conditions, loop.ptr);
  if (conditions)
    return *conditions;
  conditions = ARENA_NEW(b->arena, IndexList, 1);
  OpList ops = op_collect(b->arena, loop, NULL);
  for (int i = 0; i < ops.count; i++) {
    if (!op_def(ops.items[i]) || !op_attribute(ops.items[i], "guard").ptr)
      continue;
    IndexList guard = access_of(b->indices, ops.items[i]).guard;
    for (int k = 0; k < guard.count; k++)
      if (is_hot(ops.items[i], guard.items[k], op_parent(loop)))
        conditions_add(b->indices, conditions, guard.items[k]);
  }
  map_put(b->arena, &r->hot_conditions, loop.ptr, conditions);
  return *conditions;
}

// The cases `atom < at` and `atom >= at`.
typedef struct {
  Atom *atom;
  int64_t at;
} Cut;

static bool is_known_here(Builder *b, Atom *atom, MlirOperation old_loop) {
  AtomList variables = {0};
  index_variables(b->arena, index_of_atom(b->indices, atom), &variables);
  for (int i = 0; i < variables.count; i++)
    if (op_is_within(value_owner(variables.items[i]->variable), old_loop))
      return false;
  return true;
}

// The ops within `op` once its loops are unrolled, up to MOST_UNROLLED_OPS.
static int64_t unrolled_size(MlirOperation op) {
  int64_t size = 1;
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
    FOR_EACH_OP (inner, op_block(op, i))
      size = min_i64(size + unrolled_size(inner), MOST_UNROLLED_OPS);
  bool unrolls = op_is(op, "loop.for") && loop_kind(op) == LOOP_UNROLLED;
  return min_i64(size * (unrolls ? min_i64(loop_extent(op), MOST_UNROLLED_OPS) : 1),
                 MOST_UNROLLED_OPS);
}

// Whether to leave an atom to the inner loop that knows it, rather than to peel `old_loop`.
static bool is_cut_further_in(Builder *b, Atom *atom, MlirOperation old_loop) {
  AtomList variables = {0};
  index_variables(b->arena, index_of_atom(b->indices, atom), &variables);
  for (int i = 0; i < variables.count; i++) {
    MlirOperation owner = value_owner(variables.items[i]->variable);
    if (op_is_within(owner, old_loop) && is_expanded(owner))
      return false;
  }
  return unrolled_size(old_loop) > LARGE_BODY;
}

static Cut cut_within(Atom *atom, int64_t at) {
  Range range = atom_range(atom);
  return (Cut){at > range.low && at <= range.high ? atom : NULL, at};
}

static Cut peel_first(Atom *atom) {
  Range range = atom_range(atom);
  return range.high - range.low < MOST_PEELED_ITERATIONS ? cut_within(atom, range.low + 1)
                                                         : (Cut){0};
}

// Where the condition starts or stops holding for all values of everything else, or for none.
static Cut cut_for_term(Builder *b, Index condition, Term term) {
  Range rest = index_range(index_without(b->indices, condition, term.atom));
  if (rest.low <= -INDEX_UNBOUNDED || rest.high >= INDEX_UNBOUNDED)
    return (Cut){0};
  int64_t bounds[] = {rest.low, rest.high}, step = term.coefficient;
  for (int i = 0; i < COUNT_OF(bounds); i++) {
    Cut cut = cut_within(term.atom,
                         step > 0 ? ceil_div(-bounds[i], step) : floor_div(bounds[i], -step) + 1);
    if (cut.atom)
      return cut;
  }
  return peel_first(term.atom);
}

// How many of the grid's ids on the axes [first, end) the index uses.
static int count_ids(const Rebuild *r, Index index, GridAxis first, GridAxis end) {
  int count = 0;
  for (GridAxis axis = first; r->grid.ptr && axis < end; axis++)
    count += index_uses(index, op_argument(r->grid, (int)axis));
  return count;
}

// The values of the term's atom for which the condition always holds, if they are at least `share`
// quarters of all; otherwise an empty range.
static Range usual_values(Builder *b, Index condition, Term term, int64_t share) {
  Range all = atom_range(term.atom), usual = all, none = {1, 0};
  int64_t rest = index_range(index_without(b->indices, condition, term.atom)).low;
  if (rest <= -INDEX_UNBOUNDED || all.low <= -INDEX_UNBOUNDED || all.high >= INDEX_UNBOUNDED)
    return none;
  if (term.coefficient > 0)
    usual.low = max_i64(all.low, ceil_div(-rest, term.coefficient));
  else
    usual.high = min_i64(all.high, floor_div(rest, -term.coefficient));
  return usual.high - usual.low + 1 >= ceil_div((all.high - all.low + 1) * share, 4) ? usual : none;
}

static Cut cut_in_grid(Builder *b, Index condition, Term term) {
  Range usual = usual_values(b, condition, term, 3);
  if (usual.low > usual.high || index_diverges(b->arena, index_of_atom(b->indices, term.atom)))
    return (Cut){0};
  return cut_within(term.atom, term.coefficient > 0 ? usual.low : usual.high + 1);
}

static Cut find_cut(Rebuild *r, Builder *b, MlirOperation loop, Atom *variable) {
  IndexList conditions = indices_substitute(b->indices, hot_conditions(r, b, loop), &r->variables);
  for (int i = 0; i < conditions.count && r->emitted < VERSIONING_BUDGET; i++) {
    Index condition = conditions.items[i];
    Range range = index_range(condition);
    for (int t = 0; range.low < 0 && range.high >= 0 && t < condition.count; t++) {
      Term term = condition.terms[t];
      if (!atom_uses(term.atom, variable->variable))
        continue;
      bool is_known = is_known_here(b, term.atom, loop);
      if (!is_known && is_cut_further_in(b, term.atom, loop))
        continue;
      Cut cut = is_known ? cut_for_term(b, condition, term) : peel_first(variable);
      if (r->grid.ptr &&
          (index_diverges(b->arena, condition) || count_ids(r, condition, 0, GRID_AXES)))
        cut = is_known ? cut_in_grid(b, condition, term) : (Cut){0};
      if (cut.atom)
        return cut;
    }
  }
  return (Cut){0};
}

static bool erase_if_empty(MlirOperation op) {
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
    if (!block_is_empty(op_block(op, i)))
      return false;
  mlirOperationDestroy(op);
  return true;
}

static void emit_versions(Rebuild *r, Builder *b, MlirOperation loop, Atom *variable) {
  Range range = atom_range(variable);
  substitution_set(b->indices, &r->variables, loop_variable(loop),
                   range.low == range.high ? index_constant(range.low)
                                           : index_of_atom(b->indices, variable));
  Cut cut = find_cut(r, b, loop, variable);
  if (!cut.atom) {
    emit_block(r, b, op_body(loop));
    return;
  }
  Index below = index_below(b->indices, index_of_atom(b->indices, cut.atom), cut.at);
  MlirOperation branch = loop_if(b, (IndexList){&below, 1, 1});
  Range known = cut.atom->known;
  Range cases[] = {{known.low, cut.at - 1}, {cut.at, known.high}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    cut.atom->known = cases[i];
    Builder inside = builder_at_end(b, op_block(branch, i));
    emit_versions(r, &inside, loop, variable);
  }
  cut.atom->known = known;
  erase_if_empty(branch);
}

// How many of a vectorized loop's first lanes its one condition lets through.
static int64_t live_lanes(Rebuild *r, Builder *b, MlirOperation loop) {
  int64_t lanes = loop_extent(loop);
  MlirOperation branch = block_only_op(op_body(loop));
  if (!op_is(branch, "loop.if") || !block_is_empty(op_block(branch, 1)))
    return lanes;
  const Atom *lane = index_of_value(b->indices, loop_variable(loop)).terms[0].atom;
  IndexList guard =
      indices_substitute(b->indices, access_of(b->indices, branch).guard, &r->variables);
  for (int i = 0; i < guard.count; i++) {
    int64_t step = index_coefficient(guard.items[i], lane);
    Range rest = index_range(index_without(b->indices, guard.items[i], lane));
    if (step < 0 && rest.high < INDEX_UNBOUNDED)
      lanes = min_i64(lanes, floor_div(rest.high, -step) + 1);
  }
  return lanes;
}

// The iterations [first, end) of a loop in a grid. Its versions follow each other as loops of their
// own, so that no barrier comes under a condition.
static void emit_iterations(Rebuild *r, Builder *b, MlirOperation loop, int64_t first,
                            int64_t end) {
  if (end - first == 1) {
    substitution_set(b->indices, &r->variables, loop_variable(loop), index_constant(first));
    emit_block(r, b, op_body(loop));
    return;
  }
  Builder inside = *b;
  Index variable = loop_enter(&inside, loop_name(loop), end - first, LOOP_SERIAL);
  MlirOperation copy = mlirBlockGetParentOperation(inside.block);
  substitution_set(b->indices, &r->variables, loop_variable(loop),
                   index_offset(b->indices, variable, first));
  Cut cut = find_cut(r, b, loop, variable.terms[0].atom);
  if (cut.atom != variable.terms[0].atom) {
    emit_block(r, &inside, op_body(loop));
    erase_if_empty(copy);
    return;
  }
  mlirOperationDestroy(copy);
  emit_iterations(r, b, loop, first, first + cut.at);
  emit_iterations(r, b, loop, first + cut.at, end);
}

static void emit_loop(Rebuild *r, Builder *b, MlirOperation loop) {
  LoopKind kind = loop_kind(loop);
  int64_t extent = kind == LOOP_VECTORIZED ? live_lanes(r, b, loop) : loop_extent(loop);
  if (kind == LOOP_UNROLLED || extent <= 1) {
    for (int64_t i = 0; i < extent && r->emitted++ <= MOST_UNROLLED_OPS; i++) {
      substitution_set(b->indices, &r->variables, loop_variable(loop), index_constant(i));
      emit_block(r, b, op_body(loop));
    }
  } else if (r->grid.ptr && kind == LOOP_SERIAL) {
    emit_iterations(r, b, loop, 0, extent);
  } else {
    Builder inside = *b;
    Index variable = loop_enter(&inside, loop_name(loop), extent, kind);
    // Each version of a host's loop would be a kernel of its own.
    if (kind == LOOP_VECTORIZED || op_collect(b->arena, loop, "loop.grid").count) {
      substitution_set(b->indices, &r->variables, loop_variable(loop), variable);
      emit_block(r, &inside, op_body(loop));
    } else {
      emit_versions(r, &inside, loop, variable.terms[0].atom);
    }
    erase_if_empty(mlirBlockGetParentOperation(inside.block));
  }
  substitution_clear(b->indices, &r->variables, loop_variable(loop));
}

// Whether tests inside the loop would be repeated, or would make masks of its vectors.
static bool gains_from_version(Builder *b, MlirOperation loop) {
  OpList loops = op_collect(b->arena, loop, "loop.for");
  for (MlirOperation at = loop; !op_is(at, "loop.grid"); at = op_parent(at))
    if (op_is(at, "loop.for"))
      VEC_PUSH(b->arena, &loops, at);
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) != LOOP_UNROLLED && loop_extent(loops.items[i]) > 1)
      return true;
  return false;
}

typedef struct {
  Atom *atom;
  Range known; // before it was narrowed
} Narrowing;

typedef VEC(Narrowing) NarrowingList;

// Narrows the ids of blocks to those that no tail or border of the loop reaches, if most are such
// and no test of an id is then left.
static NarrowingList narrow_to_interior(Rebuild *r, Builder *b, MlirOperation loop) {
  IndexList conditions = indices_substitute(b->indices, hot_conditions(r, b, loop), &r->variables);
  NarrowingList narrowings = {0};
  for (int i = 0; i < conditions.count; i++)
    for (int t = 0; t < conditions.items[i].count && index_range(conditions.items[i]).low < 0;
         t++) {
      Term term = conditions.items[i].terms[t];
      Index atom = index_of_atom(b->indices, term.atom);
      AtomList variables = {0};
      index_variables(b->arena, atom, &variables);
      Range usual = usual_values(b, conditions.items[i], term, 2);
      if (count_ids(r, atom, 0, GRID_THREAD_X) < variables.count || usual.low > usual.high)
        continue;
      VEC_PUSH(b->arena, &narrowings, (Narrowing){term.atom, term.atom->known});
      term.atom->known = usual;
    }
  bool is_clear = true;
  for (int i = 0; i < conditions.count; i++)
    is_clear &= index_range(conditions.items[i]).low >= 0 ||
                !count_ids(r, conditions.items[i], 0, GRID_AXES);
  for (; !is_clear && narrowings.count; narrowings.count--) {
    Narrowing last = narrowings.items[narrowings.count - 1];
    last.atom->known = last.known;
  }
  return narrowings;
}

// Compiles a nest without barriers once for the blocks of the interior, and once for all others.
static void emit_loop_for_blocks(Rebuild *r, Builder *b, MlirOperation loop) {
  NarrowingList narrowings = narrow_to_interior(r, b, loop);
  if (!narrowings.count) {
    emit_loop(r, b, loop);
    return;
  }
  MlirOperation branch = loop_if(b, (IndexList){0});
  Builder interior = builder_at_end(b, op_block(branch, 0));
  Builder edge = builder_at_end(b, op_block(branch, 1));
  r->blocks_are_sorted = true;
  emit_loop(r, &interior, loop);
  IndexList bounds = {0};
  for (int i = narrowings.count - 1; i >= 0; i--) {
    Atom *atom = narrowings.items[i].atom;
    Index value = index_of_atom(b->indices, atom);
    VEC_PUSH(b->arena, &bounds, index_at_least(b->indices, value, atom->known.low));
    VEC_PUSH(b->arena, &bounds, index_below(b->indices, value, atom->known.high + 1));
    atom->known = narrowings.items[i].known;
  }
  access_set(b->indices, branch, (Access){.guard = bounds});
  emit_loop(r, &edge, loop);
  r->blocks_are_sorted = false;
  erase_if_empty(branch);
}

static void emit_grid(Rebuild *r, Builder *b, MlirOperation old) {
  r->grid = loop_grid(b, op_extents(b->arena, old).items);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(old); i++) {
    MlirNamedAttribute named = mlirOperationGetAttribute(old, i);
    mlirOperationSetAttributeByName(r->grid, mlirIdentifierStr(named.name), named.attribute);
  }
  if (!grid_is_lockstep(old))
    grid_end_lockstep(r->grid);
  for (int axis = 0; axis < GRID_AXES; axis++)
    substitution_set(b->indices, &r->variables, op_argument(old, axis),
                     index_of_value(b->indices, op_argument(r->grid, axis)));
  Builder inside = builder_at_end(b, op_body(r->grid));
  emit_block(r, &inside, op_body(old));
  r->grid = NO_OP;
}

// The op just before the builder's place, if it is a branch on the same conditions; or null.
static MlirOperation same_branch_before(const Rebuild *r, Builder *b, IndexList conditions) {
  MlirOperation last = r->last_branch;
  if (!last.ptr || mlirOperationGetBlock(last).ptr != b->block.ptr ||
      mlirOperationGetNextInBlock(last).ptr != b->before.ptr)
    return NO_OP;
  IndexList guard = access_of(b->indices, last).guard;
  bool is_same = guard.count == conditions.count;
  for (int i = 0; is_same && i < guard.count; i++)
    is_same = index_equal(guard.items[i], conditions.items[i]);
  return is_same ? last : NO_OP;
}

// Neighbours share one test, so that a tile's sums need not survive a branch.
static void emit_if(Rebuild *r, Builder *b, MlirOperation old) {
  IndexList all = indices_substitute(b->indices, access_of(b->indices, old).guard, &r->variables);
  IndexList open = {0};
  for (int i = 0; i < all.count; i++)
    conditions_add(b->indices, &open, all.items[i]);
  if (!open.count || conditions_impossible(open)) {
    emit_block(r, b, op_block(old, open.count ? 1 : 0));
    return;
  }
  MlirOperation branch = same_branch_before(r, b, open);
  if (!branch.ptr)
    branch = loop_if(b, open);
  for (int i = 0; i < 2; i++) {
    Builder inside = builder_at_end(b, op_block(branch, i));
    emit_block(r, &inside, op_block(old, i));
  }
  r->last_branch = erase_if_empty(branch) ? NO_OP : branch;
}

static void emit_leaf(Rebuild *r, Builder *b, MlirOperation op) {
  r->emitted++;
  if (op_is(op, "affine.apply") && op_is_scalar_arithmetic(op)) {
    Index old = index_of_value(b->indices, op_result(op, 0));
    value_map_put(b->arena, &r->values, op_result(op, 0),
                  ir_index_value(b, index_substitute(b->indices, old, &r->variables)));
    return;
  }
  if (op_is(op, "loop.load") && read_fallback(op).ptr &&
      conditions_impossible(
          indices_substitute(b->indices, access_of(b->indices, op).guard, &r->variables))) {
    value_map_put(b->arena, &r->values, op_result(op, 0),
                  value_map_get(&r->values, read_fallback(op)));
    return;
  }
  MlirOperation copy = ir_clone(b, op, &r->values);
  op_substitute(b, copy, &r->variables);
  for (int i = 0; i < op_result_count(op); i++)
    if (mlirTypeIsAIndex(value_type(op_result(op, i))))
      substitution_set(b->indices, &r->variables, op_result(op, i),
                       index_of_value(b->indices, op_result(copy, i)));
}

static void emit_op(Rebuild *r, Builder *b, MlirOperation op) {
  b->location = op_location(op);
  if (op_is(op, "loop.grid"))
    emit_grid(r, b, op);
  else if (op_is(op, "loop.for") && r->grid.ptr && !r->blocks_are_sorted &&
           r->emitted < VERSIONING_BUDGET && !op_needs_convergence(op) && gains_from_version(b, op))
    emit_loop_for_blocks(r, b, op);
  else if (op_is(op, "loop.for"))
    emit_loop(r, b, op);
  else if (op_is(op, "loop.if"))
    emit_if(r, b, op);
  else
    emit_leaf(r, b, op);
}

static void emit_block(Rebuild *r, Builder *b, MlirBlock block) {
  FOR_EACH_OP (op, block)
    emit_op(r, b, op);
}

static bool visit(Builder *builder, MlirOperation function, void *data) {
  (void)data;
  if (op_collect(builder->arena, function, "loop.stage").count ||
      op_collect(builder->arena, function, "loop.scan").count)
    return op_error(function, "still has stages; run --loop-lower-stages first");
  if (!op_collect(builder->arena, function, "loop.for").count)
    return true;
  OpList old = {0};
  FOR_EACH_OP (op, op_body(function))
    VEC_PUSH(builder->arena, &old, op);
  Rebuild r = {0};
  Builder b = builder_at_start(builder, op_body(function));
  for (int i = 0; i < old.count; i++)
    emit_op(&r, &b, old.items[i]);
  for (int i = old.count - 1; i >= 0; i--)
    mlirOperationDestroy(old.items[i]);
  op_erase_dead_code(function);
  return r.emitted <= MOST_UNROLLED_OPS ||
         op_error(function, "unrolls to more than %d ops; unroll fewer loops", MOST_UNROLLED_OPS);
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef specialize_pass = {
    .name = "loop-specialize",
    .summary = "Unrolls the marked loops, and compiles tails and borders apart from the interior.",
    .run = run,
};
