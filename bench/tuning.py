"""Measures what tuning gives, and prints Markdown tables.

suite    each network before and after tuning, and the time that tuning took
kernels  kernels that no rule was written for
search   the cost model against random search, over several seeds
npu      int8 ResNet-18's modelled cycles on other machines than the default

A gain counts only with a right answer. It is measured afresh with npu-run, not taken from the
tuner. The exit status is 1 if a step fails.
"""

import argparse
import itertools
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmark import BENCH_DIR, SUITES, Table, add_bin_dir_option, checked_error, load_case
from contenders import Array, BenchmarkError, Npuc, execute, processor

ROUNDS = 7
ROUND_SECONDS = 0.3
KERNELS = sorted(path.stem for path in (BENCH_DIR / "kernels").glob("*.mlir"))
MACHINES = {
    "small": ["sram.activation_bytes=32768", "sram.weight_bytes=32768", "dram.bytes_per_cycle=8"],
    "wide": ["matrix.size=32", "vector.lanes=32"],
    "distant": ["dram.latency_cycles=400", "dram.bytes_per_cycle=8"],
}


def layer(op: str, shape: Sequence[int], filters: Sequence[int], **attributes: Any) -> bytes:
    """A model of one operator with seeded weights."""
    weights = np.random.default_rng(0).normal(0, 0.1, filters).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"], **attributes)],
        "layer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * len(shape))],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return bytes(model.SerializeToString())


# Kernels with large spaces: the rules' for a convolution, and a template's. An NPU's rule searches
# by itself, so there random trials find nothing to reach.
SEARCH_CASES: dict[str, Callable[[], bytes | Path]] = {
    "convolution": lambda: layer("Conv", [1, 48, 30, 30], [80, 48, 3, 3]),
    "triangles": lambda: BENCH_DIR / "kernels" / "triangles.mlir",
    "mttkrp": lambda: BENCH_DIR / "kernels" / "mttkrp.mlir",
    "matmul template": lambda: BENCH_DIR.parent / "examples" / "tuning" / "matmul.mlir",
}


def geometric_mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.3f}" if ratios else ""


def ratios_of(trials: Sequence[dict[str, Any]]) -> list[float]:
    return [t["cost"] / t["default_cost"] if t.get("cost") else math.inf for t in trials]


def best_so_far(trials: Sequence[dict[str, Any]], length: int) -> list[float]:
    """Ratios to the default, which is the first trial. A search that ends early keeps its best."""
    curve = list(itertools.accumulate([1.0, *ratios_of(trials)], min))
    return (curve + curve[-1:] * length)[:length]


def trials_to_reach(curve: Sequence[float], bar: float) -> str:
    return next((str(i + 1) for i, best in enumerate(curve) if best <= bar), f">{len(curve)}")


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.npuc = Npuc(options.bin_dir, [], folder)
        self.databases = options.keep or folder
        self.databases.mkdir(parents=True, exist_ok=True)
        self.failed = False

    def each(self, names: Sequence[str], measure: Callable[[str], None]) -> None:
        for name in names:
            print(f"measuring {name}", file=sys.stderr)
            try:
                measure(name)
            except (BenchmarkError, OSError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                self.failed = True

    def tune(self, model: Path, name: str, *flags: str) -> tuple[Path, dict[str, Any]]:
        """Into a fresh database. The summary's seconds are those of the whole process."""
        database = self.databases / f"{name.replace('/', '-')}.jsonl"
        database.unlink(missing_ok=True)
        flags = (*flags, "--threads", str(self.options.threads), "--json")
        start = time.perf_counter()
        output = execute(self.options.bin_dir / "npu-tune", model, "-o", database, *flags)
        return database, json.loads(output) | {"seconds": time.perf_counter() - start}

    def compile(self, model: Path, name: str, *flags: str) -> Path:
        artifact = self.folder / f"{name}.so"
        Npuc(self.options.bin_dir, flags, self.folder).compile(model, artifact)
        return artifact

    def report(self, artifact: Path, inputs: dict[str, Array], *flags: str) -> dict[str, Any]:
        flags = ("--random-inputs", "--json", *flags)
        return dict(json.loads(self.npuc.run(artifact, inputs, self.options.threads, *flags)))

    def outputs(self, artifact: Path, inputs: dict[str, Array]) -> list[Array]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            count = len(self.report(artifact, inputs, "--output-dir", folder)["outputs"])
            return [np.load(Path(folder, f"output_{i}.npy")) for i in range(count)]

    def race(self, artifacts: Sequence[Path], inputs: dict[str, Array]) -> list[float]:
        """The least time of each, over rounds in which they take turns."""
        least = [float(self.report(a, inputs)["time_ms"]["min"]) for a in artifacts]
        for _, (i, artifact) in itertools.product(range(ROUNDS), enumerate(artifacts)):
            runs = max(3, round(1000 * ROUND_SECONDS / max(least[i], 0.01)))
            times = self.report(artifact, inputs, "--bench", str(runs))["time_ms"]
            least[i] = min(least[i], times["min"])
        return least

    def machine(self, name: str) -> str:
        settings = [f"--set={setting}" for setting in MACHINES[name]]
        compiler, path = self.options.bin_dir / "npu-compile", self.folder / f"{name}.json"
        path.write_text(execute(compiler, "--print-target", "--target", "npu", *settings))
        return str(path)

    def before_and_after(self, title: str, models: Sequence[str], budget: float) -> None:
        table = Table(
            title, "tuning, s", "trials", "default, ms", "tuned, ms", "speedup", "noise", "claimed"
        )
        speedups: dict[str, float] = {}

        def measure(name: str) -> None:
            case = None
            if title == "model":
                case = load_case(name, self.options.exporter, self.options.folder)
            model = case.model if case else BENCH_DIR / "kernels" / f"{name}.mlir"
            inputs = case.inputs if case else {}
            database, summary = self.tune(model, name, "--budget", str(budget))
            default = self.compile(model, "default")
            tuned = self.compile(model, "tuned", "--tuning", str(database))
            is_float = case and not name.startswith("int8/")
            expected = case.expected if case and is_float else self.outputs(default, inputs)
            checked_error(self.outputs(tuned, inputs), expected)
            # The default runs twice, which shows how much of a difference means nothing.
            before, after, again = self.race([default, tuned, default], inputs)
            speedups[name] = before / after
            times = f"{before:.4g}", f"{after:.4g}", f"{before / after:.3f}"
            spent = f"{summary['seconds']:.1f}", str(summary["trials"])
            noise = f"{abs(before / again - 1):.1%}"
            table.add(name, *spent, *times, noise, f"{summary['speedup']:.3f}")
            print(" ".join(table.rows[-1]), file=sys.stderr)

        self.each(models, measure)
        table.add("geometric mean", *[""] * 4, geometric_mean(list(speedups.values())), "", "")
        print(f"\nA budget of {budget:g} s, on {self.options.threads} of {processor()}'s threads:")
        table.print()

    def suite(self) -> None:
        self.before_and_after("model", self.options.models, self.options.budget or 300)

    def kernels(self) -> None:
        self.before_and_after("kernel", self.options.kernels, self.options.budget or 60)

    def npu(self) -> None:
        table = Table("machine", "tuning, s", "trials", "default cycles", "tuned cycles", "saved")

        def measure(name: str) -> None:
            case = load_case("int8/resnet18", self.options.exporter, self.options.folder)
            target = "--target", self.machine(name)
            budget = "--budget", str(self.options.budget or 300)
            database, summary = self.tune(case.model, f"npu-{name}", *target, *budget)
            default = self.compile(case.model, "default", *target)
            tuned = self.compile(case.model, "tuned", *target, "--tuning", str(database))
            checked_error(self.outputs(tuned, case.inputs), self.outputs(default, case.inputs), 0)
            before, after = (self.report(a, case.inputs)["npu"]["cycles"] for a in (default, tuned))
            spent = f"{summary['seconds']:.1f}", str(summary["trials"])
            table.add(name, *spent, f"{before:,}", f"{after:,}", f"{1 - after / before:.1%}")

        self.each(self.options.machines, measure)
        table.print()

    def save_case(self, name: str) -> Path:
        case, model = SEARCH_CASES[name](), self.folder / f"{name}.onnx"
        if isinstance(case, Path):
            return case
        model.write_bytes(case)
        return model

    def searches(self, model: Path, flags: Sequence[str], strategy: str) -> list[list[Any]]:
        """The trials of each seed, in order, for the kernel that costs most."""
        runs = []
        trials = self.options.trials // (1 if strategy == "random" else 2)
        for seed in range(1, self.options.seeds + 1):
            own = "--strategy", strategy, "--seed", str(seed), "--trials", str(trials)
            name = f"{model.stem}-{strategy}-{seed}"
            database, summary = self.tune(model, name, *flags, *own)
            key = summary["tasks"][0]["key"]
            records = map(json.loads, database.read_text().splitlines())
            runs.append([r for r in records if r["status"] == "trial" and r["kernel"] == key])
        return runs

    def measure_again(
        self, model: Path, flags: Sequence[str], runs: list[list[Any]]
    ) -> list[float]:
        """The least of many noisy times is too low, so each run's best is timed afresh."""
        artifacts = [self.compile(model, "default", *flags)]
        for i, trials in enumerate(runs):
            ratio, best = min(zip(ratios_of(trials), itertools.count()), default=(1.0, 0))
            database = self.folder / "best.jsonl"
            winner = json.dumps(trials[best] | {"status": "winner"}) if ratio < 1 else ""
            database.write_text(winner)
            artifacts.append(self.compile(model, f"best{i}", *flags, "--tuning", str(database)))
        default, *times = self.race(artifacts, {})
        return [least / default for least in times]

    def search(self) -> None:
        table = Table(
            "kernel",
            "random's trials",
            "random's best",
            "the model's after a third",
            "trials to reach random's",
            "for each seed",
            "both timed afresh",
        )

        def measure(name: str) -> None:
            # No algorithm then changes the kernel.
            model, flags = self.save_case(name), ["--strict-math"]
            random, learnt = (self.searches(model, flags, s) for s in ("random", "model"))
            length = 1 + max(map(len, random))
            third = max(length // 3, 1)
            bar = statistics.median(best_so_far(trials, length)[-1] for trials in random)
            curves = [best_so_far(trials, max(length // 2, 1)) for trials in learnt]
            median = [statistics.median(column) for column in zip(*curves, strict=True)]
            runs = [*random, *(trials[: third - 1] for trials in learnt)]
            ratios = self.measure_again(model, flags, runs)
            halves = ratios[: len(random)], ratios[len(random) :]
            afresh = ", ".join(f"{statistics.median(half):.3f}" for half in halves)
            reached = trials_to_reach(median, bar) if bar < 1 else "no gain, so no evidence"
            seeds = ", ".join(trials_to_reach(curve, bar) for curve in curves)
            figures = f"{bar:.4f}", f"{median[third - 1]:.4f}"
            table.add(name, str(length), *figures, reached, seeds, afresh)

        self.each(self.options.cases, measure)
        print(f"\nCosts as fractions of the default's, and medians of {self.options.seeds} seeds:")
        table.print()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    parts = ["suite", "kernels", "search", "npu"]
    add("--parts", nargs="+", choices=parts, default=parts, help="default: all")
    add("--models", nargs="+", metavar="NAME", default=SUITES["float32"], help="default: float32")
    add("--kernels", nargs="+", choices=KERNELS, default=KERNELS, help="default: all")
    add("--machines", nargs="+", choices=MACHINES, default=list(MACHINES), help="default: all")
    add("--cases", nargs="+", choices=SEARCH_CASES, default=list(SEARCH_CASES), help="default: all")
    add("--budget", type=float, metavar="SECONDS", help="default: 300, and 60 for a kernel")
    add("--trials", type=int, default=500, help="at random; the model gets half (default: 500)")
    add("--seeds", type=int, default=5, help="default: %(default)s")
    add("--threads", type=int, default=1, help="default: %(default)s")
    add("--exporter", choices=["legacy", "dynamo"], default="legacy", help="default: %(default)s")
    add("--folder", type=Path, help="where the float32 networks are kept (default: bench/exported)")
    add("--keep", type=Path, metavar="DIR", help="leave the databases there, replacing older ones")
    add_bin_dir_option(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts:
            getattr(bench, part)()
    return 1 if bench.failed else 0


if __name__ == "__main__":
    sys.exit(main())
