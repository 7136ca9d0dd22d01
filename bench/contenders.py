"""Runs and measures npuc and ONNX Runtime. Neither keeps a thread alive between its turns."""

import contextlib
import json
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import psutil
from numpy.typing import NDArray

Array = NDArray[Any]
WARM_UP_RUNS = 3
MEMORY_SAMPLE_SECONDS = 0.002


class BenchmarkError(Exception):
    """A step failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Timing:
    run_ms: float
    load_ms: float


def execute(*command: str | Path) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, check=False)
    except OSError as error:
        raise BenchmarkError(f"cannot run {words[0]}: {error.strerror}") from error
    if result.returncode != 0:
        status = f"ended with status {result.returncode}"
        raise BenchmarkError(f"{shlex.join(words)} {status}\n{result.stderr.rstrip()}")
    return result.stdout


def resident_bytes(process: psutil.Process) -> int:
    """The memory of a process and its descendants at this moment."""
    # Until it calls exec, a spawned child shows its parent's figures. The set counts them once.
    figures = set()
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            memory = member.memory_info()
            figures.add((int(memory.rss), int(memory.vms)))
    return sum(resident for resident, _ in figures)


class Npuc:
    def __init__(self, bin_dir: Path, compile_flags: Sequence[str], folder: Path) -> None:
        self.bin_dir = bin_dir
        self.compile_flags = compile_flags
        self.folder = folder

    def compile_command(self, model: Path, output: Path) -> list[str | Path]:
        return [self.bin_dir / "npu-compile", model, "-o", output, *self.compile_flags]

    def compile(self, model: Path, artifact: Path) -> float:
        """Returns the seconds that it took."""
        start = time.perf_counter()
        execute(*self.compile_command(model, artifact))
        return time.perf_counter() - start

    def peak_compile_bytes(self, model: Path) -> int:
        """Compiles once more, since watching the memory would slow a timed compile."""
        command = self.compile_command(model, self.folder / "watched.so")
        peak = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            process = psutil.Process(child.pid)
            while child.poll() is None:
                peak = max(peak, resident_bytes(process))
                time.sleep(MEMORY_SAMPLE_SECONDS)
        if child.returncode != 0:
            raise BenchmarkError(f"npu-compile ended with status {child.returncode}")
        return peak

    def compile_through_text(self, model: Path, level: str, artifact: Path) -> None:
        emitted, reprinted = self.folder / "emitted.mlir", self.folder / "reprinted.mlir"
        execute(*self.compile_command(model, emitted), "--emit", level)
        execute(self.bin_dir / "npu-opt", emitted, "-o", reprinted)
        self.compile(reprinted, artifact)

    def run(self, artifact: Path, inputs: dict[str, Array], threads: int, *flags: str) -> str:
        arguments = ["--threads", str(threads), *flags]
        for index, (name, array) in enumerate(inputs.items()):
            path = self.folder / f"input_{index}.npy"
            np.save(path, array)
            arguments += ["--input", f"{name}={path}"]
        return execute(self.bin_dir / "npu-run", artifact, *arguments)

    def outputs(self, artifact: Path, inputs: dict[str, Array], threads: int) -> list[Array]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            self.run(artifact, inputs, threads, "--output-dir", folder)
            count = len(list(Path(folder).glob("output_*.npy")))
            return [np.load(Path(folder, f"output_{index}.npy")) for index in range(count)]

    def time(self, artifact: Path, inputs: dict[str, Array], threads: int, runs: int) -> Timing:
        report = json.loads(self.run(artifact, inputs, threads, "--bench", str(runs), "--json"))
        return Timing(report["time_ms"]["min"], report["load_ms"])


def onnxruntime_session(model: Path, threads: int, optimise: bool) -> Any:
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def reference_outputs(model: Path, inputs: dict[str, Array]) -> list[Array]:
    return list(onnxruntime_session(model, threads=1, optimise=False).run(None, inputs))


def time_onnxruntime(model: Path, inputs: dict[str, Array], threads: int, runs: int) -> float:
    """The least time of a run, in milliseconds.

    The session's workers spin between runs, as is their default, and end with the session when
    this function returns. Tensors are bound beforehand, so that Python's conversions are not timed.
    """
    session = onnxruntime_session(model, threads, optimise=True)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    seconds = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        session.run_with_iobinding(binding)
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds[WARM_UP_RUNS:])
