"""The default rules for GPUs give the right answers, within any target's limits."""

import re

import gpu_models
import numpy as np
import pytest
from gpu_harness import CUDA, OPENCL, run_on_standin

from harness import assert_all_close, random_array, random_inputs, reference
from onnx_models import single_op

NARROW = {
    "threads.per_block": 24,
    "threads.x": 12,
    "threads.y": 3,
    "blocks.x": 2,
    "memory.shared_bytes": 1024,
    "memory.local_bytes": 256,
    "memory.vector_bytes": 8,
    "units": 3,
}


def settings(values):
    return [f"--set={key}={value}" for key, value in values.items()]


@pytest.mark.parametrize("make", gpu_models.MODELS)
def test_on_opencl(npuc, make):
    npuc.check(make(), None, *OPENCL)


@pytest.mark.parametrize("limits", [{}, NARROW], ids=["usual", "narrow"])
@pytest.mark.parametrize("make", gpu_models.MODELS)
def test_on_cuda(npuc, make, limits):
    model = make()
    inputs = random_inputs(model)
    artifact = npuc.compile(model, *CUDA, *settings(limits))
    assert_all_close(run_on_standin(npuc, artifact, inputs), reference(model, inputs))


def test_the_largest_register_tile(npuc):
    model = single_op("MatMul", [125, 40], [40, 124])
    flags = [*CUDA, "--set=units=1"]
    assert len(re.findall(r"< 2 bound to vthread", npuc.emit(model, "loop", *flags))) == 2
    inputs = random_inputs(model)
    outputs = run_on_standin(npuc, npuc.compile(model, *flags), inputs)
    assert_all_close(outputs, reference(model, inputs))


def test_a_masked_term_is_not_multiplied(npuc):
    kernel = """
func.func @main(%A: tensor<8x8xf32>, %B: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %C = te.compute "C" (%i < 8, %j < 8) reduce add (%k < 8) where %k <= %i -> f32 {
    %a = te.read %A[%i, %k] : tensor<8x8xf32>
    %b = te.read %B[%k, %j] : tensor<8x8xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<8x8xf32>
}"""
    a, b = random_array(8, 8), random_array(8, 8, seed=1)
    expected = np.tril(a) @ b
    b[7], expected[7] = np.nan, np.nan
    assert_all_close(run_on_standin(npuc, npuc.compile(kernel, *CUDA), [a, b]), [expected])
