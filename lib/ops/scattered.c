// Operators that read or write each element at a position of its own.
#include "dialects/te/bulk.h"
#include "ops/formula.h"
#include "support/integer.h"

static int gathered_axis(Node *node) {
  return normalise_axis(node, node_int(node, "axis", 0), node_shape(node, 0).rank);
}

static MlirType infer_gather_elements(Node *node) {
  Shape data = node_shape(node, 0), positions = node_shape(node, 1);
  MlirType index_type = node_element(node, 1);
  if (mlirTypeIsAFloat(index_type) || type_is_unsigned(index_type) || positions.rank != data.rank)
    return node_refuse(node, "needs signed integers of the data's rank, %d, as positions, not %s",
                       data.rank, type_text(node->arena, node->operands.items[1]));
  data.dims[gathered_axis(node)] = 1;
  return tensor_type(broadcast_shapes(node, data, positions), node_element(node, 0));
}

static void lower_gather_elements(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  Shape data = node_shape(f->node, 0);
  int axis = gathered_axis(f->node);
  Index *at = indices_copy(s, s->at, data.rank);
  for (int d = 0; d < data.rank; d++)
    if (data.dims[d] == 1)
      at[d] = index_constant(0);
  if (f->operands[1].uniform.ptr) {
    int64_t position = mlirIntegerAttrGetValueInt(f->operands[1].uniform);
    at[axis] = index_constant(min_i64(max_i64(position, -1), data.dims[axis]));
  } else {
    at[axis] = index_of_value(s->indices, ir_convert(s->b, "arith.index_cast",
                                                     stage_read_broadcast(s, f->operands[1]),
                                                     mlirIndexTypeGet(s->b->context)));
  }
  IndexList within = {0};
  conditions_add_range(s->indices, &within, at[axis], data.dims[axis]);
  stage_finish(s, stage_read_if(s, f->operands[0], at, within, NO_VALUE));
}

static MlirType infer_scatter(Node *node) {
  const char *problem = scatter_problem(node->arena, node->operands.items,
                                        attribute_text(node_attribute(node, "reduction")));
  return problem ? node_refuse(node, "%s", problem) : type_without_layout(node->operands.items[0]);
}

static MlirValue in_row_major_order(Formula *f, Tensor tensor) {
  if (tensor.storage.ptr && !type_has_layout(tensor.type))
    return tensor.storage;
  Stage *s = stage_for_step(f, "operand", type_without_layout(tensor.type), NULL, NULL);
  return stage_finish(s, stage_read(s, tensor, s->at)).storage;
}

static void lower_scatter(Formula *f) {
  ValueList operands = {0};
  for (int i = 0; i < SCATTER_INPUTS; i++)
    VEC_PUSH(f->node->arena, &operands, in_row_major_order(f, f->operands[i]));
  formula_finish_with(f, IR_VALUE(f->lowering->b, "te.scatter", OPERAND_LIST(operands),
                                  RESULT(type_without_layout(f->result_type)),
                                  ATTRIBUTES({"reduction", node_attribute(f->node, "reduction")})));
}

static const GraphOp ops[] = {
    {OPERATOR("gather_elements",
              .summary = "Takes each element from its own position along one dimension of `data`. "
                         "The other dimensions broadcast. A position outside the data gives zero.",
              .example = "%y = graph.gather_elements %x, %at {axis = 1} : tensor<4x8xf32>, "
                         "tensor<4x2xi64>",
              .operands = "data positions",
              ATTRIBUTE_DEFS({"axis", ATTRIBUTE_INT, true, "The dimension; 0 by default."})),
     .fusion = FUSION_INJECTIVE, .keeps_dimensions = true, .infer = infer_gather_elements,
     .lower = lower_gather_elements},
    {OPERATOR("scatter",
              .summary = "The data, with each update put at its position, as `te.scatter` does.",
              .example = "%y = graph.scatter %data, %rows, %updates {reduction = \"add\"}\n"
                         "    : tensor<100x8xf32>, tensor<5xi64>, tensor<5x8xf32>",
              .operands = "data positions updates", ATTRIBUTE_DEFS(SCATTER_ATTRIBUTE_DEFS)),
     .fusion = FUSION_OPAQUE, .infer = infer_scatter, .lower = lower_scatter},
};

const OpTable scattered_ops = OP_TABLE(ops);
