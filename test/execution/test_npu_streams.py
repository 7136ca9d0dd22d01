"""Streams that are written by hand or built by the explicit primitives."""

import itertools
import random
import re

import numpy as np
import pytest

from harness import ROOT

EXAMPLES = ROOT / "examples" / "npu"
NPU = ("--target", "npu")
SCOPES = {"a": "activation", "w": "weight", "c": "accumulator"}


def random_bytes(*shape, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, shape, dtype=np.int8)


def test_the_explicit_matmul(npuc):
    a, b = random_bytes(64, 64), random_bytes(64, 64, seed=1)
    artifact = npuc.compile(EXAMPLES / "explicit_matmul.mlir", *NPU)
    for flags in [(), *(("--timing-seed", seed) for seed in range(3))]:
        (c,) = npuc.run(artifact, [a, b], *flags)
        np.testing.assert_array_equal(c, a.astype(np.int32) @ b)


@pytest.mark.parametrize(
    ("m", "n", "k", "size"), [(1, 16, 48, 16), (37, 24, 8, 8), (5, 32, 96, 32)]
)
def test_other_sizes_and_machines(npuc, m, n, k, size):
    text = f"""
    func.func @main(%A: memref<{m}x{k}xi8>, %B: memref<{k}x{n}xi8>,
                    %C: memref<{m}x{n}xi32> {{npuc.output}}) attributes {{npuc.stream}} {{
      %a = npu.alloc : memref<8192xi8, "activation">
      %b = npu.alloc : memref<8192xi8, "weight">
      %c = npu.alloc : memref<2048xi32, "accumulator">
      return
    }}
    schedule.script @main {{
      schedule.npu_copy {{direction = "dram_to_sram", source = 0, destination = 3, bytes = {m * k}}}
      schedule.npu_copy {{direction = "dram_to_sram", source = 1, destination = 4, bytes = {k * n}}}
      schedule.npu_matmul {{a = 3, b = 4, c = 5, m = {m}, n = {n}, k = {k}}}
      schedule.npu_copy {{direction = "sram_to_dram", source = 5, destination = 2,
                         bytes = {4 * m * n}}}
    }}"""
    a, b = random_bytes(m, k), random_bytes(k, n, seed=1)
    (c,) = npuc.evaluate(text, [a, b], *NPU, "--set", f"matrix.size={size}")
    np.testing.assert_array_equal(c, a.astype(np.int32) @ b)


def test_the_dialect_by_hand_and_as_emitted(npuc):
    x = random_bytes(2048)
    for model in [EXAMPLES / "relu.mlir", npuc.emit(EXAMPLES / "relu.mlir", "npu", *NPU)]:
        (y,) = npuc.evaluate(model, [x], *NPU)
        np.testing.assert_array_equal(y, np.maximum(x, 0))


def test_the_manual_shows_the_examples():
    page = (ROOT / "docs/npu/explicit.md").read_text(encoding="utf-8")
    for name in ["explicit_matmul.mlir", "relu.mlir"]:
        assert (EXAMPLES / name).read_text(encoding="utf-8").split("\n", 1)[1] in page


def test_a_stream_needs_an_npu(npuc):
    npuc.compile_refuses(EXAMPLES / "relu.mlir", "is a stream, but the target", "is no NPU")


def random_work(draw, layer, source, destination):
    """One instruction on random parts of a layer's buffers, which have 1024 bytes each."""

    def place(kind, stride, unit=64):
        offset = draw.randrange(0, 512, unit)
        return f"%{kind}{layer}[{offset}] by [{stride}]"

    def dram(name):
        return f"{name}[{draw.randrange(512)}] by [{draw.choice([40, 100])}]"

    kind, other = draw.choices("awc", k=2)
    loops = f"loops [{draw.randint(1, 3)}]"
    binary = draw.choice(["add", "subtract", "multiply", "mac", "min", "max", "shift"])
    return draw.choice([
        f"npu.load {place(kind, 64, 1)}, {dram(source)} {loops} width 40 : !{kind}, !d",
        f"npu.load {place(kind, 64)}, {dram(source)} {loops} width 9 pad [1, 2] [1, 3] with -7"
        f" : !{kind}, !d",
        f"npu.store {dram(destination)}, {place(kind, 64, 1)} {loops} width 40 : !d, !{kind}",
        f"npu.matmul {draw.choice(['', 'overwrite', 'transposed'])}"
        f" {place('c', draw.choice([0, 64]))}, {place('a', 16)}, {place('w', 0)} {loops}"
        " row_stride 32 : !c, !a, !w",
        f"npu.vector {binary} i32 {place(kind, 128)}, i32 {place(other, 128)}, i8 {place('w', 32)}"
        f" {loops} width 16 : !{kind}, !{other}, !w",
        f"npu.vector lookup i8 {place('a', 32)}, i8 {place('c', 32)}, i8 {place('w', 0)} {loops}"
        " width 20 : !a, !c, !w",
        f"npu.vector requantize i8 {place('a', 32)}, i32 {place('c', 128)}, broadcast i32"
        f" {place('w', 4)}, 3, 26 {loops} width 20 zero_point 5 min -100 max 120 : !a, !c, !w",
    ])  # fmt: skip


def random_stream(seed, layers, length):
    """Layers of unrelated instructions, with a tensor in DRAM between each and the next."""
    draw = random.Random(seed)
    lines = [f'!{kind} = memref<1024xi8, "{scope}">' for kind, scope in SCOPES.items()]
    lines += ["!d = memref<1024xi8>"]
    lines += ["func.func @main(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {"]
    tensors = ["%x", *(f"%t{layer}" for layer in range(1, layers)), "%y"]
    lines += [f"{name} = npu.alloc : !d" for name in tensors[1:-1]]
    for layer, (source, destination) in enumerate(itertools.pairwise(tensors)):
        lines += [f'npu.layer "layer{layer}"']
        for kind in SCOPES:
            lines += [f"%{kind}{layer} = npu.alloc : !{kind}"]
            lines += [f"npu.load %{kind}{layer}[0], {source}[0] width 1024 : !{kind}, !d"]
        lines += [f"npu.store {destination}[0], %w{layer}[0] width 1024 : !d, !w"]
        lines += [random_work(draw, layer, source, destination) for _ in range(length)]
    return "\n".join([*lines, "return", "}"])


def small_machine(depth):
    settings = [f"sram.{scope}_bytes=2048" for scope in SCOPES.values()]
    settings += [f"queues.instructions={depth}", f"queues.tokens={depth}"]
    return [*NPU, *(word for setting in settings for word in ("--set", setting))]


@pytest.mark.parametrize("depth", [1, 2, 16])
def test_random_streams_keep_their_meaning_at_any_queue_depth(npuc, depth):
    """The compile proves each free of races and deadlock, and the interpreter gives the answer."""
    model = npuc.save(random_stream(depth, layers=6, length=150))
    flags = npuc.input_flags([random_bytes(1024, seed=depth)])
    npuc.succeed("npu-check", model, *flags, *small_machine(depth))


def test_every_token_is_needed(npuc):
    lines = npuc.emit(random_stream(7, layers=3, length=25), "npu", *small_machine(16)).splitlines()
    queues = {}
    for number, line in enumerate(lines):
        if match := re.match(r"\s*npu\.(push|pop) (\w+ -> \w+)", line):
            queues.setdefault(match[2], {"push": [], "pop": []})[match[1]].append(number)
    pairs = [pair for ends in queues.values() for pair in zip(*ends.values(), strict=True)]
    assert len(pairs) > 30
    mutants = ["\n".join(line for i, line in enumerate(lines) if i not in pair) for pair in pairs]
    result = npuc.call(
        "npu-opt", "--npu-encode", "--split-input-file", npuc.save("\n// -----\n".join(mutants))
    )
    assert len(re.findall(r"error: stream @main_stream: .*race", result.stderr)) == len(pairs)
