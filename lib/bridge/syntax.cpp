#include "bridge/syntax.h"

#include <mlir/CAPI/AffineMap.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/Builders.h>

using namespace mlir;

namespace {

OpAsmParser::UnresolvedOperand unwrapOperand(BridgeOperand operand) {
  return {SMLoc::getFromPointer(operand.position), unwrap(operand.name), operand.number};
}

BridgeParse outcome(OptionalParseResult result) {
  if (!result.has_value())
    return BRIDGE_ABSENT;
  return succeeded(*result) ? BRIDGE_PARSED : BRIDGE_MALFORMED;
}

} // namespace

MlirContext bridge_parser_context(BridgeParser *parser) {
  return wrap(parser->parser.getContext());
}

void bridge_parser_error(BridgeParser *parser, const char *message) {
  SMLoc name = parser->parser.getNameLoc(), next = parser->parser.getCurrentLocation();
  // A token that begins a line is usually the next op's, and that op is not at fault.
  bool beginsLine =
      parser->state && StringRef(name.getPointer(), next.getPointer() - name.getPointer())
                           .rtrim(" \t")
                           .ends_with("\n");
  parser->parser.emitError(beginsLine ? name : next, message);
}

bool bridge_parse_token(BridgeParser *parser, const char *token) {
  using Mark = ParseResult (AsmParser::*)();
  static constexpr std::pair<llvm::StringLiteral, Mark> marks[] = {
      {"(", &AsmParser::parseOptionalLParen},  {")", &AsmParser::parseOptionalRParen},
      {"[", &AsmParser::parseOptionalLSquare}, {"]", &AsmParser::parseOptionalRSquare},
      {"<", &AsmParser::parseOptionalLess},    {">", &AsmParser::parseOptionalGreater},
      {",", &AsmParser::parseOptionalComma},   {":", &AsmParser::parseOptionalColon},
      {"=", &AsmParser::parseOptionalEqual},   {"+", &AsmParser::parseOptionalPlus},
      {"-", &AsmParser::parseOptionalMinus},   {"*", &AsmParser::parseOptionalStar},
      {"->", &AsmParser::parseOptionalArrow},
  };
  for (const auto &[text, parse] : marks)
    if (text == token)
      return succeeded((parser->parser.*parse)());
  return succeeded(parser->parser.parseOptionalKeyword(token));
}

BridgeParse bridge_parse_integer(BridgeParser *parser, int64_t *value) {
  return outcome(parser->parser.parseOptionalInteger(*value));
}

MlirAttribute bridge_parse_keyword(BridgeParser *parser) {
  StringRef keyword;
  if (failed(parser->parser.parseOptionalKeyword(&keyword)))
    return {nullptr};
  return wrap(Attribute(parser->parser.getBuilder().getStringAttr(keyword)));
}

MlirAttribute bridge_parse_string(BridgeParser *parser) {
  std::string text;
  if (failed(parser->parser.parseOptionalString(&text)))
    return {nullptr};
  return wrap(Attribute(parser->parser.getBuilder().getStringAttr(text)));
}

MlirAttribute bridge_parse_symbol(BridgeParser *parser) {
  StringAttr name;
  if (failed(parser->parser.parseOptionalSymbolName(name)))
    return {nullptr};
  return wrap(Attribute(FlatSymbolRefAttr::get(name)));
}

MlirAttribute bridge_parse_attribute(BridgeParser *parser) {
  Attribute attribute;
  return wrap(succeeded(parser->parser.parseAttribute(attribute)) ? attribute : Attribute());
}

MlirAffineMap bridge_parse_affine_map(BridgeParser *parser) {
  AffineMap map;
  return wrap(succeeded(parser->parser.parseAffineMap(map)) ? map : AffineMap());
}

MlirType bridge_parse_type(BridgeParser *parser) {
  Type type;
  return wrap(succeeded(parser->parser.parseType(type)) ? type : Type());
}

BridgeParse bridge_parse_operand(BridgeParser *parser, BridgeOperand *operand) {
  OpAsmParser::UnresolvedOperand parsed{};
  BridgeParse result = outcome(parser->opParser().parseOptionalOperand(parsed));
  if (result == BRIDGE_PARSED)
    *operand = {parsed.location.getPointer(), wrap(parsed.name), parsed.number};
  return result;
}

bool bridge_parse_attribute_dictionary(BridgeParser *parser) {
  return succeeded(parser->parser.parseOptionalAttrDict(parser->state->attributes));
}

bool bridge_parse_region(BridgeParser *parser, const BridgeOperand *arguments, int count,
                         const MlirType *types) {
  SmallVector<OpAsmParser::Argument> typed(count);
  for (int i = 0; i < count; i++) {
    typed[i].ssaName = unwrapOperand(arguments[i]);
    typed[i].type = unwrap(types[i]);
  }
  Region *region = parser->state->addRegion();
  if (failed(parser->opParser().parseRegion(*region, typed)))
    return false;
  if (region->empty())
    region->emplaceBlock();
  return true;
}

void bridge_parser_add_empty_region(BridgeParser *parser) {
  parser->state->addRegion()->emplaceBlock();
}

bool bridge_parser_add_operand(BridgeParser *parser, BridgeOperand operand, MlirType type) {
  return succeeded(parser->opParser().resolveOperand(unwrapOperand(operand), unwrap(type),
                                                     parser->state->operands));
}

void bridge_parser_add_attribute(BridgeParser *parser, const char *name, MlirAttribute value) {
  parser->state->attributes.set(name, unwrap(value));
}

void bridge_parser_add_result(BridgeParser *parser, MlirType type) {
  parser->state->addTypes(unwrap(type));
}

MlirAttribute bridge_parser_attributes(BridgeParser *parser) {
  return wrap(Attribute(parser->state->attributes.getDictionary(parser->parser.getContext())));
}

MlirLocation bridge_parser_location(BridgeParser *parser) { return wrap(parser->state->location); }

int bridge_parser_named_results(BridgeParser *parser) {
  return static_cast<int>(parser->opParser().getNumResults());
}

MlirStringRef bridge_parser_result_name(BridgeParser *parser, int position) {
  return wrap(parser->opParser().getResultName(position).first);
}

void bridge_print_text(BridgePrinter *printer, const char *text) { printer->printer << text; }

void bridge_print_attribute(BridgePrinter *printer, MlirAttribute attribute) {
  printer->printer.printAttribute(unwrap(attribute));
}

void bridge_print_type(BridgePrinter *printer, MlirType type) {
  printer->printer.printType(unwrap(type));
}

void bridge_print_value(BridgePrinter *printer, MlirValue value) {
  printer->opPrinter().printOperand(unwrap(value));
}

void bridge_print_region(BridgePrinter *printer, MlirRegion region) {
  printer->opPrinter().printRegion(*unwrap(region), /*printEntryBlockArgs=*/false);
}

bool bridge_prints_as(BridgePrinter *printer, MlirValue value, const char *name) {
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  printer->opPrinter().printOperand(unwrap(value), stream);
  return StringRef(printed).drop_front() == name;
}

void bridge_print_newline(BridgePrinter *printer) { printer->opPrinter().printNewline(); }

void bridge_print_attribute_dictionary(BridgePrinter *printer, MlirOperation op,
                                       const char *const *omitted) {
  SmallVector<StringRef> names;
  for (; omitted && *omitted; omitted++)
    names.push_back(*omitted);
  printer->opPrinter().printOptionalAttrDict(unwrap(op)->getAttrs(), names);
}
