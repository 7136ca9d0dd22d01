"""Winograd's method and the splitting of transposed convolutions keep the answer, and save work."""

import re

import numpy as np
import pytest

from harness import assert_all_close, random_array, reference
from onnx_models import make_model, node

# The choices below are those for this target's description, on whatever CPU runs the test.
SIZES = ("--set", "vector.bytes=32", "--set", "vector.fma_units=2")


def layer(x, weight, op="Conv", outputs=("y",), **attributes):
    channels = weight.shape[op == "ConvTranspose"]
    nodes = [node(op, ["x", "w", "b"], ["sum"], **attributes), node("Relu", ["sum"], ["y"])]
    return make_model(nodes, {"x": x}, list(outputs), {"w": weight, "b": random_array(channels)})


def graph_of(npuc, model, *flags):
    """The module as --graph-fuse sees it."""
    path = npuc.save(npuc.emit(model, "graph", *SIZES, *flags))
    passes = ["sink-concat", "split-conv-transpose", "transform-layout", "use-winograd"]
    text = npuc.succeed("npu-opt", path, *(f"--graph-{name}" for name in passes))
    # A target that is written out names operators too.
    return text[text.index("func.func") :]


def test_every_tile_and_window_gives_the_convolution(npuc):
    pairs = [(tile, size) for size in range(1, 7) for tile in range(1, 8 - size)]
    cases = list(zip(pairs[:11], pairs[:9:-1], strict=True))
    x = random_array(2, 3, 7, 8).astype(np.float64)
    weights = [random_array(2, 3, down[1], across[1]).astype(np.float64) for down, across in cases]
    arguments, body, types, expected = ["%x: tensor<2x3x7x8xf64>"], [], [], []
    for i, ((height, rows), (width, columns)) in enumerate(cases):
        weight = f"tensor<2x3x{rows}x{columns}xf64>"
        points = f"tensor<2x3x{height + rows - 1}x{width + columns - 1}xf64>"
        tile = f"tile = [{height}, {width}]"
        arguments.append(f"%w{i}: {weight}")
        body.append(f"%u{i} = graph.winograd_weight %w{i} {{{tile}}} : {weight}")
        body.append(
            f"%y{i} = graph.winograd_conv %x, %u{i} {{{tile}}} : tensor<2x3x7x8xf64>, {points}"
        )
        types.append(f"tensor<2x2x{8 - rows}x{9 - columns}xf64>")
        windows = np.lib.stride_tricks.sliding_window_view(x, (rows, columns), axis=(2, 3))
        expected.append(np.einsum("nchwrs,ocrs->nohw", windows, weights[i]))
    results, types = ", ".join(f"%y{i}" for i in range(len(cases))), ", ".join(types)
    lines = [f"func.func @main({', '.join(arguments)}) -> ({types}) {{", *body]
    text = "\n".join([*lines, f"return {results} : {types}", "}"])
    assert_all_close(npuc.evaluate(text, [x, *weights]), expected, 1e-13)


@pytest.mark.parametrize(
    ("shape", "outputs", "pads", "cache"),
    [((2, 27, 13, 10), 29, [1, 0, 1, 2], 524288), ((1, 20, 31, 27), 19, [1, 1, 1, 1], 65536)],
)
def test_ragged_winograd_layer(npuc, shape, outputs, pads, cache):
    x = random_array(*shape)
    model = layer(x, random_array(outputs, shape[1], 3, 3), outputs=("sum", "y"), pads=pads)
    assert "graph.winograd_conv" in graph_of(npuc, model)
    artifact = npuc.compile(model, *SIZES, "--set", f"cache.l2_bytes={cache}")
    assert_all_close(npuc.run(artifact, [x], threads=2), reference(model, [x]), 4e-6)

    x[0, 3, 4, 5], x[-1, 0, 12, 0] = np.nan, np.inf
    actual, expected = npuc.run(artifact, [x])[0], reference(model, [x])[0]
    assert not np.isfinite(actual[~np.isfinite(expected)]).any()
    assert np.isfinite(actual).mean() > 0.6


def test_strict_math_keeps_the_plain_convolution(npuc):
    model = layer(random_array(1, 32, 16, 16), random_array(32, 32, 3, 3))
    assert "graph.winograd_conv" in graph_of(npuc, model)
    text = npuc.emit(model, "te", *SIZES, "--strict-math")
    assert "winograd" not in text[text.index("func.func") :]


def test_transformed_tiles_take_no_whole_buffer(npuc):
    model = layer(random_array(1, 16, 128, 128), random_array(16, 16, 3, 3), pads=[1] * 4)
    path = npuc.save(npuc.emit(model, "loop", *SIZES, "--set", "cache.l2_bytes=524288"))
    text = npuc.succeed("npu-opt", path, "--loop-lower-stages", "--loop-infer-bounds")
    shapes = re.findall(r"%winograd\w* = loop.alloc.*memref<([\dx]+)xf32", text)
    assert len(shapes) >= 5
    assert sum(4 * np.prod([int(size) for size in s.split("x")]) for s in shapes) < 524288


@pytest.mark.parametrize(
    ("shape", "weight", "attributes", "way"),
    [
        ((2, 9, 1, 1), (9, 5, 4, 3), {}, "overlap_add"),
        ((1, 7, 5, 4), (7, 10, 3, 5), {"strides": [2, 3], "pads": [1, 0, 2, 3]}, "overlap_add"),
        ((1, 5, 6), (5, 3, 2), {"strides": [3], "output_padding": [2]}, "overlap_add"),
        ((1, 3, 14, 11), (3, 2, 4, 6), {"strides": [2, 3], "pads": [1, 4, 3, 0]}, "phases"),
        ((1, 40, 17, 19), (40, 9, 4, 4), {"strides": [2, 2], "pads": [1] * 4}, "winograd_conv"),
    ],
)
def test_transposed_convolution(npuc, shape, weight, attributes, way):
    model = layer(random_array(*shape), random_array(*weight), "ConvTranspose", **attributes)
    graph = graph_of(npuc, model)
    assert "graph.conv_transpose" not in graph
    assert ("overlap_add" in graph) == (way == "overlap_add")
    assert ("winograd_conv" in graph) == (way == "winograd_conv")
    npuc.check(model, None, *SIZES, tolerance=1e-5)


def test_strided_first_layer(npuc):
    x, weight = random_array(1, 3, 69, 73), random_array(56, 3, 7, 7)
    model = layer(x, weight, strides=[2, 2], pads=[3, 2, 3, 1])
    assert "graph.winograd_conv" in graph_of(npuc, model)
    npuc.check(model, [x], *SIZES, tolerance=4e-6)


def test_pool_and_convolution_read_the_parts_of_a_concat(npuc):
    nodes = [
        node("Concat", "a b a", "joined", axis=-3),
        node("MaxPool", "joined", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pooled narrow", "y"),
        node("Concat", "y y", "twice", axis=1),
        node("Conv", "twice wide", "z"),
    ]
    weights = {"narrow": random_array(3, 47, 1, 1), "wide": random_array(40, 6, 1, 1)}
    model = make_model(nodes, {"a": [1, 13, 9, 10], "b": [1, 21, 9, 10]}, constants=weights)
    graph = graph_of(npuc, model)
    # Partial sums of 40 channels would cost more than the second copy.
    assert (graph.count("graph.concat"), graph.count("graph.conv ")) == (1, 4)
    npuc.check(model, None, *SIZES)


def test_a_pooled_concat_that_stays(npuc):
    nodes = [
        node("Concat", ["a", "b"], ["joined"], axis=1),
        node("MaxPool", ["joined"], ["y"], kernel_shape=[3, 2], strides=[2, 2]),
    ]
    model = make_model(nodes, {"a": [1, 5, 9, 8], "b": [1, 3, 9, 8]})
    assert graph_of(npuc, model).count("graph.max_pool") == 2
    npuc.check(model)


def test_a_check_explains_an_infinity(npuc):
    x = random_array(1, 32, 14, 14)
    x[0, 0, 3, 3] = np.inf
    model = npuc.save(layer(x, random_array(32, 32, 3, 3)))
    result = npuc.call("npu-check", model, *npuc.input_flags([x]), *SIZES)
    assert "first wrong pass: graph-use-winograd" in result.stdout
    assert "this is expected" in result.stdout
    assert "--strict-math" in result.stdout
