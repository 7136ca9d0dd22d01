"""The generated reference is current, and the manual's links and examples hold."""

import re

import numpy as np
import pytest
from transcripts import BLOCK, blocks, check_page

from harness import BIN_DIR, ROOT, assert_close, random_array

PAGES = [ROOT / "README.md", ROOT / "bench/README.md"]
PAGES += [page for folder in ["docs", "examples"] for page in (ROOT / folder).rglob("*.md")]
TUTORIALS = [*sorted((ROOT / "docs/guides").glob("*.md")), ROOT / "docs/gpu/tutorial.md"]


def pages(folder):
    return {page.name: page.read_text(encoding="utf-8") for page in folder.glob("*.md")}


def test_the_reference_is_current(npuc):
    folder = npuc.fresh_path("reference")
    npuc.succeed("npu-reference", folder)
    assert "## te.compute" in pages(folder)["te.md"]
    assert pages(ROOT / "docs/reference") == pages(folder), "run npu-reference docs/reference"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert any(anchor for _, _, anchor in found)
    dead = [
        f"{page.relative_to(ROOT)}: {file.name}#{anchor}"
        for page, file, anchor in found
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert dead == []


def test_an_index_lists_every_page():
    listed = {file for page in PAGES if page.name == "README.md" for file, _ in links(page)}
    assert [page for page in (ROOT / "docs").rglob("*.md") if page not in listed] == []


def test_the_pages_that_the_sources_name_exist():
    folders = ["bench", "dialects", "examples", "include", "lib", "passes", "python", "tools"]
    named = {
        name
        for folder in folders
        for file in (ROOT / folder).rglob("*")
        if file.suffix in {".c", ".h", ".md", ".mlir", ".py"}
        for name in re.findall(r"\bdocs/[\w/]+\.md", file.read_text(encoding="utf-8"))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_scheduled_matmul(npuc):
    a, b = random_array(500, 256), random_array(256, 300, seed=1)
    (result,) = npuc.evaluate(ROOT / "examples/schedules/matmul.mlir", [a, b], threads=2)
    assert_close(result, np.maximum(a @ b, 0))


def test_the_function_of_loops(npuc):
    section = pages(ROOT / "docs")["kernels.md"].split("\n## Loops\n")[1]
    x = random_array(100)
    (result,) = npuc.evaluate(section.split("```mlir\n")[1].split("```")[0], [x])
    assert_close(result, x * x)


@pytest.mark.parametrize("page", [ROOT / "README.md", *TUTORIALS], ids=lambda page: page.stem)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    cache = (BIN_DIR.parent / "CMakeCache.txt").read_text(encoding="utf-8")
    if page.stem == "embed" and re.search(r"^NPUC_SANITIZE:\w+=.", cache, re.MULTILINE):
        pytest.skip("a plain cc cannot link a runtime that has sanitizers")
    check_page(page, tmp_path)


def test_excerpts_stand_in_the_examples():
    files = [file for kind in ["c", "mlir"] for file in (ROOT / "examples").rglob(f"*.{kind}")]
    examples = "".join(file.read_text(encoding="utf-8") for file in files)
    excerpts = [
        text
        for page in TUTORIALS
        for language, text, saved_as in blocks(page)
        if language in {"c", "mlir"} and not saved_as
    ]
    assert excerpts
    assert [text for text in excerpts if text not in examples] == []


@pytest.mark.parametrize(
    "transcript",
    [
        "$ echo 7 at 1.5\n8 at 1.5",
        "$ echo one; echo two\none",
        "$ echo one\n...\ntwo",
        "$ echo warning >&2",
        "$ false | cat",
        "$ true\n$ echo $?\n1",
    ],
)
def test_a_wrong_transcript_is_noticed(transcript, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```console\n{transcript}\n```\n", encoding="utf-8")
    with pytest.raises(AssertionError, match="but exits"):
        check_page(page, tmp_path)
