"""Kernels that are written, and perhaps scheduled, by hand for an accelerator."""

import numpy as np
import pytest

from harness import ROOT

EXAMPLE = (ROOT / "examples/npu/scheduled_matmul.mlir").read_text(encoding="utf-8")
FORMULAS = EXAMPLE.split("schedule.script")[0]
TRANSPOSED = FORMULAS.replace("100x256", "256x100").replace("%A[%i, %k]", "%A[%k, %i]")
NO_RESULT = FORMULAS.replace(" -> tensor<100x96xi8>", "").replace(" %Y : tensor<100x96xi8>", "")
NPU = ("--target", "npu")


def check_matmul(npuc, text, rows=100, flags=()):
    random = np.random.default_rng(rows)
    a, w = (random.integers(-128, 128, shape, np.int8) for shape in [(rows, 256), (256, 96)])
    expected = np.clip((a.astype(int) @ w * 3 + 4096) >> 13, -128, 127)
    artifact = npuc.compile(text.replace("100", str(rows)), *NPU, *flags)
    for timing in [(), ("--timing-seed", 1), ("--timing-seed", 2)]:
        np.testing.assert_array_equal(npuc.run(artifact, [a, w], *timing)[0], expected)


@pytest.mark.parametrize("rows", [20, 64, 70, 100], ids=["one", "two", "three", "four"])
def test_few_tiles_on_two_threads(npuc, rows):
    check_matmul(npuc, EXAMPLE, rows)


@pytest.mark.parametrize("size", [8, 16, 32])
def test_the_rules_take_a_plain_matmul(npuc, size):
    check_matmul(npuc, FORMULAS, flags=("--set", f"matrix.size={size}"))


def test_the_script_means_the_same_on_the_host(npuc):
    check_matmul(npuc, EXAMPLE.replace('attributes {npuc.device = "npu"}', ""))


def test_double_buffering_in_place_of_threads(npuc):
    script = EXAMPLE.replace('schedule.bind %thread "vthread"', "").rstrip().removesuffix("}")
    script += "schedule.double_buffer %load_a\nschedule.double_buffer %load_w\n}"
    check_matmul(npuc, script)


@pytest.mark.parametrize("level", ["loop", "npu"])
def test_text_compiles_to_the_same_artifact(npuc, level):
    text = npuc.emit(FORMULAS, level, *NPU)
    assert ("npu.matmul" in text) == (level == "npu")
    direct = npuc.run(npuc.compile(FORMULAS, *NPU), (), "--random-inputs")
    np.testing.assert_array_equal(npuc.run(npuc.compile(text), (), "--random-inputs"), direct)


def test_the_pipeline_defaults_to_the_npu(npuc):
    text = npuc.succeed("npu-opt", "--lower-to-npu", npuc.save(EXAMPLE))
    assert 'npuc.target = "npu"' in text
    assert "npu.push matrix -> vector" in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FORMULAS.replace("256", "250"), ["stage 'sum'", "multiples of matrix.size, 16"]),
        (EXAMPLE.replace("256", "250"), ["a matmul needs whole tiles"]),
        (FORMULAS.replace("arith.muli", "arith.divsi"), ["stage 'sum'", "'arith.divsi'"]),
        (EXAMPLE.replace('[0] "activation"', '[0] "weight"'), ["must be in 'activation'"]),
        (FORMULAS.replace('"npu"', '"tpu"'), ["'npuc.device' must be"]),
        (EXAMPLE.replace("100", "4000").replace("[2, 32]", "[2, 2000]"), ["sram."]),
        (TRANSPOSED, ["stage 'sum'", "must be reduced along their last dimension"]),
        (NO_RESULT, ["stage 'Y' is never read"]),
    ],
    ids=range(8),
)
def test_refusals(npuc, text, words):
    npuc.compile_refuses(text, *words, flags=NPU)


def test_a_target_without_an_npu(npuc):
    npuc.compile_refuses(FORMULAS, "cannot schedule @main for the NPU", "has none")
    npuc.compile_refuses(EXAMPLE, "@npu_matrix for an NPU target")
