"""The source printer: OpenCL gives a CPU's bits, and CUDA C and Metal compile."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu_harness import OPENCL
from source_programs import (
    Program,
    add_accesses,
    add_arithmetic,
    add_doubles,
    add_movements,
    program_of,
)

from harness import HANG_SECONDS, ROOT, assert_same_bits

WITHOUT_F64 = (*OPENCL, "--set", "features=")
STRUCTURE = ROOT / "test" / "lit" / "gpu" / "source.mlir"
SHUFFLES = STRUCTURE.with_name("source-shuffles.mlir")
CLANG = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"), "bin", "clang")
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
WIDENING = {"sin": np.sin, "tan": np.tan, "atan": np.arctan, "sinh": np.sinh, "acosh": np.arccosh}
WIDENING |= {"log10": np.log10, "cbrt": np.cbrt}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_opencl_gives_what_a_cpu_does(npuc):
    program = program_of(add_arithmetic, add_accesses, add_doubles)
    model = npuc.save(program.text())
    artifact = npuc.compile(model, *OPENCL)
    assert b"for (;;)" in artifact.read_bytes(), "the intrinsic's lowering is missing"
    assert_same_bits(npuc.run(artifact, program.inputs), npuc.evaluate(model, program.inputs))


def widening_functions():
    program = Program()
    index = program.enter()
    x = program.column("f32", [0.3, 1, 1.5, 2, 7.25, 40, 1e-3, -2, -0.5], index)
    y = program.column("f32", [0.5, 2, 3, -1.5], index)
    n = program.column("i32", [-3, 0, 2, 5], index)
    # Each lies just beside a tie of bf16, on which f32 would put it.
    near_ties = [(2**8 + 1) * 2**k + step for k in (17, 23, 30, 44, 54) for step in (1, -1)]
    large = program.column("i64", near_ties + [-number for number in near_ties], index)
    rows = [program.value(f"math.{name} {x} : f32") for name in WIDENING]
    rows += [program.value(f"{op} {x}, {y} : f32") for op in ("math.powf", "arith.remf")]
    rows.append(program.value(f"math.fpowi {x}, {n} : f32, i32"))
    rounded = program.value(f"arith.sitofp {large} : i64 to bf16")
    halves = [program.value(f"arith.truncf {value} : f32 to bf16") for value in (x, y)]
    fused = program.value(f"math.fma {halves[0]}, {halves[1]}, {halves[0]} : bf16")
    exact = [program.value(f"arith.extf {value} : bf16 to f32") for value in (rounded, fused)]
    program.store_rows("f32", rows, index)
    program.store_rows("f32", exact, index)
    program.leave()
    return program


def test_f32_needs_no_f64(npuc):
    program = widening_functions()
    model = npuc.save(program.text())
    assert "double" in npuc.emit(model, "source", *OPENCL)
    assert "double" not in npuc.emit(model, "source", *WITHOUT_F64)
    rows, exact = npuc.evaluate(model, program.inputs, *WITHOUT_F64)
    x, y, n = (array.astype(np.float64) for array in program.inputs[:3])
    expected = [function(x) for function in WIDENING.values()] + [x**y, np.fmod(x, y), x**n]
    # OpenCL allows its pow 16 units in the last place.
    np.testing.assert_allclose(rows, expected, rtol=16 * 2.0**-23)
    assert_same_bits([exact], npuc.evaluate(model, program.inputs)[1:])


def test_refusals(npuc):
    text = program_of(add_doubles).text()
    source = ("--emit", "source")
    npuc.compile_refuses(text, "is no GPU", "--target opencl", flags=source)
    npuc.compile_refuses(text, "lacks the feature 'f64'", ".mlir:", flags=WITHOUT_F64)
    npuc.compile_refuses(STRUCTURE, "--emit source", flags=("--target", "metal"))
    many = program_of(*[lambda program: add_movements(program, [("i8", 1)])] * 16).text()
    npuc.compile_refuses(many, "32 buffers", "only 31", flags=("--target", "metal", *source))


def run_compiler(*command):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=HANG_SECONDS, check=False
    )
    return result.returncode, result.stderr


@pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
def test_cuda_compiles(npuc):
    path, ptx = npuc.fresh_path("kernels", ".cu"), npuc.fresh_path("kernels", ".ptx")
    models = [program_of(add_arithmetic, add_accesses, add_doubles).text(), STRUCTURE, SHUFFLES]
    sources = [npuc.emit(model, "source", "--target", "cuda") for model in models]
    # One file, since nvcc is slow to start.
    text = "".join(f"namespace part{k} {{\n{source}}}\n" for k, source in enumerate(sources))
    path.write_text(text, encoding="utf-8")
    flags = ["-ptx", "-arch=sm_80", "-Werror", "all-warnings", "-o", ptx]
    assert run_compiler(NVCC, *flags, path) == (0, "")
    assert ptx.read_text(encoding="utf-8").count(".entry") == text.count("__global__")


def test_metal_is_well_formed(npuc):
    shutil.copy(Path(__file__).parent / "metal" / "metal_stdlib.h", npuc.folder / "metal_stdlib")
    flags = ["-xc++", "-std=c++14", "-fsyntax-only", "-fsigned-char", "-isystem", npuc.folder]
    flags += ["-Wall", "-Wdouble-promotion", "-Wno-unknown-attributes", "-Wno-unknown-pragmas"]
    path = npuc.fresh_path("kernels", ".metal")
    programs = [program_of(add_arithmetic), program_of(add_accesses), widening_functions()]
    for model in [STRUCTURE, SHUFFLES, *(program.text() for program in programs)]:
        source = npuc.emit(model, "source", "--target", "metal")
        path.write_text(source, encoding="utf-8")
        assert run_compiler(CLANG, *flags, path) == (0, "")
    path.write_text(source + "int f(long x) { return min(x, 1); }", encoding="utf-8")
    assert "ambiguous" in run_compiler(CLANG, *flags, path)[1]
