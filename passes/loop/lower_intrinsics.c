// --loop-lower-intrinsics puts each intrinsic in the place of the loops that are marked for it.
//
// A full tile runs the intrinsic. A tile that a tail or a border cuts runs it with smaller
// parameters where their ranges allow, and otherwise keeps its loops.
//
//   loop.for %ii < 128 tensorized @add {          loop.if %io * 128 + 127 < 131 {
//     loop.if %io * 128 + %ii < 131 {       ->      loop.invoke @add(%C[%io * 128], ...)
//       ... loop.store %x, %C[%io * 128 + %ii] }} } else { loop.for %ii < 128 {...} }
#include "codegen/codegen.h"
#include "dialects/loop/gpu.h"
#include "dialects/te/fragment.h"
#include "ir/arith.h"
#include "passes/loop/index_code.h"
#include "passes/loop/intrinsic_tags.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/intrinsics/binding.h"
#include "target/portable.h"

#include <inttypes.h>
#include <string.h>

// A tile of accumulators stays in registers only while every index into it is a constant, so the
// loops that compute leftovers are unrolled over up to this many elements.
enum { MOST_UNROLLED_LEFTOVERS = 32 };

typedef struct {
  Intrinsic intrinsic;
  MlirOperation marked;
  bool resets;
  int axis_count, operand_count; // a reset has only the spatial axes and the output
  MlirOperation *loops;          // for each axis; may be null
  MlirOperation *accesses;       // for each operand: the store, and then loads
  Substitution single_steps;     // sets the loops that belong to no axis to zero
  IndexList limits;              // the conditions without which a point is skipped
  IndexList guards;              // those without which a load gives its fallback
  Binding binding;
} Tile;

// The steps [first, end) of each axis.
typedef struct {
  Index *first, *end;
  IndexList conditions; // under which the intrinsic can compute it
} Box;

static const char unrecognised[] =
    "its loops were changed, or held no stage when stages were lowered";

static void append(Arena *arena, IndexList *list, IndexList more) {
  for (int i = 0; i < more.count; i++)
    VEC_PUSH(arena, list, more.items[i]);
}

static int64_t tag_value(MlirAttribute tag) {
  return tag.ptr && mlirAttributeIsAInteger(tag) ? mlirIntegerAttrGetValueInt(tag) : -1;
}

static bool read_access(Builder *b, Tile *tile, MlirOperation op) {
  if (op_is(op, "loop.store")) {
    bool is_first = !tile->accesses[0].ptr;
    tile->accesses[0] = op;
    return is_first;
  }
  MlirAttribute tags = op_attribute(op, OPERANDS_TAG);
  if (!op_is(op, "loop.load") || !tags.ptr || !mlirAttributeIsAArray(tags))
    return op_is(op, "loop.load") || !op_def(op);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(tags); i++) {
    int64_t operand = tag_value(mlirArrayAttrGetElement(tags, i));
    if (operand < 1 || operand >= tile->operand_count)
      return false;
    tile->accesses[operand] = op;
  }
  append(b->arena, &tile->guards, access_of(b->indices, op).guard);
  return true;
}

static bool read_nest(Builder *b, Tile *tile) {
  MlirOperation innermost = tile->marked;
  for (MlirOperation op = innermost; op_is(op, "loop.for") || op_is(op, "loop.if");
       op = block_only_op(op_body(op))) {
    innermost = op;
    int64_t axis = tag_value(op_attribute(op, AXIS_TAG));
    if (op_is(op, "loop.if") && block_is_empty(op_block(op, 1)))
      append(b->arena, &tile->limits, access_of(b->indices, op).guard);
    else if (op_is(op, "loop.for") && axis >= 0 && axis < tile->axis_count &&
             !tile->loops[axis].ptr)
      tile->loops[axis] = op;
    else if (op_is(op, "loop.for") && loop_extent(op) == 1)
      substitution_set(b->indices, &tile->single_steps, loop_variable(op), index_constant(0));
    else
      return false;
  }
  FOR_EACH_OP (op, op_body(innermost))
    if (!read_access(b, tile, op))
      return false;
  tile->limits = indices_substitute(b->indices, tile->limits, &tile->single_steps);
  tile->guards = indices_substitute(b->indices, tile->guards, &tile->single_steps);
  for (int i = 0; i < tile->operand_count; i++)
    if (!tile->accesses[i].ptr ||
        !op_is(value_owner(accessed_buffer(tile->accesses[i])), "loop.view"))
      return false;
  return true;
}

static Index position_of(Builder *b, const Tile *tile, int operand) {
  Index position = access_of(b->indices, tile->accesses[operand]).indices.items[0];
  return index_substitute(b->indices, position, &tile->single_steps);
}

static int64_t extent_of(const Tile *tile, int axis) {
  return tile->loops[axis].ptr ? loop_extent(tile->loops[axis]) : 1;
}

// A lane has every eighth row of a fragment, and its own columns stand side by side.
static Index strides_of(Builder *b, const Tile *tile, int operand) {
  Index position = position_of(b, tile, operand);
  if (operand || !intrinsic_takes_a_warp(&tile->intrinsic))
    return position;
  MlirValue row = loop_variable(tile->loops[0]), column = loop_variable(tile->loops[1]);
  Substitution own = {0};
  substitution_set(b->indices, &own, row,
                   index_scale(b->indices, index_of_value(b->indices, row), FRAGMENT_SIDE));
  substitution_set(b->indices, &own, column, index_constant(0));
  return index_add(b->indices, index_substitute(b->indices, position, &own),
                   index_of_value(b->indices, column));
}

static bool is_unit_stride(const Tile *tile, int operand, int axis) {
  return tile->intrinsic.operands.items[operand].strides[axis].fixed == 1;
}

static const char *alignment_problem(Builder *b, const Tile *tile, int operand) {
  IntrinsicOperand own = tile->intrinsic.operands.items[operand];
  int64_t elements = own.alignment / element_bytes(own.element);
  Substitution starts = {0};
  for (int axis = 0; axis < tile->axis_count; axis++)
    if (tile->loops[axis].ptr && is_unit_stride(tile, operand, axis))
      substitution_set(b->indices, &starts, loop_variable(tile->loops[axis]), index_constant(0));
  Index start = index_substitute(b->indices, position_of(b, tile, operand), &starts);
  if (!elements || index_alignment(start, elements) == elements)
    return NULL;
  return arena_printf(b->arena,
                      "each row of %%%s must start at a multiple of %" PRId64
                      " elements; storage_align can pad the rows",
                      own.name, elements);
}

static const char *bind_tile(Builder *b, Tile *tile) {
  tile->binding = binding_new(b->indices, &tile->intrinsic, tile->loops);
  const char *problem = NULL;
  for (int axis = 0; !problem && axis < tile->axis_count; axis++)
    problem = bind_extent(&tile->binding, axis, extent_of(tile, axis));
  for (int i = 0; i < tile->operand_count; i++)
    for (int axis = 0; !problem && axis < tile->axis_count; axis++)
      if (tile->loops[axis].ptr)
        problem = bind_stride(&tile->binding, i, axis, strides_of(b, tile, i));
  for (int i = 0; !problem && i < tile->operand_count; i++)
    problem = alignment_problem(b, tile, i);
  return problem;
}

static bool axis_moves(const Tile *tile, int axis, const Atom *atom) {
  return tile->loops[axis].ptr && atom_uses(atom, loop_variable(tile->loops[axis]));
}

// A condition, free of the tile's loops, under which this one holds all over the box.
static Index everywhere(Builder *b, const Tile *tile, const Box *box, Index condition) {
  Index least = index_constant(condition.constant);
  for (int i = 0; i < condition.count; i++) {
    Term term = condition.terms[i];
    Index value = index_of_atom(b->indices, term.atom);
    Range range = atom_range(term.atom);
    for (int axis = 0; axis < tile->axis_count; axis++) {
      if (!axis_moves(tile, axis, term.atom))
        continue;
      if (term.atom->kind != ATOM_VARIABLE)
        value = index_constant(term.coefficient > 0 ? range.low : range.high);
      else
        value =
            term.coefficient > 0 ? box->first[axis] : index_offset(b->indices, box->end[axis], -1);
    }
    least = index_scale_add(b->indices, value, term.coefficient, least);
  }
  return least;
}

// The axis that the condition cuts short, if it concerns one alone and that may shrink; else -1.
static int axis_cut_by(const Tile *tile, Index condition) {
  int found = -1;
  for (int axis = 0; axis < tile->axis_count; axis++) {
    if (!tile->loops[axis].ptr || !index_uses(condition, loop_variable(tile->loops[axis])))
      continue;
    if (found >= 0 || !intrinsic_axis_is_free(&tile->intrinsic, axis) ||
        !index_is_linear_in(condition, loop_variable(tile->loops[axis])))
      return -1;
    for (int i = 0; i < tile->operand_count; i++)
      if (tile->intrinsic.operands.items[i].alignment && is_unit_stride(tile, i, axis))
        return -1;
    found = axis;
  }
  return found;
}

static Index extreme(Builder *b, Index x, Index y, bool greatest) {
  Range excess = index_range(index_sub(b->indices, x, y));
  if (excess.low >= 0 || excess.high <= 0)
    return (excess.low >= 0) == greatest ? x : y;
  MlirValue left = ir_index_value(b, x), right = ir_index_value(b, y);
  return index_of_value(b->indices,
                        ir_binary(b, greatest ? "arith.maxsi" : "arith.minsi", left, right));
}

static void cut_box(Builder *b, const Tile *tile, Box *box, int axis, Index condition) {
  MlirValue variable = loop_variable(tile->loops[axis]);
  int64_t step = index_step(condition, variable);
  Index rest = index_scale_add(b->indices, index_of_value(b->indices, variable), -step, condition);
  Index bound = index_floordiv(b->indices, rest, step > 0 ? step : -step);
  if (step > 0)
    box->first[axis] = extreme(b, box->first[axis], index_scale(b->indices, bound, -1), true);
  else
    box->end[axis] = extreme(b, box->end[axis], index_offset(b->indices, bound, 1), false);
}

static Index box_extent(Builder *b, const Box *box, int axis) {
  return index_sub(b->indices, box->end[axis], box->first[axis]);
}

// The whole tile, or with `cut` the part of it that the limits leave.
static Box make_box(Builder *b, const Tile *tile, bool cut) {
  Box box = {.first = ARENA_NEW(b->arena, Index, tile->axis_count),
             .end = ARENA_NEW(b->arena, Index, tile->axis_count)};
  for (int axis = 0; axis < tile->axis_count; axis++)
    box.end[axis] = index_constant(extent_of(tile, axis));
  IndexList remaining = {0};
  append(b->arena, &remaining, tile->guards);
  for (int i = 0; i < tile->limits.count; i++) {
    int axis = cut ? axis_cut_by(tile, tile->limits.items[i]) : -1;
    if (axis >= 0)
      cut_box(b, tile, &box, axis, tile->limits.items[i]);
    else
      VEC_PUSH(b->arena, &remaining, tile->limits.items[i]);
  }
  for (int axis = 0; axis < tile->axis_count; axis++)
    conditions_add(b->indices, &box.conditions,
                   index_at_least(b->indices, box_extent(b, &box, axis),
                                  intrinsic_extents(&tile->intrinsic, axis).low));
  for (int i = 0; i < remaining.count; i++)
    conditions_add(b->indices, &box.conditions, everywhere(b, tile, &box, remaining.items[i]));
  return box;
}

static void invoke(Builder *b, const Tile *tile, const Box *box) {
  Substitution corner = {0};
  for (int axis = 0; axis < tile->axis_count; axis++)
    if (tile->loops[axis].ptr)
      substitution_set(b->indices, &corner, loop_variable(tile->loops[axis]), box->first[axis]);
  ValueList views = {0};
  Access access = {0};
  for (int i = 0; i < tile->operand_count; i++) {
    VEC_PUSH(b->arena, &views, accessed_buffer(tile->accesses[i]));
    VEC_PUSH(b->arena, &access.indices,
             index_substitute(b->indices, position_of(b, tile, i), &corner));
  }
  for (int i = 0; i < tile->intrinsic.parameters.count; i++) {
    Index value = index_constant(tile->binding.values[i]);
    for (int axis = 0; axis < tile->axis_count; axis++)
      if (tile->intrinsic.axes.items[axis].extent.parameter == i)
        value = box_extent(b, box, axis);
    VEC_PUSH(b->arena, &access.indices, value);
  }
  MlirAttribute reset = tile->resets ? mlirBoolAttrGet(b->context, true) : NO_ATTRIBUTE;
  MlirOperation op =
      IR_OP(b, "loop.invoke", OPERAND_LIST(views),
            ATTRIBUTES({"intrinsic", op_attribute(tile->marked, "intrinsic")}, {"reset", reset}));
  access_set(b->indices, op, access);
}

// Returns whether some case is left, and then moves the builder to where that is handled.
static bool invoke_where_possible(Builder *b, const Tile *tile, bool cut) {
  Box box = make_box(b, tile, cut);
  if (conditions_impossible(box.conditions))
    return true;
  if (!box.conditions.count) {
    invoke(b, tile, &box);
    return false;
  }
  MlirOperation branch = loop_if(b, box.conditions);
  *b = builder_at_end(b, op_body(branch));
  invoke(b, tile, &box);
  *b = builder_at_end(b, op_block(branch, 1));
  return true;
}

static void keep_loops(Builder *b, const Tile *tile) {
  MlirOperation nest = tile->marked;
  MlirValue output = op_operand(value_owner(accessed_buffer(tile->accesses[0])), 0);
  const char *space = op_string(value_owner(output), "space");
  int64_t room = space && strcmp(space, SPACE_STACK) == 0 ? MOST_UNROLLED_LEFTOVERS : 0;
  for (int axis = 0; axis < tile->intrinsic.spatial_count; axis++)
    room /= extent_of(tile, axis);
  for (int axis = 0; axis < tile->axis_count; axis++) {
    if (!tile->loops[axis].ptr)
      continue;
    op_set_attribute(tile->loops[axis], AXIS_TAG, NO_ATTRIBUTE);
    if (room && axis < tile->intrinsic.spatial_count)
      loop_set_kind(tile->loops[axis], LOOP_UNROLLED);
  }
  for (int i = 1; i < tile->operand_count; i++)
    op_set_attribute(tile->accesses[i], OPERANDS_TAG, NO_ATTRIBUTE);
  op_set_attribute(nest, RESET_TAG, NO_ATTRIBUTE);
  loop_set_intrinsic(nest, NULL);
  ir_move(b, nest);
}

static void replace_tile(const Builder *builder, const Tile *tile) {
  Builder b = builder_after(builder, tile->marked);
  bool can_cut = false;
  for (int i = 0; i < tile->limits.count; i++)
    can_cut |= axis_cut_by(tile, tile->limits.items[i]) >= 0;
  if (invoke_where_possible(&b, tile, false) && (!can_cut || invoke_where_possible(&b, tile, true)))
    keep_loops(&b, tile);
  else
    mlirOperationDestroy(tile->marked);
}

static bool check_features(Arena *arena, MlirOperation loop, MlirOperation intrinsic,
                           const Target *target) {
  const char *at = op_string(intrinsic, "requires");
  while (at && *(at += strspn(at, ", +"))) {
    const char *feature = arena_string(arena, at, strcspn(at, ", "));
    at += strlen(feature);
    if (target->gpu && gpu_has_feature(target->gpu, feature))
      continue;
    if (!target->gpu && target_is_portable(target))
      return ir_error(op_location(loop), "@%s requires the feature '%s', which portable C lacks",
                      loop_intrinsic(loop), feature);
    if (target->gpu)
      return ir_error(op_location(loop), "@%s requires the feature '%s', which target '%s' lacks",
                      loop_intrinsic(loop), feature, target->name);
    if (!codegen_knows_feature(target, feature))
      return ir_error(op_location(loop), "@%s requires the feature '%s', which %s does not have",
                      loop_intrinsic(loop), feature, target->llvm.triple);
    if (!codegen_has_feature(target, feature))
      return ir_error(op_location(loop),
                      "@%s requires the feature '%s', which target '%s' lacks; for a processor "
                      "that has it, compile with --set llvm.features=+%s",
                      loop_intrinsic(loop), feature, target->name, feature);
  }
  return true;
}

// --gpu-spread-fragments has sent here only the tiles that the warp can compute. The conditions
// that are left in the nest say which lane keeps which element.
static const char *take_whole_warp(Builder *b, Tile *tile, const Target *target) {
  MlirOperation grid = op_enclosing(tile->marked, "loop.grid");
  if (!grid.ptr || !target->gpu || target->gpu->warp_size != FRAGMENT_LANES)
    return arena_printf(b->arena, "it needs a GPU's warp of %d lanes", FRAGMENT_LANES);
  if (grid_extent(grid, GRID_THREAD_X) % FRAGMENT_LANES)
    return arena_printf(b->arena,
                        "it needs whole warps of %d lanes along thread.x, which has %" PRId64,
                        FRAGMENT_LANES, grid_extent(grid, GRID_THREAD_X));
  tile->limits = tile->guards = (IndexList){0};
  return tile->loops[0].ptr && tile->loops[1].ptr ? NULL : unrecognised;
}

static bool lower_loop(Builder *b, MlirOperation loop, const Target *target) {
  MlirOperation op = intrinsic_lookup(op_enclosing(loop, "builtin.module"), loop_intrinsic(loop));
  if (!op.ptr)
    return op_error(loop, "names @%s, which is no intrinsic of this module", loop_intrinsic(loop));
  if (!check_features(b->arena, loop, op, target))
    return false;
  Tile tile = {.intrinsic = intrinsic_of(b->arena, op),
               .marked = loop,
               .resets = op_attribute(loop, RESET_TAG).ptr != NULL};
  tile.axis_count = tile.resets ? tile.intrinsic.spatial_count : tile.intrinsic.axes.count;
  tile.operand_count = tile.resets ? 1 : tile.intrinsic.operands.count;
  tile.loops = ARENA_NEW(b->arena, MlirOperation, tile.axis_count);
  tile.accesses = ARENA_NEW(b->arena, MlirOperation, tile.operand_count);
  const char *problem = read_nest(b, &tile) ? NULL : unrecognised;
  if (!problem && intrinsic_takes_a_warp(&tile.intrinsic))
    problem = take_whole_warp(b, &tile, target);
  problem = problem ? problem : bind_tile(b, &tile);
  if (problem)
    return ir_error(op_location(loop), "with the buffers' final shapes, @%s does not match: %s",
                    loop_intrinsic(loop), problem);
  replace_tile(b, &tile);
  return true;
}

static bool visit(Builder *builder, MlirOperation function, void *target) {
  OpList loops = tensorized_loops(builder->arena, function);
  // Inner ones first, since a loop that is replaced takes those in it along.
  for (int i = loops.count - 1; i >= 0; i--) {
    // An index context must not outlive the loops that it has seen.
    Builder b = builder_new(builder->arena, builder->context);
    if (!lower_loop(&b, loops.items[i], target))
      return false;
  }
  return true;
}

static bool run(PassRun *run) {
  if (!tensorized_loops(run->arena, run->module).count)
    return true;
  Target *target = module_target(run->module);
  bool lowered = target && codegen_check_target(run->context, target) &&
                 pass_each_function(run, visit, target);
  target_free(target);
  return lowered;
}

const PassDef lower_intrinsics_pass = {
    .name = "loop-lower-intrinsics",
    .summary = "Replaces tensorized loops by their intrinsic, and keeps them only for leftovers. "
               "Runs after the buffers are flattened.",
    .run = run,
};
