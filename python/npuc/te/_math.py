"""Functions of floats, under NumPy's names. docs/arithmetic.md states their accuracy."""

from collections.abc import Callable

from npuc.te._expressions import Expr, Operand, apply


def _unary(op: str, dtype: str | None = None) -> Callable[[Operand], Expr]:
    return lambda x: apply(op, {"float": f"math.{op}"}, x, dtype=dtype)


def _binary(op: str) -> Callable[[Operand, Operand], Expr]:
    return lambda x, y: apply(op, {"float": f"math.{op}"}, x, y)


acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
cbrt = _unary("cbrt")
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
erf = _unary("erf")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
floor = _unary("floor")
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
rsqrt = _unary("rsqrt")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")
rint = _unary("roundeven")
isfinite = _unary("isfinite", "bool")
isinf = _unary("isinf", "bool")
isnan = _unary("isnan", "bool")
atan2 = _binary("atan2")
copysign = _binary("copysign")
