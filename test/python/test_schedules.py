"""Primitives by name, traces, plugins, and a program for the NPU."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import npuc
from harness import ROOT, assert_close, random_array
from npuc import Step, Trace, te
from onnx_models import single_op

A, B, K = te.placeholder((10, 12)), te.placeholder((12, 20)), te.reduce_axis(12)
PACKED = te.compute((12, 20), lambda k, j: B[k, j], "packed")
C = te.compute((10, 20), lambda i, j: te.sum(A[i, K] * PACKED[K, j], K), "C")
MATMUL = te.function([A, B], C)


def check_matmul(module):
    a, b = random_array(10, 12), random_array(12, 20, seed=1)
    assert_close(module.compile()(a, b), a @ b)


def test_a_trace_is_read_saved_and_replayed(tmp_path):
    s = npuc.Module(MATMUL).schedule()
    i, j, k = s.loops(C)
    io, jo, ii, ji = s.tile(i, j, [2, 8], names=["io", "jo", "ii", "ji"])
    assert s.reorder([k, ii, ji]) is None
    s.vectorize(ji)
    s.reverse_compute_at(s.cache_write(C, "local"), jo)
    s.transform_layout(s.stage("packed"), map="(k, j) -> (j floordiv 8, k, j mod 8)")
    before = str(s.module), s.trace
    with pytest.raises(npuc.ScheduleError, match=r"schedule\.parallel: "):
        s.parallel(k)
    with pytest.raises(AttributeError, match="no primitive 'splat'"):
        s.splat(io, 2)
    with pytest.raises(ValueError, match="'numbers' must be from"):
        s.split(io, 2**64 + 2)
    assert (str(s.module), s.trace) == before
    assert (s.loop_extent(jo), s.loop_kind(ji)) == (3, "vectorized")
    assert s.trace[2] == Step("tile", (i, j), {"numbers": (2, 8)}, ("io", "jo", "ii", "ji"))
    check_matmul(s.module)

    s.trace.save(tmp_path / "trace.json")
    loaded, again = Trace.load(tmp_path / "trace.json"), npuc.Module(MATMUL).schedule()
    again.replay(loaded)
    assert loaded == s.trace == again.trace
    scripted = npuc.Module(npuc.Mlir(MATMUL.text + s.script)).schedule()
    assert str(again.module) == str(scripted.module) == str(s.module)
    with pytest.raises(npuc.ScheduleError, match=r"step \d+: "):
        again.replay([Step("unroll", ("none",))])


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"version": 2}', '{"version": 1, "steps": [1]}'])
def test_what_is_no_trace(tmp_path, text):
    (tmp_path / "t").write_text(text)
    with pytest.raises(npuc.Error, match="is not a trace"):
        Trace.load(tmp_path / "t")


def test_a_kernel_of_an_onnx_model_in_memory():
    module = npuc.Module(single_op("Relu", [16]))
    s = module.schedule(module.kernels[0])
    (i,) = s.loops(s.stages[0])
    s.vectorize(i)
    x = random_array(16)
    assert "vectorized" in module.emit("loop")
    assert np.array_equal(module.compile()(x), np.maximum(x, 0))


def test_a_plugins_primitive(tmp_path):
    mlir = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22")) / "include"
    sources = (ROOT / "examples/plugin").glob("*.c")
    command = ["clang-22", "-shared", "-fPIC", f"-I{ROOT}/include", f"-I{mlir}", *sources]
    subprocess.run([*command, "-o", tmp_path / "acme.so"], check=True)
    s = npuc.Module(MATMUL, plugins=[tmp_path / "acme.so"]).schedule()
    assert "acme_lanes" in dir(s)
    assert not hasattr(npuc.Module(MATMUL).schedule(), "acme_lanes")
    _, j, k = s.loops(C)
    s.reorder(k, j)
    _, lanes = s.acme_lanes(j, width=5)
    assert (s.loop_extent(lanes), s.trace[-1].attributes) == (5, {"width": 5})
    check_matmul(s.module)


def test_a_program_for_the_npu(tmp_path):
    stream = npuc.Stream()
    dram_a, dram_b = stream.input("A", (16, 64), "int8"), stream.input('B"', (64, 64), np.int8)
    dram_c = stream.output("C", (16, 64), "int32")
    a = stream.alloc("a", (16, 64), "int8", "activation")
    b = stream.alloc("b", (64, 64), "int8", "weight")
    c = stream.alloc("c", (16, 64), "int32", "accumulator")
    with pytest.raises(ValueError, match="declared before"):
        stream.input("late", (1,), "int8")
    s = npuc.Module(stream.function(), target="npu").schedule()
    s.npu_copy(direction="dram_to_sram", source=dram_a, destination=a, bytes=1024)
    s.npu_copy(direction="dram_to_sram", source=dram_b, destination=b, bytes=4096)
    with pytest.raises(npuc.ScheduleError, match="multiples of the machine's"):
        s.npu_matmul(a=a, b=b, c=c, m=16, n=60, k=64)
    s.npu_matmul(a=a, b=b, c=c, m=16, n=64, k=64)
    s.npu_copy(direction="sram_to_dram", source=c, destination=dram_c, bytes=4096)
    assert [step.kind for step in s.trace] == ["npu_copy", "npu_copy", "npu_matmul", "npu_copy"]
    assert s.trace[2].attributes == {"a": 3, "b": 4, "c": 5, "m": 16, "n": 64, "k": 64}

    s.trace.save(tmp_path / "trace.json")
    again = npuc.Module(stream.function(), target="npu").schedule()
    again.replay(Trace.load(tmp_path / "trace.json"))
    x, w = np.split(np.random.default_rng(0).integers(-128, 128, (80, 64), np.int8), [16])
    result = again.module.compile().run({"A": x, 'B"': w})
    assert np.array_equal(result["C"], x.astype(np.int32) @ w)
    counters = result.counters
    assert (counters.load_bytes, counters.store_bytes) == (1024 + 4096, 4096)
    assert result.layers[0].counters.cycles == counters.cycles
    for engine in counters.engines.values():
        parts = vars(engine) | {"token_from": sum(engine.token_from.values())}
        assert sum(parts.values()) == counters.cycles
    slowed = again.module.compile(timing_seed=1).run([x, w])
    assert np.array_equal(slowed[0], result[0]) and slowed.counters.cycles > counters.cycles


def test_a_trace_with_points_is_a_template():
    s = npuc.Module(MATMUL).schedule()
    i, j, _ = s.loops(C)
    rows = s.sample("rows", [5, 2])
    *_, ii, _ = s.tile(i, j, rows, 4)
    assert s.loop_extent(ii) == 5
    assert '%rows = schedule.sample "rows" [5, 2]' in s.script
    assert f"schedule.tile %{i}, %{j} [%rows, 4]\n" in s.script
    with pytest.raises(npuc.ScheduleError, match="already a point 'rows'"):
        s.sample("rows", [1])
    with pytest.raises(npuc.ScheduleError, match="must be its first value"):
        s.apply(Step("split", (ii,), {"numbers": (2,), "npuc.points": "rows"}))
    other = npuc.Module(MATMUL).schedule()
    other.replay(s.trace)
    assert other.script == s.script
    with pytest.raises(npuc.ScheduleError, match="no earlier step gave the point 'rows'"):
        (fresh := npuc.Module(MATMUL).schedule()).split(fresh.loops(C)[0], rows)
    check_matmul(npuc.Module((str(MATMUL) + s.script).encode()))
