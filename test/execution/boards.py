"""The programs of `scripts/build --cross`, on CPUs that qemu-user emulates."""

import json
import shlex
import subprocess
from dataclasses import dataclass

import numpy as np

from harness import HANG_SECONDS, ROOT


@dataclass(frozen=True)
class Board:
    architecture: str
    cpu: str

    def command(self, program, *arguments):
        path = ROOT / "build" / "cross" / self.architecture / "bin" / program
        assert path.exists(), f"run scripts/build --cross {self.architecture}"
        libraries = f"/usr/{self.architecture}-linux-gnu"
        words = [f"qemu-{self.architecture}", "-cpu", self.cpu, "-L", libraries, path, *arguments]
        return [str(word) for word in words]

    def call(self, program, *arguments):
        command = self.command(program, *arguments)
        return subprocess.run(
            command, capture_output=True, text=True, check=False, timeout=HANG_SECONDS
        )

    def url(self, cache):
        return "exec:" + shlex.join(self.command("npu-rpc", "--stdio", "--cache-dir", cache))


def riscv_with_vectors(bits):
    """It fills the lanes that an instruction leaves undefined with ones."""
    options = f"v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return Board("riscv64", f"rv64,{options}")


# Each has no more than its target asks for, so that any other instruction is fatal.
BOARDS = {
    "aarch64": Board("aarch64", "cortex-a53"),
    "aarch64-dotprod": Board("aarch64", "cortex-a76"),
    "riscv64": Board("riscv64", "sifive-u54"),
    "riscv64-v": riscv_with_vectors(128),
}


def run_remotely(npuc, url, artifact, inputs, *flags, **options):
    """Returns the outputs, and what --json says."""
    folder = npuc.fresh_path("outputs")
    arguments = [artifact, *npuc.input_flags(inputs), "--output-dir", folder, "--json", *flags]
    report = json.loads(npuc.succeed("npu-run", *arguments, "--remote", url, **options))
    count = len(report["outputs"])
    return [np.load(folder / f"output_{index}.npy") for index in range(count)], report
