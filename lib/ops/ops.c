#include "ops/ops.h"

#include <assert.h>
#include <string.h>

static const OpTable *const tables[] = {
    &graph_group_ops, &graph_scan_ops, // first, so that the operators are the rest
    &convolution_ops, &matmul_ops,     &pool_ops,      &reduction_ops, &elementwise_ops,
    &shape_ops,       &indexing_ops,   &quantized_ops, &generic_ops,   &check_ops,
    &scattered_ops,   &ordering_ops,   &winograd_ops,  &widening_ops,  NULL,
};

const DialectDef graph_dialect = {
    .name = "graph",
    .summary = "Operators on whole tensors, with ONNX's meaning, and the layouts of those tensors.",
    .tables = tables,
    .attributes = graph_attributes,
    .verify = verify_graph_op,
    .parse = parse_graph_op,
    .print = print_graph_op,
};

static const GraphOp *find(const DialectDef *dialect, const char *name, const char *onnx_domain) {
  for (const OpTable *const *table = dialect->tables + 2; *table; table++)
    for (int row = 0; row < (*table)->count; row++) {
      const GraphOp *op = (const GraphOp *)op_table_row(*table, row);
      const char *own = onnx_domain ? op->onnx : op->def.name;
      if (own && strcmp(own, name) == 0 &&
          (!onnx_domain || strcmp(op->onnx_domain ? op->onnx_domain : "", onnx_domain) == 0))
        return op;
    }
  return NULL;
}

const GraphOp *graph_op_named(const char *name) { return find(&graph_dialect, name, NULL); }

const GraphOp *graph_op_in(MlirContext context, const char *name) {
  return find(dialect_in(context, &graph_dialect), name, NULL);
}

const GraphOp *graph_op_for_onnx(MlirContext context, const char *domain, const char *op_type) {
  return find(dialect_in(context, &graph_dialect), op_type, domain);
}

MlirValue graph_value(Builder *b, OpSpec spec) {
  const char *problem;
  MlirValue value = graph_build(b, graph_op_named(spec.name), spec, &problem);
  assert(!problem);
  return value;
}

MlirValue graph_reshape(Builder *b, MlirValue x, Shape shape) {
  if (shape_equal(value_shape(x), shape))
    return x;
  MlirAttribute sizes = ints_attribute(b->context, shape.dims, shape.rank);
  return GRAPH_VALUE(b, "graph.reshape", OPERANDS(x), ATTRIBUTES({"shape", sizes}));
}
