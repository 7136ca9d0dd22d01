"""Every token of a compiled stream is needed, and the verifier misses the loss of none."""

import pytest
from test_npu_placement import residual_network
from token_mutants import assert_removals_are_caught, tokens_of

from integer_graphs import Graph

SMALL_SRAMS = ["--set=sram.activation_bytes=4096", "--set=sram.accumulator_bytes=2048"]


def chain(g):
    x = g.conv(g.input(1, 32, 14, 14), 48, (3, 3), relu=True, pads=[1, 1, 1, 1])
    return [g.conv(g.max_pool(x, (2, 2), strides=[2, 2]), 16)]


def compiled_stream(npuc, build, target, *flags):
    g = Graph(shifts_only=target == "vta")
    artifact = npuc.compile(g.text(*build(g)), "--target", target, *flags)
    folder = npuc.fresh_path("streams")
    npuc.run(artifact, (), "--random-inputs", "--dump-streams", folder)
    return npuc.succeed("npu-sim", "disassemble", folder / "stream_0.bin")


@pytest.mark.parametrize("flags", [[], SMALL_SRAMS])
def test_a_compiled_stream_without_a_token_is_refused(npuc, flags):
    text = compiled_stream(npuc, residual_network, "npu", *flags)
    assert_removals_are_caught(npuc, text, tokens_of(npuc, text))


def test_the_same_on_vta(npuc):
    text = compiled_stream(npuc, chain, "vta")
    assert_removals_are_caught(npuc, text, tokens_of(npuc, text))
