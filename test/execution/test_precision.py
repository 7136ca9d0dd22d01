"""--precision bf16 is float32 arithmetic on rounded operands."""

import re

import numpy as np
import pytest

from harness import ROOT, assert_all_close, assert_close, random_array

AVX512_BF16 = ("--target=x86-64-v4", "--set=llvm.features=+avx512bf16")
BF16 = "--precision=bf16"
WEIGHTS = {"f": random_array(21, 6, 2, 3), "w": random_array(70, 19), "r": random_array(19, 19) / 4}
INPUTS = [random_array(1, 6, 5, 9), random_array(5, 70)]


def tensor(array):
    return f"tensor<{'x'.join(map(str, array.shape))}xf32>"


CONSTANTS = "\n".join(
    f'%{name} = arith.constant dense<"0x{array.tobytes().hex()}"> : {tensor(array)}'
    for name, array in WEIGHTS.items()
)
MODEL = f"""
func.func @main(%image: tensor<1x6x5x9xf32>, %x: tensor<5x70xf32>)
    -> (tensor<1x21x4x7xf32>, tensor<5x19xf32>) {{
  {CONSTANTS}
  %0 = graph.conv %image, %f : tensor<1x6x5x9xf32>, tensor<21x6x2x3xf32>
  %1 = graph.matmul %x, %w : tensor<5x70xf32>, tensor<70x19xf32>
  return %0, %1 : tensor<1x21x4x7xf32>, tensor<5x19xf32>
}}
"""


def rounded(array):
    bits = array.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def expected_outputs():
    image, x = map(rounded, INPUTS)
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, 3), (2, 3))
    convolved = np.einsum("nchwij,ocij->nohw", windows, rounded(WEIGHTS["f"]))
    return [convolved, x @ rounded(WEIGHTS["w"])]


def test_operands_are_rounded_and_weights_stay_narrow(npuc):
    text = npuc.emit(MODEL, "te", BF16, "--target=x86-64-v3")
    assert re.findall(r"arith.constant dense_resource.*x(\w+)>", text) == ["bf16"] * 2
    result = npuc.call("npu-compile", npuc.save(MODEL), "-o", "model.so", BF16)
    assert "precision was traded" in result.stderr and "2 contractions" in result.stderr
    assert_all_close(npuc.run("model.so", INPUTS), expected_outputs(), 1e-6)


def test_a_scan_and_a_product_of_two_inputs(npuc):
    model = f"""
    func.func @main(%h0: tensor<5x19xf32>, %z: tensor<19x3xf32>)
        -> (tensor<5x19xf32>, tensor<5x3xf32>) {{
      {CONSTANTS}
      %last = graph.scan 1 state (%h = %h0) : tensor<5x19xf32> -> tensor<5x19xf32> {{
        %0 = graph.matmul %h, %r : tensor<5x19xf32>, tensor<19x19xf32>
        graph.next %0 : tensor<5x19xf32>
      }}
      %1 = graph.matmul %h0, %z : tensor<5x19xf32>, tensor<19x3xf32>
      return %last, %1 : tensor<5x19xf32>, tensor<5x3xf32>
    }}
    """
    state, z = random_array(5, 19), random_array(19, 3)
    state[1, 2], state[3, 4] = np.nan, np.inf
    expected = [rounded(state) @ rounded(right) for right in (WEIGHTS["r"], z)]
    assert_all_close(npuc.evaluate(model, [state, z], BF16), expected, 1e-6)


def portable_twin():
    """The shipped intrinsic, with plain vector arithmetic in the place of the instruction."""
    lines = []
    for name in "left", "right":
        lines += [
            f"%{name}_bits = vector.bitcast %{name} : vector<32xbf16> to vector<16xi32>",
            f"%{name}_low = arith.shli %{name}_bits, %sixteen : vector<16xi32>",
            f"%{name}_high = arith.andi %{name}_bits, %upper : vector<16xi32>",
        ]
        lines += [
            f"%{name}{k} = arith.bitcast %{name}_{half} : vector<16xi32> to vector<16xf32>"
            for k, half in enumerate(["low", "high"])
        ]
    sums = f"""
      %sixteen = arith.constant dense<16> : vector<16xi32>
      %upper = arith.constant dense<-65536> : vector<16xi32>
      {" ".join(lines)}
      %half = vector.fma %left1, %right1, %before : vector<16xf32>
      %after = vector.fma %left0, %right0, %half : vector<16xf32>
    """
    text = (ROOT / "intrinsics" / "x86_avx512_bf16.mlir").read_text()
    text = re.sub(r"%after = llvm.call_intrinsic.*\n.*\n", sums, text)
    return text.replace('@x86_avx512_bf16 requires "avx512bf16"', "@twin")


def test_the_schedule_for_vdpbf16ps_through_a_portable_twin(npuc):
    loops = npuc.emit(MODEL, "loop", BF16, *AVX512_BF16)
    assert loops.count("tensorized @x86_avx512_bf16") == 2
    loops = loops.replace("tensorized @x86_avx512_bf16", "tensorized @twin")
    flags = "--target=host", "--intrinsics", npuc.save(portable_twin())
    assert_all_close(npuc.evaluate(loops, INPUTS, *flags), expected_outputs(), 1e-6)


def test_vdpbf16ps_keeps_its_sums_in_registers(npuc):
    assembly = npuc.emit(MODEL, "asm", BF16, *AVX512_BF16)
    loops = [block for block in re.split(r"\n\.LBB", assembly) if "vdpbf16ps" in block]
    assert len(loops) >= 2
    assert not any(re.search(r"zmm\d+, \S*\(%r[sb]p\)", block) for block in loops)


def test_npu_check_reports_the_error(npuc):
    model = npuc.save(MODEL)
    flags = [BF16, *npuc.input_flags(INPUTS)]
    report = npuc.succeed("npu-check", model, *flags)
    assert "the tolerance is 0.05" in report
    exact = INPUTS[1] @ WEIGHTS["w"]
    error = np.abs(expected_outputs()[1] - exact).max() / np.abs(exact).max()
    assert float(re.findall(r"the error is (\S+) of", report)[1]) == pytest.approx(error, rel=0.05)
    result = npuc.call("npu-check", model, *flags, "--tolerance=1e-4", "--reproducer=fault")
    assert result.returncode == 1 and "first wrong pass: graph-use-bf16" in result.stdout


def test_f32_overrides_the_module(npuc):
    graph = npuc.emit(MODEL, "graph", BF16)
    assert_close(npuc.evaluate(graph, INPUTS, "--precision=f32")[1], INPUTS[1] @ WEIGHTS["w"], 1e-6)
    npuc.compile_refuses(graph.replace('"bf16"', '"f8"'), '"f32" or "bf16"')


def test_a_model_without_contractions_is_told_so(npuc):
    model = ROOT / "examples" / "schedules" / "matmul.mlir"
    result = npuc.call("npu-compile", model, "--emit=te", "-o", "-", BF16)
    assert result.returncode == 0 and "changes nothing" in result.stderr
