"""The reference interpreter, through npu-check."""

import re

import numpy as np
import pytest
from check_cases import X, network, on_buffers

from harness import ROOT, assert_refused, describe, reference

EXAMPLES = sorted((ROOT / "examples/schedules").glob("*.mlir"))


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
