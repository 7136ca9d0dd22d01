"""Integer products through each dot-product instruction, against NumPy, bit for bit."""

import re

import numpy as np
import pytest

from harness import assert_all_close
from integer_graphs import Graph

VNNI_512 = ("--target", "x86-64-v4", "--set", "llvm.features=+avx512vnni")
VNNI_256 = ("--target", "x86-64-v3", "--set", "llvm.features=+avxvnni")
SDOT = ("--target", "aarch64", "--set", "llvm.features=+dotprod")
SSE = ("--target", "x86-64-v2")


def check(npuc, graph, results, model=None, flags=()):
    inputs = [x.value for x in graph.inputs]
    outputs = npuc.evaluate(model or graph.text(*results), inputs, *flags, threads=2)
    assert_all_close(outputs, [y.value for y in results])


def weighted(graph, x, factor):
    wide = graph.op("cast", [x], x.value.astype(np.int32), to="i32")
    return graph.binary("mul", wide, graph.constant(factor))


def ragged_network():
    """A stem in planes, odd channels, borders, a residual sum, both signs, and a classifier."""
    graph = Graph()
    x = graph.conv(graph.input(1, 3, 9, 7), 16, (3, 3), strides=[2, 2], pads=[1, 1, 1, 1])
    y = graph.conv(x, 5, (2, 1), dtype=np.int8, pads=[1, 0, 0, 0])
    y = graph.conv(y, 16)
    y = graph.requantize(graph.binary("add", weighted(graph, x, 70001), weighted(graph, y, 51234)))
    weight = graph.constant(graph.draw((4, 19), np.int8), np.int8)
    sums = graph.op("matmul_integer", [y, weight], y.value @ weight.value.astype(np.int32))
    return graph, [y, sums]


def plain_twin(intrinsic, lanes, left):
    """The intrinsic under its own name, in arithmetic that any processor has."""
    widen = "arith.extui" if left == "ui8" else "arith.extsi"
    wide, sums = f"vector<{lanes}x4xi32>", f"vector<{lanes}xi32>"
    adds = "".join(
        f"""%p{k} = vector.shuffle %products, %products {list(range(k, 4 * lanes, 4))}
              : {wide}, {wide}
            %s{k + 1} = arith.addi %s{k}, %p{k} : {sums}
        """
        for k in range(4)
    )
    return f"""
te.intrinsic @{intrinsic} axes (%lane < {lanes}) reduce add (%k < 4) writes (%C[%c + %lane] : i32)
    reads (%A[%a + %k] : {left}, %B[%b + %lane * 4 + %k] : i8)
formula (%x, %y) {{
  %wide_x = {widen} %x : i8 to i32
  %wide_y = arith.extsi %y : i8 to i32
  %product = arith.muli %wide_x, %wide_y : i32
  te.yield %product : i32
}} update {{
  %four = vector.load %A[%a] : memref<?xi8>, vector<4xi8>
  %group = {widen} %four : vector<4xi8> to vector<4xi32>
  %left = vector.shuffle %group, %group {[0, 1, 2, 3] * lanes} : vector<4xi32>, vector<4xi32>
  %bytes = vector.load %B[%b] : memref<?xi8>, vector<{4 * lanes}xi8>
  %right = arith.extsi %bytes : vector<{4 * lanes}xi8> to {wide}
  %products = arith.muli %left, %right : {wide}
  %s0 = vector.load %C[%c] : memref<?xi32>, {sums}
  {adds}
  vector.store %s4, %C[%c] : memref<?xi32>, {sums}
}}
""".replace(wide, f"vector<{4 * lanes}xi32>")


@pytest.mark.parametrize("flags", [(), SSE], ids=["host", "sse"])
def test_a_ragged_network(npuc, flags):
    graph, results = ragged_network()
    loops = npuc.emit(graph.text(*results), "loop", *flags)
    assert loops.count("tensorized @x86_") == 4
    check(npuc, graph, results, loops)


@pytest.mark.parametrize(
    ("flags", "intrinsic", "lanes", "left"),
    [(VNNI_512, "x86_avx512_vnni", 16, "ui8"), (SDOT, "aarch64_sdot", 4, "i8")],
    ids=["vnni", "sdot"],
)
def test_products_of_bytes_through_a_plain_twin(npuc, flags, intrinsic, lanes, left):
    graph, results = ragged_network()
    loops = npuc.emit(plain_twin(intrinsic, lanes, left) + graph.text(*results), "loop", *flags)
    assert loops.count(f"tensorized @{intrinsic}") == 4
    check(npuc, graph, results, loops, ("--target", "host"))


@pytest.mark.parametrize(
    ("flags", "instruction"),
    [
        (VNNI_512, r"vpdpbusd\s.*zmm"),
        (VNNI_256, r"vpdpbusd\s.*ymm"),
        (SDOT, r"sdot\s"),
        (("--target", "x86-64-v4"), r"vpmaddwd\s.*zmm"),
    ],
)
def test_the_target_chooses_the_instruction(npuc, flags, instruction):
    graph = Graph()
    sums = graph.conv_sums(graph.input(1, 8, 3, 3), 16, (1, 1))
    assert re.search(instruction, npuc.emit(graph.text(sums), "asm", *flags))


def test_groups_and_unsigned_weights_with_zero_points(npuc):
    graph = Graph()
    x = graph.input(2, 8, 3, 4, dtype=np.int8)
    results = [
        graph.conv_sums(x, 32, (1, 2), weight_zero=np.arange(32) * 8, group=2, dilations=[1, 2])
    ]
    assert "tensorized" in npuc.emit(graph.text(*results), "loop")
    check(npuc, graph, results, flags=("--target", "x86-64-v2"))


def lines_and_volumes():
    graph = Graph()
    line = graph.conv(graph.input(2, 1, 23), 16, (4,), strides=[2], pads=[1, 2])
    line = graph.conv(line, 5, (2,), dilations=[2], pads=[2, 0])
    volume = graph.conv(graph.input(1, 4, 2, 3, 3), 8, (2, 1, 1), pads=[1, 0, 0, 0, 0, 0])
    return graph, [line, volume]


def test_lines_and_volumes_are_packed_too(npuc):
    graph, results = lines_and_volumes()
    results.append(graph.conv_sums(results[0], 3, (1,), weight_zero=np.arange(3) * 8))
    loops = npuc.emit(graph.text(*results), "loop", *SSE)
    assert loops.count("tensorized @x86_") == 4
    check(npuc, graph, results, loops)


def test_lines_and_volumes_of_bytes(npuc):
    graph, results = lines_and_volumes()
    twin = plain_twin("aarch64_sdot", 4, "i8")
    loops = npuc.emit(twin + graph.text(*results), "loop", *SDOT)
    assert loops.count("tensorized @aarch64_sdot") == 3
    check(npuc, graph, results, loops, ("--target", "host"))


@pytest.mark.parametrize(("channels", "side"), [(114, 4), (116, 2)])
def test_winograd_takes_the_tile_that_the_largest_sum_allows(npuc, channels, side):
    """With 114 channels, 9 products of 255 and -128 in each come just short of 2^25."""
    graph = Graph()
    x = graph.input(1, channels, 15, 11)
    x.value[:, :, :6] = 255
    w = graph.draw((64, channels, 3, 3), np.int8)
    w[0], w[1] = -128, 127
    padded = np.pad(x.value.astype(np.int32), [(0, 0), (0, 0), (1, 1), (0, 2)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    value = np.einsum("nchwij,ocij->nohw", patches, w.astype(np.int32))
    sums = graph.op("conv_integer", [x, graph.constant(w, np.int8)], value, pads=[1, 0, 1, 2])
    model = npuc.save(graph.text(sums))
    packed = npuc.succeed(
        "npu-opt", model, "--npuc-set-target=target=x86-64-v2", "--graph-pack-integers"
    )
    assert re.search(rf"winograd_conv.*tile = \[{side}, {side}\]", packed)
    check(npuc, graph, [sums], flags=SSE)


def test_requantize_at_the_ends_of_its_ranges(npuc):
    graph = Graph()
    x = graph.input(64, 6, dtype=np.int32)
    x.value[:] >>= np.arange(64)[:, None] % 32
    x.value[:4] = [[-(2**31)], [2**31 - 1], [2**23], [-(2**23)]]
    multiplier = np.array([1, -1, 2**31 - 1, -(2**31), 12345, 0])
    shift = np.array([24, 3, 62, 55, 33, 0])
    value = np.clip(((x.value * multiplier + (1 << shift >> 1)) >> shift) - 3, -128, 127)
    operands = [x, graph.constant(0), graph.constant(multiplier), graph.constant(shift, np.int8)]
    y = graph.op("requantize", operands, value.astype(np.int8), to="i8", zero_point=-3)
    assert "requantize_high" in npuc.emit(graph.text(y), "te")
    check(npuc, graph, [y])


def test_bytes_are_rescaled_by_large_ratios_too(npuc):
    graph = Graph()
    x = graph.input(256, 4)
    x.value[:] = np.arange(256)[:, None]
    wide = graph.op("cast", [x], x.value.astype(np.int32), to="i32")
    multiplier, shift = np.array([1, 3, 2**31 - 1, -(2**30) - 1]), np.array([0, 1, 31, 29])
    value = np.clip((((wide.value - 131) * multiplier + (1 << shift >> 1)) >> shift) + 99, 0, 255)
    parameters = [graph.constant(-131), graph.constant(multiplier), graph.constant(shift, np.int8)]
    y = graph.op("requantize", [wide, *parameters], value.astype(np.uint8), to="ui8", zero_point=99)
    assert "requantize_high" in npuc.emit(graph.text(y), "te")
    check(npuc, graph, [y])
