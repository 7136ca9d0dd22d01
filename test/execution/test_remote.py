"""npu-rpc, and --remote in npu-run and npu-check. See docs/remote.md and docs/protocol.md."""

import contextlib
import hashlib
import json
import os
import shlex
import signal
import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu_harness import CUDA, standin_environment
from npu_programs import INPUT, PRODUCT, TWO_LAYERS
from rpc_messages import (
    ALIVE,
    DATA,
    DEVICE,
    DONE,
    FAILED,
    FILE,
    JOB,
    NEED,
    PIECE,
    frame,
    greeting,
    words,
)

from harness import (
    BIN_DIR,
    HANG_SECONDS,
    Npuc,
    assert_all_close,
    assert_refused,
    random_array,
    reference,
    wait_for,
)
from onnx_models import make_model, node

FAULTY = BIN_DIR.parent / "test" / "unit" / "faulty.so"
TOKEN = "a token for the tests"
X, W1, W2 = random_array(2, 128), random_array(128, 256), random_array(256, 64)
WEIGHT_BYTES = W1.nbytes + W2.nbytes


def layers(activation="Relu", second=W2):
    nodes = [node("MatMul", "x w1", "a"), node(activation, "a", "b"), node("MatMul", "b w2", "y")]
    return make_model(nodes, {"x": X}, constants={"w1": W1, "w2": second})


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    return Npuc(tmp_path_factory.mktemp("artifact")).compile(layers())


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NPUC_RPC_TOKEN", TOKEN)
    monkeypatch.delenv("NPUC_RPC_TOKEN_FILE", raising=False)


def piped(*flags, before=""):
    return "--remote", f"exec:{before}{shlex.join([str(BIN_DIR / 'npu-rpc'), '--stdio', *flags])}"


@contextlib.contextmanager
def listening(*flags):
    command = [BIN_DIR / "npu-rpc", "--listen", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("tcp://127.0.0.1:")
            server.remote, server.port = ("--remote", url), int(url.rpartition(":")[2])
            yield server
        finally:
            server.kill()


def report(npuc, *arguments, **options):
    return json.loads(npuc.succeed("npu-run", *arguments, "--random-inputs", "--json", **options))


def faulty_input(first_sum):
    """The artifact crashes for -1, hangs for -2, and otherwise doubles it."""
    return {"x": np.float32([[first_sum - 10, 0, 0], [0, 0, 0]])}


def assert_serves(npuc, remote):
    assert npuc.run(FAULTY, faulty_input(4), *remote)[0][0, 0] == 8


def digest(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def job_of(data):
    """One piece, which is the artifact of one subject. All options are zero."""
    blobs = words(1, 1) + digest(data) + words(len(data))
    return frame(JOB, words(*[0] * 20) + blobs + words(1, 0, 4) + b"main" + words(0, 0))


class Peer:
    """A client written from the protocol's manual."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), HANG_SECONDS)
        self.file = self.socket.makefile("rb")
        self.challenge = self.file.read(48)[16:]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def proof(self):
        return digest(digest(TOKEN.encode()) + self.challenge)

    def ask(self, data):
        self.socket.sendall(data)
        while (header := struct.unpack("<II", self.file.read(8)))[0] == ALIVE:
            pass
        return header[0], self.file.read(header[1])

    def enter(self):
        assert self.ask(greeting(self.proof()))[0] == DEVICE
        return self


def parent_of(process):
    """None once it has ended."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[:2]
        return None if state == b"Z" else int(parent)


def worker_of(server):
    parents = {int(name): parent_of(name) for name in os.listdir("/proc") if name.isdigit()}
    return next((p for p, parent in parents.items() if parents.get(parent) == server.pid), None)


@contextlib.contextmanager
def hanging_run(npuc, server):
    flags = [*npuc.input_flags(faulty_input(-2)), "--threads", "1", *server.remote]
    command = [BIN_DIR / "npu-run", FAULTY, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        try:
            yield client, wait_for(lambda: worker_of(server))
        finally:
            client.kill()


def test_each_transport_gives_the_right_answer(npuc, artifact):
    expected = reference(layers(), [X])
    with listening() as server:
        assert_all_close(npuc.run(artifact, [X], *server.remote), expected)
    # Through real pipes, after a login script's chatter, and with nothing cached.
    remote = piped("--cache-size", "0", before="echo Welcome; cat | ")
    assert_all_close(npuc.run(artifact, [X], remote[0], remote[1] + " | cat"), expected)
    # The filter reads from the socket that the server writes to.
    assert_all_close(npuc.run(artifact, [X], *remote), expected)


def test_the_report_is_the_local_one(npuc, artifact):
    flags = [artifact, "--bench", 3, "--threads", 2, "--profile", "--trace", "trace.json"]
    local, remote = report(npuc, *flags), report(npuc, *flags, *piped())
    assert set(remote) - set(local) == {"remote", "emulated"} and remote["emulated"] is False
    for key in ("entry", "threads", "runs", "outputs"):
        assert remote[key] == local[key]
    assert [set(step) for step in remote["profile"]] == [set(step) for step in local["profile"]]
    assert remote["peak_gflops"] > 0 and all(step["time_ms"] > 0 for step in remote["profile"])
    events = json.loads((npuc.folder / "trace.json").read_text())["traceEvents"]
    assert [e["args"]["kernel"] for e in events] == [step["kernel"] for step in local["profile"]]


def test_emulated_times_are_not_performance(npuc, artifact):
    flags = [artifact, "--profile", "--trace", "trace.json", *piped("--emulated")]
    result = report(npuc, *flags)
    assert result["emulated"] is True and "gflops" not in json.dumps(result)
    text = npuc.succeed("npu-run", *flags, "--random-inputs")
    assert "time under emulation, not performance" in text and "GFLOP" not in text
    assert "not performance" in (npuc.folder / "trace.json").read_text()


def test_weights_are_sent_once(npuc, artifact):
    def sent(path):
        return report(npuc, path, *piped())["remote"]["sent_bytes"]

    assert sent(artifact) > WEIGHT_BYTES
    assert sent(artifact) < 1000
    other_code = npuc.compile(layers("Sigmoid"))
    assert 1000 < sent(other_code) < other_code.stat().st_size - WEIGHT_BYTES + 1000
    other_layer = npuc.compile(layers(second=-W2))
    assert W2.nbytes < sent(other_layer) < other_layer.stat().st_size - W1.nbytes + 1000

    folder = npuc.folder / "cache/npuc/rpc/pieces"
    assert folder.stat().st_mode & 0o777 == 0o700
    for piece in folder.iterdir():
        assert piece.name == digest(piece.read_bytes()).hex()
        piece.write_bytes(bytes(piece.stat().st_size))
    assert_all_close(npuc.run(artifact, [X], *piped()), reference(layers(), [X]))
    assert sent(artifact) < 3000


def test_large_and_repeated_pieces(npuc):
    x = np.tile(random_array(1 << 18), 3)[:-5]
    artifact = npuc.compile(make_model([node("Neg", "x", "y")], {"x": x}))
    flags = [*npuc.input_flags([x]), "--output-dir", "out", *piped("--cache-size", "1")]
    assert 2 << 20 < report(npuc, artifact, *flags)["remote"]["sent_bytes"] < x.nbytes
    np.testing.assert_array_equal(np.load(npuc.folder / "out/output_0.npy"), -x)
    held = (npuc.folder / "cache/npuc/rpc/pieces").iterdir()
    assert 0 < sum(piece.stat().st_size for piece in held) <= 1 << 20


def test_entry_points_true_shapes_and_run_time_errors(npuc):
    nodes = [node("Gather", "table ids", "y", name="embed"), node("NonZero", "y", "z")]
    model = make_model(nodes, {"ids": np.int64([0])}, ["y", "z"], {"table": np.float32([0, 5, 7])})
    for tensor in (model.graph.input[0], model.graph.output[0]):
        tensor.type.tensor_type.shape.dim[0].dim_param = "n"
    artifact = npuc.compile(model, "--dim", "n=2,4")
    for ids in (np.int64([2, 0]), np.int64([0, 1, 0, 2])):
        assert_all_close(npuc.run(artifact, [ids], *piped()), reference(model, [ids]))
    npuc.run_refuses(artifact, [np.int64([0, 3])], "node 'embed'", "but is 3", flags=piped())


def test_an_npu_gives_its_counters_timeline_and_streams(npuc):
    artifact = npuc.compile(TWO_LAYERS)
    np.testing.assert_array_equal(npuc.run(artifact, [INPUT], *piped())[0], PRODUCT)

    def run(name, *remote):
        flags = ["--timing-seed", 3, "--trace", f"{name}.json", "--dump-streams", name, *remote]
        counters = report(npuc, artifact, *flags)["npu"]
        events = json.loads((npuc.folder / f"{name}.json").read_text())["traceEvents"]
        slices = [(e["name"], e.get("dur")) for e in events if e["pid"] == 2]
        return counters, slices, {p.name: p.read_bytes() for p in (npuc.folder / name).iterdir()}

    local = run("local")
    assert all(local) and run("remote", *piped()) == local
    npuc.run_refuses(artifact, [INPUT], "absent.so", flags=["--driver", "absent.so", *piped()])


def test_a_gpu_is_listed_and_chosen_on_the_device(npuc):
    artifact = npuc.compile(make_model([node("Neg", "x", "y")], {"x": X}), *CUDA)
    settings = standin_environment(devices=2)
    only_there = [f"{k}={shlex.quote(v)} " for k, v in settings.items() if os.environ.get(k) != v]
    remote = piped(before="".join(only_there))
    devices = report(npuc, artifact, "--list-devices", *remote)["devices"]
    assert devices == report(npuc, artifact, "--list-devices", env=settings)["devices"]
    assert report(npuc, artifact, "--device", 1, *remote)["gpu"]["device"] == devices[1]["name"]
    np.testing.assert_array_equal(npuc.run(artifact, [X], *remote)[0], -X)


def test_the_host_reads_an_artifact_that_it_cannot_load(npuc):
    foreign = bytearray(FAULTY.read_bytes())
    foreign[18] = 183 if foreign[18] == 243 else 243  # e_machine
    path = npuc.folder / "foreign.so"
    path.write_bytes(foreign)
    assert "entry affine" in npuc.succeed("npu-run", path, "--signature")
    message = npuc.run_refuses(path, faulty_input(4), "exec:", "the file is for", flags=piped())
    assert "/proc" not in message
    path.write_bytes(foreign[:-100])
    npuc.run_refuses(path, [], "foreign.so", "truncated", flags=piped())


def test_npu_check_runs_on_the_device(npuc):
    model = npuc.save(layers())
    assert "agrees with the interpreter" in npuc.succeed("npu-check", model, *piped())
    assert list((npuc.folder / "cache/npuc/rpc/pieces").iterdir())
    assert_refused(npuc.call("npu-check", model, "--remote", "exec:exit 7"), "exit status 7")


def test_wrong_usage(npuc):
    for program, *flags, word in [
        ("npu-run", FAULTY, "--remote", "board", "ssh://"),
        ("npu-run", FAULTY, "--remote-timeout", 5, "needs --remote"),
        ("npu-check", "model.onnx", "--remote", "tcp://board", "HOST:PORT"),
        ("npu-rpc", "--stdio or --listen"),
    ]:
        assert_refused(npuc.call(program, *flags), word, status=2)
    short = os.environ | {"NPUC_RPC_TOKEN": "short"}
    assert_refused(npuc.call("npu-rpc", "--listen", 0, env=short), "at least 16")


def test_tokens(npuc, monkeypatch):
    with listening() as server:
        monkeypatch.setenv("NPUC_RPC_TOKEN", TOKEN + "!")
        npuc.run_refuses(FAULTY, faulty_input(4), "the token is wrong", flags=server.remote)
        monkeypatch.delenv("NPUC_RPC_TOKEN")
        npuc.run_refuses(FAULTY, faulty_input(4), "set NPUC_RPC_TOKEN", flags=server.remote)
        with Peer(server) as first, Peer(server) as second:
            kind, cause = second.ask(greeting(first.proof()))
            assert kind == FAILED and b"the token is wrong" in cause
            kind, cause = first.ask(greeting(first.proof(), version=2))
            assert kind == FAILED and b"another version" in cause
        assert not list((npuc.folder / "cache/npuc/rpc/pieces").iterdir())
        (npuc.folder / "saved").write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
        monkeypatch.setenv("NPUC_RPC_TOKEN_FILE", "saved")
        assert_serves(npuc, server.remote)
    with listening("--token-file", npuc.folder / "made") as server:
        assert (npuc.folder / "made").stat().st_mode & 0o777 == 0o600
        monkeypatch.setenv("NPUC_RPC_TOKEN_FILE", "made")
        assert_serves(npuc, server.remote)
    monkeypatch.delenv("NPUC_RPC_TOKEN_FILE")
    with listening() as server:
        monkeypatch.setenv(*server.stdout.readline().strip().split("="))
        assert_serves(npuc, server.remote)


def test_idle_strangers_block_nobody_and_are_dropped(npuc):
    with listening("--silence", "1") as server, contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(Peer(server)) for _ in range(300)]
        strangers[-1].socket.sendall(b"NPUC")
        assert_serves(npuc, server.remote)
        stalled = stack.enter_context(Peer(server)).enter()
        kind, cause = stalled.ask(job_of(b"x")[:-1])
        assert kind == FAILED and b"silent for 1 s" in cause
        assert all(stranger.file.read() == b"" for stranger in strangers)


def test_malformed_frames_end_only_their_connection(npuc):
    with listening() as server:
        for data, words_of_cause in [
            (frame(77), b"unknown type 77"),
            (struct.pack("<II", JOB, 2**32 - 1), b"the most is 16777216"),
            (struct.pack("<II", PIECE, (1 << 20) + 1), b"the most is 1048576"),
            (frame(JOB, b"abc"), b"ends early"),
            (frame(JOB, words(*[0] * 20, 2**60)), b"longer than the message"),
            (frame(JOB, job_of(b"x")[8:] + b"!"), b"bytes to spare"),
            (frame(PIECE, b"abc"), b"in place of a job"),
        ]:
            with Peer(server) as peer:
                kind, cause = peer.enter().ask(data)
                assert kind == FAILED and words_of_cause in cause
                assert peer.file.read() == b""
        with Peer(server) as peer:
            peer.enter()
            for sent, words_of_cause in [(b"other", b"its digest"), (b"piece", b"not an artifact")]:
                assert peer.ask(job_of(b"piece")) == (NEED, words(1, 0, 0))
                kind, cause = peer.ask(frame(PIECE, sent))
                assert kind == FAILED and words_of_cause in cause
        assert_serves(npuc, server.remote)


def test_a_client_refuses_a_faulty_server(npuc):
    device = greeting() + frame(DEVICE, words(0, 0, 0, 0, 1, 0))
    for answer, cause in [
        (greeting(version=2), "version 2 of the protocol"),
        (device + struct.pack("<II", DATA, 2**31), "the most is"),
        (device + frame(NEED, words(1, 0, 99)), "a piece that does not exist"),
        (device + frame(DATA, bytes(1000)) + frame(DONE), "does not fit"),
        (device + frame(FILE, words(8) + b"stream_0"), "not asked for"),
        (device + frame(FAILED, words(1, 3) + b"\x1b[H"), r": \x1b[H"),
    ]:
        (npuc.folder / "answer").write_bytes(answer)
        remote = ["--remote", "exec:cat answer; cat > /dev/null"]
        npuc.run_refuses(FAULTY, faulty_input(4), cause, flags=remote)


def test_crashing_and_hanging_kernels(npuc):
    with listening() as server:
        npuc.run_refuses(FAULTY, faulty_input(-1), "ended with signal", flags=server.remote)
        flags = [*server.remote, "--remote-timeout", 100]
        npuc.run_refuses(FAULTY, faulty_input(-2), "time limit of 100 ms", flags=flags)
        with hanging_run(npuc, server) as (client, worker):
            client.kill()
            wait_for(lambda: parent_of(worker) is None)
        assert_serves(npuc, server.remote)


def test_a_server_that_is_killed_in_mid_run(npuc):
    with listening() as server, hanging_run(npuc, server) as (client, worker):
        server.kill()
        assert client.wait(HANG_SECONDS) == 1
        assert "the connection was closed" in client.stderr.read()
        wait_for(lambda: parent_of(worker) is None)


def test_a_server_that_is_ended_removes_its_files(npuc, monkeypatch):
    artifact, scratch = npuc.compile(TWO_LAYERS), npuc.folder / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def end_in_mid_run(remote, end):
        flags = ["--random-inputs", "--threads=1", "--bench=10000000", "--dump-streams=streams"]
        command = [BIN_DIR / "npu-run", artifact, *flags, *remote]
        with subprocess.Popen(command, cwd=npuc.folder, stderr=subprocess.DEVNULL) as client:
            try:
                wait_for(lambda: list(scratch.glob("npu-rpc-*/*.after")))
                end()
                assert client.wait(HANG_SECONDS) == 1
            finally:
                client.kill()
        wait_for(lambda: not os.listdir(scratch))

    end_in_mid_run(
        piped(before="echo $$ > pid; exec "),
        lambda: os.kill(int((npuc.folder / "pid").read_text()), signal.SIGTERM),
    )
    with listening() as server:
        end_in_mid_run(server.remote, server.kill)


def test_a_server_that_falls_silent(npuc, monkeypatch):
    monkeypatch.setenv("NPUC_RPC_SILENCE", "2")
    with listening() as server, hanging_run(npuc, server) as (client, worker):
        # A long run is no silence.
        os.kill(worker, signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            client.wait(2.5)
        os.kill(parent_of(worker), signal.SIGSTOP)
        assert client.wait(HANG_SECONDS) == 1
        assert "silent for 2 s" in client.stderr.read()
