// #graph.layout. Its parameter is the array [map, low, high, value], in one spelling for each
// layout, so that equal layouts give equal types.
#include "dialects/graph/layout.h"

#include "ir/syntax.h"
#include "support/integer.h"

#include <math.h>

enum { PART_MAP, PART_LOW, PART_HIGH, PART_VALUE, PART_COUNT };

static bool read_digit(MlirAffineExpr expr, int64_t symbol_value, Digit *digit) {
  if (mlirAffineExprIsADim(expr)) {
    *digit = (Digit){.dimension = (int)mlirAffineDimExprGetPosition(expr), .stride = 1};
    return true;
  }
  bool is_mod = mlirAffineExprIsAMod(expr);
  if ((!is_mod && !mlirAffineExprIsAFloorDiv(expr)) ||
      !read_digit(mlirAffineBinaryOpExprGetLHS(expr), symbol_value, digit))
    return false;
  // A divisor is a constant, a symbol or a multiple of a symbol.
  MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(expr);
  int64_t divisor = 1;
  if (mlirAffineExprIsAMul(right) && mlirAffineExprIsASymbol(mlirAffineBinaryOpExprGetLHS(right))) {
    divisor = symbol_value;
    right = mlirAffineBinaryOpExprGetRHS(right);
  }
  int64_t factor = mlirAffineExprIsASymbol(right) ? symbol_value : 0;
  if (mlirAffineExprIsAConstant(right))
    factor = mlirAffineConstantExprGetValue(right);
  int64_t reach;
  if (!checked_mul(divisor, factor, &divisor) || divisor < 1 || digit->radix % divisor ||
      !checked_mul(digit->stride, divisor, &reach) || reach > MAX_ELEMENTS)
    return false;
  digit->radix = is_mod ? divisor : digit->radix / divisor;
  digit->stride = is_mod ? digit->stride : reach;
  return true;
}

// Whether the dimension's digits go from the units up to a highest one, with none left over.
static bool digits_cover(const Layout *layout, int dimension) {
  int unvisited = 0;
  for (int i = 0; i < layout->storage_rank; i++)
    unvisited += layout->digits[i].dimension == dimension;
  for (int64_t stride = 1; stride; unvisited--) {
    int i = 0;
    while (i < layout->storage_rank &&
           (layout->digits[i].dimension != dimension || layout->digits[i].stride != stride))
      i++;
    if (i == layout->storage_rank)
      return false;
    stride *= layout->digits[i].radix;
  }
  return unvisited == 0;
}

const char *layout_from_map(MlirAffineMap map, int64_t symbol_value, Layout *layout) {
  if (mlirAffineMapGetNumDims(map) > MAX_RANK || mlirAffineMapGetNumResults(map) > MAX_RANK)
    return "a layout may have at most 12 logical and 12 stored dimensions";
  *layout = (Layout){.rank = (int)mlirAffineMapGetNumDims(map)};
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    Digit digit;
    if (!read_digit(mlirAffineMapGetResult(map, i), symbol_value, &digit))
      return "each result of a layout must be one digit of one dimension, such as 'd0', "
             "'d0 floordiv 8', 'd0 mod 8' or '(d0 floordiv 8) mod 4'";
    if (digit.radix != 1)
      layout->digits[layout->storage_rank++] = digit;
  }
  for (int d = 0; d < layout->rank; d++)
    if (!digits_cover(layout, d))
      return "a layout must hold every digit of every dimension exactly once, so that it can be "
             "inverted";
  return NULL;
}

static MlirAttribute layout_parameter(MlirContext context, const Layout *layout) {
  MlirAffineExpr results[MAX_RANK];
  for (int i = 0; i < layout->storage_rank; i++) {
    Digit digit = layout->digits[i];
    results[i] = mlirAffineFloorDivExprGet(mlirAffineDimExprGet(context, digit.dimension),
                                           mlirAffineConstantExprGet(context, digit.stride));
    if (digit.radix)
      results[i] =
          mlirAffineModExprGet(results[i], mlirAffineConstantExprGet(context, digit.radix));
  }
  MlirAttribute parts[PART_COUNT] = {
      mlirAffineMapAttrGet(
          mlirAffineMapGet(context, layout->rank, 0, layout->storage_rank, results)),
      ints_attribute(context, layout->low, layout->rank),
      ints_attribute(context, layout->high, layout->rank),
      mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), layout->pad_value)};
  return mlirArrayAttrGet(context, PART_COUNT, parts);
}

static Layout layout_from_parameter(MlirAttribute parameter) {
  Layout layout;
  layout_from_map(mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(parameter, PART_MAP)), 0,
                  &layout);
  MlirAttribute low = mlirArrayAttrGetElement(parameter, PART_LOW);
  MlirAttribute high = mlirArrayAttrGetElement(parameter, PART_HIGH);
  for (int d = 0; d < layout.rank; d++) {
    layout.low[d] = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(low, d));
    layout.high[d] = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(high, d));
  }
  layout.pad_value = mlirFloatAttrGetValueDouble(mlirArrayAttrGetElement(parameter, PART_VALUE));
  return layout;
}

Layout layout_of(MlirType tensor) {
  if (type_has_layout(tensor))
    return layout_from_parameter(
        bridge_attribute_parameter(mlirRankedTensorTypeGetEncoding(tensor), "graph", "layout"));
  Layout layout = {.rank = shape_of(tensor).rank};
  for (int d = 0; d < layout.rank; d++)
    layout.digits[layout.storage_rank++] = (Digit){.dimension = d, .stride = 1};
  return layout;
}

static bool is_row_major(const Layout *layout) {
  for (int d = 0; d < layout->rank; d++)
    if (layout->digits[d].dimension != d || layout->low[d] || layout->high[d])
      return false;
  return layout->storage_rank == layout->rank;
}

MlirType type_with_layout(MlirType tensor, const Layout *layout) {
  if (is_row_major(layout))
    return type_without_layout(tensor);
  MlirContext context = mlirTypeGetContext(tensor);
  Shape shape = shape_of(tensor);
  return mlirRankedTensorTypeGet(
      shape.rank, shape.dims, element_of(tensor),
      bridge_attribute_get(context, "graph", "layout", layout_parameter(context, layout)));
}

static void parse_padding(Parser *parser, int rank, int64_t *padding) {
  parse_expect(parser, "=");
  parse_expect(parser, "[");
  int count = 0;
  for (; parse_next_item(parser, "]", count); count++) {
    int64_t amount = parse_int(parser);
    if (amount < 0 || amount > MAX_ELEMENTS)
      parse_error(parser, "a layout's padding must lie between 0 and 2^40");
    if (count < rank)
      padding[count] = amount;
  }
  if (count != rank)
    parse_error(parser, "the layout has %d dimensions, but padding for %d", rank, count);
}

static double parse_pad_value(Parser *parser) {
  parse_expect(parser, "=");
  MlirAttribute value = parse_attribute(parser);
  if (value.ptr && mlirAttributeIsAFloat(value))
    return mlirFloatAttrGetValueDouble(value);
  if (value.ptr &&
      mlirTypeEqual(mlirAttributeIsAInteger(value) ? mlirAttributeGetType(value) : NO_TYPE,
                    mlirIntegerTypeGet(parser->context, 64))) {
    int64_t integer = mlirIntegerAttrGetValueInt(value);
    if (integer >= -MAX_ELEMENTS && integer <= MAX_ELEMENTS)
      return (double)integer;
  }
  parse_error(parser, "a pad value must be a float, or an integer between -2^40 and 2^40");
  return 0;
}

static MlirAttribute parse_layout(BridgeParser *bridge) {
  Arena arena = {0};
  Parser parser = parser_new(&arena, bridge);
  Layout layout = {0};
  parse_expect(&parser, "<");
  MlirAffineMap map = parser.failed ? (MlirAffineMap){NULL} : bridge_parse_affine_map(bridge);
  parser.failed = !map.ptr;
  if (map.ptr) {
    const char *problem = mlirAffineMapGetNumSymbols(map) ? "a layout's map takes no symbols"
                                                          : layout_from_map(map, 0, &layout);
    if (problem)
      parse_error(&parser, "%s", problem);
  }
  while (parse_next_item(&parser, ">", 1)) {
    if (parse_accept(&parser, "low"))
      parse_padding(&parser, layout.rank, layout.low);
    else if (parse_accept(&parser, "high"))
      parse_padding(&parser, layout.rank, layout.high);
    else if (parse_accept(&parser, "value"))
      layout.pad_value = parse_pad_value(&parser);
    else
      parse_error(&parser, "expected 'low', 'high' or 'value'");
  }
  arena_free(&arena);
  return parser.failed ? NO_ATTRIBUTE : layout_parameter(parser.context, &layout);
}

static void print_padding(Printer *printer, const char *key, int rank, const int64_t *padding) {
  bool any = false;
  for (int d = 0; d < rank; d++)
    any |= padding[d] != 0;
  if (!any)
    return;
  print_text(printer, ", %s = [", key);
  for (int d = 0; d < rank; d++)
    print_text(printer, "%s%lld", d ? ", " : "", (long long)padding[d]);
  print_text(printer, "]");
}

static void print_layout(BridgePrinter *bridge, MlirAttribute parameter) {
  Arena arena = {0};
  Printer printer = printer_new(&arena, bridge);
  Layout layout = layout_from_parameter(parameter);
  Text map = {.arena = &arena};
  mlirAffineMapPrint(mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(parameter, PART_MAP)),
                     text_append_piece, &map);
  print_text(&printer, "<%s", text_string(&map));
  print_padding(&printer, "low", layout.rank, layout.low);
  print_padding(&printer, "high", layout.rank, layout.high);
  double value = layout.pad_value;
  if (value != 0 && value == floor(value) && fabs(value) <= (double)MAX_ELEMENTS) {
    print_text(&printer, ", value = %.0f", value);
  } else if (value != 0 || signbit(value)) {
    print_text(&printer, ", value = ");
    print_attribute(&printer, mlirArrayAttrGetElement(parameter, PART_VALUE));
  }
  print_text(&printer, ">");
  arena_free(&arena);
}

static const char *verify_layout(MlirAttribute parameter) {
  if (!mlirAttributeIsAArray(parameter) || mlirArrayAttrGetNumElements(parameter) != PART_COUNT)
    return "a layout has a map, low and high padding and a pad value";
  Layout layout;
  return layout_from_map(mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(parameter, PART_MAP)), 0,
                         &layout);
}

const BridgeAttribute graph_attributes[] = {
    {"layout", verify_layout, parse_layout, print_layout},
    {0},
};
