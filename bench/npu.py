"""Counts the modelled cycles of int8 networks on an NPU, and prints Markdown tables.

A count needs a right answer: the interpreter's, bit for bit, and in every QuantizeLinear result
ONNX Runtime's to within one step. The exit status is 1 if a network fails.
"""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmark import BENCH_DIR, Table, add_bin_dir_option, export
from contenders import BenchmarkError, Npuc, execute
from integers import check
from quantize import quantize

MODELS = ["resnet18", "resnet50", "mobilenet_v2", "squeezenet", "efficientnet_b0", "dqn"]


def measure(npuc: Npuc, model: Path) -> list[str]:
    with np.load(model.with_suffix(".inputs.npz")) as archive:
        inputs = dict(archive)
    check(npuc, model, inputs)
    artifact = npuc.folder / "model.so"
    seconds = npuc.compile(model, artifact)
    run: dict[str, Any] = json.loads(npuc.run(artifact, inputs, 1, "--json"))
    execute(*npuc.compile_command(model, artifact), "--virtual-threads", "1")
    alone = json.loads(npuc.run(artifact, inputs, 1, "--json"))["npu"]
    return [
        f"{run['npu']['cycles'] / 1e6:.2f}",
        f"{run['npu']['mac_utilization']:.1%}",
        f"{alone['cycles'] / 1e6:.2f}",
        f"{run['npu']['dram_bytes'] / 1e6:.1f}",
        str(run["npu"]["host_macs"]),
        f"{seconds:.1f}",
        f"{run['time_ms']['min'] / 1000:.2f}",
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", metavar="NAME", default=MODELS, help="default: %(default)s")
    add(
        "--folder",
        type=Path,
        default=BENCH_DIR / "exported" / "int8",
        help="where the int8 networks are kept (default: bench/exported/int8)",
    )
    add(
        "--compile-flags",
        type=shlex.split,
        metavar="FLAGS",
        default=[],
        help="passed to npu-compile, as in --compile-flags='--set matrix.size=32'",
    )
    add_bin_dir_option(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    table = Table(
        "model",
        "M cycles",
        "MAC utilisation",
        "M cycles, one thread",
        "DRAM, MB",
        "host MACs",
        "compile, s",
        "simulate, s",
    )
    failed = False
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as folder:
        npuc = Npuc(options.bin_dir, ["--target", "npu", *options.compile_flags], Path(folder))
        for name in options.models:
            print(f"measuring {name}", file=sys.stderr)
            model = options.folder / f"{name}.onnx"
            try:
                if not model.exists():
                    quantize(export(name, "legacy", None), options.folder)
                table.add(name, *measure(npuc, model))
            except (BenchmarkError, OSError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failed = True
    table.print()
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
