"""Each imported operator against ONNX Runtime, many nodes to a model."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from harness import assert_close, random_array, reference
from onnx_models import make_model, node

INT64 = np.iinfo(np.int64)
SPECIAL = np.array([-np.inf, -7, -3, -0.5, 0, 0.5, 1.5, 3, 7, np.inf, np.nan], np.float32)


@dataclass
class Fed:
    """An operand that is an input of the model."""

    array: np.ndarray


def fed(*shape, dtype=np.float32, seed=0):
    return Fed(random_array(*shape, dtype=dtype, seed=seed))


def positive(*shape):
    return np.abs(random_array(*shape, seed=9)) + np.float32(0.5)


def weights(*shape):
    return random_array(*shape, seed=7)


def ints(*values):
    return np.array(values, np.int64)


def case(op, *operands, outputs=1, **attributes):
    """An operand is Fed, a constant array, or None when it is omitted."""
    return op, operands, outputs, attributes


def check_cases(npuc, cases, opset=19):
    nodes, inputs, constants, labels = [], {}, {}, {}
    for index, (op, operands, count, attributes) in enumerate(cases):
        names = []
        for position, operand in enumerate(operands):
            names.append("" if operand is None else f"in{index}_{position}")
            if isinstance(operand, Fed):
                inputs[names[-1]] = operand.array
            elif operand is not None:
                constants[names[-1]] = operand
        results = [f"out{index}_{position}" for position in range(count)]
        nodes.append(node(op, names, results, **attributes))
        labels |= dict.fromkeys(results, f"{op} {attributes}")
    model = make_model(nodes, inputs, list(labels), constants, opset)
    # Only the importer's own inference is under test.
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    expected = reference(model, inputs)
    actual = npuc.evaluate(model, inputs)
    for (name, label), one_actual, one_expected in zip(
        labels.items(), actual, expected, strict=True
    ):
        try:
            assert_close(one_actual, one_expected)
        except AssertionError as error:
            raise AssertionError(f"{name}: {label}: {error}") from None


def test_conv(npuc):
    image = fed(2, 4, 7, 9)
    check_cases(
        npuc,
        [
            case("Conv", image, weights(5, 4, 3, 2), weights(5)),
            case("Conv", image, weights(6, 2, 3, 3), None, group=2, pads=[0, 1, 2, 1]),
            case("Conv", image, weights(8, 1, 3, 3), weights(8), group=4, strides=[2, 3]),
            case("Conv", image, fed(3, 4, 2, 3), fed(3), dilations=[3, 2], kernel_shape=[2, 3]),
            case("Conv", image, weights(3, 4, 4, 2), auto_pad="SAME_UPPER", strides=[2, 1]),
            case("Conv", image, weights(3, 4, 4, 2), auto_pad="SAME_LOWER", strides=[2, 1]),
            case("Conv", image, weights(3, 4, 1, 1), auto_pad="SAME_LOWER", strides=[4, 5]),
            case("Conv", image, weights(3, 4, 4, 2), auto_pad="VALID"),
            case("Conv", fed(1, 3, 11), weights(2, 3, 4), weights(2), pads=[3, 0]),
            case("Conv", fed(1, 2, 4, 5, 3), weights(3, 2, 2, 3, 1), weights(3), pads=[1] * 6),
        ],
    )


def test_conv_transpose(npuc):
    x, w = fed(2, 4, 3, 5), weights(4, 3, 3, 2)
    check_cases(
        npuc,
        [
            case("ConvTranspose", x, w, weights(3)),
            case("ConvTranspose", x, w, strides=[2, 3], pads=[1, 0, 2, 1], output_padding=[1, 2]),
            case("ConvTranspose", x, w, weights(6), group=2, dilations=[2, 3]),
            case("ConvTranspose", x, w, strides=[2, 1], auto_pad="SAME_UPPER"),
            case("ConvTranspose", x, w, strides=[2, 1], auto_pad="SAME_LOWER"),
            case("ConvTranspose", x, w, strides=[2, 2], auto_pad="VALID"),
            case("ConvTranspose", x, w, strides=[2, 2], output_shape=[6, 7]),
            case("ConvTranspose", x, w, strides=[3, 2], output_shape=[10, 11]),
            case("ConvTranspose", fed(1, 2, 5), weights(2, 3, 4), strides=[3]),
            case("ConvTranspose", fed(1, 2, 2, 3, 2), weights(2, 1, 2, 2, 3), strides=[2, 1, 2]),
        ],
    )


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_pools(npuc, op):
    x = fed(2, 3, 7, 8)
    cases = [
        case(op, x, kernel_shape=[3, 2]),
        case(op, x, kernel_shape=[3, 3], strides=[2, 3], pads=[1, 0, 2, 1]),
        case(op, x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
        case(op, x, kernel_shape=[2, 2], strides=[2, 3], pads=[1, 1, 1, 1], ceil_mode=1),
        case(op, x, kernel_shape=[2, 3], dilations=[3, 2], pads=[1, 1, 0, 2]),
        case(op, x, kernel_shape=[4, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        case(op, x, kernel_shape=[4, 3], strides=[2, 2], auto_pad="SAME_LOWER", ceil_mode=1),
        case(op, x, kernel_shape=[4, 3], strides=[2, 2], auto_pad="VALID"),
        case(op, fed(1, 2, 9), kernel_shape=[4], strides=[3], pads=[2, 1]),
        case(op, fed(1, 2, 4, 5, 3), kernel_shape=[2, 3, 2], strides=[2, 1, 1]),
        *(case(f"Global{op}", fed(2, 3, *rest)) for rest in [(5,), (7, 3), (2, 3, 4)]),
    ]
    if op == "AveragePool":
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
        cases += [case(op, x, count_include_pad=1, ceil_mode=ceil, **window) for ceil in (0, 1)]
    check_cases(npuc, cases)


def test_gemm_and_matmul(npuc):
    cases = [
        case("Gemm", fed(*(3, 5)[:: 1 - 2 * a]), weights(*(5, 7)[:: 1 - 2 * b]), transA=a, transB=b)
        for a, b in itertools.product((0, 1), repeat=2)
    ]
    for bias in [(), (7,), (3, 1), (1, 7), (3, 7)]:
        cases.append(case("Gemm", fed(3, 5), fed(5, 7), fed(*bias), alpha=0.5, beta=-2.0))
    cases.append(case("Gemm", fed(3, 5), weights(5, 7), np.full(7, np.nan, np.float32), beta=0.0))
    for left, right in [
        ((3, 5), (5, 7)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((5,), (5,)),
        ((3, 0), (0, 2)),
    ]:
        cases.append(case("MatMul", fed(*left), fed(*right, seed=1)))
    cases.append(case("MatMul", fed(3, 5, dtype=np.int32), fed(5, 2, dtype=np.int32)))
    cases.append(case("MatMul", fed(3, 5, dtype=np.float64), fed(5, 2, dtype=np.float64)))
    check_cases(npuc, cases)


def test_normalisations(npuc):
    statistics = weights(3), random_array(3), random_array(3, seed=1), positive(3)
    check_cases(
        npuc,
        [
            case("BatchNormalization", fed(2, 3, 4, 5), *statistics),
            case("BatchNormalization", fed(4, 3), *statistics, epsilon=0.5, momentum=0.1),
            case("BatchNormalization", fed(2, 3, 5), *map(Fed, statistics), training_mode=0),
            case("InstanceNormalization", fed(2, 3, 4, 5), *statistics[:2], epsilon=0.1),
            case("InstanceNormalization", fed(2, 3, 7), *statistics[:2]),
        ],
    )


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(npuc, opset):
    large = Fed(random_array(3, 5) * 200)
    cases = []
    for op in ("Softmax", "LogSoftmax"):
        cases += [case(op, fed(2, 3, 5)), case(op, large)]
        cases += [case(op, fed(2, 3, 5), axis=axis) for axis in (0, 1, -1)]
    check_cases(npuc, cases, opset)


REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_reductions(npuc, opset):
    cases = []
    for kind in REDUCTIONS:
        op = f"Reduce{kind}"
        x = Fed(positive(2, 3, 5)) if kind == "LogSum" else fed(2, 3, 5)
        cases.append(case(op, x, keepdims=opset % 2))
        for axes, keepdims in [([-1, 0], 1), ([1], 0)]:
            if opset >= (13 if kind == "Sum" else 18):
                cases.append(case(op, x, ints(*axes), keepdims=keepdims))
            else:
                cases.append(case(op, x, axes=axes, keepdims=keepdims))
    check_cases(npuc, cases, opset)


def test_reductions_at_their_limits(npuc):
    extreme = Fed(np.array([[1000, 999], [-np.inf, -np.inf], [-1000, -np.inf]], np.float32))
    whole = fed(3, 5, dtype=np.int32)
    check_cases(
        npuc,
        [
            case("ReduceSum", fed(2, 3), ints()),
            case("ReduceSum", fed(2, 3), ints(), noop_with_empty_axes=1),
            case("ReduceSumSquare", fed(2, 3), noop_with_empty_axes=1),
            case("ReduceMean", fed()),
            case("ReduceLogSumExp", extreme, ints(1)),
            *(case(f"Reduce{kind}", fed(2, 0, 3), ints(1)) for kind in ("Sum", "Max", "Prod")),
            *(case(f"Reduce{kind}", whole, ints(1)) for kind in ("Sum", "Min", "L1", "L2")),
        ],
    )


def test_unary(npuc):
    ops = "Abs Neg Exp Erf Tanh Sigmoid Floor Ceil Relu Reciprocal Sign IsNaN HardSwish Identity"
    cases = [case(op, fed(3, 7)) for op in ops.split()]
    cases += [case(op, Fed(positive(3, 7))) for op in ("Sqrt", "Log")]
    cases += [case(op, fed(9, dtype=np.int32)) for op in ("Abs", "Neg", "Relu", "Sign")]
    cases += [case(op, Fed(SPECIAL)) for op in ("IsNaN", "Sign")]
    cases.append(case("Not", fed(5, dtype=np.bool_)))
    check_cases(npuc, cases)


def test_activations(npuc):
    x, wide = Fed(random_array(2, 3, 5) * 3), Fed(np.linspace(-120, 120, 41, dtype=np.float32))
    ops = "LeakyRelu HardSigmoid Elu Selu Celu Softplus Softsign Mish Gelu ThresholdedRelu"
    check_cases(
        npuc,
        [
            *(case(op, operand) for op in ops.split() for operand in (x, wide)),
            *(case(op, x, alpha=1.5) for op in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu")),
            case("HardSigmoid", x, alpha=0.3, beta=0.1),
            case("Selu", x, alpha=2.0, gamma=0.5),
            case("Gelu", x, approximate="tanh"),
            case("PRelu", x, weights(3, 1)),
            case("PRelu", x, fed(1)),
        ],
        opset=20,
    )


def test_swish(npuc):
    x = random_array(3, 5)
    nodes = [node("Swish", "x", "y"), node("Swish", "x", "z", alpha=0.5)]
    outputs = npuc.evaluate(make_model(nodes, {"x": x}, ["y", "z"], opset=24), [x])
    for actual, alpha in zip(outputs, (1, 0.5), strict=True):
        assert_close(actual, x / (1 + np.exp(-alpha * x)))


def test_binary(npuc):
    a, b = fed(2, 1, 5), fed(3, 1, seed=1)
    m, n = fed(4, 5, dtype=np.int64), Fed(ints(3, -3, 2, -5, 1))
    p, q = fed(3, 5, dtype=np.bool_), fed(5, dtype=np.bool_)
    shared = "Add Sub Mul Div Max Min Equal Less LessOrEqual Greater GreaterOrEqual"
    check_cases(
        npuc,
        [
            *(case(op, *pair) for op in shared.split() for pair in [(a, b), (m, n)]),
            *(case(op, p, q) for op in ("And", "Or", "Xor", "Equal")),
            *(case(op, a, b, weights(5)) for op in ("Sum", "Mean", "Max", "Min")),
            *(case(op, a) for op in ("Sum", "Mean", "Max")),
            case("Mod", a, b, fmod=1),
            case("Mod", m, n),
            case("Add", fed(), fed(seed=1)),
            case("Add", fed(0, 3), weights(3)),
            case("Div", Fed(np.uint32([4_000_000_000, 7])), np.uint32([3, 3_000_000_000])),
            case("Where", p, a, b),
            case("Pow", Fed(positive(2, 5)), fed(5)),
            case("Pow", a, np.float32(3)),
            case("Pow", a, ints(2)),
            case("Pow", m, ints(3)),
        ],
    )


def test_integer_to_a_float_power(npuc):
    check_cases(npuc, [case("Pow", Fed(np.int32([4, 10, 2])), np.float32(0.5))])


def test_clip(npuc):
    x, low, high = fed(3, 5), np.float32(-0.5), np.float32(0.25)
    check_cases(
        npuc,
        [
            case("Clip", x),
            case("Clip", x, low),
            case("Clip", x, None, high),
            case("Clip", Fed(SPECIAL), low, high),
            case("Clip", x, high, low),
            case("Clip", x, Fed(low), Fed(high)),
            case("Clip", fed(9, dtype=np.int8), np.int8(-2), np.int8(3)),
            case("Clip", Fed(ints(0, 2**62 + 3, INT64.max)), np.int64(1), np.int64(2**62 + 1)),
            case("Clip", fed(9, dtype=np.float64), np.float64(-0.1), np.float64(0.1)),
        ],
    )


def test_cast(npuc):
    floats = Fed(np.float32([0, 0.9, 1.5, 100.7]))
    wide = Fed(ints(-200, -1, 0, 256, 2**40 + 7))
    types = ["FLOAT", "DOUBLE", "BOOL"]
    types += [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
    cases = [case("Cast", x, to=getattr(TensorProto, to)) for to in types for x in (floats, wide)]
    cases += [
        case("Cast", Fed(np.uint8([0, 200])), to=TensorProto.FLOAT, saturate=1),
        case("Cast", fed(5, dtype=np.bool_), to=TensorProto.INT32),
        case("CastLike", floats, np.int32(0)),
    ]
    check_cases(npuc, cases)


def test_shapes(npuc):
    x = fed(2, 1, 3, 5)
    blocks = [{"blocksize": 2}, {"blocksize": 2, "mode": "CRD"}]
    check_cases(
        npuc,
        [
            *(case("Flatten", x, axis=axis) for axis in (0, 2, 4, -1)),
            case("Flatten", x),
            case("Reshape", x, ints(0, -1, 3)),
            case("Reshape", fed(1, 1), ints()),
            case("Squeeze", x),
            case("Squeeze", fed(1, 3, 1), ints(-1)),
            case("Squeeze", fed(1, 3, 1), ints()),
            case("Unsqueeze", x, ints(5, 0, -1)),
            case("Unsqueeze", fed(), ints(0)),
            case("Transpose", x),
            case("Transpose", x, perm=[2, 0, 3, 1]),
            case("Expand", x, ints(2, 1, 4, 1, 5)),
            case("Expand", x, ints(1)),
            case("Tile", x, ints(2, 3, 1, 2)),
            *(case("DepthToSpace", fed(2, 12, 3, 2), **block) for block in blocks),
            case("SpaceToDepth", fed(2, 3, 4, 6), blocksize=2),
            case("Dropout", x, np.float32(0.5), np.bool_(False), outputs=2, seed=3),
        ],
    )


def test_constants(npuc):
    x = fed(2, 3, 5, 7)
    check_cases(
        npuc,
        [
            case("Shape", x),
            case("Shape", x, start=1, end=-1),
            case("Shape", x, start=-9, end=9),
            case("Shape", x, start=3, end=1),
            case("Size", x),
            case("Constant", value=numpy_helper.from_array(weights(9, 11))),
            case("Constant", value_float=1.5),
            case("Constant", value_floats=[1.5, -2.0]),
            case("Constant", value_int=-(2**40)),
            case("Constant", value_ints=list(range(100))),
            case("ConstantOfShape", ints(2, 3)),
            case("ConstantOfShape", ints(), value=numpy_helper.from_array(ints(7))),
            case("ConstantOfShape", ints(4, 0), value=numpy_helper.from_array(np.array([True]))),
        ],
    )


def test_concat_split_and_gather(npuc):
    x = fed(2, 7, 3)
    check_cases(
        npuc,
        [
            case("Concat", x, weights(2, 1, 3), fed(2, 0, 3), fed(2, 4, 3), axis=-2),
            case("Concat", x, axis=0),
            case("Split", x, ints(2, 0, 5), axis=1, outputs=3),
            case("Split", x, axis=1, num_outputs=3, outputs=3),
            case("Split", x, num_outputs=2, outputs=2),
            case("Gather", x, np.int64(-2), axis=1),
            case("Gather", x, ints(6, 0, -7, 3).reshape(2, 2), axis=-2),
            case("Gather", x, Fed(np.int32([1, -2, 0]))),
            case("Gather", weights(9, 4), Fed(ints(8, 0, 3))),
        ],
    )


def test_slice(npuc):
    x = fed(4, 7, 5)
    check_cases(
        npuc,
        [
            case("Slice", x, ints(1, 2), ints(3, -1)),
            case("Slice", x, ints(-3), ints(INT64.max), ints(-1)),
            case("Slice", x, ints(0, 1), ints(9, 6), ints(2, 1), ints(2, 3)),
            case("Slice", x, ints(-1), ints(INT64.min), ints(1), ints(-1)),
            case("Slice", x, ints(99, 5), ints(0, 1), None, ints(-2, -3)),
            case("Slice", x, ints(3), ints(1)),
            case("Slice", x, ints(-99), ints(-99), ints(0), ints(-1)),
            case("Slice", x, ints(1), ints(4), ints(1), ints(2**40)),
            case("Slice", x, np.int32([1]), np.int32([3])),
            case("Slice", fed(0, 3), ints(-1), ints(INT64.min), ints(0), ints(-1)),
        ],
    )


def test_pad(npuc):
    x = fed(2, 4, 5)
    modes = ("constant", "reflect", "edge", "wrap")
    check_cases(
        npuc,
        [
            *(case("Pad", x, ints(0, 1, 3, 1, 2, 0), mode=mode) for mode in modes),
            *(case("Pad", x, ints(0, -1, 2, 0, 1, -1), mode=mode) for mode in modes[:3]),
            case("Pad", x, ints(1, 0, 0, 0, 2, 1), np.float32(-np.inf)),
            case("Pad", x, ints(1, 2), Fed(np.float32(1.5)), ints(-1)),
            case("Pad", x, ints(1, 0, 0, 2), None, ints(2, 0)),
            case("Pad", fed(3, dtype=np.int64), ints(1, 1), np.int64(2**62 + 1)),
        ],
    )


@pytest.mark.parametrize("opset", [7, 9])
def test_attributes_that_became_inputs(npuc, opset):
    x = fed(2, 1, 6)
    check_cases(
        npuc,
        [
            case("Clip", x, min=-0.5, max=0.25),
            case("Clip", Fed(SPECIAL), max=0.25),
            case("Squeeze", x, axes=[1]),
            case("Unsqueeze", x, axes=[0, 4]),
            case("Slice", x, starts=[1, -4], ends=[9, -1], axes=[0, 2]),
            case("Split", x, axis=2, split=[1, 5], outputs=2),
            case("Split", x, axis=2, outputs=3),
            case("Pad", x, pads=[0, 1, 2, 1, 0, 0], value=2.5),
            case("Pad", x, pads=[0, 0, 2, 0, 0, 1], mode="reflect"),
            case("Dropout", x, ratio=0.5),
            case("Gemm", fed(2, 3), weights(3, 4), weights(4)),
        ],
        opset,
    )
