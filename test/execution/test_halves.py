"""f16 and bf16 in kernels, in the folder and in graphs, against NumPy and ml_dtypes."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from test_arithmetic import element_name, evaluate, scalar_name

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("half", [np.dtype(np.float16), BFLOAT16], ids=str),
]


def every(half):
    return np.arange(2**16, dtype=np.uint16).view(half)


def shuffled(half, seed):
    return np.random.default_rng(seed).permutation(every(half))


def assert_same(actual, expected):
    """Zeros keep their signs. Any NaN will do for a NaN."""
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[number]), np.signbit(expected[number]))


def steps(half):
    """The finite values from zero up, and the one that would follow them."""
    values = every(half)[: 2**15].astype(np.float64)
    values = values[np.isfinite(values)]
    return np.append(values, 2 * values[-1] - values[-2])


def ties(half):
    return (steps(half)[1:] + steps(half)[:-1]) / 2


def nearest(numbers, half):
    """Rounds Python's numbers once, by comparing them exactly with the ties."""
    sizes = np.abs(np.array(numbers, object))
    limits = ties(half).astype(object)
    low, high = (np.searchsorted(limits, sizes, side) for side in ("left", "right"))
    signs = np.array([2**15 * (np.copysign(1, float(number)) < 0) for number in numbers])
    return (np.where(low % 2, high, low) + signs).astype(np.uint16).view(half)


@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_every_value_widens_exactly(npuc, half, wide):
    formula = f"arith.extf %x0 : {element_name(half)} to {element_name(wide)}"
    assert_same(evaluate(npuc, formula, every(half), dtype=wide), every(half))


@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_every_tie_and_its_neighbours_round_once(npuc, half, wide):
    tie = ties(half).astype(wide)
    ends = np.array([0, np.finfo(wide).smallest_subnormal, np.finfo(wide).max, np.inf], wide)
    x = np.concatenate([ends, tie, np.nextafter(tie, wide(0)), -np.nextafter(tie, wide(np.inf))])
    formula = f"arith.truncf %x0 : {element_name(wide)} to {element_name(half)}"
    nans = np.array([-1, 0x7F800001, 0x7FFFFFFF], np.int32).view(np.float32).astype(wide)
    y = evaluate(npuc, formula, np.append(x, nans), dtype=half)
    assert_same(y, np.append(nearest(x.tolist(), half), nans))


@pytest.mark.parametrize("source", [np.int16, np.uint32, np.int64, np.uint64])
def test_integers_round_once(npuc, half, source):
    info = np.iinfo(source)
    near = [int(tie) + step for tie in ties(half)[::5] for step in (-1, 0, 1)]
    x = [n for n in {info.min, info.max, *near, *(-n for n in near)} if info.min <= n <= info.max]
    name = "sitofp" if info.min else "uitofp"
    formula = f"arith.{name} %x0 : {scalar_name(source)} to {element_name(half)}"
    assert_same(evaluate(npuc, formula, np.array(x, source), dtype=half), nearest(x, half))


def test_every_value_saturates_as_an_integer(npuc, half):
    y = evaluate(npuc, f"arith.fptosi %x0 : {element_name(half)} to i16", every(half), dtype="i2")
    expected = np.nan_to_num(every(half).astype(np.float64)).clip(-(2**15), 2**15 - 1)
    np.testing.assert_array_equal(y, expected.astype(np.int16))


@pytest.mark.parametrize(
    ("name", "function"),
    [("addf", np.add), ("mulf", np.multiply), ("divf", np.divide), ("remf", np.fmod)],
)
def test_operation_on_every_value(npuc, half, name, function):
    x, y = every(half), shuffled(half, 0)
    expected = function(x.astype(np.float32), y.astype(np.float32)).astype(half)
    assert_same(evaluate(npuc, f"arith.{name} %x0, %x1 : {element_name(half)}", x, y), expected)


@pytest.mark.parametrize(("name", "bound"), [("sqrt", 0), ("floor", 0), ("exp", 1), ("log", 1)])
def test_function_of_every_value(npuc, half, name, bound):
    y = evaluate(npuc, f"math.{name} %x0 : {element_name(half)}", every(half))
    expected = getattr(np, name)(every(half).astype(np.float64)).astype(half)
    number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(y), ~number)
    assert np.abs(y.view("u2").astype(int) - expected.view("u2"))[number].max() <= bound


def test_each_op_rounds_and_fma_rounds_once(npuc, half):
    x, y, z = (shuffled(half, seed)[:8000] for seed in range(3))
    name = element_name(half)
    formula = f"%p = arith.mulf %x0, %x1 : {name}\n%r = arith.addf %p, %x2 : {name}"
    assert_same(evaluate(npuc, formula, x, y, z), x * y + z)
    finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    x, y, z = x[finite], y[finite], z[finite]
    fractions = [[Fraction(v) for v in a.astype(np.float64).tolist()] for a in (x, y, z)]
    exact = [p * q + r for p, q, r in zip(*fractions, strict=True)]
    assert_same(evaluate(npuc, f"math.fma %x0, %x1, %x2 : {name}", x, y, z), nearest(exact, half))


@pytest.mark.parametrize("target", ["x86-64-v2", "host"])
def test_guards_gathers_and_selects_move_bits(npuc, half, target):
    name = element_name(half)
    module = f"""
        func.func @main(%t: tensor<65536x{name}>, %at: tensor<70001xi32>) -> tensor<70001x{name}> {{
          %y = te.compute "y" (%i < 70001) -> {name} {{
            %two = arith.constant 2.0 : {name}
            %own = te.read %t[%i] if %i < 65536 else %two : tensor<65536x{name}>
            %n = te.read %at[%i] : tensor<70001xi32>
            %j = arith.index_cast %n : i32 to index
            %x = te.read %t[%j] if 0 <= %j, %j < 65536 else %own : tensor<65536x{name}>
            %less = arith.cmpf olt, %x, %own : {name}
            %r = arith.select %less, %own, %x : {name}
            te.yield %r : {name}
          }}
          return %y : tensor<70001x{name}>
        }}"""
    table, at = every(half), np.random.default_rng(0).integers(-9000, 75000, 70001, np.int32)
    own = np.append(table, np.full(70001 - 2**16, 2, half))
    x = np.where((at >= 0) & (at < 2**16), table[at % 2**16], own)
    (y,) = npuc.evaluate(module, [table, at], "--target", target)
    assert y.tobytes() == np.where(x < own, own, x).tobytes()


def counts(*shape):
    return np.random.default_rng(shape).integers(0, 8, shape).astype(np.float64)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def convolved(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    return np.einsum("nchwij,mcij->nmhw", windows, w)


# A sum in the narrow type would stall far below each of these.
@pytest.mark.parametrize(
    ("op", "attributes", "shapes", "function"),
    [
        ("matmul", "", [(5, 2000), (2000, 19)], np.matmul),
        ("conv", "", [(1, 200, 5, 6), (19, 200, 3, 3)], convolved),
        ("reduce_sum", "{axes = [1], keepdims = false}", [(3, 9000)], lambda x: x.sum(1)),
        ("reduce_mean", "{axes = [1], keepdims = false}", [(3, 2**16)], lambda x: x.mean(1)),
        ("reduce_max", "{axes = [1], keepdims = false}", [(3, 70)], lambda x: x.max(1)),
        ("softmax", "", [(2, 9000)], softmax),
        (
            "average_pool",
            "{kernel_shape = [64, 64]}",
            [(1, 3, 64, 64)],
            lambda x: x.mean((2, 3), keepdims=True),
        ),
    ],
)
def test_graph_operator_rounds_once(npuc, half, op, attributes, shapes, function):
    inputs = [counts(*shape) for shape in shapes]
    expected = function(*inputs).astype(half)
    *types, result = (
        f"tensor<{'x'.join(map(str, array.shape))}x{element_name(half)}>"
        for array in [*inputs, expected]
    )
    names = [f"%x{k}" for k in range(len(inputs))]
    arguments = ", ".join(f"{name}: {tensor}" for name, tensor in zip(names, types, strict=True))
    module = f"""
        func.func @main({arguments}) -> {result} {{
          %y = graph.{op} {", ".join(names)} {attributes} : {", ".join(types)}
          return %y : {result}
        }}"""
    (y,) = npuc.evaluate(module, [array.astype(half) for array in inputs])
    assert_same(y.view(half), expected)


def test_onnx_model(npuc, half):
    code = helper.np_dtype_to_tensor_dtype(half)
    other = np.dtype(np.float16) if half == BFLOAT16 else BFLOAT16
    other_code = helper.np_dtype_to_tensor_dtype(other)
    x, w, bias = 64 * counts(3, 90), counts(90, 7) / 8, counts(7)
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w", "bias"], ["product"]),
            helper.make_node("ReduceL2", ["product"], ["length"], axes=[1]),
            helper.make_node("Cast", ["length"], ["y"], to=other_code),
        ],
        "halves",
        [helper.make_tensor_value_info("x", code, x.shape)],
        [helper.make_tensor_value_info("y", other_code, [3, 1])],
        [
            onnx.numpy_helper.from_array(w.astype(half), "w"),
            helper.make_tensor("bias", code, [7], bias.tolist()),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (y,) = npuc.evaluate(model, [x.astype(half)])
    product = (x @ w + bias).astype(half).astype(np.float64)
    expected = np.linalg.norm(product, axis=1, keepdims=True).astype(half).astype(np.float32)
    assert_same(y.view(other), expected.astype(other))
