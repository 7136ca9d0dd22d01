"""Every token of a compiled stream is needed, and the verifier misses the loss of none."""

import pytest
from integer_graphs import Graph
from test_npu_placement import residual_network
from token_mutants import assert_removals_are_caught, tokens_of

SMALL_SRAMS = ["--set=sram.activation_bytes=4096", "--set=sram.accumulator_bytes=2048"]


@pytest.mark.parametrize("flags", [[], SMALL_SRAMS])
def test_a_compiled_stream_without_a_token_is_refused(npuc, flags):
    g = Graph()
    artifact = npuc.compile(g.text(*residual_network(g)), "--target=npu", *flags)
    folder = npuc.fresh_path("streams")
    npuc.run(artifact, (), "--random-inputs", "--dump-streams", folder)
    text = npuc.succeed("npu-sim", "disassemble", folder / "stream_0.bin")
    assert_removals_are_caught(npuc, text, tokens_of(npuc, text))
