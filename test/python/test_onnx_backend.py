"""ONNX's backend interface, and a fixed part of its node tests."""

import os
import signal
import unittest

import numpy as np
import onnx.backend.test
import pytest

import npuc.onnx_backend
import onnx_suite
from onnx_models import make_model, node, single_op
from onnx_suite import Outcome


# One test, since both parts need the cases that onnx takes seconds to compute in each process.
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_node_tests():
    assert onnx_suite.main(["--sample", "--check"]) == 0

    tests = onnx.backend.test.BackendTest(npuc.onnx_backend, __name__)
    result = unittest.TestResult()
    tests.include("^test_(add|reshape_one_dim|sign_model)_cpu$").test_suite.run(result)
    assert (result.errors, result.failures) == ([], [])
    assert result.testsRun - len(result.skipped) == 3


def test_only_an_input_that_decides_a_shape_is_fixed():
    x = np.arange(6, dtype=np.float32)
    reshape = npuc.onnx_backend.prepare(single_op("Reshape", ["n"], np.zeros(2, np.int64)))
    for shape in (2, 3), (3, 2), (2, 3):
        assert np.array_equal(reshape.run([x[::-1], np.array(shape)])["y0"], x[::-1].reshape(shape))
    assert reshape.fixed_inputs == ("x1",)
    with pytest.raises(npuc.CompileError, match="Reshape"):
        reshape.run([x, np.array([4, 4])])
    assert np.array_equal(npuc.onnx_backend.run_node(node("Neg", "x", "y"), [x]).y, -x)


@pytest.mark.parametrize("name", ["the model's shape", "-s"])
def test_an_input_is_fixed_whatever_its_name(name):
    inputs = {"x": [6], name: np.zeros(2, np.int64)}
    model = make_model([node("Reshape", ["x", name], "y")], inputs)
    assert npuc.onnx_backend.prepare(model).fixed_inputs == (name,)


def test_the_runner_outlives_a_crash():
    def run(case):
        if case == "bad":
            os.kill(os.getpid(), signal.SIGKILL)
        return Outcome("passed")

    crash, fine = Outcome("crashed", "SIGKILL"), Outcome("passed")
    assert list(onnx_suite.outcomes(run, ["a", "bad", "b", "bad"])) == [fine, crash, fine, crash]


@pytest.mark.parametrize(
    ("verdict", "known", "is_surprise"),
    [
        ("passed", set(), False),
        ("refused", {"t"}, False),
        ("passed-fixed", {"t"}, True),
        ("wrong", set(), True),
        ("crashed", {"t"}, True),
        ("passed", {"gone"}, True),
    ],
)
def test_the_known_failures_can_only_shrink(verdict, known, is_surprise):
    assert bool(onnx_suite.surprises({"t": Outcome(verdict)}, known, {"t"})) == is_surprise
