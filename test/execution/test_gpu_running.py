"""npu-run on a GPU: OpenCL on PoCL, and the CUDA launcher on the stand-in driver."""

import json
import os
import re
from collections import Counter

import numpy as np
import pytest
from gpu_harness import CUDA, OPENCL, run_on_standin, standin_environment

from harness import Npuc, assert_all_close, assert_refused, describe, random_array, reference
from onnx_models import make_model, node

# Weights, an intermediate, a check, a bounded output, an empty one, and a loop on the host.
MODEL = make_model(
    [
        node("Gather", "table ids", "rows", name="embed"),
        node("RNN", "rows w r", "y", name="recur", hidden_size=4),
        node("NonZero", "ids", "where", name="find"),
        node("Neg", "none", "nothing"),
    ],
    {"ids": np.zeros((3, 2), np.int64), "none": [0, 2]},
    ["y", "where", "nothing"],
    {"table": random_array(5, 3), "w": random_array(1, 4, 3), "r": random_array(1, 4, 4)},
)
INPUTS = [np.int64([[1, 0], [-2, 4], [0, 3]]), np.zeros((0, 2), np.float32)]
OUT_OF_RANGE = [np.int64([[1, 0], [-2, 5], [0, 3]]), INPUTS[1]]

# Each block reverses its row through 64 KiB of shared memory, which CUDA grants only on request.
REVERSE = """
!m = memref<2x128xf32>
!s = memref<16384xf32, "shared">
func.func private @reverse(%x: !m, %w: !m, %y: !m {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%b < 2, %by < 1, %bz < 1) threads (%t < 128, %ty < 1, %tz < 1) {
    %s = loop.alloc : !s
    %a = loop.load %x[%b, %t] : !m
    loop.store %a, %s[%t * 129] : !s
    loop.barrier
    %c = loop.load %s[16383 - %t * 129] : !s
    %d = loop.load %w[%b, %t] : !m
    %e = arith.addf %c, %d : f32
    loop.store %e, %y[%b, %t] : !m
  }
  return
}
func.func @main(%x: !m, %y: !m {npuc.output}) {
  %w = loop.constant dense<0.5> : tensor<2x128xf32>
  loop.launch @reverse(%x, %w, %y) on gpu : !m, !m, !m
  return
}
"""

COUNT = """
!m = memref<32769xi64>
func.func private @count(%y: !m {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.for %step < 32769 {
    loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 1, %ty < 1, %tz < 1) {
      %value = arith.index_cast %step : index to i64
      loop.store %value, %y[%step] : !m
    }
  }
  return
}
func.func @main(%y: !m {npuc.output}) {
  loop.launch @count(%y) on gpu : !m
  return
}
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Npuc(tmp_path_factory.mktemp("gpu"))


@pytest.fixture(scope="module")
def on_opencl(compiler):
    return compiler.compile(MODEL, *OPENCL, "--report", compiler.folder / "report.json")


@pytest.fixture(scope="module")
def on_cuda(compiler):
    return compiler.compile(MODEL, *CUDA)


@pytest.fixture(scope="module")
def reverse(compiler):
    return compiler.compile(REVERSE, *CUDA)


def call_standin(npuc, artifact, *flags, **settings):
    """Returns the process's result, and the lines of the driver's log."""
    log = npuc.fresh_path("calls")
    environment = standin_environment(log=log, **settings)
    result = npuc.call("npu-run", artifact, "--random-inputs", *flags, env=environment)
    lines = log.read_text(encoding="utf-8").splitlines()
    assert not [line for line in lines if line.startswith("leaked")], describe(result)
    return result, lines


def test_opencl_gives_outputs_sizes_and_failed_checks(npuc, on_opencl):
    assert_all_close(npuc.run(on_opencl, INPUTS), reference(MODEL, INPUTS))
    npuc.run_refuses(on_opencl, OUT_OF_RANGE, "node 'embed'", "but is 5\n")


def test_cuda_gives_the_same_with_a_graph_and_without(npuc, on_cuda):
    for flags in [(), ("--profile",)]:
        assert_all_close(run_on_standin(npuc, on_cuda, INPUTS, *flags), reference(MODEL, INPUTS))
    flags = npuc.input_flags(OUT_OF_RANGE)
    result = npuc.call("npu-run", on_cuda, *flags, env=standin_environment())
    assert_refused(result, "node 'embed'", "but is 5\n")


def test_the_device_is_named_and_timed(npuc, on_opencl):
    devices = json.loads(npuc.succeed("npu-run", on_opencl, "--list-devices", "--json"))["devices"]
    name = devices[0]["name"]
    flags = [*npuc.input_flags(INPUTS), "--device", name.upper(), "--profile"]
    result = json.loads(npuc.succeed("npu-run", on_opencl, *flags, "--json", "--trace", "t.json"))
    assert result["gpu"]["device"] == name
    assert "peak_gflops" not in result
    steps_ms = sum(step["time_ms"] for step in result["profile"])
    assert 0 < steps_ms <= result["gpu"]["time_ms"]["min"] + 1e-6
    events = json.loads((npuc.folder / "t.json").read_text(encoding="utf-8"))["traceEvents"]
    assert events[0]["args"]["name"] == name
    assert [event["name"] for event in events[1:]] == [step["nodes"] for step in result["profile"]]
    npuc.run_refuses(on_opencl, INPUTS, "no OpenCL device '99'", name, flags=["--device=99"])


def test_text_names_the_device(npuc, reverse):
    result, _ = call_standin(npuc, reverse, "--device=1", "--bench=2", "--profile", devices=2)
    listed, _ = call_standin(npuc, reverse, "--list-devices", devices=2)
    name = re.search(r"^1: (.*) \(1024 threads", listed.stdout, re.MULTILINE)[1]
    assert f" in 2 runs on {name}\nwithout the copies: min " in result.stdout
    assert "peak" not in result.stdout


def test_a_model_for_a_cpu_has_no_device(npuc):
    artifact = npuc.compile(make_model([node("Neg", "x", "y")], {"x": [1]}))
    assert_refused(npuc.call("npu-run", artifact, "--device=0"), "--device needs a GPU")


def test_the_report_has_the_grids(npuc, compiler, on_opencl):
    report = json.loads((compiler.folder / "report.json").read_text(encoding="utf-8"))
    assert {kernel["device"] for kernel in report["entries"][0]["kernels"]} == {"gpu"}
    npuc.compile(REVERSE, *CUDA, "--report", "r.json")
    report = json.loads((npuc.folder / "r.json").read_text(encoding="utf-8"))
    (kernel,) = report["entries"][0]["kernels"]
    assert kernel["grids"] == [{"blocks": [2, 1, 1], "threads": [128, 1, 1], "shared_bytes": 65536}]
    assert [(tile["memory"], tile["bytes"]) for tile in kernel["tiles"]] == [("shared", 65536)]
    npuc.compile(REVERSE, *CUDA, "--report", "r.html")
    page = (npuc.folder / "r.html").read_text(encoding="utf-8")
    assert "<code>2x1x1</code> blocks of <code>128x1x1</code> threads" in page


def test_a_missing_driver_is_named(npuc, on_opencl, reverse):
    empty = os.environ | {"OCL_ICD_VENDORS": str(npuc.folder), "OCL_ICD_FILENAMES": ""}
    result = npuc.call("npu-run", on_opencl, "--random-inputs", env=empty)
    assert_refused(result, "there is no OpenCL device")
    assert "input ids" in npuc.succeed("npu-run", on_opencl, "--signature", env=empty)

    beside = os.environ | {"LD_LIBRARY_PATH": str(npuc.folder)}
    (npuc.folder / "libcuda.so.1").write_bytes(b"")
    result = npuc.call("npu-run", reverse, "--random-inputs", env=beside)
    assert_refused(result, "the model needs CUDA", "libcuda.so.1", "install NVIDIA's driver")
    # Any library that lacks the functions will do.
    (npuc.folder / "libcuda.so.1").write_bytes(reverse.read_bytes())
    result = npuc.call("npu-run", reverse, "--random-inputs", env=beside)
    assert_refused(result, "the driver is too old", "has no cuInit")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "there is no CUDA device"),
        ({"memory": 512}, "too little memory: 1024 bytes are needed for the weights"),
        ({"memory": 1024}, "too little memory: 1024 bytes are needed for input 'input_0'"),
        ({"capability": 75}, "the device is sm_75; compile with --set architecture=sm_75"),
        ({"threads": 64}, "compile with --set threads.per_block=64"),
        ({"version": 10020}, "which is for CUDA 10.2, is too old for the artifact's PTX "),
    ],
)
def test_a_lesser_cuda_device_is_refused(npuc, reverse, settings, message):
    assert_refused(call_standin(npuc, reverse, **settings)[0], message)


@pytest.mark.parametrize(
    ("artifact", "word", "wrong"),
    [("reverse", b"ret;", b"oop;"), ("on_opencl", b"ulong", b"oops_")],
)
def test_a_failed_build_gives_the_log(npuc, request, artifact, word, wrong):
    damaged = npuc.fresh_path("damaged", ".so")
    damaged.write_bytes(request.getfixturevalue(artifact).read_bytes().replace(word, wrong))
    result = npuc.call("npu-run", damaged, "--random-inputs", env=standin_environment())
    assert "oop" in assert_refused(result, "cannot build the kernels").partition("its log is:")[2]


def test_a_run_on_cuda_is_two_copies_and_a_graph(npuc, reverse):
    x = random_array(2, 128)
    assert_all_close(run_on_standin(npuc, reverse, [x]), [x[:, ::-1] + 0.5])
    counts = Counter(call_standin(npuc, reverse, "--bench=3")[1])
    runs = counts["cuGraphLaunch"]
    assert runs > 3
    assert counts["cuMemcpyHtoDAsync_v2"] == runs + 1
    assert counts["cuMemcpyDtoHAsync_v2"] == runs
    assert (counts["cuMemAlloc_v2"], counts["cuMemAllocHost_v2"]) == (4, 2)
    assert (counts["cuGraphAddKernelNode"], counts["cuLaunchKernel"]) == (1, 0)


def test_a_long_loop_is_launched_without_a_graph(npuc):
    artifact = npuc.compile(COUNT, *CUDA)
    log = npuc.fresh_path("calls")
    assert run_on_standin(npuc, artifact, log=log)[0].tolist() == list(range(32769))
    assert "cuGraph" not in log.read_text(encoding="utf-8")


def test_a_model_may_launch_nothing(npuc):
    model = make_model([node("Neg", "x", "y")], {"x": [0, 2]})
    assert npuc.evaluate(model, INPUTS[1:], *OPENCL)[0].shape == (0, 2)
    assert run_on_standin(npuc, npuc.compile(model, *CUDA), INPUTS[1:])[0].shape == (0, 2)


@pytest.mark.parametrize("flags", [(), ("--profile",)])
def test_each_cuda_call_may_fail(npuc, reverse, flags):
    calls = [line for line in call_standin(npuc, reverse, *flags)[1] if line.startswith("cu")]
    # The rest only give things back.
    end = calls.index("cuGraphExecDestroy") - 1
    first = calls.index("cuEventRecord") if flags else 0
    assert end > first + 5
    for number in range(first, end):
        name = calls[number].removesuffix("_v2")
        log = npuc.fresh_path("calls")
        environment = standin_environment(log=log, fail=number + 1)
        result = npuc.call("npu-run", reverse, "--random-inputs", *flags, env=environment)
        assert_refused(result, f"{name} failed with CUDA_ERROR_UNKNOWN (999)")
        if not re.search("Destroy|Pop", name):
            assert "leaked" not in log.read_text(encoding="utf-8"), name
