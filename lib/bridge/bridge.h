// The calls that MLIR's C API lacks. Nothing here knows a dialect or a pass of npuc.
#pragma once

#include <mlir-c/AffineMap.h>
#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

//===--- Custom syntax ---===//

typedef struct BridgeParser BridgeParser;
typedef struct BridgePrinter BridgePrinter;

// An SSA name that has been read but not yet tied to a value.
typedef struct {
  const char *position;
  MlirStringRef name; // with its '%'
  unsigned number;
} BridgeOperand;

typedef enum { BRIDGE_ABSENT, BRIDGE_PARSED, BRIDGE_MALFORMED } BridgeParse;

MlirContext bridge_parser_context(BridgeParser *parser);
void bridge_parser_error(BridgeParser *parser, const char *message);
// Consumes a keyword, "->" or one punctuation mark if it comes next.
bool bridge_parse_token(BridgeParser *parser, const char *token);
BridgeParse bridge_parse_integer(BridgeParser *parser, int64_t *value);
// These three return a null attribute when something else comes next.
MlirAttribute bridge_parse_keyword(BridgeParser *parser);
MlirAttribute bridge_parse_string(BridgeParser *parser);
MlirAttribute bridge_parse_symbol(BridgeParser *parser);
// These report an error and return null when something else comes next.
MlirAttribute bridge_parse_attribute(BridgeParser *parser);
MlirAffineMap bridge_parse_affine_map(BridgeParser *parser);
MlirType bridge_parse_type(BridgeParser *parser);

// The rest apply only while an op is parsed, and add to that op.
BridgeParse bridge_parse_operand(BridgeParser *parser, BridgeOperand *operand);
bool bridge_parse_attribute_dictionary(BridgeParser *parser);
// The region always gets one block. `types` has one for each argument.
bool bridge_parse_region(BridgeParser *parser, const BridgeOperand *arguments, int count,
                         const MlirType *types);
void bridge_parser_add_empty_region(BridgeParser *parser);
bool bridge_parser_add_operand(BridgeParser *parser, BridgeOperand operand, MlirType type);
void bridge_parser_add_attribute(BridgeParser *parser, const char *name, MlirAttribute value);
void bridge_parser_add_result(BridgeParser *parser, MlirType type);
MlirAttribute bridge_parser_attributes(BridgeParser *parser);
MlirLocation bridge_parser_location(BridgeParser *parser);
// How many results the text names before the '='.
int bridge_parser_named_results(BridgeParser *parser);
// Without its '%'.
MlirStringRef bridge_parser_result_name(BridgeParser *parser, int position);

void bridge_print_text(BridgePrinter *printer, const char *text);
void bridge_print_attribute(BridgePrinter *printer, MlirAttribute attribute);
void bridge_print_type(BridgePrinter *printer, MlirType type);
// The rest apply only while an op is printed.
void bridge_print_value(BridgePrinter *printer, MlirValue value);
void bridge_print_region(BridgePrinter *printer, MlirRegion region);
// Whether the value is printed as '%' and `name`.
bool bridge_prints_as(BridgePrinter *printer, MlirValue value, const char *name);
void bridge_print_newline(BridgePrinter *printer);
// Prints " {...}" with the attributes that the NULL-terminated list does not name, if any.
void bridge_print_attribute_dictionary(BridgePrinter *printer, MlirOperation op,
                                       const char *const *omitted);

//===--- Dialects ---===//

typedef enum {
  BRIDGE_PURE = 1 << 0,      // no effect on memory: CSE and DCE apply
  BRIDGE_READS = 1 << 1,     // only reads memory
  BRIDGE_ALLOCATES = 1 << 2, // only allocates its result
  BRIDGE_TERMINATOR = 1 << 3,
  BRIDGE_NO_TERMINATOR = 1 << 4,
  BRIDGE_ISOLATED = 1 << 5,
} BridgeTrait;

typedef struct {
  const char *name;
  unsigned traits;
  // Both are passed back to the callbacks, and outlive every context.
  const void *op_data, *dialect_data;
  bool (*verify)(const void *op_data, const void *dialect_data, MlirOperation op);
  // Runs after the ops in the regions have been verified.
  bool (*verify_regions)(const void *op_data, MlirOperation op);
  bool (*parse)(const void *op_data, const void *dialect_data, BridgeParser *parser);
  void (*print)(const void *op_data, const void *dialect_data, BridgePrinter *printer,
                MlirOperation op);
  // A name for a result or a block argument of `op` in printed text; may be empty.
  MlirStringRef (*name_value)(const void *op_data, MlirOperation op, MlirValue value);
} BridgeOp;

// An attribute whose one parameter is another attribute.
typedef struct {
  const char *name; // without the dialect
  // NULL, or why the parameter is wrong.
  const char *(*verify)(MlirAttribute parameter);
  MlirAttribute (*parse)(BridgeParser *parser);
  void (*print)(BridgePrinter *printer, MlirAttribute parameter);
} BridgeAttribute;

// `populate` runs in each context that loads the dialect, and calls the three functions below.
void bridge_registry_add_dialect(MlirDialectRegistry registry, const char *name,
                                 void (*populate)(MlirDialect dialect, const void *data),
                                 const void *data);
void bridge_dialect_add_op(MlirDialect dialect, const BridgeOp *op);
void bridge_dialect_add_type(MlirDialect dialect, const char *name);
void bridge_dialect_add_attribute(MlirDialect dialect, const BridgeAttribute *attribute);

// The `op_data` of an op added as above, or NULL.
const void *bridge_op_data(MlirOperation op);
// The `dialect_data` of the op of that name, which was added as above. Loads its dialect.
const void *bridge_dialect_data(MlirContext context, const char *op_name);
MlirType bridge_type_get(MlirContext context, const char *dialect, const char *name);
MlirAttribute bridge_attribute_get(MlirContext context, const char *dialect, const char *name,
                                   MlirAttribute parameter);
// The parameter, or null when `attribute` is null or of another kind.
MlirAttribute bridge_attribute_parameter(MlirAttribute attribute, const char *dialect,
                                         const char *name);

//===--- Passes ---===//

typedef struct {
  const char *name, *summary, *default_value;
} BridgeOption;

// A pass on a module, or a pipeline. Everything that it points to lives as long as the process.
typedef struct {
  const char *name, *summary;
  const BridgeOption *options; // ends with a NULL name; may be NULL
  const void *data;
  // A pass has these two. `values` has one string for each option.
  void (*add_dependent_dialects)(MlirDialectRegistry registry);
  bool (*run)(const void *data, MlirOperation module, const char *const *values);
  // A pipeline has this one, which writes the text of its passes.
  void (*expand)(const void *data, const char *const *values, MlirStringCallback write, void *sink);
} BridgePass;

// Makes the name usable on the command line and in a textual pipeline.
void bridge_register_pass(const BridgePass *pass);
// Whether a pass, a pipeline or an option of mlir-opt has the name. MLIR aborts on a second use.
bool bridge_pass_name_is_taken(const char *name);

// A function that returns false has told the user why.
typedef struct {
  const char *title, *version;
  bool (*check_input)(const char *path, MlirStringRef content);
  // Gets the whole result of a run that succeeded, unless that goes to standard output.
  bool (*write_output)(const char *path, MlirStringRef content);
} BridgeOptTool;

// All of mlir-opt. Returns the exit code.
int bridge_opt_main(int argc, char **argv, const BridgeOptTool *tool, MlirDialectRegistry registry);

//===--- IR ---===//

// The bytes behind a dense_resource attribute; false when the resource has none.
bool bridge_resource_bytes(MlirAttribute attribute, MlirStringRef *bytes);

// Parses text or bytecode, and does not verify it. The module keeps no pointer into `source`.
MlirModule bridge_parse_module(MlirContext context, MlirStringRef source, const char *file_name);

// Whether the op, apart from its regions, may be removed when unused and repeated freely.
bool bridge_op_is_pure(MlirOperation op);
// Whether the op applies lane by lane when it is given vectors.
bool bridge_op_is_elementwise(MlirOperation op);

#ifdef __cplusplus
}
#endif
