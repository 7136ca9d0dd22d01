// Loops, branches, what threads do together, and the lowerings of intrinsics.
#include "codegen/source/translator.h"

#include "dialects/loop/gpu.h"
#include "dialects/loop/invoke.h"
#include "ops/math/expand.h"

#include <assert.h>
#include <string.h>

static bool translate_body(Translator *t, Node *control, int which, MlirBlock block) {
  Block *outer = code_open(&t->code, &control->bodies[which]);
  bool translated = translate_block(t, block);
  code_close(&t->code, outer);
  return translated;
}

// A loop's variable, or the number of a block or a thread.
static Node *counter(Translator *t, Node node, Range range) {
  node.binding = BINDS_PRIMARY;
  node.range = range;
  Node *added = code_add(&t->code, node);
  c_index_of(&t->code, added);
  return added;
}

static CType counter_type(int64_t extent) { return extent <= INT32_MAX ? C_I32 : C_I64; }

static bool translate_for(Translator *t, MlirOperation loop) {
  Code *code = &t->code;
  int64_t extent = loop_extent(loop);
  if (extent <= 1)
    return extent < 1 || (define_scalar(t, loop_variable(loop), c_integer(code, 0)) &&
                          translate_block(t, op_body(loop)));
  CType type = counter_type(extent);
  const char *format =
      arena_printf(code->arena, "for (%s $_ = 0; $_ < #0; $_++)", code->language->types[type]);
  Node *head = counter(t,
                       (Node){NODE_CONTROL, format, .type = type, .name = loop_name(loop),
                              NODES(c_integer(code, extent))},
                       (Range){0, extent - 1});
  return define_scalar(t, loop_variable(loop), head) && translate_body(t, head, 0, op_body(loop));
}

static bool translate_if(Translator *t, MlirOperation op) {
  Node *condition = c_conditions(&t->code, mapped_indices(t, op, "guard", 0));
  if (condition->is_literal)
    return translate_block(t, op_block(op, !condition->bits));
  Node *branch = code_branch(&t->code, condition);
  return translate_body(t, branch, 0, op_block(op, 0)) &&
         translate_body(t, branch, 1, op_block(op, 1));
}

//===--- Threads ---===//

// It stands in most indices, and a loop that was fused and split has a long name.
static const char *id_name(MlirOperation grid, int axis) {
  enum { LONGEST_ID_NAME = 8 };
  static const char *const short_names[GRID_AXES] = {"bx", "by", "bz", "tx", "ty", "tz"};
  const char *name = attribute_text(mlirArrayAttrGetElement(op_attribute(grid, "axes"), axis));
  return strlen(name) <= LONGEST_ID_NAME ? name : short_names[axis];
}

static bool translate_grid(Translator *t, MlirOperation grid) {
  Code *code = &t->code;
  const Language *language = code->language;
  if (!t->target->gpu)
    return op_error(grid, "runs only on a GPU; give a GPU target, such as --target opencl");
  if (grid_is_lockstep(grid))
    return op_error(grid, "has no barriers yet; run --loop-insert-barriers first");
  int64_t bytes = grid_shared_bytes(code->arena, grid);
  t->shared_memory =
      CODE(code, NODE_DECLARATION, .binding = BINDS_PRIMARY, .text = "npuc_shared",
           .format = fill_template(
               code->arena, language->shared_memory, "name", "$_", "bytes",
               arena_printf(code->arena, "%lld", (long long)(bytes ? bytes : 1)), NULL));
  for (int axis = 0; axis < GRID_AXES; axis++) {
    int64_t extent = grid_extent(grid, (GridAxis)axis);
    CType type = counter_type(extent);
    Node id = {NODE_DECLARATION, .type = type,
               .format = arena_printf(code->arena, "const %s $_ = %s", language->types[type],
                                      language->ids[axis]),
               .name = id_name(grid, axis)};
    define_scalar(t, op_argument(grid, axis),
                  extent > 1 ? counter(t, id, (Range){0, extent - 1}) : c_integer(code, 0));
  }
  return translate_block(t, op_body(grid));
}

static bool translate_barrier(Translator *t, MlirOperation op) {
  if (!t->code.language->barrier)
    return refuse_to_write(t, op, "it has no threads");
  CODE(&t->code, NODE_EFFECT, .format = t->code.language->barrier);
  return true;
}

// A read, since no two are the same, and named, since all threads must reach it.
static Node *shuffled_word(Translator *t, MlirOperation op, Node *word) {
  Code *code = &t->code;
  const char *mask = arena_printf(code->arena, "%lld", (long long)op_int(op, "mask", 0));
  word = c_is_float(word->type) ? word : c_convert(code, word, C_U32);
  return CODE(code, NODE_READ, .type = word->type, .needs_name = true, NODES(word),
              .format = fill_template(code->arena, code->language->shuffle, "mask", mask, NULL));
}

static bool translate_shuffle(Translator *t, MlirOperation op) {
  Code *code = &t->code;
  MlirType type = value_type(op_result(op, 0));
  Node *x = scalar_of(t, op_operand(op, 0));
  if (!code->language->shuffle)
    return refuse_to_write(t, op,
                           "it has no shuffles; pass the value through shared memory, or compile "
                           "for a target with the feature 'shuffle'");
  if (bits_in_lane(type) <= 32)
    return define_scalar(t, op_result(op, 0), shuffled_word(t, op, x));
  Node *bits = c_unsigned(code, c_to_bits(code, x), 64), *half = c_integer(code, 32);
  Node *low = shuffled_word(t, op, bits);
  Node *high = shuffled_word(t, op, c_shift_right(code, bits, half, 64));
  bits = c_bitwise(code, '|', c_shift_left(code, high, half, 64), low, 64);
  return define_scalar(t, op_result(op, 0), c_from_bits(code, bits, c_type_of(type)));
}

//===--- The scf dialect: what a region carries is held in a variable for each lane ---===//

typedef MlirValue (*ValueAt)(MlirOperation op, int position);

static MlirValue second_argument(MlirOperation op, int position) {
  return mlirBlockGetArgument(op_block(op, 1), position);
}

// Values [first, end) of an op.
typedef struct {
  MlirOperation op;
  ValueAt at;
  int first, end;
} Carried;

static Carried results_of(MlirOperation op) {
  return (Carried){op, op_result, 0, op_result_count(op)};
}

static Carried operands_from(MlirOperation op, int first) {
  return (Carried){op, op_operand, first, op_operand_count(op)};
}

static NodeList declare_variables(Translator *t, Carried values) {
  NodeList variables = {0};
  for (int i = values.first; i < values.end; i++) {
    MlirType type = value_type(values.at(values.op, i));
    const char *format =
        arena_printf(t->code.arena, "%s $_", t->code.language->types[c_type_of(type)]);
    for (int lane = 0; lane < lanes_in(type); lane++)
      VEC_PUSH(t->code.arena, &variables,
               CODE(&t->code, NODE_DECLARATION, .format = format, .binding = BINDS_PRIMARY,
                    .type = c_type_of(type), .name = "carried"));
  }
  return variables;
}

static void assign_variables(Translator *t, NodeList variables, Carried values) {
  for (int i = values.first, next = 0; i < values.end; i++) {
    NodeList lanes = lanes_of(t, values.at(values.op, i));
    for (int lane = 0; lane < lanes.count; lane++, next++) {
      assert(next < variables.count);
      Node *value = c_convert(&t->code, lanes.items[lane], variables.items[next]->type);
      CODE(&t->code, NODE_STORE, .format = "#0 = #1", NODES(variables.items[next], value));
    }
  }
}

static bool read_variables(Translator *t, NodeList variables, Carried values) {
  for (int i = values.first, next = 0; i < values.end; i++) {
    NodeList lanes = {0};
    for (int lane = 0; lane < lanes_in(value_type(values.at(values.op, i))); lane++, next++) {
      assert(next < variables.count);
      VEC_PUSH(t->code.arena, &lanes,
               CODE(&t->code, NODE_READ, .format = "#0", .binding = BINDS_PRIMARY,
                    .type = variables.items[next]->type, NODES(variables.items[next])));
    }
    define_lanes(t, values.at(values.op, i), lanes);
  }
  return true;
}

static bool carries_no_memory(const Translator *t, MlirOperation op) {
  Carried lists[] = {results_of(op), operands_from(op, 0)};
  for (int list = 0; list < COUNT_OF(lists); list++)
    for (int i = 0; i < lists[list].end; i++)
      if (mlirTypeIsAMemRef(value_type(lists[list].at(op, i))))
        return refuse_to_write(t, op, "it carries memory");
  return true;
}

static bool translate_yielding(Translator *t, MlirBlock block, NodeList variables) {
  if (!translate_block(t, block))
    return false;
  assign_variables(t, variables, operands_from(mlirBlockGetTerminator(block), 0));
  return true;
}

static bool translate_scf_if(Translator *t, MlirOperation op) {
  if (!carries_no_memory(t, op))
    return false;
  NodeList variables = declare_variables(t, results_of(op));
  Node *branch = code_branch(&t->code, scalar_of(t, op_operand(op, 0)));
  for (int i = 0; i < 2 && op_block(op, i).ptr; i++) {
    Block *outer = code_open(&t->code, &branch->bodies[i]);
    if (!translate_yielding(t, op_block(op, i), variables))
      return false;
    code_close(&t->code, outer);
  }
  return read_variables(t, variables, results_of(op));
}

static bool translate_scf_for(Translator *t, MlirOperation op) {
  enum { BEGIN, END, STEP, BOUNDS };
  Code *code = &t->code;
  if (!carries_no_memory(t, op))
    return false;
  int bits = bits_in_lane(value_type(op_operand(op, BEGIN)));
  Node *bounds[BOUNDS];
  for (int i = 0; i < BOUNDS; i++) {
    bounds[i] = (op_attribute(op, "unsignedCmp").ptr ? c_unsigned : c_signed)(
        code, scalar_of(t, op_operand(op, i)), bits);
    // The head is evaluated again after each iteration.
    bounds[i]->needs_name |= !bounds[i]->index;
  }
  Node *beyond = c_arithmetic(code, '+', bounds[END], bounds[STEP], 64);
  bool is_small =
      c_fits(bounds[BEGIN], C_I32) && c_fits(bounds[END], C_I32) && c_fits(beyond, C_I32);
  CType type = is_small ? C_I32 : c_fits(bounds[END], C_I64) ? C_I64 : C_U64;
  Range range = {bounds[BEGIN]->range.low, bounds[END]->range.high};
  range.high = range.high < range.low ? range.low : range.high;
  NodeList variables = declare_variables(t, results_of(op));
  assign_variables(t, variables, operands_from(op, BOUNDS));
  const char *format =
      arena_printf(code->arena, "for (%s $_ = #0; $_ < @1; $_ += #2)", code->language->types[type]);
  Node *head = counter(
      t,
      (Node){NODE_CONTROL, format, .type = type, .name = "i", .operands = {bounds, BOUNDS, BOUNDS}},
      range);
  Block *outer = code_open(code, &head->bodies[0]);
  define_scalar(t, op_argument(op, 0), head);
  read_variables(t, variables, (Carried){op, op_argument, 1, op_argument_count(op)});
  if (!translate_yielding(t, op_body(op), variables))
    return false;
  code_close(code, outer);
  return read_variables(t, variables, results_of(op));
}

static bool translate_scf_while(Translator *t, MlirOperation op) {
  Code *code = &t->code;
  if (!carries_no_memory(t, op))
    return false;
  NodeList before = declare_variables(t, operands_from(op, 0));
  NodeList after = declare_variables(t, results_of(op));
  assign_variables(t, before, operands_from(op, 0));
  Block *outer = code_open(code, &CODE(code, NODE_CONTROL, .format = "for (;;)")->bodies[0]);
  read_variables(t, before, (Carried){op, op_argument, 0, op_argument_count(op)});
  if (!translate_block(t, op_body(op)))
    return false;
  MlirOperation condition = op_terminator(op);
  assign_variables(t, after, operands_from(condition, 1));
  CODE(code, NODE_EFFECT, .format = "if (!@0) break",
       NODES(scalar_of(t, op_operand(condition, 0))));
  read_variables(t, after, (Carried){op, second_argument, 0, op_result_count(op)});
  if (!translate_yielding(t, op_block(op, 1), before))
    return false;
  code_close(code, outer);
  return read_variables(t, after, results_of(op));
}

// The op around it sees to its operands.
static bool translate_terminator(Translator *t, MlirOperation op) {
  (void)t, (void)op;
  return true;
}

//===--- Intrinsics ---===//

// Null after an error. A lowering has not been through --npuc-expand-math.
static MlirOperation expanded_intrinsic(Translator *t, MlirOperation invoke) {
  Arena *arena = t->code.arena;
  const char *name = op_string(invoke, "intrinsic");
  MlirOperation found = {map_get_string(&t->lowerings, name)};
  if (found.ptr)
    return found;
  for (MlirOperation at = op_parent(invoke); at.ptr && !found.ptr; at = op_parent(at))
    found = op_is(at, "builtin.module") ? intrinsic_lookup(at, name) : NO_OP;
  if (!found.ptr) {
    op_error(invoke, "names @%s, which is no intrinsic of this module", name);
    return NO_OP;
  }
  MlirOperation copy = mlirOperationClone(found);
  VEC_PUSH(arena, &t->copies, copy);
  map_put_string(arena, &t->lowerings, name, copy.ptr);
  Builder b = builder_new(arena, op_context(invoke));
  MathUnit unit = {.has_fma = !t->code.language->multiply_add, .has_f64 = t->has_f64};
  return math_expand(&b, copy, unit) ? copy : NO_OP;
}

static bool translate_invoke(Translator *t, MlirOperation invoke) {
  Code *code = &t->code;
  MlirOperation op = expanded_intrinsic(t, invoke);
  if (!op.ptr)
    return false;
  Intrinsic intrinsic = intrinsic_of(code->arena, op);
  if (!invoke_matches(code->arena, invoke, &intrinsic))
    return false;
  MlirBlock lowering = op_block(op, invoke_resets(invoke) ? INTRINSIC_RESET : INTRINSIC_UPDATE);
  int views = access_leading_operands(invoke);
  IndexList indices = mapped_indices(t, invoke, "indices", views);
  for (int i = 0; i < indices.count; i++) {
    int position = i < views ? (2 * i) + 1 : (2 * intrinsic.operands.count) + i - views;
    define_scalar(t, mlirBlockGetArgument(lowering, position), c_index(code, indices.items[i]));
    if (i >= views)
      continue;
    MlirValue argument = mlirBlockGetArgument(lowering, position - 1);
    const Array *memory = memory_of(t, op_operand(invoke, i));
    if (c_is_float(memory->element) != c_is_float(c_type_of(value_type(argument))))
      return op_error(invoke, "view %d must hold %s", i,
                      type_text(code->arena, intrinsic.operands.items[i].element));
    define_memory(t, argument, *memory);
  }
  return translate_block(t, lowering);
}

// The function is declared here, and defined in another file of the user's program.
static bool translate_call(Translator *t, MlirOperation call) {
  Code *code = &t->code;
  const char *name = op_string(call, "function");
  if (t->target->gpu || !is_identifier(name))
    return refuse_to_write(t, call, t->target->gpu ? "" : "its function has no name of C");
  Text parameters = {.arena = code->arena}, arguments = {.arena = code->arena};
  NodeList operands = {0};
  for (int i = 0; i < op_operand_count(call); i++) {
    MlirValue argument = op_operand(call, i);
    CType type = c_type_of(value_type(argument));
    const char *comma = i ? ", " : "";
    if (!mlirTypeIsAMemRef(value_type(argument))) {
      text_printf(&parameters, "%s%s", comma, code->language->types[type]);
      text_printf(&arguments, "%s#%d", comma, operands.count);
      VEC_PUSH(code->arena, &operands, c_convert(code, scalar_of(t, argument), type));
      continue;
    }
    // An intrinsic writes only its first operand.
    const Array *memory = memory_of(t, argument);
    const char *pointer =
        arena_printf(code->arena, "%s%s *", mlirBlockArgumentGetArgNumber(argument) ? "const " : "",
                     code->language->types[type]);
    text_printf(&parameters, "%s%s", comma, pointer);
    text_printf(&arguments, "%s%s&#%d", comma,
                memory->element == type ? "" : arena_printf(code->arena, "(%s)", pointer),
                operands.count);
    if (!memory->is_variable)
      text_printf(&arguments, "[#%d]", operands.count + 1);
    VEC_PUSH(code->arena, &operands, memory->name);
    VEC_PUSH(code->arena, &operands, c_index(code, index_from(t, op_operand(call, ++i))));
  }
  VEC_PUSH(code->arena, &t->callees, name);
  CODE(code, NODE_EFFECT, .operands = operands,
       .format = arena_printf(code->arena, "%s(%s)", name, text_string(&arguments)),
       .helper = arena_printf(code->arena, "void %s(%s);", name,
                              parameters.length ? text_string(&parameters) : "void"));
  return true;
}

const Translation control_translations[] = {
    {"loop.call", translate_call},
    {"loop.for", translate_for},
    {"loop.if", translate_if},
    {"loop.grid", translate_grid},
    {"loop.barrier", translate_barrier},
    {"loop.shuffle", translate_shuffle},
    {"loop.invoke", translate_invoke},
    {"loop.ptx", translate_ptx},
    {"scf.if", translate_scf_if},
    {"scf.for", translate_scf_for},
    {"scf.while", translate_scf_while},
    {"scf.yield", translate_terminator},
    {"scf.condition", translate_terminator},
    {"func.return", translate_terminator},
    {0},
};
