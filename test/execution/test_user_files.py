"""Text as editors save it, files under awkward paths, and files that are given by mistake."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import shlex
import shutil
import tarfile

import numpy as np
import onnx
import pytest
from test_npu_run_files import SAMPLE, X, npy, write
from test_numpy_archives import npz, zipped

from harness import BIN_DIR, ROOT, assert_refused
from onnx_models import make_model, node, single_op

STORED = ROOT / "test/compatibility/v1"
TEMPLATE = STORED / "template.mlir"
EMIT = ["--emit=loop", "-o-", "--target=x86-64-v2"]

SAVED_AS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "carriage returns": lambda text: text.replace("\n", "\r").encode(),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
READERS = {
    "npu-opt": (TEMPLATE, ["npu-opt"]),
    "model": (TEMPLATE, ["npu-compile", *EMIT]),
    "intrinsics": (
        ROOT / "examples/microkernel/gemm.mlir",
        ["npu-compile", TEMPLATE, *EMIT, "--intrinsics"],
    ),
    "target": (STORED / "npu.json", ["npu-compile", "--print-target", "--target"]),
    "stream": (STORED / "npu.stream.txt", ["npu-sim", "disassemble"]),
    "tuning": (STORED / "tuning.jsonl", ["npu-compile", TEMPLATE, *EMIT, "--tuning"]),
}


def without_positions(text):
    """MLIR does not count the lines that end in a carriage return alone."""
    return re.sub(r'":\d+:\d+', "", text)


@pytest.mark.parametrize("reader", READERS)
def test_text_is_read_however_it_was_saved(npuc, reader):
    source, command = READERS[reader]
    text = source.read_text().replace('"name": "npu"', '"name": "né 😀"')
    expected = npuc.succeed(*command, write(npuc, "file", text.encode()))
    for saver, save in SAVED_AS.items():
        result = npuc.call(*command, write(npuc, "file", save(text)))
        if reader == "tuning" and saver in ("powershell", "big-endian"):
            # The tuner appends UTF-8 to it.
            assert_refused(result, "UTF-16", "save it as UTF-8")
        else:
            assert (result.returncode, result.stderr) == (0, ""), saver
            assert without_positions(result.stdout) == without_positions(expected), saver


AWKWARD = '-é ü\'s "100%" $HOME `x`; @a=b,c:{d}\\'


def test_awkward_paths_work_everywhere(npuc, monkeypatch):
    """Each file's name starts as its folder's does, which is the working and the temporary one."""
    npuc.folder /= AWKWARD
    npuc.folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(npuc.folder))
    model = make_model([node("Add", "x w", "y")], {"x": [2, 3]}, constants={"w": X})
    external = {"save_as_external_data": True, "size_threshold": 0, "location": f"{AWKWARD}.data"}
    onnx.save(model, npuc.folder / f"{AWKWARD}.onnx", **external)
    write(npuc, f"{AWKWARD}.npz", npz(x=X, y=2 * X))
    write(npuc, f"{AWKWARD}.json", b'{"extends": "x86-64-v2"}')
    server = shutil.copy(BIN_DIR / "npu-rpc", npuc.folder / f"{AWKWARD}.rpc")

    def files(**suffixes):
        return [w for f, s in suffixes.items() for w in (f"--{f.replace('_', '-')}", AWKWARD + s)]

    flags = [*files(target=".json", report=".html"), "-o", npuc.folder / f"{AWKWARD}.so"]
    npuc.succeed("npu-compile", *flags, "--", f"{AWKWARD}.onnx")
    flags = files(input=".npz", output_dir=".out", trace=".trace")
    flags += ["--remote", f"exec:{shlex.quote(str(server))} --stdio --cache-size 0"]
    npuc.succeed("npu-run", *flags, f"./{AWKWARD}.so")
    np.testing.assert_array_equal(np.load(npuc.folder / f"{AWKWARD}.out/output_0.npy"), 2 * X)
    assert json.loads((npuc.folder / f"{AWKWARD}.trace").read_text())["traceEvents"]
    flags = files(input=".npz", expect=".npz")
    assert "agrees" in npuc.succeed("npu-check", f"./{AWKWARD}.onnx", *flags)

    assert_refused(npuc.call("npu-run", f"{AWKWARD}.so"), f"'./{AWKWARD}.so'", status=2)
    advice = assert_refused(npuc.call("npu-opt", "--", f"{AWKWARD}.onnx"))
    npuc.succeed(*shlex.split(advice.split("with: ")[1]))


def tarred():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return stream.getvalue()


ONNX = single_op("Relu", [2]).SerializeToString()
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
PAGE = b'\xef\xbb\xbf\r\n<!-- a page -->\n<HTML lang="en">'
CHECKPOINT = zipped(0, **{"model/data.pkl": pickle.dumps({}), "model/version": "3"})

# The contents, what they are called, and the way out where they are given as a model.
MISTAKES = [
    (POINTER, "a Git LFS pointer", "git lfs pull"),
    (PAGE, "an HTML page", "raw file"),
    (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied', "error message", "download"),
    (b"Entry not found", "text that starts with 'Entry not found'", "download"),
    (bytes(2000), "zeros", "unfinished download"),
    (CHECKPOINT, "a PyTorch checkpoint", "torch.onnx.export"),
    (CHECKPOINT[:70], "a PyTorch checkpoint", "torch.onnx.export"),
    (pickle.dumps({"weight": [1.0]}, protocol=2), "PyTorch checkpoint", "torch.onnx.export"),
    (b'\x08\x01\0\0\0\0\0\0{"w":{"dtype":"F32"}}', "safetensors", "no graph"),
    (b"GGUF\3\0\0\0", "GGUF", "no graph"),
    (b"\x1c\0\0\0TFL3\x14\0", "TensorFlow Lite", "tf2onnx"),
    (b"\x08\x01\x12\x05\x0a\x03abc", "a TensorFlow model", "tf2onnx"),
    (b"\n\x20\n\x01x\x12\x0bPlaceholder*\x0b\n\x05dtype", "a TensorFlow model", "tf2onnx"),
    (b"\x89HDF\r\n\x1a\n\0\0", "HDF5", "tf2onnx"),
    (zipped(0, **{"metadata.json": '{"keras_version": "3"}'}), "a Keras model", "model.export"),
    (b"\x14\0\0\0ORTM\0\0", "ONNX Runtime's own", ".onnx"),
    (zipped(**{"model.onnx": ONNX}), "a zip archive", "unpack"),
    (gzip.compress(ONNX), "gzip", "unpack"),
    (lzma.compress(ONNX), "xz", "unpack"),
    (bz2.compress(ONNX), "bzip2", "unpack"),
    (tarred(), "a tar archive", "unpack"),
    (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a PNG image", "ONNX"),
    (b'{\n  "architectures": ["Bert"]}', "a JSON file", "ONNX"),
    (b"NPUCSTRM\1\0\0\0", "a command stream", "npu-sim"),
    (b"", "empty", "empty"),
]


@pytest.mark.parametrize(("contents", "kind", "remedy"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_wrong_file_is_named(npuc, contents, kind, remedy):
    name = write(npuc, "wrong.onnx", contents)
    npuc.compile_refuses(npuc.folder / name, name, kind, remedy)
    assert_refused(npuc.call("npu-run", name), name, kind)
    npuc.run_refuses(SAMPLE, [], name, kind, flags=["--input", name])


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_of_text_names_a_wrong_file(npuc, reader):
    for contents, kind in (POINTER, "git lfs pull"), (PAGE, "HTML"), (CHECKPOINT, "PyTorch"):
        assert_refused(npuc.call(*READERS[reader][1], write(npuc, "wrong", contents)), kind)


def test_our_own_files_in_the_wrong_place(npuc):
    model, tensor = write(npuc, "m", ONNX), onnx.numpy_helper.from_array(X).SerializeToString()
    for contents, kind in (npy(X), "NumPy array"), (npz(X), ".npz"), (tensor, "an ONNX tensor"):
        npuc.compile_refuses(npuc.folder / write(npuc, "t", contents), kind, "give it to --input")
    npuc.compile_refuses(STORED / "float.cpu.so", "this is an artifact", "npu-run runs")
    npuc.compile_refuses(STORED / "tuning.jsonl", "a tuning database", "--tuning")
    for source in model, TEMPLATE, STORED / "float.te.mlir", STORED / "float.te.mlirbc":
        assert_refused(npuc.call("npu-run", source), "not an artifact; compile it first")
    npuc.run_refuses(SAMPLE, [], "an ONNX model, not a tensor", flags=["--input", model])
    assert_refused(npuc.call("npu-sim", "run", STORED / "int8.npu.so"), "--dump-streams")
