"""bench/gpu.py, from `prepare` to `run`, on the stand-in driver."""

import os
import shutil
import subprocess
import sys

import pytest
from gpu_harness import standin_environment

from harness import BIN_DIR, ROOT

SCHEDULE = """
schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.bind %i "block.x"
  schedule.bind %j "thread.x"
}
"""


def script(path, *arguments, env=None):
    command = [sys.executable, path, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env, check=False)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpu_script")
    (home / "naive.mlir").write_text(SCHEDULE)
    flags = ["--parts", "checks", "matmul_f32", "--size", 16, "--bin-dir", BIN_DIR]
    flags += ["--schedule", f"matmul_f32={home / 'naive.mlir'}"]
    result = script(ROOT / "bench" / "gpu.py", "prepare", home / "folder", *flags)
    assert result.returncode == 0, result.stderr
    return home / "folder"


def run(folder, *flags, **settings):
    flags = ["--baseline", "none", "--rounds", 1, "--runs", 1, *flags]
    return script(folder / "gpu.py", "run", *flags, env=standin_environment(**settings))


def test_every_case_and_variant_gets_a_row(prepared):
    result = run(prepared)
    assert result.returncode == 0, result.stderr
    rows = {row.split("|")[1].strip(): row.split("|") for row in result.stdout.splitlines()[2:]}
    assert {"shuffles, 128 threads", "tensor_cores_ragged, default"} < rows.keys()
    assert float(rows["matmul_f32, default"][3]) > 0
    assert float(rows["matmul_f32, naive"][3]) > 0


def test_a_wrong_answer_and_a_lost_file_fail(prepared, tmp_path):
    folder = shutil.copytree(prepared, tmp_path / "copy")
    wrong = folder / "matmul_f32.0.so.0"
    wrong.write_bytes(wrong.read_bytes().replace(b"0f00000000", b"0f3F800000"))
    os.remove(folder / "shuffles.0.so.0")
    result = run(folder)
    assert result.returncode == 1
    assert "matmul_f32, default: output 0 is off by" in result.stderr
    assert "shuffles.0.so.0 is missing" in result.stderr
    assert result.stdout.count("FAILED") == 2
