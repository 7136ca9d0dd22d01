"""f16 products on tensor cores, on the stand-in driver. Small integers make every sum exact."""

import shutil
import subprocess

import numpy as np
import pytest
from gpu_harness import CUDA, run_on_standin

from harness import ROOT, Npuc, random_array
from onnx_models import make_model, node

EXAMPLE = ROOT / "examples" / "gpu" / "tensor_cores.mlir"
PTXAS, NVCC = (
    shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    for name in ("ptxas", "nvcc")
)


def halves(*shape, seed=0):
    return random_array(*shape, dtype=np.int32, seed=seed).astype(np.float16)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def dims(m, n, k):
    return [f"--dim=m={m}", f"--dim=n={n}", f"--dim=k={k}"]


def test_the_example_is_right_at_ragged_edges(npuc):
    a, b = halves(131, 64), halves(64, 137)
    artifact = npuc.compile(EXAMPLE, *CUDA, *dims(131, 137, 64))
    [result] = run_on_standin(npuc, artifact, [a, b])
    np.testing.assert_array_equal(result, product(a, b).astype(np.float16))


def test_the_default_rule_takes_each_form_of_product(npuc):
    inputs = {
        "a": halves(37, 41),  # a ragged reduction, whose rows are not aligned
        "b": halves(41, 45),
        "batch": halves(2, 32, 48),
        "other": halves(2, 48, 40),
        "x": halves(40, 64),
    }
    constants = {"weights": halves(33, 64), "bias": halves(33)}
    nodes = [
        node("MatMul", ["a", "b"], "ragged"),
        node("MatMul", ["batch", "other"], "batched"),
        node("Gemm", ["x", "weights", "bias"], "dense", transB=1),
        node("Relu", ["dense"], "activated"),
    ]
    model = make_model(nodes, inputs, ["ragged", "batched", "activated"], constants)
    artifact = npuc.compile(model, *CUDA)
    kernels = artifact.read_bytes().split(b".entry")[1:]
    assert sum(b"mma.sync" in kernel for kernel in kernels) == 3
    expected = [
        product(inputs["a"], inputs["b"]),
        product(inputs["batch"], inputs["other"]),
        np.maximum(product(inputs["x"], constants["weights"].T) + constants["bias"], 0),
    ]
    for result, wanted in zip(run_on_standin(npuc, artifact, inputs), expected, strict=True):
        np.testing.assert_array_equal(result, wanted.astype(np.float16))


def test_the_default_rule_takes_a_transposed_operand(npuc):
    text = EXAMPLE.read_text(encoding="utf-8").split("schedule.script")[0]
    text = text.replace('["k", "n"]', '["n", "k"]').replace("%B[%k, %j]", "%B[%j, %k]")
    a, b = halves(33, 48), halves(70, 48)
    artifact = npuc.compile(text, *CUDA, *dims(33, 70, 48))
    assert b"mma.sync" in artifact.read_bytes()
    [result] = run_on_standin(npuc, artifact, [a, b])
    np.testing.assert_array_equal(result, product(a, b.T).astype(np.float16))


def test_each_unrolled_step_loads_its_own_operands(npuc):
    text = EXAMPLE.read_text(encoding="utf-8").replace("schedule.double_buffer %As", "")
    text = text.replace("schedule.double_buffer %Bs", "schedule.unroll %step")
    a, b = halves(128, 64), halves(64, 128)
    [result] = run_on_standin(npuc, npuc.compile(text, *CUDA, *dims(128, 128, 64)), [a, b])
    np.testing.assert_array_equal(result, product(a, b).astype(np.float16))


@pytest.fixture(scope="module")
def large_ptx(tmp_path_factory):
    npuc = Npuc(tmp_path_factory.mktemp("large"))
    return npuc.emit(EXAMPLE, "asm", *CUDA, *dims(4096, 4096, 4096))


def test_tiles_share_their_loads(large_ptx):
    assert large_ptx.count("mma.sync") == 4 * large_ptx.count("ldmatrix") > 0
    assert "ld.global.nc.v4" in large_ptx
    assert ".local" not in large_ptx


@pytest.mark.skipif(not PTXAS, reason="needs ptxas")
def test_ptxas_keeps_the_sums_in_registers(large_ptx, tmp_path):
    (tmp_path / "kernel.ptx").write_text(large_ptx)
    command = [PTXAS, "-v", "-arch=sm_80", "kernel.ptx", "-o", "kernel.cubin"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert " 0 bytes stack frame, 0 bytes spill stores" in result.stderr


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("%As [0, 16, 8]", "%As [0, 16, 4]", "each row of %A must start at a multiple of 8"),
        ('%warp_column "thread.y"', '%warp_column "thread.x"', "its lanes need thread.x"),
        ('%C "fragment"', '%C "local"', "%C must be in 'fragment'"),
        ("%a_all [2, 2, 32]", "%a_all [2, 2, 48]", "whole warps of 32 lanes"),
    ],
)
def test_a_schedule_that_warps_cannot_run_is_refused(npuc, before, after, words):
    text = EXAMPLE.read_text(encoding="utf-8").replace(before, after)
    npuc.compile_refuses(text, words, flags=[*CUDA, *dims(128, 128, 64)])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target=x86-64-v3"], "requires the feature 'tensor_cores'"),
        (["--target=opencl", "--set=memory.shared_bytes=65536"], "target 'opencl' lacks"),
        ([*CUDA, "--set=architecture=sm_75"], "tensor_cores needs sm_80"),
    ],
)
def test_a_target_without_tensor_cores_is_refused(npuc, flags, words):
    npuc.compile_refuses(EXAMPLE, words, flags=[*flags, *dims(128, 128, 64)])


@pytest.mark.skipif(not NVCC, reason="needs nvcc")
def test_nvcc_compiles_the_source(npuc, tmp_path):
    source = npuc.emit(EXAMPLE, "source", *CUDA, *dims(128, 128, 64))
    (tmp_path / "kernel.cu").write_text(source)
    subprocess.run([NVCC, "-arch=sm_80", "--ptx", "kernel.cu"], cwd=tmp_path, check=True)
    assert "mma.sync" in (tmp_path / "kernel.ptx").read_text()
