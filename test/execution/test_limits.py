"""What passes a limit of docs/limits.md is refused by name, within 4 GB of memory."""

import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import BIN_DIR, assert_refused
from onnx_models import make_model, node, value_info
from upstream_mlir import LLVM_ROOT

TENSOR = "tensor<8xf32>"
HAS_SANITIZER = b"__asan_init" in (BIN_DIR / "npu-compile").read_bytes()


def confine(stack=None):
    """AddressSanitizer reserves terabytes, and has larger frames."""
    if not HAS_SANITIZER:
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    if stack:
        resource.setrlimit(resource.RLIMIT_STACK, (stack * (4 if HAS_SANITIZER else 1),) * 2)


def refuses(npuc, model, *words, program="npu-compile"):
    if isinstance(model, bytes):
        (npuc.folder / "model").write_bytes(model)
        model = npuc.folder / "model"
    result = npuc.call(program, npuc.save(model), "-o", "out", preexec_fn=confine)
    assert len(assert_refused(result, *words)) < 1000


def field(number, payload):
    """Of protobuf's wire format, which can hold what the onnx package would not build."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def model_of(nodes, constants=None, functions=()):
    """Without shape inference, which has no limits."""
    tensors = [onnx.numpy_helper.from_array(array, n) for n, array in (constants or {}).items()]
    output = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph(nodes, "test", [value_info("x", [1])], [output], tensors)
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, functions=functions)


WHOLE = model_of([node("Neg", "x", "y")]).SerializeToString()
GRAPH, NODE, ATTRIBUTE, SUBGRAPH = 7, 1, 5, 6


def test_too_many_nodes(npuc):
    refuses(npuc, WHOLE + field(GRAPH, field(NODE, b"") * 2**18), "more than 262144 nodes")


def test_too_many_messages(npuc):
    attributes = field(ATTRIBUTE, b"") * 2**23
    refuses(npuc, WHOLE + field(GRAPH, field(NODE, attributes)), "memory, which is the limit")


def test_messages_too_deep(npuc):
    graph = b""
    for _ in range(40):
        graph = field(NODE, field(ATTRIBUTE, field(SUBGRAPH, graph)))
    refuses(npuc, WHOLE + field(GRAPH, graph), "more than 100 deep")


def test_a_long_name_in_every_node_of_a_function(npuc):
    nodes = [node("Neg", f"t{i}", f"t{i + 1}") for i in range(300)]
    opsets = [helper.make_opsetid("", 19)]
    function = helper.make_function("local", "F", ["t0"], ["t300"], nodes, opsets)
    call = node("F", "x", "y", domain="local", name="n" * 2**20)
    refuses(npuc, model_of([call], functions=[function]), "more than 268435456 bytes")


WIDE = " ".join(f"t{i}" for i in range(4097))


@pytest.mark.parametrize("operator", ["Concat", "Sum", "Max"])
def test_too_many_inputs(npuc, operator):
    model = model_of([node(operator, "x " * 4097, "y")])
    refuses(npuc, model, operator, "4097 inputs, and the limit is 4096")


def test_too_many_outputs(npuc):
    nodes = [node("Split", "x", WIDE, num_outputs=4097), node("Neg", "t0", "y")]
    refuses(npuc, model_of(nodes), "4097 outputs, and the limit is 4096")


def test_the_widest_node_is_read_from_onnx_and_from_mlir(npuc):
    text = npuc.emit(model_of([node("Concat", "x " * 4096, "y", axis=0)]), "graph")
    assert "tensor<4096xf32>" in npuc.emit(text, "graph")


VAST = {"size": np.int64([2**20, 2**19])}
ONES = node("ConstantOfShape", "size", "ones", value=onnx.numpy_helper.from_array(np.int64([1])))
SUM = [ONES, node("ReduceMax", "ones", "largest", keepdims=0)]


def test_a_shape_that_would_take_hours_to_work_out(npuc):
    nodes = [*SUM, node("Unsqueeze", "largest axes", "shape"), node("Reshape", "x shape", "y")]
    refuses(npuc, model_of(nodes, VAST | {"axes": np.int64([0])}), "Reshape", "2^30 steps")


def test_a_constant_that_would_take_hours_is_left_to_the_run(npuc):
    text = npuc.emit(model_of([*SUM, node("Neg", "largest", "y")], VAST), "te")
    assert "reduce max" in text


def test_a_constant_that_doubles_is_left_to_the_run(npuc):
    nodes = []
    for i in range(36):
        nodes += [node("Neg", f"t{i}", f"a{i}"), node("Abs", f"t{i}", f"b{i}")]
        nodes.append(node("Concat", f"a{i} b{i}", f"t{i + 1}", axis=0))
    nodes.append(node("ReduceMax", "t36", "y"))
    path = npuc.save(model_of(nodes, {"t0": np.float32([1, 2])}))
    assert "call @" in npuc.succeed("npu-compile", path, "--emit=te", "-o-", preexec_fn=confine)


def test_a_constant_that_would_fill_the_disk(npuc):
    refuses(npuc, model_of([ONES, node("Identity", "ones", "y")], VAST), "limit is 2147483648")


def test_the_most_elements_to_select_from(npuc):
    model = make_model([node("Unique", "x", "a b c d", sorted=0)], {"x": [2**26]}, list("abcd"))
    npuc.succeed("npu-compile", npuc.save(model), "--emit=te", "-o-", preexec_fn=confine)


def test_a_long_cycle_of_tree_nodes(npuc):
    count = 50_000
    trees = node(
        "TreeEnsemble",
        "table",
        "y",
        domain="ai.onnx.ml",
        tree_roots=list(range(count)),
        nodes_modes=onnx.numpy_helper.from_array(np.zeros(count, np.uint8)),
        nodes_splits=onnx.numpy_helper.from_array(np.zeros(count, np.float32)),
        nodes_featureids=[0] * count,
        nodes_truenodeids=[*range(1, count), 0],
        nodes_trueleafs=[0] * count,
        nodes_falsenodeids=[0] * count,
        nodes_falseleafs=[1] * count,
        leaf_targetids=[0],
        leaf_weights=onnx.numpy_helper.from_array(np.float32([1])),
    )
    model = model_of([trees], {"table": np.float32([[1]])})
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    refuses(npuc, model, "its trees have a cycle")


def nested(opening, closing, inner="", depth=100_000):
    return opening * depth + inner + closing * depth


def with_attribute(attribute, before=""):
    return f"{before}module attributes {{test.a = {attribute}}} {{}}"


def aliases(count, uses, last_uses=1):
    lines = [f"#a{i + 1} = [{', '.join([f'#a{i}'] * uses)}]\n" for i in range(count)]
    return with_attribute(
        f"[{', '.join([f'#a{count}'] * last_uses)}]", "#a0 = 1\n" + "".join(lines)
    )


def calls(depth):
    text = f"func.func private @f0(%x: {TENSOR}) -> {TENSOR} {{\n"
    text += f"%y = graph.neg %x : {TENSOR}\nreturn %y : {TENSOR}\n}}\n"
    for i in range(depth):
        call = f"call @f{i}(%s) : ({TENSOR}) -> {TENSOR}"
        visibility = "private" * (i + 1 < depth)
        text += f"func.func {visibility} @f{i + 1}(%x: {TENSOR}) -> {TENSOR} {{\n"
        text += f"%a = {call % '%x'}\n%b = {call % '%a'}\nreturn %b : {TENSOR}\n}}\n"
    return text


def applies(depth):
    step = "%i{} = affine.apply affine_map<(a, b) -> (a * 2 - b)>(%i{}, %i{})\n"
    return (
        f'func.func @main(%x: {TENSOR}) -> {TENSOR} {{ %y = te.compute "y" (%i0 < 8) -> f32 {{\n'
        + "".join(step.format(i + 1, i, i) for i in range(depth))
        + f"%a = te.read %x[%i{depth}] : {TENSOR}\nte.yield %a : f32 }}\nreturn %y : {TENSOR} }}"
    )


def stages(count):
    stage = (
        '%t{} = te.compute "s" (%i < 8) -> f32 {{ %a = te.read %x[%i] : {} te.yield %a : f32 }}\n'
    )
    return (
        f"func.func @main(%x: {TENSOR}) -> {TENSOR} {{\n"
        + "".join(stage.format(i, TENSOR) for i in range(count))
        + f"return %t0 : {TENSOR} }}"
    )


def concat(count):
    operands, types = ", ".join(["%x"] * count), ", ".join([TENSOR] * count)
    result = f"tensor<{8 * count}xf32>"
    return (
        f"func.func @main(%x: {TENSOR}) -> {result} {{\n"
        f'%y = "graph.concat"({operands}) {{axis = 0}} : ({types}) -> {result}\n'
        f"return %y : {result} }}"
    )


VAST_POOL = """
func.func @main(%x: tensor<1x99999x99999x1xi8>) -> tensor<1x100000x100000x1xi8> {
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = tosa.avg_pool2d %x, %z, %z {acc_type = i32, kernel = array<i64: 2, 2>,
    pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
    : (tensor<1x99999x99999x1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x100000x100000x1xi8>
  return %y : tensor<1x100000x100000x1xi8>
}
"""

TEXTS = {
    "regions": (nested("module {", "}"), "brackets are nested more than 256 deep"),
    "arrays": (with_attribute(nested("[", "]")), "256 deep"),
    "types": (with_attribute(nested("tuple <", ">", "i1")), "256 deep"),
    "signs": (with_attribute(f"affine_map<(d) -> ({'-' * 100_000}d)>"), "1024 operators"),
    "results": ('"test.op"(%x#2147483647) : (i1) -> ()', "an op's results is 65536"),
    "aliases": (aliases(300, 1), "attributes, types or locations are nested more than 256"),
    "doubling aliases": (aliases(22, 2, last_uses=4), "more than 16777216 parts"),
    "far more aliases": (aliases(5000, 1), ":1026:", "locations are nested more than 256"),
    "far more doubling": (aliases(60, 2), ":26:", "more than 16777216 parts"),
    "doubling calls": (calls(40), "expand to more than 1048576 ops"),
    "operands": (concat(4097), "4097 operands, and the limit is 4096"),
    "windows": (VAST_POOL, "more than 16777216 windows"),
    "stages": (stages(8193), "8193 stages, and the limit is 8192"),
    "doubling indices": (applies(60), "limit of 16384 operators"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_mlir_beyond_a_limit(npuc, name):
    refuses(npuc, *TEXTS[name])


def test_npu_opt_refuses_deep_text(npuc):
    refuses(npuc, *TEXTS["regions"], ":1:2056:", program="npu-opt")


def test_npu_opt_refuses_long_chains_of_aliases(npuc):
    refuses(npuc, *TEXTS["far more aliases"], program="npu-opt")


def test_a_module_is_no_part_of_the_alias_before_it(npuc):
    lines = (
        f"#a{i + 1} = [#a{i}]\n{with_attribute(nested('[', ']', f'#a{i}', 200))}\n"
        for i in range(9)
    )
    npuc.succeed("npu-opt", npuc.save("#a0 = 1\n" + "".join(lines)))


def bytecode_of(text):
    command = [LLVM_ROOT / "bin/mlir-opt", "--emit-bytecode", "--allow-unregistered-dialect"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize("program", ["npu-compile", "npu-opt"])
def test_deep_bytecode(npuc, program):
    bytecode = bytecode_of(nested("module {", "}", depth=300))
    refuses(npuc, bytecode, "regions are nested more than 256 deep", program=program)


def test_bytecode_of_an_unknown_dialect(npuc):
    bytecode = bytecode_of('"acme.op"() : () -> ()')
    refuses(npuc, bytecode, "the bytecode cannot be read", "'acme'", program="npu-opt")
    assert "acme.op" in npuc.succeed("npu-opt", "model", "--allow-unregistered-dialect")


def test_brackets_in_strings_comments_and_comparisons_do_not_count(npuc):
    loops = "loop.for %i < 2 { loop.if %i mod 2 < 1, (%i + 1) < 2 {} }\n" * 300
    text = (
        f'// {"{" * 300}\nfunc.func @f() attributes {{a = "\\"{"[" * 300}"}} {{ {loops} return }}'
    )
    npuc.succeed("npu-opt", npuc.save(text))


def test_deep_json(npuc):
    (npuc.folder / "deep.json").write_text(nested('{"a":', "}", "1"))
    result = npuc.call("npu-compile", "--print-target", "--target", "deep.json")
    assert_refused(result, "deep.json", "maximum parsing depth")


def test_a_long_chain_needs_no_more_stack(npuc, request):
    """A frame for each node would not fit. --chain-length 100000 tries the promised length."""
    length = request.config.getoption("chain_length")
    names = ["x", *(f"t{i}" for i in range(length - 1)), "y"]
    nodes = [node("Neg", names[i], names[i + 1]) for i in reversed(range(length))]
    path = npuc.save(model_of(nodes))
    npuc.succeed("npu-compile", path, "-o", "chain.so", preexec_fn=lambda: confine(256 << 10))
    assert npuc.run(npuc.folder / "chain.so", [np.float32([3])])[0] == 3 * (-1) ** length


AXES = """func.func @main(%x: tensor<2x3xf32>, %e: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %y = linalg.OP ins(%x : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) LIST
  return %y : tensor<3x2xf32>
}"""


@pytest.mark.parametrize("op", ["transpose", "broadcast", "reduce"])
def test_a_bad_list_of_axes(npuc, op):
    key = "permutation" if op == "transpose" else "dimensions"
    for axes in "[1, x]", "[1 0]", "[1,]", "1", f"[{2**64}]":
        text = AXES.replace("OP", op).replace("LIST", f"{key} = {axes}")
        assert_refused(npuc.call("npu-opt", input=text), "a list of axes")


def test_a_list_of_axes_with_a_comment(npuc):
    text = AXES.replace("OP", "transpose").replace("LIST", "permutation=[ 1, // last\n 0 ]")
    assert "permutation = [1, 0]" in npuc.succeed("npu-opt", input=text)
