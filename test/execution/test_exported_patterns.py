"""What exporters leave around a network's real work costs no kernel."""

import re

import numpy as np
from onnx import TensorProto, numpy_helper

from harness import random_array
from onnx_models import make_model, node


def kernels(npuc, model, *flags):
    return re.findall(r"call @(\w+)", npuc.emit(model, "te", *flags))


def channels_last(op, operands, result, **attributes):
    image, *others = operands.split()
    return [
        node("Transpose", image, f"{result}_in", perm=[0, 3, 1, 2]),
        node(op, [f"{result}_in", *others], f"{result}_out", **attributes),
        node("Transpose", f"{result}_out", result, perm=[0, 2, 3, 1]),
    ]


def test_the_transposes_of_a_channels_last_network_cancel(npuc):
    """As tf2onnx writes a network before it tidies up."""
    nodes = [
        *channels_last("Conv", "x w1", "a"),
        node("Add", "a bias", "b"),
        node("Relu", "b", "c"),
        node("Pad", "c pads", "d"),
        *channels_last("Conv", "d w2", "e"),
        node("ReduceMean", "e spatial", "mean"),
        node("Sigmoid", "mean", "gate"),
        node("Mul", "e gate", "f"),
        node("Add", "f c", "residual"),
        node("Concat", "residual c", "g", axis=-1),
        *channels_last("MaxPool", "g", "h", kernel_shape=[2, 2]),
        *channels_last("Conv", "h w3", "y"),
    ]
    constants = {
        "w1": random_array(8, 3, 3, 3) / 5,
        "w2": random_array(8, 8, 3, 3) / 8,
        "w3": random_array(5, 16, 1, 1),
        "bias": random_array(8),
        "pads": np.array([0, 1, 1, 0] * 2),
        "spatial": np.array([1, 2]),
    }
    # Inner images have as many rows and columns as channels, so a wrong axis would still compile.
    model = make_model(nodes, {"x": [2, 10, 10, 3]}, constants=constants)
    npuc.check(model)
    names = kernels(npuc, model)
    # On some CPUs the last convolution becomes one for each part of the concat.
    assert sum("conv" in name for name in names) in (3, 4)
    assert not [name for name in names if re.search("transpose|relayout", name)]


def test_a_transpose_that_layouts_do_not_undo_stays(npuc):
    nodes = [
        node("Transpose", "x", "t", perm=[0, 3, 2, 1]),
        node("Conv", "t w", "c"),
        node("Transpose", "c", "y", perm=[0, 3, 2, 1]),
    ]
    npuc.check(make_model(nodes, {"x": [1, 4, 4, 4]}, constants={"w": random_array(4, 4, 1, 2)}))


def test_a_causal_mask_over_open_dimensions_folds(npuc):
    one = numpy_helper.from_array(np.array([1]))
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape one", "length"),
        node("Range", "zero length one", "columns"),
        node("Unsqueeze", "columns last", "rows"),
        node("LessOrEqual", "columns rows", "visible"),
        # PyTorch's expand(batch, -1, -1).
        node("Shape", "x", "batch", end=1),
        node("Concat", "batch last last", "wanted", axis=0),
        node("Shape", "wanted", "rank"),
        node("ConstantOfShape", "rank", "ones", value=one),
        node("Equal", "wanted last", "is_kept"),
        node("Where", "is_kept ones wanted", "sizes"),
        node("Expand", "visible sizes", "expanded"),
        node("Cast", "expanded", "mask", to=TensorProto.FLOAT),
        node("Mul", "x mask", "y"),
    ]
    constants = {"zero": np.int64(0), "one": np.int64(1), "last": np.array([-1])}
    model = make_model(nodes, {"x": ["batch", "length", "length"]}, constants=constants)
    flags = "--dim", "batch=2", "--dim", "length=70"
    npuc.check(model, [random_array(2, 70, 70)], *flags)
    assert kernels(npuc, model, *flags) == ["mul"]
