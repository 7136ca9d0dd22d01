#include "dialects/loop/dispatch.h"

#include "ir/function.h"

#include <string.h>

enum { DIMENSIONS = GRID_THREAD_X };
static const char *const size_names[] = {"blocks", "threads"};

MlirOperation loop_dispatch(Builder *b, const char *function, ValueList arguments,
                            MlirOperation grid) {
  const int64_t *extents = op_extents(b->arena, grid).items;
  int64_t shared = grid_shared_bytes(b->arena, grid);
  return IR_OP(
      b, "loop.dispatch", OPERAND_LIST(arguments),
      ATTRIBUTES({"function", symbol_attribute(b->context, function)},
                 {"blocks", ints_attribute(b->context, extents, DIMENSIONS)},
                 {"threads", ints_attribute(b->context, extents + DIMENSIONS, DIMENSIONS)},
                 {"shared_bytes", shared ? int_attribute(b->context, shared) : NO_ATTRIBUTE}));
}

int64_t dispatch_extent(MlirOperation dispatch, GridAxis axis) {
  Arena arena = {0};
  MlirAttribute sizes = op_attribute(dispatch, size_names[(int)axis / DIMENSIONS]);
  int64_t extent = attribute_ints(&arena, sizes).items[(int)axis % DIMENSIONS];
  arena_free(&arena);
  return extent;
}

MlirOperation device_module_of(MlirOperation module) {
  FOR_EACH_OP (op, op_body(module)) {
    const char *device = op_is(op, "builtin.module") ? op_string(op, DEVICE_ATTRIBUTE) : NULL;
    if (device && strcmp(device, "gpu") == 0)
      return op;
  }
  return NO_OP;
}

MlirOperation device_function_grid(MlirOperation function) {
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "loop.grid"))
      return op;
  return NO_OP;
}

static void parse_dispatch(Parser *parser) {
  parser_add_attribute(parser, "function", parse_symbol(parser, "a function, such as @relu_0"));
  parse_expect(parser, "(");
  OperandList arguments = parse_operands(parser);
  parse_expect(parser, ")");
  for (int i = 0; i < COUNT_OF(size_names); i++) {
    parse_expect(parser, size_names[i]);
    parser_add_attribute(parser, size_names[i], parse_attribute(parser));
  }
  if (parse_accept(parser, "shared"))
    parser_add_attribute(parser, "shared_bytes", int_attribute(parser->context, parse_int(parser)));
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, arguments);
}

static void print_dispatch(Printer *printer, MlirOperation dispatch) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(dispatch, "function"));
  print_text(printer, "(");
  print_operands(printer, dispatch, 0, op_operand_count(dispatch));
  print_text(printer, ")");
  for (int i = 0; i < COUNT_OF(size_names); i++) {
    print_text(printer, " %s ", size_names[i]);
    print_attribute(printer, op_attribute(dispatch, size_names[i]));
  }
  if (op_attribute(dispatch, "shared_bytes").ptr)
    print_text(printer, " shared %lld", (long long)dispatch_shared_bytes(dispatch));
  print_extra_attributes(printer, dispatch, false);
  print_operand_types(printer, dispatch, 0, op_operand_count(dispatch));
}

static bool verify_dispatch(MlirOperation dispatch, Arena *arena) {
  for (int i = 0; i < COUNT_OF(size_names); i++) {
    IntList sizes = attribute_ints(arena, op_attribute(dispatch, size_names[i]));
    bool valid = sizes.count == DIMENSIONS;
    for (int k = 0; k < sizes.count; k++)
      valid &= sizes.items[k] > 0;
    if (!valid)
      return op_error(dispatch, "needs three positive numbers of %s", size_names[i]);
  }
  if (dispatch_shared_bytes(dispatch) < 0)
    return op_error(dispatch, "has a negative amount of shared memory");
  bool counts = false;
  for (int i = 0; i < op_operand_count(dispatch); i++) {
    MlirType type = value_type(op_operand(dispatch, i));
    if (mlirTypeIsAIndex(type))
      counts = true;
    else if (counts || !mlirTypeIsAMemRef(type))
      return op_error(dispatch, "takes buffers, and then an index for each loop around it");
    else if (!verify_shaped_type(dispatch, arena, "argument", type, true))
      return false;
  }
  return !op_enclosing(dispatch, "loop.grid").ptr ||
         op_error(dispatch, "cannot be inside a 'loop.grid'");
}

static const OpDef ops[] = {
    {.name = "loop.dispatch",
     .summary = "Starts a function of the device module, once the one before it has ended. It is "
                "what --gpu-split-modules leaves of a `loop.grid`. It takes buffers, and then the "
                "variable of each loop around it, outermost first.",
     .example = "loop.dispatch @step_0(%A, %C, %t) blocks [8, 1, 1] threads [128, 1, 1] shared "
                "512\n    : memref<64x64xf32>, memref<64xf32>, index",
     .operands = "arguments...",
     ATTRIBUTE_DEFS({"function", ATTRIBUTE_SYMBOL, false, "A function of the device module."},
                    {"blocks", ATTRIBUTE_INTS, false, "Their number along x, y and z."},
                    {"threads", ATTRIBUTE_INTS, false, "Likewise, in each block."},
                    {"shared_bytes", ATTRIBUTE_INT, true, "The shared memory of each block."}),
     .verify = verify_dispatch,
     .parse = parse_dispatch,
     .print = print_dispatch},
};

const OpTable loop_dispatch_ops = OP_TABLE(ops);
