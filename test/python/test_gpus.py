"""Models for a GPU, from Python."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpu_harness import standin_environment

import npuc
from harness import HANG_SECONDS, ROOT, random_array
from onnx_models import make_model, node

BIAS = random_array(3, 5)
ADD = make_model([node("Add", "x bias", "y")], {"x": [3, 5]}, constants={"bias": BIAS})

# Each entry point has an instance of its own.
TWO_INSTANCES = """
import sys, threading, numpy, npuc
model = npuc.load(sys.argv[1], device=1)
for rows in 1, 2:
    call = lambda: print(model(numpy.ones((rows, 5), "f")).sum())
    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
del model
"""

MODELS_AT_ONCE = """
import sys, threading, numpy, npuc
from concurrent.futures import ThreadPoolExecutor
start = threading.Barrier(4)
def call(model):
    start.wait()
    return model(numpy.zeros((3, 5), "f")).tobytes().hex()
print(*set(ThreadPoolExecutor(4).map(call, [npuc.load(sys.argv[1]) for _ in range(4)])))
"""


def run_script(script, artifact, **settings):
    """In a process that has yet to load a driver."""
    environment = standin_environment(**settings) | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", script, artifact]
    return subprocess.check_output(command, env=environment, text=True, timeout=HANG_SECONDS)


def test_several_models_may_start_opencl_at_once(tmp_path):
    npuc.compile(ADD, target="opencl").save(tmp_path / "add.so")
    assert run_script(MODELS_AT_ONCE, tmp_path / "add.so").split() == [BIAS.tobytes().hex()]


def test_threads_share_a_model_on_opencl():
    model = npuc.compile(ADD, target="opencl")
    inputs = [random_array(3, 5, seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: model.run([x]), inputs))
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result[0], x + BIAS)
    assert results[0].device
    assert results[0].device_time_ms > 0
    assert npuc.compile(ADD).run(inputs[:1]).device is None


def test_a_device_is_chosen_at_the_first_call():
    model = npuc.compile(ADD, target="opencl", device="no such thing")
    with pytest.raises(npuc.RunError, match="no OpenCL device 'no such thing'"):
        model(BIAS)


def test_cuda_uploads_the_weights_once_for_instances_on_any_thread(tmp_path):
    constants = {"bias": np.float32([1, 2, 3, 4, 5])}
    source = make_model([node("Add", "x bias", "y")], {"x": ["n", 5]}, constants=constants)
    npuc.compile(source, target="cuda", dims={"n": [1, 2]}).save(tmp_path / "add.so")
    log = tmp_path / "calls"
    printed = run_script(TWO_INSTANCES, tmp_path / "add.so", devices=2, log=log)
    assert printed.split() == ["20.0", "40.0"]
    calls = Counter(log.read_text(encoding="utf-8").splitlines())
    assert (calls["cuModuleLoadDataEx"], calls["cuGraphCreate"]) == (1, 2)
    assert calls["cuMemcpyHtoDAsync_v2"] == 3
    assert not [line for line in calls if line.startswith(("leaked", "refused"))]
