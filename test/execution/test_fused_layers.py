"""Windows, normalisations and activations keep their answers in the kernels that they share."""

import math
import platform
import re

import numpy as np
import pytest

from harness import assert_all_close, random_array, reference
from onnx_models import make_model, node


def kernels(npuc, model):
    return re.findall(r"func\.func private @(\w+)", npuc.emit(model, "te"))


def inverted_residual(x, wide, size, outputs=("y",), **window):
    narrow = x.shape[1]
    nodes = [
        node("Conv", ["x", "expand", "bias"], ["expanded"]),
        node("Relu", ["expanded"], ["wide"]),
        node("Conv", ["wide", "taps", "bias"], ["mixed"], group=wide, **window),
        node("GlobalAveragePool", ["mixed"], ["means"]),
        node("Sigmoid", ["means"], ["gate"]),
        node("Mul", ["gate", "mixed"], ["gated"]),
        node("Conv", ["gated", "project"], ["y"]),
    ]
    weights = {
        "expand": random_array(wide, narrow, 1, 1),
        "bias": random_array(wide),
        "taps": random_array(wide, 1, size, size) / size,
        "project": random_array(narrow, wide, 1, 1),
    }
    return make_model(nodes, {"x": x}, list(outputs), weights)


@pytest.mark.parametrize(
    ("shape", "wide", "size", "window", "cache"),
    [
        ((1, 5, 23, 19), 37, 3, {"pads": [1, 1, 1, 1]}, 16384),
        ((2, 8, 13, 10), 20, 5, {"pads": [2, 1, 0, 2], "strides": [2, 2]}, 524288),
    ],
)
def test_ragged_inverted_residual(npuc, shape, wide, size, window, cache):
    x = random_array(*shape)
    model = inverted_residual(x, wide, size, **window)
    assert "conv_add_relu_conv_add" in kernels(npuc, model)
    npuc.check(model, [x], "--set", f"cache.l2_bytes={cache}", threads=2, tolerance=1e-5)


@pytest.mark.parametrize("channels", [11, 150])
def test_threads_share_the_lines_of_a_large_mean(npuc, channels):
    text = f"""func.func @main(%x: tensor<2x9x17x{channels}xf32>) -> tensor<2x1x1x{channels}xf32> {{
      %y = graph.reduce_mean %x {{axes = [1, 2]}} : tensor<2x9x17x{channels}xf32>
      return %y : tensor<2x1x1x{channels}xf32>
    }}"""
    x = random_array(2, 9, 17, channels)
    flags = ("--set", "vector.bytes=32", "--set", "cache.l2_bytes=4096")
    assert "partial" in npuc.emit(text, "loop", *flags)
    assert_all_close(npuc.evaluate(text, [x], *flags, threads=2), [x.mean((1, 2), keepdims=True)])


@pytest.mark.parametrize(
    ("width", "columns", "joins", "copies"),
    [(20, 13, False, 0), (20, 13, True, 0), (20, 300, True, 1), (5, 13, True, 1)],
)
def test_a_matmul_reads_through_a_transpose_of_heads(npuc, width, columns, joins, copies):
    nodes = [node("Transpose", ["x"], ["t"], perm=[0, 2, 1, 3])]
    constants = {"w": random_array(3 * width if joins else width, columns)}
    if joins:
        nodes.append(node("Reshape", ["t", "shape"], ["a"]))
        constants["shape"] = np.array([2, 7, 3 * width])
    nodes.append(node("MatMul", ["a" if joins else "t", "w"], ["y"]))
    x = random_array(2, 3, 7, width)
    model = make_model(nodes, {"x": x}, constants=constants)
    npuc.check(model, [x], threads=2, tolerance=1e-5)
    loops = npuc.emit(model, "loop")
    assert len(kernels(npuc, model)) == 1
    assert len(re.findall(r'loop.stage "(transpose|reshape)', loops)) == copies


def test_one_query_reads_its_keys_where_they_are(npuc):
    inputs = {
        "q": random_array(2, 1, 37),
        "old": random_array(2, 18, 37),
        "new": random_array(2, 1, 37),
    }
    nodes = [
        node("Concat", ["old", "new"], ["keys"], axis=1),
        node("Transpose", ["keys"], ["t"], perm=[0, 2, 1]),
        node("MatMul", ["q", "t"], ["y"]),
    ]
    model = make_model(nodes, inputs, ["y", "keys"])
    npuc.check(model, list(inputs.values()), tolerance=1e-5)
    assert 'loop.stage "transpose' not in npuc.emit(model, "loop")


def test_a_long_transpose_goes_in_squares(npuc):
    x = random_array(131, 3, 45)
    model = make_model([node("Transpose", ["x"], ["y"], perm=[2, 1, 0])], {"x": x})
    npuc.check(model, [x], threads=2, tolerance=0)
    extents = re.findall(
        r"loop.for %\w+ < (\d+)", npuc.emit(model, "loop", "--target", "x86-64-v3")
    )
    assert extents == ["9", "9", "2", "16", "8"]


def test_an_expansion_that_is_needed_elsewhere_is_stored(npuc):
    model = inverted_residual(random_array(1, 4, 6, 6), 16, 3, outputs=("y", "wide"))
    assert "conv_add_relu" in kernels(npuc, model)


@pytest.mark.parametrize(("batch", "side", "moves"), [(1, 9, True), (2, 9, False), (1, 4, False)])
def test_a_gate_scales_the_smaller_operand(npuc, batch, side, moves):
    model = inverted_residual(random_array(batch, 8, side, side), 16, 3)
    path = npuc.save(npuc.emit(model, "graph"))
    graph = npuc.succeed("npu-opt", path, "--graph-scale-weights")
    assert bool(re.search(r"graph\.mul .*-> tensor<8x16x1x1xf32>", graph)) == moves


@pytest.mark.parametrize("shape", [(3, 23, 45), (1, 1, 203)])
def test_normalisation_and_softmax_pass_over_each_row_in_one_loop(npuc, shape):
    x = random_array(*shape) + 100
    x[0, 1:2, 7] = np.nan
    nodes = [
        node("LayerNormalization", ["x", "scale", "bias"], ["normal"]),
        node("Add", ["normal", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["y"]),
    ]
    mask = np.where(np.arange(shape[-1]) % 3, 0, -np.inf).astype(np.float32)
    scale, bias = random_array(2, shape[-1])
    model = make_model(nodes, {"x": x}, ["y"], {"scale": scale, "bias": bias, "mask": mask})
    assert len(kernels(npuc, model)) == 2
    assert len(re.findall(r"^    loop\.for", npuc.emit(model, "loop"), re.MULTILINE)) <= 2
    (y,) = npuc.evaluate(model, [x], threads=2)
    assert_all_close([y], reference(model, [x]))
    assert not y[0, 0, ::3].any()


ACTIVATIONS = """
func.func @main(%x: !row, %pairs: !pairs) -> (!row, !row, !row, !pairs) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %sigmoid = graph.sigmoid %x : !row
  %erf = graph.erf %x : !row
  %erf1 = graph.add %erf, %one : !row, tensor<f32>
  %tanh = graph.tanh %x : !row
  %tanh1 = graph.add %one, %tanh : tensor<f32>, !row
  %softmax = graph.softmax %pairs {axis = 0} : !pairs
  return %sigmoid, %erf1, %tanh1, %softmax : !row, !row, !row, !pairs
}
"""


@pytest.mark.parametrize("flags", [(), ("--target", "x86-64-v2"), ("--strict-math",)])
def test_activations_keep_their_bounds_and_limits(npuc, flags):
    if "--target" in flags and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    sizes = np.concatenate([np.linspace(0, 8, 20001), np.geomspace(1e-40, 3e38, 2000)])
    x = np.concatenate([sizes, -sizes, np.linspace(-110, 110, 9001), [np.inf, -np.inf, np.nan]])
    x = x.astype(np.float32)
    pairs = np.stack([-np.abs(x), np.zeros_like(x)])
    types = f"!row = tensor<{x.size}xf32>\n!pairs = tensor<2x{x.size}xf32>\n"
    sigmoid, erf, tanh, softmax = npuc.evaluate(types + ACTIVATIONS, [x, pairs], *flags)
    assert np.isnan([sigmoid[-1], erf[-1], tanh[-1], *softmax[:, -1]]).all()

    x = x[:-1].astype(np.float64)
    bound = 3e-7 if "--strict-math" in flags else 1e-6 + 1e-7 * np.minimum(np.abs(x), 100)
    for actual, argument in [(sigmoid, x), (softmax[0], -np.abs(x))]:
        exact = np.exp(-np.logaddexp(0, -argument))
        assert (np.abs(actual[:-1] - exact) <= bound * exact + 2.0**-125).all()
        assert not actual[:-1][argument < -105].any()
    for actual, exact in [(erf, 1 + np.vectorize(math.erf)(x)), (tanh, 1 + np.tanh(x))]:
        assert np.abs(actual[:-1] - exact).max() <= (2e-7 if "--strict-math" in flags else 1e-6)
        np.testing.assert_array_equal(actual[:-1][np.abs(x) > 50], exact[np.abs(x) > 50])
