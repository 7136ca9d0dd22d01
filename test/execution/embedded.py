"""Builds and runs what --emit static and --emit c write."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

from harness import BIN_DIR, HANG_SECONDS, ROOT, describe

LLVM_BIN = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"), "bin")
CLANG = LLVM_BIN / "clang"
DIGITS = ROOT / "examples" / "digits" / "digits.onnx"
SEVEN = np.load(DIGITS.with_name("seven.npy"))
WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
STRICT = ["-std=c99", *WARNINGS]
# A trap needs no library.
TRAPS = ["-fsanitize=undefined", "-fsanitize-trap=undefined"]


def execute(folder, *command):
    """Runs a program that must succeed, and returns its standard output."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
        timeout=HANG_SECONDS,
    )
    assert result.returncode == 0, describe(result) + result.stdout
    return result.stdout


def runtime_flags():
    """What a program needs to be built with the runtime under test."""
    cache = (BIN_DIR.parent / "CMakeCache.txt").read_text(encoding="utf-8")
    sanitizers = re.findall(r"^NPUC_SANITIZE:STRING=(.+)$", cache, re.MULTILINE)
    library = BIN_DIR.parent / "lib" / "libnpuc_runtime.a"
    return [f"-I{ROOT / 'include'}", library, "-lm", *(f"-fsanitize={s}" for s in sanitizers)]


def write(npuc, model, name, *flags):
    """Writes NAME, which ends in .a or .c, and the files beside it."""
    kind = "c" if name.endswith(".c") else "static"
    npuc.succeed("npu-compile", npuc.save(model), "--emit", kind, "-o", name, *flags)
    return npuc.folder / name


def build(npuc, *sources, flags=(), compiler=CLANG):
    program = npuc.fresh_path("program")
    execute(npuc.folder, compiler, *STRICT, *sources, *flags, "-o", program)
    return program


def build_text(npuc, text, *sources, **options):
    main = npuc.fresh_path("main", ".c")
    main.write_text(text, encoding="utf-8")
    return build(npuc, main, *sources, **options)


def build_sample(npuc, output, **options):
    return build(npuc, output.with_name(f"{output.stem}_sample.c"), output, **options)


def parse(line, like):
    words = line.rpartition(":")[2].split()
    if like.dtype == np.float16:
        values = np.array([int(word, 16) for word in words], np.uint16).view(np.float16)
    else:
        values = np.array(
            [(float if like.dtype.kind == "f" else int)(w) for w in words], like.dtype
        )
    return values.reshape(like.shape)


def run_sample(npuc, program, inputs, like, launcher=()):
    """Returns the outputs, with the types and shapes of those in `like`."""
    files = [npuc.save_array(array) for array in inputs]
    lines = execute(npuc.folder, *launcher, program, *files).splitlines()
    return [parse(line, other) for line, other in zip(lines, like, strict=True)]


def evaluate_c(npuc, model, inputs, like, *flags):
    """Both compilers must accept the C without a warning, and it must do nothing undefined."""
    source = write(npuc, model, npuc.fresh_path("portable", ".c").name, *flags)
    execute(npuc.folder, "gcc", *STRICT, "-fsyntax-only", source)
    return run_sample(npuc, build_sample(npuc, source, flags=TRAPS), inputs, like)
