"""Tensor expressions: formulas that say what each element is. See docs/python.md."""

from npuc.te._expressions import Expr, const, dim, maximum, minimum, select
from npuc.te._math import (
    acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, ceil, copysign, cos, cosh, erf, exp, exp2,
    expm1, floor, isfinite, isinf, isnan, log, log1p, log2, log10, rint, rsqrt, sin, sinh, sqrt,
    tan, tanh, trunc,
)
from npuc.te._printer import function
from npuc.te._tensors import (
    Reducer, Reduction, Tensor, compute, compute_tuple, constant, max, min, placeholder, prod,
    reduce_axis, reducer, scan, sum,
)

__all__ = [
    "Expr", "Reducer", "Reduction", "Tensor", "acos", "acosh", "asin", "asinh", "atan", "atan2",
    "atanh", "cbrt", "ceil", "compute", "compute_tuple", "const", "constant", "copysign", "cos",
    "cosh", "dim", "erf", "exp", "exp2", "expm1", "floor", "function", "isfinite", "isinf",
    "isnan", "log", "log1p", "log2", "log10", "max", "maximum", "min", "minimum", "placeholder",
    "prod", "reduce_axis", "reducer", "rint", "rsqrt", "scan", "select", "sin", "sinh", "sqrt",
    "sum", "tan", "tanh", "trunc",
]  # fmt: skip
