// Running the loops that stand around a kernel's nests, since a stream has no control flow.
#include "passes/convert/npu/nest.h"

#include "dialects/loop/loop.h"
#include "ir/function.h"

enum { MOST_ITERATIONS = 1 << 26 };

typedef struct Statement Statement;
typedef VEC(Statement) Statements;

struct Statement {
  MlirOperation op;
  Nest *nest;
  Atom *variable; // of a loop; NULL if it has one iteration
  IndexList conditions;
  Statements body, otherwise;
};

typedef struct {
  const Builder *b;
  const Machine *machine;
  Environment environment;
  Map lives; // a buffer -> the number of its current life
  int life_count;
  int64_t iterations;
  WorkList *works;
} Unroller;

static bool read_block(Unroller *u, MlirBlock block, Statements *statements);

static bool read_statement(Unroller *u, Statement *statement) {
  MlirOperation op = statement->op;
  if (is_nest(op)) {
    statement->nest = ARENA_NEW(u->b->arena, Nest, 1);
    return nest_read(u->b, u->machine, op, statement->nest);
  }
  if (op_is(op, "loop.for")) {
    Index variable = index_of_value(u->b->indices, loop_variable(op));
    statement->variable = variable.count ? variable.terms[0].atom : NULL;
    return read_block(u, op_body(op), &statement->body);
  }
  if (op_is(op, "loop.if")) {
    statement->conditions = access_of(u->b->indices, op).guard;
    for (int i = 0; i < op_operand_count(op); i++)
      if (value_definition(op_operand(op, i)).ptr)
        return op_error(op, "depends on data, and the accelerator has no branches");
    return read_block(u, op_body(op), &statement->body) &&
           read_block(u, op_block(op, 1), &statement->otherwise);
  }
  if (op_is(op, "loop.stage") || op_is(op, "loop.scan"))
    return op_error(op, "must be lowered first, by --loop-lower-stages");
  return op_is(op, "loop.alloc") || op_error(op, "cannot run on the accelerator");
}

static bool is_statement(MlirOperation op) {
  return op_is(op, "loop.alloc") || op_is(op, "loop.view") ||
         (!op_result_count(op) && !op_is(op, "func.return") && !op_is(op, "loop.prefetch"));
}

static bool read_block(Unroller *u, MlirBlock block, Statements *statements) {
  FOR_EACH_OP (op, block) {
    if (!is_statement(op))
      continue;
    Statement statement = {.op = op};
    if (!read_statement(u, &statement))
      return false;
    VEC_PUSH(u->b->arena, statements, statement);
  }
  return true;
}

static bool run_nest(Unroller *u, const Nest *nest) {
  int first = u->works->count;
  const char *problem = nest_instructions(u->b->arena, u->machine, nest, &u->environment, u->works);
  if (problem)
    return ir_error(op_location(nest->destination.op),
                    "the accelerator cannot run a nest of @%s: %s",
                    function_name(op_enclosing(nest->destination.op, "func.func")), problem);
  for (Work *work = u->works->items + first; first < u->works->count; first++, work++)
    for (int k = 0; k < MAX_OPERANDS; k++) {
      const int *life =
          work->work.buffers[k].ptr ? map_get(&u->lives, work->work.buffers[k].ptr) : NULL;
      work->lives[k] = life ? *life : 0;
    }
  return true;
}

static void begin_life(Unroller *u, MlirValue buffer) {
  if (buffer_memory(buffer) == MEMORY_DRAM)
    return;
  int *life = map_get(&u->lives, buffer.ptr);
  if (!life) {
    life = ARENA_NEW(u->b->arena, int, 1);
    map_put(u->b->arena, &u->lives, buffer.ptr, life);
  }
  *life = u->life_count++;
}

static bool run_block(Unroller *u, Statements statements);

static bool run_statement(Unroller *u, const Statement *statement) {
  if (++u->iterations > MOST_ITERATIONS)
    return op_error(statement->op, "runs too often to be unrolled into a stream; use larger tiles");
  if (statement->nest)
    return run_nest(u, statement->nest);
  if (op_is(statement->op, "loop.alloc")) {
    begin_life(u, op_result(statement->op, 0));
    return true;
  }
  if (op_is(statement->op, "loop.if")) {
    Box point = {.count = 1, .end = {1}};
    box_clip(&u->environment, statement->conditions, &point);
    return run_block(u, box_volume(&point) ? statement->body : statement->otherwise);
  }
  int64_t extent = statement->body.count ? loop_extent(statement->op) : 0;
  for (int64_t i = 0; i < extent; i++) {
    if (statement->variable)
      u->environment.values[statement->variable->id] = i;
    if (!run_block(u, statement->body))
      return false;
  }
  return true;
}

static bool run_block(Unroller *u, Statements statements) {
  for (int i = 0; i < statements.count; i++)
    if (!run_statement(u, &statements.items[i]))
      return false;
  return true;
}

bool kernel_instructions(const Builder *b, const Machine *machine, MlirOperation kernel,
                         WorkList *works) {
  Unroller u = {.b = b, .machine = machine, .life_count = 1, .works = works};
  Statements statements = {0};
  if (!read_block(&u, op_body(kernel), &statements))
    return false;
  u.environment.values = ARENA_NEW(b->arena, int64_t, b->indices->atom_count + 1);
  u.environment.free_loop = ARENA_NEW(b->arena, int, b->indices->atom_count + 1);
  if (!run_block(&u, statements))
    return false;
  works_prune(b->arena, machine, *works, u.life_count);
  return true;
}
