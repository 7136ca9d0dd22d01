"""The primitives that bind loops, lay out and fetch buffers and split reductions, against NumPy."""

import numpy as np
import pytest
from te_programs import function, small_integers, tensor
from test_kernels import check_te, counting, stage


def matmul(m, n, k):
    """The arguments of check_te, up to the script."""
    rng = np.random.default_rng([m, n, k])
    a, b = small_integers(rng, m, k), small_integers(rng, k, n)
    body = f"""
  %C = te.compute "C" (%i < {m}, %j < {n}) reduce add (%k < {k}) -> f32 {{
    %a = te.read %x0[%i, %k] : {tensor(m, k)}
    %b = te.read %x1[%k, %j] : {tensor(k, n)}
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }}"""
    return [a, b], [a @ b], body, "%C"


def script(*steps):
    return "".join(f"\n  {step}" for step in steps)


def on_matmul(*steps):
    return script('%C = schedule.stage "C"', "%i, %j, %k = schedule.loops %C", *steps)


def test_a_cooperative_load_in_a_serial_loop(npuc):
    steps = on_matmul(
        "%io, %jo, %ii, %ji = schedule.tile %i, %j [4, 4]",
        "%ko, %ki = schedule.split %k [3]",
        "schedule.reorder %ko, %ii, %ji, %ki",
        'schedule.bind %io "block.y"',
        'schedule.bind %jo "block.x"',
        'schedule.bind %ii "thread.y"',
        'schedule.bind %ji "thread.x"',
        '%S = schedule.cache_read %C [0] "local"',
        'schedule.set_scope %S "shared"',
        "schedule.compute_at %S, %ko",
        "%l0, %l1, %l2, %row, %column = schedule.loops %S",
        'schedule.bind %row "thread.y"',
        'schedule.bind %column "thread.x"',
    )
    check_te(npuc, *matmul(9, 7, 10), steps)


@pytest.mark.parametrize("tiles", [1, 2, 3])
def test_double_buffered_tiles_on_two_virtual_threads(npuc, tiles):
    steps = on_matmul(
        "%io, %ii = schedule.split %i [3]",
        "%ko, %ki = schedule.split %k [4]",
        "schedule.reorder %ko, %ii, %j, %ki",
        'schedule.bind %io "vthread"',
        '%A = schedule.cache_read %C [0] "shared"',
        '%B = schedule.cache_read %C [1] "shared"',
        "schedule.compute_at %A, %ko",
        "schedule.compute_at %B, %ko",
        "schedule.double_buffer %A",
        "schedule.double_buffer %B",
        "schedule.storage_align %B [0, 8, 1]",
    )
    check_te(npuc, *matmul(5, 6, 4 * tiles - 1), steps)


def test_a_chain_of_double_buffers_survives_a_split(npuc):
    x = counting(11, 5)
    body = stage("P", "(%i < 11, %j < 5)", f"%x0[%i, %j] : {tensor(11, 5)}")
    body += stage("Q", "(%i < 11) reduce add (%j < 5)", f"%P[%i, %j] : {tensor(11, 5)}")
    body += stage("R", "(%i < 11)", f"%Q[10 - %i] : {tensor(11)}")
    steps = script(
        *(f'%{name} = schedule.stage "{name}"' for name in "PQR"),
        "%i = schedule.loops %R",
        "schedule.compute_at %Q, %i",
        "schedule.compute_at %P, %i",
        "schedule.double_buffer %P",
        "schedule.double_buffer %Q",
        "%io, %ii = schedule.split %i [4]",
        "schedule.parallel %io",
    )
    check_te(npuc, [x], [x.sum(1)[::-1]], body, "%R", steps)


@pytest.mark.parametrize("inner", ["%j", "%ji"])
def test_nested_parallel_loops(npuc, inner):
    split = ["%jo, %ji = schedule.split %j [4]"] * (inner == "%ji")
    steps = on_matmul(
        "%io, %ii = schedule.split %i [2]",
        *split,
        *(f"schedule.parallel {loop}" for loop in ("%io", "%ii", inner)),
    )
    check_te(npuc, *matmul(7, 9, 5), steps)


def test_aligned_strides_of_a_whole_buffer(npuc):
    x = counting(3, 4, 5)
    body = stage("P", "(%i < 3, %j < 4, %k < 5)", f"%x0[%i, %j, %k] : {tensor(3, 4, 5)}")
    body += stage("T", "(%k < 5, %j < 4, %i < 3)", f"%P[%i, %j, %k] : {tensor(3, 4, 5)}")
    steps = script(
        '%P = schedule.stage "P"',
        "schedule.storage_align %P [1, 4, 3]",
        "schedule.storage_align %P [0, 16, 1]",
    )
    check_te(npuc, [x], [x.T], body, "%T", steps)


def test_prefetches_are_instructions_and_change_nothing(npuc):
    steps = on_matmul(
        '%B = schedule.cache_read %C [1] "local"',
        "schedule.compute_at %B, %i",
        "schedule.prefetch %C, %i [0, 2]",
        "schedule.prefetch %C, %k [1, 8]",
    )
    arguments = matmul(5, 3, 37)
    check_te(npuc, *arguments, steps)
    text = function(*arguments).text + f"schedule.script @main {{{steps}\n}}\n"
    assert "prefetcht0" in npuc.emit(text, "asm", "--target", "x86-64-v3")


PANELS = "schedule.transform_layout %B affine_map<(k, j) -> (j floordiv 8, k, j mod 8)>"


@pytest.mark.parametrize(
    "packing",
    [
        [
            "%bk, %bj = schedule.loops %B",
            "%panel, %column = schedule.split %bj [8]",
            "schedule.reorder %panel, %bk",
            "schedule.parallel %panel",
        ],
        ["schedule.compute_at %B, %jo", "%same, %panel, %bk, %column = schedule.loops %B"],
    ],
)
def test_an_operand_packed_into_ragged_panels(npuc, packing):
    steps = on_matmul(
        "%jo, %ji = schedule.split %j [8]",
        "schedule.reorder %jo, %i, %k, %ji",
        "schedule.vectorize %ji",
        '%B = schedule.cache_read %C [1] "global"',
        PANELS,
        *packing,
        "schedule.vectorize %column",
    )
    check_te(npuc, *matmul(5, 19, 6), steps)


def test_a_reduction_in_a_padded_layout(npuc):
    x = counting(7, 3)
    body = stage("S", "(%i < 7) reduce max (%k < 3)", f"%x0[%i, %k] : {tensor(7, 3)}")
    body += stage("R", "(%r < 2, %i < 8)", f"%S[%i - 1] if %i >= 1 else %zero : {tensor(7)}")
    steps = script(
        '%S = schedule.stage "S"',
        '%R = schedule.stage "R"',
        "%r, %i = schedule.loops %R",
        "schedule.transform_layout %S affine_map<(i) -> (i mod 4, i floordiv 4)>",
        "schedule.compute_at %S, %r",
    )
    expected = np.tile(np.pad(x.max(1), (1, 0)), (2, 1))
    check_te(npuc, [x], [expected], "\n  %zero = arith.constant 0.0 : f32" + body, "%R", steps)
