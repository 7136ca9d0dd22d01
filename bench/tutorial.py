"""Times each step of docs/guides/schedule.md beside ONNX Runtime's MatMul, on one thread.

The steps and the peer take turns over several rounds, and the least time of each is compared.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from benchmark import BENCH_DIR, Table, checked_error, positive
from contenders import BenchmarkError, Npuc, Peer, processor, reference_outputs

STEPS = BENCH_DIR.parent / "examples" / "tutorial"
SIZE = 1024
TURN_MS = 500


def save_peer_model(path: Path) -> None:
    """Both operands are inputs, as they are in the tutorial, so neither is packed beforehand."""
    a, b, c = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [SIZE, SIZE])
        for name in ("input_0", "input_1", "output_0")
    )
    node = onnx.helper.make_node("MatMul", [a.name, b.name], [c.name])
    graph = onnx.helper.make_graph([node], "matmul", [a, b], [c])
    opsets = [onnx.helper.make_opsetid("", 19)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def measure(npuc: Npuc, rounds: int) -> Table:
    peer = npuc.folder / "matmul.onnx"
    save_peer_model(peer)
    generator = np.random.default_rng(0)
    inputs = {f"input_{i}": generator.standard_normal((SIZE, SIZE), np.float32) for i in range(2)}
    expected = reference_outputs(peer, inputs)
    times: dict[Path, list[float]] = {}
    for script in sorted(STEPS.glob("[0-9]*.mlir")):
        source, artifact = npuc.folder / script.name, npuc.folder / f"{script.stem}.so"
        source.write_bytes((STEPS / "matmul.mlir").read_bytes() + script.read_bytes())
        npuc.compile(source, artifact)
        checked_error(npuc.outputs(artifact, inputs, 1), expected)
        times[artifact] = [npuc.least_ms(artifact, inputs, 1, 1)]
    peer_times = []
    for _ in range(rounds):
        with Peer("onnxruntime", sys.executable, npuc.folder).started(peer, inputs, 1) as (turn, _):
            peer_times.append(turn.least_ms(TURN_MS / 1000))
        for artifact, so_far in times.items():
            # A step that takes longer than a turn has been timed well enough.
            if runs := int(TURN_MS / min(so_far)):
                so_far.append(npuc.least_ms(artifact, inputs, 1, runs))

    table = Table("step", "ms", "GFLOP/s", "of ONNX Runtime's speed")
    rows = {artifact.stem: min(so_far) for artifact, so_far in times.items()}
    for name, ms in (rows | {"ONNX Runtime": min(peer_times)}).items():
        table.add(name, f"{ms:.1f}", f"{2 * SIZE**3 / ms / 1e6:.1f}", f"{min(peer_times) / ms:.1%}")
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: %(default)s")
    options = parser.parse_args()
    bin_dir = Path(os.environ.get("NPUC_BIN_DIR", BENCH_DIR.parent / "build" / "bin"))
    with tempfile.TemporaryDirectory() as folder:
        try:
            table = measure(Npuc(bin_dir, ["--dim", f"n={SIZE}"], Path(folder)), options.rounds)
        except BenchmarkError as failure:
            print(f"tutorial: {failure}", file=sys.stderr)
            return 1
    print(f"{processor()}, one thread. ONNX Runtime {onnxruntime.__version__}.")
    table.print()
    return 0


if __name__ == "__main__":
    sys.exit(main())
