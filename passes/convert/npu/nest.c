// Recognising what a nest does.
#include "passes/convert/npu/nest.h"

#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "passes/loop/intrinsic_tags.h"
#include "schedule/intrinsics/machine.h"

#include <inttypes.h>
#include <string.h>

static bool is_scalar_op(MlirOperation op) {
  return op_result_count(op) == 1 && !mlirTypeIsAMemRef(value_type(op_result(op, 0)));
}

// The block's one op that is more than a scalar; null when it has none or several.
static MlirOperation only_statement(MlirBlock block) {
  MlirOperation statement = NO_OP;
  FOR_EACH_OP (op, block) {
    if (is_scalar_op(op))
      continue;
    if (statement.ptr)
      return NO_OP;
    statement = op;
  }
  return statement;
}

bool is_nest(MlirOperation op) {
  int depth = 0;
  while (op_is(op, "loop.for") || (op_is(op, "loop.if") && block_is_empty(op_block(op, 1)))) {
    depth += op_is(op, "loop.for");
    op = only_statement(op_body(op));
  }
  return op_is(op, "loop.store") && depth < DEEPEST_NEST;
}

Memory buffer_memory(MlirValue buffer) {
  const char *scope = buffer_scope(value_type(buffer));
  return scope ? memory_named(scope) : MEMORY_DRAM;
}

static bool refuse_nest(MlirOperation store, const char *reason) {
  MlirOperation alloc = value_definition(accessed_buffer(store));
  const char *name = alloc.ptr ? op_string(alloc, "name") : NULL;
  return ir_error(op_location(store), "the accelerator cannot compute %s%s%s: %s",
                  name ? "'" : "a result", name ? name : "", name ? "'" : "", reason);
}

static bool follows_loops(Arena *arena, Index index) {
  AtomList variables = {0};
  index_variables(arena, index, &variables);
  for (int i = 0; i < variables.count; i++)
    if (!op_is(value_owner(variables.items[i]->variable), "loop.for"))
      return false;
  return true;
}

static const char *read_place(const Builder *b, MlirOperation op, Place *place) {
  MlirValue buffer = accessed_buffer(op);
  Access access = access_of(b->indices, op);
  Index position =
      index_flatten(b->indices, value_shape(buffer), access.indices, 0, access.indices.count);
  int64_t bytes = element_bytes(element_of(value_type(buffer)));
  *place = (Place){
      op,          buffer, buffer_memory(buffer), bytes, index_scale(b->indices, position, bytes),
      access.guard};
  if (place->memory == MEMORY_COUNT)
    return arena_printf(b->arena,
                        "it has no scope '%s'; it has 'activation', 'weight' and 'accumulator'",
                        buffer_scope(value_type(buffer)));
  bool is_static = follows_loops(b->arena, place->address);
  for (int i = 0; i < access.guard.count; i++)
    is_static &= follows_loops(b->arena, access.guard.items[i]);
  return is_static ? NULL : "an index or a guard comes from data";
}

static const char *add_source(const Builder *b, Nest *nest, MlirOperation load) {
  Place place;
  const char *problem = read_place(b, load, &place);
  VEC_PUSH(b->arena, &nest->sources, place);
  return problem;
}

static bool is_load_from(MlirValue value, bool dram) {
  MlirOperation op = value_definition(value);
  return op_is(op, "loop.load") && (buffer_memory(accessed_buffer(op)) == MEMORY_DRAM) == dram;
}

static const char *read_load(const Builder *b, Nest *nest, MlirValue value) {
  nest->kind = NEST_LOAD;
  for (; value.ptr && is_load_from(value, true); value = read_fallback(value_definition(value))) {
    const char *problem = add_source(b, nest, value_definition(value));
    if (problem || !nest->sources.items[nest->sources.count - 1].guard.count)
      return problem;
  }
  MlirOperation fallback = value.ptr ? value_definition(value) : NO_OP;
  if (value.ptr && !(op_is(fallback, "arith.constant") && mlirTypeIsAInteger(value_type(value))))
    return "a load pads only with an integer constant";
  int64_t pad = value.ptr ? op_int(fallback, "value", 0) : 0;
  nest->pad_value = (int8_t)pad;
  return pad && nest->destination.element_bytes > 1 ? "a load pads wider elements only with 0"
                                                    : NULL;
}

static const char *read_matrix(const Builder *b, const Machine *machine, Nest *nest,
                               MlirOperation marked) {
  nest->kind = NEST_MATRIX;
  if (strcmp(loop_intrinsic(marked), MATRIX_INTRINSIC) != 0)
    return arena_printf(b->arena, "its one intrinsic is @" MATRIX_INTRINSIC ", not @%s",
                        loop_intrinsic(marked));
  OpList loads = op_collect(b->arena, marked, "loop.load");
  const char *problem = NULL;
  for (int operand = 1; operand <= 2; operand++)
    for (int i = 0; i < loads.count && !problem; i++) {
      IntList tags = attribute_ints(b->arena, op_attribute(loads.items[i], OPERANDS_TAG));
      if (tags.count == 1 && tags.items[0] == operand)
        problem = op_attribute(loads.items[i], "guard").ptr
                      ? "a matmul's read cannot be guarded; pad in the copy that loads it"
                      : add_source(b, nest, loads.items[i]);
    }
  if (!problem && (nest->sources.count != 2 || nest->lane_loop < 0 || nest->depth_loop < 0 ||
                   nest->extents[nest->lane_loop] != machine->matrix.size ||
                   nest->extents[nest->depth_loop] != machine->matrix.size))
    return arena_printf(b->arena, "its tile is not that of a matrix unit of size %" PRId64,
                        machine->matrix.size);
  return problem;
}

static const char *check_own_reads(const Builder *b, const Nest *nest, MlirOperation root) {
  OpList loads = op_collect(b->arena, root, "loop.load");
  for (int i = 0; i < loads.count; i++) {
    Place place;
    if (value_same(accessed_buffer(loads.items[i]), nest->destination.buffer) &&
        (read_place(b, loads.items[i], &place) ||
         !index_equal(place.address, nest->destination.address)))
      return "it reads other elements of the buffer that it writes";
  }
  return NULL;
}

static const char *read_vector(const Builder *b, const Machine *machine, Nest *nest,
                               MlirValue value) {
  nest->kind = NEST_VECTOR;
  VectorFormula formula = {
      .machine = machine, .value = value, .destination = nest->destination.buffer};
  const char *problem = vector_steps(b->arena, formula, &nest->steps);
  for (int i = 0; !problem && i < nest->steps.count; i++)
    for (int k = 0; !problem && k < MOST_VECTOR_SOURCES; k++) {
      MlirOperation load = nest->steps.items[i].sources[k].load;
      if (!load.ptr)
        continue;
      problem = add_source(b, nest, load);
      Place *place = &nest->sources.items[nest->sources.count - 1];
      if (nest->steps.items[i].op == VECTOR_LOOKUP && k == 1 && place->memory != MEMORY_COUNT) {
        place->address = index_constant(0);
        problem = NULL;
      }
      if (place->memory == MEMORY_DRAM)
        problem = "it computes on a buffer in DRAM; cache_read that into SRAM";
    }
  return problem;
}

// Walks down to the store, and gives the tensorized loop on the way, if any.
static MlirOperation read_loops(const Builder *b, MlirOperation op, Nest *nest,
                                MlirOperation *marked) {
  // The first loop stands for no loop, so that a nest without any still has a box to empty.
  nest->extents[nest->loop_count++] = 1;
  for (; !op_is(op, "loop.store"); op = only_statement(op_body(op))) {
    if (op_is(op, "loop.if")) {
      IndexList guard = access_of(b->indices, op).guard;
      for (int i = 0; i < guard.count; i++)
        VEC_PUSH(b->arena, &nest->conditions, guard.items[i]);
      continue;
    }
    Index variable = index_of_value(b->indices, loop_variable(op));
    int64_t axis = op_int(op, AXIS_TAG, -1);
    if (axis >= 0)
      *(axis ? &nest->depth_loop : &nest->lane_loop) = nest->loop_count;
    *marked = loop_intrinsic(op) ? op : *marked;
    nest->variables[nest->loop_count] = variable.count ? variable.terms[0].atom : NULL;
    nest->extents[nest->loop_count++] = loop_extent(op);
  }
  return op;
}

static const char *classify(const Builder *b, const Machine *machine, Nest *nest,
                            MlirOperation marked) {
  MlirValue value = op_operand(nest->destination.op, 1);
  if (marked.ptr)
    return read_matrix(b, machine, nest, marked);
  if (nest->destination.memory != MEMORY_DRAM)
    return is_load_from(value, true) ? read_load(b, nest, value)
                                     : read_vector(b, machine, nest, value);
  nest->kind = NEST_STORE;
  if (!is_load_from(value, false) || op_attribute(value_definition(value), "guard").ptr)
    return "only a plain copy from SRAM may write DRAM; use cache_write";
  return add_source(b, nest, value_definition(value));
}

// An earlier read may have seen what another nest has since overwritten.
static bool reads_stand_with_store(const Nest *nest) {
  MlirBlock block = mlirOperationGetBlock(nest->destination.op);
  for (int i = 0; i < nest->sources.count; i++) {
    if (!mlirBlockEqual(mlirOperationGetBlock(nest->sources.items[i].op), block))
      return false;
    for (MlirOperation op = nest->sources.items[i].op; !op_same(op, nest->destination.op);
         op = op_next(op))
      if (!is_scalar_op(op))
        return false;
  }
  return true;
}

bool nest_read(const Builder *b, const Machine *machine, MlirOperation op, Nest *nest) {
  *nest = (Nest){.lane_loop = -1, .depth_loop = -1};
  MlirOperation marked = NO_OP, store = read_loops(b, op, nest, &marked);
  const char *problem = read_place(b, store, &nest->destination);
  for (int i = 0; !problem && i < nest->conditions.count; i++)
    if (!follows_loops(b->arena, nest->conditions.items[i]))
      problem = "a condition comes from data";
  if (!problem)
    problem = check_own_reads(b, nest, op_same(op, store) ? op_parent(store) : op);
  if (!problem)
    problem = classify(b, machine, nest, marked);
  if (!problem && !reads_stand_with_store(nest))
    problem = "its reads must stand directly before its store";
  return !problem || refuse_nest(store, problem);
}
