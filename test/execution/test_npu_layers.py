"""Quantised layers on accelerators of many shapes: exact, and within a step of ONNX Runtime.

NPUC_RANDOM_LAYERS sets how many seeded models of random layers each machine gets.
"""

import json
import os

import numpy as np
import pytest

from harness import reference
from quantized_models import BLOCKS, LAYERS, STYLES, Net, Style, build, window_outputs

MACHINES = {
    "default": [],
    "8x8": ["matrix.size=8", "vector.lanes=32", "matrix.rows=2"],
    "32x32": ["matrix.size=32", "dram.bytes_per_cycle=32"],
    "64x64": ["matrix.size=64", "vector.lanes=8"],
    "cramped": [
        "sram.activation_bytes=12288",
        "sram.weight_bytes=4096",
        "sram.accumulator_bytes=2048",
        "queues.instructions=2",
        "queues.tokens=1",
    ],
}
POWERS_OF_TWO = Style(signed=True, power_of_two=True)
SEEDS = range(int(os.environ.get("NPUC_RANDOM_LAYERS", "1")))


def flags_for(machine):
    if machine == "vta":
        return ["--target", "vta"]
    settings = [word for setting in MACHINES[machine] for word in ("--set", setting)]
    return ["--target", "npu", "--no-fallback", *settings]


def counters(npuc, artifact):
    return json.loads(npuc.succeed("npu-run", artifact, "--random-inputs", "--json"))["npu"]


def check_exact(npuc, model, inputs, flags):
    """Returns the outputs, which no timing changes and which the interpreter gives too."""
    path = npuc.save(model)
    artifact = npuc.compile(path, *flags)
    outputs = npuc.run(artifact, inputs)
    for ours, shuffled in zip(outputs, npuc.run(artifact, inputs, "--timing-seed", 7), strict=True):
        np.testing.assert_array_equal(ours, shuffled)
    report = npuc.succeed("npu-check", path, *flags, *npuc.input_flags(inputs))
    assert report.count("largest error 0, allowed 0\n") == len(outputs)
    assert counters(npuc, artifact)["host_macs"] == 0
    return outputs


def check_layers(npuc, model, inputs, flags):
    outputs = check_exact(npuc, model, inputs, flags)
    for position, (ours, theirs) in enumerate(zip(outputs, reference(model, inputs), strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.abs(ours.astype(int) - theirs).max() <= 1, position


def random_window(pick, sizes, dilates):
    while True:
        kernel = [pick(1, 5), pick(1, 5)]
        window = {"strides": [pick(1, 3), pick(1, 3)], "pads": [pick(0, k - 1) for k in kernel * 2]}
        if dilates:
            window["dilations"] = [pick(1, 2), pick(1, 3)]
        if min(window_outputs(sizes, kernel, **window)) > 0:
            return kernel, window


def random_layer(net, kind):
    def pick(low, high):
        return int(net.random.integers(low, high + 1))

    groups = {"grouped": pick(2, 4), "depthwise": pick(2, 50)}.get(kind, 1)
    channels = groups * (1 if kind == "depthwise" else pick(1, 70))
    shape = (pick(1, 2), channels, pick(1, 24), pick(1, 24))
    if kind == "matmul":
        return net.gemm(net.input(pick(1, 70), pick(1, 300)), pick(1, 90))
    x = net.input(*shape)
    if kind in ("conv", "grouped", "depthwise"):
        kernel, window = random_window(pick, shape[2:], dilates=True)
        outputs = groups * (pick(1, 2) if kind == "depthwise" else pick(1, 50))
        return net.conv(x, outputs, kernel, [None, "relu"][pick(0, 1)], group=groups, **window)
    if kind in ("max_pool", "average_pool"):
        kernel, window = random_window(pick, shape[2:], dilates=False)
        return getattr(net, kind)(x, kernel, **window)
    if kind == "concat":
        return net.concat([x, net.input(shape[0], pick(1, 40), *shape[2:])])
    if kind == "add":
        return net.binary("Add", x, net.input(*shape))
    return net.global_pool(x) if kind == "global_pool" else net.function("Tanh", x, 0.5)


KINDS = ["conv", "conv", "grouped", "depthwise", "matmul", "max_pool", "add", "concat"]
KINDS += ["average_pool", "global_pool", "table"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("machine", [*MACHINES, "vta"])
def test_random_layers(npuc, machine, seed):
    seed = seed * (len(MACHINES) + 1) + [*MACHINES, "vta"].index(machine)
    style = POWERS_OF_TWO if machine == "vta" else STYLES[(seed + seed // 6) % len(STYLES)]
    net = Net(style, seed)
    model, inputs = net.finish(*[random_layer(net, kind) for kind in KINDS])
    check_layers(npuc, model, inputs, flags_for(machine))


def test_every_kind_of_layer(npuc):
    check_layers(npuc, *build(list(LAYERS)), flags_for("default"))


@pytest.mark.parametrize("machine", ["default", "cramped", "vta"])
def test_blocks(npuc, machine):
    style = POWERS_OF_TWO if machine == "vta" else Style()
    check_exact(npuc, *build(list(BLOCKS), style), flags_for(machine))


def test_a_shared_operand_of_a_window_that_is_cut_unevenly(npuc):
    """Weights with zero points make two convolutions of one padded tile."""
    net = Net(Style(asymmetric=True))
    window = {"strides": [1, 3], "dilations": [2, 2], "pads": [1, 1, 2, 2]}
    model, inputs = net.finish(net.conv(net.input(1, 58, 23, 23), 40, [3, 3], **window))
    check_layers(npuc, model, inputs, [*flags_for("cramped"), "--set=sram.activation_bytes=4096"])


def wide_convolution():
    net = Net()
    return net.finish(net.conv(net.input(1, 96, 28, 28), 96, [3, 3], pads=[1] * 4))[0]


def test_virtual_threads_hide_the_loads(npuc):
    model = npuc.save(wide_convolution())
    alone = counters(npuc, npuc.compile(model, "--target", "npu", "--virtual-threads", 1))
    overlapped = counters(npuc, npuc.compile(model, "--target", "npu"))
    assert alone["macs"] == overlapped["macs"] == 96 * 96 * 9 * 28 * 28
    assert alone["mac_utilization"] < 0.95 < overlapped["mac_utilization"] <= 1


def test_a_larger_array_is_used(npuc):
    artifact = npuc.compile(wide_convolution(), *flags_for("32x32"))
    assert counters(npuc, artifact)["mac_utilization"] > 0.9


def test_no_layer_seems_to_use_more_than_the_whole_array(npuc):
    model, _ = build(list(BLOCKS))
    total = counters(npuc, npuc.compile(model, "--target", "npu"))
    assert sum(layer["cycles"] for layer in total["layers"]) == total["cycles"]
    assert all(layer["macs"] <= 256 * layer["cycles"] for layer in total["layers"])


def test_a_concat_of_whole_blocks_moves_nothing(npuc):
    model, _ = build("fire")
    layers = counters(npuc, npuc.compile(model, "--target", "npu"))["layers"]
    assert [layer["dram_bytes"] for layer in layers if layer["name"] == "concat"] == [0]


def test_a_concat_that_must_copy_takes_few_instructions(npuc):
    net = Net()
    x = net.input(2, 32, 16, 16)
    model, inputs = net.finish(net.concat([x, x]))
    [name] = [each.name for each in model.graph.node if each.op_type == "Concat"]
    flags = [*flags_for("default"), "--place", f"{name}=npu"]
    check_layers(npuc, model, inputs, flags)
    total = counters(npuc, npuc.compile(model, *flags))
    assert total["cycles"] < 1.25 * total["dram_bytes"] / 16


def test_threads_that_do_not_fit(npuc):
    flags = ["--target", "npu", "--set", "sram.weight_bytes=1024", "--virtual-threads", "8"]
    words = ["for 8 virtual threads", "sram.weight_bytes is 1024", "conv"]
    npuc.compile_refuses(wide_convolution(), *words, flags=flags)
