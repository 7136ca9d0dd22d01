"""The generated reference is current, and the manual's links and examples hold."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

from harness import BIN_DIR, assert_close, random_array

ROOT = Path(__file__).resolve().parents[2]


def pages(folder):
    return {page.name: page.read_text(encoding="utf-8") for page in folder.glob("*.md")}


def test_the_reference_is_current(npuc):
    folder = npuc.fresh_path("reference")
    npuc.succeed("npu-reference", folder)
    assert "## te.compute" in pages(folder)["te.md"]
    assert pages(ROOT / "docs/reference") == pages(folder), "run npu-reference docs/reference"


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
        for target in re.findall(r"\]\((?!https?:)([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_scheduled_matmul(npuc):
    a, b = random_array(500, 256), random_array(256, 300, seed=1)
    (result,) = npuc.evaluate(ROOT / "examples/schedules/matmul.mlir", [a, b], threads=2)
    assert_close(result, np.maximum(a @ b, 0))


def test_the_function_of_loops(npuc):
    section = pages(ROOT / "docs")["kernels.md"].split("\n## Loops\n")[1]
    x = random_array(100)
    (result,) = npuc.evaluate(section.split("```mlir\n")[1].split("```")[0], [x])
    assert_close(result, x * x)


def tutorial_blocks(language):
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_tutorial_shows_the_files_that_it_runs():
    folder = ROOT / "examples/tutorial"
    files = [folder / "matmul.mlir", *sorted(folder.glob("[0-9]*.mlir"))]
    for shown, file in zip(tutorial_blocks("mlir"), files, strict=True):
        assert shown in file.read_text(encoding="utf-8")


def test_the_tutorials_commands_run(tmp_path):
    environment = os.environ | {"PATH": f"{BIN_DIR}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    command = ["bash", "-euo", "pipefail", "-c", "".join(tutorial_blocks("sh"))]
    result = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("time: ") == len(tutorial_blocks("mlir")) - 1
