"""MLIR text, and how names and types are spelled in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npuc._arguments import accept_fields, without_enum
from npuc._native import decode, encode
from npuc._tensors import dtype_named

ELEMENT_TYPES = {
    "bool": "i1",
    "bfloat16": "bf16",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Mlir:
    """The text of a module. A plain string in its place would be a path."""

    text: str

    def __post_init__(self) -> None:
        accept_fields(self)

    def __str__(self) -> str:
        return self.text


def quote(text: str) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in encode(text)
    )
    return f'"{"".join(plain)}"'


def type_name(dtype: Any) -> str:
    """NumPy's name of an element type that formulas can have."""
    # NumPy would make it float64.
    if dtype is None:
        raise TypeError("an element type cannot be None")
    dtype = without_enum(dtype)
    name = dtype if isinstance(dtype, str) and dtype in ELEMENT_TYPES else dtype_named(dtype).name
    if name not in ELEMENT_TYPES:
        raise TypeError(f"{name} is not among the element types, {', '.join(ELEMENT_TYPES)}")
    return name


def shaped(sizes: Iterable[int | str], dtype: str) -> str:
    return "".join(f"{size}x" for size in sizes) + ELEMENT_TYPES[dtype]


FORMULA_HEADER = "// Written by npuc.te."


def formula_lines(source: Path | bytes | None) -> list[str]:
    """None unless te.function wrote the text, which its user has then never seen."""
    if isinstance(source, bytes) and source.startswith(FORMULA_HEADER.encode()):
        return decode(source).split("\n")
    return []


def explain(message: str, lines: Sequence[str]) -> str:
    """Puts an error in a stage into the words of npuc.te."""
    found = re.match(r"<memory>:(\d+):\d+: (?:'(te\.\w+)' op )?(.*)", message, re.DOTALL)
    if not found or not 0 < int(found[1]) <= len(lines):
        return message
    number, op, problem = int(found[1]) - 1, found[2], found[3]
    for line in reversed(lines[: number + 1]):
        if line.strip() == "}":
            break
        if stage := re.search(r'te\.compute ("[^"]*")', line):
            if op != "te.read":
                return f"the stage {stage[1]}: {problem}"
            name = lines[number].partition(" // ")[2] or "a tensor"
            advice = "use the tensor's read(..., otherwise=), or the reduction's where="
            problem = re.sub(r"guard the read with .*", advice, problem)
            return f"the stage {stage[1]} reads {name}: {problem}"
    return message
