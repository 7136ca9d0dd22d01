// The dialect, and the ops that do no work: buffers, layers, tokens and an encoded stream.
#include "dialects/npu/internal.h"
#include "dialects/te/read.h"
#include "ir/constant.h"
#include "ir/function.h"

#include <inttypes.h>
#include <string.h>

static const char *const engine_names[ENGINE_COUNT] = {"load", "matrix", "vector", "store"};

Memory npu_memory(MlirValue buffer) {
  const char *scope = buffer_scope(value_type(buffer));
  Memory memory = scope ? memory_named(scope) : MEMORY_DRAM;
  return scope && memory == MEMORY_DRAM ? MEMORY_COUNT : memory;
}

int64_t npu_address(MlirValue buffer) {
  if (mlirValueIsAOpResult(buffer))
    return op_int(value_owner(buffer), "address", -1);
  MlirAttribute address =
      function_attribute(value_owner(buffer), "arg_attrs",
                         (int)mlirBlockArgumentGetArgNumber(buffer), ADDRESS_ATTRIBUTE);
  return address.ptr ? mlirIntegerAttrGetValueInt(address) : -1;
}

bool stream_has_tokens(MlirOperation stream) {
  NpuToken token;
  FOR_EACH_OP (op, op_body(stream))
    if (npu_read_token(op, &token))
      return true;
  return false;
}

const char *npu_buffer_label(Arena *arena, MlirValue buffer) {
  MlirOperation alloc = value_definition(buffer);
  if (!alloc.ptr)
    return arena_printf(arena, "argument %d", (int)mlirBlockArgumentGetArgNumber(buffer));
  const char *name = op_string(alloc, "name");
  return name ? arena_printf(arena, "'%s'", name) : "a buffer without a name";
}

MlirValue npu_alloc(Builder *b, const char *name, Memory memory, int64_t bytes) {
  MlirType type = buffer_type((Shape){1, {bytes}}, mlirIntegerTypeGet(b->context, 8),
                              memory == MEMORY_DRAM ? NULL : memory_name(memory));
  return IR_VALUE(b, "npu.alloc", RESULT(type),
                  ATTRIBUTES({"name", name ? string_attribute(b->context, name) : NO_ATTRIBUTE}));
}

static void parse_alloc(Parser *parser) {
  parser_add_attribute(parser, "name", bridge_parse_string(parser->bridge));
  if (parse_accept(parser, "at"))
    parser_add_attribute(parser, "address", int_attribute(parser->context, parse_int(parser)));
  parse_attributes_and_result(parser);
}

static void print_alloc(Printer *printer, MlirOperation alloc) {
  print_optional_attribute(printer, alloc, "name");
  if (op_attribute(alloc, "address").ptr)
    print_text(printer, " at %" PRId64, op_int(alloc, "address", 0));
  print_attributes_and_result(printer, alloc);
}

static bool verify_alloc(MlirOperation alloc, Arena *arena) {
  MlirValue buffer = op_result(alloc, 0);
  if (!verify_shaped_type(alloc, arena, "result", value_type(buffer), true))
    return false;
  if (npu_memory(buffer) == MEMORY_COUNT)
    return op_error(alloc,
                    "has the scope '%s'; an NPU has activation, weight and accumulator, and DRAM "
                    "is written without a scope",
                    buffer_scope(value_type(buffer)));
  int64_t address = op_int(alloc, "address", 0);
  if (address < 0 || address > MAX_ELEMENTS)
    return op_error(alloc, "its address must be between 0 and 2^40");
  return verify_in_stream(alloc, arena);
}

static const char *name_alloc(MlirOperation alloc, int position) {
  (void)position;
  return op_string(alloc, "name");
}

void npu_layer(Builder *b, const char *kernel, int64_t macs) {
  IR_OP(b, "npu.layer",
        ATTRIBUTES({"name", string_attribute(b->context, kernel)},
                   {"macs", int_attribute(b->context, macs)}));
}

static void parse_layer(Parser *parser) {
  parser_add_attribute(parser, "name", parse_string(parser, "the layer's name, in quotes"));
  int64_t macs = parse_accept(parser, "macs") ? parse_int(parser) : 0;
  parser_add_attribute(parser, "macs", int_attribute(parser->context, macs));
  parse_attribute_dictionary(parser);
}

static void print_layer(Printer *printer, MlirOperation layer) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(layer, "name"));
  if (op_int(layer, "macs", 0))
    print_text(printer, " macs %" PRId64, op_int(layer, "macs", 0));
  print_extra_attributes(printer, layer, false);
}

static bool verify_layer(MlirOperation layer, Arena *arena) {
  int64_t macs = op_int(layer, "macs", 0);
  if (macs < 0 || macs > MAX_ELEMENTS * 64)
    return op_error(layer, "its multiply-adds must be between 0 and 2^46");
  return verify_in_stream(layer, arena);
}

// ENGINE_COUNT when there is none of that name.
static Engine engine_of(MlirOperation token, const char *end) {
  const char *name = op_string(token, end);
  int engine = 0;
  while (engine < ENGINE_COUNT && strcmp(engine_names[engine], name) != 0)
    engine++;
  return (Engine)engine;
}

void npu_token(Builder *b, NpuToken token) {
  IR_OP(b, token.is_push ? "npu.push" : "npu.pop",
        ATTRIBUTES({"from", string_attribute(b->context, engine_names[token.from])},
                   {"to", string_attribute(b->context, engine_names[token.to])}));
}

bool npu_read_token(MlirOperation op, NpuToken *token) {
  bool is_push = op_is(op, "npu.push");
  if (!is_push && !op_is(op, "npu.pop"))
    return false;
  *token = (NpuToken){is_push, engine_of(op, "from"), engine_of(op, "to")};
  return true;
}

static void parse_token(Parser *parser) {
  parser_add_attribute(parser, "from", parse_keyword(parser, "an engine, such as load"));
  parse_expect(parser, "->");
  parser_add_attribute(parser, "to", parse_keyword(parser, "an engine, such as matrix"));
  parse_attribute_dictionary(parser);
}

static void print_token(Printer *printer, MlirOperation token) {
  print_text(printer, " %s -> %s", op_string(token, "from"), op_string(token, "to"));
  print_extra_attributes(printer, token, false);
}

static bool verify_token(MlirOperation token, Arena *arena) {
  Engine from = engine_of(token, "from"), to = engine_of(token, "to");
  if (from == ENGINE_COUNT || to == ENGINE_COUNT || from == to)
    return op_error(token, "must join two of the engines load, matrix, vector and store");
  return verify_in_stream(token, arena);
}

static void release(void *owner) {
  Arena arena = *(Arena *)owner;
  arena_free(&arena);
}

void npu_encoded(Builder *b, const void *bytes, int64_t length) {
  Arena arena = {0};
  const void *copy = arena_copy(&arena, bytes, (size_t)length, 1);
  Arena *owner = ARENA_NEW(&arena, Arena, 1);
  *owner = arena;
  MlirType type = tensor_type((Shape){1, {length}}, mlirIntegerTypeGet(b->context, 8));
  MlirAttribute value = constant_attribute(type, "stream", copy, release, owner);
  IR_OP(b, "npu.encoded", ATTRIBUTES({"value", value}));
}

MlirAttribute stream_encoding(MlirOperation function) {
  MlirOperation first = mlirBlockGetFirstOperation(op_body(function));
  return op_is(first, "npu.encoded") ? op_attribute(first, "value") : NO_ATTRIBUTE;
}

static void parse_encoded(Parser *parser) {
  parser_add_attribute(parser, "value", parse_attribute(parser));
  parse_attribute_dictionary(parser);
}

static void print_encoded(Printer *printer, MlirOperation encoded) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(encoded, "value"));
  print_extra_attributes(printer, encoded, false);
}

static bool verify_encoded(MlirOperation encoded, Arena *arena) {
  MlirAttribute value = op_attribute(encoded, "value");
  if ((!mlirAttributeIsADenseElements(value) && !mlirAttributeIsADenseResourceElements(value)) ||
      shaped_type_problem(mlirAttributeGetType(value)) ||
      element_code(element_of(mlirAttributeGetType(value))) != NPUC_INT8)
    return op_error(encoded, "its value must be a tensor of i8");
  if (!op_same(mlirBlockGetFirstOperation(mlirOperationGetBlock(encoded)), encoded) ||
      !op_is(op_next(encoded), "func.return"))
    return op_error(encoded, "must be the whole body of its stream");
  return verify_in_stream(encoded, arena);
}

#define TOKEN_DEFS                                                                                 \
  ATTRIBUTE_DEFS({"from", ATTRIBUTE_STRING, false, "`load`, `matrix`, `vector` or `store`."},      \
                 {"to", ATTRIBUTE_STRING, false, "Another of those engines."}),                    \
      .verify = verify_token, .parse = parse_token, .print = print_token

static const OpDef ops[] = {
    {.name = "npu.alloc",
     .summary = "A buffer that lives from its first use to its last: in the SRAM that its scope "
                "names, or without one in DRAM. Only its size in bytes matters.",
     .example = "%a = npu.alloc \"a\" at 4096 : memref<256xi8, \"activation\">",
     .results = "buffer",
     ATTRIBUTE_DEFS({"name", ATTRIBUTE_STRING, true, "A name for readers."},
                    {"address", ATTRIBUTE_INT, true, "In bytes. `--npu-allocate` gives one."}),
     .traits = BRIDGE_ALLOCATES,
     .verify = verify_alloc,
     .parse = parse_alloc,
     .print = print_alloc,
     .name_result = name_alloc},
    {.name = "npu.layer",
     .summary = "Starts a layer of the report and the trace. Its location names the model's nodes.",
     .example = "npu.layer \"conv\" macs 4096",
     ATTRIBUTE_DEFS({"name", ATTRIBUTE_STRING, false, "Its kernel."},
                    {"macs", ATTRIBUTE_INT, false, "The multiply-adds that the model asks for."}),
     .verify = verify_layer,
     .parse = parse_layer,
     .print = print_layer},
    {.name = "npu.push",
     .summary = "The first engine gives the second a token, once its earlier work has ended.",
     .example = "npu.push load -> matrix",
     TOKEN_DEFS},
    {.name = "npu.pop",
     .summary = "The second engine waits for a token from the first, before its later work.",
     .example = "npu.pop load -> matrix",
     TOKEN_DEFS},
    {.name = "npu.encoded",
     .summary = "A whole stream, as the bytes of its file.",
     .example = "npu.encoded dense_resource<stream> : tensor<1024xi8>",
     ATTRIBUTE_DEFS({"value", ATTRIBUTE_ANY, false, "The bytes."}),
     .verify = verify_encoded,
     .parse = parse_encoded,
     .print = print_encoded},
};

static const OpTable stream_ops = OP_TABLE(ops);

const DialectDef npu_dialect = {
    .name = "npu",
    .summary = "An accelerator's instructions, in the order of their stream: the flat body of a "
               "function that is marked `npuc.stream`.",
    .tables = (const OpTable *const[]){&stream_ops, &npu_work_ops, NULL},
};
