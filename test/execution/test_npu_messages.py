"""What the tools say when work misses the NPU, or a hand-written program is wrong."""

from pathlib import Path

import pytest

from harness import assert_refused
from quantized_models import Net, Style

EXAMPLES = Path(__file__).parents[2] / "examples" / "npu"
EXPLICIT = (EXAMPLES / "explicit_matmul.mlir").read_text()
SCHEDULED = (EXAMPLES / "scheduled_matmul.mlir").read_text()
NPU = ("--target", "npu")


def warnings(npuc, model, *flags):
    output = npuc.fresh_path("out", ".mlir")
    result = npuc.call("npu-compile", npuc.save(model), "--emit", "te", "-o", output, *flags)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_a_constructing_script_belongs_to_the_reference(npuc):
    assert "agrees with the interpreter" in npuc.succeed("npu-check", npuc.save(EXPLICIT), *NPU)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("xi8", "xui8", "a: buffer 3 holds ui8, but must hold i8"),
        ("xi32", "xf32", "c: buffer 5 holds f32, but must hold i32"),
        ("xi8>", "xui8>", "a copy converts nothing"),
    ],
)
def test_explicit_steps_check_element_types(npuc, old, new, words):
    npuc.compile_refuses(EXPLICIT.replace(old, new), words, flags=NPU)


def test_scopes_without_a_device_get_a_warning(npuc):
    assert not warnings(npuc, SCHEDULED, *NPU)
    assert "runs on the host" in warnings(npuc, SCHEDULED.replace('npuc.device = "npu"', ""), *NPU)


def test_an_illegal_instruction_names_its_rule(npuc):
    wrong = SCHEDULED.replace('%Y "activation"', '%Y "weight"')
    npuc.compile_refuses(wrong, "a requantize writes i8 to the activation SRAM", flags=NPU)


def prelu(net, x):
    slopes = net.constant(net.scales(0.2, (x.shape[1], 1, 1)))
    return net.quantize(net.op("PRelu", [net.real(x), slopes]), net.like(x, x.shape))


def pooled_tanh(net, x):
    real = net.op("GlobalAveragePool", [net.op("Tanh", [net.real(x)])])
    return net.quantize(real, net.like(x, (*x.shape[:2], 1, 1)))


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (prelu, "no table can hold it"),
        (pooled_tanh, "has an operand that the model does not quantise"),
        (lambda net, x: net.function("Softmax", x), "because it has no integer form"),
    ],
)
def test_floats_between_integers_are_a_fallback(npuc, layer, cause):
    net = Net()
    model, _ = net.finish(layer(net, net.conv(net.input(1, 4, 3, 3), 4, [1, 1])))
    npuc.compile_refuses(model, "stays in floats, because", cause, flags=(*NPU, "--no-fallback"))


def test_multiply_adds_on_the_host_get_a_warning(npuc):
    net = Net()
    flat = net.conv(net.input(1, 4, 3, 3), 4, [1, 1])
    model, _ = net.finish(flat, net.conv(net.input(1, 4, 3, 3, 3), 4, [1, 1, 1]))
    text = warnings(npuc, model, *NPU)
    assert "75% of the multiply-adds run on the host" in text
    assert "more than 2 spatial dimensions" in text
    last = [each.name for each in model.graph.node if each.op_type == "Conv"][-1]
    assert not warnings(npuc, model, *NPU, "--place", f"{last}=host")


def test_vta_blames_the_window_of_an_average(npuc):
    net = Net(Style(signed=True, power_of_two=True))
    model, _ = net.finish(net.global_pool(net.input(1, 4, 7, 7)))
    npuc.compile_refuses(model, "window of 49 elements", flags=("--target", "vta", "--no-fallback"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('output "y" address=0 bytes=64', 'no instruction writes the output "y"'),
        ("load activation[0] dram[0] width=64 width=128", "'width' is given too often"),
    ],
)
def test_a_wrong_stream_is_refused(npuc, line, words):
    path = npuc.fresh_path("stream", ".txt")
    path.write_text(f"dram bytes=1000\n{line}\nfill activation.i8[0] 1 width=64\n")
    assert_refused(npuc.call("npu-sim", "verify", path), words)


def test_a_reproducer_names_its_target(npuc):
    model = """func.func @main(%x: tensor<256xf32>) -> tensor<256xf32> {
      %y = graph.tanh %x : tensor<256xf32>
      return %y : tensor<256xf32>
    }"""
    flags = (*NPU, "--set", "matrix.size=8", "--tolerance", "0", "--reproducer", "fault")
    assert (
        "--target npu --set matrix.size=8"
        in npuc.call("npu-check", npuc.save(model), *flags).stdout
    )
