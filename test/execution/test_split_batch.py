"""A batch that outgrows the cache goes through its kernels in pieces, to the same answer."""

import itertools
import re

import pytest

from harness import random_array

SMALL_CACHE = "--set=cache.l2_bytes=4096"
T = "tensor<6x6x21x23xf32>"
POOLS = """
  %{0}1 = graph.max_pool %{1} {{kernel_shape = [3, 3], pads = [1, 1, 1, 1]}} : {T}
  %{0}2 = graph.average_pool %{0}1 {{kernel_shape = [2, 2], pads = [1, 1, 0, 0]}} : {T}
  %{0}3 = graph.max_pool %{0}2 {{kernel_shape = [2, 1], pads = [0, 0, 1, 0]}} : {T}
  %{0}4 = graph.average_pool %{0}3 {{kernel_shape = [1, 2], pads = [0, 0, 0, 1]}} : {T}
  %{0} = graph.max_pool %{0}4 {{kernel_shape = [1, 2], pads = [0, 1, 0, 0]}} : {T}
"""


def constant(*shape):
    data = (random_array(*shape) / 4).tobytes().hex()
    return f'arith.constant dense<"0x{data}"> : tensor<{"x".join(map(str, shape))}xf32>'


def network(middle):
    """`middle` makes %m of %b, between two runs that can be split. %a is also read after both."""
    return f"""
    func.func @main(%x: {T}) -> ({T}, {T}) {{
      %w = {constant(6, 6, 1, 1)}
      %a = graph.conv %x, %w : {T}, tensor<6x6x1x1xf32>
      {POOLS.format("b", "a", T=T)}
      {middle}
      {POOLS.format("c", "m", T=T)}
      return %c, %a : {T}, {T}
    }}
    """


def test_pieces_give_the_same_answer(npuc):
    model = npuc.save(network(f"%m = graph.add %b, %x : {T}, {T}"))
    assert "agrees" in npuc.succeed("npu-check", model, SMALL_CACHE, "--threads=2")
    text = npuc.emit(model, "te", SMALL_CACHE)
    assert (text.count("call @conv"), text.count("private @conv")) == (6, 1)
    assert npuc.emit(model, "te", "--set=cache.l2_bytes=1048576").count("call @conv") == 1


@pytest.mark.parametrize(("batch", "sizes"), [(17, [2] + [1] * 15), (34, [3] * 2 + [2] * 14)])
def test_a_batch_without_a_good_divisor_gets_unequal_pieces(npuc, batch, sizes):
    image = f"tensor<{batch}x6x21x23xf32>"
    model = npuc.save(f"""
    func.func @main(%x: {image}) -> {image} {{
      {POOLS.format("a", "x", T=image)}
      {POOLS.format("b", "a", T=image)}
      return %b : {image}
    }}""")
    text = npuc.succeed(
        "npu-opt", npuc.save(npuc.emit(model, "graph", SMALL_CACHE)), "--graph-split-batch"
    )
    slices = re.findall(r"ends = \[(\d+)\], starts = \[(\d+)\]", text)
    ends = list(itertools.accumulate(sizes))
    assert [(int(start), int(end)) for end, start in slices] == list(itertools.pairwise([0, *ends]))


def test_a_group_reads_its_piece_in_place(npuc):
    image = "tensor<6x3x21x23xf32>"
    model = npuc.save(f"""
    func.func @main(%x: {image}) -> {T} {{
      %w = {constant(6, 3, 1, 1)}
      %sums = graph.conv %x, %w : {image}, tensor<6x3x1x1xf32>
      %a = graph.relu %sums : {T}
      {POOLS.format("b", "a", T=T)}
      return %b : {T}
    }}""")
    flags = ("--target=x86-64-v3", SMALL_CACHE)
    assert "agrees" in npuc.succeed("npu-check", model, SMALL_CACHE)
    loops = npuc.emit(model, "loop", *flags)
    assert "@slice_conv_relu" in loops
    assert 'loop.stage "slice"' not in loops


def test_each_piece_scales_the_weight_by_its_own_gate(npuc):
    gate = "tensor<6x6x1x1xf32>"
    model = npuc.save(
        network(f"""%k = graph.reduce_max %b {{axes = [2, 3], keepdims = true}} : {T}
                    %g = graph.mul %b, %k : {T}, {gate}
                    %m = graph.conv %g, %w : {T}, {gate}""")
    )
    assert "agrees" in npuc.succeed("npu-check", model, SMALL_CACHE)
    lines = npuc.emit(model, "te", SMALL_CACHE).splitlines()
    products = [line for line in lines if "call @mul" in line]
    assert len(products) == 6
    assert not any("x21x23x" in line for line in products)


@pytest.mark.parametrize(
    "middle",
    [
        f"%m = graph.transpose %b {{perm = [1, 0, 2, 3]}} : {T}",
        f"%m = graph.pad %b {{pads = [1, 0, 0, 0, -1, 0, 0, 0]}} : {T}",
        f"%m = graph.slice %b {{starts = [-1], ends = [-9], steps = [-1]}} : {T}",
        f"%m = graph.softmax %b {{axis = 0}} : {T}",
        f"%k = {constant(6, 1, 1, 1)} %m = graph.mul %b, %k : {T}, tensor<6x1x1x1xf32>",
        f"""%k = graph.reduce_max %b {{axes = [0], keepdims = false}} : {T}
            %m = graph.sub %b, %k : {T}, tensor<6x21x23xf32>""",
        f"""%k = graph.reduce_max %b {{axes = [2, 3], keepdims = true}} : {T}
            %m = graph.conv %b, %k : {T}, tensor<6x6x1x1xf32>""",
    ],
    ids=["transpose", "pad", "slice", "softmax", "constant", "reduction", "weight"],
)
def test_what_crosses_the_batch_keeps_all_of_it(npuc, middle):
    graph = npuc.emit(network(middle), "graph", SMALL_CACHE)
    text = npuc.succeed("npu-opt", npuc.save(graph), "--graph-split-batch")
    assert "tensor<1x6x21x23xf32>" in text
    lines = [line for line in text.splitlines() if middle.split("%m = ")[1].split()[0] in line]
    assert lines[-1].endswith(T)


def test_a_run_ends_before_weights_that_its_rest_does_not_repay(npuc):
    weight = "tensor<6x6x47x47xf32>"
    text = network(f"""%heavy = {constant(6, 6, 47, 47)}
                       %m = graph.conv %b, %heavy {{pads = [23, 23, 23, 23]}} : {T}, {weight}""")
    graph = npuc.save(npuc.emit(text, "graph", SMALL_CACHE))
    lines = npuc.succeed("npu-opt", graph, "--graph-split-batch").splitlines()
    assert sum("graph.conv" in line and weight in line for line in lines) == 1
    assert sum("= graph.conv" in line for line in lines) == 7
