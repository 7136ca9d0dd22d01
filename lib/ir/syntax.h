// Parsing and printing custom syntax.
//
// A parser stops at its first error: after it, nothing is accepted and nothing is reported, so a
// parse function need not check each step.
#pragma once

#include "ir/access.h"

typedef VEC(BridgeOperand) OperandList;

// The SSA names in index expressions. Each stands for a placeholder, in order of appearance.
typedef struct {
  OperandList names;
  AtomList atoms;
} IndexScope;

typedef struct {
  BridgeParser *bridge;
  MlirContext context;
  Arena *arena;
  IndexContext indices;
  const void *row; // the OpDef of the op being parsed
  bool failed;
} Parser;

Parser parser_new(Arena *arena, BridgeParser *bridge);
void parse_error(Parser *parser, const char *format, ...) PRINTF_LIKE(2);
// Consumes a keyword, "->" or a punctuation mark if it comes next.
bool parse_accept(Parser *parser, const char *token);
void parse_expect(Parser *parser, const char *token);
// For `while (parse_next_item(parser, ")", count))`: consumes the comma before each item but the
// first, and the closing token after the last.
bool parse_next_item(Parser *parser, const char *closing, int items_so_far);

int64_t parse_int(Parser *parser);
bool parse_optional_int(Parser *parser, int64_t *value);
BridgeOperand parse_operand(Parser *parser);
bool parse_optional_operand(Parser *parser, BridgeOperand *operand);
// Any number of operands with commas between them.
OperandList parse_operands(Parser *parser);
// `(%argument = %operand, ...)`, appended to the two lists.
void parse_bindings(Parser *parser, OperandList *arguments, OperandList *operands);
// The name without its '%'.
const char *operand_name(Parser *parser, BridgeOperand operand);
// Those names as a list of strings.
MlirAttribute operand_names(Parser *parser, OperandList operands);
// These return null after an error. `what` completes "expected ...".
MlirType parse_type(Parser *parser);
MlirAttribute parse_attribute(Parser *parser);
MlirAttribute parse_string(Parser *parser, const char *what);
MlirAttribute parse_keyword(Parser *parser, const char *what);
MlirAttribute parse_symbol(Parser *parser, const char *what);
void parse_attribute_dictionary(Parser *parser);
// The same after the keyword `attributes`, as it stands before a region.
void parse_attributes_clause(Parser *parser);
// Its block has one index argument for each name.
void parse_region(Parser *parser, OperandList arguments);
void parse_typed_region(Parser *parser, OperandList arguments, const MlirType *types);
// `: type, ...` with one type for each operand, which are added to the op. Nothing for none.
TypeList parse_operand_types(Parser *parser, OperandList operands);
// `{attributes} : type`, which ends an op of one result.
void parse_attributes_and_result(Parser *parser);

// These add to the op. A null attribute is left out.
void parser_add_operand(Parser *parser, BridgeOperand operand, MlirType type);
void parser_add_attribute(Parser *parser, const char *name, MlirAttribute value);
void parser_add_result(Parser *parser, MlirType type);

Index scope_variable(Parser *parser, IndexScope *scope, BridgeOperand name);
// Such as `%i * 2 + (%k - 1) floordiv 4`.
Index parse_index(Parser *parser, IndexScope *scope);
// `[index, ...]`
IndexList parse_subscripts(Parser *parser, IndexScope *scope);
// `%i + %k >= 1, %i < 8`
IndexList parse_conditions(Parser *parser, IndexScope *scope);
// Adds the maps of an access, and the scope's names as the last operands.
void parser_add_access(Parser *parser, const IndexScope *scope, Access access);

typedef struct {
  BridgePrinter *bridge;
  Arena *arena;
  IndexContext indices;
} Printer;

Printer printer_new(Arena *arena, BridgePrinter *bridge);
void print_text(Printer *printer, const char *format, ...) PRINTF_LIKE(2);
void print_value(Printer *printer, MlirValue value);
// Operands [first, end), with commas between them.
void print_operands(Printer *printer, MlirOperation op, int first, int end);
// ` keyword (%argument = %operand, ...)` for operands [first, end). Nothing for none. The block has
// `leading` arguments that no operand stands for.
void print_bindings(Printer *printer, MlirOperation op, const char *keyword, int first, int end,
                    int leading);
// ` : type, ...` for operands [first, end). Nothing for none.
void print_operand_types(Printer *printer, MlirOperation op, int first, int end);
void print_type(Printer *printer, MlirType type);
void print_attribute(Printer *printer, MlirAttribute attribute);
// With a space before it. Nothing when the op lacks it.
void print_optional_attribute(Printer *printer, MlirOperation op, const char *name);
void print_region(Printer *printer, MlirOperation op, int region);
// The attributes that the op's row does not list: those that others attached.
void print_extra_attributes(Printer *printer, MlirOperation op, bool before_region);
// Those, and ` : type` for the one result.
void print_attributes_and_result(Printer *printer, MlirOperation op);

// The results of a map over `inputs`, as they are written: no range simplifies them.
IndexList printable_indices(Printer *printer, MlirAttribute map, const MlirValue *inputs);
Access printable_access(Printer *printer, MlirOperation op);
void print_index(Printer *printer, Index index);
void print_subscripts(Printer *printer, IndexList indices);
// Prints nothing when there are none.
void print_conditions(Printer *printer, const char *keyword, IndexList conditions);
