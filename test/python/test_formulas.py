"""Tensor expressions against NumPy, many to a compiled function."""

import operator

import ml_dtypes
import numpy as np
import pytest

import npuc
from harness import assert_close, random_array
from npuc import te


def evaluate(inputs, outputs):
    """`inputs` maps placeholders to arrays."""
    return npuc.compile(te.function(list(inputs), outputs)).run(list(inputs.values()))


def like(values, name=None):
    return te.placeholder(values.shape, values.dtype, name)


def check_elementwise(arrays, pairs):
    tensors = [like(array) for array in arrays]
    stage = te.compute_tuple(
        len(arrays[0]), lambda i: [ours(*(t[i] for t in tensors)) for ours, _ in pairs]
    )
    results = evaluate(dict(zip(tensors, arrays, strict=True)), stage)
    for position, (result, (_, theirs)) in enumerate(zip(results, pairs, strict=True)):
        with np.errstate(all="ignore"):
            expected = theirs(*arrays)
        assert result.dtype == expected.dtype, position
        tolerance = 1e-6 if result.dtype.kind == "f" else 0
        wide = result.astype(float), expected.astype(float)
        np.testing.assert_allclose(*wide, rtol=tolerance, err_msg=f"formula {position}")


def both(*functions):
    return [(function, function) for function in functions]


COMMON = [
    *both(
        *(
            getattr(operator, name)
            for name in ["add", "sub", "mul", "lt", "le", "gt", "ge", "eq", "ne"]
        )
    ),
    *both(lambda x, y: 3 - abs(x) * -y),
    (te.maximum, np.maximum),
    (te.minimum, np.minimum),
    (
        lambda x, y: te.select(~(x < y) | (x == 1), x, 2),
        lambda x, y: np.where(~(x < y) | (x == 1), x, 2),
    ),
]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integers(dtype):
    x, y = np.array([[7, -7, 7, -7, 1, -128, 6, 127], [2, 2, -2, -2, 1, 3, -3, 127]]).astype(dtype)
    pairs = both(operator.floordiv, operator.mod, operator.and_, operator.or_, operator.xor)
    pairs += both(lambda x, y: ~x, lambda x, y: x >> 1, lambda x, y: y << 2, lambda x, y: x + 127)
    targets = ["bool", "int8", "uint8", "int32", "uint64", "float16", "float64"]
    pairs += both(*(lambda x, y, t=t: x.astype(t) for t in targets))
    pairs += both(lambda x, y: (x < y).astype("int32"), lambda x, y: (x < y).astype("float32"))
    check_elementwise([x, y], COMMON + pairs)


def test_floats():
    x = np.float32([0.5, -0.25, 2.5, np.nan, 0, 1, 1e-3, np.inf])
    y = np.float32([2, 3, 2.5, 1, -1, np.nan, 0.5, 2])
    names = [name for name in te.__all__ if isinstance(getattr(np, name, None), np.ufunc)]
    pairs = [(getattr(te, n), getattr(np, n)) for n in names if getattr(np, n).nin == 2]
    for name in (n for n in names if getattr(np, n).nin == 1):
        pairs.append([lambda x, y, f=f: f(x) for f in (getattr(te, name), getattr(np, name))])
    pairs += both(operator.truediv, operator.pow, lambda x, y: np.float32(1e-7) / x + 1e20 * y)
    pairs += both(lambda x, y: x > -np.inf, lambda x, y: x.astype(bool))
    pairs += both(lambda x, y: x.astype("float16").astype(ml_dtypes.bfloat16))
    pairs.append((lambda x, y: te.rsqrt(x), lambda x, y: 1 / np.sqrt(x)))
    check_elementwise([x, y], COMMON + pairs)


def test_indices_guards_and_reductions():
    x, rows = random_array(6), np.int32([-1, 0, 5, 6, 2, 2**31 - 1])
    a, r, k = like(x), like(rows), te.reduce_axis(3)
    table, mask = te.constant(np.arange(256, dtype=np.uint16)[::-1]), te.constant(x > 0)
    results = evaluate(
        {a: x, r: rows},
        [
            te.compute(6, lambda i: a[(5 - i) // 2 * 2 + (i + -3) % 2]),
            te.compute(6, lambda i: a.read(i - 1, otherwise=9, where=(i < 4) & (i != 2))),
            te.compute(6, lambda i: a.read(r[i], otherwise=-1)),
            te.compute(6, lambda i: a.read(i * i, otherwise=0, where=mask[i])),
            te.compute(6, lambda i: a[te.minimum(te.maximum(r[i], 0), 5)]),
            te.compute(6, lambda i: table[r[i].astype("uint8")]),
            te.compute(6, lambda i: te.max(a[i + k - 1], k, (i + k >= 1) & (i + k <= 6))),
            te.compute(3, lambda i: te.min(table[i * 2 + k], k)),
            te.compute((), lambda: te.prod(a[k], k)),
            te.compute((2, 3), lambda *index: (index[0] * 3 + index[1]).astype("float32") / 2),
        ],
    )
    i = np.arange(6)
    expected = [
        x[(5 - i) // 2 * 2 + (i - 3) % 2],
        np.float32([9, x[0], 9, x[2], 9, 9]),
        np.float32([-1, x[0], x[5], -1, x[2], -1]),
        np.float32([x[n * n] if n < 3 and x[n] > 0 else 0 for n in i]),
        x[rows.clip(0, 5)],
        255 - rows.astype(np.uint8).astype(np.uint16),
        np.float32([x[max(n - 1, 0) : n + 2].max() for n in i]),
        np.uint16([253, 251, 249]),
        np.array(x[:3].prod()),
        i.reshape(2, 3).astype(np.float32) / 2,
    ]
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result, wanted)


def test_reducers_and_scans():
    x = random_array(5, 7)
    a, k = like(x), te.reduce_axis(7)

    def larger(best, at, value, position):
        wins = (value > best) | ((value == best) & (position < at))
        return te.select(wins, value, best), te.select(wins, position, at)

    argmax = te.reducer(larger, (-np.inf, 2**63 - 1))
    horner = te.reducer(lambda total, term: total * 0.5 + term, 0, ordered=True)
    best, at = te.compute_tuple(5, lambda i: argmax((a[i, k], k), over=k))
    folded = te.compute(5, lambda i: horner(a[i, k], k))

    def step(t, total, previous):
        doubled = te.compute((5, 7), lambda i, j: a[i, j] * 2, "outside")
        return te.compute(7, lambda j: total[j] + doubled[t, j]), total

    zeros = te.constant(np.zeros(7, np.float32))
    sums, before = te.scan(5, [zeros, zeros], step)
    outputs = {"best": best, "at": at, "folded": folded, "sums": sums, "before": before}
    text = te.function([a], outputs).text
    assert text.index('"outside"') < text.index("te.scan")
    results = evaluate({a: x}, outputs)
    assert_close(results["best"], x.max(1))
    assert_close(results["at"], x.argmax(1))
    assert_close(results["folded"], x @ np.float32(0.5) ** np.arange(6, -1, -1, dtype=np.float32))
    assert_close(results["sums"], 2 * x.cumsum(0))
    assert_close(results["before"], 2 * (x.cumsum(0) - x))


def test_names_stay_text():
    name = 'a" }\n%0 \\41 é // '
    x = random_array(4)
    a, k = te.placeholder(te.dim(name), name=name), te.reduce_axis(te.dim(name), name)
    other = te.reduce_axis(1, "0")
    total = te.compute(1, lambda é: te.sum(a[k + other], [k, other]), name)
    module = npuc.Module(te.function([a], total, name="f-1"), dims={name: 4})
    schedule = module.schedule()
    assert schedule.stages == (name,)
    schedule.split(schedule.loops(total)[1], 2)
    assert_close(module.compile().run({name: x})[name], x.sum(keepdims=True))


def test_a_deep_formula_needs_no_deep_stack():
    a = te.placeholder(1)

    def chain(i):
        value = a[i]
        for _ in range(3000):
            value = value + 1
        return value

    assert te.function([a], te.compute(1, chain)).text.count("arith.addf") == 3000


A, N, K = te.placeholder(4, name="A"), te.placeholder(4, "int8"), te.reduce_axis(4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda i: A[i] + N[i], "are float32 and int8"),
        (lambda i: N[i] * 0.5, "0.5 is not of type int8"),
        (lambda i: N[i] + 128, "128 does not fit"),
        (lambda i: i / 2, "/ does not take int64"),
        (lambda i: A[i] if 0 < i < 2 else 0, "no truth value"),
        (lambda i: A[i, i], "2 indices"),
        (lambda i: A[A[i]], "must be an integer"),
        (lambda i: A[i] + te.sum(A[K], K), "whole formula"),
        (lambda i: A[K], "the axis 'k' is used outside"),
        (lambda i: te.sum(A[K], K, where=A[K] > 0), "select the identity"),
        (lambda i: (A[i], A[i]), "compute_tuple"),
        (lambda i: te.placeholder(4, name="B")[i], "'B' is not an input"),
        (lambda i: te.compute(4, lambda j: A[j], "y")[i], "two stages are called 'y'"),
        (lambda i: A[i + 1], r'^the stage "y" reads "A": index 0 runs from 1 to 4.*otherwise='),
        (lambda i: A[te.minimum(i + 1, 4)], "runs from 1 to 4"),
        (lambda i: te.sum(A[K], K) / 4, "whole formula"),
        (lambda i: te.sum(A[K], K) == 0, "whole formula"),
        (lambda i: 1 if te.max(A[K] > 0, K) else 0, "whole formula"),
        (lambda i: te.select(A == 0, 1, 2), "read an element"),
        (lambda i: te.sum(A[K] > 0, K), r"sum of bool .*astype\('int32'\); te.max is `any`"),
        (lambda i: te.prod(A[K] > 0, K), "product of bool"),
        (lambda i: te.sum(N[K], K), "sum of int8 .*astype"),
        (lambda i: te.prod(N[K].astype("uint16"), K), "product of uint16"),
        (lambda i: te.sum(A[i], i), "what te.reduce_axis gives"),
        (lambda i: te.sum(A[K], [K, K]), "one axis twice"),
        (lambda i: te.max(A[i], 0), "te.maximum takes two values"),
        (lambda i: A[True], "True is not of type int64"),
        (lambda i: A[i] * np.complex64(1j), "complex64 cannot be an operand"),
        (lambda i: te.reducer(operator.sub, 0)(A[K], K), "commutative|identity"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises((TypeError, ValueError, IndexError, npuc.CompileError), match=message):
        npuc.compile(te.function([A, N], te.compute(4, formula, "y")))


def test_counts_and_narrow_totals():
    x = np.int8([100, 100, -1, 100])
    formulas = [
        te.sum((N[K] > 0).astype("int32"), K),
        te.sum(N[K].astype("int32"), K),
        te.max(N[K] < 0, K),
        te.min(N[K] > 0, K),
        te.reducer(operator.add, 0)(N[K], K),
    ]
    results = evaluate({N: x}, [te.compute((), lambda f=f: f) for f in formulas])
    assert [y.item() for y in results] == [3, 299, True, False, 299 - 256]


def test_two_outputs_cannot_have_one_name():
    with pytest.raises(ValueError, match="two outputs are called 'A'"):
        te.function([A], [A, te.compute(4, lambda i: -A[i], "A")])


def test_indices_that_are_clamped_at_one_end():
    def formula(i):
        return A[te.minimum(i + 1, 3)], A[te.maximum(i - 1, 0)], A[te.select(i > 1, i // 2, 3 - i)]

    x = np.float32([5, 6, 7, 8])
    results = evaluate({A: x}, te.compute_tuple(4, formula))
    assert [y.tolist() for y in results] == [[6, 7, 8, 8], [5, 5, 6, 7], [8, 7, 6, 6]]
