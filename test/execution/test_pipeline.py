"""Properties of the whole pipeline: text carries everything, and the default rules do their job."""

import math
import re

import numpy as np
import pytest
from te_programs import PROGRAMS

from harness import ROOT

LOWER = "--lower-to-llvm=target=x86-64-v3"


def assert_text_carries_everything(npuc, source):
    at_once = npuc.succeed("npu-opt", source, LOWER)
    passes = re.findall(r'"([a-z-]+(?:\{.*\})?)",', (ROOT / "passes/pipelines.c").read_text())
    passes = passes[: passes.index("reconcile-unrealized-casts") + 1]
    text = source.read_text()
    for name in ["npuc-set-target{target=x86-64-v3}", *passes]:
        pipeline = f"--pass-pipeline=builtin.module({name})"
        text = npuc.succeed("npu-opt", pipeline, "--mlir-print-debuginfo", input=text)
    assert "llvm.func @npuc_kernel_" in at_once
    assert npuc.succeed("npu-opt", input=text) == at_once


@pytest.mark.parametrize("make_program", PROGRAMS)
def test_te_may_be_printed_after_every_pass(npuc, make_program):
    assert_text_carries_everything(npuc, npuc.save(make_program(np.random.default_rng(1)).text))


def test_a_model_may_be_printed_after_every_pass(npuc):
    graph = npuc.emit(ROOT / "examples/digits/digits.onnx", "graph", "--target", "x86-64-v3")
    assert_text_carries_everything(npuc, npuc.save(graph))


@pytest.mark.parametrize("make_program", PROGRAMS)
def test_the_default_rules_keep_the_answer(npuc, make_program):
    for seed in range(6):
        program = make_program(np.random.default_rng(seed))
        actual = npuc.evaluate(program.text, program.inputs, threads=2)
        for got, expected in zip(actual, program.expected, strict=True):
            np.testing.assert_array_equal(got, expected, err_msg=program.text)


LAYER = """
func.func @main(%A: tensor<384x256xf32>, %B: tensor<256x384xf32>) -> tensor<384x384xf32> {
  %C = te.compute "C" (%i < 384, %j < 384) reduce add (%k < 256) -> f32 {
    %a = te.read %A[%i, %k] : tensor<384x256xf32>
    %b = te.read %B[%k, %j] : tensor<256x384xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  %D = te.compute "D" (%i < 384, %j < 384) -> f32 {
    %c = te.read %C[%i, %j] : tensor<384x384xf32>
    %n = arith.negf %c : f32
    te.yield %n : f32
  }
  return %D : tensor<384x384xf32>
}"""


def loops_around(text, stage):
    """The variable, extent and kind of each loop around a printed stage, outermost first."""
    loops = {}
    for line in text[: text.index(f'loop.stage "{stage}"') + 1].splitlines():
        depth = len(line) - len(line.lstrip())
        loops = {outer: loop for outer, loop in loops.items() if outer < depth}
        if match := re.search(r"loop\.for (%\S+) < (\d+) (\w*)", line):
            loops[depth] = (match[1], int(match[2]), match[3])
    return list(loops.values())


def test_the_register_tile_follows_the_target(npuc):
    tiles = []
    for target, lanes, registers in [("x86-64-v3", 8, 16), ("x86-64-v4", 16, 32)]:
        text = npuc.succeed("npu-opt", f"--lower-to-loop=target={target}", input=LAYER)
        loops = loops_around(text, "C")
        assert {"parallel", "vectorized"} <= {kind for _, _, kind in loops}, text
        spatial = re.findall(r"%\w+", re.search(r'loop\.stage "C" (.*) reduce', text)[1])
        last_reduced = max(i for i, (name, _, _) in enumerate(loops) if name not in spatial)
        tiles.append(math.prod(extent for _, extent, _ in loops[last_reduced + 1 :]))
        assert registers // 2 <= tiles[-1] / lanes < registers, text
    assert tiles[0] < tiles[1]


def test_an_epilogue_shares_the_nest_of_its_reduction(npuc):
    text = npuc.succeed("npu-opt", "--lower-to-loop=target=x86-64-v3", input=LAYER)
    outermost = re.findall(r"^    (?:%\S+ = )?(loop\.\w+)", text, re.MULTILINE)
    assert outermost == ["loop.for"], text
    assert "vectorized" in {kind for _, _, kind in loops_around(text, "D")}, text
