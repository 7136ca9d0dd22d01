"""Compares the public interface with test/interface/public.txt, which has a line for each promise.

It reads the sources and docs/reference, and runs the programs in $NPUC_BIN_DIR or build/bin.
"""

import argparse
import importlib
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BIN_DIR = Path(os.environ.get("NPUC_BIN_DIR", ROOT / "build/bin")).resolve()
LISTING = ROOT / "test/interface/public.txt"
PROGRAMS = [f"npu-{n}" for n in ("check", "compile", "lsp-server", "rpc", "run", "sim", "tune")]
PYTHON_MODULES = ["npuc", "npuc.onnx_backend", "npuc.te"]
# One of each kind of description.
DESCRIBED_TARGETS = ["x86-64-v3", "cuda", "npu", "vta"]
IDENTITY = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }"

# With each key that only some tensors have.
SIGNATURE = """
func.func @main(%x: tensor<4xi8> {npuc.scale = 0.5, npuc.zero_point = 1 : i64,
                                  npuc.default = dense<1> : tensor<4xi8>}, %n: tensor<i64>)
    -> (tensor<4xi8> {npuc.scale = 0.5, npuc.zero_point = 1 : i64, npuc.sizes = ["n"]},
        tensor<i64> {npuc.size = "n"}) {
  return %x, %n : tensor<4xi8>, tensor<i64>
}"""


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def run(program: str, *arguments: object, **variables: str) -> str:
    command = [str(BIN_DIR / program), *map(str, arguments)]
    settings = os.environ | variables
    return subprocess.check_output(command, text=True, env=settings)


def c_members(kind: str, name: str, body: str) -> Iterator[str]:
    """A field has its position, so that none can come before it."""
    if kind == "enum":
        yield from (f"{name}: {item.strip()}" for item in body.split(",") if item.strip())
    else:
        yield from (f"{name}.{i}: {field.strip()}" for i, field in enumerate(body.split(";")[:-1]))


def c_declarations(header: str) -> Iterator[str]:
    text = re.sub(r"//.*", "", header)
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    for name, value in re.findall(r"^#define (\w+) (.+)", text, re.MULTILINE):
        grows = re.fullmatch(r"NPUC_(VERSION_\w+|\w+_VERSION|MAX_\w+|MUST_USE)", name)
        yield f"#define {name}" if grows else f"#define {name} {value.strip()}"
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    text = re.sub(r"NPUC_MUST_USE | ?__attribute__\(\(\w+\([^)]*\)\)\)", "", text)
    declaration = r"\s*(?:(?:typedef )?(struct|enum) (\w*) ?{(.*?)} ?(\w*)|[^;]+);"
    for match in re.finditer(declaration, text):
        if match[1]:
            yield from c_members(match[1], match[4] or match[2], match[3])
        else:
            yield match[0].strip().replace("( ", "(")


def headers() -> Iterator[str]:
    for path in (ROOT / "include/npuc").glob("*.h"):
        yield from (f"c {path.name} {line}" for line in c_declarations(read(path)))


def flags() -> Iterator[str]:
    for program in PROGRAMS:
        options = run(program, "--help").split("\nOptions:\n")[1].split("\nExamples:\n")[0]
        for spellings in re.findall(r"^  (-[\w-]+(?:, --[\w-]+)?)", options, re.MULTILINE):
            yield from (f"flag {program} {spelling}" for spelling in spellings.split(", "))


def variables() -> Iterator[str]:
    for folder, pattern in ("lib", "*.c"), ("tools", "*.c"), ("python/npuc", "*.py"):
        for path in (ROOT / folder).rglob(pattern):
            if re.search(r"getenv\(|os\.environ", text := read(path)):
                yield from (f"variable {name}" for name in re.findall(r'"(NPUC_[A-Z_]+)"', text))


def reference() -> Iterator[str]:
    """Passes with their options, ops with their attributes, and ONNX's operators."""
    for page in (ROOT / "docs/reference").glob("*.md"):
        subject = ""
        for line in read(page).splitlines():
            if match := re.fullmatch(r"### `(--[\w-]+)`|## (\w+\.\w+)", line):
                yield (subject := f"pass {match[1]}" if match[1] else f"op {match[2]}")
            elif match := re.match(r"\| `([\w-]+)` \|", line):
                yield f"{subject} {match[1]}"
            elif page.stem == "onnx" and line.startswith("- "):
                yield f"onnx {line[2:]}"


def keys(value: Any, path: str = "") -> Iterator[str]:
    """A description within another document has its keys listed on its own."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (inner := f"{path}.{key}" if path else key)
            if inner not in ("target", "host"):
                yield from keys(item, inner)


def targets() -> Iterator[str]:
    yield from (f"target {path.stem}" for path in (ROOT / "targets").glob("*.json"))
    yield from (f"intrinsic {path.stem}" for path in (ROOT / "intrinsics").glob("*.mlir"))
    for name in DESCRIBED_TARGETS:
        description = json.loads(run("npu-compile", "--print-target", "--target", name))
        yield from (f"target {name} {key}" for key in keys(description))


def model_outputs(folder: Path) -> Iterator[tuple[str, str]]:
    artifact, report, streams = (folder / name for name in ("model.so", "report.json", "streams"))
    digits, convolution = "examples/digits/digits.onnx", "examples/frontend/int8_conv.mlir"
    for model, target in (digits, "x86-64-v3"), (convolution, "npu"):
        run("npu-compile", ROOT / model, "-o", artifact, "--target", target, "--report", report)
        yield "npu-compile --report", read(report)
    server = shlex.join([str(BIN_DIR / "npu-rpc"), "--stdio", "--cache-size", "0"])
    flags = "--random-inputs", "--profile", "--dump-streams", streams, "--remote", f"exec:{server}"
    yield "npu-run", run("npu-run", artifact, "--json", *flags)
    yield "npu-run --signature", run("npu-run", artifact, "--json", "--signature")
    yield "npu-sim", run("npu-sim", "run", streams / "stream_0.bin", "--events")


def tensor_outputs(folder: Path) -> Iterator[tuple[str, str]]:
    artifact, model = folder / "signature.so", folder / "signature.mlir"
    model.write_text(SIGNATURE, encoding="utf-8")
    run("npu-compile", model, "-o", artifact)
    yield "npu-run", run("npu-run", artifact, "--json", "--random-inputs")
    yield "npu-run --signature", run("npu-run", artifact, "--json", "--signature")


def gpu_outputs(folder: Path) -> Iterator[tuple[str, str]]:
    artifact, model = folder / "gpu.so", folder / "gpu.mlir"
    model.write_text(IDENTITY, encoding="utf-8")
    run("npu-compile", model, "-o", artifact, "--target", "cuda")
    standin = str(BIN_DIR.parent / "test/cuda_standin")
    for source, flag in (
        ("npu-run", "--random-inputs"),
        ("npu-run --list-devices", "--list-devices"),
    ):
        yield source, run("npu-run", artifact, "--json", flag, LD_LIBRARY_PATH=standin)


def tuner_outputs(folder: Path) -> Iterator[tuple[str, str]]:
    model, database = ROOT / "examples/tuning/blur.mlir", folder / "tuning.jsonl"
    yield "npu-tune", run("npu-tune", model, "-o", database, "--json", "--trials", 1)
    # Whether a run chooses an algorithm depends on the clock.
    writer = read(ROOT / "lib/tune/summary.c").split("void add_algorithms(")[1].split("\n}")[0]
    algorithm = dict.fromkeys(re.findall(r'add_\w+\(text, "(\w+)",', writer))
    yield "npu-tune", json.dumps({"algorithms": [algorithm]})


def json_outputs() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for outputs in model_outputs, tensor_outputs, gpu_outputs, tuner_outputs:
            for source, text in outputs(Path(folder)):
                yield from (f"json {source} {key}" for key in keys(json.loads(text)))


def python_parameters(name: str, function: Callable[..., Any]) -> Iterator[str]:
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{name}(*, {parameter.name})"
        elif parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.name != "self":
            yield f"{name}({position}: {parameter.name})"


def python_members(name: str, kind: type) -> Iterator[str]:
    """The attributes of te's classes are the formula's own representation, and are not promised."""
    yield name
    for base in (base for base in kind.__mro__ if base.__module__.startswith("npuc")):
        for member, value in vars(base).items():
            function = getattr(value, "__func__", value)
            if not member.startswith("_") and inspect.isfunction(function):
                yield from python_parameters(f"{name}.{member}", function)
            elif not member.startswith("_") and isinstance(value, property):
                yield f"{name}.{member}"
        if not name.startswith("npuc.te."):
            source = "" if typing.is_typeddict(base) else inspect.getsource(base)
            assigned = re.findall(r"self\.([a-z]\w*)(?:: [^=\n]+)? = ", source)
            members = [*inspect.get_annotations(base), *assigned]
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


def python_names() -> Iterator[str]:
    sys.path.insert(0, str(ROOT / "python"))
    for module in map(importlib.import_module, PYTHON_MODULES):
        for member in module.__all__:
            name, value = f"python {module.__name__}.{member}", getattr(module, member)
            if inspect.isclass(value):
                yield from (f"python {n}" for n in python_members(name.split()[1], value))
            elif inspect.isfunction(value):
                yield from python_parameters(name, value)
            else:
                yield name


def current() -> set[str]:
    parts = headers, flags, variables, reference, targets, json_outputs, python_names
    return {line for part in parts for line in part()}


def listed() -> set[str]:
    return set(read(LISTING).splitlines())


def faults(promised: set[str], found: set[str]) -> list[str]:
    return [
        *(f"promised, but gone: {line}" for line in sorted(promised - found)),
        *(f"public, but not listed: {line}" for line in sorted(found - promised)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", action="store_true", help="list what is new; it removes nothing")
    arguments = parser.parse_args()
    found = current()
    if arguments.add:
        lines = sorted(listed() | found)
        LISTING.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    problems = faults(listed(), found)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
