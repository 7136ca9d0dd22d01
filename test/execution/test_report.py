"""npu-compile --report, and scripts/sweep, which reads it."""

import csv
import itertools
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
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


def drawings(path, name):
    Page(path)
    text = path.read_text(encoding="utf-8").replace("&nbsp;", " ")
    found = map(ElementTree.fromstring, re.findall(r"<svg.*?</svg>", text, re.DOTALL))
    return [svg for svg in found if svg.get("aria-label") == name]


def corners(rect):
    x, y, width, height = (float(rect.get(key)) for key in ["x", "y", "width", "height"])
    return x, y, x + width, y + height


def assert_apart(rectangles):
    for a, b in itertools.combinations(rectangles, 2):
        assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1]), (a, b)


def graph_of(path, name):
    """The labels, and the pairs of them that an arrow joins. Checks that boxes lie apart."""
    (svg,) = drawings(path, name)
    boxes = [(box.findtext("text"), corners(box.find("rect"))) for box in svg.iter("g")]
    assert_apart([place for _, place in boxes])
    assert all(
        x <= int(svg.get("width")) and y <= int(svg.get("height")) for _, (*_, x, y) in boxes
    )
    tops = {((left + right) / 2, top): label for label, (left, top, right, _) in boxes}
    bottoms = {((left + right) / 2, bottom): label for label, (left, _, right, bottom) in boxes}
    arrows = set()
    for path_element in svg.iterfind("path[title]"):
        pieces = re.findall(
            r"M(\d+) (\d+)(?:v16|c0 12 (-?\d+) 2 \S+ 16)(m-3)?", path_element.get("d")
        )
        (source,) = {bottoms.get((int(x), int(y))) for x, y, _, _ in pieces} - {None}
        arrows |= {
            (source, tops[int(x) + int(shift or 0), int(y) + 16])
            for x, y, shift, head in pieces
            if head
        }
    return [label for label, _ in boxes], arrows


def test_the_graph_is_drawn_before_and_after_fusion(npuc):
    npuc.emit(DIGITS, "te", "--target", "x86-64-v3", "--report", "report.html")
    labels, arrows = graph_of(npuc.folder / "report.html", "After fusion")
    assert labels == [
        *["image", "0 conv+add+relu", "1 conv+add+relu", "2 conv+add+add+relu", "3 max_pool"],
        *["4 reshape+matmul+add", "5 softmax", "probabilities"],
    ]
    assert arrows == {*itertools.pairwise(labels), (labels[1], labels[3])}
    labels, arrows = graph_of(npuc.folder / "report.html", "Before fusion")
    assert labels[:5] == ["image", "0 conv", "0 add", "0 relu", "1 conv"]
    assert arrows == {*itertools.pairwise(labels), ("0 relu", "2 add")}


def test_a_type_that_cannot_be_drawn_is_refused_as_ever(npuc):
    model = f"""func.func @main(%odd: tensor<{"1x" * 30}f32>, %x: tensor<4xf32>) -> tensor<4xf32> {{
      %0 = graph.relu %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }}"""
    npuc.compile_refuses(model, "dimensions", flags=["--report", "report.html"])


def tangle(count, reach):
    """Each operator adds the one before it to one that is `reach(i)` before."""
    tensor = "tensor<4xf32>"
    lines = [
        f"%{i} = graph.add %{i - 1}, %{i - reach(i)} : {tensor}, {tensor}" for i in range(1, count)
    ]
    name = HOSTILE_NAME.replace('"', '\\"')
    return f"""func.func @main(%0: {tensor} {{npuc.name = "{name}"}}) -> {tensor} {{
      {" ".join(lines)}
      return %{count - 1} : {tensor}
    }}"""


def test_long_arrows_are_followed_across_columns(npuc):
    flags = ["--disable-pass", "graph-fuse", "--report", "report.html"]
    npuc.emit(tangle(70, lambda i: 1 + i * i % 47 % i), "te", *flags)
    (first, *labels, _), arrows = graph_of(npuc.folder / "report.html", "Before fusion")
    assert first == HOSTILE_NAME[:21] + "\N{HORIZONTAL ELLIPSIS}"
    assert HOSTILE_NAME in Page(npuc.folder / "report.html").text
    nodes = [first, *labels]
    expected = {
        (nodes[i - back], nodes[i]) for i in range(1, 70) for back in [1, 1 + i * i % 47 % i]
    }
    assert arrows == expected | {(nodes[-1], "output_0")}


def test_the_drawing_of_a_huge_graph_is_bounded(npuc):
    npuc.emit(tangle(2100, lambda i: min(i, 60)), "te", "--report", "report.html")
    text = Page(npuc.folder / "report.html").text
    assert "Only the first 1,999 of 2,099 operators are drawn." in text
    assert "longest arrows are left out" in text
    assert (npuc.folder / "report.html").stat().st_size < 2_000_000


@pytest.mark.parametrize(("target", "devices"), [("x86-64-v3", ["host"]), ("npu", ["host", "npu"])])
def test_the_memory_plan_is_drawn_as_it_is_stated(npuc, target, devices):
    graph = Graph()
    x = graph.conv(graph.input(1, 16, 6, 6), 16)
    model = graph.text(graph.conv(graph.conv(graph.conv(x, 32), 16), 16))
    for name in ["report.json", "report.html"]:
        npuc.emit(model, "te", "--target", target, "--report", name)
    (entry,) = json.loads((npuc.folder / "report.json").read_text(encoding="utf-8"))["entries"]
    arenas = entry["memory"]["arenas"]
    assert [arena["device"] for arena in arenas] == devices
    ends = [buffer["offset"] + buffer["bytes"] for buffer in arenas[0]["buffers"]]
    assert max(ends) == entry["memory"]["arena_bytes"]
    for arena, svg in zip(
        arenas, drawings(npuc.folder / "report.html", "Memory plan"), strict=True
    ):
        stated = np.array(
            [
                [b["first_kernel"], b["offset"] + b["bytes"], b["last_kernel"] + 1, b["offset"]]
                for b in arena["buffers"]
            ]
        )
        assert_apart(stated[:, [0, 3, 2, 1]])
        assert (stated[:, 2] - stated[:, 0] >= 2).all(), "one kernel writes, and a later one reads"
        drawn = np.array([corners(rect) for rect in svg.iter("rect")])
        for axis, direction in [(0, 1), (1, -1)]:
            fit = np.corrcoef(stated[:, axis::2].ravel(), drawn[:, axis::2].ravel())[0, 1]
            assert fit * direction > 0.9999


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
