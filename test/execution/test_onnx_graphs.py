"""What a graph means beyond its operators: known pitfalls, names, defaults, shapes and flags."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import assert_all_close, assert_close, random_array, reference
from onnx_models import make_model, node, single_op


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def with_input_for(model, name):
    """Lists an initializer among the inputs too."""
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == name)
    model.graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    return model


ONE_TO_FIVE = floats(1, 2, 3, 4, 5).reshape(1, 1, 5)


def test_last_pool_window_must_start_inside_the_input(npuc):
    window = {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    model = make_model([node("AveragePool", "x", "y", **window)], {"x": [1, 1, 5]}, {"y": None})
    model.graph.output[0].type.tensor_type.ClearField("shape")
    (y,) = npuc.evaluate(model, [ONE_TO_FIVE])
    assert y.tolist() == [[[1, 2.5, 4.5]]]


def test_auto_pad_with_dilation(npuc):
    ones = np.ones((1, 1, 3), np.float32)
    model = single_op("Conv", ONE_TO_FIVE, constants=[ones], dilations=[2], auto_pad="SAME_UPPER")
    (y,) = npuc.evaluate(model, [ONE_TO_FIVE])
    assert y.tolist() == [[[4, 6, 9, 6, 8]]]


def test_gather_with_negative_and_scalar_indices(npuc):
    inputs = {"x": floats(1, 2, 3, 4), "i": ints(-1, -4), "j": np.array(2, np.int64)}
    nodes = [node("Gather", "x i", "a"), node("Gather", "x j", "b")]
    a, b = npuc.evaluate(make_model(nodes, inputs, ["a", "b"]), inputs)
    assert (a.tolist(), b.tolist()) == ([4, 1], 3)


@pytest.mark.parametrize("as_constants", [False, True])
def test_mod_is_the_same_folded_and_compiled(npuc, as_constants):
    operands = {"a": ints(-7, 7), "b": ints(3, -3)}
    inputs, constants = ({}, operands) if as_constants else (operands, {})
    nodes = [node("Mod", "a b", "floored"), node("Mod", "a b", "cut", fmod=1)]
    floored, cut = npuc.evaluate(make_model(nodes, inputs, ["floored", "cut"], constants), inputs)
    assert (floored.tolist(), cut.tolist()) == ([2, -2], [-1, 1])


def test_mod_of_floats_takes_the_divisor_s_sign_from_opset_28(npuc):
    a = floats(-7.5, 7.5, 7.5, -6, 6, 1, 1, np.inf, 1)
    b = floats(2, -2, 2, 3, -3, -np.inf, np.inf, 1, 0)
    (y,) = npuc.evaluate(single_op("Mod", a, b, opset=28), [a, b])
    assert_close(y, floats(0.5, -0.5, 1.5, 0, 0, -np.inf, 1, np.nan, np.nan))
    assert np.signbit(y[3:5]).tolist() == [False, True]


def test_nan_is_kept_wherever_it_stands(npuc):
    x = np.where(np.eye(19, dtype=bool), np.nan, random_array(19, 19)).reshape(1, 19, 19)
    nodes = [
        node("Relu", "x", "relu"),
        node("Max", "x zero", "left"),
        node("Max", "zero x", "right"),
        node("Clip", "x zero", "clip"),
        node("ReduceMax", "x last", "reduced"),
        node("MaxPool", "x", "pooled", kernel_shape=[19]),
        node("GlobalMaxPool", "x", "global"),
    ]
    constants = {"zero": np.float32(0), "last": ints(-1)}
    model = make_model(nodes, {"x": x}, [one.output[0] for one in nodes], constants)
    all_nan = np.full((1, 19, 1), np.nan, np.float32)
    assert_all_close(npuc.evaluate(model, [x]), [np.maximum(x, 0)] * 4 + [all_nan] * 3)


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_softmax_follows_its_opset(npuc, opset, share):
    x = np.zeros((2, 3, 4), np.float32)
    (y,) = npuc.evaluate(single_op("Softmax", x, opset=opset), [x])
    assert_close(y, np.full_like(x, share))


def test_gemm_takes_any_rank_from_opset_29(npuc):
    a, b, c = random_array(2, 5, 3), random_array(4, 5), random_array(4)
    model = single_op("Gemm", a, constants=[b, c], transA=1, transB=1, opset=29)
    assert_all_close(npuc.evaluate(model, [a]), [a.swapaxes(1, 2) @ b.T + c])


def test_reshape_with_allowzero(npuc):
    x = np.zeros((3, 0), np.float32)
    (y,) = npuc.evaluate(single_op("Reshape", x, constants=[ints(0, 3)], allowzero=1), [x])
    assert y.shape == (0, 3)


def test_omitted_optionals(npuc):
    nodes = [node("Dropout", "x", ["t", ""]), node("Clip", ["t", "", "six"], "y")]
    model = make_model(nodes, {"x": [2]}, constants={"six": np.float32(6)})
    (y,) = npuc.evaluate(model, [floats(-9, 9)])
    assert y.tolist() == [-9, 6]


def test_indices_of_a_max_pool_may_go_unread(npuc):
    pool = node("MaxPool", "x", "y indices", kernel_shape=[2])
    npuc.check(make_model([pool], {"x": [1, 2, 5]}, ["y"]))


def test_weight_shared_by_convolutions_before_different_batch_norms(npuc):
    constants = {"w": random_array(4, 3, 3, 3)}
    nodes = []
    for seed, side in enumerate("ab"):
        names = [f"{side}{index}" for index in range(4)]
        for index, name in enumerate(names):
            constants[name] = np.abs(random_array(4, seed=4 * seed + index)) + np.float32(0.1)
        nodes.append(node("Conv", "x w", f"conv_{side}"))
        nodes.append(node("BatchNormalization", [f"conv_{side}", *names], side))
    nodes.append(node("Relu", "b", "relu"))
    outputs = ["a", "b", "conv_a", "relu"]
    npuc.check(make_model(nodes, {"x": [1, 3, 6, 5]}, outputs, constants))


def test_outputs_that_no_node_computes(npuc):
    nodes = [node("Neg", "x", "y"), node("Identity", "y", "z")]
    constants = {"w": random_array(9, 9)}
    model = make_model(nodes, {"x": [3], "unused": [2]}, ["x", "w", "y", "z", "y"], constants)
    x = random_array(3)
    assert_all_close(npuc.evaluate(model, [x, random_array(2)]), [x, constants["w"], -x, -x, -x])


def test_names_are_kept(npuc):
    names = ["a:0", "a.0", "a_0", 'é "%s\\\n']
    weight = 'w"\n}#-}'
    nodes = [node("Concat", [*names, weight], ["out/put:0"], axis=0, name='*/ "')]
    model = make_model(nodes, {name: [1] for name in names}, constants={weight: random_array(99)})
    inputs = {name: floats(index) for index, name in reversed(list(enumerate(names)))}
    expected = reference(model, inputs)
    text = npuc.emit(model, "graph")
    assert 'npuc.name = "out/put:0"' in text
    for source in (model, text):
        assert_all_close(npuc.evaluate(source, inputs), expected)


def test_names_need_not_be_utf8(npuc):
    path = npuc.fresh_path("model", ".onnx")
    model = make_model([node("Neg", "QQ", "y")], {"QQ": [1]})
    path.write_bytes(model.SerializeToString().replace(b"QQ", b"\xff\xfe"))
    assert r'npuc.name = "\FF\FE"' in npuc.emit(path, "graph")


def test_nodes_become_locations(npuc):
    nodes = [node("Neg", "x", "t", name="/layer1/neg"), node("Relu", "t", "y")]
    text = npuc.emit(make_model(nodes, {"x": [2]}), "graph")
    assert 'loc("/layer1/neg")' in text
    assert 'loc("Relu_y")' in text


def test_unsorted_graph(npuc):
    nodes = [node("Neg", "x", "a"), node("Exp", "a", "b"), node("Sub", "b a", "y")]
    model = make_model(nodes, {"x": [5]})
    del model.graph.node[:]
    model.graph.node.extend(reversed(nodes))
    x = random_array(5)
    assert_all_close(npuc.evaluate(model, [x]), [np.exp(-x) + x])


def test_long_unsorted_chain_that_decides_a_shape(npuc):
    length = 20_000
    nodes = [node("Neg", f"s{index}", f"s{index + 1}") for index in range(length)]
    nodes.append(node("Reshape", f"x s{length}", "y"))
    model = make_model(nodes[::-1], {"x": [6]}, {"y": [2, 3]}, {"s0": ints(2, 3)})
    assert re.findall(r"graph\.\w+", npuc.emit(model, "graph")) == ["graph.reshape"]


def scale_model():
    constants = {"w": random_array(70)}
    return with_input_for(make_model([node("Mul", "x w", "y")], {"x": [70]}, None, constants), "w")


def test_initializer_of_an_input_is_its_default(npuc):
    artifact = npuc.compile(scale_model())
    x, other = random_array(70, seed=1), random_array(70, seed=2)
    assert_all_close(npuc.run(artifact, [x]), [x * random_array(70)])
    assert_all_close(npuc.run(artifact, {"x": x, "w": other}), [x * other])


def test_initializer_of_an_input_is_a_constant_before_ir_version_4(npuc):
    model = scale_model()
    model.ir_version = 3
    artifact = npuc.compile(model)
    x = random_array(70, seed=1)
    assert_all_close(npuc.run(artifact, [x]), [x * random_array(70)])
    npuc.run_refuses(artifact, {"x": x, "w": x}, "'w'")


def test_default_that_decides_a_shape_is_no_input(npuc):
    nodes = [node("Add", "size size", "twice"), node("Reshape", "x size", "y")]
    model = make_model(nodes, {}, ["twice", "y"], {"size": ints(2, 3)})
    with_input_for(model, "size").graph.input.append(
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [6])
    )
    artifact = npuc.compile(model)
    x = random_array(6)
    assert_all_close(npuc.run(artifact, [x]), [ints(4, 6), x.reshape(2, 3)])
    npuc.run_refuses(artifact, {"x": x, "size": ints(3, 2)}, "'size'")


def test_default_bound_of_a_clip_stays_an_input(npuc):
    model = with_input_for(single_op("Clip", [3], constants=[None, np.float32(6)]), "c1")
    (y,) = npuc.evaluate(model, {"x0": floats(1, 3, 9), "c1": np.float32(2)})
    assert y.tolist() == [1, 2, 2]


def test_shape_arithmetic_is_evaluated_on_import(npuc):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape one", "channels"),
        node("Cast", "channels", "real", to=TensorProto.FLOAT),
        node("Sqrt", "real", "root"),
        node("Cast", "root", "groups", to=TensorProto.INT64),
        node("Div", "channels groups", "members"),
        node("Unsqueeze", "groups zeros", "first"),
        node("Unsqueeze", "members zeros", "second"),
        node("Slice", "shape zeros ones", "batch"),
        node("Neg", "ones", "rest"),
        node("Concat", "batch first second rest", "target", axis=0),
        node("Reshape", "x target", "grouped"),
        node("Slice", "grouped ones first ones", "part"),
        node("ConstantOfShape", "second", "no_pads", value=numpy_helper.from_array(ints(0))),
        node("Concat", "no_pads target", "signed_pads", axis=0),
        node("Abs", "signed_pads", "pads"),
        node("Pad", "part pads", "y"),
    ]
    constants = {"one": np.int64(1), "zeros": ints(0), "ones": ints(1)}
    model = make_model(nodes, {"x": ["n", 12, 5]}, constants=constants)
    text = npuc.emit(model, "graph", "--dim", "n=2")
    assert re.findall(r"graph\.(\w+)", text) == ["reshape", "slice", "pad"]
    npuc.check(model, [random_array(2, 12, 5)], "--dim", "n=2")


def test_input_shape_also_gives_symbolic_dimensions_their_values(npuc):
    model = make_model([node("MatMul", "a=b c", "y")], {"a=b": [None, "k"], "c": ["k", "n"]})
    inputs = [random_array(2, 3), random_array(3, 4)]
    npuc.check(model, inputs, "--input-shape", "a=b=2x3", "--dim=n=4")


def test_input_shape_for_an_input_without_a_rank(npuc):
    model = make_model([node("Add", "a b", "y")], {"a": None, "b": None})
    text = npuc.emit(model, "graph", "--input-shape", "a=2x3", "--input-shape", "b=scalar")
    assert "tensor<2x3xf32>, tensor<f32>" in text


@pytest.mark.parametrize("suffix", [".npy", ".pb"])
def test_const_flag(npuc, suffix):
    model = make_model([node("Reshape", "x size", "y")], {"size": ints(0, 0), "x": [6]})
    path = npuc.fresh_path("size=", suffix)
    if suffix == ".npy":
        np.save(path, ints(3, -1))
    else:
        onnx.save_tensor(numpy_helper.from_array(ints(3, -1)), path)
    x = random_array(6)
    assert_all_close(npuc.evaluate(model, [x], "--const", f"size={path}"), [x.reshape(3, 2)])


def test_const_flag_replaces_a_default(npuc):
    x, other = random_array(70, seed=1), random_array(70, seed=2)
    flag = f"--const=w={npuc.save_array(other)}"
    assert_all_close(npuc.evaluate(scale_model(), [x], flag), [x * other])


def test_output_flag(npuc):
    nodes = [node("Neg", "x", "a:0"), node("Abs", "a:0", "b"), node("Sqrt", "b", "y")]
    x = random_array(5)
    flags = ["--output", "b", "--output", "y", "--output", "a:0"]
    outputs = npuc.evaluate(make_model(nodes, {"x": x}), [x], *flags)
    assert_all_close(outputs, [np.sqrt(abs(x)), abs(x), -x])


@pytest.mark.parametrize("declared", [None, [], ["a", "b", "c"], [None, 3], [0, 3], [-1, "n"]])
def test_output_shapes_that_are_not_concrete_are_not_checked(npuc, declared):
    model = single_op("Relu", [2, 3])
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y0", TensorProto.FLOAT, declared))
    assert "-> (tensor<2x3xf32>" in npuc.emit(model, "graph")


@pytest.mark.parametrize(("declared", "text"), [(["n", 4], "[n,4]"), ([6], "[6]"), ([2, 3], None)])
def test_a_wrong_output_shape_is_a_warning(npuc, declared, text):
    model = make_model([node("Neg", "x", "y")], {"x": [2, 3]})
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, declared))
    path = npuc.save(model)
    assert npuc.call("npu-compile", path, "-o", "y.so").stderr == (
        f"npu-compile: warning: {path}: output 'y' is declared with the shape {text}, but the "
        "graph computes float32[2,3]; the declaration is ignored\n"
        if text
        else ""
    )
    x = random_array(2, 3)
    np.testing.assert_array_equal(npuc.run("y.so", [x])[0], -x)
