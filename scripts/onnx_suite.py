"""Runs ONNX's node tests through npuc. docs/onnx.md describes the method."""

import argparse
import collections
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("NPUC_BIN_DIR", ROOT / "build/bin")).resolve()

GROUPS = ("plain", "narrow", "control-flow", "other")
PLAIN_TYPES = {
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    TensorProto.BOOL,
}

Arrays = list[np.ndarray]


@dataclass
class Case:
    name: str
    group: str
    operator: str  # of an expanded function, the function's
    model: bytes
    inputs: Arrays
    outputs: Arrays
    rtol: float
    atol: float


@dataclass
class Outcome:
    verdict: str  # passed, passed-fixed, refused, wrong or crashed
    cause: str = ""


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def group_of(name: str, model: onnx.ModelProto) -> str:
    nodes = list(all_nodes(model.graph))
    values = [*model.graph.input, *model.graph.output]
    types = {value.type.tensor_type.elem_type for value in values}
    if (
        any(not value.type.HasField("tensor_type") for value in values)
        or any(re.search("Sequence(?!$)|.{4}(To|From)Sequence|Optional", n.op_type) for n in nodes)
        or TensorProto.STRING in types
        or "training" in name
        or any("training" in node.domain for node in nodes)
    ):
        return "other"
    if any(node.op_type in ("If", "Loop", "Scan") for node in nodes):
        return "control-flow"
    return "plain" if types <= PLAIN_TYPES else "narrow"


def as_array(value: Any) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def generate_cases() -> list[Case]:
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    models = {test.name: test.model for test in tests if test.model}
    cases = []
    for test in tests:
        assert test.model and test.data_sets
        group = group_of(test.name, test.model)
        (data,) = test.data_sets
        inputs, outputs = ([as_array(x) for x in part if group != "other"] for part in data)
        original = models.get(re.sub("_expanded(_ver[0-9]+)?$", "", test.name), test.model)
        operator = original.graph.node[-1].op_type
        model = test.model.SerializeToString()
        cases.append(Case(test.name, group, operator, model, inputs, outputs, test.rtol, test.atol))
    return sorted(cases, key=lambda case: case.name)


def load_cases() -> list[Case]:
    """The onnx package computes its tests on import, which is slow, so the build keeps them."""
    path = BIN.parent / f"onnx-{onnx.__version__}-node-tests.pickle"
    if path.exists() and path.stat().st_mtime > Path(__file__).stat().st_mtime:
        return [Case(**fields) for fields in pickle.loads(path.read_bytes())]
    cases = generate_cases()
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps([vars(case) for case in cases]))
    partial.replace(path)
    return cases


def one_line(text: str) -> str:
    return " ".join(text.split())


def compare(case: Case, outputs: Arrays, verdict: str = "passed") -> Outcome:
    from onnx.backend.test.runner import Runner

    try:
        Runner.assert_similar_outputs(case.outputs, outputs, case.rtol, case.atol)
    except AssertionError as error:
        return Outcome("wrong", one_line(str(error)))
    return Outcome(verdict)


def failure(result: subprocess.CompletedProcess[str]) -> Outcome:
    message = one_line(re.sub(r"^.*?error: (\S*model.onnx: )?", "", result.stderr))
    if result.returncode < 0:
        return Outcome("crashed", f"{signal.Signals(-result.returncode).name} {message}")
    return Outcome("refused", message)


def run_npuc(case: Case) -> Outcome:
    names = [value.name for value in onnx.load_from_string(case.model).graph.input]
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
            command = [str(BIN / program), *arguments]
            return subprocess.run(
                command, cwd=folder, capture_output=True, text=True, errors="replace"
            )

        Path(folder, "model.onnx").write_bytes(case.model)
        files = {name: f"{i}.pb" for i, name in enumerate(names)}
        for name, array in zip(names, case.inputs, strict=True):
            Path(folder, files[name]).write_bytes(
                numpy_helper.from_array(array).SerializeToString()
            )
        fixed: list[str] = []
        while True:
            flags = [f"--const={name}={files[name]}" for name in fixed]
            result = run("npu-compile", "model.onnx", "-o", "model.so", *flags)
            wanted = [n for n in names if n not in fixed and f"--const {n}=FILE" in result.stderr]
            if result.returncode != 1 or not wanted:
                break
            fixed += wanted
        if result.returncode == 0:
            flags = [f"--input={name}={files[name]}" for name in names if name not in fixed]
            result = run("npu-run", "model.so", "--threads=1", "--output-dir=out", *flags)
        if result.returncode:
            return failure(result)
        outputs = []
        for i, expected in enumerate(case.outputs):
            array = np.load(f"{folder}/out/output_{i}.npy")
            is_widened = expected.dtype.name == "bfloat16" and array.dtype == np.float32
            array = array.view(expected.dtype) if array.dtype.kind == "V" else array
            outputs.append(array.astype(expected.dtype) if is_widened else array)
    outcome = compare(case, outputs, "passed-fixed" if fixed else "passed")
    outcome.cause = outcome.cause or " ".join(fixed)
    return outcome


def run_peer(case: Case) -> Outcome:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    names = [value.name for value in onnx.load_from_string(case.model).graph.input]
    try:
        session = onnxruntime.InferenceSession(case.model, options, ["CPUExecutionProvider"])
        outputs = session.run(None, dict(zip(names, case.inputs, strict=True)))
    except Exception as error:
        return Outcome("refused", one_line(str(error)))
    return compare(case, outputs)


def tally(label: str, cases: list[Case], run: Callable[[Case], Outcome], width: int) -> bool:
    counts: collections.Counter[str] = collections.Counter()
    operators: collections.Counter[str] = collections.Counter()
    for case in cases:
        outcome = run(case)
        counts[outcome.verdict] += 1
        if outcome.verdict != "passed":
            print(f"{label}: {case.name}: {outcome.verdict}: {outcome.cause[:width]}", flush=True)
        if not outcome.verdict.startswith("passed"):
            operators[case.operator] += 1
    print(f"{label}: of {len(cases)},", ", ".join(f"{n} {v}" for v, n in sorted(counts.items())))
    print(f"{label}: failing:", " ".join(f"{op}({n})" for op, n in sorted(operators.items())))
    return not operators


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--op", action="append", help="operators, such as Resize,TopK")
    parser.add_argument("--group", action="append", choices=GROUPS[:-1], help="default: plain")
    parser.add_argument("--no-expanded", action="store_true", help="leave out expanded functions")
    parser.add_argument("--peer", action="store_true", help="run ONNX Runtime too")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument("--save", type=Path, help="write the models and inputs, and run nothing")
    parser.add_argument("--width", type=int, default=300, help="the longest cause to print")
    arguments = parser.parse_args()
    operators = ",".join(arguments.op).split(",") if arguments.op else None
    cases = [
        case
        for case in load_cases()
        if case.group in (arguments.group or ["plain"])
        and re.search(arguments.pattern, case.name)
        and (not operators or case.operator in operators)
        and not (arguments.no_expanded and "_expanded" in case.name)
    ]
    if not cases:
        parser.error("no test matches")
    if arguments.list or arguments.save:
        for case in cases:
            print(case.name, case.operator)
            if arguments.save:
                folder = arguments.save / case.name
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "model.onnx").write_bytes(case.model)
                for kind, arrays in ("input", case.inputs), ("output", case.outputs):
                    for i, array in enumerate(arrays):
                        onnx.save_tensor(numpy_helper.from_array(array), folder / f"{kind}_{i}.pb")
        return 0
    passed = tally("npuc", cases, run_npuc, arguments.width)
    if arguments.peer:
        tally("onnxruntime", cases, run_peer, arguments.width)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
