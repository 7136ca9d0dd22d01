"""npu-check, and through it the reference interpreter."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from gpu_harness import CUDA, standin_environment

from harness import BIN_DIR, ROOT, assert_refused, describe, reference
from onnx_models import make_model, node

LLVM = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"))
EXAMPLES = sorted((ROOT / "examples/schedules").glob("*.mlir"))
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 3, 6, 11), dtype=np.float32)


def network():
    """Only the node "difference" subtracts, and "first" lives across two other kernels."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        network (float[1, 3, 6, 11] x) => (float[1, 10, 6, 11] y) {
          first = Conv <pads = [1, 1, 1, 1]> (x, w1)
          rectified = Relu (first)
          second = Conv <pads = [1, 1, 1, 1]> (rectified, w2)
          pooled = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (second)
          difference = Sub (pooled, first)
          y = Conv <pads = [1, 1, 1, 1]> (difference, w2)
        }""")
    for each in model.graph.node:
        each.name = each.output[0]
    random = np.random.default_rng(1)
    for name, channels in (("w1", 3), ("w2", 10)):
        weight = random.standard_normal((10, channels, 3, 3), dtype=np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


STAGES = """
func.func @main(%A: tensor<9x21xf32>) -> tensor<9xf32> {
  %S = te.compute "square" (%i < 9, %j < 21) -> f32 {
    %a = te.read %A[%i, %j] : tensor<9x21xf32>
    %s = arith.mulf %a, %a : f32
    te.yield %s : f32
  }
  %D = te.compute "step" (%i < 9, %j < 21) -> f32 {
    %a = te.read %S[%i, %j] : tensor<9x21xf32>
    %b = te.read %S[%i, %j - 1] if %j >= 1 else %a : tensor<9x21xf32>
    %d = arith.subf %a, %b : f32
    te.yield %d : f32
  }
  %T = te.compute "top" (%i < 9) reduce max (%j < 21) -> f32 {
    %d = te.read %D[%i, %j] : tensor<9x21xf32>
    te.yield %d : f32
  }
  return %T : tensor<9xf32>
}
"""
SCRIPT = """
schedule.script @main {
  %D = schedule.stage "step"
  %i, %j = schedule.loops %D
  %outer, %lane = schedule.split %j [8]
  schedule.vectorize %lane
}
"""


def on_buffers(body):
    return f"""func.func @main(%A: memref<8xf32>, %B: memref<8xf32> {{npuc.output}}) {{
{body}
  return
}}"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "wrong pass.so"
    includes = [f"-I{ROOT / 'include'}", f"-I{LLVM / 'include'}"]
    source = ROOT / "test/execution/wrong_pass.c"
    subprocess.run(
        [LLVM / "bin/clang", "-shared", "-fPIC", *includes, source, "-o", library], check=True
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


def assert_interpreter_gives(npuc, model, inputs, expected, *flags):
    """The compiled program must agree with both, which ties the two together."""
    flags = [npuc.save(model), *npuc.input_flags(inputs), *flags]
    assert "agrees with the interpreter" in npuc.succeed("npu-check", *flags)
    files = [npuc.save_array(array) for array in expected]
    assert "agrees with the expected" in npuc.succeed("npu-check", *flags, "--expect", *files)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_schedule_passes(npuc, example):
    assert "agrees with the interpreter" in npuc.succeed("npu-check", example)


@pytest.mark.parametrize("level", ["graph", "te", "loop"])
def test_each_level_gives_the_answer_of_onnx_runtime(npuc, level):
    path = npuc.save(network())
    assert_interpreter_gives(npuc, npuc.emit(path, level), [X], reference(path, [X]))


def test_layouts_and_groups(npuc):
    path = npuc.save(network())
    graph = npuc.save(npuc.emit(path, "graph"))
    text = npuc.succeed("npu-opt", graph, "--graph-transform-layout", "--graph-fuse")
    assert "#graph.layout" in text
    assert "graph.fused" in text
    assert_interpreter_gives(npuc, text, [X], reference(path, [X]))


@pytest.mark.parametrize("name", ["argmax", "lstm", "softmax"])
def test_scheduled_tuples_scans_and_partial_sums(npuc, name):
    npuc.succeed(
        "npu-check", npuc.save(npuc.emit(ROOT / f"examples/schedules/{name}.mlir", "loop"))
    )


def test_rounding_divisions_are_exact(npuc):
    stage = """%{0} = te.compute "{0}" (%i < 6) -> i8 {{
      %x = te.read %X[%i] : tensor<6xi8>
      %y = te.read %Y[%i] : tensor<6xi8>
      %q = arith.{0} %x, %y : i8
      te.yield %q : i8
    }}"""
    model = f"""func.func @main(%X: tensor<6xi8>, %Y: tensor<6xi8>)
        -> (tensor<6xi8>, tensor<6xi8>) {{
      {stage.format("floordivsi")}
      {stage.format("ceildivsi")}
      return %floordivsi, %ceildivsi : tensor<6xi8>, tensor<6xi8>
    }}"""
    inputs = np.int8([[7, -7, 7, -7, 5, -128], [2, 2, -2, -2, 0, -1]])
    expected = np.int8([[3, -4, -4, 3, 0, -128], [4, -3, -3, 4, 0, -128]])
    assert_interpreter_gives(npuc, model, list(inputs), list(expected))


def test_math_functions_are_not_the_kernels_own(npuc):
    model = npuc.save("""func.func @main(%X: tensor<999xf32>) -> tensor<999xf32> {
      %Y = graph.tanh %X : tensor<999xf32> -> tensor<999xf32>
      return %Y : tensor<999xf32>
    }""")
    npuc.succeed("npu-check", model, "--tolerance", "1e-6")
    result = npuc.call("npu-check", model, "--tolerance", "0", "--reproducer", "fault")
    assert "first wrong pass: npuc-expand-math" in result.stdout, describe(result)
    assert "--tolerance 0" in result.stdout
    assert "may be rounding rather than a fault: the default tolerance of 0.0001" in result.stdout


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            """loop.for %i < 8 {
                 %a = loop.load %A[%i + %i floordiv 7] : memref<8xf32>
                 loop.store %a, %B[%i] : memref<8xf32>
               }""",
            [".mlir:3:", "reads element [8] of input 0, outside its shape of 8"],
        ),
        (
            """loop.for %i < 8 {
                 %a = loop.load %A[%i] : memref<8xf32>
                 loop.if %i >= 1 { loop.store %a, %B[%i] : memref<8xf32> }
               }""",
            [".mlir:1:", "1 of the 8 elements of output 0 are never written, the first at [0]"],
        ),
        (
            """loop.for %i < 8 {
                 %kept = loop.alloc "kept" : memref<1xf32>
                 %a = loop.load %A[%i] : memref<8xf32>
                 loop.if %i < 1 { loop.store %a, %kept[0] : memref<1xf32> }
                 %b = loop.load %kept[0] : memref<1xf32>
                 loop.store %b, %B[%i] : memref<8xf32>
               }""",
            [".mlir:6:", "reads element [0] of buffer 'kept', which nothing has written"],
        ),
    ],
    ids=["outside", "unwritten output", "unwritten in this iteration"],
)
def test_a_bad_access_is_reported_at_its_place(npuc, body, words):
    assert_refused(npuc.call("npu-check", npuc.save(on_buffers(body))), *words)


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


def test_a_buffer_that_lost_its_place_in_the_arena(npuc):
    copy = """func.func private @copy(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
      loop.for %i < 8 {
        %a = loop.load %A[%i] : memref<8xf32>
        loop.store %a, %B[%i] : memref<8xf32>
      }
      return
    }"""
    entry = on_buffers("""
      %early = loop.alloc "early" in arena at 0 : memref<8xf32>
      %late = loop.alloc "late" in arena at 0 : memref<8xf32>
      loop.launch @copy(%A, %early) on cpu : memref<8xf32>, memref<8xf32>
      loop.launch @copy(%A, %late) on cpu : memref<8xf32>, memref<8xf32>
      loop.launch @copy(%early, %B) on cpu : memref<8xf32>, memref<8xf32>""")
    result = npuc.call("npu-check", npuc.save(copy + entry))
    assert_refused(result, ".mlir:3:", "of buffer 'early'", "has since been given to buffer 'late'")


def test_an_unwritten_lane_counts_once_it_is_stored(npuc):
    def model(stored):
        return npuc.save(
            on_buffers(f"""
          %half = loop.alloc "half" : memref<8xf32>
          loop.for %i < 4 {{
            %a = loop.load %A[%i] : memref<8xf32>
            loop.store %a, %half[%i] : memref<8xf32>
          }}
          loop.for %i < 8 {{
            %a = loop.load %A[%i] : memref<8xf32>
            loop.store %a, %B[%i] : memref<8xf32>
          }}
          loop.for %i < 8 vectorized {{
            loop.if %i < {stored} {{
              %h = loop.load %half[%i] : memref<8xf32>
              loop.store %h, %B[%i] : memref<8xf32>
            }}
          }}""")
        )

    passes = ["--loop-flatten-buffers", "--loop-vectorize"]
    right, wrong = (npuc.succeed("npu-opt", model(stored), *passes) for stored in (4, 5))
    assert "vector.load" in right
    npuc.succeed("npu-check", npuc.save(right))
    result = npuc.call("npu-check", npuc.save(wrong))
    assert_refused(result, "reads an element of buffer 'half' that holds nothing")


def test_strided_lanes_are_read_one_by_one(npuc):
    def vectorized(first):
        model = on_buffers(f"""
          %odd = loop.alloc "odd" : memref<16xf32>
          loop.for %i < 8 {{
            %a = loop.load %A[%i] : memref<8xf32>
            loop.store %a, %odd[%i * 2 + 1] : memref<16xf32>
          }}
          loop.for %i < 8 vectorized {{
            %o = loop.load %odd[{first} - %i * 2] : memref<16xf32>
            loop.store %o, %B[%i] : memref<8xf32>
          }}""")
        text = npuc.succeed(
            "npu-opt", npuc.save(model), "--loop-flatten-buffers", "--loop-vectorize"
        )
        assert "vector.from_elements" in text
        return npuc.save(text)

    npuc.succeed("npu-check", vectorized(15), "--tolerance", "0")
    assert_refused(npuc.call("npu-check", vectorized(14)), "of buffer 'odd'")


def test_every_vector_op_of_the_passes_is_known():
    def named_in(folder):
        texts = (path.read_text() for path in (ROOT / folder).rglob("*.c"))
        return {name for text in texts for name in re.findall(r'"vector\.\w+"', text)}

    created = named_in("passes")
    assert '"vector.load"' in created
    assert created <= named_in("lib/interp/reference")


def test_a_microkernel_is_held_to_its_formula(npuc):
    example = ROOT / "examples/microkernel"
    source = (example / "gemm.c").read_text()
    assert "+= a" in source
    for text, status in ((source, 0), (source.replace("+= a", "-= a"), 1)):
        code = npuc.fresh_path("gemm", ".o")
        command = [LLVM / "bin/clang", "-O2", "-fPIC", "-fno-builtin", "-c", "-xc", "-", "-o", code]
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


def test_expected_files_that_differ_are_the_suspects(npuc):
    a = np.float32([1, -200, np.nan, np.inf, 0, 0, 0, 0])
    model = on_buffers("""loop.for %i < 8 {
      %a = loop.load %A[%i] : memref<8xf32>
      loop.store %a, %B[%i] : memref<8xf32> }""")
    command = ["npu-check", npuc.save(model), *npuc.input_flags([a])]

    def check(position, value, *flags):
        expected = a.copy()
        expected[position] = value
        return npuc.call(*command, *flags, "--expect", npuc.save_array(expected))

    assert check(0, 1.019).returncode == 0
    assert check(0, 1.5, "--tolerance", "0.01").returncode == 0
    assert check(0, 1.5, "--absolute-tolerance", "0.5").returncode == 0
    for position, value in ((0, 1.021), (2, 0), (3, -np.inf), (4, np.nan)):
        result = check(position, value)
        assert result.returncode == 1
        assert f"1 of 8 elements differ, the first at [{position}]" in result.stdout
        assert "the interpreter agrees with the compiled program" in result.stdout
        assert "rounding" not in result.stdout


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


def test_seeded_inputs_are_the_first_suspect(npuc):
    model = npuc.save(make_model([node("Sub", "a b", "y")], {"a": X, "b": X}))
    given = ["--input", npuc.save_array(X)]
    result = npuc.call("npu-check", model, *given, "--expect", npuc.save_array(X))
    assert result.returncode == 1 and result.stdout.startswith("seeded, for lack of --input: 'b'\n")
    assert "the suspects are:\n  the seeded values of 'b'" in result.stdout
    np.savez(npuc.folder / "y.npz", y=X)
    for flags, names in ([], "'a', 'b'"), (given, "'b'"):
        result = npuc.call("npu-check", model, *flags, "--expect-tensors=y.npz")
        assert_refused(result, f"missing input {names}, and")
        assert not result.stdout


@pytest.mark.parametrize(("output", "step"), [("q", 1), ("y", 0.25)])
def test_the_steps_of_a_quantised_model_are_counted(npuc, output, step):
    nodes = [node("QuantizeLinear", "x scale zero", "q")]
    nodes += [node("DequantizeLinear", "q scale zero", "y")] * (output == "y")
    constants = {"scale": np.float32(0.25), "zero": np.int8(0)}
    model = make_model(nodes, {"x": X}, [output], constants)
    (answer,) = reference(model, [X])
    command = ["npu-check", npuc.save(model), *npuc.input_flags([X])]
    near, far = (npuc.save_array(answer + steps * step) for steps in (2, 40))
    report = npuc.call(*command, "--expect", near).stdout
    assert "the suspects are:\n  rounding" in report and f"2 steps of {step} away" in report
    npuc.succeed(*command, "--expect", near, *re.search(r"(--\S+ \S+) allows", report)[1].split())
    report = npuc.call(*command, "--expect", far).stdout
    assert "hardly rounding" in report and "40 steps" in report and "-tolerance" not in report
    assert npuc.call(*command, "--expect", near, "--step-tolerance=1").returncode == 1


def save_tensors(npuc, model, inputs, without=()):
    """What ONNX Runtime computes for each node."""
    names = [name for each in model.graph.node for name in each.output if name not in without]
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    path = npuc.fresh_path("tensors", ".npz")
    np.savez(path, **inputs, **dict(zip(names, reference(exposed, inputs), strict=True)))
    return f"--expect-tensors={path}"


def quantised_layers(last_scale=0.02):
    """A step of "a" makes two of "b"."""
    nodes = [
        node("QuantizeLinear", "x half zero", "a"),
        node("DequantizeLinear", "a half zero", "real"),
        node("Mul", "real factor", "product"),
        node("Relu", "product", "rectified"),
        node("QuantizeLinear", "rectified fine zero", "b"),
        node("DequantizeLinear", "b last zero", "c"),
        node("Transpose", "c", "y"),
    ]
    constants = {"half": 0.5, "factor": 0.08, "fine": 0.02, "last": last_scale}
    constants = {name: np.float32(value) for name, value in constants.items()}
    return make_model(nodes, {"x": [4]}, constants=constants | {"zero": np.int8(0)})


def test_each_tensor_is_allowed_its_own_steps(npuc):
    x = np.float32([1.25, 4, -3, 25])
    theirs = save_tensors(npuc, quantised_layers(), {"x": x})
    command = ["npu-check", npuc.save(quantised_layers()), *npuc.input_flags([x])]
    # Another implementation rounds the half up.
    tensors = dict(np.load(save_tensors(npuc, quantised_layers(), {"x": x + 0.01}).split("=")[1]))
    np.savez(npuc.folder / "up.npz", **(tensors | {"x": x}))
    report = npuc.call(*command, "--expect-tensors=up.npz").stdout
    assert "7 of 7 tensors differ" in report and "--step-tolerance 2 allows that\n" in report
    npuc.succeed(*command, "--expect-tensors=up.npz", "--step-tolerance=2")
    report = npuc.call(*command, "--expect-tensors=up.npz", "--step-tolerance=1").stdout
    assert "in its output 'product'" in report and "5 of 7 tensors differ" in report
    # No rounding explains a wrong scale, by however few steps it shows.
    for scale, steps in (0.03, "33.3"), (0.0205, "2.4"):
        wrong = npuc.save(quantised_layers(scale))
        result = npuc.call("npu-check", wrong, theirs, "--step-tolerance=1")
        assert result.returncode == 1 and f"up to {steps} steps of {scale} away" in result.stdout
        assert "rounding" not in result.stdout and "-tolerance" not in result.stdout


def test_what_is_not_quantised_has_no_steps(npuc):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "real"),
        node("ArgMax", "q", "position"),
        node("Exp", "real", "power"),
        node("DequantizeLinear", "w scale zero", "weight"),
    ]
    x = np.float32([1, 2, 0])
    constants = {"scale": np.float32(1), "zero": np.int8(0), "w": np.int8([3])}
    expected = {"q": np.int8(x), "real": x, "position": np.int64([1]), "power": np.exp(x)}
    expected["weight"] = np.float32([3])
    model = make_model(nodes, {"x": x}, list(expected), constants)
    np.savez(npuc.folder / "off.npz", x=x, **{name: array + 1 for name, array in expected.items()})
    flags = ["--input=off.npz", "--expect=off.npz", "--step-tolerance=5"]
    report = npuc.call("npu-check", npuc.save(model), *flags).stdout
    stepless = ["position", "power", "weight"]
    assert re.findall(r"'(\w+)' differs from the expected", report) == stepless
    assert re.findall(r"'(\w+)' has no steps", report) == stepless and "allows" not in report


def test_a_float16_is_allowed_its_smallest_scale(npuc):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q", axis=0),
        node("DequantizeLinear", "q scale zero", "y", axis=0),
    ]
    x = np.float16([1, 2])
    constants = {"scale": np.float16([0.5, 0.25]), "zero": np.int8([0, 0])}
    model = npuc.save(make_model(nodes, {"x": x}, constants=constants))
    flags = [*npuc.input_flags([x]), "--expect", npuc.save_array(x + np.float16([0, 0.5]))]
    assert "2 steps of 0.25 away" in npuc.call("npu-check", model, *flags).stdout


def test_the_first_node_that_differs_from_an_archive_is_named(npuc):
    theirs, ours = network(), network()
    ours.graph.node[4].op_type = "Add"
    ours.graph.node.reverse()
    whole = save_tensors(npuc, theirs, {"x": X})
    assert "\n0 of 6 tensors differ" in npuc.succeed("npu-check", npuc.save(theirs), whole)

    def report(*flags):
        result = npuc.call("npu-check", npuc.save(ours), *flags)
        assert (result.returncode, result.stderr) == (1, ""), describe(result)
        return result.stdout

    named = "first node that differs: 'difference' (Add), in its output 'difference'\n"
    assert re.search(rf"interpreter.*\n{re.escape(named)}  .*\n2 of 6 tensors", report(whole))
    partial = report(save_tensors(npuc, theirs, {"x": X}, without=["difference"]))
    assert "differs: 'y' (Conv)" in partial and "lacks its input 'difference'" in partial
    other_input = report(whole, *npuc.input_flags([-X]))
    assert "input 'x' differs from the archive's" in other_input and "node" not in other_input


def test_an_archive_may_hold_sizes_that_depend_on_data(npuc):
    nodes = [
        node("Dropout", "x", "kept mask"),
        node("NonZero", "kept", "places"),
        node("Shape", "places", "sizes"),
        node("Gather", "sizes one", "y"),
    ]
    model = make_model(nodes, {"x": ["n"]}, constants={"one": np.int64([1])})
    command = ["npu-check", npuc.save(model), "--dim=n=2,4"]
    x = np.float32([0, 3, 0, 4])
    report = npuc.succeed(*command, save_tensors(npuc, model, {"x": x}))
    assert "entry point 'main_n_4'" in report and "0 of 4 tensors" in report
    np.savez(npuc.folder / "other.npz", x=x, kept=x.astype(float), places=[1, 3], stranger=x)
    result = npuc.call(*command, "--expect-tensors=other.npz")
    assert_refused(result, "1 of the 4 arrays", "'stranger'")
    assert "'places'\n  it is int64[1,2] instead of int64[2]\n1 of 2 tensors" in result.stdout


def test_an_archive_that_cannot_serve_is_refused(npuc):
    model = npuc.save(network())
    np.savez(npuc.folder / "unnamed.npz", X)
    for flags, words in (
        ([model, "--expect-tensors=unnamed.npz"], "no array has the name of a node's output"),
        ([model, "--expect-tensors", npuc.save_array(X)], "no .npz archive"),
        ([npuc.save(STAGES), "--expect-tensors=unnamed.npz"], "applies to ONNX models"),
        (["-", "--expect-tensors=unnamed.npz"], "not a pipe"),
    ):
        assert_refused(npuc.call("npu-check", *flags, input=STAGES), "--expect-tensors", words)


def test_a_model_after_the_expected_files_is_explained(npuc):
    result = npuc.call("npu-check", "--expect", "y.npy", "m.onnx")
    words = "--expect took every argument up to 'm.onnx'; put MODEL before --expect"
    assert_refused(result, words, status=2)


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


POWERS = """
func.func @main(%X: tensor<7xi32>) -> (tensor<7x7xi32>, tensor<7x7xf32>) {
  %P:2 = te.compute "P" (%i < 7, %j < 7) -> i32, f32 {
    %x = te.read %X[%i] : tensor<7xi32>
    %n = te.read %X[%j] : tensor<7xi32>
    %whole = math.ipowi %x, %n : i32
    %f = arith.sitofp %x : i32 to f32
    %real = math.fpowi %f, %n : f32, i32
    te.yield %whole, %real : i32, f32
  }
  return %P#0, %P#1 : tensor<7x7xi32>, tensor<7x7xf32>
}
"""


def test_integer_powers_are_interpreted(npuc):
    x = npuc.save_array(np.arange(-3, 4, dtype=np.int32))
    npuc.succeed("npu-check", npuc.save(POWERS), "--input", x)
