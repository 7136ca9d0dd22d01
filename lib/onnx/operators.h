// The ONNX operators that can be imported, as tables.
#pragma once

#include "onnx/node.h"

#include <limits.h>

typedef enum {
  ONNX_INT,
  ONNX_INTS,
  ONNX_FLOAT,
  ONNX_FLOATS,
  ONNX_STRING,
  ONNX_STRINGS,
  ONNX_TENSOR,
  ONNX_GRAPH,
  ONNX_ELEMENT_TYPE, // an int
} OnnxAttributeKind;

typedef struct {
  const char *name;
  OnnxAttributeKind kind;
  bool required;
  const char *choices; // if set, the supported values of a string or an int, with commas between
  bool may_be_narrow;  // of an element type; see narrow.h
} AttributeRule;

// The `attributes` field of an OnnxOperator.
#define ACCEPTS(...)                                                                               \
  .attributes = (const AttributeRule[]) { __VA_ARGS__, {0} }

#define WINDOW_RULES                                                                               \
  {"auto_pad", ONNX_STRING, .choices = "NOTSET,SAME_UPPER,SAME_LOWER,VALID"},                      \
      {"dilations", .kind = ONNX_INTS}, {"pads", .kind = ONNX_INTS}, {                             \
    "strides", .kind = ONNX_INTS                                                                   \
  }
#define CONV_RULES                                                                                 \
  WINDOW_RULES, {"kernel_shape", .kind = ONNX_INTS}, { "group", .kind = ONNX_INT }
#define POOL_RULES                                                                                 \
  WINDOW_RULES, {"kernel_shape", ONNX_INTS, .required = true}, { "ceil_mode", .kind = ONNX_INT }

enum { ANY_NUMBER = INT_MAX };

// A row says all that can be checked without knowing the inputs' types, so that the nodes after a
// failed one are checked too.
struct OnnxOperator {
  const char *op_type;
  // The first `min_inputs` must be given. Of ANY_NUMBER, none may be omitted.
  int min_inputs, max_inputs;
  // Runs when all the inputs are known, and returns the first output.
  MlirValue (*import)(OnnxNode *node);
  const char *graph_op;            // for a function that serves several rows
  const AttributeRule *attributes; // any other is refused
  int since;                       // the row holds from this opset until a later row does
  int further_outputs;             // which `import` stores in the node's `outputs`
  bool accumulates;                // in several steps, which float16 and bfloat16 take in float32
  const char *domain;              // NULL for ONNX's own
  const char *operands;            // if set, as an OpDef has them: those marked '?' may be omitted
};

// Each ends with a zeroed row.
extern const OnnxOperator onnx_constant_operators[], onnx_elementwise_operators[],
    onnx_indexing_operators[], onnx_linear_operators[], onnx_reduction_operators[],
    onnx_shape_operators[], onnx_window_operators[], onnx_range_operators[],
    onnx_branch_operators[], onnx_quantized_operators[];

extern const OnnxOperator onnx_activation_operators[], onnx_attention_operators[],
    onnx_class_operators[], onnx_loop_operators[], onnx_stateful_operators[],
    onnx_einsum_operators[], onnx_normalization_operators[], onnx_recurrent_operators[];
extern const OnnxOperator onnx_gather_scatter_operators[], onnx_order_operators[],
    onnx_mask_operators[], onnx_resize_operators[], onnx_sampling_operators[],
    onnx_patch_operators[], onnx_signal_operators[], onnx_determinant_operators[],
    onnx_feature_operators[];

extern const OnnxOperator onnx_packed_operators[], onnx_selection_operators[];

bool is_default_domain(const char *domain);

// Whether the node is one of ONNX's own operators in a list such as " Add Sub ".
bool node_is_one_of(const OnnxNode *node, const char *op_types);

// Builds the row's `graph_op` from all of the inputs, and the attributes that have the same names.
MlirValue import_directly(OnnxNode *node);
// Imports the node as if it were this one of ONNX's own operators, which must have a row.
MlirValue import_as(OnnxNode *node, const char *op_type);
// The inputs of a ConvInteger or a MatMulInteger, with a zero for one that is skipped.
ValueList integer_product_operands(OnnxNode *node);
// The row for an operator that the graph dialect has as it is; NULL for any other.
const OnnxOperator *direct_operator(const OnnxNode *node);

// Takes a node of an opset before the oldest supported one to that, or fails it.
void leave_old_opset(OnnxNode *node);
// Sets the node's `op` and checks the node against it; otherwise fails the node.
void match_operator(OnnxNode *node);
