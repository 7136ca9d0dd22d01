"""Tensors as a function in MLIR text."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from npuc._arguments import checked
from npuc._mlir import ELEMENT_TYPES, FORMULA_HEADER, Mlir, quote
from npuc._tensors import Array
from npuc.te._expressions import Expr, as_expr, const, postorder
from npuc.te._formula import Formula, Scope, literal, tensor_type
from npuc.te._tensors import Reduction, Scan, Stage, Tensor

_Node = Stage | Scan | Tensor


def _node(tensor: Tensor) -> _Node:
    return tensor.source if isinstance(tensor.source, Stage | Scan) else tensor


def _operands(node: _Node) -> list[_Node]:
    if isinstance(node, Stage):
        return [_node(expr.detail) for expr in node.expressions() if expr.op == "read"]
    return [_node(x) for x in (*node.initial, *node.next)] if isinstance(node, Scan) else []


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _dense(array: Array) -> str:
    if not array.size:
        return "dense<>"
    if array.dtype == bool:
        return f"dense<{str(array.tolist()).lower()}>"
    return f'dense<"0x{array.tobytes().hex()}">'


class _Printer:
    def __init__(self, roots: Sequence[_Node]) -> None:
        self.nodes = postorder(roots, _operands)
        self.reducers: list[str] = []
        self._reducer_names: dict[object, str] = {}
        self._stage_names: set[str] = set()
        for node in self.nodes:
            if isinstance(node, Stage) and node.name is not None:
                if node.name in self._stage_names:
                    raise ValueError(f"two stages are called {node.name!r}")
                self._stage_names.add(node.name)
        # For each node, the scans on whose steps or states it depends.
        scans = [node for node in self.nodes if isinstance(node, Scan)]
        owners = {id(x): scan for scan in scans for x in (scan.step, *scan.states)}
        self._scans: dict[int, set[Scan]] = {}
        for node in self.nodes:
            own = node.expressions() if isinstance(node, Stage) else [node]
            found = {owners[id(x)] for x in own if id(x) in owners}
            found = found.union(*(self._scans[id(operand)] for operand in _operands(node)))
            self._scans[id(node)] = found - {node}

    def name_of(self, scope: Scope, tensor: Tensor) -> str:
        node = _node(tensor)
        if id(node) not in scope.names:
            raise ValueError(f"the tensor {tensor.name or tensor_type(tensor)!r} is not an input")
        count = (
            1
            if isinstance(node, Tensor)
            else len(node.terms if isinstance(node, Stage) else node.states)
        )
        return scope.names[id(node)] + (f"#{tensor.position}" if count > 1 else "")

    def block(self, scope: Scope, scans: tuple[Scan, ...]) -> list[str]:
        """Defines what belongs inside these scans, the outermost of which is first."""
        lines = []
        for node in self.nodes:
            if not {*scans[-1:]} <= self._scans[id(node)] <= {*scans}:
                continue
            if isinstance(node, Stage):
                count, (head, *rest) = len(node.terms), self._stage(scope, node)
            elif isinstance(node, Scan):
                count, (head, *rest) = len(node.states), self._scan(scope, node, scans)
            elif isinstance(node.source, np.ndarray):
                head = f"arith.constant {_dense(node.source)} : {tensor_type(node)}"
                count, rest = 1, []
            else:
                continue
            scope.names[id(node)] = name = scope.fresh()
            lines += [f"{name}{f':{count}' if count > 1 else ''} = {head}", *rest]
        return lines

    def _formula(self, scope: Scope) -> Formula:
        return Formula(scope, lambda tensor: self.name_of(scope, tensor))

    def _axes(self, scope: Scope, formula: Formula, axes: Sequence[Expr]) -> str:
        extents = [formula.index(axis.detail.extent) for axis in axes]
        if formula.lines:
            raise ValueError("an extent may only add te.dim, and multiply or divide it by numbers")
        names = [scope.define(axis, axis.detail.name) for axis in axes]
        return ", ".join(f"{name} < {size}" for name, size in zip(names, extents, strict=True))

    def _reducer(self, reduction: Reduction) -> str:
        reducer, dtypes = reduction.reducer, [term.dtype for term in reduction.terms]
        if isinstance(reducer.combine, str):
            return reducer.combine
        key = (reducer, *dtypes)
        if key not in self._reducer_names:
            self._reducer_names[key] = name = f"@te.reducer{len(self._reducer_names)}"
            scope, arguments = Scope(), [Expr("argument", dtype) for dtype in dtypes * 2]
            names = ", ".join(scope.define(argument, "x") for argument in arguments)
            value = reducer.combine(*arguments)
            values = value if isinstance(value, list | tuple) else [value]
            totals = [as_expr(x, dtype) for x, dtype in zip(values, dtypes, strict=False)]
            if len(values) != len(dtypes) or [total.dtype for total in totals] != dtypes:
                raise TypeError(f"the reducer must give {', '.join(dtypes)}, as its terms are")
            identity = ", ".join(map(literal, map(const, reducer.identity, dtypes)))
            head = f"te.reducer {name} {reducer.modifier}({names}) identity [{identity}] {{"
            self.reducers += [head, *_indented(self._formula(scope).finish(totals)), "}"]
        return self._reducer_names[key]

    def _new_stage_name(self) -> str:
        number = len(self._stage_names)
        while (name := f"stage{number}") in self._stage_names:
            number += 1
        self._stage_names.add(name)
        return name

    def _stage(self, outer: Scope, stage: Stage) -> list[str]:
        scope, name = Scope(outer), self._new_stage_name() if stage.name is None else stage.name
        formula = self._formula(scope)
        head = f"te.compute {quote(name)} ({self._axes(scope, formula, stage.axes)})"
        if (reduction := stage.reduction) is not None:
            head += (
                f" reduce {self._reducer(reduction)} ({self._axes(scope, formula, reduction.axes)})"
            )
            if reduction.conditions:
                head += f" where {formula.conditions(reduction.conditions)}"
            if formula.lines:
                raise ValueError(
                    "a reduction's `where` must join with & the comparisons <, <=, > or >= of "
                    "indices; for any other condition, select the identity"
                )
        types = ", ".join(ELEMENT_TYPES[term.dtype] for term in stage.terms)
        return [f"{head} -> {types} {{", *_indented(formula.finish(stage.terms)), "}"]

    def _scan(self, outer: Scope, scan: Scan, scans: tuple[Scan, ...]) -> list[str]:
        scope = Scope(outer)
        step = self._axes(scope, self._formula(scope), [scan.step])
        states = ", ".join(
            f"{scope.define(state, state.name or '')} = {self.name_of(outer, initial)}"
            for state, initial in zip(scan.states, scan.initial, strict=True)
        )
        body = self.block(scope, (*scans, scan))
        names = ", ".join(self.name_of(scope, x) for x in scan.next)
        body.append(f"te.next {names} : {', '.join(map(tensor_type, scan.next))}")
        types = ", ".join(map(tensor_type, scan.states))
        return [f"te.scan {step} state ({states}) : {types} {{", *_indented(body), "}"]


def _typed(tensor: Tensor, name: str | None, dims: Sequence[str] = ()) -> str:
    attributes = [] if name is None else [f"npuc.name = {quote(name)}"]
    attributes += [f"npuc.dims = [{', '.join(map(quote, dims))}]"] if dims else []
    return tensor_type(tensor) + (f" {{{', '.join(attributes)}}}" if attributes else "")


@checked
def function(
    inputs: Sequence[Tensor],
    outputs: Tensor | Sequence[Tensor] | Mapping[str, Tensor],
    name: str = "main",
) -> Mlir:
    """An entry point, for npuc.compile or npuc.Module. Inputs and outputs keep their names."""
    outputs = [outputs] if isinstance(outputs, Tensor) else outputs
    if isinstance(outputs, Mapping):
        results: list[tuple[str | None, Tensor]] = list(outputs.items())
    else:
        results = [(None if x.position else x.name, x) for x in outputs]
    if not results:
        raise ValueError("a function needs an output")
    named: dict[str, Tensor] = {}
    for label, tensor in results:
        if label is not None and named.setdefault(label, tensor) is not tensor:
            raise ValueError(f"two outputs are called {label!r}")
    scope, arguments = Scope(), []
    for tensor in inputs:
        if tensor.source is not None or id(tensor) in scope.names:
            raise ValueError("the inputs must be placeholders, each given once")
        scope.names[id(tensor)] = scope.fresh()
        dims = [size.detail for size in tensor.shape if isinstance(size, Expr)]
        arguments.append(f"{scope.names[id(tensor)]}: {_typed(tensor, tensor.name, dims)}")
    printer = _Printer([_node(tensor) for _, tensor in results])
    body = printer.block(scope, ())
    names = ", ".join(printer.name_of(scope, tensor) for _, tensor in results)
    body.append(f"return {names} : {', '.join(tensor_type(tensor) for _, tensor in results)}")
    types = ", ".join(_typed(tensor, label) for label, tensor in results)
    head = f"func.func @{quote(name)}({', '.join(arguments)}) -> ({types}) {{"
    lines = [*printer.reducers, head, *_indented([*scope.dim_definitions(), *body]), "}"]
    return Mlir("\n".join([FORMULA_HEADER, *lines]) + "\n")
