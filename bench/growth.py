"""Measures how compile time grows with a network's depth, and run time with its batch.

Every program's answer is checked. The exit status is 1 if one fails to compile or is wrong.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from benchmark import (
    Case,
    Table,
    add_timing_options,
    checked_error,
    load_case,
    npuc_turn,
    positive,
)
from contenders import BenchmarkError, Npuc, processor, reference_outputs

FACTOR = 10
MODELS = ["resnet18", "mobilenet_v2", "dqn", "dcgan", "resnet50", "squeezenet", "efficientnet_b0"]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def weight(self, *shape: int) -> str:
        """Small enough that a thousand residual layers stay finite."""
        values = 0.02 * self.random.standard_normal(shape, np.float32)
        self.weights.append(onnx.numpy_helper.from_array(values, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name


def convolutions(graph: Graph, x: str, width: int) -> str:
    y = graph.add("Conv", x, graph.weight(width, 32, 3, 3), graph.weight(width), pads=[1] * 4)
    y = graph.add("Conv", graph.add("Relu", y), graph.weight(32, width, 1, 1), graph.weight(32))
    return graph.add("Add", x, y)


def attention(graph: Graph, x: str, width: int) -> str:
    normal = graph.add("LayerNormalization", x, graph.weight(64), graph.weight(64))
    query, key, value = (graph.add("MatMul", normal, graph.weight(64, width)) for _ in range(3))
    scores = graph.add("MatMul", query, graph.add("Transpose", key, perm=[0, 2, 1]))
    mixed = graph.add("MatMul", graph.add("Softmax", scores), value)
    return graph.add("Add", x, graph.add("MatMul", mixed, graph.weight(width, 64)))


Block = Callable[[Graph, str, int], str]
BLOCKS: dict[Block, tuple[int, ...]] = {convolutions: (1, 32, 14, 14), attention: (1, 32, 64)}


def write_stack(path: Path, block: Block, widths: list[int]) -> Case:
    graph, x = Graph(), "x"
    for width in widths:
        x = block(graph, x, width)
    shape = BLOCKS[block]
    ends = [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape) for n in ("x", x)]
    proto = onnx.helper.make_graph(graph.nodes, "stack", ends[:1], ends[1:], graph.weights)
    opsets = [onnx.helper.make_opsetid("", 19)]
    onnx.save(onnx.helper.make_model(proto, opset_imports=opsets, ir_version=9), path)
    inputs = {"x": graph.random.standard_normal(shape, np.float32)}
    return Case(block.__name__, path, inputs, reference_outputs(path, inputs))


def compile_seconds(npuc: Npuc, case: Case, artifact: Path) -> float:
    seconds = npuc.compile(case.model, artifact)
    checked_error(npuc.outputs(artifact, case.inputs, 1), case.expected)
    return seconds


def measure_depth(npuc: Npuc, blocks: int, table: Table) -> None:
    """Equal blocks share their kernels, which shows the rest of the compiler; others do not."""
    model, artifact = npuc.folder / "stack.onnx", npuc.folder / "stack.so"
    for block in BLOCKS:
        for kind, count in ("equal", FACTOR * blocks), ("different", blocks):
            print(f"measuring {kind} blocks of {block.__name__}", file=sys.stderr)
            widths = [32 + (0 if kind == "equal" else i) for i in range(FACTOR * count)]
            # Widths differ in cost, so the short stacks together hold just the long one's blocks.
            stacks = [widths[i::FACTOR] for i in range(1 if kind == "equal" else FACTOR)]
            *shorts, long = (
                compile_seconds(npuc, write_stack(model, block, some), artifact)
                for some in (*stacks, widths)
            )
            short = sum(shorts) / len(shorts)
            figures = f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}"
            table.add(f"{block.__name__}, {kind}", f"{count}, {FACTOR * count}", *figures)


def with_larger_batch(case: Case, path: Path) -> Case:
    model = onnx.load(case.model)
    del model.graph.value_info[:]
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.shape.dim[0].dim_value *= FACTOR
    onnx.save(model, path)
    # Each element of the batch differs, so that none can stand in for another.
    inputs = {
        name: np.concatenate([np.roll(array, i) for i in range(FACTOR)])
        for name, array in case.inputs.items()
    }
    try:
        return Case(case.name, path, inputs, reference_outputs(path, inputs))
    except Exception as error:  # ONNX Runtime's errors have no other base
        raise BenchmarkError(f"{case.name} was exported for one batch size: {error}") from error


def measure_batch(npuc: Npuc, name: str, options: argparse.Namespace, table: Table) -> None:
    print(f"measuring {name}", file=sys.stderr)
    single = load_case(name, "legacy", options.folder)
    cases = {
        npuc.folder / "single.so": single,
        npuc.folder / "batch.so": with_larger_batch(single, npuc.folder / "batch.onnx"),
    }
    seconds = [compile_seconds(npuc, case, artifact) for artifact, case in cases.items()]
    for threads in options.threads:
        turns = [
            npuc_turn(npuc, path, case.inputs, threads, npuc.first_run(path, case.inputs, threads))
            for path, case in cases.items()
        ]
        rounds = [[turn(options.seconds) for turn in turns] for _ in range(options.rounds)]
        one, many = np.min(rounds, axis=0)
        ratios = f"{many / one:.1f}", f"{seconds[1] / seconds[0]:.1f}"
        table.add(name, str(threads), f"{one:.2f}", f"{many:.2f}", *ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=["depth", "batch"], help="measure just one of them")
    add("--blocks", type=positive, default=5, help="in the shortest stack (default: %(default)s)")
    add("--models", nargs="+", metavar="NAME", default=MODELS, help="default: %(default)s")
    add_timing_options(parser)
    options = parser.parse_args()
    depth = Table("blocks", "how many", "compile, s", f"with {FACTOR} times as many", "ratio")
    batch = Table(
        "model", "threads", "batch 1, ms", f"batch {FACTOR}, ms", "ratio", "of compile times"
    )
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as folder:
        npuc = Npuc(options.bin_dir, options.compile_flags, Path(folder))
        try:
            if options.only != "batch":
                measure_depth(npuc, options.blocks, depth)
            for name in options.models if options.only != "depth" else []:
                measure_batch(npuc, name, options, batch)
        except (BenchmarkError, OSError) as error:
            print(f"growth: {error}", file=sys.stderr)
            return 1
        finally:
            print(f"{processor()}.")
            depth.print()
            batch.print()
    return 0


if __name__ == "__main__":
    sys.exit(main())
