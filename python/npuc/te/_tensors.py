"""Tensors, and what defines them."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from npuc._arguments import checked, is_list
from npuc._mlir import type_name
from npuc._tensors import Array, as_array
from npuc.te._expressions import Expr, Operand, as_expr, bits_of, kind_of, postorder

Extent = int | Expr


@dataclass(frozen=True)
class Axis:
    """The detail of an Expr that is an axis, or the step of a scan."""

    name: str
    extent: Extent
    is_reduced: bool = False


@dataclass(frozen=True, eq=False)
class Tensor:
    """`A[i, j]` reads an element, and the compiler must be able to prove that it exists."""

    shape: tuple[Extent, ...]
    dtype: str
    name: str | None
    source: "Stage | Scan | Array | None" = field(repr=False)  # None for an input or a state
    position: int = field(default=0, repr=False)  # among its source's results

    def _indices(self, indices: Sequence[Operand]) -> list[Expr]:
        if len(indices) != len(self.shape):
            raise IndexError(f"{len(indices)} indices for a tensor of rank {len(self.shape)}")
        values = [as_expr(index, "int64") for index in indices]
        for value in values:
            if kind_of(value.dtype) not in ("int", "uint"):
                raise TypeError(f"an index must be an integer, not {value.dtype}")
        return [value.astype("int64") for value in values]

    def __getitem__(self, indices: Operand) -> Expr:
        positions = self._indices(indices if isinstance(indices, tuple) else (indices,))
        return Expr("read", self.dtype, *positions, detail=self)

    def __iter__(self) -> NoReturn:
        raise TypeError("a tensor cannot be iterated over")

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a tensor is no operand or condition; read an element, as in A[i]")

    # Python's own would answer, and a formula would take that for a constant.
    __array_ufunc__ = None
    __eq__ = __ne__ = __bool__ = _refuse
    __hash__ = object.__hash__

    def read(self, *indices: Operand, otherwise: Operand, where: Expr | None = None) -> Expr:
        """Gives `otherwise` unless the element exists and `where` holds."""
        positions, fallback = self._indices(indices), as_expr(otherwise, self.dtype)
        if fallback.dtype != self.dtype:
            raise TypeError(f"`otherwise` must be {self.dtype}, not {fallback.dtype}")
        guard = _conditions(where)
        for position, size in zip(positions, self.shape, strict=True):
            guard += [position >= 0, position < size]
        if not guard:
            return self[()]
        return Expr("read", self.dtype, *positions, fallback, *guard, detail=self)


def _conditions(where: Expr | None) -> list[Expr]:
    """Comparisons of indices, which must all hold."""
    if where is None:
        return []
    where = as_expr(where)
    if where.dtype != "bool":
        raise TypeError(f"`where` must be bool, not {where.dtype}")
    if where.op == "arith.andi":
        return [part for operand in where.operands for part in _conditions(operand)]
    if where.op.startswith("arith.cmpi s"):
        left, right = (operand.astype("int64") for operand in where.operands)
        return [Expr(where.op, "bool", left, right, detail=where.detail)]
    return [where.astype("int64") >= 1]


@dataclass(frozen=True, eq=False)
class Reduction:
    """It must be the whole formula of a stage."""

    reducer: "Reducer"
    terms: tuple[Expr, ...]
    axes: tuple[Expr, ...]
    conditions: tuple[Expr, ...]

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a reduction must be the whole formula of a stage; give it a te.compute of its own, "
            "and read that in another"
        )

    __array_ufunc__ = None
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refuse
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _refuse
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = __neg__ = __abs__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__ = astype = _refuse


def _check_width(name: str, dtype: str) -> None:
    """A total has its terms' type, where NumPy's would be wider."""
    if kind_of(dtype) != "float" and bits_of(dtype) < 32:
        logic = "; te.max is `any`, and te.min is `all`" if dtype == "bool" else ""
        raise TypeError(
            f"a {name} of {dtype} would be {dtype} too; widen the term with astype('int32'){logic}"
        )


@dataclass(frozen=True, eq=False)
class Reducer:
    """Calling it gives a reduction of one term, or of a tuple."""

    combine: str | Callable[..., Any]  # the name of a built-in one
    identity: tuple[Any, ...] = ()
    modifier: str = ""

    def __call__(
        self, terms: Operand, over: Expr | Sequence[Expr], where: Expr | None = None
    ) -> Reduction:
        axes = _as_tuple(over)
        if not axes or not all(
            isinstance(axis, Expr) and axis.op == "axis" and axis.detail.is_reduced for axis in axes
        ):
            hint = f"; te.{self.combine}imum takes two values" * (self.combine in ("max", "min"))
            raise TypeError(f"`over` takes what te.reduce_axis gives, or a list of those{hint}")
        if len(set(map(id, axes))) < len(axes):
            raise ValueError("`over` has one axis twice")
        values = tuple(map(as_expr, _as_tuple(terms)))
        if self.combine in ("add", "mul"):
            for value in values:
                _check_width("sum" if self.combine == "add" else "product", value.dtype)
        if callable(self.combine) and len(values) != len(self.identity):
            raise TypeError(f"the reducer takes {len(self.identity)} terms, not {len(values)}")
        return Reduction(self, values, axes, tuple(_conditions(where)))


sum, prod, max, min = Reducer("add"), Reducer("mul"), Reducer("max"), Reducer("min")


@checked
def reducer(
    combine: Callable[..., Any], identity: Any, *, ordered: bool = False, trusted: bool = False
) -> Reducer:
    """`combine` takes the totals and then the terms. docs/kernels.md gives its laws."""
    return Reducer(combine, _as_tuple(identity), "ordered" if ordered else "trusted" * trusted)


@dataclass(frozen=True, eq=False)
class Stage:
    name: str | None
    axes: tuple[Expr, ...]
    terms: tuple[Expr, ...]
    reduction: Reduction | None

    def expressions(self) -> list[Expr]:
        conditions = self.reduction.conditions if self.reduction is not None else ()
        return postorder([*conditions, *self.terms], lambda expr: expr.operands)


@dataclass(frozen=True, eq=False)
class Scan:
    step: Expr
    initial: tuple[Tensor, ...]
    states: tuple[Tensor, ...]
    next: tuple[Tensor, ...]


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if is_list(value) else (value,)


def _extent(size: Any) -> Extent:
    if not isinstance(size, Expr):
        if operator.index(size) < 0:
            raise ValueError(f"an extent cannot be {size}")
        return operator.index(size)
    leaves = [e for e in postorder([size], lambda e: e.operands) if e.op in ("axis", "read")]
    if leaves or size.dtype != "int64":
        raise TypeError("an extent must be an integer, or arithmetic on te.dim")
    return size


def _parameter_names(function: Callable[..., Any], count: int, stem: str) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else f"{stem}{i}" for i in range(count)]


def _axis(extent: Extent, name: str) -> Expr:
    return Expr("axis", "int64", detail=Axis(name, _extent(extent)))


@checked
def reduce_axis(extent: Extent, name: str = "k") -> Expr:
    """An axis from 0 to below `extent`."""
    return Expr("axis", "int64", detail=Axis(name, _extent(extent), is_reduced=True))


@checked
def placeholder(
    shape: Extent | Sequence[Extent], dtype: Any = "float32", name: str | None = None
) -> Tensor:
    """An input. Each size is a number or a te.dim."""
    sizes = tuple(map(_extent, _as_tuple(shape)))
    if any(isinstance(size, Expr) and size.op != "dim" for size in sizes):
        raise TypeError("an input's size must be a number or a te.dim, without arithmetic")
    return Tensor(sizes, type_name(dtype), name, None)


def constant(value: Any) -> Tensor:
    """A copy of a tensor, which becomes part of the artifact."""
    array = as_array(value, "the constant")
    array = array.astype(array.dtype.newbyteorder("="), order="C")
    return Tensor(array.shape, type_name(array.dtype), None, array)


@checked
def compute_tuple(
    shape: Extent | Sequence[Extent], formula: Callable[..., Any], name: str | None = None
) -> tuple[Tensor, ...]:
    """A stage with several results, for a formula or a reduction that gives a tuple."""
    sizes = tuple(map(_extent, _as_tuple(shape)))
    axes = tuple(map(_axis, sizes, _parameter_names(formula, len(sizes), "i")))
    value = formula(*axes)
    reduction = value if isinstance(value, Reduction) else None
    terms = tuple(map(as_expr, _as_tuple(value))) if reduction is None else reduction.terms
    stage = Stage(name, axes, terms, reduction)
    return tuple(Tensor(sizes, term.dtype, name, stage, i) for i, term in enumerate(terms))


def compute(
    shape: Extent | Sequence[Extent], formula: Callable[..., Any], name: str | None = None
) -> Tensor:
    """A stage. `formula` takes an index for each dimension; its parameters name the loops."""
    results = compute_tuple(shape, formula, name)
    if len(results) != 1:
        raise TypeError(f"the formula gives {len(results)} values; use te.compute_tuple")
    return results[0]


@checked
def scan(steps: Extent, initial: Tensor | Sequence[Tensor], step: Callable[..., Any]) -> Any:
    """`step` takes the step's number and the states, and gives the next states.

    The result has every step's states, stacked: one tensor, or a tuple for a list of states.
    """
    first = _as_tuple(initial)
    counter, *names = _parameter_names(step, len(first) + 1, "state")
    states = tuple(Tensor(x.shape, x.dtype, n, None) for x, n in zip(first, names, strict=True))
    number = _axis(steps, counter)
    following = _as_tuple(step(number, *states))
    if len(following) != len(first) or not all(isinstance(x, Tensor) for x in following):
        raise TypeError(f"a step must give {len(first)} tensors, one for each state")
    source = Scan(number, first, states, following)
    results = tuple(
        Tensor((number.detail.extent, *x.shape), x.dtype, None, source, i)
        for i, x in enumerate(first)
    )
    return results[0] if isinstance(initial, Tensor) else results
