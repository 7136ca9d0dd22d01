#include "passes/convert/host_program.h"

#include "dialects/loop/loop.h"
#include "ir/access.h"
#include "ir/function.h"
#include "support/integer.h"

// Of all of a kernel's host loops together. So many launches would take many seconds.
enum { MOST_ITERATIONS = 1 << 22 };

// An op's conditions, or its counters.
typedef struct {
  IndexList indices;
  int number; // of a dispatch
} Visited;

typedef struct {
  IndexContext indices;
  MlirOperation kernel;
  Map visited;   // op -> Visited
  Map variables; // value -> int64_t
  int64_t iterations;
  HostProgram *program;
} Runner;

int dispatch_buffer_count(MlirOperation dispatch) {
  int count = 0;
  while (count < op_operand_count(dispatch) &&
         !mlirTypeIsAIndex(value_type(op_operand(dispatch, count))))
    count++;
  return count;
}

static int64_t evaluate(const Runner *r, Index index) {
  int64_t sum = index.constant;
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    int64_t value = atom->kind == ATOM_VARIABLE
                        ? *(const int64_t *)map_get(&r->variables, atom->variable.ptr)
                    : atom->kind == ATOM_MOD ? floor_mod(evaluate(r, atom->operand), atom->divisor)
                                             : floor_div(evaluate(r, atom->operand), atom->divisor);
    sum += index.terms[i].coefficient * value;
  }
  return sum;
}

static bool check_variables(const Runner *r, MlirOperation op, IndexList indices) {
  AtomList variables = {0};
  for (int i = 0; i < indices.count; i++)
    index_variables(r->indices.arena, indices.items[i], &variables);
  for (int i = 0; i < variables.count; i++)
    if (!map_get(&r->variables, variables.items[i]->variable.ptr))
      return op_error(op, "depends on more than the host's loops");
  return true;
}

static bool add_dispatch(Runner *r, MlirOperation dispatch, Visited *visited) {
  Arena *arena = r->indices.arena;
  int buffers = dispatch_buffer_count(dispatch);
  for (int i = 0; i < op_operand_count(dispatch); i++) {
    MlirValue operand = op_operand(dispatch, i);
    if (i >= buffers)
      VEC_PUSH(arena, &visited->indices, index_of_value(&r->indices, operand));
    else if (!mlirValueIsABlockArgument(operand))
      return op_error(dispatch, "may be given only its kernel's arguments as buffers");
  }
  visited->number = r->program->dispatches.count;
  VEC_PUSH(arena, &r->program->dispatches, dispatch);
  return true;
}

// NULL after a diagnostic.
static const Visited *visit(Runner *r, MlirOperation op) {
  Visited *visited = map_get(&r->visited, op.ptr);
  if (visited)
    return visited;
  visited = ARENA_NEW(r->indices.arena, Visited, 1);
  map_put(r->indices.arena, &r->visited, op.ptr, visited);
  if (op_is(op, "loop.if"))
    visited->indices = access_of(&r->indices, op).guard;
  else if (!add_dispatch(r, op, visited))
    return NULL;
  return check_variables(r, op, visited->indices) ? visited : NULL;
}

static bool run_block(Runner *r, MlirBlock block);

static bool run_loop(Runner *r, MlirOperation loop) {
  int64_t *counter = map_get(&r->variables, loop_variable(loop).ptr);
  if (!counter) {
    counter = ARENA_NEW(r->indices.arena, int64_t, 1);
    map_put(r->indices.arena, &r->variables, loop_variable(loop).ptr, counter);
  }
  int64_t extent = loop_extent(loop);
  if (extent > MOST_ITERATIONS - r->iterations)
    return ir_error(op_location(loop),
                    "the host would run more than %d iterations for @%s, launching in each; "
                    "reorder the loop '%s' inside the block loops, or bind it",
                    MOST_ITERATIONS, function_name(r->kernel), loop_name(loop));
  r->iterations += extent;
  for (*counter = 0; *counter < extent; ++*counter)
    if (!run_block(r, op_body(loop)))
      return false;
  return true;
}

static bool run_if(Runner *r, MlirOperation op) {
  const Visited *visited = visit(r, op);
  if (!visited)
    return false;
  bool holds = true;
  for (int i = 0; i < visited->indices.count; i++)
    holds &= evaluate(r, visited->indices.items[i]) >= 0;
  MlirBlock taken = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, holds ? 0 : 1));
  return !taken.ptr || run_block(r, taken);
}

static bool run_dispatch(Runner *r, MlirOperation op) {
  const Visited *visited = visit(r, op);
  if (!visited)
    return false;
  VEC_PUSH(r->indices.arena, &r->program->sequence, visited->number);
  for (int i = 0; i < visited->indices.count; i++)
    VEC_PUSH(r->indices.arena, &r->program->sequence, evaluate(r, visited->indices.items[i]));
  return true;
}

static bool run_op(Runner *r, MlirOperation op) {
  if (op_is(op, "loop.dispatch"))
    return run_dispatch(r, op);
  if (op_is(op, "loop.for") || op_is(op, "loop.scan"))
    return run_loop(r, op);
  if (op_is(op, "loop.if"))
    return run_if(r, op);
  // An op with results writes nothing, and what a dispatch takes of it is checked there.
  return op_is(op, "func.return") ||
         (mlirOperationGetNumResults(op) && !mlirOperationGetNumRegions(op)) ||
         op_error(op, "cannot be run by the host of a GPU; run --gpu-map-threads and "
                      "--gpu-split-modules first");
}

static bool run_block(Runner *r, MlirBlock block) {
  FOR_EACH_OP (op, block)
    if (!run_op(r, op))
      return false;
  return true;
}

bool host_program_of(Arena *arena, MlirOperation kernel, HostProgram *program) {
  *program = (HostProgram){0};
  Runner runner = {.indices = {.arena = arena}, .kernel = kernel, .program = program};
  return run_block(&runner, op_body(kernel));
}
