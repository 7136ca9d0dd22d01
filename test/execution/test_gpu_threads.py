"""Threads that cooperate: right on PoCL, free of races under Oclgrind, and checked by npu-check."""

import re
import subprocess

import numpy as np
import pytest
from gpu_harness import CUDA, OPENCL, run_on_oclgrind, run_on_standin, standin_environment

from harness import BIN_DIR, HANG_SECONDS, assert_refused, describe

PROPERTY_TEST = BIN_DIR.parent / "test/property/property_test"
# Its optimiser lifts loads out of conditions, and it would then report those.
RACES = ("--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable")

REDUCTIONS = """
func.func @main(%A: tensor<49xf32>, %B: tensor<16x26xf32>, %C: tensor<16x26xf32>)
    -> (tensor<f32>, tensor<16xf32>, tensor<16xf32>) {
  %total = te.compute "total" () reduce add (%k < 49) -> f32 {
    %a = te.read %A[%k] : tensor<49xf32>
    te.yield %a : f32
  }
  %sums = te.compute "sums" (%i < 16) reduce add (%k < 26) -> f32 {
    %b = te.read %B[%i, %k] : tensor<16x26xf32>
    te.yield %b : f32
  }
  %tops = te.compute "tops" (%i < 16) reduce max (%k < 26) -> f32 {
    %c = te.read %C[%i, %k] : tensor<16x26xf32>
    te.yield %c : f32
  }
  return %total, %sums, %tops : tensor<f32>, tensor<16xf32>, tensor<16xf32>
}
schedule.script @main {
  %total = schedule.stage "total"
  %k = schedule.loops %total
  %ko, %ki = schedule.split %k [128]
  schedule.bind %ki "thread.x"

  %sums = schedule.stage "sums"
  %row, %column = schedule.loops %sums
  schedule.bind %row "thread.y"
  schedule.bind %column "thread.x"

  %tops = schedule.stage "tops"
  %i, %j = schedule.loops %tops
  %io, %ii = schedule.split %i [5]
  %jo, %ji = schedule.split %j [8]
  schedule.bind %io "block.x"
  schedule.bind %ii "thread.x"
  schedule.bind %ji "thread.y"
}
"""

# Each step of %ko loads 8 elements of the vector, and every thread reads all of them.
MATVEC = """
func.func @main(%A: tensor<21x30xf32>, %x: tensor<30xf32>) -> tensor<21xf32> {
  %y = te.compute "y" (%i < 21) reduce add (%k < 30) -> f32 {
    %a = te.read %A[%i, %k] : tensor<21x30xf32>
    %b = te.read %x[%k] : tensor<30xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %y : tensor<21xf32>
}
schedule.script @main {
  %y = schedule.stage "y"
  %i, %k = schedule.loops %y
  %io, %ii = schedule.split %i [8]
  %ko, %ki = schedule.split %k [8]
  schedule.bind %io "block.x"
  schedule.bind %ii "thread.x"
  %piece = schedule.cache_read %y [1] "shared"
  schedule.compute_at %piece, %ko
  %block, %thread, %step, %element = schedule.loops %piece
  schedule.bind %element "thread.x"
}
"""


# A double buffer that threads fill by a reduction, and an ordered reduction on one thread.
CORNERS = """
te.reducer @horner ordered (%total, %x) identity [0.0 : f32] {
  %twice = arith.addf %total, %total : f32
  %next = arith.addf %twice, %x : f32
  te.yield %next : f32
}
func.func @main(%A: tensor<3x5xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %sums = te.compute "sums" (%i < 3) reduce add (%k < 5) -> f32 {
    %a = te.read %A[%i, %k] : tensor<3x5xf32>
    te.yield %a : f32
  }
  %negated = te.compute "negated" (%i < 3) -> f32 {
    %s = te.read %sums[%i] : tensor<3xf32>
    %n = arith.negf %s : f32
    te.yield %n : f32
  }
  %digits = te.compute "digits" (%i < 3) reduce @horner (%k < 5) -> f32 {
    %a = te.read %A[%i, %k] : tensor<3x5xf32>
    te.yield %a : f32
  }
  return %negated, %digits : tensor<3xf32>, tensor<3xf32>
}
schedule.script @main {
  %sums = schedule.stage "sums"
  %negated = schedule.stage "negated"
  %row = schedule.loops %negated
  schedule.compute_at %sums, %row
  %same_row, %one, %k = schedule.loops %sums
  schedule.reorder %k, %one
  schedule.bind %k "thread.x"
  schedule.double_buffer %sums

  %digits = schedule.stage "digits"
  %i, %j = schedule.loops %digits
  %jo, %ji = schedule.split %j [8]
  schedule.bind %jo "thread.x"
}
"""
NO_TERMS = """
func.func @main(%A: tensor<3x0xf32>) -> tensor<3xf32> {
  %sums = te.compute "sums" (%i < 3) reduce add (%k < 0) -> f32 {
    %a = te.read %A[%i, %k] : tensor<3x0xf32>
    te.yield %a : f32
  }
  return %sums : tensor<3xf32>
}
"""


def whole_numbers(*shape, low=-9, high=10):
    return np.random.default_rng(shape).integers(low, high, shape).astype(np.float32)


MATRIX, VECTOR = whole_numbers(21, 30), whole_numbers(30)


def assert_right_everywhere(npuc, model, inputs, expected):
    artifact = npuc.compile(model, *OPENCL, "--set", "threads.per_block=512")
    np.testing.assert_equal(npuc.run(artifact, inputs), expected)
    outputs, report = run_on_oclgrind(npuc, artifact, inputs, RACES)
    assert report == ""
    np.testing.assert_equal(outputs, expected)
    np.testing.assert_equal(run_on_standin(npuc, npuc.compile(model, *CUDA), inputs), expected)


def lowered(npuc, model, target="opencl"):
    """The text with its grids and their barriers."""
    return npuc.succeed("npu-opt", npuc.save(model), f"--lower-to-npu=target={target}")


def without_barrier(text, position):
    barriers = list(re.finditer(r"^ *loop\.barrier\n", text, re.MULTILINE))
    assert len(barriers) == 2
    return text[: barriers[position].start()] + text[barriers[position].end() :]


def test_reductions_with_idle_threads(npuc):
    """An idle thread must give the identity: all terms of the maximum are below zero."""
    a, b, c = whole_numbers(49, low=1), whole_numbers(16, 26), whole_numbers(16, 26, high=0)
    threads = re.findall(r"threads \(\S+ < (\d+), \S+ < (\d+)", lowered(npuc, REDUCTIONS, "cuda"))
    assert threads == [("128", "1"), ("26", "16"), ("5", "8")]
    expected = [a.sum(), b.sum(axis=1), c.max(axis=1)]
    assert_right_everywhere(npuc, REDUCTIONS, [a, b, c], expected)


def test_corners_of_reductions(npuc):
    a = whole_numbers(3, 5)
    outputs = run_on_standin(npuc, npuc.compile(CORNERS, *CUDA), [a])
    np.testing.assert_equal(outputs, [-a.sum(axis=1), a @ [16, 8, 4, 2, 1]])
    outputs = run_on_standin(npuc, npuc.compile(NO_TERMS, *CUDA), [a[:, :0]])
    np.testing.assert_equal(outputs, [[0, 0, 0]])


def test_a_cooperative_load_in_a_serial_loop(npuc):
    assert_right_everywhere(npuc, MATVEC, [MATRIX, VECTOR], [MATRIX @ VECTOR])


@pytest.mark.parametrize("position", [0, 1])
def test_a_barrier_that_is_left_out_is_reported(npuc, position):
    """One comes between the load and the reads, and one between the reads and the next load."""
    model = npuc.save(without_barrier(lowered(npuc, MATVEC), position))
    _, report = run_on_oclgrind(npuc, npuc.compile(model), [MATRIX, VECTOR], RACES)
    assert "Read-write data race at local memory" in report
    assert_refused(npuc.call("npu-check", model), "has a race", "with no barrier between")


def test_npu_check_takes_a_device(npuc):
    model = npuc.save(MATVEC)
    report = npuc.succeed(
        "npu-check", model, *CUDA, "--device", 1, env=standin_environment(devices=2)
    )
    assert "agrees with the interpreter" in report
    result = npuc.call("npu-check", model, *CUDA, "--device", 1, env=standin_environment())
    assert_refused(result, "device")
    assert_refused(npuc.call("npu-check", model, "--device", 0), "--device", "--target")


def run_property_test(*arguments, wrapper=(), **options):
    command = list(map(str, [*wrapper, PROPERTY_TEST, *arguments]))
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False, **options
    )
    # The OpenCL compiler counts its warnings aloud.
    errors = re.sub(r"\d+ warnings? generated\.\n", "", result.stderr)
    assert (result.returncode, errors) == (0, ""), describe(result) + result.stdout
    for feature in ("cooperative fetch", "cross-thread reduction", "barrier"):
        assert re.search(rf"^{feature} +[1-9]", result.stdout, re.MULTILINE), result.stdout


def test_random_schedules_on_pocl():
    run_property_test(*OPENCL, "--cases", 24)


def test_random_schedules_under_oclgrind():
    """It reports on standard error."""
    flags = ["--device", "oclgrind", "--seed", 100, "--cases", 50]
    run_property_test(*OPENCL, *flags, wrapper=["oclgrind", *RACES])


def test_random_schedules_on_the_standin():
    run_property_test(*CUDA, "--seed", 200, "--cases", 30, env=standin_environment())


def test_a_kernel_with_a_long_name(npuc):
    name = "a_long_name_" * 10
    source = npuc.emit(MATVEC.replace("@main", f"@{name}"), "source", *OPENCL)
    assert f"void {name[:60]}" in source
