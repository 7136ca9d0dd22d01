"""What docs/compatibility.md promises is still there, and all that is public is promised."""

import pytest

import public_interface
from harness import ROOT, assert_refused
from public_interface import c_declarations, faults

HEADER = """
#define NPUC_SIZE 4 // bytes
typedef enum { NPUC_A = 0, NPUC_B = 1 } NpucKind;
typedef struct {
  size_t struct_size;
  void (*done)(int a, int b);
} NpucOptions;
NPUC_MUST_USE NpucError *npuc_use(const NpucOptions *options,
                                  int count);
"""


def test_the_listing_is_the_interface():
    problems = faults(public_interface.listed(), public_interface.current())
    assert problems == [], "restore what is gone; scripts/public_interface.py --add lists the new"


def test_each_variable_is_in_the_manual():
    page = (ROOT / "docs/compatibility.md").read_text(encoding="utf-8")
    names = [line.split()[1] for line in public_interface.variables()]
    assert names
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("SIZE 4", "SIZE 8", True),
        ("NPUC_B = 1", "NPUC_B = 2", True),
        ("  void (*done)", "  int between;\n  void (*done)", True),
        ("int count", "size_t count", True),
        ("NPUC_B = 1", "NPUC_B = 1, NPUC_C = 2", False),
        ("} NpucOptions", "  int last;\n} NpucOptions", False),
    ],
)
def test_a_changed_header_is_noticed(old, new, breaks):
    problems = faults(set(c_declarations(HEADER)), set(c_declarations(HEADER.replace(old, new))))
    assert any("not listed" in problem for problem in problems)
    assert any("gone" in problem for problem in problems) == breaks


@pytest.mark.parametrize("program", public_interface.PROGRAMS)
def test_every_program_follows_the_conventions(npuc, program):
    assert f"\n  {program} " in npuc.succeed(program, "--help").split("\nExamples:\n")[1]
    assert npuc.succeed(program, "--version").startswith(f"{program} ")
    assert_refused(npuc.call(program, "--nonsense"), f"{program}: error: unknown option", status=2)
