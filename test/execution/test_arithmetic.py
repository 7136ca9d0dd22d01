"""Scalar arithmetic in kernels and in the constant folder, against NumPy and Python's integers."""

import itertools
import math
import operator
import re

import numpy as np
import pytest

EDGES = [0, 1, 2, 3, 0.5, 0.625, 1e-45, 1e-39, 1.2e-38, 88.7, 88.8, 103.9, 104, 128, 150]
EDGES += [2**24 - 1, 2**24, 3.4e38, math.inf, math.nan]
SPECIALS = np.array(EDGES + [-float(edge) for edge in EDGES], np.float32)

# The reference in double precision, and the bound in ulps that docs/arithmetic.md states.
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "exp2": (np.exp2, 1.5),
    "expm1": (np.expm1, 2),
    "log": (np.log, 1.5),
    "log2": (np.log2, 2.5),
    "log1p": (np.log1p, 2),
    "tanh": (np.tanh, 1.5),
    "erf": (np.vectorize(math.erf), 1.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5),
    "sqrt": (np.sqrt, 0.5),
    "floor": (np.floor, 0),
    "ceil": (np.ceil, 0),
    "trunc": (np.trunc, 0),
    "roundeven": (np.rint, 0),
    "round": (lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x), 0),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def element_name(dtype):
    dtype = np.dtype(dtype)
    return {"f": "f", "i": "i", "u": "ui", "V": "bf"}[dtype.kind] + str(8 * dtype.itemsize)


def scalar_name(dtype):
    return element_name(dtype).removeprefix("u")


def elementwise(formula, inputs, dtype, folded):
    """A module in which `formula`, one op or whole lines, turns %x0, %x1, ... into an element."""
    size = len(inputs[0])
    formula = formula if "=" in formula else f"%r = {formula}"
    term = formula.splitlines()[-1].split()[0]
    types = [f"tensor<{size}x{element_name(array.dtype)}>" for array in inputs]
    result = f"tensor<{size}x{element_name(dtype)}>"
    arguments = ", ".join(f"%t{k}: {tensor}" for k, tensor in enumerate(types))
    constants = "\n".join(
        f'%t{k} = arith.constant dense<"0x{array.tobytes().hex()}"> : {types[k]}'
        for k, array in enumerate(inputs if folded else [])
    )
    reads = "\n".join(f"%x{k} = te.read %t{k}[%i] : {tensor}" for k, tensor in enumerate(types))
    return f"""
        func.func @main({"" if folded else arguments}) -> {result} {{
          {constants}
          %y = te.compute "y" (%i < {size}) -> {element_name(dtype)} {{
            {reads}
            {formula}
            te.yield {term} : {scalar_name(dtype)}
          }}
          return %y : {result}
        }}"""


def evaluate(npuc, formula, *inputs, dtype=None):
    """The kernel's answer, which must be the folder's bit for bit, but for the payloads of NaNs."""
    dtype = dtype or inputs[0].dtype
    (computed,) = npuc.evaluate(elementwise(formula, inputs, dtype, folded=False), inputs)
    constant = npuc.emit(elementwise(formula, inputs, dtype, folded=True), "te")
    assert re.search(r"arith\.constant dense.*\n *return", constant), "it was not folded"
    (folded,) = npuc.evaluate(constant)
    computed, folded = computed.view(dtype), folded.view(dtype)
    canonical = [np.where(y != y, y.dtype.type(0), y).tobytes() for y in (computed, folded)]
    np.testing.assert_array_equal(computed != computed, folded != folded)
    assert canonical[0] == canonical[1]
    return computed


def floats(count, seed=0):
    """Numbers of every magnitude, and many where the functions bend."""
    generator = np.random.default_rng(seed)
    anywhere = generator.integers(0, 2**32, count, np.uint32).view(np.float32)
    near = [generator.uniform(-limit, limit, count).astype(np.float32) for limit in (1.5, 5, 110)]
    return np.concatenate([SPECIALS, anywhere, *near])


def all_pairs(values):
    return tuple(grid.ravel() for grid in np.meshgrid(values, values))


def largest_error(actual, exact):
    """In units in the last place of float32. NaNs, infinities and signs must be right."""
    rounded = exact.astype(np.float32)
    finite, number = np.isfinite(rounded), ~np.isnan(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[number]), np.signbit(rounded[number]))
    _, exponent = np.frexp(np.maximum(np.abs(exact[finite]), 2.0**-126))
    return np.max(np.abs(actual[finite] - exact[finite]) / np.ldexp(1.0, exponent - 24))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_within_its_bound(npuc, name):
    function, bound = FUNCTIONS[name]
    x = floats(50_000)
    y = evaluate(npuc, f"math.{name} %x0 : f32", x)
    assert largest_error(y, function(x.astype(np.float64))) <= bound


def test_power(npuc):
    generator = np.random.default_rng(1)
    bases = floats(10_000)
    # Exponents that take each base anywhere in the range of results, and whole ones.
    spanning = generator.uniform(-150, 128, len(bases)) / np.log2(np.abs(bases))
    whole = generator.integers(-9, 10, len(bases))
    special_x, special_y = all_pairs(SPECIALS)
    x = np.concatenate([special_x, np.abs(bases), bases, bases])
    y = np.concatenate([special_y, spanning, spanning, whole]).astype(np.float32)
    exact = np.power(x.astype(np.float64), y.astype(np.float64))
    assert largest_error(evaluate(npuc, "math.powf %x0, %x1 : f32", x, y), exact) <= 0.51


def test_float_remainder_is_exact(npuc):
    special_x, special_y = all_pairs(SPECIALS)
    x = np.concatenate([special_x, floats(10_000), floats(10_000)])
    y = np.concatenate([special_y, floats(10_000, seed=1), floats(10_000, seed=2)[::-1]])
    exact = np.fmod(x.astype(np.float64), y.astype(np.float64))
    assert largest_error(evaluate(npuc, "arith.remf %x0, %x1 : f32", x, y), exact) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("addf", np.add),
        ("subf", np.subtract),
        ("mulf", np.multiply),
        ("divf", np.divide),
        ("maximumf", np.maximum),
        ("minimumf", np.minimum),
        ("maxnumf", np.fmax),
        ("minnumf", np.fmin),
    ],
)
def test_float_operation(npuc, name, function, dtype):
    x, y = all_pairs(SPECIALS.astype(dtype))
    actual = evaluate(npuc, f"arith.{name} %x0, %x1 : {scalar_name(dtype)}", x, y)
    np.testing.assert_array_equal(actual, function(x, y))


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def assert_integer_op(npuc, name, function, dtype):
    info = np.iinfo(dtype)
    edges = [info.min, info.min + 1, -7, -1, 0, 1, 2, 7, info.bits - 1, info.bits, info.max]
    x, y = all_pairs(np.array([edge for edge in edges if edge >= info.min], dtype))
    exact = itertools.starmap(function, zip(x.tolist(), y.tolist(), strict=True))
    wrapped = [(value - info.min) % 2**info.bits + info.min for value in exact]
    assert evaluate(npuc, f"arith.{name} %x0, %x1 : i{info.bits}", x, y).tolist() == wrapped


@pytest.mark.parametrize("bits", [8, 64])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("divsi", truncated),
        ("divui", operator.floordiv),
        ("remsi", lambda x, y: x - y * truncated(x, y)),
        ("remui", operator.mod),
        ("floordivsi", operator.floordiv),
        ("ceildivsi", lambda x, y: -(-x // y)),
        ("ceildivui", lambda x, y: -(-x // y)),
    ],
)
def test_division_never_traps(npuc, name, function, bits):
    dtype = f"uint{bits}" if name.endswith("ui") else f"int{bits}"
    assert_integer_op(npuc, name, lambda x, y: function(x, y) if y else 0, dtype)


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize(
    ("name", "function", "kind"),
    [
        ("shli", operator.lshift, "int"),
        ("shrsi", operator.rshift, "int"),
        ("shrui", operator.rshift, "uint"),
    ],
)
def test_any_shift_is_defined(npuc, name, function, kind, bits):
    assert_integer_op(
        npuc, name, lambda x, y: function(x, y if 0 <= y < bits else bits), f"{kind}{bits}"
    )


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_conversion_saturates(npuc, source, dtype):
    info = np.iinfo(dtype)
    ends = np.array([info.min, info.max, info.max + 1], source)
    x = np.concatenate([SPECIALS, ends, np.nextafter(ends, source(0))]).astype(source)
    name = "fptosi" if info.min else "fptoui"
    formula = f"arith.{name} %x0 : {scalar_name(source)} to {scalar_name(dtype)}"
    expected = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()]
    assert evaluate(npuc, formula, x, dtype=dtype).tolist() == expected


def predicate_mask(op, predicates, scalar):
    """A formula that has one bit for each comparison of %x0 with %x1."""
    lines = ["%m0 = arith.constant 0 : i32"]
    for k, predicate in enumerate(predicates):
        lines += [
            f"%p{k} = {op} {predicate}, %x0, %x1 : {scalar}",
            f"%e{k} = arith.extui %p{k} : i1 to i32",
            f"%d{k} = arith.addi %m{k}, %m{k} : i32",
            f"%m{k + 1} = arith.ori %d{k}, %e{k} : i32",
        ]
    return "\n".join(lines)


def as_mask(outcomes):
    return sum(outcome.astype(np.int32) << k for k, outcome in enumerate(reversed(outcomes)))


RELATIONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def test_float_comparisons(npuc):
    x, y = all_pairs(SPECIALS)
    unordered = np.isnan(x) | np.isnan(y)
    holds = [getattr(operator, name)(x, y) for name in RELATIONS]
    predicates = [kind + name for kind in "ou" for name in RELATIONS] + ["ord", "uno"]
    outcomes = [h & ~unordered for h in holds] + [h | unordered for h in holds]
    actual = evaluate(npuc, predicate_mask("arith.cmpf", predicates, "f32"), x, y, dtype=np.int32)
    np.testing.assert_array_equal(actual, as_mask([*outcomes, ~unordered, unordered]))


def test_integer_comparisons(npuc):
    x, y = all_pairs(np.array([-128, -1, 0, 1, 127], np.int8))
    predicates = ["eq", "ne"] + [kind + name for kind in "su" for name in RELATIONS[2:]]
    outcomes = [getattr(operator, name)(x, y) for name in RELATIONS]
    outcomes += [getattr(operator, name)(x.view("u1"), y.view("u1")) for name in RELATIONS[2:]]
    actual = evaluate(npuc, predicate_mask("arith.cmpi", predicates, "i8"), x, y, dtype=np.int32)
    np.testing.assert_array_equal(actual, as_mask(outcomes))


@pytest.mark.parametrize(
    ("name", "source", "dtype"),
    [
        ("sitofp", np.int64, np.float32),
        ("uitofp", np.uint64, np.float32),
        ("uitofp", np.uint32, np.float64),
        ("extsi", np.int8, np.int64),
        ("extui", np.uint16, np.int32),
        ("trunci", np.int64, np.int16),
        ("truncf", np.float64, np.float32),
    ],
)
def test_conversion(npuc, name, source, dtype):
    x = np.frombuffer(np.random.default_rng(2).bytes(8000), source)
    formula = f"arith.{name} %x0 : {scalar_name(source)} to {scalar_name(dtype)}"
    np.testing.assert_array_equal(evaluate(npuc, formula, x, dtype=dtype), x.astype(dtype))


def test_function_without_an_expansion_is_refused(npuc):
    module = elementwise("math.erfc %x0 : f64", [np.zeros(4)], np.float64, folded=False)
    npuc.compile_refuses(module, ".mlir:6:", "math.erfc", "not supported")
