"""Vectors that LLVM must split or widen, under masks that leave parts of them whole or empty."""

import numpy as np
import pytest

from harness import assert_all_close, random_array
from onnx_models import make_model, node

PARTS = {name: random_array(size) for name, size in zip("abcde", (1, 1, 1, 1, 99), strict=True)}
CONCAT = make_model([node("Concat", list(PARTS), "y", axis=0)], PARTS)


@pytest.mark.parametrize("width", [8, 64, 256])
def test_a_concat_of_ragged_parts_is_right(npuc, width):
    results = npuc.evaluate(CONCAT, PARTS, f"--set=vector.bytes={width}")
    assert_all_close(results, [np.concatenate(list(PARTS.values()))])


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "riscv64-v"])
@pytest.mark.parametrize("width", [64, 128])
def test_vectors_wider_than_the_registers_compile(npuc, target, width):
    assert "ret" in npuc.emit(CONCAT, "asm", "--target", target, f"--set=vector.bytes={width}")


@pytest.mark.parametrize(
    ("shape", "order", "result", "lanes"),
    [((3, 5, 6, 4), (1, 2, 0, 3), (5, 6, 12), 4), ((1, 19, 7), (0, 2, 1), (1, 133), 8)],
    ids=["short runs", "ragged runs"],
)
def test_vectors_of_a_copy_keep_to_its_runs(npuc, shape, order, result, lanes):
    x = random_array(*shape)
    nodes = [node("Transpose", "x", "t", perm=order), node("Reshape", ["t", "shape"], "y")]
    model = make_model(nodes, {"x": x}, constants={"shape": np.array(result)})
    flag = "--set=vector.bytes=32"
    assert_all_close(npuc.evaluate(model, [x], flag), [x.transpose(order).reshape(result)])
    loops = npuc.emit(model, "loop", flag)
    assert f"< {lanes} vectorized" in loops
    assert f"* {x.transpose(order).shape[-1]} + " in loops
