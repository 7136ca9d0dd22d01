"""Compares npuc with other runtimes on whole networks, and prints Markdown tables.

A time counts only with a right answer. The contenders take turns over several rounds, and the least
time of each is compared. The exit status is 1 if npuc or ONNX Runtime fails on a network.
"""

import argparse
import contextlib
import filecmp
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

import integers
from contenders import Array, BenchmarkError, FirstRun, Npuc, Peer, processor, reference_outputs
from peer import RUNTIMES
from quantize import quantize

BENCH_DIR = Path(__file__).resolve().parent
TOLERANCE = 1e-4
# Two right programs drift apart over an int8 network's layers, so this only catches nonsense.
PEER_INT8_TOLERANCE = 0.5
MINIMUM_RUNS = 2
SLOW_PEER_MS = 1000  # a peer that takes longer is timed by its first run alone
TEXT_LEVELS = ["graph", "te", "loop"]
SUITES = {
    "float32": [
        "resnet18",
        "mobilenet_v2",
        "lstm",
        "dqn",
        "dcgan",
        "resnet50",
        "squeezenet",
        "efficientnet_b0",
        "vit_b_16",
        "minilm",
        "distilgpt2",
    ],
    "int8": ["int8/resnet18", "int8/mobilenet_v2", "int8/resnet50"],
}
ABLATIONS = {
    "no fusion": "graph-fuse",
    "no layout transformation": "graph-transform-layout",
    "no Winograd": "graph-use-winograd",
}
OURS, BASELINE = "npuc", RUNTIMES["onnxruntime"].title


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: dict[str, Array]
    expected: list[Array]


@dataclass
class Race:
    """One network at one number of threads. A contender that failed has no entries."""

    name: str
    threads: int
    error: float = 0
    first: dict[str, FirstRun] = field(default_factory=dict)
    least_ms: dict[str, float] = field(default_factory=dict)

    def ratio(self, title: str) -> float:
        return self.least_ms[title] / self.least_ms[OURS]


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


def checked_error(
    actual: list[Array], expected: list[Array], tolerance: float = TOLERANCE
) -> float:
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
        if not error <= tolerance:
            raise BenchmarkError(f"output {index} is off by {error:.1e} of its largest value")
        worst = max(worst, error)
    return worst


def weight_bytes(model: Path) -> int:
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    to_dtype = onnx.helper.tensor_dtype_to_np_dtype
    return sum(math.prod(tensor.dims) * to_dtype(tensor.data_type).itemsize for tensor in tensors)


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


def suite_of(name: str) -> str:
    return "int8" if name.startswith("int8/") else "float32"


def load_case(name: str, exporter: str, folder: Path | None) -> Case:
    if suite_of(name) == "int8":
        model = (folder.parent if folder else BENCH_DIR / "exported") / f"{name}.onnx"
        if not model.exists():
            quantize(export(model.stem, exporter, folder), model.parent)
    else:
        model = export(name, exporter, folder)
    with np.load(model.with_suffix(".inputs.npz")) as archive:
        inputs = dict(archive)
    return Case(name, model, inputs, reference_outputs(model, inputs))


def npuc_turn(
    npuc: Npuc, artifact: Path, inputs: dict[str, Array], threads: int, first: FirstRun
) -> Callable[[float], float]:
    """Given seconds, it returns the least time of as many runs as fill them."""
    least = first.run_ms

    def turn(seconds: float) -> float:
        nonlocal least
        runs = max(MINIMUM_RUNS, round(1000 * seconds / max(least, 0.01)))
        least = min(least, npuc.least_ms(artifact, inputs, threads, runs))
        return least

    return turn


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.npuc = Npuc(options.bin_dir, options.compile_flags, folder)
        self.variants = {
            title: Npuc(options.bin_dir, [*options.compile_flags, "--disable-pass", name], folder)
            for title, name in ABLATIONS.items()
            if options.ablations
        }
        cache = (options.folder.parent if options.folder else BENCH_DIR / "exported") / "compiled"
        self.baseline = Peer("onnxruntime", sys.executable, cache)
        self.peers = [
            Peer(name, options.peer_python, cache, options.patience) for name in options.peers
        ]
        self.races: list[Race] = []
        self.failures: dict[tuple[str, str], str] = {}  # by peer and network
        self.cost = Table(
            "model",
            "weights, MB",
            "compile, s",
            *["compile peak, MB"] * options.compile_memory,
            "first result, ms",
            "ONNX Runtime's",
            "peak memory, MB",
            "ONNX Runtime's",
        )
        self.text = Table("model", *(f"through {level} text" for level in TEXT_LEVELS))

    def measure(self, name: str) -> None:
        case = load_case(name, self.options.exporter, self.options.folder)
        artifacts = {OURS: self.npuc.folder / "model.so"}
        seconds = self.npuc.compile(case.model, artifacts[OURS])
        for index, (title, variant) in enumerate(self.variants.items()):
            artifact = self.npuc.folder / f"variant_{index}.so"
            variant.compile(case.model, artifact)
            if not filecmp.cmp(artifact, artifacts[OURS], shallow=False):
                artifacts[title] = artifact
        exact = None
        if suite_of(name) == "int8":
            exact = integers.checked_outputs(self.npuc, case.model, case.inputs)
        races = [self.race(case, artifacts, threads, exact) for threads in self.options.threads]
        self.races += races
        starts = [[race.first[title] for race in races] for title in (OURS, BASELINE)]
        cells = [f"{weight_bytes(case.model) / 1e6:.1f}", f"{seconds:.1f}"]
        if self.options.compile_memory:
            cells.append(f"{self.npuc.peak_compile_bytes(case.model) / 1e6:.0f}")
        cells += [f"{min(run.load_ms + run.run_ms for run in runs):.1f}" for runs in starts]
        cells += [f"{max(run.peak_bytes for run in runs) / 1e6:.0f}" for runs in starts]
        self.cost.add(name, *cells)
        if self.options.round_trip:
            direct = races[0].first[OURS].outputs
            self.text.add(name, *(self.round_trip(case, level, direct) for level in TEXT_LEVELS))

    def check(self, case: Case, outputs: list[Array], exact: list[Array] | None) -> float:
        if exact is None:
            return checked_error(outputs, case.expected, self.options.tolerance)
        return checked_error(outputs, exact, 0)

    def race(
        self, case: Case, artifacts: dict[str, Path], threads: int, exact: list[Array] | None
    ) -> Race:
        race = Race(case.name, threads)
        turns: dict[str, Callable[[float], float]] = {}
        for title, artifact in artifacts.items():
            first = race.first[title] = self.npuc.first_run(artifact, case.inputs, threads)
            error = self.check(case, first.outputs, exact)
            race.error = error if title == OURS else race.error
            turns[title] = npuc_turn(self.npuc, artifact, case.inputs, threads, first)
        with contextlib.ExitStack() as stack:
            for peer in [self.baseline, *self.peers]:
                if (peer.title, case.name) in self.failures:
                    continue
                try:
                    process, first = stack.enter_context(
                        peer.started(case.model, case.inputs, threads)
                    )
                    tolerance = TOLERANCE if exact is None else PEER_INT8_TOLERANCE
                    checked_error(first.outputs, case.expected, tolerance)
                except BenchmarkError as failure:
                    if peer is self.baseline:
                        raise BenchmarkError(f"{peer.title}: {failure}") from failure
                    self.failures[peer.title, case.name] = str(failure)
                    continue
                race.first[peer.title] = first
                if peer is self.baseline or first.run_ms < SLOW_PEER_MS:
                    turns[peer.title] = process.least_ms
            race.least_ms = {title: first.run_ms for title, first in race.first.items()}
            for _ in range(self.options.rounds):
                for title, turn in turns.items():
                    race.least_ms[title] = min(race.least_ms[title], turn(self.options.seconds))
        return race

    def round_trip(self, case: Case, level: str, direct: list[Array]) -> str:
        artifact = self.npuc.folder / "from_text.so"
        try:
            self.npuc.compile_through_text(case.model, level, artifact)
            outputs = self.npuc.outputs(artifact, case.inputs, threads=1)
            error = self.check(case, outputs, direct if suite_of(case.name) == "int8" else None)
        except BenchmarkError as failure:
            raise BenchmarkError(f"through {level} text: {failure}") from failure
        return "same bits" if all(map(np.array_equal, outputs, direct)) else f"error {error:.0e}"

    def groups(self) -> list[list[Race]]:
        """The races of each suite at each number of threads."""
        groups = [
            [race for race in self.races if (suite_of(race.name), race.threads) == (suite, threads)]
            for suite in SUITES
            for threads in self.options.threads
        ]
        return [group for group in groups if group]

    def speed_table(self) -> Table:
        others = [peer.title for peer in self.peers]
        columns = [f"{title}, ms" for title in others]
        table = Table("model", "threads", "npuc, ms", f"{BASELINE}, ms", "ratio", "error", *columns)
        for group in self.groups():
            for race in group:
                times = [milliseconds(race, title) for title in (OURS, BASELINE, *others)]
                error = "1 step" if suite_of(race.name) == "int8" else f"{race.error:.0e}"
                ratio = f"{race.ratio(BASELINE):.2f}"
                table.add(race.name, str(race.threads), *times[:2], ratio, error, *times[2:])
            if len(group) > 1:
                means = [mean_ratio(group, title) for title in (BASELINE, *others)]
                table.add(*mean_heading(group), "", "", means[0], "", *means[1:])
        return table

    def ablation_table(self) -> Table:
        table = Table("model", "threads", "npuc, ms", *self.variants)
        for group in self.groups() if self.variants else []:
            for race in group:
                cells = [
                    f"{race.ratio(title):.2f}" if title in race.least_ms else "same code"
                    for title in self.variants
                ]
                table.add(race.name, str(race.threads), milliseconds(race, OURS), *cells)
            if len(group) > 1:
                table.add(*mean_heading(group), "", *(mean_ratio(group, t) for t in self.variants))
        return table

    def print(self) -> None:
        print(f"{processor()}, {len(os.sched_getaffinity(0))} cores.")
        print(", ".join(f"{p.title} {p.version}" for p in [self.baseline, *self.peers]) + ".")
        if self.options.compile_flags:
            print(f"Compiled with `{shlex.join(self.options.compile_flags)}`.")
        print(f"Least times of {self.options.rounds} rounds; a ratio above 1 means npuc is faster.")
        self.speed_table().print()
        if self.failures:
            print()
        for (title, name), reason in self.failures.items():
            print(f"- {title} on {name}: {reason}")
        for table in (self.cost, self.ablation_table(), self.text):
            table.print()


def milliseconds(race: Race, title: str) -> str:
    if title not in race.least_ms:
        return "-"
    ms = race.least_ms[title]
    return f"{ms:.{3 if ms < 1 else 2 if ms < 10 else 1 if ms < 1000 else 0}f}"


def mean_heading(group: Sequence[Race]) -> tuple[str, str]:
    return f"**{suite_of(group[0].name)}, geometric mean of the ratios**", str(group[0].threads)


def mean_ratio(group: Sequence[Race], title: str) -> str:
    """Over the networks on which the contender has a time."""
    ratios = [race.ratio(title) for race in group if title in race.least_ms]
    if not ratios:
        return "-"
    count = f" on {len(ratios)}" if len(ratios) < len(group) else ""
    return f"**{statistics.geometric_mean(ratios):.2f}**{count}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", nargs="+", type=positive, metavar="N", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive, metavar="N", default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.5, help="the length of a turn (default: %(default)s)")
    add("--folder", type=Path, help="where exports are kept (default: bench/exported/EXPORTER)")
    add(
        "--compile-flags",
        type=shlex.split,
        metavar="FLAGS",
        default=[],
        help="passed to npu-compile, as in --compile-flags='--target x86-64-v3'",
    )
    add_bin_dir_option(parser)


def add_bin_dir_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bin-dir",
        type=Path,
        default=os.environ.get("NPUC_BIN_DIR", BENCH_DIR.parent / "build" / "bin"),
        help="where npuc's programs are (default: $NPUC_BIN_DIR, or build/bin)",
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        metavar="NAME",
        default=list(SUITES),
        help="names from bench/models.py, int8/NAME, or the suites float32 and int8 (the default)",
    )
    add_timing_options(parser)
    add("--exporter", choices=["legacy", "dynamo"], default="legacy", help="default: %(default)s")
    add(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        help="npuc's allowed error on a float network (default: %(default)s)",
    )
    add(
        "--peers",
        nargs="+",
        choices=[name for name in RUNTIMES if name != "onnxruntime"],
        default=[],
        help="further runtimes to give a column",
    )
    add(
        "--peer-python",
        metavar="PYTHON",
        default=sys.executable,
        help="a Python that has requirements/peers.txt",
    )
    add(
        "--patience",
        type=float,
        metavar="SECONDS",
        default=300,
        help="how long one of those may take to compile or to give a result (default: %(default)s)",
    )
    add(
        "--ablations",
        action="store_true",
        help="also time npuc without fusion, without layout transformation and without Winograd",
    )
    add("--compile-memory", action="store_true", help="compile again, to watch the memory")
    add(
        "--round-trip",
        action="store_true",
        help="also check that graph, te and loop text compiles to the same answer after npu-opt",
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    failed = False
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as folder:
        try:
            benchmark = Benchmark(options, Path(folder))
        except BenchmarkError as error:
            print(error, file=sys.stderr)
            return 1
        for name in (name for given in options.models for name in SUITES.get(given, [given])):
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
