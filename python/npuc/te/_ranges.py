"""The least and the greatest value of an index."""

import operator
from collections.abc import Callable, Sequence

from npuc.te._expressions import Expr, postorder

Range = tuple[int, int]

_LIMIT = 2**40  # no tensor is as long, and nothing below it has wrapped around

# Each has its extremes where its operands have theirs.
_AT_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": min,
    "arith.maxsi": max,
}


def _operands(expr: Expr) -> tuple[Expr, ...]:
    return expr.operands[-2:] if expr.dtype == "int64" and expr.op != "read" else ()


def _range_of(expr: Expr, operands: Sequence[Range | None]) -> Range | None:
    if expr.dtype != "int64":
        return None
    if expr.op == "const":
        return expr.detail, expr.detail
    if expr.op == "axis":
        extent = expr.detail.extent
        return (0, max(extent - 1, 0)) if isinstance(extent, int) else None
    x, y = operands if len(operands) == 2 else (None, None)
    if y and y[0] > 0 and expr.op == "alias" and expr.detail == "%":
        return 0, y[1] - 1
    if not x or not y:
        return None
    if expr.op == "arith.select":
        return min(x + y), max(x + y)
    if expr.op == "arith.floordivsi" and y[0] <= 0:
        return None
    function = operator.floordiv if expr.op == "arith.floordivsi" else _AT_CORNERS.get(expr.op)
    corners = [function(a, b) for a in x for b in y] if function else []
    return (min(corners), max(corners)) if corners else None


def known_range(root: Expr) -> Range | None:
    """Where it follows from numbers and from axes of fixed extents."""
    ranges: dict[int, Range | None] = {}
    for expr in postorder([root], _operands):
        found = _range_of(expr, [ranges[id(operand)] for operand in _operands(expr)])
        ranges[id(expr)] = found if found and max(map(abs, found)) < _LIMIT else None
    return ranges[id(root)]
