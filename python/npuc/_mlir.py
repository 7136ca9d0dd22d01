"""MLIR text, and how names and types are spelled in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from npuc._native import encode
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

    def __str__(self) -> str:
        return self.text


def quote(text: str) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in encode(text)
    )
    return f'"{"".join(plain)}"'


def type_name(dtype: Any) -> str:
    """NumPy's name of an element type that formulas can have."""
    name = dtype if isinstance(dtype, str) and dtype in ELEMENT_TYPES else dtype_named(dtype).name
    if name not in ELEMENT_TYPES:
        raise TypeError(f"{name} is not among the element types, {', '.join(ELEMENT_TYPES)}")
    return name


def shaped(sizes: Iterable[int | str], dtype: str) -> str:
    return "".join(f"{size}x" for size in sizes) + ELEMENT_TYPES[dtype]
