"""The functions that f32 computes in f64, and all functions of f64, against long double."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from onnx import TensorProto, helper
from test_arithmetic import SPECIALS, all_pairs, element_name, elementwise, evaluate, floats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The reference, and the bounds in ulps for f32 and f64 that docs/arithmetic.md states. None stands
# where test_arithmetic.py has the test.
FUNCTIONS = {
    "exp": (np.exp, None, 1.5),
    "exp2": (np.exp2, None, 1.5),
    "expm1": (np.expm1, None, 2),
    "log": (np.log, None, 1.5),
    "log2": (np.log2, None, 2.5),
    "log1p": (np.log1p, None, 2),
    "tanh": (np.tanh, None, 3),
    "rsqrt": (lambda x: 1 / np.sqrt(x), None, 1.5),
    "log10": (np.log10, 0.51, 0.51),
    "cbrt": (np.cbrt, 0.51, 1.5),
    "sin": (np.sin, 0.51, 1.5),
    "cos": (np.cos, 0.51, 1.5),
    "tan": (np.tan, 0.51, 3),
    "asin": (np.arcsin, 0.51, 3),
    "acos": (np.arccos, 0.51, 3),
    "atan": (np.arctan, 0.51, 2),
    "sinh": (np.sinh, 0.51, 3),
    "cosh": (np.cosh, 0.51, 2),
    "asinh": (np.arcsinh, 0.51, 3),
    "acosh": (np.arccosh, 0.51, 3),
    "atanh": (np.arctanh, 0.51, 3),
}

# The second is the f64 that lies closest to a multiple of pi / 2.
EDGES = [math.pi, math.ldexp(6381956970095103, 797), 5e-324, 1e-310, 1.7e308, 709.7, 710.4, 745]
WIDE_SPECIALS = np.concatenate([SPECIALS, EDGES, np.negative(EDGES)])


def samples(dtype, count=5000, seed=0):
    quarters = np.arange(1, 300) * (np.pi / 2)
    if dtype == np.float32:
        return np.append(floats(count, seed), quarters).astype(dtype)
    generator = np.random.default_rng(seed)
    anywhere = np.frombuffer(generator.bytes(8 * count))
    near = [generator.uniform(-limit, limit, count) for limit in (1.5, 7, 750)]
    scaled = np.exp2(generator.uniform(-70, 90, count))
    return np.concatenate([WIDE_SPECIALS, quarters, anywhere, scaled, 1 + scaled, *near])


def largest_error(actual, exact):
    """In units in the last place. NaNs, infinities and signs must be right."""
    rounded, info = exact.astype(actual.dtype), np.finfo(actual.dtype)
    finite, number = np.isfinite(rounded), ~np.isnan(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[number]), np.signbit(rounded[number]))
    _, exponent = np.frexp(np.maximum(np.abs(exact[finite]), info.smallest_normal))
    return np.max(np.ldexp(np.abs(actual[finite] - exact[finite]), info.nmant + 1 - exponent))


@pytest.mark.parametrize(
    ("name", "dtype", "bound"),
    [
        (name, dtype, bound)
        for name, (_, *bounds) in FUNCTIONS.items()
        for dtype, bound in zip([np.float32, np.float64], bounds, strict=True)
        if bound
    ],
)
def test_function_is_within_its_bound(npuc, name, dtype, bound):
    x = samples(dtype)
    y = evaluate(npuc, f"math.{name} %x0 : {element_name(dtype)}", x)
    assert largest_error(y, FUNCTIONS[name][0](x.astype(np.longdouble))) <= bound


def exact_erf(x):
    if not 0 < abs(x) < 7:
        return math.erf(x)
    with localcontext(prec=60):
        term, total, square = Decimal(x), Decimal(0), Decimal(x) ** 2
        for k in range(200):
            total += term / (2 * k + 1)
            term *= -square / (k + 1)
    return np.longdouble(str(total)) / np.sqrt(np.arctan(np.longdouble(1)))


def test_erf_of_f64(npuc):
    x = samples(np.float64, 500)
    exact = np.array([exact_erf(value) for value in x.tolist()], np.longdouble)
    assert largest_error(evaluate(npuc, "math.erf %x0 : f64", x), exact) <= 2


@pytest.mark.parametrize(
    ("op", "function", "dtype", "bound"),
    [
        ("math.atan2", np.arctan2, np.float32, 0.51),
        ("math.atan2", np.arctan2, np.float64, 2),
        ("math.powf", np.power, np.float64, 2),
        ("arith.remf", np.fmod, np.float64, 0),
    ],
)
def test_function_of_two(npuc, op, function, dtype, bound):
    x, generator = samples(dtype, 2000), np.random.default_rng(1)
    special_x, special_y = all_pairs(WIDE_SPECIALS)
    spanning = generator.uniform(-1075, 1024, len(x)) / np.log2(np.abs(x))
    y = np.concatenate([special_y, generator.permutation(x), spanning, spanning.round()])
    x, y = np.concatenate([special_x, x, np.abs(x), x]).astype(dtype), y.astype(dtype)
    x, y = (np.where(np.isnan(values), dtype(np.nan), values) for values in (x, y))
    actual = evaluate(npuc, f"{op} %x0, %x1 : {element_name(dtype)}", x, y)
    assert largest_error(actual, function(x.astype(np.longdouble), y)) <= bound


def test_whole_powers(npuc):
    x, n = all_pairs(np.arange(-40, 41, dtype=np.int32))
    pairs = zip(x.tolist(), n.tolist(), strict=True)
    exact = [a ** abs(k) % 2**32 if k >= 0 or abs(a) == 1 else 0 for a, k in pairs]
    assert evaluate(npuc, "math.ipowi %x0, %x1 : i32", x, n).view("u4").tolist() == exact
    x = (x / 7).astype(np.float32)
    y = evaluate(npuc, "math.fpowi %x0, %x1 : f32, i32", x, n)
    assert largest_error(y, x.astype(np.longdouble) ** n) <= 0.51


def test_fma_without_the_instruction(npuc):
    x, y = floats(2000), floats(2000, seed=1)
    # The last sum is just short of a tie, which it would reach if it were first rounded to f64.
    last = np.array([[1 + 2**-23], [2**-24 - 2**-47], [1 + 2**-23]], np.float32)
    inputs = list(np.hstack([[x, y, -(x * y)], [x, y, x[::-1]], last]))
    formula = "math.fma %x0, %x1, %x2 : f32"
    (fused,) = npuc.evaluate(elementwise(formula, inputs, np.float32, folded=True))
    module = elementwise(formula, inputs, np.float32, folded=False)
    (actual,) = npuc.evaluate(module, inputs, "--target", "x86-64-v2")
    np.testing.assert_array_equal(actual, fused)
    assert actual[-1] == last[0, 0]


def test_onnx_operators(npuc):
    names = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh"]
    names += ["Atanh", "Round"]
    x = np.array([-2.5, -0.9, -0.5, 0, 0.3, 0.5, 1.5, 3], np.float32)
    source, *results = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name in ["x", *names]
    )
    nodes = [helper.make_node(name, ["x"], [name]) for name in names]
    graph = helper.make_graph(nodes, "functions", [source], results)
    npuc.check(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), [x]
    )


@pytest.mark.parametrize(
    ("index", "guard", "holds"),
    [
        ("%j", "0 <= %j * 4, %j * 4 < 16", lambda j, _: 0 <= j < 4),
        ("%j", "0 <= %j * 1073741824, %j * 1073741824 < 4294967296", lambda j, _: 0 <= j < 4),
        ("%j + %k", "0 <= %j * 2 + %k * 2, %j * 2 + %k * 2 < 8", lambda j, k: 0 <= j + k < 4),
    ],
)
def test_guard_on_data_does_not_wrap(npuc, index, guard, holds):
    j, k = all_pairs(np.array([3, 2, 1, 0, 4, -1, 2**62, 1 - 2**62, 2**63 - 1, -(2**63)]))
    formula = f"""%j = arith.index_cast %x0 : i64 to index
        %k = arith.index_cast %x1 : i64 to index
        %none = arith.constant -1 : i64
        %r = te.read %t0[{index}] if {guard} else %none : tensor<{len(j)}xi64>"""
    pairs = zip(j.tolist(), k.tolist(), strict=True)
    expected = [j[p + q * ("%k" in index)] if holds(p, q) else -1 for p, q in pairs]
    assert evaluate(npuc, formula, j, k).tolist() == expected
