"""What npu-run counts, and the passes that can be left out to see what they gain."""

import json

import numpy as np
import pytest

from harness import assert_all_close, assert_refused, random_array

LAYER = """
func.func @main(%x: tensor<1x5x6x7xf32>, %w: tensor<11x5x2x2xf32>) -> tensor<1x11x5x6xf32> {
  %0 = graph.conv %x, %w : tensor<1x5x6x7xf32>, tensor<11x5x2x2xf32>
  %1 = graph.relu %0 : tensor<1x11x5x6xf32>
  return %1 : tensor<1x11x5x6xf32>
}
"""


def report(npuc, model, *flags):
    artifact = npuc.compile(model)
    return json.loads(npuc.succeed("npu-run", artifact, "--random-inputs", "--json", *flags))


def test_conversions_are_no_operations(npuc):
    model = """
    func.func @main(%a: tensor<3x8xi8>) -> tensor<3xi32> {
      %y = te.compute "y" (%i < 3) reduce add (%k < 8) -> i32 {
        %x = te.read %a[%i, %k] : tensor<3x8xi8>
        %wide = arith.extsi %x : i8 to i32
        %square = arith.muli %wide, %wide : i32
        te.yield %square : i32
      }
      return %y : tensor<3xi32>
    }
    """
    assert [step["flops"] for step in report(npuc, model, "--profile")["profile"]] == [2 * 3 * 8]


def test_winograd_counts_each_line_of_a_transform_once(npuc):
    model = """
    func.func @main(%x: tensor<1x6x6x8xf32>, %u: tensor<8x8x4x4xf32>) -> tensor<1x4x4x8xf32> {
      %0 = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<1x6x6x8xf32>
      %1 = graph.winograd_conv %0, %u {tile = [2, 2]} : tensor<1x8x6x6xf32>, tensor<8x8x4x4xf32>
      %2 = graph.transpose %1 {perm = [0, 2, 3, 1]} : tensor<1x8x4x4xf32>
      return %2 : tensor<1x4x4x8xf32>
    }
    """
    # For each tile and channel: 4 + 4 lines of the input and 4 + 2 of the output, with 4 sums each.
    each = (4 + 4) * 4 + 2 * 16 * 8 + (4 + 2) * 4
    assert (
        sum(step["flops"] for step in report(npuc, model, "--profile")["profile"]) == 4 * 8 * each
    )


def test_the_peak_memory_holds_the_tensors(npuc):
    model = """
    func.func @main(%x: tensor<SIZExf32>) -> tensor<SIZExf32> {
      %y = graph.relu %x : tensor<SIZExf32>
      return %y : tensor<SIZExf32>
    }
    """
    small, large = (report(npuc, model.replace("SIZE", size)) for size in ("8", "2000000"))
    assert large["peak_memory_bytes"] - small["peak_memory_bytes"] > 12e6


def test_disabled_passes_do_nothing_and_change_no_answer(npuc):
    inputs = [random_array(1, 5, 6, 7), random_array(11, 5, 2, 2)]
    windows = np.lib.stride_tricks.sliding_window_view(inputs[0], (2, 2), (2, 3))
    expected = [np.einsum("nchwij,ocij->nohw", windows, inputs[1]).clip(min=0)]
    text = npuc.emit(LAYER, "te")
    assert "@conv_relu" in text and "relayout" in text
    for name, trace in ("graph-fuse", "@conv_relu"), ("graph-transform-layout", "relayout"):
        assert trace not in npuc.emit(LAYER, "te", "--disable-pass", name)
        assert_all_close(npuc.evaluate(LAYER, inputs, "--disable-pass", name), expected)


def test_the_module_keeps_what_is_disabled(npuc):
    graph = npuc.emit(LAYER, "graph", "--disable-pass=graph-fuse")
    assert "@conv_relu" not in npuc.succeed("npu-opt", npuc.save(graph), "--lower-to-te")
    text = npuc.emit(graph, "te", "--disable-pass=graph-transform-layout")
    assert "@conv_relu" not in text and "relayout" not in text


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--disable-pass=convert-graph-to-te"], "graph-transform-layout"),
        (["--disable-pass=graph-fuse", "--target=npu"], "needs every pass"),
    ],
)
def test_what_cannot_be_disabled(npuc, flags, word):
    npuc.compile_refuses(LAYER, "cannot disable", word, flags=flags)


def test_a_malformed_list_of_disabled_passes(npuc):
    model = npuc.save(f"module attributes {{npuc.disabled_passes = [1]}} {{{LAYER}}}")
    assert_refused(npuc.call("npu-compile", model, "-o", "out.so"), "list of strings")
