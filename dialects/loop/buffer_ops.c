// The ops that make, read, write and pass buffers.
#include "dialects/loop/bounds.h"
#include "dialects/loop/gpu.h"
#include "dialects/loop/requests.h"

#include <inttypes.h>
#include <string.h>

static bool verify_load(MlirOperation load, Arena *arena) {
  if (!verify_read(load, arena))
    return false;
  Shape shape = value_shape(accessed_buffer(load));
  return verify_no_certain_overrun(load, arena, shape.dims);
}

static void parse_store(Parser *parser) {
  IndexScope scope = {0};
  BridgeOperand value = parse_operand(parser);
  parse_expect(parser, ",");
  BridgeOperand buffer = parse_operand(parser);
  Access access = {.indices = parse_subscripts(parser, &scope)};
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  MlirType type = parse_type(parser);
  if (type.ptr && !mlirTypeIsAShaped(type))
    parse_error(parser, "expected the type of the buffer that is written");
  if (parser->failed)
    return;
  parser_add_operand(parser, buffer, type);
  parser_add_operand(parser, value, scalar_type(element_of(type)));
  parser_add_access(parser, &scope, access);
}

static void print_store(Printer *printer, MlirOperation store) {
  print_text(printer, " ");
  print_value(printer, op_operand(store, 1));
  print_text(printer, ", ");
  print_value(printer, accessed_buffer(store));
  print_subscripts(printer, printable_access(printer, store).indices);
  print_extra_attributes(printer, store, false);
  print_text(printer, " : ");
  print_type(printer, value_type(accessed_buffer(store)));
}

static bool verify_store(MlirOperation store, Arena *arena) {
  if (!access_verify(store))
    return false;
  if (access_leading_operands(store) != 2)
    return op_error(store, "takes a buffer and a value before its indices");
  MlirValue buffer = accessed_buffer(store);
  if (!verify_shaped_type(store, arena, "buffer", value_type(buffer), true))
    return false;
  Shape shape = value_shape(buffer);
  if (access_index_count(store) != shape.rank)
    return op_error(store, "has %d indices for %d dimensions", access_index_count(store),
                    shape.rank);
  if (!mlirTypeEqual(value_type(op_operand(store, 1)), value_scalar_type(buffer)))
    return op_error(store, "its value must have the type %s",
                    type_text(arena, value_scalar_type(buffer)));
  return verify_writable(store, buffer) && verify_no_certain_overrun(store, arena, shape.dims);
}

static void parse_prefetch(Parser *parser) {
  IndexScope scope = {0};
  BridgeOperand buffer = parse_operand(parser);
  Access access = {.indices = parse_subscripts(parser, &scope)};
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  parser_add_operand(parser, buffer, parse_type(parser));
  parser_add_access(parser, &scope, access);
}

static void print_prefetch(Printer *printer, MlirOperation prefetch) {
  print_text(printer, " ");
  print_value(printer, accessed_buffer(prefetch));
  print_subscripts(printer, printable_access(printer, prefetch).indices);
  print_extra_attributes(printer, prefetch, false);
  print_text(printer, " : ");
  print_type(printer, value_type(accessed_buffer(prefetch)));
}

static bool verify_prefetch(MlirOperation prefetch, Arena *arena) {
  if (!access_verify(prefetch))
    return false;
  if (access_leading_operands(prefetch) != 1)
    return op_error(prefetch, "takes one buffer before its indices");
  MlirType type = value_type(accessed_buffer(prefetch));
  if (!verify_shaped_type(prefetch, arena, "buffer", type, true))
    return false;
  return access_index_count(prefetch) == shape_of(type).rank ||
         op_error(prefetch, "has %d indices for %d dimensions", access_index_count(prefetch),
                  shape_of(type).rank);
}

static void parse_alloc(Parser *parser) {
  parser_add_attribute(parser, "name", bridge_parse_string(parser->bridge));
  if (parse_accept(parser, "in")) {
    parser_add_attribute(parser, "space", parse_keyword(parser, "arena, scratch, shared or stack"));
    if (parse_accept(parser, "at"))
      parser_add_attribute(parser, "offset", int_attribute(parser->context, parse_int(parser)));
  }
  parse_alloc_requests(parser);
  parse_attributes_and_result(parser);
}

static void print_alloc(Printer *printer, MlirOperation alloc) {
  print_optional_attribute(printer, alloc, "name");
  if (op_string(alloc, "space"))
    print_text(printer, " in %s", op_string(alloc, "space"));
  if (op_attribute(alloc, "offset").ptr)
    print_text(printer, " at %" PRId64, op_int(alloc, "offset", 0));
  print_alloc_requests(printer, alloc);
  print_attributes_and_result(printer, alloc);
}

static bool verify_alloc(MlirOperation alloc, Arena *arena) {
  if (!verify_shaped_type(alloc, arena, "result", value_type(op_result(alloc, 0)), true))
    return false;
  const char *space = op_string(alloc, "space");
  bool is_shared = space && strcmp(space, SPACE_SHARED) == 0;
  bool addressed =
      space && (is_shared || strcmp(space, SPACE_ARENA) == 0 || strcmp(space, SPACE_SCRATCH) == 0);
  if (space && !addressed && strcmp(space, SPACE_STACK) != 0)
    return op_error(alloc, "has the unknown space '%s'; there are arena, scratch, shared and stack",
                    space);
  if (addressed != (op_attribute(alloc, "offset").ptr != NULL))
    return op_error(
        alloc,
        "has an offset when it is in the arena, in scratch or in shared memory, and only then");
  if (is_shared && !op_enclosing(alloc, "loop.grid").ptr)
    return op_error(alloc, "can be in shared memory only inside a 'loop.grid'");
  if (addressed && !is_shared && op_enclosing(alloc, "loop.grid").ptr)
    return op_error(alloc, "cannot have the space '%s' inside a 'loop.grid'", space);
  int64_t offset = op_int(alloc, "offset", 0);
  if (offset < 0 || offset > MAX_ELEMENTS * 64 || offset % 64)
    return op_error(alloc, "its offset must be a multiple of 64 between 0 and 2^46");
  return verify_alloc_requests(alloc, arena);
}

static const char *name_alloc(MlirOperation alloc, int position) {
  (void)position;
  return op_string(alloc, "name");
}

static void parse_view(Parser *parser) {
  BridgeOperand buffer = parse_operand(parser);
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  MlirType type = parse_type(parser);
  if (type.ptr && shaped_type_problem(type))
    parse_error(parser, "this type %s", shaped_type_problem(type));
  parser_add_operand(parser, buffer, type);
  if (!parser->failed)
    parser_add_result(parser, view_type(type));
}

static bool verify_view(MlirOperation view, Arena *arena) {
  MlirType source = value_type(op_operand(view, 0));
  if (!verify_shaped_type(view, arena, "buffer", source, true))
    return false;
  return mlirTypeEqual(value_type(op_result(view, 0)), view_type(source)) ||
         op_error(view, "its result must be %s", type_text(arena, view_type(source)));
}

static const char *constant_problem(MlirAttribute value) {
  if (!mlirAttributeIsADenseElements(value) && !mlirAttributeIsADenseResourceElements(value))
    return "is not written as 'dense' or 'dense_resource'";
  return shaped_type_problem(mlirAttributeGetType(value));
}

static MlirType constant_type(MlirAttribute value) {
  MlirType tensor = mlirAttributeGetType(value);
  return buffer_type(shape_of(tensor), element_of(tensor), NULL);
}

static void parse_constant(Parser *parser) {
  MlirAttribute value = parse_attribute(parser);
  if (value.ptr && constant_problem(value))
    parse_error(parser, "the constant %s", constant_problem(value));
  parser_add_attribute(parser, "value", value);
  parse_attribute_dictionary(parser);
  if (!parser->failed)
    parser_add_result(parser, constant_type(value));
}

static void print_constant(Printer *printer, MlirOperation constant) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(constant, "value"));
  print_extra_attributes(printer, constant, false);
}

static bool verify_constant(MlirOperation constant, Arena *arena) {
  MlirAttribute value = op_attribute(constant, "value");
  if (constant_problem(value))
    return op_error(constant, "its value %s", constant_problem(value));
  if (!mlirTypeEqual(value_type(op_result(constant, 0)), constant_type(value)))
    return op_error(constant, "its result must be %s", type_text(arena, constant_type(value)));
  return true;
}

static const char *name_constant(MlirOperation constant, int position) {
  (void)constant, (void)position;
  return "weight";
}

static void parse_launch(Parser *parser) {
  parser_add_attribute(parser, "kernel", parse_symbol(parser, "a kernel, such as @matmul"));
  parse_expect(parser, "(");
  OperandList arguments = parse_operands(parser);
  parse_expect(parser, ")");
  parse_expect(parser, "on");
  parser_add_attribute(parser, "device", parse_keyword(parser, "a device, such as cpu"));
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, arguments);
}

static void print_launch(Printer *printer, MlirOperation launch) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(launch, "kernel"));
  print_text(printer, "(");
  print_operands(printer, launch, 0, op_operand_count(launch));
  print_text(printer, ") on %s", op_string(launch, "device"));
  print_extra_attributes(printer, launch, false);
  print_operand_types(printer, launch, 0, op_operand_count(launch));
}

// The kernel is looked up by --loop-outline-kernels, which can do so in constant time.
static bool verify_launch(MlirOperation launch, Arena *arena) {
  const char *device = op_string(launch, "device");
  if (strcmp(device, "cpu") != 0 && strcmp(device, "npu") != 0 && strcmp(device, "gpu") != 0)
    return op_error(launch, "has the unknown device '%s'; there are cpu, gpu and npu", device);
  for (int i = 0; i < op_operand_count(launch); i++)
    if (!verify_shaped_type(launch, arena, "argument", value_type(op_operand(launch, i)), true))
      return false;
  return true;
}

static const OpDef ops[] = {
    {.name = "loop.load",
     .summary = "Reads one element of a buffer.",
     .example = "%x = loop.load %A[%i - 1, %j] if %i >= 1 else %zero : memref<8x8xf32>",
     .operands = "buffer fallback? indices...",
     .results = "element",
     ATTRIBUTE_DEFS(READ_ATTRIBUTE_DEFS),
     .traits = BRIDGE_READS,
     .verify = verify_load,
     .parse = parse_read,
     .print = print_read},
    {.name = "loop.store",
     .summary = "Writes one element of a buffer. Stages become these once they are scheduled.",
     .example = "loop.store %x, %B[%i, %j] : memref<8x8xf32>",
     .operands = "buffer value indices...",
     ATTRIBUTE_DEFS({"indices", ATTRIBUTE_MAP, true, "The position of the element."}),
     .verify = verify_store,
     .parse = parse_store,
     .print = print_store},
    {.name = "loop.prefetch",
     .summary = "Asks the processor to bring an element's cache line near. It changes no result, "
                "and the position may lie outside the buffer.",
     .example = "loop.prefetch %A[%i + 2, 0] : memref<64x16xf32>",
     .operands = "buffer indices...",
     ATTRIBUTE_DEFS({"indices", ATTRIBUTE_MAP, true, "The position of the element."}),
     .verify = verify_prefetch,
     .parse = parse_prefetch,
     .print = print_prefetch},
    {.name = "loop.alloc",
     .summary = "A buffer that lives until the end of its block, so each iteration of a loop "
                "around it has its own. The memref's memory space is its scope.",
     .example = "%acc = loop.alloc \"acc\" : memref<6x16xf32, \"local\">\n"
                "%t = loop.alloc in arena at 4096 : memref<56x56xf32>",
     .results = "buffer",
     ATTRIBUTE_DEFS({"name", ATTRIBUTE_STRING, true, "A name for readers."},
                    {"space", ATTRIBUTE_STRING, true,
                     "From the memory plan: `arena`, `scratch` (the thread's), `shared` (the "
                     "block's) or `stack`."},
                    {"offset", ATTRIBUTE_INT, true, "In bytes, within any of these but the stack."},
                    ALLOC_REQUEST_DEFS),
     .traits = BRIDGE_ALLOCATES,
     .verify = verify_alloc,
     .parse = parse_alloc,
     .print = print_alloc,
     .name_result = name_alloc},
    {.name = "loop.view",
     .summary = "A buffer's storage as one row of signless elements, with a byte for each bool.",
     .example = "%flat = loop.view %A : memref<64x32xf32>",
     .operands = "buffer",
     .results = "row",
     .traits = BRIDGE_PURE,
     .verify = verify_view,
     .parse = parse_view,
     .print = print_operand_and_type},
    {.name = "loop.constant",
     .summary = "A read-only buffer among the artifact's weights.",
     .example = "%w = loop.constant dense<[1.0, 2.0]> : tensor<2xf32>",
     .results = "buffer",
     ATTRIBUTE_DEFS({"value", ATTRIBUTE_ANY, false, "The elements."}),
     .traits = BRIDGE_PURE,
     .parent = "func.func",
     .verify = verify_constant,
     .parse = parse_constant,
     .print = print_constant,
     .name_result = name_constant},
    {.name = "loop.launch",
     .summary = "One step of a host program: runs a kernel on a device.",
     .example = "loop.launch @relu(%x, %y) on cpu : memref<8xf32>, memref<8xf32>",
     .operands = "buffers...",
     ATTRIBUTE_DEFS({"kernel", ATTRIBUTE_SYMBOL, false, "A private function on buffers."},
                    {"device", ATTRIBUTE_STRING, false, "`cpu`, `gpu` or `npu`."}),
     .parent = "func.func",
     .verify = verify_launch,
     .parse = parse_launch,
     .print = print_launch},
};

const OpTable loop_buffer_ops = OP_TABLE(ops);
