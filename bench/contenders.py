"""Runs and measures npuc and its peers. No thread of one runs during another's turn."""

import contextlib
import hashlib
import json
import platform
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from peer import RUNTIMES, onnxruntime_session

Array = NDArray[Any]
PEER_PROGRAM = Path(__file__).resolve().with_name("peer.py")
MEMORY_SAMPLE_SECONDS = 0.002


class BenchmarkError(Exception):
    """A step failed, or gave a wrong answer."""


@dataclass(frozen=True)
class FirstRun:
    """Of a fresh process."""

    load_ms: float
    run_ms: float
    peak_bytes: int
    outputs: list[Array]


def processor() -> str:
    match = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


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
        # A file that replaces another is written to the disk at once, which would disturb timings.
        artifact.unlink(missing_ok=True)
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

    def first_run(self, artifact: Path, inputs: dict[str, Array], threads: int) -> FirstRun:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            run = json.loads(self.run(artifact, inputs, threads, "--json", "--output-dir", folder))
            outputs = [np.load(Path(folder, f"output_{i}.npy")) for i in range(len(run["outputs"]))]
        return FirstRun(run["load_ms"], run["time_ms"]["min"], run["peak_memory_bytes"], outputs)

    def outputs(self, artifact: Path, inputs: dict[str, Array], threads: int) -> list[Array]:
        return self.first_run(artifact, inputs, threads).outputs

    def least_ms(self, artifact: Path, inputs: dict[str, Array], threads: int, runs: int) -> float:
        report = json.loads(self.run(artifact, inputs, threads, "--bench", str(runs), "--json"))
        return float(report["time_ms"]["min"])


def reference_outputs(model: Path, inputs: dict[str, Array]) -> list[Array]:
    return list(onnxruntime_session(model, threads=1, optimise=False).run(None, inputs))


class PeerProcess:
    """peer.py, which is stopped except while it is asked something."""

    def __init__(self, command: Sequence[str | Path], patience: float) -> None:
        self.patience = patience
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.log, text=True)

    def answer(self, extra_seconds: float = 0) -> str:
        """Its next line, which is empty if it has ended well."""
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], self.patience + extra_seconds)[0]:
            raise BenchmarkError(f"it took more than {self.patience:g} s")
        if line := str(self.child.stdout.readline()):
            self.child.send_signal(signal.SIGSTOP)
        elif self.child.wait() != 0:
            self.log.seek(0)
            messages = self.log.read().strip().splitlines() or [f"status {self.child.returncode}"]
            errors = [text for text in messages if re.search(r"\berror: ", text)]
            errors += [text for text in reversed(messages) if re.match(r"[\w.]*Error: ", text)]
            raise BenchmarkError([*errors, messages[-1]][0].split("error: ")[-1][:160])
        return line

    def least_ms(self, seconds: float) -> float:
        assert self.child.stdin
        print(seconds, file=self.child.stdin, flush=True)
        self.child.send_signal(signal.SIGCONT)
        return float(self.answer(seconds))

    def close(self) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.child.poll() is None:
                for member in psutil.Process(self.child.pid).children(recursive=True):
                    member.kill()
        self.child.kill()
        self.child.communicate()
        self.log.close()


class Peer:
    def __init__(self, name: str, python: str | Path, cache: Path, patience: float = 120) -> None:
        self.name, self.title = name, RUNTIMES[name].title
        self.command: list[str | Path] = [python, PEER_PROGRAM, name]
        self.cache = cache
        self.patience = patience
        try:
            self.version = execute(*self.command, "version").strip()
        except BenchmarkError as error:
            raise BenchmarkError(f"{python} lacks {RUNTIMES[name].package}") from error

    def compiled(self, model: Path) -> Path:
        """What it loads. That, or the reason why it failed, is kept for later runs."""
        if not RUNTIMES[self.name].compile:
            return model
        status = model.stat()
        key = f"{model.resolve()} {status.st_size} {status.st_mtime_ns} {processor()}"
        stem = f"{self.name}-{self.version}-{model.stem}-"
        stem += hashlib.sha256(key.encode()).hexdigest()[:12]
        path, failure = self.cache / f"{stem}.so", self.cache / f"{stem}.txt"
        if not path.exists() and not failure.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.cache) as folder:
                partial = Path(folder, path.name)
                process = PeerProcess([*self.command, "compile", model, partial], self.patience)
                try:
                    process.answer()
                    partial.replace(path)
                except BenchmarkError as error:
                    # One that ran out of time may be given more.
                    if process.child.poll() is None:
                        raise BenchmarkError(f"compiling: {error}") from error
                    failure.write_text(f"compiling: {error}")
                finally:
                    process.close()
        if not path.exists():
            raise BenchmarkError(failure.read_text())
        return path

    @contextlib.contextmanager
    def started(
        self, model: Path, inputs: dict[str, Array], threads: int
    ) -> Iterator[tuple[PeerProcess, FirstRun]]:
        with tempfile.TemporaryDirectory() as folder:
            given, results = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
            arrays: dict[str, Any] = inputs
            np.savez(given, **arrays)
            command = [*self.command, "serve", self.compiled(model), given, results, str(threads)]
            with contextlib.closing(PeerProcess(command, self.patience)) as process:
                figures = json.loads(process.answer())
                with np.load(results) as archive:
                    outputs = list(archive.values())
                yield process, FirstRun(**figures, outputs=outputs)
