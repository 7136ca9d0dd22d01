import os
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import npuc
from harness import BIN_DIR

pytestmark = pytest.mark.usefixtures("without_preload")

BLUR = Path(__file__).resolve().parents[2] / "examples/tuning/blur.mlir"


def test_tuning_and_compiling_with_the_result(tmp_path):
    database, seen = tmp_path / "tuning.jsonl", []
    image = np.ones((514, 1026), np.float32)
    inputs = {"input_0": image}
    result = npuc.tune(BLUR.read_bytes(), database, trials=2, inputs=inputs, progress=seen.append)
    assert (result["ended"], result["trials"]) == ("trials", 2)
    assert (seen[0].trials, seen[-1].trials) == (0, 2)
    assert (np.asarray(npuc.compile(BLUR, tuning=database)(image)) == 9).all()


def test_a_token_is_given_in_place_of_the_variable(tmp_path, monkeypatch):
    token, database = "a token for the tests", tmp_path / "tuning.jsonl"
    command = [BIN_DIR / "npu-rpc", "--listen", "0", "--cache-size", "0"]
    monkeypatch.setenv("NPUC_RPC_TOKEN", "another token")
    settings = os.environ | {"NPUC_RPC_TOKEN": token}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=settings) as server:
        try:
            options = {"trials": 1, "remotes": server.stdout.readline().split()[-1:]}
            with pytest.raises(npuc.TuneError, match="the token is wrong"):
                npuc.tune(BLUR, database, **options)
            result = npuc.tune(BLUR, database, remote_token=token, **options)
        finally:
            server.kill()
    assert result["devices"] == [{"url": options["remotes"][0], "trials": 1, "lost": None}]


@pytest.fixture
def interruptible():
    """A job that a shell starts in the background inherits an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_the_run(tmp_path):
    activities = []

    def interrupt(progress):
        activities.append(progress.activity)
        if progress.activity == "profiling":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        npuc.tune(BLUR, tmp_path / "tuning.jsonl", budget=900, progress=interrupt)
    assert activities[-1] == "done"


def test_an_exception_in_the_callback_is_raised(tmp_path):
    with pytest.raises(ZeroDivisionError):
        npuc.tune(BLUR, tmp_path / "tuning.jsonl", budget=900, progress=lambda _: 1 / 0)


def test_a_run_that_fails_has_its_summary(tmp_path):
    with pytest.raises(npuc.TuneError, match="wrong shape") as failure:
        npuc.tune(BLUR, tmp_path / "a.jsonl", trials=1, inputs={"input_0": np.ones(3, np.float32)})
    summary = failure.value.summary
    assert (summary["ended"], summary["error"]) == ("failed", str(failure.value))


def test_refusals(tmp_path):
    with pytest.raises(npuc.TuneError, match="needs a budget") as refusal:
        npuc.tune(BLUR, tmp_path / "tuning.jsonl")
    assert refusal.value.summary is None
    with pytest.raises(ValueError, match="no strategy"):
        npuc.tune(BLUR, tmp_path / "tuning.jsonl", trials=1, strategy="best")
    with pytest.raises(ValueError, match="needs remotes"):
        npuc.tune(BLUR, tmp_path / "tuning.jsonl", trials=1, remote_token="a token")
