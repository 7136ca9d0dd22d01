"""npu-check against another implementation's outputs and inner tensors."""

import re

import numpy as np
import onnx
import onnx.parser
import pytest
from check_cases import STAGES, X, network, on_buffers

from harness import assert_refused, describe, reference
from onnx_models import make_model, node


def test_expected_files_that_differ_are_the_suspects(npuc):
    a = np.float32([1, -200, np.nan, np.inf, 0, 0, 0, 0])
    model = on_buffers("""loop.for %i < 8 {
      %a = loop.load %A[%i] : memref<8xf32>
      loop.store %a, %B[%i] : memref<8xf32> }""")
    command = ["npu-check", npuc.save(model), *npuc.input_flags([a])]

    def check(position, value, *flags):
        expected = a.copy()
        expected[position] = value
        return npuc.call(*command, *flags, "--expect", npuc.save_array(expected))

    assert check(0, 1.019).returncode == 0
    assert check(0, 1.5, "--tolerance", "0.01").returncode == 0
    assert check(0, 1.5, "--absolute-tolerance", "0.5").returncode == 0
    for position, value in ((0, 1.021), (2, 0), (3, -np.inf), (4, np.nan)):
        result = check(position, value)
        assert result.returncode == 1
        assert f"1 of 8 elements differ, the first at [{position}]" in result.stdout
        assert "the interpreter agrees with the compiled program" in result.stdout
        assert "rounding" not in result.stdout


def test_seeded_inputs_are_the_first_suspect(npuc):
    model = npuc.save(make_model([node("Sub", "a b", "y")], {"a": X, "b": X}))
    given = ["--input", npuc.save_array(X)]
    result = npuc.call("npu-check", model, *given, "--expect", npuc.save_array(X))
    assert result.returncode == 1 and result.stdout.startswith("seeded, for lack of --input: 'b'\n")
    assert "the suspects are:\n  the seeded values of 'b'" in result.stdout
    np.savez(npuc.folder / "y.npz", y=X)
    for flags, names in ([], "'a', 'b'"), (given, "'b'"):
        result = npuc.call("npu-check", model, *flags, "--expect-tensors=y.npz")
        assert_refused(result, f"missing input {names}, and")
        assert not result.stdout


@pytest.mark.parametrize(("output", "step"), [("q", 1), ("y", 0.25)])
def test_the_steps_of_a_quantised_model_are_counted(npuc, output, step):
    nodes = [node("QuantizeLinear", "x scale zero", "q")]
    nodes += [node("DequantizeLinear", "q scale zero", "y")] * (output == "y")
    constants = {"scale": np.float32(0.25), "zero": np.int8(0)}
    model = make_model(nodes, {"x": X}, [output], constants)
    (answer,) = reference(model, [X])
    command = ["npu-check", npuc.save(model), *npuc.input_flags([X])]
    near, far = (npuc.save_array(answer + steps * step) for steps in (2, 40))
    report = npuc.call(*command, "--expect", near).stdout
    assert "the suspects are:\n  rounding" in report and f"2 steps of {step} away" in report
    npuc.succeed(*command, "--expect", near, *re.search(r"(--\S+ \S+) allows", report)[1].split())
    report = npuc.call(*command, "--expect", far).stdout
    assert "hardly rounding" in report and "40 steps" in report and "-tolerance" not in report
    assert npuc.call(*command, "--expect", near, "--step-tolerance=1").returncode == 1


def save_tensors(npuc, model, inputs, without=()):
    """What ONNX Runtime computes for each node."""
    names = [name for each in model.graph.node for name in each.output if name not in without]
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    path = npuc.fresh_path("tensors", ".npz")
    np.savez(path, **inputs, **dict(zip(names, reference(exposed, inputs), strict=True)))
    return f"--expect-tensors={path}"


def quantised_layers(last_scale=0.02):
    """A step of "a" makes two of "b"."""
    nodes = [
        node("QuantizeLinear", "x half zero", "a"),
        node("DequantizeLinear", "a half zero", "real"),
        node("Mul", "real factor", "product"),
        node("Relu", "product", "rectified"),
        node("QuantizeLinear", "rectified fine zero", "b"),
        node("DequantizeLinear", "b last zero", "c"),
        node("Transpose", "c", "y"),
    ]
    constants = {"half": 0.5, "factor": 0.08, "fine": 0.02, "last": last_scale}
    constants = {name: np.float32(value) for name, value in constants.items()}
    return make_model(nodes, {"x": [4]}, constants=constants | {"zero": np.int8(0)})


def test_each_tensor_is_allowed_its_own_steps(npuc):
    x = np.float32([1.25, 4, -3, 25])
    theirs = save_tensors(npuc, quantised_layers(), {"x": x})
    command = ["npu-check", npuc.save(quantised_layers()), *npuc.input_flags([x])]
    # Another implementation rounds the half up.
    tensors = dict(np.load(save_tensors(npuc, quantised_layers(), {"x": x + 0.01}).split("=")[1]))
    np.savez(npuc.folder / "up.npz", **(tensors | {"x": x}))
    report = npuc.call(*command, "--expect-tensors=up.npz").stdout
    assert "7 of 7 tensors differ" in report and "--step-tolerance 2 allows that\n" in report
    npuc.succeed(*command, "--expect-tensors=up.npz", "--step-tolerance=2")
    report = npuc.call(*command, "--expect-tensors=up.npz", "--step-tolerance=1").stdout
    assert "in its output 'product'" in report and "5 of 7 tensors differ" in report
    # No rounding explains a wrong scale, by however few steps it shows.
    for scale, steps in (0.03, "33.3"), (0.0205, "2.4"):
        wrong = npuc.save(quantised_layers(scale))
        result = npuc.call("npu-check", wrong, theirs, "--step-tolerance=1")
        assert result.returncode == 1 and f"up to {steps} steps of {scale} away" in result.stdout
        assert "rounding" not in result.stdout and "-tolerance" not in result.stdout


def test_what_is_not_quantised_has_no_steps(npuc):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "real"),
        node("ArgMax", "q", "position"),
        node("Exp", "real", "power"),
        node("DequantizeLinear", "w scale zero", "weight"),
    ]
    x = np.float32([1, 2, 0])
    constants = {"scale": np.float32(1), "zero": np.int8(0), "w": np.int8([3])}
    expected = {"q": np.int8(x), "real": x, "position": np.int64([1]), "power": np.exp(x)}
    expected["weight"] = np.float32([3])
    model = make_model(nodes, {"x": x}, list(expected), constants)
    np.savez(npuc.folder / "off.npz", x=x, **{name: array + 1 for name, array in expected.items()})
    flags = ["--input=off.npz", "--expect=off.npz", "--step-tolerance=5"]
    report = npuc.call("npu-check", npuc.save(model), *flags).stdout
    stepless = ["position", "power", "weight"]
    assert re.findall(r"'(\w+)' differs from the expected", report) == stepless
    assert re.findall(r"'(\w+)' has no steps", report) == stepless and "allows" not in report


def test_a_float16_is_allowed_its_smallest_scale(npuc):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q", axis=0),
        node("DequantizeLinear", "q scale zero", "y", axis=0),
    ]
    x = np.float16([1, 2])
    constants = {"scale": np.float16([0.5, 0.25]), "zero": np.int8([0, 0])}
    model = npuc.save(make_model(nodes, {"x": x}, constants=constants))
    flags = [*npuc.input_flags([x]), "--expect", npuc.save_array(x + np.float16([0, 0.5]))]
    assert "2 steps of 0.25 away" in npuc.call("npu-check", model, *flags).stdout


def test_the_first_node_that_differs_from_an_archive_is_named(npuc):
    theirs, ours = network(), network()
    ours.graph.node[4].op_type = "Add"
    ours.graph.node.reverse()
    whole = save_tensors(npuc, theirs, {"x": X})
    assert "\n0 of 6 tensors differ" in npuc.succeed("npu-check", npuc.save(theirs), whole)

    def report(*flags):
        result = npuc.call("npu-check", npuc.save(ours), *flags)
        assert (result.returncode, result.stderr) == (1, ""), describe(result)
        return result.stdout

    named = "first node that differs: 'difference' (Add), in its output 'difference'\n"
    assert re.search(rf"interpreter.*\n{re.escape(named)}  .*\n2 of 6 tensors", report(whole))
    partial = report(save_tensors(npuc, theirs, {"x": X}, without=["difference"]))
    assert "differs: 'y' (Conv)" in partial and "lacks its input 'difference'" in partial
    other_input = report(whole, *npuc.input_flags([-X]))
    assert "input 'x' differs from the archive's" in other_input and "node" not in other_input


def test_an_archive_may_hold_sizes_that_depend_on_data(npuc):
    nodes = [
        node("Dropout", "x", "kept mask"),
        node("NonZero", "kept", "places"),
        node("Shape", "places", "sizes"),
        node("Gather", "sizes one", "y"),
    ]
    model = make_model(nodes, {"x": ["n"]}, constants={"one": np.int64([1])})
    command = ["npu-check", npuc.save(model), "--dim=n=2,4"]
    x = np.float32([0, 3, 0, 4])
    report = npuc.succeed(*command, save_tensors(npuc, model, {"x": x}))
    assert "entry point 'main_n_4'" in report and "0 of 4 tensors" in report
    np.savez(npuc.folder / "other.npz", x=x, kept=x.astype(float), places=[1, 3], stranger=x)
    result = npuc.call(*command, "--expect-tensors=other.npz")
    assert_refused(result, "1 of the 4 arrays", "'stranger'")
    assert "'places'\n  it is int64[1,2] instead of int64[2]\n1 of 2 tensors" in result.stdout


def test_an_archive_that_cannot_serve_is_refused(npuc):
    model = npuc.save(network())
    np.savez(npuc.folder / "unnamed.npz", X)
    for flags, words in (
        ([model, "--expect-tensors=unnamed.npz"], "no array has the name of a node's output"),
        ([model, "--expect-tensors", npuc.save_array(X)], "no .npz archive"),
        ([npuc.save(STAGES), "--expect-tensors=unnamed.npz"], "applies to ONNX models"),
        (["-", "--expect-tensors=unnamed.npz"], "not a pipe"),
    ):
        assert_refused(npuc.call("npu-check", *flags, input=STAGES), "--expect-tensors", words)


def test_a_model_after_the_expected_files_is_explained(npuc):
    result = npuc.call("npu-check", "--expect", "y.npy", "m.onnx")
    words = "--expect took every argument up to 'm.onnx'; put MODEL before --expect"
    assert_refused(result, words, status=2)
