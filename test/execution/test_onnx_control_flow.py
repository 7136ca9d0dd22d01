"""Scan, Loop, and the functions that a model defines."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper

from harness import assert_all_close, random_array, reference
from onnx_models import make_model, node

KINDS = {"i": TensorProto.INT64, "c": TensorProto.BOOL}


def body(inputs, nodes, outputs):
    """A name that begins with i is an int64, one with c a bool, and any other a float."""

    def declare(names):
        return [
            helper.make_tensor_value_info(
                name, KINDS.get(name[0], TensorProto.FLOAT), [] if name[0] in KINDS else None
            )
            for name in names.split()
        ]

    return helper.make_graph(nodes, "body", declare(inputs), declare(outputs))


def model_of(nodes, inputs, constants=None, opset=19, functions=()):
    """Every output of the nodes is a float and an output of the model."""
    model = make_model([], inputs, [], constants, opset)
    model.graph.node.extend(nodes)
    names = [name for one in nodes for name in one.output if name]
    model.graph.output.extend(
        helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names
    )
    if functions:
        model.functions.extend(functions)
        model.opset_import.add(domain="local", version=1)
        model.ir_version = 10
    return model


STEP = [node("MatMul", "s w", "p"), node("Add", "p a", "q"), node("Tanh", "q", "next")]
WEIGHT = {"w": random_array(3, 3)}
KEEP_ON = node("Identity", "c_in", "c_out")


def test_scan_along_other_axes_and_backwards(npuc):
    step = body("s a b", [*STEP, node("Mul", "next b", "m"), node("Neg", "s", "n")], "next m n")
    scan = node(
        "Scan",
        "s0 xs ys",
        "last ms ns",
        body=step,
        num_scan_inputs=2,
        scan_input_axes=[1, -1],
        scan_input_directions=[0, 1],
        scan_output_axes=[-1, 1],
        scan_output_directions=[1, 0],
    )
    model = model_of([scan], {"s0": [2, 3], "xs": [2, 5, 3], "ys": [3, 5]}, WEIGHT)
    npuc.check(model)
    npuc.succeed("npu-check", npuc.save(model))


def test_scan_of_opset_8_with_lengths(npuc):
    step = body("s a", [*STEP, node("Neg", "next", "n")], "next n")
    scan = node("Scan", "lengths s0 xs", "last ns", body=step, num_scan_inputs=1, directions=[1])
    inputs = {"lengths": np.int64([4, 2]), "s0": random_array(2, 3), "xs": random_array(2, 4, 3)}
    npuc.check(model_of([scan], inputs, WEIGHT, opset=8), inputs)


def test_states_that_trade_places(npuc):
    steps = [node("Transpose", "s", "t"), node("Add", "u a", "v"), node("Neg", "a", "n")]
    scan = node(
        "Scan", "x y x xs", "p q r", body=body("s u w a", steps, "v t n"), num_scan_inputs=1
    )
    npuc.check(model_of([scan], {"x": [9, 9], "y": [9, 9], "xs": [3, 9, 9]}))


def test_loops(npuc):
    row = node("Gather", "xs i", "a")
    inner = body("i_2 c_2 u", [node("Identity", "c_2", "c_3"), node("Add", "u s", "v")], "c_3 v")
    bodies = {
        "rows": ([KEEP_ON, row, *STEP, node("Neg", "next", "n")], "c_out next n"),
        "growing": ([KEEP_ON, row, node("Concat", "s a", "next", axis=0)], "c_out next"),
        "counted": ([node("Less", "i two", "c_out"), row, *STEP], "c_out next a"),
        "nested": ([KEEP_ON, node("Loop", "two yes s", "next", body=inner)], "c_out next"),
    }
    nodes = []
    for name, (steps, results) in bodies.items():
        outputs = [f"{name}{k}" for k in range(len(results.split()) - 1)]
        nodes.append(node("Loop", "five yes s0", outputs, body=body("i c_in s", steps, results)))
    nodes.append(node("Loop", "five no s0", "never", body=body("i c_in s", *bodies["growing"])))
    until = body("i c_in s", *bodies["counted"])
    nodes.append(node("Loop", ["", "yes", "s0"], "until all", body=until))
    constants = {"five": np.int64(5), "two": np.int64(2), "yes": np.True_, "no": np.False_}
    model = model_of(nodes, {"s0": [3], "xs": [5, 3]}, WEIGHT | constants)
    npuc.check(model)
    assert npuc.emit(model, "graph").count("graph.scan") == 3


def test_a_loop_that_its_data_ends(npuc):
    steps = [node("Gather", "xs i", "a"), node("Add", "s a", "t"), node("Less", "t end", "c_out")]
    loop = node("Loop", "many go zero", "sum", body=body("i c_in s", steps, "c_out t"))
    inputs = {"xs": np.float32([1, 2, 4, 8]), "end": np.float32(5), "go": np.True_}
    model = model_of([loop], inputs, {"many": np.int64(5000), "zero": np.float32(0)})
    artifact = npuc.compile(model)
    assert npuc.run(artifact, inputs) == [7]
    assert npuc.run(artifact, inputs | {"go": np.False_}) == [0]
    npuc.run_refuses(artifact, inputs | {"end": np.float32(99)}, "index must be from -4 to 3")


@pytest.mark.parametrize(
    ("inputs", "steps", "results", "cause"),
    [
        ("n yes x", [KEEP_ON], "c_out s", "its trip count must be known at compile time"),
        ("many yes x", [node("Less", "s x", "c_out")], "c_out s s", "length of its scan outputs"),
        ("- yes x", [node("Less", "s x", "c_out")], "c_out s", "it has no trip count"),
        ("- yes x", [KEEP_ON], "c_out s", "has more than 1024 steps"),
        ("many - x", [KEEP_ON, node("Unique", "x", "t")], "c_out s t", "depends on data"),
        ("- - x", [KEEP_ON], "c_out s", "would never end"),
        ("many yes x", [KEEP_ON], "c_out", "must give a condition and 1 carried values"),
        ("many yes x", [], "s s", "its body's condition must be one bool"),
    ],
)
def test_loops_that_are_refused(npuc, inputs, steps, results, cause):
    names = [name.strip("-") for name in inputs.split()]
    loop = node("Loop", names, "y", body=body("i c_in s", steps, results))
    constants = {"many": np.int64(9), "yes": np.True_}
    npuc.compile_refuses(model_of([loop], {"x": [], "n": np.int64(1)}, constants), cause)


def function(name, inputs, nodes, outputs, opset=19, **options):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, opsets, **options
    )


def call(callee, inputs, outputs, **attributes):
    return node(callee, inputs, outputs, domain="local", **attributes)


def referring(one, name, target):
    one.attribute.append(AttributeProto(name=name, ref_attr_name=target, type=AttributeProto.FLOAT))
    return one


def test_functions(npuc):
    leaky = referring(node("LeakyRelu", "x", "y"), "alpha", "slope")
    inner = referring(call("Leaky", "t", "u"), "slope", "rate")
    functions = [
        function(
            "Leaky", "x", [leaky], "y", attribute_protos=[helper.make_attribute("slope", 0.5)]
        ),
        function("Leaky", "x", [node("Neg", "x", "y")], "y", overload="other"),
        function("Outer", "x low", [node("Clip", "x low", "t"), inner], "t u", attributes=["rate"]),
        function("Old", "x", [node("Softmax", "x", "y", axis=0)], "y", opset=11),
    ]
    nodes = [
        call("Leaky", "x", "t"),
        call("Leaky", "x", "u", overload="other"),
        call("Outer", "x", ["", "v"], rate=0.25),
        call("Outer", "x low", "clipped w"),
        call("Old", "x", "y"),
    ]
    model = model_of(nodes, {"x": [2, 3]}, {"low": np.float32(-1)}, functions=functions)
    x = np.float32([[-4, -0.5, 1], [2, -2, 0]])
    clipped, soft = np.maximum(x, -1), np.exp(x) / np.exp(x).sum()
    expected = [np.maximum(x, x / 2), -x, np.maximum(x, x / 4), clipped]
    expected += [np.maximum(clipped, clipped / 2), soft]
    assert_all_close(npuc.evaluate(model, [x]), expected)


def test_a_function_in_a_scan(npuc):
    cell = function("Cell", "s a w", STEP, "next")
    step = body("s a", [call("Cell", "s a w", "t")], "t")
    scan = node("Scan", "s0 xs", "last", body=step, num_scan_inputs=1)
    inputs = {"s0": random_array(3), "xs": random_array(4, 3)}
    model = model_of([scan], inputs, WEIGHT, functions=[cell])
    assert_all_close(npuc.evaluate(model, inputs), reference(model, inputs))


CHAIN = [function(f"F{k}", "x", [call(f"F{k + 1}", "x", "y")], "y") for k in range(70)]
DOUBLING = [
    function(f"F{k}", "x", [call(f"F{k + 1}", "x", "t"), call(f"F{k + 1}", "t", "y")], "y")
    for k in range(30)
] + [function("F30", "x", [], "x")]


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([CHAIN[0], function("F1", "x", [call("F0", "x", "y")], "y")], "cannot be recursive"),
        (CHAIN, "nested more than 64 deep"),
        (DOUBLING, "expand to more than 262144 nodes"),
        ([CHAIN[0], CHAIN[0]], "defines its function twice"),
        ([function("F0", "a", [node("Neg", "x", "y")], "y")], "reads 'x', which is not defined"),
        ([function("F0", "", [], "y")], "it has 1 inputs and 1 outputs, but its function has 0"),
        ([function("F0", "x", [node("Neg", "x x", "y", name="n")], "y")], "Neg node 'top/n'"),
    ],
)
def test_functions_that_are_refused(npuc, functions, cause):
    model = model_of([call("F0", "x", "y", name="top")], {"x": [2]}, functions=functions)
    npuc.compile_refuses(model, cause)
