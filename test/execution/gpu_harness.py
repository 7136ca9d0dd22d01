"""Runs artifacts for GPUs: OpenCL on PoCL or Oclgrind, and CUDA on the stand-in driver."""

import os
import subprocess

import numpy as np

from harness import BIN_DIR, HANG_SECONDS, describe

OPENCL = ("--target", "opencl")
CUDA = ("--target", "cuda")
STANDIN_DIR = BIN_DIR.parent / "test" / "cuda_standin"


def standin_environment(**settings):
    """For subprocess.run. `devices=2` sets CUDA_STANDIN_DEVICES, and so on."""
    variables = {f"CUDA_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | variables | {"LD_LIBRARY_PATH": str(STANDIN_DIR)}


def read_outputs(folder):
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def run_on_standin(npuc, artifact, inputs=(), *flags, **settings):
    """Returns the outputs in the model's order."""
    folder = npuc.fresh_path("outputs")
    arguments = [*npuc.input_flags(inputs), "--output-dir", folder, *flags]
    npuc.succeed("npu-run", artifact, *arguments, env=standin_environment(**settings))
    return read_outputs(folder)


def run_on_oclgrind(npuc, artifact, inputs=(), checks=("--data-races",)):
    """Returns the outputs, and what Oclgrind has reported, which is empty for a clean run."""
    folder, log = npuc.fresh_path("outputs"), npuc.fresh_path("oclgrind", ".log")
    command = ["oclgrind", "--log", log, *checks, BIN_DIR / "npu-run", artifact]
    # By name, so that the run fails rather than go unchecked on another device.
    command += [*npuc.input_flags(inputs), "--output-dir", folder, "--device", "oclgrind"]
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=HANG_SECONDS, check=False
    )
    assert result.returncode == 0, describe(result)
    return read_outputs(folder), log.read_text(encoding="utf-8") if log.exists() else ""
