"""npu-compile --report, and scripts/sweep, which reads it."""

import csv
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from npu_programs import HOSTILE_NAME, TWO_LAYERS

from harness import BIN_DIR, ROOT, assert_refused, describe
from integer_graphs import Graph

DIGITS = ROOT / "examples/digits/digits.onnx"


class Page(HTMLParser):
    """Checks as it reads that every element is closed, in order."""

    def __init__(self, path):
        super().__init__()
        self.open, self.elements, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in {"meta", "br"}:
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return {given[attribute] for _, given in self.elements if attribute in given}


def report_of(npuc, model, *flags):
    artifact = npuc.compile(model, "--report", "report.json", *flags)
    return artifact, json.loads((npuc.folder / "report.json").read_text(encoding="utf-8"))


def test_a_cpu_report_shows_fusion_and_layouts(npuc):
    artifact, report = report_of(npuc, DIGITS, "--target", "x86-64-v3")
    assert artifact.read_bytes() == npuc.compile(DIGITS, "--target", "x86-64-v3").read_bytes()
    (entry,) = report["entries"]
    assert "npu" not in entry
    assert all(kernel["operators"] and kernel["loops"] for kernel in entry["kernels"])
    stem = entry["kernels"][0]
    assert stem["operators"] == ["conv", "add", "relu"]
    assert "BatchNormalization" in stem["nodes"]
    assert stem["outputs"] == [
        {"type": "1x16x8x8xf32", "layout": "(d0, d1, d2, d3) -> (d0, d2, d3, d1)"}
    ]
    memory = entry["memory"]
    assert (memory["input_bytes"], memory["output_bytes"]) == (256, 40)
    assert 0 < memory["arena_bytes"] < memory["arena_bytes_without_reuse"]

    graph = npuc.emit(DIGITS, "graph", "--target", "x86-64-v3", "--report", "early.json")
    assert "graph.batch_norm" in graph
    assert json.loads((npuc.folder / "early.json").read_text(encoding="utf-8")) == report


def test_an_npu_report_has_the_runs_counters_and_the_reasons(npuc):
    graph = Graph()
    y = graph.conv(graph.conv(graph.input(1, 16, 6, 6), 16), 32, (3, 3))
    model = re.sub(r'"conv_integer\d+"', '"pinned"', graph.text(y), count=1)
    flags = ["--target", "npu", "--place", "pinned=host"]
    artifact, report = report_of(npuc, model, *flags)
    (entry,) = report["entries"]
    run = json.loads(npuc.succeed("npu-run", artifact, "--random-inputs", "--json"))
    assert entry["npu"] == run["npu"]
    assert entry["npu"]["host_macs"] == 36 * 256
    (kernel,) = (kernel for kernel in entry["kernels"] if kernel["device"] == "npu")
    assert entry["npu"]["layers"][kernel["layer"]]["macs"] == kernel["macs"] == 16 * 9 * 512
    assert {tile["memory"] for tile in kernel["tiles"]} == {"activation", "weight", "accumulator"}
    (pinned,) = (node for node in report["placement"] if node["nodes"] == "pinned")
    assert (pinned["device"], pinned["reason"]) == ("host", "is placed on the host by --place")

    npuc.compile(model, "--report", "report.html", *flags)
    page = Page(npuc.folder / "report.html")
    assert pinned["reason"] in page.text
    assert f"{entry['npu']['cycles']:,}" in page.text
    assert page.values("href") <= {f"#{name}" for name in page.values("id")}


def test_the_page_stands_alone_and_names_stay_text(npuc):
    model = npuc.folder / "<b>&amp;.mlir"
    model.write_text(TWO_LAYERS, encoding="utf-8")
    npuc.compile(model, "--set", f"name={HOSTILE_NAME}!", "--report", "Report.HTML")
    page = Page(npuc.folder / "Report.HTML")
    tags = [tag for tag, _ in page.elements]
    assert not {"script", "link", "img"} & set(tags)
    assert tags.count("circle") == 2
    assert not page.values("src")
    for words in [model.name, f"{HOSTILE_NAME}!", f"Layer 0: {HOSTILE_NAME}"]:
        assert words in page.text


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("report.txt", "must end in .json or .html"),
        ("missing/report.json", "missing/report.json"),
        ("./out.json", "that is the output itself"),
        ("machine.json", "it is an input of this compile"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_written(npuc, path, message):
    (npuc.folder / "machine.json").write_text('{"extends": "npu"}')
    flags = ["--target", "machine.json", "-o", "out.json", "--report", path]
    assert_refused(npuc.call("npu-compile", DIGITS, *flags), message)
    assert [file.name for file in npuc.folder.iterdir()] == ["machine.json"]


def sweep(npuc, *arguments):
    command = [sys.executable, str(ROOT / "scripts/sweep"), *map(str, arguments)]
    environment = os.environ | {"NPUC_BIN_DIR": str(BIN_DIR)}
    return subprocess.run(
        command, cwd=npuc.folder, env=environment, capture_output=True, text=True, check=False
    )


def test_a_sweep_plots_what_compiles(npuc):
    model = npuc.save(TWO_LAYERS).rename(npuc.folder / "a<b.mlir")
    flags = ["-o", "plot", "--", "--set", "dram.latency_cycles=7"]
    result = sweep(npuc, model, "dram.bytes_per_cycle", "16,0,1", *flags)
    assert_refused(result, "dram.bytes_per_cycle=0: left out")
    slow, fast = csv.DictReader((npuc.folder / "plot.csv").read_text().splitlines())
    _, report = report_of(npuc, model, "--set", "dram.latency_cycles=7")
    assert int(slow["cycles"]) > int(fast["cycles"]) == report["entries"][0]["npu"]["cycles"]
    plot = ElementTree.parse(npuc.folder / "plot.svg").getroot()
    first, second = (float(point.get("cy")) for point in plot.findall("{*}circle"))
    assert first < second
    assert "a<b.mlir on npu" in plot.itertext()

    result = sweep(npuc, model, "matrix.fill_cycles", "0")
    assert result.returncode == 0, describe(result)
    assert result.stdout == (npuc.folder / "sweep.csv").read_text()
