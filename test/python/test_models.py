"""Compiling, calling, saving and specialising."""

import array
import copy
import gc
import json
import os
import pickle
import platform
import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import npuc
from harness import ROOT, assert_close, random_array
from npuc import _native, _tensors, te
from onnx_models import make_model, node, single_op

W, X, B = random_array(3, 4), random_array(2, 3, seed=1), random_array(4, seed=2)


def affine(rows=2, weights=W):
    nodes = [node("MatMul", "x w", "p"), node("Add", "p self", "y")]
    return make_model(nodes, {"x": [rows, 3], "self": [4]}, ["y", "p"], {"w": weights})


@pytest.fixture(scope="module")
def model():
    return npuc.compile(affine(), threads=2)


class Foreign:
    """A tensor that offers DLPack and nothing else."""

    def __init__(self, values, device=1):
        self.values, self.kind = values, device

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class Unversioned(Foreign):
    def __dlpack__(self):
        return self.values.__dlpack__()


def test_inputs_by_position_and_by_name(model):
    for y, p in model(X, B), model(B, x=X), model(x=X, self=B), model.run({"self": B, "x": X}):
        assert_close(p, X @ W)
        assert_close(y, X @ W + B)
    result = model.run([X, array.array("f", B)])
    assert result["p"] is result[1] and result.counters is None
    assert_close(result["y"], X @ W + B)


def test_a_result_by_name(model):
    y, p = result = model.run([X, B])
    assert "p" in result and "x" not in result
    for named in dict(result), dict(result.items()):
        assert list(named) == ["y", "p"] and named["y"] is y and named["p"] is p
    assert result.values()[1] is p
    with pytest.raises(TypeError, match="must be a string, not ndarray"):
        _ = y in result


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Foreign, Unversioned])
def test_tensors_are_not_copied(model, wrap):
    y = np.zeros((2, 4), np.float32)
    result = model.run([wrap(X), wrap(B)], out={"y": wrap(y)})
    assert_close(y, X @ W + B)
    assert np.shares_memory(result["y"], y)
    assert np.shares_memory(_tensors.as_array(wrap(X), "x"), X)


def test_a_dlpack_tensor_lives_as_long_as_its_result(model):
    y = np.zeros((2, 4), np.float32)
    result, alive = model.run([X, B], out={"y": Foreign(y)}), weakref.ref(y)
    del y
    assert alive() is not None
    del result
    gc.collect()
    assert alive() is None


def test_pytorch(model):
    torch = pytest.importorskip("torch")
    x, b, y = torch.tensor(X), torch.tensor(B), torch.zeros(2, 4)
    model.run([x, b], out={"y": y})
    assert_close(y.numpy(), X @ W + B)
    with pytest.raises(npuc.InputError, match="detach"):
        model(x.clone().requires_grad_(), b)
    with pytest.raises(npuc.InputError, match="contiguous"):
        model(torch.zeros(3, 2).T, b)
    with pytest.raises(npuc.InputError, match="meta"):
        model(x.to("meta"), b)
    halves = np.zeros(4, ml_dtypes.bfloat16)
    negate = npuc.compile(single_op("Neg", halves))
    assert negate(b.bfloat16()).astype(np.float32).tolist() == (-b).bfloat16().tolist()


def read_only(values):
    values.flags.writeable = False
    return values


SHARED = np.zeros((2, 4), np.float32)
MISALIGNED = np.frombuffer(bytes(25), np.float32, offset=1).reshape(2, 3)


@pytest.mark.parametrize(
    ("inputs", "out", "message"),
    [
        ([X.astype(float), B], (), "the input 'x' must be float32[2,3], but is float64[2,3]"),
        ([X.reshape(3, 2), B], (), "but is float32[3,2]"),
        ([X.astype(">f4"), B], (), "but is byte-swapped float32"),
        ([np.asfortranarray(X), B], (), "not dense in row-major order"),
        ([Foreign(np.asfortranarray(X)), B], (), "not dense in row-major order"),
        ([MISALIGNED, B], (), "not aligned"),
        ([Foreign(X, device=2), B], (), "copy it to the CPU"),
        ([np.ma.masked_less(X, 0), B], (), "whose mask would be lost"),
        ([X.tolist(), B], (), "is a list"),
        ([X], (), "['self'] are missing"),
        ([X, B, B], (), "3 inputs are given"),
        ({"z": X}, (), "no input is called 'z'"),
        ([X, B], [SHARED], "out has 1 tensors"),
        ([X, B], {"z": SHARED}, "no output is called 'z'"),
        ([X, B], {"y": X}, "the output 'y' must be float32[2,4]"),
        ([X, B], {"y": read_only(SHARED.copy())}, "read-only"),
        ([X, B], {"y": Foreign(read_only(SHARED.copy()))}, "read-only"),
        ([X, B], [SHARED, SHARED], "overlap"),
    ],
)
def test_refused_calls(model, inputs, out, message):
    with pytest.raises(npuc.Error, match=re.escape(message)):
        model.run(inputs, out=out)
    assert not SHARED.any()


def test_concurrent_calls(model):
    def call(seed):
        x = random_array(2, 3, seed=seed)
        for _ in range(50):
            assert_close(model(x, B)[1], x @ W)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(8)))


def test_a_saved_model_runs_without_llvm_and_after_a_fork(model, tmp_path):
    model.save(tmp_path / "m.so")
    loaded = npuc.load(tmp_path / "m.so")
    loaded.save(tmp_path / "m.so")
    assert_close(loaded(X, B)[1], X @ W)
    assert [path.name for path in tmp_path.iterdir()] == ["m.so"]
    script = """if True:
        import os, numpy, npuc
        model, inputs = npuc.load("m.so", threads=2), [numpy.ones((2, 3), "f"), numpy.ones(4, "f")]
        first = model(*inputs)[0]
        assert "libLLVM" not in open("/proc/self/maps").read()
        if not os.fork():
            os._exit(not numpy.array_equal(model(*inputs)[0], first))
        assert os.wait()[1] == 0
    """
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", script]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)


def test_errors_and_warnings(tmp_path):
    with pytest.raises(npuc.CompileError, match=r"missing\.onnx"):
        npuc.compile(tmp_path / "missing.onnx")
    with pytest.raises(npuc.CompileError, match="empty"):
        npuc.compile(b"")
    with pytest.raises(npuc.CompileError, match="unknown target 'z80'"):
        npuc.compile(affine(), target="z80")
    with pytest.raises(TypeError, match="no option 'dim'"):
        npuc.compile(affine(), dim={})
    with pytest.raises(ValueError, match="threads must be"):
        npuc.compile(affine(), threads=-1)
    with pytest.raises(npuc.RunError, match=r"README\.md"):
        npuc.load(ROOT / "README.md")
    with pytest.warns(npuc.CompileWarning, match="nothing runs on the NPU") as caught:
        npuc.emit(affine(), "te", target="npu")
    assert caught[0].filename == __file__
    assert npuc.describe_target(target="npu", settings={"matrix.size": 16})["matrix"]["size"] == 16


def test_a_failed_run_leaves_the_model_usable():
    gather = npuc.compile(single_op("Gather", B, np.int64(0)))
    with pytest.raises(npuc.RunError, match="but is 7"):
        gather(B, np.int64(7))
    assert gather(B, np.int64(-1)) == B[3]


def test_constants_defaults_and_further_outputs():
    nodes = [node("Reshape", "x shape", "r"), node("Mul", "r k", "y")]
    inputs = {"x": [2, 3], "shape": np.zeros(1, np.int64), "k": [1]}
    source = make_model(nodes, inputs, constants={"k": np.float32([2])})
    compiled = npuc.compile(source, constants={"shape": np.array([-1], ">i8")}, outputs=["r"])
    y, r = compiled(X)
    assert np.array_equal(r, X.ravel()) and np.array_equal(y, 2 * r)
    assert np.array_equal(compiled(X, k=np.float32([3]))[0], 3 * r)


def test_several_specializations_in_one_artifact():
    compiled = npuc.compile(affine("n"), dims={"n": [1, 2]})
    assert len(compiled.entries) == 2
    for x in X, X[:1]:
        assert_close(compiled(x, B)[1], x @ W)
    with pytest.raises(npuc.InputError, match=r"(?s)fit no entry.*\[1,3\].*\[2,3\]"):
        compiled(W.T, B)


def test_an_output_whose_size_depends_on_the_data():
    nonzero = npuc.compile(single_op("NonZero", [2, 3]))
    (info,) = nonzero.entries["main"].outputs
    assert (info.shape, info.bounded_dimensions) == ((2, 6), (1,))
    out = np.empty(info.shape, info.dtype)
    for x in np.maximum(X, 0), X, np.zeros_like(X):
        assert_close(nonzero(x), np.array(x.nonzero()))
        assert_close(nonzero.run([x], out=[out])[0], np.array(x.nonzero()))


def test_open_dimensions(tmp_path):
    compiled = npuc.compile(single_op("Add", ["n", 3], ["n", None]), max_specializations=2)
    assert_close(compiled(X, X), X + X)
    first = compiled.specialize(X, X)
    column = X[:, :1].copy()
    assert_close(compiled(X, column), X + column)
    second = compiled.specialize(X, column)
    assert compiled.specialize(X, X) is first
    assert compiled(X[:0], Foreign(X[:0])).shape == (0, 3)
    assert compiled.specialize(X, X) is first
    assert compiled.specialize(X, column) is not second
    with pytest.raises(npuc.InputError, match=re.escape("[n,?], where n is 2, but has [1,3]")):
        compiled(X, X[:1])
    with pytest.raises(npuc.Error, match="are open"):
        compiled.save(tmp_path / "m.so")


def test_the_cache_on_disk_follows_external_data_and_options(tmp_path):
    path, cache = tmp_path / "m.onnx", tmp_path / "cache"

    def write(weights):
        (tmp_path / "w").unlink(missing_ok=True)
        external = {"save_as_external_data": True, "location": "w", "size_threshold": 0}
        onnx.save(affine("n", weights), path, **external)

    def call(**options):
        product = npuc.compile(path, cache_dir=cache, **options)(X, B)[1]
        return product, {file: file.stat().st_ino for file in cache.iterdir()}

    write(W)
    product, files = call()
    assert_close(product, X @ W)
    assert len(files) == 1 and call()[1] == files
    next(iter(files)).unlink()
    next(iter(files)).write_bytes(b"damaged")
    assert_close(call()[0], X @ W)

    stale, skeleton = npuc.compile(path), path.read_bytes()
    write(2 * W)
    assert path.read_bytes() == skeleton
    assert_close(call()[0], X @ W * 2)
    assert len(call(settings={"cache.l2_bytes": 1 << 17})[1]) == 3
    with pytest.raises(npuc.CompileError, match="has changed"):
        stale(X, B)
    with pytest.raises(npuc.CompileError, match="in memory has no folder"):
        npuc.compile(skeleton, dims={"n": 2})
    cache.chmod(0o777)
    with pytest.raises(npuc.Error, match="other users can write"):
        call()


def test_an_open_model_goes_by_its_files_contents(tmp_path):
    path, cache = tmp_path / "m.onnx", tmp_path / "cache"
    onnx.save(affine("n", W), path)
    compiled = npuc.compile(path, cache_dir=cache)
    onnx.save(affine("n", 2 * W), tmp_path / "other.onnx")
    (tmp_path / "other.onnx").replace(path)
    with pytest.raises(npuc.CompileError, match="has changed"):
        compiled(X, B)
    onnx.save(affine("n", W), path)
    assert_close(compiled(X, B)[1], X @ W)
    # That artifact is not filed under the contents that were refused.
    onnx.save(affine("n", 2 * W), path)
    assert_close(npuc.compile(path, cache_dir=cache)(X, B)[1], X @ W * 2)


def test_symbolic_extents_of_a_formula():
    n = te.dim("n")
    a = te.placeholder(n)
    steps = npuc.compile(te.function([a], te.compute(n - 1, lambda i: a[i + 1] - a[i])))
    assert np.array_equal(steps(B), np.diff(B))
    assert np.array_equal(steps(input_0=B[:2]), np.diff(B[:2]))


def test_a_missing_library_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("NPUC_LIBRARY_DIR", str(tmp_path))
    with pytest.raises(npuc.Error, match="set NPUC_LIBRARY_DIR"):
        _native.Library("libnpuc.so.0", {})


def test_a_negation_that_is_put_off_is_refused(model):
    class Negated(Foreign):
        def is_neg(self):
            return True

        def resolve_neg(self):
            return -self.values

    with pytest.raises(npuc.InputError, match="resolve_neg"):
        model(Negated(X), B)


def test_a_model_for_another_machine_is_saved_with_its_report(tmp_path):
    target, machine = ("x86-64-v3", 62) if platform.machine() == "aarch64" else ("aarch64", 183)
    compiled = npuc.compile(affine(), target=target, report=tmp_path / "report.json")
    compiled.save(tmp_path / "m.so")
    assert (tmp_path / "m.so").read_bytes()[18] == machine
    assert json.loads((tmp_path / "report.json").read_text())
    with pytest.raises(npuc.RunError, match="can be saved, but not loaded here: the file is for"):
        compiled(X, B)


def test_likely_mistakes_are_explained(model):
    for inputs in [X, B], {"x": X, "self": B}:
        with pytest.raises(npuc.InputError, match=re.escape("run()")):
            model(inputs)
    assert copy.deepcopy(model) is model
    with pytest.raises(TypeError, match="save"):
        pickle.dumps(model)
    with pytest.raises(npuc.InputError, match=re.escape("[n,3], but has [3]")):
        npuc.compile(affine("n"))(X[0], B)
    with pytest.raises(npuc.CompileError, match="nope"):
        npuc.compile(affine("n"), target="nope")
    with pytest.raises(npuc.CompileError, match=re.escape("'N'; there are ['n']")):
        npuc.compile(affine("n"), dims={"N": 1})


def test_an_extent_that_no_input_has():
    x = te.placeholder(te.dim("n"))
    y = te.compute(te.dim("m"), lambda i: x.read(i, otherwise=0))
    assert npuc.compile(te.function([x], y), dims={"m": 5})(B).tolist() == [*B, 0]


def test_open_modules_of_linalg():
    named = (ROOT / "examples/frontend/dense.mlir").read_text()
    unnamed = named.replace(', npuc.dims = ["rows"]', "")
    for text in named, unnamed.replace("tensor.empty", "bufferization.alloc_tensor"):
        compiled = npuc.compile(npuc.Mlir(text))
        assert compiled(np.eye(3, dtype=np.float32)).tolist() == [[1, 0], [2, 0.5], [0, 4]]


def test_a_gather_of_tosa_is_named_in_its_error():
    text = """func.func @main(%a: tensor<2x2x1xi8>, %b: tensor<2x1xi32>) -> tensor<2x1x1xi8> {
      %y = tosa.gather %a, %b : (tensor<2x2x1xi8>, tensor<2x1xi32>) -> tensor<2x1x1xi8>
      return %y : tensor<2x1x1xi8>
    }"""
    compiled, x = npuc.compile(npuc.Mlir(text)), np.int8([[[5], [6]], [[7], [8]]])
    assert compiled(x, np.int32([[1], [0]])).ravel().tolist() == [6, 7]
    with pytest.raises(npuc.RunError, match=r"'tosa\.gather': its index must be from 0 to 1"):
        compiled(x, np.int32([[2], [0]]))


def test_export(tmp_path):
    npuc.export(affine(), tmp_path / "a.c", emit="c", name="dense")
    npuc.export(affine(), tmp_path / "b.a", emit="static", target="aarch64")
    npuc.export(affine(), tmp_path / "c.so")
    assert "int dense_run(" in (tmp_path / "a.h").read_text()
    assert (tmp_path / "b.a").read_bytes().startswith(b"!<arch>\n")
    assert (tmp_path / "b_sample.c").exists()
    assert_close(npuc.load(tmp_path / "c.so")(X, B)[0], X @ W + B)
    with pytest.raises(ValueError, match=r"npuc\.export writes that"):
        npuc.emit(affine(), "c")


def test_source_for_a_gpu():
    assert 'extern "C" __global__' in npuc.emit(affine(), "source", target="cuda")
    with pytest.raises(npuc.CompileError, match="is no GPU"):
        npuc.emit(affine(), "source")
