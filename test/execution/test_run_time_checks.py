"""An index out of range is an error that names its node."""

import numpy as np
from onnx import helper

from harness import assert_all_close, assert_refused, random_array, reference
from onnx_models import make_model, node, value_info


def two_lookups():
    nodes = [
        node("Gather", "table ids", "rows", name="embed"),
        node("Gather", "rows column", "y", name="pick", axis=-1),
    ]
    inputs = {"ids": np.zeros((3, 37), np.int64), "column": np.int32(0)}
    return make_model(nodes, inputs, constants={"table": random_array(5, 4)})


def ids_with(value):
    ids = np.arange(111).reshape(3, 37) % 10 - 5
    ids[2, 36] = value
    return ids


def test_gather_names_the_node_and_the_index(npuc):
    model = two_lookups()
    artifact = npuc.compile(model)
    inputs = [ids_with(4), np.int32(-4)]
    assert_all_close(npuc.run(artifact, inputs), reference(model, inputs))
    for value in [5, -6, 2**63 - 1, -(2**63)]:
        message = f"node 'embed': its index must be from -5 to 4, but is {value}\n"
        npuc.run_refuses(artifact, [ids_with(value), np.int32(9)], message)
    npuc.run_refuses(artifact, [ids_with(0), np.int32(4)], "node 'pick'", "but is 4\n")


def test_npu_check_sees_only_the_outputs(npuc):
    path = npuc.save(two_lookups())
    assert npuc.succeed("npu-check", path).count("agrees") == 1
    flags = npuc.input_flags([ids_with(7), np.int32(0)])
    assert_refused(npuc.call("npu-check", path, *flags), "node 'embed'", "but is 7")


def test_computed_constants_are_checked_by_the_compiler(npuc):
    def model(half):
        nodes = [node("Add", "half half", "i"), node("Gather", "x i", "y", name="pick")]
        return make_model(nodes, {"x": [5]}, constants={"half": np.int64([0, half])})

    assert "npuc.check" not in npuc.emit(model(2), "te")
    npuc.compile_refuses(model(3), "node 'pick'", "but is 6")


CHECKED = """
func.func @main(%x: tensor<3xui8>)
    -> (tensor<ui64> {npuc.check = "x must be positive"}, tensor<3xui8>) {
  %status = graph.check %x {min = 1, max = 255} : tensor<3xui8>
  return %status, %x : tensor<ui64>, tensor<3xui8>
}"""


def test_a_check_in_text_reports_a_zero(npuc):
    artifact = npuc.compile(CHECKED)
    assert_all_close(npuc.run(artifact, [np.uint8([1, 255, 3])]), [np.uint8([1, 255, 3])])
    npuc.run_refuses(artifact, [np.uint8([1, 0, 3])], "x must be positive, but is 0\n")
    npuc.compile_refuses(CHECKED.replace('"x must be positive"', "1"), "must be a string")


def test_only_the_branch_and_the_steps_that_run_are_checked(npuc):
    def graph(nodes, inputs):
        outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
        return helper.make_graph(nodes, "body", inputs, outputs)

    branches = {
        "then_branch": graph([node("Gather", "x i", "a", name="taken")], []),
        "else_branch": graph([node("Gather", "x far", "b", name="other")], []),
    }
    body = graph([node("Gather", "x at", "c", name="step")], [value_info("at", np.int64(0))])
    nodes = [
        node("If", "go", "y", **branches),
        node("Scan", "ats", "z", body=body, num_scan_inputs=1),
    ]
    good = {"x": random_array(3), "go": np.True_, "i": np.int64(2), "ats": np.int64([0, 1, 2])}
    model = make_model(nodes, good, ["y", "z"], {"far": np.int64(9)})
    artifact = npuc.compile(model)
    assert_all_close(npuc.run(artifact, good), reference(model, good))
    npuc.run_refuses(artifact, good | {"go": np.False_, "i": np.int64(7)}, "other", "but is 9")
    npuc.run_refuses(artifact, good | {"ats": np.int64([0, 5, 2])}, "step", "but is 5")
