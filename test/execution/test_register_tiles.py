"""A register tile must really stay in registers, on every vector width."""

import re

import pytest

from harness import random_array
from onnx_models import single_op


def hottest_block(assembly):
    """The basic block with the most fused multiply-adds."""
    blocks = re.split(r"^\.LBB\w+:|^\s+j\w+\s.*$", assembly, flags=re.MULTILINE)
    return max(blocks, key=lambda block: block.count("vfmadd"))


def convolution():
    x, w = random_array(1, 32, 14, 14), random_array(64, 32, 3, 3)
    return single_op("Conv", x, constants=[w], pads=[1, 1, 1, 1], dilations=[2, 2])


def matmul():
    return single_op("MatMul", random_array(96, 256), constants=[random_array(256, 64)])


@pytest.mark.parametrize("model", [matmul, convolution])
@pytest.mark.parametrize(("target", "register"), [("x86-64-v3", "%ymm"), ("x86-64-v4", "%zmm")])
def test_the_hot_loop_does_not_touch_the_stack(npuc, model, target, register):
    block = hottest_block(npuc.emit(model(), "asm", "--target", target))
    multiply_adds = [line for line in block.splitlines() if "vfmadd" in line]
    assert len(multiply_adds) >= 10
    assert all(register in line for line in multiply_adds)
    assert [line for line in block.splitlines() if "%rsp" in line and register in line] == []


@pytest.mark.parametrize("channels", [24, 40])
def test_a_last_vector_that_is_not_full_causes_no_spills(npuc, channels):
    model = single_op(
        "Conv", random_array(1, 96, 28, 28), constants=[random_array(channels, 96, 1, 1)]
    )
    block = hottest_block(npuc.emit(model, "asm", "--target", "x86-64-v4"))
    assert block.count("vfmadd") >= 10
    assert [line for line in block.splitlines() if "%rsp" in line and "mm" in line] == []


@pytest.mark.parametrize("model", [matmul, convolution])
def test_the_schedules_for_wide_vectors_give_the_answer(npuc, model):
    npuc.check(model(), None, "--set", "vector.bytes=64", "--set", "vector.registers=32")
