"""Seeded models of single quantised layers and small blocks, with 8-bit inputs and outputs.

    model, inputs = build("conv_strided", Style(signed=True))

`LAYERS` names the models in which nothing is quantised twice in a row, so that they are within one
step of ONNX Runtime. In `BLOCKS` such steps may add up. `Net` builds further ones.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import helper

from onnx_models import make_model, node

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Style:
    signed: bool = False  # activations
    per_channel: bool = True  # weights
    asymmetric: bool = False  # weights have zero points, and the activations' type
    qlinear: bool = False  # QLinear operators, where there are any, in place of QDQ
    power_of_two: bool = False  # scales; zero points then lie in the middle of the range

    def __str__(self):
        return "-".join(name for name, value in vars(self).items() if value) or "plain"


@dataclass(frozen=True)
class Quantized:
    name: str
    shape: tuple
    scale: np.ndarray
    zero: np.ndarray
    spread: float  # roughly the root mean square of its real values
    axis: int | None = None

    @property
    def operands(self):
        return [self.name, f"{self.name}_scale", f"{self.name}_zero"]


def window_outputs(sizes, kernel, strides=None, pads=None, dilations=None, ceil_mode=0, **_):
    rank = len(sizes)
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    outputs = []
    for d, size in enumerate(sizes):
        room = size + pads[d] + pads[rank + d] - (kernel[d] - 1) * dilations[d] - 1
        count = (room + ceil_mode * (strides[d] - 1)) // strides[d] + 1
        outputs.append(count - ((count - 1) * strides[d] >= size + pads[d]) * ceil_mode)
    return tuple(outputs)


class Net:
    """Each layer takes and gives `Quantized` tensors, with scales that use much of their range."""

    def __init__(self, style=None, seed=0):
        self.style = style or Style()
        self.random = np.random.default_rng(seed)
        self.dtype = np.int8 if self.style.signed else np.uint8
        self.nodes, self.inputs, self.constants = [], {}, {}
        self._count = 0
        self._reals = {}

    def fresh(self, stem):
        self._count += 1
        return f"{stem}{self._count}"

    def constant(self, array):
        name = self.fresh("c")
        self.constants[name] = np.asarray(array)
        return name

    def op(self, op_type, inputs, output=None, **attributes):
        output = output or self.fresh("t")
        name = self.fresh(op_type.lower())
        self.nodes.append(node(op_type, inputs, [output], name=name, **attributes))
        return output

    def scales(self, typical, shape=()):
        scale = typical * self.random.uniform(0.7, 1.4, shape)
        return np.float32(2 ** np.round(np.log2(scale)) if self.style.power_of_two else scale)

    def integers(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def zero_points(self, dtype, shape=()):
        offset = 0 if self.style.power_of_two else self.random.integers(-30, 31, shape)
        return np.full(shape, np.iinfo(dtype).min + 128 + offset).astype(dtype)

    def tensor(self, shape, scale, zero, spread=1.0, axis=None):
        """Names a tensor with the given parameters."""
        x = Quantized(self.fresh("q"), tuple(shape), np.float32(scale), zero, spread, axis)
        self.constants |= dict(zip(x.operands[1:], (x.scale, zero), strict=True))
        return x

    def activation(self, shape, spread):
        return self.tensor(shape, self.scales(spread / 50), self.zero_points(self.dtype), spread)

    def like(self, x, shape):
        return self.tensor(shape, x.scale, x.zero, x.spread)

    def input(self, *shape, scale=None):
        scale = self.scales(0.03) if scale is None else scale
        x = self.tensor(shape, scale, self.zero_points(self.dtype), 74 * float(scale))
        self.inputs[x.name] = self.integers(shape, self.dtype)
        return x

    def weight(self, shape, axis):
        style = self.style
        dtype = self.dtype if style.asymmetric else np.int8
        each = (shape[axis],) if style.per_channel else ()
        zero = self.zero_points(dtype, each) if style.asymmetric else np.zeros(each, dtype)
        w = self.tensor(shape, self.scales(0.002, each), zero, 0.15, axis if each else None)
        self.constants[w.name] = self.integers(shape, dtype)
        return w

    def bias(self, x, w, channels, spread):
        unit = x.scale * w.scale
        b = self.tensor(
            [channels], unit, np.zeros(unit.shape, np.int32), axis=0 if unit.ndim else None
        )
        real = self.random.normal(0, spread / 3, channels)
        self.constants[b.name] = np.round(real / unit).astype(np.int32)
        return b

    def real(self, x):
        """The name of its one DequantizeLinear."""
        if x.name not in self._reals:
            axis = {} if x.axis is None else {"axis": x.axis}
            self._reals[x.name] = self.op("DequantizeLinear", x.operands, **axis)
        return self._reals[x.name]

    def quantize(self, real, y, activation=None):
        """`activation` is "relu", or the bounds of a clip in units of the result's spread."""
        if activation == "relu":
            real = self.op("Relu", [real])
        elif activation:
            bounds = [self.constant(np.float32(bound * y.spread)) for bound in activation]
            real = self.op("Clip", [real, *bounds])
        self.op("QuantizeLinear", [real, *y.operands[1:]], y.name)
        return y

    def layer(self, op_type, operands, y, activation=None, qlinear=None, **attributes):
        """`qlinear` is the domain of the operator's QLinear form, if it has one."""
        if qlinear is None or not self.style.qlinear or activation:
            real = self.op(op_type, [self.real(x) for x in operands], **attributes)
            return self.quantize(real, y, activation)
        names = [name for x in operands for name in x.operands] + y.operands[1:]
        if op_type == "Conv" and len(operands) == 3:
            names = [*names[:6], *names[9:], names[6]]
        elif op_type == "Gemm":
            names = names[:7] + names[9:]
        elif op_type == "Concat":
            names = names[-2:] + names[:-2]
        op_type = "QGemm" if op_type == "Gemm" else f"QLinear{op_type}"
        self.op(op_type, names, y.name, domain=qlinear, **attributes)
        return y

    def conv(self, x, channels, kernel, activation=None, bias=True, **attributes):
        w = self.weight((channels, x.shape[1] // attributes.get("group", 1), *kernel), 0)
        spread = x.spread * w.spread * np.sqrt(np.prod(w.shape[1:]))
        sizes = window_outputs(x.shape[2:], kernel, **attributes)
        y = self.activation((x.shape[0], channels, *sizes), spread)
        operands = [x, w, self.bias(x, w, channels, spread)] if bias else [x, w]
        return self.layer("Conv", operands, y, activation, "", **attributes)

    def gemm(self, x, columns, transposed=True, activation=None):
        rows, depth = x.shape
        w = self.weight((columns, depth), 0) if transposed else self.weight((depth, columns), 1)
        y = self.activation((rows, columns), x.spread * w.spread * np.sqrt(depth))
        operands = [x, w, self.bias(x, w, columns, y.spread)]
        return self.layer("Gemm", operands, y, activation, MICROSOFT, transB=int(transposed))

    def matmul(self, a, b):
        """`b` is a tensor, or the number of columns of a weight."""
        b = self.weight((a.shape[-1], b), 1) if isinstance(b, int) else b
        shape = (np.zeros(a.shape) @ np.zeros(b.shape)).shape
        y = self.activation(shape, a.spread * b.spread * np.sqrt(a.shape[-1]))
        return self.layer("MatMul", [a, b], y, qlinear="")

    def binary(self, op_type, a, b, activation=None):
        spread = a.spread * b.spread if op_type == "Mul" else np.hypot(a.spread, b.spread)
        y = self.activation(np.broadcast_shapes(a.shape, b.shape), spread)
        return self.layer(op_type, [a, b], y, activation, None if op_type == "Sub" else MICROSOFT)

    def max_pool(self, x, kernel, **attributes):
        y = self.like(x, (*x.shape[:2], *window_outputs(x.shape[2:], kernel, **attributes)))
        return self.move("MaxPool", x, y, kernel_shape=kernel, **attributes)

    def average_pool(self, x, kernel, **attributes):
        shape = (*x.shape[:2], *window_outputs(x.shape[2:], kernel, **attributes))
        y = self.activation(shape, x.spread / 2)
        return self.layer("AveragePool", [x], y, None, MICROSOFT, kernel_shape=kernel, **attributes)

    def global_pool(self, x):
        y = self.activation((*x.shape[:2], *[1] * len(x.shape[2:])), x.spread / 3)
        return self.layer("GlobalAveragePool", [x], y, qlinear=MICROSOFT)

    def concat(self, parts, axis=1):
        """The result has the parameters of the first part."""
        shape = np.concatenate([np.zeros(x.shape) for x in parts], axis).shape
        return self.layer("Concat", parts, self.like(parts[0], shape), None, MICROSOFT, axis=axis)

    def function(self, op_type, x, spread=None, **attributes):
        domain = MICROSOFT if op_type in ("Sigmoid", "LeakyRelu") else None
        y = self.activation(x.shape, spread or x.spread)
        return self.layer(op_type, [x], y, None, domain, **attributes)

    def move(self, op_type, x, y, *constants, **attributes):
        """An operator that keeps the parameters, and so needs no QLinear form."""
        others = [self.constant(array) for array in constants]
        if self.style.qlinear:
            self.op(op_type, [x.name, *others], y.name, **attributes)
            return y
        return self.quantize(self.op(op_type, [self.real(x), *others], **attributes), y)

    def flatten(self, x):
        return self.move("Flatten", x, self.like(x, (x.shape[0], int(np.prod(x.shape[1:])))))

    def finish(self, *outputs):
        """Returns the model, and its inputs in order."""
        declared = {y.name: np.zeros(y.shape, y.zero.dtype) for y in outputs}
        used = {name for each in self.nodes for name in each.input}
        constants = {name: array for name, array in self.constants.items() if name in used}
        # The nodes go in afterwards, since ONNX's shape inference knows only its own domain.
        model = make_model([], self.inputs, declared, constants)
        model.graph.node.extend(self.nodes)
        model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        onnx.checker.check_model(model)
        return model, list(self.inputs.values())


def on_input(method, shape, *arguments, **options):
    return lambda net: method(net, net.input(*shape), *arguments, **options)


def binary(op_type, left, right, activation=None):
    return lambda net: net.binary(op_type, net.input(*left), net.input(*right), activation)


def concat(axis, *shapes):
    return lambda net: net.concat([net.input(*shape) for shape in shapes], axis)


def function(op_type, spread=None, **attributes):
    return lambda net: net.function(op_type, net.input(1, 19, 6, 7), spread, **attributes)


def pad_then_conv(net):
    x = net.input(1, 6, 8, 7)
    padded = net.like(x, (1, 6, 11, 8))
    pads = net.constant(np.int64([0, 0, 1, 0, 0, 0, 2, 1]))
    net.quantize(net.op("Pad", [net.real(x), pads]), padded)
    return net.conv(padded, 10, [3, 3], strides=[2, 2])


def mean(net):
    x = net.input(2, 21, 5, 6)
    real = net.op("ReduceMean", [net.real(x), net.constant(np.int64([2, 3]))], keepdims=0)
    return net.quantize(real, net.activation((2, 21), x.spread / 3))


def residual(net):
    x = net.input(1, 24, 9, 10)
    y = net.conv(net.conv(x, 24, [3, 3], "relu", pads=SAME), 24, [3, 3], pads=SAME)
    return net.binary("Add", y, x, "relu")


def downsample(net):
    x = net.input(1, 16, 11, 11)
    y = net.conv(x, 32, [3, 3], "relu", pads=SAME, strides=[2, 2])
    return net.binary("Add", y, net.conv(x, 32, [1, 1], strides=[2, 2]), "relu")


def inverted_residual(net):
    x = net.input(1, 12, 9, 9)
    y = net.conv(x, 40, [1, 1], (0, 2))
    y = net.conv(y, 40, [3, 3], (0, 2), pads=SAME, group=40)
    return net.binary("Add", x, net.conv(y, 12, [1, 1]))


def fire(net):
    x = net.conv(net.input(1, 20, 9, 8), 8, [1, 1], "relu")
    parts = [net.conv(x, 16, [1, 1], "relu"), net.conv(x, 32, [3, 3], "relu", pads=SAME)]
    return net.max_pool(net.concat(parts), [3, 3], strides=[2, 2], ceil_mode=1)


def swish(net, x):
    return net.binary("Mul", x, net.function("Sigmoid", x, 0.5))


def squeeze_excite(net):
    x = swish(net, net.conv(net.input(1, 8, 7, 6), 24, [1, 1]))
    gate = net.conv(swish(net, net.conv(net.global_pool(x), 6, [1, 1])), 24, [1, 1])
    return net.binary("Mul", net.function("Sigmoid", gate, 0.5), x)


def classifier(net):
    x = net.conv(net.input(1, 3, 23, 23), 20, [7, 7], "relu", pads=[3] * 4, strides=[2, 2])
    x = net.max_pool(x, [3, 3], pads=SAME, strides=[2, 2])
    return net.gemm(net.flatten(net.global_pool(x)), 10)


def flattened_dense(net):
    x = net.flatten(net.conv(net.input(1, 4, 20, 20), 12, [8, 8], "relu", strides=[4, 4]))
    return net.gemm(net.gemm(x, 24, activation="relu"), 6)


SAME = [1, 1, 1, 1]
conv = partial(on_input, Net.conv)
average_pool = partial(on_input, Net.average_pool)

LAYERS = {
    "conv": conv((1, 19, 9, 11), 21, [3, 3], pads=SAME),
    "conv_relu": conv((1, 16, 8, 8), 32, [3, 3], "relu", pads=SAME),
    "conv_clip": conv((2, 5, 7, 6), 7, [3, 2], (-0.5, 1), pads=[0, 1, 2, 0]),
    "conv_pointwise": conv((1, 37, 5, 7), 18, [1, 1], bias=False),
    "conv_first": conv((1, 3, 21, 22), 16, [7, 7], pads=[3] * 4, strides=[2, 2]),
    "conv_strided": conv((1, 17, 12, 13), 9, [3, 3], pads=SAME, strides=[2, 3]),
    "conv_dilated": conv((1, 9, 11, 10), 17, [3, 3], pads=[2] * 4, dilations=[2, 2]),
    "conv_grouped": conv((1, 12, 7, 7), 18, [3, 3], pads=SAME, group=3),
    "conv_depthwise": conv((1, 23, 10, 9), 23, [3, 3], pads=SAME, strides=[2, 2], group=23),
    "conv_multiplier": conv((1, 5, 8, 8), 10, [5, 5], pads=[2] * 4, group=5),
    "conv_1d": conv((1, 7, 19), 11, [3], pads=[1, 1]),
    "pad_then_conv": pad_then_conv,
    "gemm": on_input(Net.gemm, (3, 45), 21),
    "gemm_untransposed": on_input(Net.gemm, (1, 70), 33, transposed=False),
    "matmul": on_input(Net.matmul, (2, 5, 29), 18),
    "matmul_of_inputs": lambda net: net.matmul(net.input(2, 7, 20), net.input(2, 20, 9)),
    "add": binary("Add", (1, 19, 6, 7), (1, 19, 6, 7)),
    "add_relu": binary("Add", (1, 32, 4, 5), (1, 32, 4, 5), "relu"),
    "add_broadcast": binary("Add", (1, 19, 6, 7), (1, 19, 1, 1)),
    "sub": binary("Sub", (5, 37), (5, 37)),
    "mul": binary("Mul", (1, 19, 6, 7), (1, 19, 6, 7)),
    "mul_broadcast": binary("Mul", (1, 19, 1, 1), (1, 19, 6, 7)),
    "max_pool": on_input(Net.max_pool, (1, 19, 11, 10), [3, 3], pads=SAME, strides=[2, 2]),
    "max_pool_ceil": on_input(Net.max_pool, (1, 7, 10, 8), [3, 3], strides=[2, 2], ceil_mode=1),
    "average_pool": average_pool((1, 19, 10, 8), [2, 2], strides=[2, 2]),
    "average_pool_border": average_pool((1, 9, 7, 8), [3, 3], pads=SAME),
    "average_pool_zeros": average_pool((1, 9, 7, 8), [3, 3], pads=SAME, count_include_pad=1),
    "average_pool_ceil": average_pool((1, 9, 8, 8), [3, 3], strides=[2, 2], ceil_mode=1),
    "global_pool": on_input(Net.global_pool, (1, 37, 7, 7)),
    "mean": mean,
    "concat": concat(1, (1, 16, 5, 6), (1, 32, 5, 6), (1, 16, 5, 6)),
    "concat_ragged": concat(1, (1, 5, 4, 3), (1, 18, 4, 3)),
    "concat_rows": concat(2, (1, 19, 4, 3), (1, 19, 2, 3)),
    "sigmoid": function("Sigmoid", 0.5),
    "tanh": function("Tanh", 0.5),
    "leaky_relu": function("LeakyRelu", alpha=0.1),
    "hard_swish": function("HardSwish"),
    "relu": function("Relu"),
}

BLOCKS = {
    each.__name__: each
    for each in (
        residual,
        downsample,
        inverted_residual,
        fire,
        squeeze_excite,
        classifier,
        flattened_dense,
    )
}

# None has a QLinear product of unsigned activations and signed weights, whose partial sums ONNX
# Runtime saturates at 16 bits on x86 without VNNI.
STYLES = [
    Style(),
    Style(signed=True, per_channel=False),
    Style(asymmetric=True),
    Style(qlinear=True, asymmetric=True, per_channel=False),
    Style(qlinear=True, signed=True),
    Style(signed=True, power_of_two=True),
]


def build(names, style=None, seed=0):
    """One of LAYERS or BLOCKS, or a list of them side by side with an output for each."""
    net = Net(style, seed)
    names = [names] if isinstance(names, str) else names
    return net.finish(*[(LAYERS | BLOCKS)[name](net) for name in names])
