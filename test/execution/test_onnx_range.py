"""Range, which is evaluated while a model is imported."""

import numpy as np
import pytest

from harness import random_array
from onnx_models import make_model, node, single_op


def test_ranges_of_constants(npuc):
    cases = [
        (np.int64, 0, 100, 1),
        (np.int64, 2**60 + 1, 2**60 + 9, 3),
        (np.int32, 10, 4, -2),
        (np.int16, -3, 8, 5),
        (np.int32, 5, 5, 1),
        (np.int64, 5, 9, -1),
        (np.float32, 0, 0.3, 0.1),
        (np.float32, 1, -1, -0.25),
        (np.float32, 1, 0, 1),
        (np.float64, 0.5, 70, 0.7),
    ]
    nodes, constants = [], {}
    for index, (dtype, *bounds) in enumerate(cases):
        names = [f"{role}{index}" for role in ("start", "limit", "delta")]
        constants |= dict(zip(names, map(dtype, bounds), strict=True))
        nodes.append(node("Range", names, f"y{index}"))
    model = make_model(nodes, {}, [each.output[0] for each in nodes], constants)
    outputs = npuc.evaluate(model)
    for actual, (dtype, *bounds) in zip(outputs, cases, strict=True):
        expected = np.arange(*(dtype(bound).item() for bound in bounds)).astype(dtype)
        assert (actual.dtype, actual.tolist()) == (dtype, expected.tolist())


def test_a_range_over_a_dimension(npuc):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape one", "width"),
        node("Range", "zero width one", "columns"),
        node("Cast", "columns", "ramp", to=1),
        node("Add", "x ramp", "y"),
    ]
    constants = {"zero": np.int64(0), "one": np.int64(1)}
    npuc.check(make_model(nodes, {"x": [2, 7]}, constants=constants), [random_array(2, 7)])


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        (np.int64([0, 4, 0]), "its delta is 0"),
        (np.float32([0, 4, 0]), "its delta is 0"),
        (np.int64([-(2**63), 2**63 - 1, 1]), "at most 67108864 elements"),
        (np.float32([0, np.nan, 1]), "a finite length"),
        (np.uint8([0, 4, 1]), "signed integers"),
        ([np.int64(0), np.float32(4), np.int64(1)], "its limit is float32[]"),
    ],
)
def test_bad_bounds(npuc, bounds, cause):
    model = single_op("Range", constants=list(bounds))
    model.graph.output[0].ClearField("type")
    npuc.compile_refuses(model, "Range node 'range'", cause)


def test_a_bound_from_an_input(npuc):
    model = single_op("Range", np.int64(0), constants=[np.int64(4), np.int64(1)])
    npuc.compile_refuses(model, "its start must be known at compile time", "--const x0=FILE")
