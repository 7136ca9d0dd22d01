"""What earlier releases stored still gives its answers, and what later ones store is refused.

A failure here means a broken promise (docs/formats.md): mend the reader, never the sample.
"""

import json
import platform
import re
import struct

import numpy as np
import pytest
from embedded import build_sample, run_sample, runtime_flags
from gpu_harness import run_on_standin

from harness import ROOT, assert_close, assert_refused, random_array

SAMPLES = ROOT / "test/compatibility"
FIRST = SAMPLES / "v1"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the samples are for x86-64")


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in SAMPLES.glob(f"v*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("sample", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def arrays(sample, role):
    with np.load(sample.with_name(f"{sample.name.split('.')[0]}.{role}.npz")) as archive:
        return dict(archive)


def assert_answers(sample, outputs):
    for output, expected in zip(outputs, arrays(sample, "outputs").values(), strict=True):
        if expected.dtype == np.int8:
            # ONNX Runtime rounds a tie to even, and the integer program rounds it up.
            assert output.shape == expected.shape
            assert set((output.astype(int) - expected).flat) <= {0, 1}
        else:
            assert_close(output, expected)


@each("*.so")
def test_an_artifact_gives_its_answers(npuc, sample):
    inputs = arrays(sample, "inputs")
    is_cuda = "cuda" in sample.name
    outputs = run_on_standin(npuc, sample, inputs) if is_cuda else npuc.run(sample, inputs)
    assert_answers(sample, outputs)


@each("*.a")
def test_a_library_and_its_header_build_with_this_runtime(npuc, sample):
    program = build_sample(npuc, sample, flags=runtime_flags())
    inputs, like = (arrays(sample, role).values() for role in ("inputs", "outputs"))
    assert_answers(sample, run_sample(npuc, program, inputs, like))


@each("float.cpu.so")
def test_an_artifact_still_checks_its_indices(npuc, sample):
    npuc.run_refuses(sample, arrays(sample, "inputs") | {"index": np.int64([0, 7, 0])}, "but is 7")


@each("float.*.mlir", "int8.*.mlir")
def test_ir_gives_its_answers_as_text_and_as_bytecode(npuc, sample):
    bytecode = sample.with_suffix(".mlirbc")
    assert npuc.succeed("npu-opt", bytecode) == npuc.succeed("npu-opt", sample)
    assert_answers(sample, npuc.evaluate(bytecode, arrays(sample, "inputs")))


@each("*.stream", "*.stream.txt")
def test_a_stream_leaves_its_image(npuc, sample):
    stem = sample.with_name(sample.name.split(".")[0])
    npuc.succeed("npu-sim", "verify", sample)
    npuc.succeed("npu-sim", "run", sample, "--dram", stem.with_suffix(".before"), "-o", "after")
    assert (npuc.folder / "after").read_bytes() == stem.with_suffix(".after").read_bytes()


def is_within(old, new):
    if not isinstance(old, dict):
        return old == new
    return all(key == "version" or is_within(value, new[key]) for key, value in old.items())


@each("*.json")
def test_a_description_keeps_its_values(npuc, sample):
    printed = npuc.succeed("npu-compile", "--target", sample, "--print-target")
    assert is_within(json.loads(sample.read_text()), json.loads(printed))


@each("tuning.jsonl")
def test_a_winner_is_still_applied(npuc, sample):
    a, b = random_array(64, 64), random_array(64, 64, seed=1)
    flags = ["--target=x86-64-v2", "--tuning", sample, "--report=report.json"]
    assert_close(npuc.evaluate(sample.with_name("template.mlir"), [a, b], *flags)[0], a @ b)
    (applied,) = json.loads((npuc.folder / "report.json").read_text())["tuning"]
    assert applied["speedup"] > 1


def target_key(npuc, *flags):
    records = re.sub(r"x86-64-v2-\w+", "other", (FIRST / "tuning.jsonl").read_text())
    (npuc.folder / "other.jsonl").write_text(records)
    flags = [*flags, "--tuning=other.jsonl", "--print-target"]
    warning = npuc.call("npu-compile", FIRST / "template.mlir", *flags).stderr
    return re.search(r"no record for the target (\S+);", warning)[1]


@each("target_keys.txt")
def test_built_in_targets_keep_their_tuning_keys(npuc, sample):
    keys = dict(line.split() for line in sample.read_text().splitlines())
    assert {name: target_key(npuc, "--target", name) for name in keys} == keys


def test_a_tuning_key_follows_the_machine_and_not_the_advice(npuc):
    key = target_key(npuc, "--target=npu")
    assert target_key(npuc, "--target=npu", "--set=host=aarch64", "--set=layouts=[]") == key
    assert target_key(npuc, "--target=npu", "--set=dram.latency_cycles=7") != key


def replace_once(contents, old, new):
    assert contents.count(old) == 1
    return contents.replace(old, new)


def after_magic(magic):
    return lambda data: replace_once(
        data, magic + struct.pack("<Q", 1), magic + struct.pack("<Q", 7)
    )


def later_ir(data):
    """With an op that this release cannot parse."""
    return replace_once(data, b"npuc-ir-1", b"npuc-ir-7").replace(b"relu", b"zelu")


def later_description(data):
    return data.replace(b'"version": 1,', b'"version": 7, "novelty": 1,', 1)


COMPILE = ["npu-compile", FIRST / "template.mlir", "-o", "out"]


@pytest.mark.parametrize(
    ("name", "change", "command"),
    [
        ("float.cpu.so", after_magic(b"NPUC-ART"), ["npu-run"]),
        ("npu.stream", after_magic(b"NPUCSTRM"), ["npu-sim", "run"]),
        ("npu.stream.txt", lambda b: b.replace(b"version 1", b"version 7"), ["npu-sim", "run"]),
        ("npu.json", later_description, [*COMPILE, "--target"]),
        ("tuning.jsonl", lambda b: b.replace(b'ion":1', b'ion":7'), [*COMPILE, "--tuning"]),
        ("float.graph.mlir", later_ir, ["npu-compile", "-o", "out"]),
        ("float.graph.mlirbc", later_ir, ["npu-compile", "-o", "out"]),
        ("float.graph.mlir", later_ir, ["npu-opt"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_later_version_is_refused(npuc, name, change, command):
    (npuc.folder / name).write_bytes(change((FIRST / name).read_bytes()))
    assert_refused(npuc.call(*command, name), name, "version 7", "up to version 1", "use a newer")


def test_a_name_is_not_taken_for_the_version_of_ir(npuc):
    text = (FIRST / "template.mlir").read_text()
    text = text.replace('= "a"', r'= "npuc.format = \"npuc-ir-7\""').replace('"b"', '"npuc-ir-8"')
    marked = npuc.emit(text, "graph")
    assert 'npuc.format = "npuc-ir-1"' in marked
    npuc.succeed("npu-opt", "--emit-bytecode", "-o", "marked.mlirbc", input=marked)
    npuc.succeed("npu-opt", "marked.mlirbc")
