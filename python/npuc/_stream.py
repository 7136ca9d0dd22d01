"""The buffers of an NPU program that npu_copy and npu_matmul write. See docs/npu/explicit.md."""

import operator
from collections.abc import Sequence
from typing import Any

from npuc._arguments import checked
from npuc._mlir import Mlir, quote, shaped, type_name


def _contents(shape: Sequence[int], dtype: Any) -> str:
    return shaped(map(operator.index, shape), type_name(dtype))


class Stream:
    """Each method that declares a buffer returns the number by which steps refer to it."""

    @checked
    def __init__(self, name: str = "main") -> None:
        self._name = name
        self._arguments: list[str] = []
        self._allocations: list[str] = []

    def _add_argument(self, contents: str, attributes: str) -> int:
        if self._allocations:
            raise ValueError("inputs and outputs must be declared before the buffers in SRAM")
        number = len(self._arguments)
        self._arguments.append(f"%b{number}: memref<{contents}> {{{attributes}}}")
        return number

    @checked
    def input(self, name: str, shape: Sequence[int], dtype: Any) -> int:
        return self._add_argument(_contents(shape, dtype), f"npuc.name = {quote(name)}")

    @checked
    def output(self, name: str, shape: Sequence[int], dtype: Any) -> int:
        return self._add_argument(
            _contents(shape, dtype), f"npuc.name = {quote(name)}, npuc.output"
        )

    @checked
    def alloc(self, name: str, shape: Sequence[int], dtype: Any, scope: str) -> int:
        """`scope` is "activation", "weight" or "accumulator"."""
        number = len(self._arguments) + len(self._allocations)
        memref = f"memref<{_contents(shape, dtype)}, {quote(scope)}>"
        self._allocations.append(f"  %b{number} = npu.alloc {quote(name)} : {memref}\n")
        return number

    def function(self) -> Mlir:
        head = f"func.func @{quote(self._name)}({', '.join(self._arguments)})"
        body = "".join(self._allocations)
        return Mlir(f"{head} attributes {{npuc.stream}} {{\n{body}  return\n}}\n")
