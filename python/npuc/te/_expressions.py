"""Scalar expressions. Axes and symbolic extents are of type int64."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from npuc._arguments import checked
from npuc._mlir import ELEMENT_TYPES, type_name

Operand = Any  # an Expr, or a number that takes the type of the expression beside it
_Node = TypeVar("_Node")


def kind_of(dtype: str) -> str:
    """One of float, int, uint and bool."""
    return "float" if "float" in dtype else dtype.rstrip("0123456789")


def bits_of(dtype: str) -> int:
    return 1 if dtype == "bool" else int(dtype.lstrip("bfloatuin"))


def postorder(roots: Iterable[_Node], children: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Each node once, after its children. A formula may be deeper than Python's stack."""
    order, seen = [], set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            stack += [(child, False) for child in reversed(list(children(node)))]
    return order


def _ops(float: str = "", int: str = "", uint: str = "", bool: str = "") -> dict[str, str]:
    ops = {"float": float, "int": int, "uint": uint or int, "bool": bool}
    return {kind: op if "." in op else f"arith.{op}" for kind, op in ops.items() if op}


def _operator(
    symbol: str, ops: Mapping[str, str]
) -> tuple[Callable[["Expr", Operand], "Expr"], ...]:
    return lambda x, y: apply(symbol, ops, x, y), lambda x, y: apply(symbol, ops, y, x)


def _comparison(symbol: str, predicate: str) -> Callable[["Expr", Operand], "Expr"]:
    is_ordering = predicate not in ("eq", "ne")
    signed, unsigned = (f"cmpi {sign * is_ordering}{predicate}," for sign in "su")
    ops = _ops(f"cmpf {'u' if predicate == 'ne' else 'o'}{predicate},", signed, unsigned, unsigned)
    return lambda x, y: apply(symbol, ops, x, y, dtype="bool")


class Expr:
    """A scalar in a formula. Both operands of an operator must have one type."""

    # NumPy's scalars leave an operator to us.
    __array_ufunc__ = None

    def __init__(self, op: str, dtype: str, *operands: "Expr", detail: Any = None) -> None:
        self.op, self.dtype, self.operands, self.detail = op, dtype, operands, detail

    def __bool__(self) -> bool:
        raise TypeError(
            "a formula has no truth value while it is built; use te.select, and & | ~ in place of "
            "`and`, `or`, `not` and chained comparisons"
        )

    def astype(self, dtype: Any) -> "Expr":
        name = type_name(dtype)
        if name == self.dtype:
            return self
        return self != 0 if name == "bool" else Expr("cast", name, self)

    __add__, __radd__ = _operator("+", _ops("addf", "addi"))
    __sub__, __rsub__ = _operator("-", _ops("subf", "subi"))
    __mul__, __rmul__ = _operator("*", _ops("mulf", "muli"))
    __truediv__, __rtruediv__ = _operator("/", _ops("divf"))
    __floordiv__, __rfloordiv__ = _operator("//", _ops(int="floordivsi", uint="divui"))
    __mod__, __rmod__ = _operator("%", _ops(int="remsi", uint="remui"))
    __pow__, __rpow__ = _operator("**", {"float": "math.powf", "int": "math.ipowi"})
    __and__, __rand__ = _operator("&", _ops(int="andi", bool="andi"))
    __or__, __ror__ = _operator("|", _ops(int="ori", bool="ori"))
    __xor__, __rxor__ = _operator("^", _ops(int="xori", bool="xori"))
    __lshift__, __rlshift__ = _operator("<<", _ops(int="shli"))
    __rshift__, __rrshift__ = _operator(">>", _ops(int="shrsi", uint="shrui"))
    __lt__, __le__ = _comparison("<", "lt"), _comparison("<=", "le")
    __gt__, __ge__ = _comparison(">", "gt"), _comparison(">=", "ge")
    __eq__ = _comparison("==", "eq")  # type: ignore[assignment]
    __ne__ = _comparison("!=", "ne")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> "Expr":
        return apply("-", _ops("negf"), self) if kind_of(self.dtype) == "float" else 0 - self

    def __abs__(self) -> "Expr":
        if kind_of(self.dtype) in ("uint", "bool"):
            return self
        return apply("abs", {"float": "math.absf", "int": "math.absi"}, self)

    def __invert__(self) -> "Expr":
        return self ^ (-1 if kind_of(self.dtype) == "int" else 2 ** bits_of(self.dtype) - 1)


def const(value: Any, dtype: Any = None) -> Expr:
    """Without a type, a float is float32, an int is int64, and a NumPy scalar keeps its own."""
    is_scalar = isinstance(value, np.generic) and value.dtype.name in ELEMENT_TYPES
    if not is_scalar and not isinstance(value, numbers.Real):
        hint = "; a reduction must be the whole formula of a stage of its own"
        name = type(value).__name__
        raise TypeError(f"a {name} cannot be an operand{hint * (name == 'Reduction')}")
    is_bool = isinstance(value, bool | np.bool_)
    if dtype is None and (is_scalar or is_bool):
        dtype = np.asarray(value).dtype
    elif dtype is None:
        dtype = "int64" if isinstance(value, int) else "float32"
    dtype = type_name(dtype)
    if is_bool and dtype != "bool":
        raise TypeError(f"{value} is not of type {dtype}; write {int(value)}")
    if kind_of(dtype) == "float":
        return Expr("const", dtype, detail=float(value))
    if not isinstance(value, numbers.Integral | np.bool_):
        raise TypeError(f"{value!r} is not of type {dtype}; convert the other operand with astype")
    span = 2 ** bits_of(dtype)
    low = -span // 2 if kind_of(dtype) == "int" else 0
    if not low <= int(value) < low + span:
        raise ValueError(f"{value} does not fit in {dtype}")
    return Expr("const", dtype, detail=int(value))


def as_expr(value: Operand, dtype: str | None = None) -> Expr:
    return value if isinstance(value, Expr) else const(value, dtype)


def _unify(symbol: str, operands: Iterable[Operand]) -> list[Expr]:
    values = list(operands)
    dtypes = list(dict.fromkeys(x.dtype for x in values if isinstance(x, Expr)))
    if len(dtypes) > 1:
        raise TypeError(f"the operands of {symbol} are {' and '.join(dtypes)}; use astype")
    # Among numbers alone, a float decides.
    dtype = (
        dtypes[0]
        if dtypes
        else min((const(x).dtype for x in values), key=lambda t: "float" not in t)
    )
    return [as_expr(value, dtype) for value in values]


def apply(
    symbol: str, ops: Mapping[str, str], *operands: Operand, dtype: str | None = None
) -> Expr:
    """`ops` has the MLIR op for each kind of type that it takes."""
    values = _unify(symbol, operands)
    if kind_of(values[0].dtype) not in ops:
        raise TypeError(f"{symbol} does not take {values[0].dtype}; use astype")
    op = ops[kind_of(values[0].dtype)]
    if op == "arith.remsi":
        # The sign is the divisor's, as in Python and in an index.
        x, y = values
        rest = Expr(op, x.dtype, x, y)
        result = select((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)
        return Expr("alias", x.dtype, result, x, y, detail=symbol)
    return Expr(op, dtype or values[0].dtype, *values, detail=symbol)


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """Both sides are computed, so it does not guard a read; Tensor.read does."""
    test, values = as_expr(condition), _unify("select", (if_true, if_false))
    if test.dtype != "bool":
        raise TypeError(f"a condition must be bool, not {test.dtype}")
    return Expr("arith.select", values[0].dtype, test, *values)


def maximum(x: Operand, y: Operand) -> Expr:
    """NaN if either is."""
    return apply("maximum", _ops("maximumf", "maxsi", "maxui", "ori"), x, y)


def minimum(x: Operand, y: Operand) -> Expr:
    """NaN if either is."""
    return apply("minimum", _ops("minimumf", "minsi", "minui", "andi"), x, y)


@checked
def dim(name: str) -> Expr:
    """A symbolic extent, which the option `dims` or the shapes of a call fix."""
    return Expr("dim", "int64", detail=name)
