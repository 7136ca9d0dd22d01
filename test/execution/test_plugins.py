"""The example plugin, built outside the tree, and what a wrong plugin is told."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

from harness import BIN_DIR, ROOT, assert_close, assert_refused, random_array
from onnx_models import OPSET, node, value_info

MATMUL = ROOT / "examples/plugin/matmul.mlir"
MLIR_INCLUDE = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22")) / "include"


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    shutil.copytree(ROOT / "examples/plugin", folder / "plugin")
    run("cmake", "--install", BIN_DIR.parent, "--prefix", folder / "npuc")
    settings = [f"-DCMAKE_PREFIX_PATH={folder / 'npuc'}"]
    settings += ["-GNinja", "-DCMAKE_C_COMPILER=clang-22"]
    run("cmake", "-S", folder / "plugin", "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build")
    return folder / "build/acme.so"


def build(npuc, source):
    path, library = npuc.fresh_path("plugin", ".c"), npuc.fresh_path("plugin", ".so")
    path.write_text(f"#include <npuc/plugin.h>\n#include <mlir-c/BuiltinTypes.h>\n{source}")
    run(
        "clang-22",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/include",
        f"-I{MLIR_INCLUDE}",
        path,
        "-o",
        library,
    )
    return library


def registering(npuc, call, formula=""):
    return build(
        npuc,
        f"""
        static NpucError *run(NpucPassRun *r, void *d) {{ return 0; }}
        static NpucError *apply(NpucSchedule *s, const NpucStep *t, void *d) {{ return 0; }}
        static NpucError *infer(const NpucNode *n, MlirType *result, void *d) {{
          *result = npuc_node_operand_type(n, 0);
          return 0;
        }}
        static NpucError *define(const NpucNode *n, NpucFormula *f, void *d) {{
          MlirContext c = mlirTypeGetContext(npuc_node_operand_type(n, 0));
          MlirValue none = {{0}};
          {formula}
          return 0;
        }}
        #define PASS(...) \
          npuc_register_pass(r, &(NpucPassDefinition){{.run = run, __VA_ARGS__}})
        #define PRIMITIVE(...) \
          npuc_register_primitive(r, &(NpucPrimitiveDefinition){{.apply = apply, __VA_ARGS__}})
        #define OPERATOR(...) npuc_register_operator(r, &(NpucOperatorDefinition){{ \
          .operands = "x", .infer = infer, .define = define, __VA_ARGS__}})
        #define ATTRIBUTES(...) .attributes = (NpucAttributeDefinition[]){{__VA_ARGS__, {{0}}}}
        static NpucError *all(NpucRegistry *r) {{ return {call}; }}
        const NpucPlugin *npuc_plugin_entry(void) {{
          static const NpucPlugin plugin = {{NPUC_PLUGIN_VERSION, all}};
          return &plugin;
        }}""",
    )


def test_the_primitive_the_intrinsic_and_the_pass(npuc, acme):
    a, b = random_array(9, 20), random_array(20, 30)
    assert_close(npuc.evaluate(MATMUL, [a, b], "--plugin", acme)[0], a @ b / 8)
    loops = npuc.emit(MATMUL, "loop", "--plugin", acme)
    assert re.search(r"%lane < 8 vectorized", loops)
    assert "te.intrinsic @acme_axpy" in loops
    assert "arith.divf" not in loops
    assert "vector<4xf32>" in npuc.succeed("npu-opt", MATMUL, f"--plugin={acme}", "--lower-to-llvm")
    # What is scheduled stands alone.
    assert_close(npuc.evaluate(loops, [a, b])[0], a @ b / 8)
    npuc.succeed("npu-check", MATMUL, "--plugin", acme)


def test_the_pass_by_name(npuc, acme):
    shutil.copy(acme, npuc.folder)
    flags = [MATMUL, "--plugin", "acme.so", "--plugin", "./acme.so"]
    assert "arith.divf" in npuc.succeed("npu-opt", *flags)
    assert "1.250000e-01" in npuc.succeed("npu-opt", *flags, "--acme-reciprocal")
    assert "arith.divf" in npuc.succeed("npu-opt", *flags, "--acme-reciprocal=largest=4")
    assert "arith.divf" not in npuc.succeed("npu-opt", *flags, "--lower-to-te")
    assert_refused(npuc.call("npu-opt", *flags, "--acme-reciprocal=largest=x"), "takes an integer")


def blur(x, radius):
    padded = np.pad(x, [(0, 0)] * 3 + [(radius, radius)])
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, axis=3).mean(-1)


def blur_model(nodes, constants, shape):
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    inputs, outputs = [value_info("x", [1, 5, 6, 7])], [value_info("y", shape)]
    graph = helper.make_graph(nodes, "blur", inputs, outputs, weights)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.acme", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def test_the_operator_in_layouts_fusion_and_folding(npuc, acme):
    x, w = random_array(1, 5, 6, 7), random_array(20, 5, 1, 1)
    bias = random_array(1, 20, 6, 7)
    nodes = [
        node("Conv", "x w", "c"),
        node("Blur", "c", "b", domain="com.acme", radius=2),
        node("Blur", "bias", "folded", domain="com.acme", radius=1),
        node("Add", "b folded", "y"),
    ]
    model = blur_model(nodes, {"w": w, "bias": bias}, [1, 20, 6, 7])
    expected = blur(np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]), 2) + blur(bias, 1)
    assert_close(npuc.evaluate(model, [x], "--plugin", acme)[0], expected)
    npuc.succeed("npu-check", npuc.save(model), "--plugin", acme)

    graph = npuc.save(npuc.emit(model, "graph", "--plugin", acme, "--target", "x86-64-v3"))
    passes = ["--graph-fold-constants", "--graph-transform-layout", "--graph-fuse"]
    fused = npuc.succeed("npu-opt", graph, "--plugin", acme, *passes)
    (line,) = [line for line in fused.splitlines() if "graph.acme_blur" in line]
    assert "layout" in line.split(" -> tensor")[1], "its result has the convolution's layout"
    assert re.search(r"graph.acme_blur.*\n.*graph.add", fused)
    npuc.compile_refuses(graph, "graph.acme_blur", "--plugin")
    npuc.compile_refuses(model, "com.acme", "--plugin")


def test_an_optional_operand_may_have_an_empty_name(npuc):
    call = """OPERATOR(.name = "last", .operands = "x a? b?", .onnx_op_type = "Last",
      .onnx_domain = "com.acme")"""
    formula = """npuc_formula_begin(f, 0);
      npuc_formula_end(f, npuc_formula_read(f, npuc_node_operand_count(n) - 1, 0, none));"""
    flags = ["--plugin", registering(npuc, call, formula)]
    x, w = random_array(1, 5, 6, 7), random_array(1, 5, 6, 7)

    def model(*inputs, **attributes):
        last = node("Last", list(inputs), "y", domain="com.acme", **attributes)
        return blur_model([last], {"w": w}, x.shape)

    assert_close(npuc.evaluate(model("x", "", ""), [x], *flags)[0], x)
    assert_close(npuc.evaluate(model("x", "w", ""), [x], *flags)[0], w)
    npuc.compile_refuses(model("x", "", "w"), "input 1 is omitted and input 2 is", flags=flags)
    npuc.compile_refuses(model("", "w"), "input 0 is required, and is missing", flags=flags)
    assert "opset" not in npuc.compile_refuses(model("x", odd=1), "'odd' is not", flags=flags)


def test_the_examples_refusals(npuc, acme):
    flags = ["--plugin", acme]
    model = blur_model([node("Blur", "x", "y", domain="com.acme", radius=-1)], {}, [1, 5, 6, 7])
    npuc.compile_refuses(model, "graph.acme_blur needs a radius from 0 to 100", flags=flags)
    reduced = MATMUL.read_text().replace("tensorize %j @acme_axpy", "acme_lanes %k")
    npuc.compile_refuses(reduced, "loop 'k' runs over the terms of a reduction", flags=flags)
    npuc.compile_refuses(MATMUL, "'schedule.acme_lanes' is unknown", "--plugin")


def test_files_that_are_no_plugins(npuc, acme):
    entry = "const NpucPlugin *npuc_plugin_entry(void) { static NpucPlugin p = {%s}; return &p; }"
    (npuc.folder / "cut.so").write_bytes(acme.read_bytes()[:5000])
    for path, message in [
        ("cut.so", "truncated"),
        ("missing.so", "No such file"),
        (".", "it is not a file"),
        (MATMUL, "no shared library"),
        (build(npuc, "int other;"), "does not export the function npuc_plugin_entry"),
        (build(npuc, entry % "NPUC_PLUGIN_VERSION + 1"), "built for version 2"),
        (build(npuc, entry % "NPUC_PLUGIN_VERSION"), "no 'register_all' function"),
        (build(npuc, "void arena_free(); void f() { arena_free(); }"), "undefined symbol"),
    ]:
        npuc.compile_refuses(MATMUL, f"the plugin '{path}'", message, flags=["--plugin", path])
    assert_refused(npuc.call("npu-opt", MATMUL, "--plugin", "missing.so"), "missing.so")
    assert_refused(npuc.call("npu-opt", MATMUL, "--plugin"), "needs a FILE")
    result = npuc.call("npu-compile", MATMUL, "--plugin", acme, "-o", acme)
    assert_refused(result, "it is an input of this compile")


def intrinsic_call(name):
    text = (ROOT / "intrinsics/x86_avx_vnni.mlir").read_text().replace("x86_avx_vnni", name)
    literal = text.replace('"', '\\"').replace("\n", "\\n")
    return f'npuc_register_intrinsic(r, "{literal}")'


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('npuc_error_create("no licence")', "no licence"),
        ('PASS(.name = "graph-fuse")', "already a pass or an option called 'graph-fuse'"),
        ('PASS(.name = "lower-to-llvm")', "already a pass"),
        ('PASS(.name = "verify-each")', "already a pass"),
        ('PASS(.name = "acme-reciprocal")', "already a pass"),
        ('PASS(.name = "a b")', "a name begins with a letter"),
        ('PASS(.name = "p1", .after = "nothing")', "after 'nothing', which is not in the pipeline"),
        ('PRIMITIVE(.name = "split")', "already a primitive called 'schedule.split'"),
        ('PRIMITIVE(.name = "acme_lanes")', "already a primitive"),
        ('PRIMITIVE(.name = "p", .inputs = "+")', "must be the letters 's' and 'l'"),
        ('PRIMITIVE(.name = "p", ATTRIBUTES({"text", 1}))', "'text' must be a string"),
        ('PRIMITIVE(.name = "p", ATTRIBUTES({"a", 1}, {"a", 1}))', "two attributes called 'a'"),
        ('OPERATOR(.name = "conv")', "already an operator called 'graph.conv'"),
        ('OPERATOR(.name = "o", .operands = "x?")', "at least one required operand"),
        ('OPERATOR(.name = "o", .onnx_op_type = "Relu")', "Relu is already imported"),
        (
            'OPERATOR(.name = "o", .onnx_op_type = "Blur", .onnx_domain = "com.acme")',
            "already imported, as 'graph.acme_blur'",
        ),
        ('npuc_register_intrinsic(r, "te.intrinsic")', "an intrinsic is wrong"),
        pytest.param(intrinsic_call("x86_avx_vnni"), "already an intrinsic", id="built-in"),
        pytest.param(intrinsic_call("acme_axpy"), "already an intrinsic", id="another's"),
    ],
)
def test_wrong_definitions(npuc, acme, call, message):
    flags = ["--plugin", acme, "--plugin", registering(npuc, call)]
    assert_refused(npuc.call("npu-opt", MATMUL, *flags), "cannot load the plugin", message)


UNARY = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = graph.own %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""
BEGIN = "npuc_formula_begin(f, 0); MlirValue x = npuc_formula_read(f, 0, 0, none);"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "does not end the stage of the result"),
        ("npuc_formula_end(f, npuc_formula_read(f, 0, 0, none));", "no stage is open"),
        (BEGIN + "npuc_formula_read(f, 1, 0, none);", "there is no tensor 1"),
        (BEGIN + "npuc_formula_begin(f, 0);", "while one is open"),
        (BEGIN + "npuc_formula_index(f, mlirAffineDimExprGet(c, 1));", "the stage's 1 axes"),
        (BEGIN + 'npuc_formula_op(f, "math.none", 1, &x);', "there is no op 'math.none'"),
        (BEGIN + 'npuc_formula_end(f, npuc_formula_op(f, "arith.addf", 1, &x));', "2 operands"),
        (BEGIN + "npuc_formula_end(f, none);", "must be f32, but is null"),
        ('npuc_formula_begin(f, &(NpucStageDefinition){.reducer = "or"});', "none of the reducers"),
    ],
)
def test_wrong_formulas(npuc, formula, message):
    plugin = registering(npuc, 'OPERATOR(.name = "own")', formula)
    npuc.compile_refuses(UNARY, "'graph.own'", message, flags=["--plugin", plugin])


def test_a_formula_with_a_condition_and_an_index(npuc):
    formula = """
      MlirAffineExpr i = mlirAffineDimExprGet(c, 0), k = mlirAffineDimExprGet(c, 1);
      MlirAffineExpr minus_k = mlirAffineMulExprGet(k, mlirAffineConstantExprGet(c, -1));
      npuc_formula_begin(f, &(NpucStageDefinition){{0}, "add", 1, &(int64_t){4}});
      npuc_formula_where(f, mlirAffineAddExprGet(i, minus_k));
      MlirValue index = npuc_formula_index(f, k), factors[2];
      MlirType types[] = {mlirIntegerTypeGet(c, 32), mlirF32TypeGet(c)};
      const char *casts[] = {"arith.index_cast", "arith.sitofp"};
      for (int n = 0; n < 2; n++) {
        MlirOperationState state = mlirOperationStateGet(
            mlirStringRefCreateFromCString(casts[n]), mlirLocationUnknownGet(c));
        mlirOperationStateAddOperands(&state, 1, &index);
        mlirOperationStateAddResults(&state, 1, &types[n]);
        MlirOperation cast = mlirOperationCreate(&state);
        mlirBlockAppendOwnedOperation(npuc_formula_block(f), cast);
        factors[0] = index = mlirOperationGetResult(cast, 0);
      }
      factors[1] = npuc_formula_read(f, 0, &k, none);
      npuc_formula_end(f, npuc_formula_op(f, "arith.mulf", 2, factors));"""
    plugin = registering(npuc, 'OPERATOR(.name = "own")', formula)
    x = random_array(4)
    expected = np.cumsum(x * np.arange(4, dtype=np.float32))
    assert_close(npuc.evaluate(UNARY, [x], "--plugin", plugin)[0], expected)


@pytest.mark.parametrize("program", ["npu-opt", "npu-compile", "npu-check"])
def test_a_program_exports_what_the_headers_promise(program):
    command = [MLIR_INCLUDE.parent / "bin/llvm-nm", "-D", "--defined-only", "-j", BIN_DIR / program]
    exported = set(
        subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    )
    code = "".join((ROOT / f"include/npuc/{h}.h").read_text() for h in ["plugin", "step", "error"])
    promised = set(re.findall(r"\b(npuc_\w+)\(", code)) - {"npuc_plugin_entry"}
    assert {name for name in exported if name.startswith("npuc_")} == promised
    assert {"mlirIntegerSetGet", "mlirPassManagerCreate", "mlirAffineMapGet"} <= exported
