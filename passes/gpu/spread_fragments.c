// --gpu-spread-fragments gives each element of a `fragment` buffer to the lane that holds it, and
// with it the work on that element. The buffer shrinks to one lane's part.
//
//   %C = loop.alloc : memref<16x8xf32, "fragment">    %C = loop.alloc : memref<2x2xf32, "fragment">
//   loop.for %i < 16 {                                loop.for %lane < 32 bound to thread.x {
//     loop.for %j < 8 {                          ->     loop.for %i < 2 unrolled {
//       %x = loop.load %C[%i, %j]                         loop.for %j < 2 unrolled {
//       loop.store %x, %Y[%i, %j] }}                        %x = loop.load %C[%i, %j]
//                                                           loop.store %x, %Y[%i * 8 + ...] }}}
//
// A tensorized nest keeps its loops, for --loop-lower-intrinsics, under a condition that picks the
// lane's elements. Tiles that the intrinsic cannot compute get a copy of the nest, spread as above.
#include "dialects/loop/loop.h"
#include "dialects/te/fragment.h"
#include "passes/gpu/common.h"
#include "passes/loop/intrinsic_tags.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

enum { ROWS, COLUMNS, SIDES };

// The loops that walk the rows and the columns of the pieces, and a perfect nest that holds both.
typedef struct {
  MlirOperation root, walks[SIDES];
  IndexList whole; // of a tensorized nest: the conditions under which the intrinsic can run
} Nest;

typedef VEC(Nest) Nests;

static const char *const side_names[SIDES] = {"rows", "columns"};

static bool touches_fragment(MlirOperation op) {
  return op_touches_element(op) && buffer_is_fragment(accessed_buffer(op));
}

static MlirOperation alloc_of(MlirOperation access) {
  return value_definition(accessed_buffer(access));
}

static Index position_along(Builder *b, MlirOperation access, int side) {
  IndexList indices = access_of(b->indices, access).indices;
  return indices.items[indices.count - SIDES + side];
}

//===--- Checks ---===//

static bool refuse_fragment(MlirOperation alloc, MlirOperation at, const char *why) {
  const char *name = op_string(alloc, "name");
  return ir_error(op_location(at), "the fragment '%s' cannot be spread over a warp: %s",
                  name ? name : "", why);
}

static bool check_alloc(Arena *arena, MlirOperation alloc) {
  if (value_shape(op_result(alloc, 0)).rank < SIDES)
    return refuse_fragment(alloc, alloc, "it needs rows and columns");
  OpList users = value_users(arena, op_result(alloc, 0)), loops = loops_around(arena, alloc);
  for (int i = 0; i < users.count; i++)
    if (!op_touches_element(users.items[i]))
      return refuse_fragment(alloc, alloc, "only loads and stores may use it");
  bool is_in_block = false;
  for (int i = 0; i < loops.count; i++) {
    if (loop_kind(loops.items[i]) == LOOP_THREAD_X)
      return refuse_fragment(alloc, alloc,
                             arena_printf(arena,
                                          "its lanes need thread.x, to which loop '%s' is bound; "
                                          "bind warps to thread.y and thread.z",
                                          loop_name(loops.items[i])));
    is_in_block |= loop_kind_is_bound(loop_kind(loops.items[i]));
  }
  return is_in_block ||
         refuse_fragment(alloc, alloc,
                         "it lies in no bound loop; place its reader in the loop of a warp with "
                         "reverse_compute_at");
}

static bool check_loops_between(Arena *arena, MlirOperation alloc, MlirOperation access) {
  OpList loops = loops_around(arena, access);
  for (int i = loops_around(arena, alloc).count; i < loops.count; i++) {
    LoopKind kind = loop_kind(loops.items[i]);
    if (kind != LOOP_SERIAL && kind != LOOP_UNROLLED)
      return refuse_fragment(
          alloc, access,
          arena_printf(arena,
                       "loop '%s' is %s, and those that use a fragment are serial or unrolled",
                       loop_name(loops.items[i]), loop_kind_name(kind)));
  }
  return true;
}

// The one loop that moves the position within a piece, by single steps; or null.
static MlirOperation find_walk(Index position, MlirOperation alloc) {
  MlirOperation walk = NO_OP;
  for (int i = 0; i < position.count; i++) {
    Term term = position.terms[i];
    if (term.coefficient % FRAGMENT_SIDE == 0)
      continue;
    if (walk.ptr || term.coefficient != 1 || term.atom->kind != ATOM_VARIABLE)
      return NO_OP;
    walk = value_owner(term.atom->variable);
  }
  bool is_inside =
      op_is(walk, "loop.for") && op_ancestor_in(walk, mlirOperationGetBlock(alloc)).ptr;
  return is_inside && position.constant % FRAGMENT_SIDE == 0 ? walk : NO_OP;
}

// The last of the loops and conditions that each hold only the next. Null if it holds more of them.
static MlirOperation innermost_of(MlirOperation root) {
  MlirOperation last = NO_OP;
  for (MlirOperation op = root;
       op_is(op, "loop.for") || (op_is(op, "loop.if") && block_is_empty(op_block(op, 1)));
       op = block_only_op(op_body(op)))
    last = op;
  FOR_EACH_OP (op, op_body(last))
    if (mlirOperationGetNumRegions(op) || op_is(op, "loop.alloc"))
      return NO_OP;
  return last;
}

static bool check_independence(Builder *b, const Nest *nest, MlirOperation alloc) {
  MlirOperation innermost = innermost_of(nest->root);
  if (!innermost.ptr)
    return refuse_fragment(alloc, nest->root,
                           arena_printf(b->arena, "loop '%s' walks it, and must hold one stage",
                                        loop_name(nest->root)));
  FOR_EACH_OP (op, op_body(innermost))
    for (int side = 0; side < SIDES && op_is(op, "loop.store"); side++)
      if (!indices_use(access_of(b->indices, op).indices, loop_variable(nest->walks[side])))
        return refuse_fragment(alloc, op,
                               arena_printf(b->arena,
                                            "loop '%s' reduces over its %s; copy it to shared "
                                            "memory first",
                                            loop_name(nest->walks[side]), side_names[side]));
  return true;
}

static bool check_intrinsic(Arena *arena, const Nest *nest, MlirOperation alloc) {
  const char *name = loop_intrinsic(nest->root);
  MlirOperation op = intrinsic_lookup(op_enclosing(nest->root, "builtin.module"), name);
  Intrinsic intrinsic = op.ptr ? intrinsic_of(arena, op) : (Intrinsic){0};
  bool suits = op.ptr && intrinsic_takes_a_warp(&intrinsic);
  for (int side = 0; side < SIDES; side++)
    suits = suits && op_int(nest->walks[side], AXIS_TAG, -1) == side;
  return suits || refuse_fragment(alloc, nest->root,
                                  arena_printf(arena,
                                               "@%s must write it 'in \"" SCOPE_FRAGMENT
                                               "\"', by rows and then by columns",
                                               name));
}

static bool find_nest(Builder *b, MlirOperation access, Nest *nest) {
  MlirOperation alloc = alloc_of(access);
  if (!check_loops_between(b->arena, alloc, access))
    return false;
  for (int side = 0; side < SIDES; side++) {
    nest->walks[side] = find_walk(position_along(b, access, side), alloc);
    if (!nest->walks[side].ptr || (side && op_same(nest->walks[ROWS], nest->walks[side])))
      return refuse_fragment(alloc, access,
                             arena_printf(b->arena,
                                          "one loop must walk its %s, from a multiple of %d",
                                          side_names[side], FRAGMENT_SIDE));
  }
  nest->root = nest->walks[op_is_within(nest->walks[ROWS], nest->walks[COLUMNS])];
  OpList loops = loops_around(b->arena, access);
  for (int i = 0; i < loops.count; i++)
    if (loop_intrinsic(loops.items[i]))
      nest->root = loops.items[i];
  return (!loop_intrinsic(nest->root) || check_intrinsic(b->arena, nest, alloc)) &&
         check_independence(b, nest, alloc);
}

//===--- Tiles that an intrinsic can compute ---===//

// The conditions of the branches whose first region holds `op`, inside `outer`.
static IndexList conditions_around(Builder *b, MlirOperation op, MlirOperation outer) {
  IndexList all = {0};
  for (; !op_same(op_parent(op), outer); op = op_parent(op)) {
    MlirOperation branch = op_parent(op);
    if (!op_is(branch, "loop.if") || !op_ancestor_in(op, op_body(branch)).ptr)
      continue;
    IndexList guard = access_of(b->indices, branch).guard;
    for (int i = 0; i < guard.count; i++)
      VEC_PUSH(b->arena, &all, guard.items[i]);
  }
  return all;
}

static bool varies_within(Arena *arena, Index index, MlirBlock block) {
  AtomList variables = {0};
  index_variables(arena, index, &variables);
  for (int i = 0; i < variables.count; i++)
    if (op_ancestor_in(value_owner(variables.items[i]->variable), block).ptr)
      return true;
  return false;
}

static bool stops_at(Builder *b, MlirOperation access, int side, Index last) {
  Index wanted = index_sub(b->indices, last, position_along(b, access, side));
  return index_proves(b->indices, wanted,
                      conditions_around(b, access, op_parent(alloc_of(access))));
}

// Whether the condition only cuts off the fragment's last rows or columns, which nothing uses.
static bool is_edge(Builder *b, MlirOperation store, Index condition) {
  MlirValue fragment = accessed_buffer(store);
  OpList users = value_users(b->arena, fragment);
  for (int side = 0; side < SIDES; side++) {
    Index last = index_add(b->indices, condition, position_along(b, store, side));
    bool is_unused = !varies_within(b->arena, last, mlirOperationGetBlock(alloc_of(store)));
    for (int i = 0; is_unused && i < users.count; i++)
      is_unused = stops_at(b, users.items[i], side, last);
    if (is_unused)
      return true;
  }
  return false;
}

// A condition, free of the nest's loops, under which this one holds all over the tile.
static void require_everywhere(Builder *b, Nest *nest, Index condition) {
  Index least = index_constant(condition.constant);
  for (int i = 0; i < condition.count; i++) {
    Term term = condition.terms[i];
    Index value = index_of_atom(b->indices, term.atom);
    if (index_uses(value, loop_variable(nest->root)) ||
        varies_within(b->arena, value, op_body(nest->root)))
      value = index_constant(term.coefficient > 0 ? atom_range(term.atom).low
                                                  : atom_range(term.atom).high);
    least = index_scale_add(b->indices, value, term.coefficient, least);
  }
  conditions_add(b->indices, &nest->whole, least);
}

// A tile that sticks out of the matrix is computed whole if it lies within the buffers: each sum
// depends on one row and one column alone, so what stands beyond the edge does no harm.
static void find_whole_tiles(Builder *b, Nest *nest) {
  MlirOperation store = NO_OP;
  bool may_stick_out = true;
  FOR_EACH_OP (op, op_body(innermost_of(nest->root))) {
    if (!op_touches_element(op))
      continue;
    store = op_is(op, "loop.store") ? op : store;
    may_stick_out &= access_stays_in_bounds(b->indices, op);
    IndexList guard = access_of(b->indices, op).guard;
    for (int i = 0; i < guard.count; i++)
      require_everywhere(b, nest, guard.items[i]);
  }
  IndexList limits = store.ptr ? conditions_around(b, store, nest->root) : (IndexList){0};
  for (int i = 0; i < limits.count; i++)
    if (!may_stick_out || !touches_fragment(store) || !is_edge(b, store, limits.items[i]))
      require_everywhere(b, nest, limits.items[i]);
}

static bool find_nests(Builder *b, OpList accesses, Nests *nests) {
  for (int i = 0; i < accesses.count; i++) {
    Nest nest = {0}, *last = nests->count ? &nests->items[nests->count - 1] : NULL;
    if (!find_nest(b, accesses.items[i], &nest))
      return false;
    if (last && op_is_within(accesses.items[i], last->root)) {
      if (!op_same(nest.walks[ROWS], last->walks[ROWS]) ||
          !op_same(nest.walks[COLUMNS], last->walks[COLUMNS]))
        return refuse_fragment(alloc_of(accesses.items[i]), accesses.items[i],
                               "one stage needs elements that different lanes hold");
      continue;
    }
    if (loop_intrinsic(nest.root))
      find_whole_tiles(b, &nest);
    VEC_PUSH(b->arena, nests, nest);
  }
  return true;
}

//===--- Rewriting ---===//

// Registers have no addresses, so the loops that choose among the lane's elements are unrolled.
static void index_by_lane(Builder *b, MlirOperation op, const Nest *nest) {
  IndexContext *context = b->indices;
  Access access = access_of(context, op);
  Index *at = &access.indices.items[access.indices.count - SIDES];
  at[ROWS] = index_floordiv(context, at[ROWS], FRAGMENT_SIDE);
  at[COLUMNS] = index_scale_add(context, index_floordiv(context, at[COLUMNS], FRAGMENT_SIDE),
                                FRAGMENT_RUN, index_mod(context, at[COLUMNS], FRAGMENT_RUN));
  access_set(context, op, access);
  OpList loops = loops_around(b->arena, nest->root);
  for (int i = loops_around(b->arena, alloc_of(op)).count; i < loops.count; i++)
    if (indices_use(access.indices, loop_variable(loops.items[i])))
      loop_set_kind(loops.items[i], LOOP_UNROLLED);
}

static void shrink_to_lane(MlirValue fragment) {
  Shape shape = value_shape(fragment);
  int64_t *sides = &shape.dims[shape.rank - SIDES];
  sides[ROWS] = ceil_div(sides[ROWS], FRAGMENT_SIDE);
  sides[COLUMNS] = ceil_div(sides[COLUMNS], FRAGMENT_SIDE) * FRAGMENT_RUN;
  mlirValueSetType(fragment, buffer_type(shape, element_of(value_type(fragment)), SCOPE_FRAGMENT));
}

// The lane's row in a piece, or the first of its columns.
static Index lane_start(IndexContext *context, Index lane, int side) {
  int64_t lanes_in_a_row = FRAGMENT_SIDE / FRAGMENT_RUN;
  return side == ROWS
             ? index_floordiv(context, lane, lanes_in_a_row)
             : index_scale(context, index_mod(context, lane, lanes_in_a_row), FRAGMENT_RUN);
}

// Leaves the old loop empty, for the caller to erase when no index names its variable any more.
static void walk_own_elements(const Builder *builder, MlirOperation walk, Index lane, int side) {
  Builder b = builder_before(builder, walk);
  int64_t extent = loop_extent(walk);
  Index piece = loop_enter(&b, loop_name(walk), ceil_div(extent, FRAGMENT_SIDE), LOOP_UNROLLED);
  MlirOperation spread = mlirBlockGetParentOperation(b.block);
  Index at = index_scale_add(b.indices, piece, FRAGMENT_SIDE, lane_start(b.indices, lane, side));
  if (side == COLUMNS)
    at = index_add(b.indices, at, loop_enter(&b, "neighbour", FRAGMENT_RUN, LOOP_UNROLLED));
  if (extent % FRAGMENT_SIDE) {
    Index exists = index_below(b.indices, at, extent);
    b = builder_at_end(&b, op_body(loop_if(&b, (IndexList){&exists, 1, 1})));
  }
  ir_move_all(&b, op_body(walk));
  Substitution variable = {0};
  substitution_set(b.indices, &variable, loop_variable(walk), at);
  op_substitute(&b, spread, &variable);
}

static void spread(const Builder *b, const Nest *nest, Index lane, OpList *emptied) {
  for (int side = 0; side < SIDES; side++) {
    walk_own_elements(b, nest->walks[side], lane, side);
    VEC_PUSH(b->arena, emptied, nest->walks[side]);
  }
}

// The reduced loops go outside, so that a lane's sums share each step's operands.
static void spread_copy(Builder *b, const Nest *nest, Index lane, OpList *emptied) {
  Nest copy = {.root = ir_clone(b, nest->root, NULL)};
  Substitution steps = {0};
  OpList reduced = {0};
  loop_set_intrinsic(copy.root, NULL);
  op_set_attribute(copy.root, RESET_TAG, NO_ATTRIBUTE);
  OpList ops = op_collect(b->arena, op_parent(copy.root), NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    int64_t axis = op_is(op, "loop.for") ? op_int(op, AXIS_TAG, -1) : -1;
    if (axis >= SIDES) {
      substitution_set(b->indices, &steps, loop_variable(op),
                       loop_enter(b, loop_name(op), loop_extent(op), LOOP_SERIAL));
      VEC_PUSH(b->arena, &reduced, op);
    } else if (axis >= 0) {
      copy.walks[axis] = op;
    }
    op_set_attribute(op, OPERANDS_TAG, NO_ATTRIBUTE);
  }
  ir_move(b, copy.root);
  op_substitute(b, copy.root, &steps);
  for (int i = 0; i < reduced.count; i++) {
    Builder outside = builder_before(b, reduced.items[i]);
    ir_move_all(&outside, op_body(reduced.items[i]));
    VEC_PUSH(b->arena, emptied, reduced.items[i]);
  }
  spread(b, &copy, lane, emptied);
}

static void keep_to_own_elements(const Builder *builder, const Nest *nest, Index lane) {
  IndexContext *context = builder->indices;
  IndexList owns = {0};
  for (int side = 0; side < SIDES; side++) {
    Index step = index_of_value(context, loop_variable(nest->walks[side]));
    Index past = index_sub(context, index_mod(context, step, FRAGMENT_SIDE),
                           lane_start(context, lane, side));
    VEC_PUSH(builder->arena, &owns, past);
    VEC_PUSH(builder->arena, &owns, index_below(context, past, side == ROWS ? 1 : FRAGMENT_RUN));
  }
  MlirBlock body = op_body(innermost_of(nest->root));
  Builder b = builder_at_start(builder, body);
  MlirOperation branch = loop_if(&b, owns);
  b = builder_at_end(&b, op_body(branch));
  while (op_next(branch).ptr)
    ir_move(&b, op_next(branch));
}

static void rewrite(const Builder *builder, const Nest *nest, OpList *emptied) {
  Builder b = builder_before(builder, nest->root);
  Index lane = loop_enter(&b, "lane", FRAGMENT_LANES, LOOP_THREAD_X);
  if (!loop_intrinsic(nest->root)) {
    ir_move(&b, nest->root);
    spread(&b, nest, lane, emptied);
    return;
  }
  if (nest->whole.count) {
    MlirOperation branch = loop_if(&b, nest->whole);
    b = builder_at_end(&b, op_block(branch, 1));
    spread_copy(&b, nest, lane, emptied);
    b = builder_at_end(&b, op_body(branch));
  }
  ir_move(&b, nest->root);
  keep_to_own_elements(&b, nest, lane);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList ops = op_collect(b->arena, function, NULL), accesses = {0}, emptied = {0};
  ValueList fragments = {0};
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_is(op, "loop.alloc") && buffer_is_fragment(op_result(op, 0)) &&
        !op_enclosing(op, "loop.grid").ptr) {
      if (!check_alloc(b->arena, op))
        return false;
      VEC_PUSH(b->arena, &fragments, op_result(op, 0));
    } else if (op_touches_element(op) && value_position(fragments, accessed_buffer(op)) >= 0) {
      VEC_PUSH(b->arena, &accesses, op);
    }
  }
  Nests nests = {0};
  if (!find_nests(b, accesses, &nests))
    return false;
  for (int i = 0, nest = 0; i < accesses.count; i++) {
    nest += !op_is_within(accesses.items[i], nests.items[nest].root);
    index_by_lane(b, accesses.items[i], &nests.items[nest]);
  }
  for (int i = 0; i < fragments.count; i++)
    shrink_to_lane(fragments.items[i]);
  for (int i = 0; i < nests.count; i++)
    rewrite(b, &nests.items[i], &emptied);
  for (int i = 0; i < emptied.count; i++)
    mlirOperationDestroy(emptied.items[i]);
  return true;
}

static bool run(PassRun *run) {
  return !module_is_for_gpu(run->module) || pass_each_function(run, visit, NULL);
}

const PassDef spread_fragments_pass = {
    .name = "gpu-spread-fragments",
    .summary = "Gives each element of a `fragment` buffer, and the work on it, to the lane of a "
               "warp that holds it.",
    .run = run,
};
