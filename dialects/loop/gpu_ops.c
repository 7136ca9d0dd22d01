#include "dialects/loop/gpu.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

enum {
  WIDEST_WARP = 1024,
  // In bytes. LLVM may join three loads into an aligned one of four elements.
  WIDEST_ACCESS = 16,
};

const char *grid_axis_name(GridAxis axis) {
  static const char *const names[] = {"block.x",  "block.y",  "block.z",
                                      "thread.x", "thread.y", "thread.z"};
  return names[axis];
}

MlirOperation loop_grid(Builder *b, const int64_t extents[GRID_AXES]) {
  static const char *const names[] = {"bx", "by", "bz", "tx", "ty", "tz"};
  MlirOperation grid =
      IR_OP(b, "loop.grid", .regions = 1,
            ATTRIBUTES({"axes", strings_attribute(b->context, names, GRID_AXES)},
                       {"extents", extents_attribute(b->context, extents, GRID_AXES)},
                       {"lockstep", mlirBoolAttrGet(b->context, true)}));
  for (int i = 0; i < GRID_AXES; i++)
    mlirBlockAddArgument(op_body(grid), mlirIndexTypeGet(b->context), b->location);
  return grid;
}

int64_t grid_extent(MlirOperation grid, GridAxis axis) {
  MlirAffineMap extents = mlirAffineMapAttrGetValue(op_attribute(grid, "extents"));
  return mlirAffineConstantExprGetValue(mlirAffineMapGetResult(extents, axis));
}

bool grid_is_lockstep(MlirOperation grid) {
  MlirAttribute mark = op_attribute(grid, "lockstep");
  return mark.ptr && mlirBoolAttrGetValue(mark);
}

int64_t grid_threads(MlirOperation grid) {
  int64_t threads = 1;
  for (GridAxis axis = GRID_THREAD_X; axis < GRID_AXES; axis++)
    if (!checked_mul(threads, grid_extent(grid, axis), &threads))
      threads = INT64_MAX;
  return threads;
}

int64_t grid_shared_bytes(Arena *arena, MlirOperation grid) {
  OpList allocs = op_collect(arena, grid, "loop.alloc");
  int64_t end = 0;
  for (int i = 0; i < allocs.count; i++)
    if (op_attribute(allocs.items[i], "offset").ptr)
      end = max_i64(end, op_int(allocs.items[i], "offset", 0) +
                             shaped_type_bytes(value_type(op_result(allocs.items[i], 0))));
  return round_up(end, WIDEST_ACCESS);
}

bool value_is_thread_id(MlirValue value) {
  return op_is(value_owner(value), "loop.grid") &&
         mlirBlockArgumentGetArgNumber(value) >= GRID_THREAD_X;
}

void loop_barrier(Builder *b) { ir_op(b, (OpSpec){.name = "loop.barrier"}); }

MlirValue loop_shuffle(Builder *b, MlirValue x, int64_t mask) {
  return IR_VALUE(b, "loop.shuffle", OPERANDS(x), RESULT(value_type(x)),
                  ATTRIBUTES({"mask", int_attribute(b->context, mask)}));
}

bool op_needs_convergence(MlirOperation op) {
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
    FOR_EACH_OP (inner, op_block(op, i))
      if (op_needs_convergence(inner))
        return true;
  return op_is(op, "loop.barrier") || op_is(op, "loop.shuffle");
}

MlirValue viewed_buffer(MlirValue buffer) {
  while (op_is(value_definition(buffer), "loop.view"))
    buffer = op_operand(value_definition(buffer), 0);
  return buffer;
}

static bool is_in_grid(MlirOperation alloc) {
  return op_is(alloc, "loop.alloc") && op_enclosing(alloc, "loop.grid").ptr;
}

bool buffer_is_shared(MlirValue buffer) {
  MlirOperation alloc = value_definition(viewed_buffer(buffer));
  if (!is_in_grid(alloc))
    return false;
  const char *scope = buffer_scope(value_type(op_result(alloc, 0)));
  const char *space = op_string(alloc, "space");
  return (scope && strcmp(scope, SCOPE_SHARED) == 0) || (space && strcmp(space, SPACE_SHARED) == 0);
}

bool buffer_is_private(MlirValue buffer) {
  return is_in_grid(value_definition(viewed_buffer(buffer))) && !buffer_is_shared(buffer);
}

static void parse_grid(Parser *parser) {
  OperandList ids = {0};
  int64_t extents[GRID_AXES];
  if (parse_accept(parser, "lockstep"))
    parser_add_attribute(parser, "lockstep", mlirBoolAttrGet(parser->context, true));
  for (int i = 0; i < GRID_AXES; i++) {
    if (i % 3 == 0)
      parse_expect(parser, i ? "threads" : "blocks");
    parse_expect(parser, i % 3 ? "," : "(");
    VEC_PUSH(parser->arena, &ids, parse_operand(parser));
    parse_expect(parser, "<");
    extents[i] = parse_int(parser);
    if (i % 3 == 2)
      parse_expect(parser, ")");
  }
  if (parser->failed)
    return;
  parser_add_attribute(parser, "axes", operand_names(parser, ids));
  parser_add_attribute(parser, "extents", extents_attribute(parser->context, extents, GRID_AXES));
  parse_attributes_clause(parser);
  parse_region(parser, ids);
}

static void print_grid(Printer *printer, MlirOperation grid) {
  print_text(printer, "%s", grid_is_lockstep(grid) ? " lockstep" : "");
  for (GridAxis axis = 0; axis < GRID_AXES; axis++) {
    print_text(printer, "%s",
               axis == GRID_BLOCK_X    ? " blocks ("
               : axis == GRID_THREAD_X ? ") threads ("
                                       : ", ");
    print_value(printer, op_argument(grid, (int)axis));
    print_text(printer, " < %" PRId64, grid_extent(grid, axis));
  }
  print_text(printer, ")");
  print_extra_attributes(printer, grid, true);
  print_region(printer, grid, 0);
}

static bool verify_grid(MlirOperation grid, Arena *arena) {
  if (op_argument_count(grid) != GRID_AXES)
    return op_error(grid, "its body must have three arguments for blocks and three for threads");
  MlirOperation around = op_parent(grid);
  while (op_is(around, "loop.if") ||
         (op_is(around, "loop.for") &&
          (loop_kind(around) == LOOP_SERIAL || loop_kind(around) == LOOP_UNROLLED)))
    around = op_parent(around);
  if (!op_is(around, "func.func"))
    return op_error(grid, "must be in a function, inside nothing but serial loops and 'loop.if'");
  return verify_axes(grid, arena);
}

static bool verify_grid_body(MlirOperation grid, Arena *arena) {
  OpList ops = op_collect(arena, grid, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    LoopKind kind = op_is(op, "loop.for") ? loop_kind(op) : LOOP_SERIAL;
    if (kind == LOOP_PARALLEL || loop_kind_is_bound(kind))
      return op_error(op, "cannot be %s inside a 'loop.grid', whose body every thread runs",
                      loop_kind_name(kind));
    if (op_is(op, "loop.stage") || op_is(op, "loop.scatter") || op_is(op, "loop.argsort"))
      return op_error(op, "cannot be inside a 'loop.grid'; write loads and stores");
  }
  return true;
}

static void parse_barrier(Parser *parser) { parse_attribute_dictionary(parser); }

static void print_barrier(Printer *printer, MlirOperation barrier) {
  print_extra_attributes(printer, barrier, false);
}

// An intrinsic's lowering is put into a grid later.
static bool verify_among_threads(MlirOperation op, Arena *arena) {
  (void)arena;
  if (!op_enclosing(op, "loop.grid").ptr && !op_enclosing(op, "te.intrinsic").ptr)
    return op_error(op, "must be inside a 'loop.grid'");
  for (MlirOperation loop = op_enclosing(op, "loop.for"); loop.ptr;
       loop = op_enclosing(loop, "loop.for"))
    if (loop_kind(loop) == LOOP_VECTORIZED)
      return op_error(op, "cannot be inside a vectorized loop");
  return true;
}

static bool verify_barrier(MlirOperation barrier, Arena *arena) {
  IndexContext context = {.arena = arena};
  for (MlirOperation branch = op_enclosing(barrier, "loop.if"); branch.ptr;
       branch = op_enclosing(branch, "loop.if")) {
    if (!access_verify(branch))
      return false;
    IndexList guard = access_of(&context, branch).guard;
    for (int i = 0; i < guard.count; i++) {
      Range range = index_range(guard.items[i]);
      AtomList variables = {0};
      if (range.low < 0 && range.high >= 0)
        index_variables(arena, guard.items[i], &variables);
      for (int k = 0; k < variables.count; k++)
        if (value_is_thread_id(variables.items[k]->variable))
          return op_error(barrier, "is under a condition on a thread's id, but all threads of a "
                                   "block must reach it");
    }
  }
  return verify_among_threads(barrier, arena);
}

static void parse_shuffle(Parser *parser) {
  BridgeOperand x = parse_operand(parser);
  parse_expect(parser, "xor");
  parser_add_attribute(parser, "mask", int_attribute(parser->context, parse_int(parser)));
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  MlirType type = parse_type(parser);
  parser_add_operand(parser, x, type);
  parser_add_result(parser, type);
}

static void print_shuffle(Printer *printer, MlirOperation shuffle) {
  print_text(printer, " ");
  print_value(printer, op_operand(shuffle, 0));
  print_text(printer, " xor %" PRId64, op_int(shuffle, "mask", 0));
  print_extra_attributes(printer, shuffle, false);
  print_operand_types(printer, shuffle, 0, 1);
}

static bool verify_shuffle(MlirOperation shuffle, Arena *arena) {
  MlirType type = value_type(op_operand(shuffle, 0));
  bool is_word = mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type) &&
                 (mlirIntegerTypeGetWidth(type) == 32 || mlirIntegerTypeGetWidth(type) == 64);
  if (!is_word && !mlirTypeIsAF32(type) && !mlirTypeIsAF64(type))
    return op_error(shuffle, "can pass i32, i64, f32 and f64, but not %s", type_text(arena, type));
  if (!mlirTypeEqual(type, value_type(op_result(shuffle, 0))))
    return op_error(shuffle, "its result must have the type of its operand");
  int64_t mask = op_int(shuffle, "mask", 0);
  if (mask < 1 || mask >= WIDEST_WARP)
    return op_error(shuffle, "its mask must be between 1 and %d", WIDEST_WARP - 1);
  return verify_among_threads(shuffle, arena);
}

static const OpDef ops[] = {
    {.name = "loop.grid",
     .summary = "Runs its body once in every thread of every block of a GPU. Blocks run in any "
                "order. A buffer inside it is one for the block when its scope is `shared`, and "
                "otherwise the thread's own.",
     .example = "loop.grid blocks (%bx < 8, %by < 1, %bz < 1) threads (%tx < 128, %ty < 1, %tz < "
                "1) {\n  ...\n}",
     ATTRIBUTE_DEFS({"axes", ATTRIBUTE_STRINGS, false, "The names of the six ids."},
                    {"extents", ATTRIBUTE_MAP, false, "The number of values of each."},
                    {"lockstep", ATTRIBUTE_BOOL, true,
                     "The threads of a block do each store together, after all of them have done "
                     "what comes before it. --loop-insert-barriers puts barriers in its place; "
                     "without it, only barriers order threads."}),
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR,
     .verify = verify_grid,
     .verify_regions = verify_grid_body,
     .parse = parse_grid,
     .print = print_grid},
    {.name = "loop.barrier",
     .summary = "Waits for all threads of the block. What they wrote to shared and global memory "
                "before it is visible to all of them after it.",
     .example = "loop.barrier",
     .verify = verify_barrier,
     .parse = parse_barrier,
     .print = print_barrier},
    {.name = "loop.shuffle",
     .summary = "Gives the operand of the thread whose lane in the warp is this one's xor the "
                "mask. Threads fill warps in the order x, y, z. All lanes must take part.",
     .example = "%y = loop.shuffle %x xor 16 : f32",
     .operands = "value",
     .results = "other",
     ATTRIBUTE_DEFS({"mask", ATTRIBUTE_INT, false, "Less than the target's `warp_size`."}),
     .verify = verify_shuffle,
     .parse = parse_shuffle,
     .print = print_shuffle},
};

const OpTable loop_gpu_ops = OP_TABLE(ops);
