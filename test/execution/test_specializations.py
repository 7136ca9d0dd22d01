"""--dim with several values."""

import json

import numpy as np

from harness import ROOT, assert_all_close, assert_close, random_array, reference
from onnx_models import make_model, node
from quantized_models import Style, build

WIDTH = 384


def entries(npuc, artifact):
    signature = json.loads(npuc.succeed("npu-run", artifact, "--signature", "--json"))
    return [entry["name"] for entry in signature["entries"]]


def test_entry_points_share_weights_and_kernels(npuc):
    nodes = [
        node("Transpose", "w", "folded"),
        node("MatMul", "x folded", "product"),
        node("Add", "product b", "y"),
        node("Sigmoid", "fixed", "z"),
    ]
    weight = random_array(WIDTH, WIDTH)
    inputs = {"x": ["batch", "seq", WIDTH], "fixed": [7]}
    model = make_model(nodes, inputs, ["y", "z"], {"w": weight, "b": random_array(WIDTH)})
    flags = ["--dim", "batch=1,2", "--dim", "seq=1,9"]
    artifact = npuc.compile(model, *flags)
    assert entries(npuc, artifact) == [f"main_batch_{b}_seq_{s}" for b in (1, 2) for s in (1, 9)]
    assert artifact.stat().st_size < 1.5 * weight.nbytes
    assert npuc.emit(model, "te", *flags).count("func.func private @sigmoid") == 1
    for shape in [(1, 1), (2, 1), (2, 9)]:
        inputs = [random_array(*shape, WIDTH), random_array(7)]
        assert_all_close(npuc.run(artifact, inputs), reference(model, inputs))
    inputs = [random_array(1, 5, WIDTH), random_array(7)]
    npuc.run_refuses(artifact, inputs, "fit no entry point", "[1,9,384]", "[2,1,384]")


def test_weights_that_differ_in_one_element_stay_apart(npuc):
    first = random_array(4099)
    second = first.copy()
    second[100] += 1
    nodes = [node("Add", "x a", "y"), node("Add", "x b", "z")]
    model = make_model(nodes, {"x": [4099]}, ["y", "z"], {"a": first, "b": second})
    npuc.check(model, tolerance=0)


def test_text_keeps_its_script_for_each_size(npuc):
    folder = ROOT / "examples" / "tutorial"
    text = (folder / "matmul.mlir").read_text() + (folder / "2-reorder.mlir").read_text()
    assert npuc.emit(text, "te", "--dim", "n=3,8").count("schedule.script @main_n_") == 2
    artifact = npuc.compile(text, "--dim", "n=3,8")
    for n in (3, 8):
        a, b = random_array(n, n), random_array(n, n, seed=1)
        assert_close(npuc.run(artifact, [a, b])[0], a @ b)


def test_an_npu_runs_each_batch_size(npuc):
    model, [x] = build("conv_strided", Style(signed=True))
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    flags = ["--target", "npu", "--no-fallback", "--report", npuc.fresh_path("report", ".json")]
    artifact = npuc.compile(model, "--dim", "batch=1,2", *flags)
    on_host = npuc.compile(model, "--dim", "batch=1,2")
    for batch in [x[:1], np.concatenate([x[:1], ~x[:1]])]:
        assert_all_close(npuc.run(artifact, [batch]), npuc.run(on_host, [batch]))


def test_refusals(npuc):
    model = make_model([node("Add", "x y", "z")], {"x": ["a"], "y": ["b"]})
    npuc.compile_refuses(model, "with a=3: ", flags=["--dim", "a=2,3", "--dim", "b=2"])
    nine = ",".join(map(str, range(9)))
    flags = ["--dim", f"a={nine}", "--dim", f"b={nine}"]
    npuc.compile_refuses(model, "more than 64 combinations", flags=flags)
