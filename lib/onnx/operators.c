// Finding a node's row, and checking the node against it.
#include "onnx/operators.h"

#include "onnx/narrow.h"
#include "onnx/subgraph.h"
#include "onnx/tensor_data.h"
#include "ops/ops.h"
#include "support/input_limits.h"
#include "support/parse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const OnnxOperator *const families[] = {
    onnx_packed_operators,      onnx_selection_operators, onnx_activation_operators,
    onnx_attention_operators,   onnx_class_operators,     onnx_loop_operators,
    onnx_stateful_operators,    onnx_einsum_operators,    onnx_normalization_operators,
    onnx_recurrent_operators,   onnx_constant_operators,  onnx_elementwise_operators,
    onnx_indexing_operators,    onnx_linear_operators,    onnx_reduction_operators,
    onnx_shape_operators,       onnx_window_operators,    onnx_range_operators,
    onnx_branch_operators,      onnx_quantized_operators, onnx_gather_scatter_operators,
    onnx_order_operators,       onnx_mask_operators,      onnx_resize_operators,
    onnx_sampling_operators,    onnx_patch_operators,     onnx_signal_operators,
    onnx_determinant_operators, onnx_feature_operators,
};

static const struct {
  Onnx__AttributeProto__AttributeType type;
  const char *description;
} attribute_kinds[] = {
    [ONNX_INT] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT, "an integer"},
    [ONNX_INTS] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS, "a list of integers"},
    [ONNX_FLOAT] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT, "a float"},
    [ONNX_FLOATS] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS, "a list of floats"},
    [ONNX_STRING] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING, "a string"},
    [ONNX_STRINGS] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS, "a list of strings"},
    [ONNX_TENSOR] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR, "a tensor"},
    [ONNX_GRAPH] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH, "a graph"},
    [ONNX_ELEMENT_TYPE] = {ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT, "an integer"},
};

bool is_default_domain(const char *domain) {
  return !*proto_string(domain) || strcmp(domain, "ai.onnx") == 0;
}

bool node_is_one_of(const OnnxNode *node, const char *op_types) {
  const char *op_type = node->op->op_type;
  return op_type && is_default_domain(node->op->domain) &&
         strstr(op_types, arena_printf(node->arena, " %s ", op_type));
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

OnnxOpTypes onnx_supported_op_types(Arena *arena) {
  VEC(const char *) names = {0};
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const OnnxOperator *row = families[i]; row->op_type; row++)
      VEC_PUSH(arena, &names,
               row->domain ? arena_printf(arena, "%s.%s", row->domain, row->op_type)
                           : row->op_type);
  for (const OpTable *const *table = graph_dialect.tables; *table; table++)
    for (int row = 0; row < (*table)->count; row++) {
      const GraphOp *op = graph_op_named(op_table_row(*table, row)->name);
      if (op && op->onnx)
        VEC_PUSH(arena, &names, op->onnx);
    }
  OnnxOpTypes types = {.names = names.items};
  if (names.count)
    qsort((void *)names.items, (size_t)names.count, sizeof *names.items, compare_names);
  for (int i = 0; i < names.count; i++)
    if (!types.count || strcmp(names.items[i], types.names[types.count - 1]) != 0)
      types.names[types.count++] = names.items[i];
  return types;
}

// The newest row that is not newer than the model's opset.
static const OnnxOperator *find_row(const OnnxNode *node, const char *domain, const char *op_type) {
  const OnnxOperator *best = NULL;
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const OnnxOperator *row = families[i]; row->op_type; row++)
      if (row->since <= node->opset && (!best || row->since > best->since) &&
          strcmp(row->op_type, op_type) == 0 && strcmp(proto_string(row->domain), domain) == 0)
        best = row;
  return best;
}

MlirValue import_as(OnnxNode *node, const char *op_type) {
  node->op = find_row(node, "", op_type);
  return node->op->import(node);
}

static bool is_random(const char *op_type) {
  return strncmp(op_type, "Random", strlen("Random")) == 0 || strcmp(op_type, "Bernoulli") == 0 ||
         strcmp(op_type, "Multinomial") == 0;
}

static void refuse_operator(OnnxNode *node) {
  if (!is_default_domain(node->proto->domain))
    onnx_fail(node, "this operator of the domain '%s' is not supported, unless a --plugin adds it",
              node->proto->domain);
  else if (!node->opset)
    onnx_fail(node, "the model names no opset for ONNX's own operators; is the file truncated?");
  else if (is_random(proto_string(node->proto->op_type)))
    onnx_fail(node,
              "it draws random numbers, and an artifact's outputs depend on its inputs alone; "
              "make the numbers an input of the model");
  else
    onnx_fail(node, "the operator is not supported");
}

static bool is_choice(const char *choices, const char *value, size_t value_length) {
  const char *item;
  size_t length;
  while (parse_list_item(&choices, &item, &length))
    if (length == value_length && memcmp(item, value, length) == 0)
      return true;
  return false;
}

static void check_choice(OnnxNode *node, const AttributeRule *rule,
                         const AttributeProto *attribute) {
  bool is_string = rule->kind == ONNX_STRING;
  const char *value = is_string ? onnx_string(node, rule->name, "")
                                : arena_printf(node->arena, "%" PRId64, attribute->i);
  if (!is_choice(rule->choices, value, is_string ? attribute->s.len : strlen(value)))
    onnx_report(node, "%s=%s is not supported (supported: %s)", rule->name, value, rule->choices);
}

// Another domain has versions of its own, and the same row serves them all.
static const char *in_opset(const OnnxNode *node) {
  return is_default_domain(node->proto->domain)
             ? arena_printf(node->arena, " in opset %" PRId64, node->opset)
             : "";
}

static void check_attribute(OnnxNode *node, const AttributeProto *attribute) {
  const char *name = proto_string(attribute->name);
  const AttributeRule *rule = node->op->attributes;
  while (rule && rule->name && strcmp(rule->name, name) != 0)
    rule++;
  if (!rule || !rule->name) {
    onnx_report(node, "the attribute '%s' is not supported%s", name, in_opset(node));
  } else if (onnx_attribute(node, name) != attribute) {
    onnx_report(node, "the attribute '%s' is given twice", name);
  } else if (attribute->type != attribute_kinds[rule->kind].type ||
             *proto_string(attribute->ref_attr_name) ||
             (rule->kind == ONNX_TENSOR && !attribute->t) ||
             (rule->kind == ONNX_GRAPH && !attribute->g)) {
    onnx_report(node, "the attribute '%s' must be %s", name,
                attribute_kinds[rule->kind].description);
  } else if (rule->choices) {
    check_choice(node, rule, attribute);
  } else if (rule->kind == ONNX_ELEMENT_TYPE &&
             !(rule->may_be_narrow && narrow_type(attribute->i))) {
    MlirType element;
    const char *problem = onnx_element_type(node->arena, node->b.context, attribute->i, &element);
    if (problem)
      onnx_report(node, "%s", problem);
  }
}

// `names` is as in an OpDef.
static bool operand_is_optional(const char *names, int position) {
  for (const char *word = names; word && *word; word += strspn(word, " ")) {
    word += strcspn(word, " ");
    if (position-- == 0)
      return word[-1] == '?';
  }
  return false;
}

static void check_inputs(OnnxNode *node) {
  const OnnxOperator *op = node->op;
  const NodeProto *proto = node->proto;
  int count = (int)proto->n_input;
  if (count > op->max_inputs) {
    onnx_report(node, "it has %d inputs, and the most%s is %d", count, in_opset(node),
                op->max_inputs);
    return;
  }
  int required = op->max_inputs == ANY_NUMBER && count ? count : op->min_inputs;
  int last_given = count - 1;
  while (last_given >= 0 && !*proto->input[last_given])
    last_given--;
  for (int i = 0; i < required; i++) {
    if (i < count && *proto->input[i])
      continue;
    if (!operand_is_optional(op->operands, i))
      onnx_report(node, "input %d is required%s, and is missing", i, in_opset(node));
    else if (i < last_given)
      onnx_report(node,
                  "input %d is omitted and input %d is given, but %s takes its operands (%s) by "
                  "position, so only the last may be omitted",
                  i, last_given, op->graph_op, op->operands);
  }
}

static void check_outputs(OnnxNode *node) {
  for (int i = 1; i < (int)node->proto->n_output; i++)
    if (i > node->op->further_outputs && *node->proto->output[i]) {
      onnx_report(node, "output %d is not supported", i);
      return;
    }
}

static void check_width(OnnxNode *node, size_t count, const char *tensors) {
  if (count > WIDEST_OPERATOR)
    onnx_fail(node, "it has %zu %s, and the limit is %d; divide them among several nodes", count,
              tensors, WIDEST_OPERATOR);
}

void match_operator(OnnxNode *node) {
  const char *domain = is_default_domain(node->proto->domain) ? "" : node->proto->domain;
  // A plugin's operator takes the place of a function that stands in for it.
  if (calls_function(node) && !(*domain && direct_operator(node))) {
    static const OnnxOperator call = {.import = import_call};
    node->op = &call;
    return;
  }
  check_width(node, node->proto->n_input, "inputs");
  check_width(node, node->proto->n_output, "outputs");
  if (!*domain && !node->failed)
    leave_old_opset(node);
  if (node->failed)
    return;
  if (*domain || node->opset) {
    node->op = find_row(node, domain, proto_string(node->proto->op_type));
    if (!node->op)
      node->op = direct_operator(node);
  }
  if (!node->op) {
    refuse_operator(node);
    return;
  }
  for (size_t i = 0; i < node->proto->n_attribute; i++)
    check_attribute(node, node->proto->attribute[i]);
  for (const AttributeRule *rule = node->op->attributes; rule && rule->name; rule++)
    if (rule->required && !onnx_attribute(node, rule->name))
      onnx_report(node, "the attribute '%s' is missing", rule->name);
  check_inputs(node);
  check_outputs(node);
}
