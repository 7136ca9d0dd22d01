"""Quantised ONNX on the CPU, against ONNX Runtime and against the interpreter's integer program."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from harness import random_array, reference
from onnx_models import make_model, node, single_op
from quantized_models import BLOCKS, LAYERS, MICROSOFT, STYLES, Net, Style, build

f32, i8, u8 = np.float32, np.int8, np.uint8


def lowered(npuc, model):
    graph = npuc.save(npuc.emit(model, "graph"))
    return npuc.succeed("npu-opt", "--graph-lower-quantized", graph)


def assert_within_a_step(actual, expected, names=None):
    for name, ours, theirs in zip(names or range(len(actual)), actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        assert np.abs(ours.astype(int) - theirs).max() <= 1, name


def check(npuc, model, inputs, names=None, integer=True):
    assert ("f32" not in lowered(npuc, model)) == integer
    outputs, expected = npuc.evaluate(model, inputs), reference(model, inputs)
    assert_within_a_step(outputs, expected, names)
    return outputs, expected


def check_with_interpreter(npuc, model, inputs):
    report = npuc.succeed("npu-check", npuc.save(model), *npuc.input_flags(inputs))
    assert report.count("largest error 0, allowed 0\n") == len(model.graph.output)


@pytest.mark.parametrize("position", range(len(STYLES)), ids=map(str, STYLES))
def test_layers(npuc, position):
    """Each layer is run in half of the styles."""
    names = list(LAYERS)[position % 2 :: 2]
    model, inputs = build(names, STYLES[position], seed=position)
    outputs, expected = check(npuc, model, inputs, names)
    for name, ours, theirs in zip(names, outputs, expected, strict=True):
        assert len(np.unique(theirs)) > 10, name
        # Only a value near a half may round differently, and powers of two give many exact halves.
        assert np.mean(ours != theirs) < (0.35 if STYLES[position].power_of_two else 0.02), name


def test_layers_match_the_interpreter(npuc):
    check_with_interpreter(npuc, *build(list(LAYERS), Style(asymmetric=True)))


def test_blocks(npuc):
    model, inputs = build(list(BLOCKS))
    assert "f32" not in lowered(npuc, model)
    check_with_interpreter(npuc, model, inputs)


def test_powers_of_two_need_only_shifts(npuc):
    model, _ = build(["conv", "add", "concat", "residual"], Style(signed=True, power_of_two=True))
    text = lowered(npuc, model)
    constants = dict(re.findall(r"(%\w+) = arith.constant dense<(.*)> :", text))
    multipliers = re.findall(r"graph.requantize %\w+, %\w+, (%\w+)", text)
    assert {constants[name] for name in multipliers} == {"1"}
    factors = [int(constants[name]) for name in re.findall(r"graph.mul %\w+, (%\w+)", text)]
    assert all(factor.bit_count() == 1 for factor in factors)


def test_inner_results_and_signature(npuc):
    model, inputs = build("squeeze_excite")
    inner = [each.output[0] for each in model.graph.node if each.op_type == "QuantizeLinear"][:3]
    artifact = npuc.compile(model, *[word for name in inner for word in ("--output", name)])
    outputs = npuc.run(artifact, inputs)
    constants = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    described = json.loads(npuc.succeed("npu-run", artifact, "--signature", "--json"))["entries"][0]
    for tensor in described["inputs"] + described["outputs"]:
        assert f32(tensor["scale"]) == constants[tensor["name"] + "_scale"]
        assert tensor["zero_point"] == constants[tensor["name"] + "_zero"]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner))
    assert_within_a_step(outputs[1:], reference(model, inputs)[1:])


def test_float_operators_in_a_row(npuc):
    """No quantize stands between these, so each result is rounded once."""
    net = Net(seed=1)
    x, other = net.input(1, 4, 6, 6), net.input(1, 4, 6, 6)
    real, op = net.real(x), net.op

    def floats(*shape):
        return net.constant(np.abs(random_array(*shape, seed=len(net.nodes))) + f32(0.2))

    def conv(operand, *bias, **attributes):
        return op("Conv", [operand, net.real(net.weight((4, 4, 3, 3), 0)), *bias], **attributes)

    def ints(*values):
        return net.constant(np.int64(values))

    same, pool = {"pads": [1] * 4}, {"kernel_shape": [2, 2], "strides": [2, 2]}
    whole, half = (1, 4, 6, 6), (1, 4, 3, 3)
    scaled = op("Div", [op("Sub", [floats(4, 1, 1), real]), floats(6)])
    bordered = op("Pad", [op("Tanh", [real]), ints(0, 0, 1, 0, 0, 0, 0, 1), floats()])
    cubed = op("Pow", [op("Softsign", [real]), net.constant(f32([3]))])
    cases = [
        (op("Relu", [op("Add", [conv(real, floats(4), **same), net.real(other)])]), whole),
        (op("BatchNormalization", [conv(real, **same), *[floats(4) for _ in range(4)]]), whole),
        (op("MaxPool", [op("Relu", [conv(real, **same)])], **pool), half),
        (conv(op("MaxPool", [op("Relu", [real])], **pool), **same), half),
        (op("Transpose", [op("Slice", [real, ints(1), ints(4), ints(3)])]), (3, 6, 4, 1)),
        (op("Concat", [conv(real, **same), op("Elu", [real]), real], axis=0), (3, 4, 6, 6)),
        (op("ReduceSum", [real, ints(1)]), (1, 1, 6, 6)),
        (op("MatMul", [net.real(net.weight((5, 6), 0)), real]), (1, 4, 5, 6)),
        (op("Add", [op("Mul", [real, op("Sigmoid", [real])]), cubed]), whole),
        (conv(op("Concat", [real, real], axis=2), **same), (1, 4, 12, 6)),
        (scaled, whole),
        (bordered, (1, 4, 7, 7)),
    ]
    check(npuc, *net.finish(*[net.quantize(y, net.activation(shape, 2.5)) for y, shape in cases]))


def test_what_matches_no_pattern_stays_float(npuc):
    net = Net(seed=2)
    x, y = net.input(3, 8), net.input(3, 8)
    by_depth = net.real(net.weight((8, 8), 0))
    reals = [
        net.op("Softmax", [net.real(x)]),
        net.op("MatMul", [net.real(x), by_depth]),
        net.op("Max", [net.real(x), net.op("Tanh", [net.real(y)])]),
    ]
    outputs = [net.quantize(real, net.activation((3, 8), 1)) for real in reals]
    check(npuc, *net.finish(*outputs), integer=False)


@pytest.mark.parametrize("qlinear", [False, True])
def test_extreme_scales(npuc, qlinear):
    """Channels that are dead, saturated, or have a bias at the end of int32."""
    net = Net(Style(qlinear=qlinear), seed=3)
    x = net.input(1, 8, 4, 4)
    scales = f32([2e-3, 1e-30, 1e-9, 1e-9, 1e-9, 1e-20, 50, 1e12])
    w = net.tensor((8, 8, 1, 1), scales, np.zeros(8, i8), axis=0)
    weights = net.constants[w.name] = net.integers(w.shape, i8)
    weights[[1, 2]] = 0
    b = net.tensor([8], x.scale * scales, np.zeros(8, np.int32), axis=0)
    largest = 2**31 - 1
    net.constants[b.name] = np.int32([9, largest, -largest, largest, -largest, largest, 5, 0])
    y = net.layer("Conv", [x, w, b], net.tensor(x.shape, 1e-3, u8(128)), qlinear="")
    model, inputs = net.finish(y)
    assert "f32" not in lowered(npuc, model)
    # ONNX Runtime's QLinearConv overflows here.
    steps = np.einsum("oi,nihw->nohw", weights[..., 0, 0], inputs[0].astype(float) - x.zero)
    steps = (steps + net.constants[b.name][:, None, None]) * b.scale[:, None, None] / y.scale
    assert_within_a_step(
        npuc.evaluate(model, inputs), [np.clip(steps.round() + 128, 0, 255).astype(u8)]
    )


def test_float_biases_beyond_the_accumulator(npuc):
    net = Net(seed=4)
    x = net.input(2, 64)
    w = net.tensor((64, 5), f32([1e-3, 1e-12, 1e-30, 1e-3, 3]), np.zeros(5, i8), axis=1)
    net.constants[w.name] = net.integers(w.shape, i8)
    net.constants[w.name][:, 4] = np.arange(64) == 0
    bias = net.constant(f32([0.3, -1.7, 2.2, 1e30, 0.04]))
    real = net.op("Gemm", [net.real(x), net.real(w), bias])
    check(npuc, *net.finish(net.quantize(real, net.tensor((2, 5), 0.02, u8(128)))))


@pytest.mark.parametrize(
    ("scales", "integer"),
    [((1, 1e-9, 1), True), ((1e-9, 1e-9, 1), True), ((1, 0.3, 1e-2), True), ((1e9, 1, 1), False)],
)
def test_add_of_unlike_scales(npuc, scales, integer):
    net = Net(seed=5)
    a, b = net.input(256, 1, scale=scales[0]), net.input(256, scale=scales[1])
    net.inputs[a.name][:, 0] = net.inputs[b.name][:] = np.arange(256)
    y = net.layer("Add", [a, b], net.tensor((256, 256), scales[2], u8(100)))
    check(npuc, *net.finish(y), integer=integer)


def test_a_sum_that_could_overflow_stays_float(npuc):
    net = Net(Style(per_channel=False))
    x = net.tensor((1, 70_000), 1, u8(0))
    w = net.tensor((70_000, 1), 1, i8(0))
    net.inputs[x.name], net.constants[w.name] = np.full(x.shape, 255, u8), np.full(w.shape, 127, i8)
    y = net.layer("MatMul", [x, w], net.tensor((1, 1), 2**24, u8(0)))
    [actual], _ = check(npuc, *net.finish(y), integer=False)
    assert actual.item() == 135


def test_rounding(npuc):
    x = f32([0.5, 1.5, 2.5, -0.5, 300, -np.inf, np.inf])
    [y] = npuc.evaluate(single_op("QuantizeLinear", x, constants=[f32(1), i8(1)]), [x])
    assert y.tolist() == [1, 3, 3, 1, 127, -128, 127]


def test_requantize_is_exact(npuc):
    """Against Python's integers: halves, wrapping sums, and shifts outside their range."""
    random = np.random.default_rng(0)
    x, bias, multiplier = (
        random.integers(-(2**31), 2**31, 200) >> random.integers(0, 32, 200) for _ in range(3)
    )
    x[:6], bias[:6] = [-3, -1, 1, 3, 2**31 - 1, -(2**31)], [0, 0, 0, 0, 1, 0]
    multiplier[:6] = [1, 1, 1, 1, -(2**31), 2**31 - 1]
    products = [
        int(np.int64(a + b).astype(np.int32)) * int(m)
        for a, b, m in zip(x, bias, multiplier, strict=True)
    ]
    shift = [1, 1, 1, 1, 127, 62, -128] + [p.bit_length() - 7 for p in products[7:]]
    amounts = np.clip(shift, 0, 62).tolist()
    expected = [
        min(max(((p + (1 << s >> 1)) >> s) + 130, 2), 250)
        for p, s in zip(products, amounts, strict=True)
    ]
    wide, narrow = "tensor<200xi32>", "tensor<200xi8>"
    model = f"""
    func.func @main(%x: {wide}, %b: {wide}, %m: {wide}, %s: {narrow}) -> tensor<200xui8> {{
      %y = graph.requantize %x, %b, %m, %s {{zero_point = 130, min = 2, max = 250, to = ui8}}
          : {wide}, {wide}, {wide}, {narrow}
      return %y : tensor<200xui8>
    }}"""
    inputs = [np.int32(x), np.int32(bias), np.int32(multiplier), i8(shift)]
    assert npuc.evaluate(model, inputs)[0].tolist() == expected
    npuc.succeed("npu-check", npuc.save(model), *npuc.input_flags(inputs))


def test_conversions(npuc):
    scale = np.abs(random_array(3, 3)) / 40 + f32(0.01)
    constants = {
        "s": scale[0],
        "z": i8([-3, 0, 90]),
        "one": scale[0, :1],
        "wide": np.int16(-300),
        "blocks": scale,
        "block_zeros": u8(np.arange(9).reshape(3, 3) * 20),
    }
    nodes = [
        node("QuantizeLinear", "x s z", "rows", axis=0),
        node("DequantizeLinear", "rows s z", "real_rows", axis=-2),
        node("QuantizeLinear", "x one", "plain"),
        node("DequantizeLinear", "plain one", "real_plain"),
        node("QuantizeLinear", "x one", "signed", output_dtype=TensorProto.INT8),
        node("QuantizeLinear", "x one wide", "words"),
        node("QuantizeLinear", "x blocks block_zeros", "blocked", block_size=3),
        node("DequantizeLinear", "blocked blocks block_zeros", "real_blocked", block_size=3),
        node("DynamicQuantizeLinear", "x", "dynamic scale zero"),
        node("DynamicQuantizeLinear", "zeros", "flat flat_scale flat_zero"),
    ]
    inputs = {"x": random_array(3, 7), "zeros": np.zeros(4, f32)}
    outputs = [name for each in nodes for name in each.output]
    npuc.check(make_model(nodes, inputs, outputs, constants, opset=21), inputs)


def test_integer_products(npuc):
    net = Net()
    inputs = {"x": net.integers((1, 4, 6, 5), u8), "a": net.integers((2, 3, 5), u8), "z": u8(77)}
    constants = {
        "w": net.integers((6, 2, 3, 3), u8),
        "b": net.integers((5, 4), u8),
        "columns": net.integers(4, u8),
    }
    nodes = [
        node("ConvInteger", "x w z z", "padded", pads=[1, 2, 0, 1], group=2),
        node("ConvInteger", ["x", "w", "", "z"], "strided", strides=[2, 2], group=2),
        node("MatMulInteger", "a b", "plain"),
        node("MatMulInteger", "a b z columns", "shifted"),
    ]
    npuc.check(make_model(nodes, inputs, [each.output[0] for each in nodes], constants), inputs)


def test_other_microsoft_operators(npuc):
    net = Net(Style(asymmetric=True), seed=6)
    x, other, w = net.input(6, 9), net.input(6, 9), net.weight((6, 5), 1)
    soft, chosen = net.tensor(x.shape, 1 / 256, u8(0)), net.activation(x.shape, 2)
    product, again = net.activation((9, 5), 0.5), net.activation(x.shape, 2)
    condition = net.constant(random_array(6, 9, dtype=np.bool_))
    bias = net.constant(np.int32([[4000, -9000, 0, 500, 7000]]))

    def layer(op_type, operands, y, **attributes):
        net.op(op_type, operands + y.operands[1:], y.name, domain=MICROSOFT, **attributes)

    layer("QLinearSoftmax", x.operands, soft, opset=13, axis=-1)
    layer("QLinearWhere", [condition, *x.operands, *other.operands], chosen)
    layer("QGemm", [*x.operands, *w.operands, bias], product, transA=1, alpha=0.5)
    layer("QuantizeLinear", [net.op("DequantizeLinear", x.operands, domain=MICROSOFT)], again)
    check(npuc, *net.finish(soft, chosen, product, again), integer=False)


X, Q = np.zeros((2, 3), f32), np.zeros((2, 3), u8)
REFUSED = [
    ("QuantizeLinear", [X, f32([1, 2])], {}, "the scale has 2 values, but axis 1 of 2x3 has 3"),
    ("QuantizeLinear", [X, f32([1, 2])], {"axis": 2}, "the axis 2 is out of range"),
    ("QuantizeLinear", [X, f32(1), f32(0)], {}, "must be integers of 8 to 32 bits, not f32"),
    ("QuantizeLinear", [X, f32(1)], {"output_dtype": TensorProto.STRING}, "output_dtype"),
    ("QuantizeLinear", [X, f32(1), u8(0)], {"output_dtype": 3}, "not the type of the zero point"),
    ("QuantizeLinear", [X, X], {"block_size": 2}, "blocks of 2 need a scale of 2x2, not 2x3"),
    ("DequantizeLinear", [Q, f32(1), i8(0)], {}, "needs ui8 as its zero point, not i8"),
    ("DequantizeLinear", [Q, u8(1)], {}, "a scale must be a float"),
    ("MatMulInteger", [X, Q.T], {}, "needs i8 or ui8 in operand 0, not f32"),
    ("MatMulInteger", [Q, Q.T, Q[0]], {}, "its first zero point, 3x1, does not broadcast to 2x1"),
    ("QLinearAdd", [Q, f32(1)], {"domain": MICROSOFT}, "input 3 is required"),
    ("QLinearConcat", [f32(1), u8(0), Q], {"domain": MICROSOFT, "axis": 0}, "each tensor"),
    ("QLinearConv", [Q, f32(1), u8(0)] * 2 + [f32(1), u8(0), X], {}, "bias must be int32"),
    (
        "QLinearGlobalAveragePool",
        [Q, f32(1), u8(0), f32(1), u8(0)],
        {"domain": MICROSOFT, "channels_last": 1},
        "channels_last=1 is not supported",
    ),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "words"), REFUSED)
def test_refusals(npuc, op, operands, attributes, words):
    inputs = {f"x{i}": operand for i, operand in enumerate(operands)}
    model = make_model([], inputs, ["y"], opset=21)
    model.graph.node.append(node(op, list(inputs), "y", name="bad", **attributes))
    npuc.compile_refuses(model, f"{op} node 'bad'", words)
