"""An output whose name is a slip replaces nothing, in any program."""

import shutil

import numpy as np
import pytest

from harness import ROOT, assert_refused
from onnx_models import single_op

SAMPLES = ROOT / "test" / "compatibility" / "v1"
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
        ["npu-run", SAMPLES / "float.cpu.so", "--random-inputs", "--trace"],
        ["npu-sim", "disassemble", SAMPLES / "npu.stream", "-o"],
        ["npu-sim", "run", SAMPLES / "npu.stream", "-o"],
        ["npu-tune", SAMPLES / "float.te.mlir", "-o", "new.jsonl", "--trials=1", "--plot"],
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
    assert contents(npuc.folder) == before


def test_an_output_replaces_one_of_any_kind(npuc):
    model = npuc.save(single_op("Relu", [3]))
    for kind in "so", "graph", "llvm", "asm", "static", "loop", "so":
        npuc.succeed("npu-compile", model, "--emit", kind, "-o", "out")
    assert_refused(npuc.call("npu-run", "out", "--random-inputs", "--trace=out"), "the artifact")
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
