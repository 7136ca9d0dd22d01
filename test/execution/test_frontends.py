"""linalg and TOSA give upstream MLIR's answers, and the kernels that ONNX gives."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from transcripts import check_page

from harness import BIN_DIR, ROOT, Npuc, assert_close, assert_refused, random_array
from tosa_models import Function, array
from upstream_mlir import Cases, constant

CASES = Path(__file__).parent / "frontends"


def check(npuc, text, *flags, inputs=None):
    cases = Cases(text)
    inputs = inputs or cases.random_inputs()
    actual = npuc.evaluate(cases.module(), inputs, *flags)
    for name, ours, theirs in zip(cases.names, actual, cases.upstream_results(inputs), strict=True):
        try:
            assert_close(ours, theirs)
        except AssertionError as error:
            raise AssertionError(name) from error
    return cases.module()


def test_products_convolutions_and_pools(npuc):
    graph = npuc.emit(check(npuc, (CASES / "products.mlir").read_text()), "graph")
    assert "te.compute" not in graph
    assert "graph.reduce" not in graph
    assert graph.count("graph.pad ") == 1


def test_generics_and_tensor_ops(npuc):
    check(npuc, (CASES / "generics.mlir").read_text())


def float_network():
    f = Function("floats")
    x = f.conv("conv2d", f.input("1x7x8x3xf32"), (8, 3, 2, 3), "1x4x7x8xf32", pad=(1, 1, 0, 1),
               stride=(2, 1), dilation=(1, 2))  # fmt: skip
    x = f.clamp(x, -1.0, 6.0)
    x = f.conv("depthwise_conv2d", x, (3, 3, 8, 2), "1x4x7x16xf32", pad=(1, 1, 1, 1))
    x = f.op("add", [x, f.op("sigmoid", [x], x[1])], x[1])
    x = f.pool("max", x, "1x2x4x16xf32", (2, 2), (2, 2), (0, 0, 1, 0))
    x = f.pool("avg", x, "1x2x4x16xf32", (2, 3), (1, 1), (1, 0, 1, 1))
    return f.text(f.conv("conv2d", x, (8, 1, 1, 16), "1x2x4x8xf32"))


def other_floats():
    f = Function("other_floats")
    x, zero, axis = f.input("1x3x4x2xf32"), f.const(0, np.float32), "2 : i32"
    up = {"out_pad": (-1, 1, 0, -1), "stride": (2, 2)}
    results = [f.conv("transpose_conv2d", x, (3, 3, 3, 2), "1x7x8x3xf32", **up)]
    results.append(f.conv("conv3d", f.input("1x3x3x3x2xf32"), (2, 2, 2, 2, 2), "1x2x2x2x2xf32"))
    a, b = f.input("2x3x4xf32"), f.input("2x4x5xf32")
    results.append(f.op("matmul", [a, b, zero, zero], "2x3x5xf32"))
    sizes = [f.shape(4, 2, 4, 2), f.shape(-1, -1), f.shape(1, 1)]
    results.append(f.op("resize", [x, *sizes], "1x6x8x2xf32", mode="#tosa.resize_mode<BILINEAR>"))
    results.append(f.op("argmax", [x], "1x3x2xi32", axis=axis))
    results.append(f.op("reduce_sum", [x], "1x3x1x2xf32", axis=axis))
    y = f.op("reverse", [f.op("reciprocal", [a], a[1])], a[1], axis=axis)
    y = f.op("pad", [y, f.shape(0, 1, 2, 0, 0, 0), f.const(7, np.float32)], "3x5x4xf32")
    y = f.op("slice", [y, f.shape(1, 1, 0), f.shape(2, 3, 4)], a[1])
    y = f.op("transpose", [y], "4x2x3xf32", perms=array(2, 0, 1, element="i32"))
    y = f.op("reshape", [y, f.shape(8, -1)], "8x3xf32")
    results.append(f.op("tile", [y, f.shape(1, 2)], "8x6xf32"))
    results.append(f.op("cast", [f.const([0.5, 1.5, -2.5, 1e9, -300], np.float32)], "5xi8"))
    ids = f.clamp(f.input("2x6xi32"), 0, 2)
    results.append(f.op("gather", [a, ids], "2x6x4xf32"))
    rows = f.const([[2, 0], [1, 2]], np.int32)
    results.append(f.op("scatter", [a, rows, f.input("2x2x4xf32")], a[1]))
    return f.text(*results)


def integer_ops():
    f = Function("integers")
    x, wide, halves = f.input("1x5x6x4xi8"), f.input("64x4xi32"), f.input("1x5x6x4xi16")
    return f.text(
        f.rescale(wide, "i8", [42, 43, 44, 31], "DOUBLE_ROUND", (0, 5)),
        f.rescale(wide, "i16", [33, 34, 35, 36], "DOUBLE_ROUND"),
        f.rescale(x, "i32", [12], zeros=(-3, 0)),
        f.rescale(x, "i8", [15], zeros=(-100, -120), bits=16, unsigned=(1, 0)),
        f.rescale(x, "i8", [31], zeros=(3, -120), unsigned=(0, 1)),
        f.pool("avg", x, "1x3x6x4xi8", (3, 3), (2, 1), (1, 1, 1, 1), (7, -20)),
        f.pool("avg", halves, "1x3x4x4xi16", (3, 3), (1, 1), (0, 0, 0, 0)),
        f.op("table", [halves, f.weights(np.int16, 513)], "1x5x6x4xi32"),
        f.op("mul", [wide, wide, f.const(15, np.int8)], wide[1]),
        f.op("arithmetic_right_shift", [wide, f.const([[0, 1, 5, 9]], np.int32)], wide[1],
             round="true"),
        f.op("negate", [x, f.const(3, np.int8), f.const(-4, np.int8)], x[1]),
    )  # fmt: skip


def int8_network(mode):
    f = Function(mode.lower())
    x = f.conv("conv2d", f.input("1x9x9x5xi8"), (20, 3, 3, 5), "1x5x5x20xi32", (-7, 0),
               pad=(1, 1, 1, 1), stride=(2, 2))  # fmt: skip
    x = f.clamp(f.rescale(x, "i8", f.random.integers(39, 42, 20), mode, (0, -20)), -20, 100)
    x = f.conv("depthwise_conv2d", x, (3, 3, 20, 1), "1x5x5x20xi32", (-20, 0), pad=(1, 1, 1, 1))
    # The last channel is all but dead, as some are in trained networks.
    layer = f.rescale(x, "i8", [*f.random.integers(37, 40, 19), 55], mode, (0, 3))
    x = f.op("table", [layer, f.weights(np.int8, 256)], layer[1])
    x = f.pool("max", x, "1x4x4x20xi8", (2, 2), (1, 1), (0, 0, 0, 0))
    x = f.pool("avg", x, "1x2x2x20xi8", (3, 3), (1, 1), (0, 0, 0, 0), (3, 3))
    x = f.op("reshape", [x, f.shape(1, 4, 20)], "1x4x20xi8")
    zeros = [f.const(3, np.int8), f.const(0, np.int8)]
    x = f.op("matmul", [x, f.weights(np.int8, 1, 20, 10), *zeros], "1x4x10xi32")
    return f.text(layer, f.rescale(x, "i8", [40], mode))


def test_tosa_on_the_host(npuc):
    check(npuc, float_network() + other_floats() + integer_ops() + int8_network("DOUBLE_ROUND"))


def test_the_transposes_of_nhwc_layers_cancel(npuc):
    kernels = npuc.emit(Cases(float_network()).module(), "te")
    assert len(re.findall(r"call @\w*transpose", kernels)) <= 2
    assert "@conv_add_clip" in kernels


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
def test_an_int8_tosa_network_runs_on_the_npu(npuc, mode):
    check(npuc, int8_network(mode), "--target", "npu", "--no-fallback")


def test_rounding_twice_is_exact_on_the_npu_at_every_step(npuc):
    """Two bytes give each sum from -16512 to 16383, which covers all the steps."""
    f = Function("sums")
    zero = f.const(0, np.int8)
    operands = [f.input("1x32768x2xi8"), f.const([[[-128] * 16, [1] * 16]], np.int8), zero, zero]
    sums = f.op("matmul", operands, "1x32768x16xi32")
    text = f.text(
        f.rescale(sums, "i8", [30, 31, 32, 33, 34, 35, 36, 37] * 2, "DOUBLE_ROUND", (0, 9))
    )
    pairs = np.stack(np.meshgrid(np.arange(-128, 128), np.arange(128)), -1).astype(np.int8)
    check(npuc, text, "--target", "npu", "--no-fallback", inputs=[pairs.reshape(1, -1, 2)])


def test_rounding_twice_stays_on_a_machine_that_cannot(npuc):
    model = Cases(int8_network("DOUBLE_ROUND")).module()
    npuc.compile_refuses(model, "rounds twice", flags=["--target", "vta", "--no-fallback"])


def scheduled_loops(npuc, model):
    """The kernels and their launches, without locations, the inputs' names and the weights."""
    text = npuc.succeed("npu-opt", npuc.save(npuc.emit(model, "loop")))
    lines = text.split("{-#")[0].splitlines()
    lines = [line for line in lines if not re.search(r"module|@main\(", line)]
    return re.sub(r"dense_resource<\w+>", "", "\n".join(lines))


@pytest.mark.parametrize("is_constant", [True, False])
def test_a_matmul_has_the_loops_that_onnx_gives(npuc, is_constant):
    weight = random_array(96, 80)
    shapes = {"a": (64, 96)} | ({} if is_constant else {"b": (96, 80)})
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["a", "b"], ["y"])],
        "product",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, (64, 80))],
        [numpy_helper.from_array(weight, "b")] if is_constant else [],
    )
    expected = scheduled_loops(npuc, helper.make_model(graph))
    assert "loop.stage" in expected
    named = "linalg.matmul ins(%a, %b : tensor<64x96xf32>, tensor<96x80xf32>) outs(%z : !y) -> !y"
    generic = """linalg.generic {indexing_maps = [affine_map<(k, j, i) -> (k, j)>,
        affine_map<(k, j, i) -> (i, k)>, affine_map<(k, j, i) -> (i, j)>],
        iterator_types = ["reduction", "parallel", "parallel"]}
        ins(%b, %a : tensor<96x80xf32>, tensor<64x96xf32>) outs(%z : !y) {
      ^bb0(%u: f32, %v: f32, %total: f32):
        %p = arith.mulf %u, %v : f32
        %s = arith.addf %p, %total : f32
        linalg.yield %s : f32
      } -> !y"""
    live = "" if is_constant else ", %b: tensor<96x80xf32>"
    for product in (named, generic):
        text = f"""!y = tensor<64x80xf32>
        func.func @main(%a: tensor<64x96xf32>{live}) -> !y {{
          {f"%b = arith.constant {constant(weight)}" if is_constant else ""}
          %zero = arith.constant 0.0 : f32
          %e = tensor.empty() : !y
          %z = linalg.fill ins(%zero : f32) outs(%e : !y) -> !y
          %y = {product}
          return %y : !y
        }}"""
        assert scheduled_loops(npuc, text) == expected


OPEN = """
func.func @main(%x: tensor<?x6xf32> NAMES, %scale: f32, %row: index)
    -> (tensor<?x6xf32>, f32, tensor<2x?x2x4xf32>, tensor<?x6xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %x, %c0 : tensor<?x6xf32>
  %is_enough = arith.cmpi sge, %n, %c2 : index
  cf.assert %is_enough, "two rows"
  %e = tensor.empty(%n) : tensor<?x6xf32>
  %s = linalg.fill ins(%scale : f32) outs(%e : tensor<?x6xf32>) -> tensor<?x6xf32>
  %p = arith.mulf %x, %s : tensor<?x6xf32>
  %y = linalg.softmax dimension(1) ins(%p : tensor<?x6xf32>) outs(%e : tensor<?x6xf32>)
      -> tensor<?x6xf32>
  %one = tensor.extract %x[%row, %c0] : tensor<?x6xf32>
  %tiles = arith.ceildivui %n, %c2 : index
  %f = tensor.empty(%tiles) : tensor<2x?x2x4xf32>
  %packed = linalg.pack %x padding_value(%scale : f32) outer_dims_perm = [1, 0]
      inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %f : tensor<?x6xf32> -> tensor<2x?x2x4xf32>
  %plain = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
      inner_tiles = [2, 4] into %e : tensor<2x?x2x4xf32> -> tensor<?x6xf32>
  return %y, %one, %packed, %plain : tensor<?x6xf32>, f32, tensor<2x?x2x4xf32>, tensor<?x6xf32>
}
"""


def test_open_shapes_scalars_and_run_time_errors(npuc):
    model, x = OPEN.replace("NAMES", ""), random_array(5, 6)
    artifact = npuc.compile(model, "--input-shape", "input_0=5x6")
    y, one, packed, plain = npuc.run(artifact, [x, np.float32(2), np.int64(3)])
    assert_close(y, np.exp(2 * x) / np.exp(2 * x).sum(1, keepdims=True))
    assert_close(one, x[3, 0])
    padded = np.pad(x, [(0, 1), (0, 2)], constant_values=2)
    assert_close(packed, padded.reshape(3, 2, 2, 4).transpose(2, 0, 1, 3))
    assert_close(plain, x)
    npuc.run_refuses(artifact, [x, np.float32(2), np.int64(5)], "from 0 to 4, but is 5")

    graph = npuc.emit(OPEN.replace("NAMES", '{npuc.dims = ["n"]}'), "graph", "--dim", "n=3,8")
    assert "tensor<2x2x2x4xf32>" in graph
    assert "tensor<2x4x2x4xf32>" in graph
    npuc.compile_refuses(model, "model", ":2:1:", "--input-shape", "--dim")
    for shape, words in [("1x6", "two rows"), ("5x7", "is tensor<?x6xf32>"), ("5y6", "expected")]:
        npuc.compile_refuses(model, words, flags=["--input-shape", f"input_0={shape}"])
    npuc.compile_refuses(model, "no input 'x'", "'input_0'", flags=["--input-shape", "x=5x6"])


def test_tosa_with_open_shapes_and_quantised_types(npuc):
    model = """!q = tensor<?x4x!quant.uniform<i8:f32, 0.5:3>>
    func.func @main(%x: !q {npuc.name = "x"}) -> !q {
      %y = tosa.clamp %x {min_val = -2 : i8, max_val = 5 : i8} : (!q) -> !q
      %z = tosa.reduce_max %y {axis = 0 : i32} : (!q) -> !q
      return %z : !q
    }"""
    x = random_array(3, 4, dtype=np.int8)
    (y,) = npuc.evaluate(model, [x], "--input-shape", "x=3x4")
    assert_close(y, x.clip(-2, 5).max(0, keepdims=True))


def test_the_pages_commands_run(tmp_path):
    page = ROOT / "docs/frontends.md"
    work = check_page(page, tmp_path)
    x, w = random_array(4, 3), np.float32([[1, -1], [2, 0.5], [-3, 4]])
    assert_close(Npuc(work).run(work / "dense.so", [x])[0], np.maximum(x @ w, 0))
    guide = page.read_text(encoding="utf-8")
    source = (ROOT / "examples/frontend/build_ir.c").read_text(encoding="utf-8")
    assert all(line in source for line in guide.split("```c\n")[1].split("```")[0].splitlines())


def test_a_front_end_builds_ir_through_the_c_api(npuc):
    program, artifact = (
        BIN_DIR.parent / "examples/frontend/build_ir",
        npuc.fresh_path("built", ".so"),
    )
    npuc.succeed(program, artifact)
    x, w = random_array(2, 3), random_array(3, 4)
    assert_close(npuc.run(artifact, [x, w])[0], np.maximum(x @ w, 0)[:, ::-1])
    assert_refused(npuc.call(program, artifact, 5), "node 'dense'", "3 columns meet 5 rows")
