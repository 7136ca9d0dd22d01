"""Models and flags that are refused, and what the messages say."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import random_array
from onnx_models import make_model, node, value_info


def ints(*values):
    return np.array(values, np.int64)


def unchecked_model(nodes, inputs, constants=None, opset=19):
    """Like make_model, but ONNX's own inference never sees the nodes."""
    model = make_model([], inputs, nodes[-1].output[:1], constants, opset)
    model.graph.node.extend(nodes)
    return model


def test_all_unsupported_nodes_are_listed_at_once(npuc):
    nodes = [
        node("Frobnicate", "x", "a", name="first"),
        node("Relu", "a", "b", name="innocent"),
        node("Frobnicate", "b", "c"),
        node("Relu", "c", "d", name="foreign", domain="com.example"),
        node("Pad", "d pads", "e", name="border", mode="spiral"),
        node("Relu", "e", "f", name="odd", slope=2, tilt=3),
        node("Cast", "f", "g", name="text", to=TensorProto.STRING),
        node("MaxPool", "g", "h i where", name="pool", kernel_shape=[2]),
        node("Add", "where words", "y"),
    ]
    constants = {"pads": ints(0, 0), "words": np.array(["a"])}
    message = npuc.compile_refuses(
        unchecked_model(nodes, {"x": ["n"]}, constants),
        "input 'x': the shape [n] has an open dimension",
        "Frobnicate nodes 'first', 'Frobnicate_c': the operator is not supported",
        "Relu node 'foreign': this operator of the domain 'com.example' is not supported",
        "Pad node 'border': mode=spiral is not supported",
        "Relu node 'odd': the attribute 'slope' is not supported",
        "Relu node 'odd': the attribute 'tilt' is not supported",
        "Cast node 'text': the element type string is not supported",
        "MaxPool node 'pool': output 2 is not supported",
        "initializer 'words': the element type string is not supported",
    )
    assert "innocent" not in message


def test_declared_types_carry_the_checks_past_a_failed_node(npuc):
    nodes = [
        node("Frobnicate", "x", "a"),
        node("Reshape", "x a", "b", name="innocent"),
        node("Sqrt", "a", "y", name="root"),
    ]
    model = unchecked_model(nodes, {"x": [6]})
    model.graph.value_info.append(value_info("a", ints(2, 3)))
    message = npuc.compile_refuses(model, "Frobnicate", "Sqrt node 'root'", "works on floats")
    assert "innocent" not in message


IMAGE_OPERANDS = {
    "w": random_array(3, 2, 3, 3),
    "two": random_array(2),
    "m": random_array(2, 2),
    "yes": np.bool_(True),
    "half": np.float32(0.5),
    "i0": ints(0),
    "i1": ints(1),
    "i7": ints(7),
    "i11": ints(1, 1),
    "i0x5": ints(1, 1, 1, 1, 0),
    "negative": ints(-2),
    "huge": ints(2**40, 2**40),
    "many": ints(*range(9)),
    "ratios": np.float32([2, 25]),
}
BAD_NODES = [
    ("Conv", "x", {}, "input 1 is required"),
    ("Conv", "x w two two", {}, "it has 4 inputs"),
    ("Conv", "x w two", {}, "there are 3 channels, but the bias has the shape 2"),
    ("Conv", "x two", {}, "must have the input's 4 dimensions"),
    ("Conv", "x w", {"kernel_shape": [2, 2]}, "does not match the weight"),
    ("Conv", "x w", {"strides": [0, 1]}, "strides has the value 0"),
    ("Conv", "x w", {"pads": [1, 1]}, "pads must have 4 values, not 2"),
    ("Conv", "x w", {"pads": [1] * 4, "auto_pad": "VALID"}, "both auto_pad and pads"),
    ("Conv", "x w", {"auto_pad": "SAME"}, "auto_pad=SAME is not supported"),
    ("Conv", "x w", {"group": 2}, "1 input channels in each group"),
    ("Conv", "x w", {"group": 1.0}, "'group' must be an integer"),
    ("Conv", "x w", {"dilations": [2**40] * 2, "auto_pad": "SAME_UPPER"}, "more than 2^40"),
    ("MaxPool", "x", {}, "the attribute 'kernel_shape' is missing"),
    ("MaxPool", "x", {"kernel_shape": [9, 9]}, "has a window of 9"),
    ("GlobalAveragePool", "m", {}, "needs a batch, channels and a spatial dimension"),
    ("BatchNormalization", "x two two two two", {"training_mode": 2}, "training_mode=2"),
    ("Dropout", "x half yes", {}, "training_mode is not supported"),
    ("Gemm", "x m", {}, "it multiplies matrices"),
    ("Gemm", "m m w", {}, "does not broadcast to 2x2"),
    ("Add", "x two", {}, "cannot broadcast"),
    ("Add", "x i1", {}, "one element type"),
    ("Mod", "x x", {}, "fmod"),
    ("PRelu", "half two", {}, "the slope, 2, does not broadcast"),
    ("Softplus", "i1", {}, "it works on floats"),
    ("Clip", "x two", {}, "a bound must be one element"),
    ("Clip", "x", {"min": 0.0}, "the attribute 'min' is not supported in opset 19"),
    ("Cast", "x", {"to": TensorProto.COMPLEX64}, "complex64 is not supported"),
    ("Cast", "x", {"to": 99}, "number 99 is not supported"),
    ("Softmax", "x", {"axis": 4}, "the axis 4 is out of range"),
    ("ReduceSum", "x i11", {}, "name one axis twice"),
    ("Reshape", "x i7", {}, "cannot arrange the 50 elements"),
    ("Reshape", "x i0x5", {}, "copies dimension 4"),
    ("Reshape", "x ratios", {}, "list of integers, not float32[2]"),
    ("Squeeze", "x i1", {}, "dimension 1 of 1x2x5x5 is not 1"),
    ("Unsqueeze", "x many", {}, "13 dimensions"),
    ("Split", "x i7", {}, "do not split a dimension of 1"),
    ("Split", "x", {"num_outputs": 2}, "not the number of parts"),
    ("Slice", "x i0 i1 i0 i0", {}, "a step of 0"),
    ("Pad", "x i11", {}, "2 pads for 4 axes"),
    ("Gather", "x i7", {}, ", but is 7"),
    ("Tile", "m huge", {}, "more than 2^40 elements"),
    ("DepthToSpace", "x", {"blocksize": 2}, "not a multiple"),
    ("SpaceToDepth", "x", {"blocksize": 0}, "blocksize=0"),
    ("ConstantOfShape", "negative", {}, "negative dimension -2"),
    ("ConstantOfShape", "huge", {}, "more than 2^40 elements"),
    ("Constant", "", {}, "exactly one value"),
    ("Constant", "", {"value_string": "a"}, "'value_string' is not supported"),
]


def test_each_invalid_node_is_refused_with_its_cause(npuc):
    nodes = [
        node(op, inputs, f"y{index}", name=f"n{index}", **attributes)
        for index, (op, inputs, attributes, _) in enumerate(BAD_NODES)
    ]
    model = unchecked_model(nodes, {"x": [1, 2, 5, 5]}, IMAGE_OPERANDS)
    lines = npuc.compile_refuses(model).splitlines()
    for index, (op, _, _, cause) in enumerate(BAD_NODES):
        (line,) = (line for line in lines if f"'n{index}'" in line)
        assert line.strip().startswith(f"{op} node")
        assert cause in line


def test_outputs_that_ask_for_training(npuc):
    norm = node("BatchNormalization", "x two two two two", "y mean variance", name="norm")
    model = unchecked_model([norm], {"x": [1, 2]}, IMAGE_OPERANDS, opset=15)
    npuc.compile_refuses(model, "'norm': it has the outputs of training, but no training_mode")


def test_sparse_initializer(npuc):
    model = unchecked_model([node("Add", "x w", "y")], {"x": [4]})
    values, indices = (
        numpy_helper.from_array(random_array(1), "w"),
        numpy_helper.from_array(ints(2)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    npuc.compile_refuses(model, "initializer 'w': sparse tensors are not supported")


@pytest.mark.parametrize("opset", [6, 1000])
def test_opset_out_of_range(npuc, opset):
    model = unchecked_model([node("Add", "x x", "y")], {"x": [2]})
    model.opset_import[0].version = opset
    npuc.compile_refuses(model, f"opset {opset}", "opsets 7 to")


def test_an_old_opset_is_read_where_operators_have_not_changed(npuc):
    nodes = [node("Softmax", "x", "s"), node("Relu", "s", "y")]
    model = unchecked_model(nodes, {"x": [2, 2, 2]})
    model.opset_import[0].version = 6
    (y,) = npuc.evaluate(model, [np.zeros((2, 2, 2), np.float32)])
    assert (y == 1 / 4).all()
    model.opset_import[0].version = 5
    assert "Softmax" not in npuc.compile_refuses(model, "Relu", "changed since", "opset 5")


@pytest.mark.parametrize(
    ("wiring", "cause"),
    [
        ([("x c", "a"), ("a a", "b"), ("b x", "c")], "cycle: 'n0' -> 'n1' -> 'n2' -> 'n0'"),
        ([("x a", "a")], "cycle: 'n0' -> 'n0'"),
        ([("x ghost", "a")], "node 'n0' reads 'ghost', which is not defined"),
        ([("x x", "a"), ("x x", "a")], "node 'n1' defines 'a', which is already defined"),
        ([("x x", ["a\0b"])], "NUL"),
    ],
)
def test_broken_wiring(npuc, wiring, cause):
    nodes = [node("Add", *names, name=f"n{index}") for index, names in enumerate(wiring)]
    npuc.compile_refuses(unchecked_model(nodes, {"x": [2]}), cause)


def test_undefined_output(npuc):
    npuc.compile_refuses(make_model([], {"x": [2]}, {"y": [2]}), "the output 'y' is not defined")


def test_every_open_input_is_named_with_its_flag(npuc):
    inputs = {"a": ["batch", 3, "side", "side"], "b": [None, 3], "c": None, "d": [-1], "e": ["k"]}
    message = npuc.compile_refuses(
        unchecked_model([node("Sum", list(inputs), "y")], inputs),
        "input 'a': the shape [batch,3,side,side] has an open dimension",
        "pass --dim batch=SIZE --dim side=SIZE",
        "--input-shape b=SIZEx3",
        "--input-shape c=",
        "--input-shape d=SIZE",
        flags=["--dim", "k=1"],
    )
    assert "'e'" not in message


def test_inputs_of_unsupported_types(npuc):
    model = unchecked_model([node("Identity", "x", "y")], {"x": np.zeros(2, np.complex64)})
    model.graph.input.append(helper.make_tensor_sequence_value_info("s", TensorProto.FLOAT, [2]))
    npuc.compile_refuses(model, "input 'x': the element type complex64", "input 's'", "sequences")


def test_every_operand_that_must_be_constant_is_named(npuc):
    inputs = {"x": [6], "starts": ints(0), "ends": ints(3)}
    model = unchecked_model([node("Slice", list(inputs), "y")], inputs)
    npuc.compile_refuses(model, "--const starts=FILE", "--const ends=FILE")


def test_shape_that_depends_on_an_input(npuc):
    nodes = [node("Abs", "size", "target"), node("Reshape", "x target", "y", name="view")]
    model = unchecked_model(nodes, {"x": [6], "size": ints(2, 3)})
    npuc.compile_refuses(model, "Reshape node 'view'", "compile time", "--const size=FILE")


def test_output_of_another_type_than_declared(npuc):
    model = unchecked_model([node("Relu", "x", "y")], {"x": [2, 3]})
    model.graph.output[0].CopyFrom(value_info("y", np.zeros((2, 3), np.int32)))
    cause = "declared as int32[2,3], but the graph computes float32[2,3]"
    npuc.compile_refuses(model, "output 'y'", cause)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dim batsh=1", "no input has a dimension called 'batsh'; the symbolic dimensions are"),
        ("--dim batch=1 --dim batch=2", "given as both 1 and 2"),
        ("--dim batch=1 --input-shape x=2x3", "given as both 1 and 2"),
        ("--dim batch=-1", "expected NAME=N"),
        ("--dim batch=1,,2", "expected sizes with commas"),
        ("--dim batch=9999999999999999", "more than 2^40 elements"),
        ("--input-shape z=1x3", "no input is called 'z'; the inputs are 'x', 'bias'"),
        (
            "--input-shape x=1x4",
            "does not fit the input 'x', which the model declares as [batch,3]",
        ),
        ("--input-shape x=1x", "expected a shape such as"),
        ("--const z=floats.npy", "no input is called 'z'; the inputs are 'x', 'bias'"),
        ("--const bias=absent.npy", "cannot read 'absent.npy'"),
        ("--const bias=ints.npy", "holds int64[3], but the input 'bias' takes float32[3]"),
        ("--const x=floats.npy", "the shape 3 does not fit the input 'x'"),
        ("--const bias=floats.npy --const bias=floats.npy", "given twice"),
        ("--output ghost", "no tensor is called 'ghost'; the nodes' outputs are 'biased', 'y'"),
        ("--output biasd", "did you mean 'biased'?"),
        ("--output add", "that is a node, and its output is called 'biased'"),
    ],
)
def test_bad_flag(npuc, flags, cause):
    np.save(npuc.folder / "floats.npy", random_array(3))
    np.save(npuc.folder / "ints.npy", ints(1, 2, 3))
    nodes = [node("Add", "x bias", "biased", name="add"), node("Relu", "biased", "y")]
    model = make_model(nodes, {"x": ["batch", 3], "bias": [3]})
    npuc.compile_refuses(model, cause, flags=flags.split())
