"""Small ragged models, of which each GPU rule takes some. They have one output for each branch."""

import numpy as np

from harness import random_array
from onnx_models import make_model, node


class Branches:
    def __init__(self):
        self.nodes, self.inputs, self.constants, self.outputs = [], {}, {}, []

    def input(self, *shape, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.zeros(shape, dtype)
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return name

    def weight(self, *shape, dtype=np.float32, scale=1):
        return self.constant(random_array(*shape, dtype=dtype, seed=len(self.constants)) * scale)

    def op(self, kind, *operands, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(node(kind, list(operands), name, name=name, **attributes))
        return name

    def output(self, kind, *operands, **attributes):
        self.outputs.append(self.op(kind, *operands, **attributes))
        return self.outputs[-1]

    def reduce(self, kind, x, *axes):
        return self.output(kind, x, self.constant(np.array(axes)), keepdims=0)

    def model(self):
        return make_model(self.nodes, self.inputs, self.outputs, self.constants)


def products():
    m = Branches()
    # Two results come out of one tile.
    product = m.op("MatMul", m.input(37, 21), m.weight(21, 44))
    m.output("Relu", m.output("Add", product, m.weight(44)))
    # So deep that it is cut into pieces.
    m.output("Gemm", m.input(5, 1204), m.input(7, 1204), transB=1)
    m.output("MatMul", m.input(2, 1, 9, 6), m.input(3, 6, 5))
    zero_point = m.constant(np.uint8(3))
    x, w = m.input(11, 20, dtype=np.uint8), m.weight(20, 12, dtype=np.int8)
    m.output("MatMulInteger", x, w, zero_point)
    return m.model()


def convolutions():
    m = Branches()
    x = m.input(2, 3, 11, 9)
    x = m.op("Conv", x, m.weight(12, 3, 3, 3), m.weight(12), pads=[1, 1, 1, 0], strides=[2, 1])
    x = m.op("Conv", m.op("Relu", x), m.weight(12, 4, 3, 1), group=3, pads=[2, 0, 2, 0])
    x = m.op("Conv", x, m.weight(12, 1, 3, 3), group=12, pads=[1, 1, 1, 1])
    m.output("MaxPool", x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1])
    x, w = m.input(1, 4, 5, 6, dtype=np.uint8), m.weight(5, 4, 2, 3, dtype=np.uint8)
    m.output("ConvInteger", x, w, m.constant(np.uint8(2)), pads=[1, 1, 0, 1], dilations=[2, 1])
    return m.model()


def reductions():
    m = Branches()
    m.output("Softmax", m.input(3, 7, 49))
    m.output("LayerNormalization", m.input(5, 260), m.weight(260), m.weight(260))
    m.output("ArgMax", m.input(16, 26), axis=1)
    m.reduce("ReduceMean", m.input(67, 20), 0)
    m.reduce("ReduceSum", m.input(35001, dtype=np.int32), 0)
    m.reduce("ReduceMax", m.input(9001, 3), 0)
    return m.model()


def movements():
    m = Branches()
    m.output("Transpose", m.op("Neg", m.input(2, 35, 41)), perm=[0, 2, 1])
    m.output("Add", m.input(65, 17, 4), m.input(17, 4))
    # A row is updated twice, and the last threads have no column.
    rows = m.constant(np.array([[3], [0], [3]]))
    m.output("ScatterND", m.input(5, 261), rows, m.input(3, 261), reduction="add")
    m.nodes.append(node("TopK", [m.input(37, 30), m.constant(np.array([20]))], ["top", "places"]))
    m.outputs += ["top", "places"]
    return m.model()


def recurrence():
    m = Branches()
    weights = m.weight(1, 4 * 33, 6, scale=0.25), m.weight(1, 4 * 33, 33, scale=0.25)
    m.output("LSTM", m.input(3, 1, 6), *weights, hidden_size=33)
    return m.model()


MODELS = [products, convolutions, reductions, movements, recurrence]
