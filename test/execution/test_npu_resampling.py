"""Layers that move elements between positions and channels, on the simulator."""

import json

import numpy as np
import pytest

from harness import assert_all_close, reference
from quantized_models import Net, Style

NPU = ("--target", "npu")


def transposed(net, x, channels, kernel, group=1, **attributes):
    w = net.weight((x.shape[1], channels // group, *kernel), 1)
    rank = len(kernel)
    strides, pads = attributes["strides"], attributes.get("pads", [0] * 2 * rank)
    dilations = attributes.get("dilations", [1] * rank)
    more = attributes.get("output_padding", [0] * rank)
    sizes = [
        (x.shape[2 + d] - 1) * strides[d] + (kernel[d] - 1) * dilations[d] + 1 + more[d]
        for d in range(rank)
    ]
    sizes = [size - pads[d] - pads[rank + d] for d, size in enumerate(sizes)]
    y = net.activation((x.shape[0], channels, *sizes), x.spread * w.spread * 6)
    operands = [x, w] if group > 1 else [x, w, net.bias(x, w, channels, y.spread)]
    return net.layer("ConvTranspose", operands, y, group=group, **attributes)


def transposed_convolutions(net):
    x = net.input(2, 6, 4, 5)
    return [
        transposed(net, x, 20, [2, 2], strides=[2, 2]),
        transposed(net, x, 3, [4, 3], strides=[2, 2], pads=[1, 1, 1, 0], output_padding=[0, 1]),
        transposed(net, x, 4, [2, 3], 2, strides=[3, 1], dilations=[2, 2], pads=[4, 1, 0, 2]),
        transposed(net, net.input(1, 5, 9), 17, [5], strides=[4], pads=[3, 2]),
    ]


def resize(net, x, rows, columns):
    y = net.like(x, (*x.shape[:2], x.shape[2] * rows, x.shape[3] * columns))
    scales = net.constant(np.float32([1, 1, rows, columns]))
    return net.quantize(net.op("Resize", [net.real(x), "", scales]), y)


def moves(net):
    x = net.conv(net.input(1, 16, 4, 6), 20, [1, 1])
    steps = [np.int64(each) for each in ([1, 1, 0], [20, 4, 6], [1, 2, 3], [3, 2, 4])]
    return [
        net.function("Sigmoid", resize(net, x, 2, 3), 0.5),
        resize(net, net.conv(x, 5, [1, 1]), 1, 2),
        net.move("DepthToSpace", x, net.like(x, (1, 5, 8, 12)), blocksize=2),
        net.move("DepthToSpace", x, net.like(x, (1, 5, 8, 12)), blocksize=2, mode="CRD"),
        net.move("SpaceToDepth", x, net.like(x, (1, 80, 2, 3)), blocksize=2),
        net.move("Gather", x, net.like(x, (1, 3, 4, 6)), np.int64([17, 0, -2]), axis=1),
        net.move("Slice", x, net.like(x, (1, 7, 2, 2)), *steps),
        net.move("GlobalMaxPool", x, net.like(x, (1, 20, 1, 1))),
    ]


def first_layers(net):
    return [
        net.function("Tanh", net.conv(net.input(1, 3, 13, 15), 20, [3, 3], pads=[1] * 4), 0.5),
        net.conv(net.input(2, 1, 14, 17), 6, [5, 4], dilations=[1, 2], pads=[0, 3, 1, 0]),
        net.conv(net.input(1, 1, 301), 8, [40], strides=[2]),
    ]


def report_of(npuc, model, *flags):
    path = npuc.fresh_path("report", ".json")
    artifact = npuc.compile(model, *NPU, "--report", path, *flags)
    return artifact, json.loads(path.read_text())


@pytest.mark.parametrize(
    ("build", "style"),
    [
        (transposed_convolutions, Style(asymmetric=True)),
        (moves, Style()),
        (first_layers, Style(signed=True)),
    ],
)
def test_all_runs_in_one_stream(npuc, build, style):
    net = Net(style)
    model, inputs = net.finish(*build(net))
    artifact, report = report_of(npuc, model, "--no-fallback")
    assert {each["device"] for each in report["placement"]} == {"npu"}
    assert len({layer["step"] for layer in report["entries"][0]["npu"]["layers"]}) == 1
    outputs = npuc.run(artifact, inputs)
    assert_all_close(outputs, npuc.evaluate(model, inputs))
    for ours, theirs in zip(outputs, reference(model, inputs), strict=True):
        assert len(np.unique(theirs)) > 10
        assert np.abs(ours.astype(int) - theirs).max() <= 2
        assert np.mean(ours != theirs) < 0.02


@pytest.mark.parametrize("accumulators", [1024, 4096])
def test_phases_fit_a_small_machine(npuc, accumulators):
    net = Net()
    x = net.input(1, 3, 13, 15)
    model, inputs = net.finish(
        net.conv(x, 20, [3, 3]), transposed(net, net.input(1, 5, 9), 17, [5], strides=[4])
    )
    flags = (*NPU, "--set", f"sram.accumulator_bytes={accumulators}")
    assert_all_close(npuc.evaluate(model, inputs, *flags), npuc.evaluate(model, inputs))


def test_a_first_layer_fills_its_lanes(npuc):
    net = Net()
    model, _ = net.finish(net.conv(net.input(1, 1, 68, 68), 16, [5, 5]))
    taps_alone = 64 * 64 * 25
    assert report_of(npuc, model)[1]["entries"][0]["npu"]["cycles"] < taps_alone / 4


def test_a_shuffle_is_copied_and_not_multiplied(npuc):
    net = Net()
    x = net.conv(net.input(1, 16, 3, 3), 128, [1, 1])
    picks = np.arange(128).reshape(2, 64).T.ravel()[:64]
    half = net.move("Gather", x, net.like(x, (1, 64, 3, 3)), picks, axis=1)
    model, _ = net.finish(net.conv(half, 16, [1, 1]))
    layers = report_of(npuc, model)[1]["entries"][0]["npu"]["layers"]
    assert sum("conv" in layer["name"] for layer in layers) == 2


def test_a_last_concat_stays_with_the_host(npuc):
    net = Net()
    x = net.input(1, 16, 3, 3)
    heads = []
    for channels in (8, 12):
        y = net.conv(x, channels, [1, 1])
        y = net.move("Transpose", y, net.like(y, (1, 3, 3, channels)), perm=[0, 2, 3, 1])
        shape = (1, 9 * channels // 4, 4)
        heads.append(net.move("Reshape", y, net.like(y, shape), np.int64(shape)))
    model, inputs = net.finish(net.concat(heads))
    artifact, report = report_of(npuc, model)
    assert len({layer["step"] for layer in report["entries"][0]["npu"]["layers"]}) == 1
    assert_all_close(npuc.run(artifact, inputs), npuc.evaluate(model, inputs))


def test_a_concat_of_the_hosts_data_stays_there(npuc):
    net = Net()
    x = net.input(1, 16, 3, 3)
    model, _ = net.finish(net.concat([x, x]), net.conv(x, 4, [1, 1]))
    placement = report_of(npuc, model, "--no-fallback")[1]["placement"]
    assert [each["device"] for each in placement if each["operator"] == "concat"] == ["host"]
