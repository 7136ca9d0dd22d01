// A model from before the oldest supported opset can be read if its operators have not changed.
#include "onnx/operators.h"

#include <inttypes.h>
#include <string.h>

// The opset, up to the oldest supported one, in which each operator last changed.
static const struct {
  int opset;
  const char *op_types;
} last_changes[] = {
    {2, " GlobalLpPool LpPool Pad Split "},
    {4, " Concat "},
    {5, " Reshape "},
    {6, " Abs Cast Ceil Clip Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log Max Mean"
        " Min Neg Reciprocal Relu Selu Sigmoid Sqrt Sum Tanh Tile "},
    {7, " Add And AveragePool BatchNormalization Div Dropout Equal GRU Gemm Greater LSTM Less Mul"
        " Or PRelu Pow RNN Sub Upsample Xor "},
};

void leave_old_opset(OnnxNode *node) {
  if (!node->opset || node->opset >= OLDEST_OPSET)
    return;
  const char *word = arena_printf(node->arena, " %s ", proto_string(node->proto->op_type));
  for (int i = 0; i < COUNT_OF(last_changes); i++)
    if (node->opset < last_changes[i].opset && strstr(last_changes[i].op_types, word))
      onnx_fail(node,
                "the operator has changed since the model's opset %" PRId64 ", and opsets %d to %d "
                "are supported; export it with one of those, or convert it with "
                "onnx.version_converter",
                node->opset, OLDEST_OPSET, NEWEST_OPSET);
  node->opset = OLDEST_OPSET;
}
