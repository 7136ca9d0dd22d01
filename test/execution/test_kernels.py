"""Hand-written te and loop text against NumPy."""

import numpy as np
import pytest
from te_programs import function, small_integers, tensor

from harness import assert_all_close, random_array

ELEMENTS = {
    "f32": np.float32, "f64": np.float64, "i1": np.bool_,
    "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64,
    "ui8": np.uint8, "ui16": np.uint16, "ui32": np.uint32, "ui64": np.uint64,
}  # fmt: skip


def check(npuc, text, inputs, expected):
    assert_all_close(npuc.evaluate(text, inputs, threads=2), expected, tolerance=0)


def check_te(npuc, inputs, expected, body, results, script=None):
    text = function(inputs, expected, body, results).text
    if script is not None:
        text += f"schedule.script @main {{{script}\n}}\n"
    check(npuc, text, inputs, expected)


def stage(name, axes, read, element="f32"):
    """A te.compute whose term is one read."""
    return f"""
  %{name} = te.compute "{name}" {axes} -> {element} {{
    %a = te.read {read}
    te.yield %a : {element.removeprefix("u")}
  }}"""


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def test_a_nested_split_keeps_both_guards(npuc):
    script = """
  %S = schedule.stage "S"
  %k = schedule.loops %S
  %ko, %ki = schedule.split %k [48]
  schedule.split %ki [32]"""
    body = stage("S", "() reduce add (%k < 100)", f"%x0[%k] : {tensor(100)}")
    check_te(npuc, [np.ones(100, np.float32)], [np.float32(100)], body, "%S", script)


@pytest.mark.parametrize(
    "move",
    [
        "schedule.compute_at %P, %xo\n %same, %p = schedule.loops %P\n schedule.split %p [10]",
        "%p = schedule.loops %P\n schedule.split %p [10]\n schedule.compute_at %P, %xo",
    ],
)
def test_compute_at_under_uneven_tiles(npuc, move):
    script = f"""
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %x = schedule.loops %C
  %xo, %xi = schedule.split %x [32]
  {move}"""
    body = stage("P", "(%i < 48)", f"%x0[%i] : {tensor(48)}")
    body += stage("C", "(%x < 48)", f"%P[%x] : {tensor(48)}")
    check_te(npuc, [counting(48)], [counting(48)], body, "%C", script)


def test_vector_lanes_cross_a_row(npuc):
    script = """
  %T = schedule.stage "T"
  %i, %j = schedule.loops %T
  %f = schedule.fuse %i, %j
  %fo, %fi = schedule.split %f [50]
  %rest, %lanes = schedule.split %fi [8]
  schedule.vectorize %lanes"""
    body = stage("T", "(%i < 20, %j < 5)", f"%x0[%j, %i] : {tensor(5, 20)}")
    check_te(npuc, [counting(5, 20)], [counting(5, 20).T], body, "%T", script)


ORDERED = """
func.func @main(%A: memref<3x2xf32>, %S: memref<f32> {npuc.output}) {
  %zero = arith.constant 0.0 : f32
  loop.store %zero, %S[] : memref<f32>
  loop.for %y < 3 {
    loop.for %x < 2 {
      %total = loop.load %S[] : memref<f32>
      %a = loop.load %A[%y, %x] : memref<3x2xf32>
      %twice = arith.addf %total, %total : f32
      %next = arith.addf %twice, %a : f32
      loop.store %next, %S[] : memref<f32>
    }
  }
  return
}
"""


def test_an_order_dependent_loop_keeps_its_order(npuc):
    check(npuc, ORDERED, [counting(3, 2)], [np.float32(120)])
    script = """schedule.script @main {
  %S = schedule.stage "S"
  %y, %x = schedule.loops %S
  schedule.reorder %x, %y
}"""
    npuc.compile_refuses(ORDERED + script, "only loops and stages can be scheduled")
    npuc.compile_refuses(ORDERED.replace("%x < 2", "%x < 2 vectorized"), "cannot be vectorized")


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_reducer(npuc, element):
    dtype = ELEMENTS[element]
    x = random_array(3, 37, dtype=np.int64).astype(dtype)  # negatives become large unsigned values
    if dtype is np.bool_:
        x = random_array(3, 37, dtype=dtype)
        low, high = False, True
    elif np.issubdtype(dtype, np.floating):
        low, high = -np.inf, np.inf
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    total = np.logical_xor.reduce(x) if dtype is np.bool_ else x.sum(0, dtype)
    answers = {
        "add": (total, 0),
        "mul": (x.prod(0, dtype), 1),
        "max": (x.max(0), low),
        "min": (x.min(0), high),
    }
    source, result = f"tensor<3x37x{element}>", f"tensor<37x{element}>"
    body, names, expected = "", [], []
    for reducer, (value, identity) in answers.items():
        for extent in (3, 0):
            axes = f"(%j < 37) reduce {reducer} (%k < {extent})"
            body += stage(f"{reducer}{extent}", axes, f"%x[%k, %j] : {source}", element)
            names.append(f"%{reducer}{extent}")
        expected += [value, np.full(37, identity, dtype)]
    types = ", ".join([result] * len(names))
    end = f"return {', '.join(names)} : {types}"
    check(npuc, f"func.func @main(%x: {source}) -> ({types}) {{{body}\n{end}\n}}", [x], expected)


@pytest.mark.parametrize("script", [None, ""])
def test_rank_zero_and_empty_shapes(npuc, script):
    scalar, empty = np.float32(3), np.zeros((0, 5), np.float32)
    body = stage("A", "()", f"%x0[] : {tensor()}")
    body += stage("B", "(%i < 5, %j < 0)", f"%x1[%j, %i] : {tensor(0, 5)}")
    body += stage("C", "() reduce add (%i < 5, %j < 0)", f"%B[%i, %j] : {tensor(5, 0)}")
    body += stage("D", "(%i < 9) reduce add (%k < 4) where %k > 7", f"%A[] : {tensor()}")
    body += stage("E", "(%i < 0) reduce add (%k < 5)", f"%x1[%i, %k] : {tensor(0, 5)}")
    body += stage("F", "(%i < 9) reduce max ()", f"%A[] : {tensor()}")
    expected = [scalar, empty.T, np.float32(0), np.zeros(9, np.float32), empty[:, 0]]
    expected.append(np.full(9, scalar))
    check_te(npuc, [scalar, empty], expected, body, "%A, %B, %C, %D, %E, %F", script)


@pytest.mark.parametrize("script", ["", "schedule.script @main {\n}"])
def test_guarded_reads_at_positions_from_data(npuc, script):
    limits = np.iinfo(np.int64)
    at = np.array([0, 9, 10, -1, 3, limits.min, limits.max, 1 << 32, -(1 << 40), -13, 5], np.int64)
    text = """
func.func @main(%A: tensor<10xf32>, %at: tensor<11xi64>) -> (tensor<11xf32>, tensor<11xf32>) {
  %none = arith.constant -1.0 : f32
  %G = te.compute "G" (%i < 11) -> f32 {
    %n = te.read %at[%i] : tensor<11xi64>
    %x = arith.index_cast %n : i64 to index
    %a = te.read %A[%x] if %x >= 0, %x < 10 else %none : tensor<10xf32>
    te.yield %a : f32
  }
  %W = te.compute "W" (%i < 11) -> f32 {
    %n = te.read %at[%i] : tensor<11xi64>
    %x = arith.index_cast %n : i64 to index
    %a = te.read %A[%x mod 10] : tensor<10xf32>
    te.yield %a : f32
  }
  return %G, %W : tensor<11xf32>, tensor<11xf32>
}
"""
    wrapped = counting(10)[at % 10]
    guarded = np.where((at >= 0) & (at < 10), wrapped, np.float32(-1))
    check(npuc, text + script, [counting(10), at], [guarded, wrapped])


def test_a_large_index_constant_keeps_its_value(npuc):
    text = """
func.func @main(%B: memref<4xi64> {npuc.output}) {
  loop.for %i < 4 {
    %large = arith.constant 4611686018427387904 : index
    %sum = affine.apply affine_map<(d0, d1) -> (d0 + d1)>(%large, %i)
    %n = arith.index_cast %sum : index to i64
    loop.store %n, %B[%i] : memref<4xi64>
  }
  return
}"""
    check(npuc, text, [], [np.arange(4) + (1 << 62)])


def test_inputs_and_constants_are_returned_directly_or_twice(npuc):
    x, constant = counting(3), np.array([4, 5, 6], np.float32)
    body = f"\n  %w = arith.constant dense<[4.0, 5.0, 6.0]> : {tensor(3)}"
    body += stage("R", "(%i < 3)", f"%x0[2 - %i] : {tensor(3)}")
    expected = [x, constant, x[::-1], x, constant, x[::-1]]
    check_te(npuc, [x], expected, body, "%x0, %w, %R, %x0, %w, %R")


def test_nested_calls_and_several_entry_points(npuc):
    t = tensor(7)
    text = f"""
func.func private @rotate(%x: {t}) -> {t} {{{stage("R", "(%i < 7)", f"%x[(%i + 1) mod 7] : {t}")}
  return %R : {t}
}}
func.func @twice(%x: {t}) -> {t} {{
  %a = call @rotate(%x) : ({t}) -> {t}
  %b = call @rotate(%a) : ({t}) -> {t}
  return %b : {t}
}}
func.func private @both(%x: {t}) -> ({t}, {t}) {{
  %y = call @twice(%x) : ({t}) -> {t}{stage("F", "(%i < 7)", f"%y[6 - %i] : {t}")}
  return %F, %x : {t}, {t}
}}
func.func @main(%x: {t}) -> ({t}, {t}) {{
  %a, %b = call @both(%x) : ({t}) -> ({t}, {t})
  %c = call @twice(%b) : ({t}) -> {t}
  %d = call @twice(%c) : ({t}) -> {t}
  return %a, %d : {t}, {t}
}}"""
    artifact, x = npuc.compile(text), counting(7)
    assert_all_close(npuc.run(artifact, [x], "--entry", "twice"), [np.roll(x, -2)], 0)
    expected = [np.roll(x, -2)[::-1], np.roll(x, -4)]
    assert_all_close(npuc.run(artifact, [x], "--entry", "main"), expected, 0)


@pytest.mark.parametrize(
    ("rows", "columns", "mark"),
    [(9, 3000, "parallel"), (1, 3000, "parallel"), (3, 3000, "unroll"), (40, 1000, "unroll")],
)
def test_large_buffers_in_a_loop(npuc, rows, columns, mark):
    x, t = counting(rows, columns), tensor(rows, columns)
    axes, last = f"(%i < {rows}, %j < {columns})", columns - 1
    body = stage("Whole", axes, f"%x0[{rows - 1} - %i, %j] : {t}")
    body += stage("P", axes, f"%Whole[%i, {last} - %j] : {t}")
    body += stage("Q", axes, f"%P[%i, (%j + 1) mod {columns}] : {t}")
    body += stage("C", axes, f"%Q[%i, {last} - %j] : {t}")
    script = f"""
  %P = schedule.stage "P"
  %Q = schedule.stage "Q"
  %C = schedule.stage "C"
  %row, %column = schedule.loops %C
  schedule.compute_at %Q, %row
  schedule.compute_at %P, %row
  schedule.{mark} %row"""
    check_te(npuc, [x], [np.roll(x[::-1], 1, axis=1)], body, "%C", script)


@pytest.mark.parametrize("outer", ["", "parallel", "unrolled"])
@pytest.mark.parametrize("inner", ["", "vectorized"])
def test_branches_and_stores(npuc, outer, inner):
    text = f"""
func.func @main(%A: memref<45xf32>, %scale: memref<f32>, %B: memref<45xf32> {{npuc.output}},
                %positive: memref<45xi1> {{npuc.output}}) {{
  %s = loop.load %scale[] : memref<f32>
  %zero = arith.constant 0.0 : f32
  loop.for %io < 6 {outer} {{
    loop.for %ii < 8 {inner} {{
      %i = affine.apply affine_map<(d0, d1) -> (d0 * 8 + d1)>(%io, %ii)
      loop.if %i < 45 {{
        %a = loop.load %A[%i] : memref<45xf32>
        %p = arith.cmpf ogt, %a, %zero : f32
        loop.store %p, %positive[44 - %i] : memref<45xi1>
        loop.if %i mod 3 >= 1 {{
          %scaled = arith.mulf %a, %s : f32
          loop.store %scaled, %B[%i] : memref<45xf32>
        }} else {{
          %left = loop.load %A[%i - 7] if %i >= 7 else %s : memref<45xf32>
          loop.store %left, %B[%i] : memref<45xf32>
        }}
      }}
    }}
  }}
  return
}}"""
    a, scale = small_integers(np.random.default_rng(0), 45), np.float32(3)
    left = np.concatenate([np.full(7, scale), a[:-7]])
    check(npuc, text, [a, scale], [np.where(np.arange(45) % 3, a * scale, left), a[::-1] > 0])


# The last six of the ten lanes are always off, and the others depend on %io.
PARTLY_CONSTANT_MASK = """
func.func @main(%A: tensor<18xi32>, %B: tensor<18xi32>) -> tensor<18xi32> {
  %C = te.compute "C" (%i < 18) -> i32 {
    %a = te.read %A[%i] : tensor<18xi32>
    %b = te.read %B[%i] : tensor<18xi32>
    %c = arith.addi %a, %b : i32
    te.yield %c : i32
  }
  return %C : tensor<18xi32>
}
schedule.script @main {
  %C = schedule.stage "C"
  %i = schedule.loops %C
  %io, %ii = schedule.split %i [4]
  %pairs, %in_pair = schedule.split %ii [2]
  %rest, %five = schedule.split %pairs [5]
  %lanes = schedule.fuse %five, %in_pair
  schedule.vectorize %lanes
  schedule.parallel %io
  schedule.split %rest [3, 4]
}
"""


def test_lanes_that_are_masked_off_are_never_loaded(npuc):
    lines = npuc.emit(PARTLY_CONSTANT_MASK, "asm", "--target", "x86-64-v3").splitlines()
    loads = [line for line in lines if "%ymm" in line and ")," in line]
    from_buffers = [line for line in loads if "%rip" not in line and "%rsp" not in line]
    assert from_buffers
    assert [line for line in from_buffers if "maskmov" not in line] == []
