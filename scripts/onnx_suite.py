"""Runs ONNX's node tests through npuc.onnx_backend. docs/onnx.md describes the method."""

import argparse
import collections
import multiprocessing
import os
import pickle
import re
import signal
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("NPUC_BIN_DIR", ROOT / "build/bin")).resolve().parent
sys.path.insert(0, str(ROOT / "python"))
os.environ.setdefault("NPUC_LIBRARY_DIR", str(BUILD / "lib"))

import npuc.onnx_backend  # noqa: E402

KNOWN_FAILURES = ROOT / "test/python/onnx_known_failures.txt"
HANG_SECONDS = 600

GROUPS = ("plain", "narrow", "control-flow")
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

    @property
    def is_pass(self) -> bool:
        return self.verdict.startswith("passed")


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def group_of(name: str, model: onnx.ModelProto) -> str | None:
    """None for a test with sequences, optionals, strings or training."""
    nodes = list(all_nodes(model.graph))
    values = [*model.graph.input, *model.graph.output]
    types = {value.type.tensor_type.elem_type for value in values}
    if (
        any(not value.type.HasField("tensor_type") for value in values)
        or any(re.search("^Sequence|(To|From)Sequence|^Optional", n.op_type) for n in nodes)
        or TensorProto.STRING in types
        or "training" in name
        or any("training" in node.domain for node in nodes)
    ):
        return None
    if any(node.op_type in ("If", "Loop", "Scan") for node in nodes):
        return "control-flow"
    return "plain" if types <= PLAIN_TYPES else "narrow"


def as_array(value: Any) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def generate_cases() -> list[Case]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    models = {test.name: test.model for test in tests if test.model}
    cases = []
    for test in tests:
        assert test.model and test.data_sets
        group = group_of(test.name, test.model)
        if not group:
            continue
        (data,) = test.data_sets
        inputs, outputs = ([as_array(x) for x in part] for part in data)
        original = models.get(re.sub("_expanded(_ver[0-9]+)?$", "", test.name), test.model)
        operator = original.graph.node[-1].op_type
        model = test.model.SerializeToString()
        cases.append(Case(test.name, group, operator, model, inputs, outputs, test.rtol, test.atol))
    return sorted(cases, key=lambda case: case.name)


def load_cases() -> list[Case]:
    """The onnx package computes its tests on import, which is slow, so the build keeps them."""
    script = zlib.crc32(Path(__file__).read_bytes())
    path = BUILD / f"onnx-{onnx.__version__}-node-tests-{script:08x}.pickle"
    if path.exists():
        return [Case(**fields) for fields in pickle.loads(path.read_bytes())]
    cases = generate_cases()
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps([vars(case) for case in cases]))
    partial.replace(path)
    return cases


def sample(cases: list[Case]) -> list[Case]:
    """One test of each operator. A hash of the name chooses it, so npuc's results play no part."""
    ranked = sorted(cases, key=lambda case: zlib.crc32(case.name.encode()))
    return sorted({case.operator: case for case in ranked}.values(), key=lambda case: case.name)


def compare(case: Case, outputs: Sequence[Any], fixed: Sequence[str] = ()) -> Outcome:
    try:
        Runner.assert_similar_outputs(case.outputs, outputs, case.rtol, case.atol)
    except AssertionError as error:
        return Outcome("wrong", str(error))
    return Outcome("passed-fixed" if fixed else "passed", " ".join(fixed))


def run_npuc(case: Case) -> Outcome:
    try:
        model = npuc.onnx_backend.prepare(onnx.load_from_string(case.model), threads=1)
        outputs = model.run(case.inputs)
    except npuc.Error as error:
        return Outcome("refused", str(error).removeprefix("<memory>: "))
    return compare(case, outputs, model.fixed_inputs)


def run_peer(case: Case) -> Outcome:
    # Otherwise it would refuse the newest opsets unseen.
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    names = [value.name for value in onnx.load_from_string(case.model).graph.input]
    try:
        session = onnxruntime.InferenceSession(case.model, options, ["CPUExecutionProvider"])
        outputs = session.run(None, dict(zip(names, case.inputs, strict=True)))
    except Exception as error:
        return Outcome("refused", str(error))
    return compare(case, outputs)


def work(run: Callable[[Case], Outcome], cases: list[Case], pipe: Connection) -> None:
    warnings.simplefilter("ignore", npuc.CompileWarning)
    for case in cases:
        signal.alarm(HANG_SECONDS)
        pipe.send(run(case))


def outcomes(run: Callable[[Case], Outcome], cases: list[Case]) -> Iterator[Outcome]:
    """From a child process, which is replaced when a test kills it."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(cases):
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(run, cases[done:], writer), daemon=True)
        child.start()
        writer.close()
        try:
            while done < len(cases):
                done += 1
                yield reader.recv()
        except EOFError:
            child.join()
            code = child.exitcode or 0
            yield Outcome("crashed", signal.Signals(-code).name if code < 0 else f"status {code}")
        child.join()


def tally(
    label: str, run: Callable[[Case], Outcome], cases: list[Case], width: int
) -> dict[str, Outcome]:
    results = {}
    for case, outcome in zip(cases, outcomes(run, cases), strict=True):
        results[case.name] = outcome
        if not outcome.is_pass:
            cause = " ".join(outcome.cause.split())[:width]
            print(f"{label}: {case.name}: {outcome.verdict}: {cause}", flush=True)
    for group in GROUPS:
        counts = collections.Counter(results[c.name].verdict for c in cases if c.group == group)
        if counts:
            parts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            print(f"{label}: of {counts.total()} {group} tests, {parts}")
    failing = collections.Counter(c.operator for c in cases if not results[c.name].is_pass)
    if failing:
        print(f"{label}: failing:", " ".join(f"{op}({n})" for op, n in sorted(failing.items())))
    return results


def surprises(results: dict[str, Outcome], known: set[str], existing: set[str]) -> list[str]:
    problems = [f"{name} is a known failure, but no test" for name in sorted(known - existing)]
    for name, outcome in results.items():
        if outcome.is_pass and name in known:
            problems.append(f"{name} passes now; --update takes it off the known failures")
        elif outcome.verdict == "crashed" or (not outcome.is_pass and name not in known):
            problems.append(f"{name} is not expected to end as: {outcome.verdict}")
    return problems


def save(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model)
    for kind, arrays in ("input", case.inputs), ("output", case.outputs):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"{kind}_{i}.pb")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression for the tests' names")
    add("--op", action="append", help="operators, such as Resize,TopK")
    add("--group", action="append", choices=GROUPS, help="by default, all three")
    add("--no-expanded", action="store_true", help="leave out the expansions of functions")
    add("--sample", action="store_true", help="one test of each operator")
    add("--peer", action="store_true", help="run ONNX Runtime too")
    add("--check", action="store_true", help="succeed if exactly the known failures fail")
    add("--update", action="store_true", help="take passes off the known failures, and check")
    add("--list", action="store_true", help="print the names, and run nothing")
    add("--save", type=Path, metavar="DIR", help="write the models and tensors, and run nothing")
    add("--width", type=int, default=300, help="the longest cause to print")
    return parser


def main(command: Sequence[str]) -> int:
    parser = make_parser()
    arguments = parser.parse_args(command)
    operators = ",".join(arguments.op).split(",") if arguments.op else None
    everything = load_cases()
    cases = [
        case
        for case in (sample(everything) if arguments.sample else everything)
        if case.group in (arguments.group or GROUPS)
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
                save(case, arguments.save / case.name)
        return 0
    try:
        npuc.describe_target()
    except npuc.Error as error:
        parser.error(str(error))
    results = tally("npuc", run_npuc, cases, arguments.width)
    failed = {name for name, outcome in results.items() if not outcome.is_pass}
    if arguments.peer:
        peer = tally("onnxruntime", run_peer, cases, arguments.width)
        print("only onnxruntime passes:", *sorted(n for n in failed if peer[n].is_pass) or ["none"])
    if not arguments.check and not arguments.update:
        return int(bool(failed))
    existing = {case.name for case in everything}
    is_new = arguments.update and not KNOWN_FAILURES.exists()
    known = failed if is_new else set(KNOWN_FAILURES.read_text().split())
    if arguments.update:
        known = known & existing - (results.keys() - failed)
        KNOWN_FAILURES.write_text("".join(f"{name}\n" for name in sorted(known)))
    problems = surprises(results, known, existing)
    print(*problems or ["The known failures are as listed."], sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
