// The ops by which a kernel runs an intrinsic, and an intrinsic a C function or PTX.
#include "dialects/loop/bounds.h"
#include "dialects/loop/invoke.h"
#include "dialects/loop/ptx.h"
#include "dialects/te/intrinsic.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void parse_invoke(Parser *parser) {
  parser_add_attribute(parser, "intrinsic", parse_symbol(parser, "an intrinsic, such as @dot"));
  if (parse_accept(parser, "reset"))
    parser_add_attribute(parser, "reset", mlirBoolAttrGet(parser->context, true));
  IndexScope scope = {0};
  Access access = {0};
  OperandList buffers = {0};
  parse_expect(parser, "(");
  while (parse_next_item(parser, ")", buffers.count)) {
    VEC_PUSH(parser->arena, &buffers, parse_operand(parser));
    parse_expect(parser, "[");
    VEC_PUSH(parser->arena, &access.indices, parse_index(parser, &scope));
    parse_expect(parser, "]");
  }
  IndexList parameters =
      parse_accept(parser, "with") ? parse_subscripts(parser, &scope) : (IndexList){0};
  for (int i = 0; i < parameters.count; i++)
    VEC_PUSH(parser->arena, &access.indices, parameters.items[i]);
  parse_attribute_dictionary(parser);
  for (int i = 0; i < buffers.count; i++) {
    parse_expect(parser, i ? "," : ":");
    parser_add_operand(parser, buffers.items[i], parse_type(parser));
  }
  parser_add_access(parser, &scope, access);
}

bool invoke_resets(MlirOperation invoke) {
  MlirAttribute reset = op_attribute(invoke, "reset");
  return reset.ptr && mlirBoolAttrGetValue(reset);
}

static void print_invoke(Printer *printer, MlirOperation invoke) {
  IndexList indices = printable_access(printer, invoke).indices;
  int buffers = access_leading_operands(invoke);
  print_text(printer, " ");
  print_attribute(printer, op_attribute(invoke, "intrinsic"));
  print_text(printer, "%s(", invoke_resets(invoke) ? " reset " : "");
  for (int i = 0; i < buffers; i++) {
    print_value(printer, op_operand(invoke, i));
    print_subscripts(printer, (IndexList){indices.items + i, 1, 1});
    print_text(printer, "%s", i + 1 < buffers ? ", " : ")");
  }
  if (indices.count > buffers) {
    print_text(printer, " with ");
    print_subscripts(
        printer, (IndexList){.items = indices.items + buffers, .count = indices.count - buffers});
  }
  print_extra_attributes(printer, invoke, false);
  print_operand_types(printer, invoke, 0, buffers);
}

// The intrinsic is looked up when its lowering is put in this op's place.
static bool verify_invoke(MlirOperation invoke, Arena *arena) {
  (void)arena;
  if (!access_verify(invoke))
    return false;
  int buffers = access_leading_operands(invoke);
  bool valid = buffers > 0 && buffers <= access_index_count(invoke);
  for (int i = 0; valid && i < buffers; i++)
    valid = op_is(value_owner(op_operand(invoke, i)), "loop.view");
  if (!valid)
    return op_error(invoke, "takes one 'loop.view' or more, each with an offset");
  return verify_writable(invoke, op_operand(invoke, 0));
}

static void parse_arguments(Parser *parser) {
  OperandList arguments = {0}, offsets = {0};
  parse_expect(parser, "(");
  while (parse_next_item(parser, ")", arguments.count)) {
    VEC_PUSH(parser->arena, &arguments, parse_operand(parser));
    BridgeOperand offset = {0};
    if (parse_accept(parser, "[")) {
      offset = parse_operand(parser);
      parse_expect(parser, "]");
    }
    VEC_PUSH(parser->arena, &offsets, offset);
  }
  parse_attribute_dictionary(parser);
  for (int i = 0; i < arguments.count; i++) {
    parse_expect(parser, i ? "," : ":");
    MlirType type = parse_type(parser);
    bool has_offset = offsets.items[i].name.length > 0;
    if (type.ptr && mlirTypeIsAMemRef(type) != has_offset)
      parse_error(parser, "memory is passed with an offset, as in '%%A[%%a]', and nothing else is");
    parser_add_operand(parser, arguments.items[i], type);
    if (has_offset)
      parser_add_operand(parser, offsets.items[i], mlirIndexTypeGet(parser->context));
  }
}

bool invoke_matches(Arena *arena, MlirOperation invoke, const Intrinsic *intrinsic) {
  bool resets = invoke_resets(invoke);
  if (resets && !intrinsic_has_reset(intrinsic->op))
    return op_error(invoke, "@%s has no reset", intrinsic->name);
  int views = resets ? 1 : intrinsic->operands.count;
  if (access_leading_operands(invoke) != views ||
      access_index_count(invoke) != views + intrinsic->parameters.count)
    return op_error(invoke, "@%s takes %d views and %d parameters", intrinsic->name, views,
                    intrinsic->parameters.count);
  for (int i = 0; i < views; i++) {
    MlirType element = intrinsic->operands.items[i].element;
    if (element_bytes(element_of(value_type(op_operand(invoke, i)))) != element_bytes(element))
      return op_error(invoke, "view %d must hold %s", i, type_text(arena, element));
  }
  return true;
}

static void parse_call(Parser *parser) {
  parser_add_attribute(parser, "function", parse_string(parser, "a C function's name, in quotes"));
  parse_arguments(parser);
}

static void parse_ptx(Parser *parser) {
  parser_add_attribute(parser, "text", parse_string(parser, "instructions, in quotes"));
  parse_arguments(parser);
  parse_expect(parser, "->");
  do
    parser_add_result(parser, parse_type(parser));
  while (!parser->failed && parse_accept(parser, ","));
}

static bool is_memory(MlirOperation call, int position) {
  return mlirTypeIsAMemRef(value_type(op_operand(call, position)));
}

static void print_with_arguments(Printer *printer, MlirOperation call, const char *attribute) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(call, attribute));
  print_text(printer, "(");
  for (int i = 0; i < op_operand_count(call); i++) {
    print_text(printer, "%s", i ? ", " : "");
    print_value(printer, op_operand(call, i));
    if (is_memory(call, i)) {
      print_text(printer, "[");
      print_value(printer, op_operand(call, ++i));
      print_text(printer, "]");
    }
  }
  print_text(printer, ")");
  print_extra_attributes(printer, call, false);
  for (int i = 0; i < op_operand_count(call); i += 1 + is_memory(call, i)) {
    print_text(printer, "%s", i ? ", " : " : ");
    print_type(printer, value_type(op_operand(call, i)));
  }
}

static void print_call(Printer *printer, MlirOperation call) {
  print_with_arguments(printer, call, "function");
}

static void print_ptx(Printer *printer, MlirOperation ptx) {
  print_with_arguments(printer, ptx, "text");
  for (int i = 0; i < op_result_count(ptx); i++) {
    print_text(printer, "%s", i ? ", " : " -> ");
    print_type(printer, value_type(op_result(ptx, i)));
  }
}

static bool is_c_name(const char *name) {
  for (const char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at) && *at != '_')
      return false;
  return *name && !isdigit((unsigned char)*name);
}

// Narrower integers would need a sign, which C's calling conventions differ about.
static bool is_c_scalar(MlirType type) {
  return mlirTypeIsAIndex(type) || mlirTypeIsAF32(type) || mlirTypeIsAF64(type) ||
         (mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type) &&
          (mlirIntegerTypeGetWidth(type) == 32 || mlirIntegerTypeGetWidth(type) == 64));
}

static bool verify_arguments(MlirOperation call, Arena *arena) {
  MlirOperation intrinsic = op_enclosing(call, "te.intrinsic");
  if (!intrinsic.ptr)
    return op_error(call, "must be in the lowering of a 'te.intrinsic'");
  for (int i = 0; i < op_operand_count(call); i += 1 + is_memory(call, i)) {
    MlirValue argument = op_operand(call, i);
    if (!is_memory(call, i) && !is_c_scalar(value_type(argument)))
      return op_error(call, "can pass memory, index, i32, i64, f32 and f64, but not %s",
                      type_text(arena, value_type(argument)));
    if (is_memory(call, i) &&
        (!op_same(value_owner(argument), intrinsic) || i + 1 == op_operand_count(call) ||
         !mlirTypeIsAIndex(value_type(op_operand(call, i + 1)))))
      return op_error(call, "can pass only the intrinsic's own memories, each with an offset");
  }
  return true;
}

static bool verify_call(MlirOperation call, Arena *arena) {
  return verify_arguments(call, arena) &&
         (is_c_name(op_string(call, "function")) ||
          op_error(call, "'%s' is no name of a C function", op_string(call, "function")));
}

char ptx_register_letter(MlirType type) {
  if (!is_c_scalar(type))
    return 0;
  if (mlirTypeIsAFloat(type))
    return mlirTypeIsAF32(type) ? 'f' : 'd';
  return mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 32 ? 'r' : 'l';
}

// LLVM ends the process at a placeholder that it cannot fill.
static bool verify_ptx_text(MlirOperation ptx, int registers) {
  for (const char *at = op_string(ptx, "text"); *at; at++) {
    if (*at < ' ' || *at > '~' || strchr("\"\\?", *at))
      return op_error(ptx, "takes one line of ASCII, without quotes, backslashes or '?'");
    if (*at == '$' && (!isdigit((unsigned char)at[1]) || strtol(at + 1, NULL, 10) >= registers))
      return op_error(ptx, "has a '$' that is none of $0 to $%d", registers - 1);
  }
  return true;
}

static bool verify_ptx(MlirOperation ptx, Arena *arena) {
  if (!verify_arguments(ptx, arena))
    return false;
  int registers = op_result_count(ptx);
  for (int i = 0; i < registers; i++) {
    MlirType type = value_type(op_result(ptx, i));
    if (mlirTypeIsAIndex(type) || !ptx_register_letter(type))
      return op_error(ptx, "can give i32, i64, f32 and f64, but not %s", type_text(arena, type));
  }
  Intrinsic intrinsic = intrinsic_of(arena, op_enclosing(ptx, "te.intrinsic"));
  for (int i = 0; i < op_operand_count(ptx); i += 1 + is_memory(ptx, i), registers++) {
    if (!is_memory(ptx, i))
      continue;
    IntrinsicOperand operand =
        intrinsic.operands.items[mlirBlockArgumentGetArgNumber(op_operand(ptx, i)) / 2];
    if (strcmp(operand.scope, "shared") != 0)
      return op_error(ptx, "can address only shared memory, but %%%s is not 'in \"shared\"'",
                      operand.name);
  }
  return verify_ptx_text(ptx, registers);
}

static const OpDef ops[] = {
    {.name = "loop.invoke",
     .summary = "Runs an intrinsic's update, or its reset, on one tile. Tensorized loops become "
                "this once the strides are final.",
     .example = "loop.invoke @dot(%C[%i], %A[%i * 64], %B[0]) with [64, 1]\n"
                "    : memref<8xf32>, memref<512xf32>, memref<64xf32>",
     .operands = "views indices...",
     ATTRIBUTE_DEFS({"intrinsic", ATTRIBUTE_SYMBOL, false, "A `te.intrinsic` of the module."},
                    {"reset", ATTRIBUTE_BOOL, true, "Runs the reset, which takes only one view."},
                    {"indices", ATTRIBUTE_MAP, true, "Each offset, and then each parameter."}),
     .verify = verify_invoke,
     .parse = parse_invoke,
     .print = print_invoke},
    {.name = "loop.call",
     .summary = "In an intrinsic's lowering, calls a C function that returns nothing. Memory "
                "becomes a pointer to the element at the offset, and an index an `int64_t`.",
     .example = "loop.call \"clear\"(%C[%c], %n) : memref<?xf32>, index",
     .operands = "arguments...",
     ATTRIBUTE_DEFS({"function", ATTRIBUTE_STRING, false, "Defined by a file given to `--link`."}),
     .verify = verify_call,
     .parse = parse_call,
     .print = print_call},
    {.name = "loop.ptx",
     .summary = "In an intrinsic's lowering, runs instructions of an NVIDIA GPU that give values "
                "and change no memory. `$0`, `$1`, ... are the results and then the arguments. "
                "Memory becomes the 32-bit shared address of the element at the offset.",
     .example = "%word = loop.ptx \"ld.shared.b32 $0, [$1];\"(%A[%a]) : memref<?xf16> -> i32",
     .operands = "arguments...",
     .results = "value others...",
     ATTRIBUTE_DEFS({"text", ATTRIBUTE_STRING, false, "The instructions."}),
     .traits = BRIDGE_READS,
     .verify = verify_ptx,
     .parse = parse_ptx,
     .print = print_ptx},
};

const OpTable loop_call_ops = OP_TABLE(ops);
