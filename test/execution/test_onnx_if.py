"""If, on conditions that are known at compile time and on those that are not."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import assert_all_close, random_array
from onnx_models import make_model, node


def branch(nodes, outputs, **constants):
    declared = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return helper.make_graph(nodes, "branch", [], declared, initializers)


def if_node(condition, outputs, then, otherwise):
    return node("If", condition, outputs, name="if", then_branch=then, else_branch=otherwise)


@pytest.mark.parametrize("width", [1, 3])
def test_a_squeeze_that_depends_on_a_size(npuc, width):
    inner = if_node(
        "is_one",
        "u",
        branch([node("Neg", "late", "v")], "v"),
        branch([node("Abs", "late", "v")], "v"),
    )
    then = branch([node("Squeeze", "x axes", "t"), inner], "t u", axes=np.int64([1]))
    otherwise = branch([node("Identity", "x", "t"), inner], "t u")
    nodes = [
        node("Shape", "x", "size", start=1),
        node("Equal", "size one", "is_one"),
        node("Tanh", "x", "late"),
        if_node("is_one", "y z", then, otherwise),
    ]
    model = make_model(nodes, {"x": [4, width]}, constants={"one": np.int64([1])})
    x = random_array(4, width)
    expected = [x[:, 0], -np.tanh(x)] if width == 1 else [x, np.abs(np.tanh(x))]
    for output in model.graph.output:
        output.ClearField("type")
    model.graph.node.reverse()  # what a branch reads must still come first
    assert_all_close(npuc.evaluate(model, [x]), expected)


NEGATE = branch([node("Neg", "x", "t")], "t")
UNSUPPORTED = branch([node("Frobnicate", "x", "t", name="odd")], "t")


def choice(then, otherwise, condition):
    return make_model([if_node("c", "y", then, otherwise)], {"x": [2]}, constants={"c": condition})


def test_the_other_branch_may_be_unsupported(npuc):
    (y,) = npuc.evaluate(choice(UNSUPPORTED, NEGATE, np.False_), [np.float32([1, 2])])
    assert y.tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("then", "condition", "cause"),
    [
        (UNSUPPORTED, np.True_, "Frobnicate node 'odd': the operator is not supported"),
        (branch([], "x x"), np.True_, "must have 0 inputs and 1 outputs, and has 0 and 2"),
        (branch([], "nothing"), np.True_, "node 'if' reads 'nothing', which is not defined"),
        (branch([node("Neg", "t", "t")], "t"), np.True_, "then_branch, the graph has a cycle"),
        (NEGATE, np.int64(1), "its condition must be one bool, not int64[]"),
    ],
)
def test_refusals(npuc, then, condition, cause):
    npuc.compile_refuses(choice(then, NEGATE, condition), cause)


def test_a_branch_that_is_not_taken_raises_no_error(npuc):
    pick = branch([node("Gather", "x i", "t")], "t")
    inputs = {"x": np.float32([1, 2]), "i": np.int64([1, 0]), "c": np.True_}
    artifact = npuc.compile(make_model([if_node("c", "y", pick, NEGATE)], inputs))
    wild = inputs | {"i": np.int64([0, 7])}
    assert npuc.run(artifact, inputs)[0].tolist() == [2, 1]
    assert npuc.run(artifact, wild | {"c": np.False_})[0].tolist() == [-1, -2]
    npuc.run_refuses(artifact, wild, "its index must be from -2 to 1, but is 7")


def test_a_condition_that_decides_a_shape(npuc):
    double = branch([node("Concat", "x x", "t", axis=0)], "t")
    model = make_model([if_node("c", "y", double, NEGATE)], {"x": [2], "c": np.True_})
    npuc.compile_refuses(
        model, "between float32[4] and float32[2], must be known at compile time", "--const c=FILE"
    )


def test_a_narrow_type_cannot_be_selected(npuc):
    small = branch([node("Cast", "x", "t", to=TensorProto.FLOAT8E4M3FN)], "t")
    model = make_model([if_node("c", "y", small, small)], {"x": [2], "c": np.True_})
    npuc.compile_refuses(model, "output 0 of its graph is an 8-bit float")
