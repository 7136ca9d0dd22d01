"""Tensorized kernels give their formula's answer, and the intrinsic does the work that it can."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT, assert_close, assert_refused, random_array

CLANG = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"), "bin", "clang")
MICROKERNEL = ROOT / "examples" / "microkernel"
GEMM = ("--intrinsics", MICROKERNEL / "gemm.mlir")
INT8 = (ROOT / "examples" / "int8" / "matmul.mlir").read_text()
# Some intrinsics here add this to what their formula says, to show where they ran.
STAMP = 1000


def compile_c(npuc, source, *flags):
    path = npuc.fresh_path("object", ".o")
    subprocess.run(
        [CLANG, "-O2", "-fPIC", "-ffreestanding", "-c", source, "-o", path, *flags], check=True
    )
    return path


def kernel(arguments, result, formulas, steps):
    return f"""
    func.func @main({arguments}) -> {result} {{
      {formulas}
      return %C : {result}
    }}
    schedule.script @main {{
      %C = schedule.stage "C"
      {steps}
    }}"""


def stamped_add(parameters, extent):
    count = extent if parameters else "%count"
    return f"""
    te.intrinsic @add {parameters} axes (%i < {extent})
        writes (%C[%c + %i] : i32) reads (%A[%a + %i] : i32, %B[%b + %i] : i32)
    formula (%x, %y) {{
      %sum = arith.addi %x, %y : i32
      te.yield %sum : i32
    }} body {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = arith.constant 128 : index
      %stamp = arith.constant {STAMP} : i32
      scf.for %at = %zero to {count} step %one {{
        %in_a = arith.addi %a, %at : index
        %in_b = arith.addi %b, %at : index
        %in_c = arith.addi %c, %at : index
        %x = memref.load %A[%in_a] : memref<?xi32>
        %y = memref.load %B[%in_b] : memref<?xi32>
        %sum = arith.addi %x, %y : i32
        %stamped = arith.addi %sum, %stamp : i32
        memref.store %stamped, %C[%in_c] : memref<?xi32>
      }}
    }}"""


def vector_add(length, steps, read="%A[%i]"):
    vector = f"tensor<{length}xi32>"
    formula = f"""%C = te.compute "C" (%i < {length}) -> i32 {{
      %zero = arith.constant 0 : i32
      %a = te.read {read} : {vector}
      %b = te.read %B[%i] : {vector}
      %sum = arith.addi %b, %a : i32
      te.yield %sum : i32
    }}"""
    return kernel(
        f"%A: {vector}, %B: {vector}", vector, formula, f"%i = schedule.loops %C\n{steps}"
    )


SPLIT = "%io, %ii = schedule.split %i [128]\nschedule.tensorize %ii @add"


@pytest.mark.parametrize(
    ("parameters", "extent", "steps", "stamped"),
    [
        ("", "128", SPLIT, 128),
        ("", "128", "schedule.tensorize %i @add", 128),
        ("", "128", SPLIT + "\nschedule.parallel %io", 128),
        ("parameters (%n in [3, 128])", "%n", SPLIT, 131),
        ("parameters (%n in [4, 128])", "%n", SPLIT, 128),
        ("parameters (%n)", "%n", "schedule.tensorize %i @add", 131),
    ],
)
def test_leftovers_of_131(npuc, parameters, extent, steps, stamped):
    a, b = random_array(131, dtype=np.int32), random_array(131, dtype=np.int32, seed=1)
    (result,) = npuc.evaluate(stamped_add(parameters, extent) + vector_add(131, steps), [a, b])
    assert_close(result, a + b + (STAMP * (np.arange(131) < stamped)).astype(np.int32))


def test_a_guarded_read_keeps_the_formula_at_the_border(npuc):
    a, b = random_array(384, dtype=np.int32), random_array(384, dtype=np.int32, seed=1)
    model = stamped_add("", "128") + vector_add(384, SPLIT, "%A[%i - 1] if %i >= 1 else %zero")
    (result,) = npuc.evaluate(model, [a, b])
    expected = np.concatenate([[0], a[:-1]]) + b + STAMP * (np.arange(384) >= 128)
    assert_close(result, expected.astype(np.int32))


def test_the_default_rules_leave_a_tensorized_stage_alone(npuc):
    model = """
    func.func @main(%A: tensor<128x8xi32>, %B: tensor<128xi32>) -> tensor<128xi32> {
      %S = te.compute "S" (%i < 128) reduce add (%k < 8) -> i32 {
        %a = te.read %A[%i, %k] : tensor<128x8xi32>
        te.yield %a : i32
      }
      %C = te.compute "C" (%i < 128) -> i32 {
        %s = te.read %S[%i] : tensor<128xi32>
        %b = te.read %B[%i] : tensor<128xi32>
        %sum = arith.addi %s, %b : i32
        te.yield %sum : i32
      }
      %D = te.compute "D" (%i < 128) -> i32 {
        %c = te.read %C[%i] : tensor<128xi32>
        te.yield %c : i32
      }
      return %D : tensor<128xi32>
    }"""
    passes = ["--convert-te-to-loop", "--loop-tensorize=stage=C intrinsic=add"]
    marked = npuc.succeed("npu-opt", npuc.save(stamped_add("", "128") + model), *passes)
    a, b = random_array(128, 8, dtype=np.int32), random_array(128, dtype=np.int32)
    assert_close(npuc.evaluate(marked, [a, b])[0], a.sum(1, dtype=np.int32) + b + STAMP)


def test_a_window_is_cut_at_both_borders(npuc):
    counting_dot = f"""
    te.intrinsic @dot parameters (%n) axes () reduce add (%k < %n)
        writes (%C[%c] : i32) reads (%A[%a + %k] : i32, %B[%b + %k] : i32)
    formula (%x, %y) {{
      %product = arith.muli %x, %y : i32
      te.yield %product : i32
    }} reset {{
      %stamp = arith.constant {STAMP * STAMP} : i32
      memref.store %stamp, %C[%c] : memref<?xi32>
    }} update {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %stamp = arith.constant {STAMP} : i32
      scf.for %at = %zero to %n step %one {{
        %in_a = arith.addi %a, %at : index
        %in_b = arith.addi %b, %at : index
        %x = memref.load %A[%in_a] : memref<?xi32>
        %y = memref.load %B[%in_b] : memref<?xi32>
        %total = memref.load %C[%c] : memref<?xi32>
        %product = arith.muli %x, %y : i32
        %term = arith.addi %product, %stamp : i32
        %sum = arith.addi %total, %term : i32
        memref.store %sum, %C[%c] : memref<?xi32>
      }}
    }}"""
    formula = """%C = te.compute "C" (%i < 20) reduce add (%k < 7)
        where %i + %k >= 3, %i + %k < 23 -> i32 {
      %a = te.read %A[%i + %k - 3] : tensor<20xi32>
      %b = te.read %B[%k] : tensor<7xi32>
      %product = arith.muli %a, %b : i32
      te.yield %product : i32
    }"""
    steps = "%i, %k = schedule.loops %C\nschedule.tensorize %k @dot"
    model = kernel("%A: tensor<20xi32>, %B: tensor<7xi32>", "tensor<20xi32>", formula, steps)
    a, b = random_array(20, dtype=np.int32), random_array(7, dtype=np.int32)
    (result,) = npuc.evaluate(counting_dot + model, [a, b])
    terms = np.correlate(np.ones(20), np.ones(7), "same")
    assert_close(result, (np.correlate(a, b, "same") + STAMP * (terms + STAMP)).astype(np.int32))


def test_the_microkernel_example(npuc):
    linked = ("--link", compile_c(npuc, MICROKERNEL / "gemm.c"))
    artifact = npuc.compile(MICROKERNEL / "matmul.mlir", *GEMM, *linked)
    a, b = random_array(50, 300), random_array(300, 70)
    assert_close(npuc.run(artifact, [a, b], threads=2)[0], a @ b)
    symbols = subprocess.check_output([CLANG.with_name("llvm-nm"), "-D", artifact], text=True)
    assert " T gemm_update" in symbols
    assert " U " not in symbols


@pytest.mark.parametrize(
    "steps",
    [
        """%store = schedule.cache_write %C "local"
           schedule.reverse_compute_at %store, %jo""",
        """%panel = schedule.cache_read %C [1] "local"
           schedule.compute_at %panel, %ko
           schedule.double_buffer %panel
           schedule.unroll %jo""",
        "%start = schedule.decompose_reduction %C, %jo",
    ],
    ids=["cache_write", "compute_at", "decompose_reduction"],
)
def test_other_steps_around_the_microkernel(npuc, steps):
    model = (MICROKERNEL / "matmul.mlir").read_text().replace("schedule.parallel %io", steps)
    linked = ("--link", compile_c(npuc, MICROKERNEL / "gemm.c"))
    a, b = random_array(50, 300), random_array(300, 70)
    assert_close(npuc.evaluate(model, [a, b], *GEMM, *linked)[0], a @ b)


def test_a_microkernel_of_one_row(npuc):
    intrinsic = (MICROKERNEL / "gemm.mlir").read_text().replace("[1, 4]", "[1, 1]")
    model = (MICROKERNEL / "matmul.mlir").read_text()
    caches = 'schedule.cache_write %C "local"\nschedule.cache_read %C [0] "local"'
    model = model.replace("schedule.parallel %io", caches + '\nschedule.cache_read %C [1] "local"')
    linked = ("--link", compile_c(npuc, MICROKERNEL / "gemm.c"))
    a, b = random_array(50, 300), random_array(300, 70)
    assert_close(npuc.evaluate(intrinsic + model, [a, b], *linked)[0], a @ b)


def test_only_a_loop_outside_the_intrinsic_can_be_factored(npuc):
    text = (MICROKERNEL / "matmul.mlir").read_text()
    model = text.replace("schedule.parallel %io", "schedule.rfactor %term [0]")
    npuc.compile_refuses(model, "loop 'term' is a reduced axis of @gemm", flags=GEMM)
    steps = "%P = schedule.rfactor %ko [0]\n schedule.decompose_reduction %P, %jo"
    model = text.replace("schedule.parallel %io", steps)
    linked = ("--link", compile_c(npuc, MICROKERNEL / "gemm.c"))
    a, b = random_array(50, 300), random_array(300, 70)
    assert_close(npuc.evaluate(model, [a, b], *GEMM, *linked)[0], a @ b)


def test_a_static_library_is_linked_and_never_overwritten(npuc):
    library = npuc.fresh_path("library", ".a")
    member = compile_c(npuc, MICROKERNEL / "gemm.c")
    subprocess.run([CLANG.with_name("llvm-ar"), "rc", library, member], check=True)
    model, flags = MICROKERNEL / "matmul.mlir", (*GEMM, "--link", library)
    result = npuc.call("npu-compile", model, *flags, "-o", library)
    assert_refused(result, "it is an input of this compile")
    a, b = random_array(50, 300), random_array(300, 70)
    assert_close(npuc.evaluate(model, [a, b], *flags)[0], a @ b)


def test_linking_refusals(npuc):
    model = MICROKERNEL / "matmul.mlir"
    npuc.compile_refuses(model, "nothing defines", "'gemm_update'", "--link", flags=GEMM)
    npuc.compile_refuses(model, "absent.o", flags=(*GEMM, "--link", "absent.o"))
    npuc.compile_refuses(
        model, "no ELF object file", flags=(*GEMM, "--link", MICROKERNEL / "gemm.c")
    )
    npuc.compile_refuses(model, "absent.mlir", flags=("--intrinsics", "absent.mlir"))
    npuc.compile_refuses(model, "holds only 'te.intrinsic'", flags=("--intrinsics", model))


def portable_vnni():
    """The shipped intrinsic, with plain vector arithmetic in the place of the instruction."""
    text = (ROOT / "intrinsics" / "x86_avx512_vnni.mlir").read_text()
    sums = """
      %l = arith.extui %left : vector<64xi8> to vector<64xi32>
      %r = arith.extsi %right : vector<64xi8> to vector<64xi32>
      %p = arith.muli %l, %r : vector<64xi32>
      %s0 = arith.constant dense<0> : vector<16xi32>"""
    for k in range(4):
        sums += f"""
      %p{k} = vector.shuffle %p, %p {list(range(k, 64, 4))} : vector<64xi32>, vector<64xi32>
      %s{k + 1} = arith.addi %s{k}, %p{k} : vector<16xi32>"""
    sums += "\n%after = arith.addi %before, %s4 : vector<16xi32>\n"
    return re.sub(r"%after = llvm.call_intrinsic.*\n.*\n", sums, text).replace(
        ' requires "avx512vnni"', ""
    )


def int8_matmul(lanes, intrinsic, columns=48, depth=64):
    """The example with another vector width, and other extents within the same packed weights."""
    text = INT8.replace("x86_avx512_vnni", intrinsic)
    text = text.replace("3x16x16x4", f"{48 // lanes}x16x{lanes}x4").replace("[16]", f"[{lanes}]")
    text = text.replace("floordiv 16", f"floordiv {lanes}").replace("mod 16", f"mod {lanes}")
    text = text.replace("%j < 48", f"%j < {columns}").replace("30x48", f"30x{columns}")
    return text.replace("%k < 64", f"%k < {depth}")


def int8_operands(lanes, left_type):
    generator = np.random.default_rng(0)
    a = generator.integers(0, 256, (30, 64)).astype(left_type)
    b = generator.integers(-128, 128, (64, 48)).astype(np.int8)
    packed = b.reshape(16, 4, 48 // lanes, lanes).transpose(2, 0, 3, 1).copy()
    return a, b.astype(np.int32), packed


@pytest.mark.parametrize(("columns", "depth"), [(48, 64), (43, 62)])
def test_the_vnni_schedule_through_a_portable_intrinsic(npuc, columns, depth):
    a, b, packed = int8_operands(16, np.uint8)
    model = portable_vnni() + int8_matmul(16, "x86_avx512_vnni", columns, depth)
    (result,) = npuc.evaluate(model, [a, packed], threads=2)
    assert_close(result, a[:, :depth] @ b[:depth, :columns])


@pytest.mark.parametrize(
    ("intrinsic", "lanes", "target", "feature", "register"),
    [
        ("x86_avx512_vnni", 16, "x86-64-v4", "avx512vnni", "zmm"),
        ("x86_avx_vnni", 8, "x86-64-v3", "avxvnni", "ymm"),
    ],
)
def test_vnni_assembly(npuc, intrinsic, lanes, target, feature, register):
    model = int8_matmul(lanes, intrinsic)
    npuc.compile_refuses(model, f"requires the feature '{feature}'", flags=("--target", target))
    assembly = npuc.emit(model, "asm", "--target", target, "--set", f"llvm.features=+{feature}")
    # The unsigned source stands in the middle, and must be the four bytes of A that were broadcast.
    writers, count = {}, 0
    for line in assembly.replace("{vex}", "").splitlines():
        words = line.replace(", ", " ").split()
        if words[:1] == ["vpdpbusd"]:
            count += 1
            assert words[2].startswith(f"%{register}")
            assert writers[words[2]] == "vpbroadcastd"
        if words:
            writers[words[-1]] = words[0]
    assert count >= 4 * 48 // lanes
    if register == "zmm":
        assert not re.search(r"zmm.*\(%r[sb]p\)|\(%r[sb]p\).*zmm", assembly), (
            "accumulators left registers"
        )


SDOT_DRIVER = """
static long linux_call(long number, long descriptor, void *bytes, long size) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = descriptor;
  register long x1 __asm__("x1") = (long)bytes, x2 __asm__("x2") = size;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}
void KERNEL(void *host, void **arguments);
static _Alignas(64) char a[30 * 64], b[64 * 48], c[30 * 43 * 4];
void _start(void) {
  enum { READ = 63, WRITE = 64, EXIT = 93 };
  linux_call(READ, 0, a, sizeof a);
  linux_call(READ, 0, b, sizeof b);
  KERNEL(0, (void *[]){a, b, c});
  linux_call(WRITE, 1, c, sizeof c);
  linux_call(EXIT, 0, 0, 0);
}
"""


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-user")
def test_sdot_under_emulation(npuc):
    model = int8_matmul(4, "aarch64_sdot", 43, 62).replace("xui8", "xi8").replace("extui", "extsi")
    model = model.replace("schedule.parallel %io", "").replace("schedule.unroll %block", "")
    npuc.compile_refuses(model, "requires the feature 'dotprod'", flags=("--target", "aarch64"))
    assembly = npuc.emit(model, "asm", "--target", "aarch64", "--set", "llvm.features=+dotprod")
    assert re.search(r"sdot\s+v\d+\.4s", assembly)
    (name,) = re.findall(r"\.globl\s+(npuc_kernel_\w+)", assembly)
    a, b, packed = int8_operands(4, np.int8)
    (npuc.folder / "kernel.s").write_text(assembly)
    (npuc.folder / "driver.c").write_text(SDOT_DRIVER)
    (npuc.folder / "operands").write_bytes(a.tobytes() + packed.tobytes())
    flags = "--target=aarch64-linux-gnu -march=armv8.2-a+dotprod -nostdlib -static -fuse-ld=lld"
    command = [CLANG, *flags.split(), f"-DKERNEL={name}", "driver.c", "kernel.s", "-o", "program"]
    subprocess.run(command, cwd=npuc.folder, check=True)
    with (npuc.folder / "operands").open("rb") as operands:
        output = subprocess.check_output(["qemu-aarch64", npuc.folder / "program"], stdin=operands)
    assert_close(np.frombuffer(output, np.int32).reshape(30, 43), a[:, :62] @ b[:62, :43])


def test_a_formula_too_deep_to_match_is_refused(npuc):
    chain = "".join(f"%v{i + 1} = arith.negf %v{i} : f32\n" for i in range(2500))
    text = f"""
te.intrinsic @deep axes (%i < 4) writes (%B[%b + %i] : f32) reads (%A[%a + %i] : f32)
formula (%v0) {{ {chain} te.yield %v2500 : f32 }} body {{}}
func.func @main(%A: tensor<4xf32>) -> tensor<4xf32> {{
  %B = te.compute "B" (%i < 4) -> f32 {{
    %v0 = te.read %A[%i] : tensor<4xf32>
    {chain} te.yield %v2500 : f32
  }}
  return %B : tensor<4xf32>
}}
schedule.script @main {{
  %B = schedule.stage "B"
  %i = schedule.loops %B
  schedule.tensorize %i @deep
}}"""
    npuc.compile_refuses(text, "too large, or has too many ways, to be matched")
