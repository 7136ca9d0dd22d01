"""Matmuls and convolutions on ragged shapes, and the views around them."""

import re

import numpy as np
import pytest

from harness import random_array
from onnx_models import make_model, node, single_op

SMALL_CACHE = ("--set", "cache.l2_bytes=8192")


def ints(*values):
    return np.array(values, np.int64)


def product_shapes(npuc, model):
    """The extents of the result of each matmul that is left."""
    stages = re.findall(r'te\.compute "matmul\w*" \((.*?)\)', npuc.emit(model, "te"))
    return [[int(extent) for extent in re.findall(r"< (\d+)", axes)] for axes in stages]


def test_weights_beyond_the_cache_are_fetched_ahead(npuc):
    model = single_op("MatMul", [13, 50], constants=[random_array(50, 301)])
    assert "prefetch" in npuc.emit(model, "loop", *SMALL_CACHE)
    assert "prefetch" not in npuc.emit(model, "loop", "--set", "cache.l2_bytes=1048576")
    npuc.check(model, None, *SMALL_CACHE, threads=2)


@pytest.mark.parametrize(("size", "stride", "pad"), [(1, 2, 0), (3, 1, 0), (3, 2, 1)])
def test_tiles_of_narrow_images(npuc, size, stride, pad):
    weight = random_array(58, 3, size, size)
    model = single_op(
        "Conv", [2, 3, 9, 13], constants=[weight], strides=[stride] * 2, pads=[pad] * 4
    )
    npuc.check(model, None, *SMALL_CACHE, threads=2)


def classifier(*outputs):
    nodes = [
        node("MatMul", "x w", "p"),
        node("Add", "p x", "sum"),
        node("ReduceMean", "sum last", "mean"),
        node("Sub", "sum mean", "centred"),
        node("Transpose", "centred", "t", perm=[1, 0, 2]),
        node("Reshape", "t heads", "split"),
        node("Softmax", "split", "s"),
        node("Gather", "s token", "y"),
    ]
    constants = {
        "w": random_array(6, 6),
        "last": ints(2),
        "heads": ints(5, 2, 2, 3),
        "token": np.int64(-2),
    }
    return make_model(nodes, {"x": [2, 5, 6]}, list(outputs), constants)


def test_only_the_token_that_is_read_is_computed(npuc):
    assert product_shapes(npuc, classifier("y")) == [[2, 1, 6]]
    npuc.check(classifier("y"))
    assert product_shapes(npuc, classifier("y", "sum")) == [[2, 5, 6]]
    npuc.check(classifier("y", "sum"))


@pytest.mark.parametrize("axis", range(3))
def test_a_slice_stops_where_its_dimension_is_mixed(npuc, axis):
    nodes = [
        node("MatMul", "a b", "p"),
        node("Softmax", "p", "s", axis=1),
        node("Slice", "s start end axis", "y"),
    ]
    constants = {"start": ints(-3), "end": ints(-1), "axis": ints(axis)}
    model = make_model(nodes, {"a": [4, 5, 7], "b": [1, 7, 6]}, constants=constants)
    assert product_shapes(npuc, model) == [[[2, 5, 6], [4, 5, 6], [4, 5, 2]][axis]]
    npuc.check(model)


def test_reshapes_around_a_matmul_cost_no_kernel(npuc):
    nodes = [
        node("Reshape", "x flat", "rows"),
        node("Gemm", "rows w bias", "p"),
        node("Reshape", "p whole", "back"),
        node("Add", "back x", "y"),
    ]
    constants = {
        "flat": ints(15, 7),
        "whole": ints(3, 5, 7),
        "w": random_array(7, 7),
        "bias": random_array(7),
    }
    model = make_model(nodes, {"x": [3, 5, 7]}, constants=constants)
    assert npuc.emit(model, "te").count("call @") == 1
    npuc.check(model)


@pytest.mark.parametrize("width", [4, 12, 16])
def test_groups_of_channels_need_no_gather(npuc, width):
    weight = random_array(3 * width, 5, 3, 3)
    model = single_op("Conv", [1, 15, 7, 9], constants=[weight], group=3, pads=[1] * 4)
    text = npuc.emit(model, "loop", "--target", "x86-64-v3")
    assert f"< {8 if width % 8 == 0 else 4} vectorized" in text
    npuc.check(model)


def test_a_single_column_is_not_padded(npuc):
    for model in (
        single_op("MatMul", [37, 70], constants=[random_array(70, 1)]),
        single_op("Conv", [1, 70, 5, 7], constants=[random_array(1, 70, 3, 3)], pads=[1] * 4),
    ):
        assert "x70x8xf32" not in npuc.emit(model, "te", "--target", "x86-64-v3")
        npuc.check(model)
