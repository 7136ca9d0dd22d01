"""Networks on --target vta give NumPy's integers, bit for bit and under any timing.

The simulator refuses ALU opcode 4 and a micro-op hazard, so every run here also checks those.
"""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from test_npu_placement import convolutions, groups, matmuls, movement, pools, residual_network

from harness import ROOT, assert_all_close, assert_refused, random_array, reference
from integer_graphs import Graph
from onnx_models import make_model, node

SAME = {"pads": [1, 1, 1, 1]}
TARGET = ("--target", "vta", "--no-fallback")
SMALL = ["sram.activation_bytes=2048", "sram.weight_bytes=4096", "sram.accumulator_bytes=4096"]


def run(npuc, build, *settings, seed=0):
    """Checks the results, and returns the text of the only stream."""
    g = Graph(seed, shifts_only=True)
    results = build(g)
    flags = [word for setting in settings for word in ("--set", setting)]
    artifact = npuc.compile(g.text(*results), *TARGET, *flags)
    inputs, dump = [x.value for x in g.inputs], npuc.fresh_path("dump")
    for options in (("--dump-streams", dump), ("--timing-seed", 1)):
        assert_all_close(npuc.run(artifact, inputs, *options), [y.value for y in results])
    (stream,) = dump.glob("*.bin")
    return npuc.succeed("npu-sim", "disassemble", stream)


def requantize(g, x, bias, shift, multiplier=1, zero=0):
    bias, shift = (np.reshape(v, (-1, 1, 1)) if np.ndim(v) else np.int64(v) for v in (bias, shift))
    total = (x.value + bias.astype(np.int32)).astype(np.int64) * multiplier
    value = np.clip(((total + (1 << shift >> 1)) >> shift) + zero, -128, 127).astype(np.int8)
    operands = [x, g.constant(bias), g.constant(multiplier), g.constant(shift, np.int8)]
    return g.op("requantize", operands, value, to="i8", zero_point=zero)


def shifts(g):
    """Beyond what one ALU op can shift, what an immediate holds, and what a bias can take in."""
    x = g.input(1, 16, 3, 4, dtype=np.int8)

    def sums(factor):
        return g.binary("mul", g.conv_sums(x, 32, (1, 1)), g.constant(factor))

    bias, spread = g.draw(32, np.int16), np.arange(32)
    return [
        requantize(g, sums(1), bias, spread % 13, zero=-5),
        requantize(g, sums(512), 0, 17 + spread % 4),
        requantize(g, sums(4096), bias, 21, zero=100),
        requantize(g, sums(4096), 0, 22),
        requantize(g, sums(4096), -100_000, 29, zero=-128),
        requantize(g, sums(64), bias, spread * 2, zero=3),
        requantize(g, sums(1), 2**31 - 2**19, 25),
        requantize(g, g.centred(x), 3, 1, multiplier=8, zero=7),
    ]


def padding(g):
    """Wider than a load's, not zero, and whole tiles of it."""
    x = g.input(1, 20, 5, 4, dtype=np.int8)
    return [
        g.conv(x, 16, (3, 3), dilations=[17, 16], pads=[17, 16, 17, 16]),
        g.conv(x, 3, (1, 1), pads=[30, 2, 1, 20]),
        g.max_pool(x, (3, 3), **SAME),
        g.conv(g.pad(x, [0, 0, 1, 2, 0, 0, 0, 1], -77), 5, (2, 2)),
    ]


def few_accumulators(g):
    """Reductions into one, two and three rows, which leave no order that avoids the hazard."""
    return [
        y
        for channels in (16, 32, 48)
        for y in (
            g.conv(g.input(1, 48, 3, 3), channels, (3, 3)),
            g.average_pool(g.input(1, channels, 4, 4), (4, 4)),
            g.max_pool(g.input(1, channels, 2, 3), (2, 3)),
        )
    ]


NETWORKS = [residual_network, convolutions, groups, pools, matmuls, movement, shifts, padding]


@pytest.mark.parametrize("build", NETWORKS)
def test_a_network_is_exact(npuc, build):
    run(npuc, build)


@pytest.mark.parametrize("build", [residual_network, shifts, padding])
def test_a_network_is_exact_in_small_buffers(npuc, build):
    text = run(npuc, build, *SMALL, "sram.micro_op_bytes=32", "queues.tokens=1")
    assert text.count("load micro_op dram=") > 1


def field(line, key, absent):
    found = re.search(rf" {key}=([\d,]+)", line)
    return [int(number) for number in found[1].split(",")] if found else absent


def test_no_accumulator_is_written_twice_within_three_steps(npuc):
    text = run(npuc, few_accumulators)
    data = bytes.fromhex("".join(re.findall(r"^data ([0-9a-f ]+)$", text, re.MULTILINE)))
    assert text.count("load micro_op dram=") == 1
    destinations = np.frombuffer(data, "<u4") % 2048
    lines = re.findall(r"^(?:gemm|add|max) .*", text, re.MULTILINE)
    assert len(lines) > 50
    for line in lines:
        sequence = destinations[field(line, "begin", [0])[0] : field(line, "end", [0])[0]]
        (rows, columns), (down, across) = (
            field(line, "loops", []),
            field(line, "destination", [0, 0]),
        )
        order = [
            row * down + column * across + int(first)
            for row in range(rows)
            for column in range(columns)
            for first in sequence
        ]
        assert all(order[i] not in order[i + 1 : i + 3] for i in range(len(order))), line


def test_a_convolution_keeps_the_matrix_engine_busy(npuc):
    g = Graph(shifts_only=True)
    y = g.conv(g.input(1, 256, 14, 14), 256, (3, 3), relu=True, **SAME)
    artifact, dump = npuc.compile(g.text(y), *TARGET), npuc.fresh_path("dump")
    assert_all_close(npuc.run(artifact, [g.inputs[0].value], "--dump-streams", dump), [y.value])
    report = json.loads(npuc.succeed("npu-sim", "run", dump / "stream_0.bin", "--json"))
    assert 14 * 14 * 256 * 9 / report["cycles"] > 0.92
    text = npuc.succeed("npu-sim", "disassemble", dump / "stream_0.bin")
    assert text.count("load micro_op dram=") == text.count("load accumulator") == 1
    assert re.search(r"\nfinish pop=store .*\n$", text)


def test_other_scales_are_refused_with_the_way_out(npuc):
    g = Graph()
    y = g.conv(g.input(1, 16, 4, 4), 16)
    npuc.compile_refuses(g.text(y), "not powers of two", "docs/npu/vta.md", flags=TARGET)


def float_model():
    constants = {
        "w": random_array(20, 3, 3, 3)
        * np.logspace(0, -9, 20, dtype=np.float32)[:, None, None, None],
        "b": random_array(20),
        "v": random_array(20, 20, 1, 1) / 4,
        "f": random_array(10, 320),
    }
    nodes = [
        node("Conv", "x w b", "c", **SAME),
        node("Relu", "c", "r"),
        node("Conv", "r v", "d"),
        node("Add", "d r", "s"),
        node("Relu", "s", "t"),
        node("MaxPool", "t", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", "p", "q"),
        node("Gemm", "q f", "y", transB=1),
    ]
    return make_model(nodes, {"x": [1, 3, 8, 8]}, constants=constants)


def quantize(npuc, *arguments):
    command = [sys.executable, str(ROOT / "scripts" / "quantize_pow2.py"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=npuc.folder)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_float_model_runs_on_vta(npuc, per_channel):
    samples, path = random_array(4, 3, 8, 8), npuc.folder / "pow2.onnx"
    flags = (
        ["--per-channel", "--data", npuc.save_array(samples)] if per_channel else ["--random", 4]
    )
    result = quantize(npuc, npuc.save(float_model()), "-o", path, *flags)
    assert result.returncode == 0, result.stderr
    constants = {c.name: onnx.numpy_helper.to_array(c) for c in onnx.load(path).graph.initializer}
    assert constants["w_scale"].size == (20 if per_channel else 1)
    assert not any(value.any() for name, value in constants.items() if "zero_point" in name)

    inputs = [samples[:1]]
    outputs = npuc.evaluate(path, inputs, *TARGET)
    assert_all_close(outputs, npuc.evaluate(path, inputs), 0)
    assert_all_close(outputs, reference(float_model(), inputs), 0.1)


def test_the_quantiser_names_data_of_the_wrong_shape(npuc):
    data = npuc.save_array(random_array(2, 8, 8, 3))
    result = quantize(npuc, npuc.save(float_model()), "-o", "pow2.onnx", "--data", data)
    assert_refused(result, data.name, "input 'x' has shape [1, 3, 8, 8], not [2, 8, 8, 3]")
    assert not (npuc.folder / "pow2.onnx").exists()
