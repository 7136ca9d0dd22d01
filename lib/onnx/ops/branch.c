// If. A condition that is known at compile time has only its branch imported. Otherwise both are
// computed, and the condition selects among their results.
#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"
#include "onnx/tensor_data.h"

static ValueList import_branch(OnnxNode *node, bool which) {
  return import_subgraph(node, which ? "then_branch" : "else_branch", (ValueList){0},
                         (int)node->proto->n_output);
}

static ValueList import_chosen_branch(OnnxNode *node, const char *role) {
  MlirValue condition = onnx_input_constant(node, 0, role);
  IntList holds = condition.ptr ? constant_ints(node, condition) : (IntList){0};
  return holds.count ? import_branch(node, holds.items[0] != 0) : (ValueList){0};
}

static ValueList import_conditionally(OnnxNode *node, bool which, MlirValue is_taken) {
  int first = node->importer->checks.count;
  node->importer->open_conditions++;
  ValueList results = import_branch(node, which);
  node->importer->open_conditions--;
  require_plain_results(node, results);
  condition_checks(node, first, is_taken);
  return results;
}

static ValueList import_both_branches(OnnxNode *node) {
  int checks = node->importer->checks.count;
  MlirValue condition = emit_reshape(node, onnx_input(node, 0), (Shape){0});
  ValueList results = import_conditionally(node, true, condition);
  ValueList others = import_conditionally(node, false, emit_unary(node, "graph.not", condition));
  for (int i = 0; i < results.count && !node->failed; i++) {
    MlirType type = value_type(results.items[i]), other = value_type(others.items[i]);
    if (!mlirTypeEqual(type, other)) {
      node->importer->checks.count = checks;
      return import_chosen_branch(node, arena_printf(node->arena,
                                                     "condition, which chooses between %s and %s,",
                                                     onnx_type_text(node->arena, type),
                                                     onnx_type_text(node->arena, other)));
    }
    results.items[i] = emit_select(node, condition, results.items[i], others.items[i]);
  }
  return results;
}

static MlirValue import_if(OnnxNode *node) {
  require_one_bool(node, onnx_input(node, 0), "condition");
  if (node->failed)
    return NO_VALUE;
  ValueList results = onnx_is_known(node, onnx_input(node, 0))
                          ? import_chosen_branch(node, "condition")
                          : import_both_branches(node);
  for (int i = 0; i < results.count; i++)
    node->outputs[i] = results.items[i];
  return node->outputs[0];
}

const OnnxOperator onnx_branch_operators[] = {
    {"If", 1, 1, .import = import_if, .further_outputs = ANY_NUMBER,
     ACCEPTS({"then_branch", .kind = ONNX_GRAPH, .required = true},
             {"else_branch", .kind = ONNX_GRAPH, .required = true})},
    {0},
};
