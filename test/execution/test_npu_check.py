"""npu-check finds the wrong node and pass, and writes a reproducer."""

import os
import re
import shlex
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from check_cases import STAGES, X, network
from gpu_harness import CUDA, standin_environment

from harness import BIN_DIR, ROOT, assert_refused, describe
from onnx_models import make_model, node
from upstream_mlir import LLVM_ROOT

SCRIPT = """
schedule.script @main {
  %D = schedule.stage "step"
  %i, %j = schedule.loops %D
  %outer, %lane = schedule.split %j [8]
  schedule.vectorize %lane
}
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "wrong pass.so"
    includes = [f"-I{ROOT / 'include'}", f"-I{LLVM_ROOT / 'include'}"]
    source = ROOT / "test/execution/wrong_pass.c"
    subprocess.run(
        [LLVM_ROOT / "bin/clang", "-shared", "-fPIC", *includes, source, "-o", library], check=True
    )
    return library


def damaging(after, op, deed):
    return os.environ | {"WRONG_AFTER": after, "WRONG_OP": op, "WRONG_DEED": deed}


def find_fault(npuc, plugin, model, environment, *flags):
    """Returns the report and the reproducer's text, once that has shown the same fault."""
    flags = [*flags, "--plugin", plugin, "--reproducer", "it's wrong"]
    result = npuc.call("npu-check", npuc.save(model), *flags, env=environment)
    assert (result.returncode, result.stderr) == (1, ""), describe(result)
    folder = npuc.folder / "it's wrong"
    command = (folder / "command").read_text()
    assert command in result.stdout
    again = npuc.call(*shlex.split(command), "--reproducer", "again", env=environment)
    assert again.returncode == 1, describe(again)
    assert re.search("first wrong pass: .*", result.stdout)[0] in again.stdout
    return result.stdout, (folder / "model.mlir").read_text()


@pytest.mark.parametrize(
    ("after", "dialect", "suffix"),
    [
        ("graph-fuse", "graph", ""),
        ("convert-graph-to-te", "arith", "f"),
        ("loop-apply-schedule", "arith", "f"),
        ("loop-vectorize", "arith", "f"),
    ],
)
def test_a_wrong_pass_is_found_with_its_node(npuc, plugin, after, dialect, suffix):
    environment = damaging(after, f"{dialect}.sub{suffix}", f"{dialect}.add{suffix}")
    report, reproducer = find_fault(npuc, plugin, network(), environment)
    assert "output 'y' differs from the interpreter" in report
    assert "first wrong node: 'difference' (graph.sub)\n" in report
    assert "first wrong pass: wrong-pass\n" in report
    assert re.findall(r"= (graph\.\w+)", reproducer) == ["graph.sub"]
    # Its inputs are the real ones, and without the plugin all is well.
    inputs = [np.load(npuc.folder / f"it's wrong/input_{i}.npy") for i in range(2)]
    assert all(np.abs(array).max() > 2 for array in inputs)
    npuc.succeed("npu-check", "it's wrong/model.mlir", *npuc.input_flags(inputs))


@pytest.mark.parametrize("script", ["", SCRIPT], ids=["by rule", "by script"])
def test_a_wrong_stage_is_named(npuc, plugin, script):
    environment = damaging("loop-lower-stages", "arith.subf", "arith.addf")
    report, reproducer = find_fault(npuc, plugin, STAGES + script, environment)
    assert "first wrong node: stage 'step' at line 8\n" in report
    assert "first wrong pass: wrong-pass\n" in report
    assert reproducer.count("te.compute") == 1


@pytest.mark.parametrize("after", ["gpu-map-threads", "gpu-split-modules"])
def test_a_wrong_pass_is_found_on_a_gpu(npuc, plugin, after):
    environment = damaging(after, "arith.subf", "arith.addf") | standin_environment()
    report, _ = find_fault(npuc, plugin, STAGES, environment, *CUDA, "--device", 0)
    assert "first wrong node: stage 'step' at line 8\n" in report
    assert "first wrong pass: wrong-pass\n" in report
    assert "--target cuda" in report and "--device 0" in report


def test_a_wrong_pass_is_found_on_a_remote_device(npuc, plugin):
    url = f"exec:{shlex.quote(str(BIN_DIR / 'npu-rpc'))} --stdio --cache-size 0"
    environment = damaging("loop-vectorize", "arith.subf", "arith.addf")
    report, _ = find_fault(npuc, plugin, STAGES, environment, "--remote", url)
    assert "first wrong node: stage 'step' at line 8\n" in report
    assert "--remote" in report


def test_portable_c_is_built_and_run(npuc):
    nodes = [node("Gather", "table ids", "rows", name="look up"), node("NonZero", "mask", "places")]
    inputs = {"ids": np.int64([0]), "mask": [2, "n"], "table": [3]}
    model = make_model(nodes, inputs, ["rows", "places"])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([5, 6, 7]), "table"))
    command = ["npu-check", npuc.save(model), "--target=portable", "--dim=n=2,3"]
    inputs = [np.int64([-1]), np.float32([[0, 1, 0], [1, 0, 0]])]
    expected = [npuc.save_array(np.float32([7])), npuc.save_array(np.int64([[0, 1], [1, 0]]))]
    report = npuc.succeed(*command, *npuc.input_flags(inputs), "--expect", *expected)
    assert report.count("agrees with the expected file") == 2
    assert_refused(npuc.call(*command, *npuc.input_flags([np.int64([3])])), "node 'look up'")
    assert_refused(npuc.call(*command, env=os.environ | {"CC": "absent"}), "$CC", "not found")
    assert_refused(npuc.call(*command, "--remote=exec:false"), "leave out --remote")


def test_a_wrong_c_compiler_is_seen(npuc):
    script = npuc.folder / "wrong_cc"
    script.write_text("""for word; do
      case $word in */model.c) sed -i '/^static void/,/^}/s/\\] - /] + /' "$word" ;; esac
    done
    exec cc "$@" """)
    model = npuc.save(make_model([node("Sub", "a b", "y", name="minus")], {"a": [3], "b": [3]}))
    flags = [model, "--target=aarch64", "--set=llvm.triple=none", "--reproducer=fault"]
    assert "agrees with the interpreter" in npuc.succeed("npu-check", *flags)
    result = npuc.call("npu-check", *flags, env=os.environ | {"CC": f"sh {script.name}"})
    assert result.returncode == 1, describe(result)
    assert "first wrong node: 'minus' (graph.sub)\nfirst wrong pass: code gen" in result.stdout


STREAM_THEN_HOST = """
!tile = memref<64xi8, "activation">
!bytes = memref<128xi8>
module attributes {npuc.target = "npu"} {
func.func private @swap(%x: !bytes, %y: !bytes {npuc.output}) attributes {npuc.stream} {
  %low = npu.alloc : !tile
  %high = npu.alloc : !tile
  npu.load %low[0], %x[0] width 64 : !tile, !bytes
  npu.load %high[0], %x[64] width 64 : !tile, !bytes
  npu.store %y[64], %low[0] width 64 : !bytes, !tile
  npu.store %y[0], %high[0] width 64 : !bytes, !tile
  return
}
func.func @main(%x: !bytes, %y: !bytes {npuc.output}) {
  %swapped = loop.alloc : !bytes
  loop.launch @swap(%x, %swapped) on npu : !bytes, !bytes
  loop.for %i < 128 {
    %a = loop.load %swapped[%i] : !bytes
    %b = loop.load %x[%i] : !bytes
    %difference = arith.subi %a, %b : i8
    loop.store %difference, %y[%i] : !bytes
  }
  return
}
}"""


@pytest.mark.parametrize(
    "damage",
    [("npu-allocate", "npu.alloc", "overlap"), ("loop-vectorize", "arith.subi", "arith.addi")],
    ids=["in the stream", "after it is encoded"],
)
def test_a_wrong_pass_is_found_beside_a_stream(npuc, plugin, damage):
    report, _ = find_fault(npuc, plugin, STREAM_THEN_HOST, damaging(*damage))
    assert "first wrong pass: wrong-pass\n" in report


def test_a_fault_is_followed_into_a_kernel(npuc, plugin):
    environment = damaging("loop-specialize", "arith.subf", "arith.addf")
    report, _ = find_fault(npuc, plugin, npuc.emit(network(), "te"), environment)
    assert "within 'pooled, difference'" in report or "within 'difference'" in report
    assert "first wrong node: 'difference' (stage 'sub')\n" in report


def test_a_fault_is_found_beside_a_check_and_a_true_size(npuc, plugin):
    nodes = [
        node("Gather", "x i", "rows"),
        node("Sub", "x rows", "difference"),
        node("Compress", "difference keep", "y", axis=1),
    ]
    model = make_model(nodes, {"x": [2, 9], "i": np.int64(0), "keep": np.ones(9, bool)})
    environment = damaging("loop-specialize", "arith.subf", "arith.addf")
    report, reproducer = find_fault(npuc, plugin, npuc.emit(model, "loop"), environment)
    assert "first wrong pass: wrong-pass\n" in report
    assert "npuc.check" in reproducer and "npuc.sizes" in reproducer


def test_a_bad_memory_plan_is_seen(npuc, plugin):
    environment = damaging("loop-plan-memory", "loop.alloc", "overlap")
    report, _ = find_fault(npuc, plugin, network(), environment)
    assert "first wrong pass: wrong-pass\n" in report


def test_a_microkernel_is_held_to_its_formula(npuc):
    example = ROOT / "examples/microkernel"
    source = (example / "gemm.c").read_text()
    assert "+= a" in source
    for text, status in ((source, 0), (source.replace("+= a", "-= a"), 1)):
        code = npuc.fresh_path("gemm", ".o")
        command = [
            LLVM_ROOT / "bin/clang",
            "-O2",
            "-fPIC",
            "-fno-builtin",
            "-c",
            "-xc",
            "-",
            "-o",
            code,
        ]
        subprocess.run(command, input=text, text=True, check=True)
        flags = ["--intrinsics", example / "gemm.mlir", "--link", code, "--reproducer", "fault"]
        result = npuc.call("npu-check", example / "matmul.mlir", *flags)
        assert result.returncode == status, describe(result)
    assert "first wrong pass: code generation\n" in result.stdout


def test_a_crash_is_located_in_code_generation(npuc, plugin):
    environment = damaging("convert-to-llvm", "llvm.fsub", "trap")
    report, _ = find_fault(npuc, plugin, network(), environment)
    assert "the compiled program crashed: it ended with signal" in report
    assert "first wrong node: 'difference' (graph.sub)\n" in report
    assert "first wrong pass: code generation\n" in report


def test_a_crash_of_the_compiler_is_an_error(npuc, plugin):
    environment = damaging("graph-fuse", "graph.sub", "abort")
    result = npuc.call("npu-check", npuc.save(network()), "--plugin", plugin, env=environment)
    assert_refused(result, "the compiler ended with signal")


def test_some_outputs_may_be_expected_by_name(npuc, plugin):
    model = npuc.save(
        make_model([node("Sub", "a b", "m"), node("Relu", "a", "y")], {"a": X, "b": X}, ["y", "m"])
    )
    command = ["npu-check", model, *npuc.input_flags([X, -X])]
    right = npuc.save_array(np.maximum(X, 0))
    report = npuc.succeed(*command, f"--expect=y={right}")
    assert "'y' agrees with the expected file" in report
    assert "'m' is not compared with a file" in report and "'m' agrees with the interp" in report
    result = npuc.call(*command, f"--expect=m={right}")
    assert result.returncode == 1 and "the suspects are" in result.stdout
    assert_refused(npuc.call(*command, "--expect", right), "only some, give each as NAME=FILE")
    flags = [f"--expect=y={right}", "--plugin", plugin, "--reproducer=fault"]
    result = npuc.call(*command, *flags, env=damaging("loop-vectorize", "arith.subf", "arith.addf"))
    assert result.returncode == 1 and "'m' differs from the interpreter" in result.stdout


def test_only_an_untouched_reproducer_is_replaced(npuc, plugin):
    environment = damaging("loop-vectorize", "arith.subf", "arith.addf")
    folder = npuc.folder / "fault"

    def check(model, *flags):
        return npuc.call("npu-check", model, *flags, "--reproducer=fault", env=environment)

    def files():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    two_inputs = npuc.save(make_model([node("Sub", "a b", "y")], {"a": X, "b": X}))
    stages = npuc.save(STAGES)
    assert "reproducer: fault" in check(two_inputs, "--plugin", plugin).stdout
    first = files()
    assert "input_1.npy" in first
    assert check(stages).returncode == 0
    assert_refused(check("fault/model.mlir"), "'model.mlir' is read by this check")
    assert_refused(check(two_inputs, "--input=b=fault/input_1.npy"), "is read by this check")
    assert files() == first
    assert "--step-tolerance 3\n" in check(stages, "--plugin", plugin, "--step-tolerance=3").stdout
    second = files()
    assert sorted(second) == ["checksums", "command", "input_0.npy", "model.mlir"]
    assert b"te.compute" in second["model.mlir"]
    (folder / "notes").write_text("mine")
    assert_refused(check(stages), "'notes' is not listed")
    (folder / "notes").unlink()
    (folder / "model.mlir").write_bytes(second["model.mlir"] + b"// mine")
    assert_refused(check(stages), "'model.mlir' has changed")


def test_refusals(npuc):
    model, short = npuc.save(STAGES), npuc.save_array(np.zeros(3, np.float32))
    turned, square = (npuc.save_array(np.zeros(shape, np.float32)) for shape in ((21, 9), (9, 9)))
    for flags, words in (
        (["--expect", short, short], "the model has 1, and 2 are given"),
        (["--expect", short], "is float32[9], but"),
        (["--input", short], "has the wrong shape"),
        (["--input", turned], "transpose(1, 0)"),
        (["--input", square], "the shape that the model was compiled for"),
        (["--reproducer", "."], "name a new or an empty directory"),
        (["--reproducer", short], "no directory"),
    ):
        assert_refused(npuc.call("npu-check", model, *flags), words)
    for fraction in "-1", "1", "5", "nan", "5%":
        result = npuc.call("npu-check", model, "--tolerance", fraction)
        assert_refused(result, "0.05 for 5%", status=2)
    result = npuc.call("npu-check", model, "--absolute-tolerance", "inf")
    assert_refused(result, "not negative", status=2)


def test_no_temporary_is_left(npuc):
    temporary = npuc.fresh_path("temporary")
    temporary.mkdir()
    npuc.succeed("npu-check", npuc.save(STAGES), env=os.environ | {"TMPDIR": str(temporary)})
    assert not list(temporary.iterdir())


def test_a_model_may_come_through_a_pipe(npuc):
    assert "agrees" in npuc.succeed("npu-check", "-", input=STAGES)
