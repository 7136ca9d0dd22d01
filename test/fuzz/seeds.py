"""Usage: seeds.py TARGET FOLDER

Writes the inputs that a fuzz target starts from. The programs are those in $NPUC_BIN_DIR.
"""

import io
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "test/execution"), str(ROOT / "scripts")]

from harness import BIN_DIR  # noqa: E402

LARGEST = 6000


def output_of(program, *arguments, given=b""):
    """Empty when the program refuses."""
    command = [BIN_DIR / program, *arguments]
    result = subprocess.run(command, input=given, capture_output=True, check=False)
    return b"" if result.returncode else result.stdout


def tensor_seeds():
    arrays = [
        np.arange(6, dtype=dtype).reshape(shape, order=order)
        for dtype in ("<f4", ">f8", "i1", ">u2", "<i8", "<f2")
        for shape, order in (((6,), "C"), ((1, 2, 3), "F"))
    ]
    arrays += [np.array(True), np.zeros((0, 3), np.float32)]
    for number, array in enumerate(arrays):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
        yield file.getvalue()
        if array.dtype.isnative:
            tensor = numpy_helper.from_array(array, "x")
            yield tensor.SerializeToString()
            listed = onnx.helper.make_tensor("x", tensor.data_type, array.shape, array.flatten())
            yield listed.SerializeToString()
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, x=arrays[0], y=arrays[3])
        yield file.getvalue()


def rpc_seeds():
    def words(*items):
        """Numbers, and strings after their lengths."""
        return b"".join(
            struct.pack("<Q", len(x)) + x if isinstance(x, bytes) else struct.pack("<Q", x)
            for x in items
        )

    yield b"\1" + words(b"0.1.0", b"x86_64", b"processor", b"avx2", 2, 0)
    options = words(1, 1, b"gpu", *[0] * 18)
    blobs = words(1, 1) + bytes(32) + words(100)
    yield b"\2" + options + blobs + words(1, 0, b"main", 1, 1, 0, 0, 1)
    yield b"\3" + words(1, 0, 0)
    yield b"\7" + words(b"stream_0.bin")
    yield b"\x09" + words(1, b"cause")
    head = words(1, 1, 0, 0, 0, 1, 0, *[0] * 8, 1, 1, 5)
    yield b"\0" + head + words(0, 0, 0, 1, *[0] * 6, 1, b"gpu", 1, 0, 0)
    yield b"\0" + head + words(1, 1, *[0] * 45, 1, *[0] * 45, 1, *[0] * 51, 1, *[0] * 7)


def machine_seeds():
    for path in (ROOT / "targets").glob("*.json"):
        yield path.read_bytes()
        yield output_of("npu-compile", "--print-target", "--target", path.stem)


def tuning_seeds():
    for path in (ROOT / "test").rglob("*.jsonl"):
        yield path.read_bytes()
        yield from path.read_bytes().splitlines(keepends=True)


def stream_seeds():
    import npu_programs

    texts = [text for text in vars(npu_programs).values() if "npu.layer" in str(text)[:LARGEST]]
    texts += [path.read_text() for path in (ROOT / "examples/npu").glob("*.mlir")]
    texts.append((ROOT / "examples/frontend/int8_conv.mlir").read_text())
    for text in texts:
        for target in ("npu", "vta"):
            with tempfile.TemporaryDirectory() as folder:
                artifact = f"{folder}/model.so"
                source = str(text).encode()
                output_of("npu-compile", "-", "--target", target, "-o", artifact, given=source)
                output_of("npu-run", artifact, "--random-inputs", "--dump-streams", folder)
                for path in Path(folder).glob("*.bin"):
                    yield path.read_bytes()
                    yield output_of("npu-sim", "disassemble", path)
    for page in (ROOT / "docs/npu").glob("*.md"):
        yield from re.findall(rb"```text\n(.*?)```", page.read_bytes(), re.DOTALL)


def onnx_seeds():
    """ONNX's node tests, with their integer inputs fixed, since many of those decide a shape."""
    import onnx_suite

    for case in onnx_suite.load_cases():
        model = onnx.load_from_string(case.model)
        for value, array in list(zip(model.graph.input, case.inputs, strict=False))[1:]:
            if array.size <= 8:
                model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        yield model.SerializeToString()


def passes_of(text):
    """The passes of a lit test's first command, as a pipeline."""
    command = " ".join(re.findall(r"// RUN:(.*)", text)).split("FileCheck")[0]
    flags = re.findall(
        r"--((?:graph|te|loop|npuc?|gpu|convert|lower)-[\w-]+)(?:=(\w+=[\w-]+))?", command
    )
    return ",".join(f"{name}{{{options}}}" if options else name for name, options in flags)


def split_module(text):
    """A module of several functions gives one for each too, with all that is no function."""
    functions = re.findall(r"^func\.func .*?^}\n", text, re.DOTALL | re.MULTILINE)
    if len(text) <= LARGEST // 3 or len(functions) < 2:
        return [text]
    scripts = re.findall(r"^schedule\.script .*?^}\n", text, re.DOTALL | re.MULTILINE)
    rest = text
    for part in functions + scripts:
        rest = rest.replace(part, "")
    modules = [text]
    for function in functions:
        name = re.search(r"@[^(]*", function)[0]
        modules.append(rest + function + "".join(s for s in scripts if f"{name} " in s))
    return modules


def modules():
    for path in [*(ROOT / "test/lit").rglob("*.mlir"), *(ROOT / "examples").rglob("*.mlir")]:
        text = path.read_text()
        for part in text.split("// -----"):
            bare = re.sub(r"^\s*(//.*)?\n", "", part, flags=re.MULTILINE)
            for module in split_module(bare):
                if len(module) <= LARGEST:
                    yield passes_of(text), module


def both_forms():
    """The generic form reaches what no custom parser would build, and a verifier must refuse."""
    passes, texts = zip(*modules(), strict=True)
    yield from zip(passes, (text.encode() for text in texts), strict=True)
    command = [BIN_DIR / "npu-opt", "--split-input-file", "--mlir-print-op-generic"]
    joined = "\n// -----\n".join(texts).encode()
    result = subprocess.run(command, input=joined, capture_output=True, check=False)
    yield from zip(passes, result.stdout.split(b"// -----\n"), strict=True)


def syntax_seeds():
    return (module for _, module in both_forms())


def passes_seeds():
    for passes, module in both_forms():
        if module:
            yield f"// {passes or 'lower-to-llvm{target=x86-64-v3}'}\n".encode() + module


def main():
    target, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    seeds = sorted({seed for seed in globals()[f"{target}_seeds"]() if 0 < len(seed) <= LARGEST})
    if not seeds:
        sys.exit(f"there are no seeds for {target}")
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
