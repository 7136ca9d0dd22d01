"""A model's names stay text in everything that is written. None becomes markup, code or a path."""

import json
import os
import re
import shlex
import subprocess
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from gpu_harness import run_on_standin

from harness import BIN_DIR, ROOT, assert_close, random_array
from onnx_models import make_model, node
from quantized_models import Net, Style

LLVM = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"))
INVALID = "QQ"  # becomes two bytes that are no UTF-8
HOSTILE = (
    "--../é😀 \x1b]0;x\x07\x9b2J\u202e\r</script></title>--><owned onload=\"a\" b='&amp;'>]]>"
    f"*/ ??/ %s%n $(touch owned) `touch owned`; {INVALID}\n#error owned\n\\"
)


def name(stem):
    """As Python holds it for a command line."""
    return HOSTILE.replace(INVALID, "\udcff\udcfe") + stem


def in_json(stem):
    return HOSTILE.replace(INVALID, "\ufffd\ufffd") + stem


def save_renamed(model, path):
    graph = model.graph
    for item in *graph.input, *graph.output, *graph.initializer, *graph.node:
        item.name = HOSTILE + item.name
    for each in graph.node:
        for names in each.input, each.output:
            names[:] = [HOSTILE + old for old in names]
    path.write_bytes(model.SerializeToString().replace(b"; QQ", b"; \xff\xfe"))
    return path


X, W = random_array(4, 8), random_array(8, 8)
ANSWER = np.maximum(X @ W, 0) - X


@pytest.fixture(scope="module")
def floats(tmp_path_factory):
    nodes = [
        node("MatMul", "x w", "p", name="product"),
        node("Relu", "p", "r", name="relu"),
        node("Sub", "r x", "y", name="difference"),
    ]
    model = make_model(nodes, {"x": X}, constants={"w": W})
    return save_renamed(model, tmp_path_factory.mktemp("floats") / "model.onnx")


@pytest.fixture(scope="module")
def integers(tmp_path_factory):
    net = Net(Style(signed=True))
    model, _ = net.finish(net.gemm(net.input(4, 16), 16))
    return save_renamed(model, tmp_path_factory.mktemp("integers") / "model.onnx")


def plain(data):
    """Asserts that a terminal only shows these bytes, and returns them as text."""
    text = data.decode()
    assert not {c for c in text if unicodedata.category(c) == "Cc"} - set("\n\t")
    return text


def say(npuc, *command, status=0, **options):
    """All that a program prints."""
    result = npuc.call(*command, text=False, errors=None, **options)
    assert result.returncode == status, result.stderr
    text = plain(result.stdout + result.stderr)
    assert "\u202e" not in text or "--json" in command
    return text


def read(npuc, file):
    return plain((npuc.folder / file).read_bytes())


def assert_page_is_inert(text):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag != "owned" and "onload" not in dict(attributes)

        def handle_data(self, data):
            shown.append(data)

    shown = []
    Page().feed(text)
    assert "<owned onload=\"a\" b='&amp;'>" in "".join(shown)


def test_on_a_cpu(npuc, floats):
    say(npuc, "npu-compile", floats, "-o", "model.so", "--report=report.html")
    assert_page_is_inert(read(npuc, "report.html"))
    flags = [f"--input={name('x')}={npuc.save_array(X).name}", "--output-dir=out", "--profile"]
    assert r"\x1b]0;x\x07\xc2\x9b" in say(npuc, "npu-run", "model.so", *flags, "--trace=trace")
    assert_close(np.load(npuc.folder / "out/output_0.npy"), ANSWER)
    assert in_json("relu") in json.loads(read(npuc, "trace"))["traceEvents"][0]["name"]
    report = json.loads(say(npuc, "npu-run", "model.so", *flags, "--json"))
    assert report["outputs"][0]["name"] == in_json("y")
    assert "owned" in say(npuc, "npu-run", "model.so", "--signature")
    assert "owned" in say(npuc, "npu-run", "model.so", status=1)
    assert "owned" in say(npuc, "npu-run", "model.so", f"--{HOSTILE}", status=2)
    written = {str(path.relative_to(npuc.folder)) for path in npuc.folder.rglob("*")}
    assert written == {"model.so", "report.html", "input0.npy", "out", "out/output_0.npy", "trace"}
    symbols = subprocess.check_output(
        [LLVM / "bin/llvm-nm", "-j", npuc.folder / "model.so"]
    ).decode()
    assert re.fullmatch(r"([\w.]+\n)+", symbols, re.ASCII)


def test_in_ir_and_assembly(npuc, floats):
    text = say(npuc, "npu-compile", floats, "--emit=loop", "-o-", "--report=report.json")
    assert json.dumps(in_json("relu"))[1:-1] in json.dumps(json.loads(read(npuc, "report.json")))
    artifact = npuc.compile(say(npuc, "npu-opt", npuc.save(text), "--mlir-print-debuginfo"))
    outputs = npuc.run(artifact, (), f"--input={name('x')}={npuc.save_array(X)}")
    assert_close(outputs[0], ANSWER)
    for level in "llvm", "asm":
        assert "\n#error" not in say(npuc, "npu-compile", floats, "--emit", level, "-o-")


@pytest.mark.parametrize("target", ["opencl", "cuda", "metal"])
def test_in_gpu_source(npuc, floats, target):
    source = say(npuc, "npu-compile", floats, "--target", target, "--emit=source", "-o-")
    assert "touch" in source and "??/" not in source and "\\\n" not in source
    assert not re.search(r"[#$`]error|[$`]", re.sub("//.*", "", source))


def test_in_ptx(npuc, floats):
    outputs = run_on_standin(npuc, npuc.compile(floats, "--target=cuda"), [X])
    assert_close(outputs[0], ANSWER)


def test_on_an_npu(npuc, integers):
    say(npuc, "npu-compile", integers, "--target=npu", "-o", "model.so", "--report=report.html")
    assert_page_is_inert(read(npuc, "report.html"))
    flags = ["--random-inputs", "--profile", "--trace=trace", "--dump-streams=dump"]
    assert "owned" in say(npuc, "npu-run", "model.so", *flags)
    assert any(in_json("") in e["name"] for e in json.loads(read(npuc, "trace"))["traceEvents"])
    assert all(re.fullmatch(r"stream_0\.[a-z]+", file) for file in os.listdir(npuc.folder / "dump"))
    text = say(npuc, "npu-sim", "disassemble", "dump/stream_0.bin")
    assert "owned" in text
    npuc.succeed("npu-sim", "assemble", "/dev/stdin", "-o", "again", input=text)
    assert (npuc.folder / "again").read_bytes() == (npuc.folder / "dump/stream_0.bin").read_bytes()
    say(npuc, "npu-sim", "run", "again")
    json.loads(say(npuc, "npu-sim", "run", "again", "--json"))


def test_in_the_compilers_warnings_and_errors(npuc, floats):
    assert "owned" in say(npuc, "npu-compile", floats, "--target=npu", "--emit=npu", "-o", "out")
    assert "owned" in say(npuc, "npu-compile", floats, "--input-shape=z=1", "-o", "out", status=1)
    graph = npuc.emit(floats, "graph", "--target=npu", f"--place={name('relu')}=npu")
    assert r"\x1b]0;x" in say(npuc, "npu-opt", npuc.save(graph), "--lower-to-npu", status=1)


def test_in_tuning(npuc, integers):
    flags = ["--target=npu", "--trials=2", "--strategy=random", "-o", "db", "--plot=plot.svg"]
    assert "owned" in say(npuc, "npu-tune", integers, *flags)
    assert all(json.loads(line)["script"] for line in read(npuc, "db").split("\n")[:-1])
    tags = {element.tag for element in ElementTree.fromstring(read(npuc, "plot.svg")).iter()}
    assert not any("owned" in tag for tag in tags)


def test_in_a_reproducers_command(npuc, floats):
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", f"-I{LLVM}/include", "-o", "wrong.so"]
    source = ROOT / "test/execution/wrong_pass.c"
    subprocess.run([LLVM / "bin/clang", *flags, source], check=True, cwd=npuc.folder)
    environment = os.environ | {"PATH": f"{BIN_DIR}:{os.environ['PATH']}"}
    environment |= {"WRONG_AFTER": "loop-vectorize", "WRONG_OP": "arith.subf"}
    environment |= {"WRONG_DEED": "arith.addf", "TMPDIR": str(npuc.folder)}
    flags = ["--plugin=wrong.so", "--reproducer=fault"]
    report = say(npuc, "npu-check", floats, *flags, status=1, env=environment)
    assert "first wrong node" in report and "owned" in report
    command = report.split("reproducer: fault\n")[1]
    options = {"cwd": npuc.folder, "env": environment, "capture_output": True, "check": False}
    again = subprocess.run(["sh", "-c", command], **options)
    assert "first wrong pass: wrong-pass" in plain(again.stdout)
    assert not list(npuc.folder.rglob("owned"))


@pytest.mark.parametrize("odd", ["batch size", "it's $HOME", "-n"])
def test_a_proposed_flag_can_be_pasted(npuc, odd):
    def paste(model, value):
        hint = re.search(r"(?:pass|with|such as) (--.*)", npuc.compile_refuses(model))[1]
        hint = re.sub(r"SIZE|FILE", value, hint.partition(" (in npu-opt")[0])
        npuc.compile(model, *shlex.split(hint))

    paste(make_model([node("Relu", "x", "y")], {"x": [odd]}), "2")
    paste(make_model([node("Relu", [odd], "y")], {odd: [None, 3]}), "2")
    reshape = make_model([node("Reshape", ["x", odd], "y")], {"x": X, odd: np.int64([8, 4])})
    paste(reshape, npuc.save_array(np.int64([8, 4])).name)
