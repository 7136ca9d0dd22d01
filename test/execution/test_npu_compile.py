"""The command line of npu-compile: the files that it reads and writes, targets and refusals."""

import json
import os
import resource

import numpy as np
import pytest

from harness import assert_close, assert_refused, random_array
from onnx_models import make_model, node, single_op

SCALE = """\
// y = x * weights
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %w = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %y = te.compute "y" (%i < 3) -> f32 {
    %a = te.read %x[%i] : tensor<3xf32>
    %b = te.read %w[%i] : tensor<3xf32>
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }
  return %y : tensor<3xf32>
}
"""


def write(npuc, name, content):
    path = npuc.folder / name
    path.write_bytes(content)
    return path


def assert_scales(npuc, model):
    (y,) = npuc.evaluate(model, [np.full(3, 2, np.float32)])
    assert y.tolist() == [2, 4, 6]


def two_layers():
    nodes = [
        node("MatMul", "x a", "h", name="first"),
        node("Tanh", "h", "t"),
        node("MatMul", "t b", "y"),
    ]
    constants = {"a": random_array(24, 40), "b": random_array(40, 8)}
    return make_model(nodes, {"x": [2, 24]}, constants=constants)


def test_text_with_a_byte_order_mark_and_crlf(npuc):
    assert_scales(npuc, write(npuc, "a b.txt", SCALE.replace("\n", "\r\n").encode("utf-8-sig")))


def test_bytecode(npuc):
    path = npuc.folder / "bytecode"
    npuc.succeed("npu-opt", npuc.save(SCALE), "--emit-bytecode", "-o", path)
    assert_scales(npuc, path)
    npuc.compile_refuses(write(npuc, "cut", path.read_bytes()[:-40]), "cut: ")


def test_onnx_under_any_name(npuc):
    npuc.check(write(npuc, "model", two_layers().SerializeToString()), [random_array(2, 24)])


def test_model_from_a_pipe(npuc):
    text = npuc.succeed("npu-compile", "/dev/stdin", "--emit=te", "-o", "-", input=SCALE)
    assert_scales(npuc, text)


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("empty.onnx", b"", "empty"),
        ("cut.onnx", two_layers().SerializeToString()[:2000], "ONNX"),
        ("wide.mlir", SCALE.encode("utf-16-le"), "UTF-8"),
        ("pointer.onnx", b"version https://git-lfs.example/spec/v1\n", "LFS"),
        (
            "wrong.mlir",
            SCALE.replace("%w[%i]", "%w[%i + 1]").encode(),
            "wrong.mlir:6:10: 'te.read'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file(npuc, name, content, word):
    npuc.compile_refuses(write(npuc, name, content), name, word)


def test_artifact_as_a_model(npuc):
    npuc.compile_refuses(npuc.compile(SCALE), "npu-run")


def test_error_names_the_node(npuc):
    model = SCALE.replace("arith.mulf %a, %b : f32", 'math.erfc %a : f32 loc("layer/7")')
    npuc.compile_refuses(model, "node 'layer/7'", "math.erfc")


@pytest.mark.parametrize("level", ["graph", "te", "loop"])
def test_emitted_text_compiles_again(npuc, level):
    x = random_array(2, 24)
    (expected,) = npuc.check(two_layers(), [x])
    text = npuc.emit(two_layers(), level)
    assert '"first"' in text
    assert_close(npuc.evaluate(npuc.succeed("npu-opt", npuc.save(text)), [x])[0], expected)


def test_llvm_and_assembly(npuc):
    model = single_op("Relu", [256])
    assert '"target-cpu"="x86-64-v4"' in npuc.emit(model, "llvm", "--target", "x86-64-v4")
    assert "%zmm" in npuc.emit(model, "asm", "--target", "x86-64-v4")
    assert "%zmm" not in npuc.emit(model, "asm", "--target", "x86-64-v3")


def test_same_bytes_anywhere_and_no_temporaries(npuc):
    model, scratch = npuc.save(two_layers()), npuc.folder / "scratch"
    scratch.mkdir()
    first = npuc.compile(model)
    npuc.succeed(
        "npu-compile",
        model,
        "-o-second.so",
        cwd=scratch,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    assert os.listdir(scratch) == ["-second.so"]
    assert first.read_bytes() == (scratch / "-second.so").read_bytes()


@pytest.mark.parametrize("kind", ["so", "te"])
def test_failed_write_changes_nothing(npuc, kind):
    model, output = npuc.save(two_layers()), write(npuc, "out", b"earlier")
    result = npuc.call(
        "npu-compile",
        model,
        f"--emit={kind}",
        f"-o{output}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert_refused(result, "too large")
    assert output.read_bytes() == b"earlier"
    assert set(npuc.folder.iterdir()) == {model, output}


def test_output_that_cannot_be_written(npuc):
    model = npuc.save(SCALE)
    (npuc.folder / "alias").symlink_to(model)
    for path, word in [
        (model, "itself"),
        ("alias", "itself"),
        ("no/a.so", "no/a.so"),
        ("-", "text"),
    ]:
        assert_refused(npuc.call("npu-compile", model, "-o", path), word)
    assert model.read_text() == SCALE


@pytest.mark.parametrize(
    ("arguments", "word"),
    [(["-o", "a"], "MODEL"), (["m"], "-o"), (["m", "-o", "a", "--emit", "exe"], "exe")],
)
def test_wrong_usage(npuc, arguments, word):
    assert_refused(npuc.call("npu-compile", *arguments), word, status=2)


def test_choice_of_target(npuc):
    def target(*arguments):
        description = json.loads(npuc.succeed("npu-compile", "--print-target", *arguments))
        return description["name"], description["cache"]["l1_bytes"]

    assert target()[0] == "host"
    assert "npuc.target" not in npuc.emit(SCALE, "graph")
    own = npuc.save(npuc.emit(SCALE, "graph", "--target", "x86-64-v2"))
    assert target(own) == ("x86-64-v2", 32768)
    assert target(own, "--set", "cache.l1_bytes=16384") == ("x86-64-v2", 16384)
    assert target(own, "--target", "x86-64-v3")[0] == "x86-64-v3"
    assert 'npuc.target = "x86-64-v2"' in npuc.emit(own, "te")


@pytest.mark.parametrize(
    "setting", ["llvm.cpu=z80", "llvm.tune=z80", "llvm.features=+z80", "llvm.triple=z80"]
)
def test_target_that_llvm_does_not_know(npuc, setting):
    message = npuc.compile_refuses(SCALE, setting.split("=")[0], "z80", flags=["--set", setting])
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize("flag", ["--input-shape", "--const", "--output"])
def test_onnx_flags_are_refused_for_mlir(npuc, flag):
    npuc.compile_refuses(SCALE, flag, "ONNX", flags=[flag, "x=3"])


def test_dimension_takes_one_value(npuc):
    model = single_op("Relu", ["batch", 4])
    npuc.check(model, [random_array(3, 4)], "--dim", "batch=3")
    npuc.compile_refuses(model, "8 is given twice", flags=["--dim", "batch=8,1,8"])


def test_model_from_standard_input(npuc):
    assert_scales(npuc, npuc.succeed("npu-compile", "-", "--emit=te", "-o", "-", input=SCALE))
    assert_refused(npuc.call("npu-compile", "-", "-o", "a.so", input="?"), "<stdin>:1:1: ")
    path = npuc.save(two_layers())
    with path.open("rb") as file:
        assert_refused(npuc.call("npu-compile", "-", "-o", path, stdin=file), "the model itself")
        text = npuc.succeed("npu-compile", "-", "--emit=graph", "-o", "-", stdin=file)
    assert "graph.tanh" in text


def test_a_level_above_the_input_is_a_warning(npuc):
    def warnings(model, level):
        result = npuc.call("npu-compile", npuc.save(model), "--emit", level, "-o", "-")
        assert result.returncode == 0
        return result.stderr

    assert "--emit graph cannot raise what is already at the te level" in warnings(SCALE, "graph")
    assert "at the loop level" in warnings(npuc.emit(SCALE, "loop"), "te")
    assert warnings(SCALE, "te") == warnings(two_layers(), "graph") == ""


@pytest.mark.parametrize(
    ("right", "wrong", "hint"),
    [
        ("te.read", "te.raed", "'te.raed' is unknown; the ops of te are compute, "),
        ("te.compute", "te.comptue", "did you mean 'te.compute'?"),
        ("arith.mulf", "graph.conv2d", "did you mean 'graph.conv'?"),
        ("arith.mulf", "schedule.vectorise", "did you mean 'schedule.vectorize'?"),
        ("return", '"loop.fore"() : () -> ()\nreturn', "did you mean 'loop.for'?"),
        ("%x[%i]", "%x[%i-1]", "'%i-1'; a name may hold '-', so to subtract, put spaces around"),
        ("%x[%i]", "%x[%j]", "undeclared SSA value name '%j'\n"),
    ],
)
def test_hints_for_mistyped_text(npuc, right, wrong, hint):
    npuc.compile_refuses(SCALE.replace(right, wrong), hint)


# No processor has both XOP and AVX-512, so one of each pair is refused on any machine.
@pytest.mark.parametrize(
    "settings",
    [
        {"llvm.cpu=skylake-avx512": "avx512f", "llvm.cpu=bdver2": "xop"},
        {"llvm.features=+avx512vnni": "avx512f", "llvm.features=+xop": "fma4"},
    ],
)
def test_the_loader_checks_implied_features(npuc, settings):
    refusals = 0
    for setting, feature in settings.items():
        artifact = npuc.compile(SCALE, "--target", "x86-64-v2", "--set", setting)
        result = npuc.call("npu-run", artifact, "--random-inputs")
        if result.returncode:
            refusals += feature in assert_refused(result, "features that this machine lacks")
    assert refusals


def test_a_feature_that_is_turned_off_is_not_required(npuc):
    flags = ["--target=x86-64-v2", "--set=llvm.cpu=bdver2", "--set=llvm.features=-avx,-sse4a,-tbm"]
    (y,) = npuc.evaluate(SCALE, [np.ones(3, np.float32)], *flags)
    assert y.tolist() == [1, 2, 3]
