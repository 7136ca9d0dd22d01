"""Runs the commands that a page of the manual shows, and compares what they print with the page.

docs/testing.md states the conventions.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import BIN_DIR, HANG_SECONDS, ROOT
from upstream_mlir import LLVM_ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SAVED_AS = re.compile(r"\bas\s`([\w.-]+)`:\n\n\Z")
FRACTION = r"(?<![\w.])-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)(?![\d.])"
ANY_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"
END = "\x1e"


@dataclass
class Command:
    text: str
    shown: str = ""


def blocks(page):
    """Each fenced block's language, its text, and the file that the reader saves it as, if any."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        saved = SAVED_AS.search(text, 0, block.start())
        yield block[1], block[2], saved and saved[1]


def commands(page):
    found = []
    for language, text, file in blocks(page):
        if file:
            found.append(Command(f"cat >{file} <<'END_OF_FILE'\n{text}END_OF_FILE\n"))
        elif language == "console":
            for line in text.splitlines(keepends=True):
                if line.startswith("$ "):
                    found.append(Command(line[2:]))
                elif found[-1].text.endswith(("\\\n", "|\n")):
                    found[-1].text += line
                else:
                    found[-1].shown += line
    return found


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def matches(shown, printed):
    pattern = ""
    for line in lines(shown):
        pieces = [re.split(FRACTION, piece) for piece in line.split("...")]
        whole = ".*".join(ANY_NUMBER.join(map(re.escape, piece)) for piece in pieces)
        pattern += r"(?:.*\n)*" if line == "..." else whole + r"\n"
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(printed))) is not None


def run(steps, folder):
    """What each command prints and its exit status, from one shell in `folder`/work."""
    checkout, work = folder / "npuc", folder / "work"
    checkout.mkdir()
    work.mkdir()
    (checkout / "build").symlink_to(BIN_DIR.parent)
    for name in ["examples", "include", "scripts"]:
        (checkout / name).symlink_to(ROOT / name)
    # For a machine that has no other C compiler.
    (folder / "cc").symlink_to(LLVM_ROOT / "bin/clang")
    path = f"{BIN_DIR}:{Path(sys.executable).parent}:{os.environ['PATH']}:{folder}"
    settings = {"PATH": path, "NPUC": str(checkout), "NPUC_BIN_DIR": str(BIN_DIR), "LC_ALL": "C"}
    # The status stays in $? for the next command.
    ending = f"status=$?; printf '{END}%d{END}' $status; (exit $status)\n"
    script = "set -o pipefail\n" + "".join(step.text + ending for step in steps)
    printed = subprocess.run(
        ["bash", "-c", script],
        cwd=work,
        env=os.environ | settings | {"TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=HANG_SECONDS,
        check=False,
    ).stdout.split(END)
    return list(zip(printed[:-1:2], map(int, printed[1::2]), strict=True))


def check_page(page, folder):
    """Returns the folder in which the commands have run."""
    steps = commands(page)
    assert steps
    after = [*steps[1:], Command("")]
    for step, following, (printed, status) in zip(steps, after, run(steps, folder), strict=True):
        problem = (
            f"{page.name}: $ {step.text}shows:\n{step.shown}but exits {status} with:\n{printed}"
        )
        assert status == 0 or following.text == "echo $?\n", problem
        assert matches(step.shown, printed), problem
    return folder / "work"
