"""npu-run on an NPU: counters, timelines, dumps, drivers and damaged artifacts."""

import itertools
import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from npu_programs import HOSTILE_NAME, INPUT, PRODUCT, TWO_LAYERS

from harness import ROOT, Npuc, assert_refused, describe
from integer_graphs import Graph

CLANG = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22")) / "bin/clang"


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    return Npuc(tmp_path_factory.mktemp("artifact")).compile(TWO_LAYERS)


def build_driver(folder, source):
    library = folder / "a driver.so"
    subprocess.run(
        [CLANG, "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", library], check=True
    )
    return library


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"), ROOT / "test/execution/faulty_driver.c")


def counters(npuc, artifact, *flags, **options):
    text = npuc.succeed("npu-run", artifact, "--random-inputs", "--json", *flags, **options)
    return json.loads(text)["npu"]


def run_with_fault(npuc, artifact, driver, fault, *flags):
    flags = ["--random-inputs", "--driver", driver, "--output-dir", "out", *flags]
    return npuc.call("npu-run", artifact, *flags, env=os.environ | {"DRIVER_FAULT": fault})


def test_random_timing_changes_cycles_and_no_output(npuc, artifact):
    seeds = [[], ["--timing-seed", 0], ["--timing-seed", 1], ["--bench", 2]]
    for flags in seeds:
        first, second = npuc.run(artifact, [INPUT], *flags)
        np.testing.assert_array_equal(first, PRODUCT)
        np.testing.assert_array_equal(second, 16 * PRODUCT)
    plain, zero, one, repeated = (counters(npuc, artifact, *flags)["cycles"] for flags in seeds)
    assert len({plain, zero, one}) == 3
    assert repeated == plain
    assert "random timing" in npuc.succeed("npu-run", artifact, "--random-inputs", *seeds[1])


def test_the_counters_add_up(npuc, artifact):
    npu = counters(npuc, artifact)
    first, second = npu["layers"]
    assert [first["nodes"], second["nodes"]] == [HOSTILE_NAME, "again"]
    assert (npu["macs"], npu["host_macs"], npu["host_bytes"]) == (17 * 2048, 0, 0)
    assert (npu["load_bytes"], npu["store_bytes"]) == (128 + 256, 2 * 512)
    assert npu["engines"]["matrix"]["busy"] == (16 + 8) + (16 + 128)
    # The second product runs while the first is stored, and still counts as its own layer's.
    assert second["engines"]["matrix"]["busy"] == 16 + 128
    assert first["peak_sram_bytes"]["weight"] == 256
    for key in ["cycles", "macs", "dram_bytes"]:
        assert npu[key] == first[key] + second[key]
    for part in [npu, first, second]:
        assert part["mac_utilization"] == part["macs"] / (256 * part["cycles"])
        for engine in part["engines"].values():
            assert engine["stalled"] == sum(engine["stalls"].values())
            assert engine["busy"] + engine["stalled"] + engine["idle"] == part["cycles"]
    text = npuc.succeed("npu-run", artifact, "--random-inputs", "--profile")
    assert f"npu: {npu['cycles']} modelled cycles" in text
    assert any(f" {second['cycles']} " in line and "again" in line for line in text.splitlines())


def test_the_timeline_agrees_with_the_counters(npuc, artifact):
    npu = counters(npuc, artifact, "--trace", "trace.json")
    events = json.loads((npuc.folder / "trace.json").read_text())["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = {name: [] for name in names.values()}
    for event in events:
        if event["ph"] == "X":
            tracks[names[event["pid"], event["tid"]]].append(event)
    for track in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(track))
    for name, engine in npu["engines"].items():
        assert sum(event["dur"] for event in tracks[name]) == engine["busy"]
        assert sum(event["dur"] for event in tracks[f"{name} stalls"]) == engine["stalled"]
    assert [event["name"] for event in tracks["layers"]] == [HOSTILE_NAME, "again"]
    assert {"token from matrix", "DRAM latency"} <= {e["name"] for e in tracks["store stalls"]}


@pytest.mark.parametrize("target", ["npu", "vta"])
def test_dumped_streams_replay(npuc, target):
    graph = Graph(shifts_only=True)
    x = graph.input(1, 16, 4, 4)
    y = graph.conv(graph.conv(graph.conv(x, 16), 16), 32, (3, 3))
    on_host = [line for line in graph.lines if "conv_integer" in line][1].split('"')[-2]
    artifact = npuc.compile(graph.text(y), "--target", target, "--place", f"{on_host}=host")
    (result,) = npuc.run(artifact, [x.value], "--dump-streams", "a/b")
    np.testing.assert_array_equal(result, y.value)
    cycles = 0
    for stem in [npuc.folder / "a/b/stream_0", npuc.folder / "a/b/stream_1"]:
        flags = ["--dram", f"{stem}.before", "-o", "after", "--json"]
        cycles += json.loads(npuc.succeed("npu-sim", "run", f"{stem}.bin", *flags))["cycles"]
        stream, code, before, after = (
            stem.with_suffix(ending).read_bytes()
            for ending in [".bin", ".code", ".before", ".after"]
        )
        assert (npuc.folder / "after").read_bytes() == after != before
        assert code
        assert code in stream
    npu = counters(npuc, artifact)
    assert npu["cycles"] == cycles
    assert (npu["macs"], npu["host_macs"]) == (16 * 256 + 4 * 9 * 512, 16 * 256)
    assert npu["host_bytes"] > 0


def test_the_example_driver_gets_weights_once(npuc, artifact):
    driver = build_driver(npuc.folder, ROOT / "examples/driver/logging_driver.c")
    flags = ["--driver", driver.name, "--bench", 2, "--trace", "t.json", "--output-dir", "."]
    result = npuc.call("npu-run", artifact, *npuc.input_flags([INPUT]), *flags)
    assert result.returncode == 0, describe(result)
    np.testing.assert_array_equal(np.load(npuc.folder / "output_0.npy"), PRODUCT)
    assert result.stderr.count("copy_in 256 bytes") == 1
    assert result.stderr.count("copy_in 128 bytes") == result.stderr.count("submit") > 2
    assert [line.split()[0] for line in result.stderr.splitlines()[-2:]] == ["free", "close"]


@pytest.mark.parametrize(
    ("fault", "message", "calls"),
    [
        ("version", "has version 2, and this runtime takes version 1", []),
        ("no table", "returned NULL", []),
        ("incomplete", "lacks 'submit'", []),
        ("open", "the driver 'faulty' cannot open a device: on purpose", []),
        ("allocate", "bytes: on purpose", ["closed"]),
        ("alignment", "must be a multiple of 4096", ["freed", "closed"]),
        ("copy_in", "cannot copy to the device: on purpose", ["freed", "closed"]),
        ("copy_out", "cannot copy from the device: on purpose", ["freed", "closed"]),
        ("counters", "cannot read its counters: on purpose", ["freed", "closed"]),
        # The device may still be using its memory.
        ("submit", "stream 0: the driver 'faulty' cannot start it: on purpose", ["closed"]),
        ("wait", "cannot finish it: on purpose", ["closed"]),
        ("hang", "timed out: the driver 'faulty' did not finish it within 25 ms", ["closed"]),
    ],
)
def test_a_faulty_driver_is_named(npuc, artifact, faulty, fault, message, calls):
    result = run_with_fault(npuc, artifact, faulty, fault, "--driver-timeout", 25)
    assert assert_refused(result, message).splitlines()[:-1] == calls
    assert not (npuc.folder / "out").exists()


def test_a_driver_need_not_count(npuc, artifact, faulty):
    result = run_with_fault(npuc, artifact, faulty, "uncounted", "--profile", "--trace", "t.json")
    assert result.returncode == 0, describe(result)
    assert "npu: 0 cycles" in result.stdout
    assert "modelled" not in result.stdout
    assert "nan" not in result.stdout


def test_files_that_are_no_drivers(npuc, artifact, faulty):
    (npuc.folder / "cut.so").write_bytes(faulty.read_bytes()[:3000])
    (npuc.folder / "text.so").write_text("a driver")
    for path, message in [
        ("missing.so", "No such file"),
        ("cut.so", "truncated"),
        ("text.so", "no shared library"),
        (artifact, "does not export the function npuc_driver_entry"),
    ]:
        npuc.run_refuses(artifact, [INPUT], str(path), message, flags=["--driver", path])


def test_a_model_without_a_stream(npuc):
    digits = ROOT / "examples/digits/digits.onnx"
    npu = counters(npuc, npuc.compile(digits, "--target", "npu"))
    assert (npu["cycles"], npu["macs"], npu["mac_utilization"], npu["layers"]) == (0, 0, 0, [])
    assert npu["host_macs"] == 64 * 9 * 16 * (1 + 16 + 16) + 2560
    flags = ["--random-inputs", "--timing-seed", 1]
    npuc.run_refuses(npuc.compile(digits), [], "--timing-seed needs an NPU", flags=flags)


def test_damaged_artifacts_are_refused(npuc, artifact):
    whole, damaged = artifact.read_bytes(), npuc.folder / "damaged.so"
    first, second = struct.pack("<4Q", 1, 0, 0, 512), struct.pack("<4Q", 1, 1, 0, 512)
    for old, new, message in [
        (b"NPUCSTRM", b"NPUCSTRX", "a command stream:"),
        (b'"latency_cycles":100', b'"latency_cycles":101', "for another machine"),
        (b'"kind":"npu"', b'"kind":"gpu"', "describes no NPU"),
        (second, struct.pack("<4Q", 1, 1, 0, 511), "argument has the wrong size"),
        (first, struct.pack("<4Q", 3, 0, 0, 512), "writes an input or a weight"),
    ]:
        assert whole.count(old) == 1
        damaged.write_bytes(whole.replace(old, new))
        npuc.run_refuses(damaged, [INPUT], "is damaged", message)


def test_damage_anywhere_in_a_stream_is_refused(npuc, artifact):
    npuc.run(artifact, [INPUT], "--dump-streams", ".")
    whole, stream = artifact.read_bytes(), (npuc.folder / "stream_0.bin").read_bytes()
    for offset in range(0, len(stream), 29):
        damaged = bytearray(whole)
        damaged[whole.index(stream) + offset] ^= 0x41
        (npuc.folder / "damaged.so").write_bytes(damaged)
        npuc.run_refuses("damaged.so", [], "is damaged", flags=["--random-inputs"])
