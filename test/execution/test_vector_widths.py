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


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"])
@pytest.mark.parametrize("width", [64, 128])
def test_vectors_wider_than_the_registers_compile(npuc, target, width):
    assert "ret" in npuc.emit(CONCAT, "asm", "--target", target, f"--set=vector.bytes={width}")
