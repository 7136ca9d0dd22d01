"""What the public functions accept and refuse, and the files that they spare."""

import array
import collections
import enum
import re
from types import MappingProxyType

import numpy as np
import onnx
import pytest

import npuc
import npuc.onnx_backend
from harness import ROOT
from npuc import Step, Trace, te
from onnx_models import single_op

A = te.placeholder(4)
COPY = te.function([A], te.compute(4, lambda i: A[i], "y"))
X = np.float32([1, 2, 3, 4])


@pytest.fixture(scope="module")
def model():
    return npuc.compile(COPY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strict_math": "false"}, "strict_math must be a bool, not str"),
        ({"no_fallback": 1}, "no_fallback must be a bool, not int"),
        ({"threads": True}, "threads must be an integer, not bool"),
        ({"threads": 2.0}, "threads must be an integer, not float"),
        ({"max_specializations": 1.5}, "must be an integer"),
        ({"timing_seed": False}, "timing_seed must be an integer or None"),
        ({"device": 1.0}, "device must be an integer, a string or None, not float"),
        ({"remote_token": b"secret"}, "remote_token must be a string or None, not bytes"),
        ({"precision": "f16"}, "no precision 'f16'; there are ['f32', 'bf16']"),
        ({"target": 3}, "target must be a string, a path, a dictionary or None"),
        ({"target": {"name": object()}}, "is JSON, which has no object"),
        ({"settings": ["units=1"]}, "settings must be a dictionary"),
        ({"settings": {"name": None}}, "settings['name'] must be"),
        ({"dims": {"n": [1, True]}}, "dims['n'][1] must be an integer"),
        ({"dims": {0: 1}}, "a key of dims must be a string"),
        ({"input_shapes": {"x": "1x3"}}, "input_shapes['x'] must be a list"),
        ({"outputs": "y"}, "outputs must be a list, not str"),
        ({"outputs": {"y", "z"}}, "outputs must be a list, not set"),
        ({"placements": {"y": 0}}, "placements['y'] must be a string"),
        ({"intrinsics": [COPY.text]}, "looks like MLIR text; write that to a file"),
        ({"device": "cuda"}, "device needs a model that was compiled for the GPU"),
        ({"timing_seed": 0}, "timing_seed needs a model that was compiled for the NPU"),
        ({"cache_dir": ""}, "a path cannot be empty"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        npuc.compile(COPY, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: npuc.compile(COPY.text * 9), "npuc.Mlir(text)"),
        (lambda m: npuc.emit("func.func @main() { return }", "te"), "npuc.Mlir(text)"),
        (lambda m: npuc.compile(m), "model must be a string, a path"),
        (lambda m: npuc.Mlir(ROOT), "Mlir.text must be a string"),
        (lambda m: npuc.emit(COPY, "te", strict_math="no"), "must be a bool"),
        (lambda m: npuc.export(COPY, "m.c", name=1), "name must be a string"),
        (lambda m: npuc.describe_target(settings=()), "must be a dictionary"),
        (lambda m: npuc.describe_target(setings=None), "no option 'setings'"),
        (lambda m: npuc.compile(None), "model must be a string, a path"),
        (lambda m: m.run(X), "must be a list or a dictionary, not a ndarray"),
        (lambda m: m.bench(X), "must be a list or a dictionary, not a ndarray"),
        (lambda m: m.run([X], out=array.array("f", X)), "out must be a list"),
        (lambda m: te.placeholder({2, 3}), "or a list, not set"),
        (lambda m: te.placeholder(b"23"), "or a list, not bytes"),
        (lambda m: te.placeholder(np.ones((2, 2), int)), "or a list, not ndarray"),
        (lambda m: npuc.load("m.so", threads="2"), "must be an integer"),
        (lambda m: npuc.Module(COPY, no_fallback="no"), "must be a bool"),
        (lambda m: npuc.Module(COPY).compile(target="npu"), "no option 'target'"),
        (lambda m: npuc.Module(COPY).schedule().loops(0), "stage must be a string or Tensor"),
        (lambda m: npuc.tune(COPY, "t.jsonl", budget=True), "budget must be a number"),
        (lambda m: npuc.tune(COPY, "t.jsonl", shard=(1, 2, 3)), "shard must have 2 items"),
        (lambda m: npuc.tune(COPY, "t.jsonl", progress=True), "progress must be a function"),
        (lambda m: m.bench([X], profile="no"), "profile must be a bool"),
        (lambda m: npuc.Stream().input("x", (True,), "int8"), "shape[0] must be an integer"),
        (lambda m: Step("unroll", "ij"), "Step.inputs must be a tuple, not str"),
        (lambda m: Step("split", ("i",), {"numbers": {2, 4}}), "Step.attributes['numbers']"),
        (lambda m: te.reducer(max, 0, trusted="no"), "trusted must be a bool"),
        (lambda m: te.reducer("add", 0), "combine must be a function"),
        (lambda m: npuc.Stream().input("x", [4], None), "cannot be None"),
        (lambda m: te.compute(4, lambda i: i, 5), "name must be a string"),
        (lambda m: te.function([A], []), "needs an output"),
        (lambda m: te.function(A, A), "inputs must be a list"),
        (lambda m: npuc.onnx_backend.prepare("m.onnx"), "model must be ModelProto"),
        (
            lambda m: npuc.onnx_backend.prepare(single_op("Neg", ["n"])).run([X], threads=1),
            "give ['threads'] to prepare",
        ),
    ],
)
def test_refused_arguments(model, call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call(model)


def test_numpys_numbers_are_numbers():
    options = {"dims": {"n": np.arange(3, 5)}, "threads": np.int64(1), "strict_math": np.True_}
    assert (npuc.compile(single_op("Neg", ["n"]), **options)(X) == -X).all()


@pytest.mark.parametrize(
    "sizes",
    [
        lambda: onnx.TensorProto(dims=[2, 4]).dims,
        lambda: collections.deque([2, 4]),
        lambda: range(2, 5, 2),
        lambda: np.array([2, 4]),
        lambda: array.array("i", [2, 4]),
        lambda: {2: "rows", 4: "columns"}.keys(),
        lambda: (np.array(n) for n in (2, 4)),
    ],
)
def test_any_ordered_iterable_is_a_list(sizes):
    x = te.placeholder(sizes())
    y = te.compute(sizes(), lambda i, j: x[i, j], "y")
    assert x.shape == y.shape == (2, 4)
    assert "2x4xf32" in npuc.emit(
        single_op("Neg", ["m", "n"]), "graph", input_shapes={"x0": sizes()}
    )
    s = npuc.Module(te.function(iter([x]), iter([y]))).schedule()
    s.tile(iter(s.loops(y)), sizes(), names=iter("abcd"))
    assert [s.loop_extent(loop) for loop in "abcd"] == [1, 1, 2, 4]


def test_an_iterator_lasts_for_every_compile():
    negation = single_op("Neg", ["n"])
    (inner,) = negation.graph.node[0].output
    negation.graph.node.append(onnx.helper.make_node("Abs", [inner], ["magnitude"]))
    negation.graph.output[0].name = "magnitude"
    compiled = npuc.compile(negation, outputs=iter([inner]))
    for x in X, X[:2]:
        assert np.array_equal(compiled.run(iter([x]))[inner], -x)
    with pytest.raises(npuc.CompileError, match="absent"):
        npuc.onnx_backend.prepare(negation, outputs=iter(["absent"]), constants=None).run([X])


def test_disabled_passes_may_be_a_set():
    model = single_op("Neg", [4])
    model.graph.node.append(onnx.helper.make_node("Exp", ["y0"], ["power"]))
    model.graph.output[0].name = "power"
    passes = ["graph-fuse", "graph-sink-concat"]
    unfused = npuc.emit(model, "te", disabled_passes=passes)
    assert npuc.emit(model, "te", disabled_passes=set(passes)) == unfused != npuc.emit(model, "te")


def test_any_mapping_is_a_dictionary_and_an_enum_its_value():
    word = enum.Enum("Word", {"TARGET": "npu", "KEY": "matrix.size", "TYPE": "int8"}, type=str)
    settings = MappingProxyType({word.KEY: 16})
    assert npuc.describe_target(target=word.TARGET, settings=settings)["matrix"]["size"] == 16
    target = MappingProxyType({"extends": word.TARGET, "matrix": MappingProxyType({"size": 16})})
    assert npuc.describe_target(target=target)["matrix"]["size"] == 16
    x = te.placeholder(4, word.TYPE, word.TARGET)
    assert f"{x.name} {x.dtype} {x[0].astype(word.TYPE).dtype}" == "npu int8 int8"


def test_none_is_the_default():
    options = dict.fromkeys(["cache_dir", "max_specializations", *npuc.Options.__annotations__])
    compiled = npuc.compile(COPY, **options)
    assert (compiled.run([X], out=None)[0] == X).all()
    assert compiled.bench([X], runs=None, profile=None).profile == ()
    assert te.placeholder(4, None).dtype == "float32"
    assert Step("unroll", ["i"], None, None) == Step("unroll", ("i",))


def test_steps_are_equal_however_they_were_given(tmp_path):
    trace = Trace((Step("split", ("i",), {"numbers": (4,)}),))
    given = Trace([Step("split", ["i"], MappingProxyType({"numbers": np.array([4])}))])
    assert Trace(list(trace)) == trace == given
    given.save(path := tmp_path / "trace.json")
    assert Trace.load(path) == trace
    path.write_text(path.read_text().replace("[]", "null"))
    with pytest.raises(npuc.Error, match="is null"):
        Trace.load(path)


def test_a_dictionary_is_a_targets_description():
    described = npuc.describe_target(target="npu", settings={"matrix.size": np.int64(16)})
    assert described["matrix"]["size"] == 16
    assert npuc.describe_target(target=described) == described
    target = {"extends": "aarch64", "llvm": {"cpu": "cortex-a76"}}
    assert '"target-cpu"="cortex-a76"' in npuc.emit(COPY, "llvm", target=target)


def test_an_exports_name_says_what_it_is(tmp_path):
    npuc.export(COPY, tmp_path / "a.c")
    npuc.export(COPY, tmp_path / "b.a")
    npuc.export(COPY, tmp_path / "c.bin", emit="so")
    assert "int a_run(" in (tmp_path / "a.c").read_text()
    assert (tmp_path / "b.a").read_bytes().startswith(b"!<arch>\n")
    loaded = npuc.load(tmp_path / "c.bin")
    with pytest.raises(ValueError, match="does not say what to write"):
        npuc.export(COPY, tmp_path / "d.cpp")
    with pytest.raises(ValueError, match="stands for emit='c', but emit is 'so'"):
        npuc.export(COPY, tmp_path / "d.c", emit="so")
    with pytest.raises(ValueError, match=r"npuc\.export writes"):
        loaded.save(tmp_path / "d.a")
    assert not list(tmp_path.glob("d*"))


def test_saving_replaces_only_its_own_kind(model, tmp_path):
    contents = {
        "m.onnx": single_op("Neg", [4]).SerializeToString(),
        "main.cpp": b"int main() {}",
        "tuning.jsonl": b'{"format":"npuc-tuning","version":1}\n',
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        (link := tmp_path / f"{name}.link").symlink_to(name)
        for saved in model, Trace():
            for path in tmp_path / name, link:
                with pytest.raises(npuc.Error, match="would replace a file that is not"):
                    saved.save(path)
        with pytest.raises(npuc.CompileError, match="cannot write"):
            npuc.export(COPY, link, emit="so")
        assert link.read_bytes() == content
    (path := tmp_path / "empty").touch()
    model.save(path)
    model.save(path)
    assert (npuc.load(path)(X) == X).all()
    for trace in Trace(), Trace((Step("unroll", ("i",)),)):
        trace.save(tmp_path / "trace.json")
        assert Trace.load(tmp_path / "trace.json") == trace
