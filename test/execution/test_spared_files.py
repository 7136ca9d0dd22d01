"""An output whose name is a slip replaces nothing, in any program."""

import shutil

import numpy as np
import pytest

from harness import ROOT, assert_refused
from onnx_models import single_op

SAMPLES = ROOT / "test" / "compatibility" / "v1"
TRACE = ["npu-run", SAMPLES / "float.cpu.so", "--random-inputs", "--trace"]
PLOT = ["npu-tune", SAMPLES / "template.mlir", "-o", "new.jsonl", "--trials=1", "--plot"]
KINDS = {
    "float.onnx": "an ONNX model",
    "float.inputs.npz": "a NumPy .npz archive",
    "tuning.jsonl": "a tuning database",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        ["npu-compile", SAMPLES / "float.te.mlir", "-o"],
        ["npu-compile", SAMPLES / "float.te.mlir", "--emit=c", "-o"],
        ["npu-opt", SAMPLES / "float.te.mlir", "-o"],
        TRACE,
        ["npu-sim", "disassemble", SAMPLES / "npu.stream", "-o"],
        ["npu-sim", "run", SAMPLES / "npu.stream", "-o"],
        PLOT,
    ],
)
def test_models_tensors_and_databases_stay(npuc, command):
    for name in KINDS:
        shutil.copy(SAMPLES / name, npuc.folder)
    shutil.copy(SAMPLES / "float.onnx", npuc.folder / "nameless")
    (npuc.folder / "cut.onnx").write_bytes(b"\0\1")
    (npuc.folder / "link").symlink_to("cut.onnx")
    before = contents(npuc.folder)
    for name, kind in (KINDS | dict.fromkeys(["nameless", "link"], "an ONNX model")).items():
        assert_refused(npuc.call(*command, name), f"it would replace {kind}")
    assert contents(npuc.folder) == before


def test_source_stays(npuc):
    model = npuc.save(single_op("Relu", [3]))
    (npuc.folder / "app.c").write_text("int mine;\n", encoding="utf-8")
    (npuc.folder / "mine.mlir").write_text("module {}\n", encoding="utf-8")
    before = contents(npuc.folder)
    for path, kinds in ("app.c", "c static so loop asm"), ("mine.mlir", "c static so"):
        for kind in kinds.split():
            assert_refused(npuc.call("npu-compile", model, "--emit", kind, "-o", path), "your own")
        assert_refused(npuc.call("npu-sim", "run", SAMPLES / "npu.stream", "-o", path), "your own")
    assert_refused(npuc.call("npu-opt", "mine.mlir", "-o", "app.c"), "your own")
    assert contents(npuc.folder) == before


def test_npu_opt_spares_compiled_code(npuc):
    shutil.copy(SAMPLES / "float.cpu.so", npuc.folder / "plugin.so")
    assert_refused(npuc.call("npu-opt", SAMPLES / "float.te.mlir", "-o", "plugin.so"), "a plugin")


@pytest.mark.parametrize(("command", "what"), [(TRACE, "trace"), (PLOT, "plot")])
def test_a_trace_and_a_plot_replace_only_their_like(npuc, command, what):
    for name in "cpu.json", "float.cpu.so", "float.te.mlir", "npu.before":
        shutil.copy(SAMPLES / name, npuc.folder)
        assert_refused(npuc.call(*command, name), f"a file that is no {what}")
        assert (npuc.folder / name).read_bytes() == (SAMPLES / name).read_bytes()
    for _ in range(2):
        npuc.succeed(*command, "out")


def test_no_output_mixes_with_the_results(npuc):
    database, reproducer = [*PLOT[:2], "--trials=1", "-o"], ["npu-check", PLOT[1], "--reproducer"]
    for command in TRACE, PLOT, [*TRACE[:-1], "--output-dir"], database, reproducer:
        for name in "-", "/dev/stdout":
            assert_refused(npuc.call(*command, name), "standard output", status=2)
    result = npuc.call("npu-sim", "run", SAMPLES / "npu.stream", "-o", "/dev/stdout")
    assert_refused(result, "must name a file", status=2)
    assert "not to -o" in npuc.call("npu-compile", "--print-target", "-o", "t.json").stderr
    assert not contents(npuc.folder)


def test_an_output_replaces_one_of_any_kind(npuc):
    model = npuc.save(single_op("Relu", [3]))
    for kind in "so", "graph", "llvm", "asm", "static", "loop", "so":
        npuc.succeed("npu-compile", model, "--emit", kind, "-o", "out")
    npuc.succeed("npu-run", "out", "--random-inputs")


def test_an_image_replaces_one_that_looks_like_a_tensor(npuc):
    command = ["npu-sim", "run", SAMPLES / "npu.stream", "-o", "after"]
    npuc.succeed(*command)
    image = npuc.folder / "after"
    right = image.read_bytes()
    image.write_bytes(b"\x93NUMPY" + right[6:])
    npuc.succeed(*command)
    assert image.read_bytes() == right


def test_outputs_of_another_run_stay_and_get_a_warning(npuc):
    command = ["npu-run", npuc.compile(single_op("Relu", [3])), "--random-inputs", "--output-dir=."]
    assert not npuc.call(*command).stderr
    np.save(npuc.folder / "output_1.npy", np.ones(2))
    assert "'./output_1.npy' and any later output are not from" in npuc.call(*command).stderr
    assert np.load(npuc.folder / "output_1.npy").tolist() == [1, 1]
