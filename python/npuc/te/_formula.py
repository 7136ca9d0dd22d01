"""The scalar ops of one region, as MLIR text."""

import itertools
import math
import re
from collections.abc import Callable, Iterable

import numpy as np

from npuc._mlir import ELEMENT_TYPES, quote, shaped
from npuc._tensors import dtype_named
from npuc.te._expressions import Expr, bits_of, kind_of, postorder
from npuc.te._ranges import known_range
from npuc.te._tensors import Extent, Tensor


def scalar_type(dtype: str) -> str:
    return ELEMENT_TYPES[dtype].removeprefix("u")


def tensor_type(tensor: Tensor) -> str:
    sizes = ("?" if isinstance(size, Expr) else size for size in tensor.shape)
    return f"tensor<{shaped(sizes, tensor.dtype)}>"


def literal(value: Expr) -> str:
    if value.dtype == "bool":
        return "true" if value.detail else "false"
    text = repr(value.detail)
    if kind_of(value.dtype) == "float" and not math.isfinite(value.detail):
        bits = np.array(value.detail, dtype_named(value.dtype)).view(
            f"u{bits_of(value.dtype) // 8}"
        )
        text = f"0x{int(bits):X}"
    elif kind_of(value.dtype) == "float" and "." not in text:
        text = text.replace("e", ".0e")
    return f"{text} : {scalar_type(value.dtype)}"


class Scope:
    """The SSA names that a region sees. A user's name reaches one only as letters and digits."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.names: dict[int, str] = dict(parent.names) if parent else {}
        self._taken: set[str] = set(parent._taken) if parent else set()
        self._serial: itertools.count[int] = parent._serial if parent else itertools.count()
        self._dims: dict[str, str] = parent._dims if parent else {}

    def fresh(self) -> str:
        return f"%{next(self._serial)}"

    def define(self, node: object, wanted: str) -> str:
        stem = re.sub(r"\W|^(?=\d|$)", "_", wanted, flags=re.ASCII)
        candidates = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(1)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        self.names[id(node)] = f"%{name}"
        return f"%{name}"

    def dim(self, name: str) -> str:
        return self._dims.get(name) or self._dims.setdefault(name, self.fresh())

    def dim_definitions(self) -> list[str]:
        return [f"{value} = te.dim {quote(name)}" for name, value in self._dims.items()]


def _cast_ops(source: str, target: str) -> list[tuple[str, str]]:
    """Each op, with the type that it gives."""
    wider = bits_of(target) - bits_of(source)
    sign, target_sign = ("s" if kind_of(dtype) == "int" else "u" for dtype in (source, target))
    if kind_of(source) == kind_of(target) == "float":
        if not wider:
            return [("extf", "float32"), ("truncf", target)]
        return [("extf" if wider > 0 else "truncf", target)]
    if kind_of(source) == "float":
        return [(f"fpto{target_sign}i", target)]
    if kind_of(target) == "float":
        return [(f"{sign}itofp", target)]
    return [(f"ext{sign}i" if wider > 0 else "trunci", target)] if wider else []


def _affine_operands(expr: Expr) -> tuple[Expr, ...]:
    """None unless an index can spell this op out."""
    if expr.dtype != "int64" or expr.op in ("dim", "read") or not expr.operands:
        return ()
    operands = expr.operands[-2:]
    numbers = [x.detail for x in operands if x.op == "const"]
    has_divisor = operands[-1].op == "const" and operands[-1].detail > 0
    is_affine = {"+": True, "-": True, "*": bool(numbers), "//": has_divisor, "%": has_divisor}
    return operands if is_affine.get(expr.detail) else ()


class Formula:
    def __init__(self, scope: Scope, tensor_name: Callable[[Tensor], str]) -> None:
        self._scope, self._tensor_name = scope, tensor_name
        self._values: dict[int, str] = {}
        self._indices: dict[int, str] = {}
        self.lines: list[str] = []

    def _emit(self, text: str) -> str:
        name = self._scope.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def _variable(self, expr: Expr) -> str:
        if expr.op == "dim":
            return self._scope.dim(expr.detail)
        if id(expr) not in self._scope.names:
            raise ValueError(f"the axis {expr.detail.name!r} is used outside what it belongs to")
        return self._scope.names[id(expr)]

    def _index_leaf(self, expr: Expr) -> str:
        if expr.op == "const":
            return str(expr.detail) if expr.detail >= 0 else f"({expr.detail})"
        if expr.op in ("axis", "dim"):
            return self._variable(expr)
        # The verifier knows the range of a narrow value, or of one that is clamped at both ends.
        if (bounds := known_range(expr)) is not None:
            name = self.value(expr)
            for op, bound in zip(("maxsi", "minsi"), bounds, strict=True):
                limit = self._emit(f"arith.constant {bound} : i64")
                name = self._emit(f"arith.{op} {name}, {limit} : i64")
            return self._emit(f"arith.index_cast {name} : i64 to index")
        if expr.op == "cast" and kind_of(expr.operands[0].dtype) != "float":
            expr = expr.operands[0]
        op = "index_cast" if kind_of(expr.dtype) == "int" else "index_castui"
        return self._emit(f"arith.{op} {self.value(expr)} : {scalar_type(expr.dtype)} to index")

    def index(self, root: Extent) -> str:
        if not isinstance(root, Expr):
            return str(root)
        for expr in postorder([root], _affine_operands):
            if id(expr) in self._indices:
                continue
            if operands := _affine_operands(expr):
                left, right = (self._indices[id(operand)] for operand in operands)
                symbol = {"//": "floordiv", "%": "mod"}.get(expr.detail, expr.detail)
                self._indices[id(expr)] = f"({left} {symbol} {right})"
            else:
                self._indices[id(expr)] = self._index_leaf(expr)
        text = self._indices[id(root)]
        return text[1:-1] if _affine_operands(root) else text

    def conditions(self, comparisons: Iterable[Expr]) -> str:
        return ", ".join(f" {c.detail} ".join(map(self.index, c.operands)) for c in comparisons)

    def _read(self, expr: Expr) -> str:
        tensor, rank = expr.detail, len(expr.detail.shape)
        text = f"{self._tensor_name(tensor)}[{', '.join(map(self.index, expr.operands[:rank]))}]"
        if expr.operands[rank:]:
            fallback, *guard = expr.operands[rank:]
            text += f" if {self.conditions(guard)} else {self.value(fallback)}"
        note = "" if tensor.name is None else f" // {quote(tensor.name)}"
        return self._emit(f"te.read {text} : {tensor_type(tensor)}{note}")

    def _define(self, expr: Expr) -> str:
        if expr.op == "const":
            return self._emit(f"arith.constant {literal(expr)}")
        if expr.op == "argument":
            return self._scope.names[id(expr)]
        if expr.op in ("axis", "dim"):
            return self._emit(f"arith.index_cast {self._variable(expr)} : index to i64")
        if expr.op == "read":
            return self._read(expr)
        names = [self._values[id(operand)] for operand in expr.operands]
        name, dtype = names[0], expr.operands[-1].dtype
        if expr.op == "cast":
            for op, result in _cast_ops(dtype, expr.dtype):
                types = f"{scalar_type(dtype)} to {scalar_type(result)}"
                name, dtype = self._emit(f"arith.{op} {name} : {types}"), result
        elif expr.op != "alias":
            name = self._emit(f"{expr.op} {', '.join(names)} : {scalar_type(dtype)}")
        return name

    def value(self, root: Expr) -> str:
        def pending(expr: Expr) -> tuple[Expr, ...]:
            return () if expr.op == "read" or id(expr) in self._values else expr.operands

        for expr in postorder([root], pending):
            if id(expr) not in self._values:
                self._values[id(expr)] = self._define(expr)
        return self._values[id(root)]

    def finish(self, terms: Iterable[Expr]) -> list[str]:
        """The region's lines, which yield the terms."""
        pairs = [(self.value(term), scalar_type(term.dtype)) for term in terms]
        names, types = (", ".join(column) for column in zip(*pairs, strict=True))
        return [*self.lines, f"te.yield {names} : {types}"]
