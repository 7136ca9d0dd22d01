"""A full disk or a signal leaves every output whole or as it was, and no temporary."""

import os
import resource
import signal
import subprocess
import time

import pytest

from harness import BIN_DIR, HANG_SECONDS, ROOT, assert_refused
from onnx_models import make_model, node, single_op

RELU = ROOT / "examples/npu/relu.mlir"
RECORDS = ROOT / "test/unit/tuning/version_1.jsonl"
STREAM = "dram bytes=4096\n" + "fill activation.i8[0] 0 width=16\n" * 20


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def environment(npuc):
    (npuc.folder / "scratch").mkdir(exist_ok=True)
    return os.environ | {"TMPDIR": str(npuc.folder / "scratch")}


def assert_changes_nothing(npuc, program, *arguments, room=200):
    before = contents(npuc.folder)
    result = npuc.call(
        program,
        *arguments,
        env=environment(npuc),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert_refused(result, "too large")
    assert contents(npuc.folder) == before
    assert not os.listdir(npuc.folder / "scratch")


def test_a_full_disk(npuc):
    artifact = npuc.compile(RELU, "--target", "npu")
    (npuc.folder / "stream.txt").write_text(STREAM)
    for name in ("out", "out.json", "stream_0.bin"):
        (npuc.folder / name).write_text("earlier")
    npuc.succeed("npu-run", artifact, "--random-inputs", "--trace", "trace")
    (npuc.folder / "records").write_bytes(RECORDS.read_bytes().splitlines(keepends=True)[0])
    for command in [
        ("npu-compile", RELU, "--target=npu", "--emit=npu", "-o/dev/null", "--report=out.json"),
        ("npu-run", artifact, "--random-inputs", "--trace", "trace"),
        ("npu-run", artifact, "--random-inputs", "--dump-streams", "."),
        ("npu-sim", "assemble", "stream.txt", "-o", "out"),
        ("npu-sim", "run", "stream.txt", "-o", "out"),
        ("npu-tune", "--merge", RECORDS, "-o", "records"),
        ("npu-tune", "--merge", RECORDS, "-o", "new"),
        ("npu-check", RELU, "--target", "npu"),
    ]:
        assert_changes_nothing(npuc, *command)


def test_the_outputs_of_two_runs_never_mix(npuc):
    nodes = [node("Neg", "small", "first"), node("Neg", "large", "second")]
    artifact = npuc.compile(make_model(nodes, {"small": [1], "large": [99]}, ["first", "second"]))
    (npuc.folder / "output_0.npy").write_text("earlier")
    assert_changes_nothing(npuc, "npu-run", artifact, "--random-inputs", "--output-dir", ".")


@pytest.mark.parametrize("program", ["npu-compile", "npu-opt"])
def test_a_full_device(npuc, program):
    flags = ["--emit=graph"] if program == "npu-compile" else []
    assert_refused(npuc.call(program, RELU, *flags, "-o", "/dev/full"), "No space left")


def end_when(npuc, is_ready, number, program, *arguments):
    """Sends the signal to the program alone, and asserts that it ends by it, tidily."""
    with subprocess.Popen(
        [BIN_DIR / program, *arguments],
        cwd=npuc.folder,
        env=environment(npuc),
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + HANG_SECONDS
            while not is_ready():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.002)
            process.send_signal(number)
            assert process.wait(HANG_SECONDS) == -number
        finally:
            process.kill()
    assert not os.listdir(npuc.folder / "scratch")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_check(npuc, number):
    # The interpreter would take minutes.
    model = npuc.save(single_op("MatMul", [2048, 2048], [2048, 2048]))
    end_when(npuc, lambda: os.listdir(npuc.folder / "scratch"), number, "npu-check", model)


def test_an_interrupted_write_to_a_pipe(npuc):
    (npuc.folder / "stream.txt").write_text(STREAM.replace("4096", "4000000"))
    os.mkfifo(npuc.folder / "pipe")
    with open(os.open(npuc.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
        arguments = ["run", "stream.txt", "-o", "pipe"]
        end_when(npuc, lambda: pipe.read(1), signal.SIGINT, "npu-sim", *arguments)
