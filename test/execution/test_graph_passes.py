"""The graph passes keep a network's answer, whatever layouts the target prefers."""

import json

import numpy as np
import onnx
import pytest

from harness import random_array

BLOCKED = "(n, c, h, w)[lanes] -> (n, c floordiv lanes, h, w, c mod lanes)"
BLOCKED_WEIGHT = (
    "(o, i, h, w)[lanes] -> (o floordiv lanes, i floordiv lanes, h, w, i mod lanes, o mod lanes)"
)
LAYOUTS = {
    "own": None,
    "none": [],
    "blocked": [{"op": "graph.conv", "operands": [BLOCKED, BLOCKED_WEIGHT], "result": BLOCKED}],
}

# Two convolutions share a weight but not a BatchNorm, and a fused intermediate is an output.
NETWORK = """
<ir_version: 9, opset_import: ["": 19]>
network (float[1, C, 9, 7] x) => (float[1, C, 9, 7] sum, float[1, 5] y) {
  a = Conv<pads = [1, 1, 1, 1]>(x, shared, bias)
  a_norm = BatchNormalization(a, p0, p1, p2, p3)
  gate = Sigmoid(a_norm)
  swish = Mul(a_norm, gate)
  b = Conv<pads = [1, 1, 1, 1]>(swish, shared)
  b_norm = BatchNormalization(b, p3, p2, p1, p0)
  sum = Add(b_norm, x)
  positive = Relu(sum)
  peaks = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(positive)
  means = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(swish)
  joined = Concat<axis = 1>(peaks, means)
  c = Conv<group = 2>(joined, grouped)
  c_norm = BatchNormalization(c, q, q, q, q)
  pooled = GlobalAveragePool(c_norm)
  flat = Flatten(pooled)
  y = MatMul(flat, classifier)
}
"""


def network(channels):
    model = onnx.parser.parse_model(NETWORK.replace("[1, C,", f"[1, {channels},"))
    weights = {
        "shared": random_array(channels, channels, 3, 3) / np.float32(channels),
        "bias": random_array(channels),
        "grouped": random_array(6, channels, 1, 1),
        "classifier": random_array(6, 5),
        "q": np.abs(random_array(6)) + 1,
        **{f"p{seed}": np.abs(random_array(channels, seed=seed)) + 1 for seed in range(4)},
    }
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


@pytest.mark.parametrize("channels", [3, 24, 58])
@pytest.mark.parametrize("layouts", LAYOUTS)
def test_layouts_and_fusion_keep_the_answer(npuc, layouts, channels):
    rows = LAYOUTS[layouts]
    flags = [] if rows is None else ["--set", f"layouts={json.dumps(rows)}"]
    npuc.check(network(channels), None, *flags)
