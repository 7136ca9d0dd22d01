"""Another runtime in a process of its own, which contenders.py starts. It needs only NumPy and that
runtime, so it may run under another Python.

`serve` loads a model, runs it once, saves the outputs and prints a line of JSON. Then it answers
each line of input, a number of seconds, with the least time of the runs that fill them.
"""

import argparse
import ctypes
import importlib
import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Loaded:
    """Tensors are bound beforehand, so that Python's conversions are not timed."""

    run: Callable[[], Any]
    outputs: Callable[[Any], list[Array]]  # given what `run` returned


def onnxruntime_session(model: Path, threads: int, optimise: bool) -> Any:
    import onnxruntime

    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def load_onnxruntime(model: Path, inputs: dict[str, Array], threads: int) -> Loaded:
    session = onnxruntime_session(model, threads, optimise=True)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return Loaded(
        lambda: session.run_with_iobinding(binding), lambda _: list(binding.copy_outputs_to_cpu())
    )


def load_openvino(model: Path, inputs: dict[str, Array], threads: int) -> Loaded:
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # Or it takes fewer threads than it is given, where two share a core.
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return Loaded(
        lambda: request.infer(share_outputs=True),
        lambda _: [tensor.data.copy() for tensor in request.output_tensors],
    )


def compile_iree(model: Path, output: Path) -> None:
    import iree.compiler

    with tempfile.TemporaryDirectory() as folder:
        imported = Path(folder, "model.mlir")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx"]
        subprocess.run([*importer, str(model), "-o", str(imported)], check=True)
        flags = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=host",
            "--iree-opt-level=O3",
            "--iree-opt-data-tiling",
            "--iree-llvmcpu-stack-allocation-limit=262144",
        ]
        iree.compiler.compile_file(str(imported), output_file=str(output), extra_args=flags)


def load_iree(compiled: Path, inputs: dict[str, Array], threads: int) -> Loaded:
    import iree.runtime

    iree.runtime.flags.parse_flags(
        f"--task_topology_group_count={threads}", "--task_worker_stack_size=1048576"
    )
    config = iree.runtime.Config("local-task" if threads > 1 else "local-sync")
    module = iree.runtime.VmModule.mmap(config.vm_instance, str(compiled))
    name = next(name for name in module.function_names if not re.search(r"^__|\$", name))
    function = iree.runtime.load_vm_module(module, config)[name]
    arguments = [iree.runtime.asdevicearray(config.device, array) for array in inputs.values()]
    return Loaded(
        lambda: function(*arguments),
        lambda result: [a.to_host() for a in (result if isinstance(result, tuple) else [result])],
    )


def compile_tvm(model: Path, output: Path) -> None:
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(model)))
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    pipeline = tvm.relax.get_default_pipeline(target)
    tvm.compile(module, target, relax_pipeline=pipeline).export_library(str(output))


def load_tvm(compiled: Path, inputs: dict[str, Array], threads: int) -> Loaded:
    import tvm

    os.environ["TVM_NUM_THREADS"] = str(threads)
    function = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(compiled)), tvm.cpu())["main"]
    arguments = [tvm.runtime.tensor(array) for array in inputs.values()]
    return Loaded(
        lambda: function(*arguments),
        lambda result: [a.numpy() for a in ([result] if hasattr(result, "numpy") else result)],
    )


@dataclass(frozen=True)
class Runtime:
    title: str
    package: str
    module: str
    load: Callable[[Path, dict[str, Array], int], Loaded]
    compile: Callable[[Path, Path], None] | None = None  # without one, it loads ONNX


RUNTIMES = {
    "onnxruntime": Runtime("ONNX Runtime", "onnxruntime", "onnxruntime", load_onnxruntime),
    "openvino": Runtime("OpenVINO", "openvino", "openvino", load_openvino),
    "iree": Runtime("IREE", "iree-base-compiler", "iree.runtime", load_iree, compile_iree),
    "tvm": Runtime("Apache TVM", "apache-tvm", "tvm.relax", load_tvm, compile_tvm),
}


def least_ms(run: Callable[[], Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    # The first run after another contender's turn finds the caches cold.
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


def serve(runtime: Runtime, options: argparse.Namespace, answers: TextIO) -> None:
    # Stopped between its turns, it would not notice that the benchmark has been killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    with np.load(options.inputs) as archive:
        inputs = dict(archive)
    # Neither the time nor the memory up to here is held against the runtime.
    importlib.import_module(runtime.module)
    before = memory_bytes("VmRSS")
    start = time.perf_counter()
    loaded = runtime.load(options.model, inputs, options.threads)
    ready = time.perf_counter()
    result = loaded.run()
    end = time.perf_counter()
    figures = {
        "load_ms": 1000 * (ready - start),
        "run_ms": 1000 * (end - ready),
        "peak_bytes": memory_bytes("VmHWM") - before,
    }
    np.savez(options.outputs, *loaded.outputs(result))
    print(json.dumps(figures), file=answers, flush=True)
    for line in sys.stdin:
        print(least_ms(loaded.run, float(line)), file=answers, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=list(RUNTIMES))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("version")
    compiling, serving = commands.add_parser("compile"), commands.add_parser("serve")
    for name in "model", "output":
        compiling.add_argument(name, type=Path)
    for name in "model", "inputs", "outputs":
        serving.add_argument(name, type=Path)
    serving.add_argument("threads", type=int)
    options = parser.parse_args()
    runtime = RUNTIMES[options.runtime]
    # OpenVINO would report its use over the network; it does without when this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    # Whatever a runtime prints must not be taken for an answer.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        if options.command == "version":
            print(importlib.metadata.version(runtime.package), file=answers)
        elif options.command == "serve":
            serve(runtime, options, answers)
        elif runtime.compile:
            runtime.compile(options.model, options.output)


if __name__ == "__main__":
    main()
