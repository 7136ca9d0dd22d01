"""The primitives that bind loops, lay out and fetch buffers and split reductions, against NumPy."""

import numpy as np
import pytest
from te_programs import function, small_integers, tensor
from test_kernels import check_te, counting, stage
from test_tensor_expressions import MOMENTS, scheduled_and_by_rules

from harness import assert_all_close, assert_close, random_array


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
        ["%panel, %bk, %column = schedule.loops %B", "schedule.parallel %panel"],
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


def test_rfactor_twice_with_tails(npuc):
    steps = script(
        '%S = schedule.stage "S"',
        "%k = schedule.loops %S",
        "%ko, %ki = schedule.split %k [8]",
        "%P = schedule.rfactor %ki [0]",
        "%koo, %koi = schedule.split %ko [2]",
        "schedule.rfactor %koi [0]",
    )
    body = stage("S", "() reduce add (%k < 129)", f"%x0[%k] : {tensor(129)}")
    check_te(npuc, [np.ones(129, np.float32)], [np.float32(129)], body, "%S", steps)


def test_49_values_reduced_on_128_threads(npuc):
    steps = script(
        '%S = schedule.stage "S"',
        "%k = schedule.loops %S",
        "%ko, %ki = schedule.split %k [128]",
        "%P = schedule.rfactor %ki [0]",
        'schedule.bind %ki "thread.x"',
        'schedule.set_scope %P "shared"',
    )
    body = stage("S", "() reduce add (%k < 49)", f"%x0[%k] : {tensor(49)}")
    check_te(npuc, [counting(49)], [np.float32(1225)], body, "%S", steps)


def test_16_rows_of_26_reduced_on_two_thread_axes(npuc):
    steps = script(
        '%S = schedule.stage "S"',
        "%i, %k = schedule.loops %S",
        "%ko, %ki = schedule.split %k [32]",
        "schedule.rfactor %ki [1]",
        'schedule.bind %i "thread.y"',
        'schedule.bind %ki "thread.x"',
    )
    x = counting(16, 26)
    body = stage("S", "(%i < 16) reduce add (%k < 26)", f"%x0[%i, %k] : {tensor(16, 26)}")
    check_te(npuc, [x], [x.sum(1)], body, "%S", steps)


@pytest.mark.parametrize(
    "placing", ["", "schedule.reverse_compute_at %R, %io", "schedule.decompose_reduction %S, %ro"]
)
def test_rfactor_keeps_where_and_takes_lanes_and_threads(npuc, placing):
    x = -counting(7, 11)
    axes = "(%i < 7) reduce max (%k < 11) where %k >= %i"
    body = stage("S", axes, f"%x0[%i, %k] : {tensor(7, 11)}")
    body += stage("R", "(%i < 7)", f"%S[%i] : {tensor(7)}")
    is_before = "compute_at" in placing
    steps = script(
        '%S = schedule.stage "S"',
        '%R = schedule.stage "R"',
        "%i, %k = schedule.loops %S",
        "%io, %ii = schedule.split %i [3]",
        placing if is_before else "",
        "%ko, %km, %ki = schedule.split %k [2, 4]",
        "schedule.rfactor %ki [0]",
        "schedule.rfactor %km [2]",
        "schedule.vectorize %ki",
        "schedule.parallel %km",
        "" if is_before else f"%ro, %rk = schedule.loops %S\n  {placing}",
    )
    check_te(npuc, [x], [x.diagonal()], body, "%R", steps)


def test_rfactor_and_decompose_a_tuple(npuc):
    steps = script(
        '%m = schedule.stage "m"',
        "%i, %k = schedule.loops %m",
        "%ko, %ki = schedule.split %k [8]",
        "%P = schedule.rfactor %ki [1]",
        "schedule.vectorize %ki",
        "schedule.decompose_reduction %P, %i",
    )
    x = random_array(13, 301) + 10
    outputs = npuc.evaluate(f"{MOMENTS}schedule.script @main {{{steps}\n}}", [x])
    assert_all_close(outputs, [x.mean(1), x.var(1)])


@pytest.mark.parametrize("loop", ["%io", "%ko"])
def test_a_decomposed_reduction(npuc, loop):
    steps = on_matmul(
        '%out = schedule.cache_write %C "local"',
        "%io, %ii = schedule.split %i [4]",
        "%ko, %ki = schedule.split %k [2]",
        "schedule.reorder %io, %ko, %ii, %ki, %j",
        "schedule.vectorize %j",
        f"schedule.decompose_reduction %C, {loop}",
        "schedule.reverse_compute_at %out, %io",
        "schedule.parallel %io",
    )
    check_te(npuc, *matmul(9, 5, 7), steps)


@pytest.mark.parametrize(("rows", "length"), [(1, 37), (9, 131), (3, 40001)])
@pytest.mark.parametrize("reducer", ["add", "max"])
def test_the_rules_give_a_row_its_own_lanes(npuc, rows, length, reducer):
    x = small_integers(np.random.default_rng(0), rows, length) - 5
    axes = f"(%i < {rows}) reduce {reducer} (%k < {length})"
    body = stage("S", axes, f"%x0[%i, %k] : {tensor(rows, length)}")
    expected = [x.sum(1) if reducer == "add" else x.max(1)]
    check_te(npuc, [x], expected, body, "%S")
    code = npuc.emit(function([x], expected, body, "%S").text, "llvm", "--target", "x86-64-v3")
    assert "x float>" in code
    assert "gather" not in code


def test_the_vector_add_example(npuc):
    x, y = random_array(1000), random_array(1000, seed=1)
    assert_close(npuc.evaluate(scheduled_and_by_rules("vector_add.mlir")[0], [x, y])[0], x + y)


@pytest.mark.parametrize("text", scheduled_and_by_rules("softmax.mlir"), ids=["script", "rules"])
def test_the_softmax_example(npuc, text):
    x = random_array(64, 1001)
    powers = np.exp(x - x.max(1, keepdims=True))
    assert_close(npuc.evaluate(text, [x], threads=2)[0], powers / powers.sum(1, keepdims=True))


def test_the_convolution_example(npuc):
    x, weights = random_array(30, 30, 16), random_array(3, 3, 16, 40)
    padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    expected = np.maximum(np.einsum("yxcrs,rsco->yxo", windows, weights), 0)
    text = scheduled_and_by_rules("convolution.mlir")[0]
    assert_close(npuc.evaluate(text, [x, weights], threads=2)[0], expected)
