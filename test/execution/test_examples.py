import numpy as np
import pytest

from harness import BIN_DIR, ROOT, assert_close, assert_refused, reference
from onnx_models import single_op

EMBED = BIN_DIR.parent / "examples" / "embed" / "embed"
TRACE = BIN_DIR.parent / "examples" / "trace" / "trace"
DIGITS = ROOT / "examples" / "digits" / "digits.onnx"
SEVEN = np.load(DIGITS.with_name("seven.npy"))
# The model is so sure of a real digit that errors in the other nine outputs would not show.
SMUDGE = (0.5 * SEVEN + 0.5 * SEVEN[..., ::-1, :]).astype(np.float32)


@pytest.mark.parametrize("threads", [1, 2])
def test_digits_model_recognises_the_sample(npuc, threads):
    [probabilities] = npuc.check(DIGITS, [SEVEN], threads=threads)
    assert probabilities.argmax() == 7


def test_digits_model_matches_on_an_ambiguous_image(npuc):
    [probabilities] = npuc.check(DIGITS, [SMUDGE])
    assert probabilities.max() < 0.9


def test_embed_runs_the_digits_model(npuc):
    pixels = " ".join(map(str, SMUDGE.flat))
    printed = npuc.succeed(EMBED, npuc.compile(DIGITS), input=pixels)
    [expected] = reference(DIGITS, [SMUDGE])
    assert_close(np.array(printed.split(), dtype=np.float32), expected.ravel())


@pytest.mark.parametrize("text", ["1 2", "1 2 3 4", "1 two 3"])
def test_embed_refuses_anything_but_one_number_an_element(npuc, text):
    result = npuc.call(EMBED, npuc.compile(single_op("Relu", [3])), input=text)
    assert_refused(result, "'x0' needs exactly 3 numbers")


def test_embed_refuses_a_model_with_two_inputs(npuc):
    result = npuc.call(EMBED, npuc.compile(single_op("Add", [3], [3])), input="1 2 3")
    assert_refused(result, "one float32 input")


def test_embed_reports_the_runtime_error(npuc):
    assert_refused(npuc.call(EMBED, "absent.so", input=""), "absent.so")


def test_a_trace_from_c_replays_to_the_same_artifact(npuc):
    kernel = """
func.func @main(%A: tensor<100xf32>) -> tensor<100xf32> {
  %B = te.compute "B" (%i < 100) -> f32 {
    %a = te.read %A[99 - %i] : tensor<100xf32>
    te.yield %a : f32
  }
  return %B : tensor<100xf32>
}
"""
    artifact = npuc.fresh_path("traced", ".so")
    script = npuc.succeed(TRACE, npuc.save(kernel), artifact)
    assert "schedule.split %i [8]" in script
    x = np.arange(100, dtype=np.float32)
    np.testing.assert_array_equal(npuc.run(artifact, [x])[0], x[::-1])
    assert npuc.compile(kernel + script).read_bytes() == artifact.read_bytes()
