"""Grows small ONNX graphs at random, node by node, from the recipes in random_recipes.py.

ONNX Runtime evaluates each node as it is drawn, so recipes see real shapes and values, and need
not be sure that what they draw is legal. Every tensor also has two shadows, into which each
rounding operator puts opposite errors. A node is dropped if its shadows drift from its value, as
they do at a near tie or a cancellation. What remains is well conditioned, so the final comparison
needs no excuses.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from harness import TOLERANCE, reference_session
from onnx_models import make_model

OPSETS = [7, 9, 10, 11, 12, 13, 14, 17, 18, 19, 21, 22, 23]
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70]
ROUNDING = 5e-7
MAX_DRIFT = TOLERANCE / 5
MAX_ELEMENTS = 40_000
MAX_MAGNITUDE = 10_000
REFUSALS = (
    onnx.defs.SchemaError,
    onnx.shape_inference.InferenceError,
    ort_errors.Fail,
    ort_errors.InvalidArgument,
    ort_errors.InvalidGraph,
    ort_errors.NotImplemented,
    ort_errors.RuntimeException,
)


class Unfit(Exception):
    """The recipe found no operand, or drew a node that cannot serve."""


@dataclass(eq=False)
class Tensor:
    name: str
    value: np.ndarray
    shadows: tuple

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim

    @property
    def dtype(self):
        return self.value.dtype


def magnitude(array):
    return float(np.abs(array.astype(np.float64)).max(initial=0))


def broadcasts(one, other):
    return all(a == b or 1 in (a, b) for a, b in zip(one[::-1], other[::-1], strict=False))


def is_float(tensor):
    return tensor.dtype.kind == "f"


class Graph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.opset = self.choice(OPSETS)
        self.nodes, self.inputs, self.constants, self.tensors = [], {}, {}, []
        self.used = set()
        self.serial = 0

    def choice(self, options):
        if not len(options):
            raise Unfit
        return options[self.random.integers(len(options))]

    def require(self, condition):
        if not condition:
            raise Unfit

    def chance(self, probability):
        return self.random.random() < probability

    def integer(self, low, high):
        return self.choice(range(low, high + 1))

    def integers(self, low, high, count):
        return [self.integer(low, high) for _ in range(count)]

    def axes(self, rank, count=None):
        """Distinct axes, some of them counted from the end where the opset allows it."""
        count = self.integer(1, rank) if count is None else count
        if count > rank:
            raise Unfit
        chosen = self.random.permutation(rank)[:count].tolist()
        return [a - rank if self.opset >= 11 and self.chance(0.3) else a for a in chosen]

    def axis(self, x):
        return self.axes(x.rank, 1)[0]

    def name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def leaf(self, value, constant=None):
        value = np.asarray(value)
        constant = self.chance(0.5) if constant is None else constant
        name = self.name("c" if constant else "x")
        (self.constants if constant else self.inputs)[name] = value
        return Tensor(name, value, (value, value))

    def fresh(self, shape, dtype=np.float32, constant=None):
        shape, kind = tuple(shape), np.dtype(dtype).kind
        if np.prod(shape) > MAX_ELEMENTS:
            raise Unfit
        drawn = () if self.chance(0.1) else shape
        if kind == "f":
            value = self.random.standard_normal(drawn)
        else:
            value = self.random.integers(-8 if kind == "i" else 0, 2 if kind == "b" else 9, drawn)
        return self.leaf(np.broadcast_to(value, shape).astype(dtype), constant)

    def start(self, rank=None, dtype=None):
        rank = self.choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 5]) if rank is None else rank
        shape = [0 if self.chance(0.03) else self.choice(SIZES) for _ in range(rank)]
        dtype = dtype or self.choice([np.float32] * 8 + [np.float64, np.int32, np.int64, np.uint8])
        self.tensors.append(self.fresh(shape, dtype, constant=self.chance(0.15)))
        return self.tensors[-1]

    def pick(self, kinds="fiub", ranks=range(7), empty=True):
        """An earlier tensor, most often a recent one, so that chains and diamonds both arise."""
        fit = [
            tensor
            for tensor in self.tensors
            if tensor.dtype.kind in kinds and tensor.rank in ranks and (empty or tensor.value.size)
        ]
        return self.choice(fit[-2:] if self.chance(0.6) else fit)

    def partner(self, x, dtype=None):
        """A tensor that broadcasts with x."""
        dtype = dtype or x.dtype
        fit = [
            other
            for other in self.tensors
            if other.dtype == dtype and broadcasts(x.shape, other.shape)
        ]
        if fit and self.chance(0.6):
            return self.choice(fit)
        shape = [1 if self.chance(0.3) else size for size in x.shape[self.integer(0, x.rank) :]]
        return self.fresh(shape, dtype)

    def make_node(self, op, operands, outputs, named):
        """Each of `named` becomes an attribute or an input, as the opset has it."""
        schema = onnx.defs.get_schema(op, self.opset)
        formal = [parameter.name for parameter in schema.inputs]
        operands, attributes = list(operands), {}
        for name, value in named.items():
            if value is None:
                continue
            if name in schema.attributes and not isinstance(value, Tensor):
                is_array = isinstance(value, np.ndarray | np.generic)
                attributes[name] = value.tolist() if is_array else value
            elif name in formal:
                operands += [None] * (formal.index(name) + 1 - len(operands))
                if not isinstance(value, Tensor):
                    dtype = np.int64 if isinstance(value, list) else None
                    value = self.leaf(np.asarray(value, dtype), constant=True)
                operands[formal.index(name)] = value
            else:
                raise Unfit
        if [] in attributes.values():
            raise Unfit
        names = [operand.name if operand else "" for operand in operands]
        results = [self.name(op.lower()) for _ in range(outputs)]
        return helper.make_node(op, names, results, **attributes), [x for x in operands if x]

    def evaluate(self, node, operands):
        """The node's results for the values, and then for each of the shadows."""
        fixed = {x.name: x.value for x in operands if x.name in self.constants}
        live = [x for x in operands if x.name not in fixed]
        model = make_model([node], {x.name: x.value for x in live}, None, fixed, self.opset)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        session = reference_session(model)
        feeds = [{x.name: (x.value, *x.shadows)[i] for x in live} for i in range(3)]
        runs = [[np.asarray(result) for result in session.run(None, feed)] for feed in feeds]
        # Where ONNX and ONNX Runtime disagree on a shape, there is no reference.
        for declared, result in zip(model.graph.output, runs[0], strict=True):
            dims = declared.type.tensor_type.shape.dim
            if any(
                dim.HasField("dim_value") and dim.dim_value != size
                for dim, size in zip(dims, result.shape, strict=False)
            ):
                raise Unfit
        return runs

    def conditioned(self, name, value, shadows, error):
        if value.size > MAX_ELEMENTS or value.ndim > 6 or not magnitude(value) <= MAX_MAGNITUDE:
            raise Unfit
        allowed = 0
        if value.dtype.kind == "f":
            allowed = MAX_DRIFT * magnitude(value)
            noise = error * self.random.choice([-1, 1], value.shape)
            noise *= self.random.uniform(0.7, 1, value.shape)
            shadows = [np.asarray(shadows[0] + noise), np.asarray(shadows[1] - noise)]
        if not all(magnitude(s.astype(np.float64) - value) <= allowed for s in shadows):
            raise Unfit
        return Tensor(name, value, tuple(s.astype(value.dtype) for s in shadows))

    def add(self, op, *operands, rounds=False, outputs=1, captured=(), **named):
        """Appends a node, and returns its first result.

        `rounds` says that its floats are not exact. `captured` lists what its inner graphs read.
        """
        try:
            node, operands = self.make_node(op, operands, outputs, named)
            operands += captured
            runs = self.evaluate(node, operands)
        except REFUSALS as refusal:
            raise Unfit from refusal
        floats = [x.value for x in operands if is_float(x)]
        results = [
            self.conditioned(
                name, value, shadows, rounds * ROUNDING * max(map(magnitude, [value, *floats]))
            )
            for name, value, *shadows in zip(node.output, *runs, strict=True)
        ]
        self.nodes.append(node)
        self.used.update(operand.name for operand in operands)
        self.tensors += results
        return results[0]

    def finish(self):
        """The model, and values for its inputs."""
        used = self.used
        made = [name for node in self.nodes for name in node.output]
        outputs = [name for name in made if name not in used or self.chance(0.1)]
        inputs = {name: value for name, value in self.inputs.items() if name in used}
        constants = {name: value for name, value in self.constants.items() if name in used}
        values = {tensor.name: tensor.value for tensor in self.tensors}
        declared = {name: values[name] for name in outputs}
        return make_model(self.nodes, inputs, declared, constants, self.opset), inputs


def random_graph(seed, recipes):
    graph = Graph(seed)
    size = graph.integer(4, 24)
    # A graph that keeps to a few recipes has their combinations far more often.
    favourites = [graph.choice(recipes) for _ in range(graph.choice([4, 8, 100]))]
    while len(graph.nodes) < size:
        try:
            with np.errstate(all="ignore"):
                if not graph.tensors or graph.chance(0.05):
                    graph.start()
                graph.choice(favourites if graph.chance(0.9) else recipes)(graph)
        except Unfit:
            continue
    return graph.finish()
