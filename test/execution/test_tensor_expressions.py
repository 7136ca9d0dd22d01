"""Tuples, defined reducers, scans and symbolic extents, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, random_array

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/schedules"


def scheduled_and_by_rules(name):
    text = (EXAMPLES / name).read_text(encoding="utf-8")
    return [text, text[: text.index("schedule.script")]]


@pytest.mark.parametrize("text", scheduled_and_by_rules("argmax.mlir"), ids=["script", "rules"])
def test_argmax_takes_the_first_of_equals(npuc, text):
    x = np.random.default_rng(0).integers(-5, 5, (100, 37)).astype(np.float32)
    values, positions = npuc.evaluate(text, [x])
    np.testing.assert_array_equal(values, x.max(1))
    np.testing.assert_array_equal(positions, x.argmax(1))


@pytest.mark.parametrize("text", scheduled_and_by_rules("lstm.mlir"), ids=["script", "rules"])
def test_lstm(npuc, text):
    x, w, r = random_array(12, 20), random_array(20, 96, seed=1), random_array(24, 96, seed=2)
    h, c, expected = np.zeros(24), np.zeros(24), []
    for step in x:
        i, f, g, o = np.split(step @ w + h @ r, 4)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        expected.append(h)
    assert_close(npuc.evaluate(text, [x, w, r])[0], np.array(expected, np.float32))


MOMENTS = """
te.reducer @moments (%n, %mean, %m2, %k, %x, %x2) identity [0.0 : f32, 0.0 : f32, 0.0 : f32] {
  %one = arith.constant 1.0 : f32
  %count = arith.addf %n, %k : f32
  %divisor = arith.maximumf %count, %one : f32
  %share = arith.divf %k, %divisor : f32
  %delta = arith.subf %x, %mean : f32
  %move = arith.mulf %delta, %share : f32
  %new_mean = arith.addf %mean, %move : f32
  %spread = arith.mulf %delta, %move : f32
  %between = arith.mulf %spread, %n : f32
  %within = arith.addf %m2, %x2 : f32
  %new_m2 = arith.addf %within, %between : f32
  te.yield %count, %new_mean, %new_m2 : f32, f32, f32
}
func.func @main(%X: tensor<13x301xf32>) -> (tensor<13xf32>, tensor<13xf32>) {
  %m:3 = te.compute "m" (%i < 13) reduce @moments (%k < 301) -> f32, f32, f32 {
    %x = te.read %X[%i, %k] : tensor<13x301xf32>
    %one = arith.constant 1.0 : f32
    %zero = arith.constant 0.0 : f32
    te.yield %one, %x, %zero : f32, f32, f32
  }
  %variance = te.compute "variance" (%i < 13) -> f32 {
    %n = te.read %m#0[%i] : tensor<13xf32>
    %m2 = te.read %m#2[%i] : tensor<13xf32>
    %v = arith.divf %m2, %n : f32
    te.yield %v : f32
  }
  return %m#1, %variance : tensor<13xf32>, tensor<13xf32>
}
"""


def test_mean_and_variance_in_one_pass(npuc):
    x = random_array(13, 301) + 10
    mean, variance = npuc.evaluate(MOMENTS, [x])
    assert_close(mean, x.mean(1))
    assert_close(variance, x.var(1))


HORNER = """
te.reducer @horner ordered (%total, %x) identity [0 : i32] {
  %twice = arith.addi %total, %total : i32
  %next = arith.addi %twice, %x : i32
  te.yield %next : i32
}
func.func @main(%A: tensor<4x3x9xi32>) -> tensor<9xi32> {
  %acc = te.compute "acc" (%i < 9) reduce @horner (%y < 3, %x < 4) -> i32 {
    %a = te.read %A[%x, %y, %i] : tensor<4x3x9xi32>
    te.yield %a : i32
  }
  return %acc : tensor<9xi32>
}
"""


def horner_script(steps):
    return f"""{HORNER}schedule.script @main {{
  %acc = schedule.stage "acc"
  %i, %y, %x = schedule.loops %acc
  {steps}
}}"""


@pytest.mark.parametrize("text", [HORNER, horner_script("schedule.reorder %y, %x, %i")])
def test_an_ordered_reducer_keeps_its_order(npuc, text):
    a = np.random.default_rng(0).integers(0, 9, (4, 3, 9), dtype=np.int32)
    expected = 2 ** np.arange(11, -1, -1) @ a.transpose(1, 0, 2).reshape(12, 9)
    np.testing.assert_array_equal(npuc.evaluate(text, [a])[0], expected)


def test_an_order_dependent_loop_is_not_reordered(npuc):
    npuc.compile_refuses(horner_script("schedule.reorder %x, %y"), "'y' and 'x' cannot be swapped")
    npuc.compile_refuses(HORNER.replace(" ordered", ""), "@horner is not commutative")


CUMULATIVE_SUM = """
func.func private @sums(%X: tensor<?x?xi32> {npuc.dims = ["steps", "n"]}) -> tensor<?x?xi32> {
  %steps = te.dim "steps"
  %n = te.dim "n"
  %zeros = te.compute "zeros" (%i < %n) -> i32 {
    %zero = arith.constant 0 : i32
    te.yield %zero : i32
  }
  %sums = te.scan %t < %steps state (%total = %zeros) : tensor<?xi32> {
    %sum = te.compute "sum" (%i < %n) -> i32 {
      %a = te.read %total[%i] : tensor<?xi32>
      %x = te.read %X[%t, %n - 1 - %i] : tensor<?x?xi32>
      %s = arith.addi %a, %x : i32
      te.yield %s : i32
    }
    te.next %sum : tensor<?xi32>
  }
  return %sums : tensor<?x?xi32>
}
func.func @main(%X: tensor<?x?xi32> {npuc.dims = ["steps", "n"]}) -> tensor<?x?xi32> {
  %sums = call @sums(%X) : (tensor<?x?xi32>) -> tensor<?x?xi32>
  return %sums : tensor<?x?xi32>
}
"""


@pytest.mark.parametrize(("steps", "n"), [(7, 21), (1, 1), (5, 1), (0, 4), (3, 40000)])
def test_a_cumulative_sum_over_symbolic_extents(npuc, steps, n):
    x = np.random.default_rng(0).integers(-9, 9, (steps, n), dtype=np.int32)
    (sums,) = npuc.evaluate(CUMULATIVE_SUM, [x], "--dim", f"steps={steps}", "--dim", f"n={n}")
    np.testing.assert_array_equal(sums, x[:, ::-1].cumsum(0))


def test_open_and_unknown_extents_are_named(npuc):
    npuc.compile_refuses(CUMULATIVE_SUM, "--dim steps=SIZE --dim n=SIZE")
    npuc.compile_refuses(CUMULATIVE_SUM, "no symbolic extent 'm'", "'n'", flags=["--dim", "m=3"])


def online_softmax(lowest):
    return f"""
te.reducer @online (%max, %sum, %x, %weight) identity [{lowest} : f32, 0.0 : f32] {{
  %new_max = arith.maximumf %max, %x : f32
  %0 = arith.subf %max, %new_max : f32
  %1 = arith.subf %x, %new_max : f32
  %2 = math.exp %0 : f32
  %3 = math.exp %1 : f32
  %4 = arith.mulf %sum, %2 : f32
  %5 = arith.mulf %weight, %3 : f32
  %new_sum = arith.addf %4, %5 : f32
  te.yield %new_max, %new_sum : f32, f32
}}
func.func @main(%X: tensor<3x77xf32>) -> tensor<3xf32> {{
  %s:2 = te.compute "s" (%i < 3) reduce @online (%k < 77) where %k >= 33, %k < 40 -> f32, f32 {{
    %x = te.read %X[%i, %k] : tensor<3x77xf32>
    %one = arith.constant 1.0 : f32
    te.yield %x, %one : f32, f32
  }}
  return %s#1 : tensor<3xf32>
}}"""


def test_partial_results_of_no_terms_must_combine(npuc):
    npuc.compile_refuses(online_softmax("0xFF800000"), "combined with itself", "finite")
    x = random_array(3, 77)
    part = x[:, 33:40]
    expected = np.exp(part - part.max(1, keepdims=True)).sum(1)
    assert_close(npuc.evaluate(online_softmax("-3.0e38"), [x])[0], expected)


def test_a_reducer_is_still_accepted_after_rfactor(npuc):
    x = random_array(13, 301)
    assert_close(npuc.evaluate(npuc.emit(MOMENTS, "loop"), [x])[1], x.var(1))


LOOK_UPS = """
func.func @main(%T: tensor<256xf32>, %B: tensor<21xui8>, %N: tensor<21xi64>)
    -> (tensor<21xf32>, tensor<21xf32>, tensor<21xf32>) {
  %Y:3 = te.compute "Y" (%i < 21) -> f32, f32, f32 {
    %byte = te.read %B[%i] : tensor<21xui8>
    %entry = arith.index_castui %byte : i8 to index
    %a = te.read %T[%entry] : tensor<256xf32>
    %last = arith.constant 5 : index
    %edge = arith.minsi %i, %last : index
    %b = te.read %T[%edge + 250] : tensor<256xf32>
    %n = te.read %N[%i] : tensor<21xi64>
    %low = arith.constant 0 : i64
    %high = arith.constant 255 : i64
    %above = arith.maxsi %n, %low : i64
    %within = arith.minsi %above, %high : i64
    %clamped = arith.index_cast %within : i64 to index
    %c = te.read %T[%clamped] : tensor<256xf32>
    te.yield %a, %b, %c : f32, f32, f32
  }
  return %Y#0, %Y#1, %Y#2 : tensor<21xf32>, tensor<21xf32>, tensor<21xf32>
}
"""


def test_bounded_positions_from_data_need_no_guard(npuc):
    table, entries = random_array(256), np.linspace(0, 255, 21).astype(np.uint8)
    numbers = np.array([-(2**63), 2**63 - 1, *range(-30, 350, 20)], np.int64)
    a, b, c = npuc.evaluate(LOOK_UPS, [table, entries, numbers])
    np.testing.assert_array_equal(a, table[entries])
    np.testing.assert_array_equal(b, table[np.minimum(np.arange(21), 5) + 250])
    np.testing.assert_array_equal(c, table[numbers.clip(0, 255)])
    npuc.compile_refuses(LOOK_UPS.replace("255 : i64", "256 : i64"), "runs from 0 to 256")


def test_a_clamped_position_survives_its_schedule(npuc):
    table, entries, numbers = random_array(256), np.zeros(32, np.uint8), np.zeros(32, np.int64)
    outputs = npuc.evaluate(LOOK_UPS.replace("21", "32"), [table, entries, numbers])
    np.testing.assert_array_equal(outputs[1], table[np.minimum(np.arange(32), 5) + 250])
