"""Compares npuc with ONNX Runtime on whole networks, and prints Markdown tables.

A time counts only with a right answer. The two take turns over several rounds, and the least time
of each is compared. The exit status is 1 if a network fails to compile or gives a wrong answer.
"""

import argparse
import math
import os
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from contenders import Array, BenchmarkError, Npuc, reference_outputs, time_onnxruntime

BENCH_DIR = Path(__file__).resolve().parent
TOLERANCE = 1e-4
MINIMUM_RUNS = 5
TEXT_LEVELS = ["graph", "te", "loop"]


@dataclass(frozen=True)
class Case:
    model: Path
    artifact: Path
    inputs: dict[str, Array]
    expected: list[Array]


class Table:
    def __init__(self, *headings: str) -> None:
        self.headings = headings
        self.rows: list[tuple[str, ...]] = []

    def add(self, *cells: str) -> None:
        self.rows.append(cells)

    def print(self) -> None:
        if not self.rows:
            return
        print()
        rule = ("---", *["---:"] * (len(self.headings) - 1))
        for row in [self.headings, rule, *self.rows]:
            print(f"| {' | '.join(row)} |")


def checked_error(actual: list[Array], expected: list[Array]) -> float:
    """The greatest difference relative to its output's largest value, which must be tolerable."""
    signatures = [[(a.dtype.name, a.shape) for a in arrays] for arrays in (actual, expected)]
    if signatures[0] != signatures[1]:
        raise BenchmarkError(f"the outputs are {signatures[0]}, but should be {signatures[1]}")
    worst = 0.0
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        largest = float(np.abs(theirs).max())
        if not 0 < largest < math.inf:
            raise BenchmarkError(f"the reference's output {index} is all zeros or not finite")
        error = float(np.abs(ours.astype(np.float64) - theirs).max()) / largest
        if not error <= TOLERANCE:
            raise BenchmarkError(f"output {index} is off by {error:.1e} of its largest value")
        worst = max(worst, error)
    return worst


def weight_bytes(model: Path) -> int:
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    to_dtype = onnx.helper.tensor_dtype_to_np_dtype
    return sum(math.prod(tensor.dims) * to_dtype(tensor.data_type).itemsize for tensor in tensors)


def processor() -> str:
    match = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def export(name: str, exporter: str, folder: Path | None) -> Path:
    """The network's file, which is written if it is missing."""
    folder = folder or BENCH_DIR / "exported" / exporter
    model = folder / f"{name}.onnx"
    if not model.exists():
        # Another process, so that PyTorch's threads and memory are gone before any timing.
        flags = ["--models", name, "--exporter", exporter, "--folder", str(folder)]
        command = [sys.executable, str(BENCH_DIR / "export.py"), *flags]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            raise BenchmarkError("the export failed")
    return model


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.npuc = Npuc(options.bin_dir, options.compile_flags, folder)
        self.speed = Table("model", "threads", "npuc, ms", "ONNX Runtime, ms", "ratio", "error")
        self.cost = Table("model", "weights, MB", "compile, s", "compile peak, MB", "load, ms")
        self.text = Table("model", *(f"through {level} text" for level in TEXT_LEVELS))

    def measure(self, name: str) -> None:
        model = export(name, self.options.exporter, self.options.folder)
        with np.load(model.with_suffix(".inputs.npz")) as archive:
            inputs = dict(archive)
        case = Case(model, self.npuc.folder / "model.so", inputs, reference_outputs(model, inputs))
        seconds = self.npuc.compile(model, case.artifact)
        load_ms = [ms for threads in self.options.threads for ms in self.race(case, threads)]
        self.cost.add(
            name,
            f"{weight_bytes(model) / 1e6:.1f}",
            f"{seconds:.1f}",
            f"{self.npuc.peak_compile_bytes(model) / 1e6:.0f}",
            f"{statistics.median(load_ms):.2f}",
        )
        if self.options.round_trip:
            self.text.add(name, *(self.round_trip(case, level) for level in TEXT_LEVELS))

    def race(self, case: Case, threads: int) -> list[float]:
        """Adds a row to the table of speeds, and returns npuc's load times."""
        error = checked_error(self.npuc.outputs(case.artifact, case.inputs, threads), case.expected)
        estimate_ms = self.npuc.time(case.artifact, case.inputs, threads, 1).run_ms
        runs = max(MINIMUM_RUNS, round(1000 * self.options.seconds / max(estimate_ms, 0.01)))
        ours, theirs = [], []
        for _ in range(self.options.rounds):
            ours.append(self.npuc.time(case.artifact, case.inputs, threads, runs))
            theirs.append(time_onnxruntime(case.model, case.inputs, threads, runs))
        our_ms, their_ms = min(timing.run_ms for timing in ours), min(theirs)
        times = f"{our_ms:.3f}", f"{their_ms:.3f}", f"{their_ms / our_ms:.2f}"
        self.speed.add(case.model.stem, str(threads), *times, f"{error:.0e}")
        return [timing.load_ms for timing in ours]

    def round_trip(self, case: Case, level: str) -> str:
        artifact = self.npuc.folder / "from_text.so"
        direct = self.npuc.outputs(case.artifact, case.inputs, threads=1)
        try:
            self.npuc.compile_through_text(case.model, level, artifact)
            outputs = self.npuc.outputs(artifact, case.inputs, threads=1)
            error = checked_error(outputs, case.expected)
        except BenchmarkError as failure:
            raise BenchmarkError(f"through {level} text: {failure}") from failure
        return "same bits" if all(map(np.array_equal, outputs, direct)) else f"error {error:.0e}"

    def print(self) -> None:
        print(f"{processor()}, {len(os.sched_getaffinity(0))} cores.")
        print(f"ONNX Runtime {onnxruntime.__version__} with all optimisations.")
        if self.options.compile_flags:
            print(f"Compiled with `{shlex.join(self.options.compile_flags)}`.")
        print(f"Least times of {self.options.rounds} rounds; a ratio above 1 means npuc is faster.")
        for table in (self.speed, self.cost, self.text):
            table.print()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        metavar="NAME",
        default=["resnet18", "resnet50", "mobilenet_v2"],
        help="names from bench/models.py (default: %(default)s)",
    )
    add("--threads", nargs="+", type=positive, metavar="N", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive, metavar="N", default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.5, help="the length of a turn (default: %(default)s)")
    add("--exporter", choices=["legacy", "dynamo"], default="legacy", help="default: %(default)s")
    add("--folder", type=Path, help="where exports are kept (default: bench/exported/EXPORTER)")
    add(
        "--round-trip",
        action="store_true",
        help="also check that graph, te and loop text compiles to the same answer after npu-opt",
    )
    add(
        "--compile-flags",
        type=shlex.split,
        metavar="FLAGS",
        default=[],
        help="passed to npu-compile, as in --compile-flags='--target x86-64-v3'",
    )
    add(
        "--bin-dir",
        type=Path,
        default=os.environ.get("NPUC_BIN_DIR", BENCH_DIR.parent / "build" / "bin"),
        help="where npuc's programs are (default: $NPUC_BIN_DIR, or build/bin)",
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    failed = False
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as folder:
        benchmark = Benchmark(options, Path(folder))
        for name in options.models:
            print(f"measuring {name}", file=sys.stderr)
            try:
                benchmark.measure(name)
            except (BenchmarkError, OSError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failed = True
        benchmark.print()
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
