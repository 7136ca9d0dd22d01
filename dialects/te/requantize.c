#include "dialects/te/requantize.h"

enum { OPERAND_COUNT = 4, SHIFT_OPERAND = 3 };

static MlirType operand_type(MlirContext context, int position) {
  return mlirIntegerTypeGet(context, position == SHIFT_OPERAND ? 8 : 32);
}

MlirValue te_requantize(Builder *b, MlirValue x, MlirValue bias, MlirValue multiplier,
                        MlirValue shift, OutputRange range) {
  return IR_VALUE(b, "te.requantize", OPERANDS(x, bias, multiplier, shift),
                  RESULT(mlirIntegerTypeGet(b->context, 8)),
                  ATTRIBUTES(OUTPUT_RANGE_ATTRIBUTES(b->context, range)));
}

static void parse(Parser *parser) {
  OperandList operands = parse_operands(parser);
  for (int i = 0; i < operands.count; i++)
    parser_add_operand(parser, operands.items[i], operand_type(parser->context, i));
  parse_attribute_dictionary(parser);
  parser_add_result(parser, mlirIntegerTypeGet(parser->context, 8));
}

static void print(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_operands(printer, op, 0, op_operand_count(op));
  bridge_print_attribute_dictionary(printer->bridge, op, NULL);
}

static bool lies_within(OutputRange range, int low, int high) {
  return range.min >= low && range.max <= high && range.zero_point >= low &&
         range.zero_point <= high;
}

static bool verify(MlirOperation op, Arena *arena) {
  (void)arena;
  bool is_typed =
      mlirTypeEqual(value_type(op_result(op, 0)), mlirIntegerTypeGet(op_context(op), 8));
  for (int i = 0; i < OPERAND_COUNT; i++)
    is_typed &= mlirTypeEqual(value_type(op_operand(op, i)), operand_type(op_context(op), i));
  if (!is_typed)
    return op_error(op, "must take i32, i32, i32 and i8, and give i8");
  OutputRange range = output_range_of(op);
  if (range.min > range.max)
    return op_error(op, "'min' is above 'max'");
  return lies_within(range, INT8_MIN, INT8_MAX) || lies_within(range, 0, UINT8_MAX) ||
         op_error(op, "'zero_point', 'min' and 'max' must all lie in [-128, 127] or in [0, 255]");
}

static const OpDef ops[] = {
    {.name = "te.requantize",
     .summary = "(x + bias) * multiplier / 2^shift + zero_point, clamped, as an i8. The sum wraps "
                "in 32 bits, the product is exact, and a half rounds up. `shift` is an i8 that is "
                "taken into [0, 62]; the other operands are i32.",
     .example = "%y = te.requantize %x, %bias, %multiplier, %shift "
                "{zero_point = 3, min = 0, max = 255}",
     .operands = "x bias multiplier shift",
     .results = "y",
     ATTRIBUTE_DEFS({"zero_point", ATTRIBUTE_INT, false, "What is added after rounding."},
                    {"min", ATTRIBUTE_INT, false, "The lower bound."},
                    {"max", ATTRIBUTE_INT, false,
                     "The upper bound. The result is the low 8 bits, so it may be up to 255."}),
     .traits = BRIDGE_PURE,
     .verify = verify,
     .parse = parse,
     .print = print},
};

const OpTable te_requantize_ops = OP_TABLE(ops);
