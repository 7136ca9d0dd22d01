"""Bytecode that is cut short or has a changed byte ends no program with a signal."""

import pytest

from harness import assert_refused, describe

MODEL = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %y = te.compute "y" (%i < 4) -> f32 {
    %a = te.read %x[%i] : tensor<4xf32>
    %b = te.read %w[%i] : tensor<4xf32>
    %c = arith.addf %a, %b : f32
    te.yield %c : f32
  }
  return %y : tensor<4xf32>
}
"""
COMMANDS = {
    "npu-compile": ["--emit=loop", "-o", "out"],
    "npu-opt": ["-o", "out"],
    "npu-check": [],
    "npu-tune": ["-o", "out", "--trials=1"],
}


def whole_bytecode(npuc):
    npuc.succeed("npu-opt", "--emit-bytecode", "-o", "whole.mlirbc", input=MODEL)
    return (npuc.folder / "whole.mlirbc").read_bytes()


def give(npuc, program, bytecode):
    (npuc.folder / "damaged.mlirbc").write_bytes(bytecode)
    return npuc.call(program, "damaged.mlirbc", *COMMANDS[program])


def changed(bytecode, place, bits):
    return bytecode[:place] + bytes([bytecode[place] ^ bits]) + bytecode[place + 1 :]


@pytest.mark.parametrize("program", ["npu-compile", "npu-opt"])
def test_cut_short(npuc, program):
    whole = whole_bytecode(npuc)
    for size in range(4, len(whole), 61):
        assert_refused(give(npuc, program, whole[:size]), "damaged.mlirbc", "the bytecode")


@pytest.mark.parametrize("program", ["npu-compile", "npu-opt"])
def test_a_changed_byte(npuc, program):
    whole = whole_bytecode(npuc)
    for place in range(4, len(whole), 23):
        result = give(npuc, program, changed(whole, place, 1 << place % 8))
        assert result.returncode in (0, 1), (place, describe(result))


@pytest.mark.parametrize("program", COMMANDS)
def test_a_change_that_crashes_the_reader(npuc, program):
    """The byte is in the table of attributes and types."""
    whole = whole_bytecode(npuc)
    after_producer = whole.index(0) + 1
    result = give(npuc, program, changed(whole, after_producer + 29, 2))
    assert_refused(result, "damaged.mlirbc", "the bytecode")
