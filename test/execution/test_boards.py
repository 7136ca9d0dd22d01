"""AArch64 and RISC-V under qemu-user: answers through npu-rpc, and what the loader refuses."""

import json
import re

import numpy as np
import pytest
from boards import BOARDS, riscv_with_vectors, run_remotely

from harness import assert_all_close, assert_refused, describe, random_array, reference
from onnx_models import make_model, node, single_op
from quantized_models import Net, build

X = random_array(7)
RELU = single_op("Relu", X)


def float_network():
    """Borders, ragged channels, a window, and functions that no library may be asked for."""
    shapes = {"stem": (10, 3, 3, 3), "bias": (10,), "depthwise": (10, 1, 3, 3), "dense": (10, 7)}
    nodes = [
        node("Conv", "x stem bias", "a", strides=[2, 2]),
        node("Tanh", "a", "b"),
        node("Conv", "b depthwise", "c", group=10, pads=[1] * 4),
        node("GlobalAveragePool", "c", "d"),
        node("Flatten", "d", "e"),
        node("MatMul", "e dense", "f"),
        node("Softmax", "f", "y"),
    ]
    x = random_array(1, 3, 11, 9)
    constants = {name: random_array(*shape) / 2 for name, shape in shapes.items()}
    return make_model(nodes, {"x": x}, ["c", "y"], constants), [x]


def int8_network():
    """Its activations are unsigned."""
    net = Net()
    x = net.conv(net.input(1, 5, 9, 8), 12, [3, 3], "relu", pads=[1] * 4, strides=[2, 2])
    return net.finish(x, net.gemm(net.flatten(x), 10))


def on_board(npuc, target, model, inputs, *flags):
    url = BOARDS[target].url(npuc.folder / "cache")
    artifact = npuc.compile(model, "--target", target)
    outputs, report = run_remotely(npuc, url, artifact, inputs, "--threads", 2, *flags)
    assert report["remote"]["architecture"] == BOARDS[target].architecture
    assert report["emulated"] is True
    return outputs, report


@pytest.mark.parametrize("target", BOARDS)
def test_a_float_network(npuc, target):
    model, inputs = float_network()
    outputs, report = on_board(npuc, target, model, inputs, "--profile")
    assert_all_close(outputs, reference(model, inputs))
    assert "time_ms" in report
    assert "gflops" not in json.dumps(report)


@pytest.mark.parametrize("target", BOARDS)
def test_an_int8_network(npuc, target):
    model, inputs = int8_network()
    outputs, _ = on_board(npuc, target, model, inputs)
    for ours, theirs in zip(outputs, reference(model, inputs), strict=True):
        assert len(np.unique(theirs)) > 5
        np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=1)


@pytest.mark.parametrize(
    ("target", "instruction"), [("aarch64", r"smlal\s.*\.h\[1\]"), ("aarch64-dotprod", r"sdot\s")]
)
def test_unsigned_activations_get_the_best_product(npuc, target, instruction):
    net = Net()
    model, _ = net.finish(net.conv(net.input(1, 8, 2, 2), 8, [1, 1]))
    assert re.search(instruction, npuc.emit(model, "asm", "--target", target))


def test_riscv_vectors_convert_toward_zero(npuc):
    small = np.float32([-2.5, -1.75, -0.5, 0.99, 1.5, 2.5, 3.5, 127.9])
    large = np.float64([0.9, 1.5, 2**32 - 0.5, 2**52 - 0.5, 2**63 - 1024, 2**63, 2**64 - 2048, 7])
    kinds = {"byte": ("small", 3), "word": ("small", 6), "unsigned": ("large", 13)}
    nodes = [node("Cast", source, name, to=to) for name, (source, to) in kinds.items()]
    model = make_model(nodes, {"small": small, "large": large}, list(kinds))
    outputs, _ = on_board(npuc, "riscv64-v", model, [small, large])
    assert [y.tolist() for y in outputs] == [list(map(int, x)) for x in (small, small, large)]


def test_an_npu_beside_a_board_takes_the_same_cycles(npuc):
    model, inputs = build("conv")
    local = npuc.compile(model, "--target", "npu")
    artifact = npuc.compile(model, "--target", "npu", "--set", "host=riscv64")
    url = BOARDS["riscv64"].url(npuc.folder / "cache")
    outputs, report = run_remotely(npuc, url, artifact, inputs)
    assert_all_close(outputs, npuc.run(local, inputs))
    expected = json.loads(npuc.succeed("npu-run", local, "--random-inputs", "--json"))
    assert report["npu"]["cycles"] == expected["npu"]["cycles"] > 0
    assert not expected.get("emulated")


@pytest.mark.parametrize(
    ("flags", "board", "message"),
    [
        ("riscv64", BOARDS["aarch64"], "the file is for RISC-V and this machine is AArch64"),
        ("aarch64-dotprod", BOARDS["aarch64"], "this machine lacks: dotprod;"),
        ("aarch64 --set llvm.cpu=neoverse-v1", BOARDS["aarch64-dotprod"], " sve,"),
        ("riscv64-v", BOARDS["riscv64"], "this machine lacks: v;"),
        ("riscv64 --set llvm.features=+v,+zvl512b", riscv_with_vectors(256), "lacks: zvl512b;"),
    ],
    ids=["architecture", "dotprod", "implied", "vectors", "vector length"],
)
def test_the_loader_refuses_another_cpu(npuc, flags, board, message):
    artifact = npuc.compile(RELU, "--target", *flags.split())
    assert_refused(board.call("npu-run", artifact, "--random-inputs"), message)


def test_a_run_on_the_board_itself_says_that_it_is_emulated(npuc):
    artifact = npuc.compile(RELU, "--target", "riscv64")
    result = BOARDS["riscv64"].call("npu-run", artifact, "--random-inputs")
    assert result.returncode == 0, describe(result)
    assert "under emulation" in result.stdout


@pytest.mark.parametrize(
    ("setting", "message"),
    [("llvm.cpu=generic-rv64", "+m,+f,+d"), ("required_features=avx2", "has 'avx2', which no CPU")],
)
def test_a_description_that_no_board_fits(npuc, setting, message):
    npuc.compile_refuses(RELU, message, flags=("--target", "riscv64", "--set", setting))
