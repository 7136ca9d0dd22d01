"""The models that the tests of npu-check share."""

import numpy as np
import onnx
import onnx.parser

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 3, 6, 11), dtype=np.float32)


def network():
    """Only the node "difference" subtracts, and "first" lives across two other kernels."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        network (float[1, 3, 6, 11] x) => (float[1, 10, 6, 11] y) {
          first = Conv <pads = [1, 1, 1, 1]> (x, w1)
          rectified = Relu (first)
          second = Conv <pads = [1, 1, 1, 1]> (rectified, w2)
          pooled = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (second)
          difference = Sub (pooled, first)
          y = Conv <pads = [1, 1, 1, 1]> (difference, w2)
        }""")
    for each in model.graph.node:
        each.name = each.output[0]
    random = np.random.default_rng(1)
    for name, channels in (("w1", 3), ("w2", 10)):
        weight = random.standard_normal((10, channels, 3, 3), dtype=np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


STAGES = """
func.func @main(%A: tensor<9x21xf32>) -> tensor<9xf32> {
  %S = te.compute "square" (%i < 9, %j < 21) -> f32 {
    %a = te.read %A[%i, %j] : tensor<9x21xf32>
    %s = arith.mulf %a, %a : f32
    te.yield %s : f32
  }
  %D = te.compute "step" (%i < 9, %j < 21) -> f32 {
    %a = te.read %S[%i, %j] : tensor<9x21xf32>
    %b = te.read %S[%i, %j - 1] if %j >= 1 else %a : tensor<9x21xf32>
    %d = arith.subf %a, %b : f32
    te.yield %d : f32
  }
  %T = te.compute "top" (%i < 9) reduce max (%j < 21) -> f32 {
    %d = te.read %D[%i, %j] : tensor<9x21xf32>
    te.yield %d : f32
  }
  return %T : tensor<9xf32>
}
"""


def on_buffers(body):
    return f"""func.func @main(%A: memref<8xf32>, %B: memref<8xf32> {{npuc.output}}) {{
{body}
  return
}}"""
