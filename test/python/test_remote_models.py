"""remote=, and benchmarks."""

import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from npu_programs import INPUT, TWO_LAYERS

import npuc
from harness import BIN_DIR, assert_close, random_array
from onnx_models import make_model, node

pytestmark = pytest.mark.usefixtures("without_preload")

SERVER = f"{shlex.quote(str(BIN_DIR / 'npu-rpc'))} --stdio --cache-size 0"
W, X = random_array(3, 4), random_array(2, 3, seed=1)
PRODUCT = make_model([node("MatMul", "x w", "y", name="product")], {"x": X}, constants={"w": W})


@pytest.mark.parametrize("remote", [None, f"exec:{SERVER}", f"exec:{SERVER} --emulated"])
def test_a_model_runs_and_is_timed(remote):
    model = npuc.compile(PRODUCT, remote=remote, threads=1)
    with ThreadPoolExecutor(3) as pool:
        for factor, result in enumerate(pool.map(lambda factor: model(factor * X), range(6))):
            assert_close(result, factor * X @ W)
    times = model.bench([X], runs=5, profile=True)
    assert_close(times.result["y"], X @ W)
    assert 0 < times.min_ms <= times.median_ms <= times.max_ms
    assert times.is_emulated == ("--emulated" in str(remote))
    assert any(k.nodes == "product" and 0 < k.time_ms <= times.max_ms for k in times.profile)
    assert model.bench([X], runs=1).profile == ()


def test_an_npu_counts_as_it_does_here(tmp_path):
    (tmp_path / "layers.mlir").write_text(TWO_LAYERS, encoding="utf-8")
    here = npuc.compile(tmp_path / "layers.mlir")
    here.save(tmp_path / "model.so")
    there = npuc.load(tmp_path / "model.so", remote=f"exec:{SERVER}")
    local, remote = here.run([INPUT]), there.run([INPUT])
    np.testing.assert_array_equal(remote[1], local[1])
    assert remote.layers and (remote.counters, remote.layers) == (local.counters, local.layers)


def test_a_model_outlives_crashes_and_its_server(tmp_path):
    note = tmp_path / "process"
    url = f"exec:echo $$ > {shlex.quote(str(note))}; exec {SERVER}"
    model = npuc.load(BIN_DIR.parent / "test/unit/faulty.so", remote=url).entries["affine"]
    x = np.zeros((2, 3), np.float32)
    with pytest.raises(npuc.RunError, match="ended with signal"):
        model(x - 11)
    assert model(x)[0][0, 0] == 20
    first = int(note.read_text())
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert model(x + 1)[0][0, 0] == 22
    assert int(note.read_text()) != first


def test_failures_are_errors():
    with pytest.raises(npuc.RunError, match="no npu-rpc answers"):
        npuc.compile(PRODUCT, remote="exec:true")
    with pytest.raises(ValueError, match="need remote"):
        npuc.compile(PRODUCT, remote_timeout_ms=5)
    faulty = BIN_DIR.parent / "test/unit/faulty.so"
    model = npuc.load(faulty, remote=f"exec:{SERVER}", remote_timeout_ms=100)
    with pytest.raises(npuc.RunError, match="time limit"):
        model(np.full((2, 3), -12, np.float32))
