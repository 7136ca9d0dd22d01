"""Writes graphs of integer operators as MLIR, and works out their values with NumPy on the way."""

import itertools
from dataclasses import dataclass

import numpy as np

ELEMENTS = {"int8": "i8", "uint8": "ui8", "int32": "i32"}


@dataclass
class Tensor:
    name: str
    value: np.ndarray

    @property
    def type(self):
        sizes = "".join(f"{size}x" for size in self.value.shape)
        return f"tensor<{sizes}{ELEMENTS[self.value.dtype.name]}>"


def windows(x, sizes, filler, strides=None, dilations=None, pads=None):
    """For each tap of a window, its position and what it reads."""
    rank = len(sizes)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0, 0] * rank
    x = np.pad(x, [(0, 0)] * 2 + [(pads[i], pads[rank + i]) for i in range(rank)],
               constant_values=filler)  # fmt: skip
    for tap in itertools.product(*map(range, sizes)):
        cuts = [
            slice(k * gap, extent - (size - 1 - k) * gap, stride)
            for k, size, stride, gap, extent in zip(
                tap, sizes, strides, dilations, x.shape[2:], strict=True
            )
        ]
        yield tap, x[(..., *cuts)]


class Graph:
    """With `shifts_only`, every scale is a power of two and every zero point the middle."""

    def __init__(self, seed=0, shifts_only=False):
        self.random = np.random.default_rng(seed)
        self.shifts_only = shifts_only
        self.inputs, self.lines = [], []

    def draw(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def zero_point(self, dtype):
        middle = np.iinfo(dtype).min + 128
        return middle if self.shifts_only else middle + int(self.random.integers(-40, 40))

    def input(self, *shape, dtype=np.uint8):
        self.inputs.append(Tensor(f"%x{len(self.inputs)}", self.draw(shape, dtype)))
        return self.inputs[-1]

    def constant(self, value, dtype=np.int32):
        result = Tensor(f"%v{len(self.lines)}", np.asarray(value).astype(dtype))
        self.lines.append(constant_line(result))
        return result

    def op(self, kind, operands, value, **attributes):
        result = Tensor(f"%v{len(self.lines)}", np.asarray(value))
        names = ", ".join(operand.name for operand in operands)
        types = ", ".join(operand.type for operand in operands)
        listed = ", ".join(f"{key} = {given}" for key, given in attributes.items())
        self.lines.append(
            f"{result.name} = graph.{kind} {names} {{{listed}}} : {types} -> {result.type}"
            f' loc("{kind}{len(self.lines)}")'
        )
        return result

    def text(self, *results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.inputs)
        names, types = ", ".join(y.name for y in results), ", ".join(y.type for y in results)
        body = "\n  ".join([*self.lines, f"return {names} : {types}"])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"

    def requantize(self, x, axis=None, dtype=np.uint8, relu=False):
        """Spreads the sums over the 8 bits, with parameters that differ along `axis`."""
        shape = [] if axis is None else [x.value.shape[axis]] + [1] * (x.value.ndim - 1 - axis)
        spread = max(int(x.value.std()), 64)
        bias = self.random.integers(-spread // 2, spread // 2, shape) - int(x.value.mean())
        bits = 4 if self.shifts_only else 20
        most = 2**bits + 1 if self.shifts_only else 2 ** (bits + 1)
        multiplier = self.random.integers(2**bits, most, shape)
        shift = bits + spread.bit_length() - 6 + self.random.integers(0, 2, shape)
        zero, limits = self.zero_point(dtype), np.iinfo(dtype)
        low = zero if relu else limits.min
        scaled = ((x.value.astype(np.int64) + bias) * multiplier + (1 << shift >> 1)) >> shift
        value = np.clip(scaled + zero, low, limits.max).astype(dtype)
        operands = [self.constant(bias), self.constant(multiplier), self.constant(shift, np.int8)]
        to = ELEMENTS[np.dtype(dtype).name]
        return self.op("requantize", [x, *operands], value, to=to, zero_point=zero, min=low)

    def conv_sums(self, x, outputs, sizes, weight_zero=None, group=1, **window):
        """`weight_zero`, which may be one for each output, makes the weights unsigned."""
        dtype = np.int8 if weight_zero is None else np.uint8
        shape = (outputs, x.value.shape[1] // group, *sizes)
        weight = self.constant(self.draw(shape, dtype), dtype)
        zero = self.constant(self.zero_point(x.value.dtype), x.value.dtype)
        operands, w = [x, weight, zero], weight.value.astype(np.int32)
        if weight_zero is not None:
            operands.append(self.constant(weight_zero, dtype))
            w = (w.T - weight_zero).T
        w, total = w.reshape(group, -1, *shape[1:]), 0
        for tap, read in windows(x.value.astype(np.int32) - zero.value, sizes, 0, **window):
            grouped = read.reshape(len(read), group, -1, *read.shape[2:])
            total = total + np.einsum("ngi...,goi->ngo...", grouped, w[(..., *tap)])
        value = total.reshape(len(total), outputs, *total.shape[3:]).astype(np.int32)
        return self.op("conv_integer", operands, value, group=group, **window)

    def conv(self, x, outputs, sizes=(1, 1), relu=False, dtype=np.uint8, **options):
        return self.requantize(self.conv_sums(x, outputs, sizes, **options), 1, dtype, relu)

    def matmul(self, a, b):
        """`b` is a tensor, or the shape of constant weights."""
        if not isinstance(b, Tensor):
            b = self.constant(self.draw(b, np.int8), np.int8)
        zeros = [self.constant(self.zero_point(x.value.dtype), x.value.dtype) for x in (a, b)]
        value = (a.value.astype(np.int32) - zeros[0].value) @ (
            b.value.astype(np.int32) - zeros[1].value
        )
        sums = self.op("matmul_integer", [a, b, *zeros], value)
        return self.requantize(sums, value.ndim - 1)

    def max_pool(self, x, sizes, **window):
        reads = [read for _, read in windows(x.value, sizes, np.iinfo(x.value.dtype).min, **window)]
        return self.op("max_pool", [x], np.max(reads, 0), kernel_shape=list(sizes), **window)

    def average_pool(self, x, sizes, **window):
        value = sum(read for _, read in windows(x.value.astype(np.int32), sizes, 0, **window))
        return self.requantize(self.op("sum_pool", [x], value, kernel_shape=list(sizes), **window))

    def binary(self, kind, a, b):
        functions = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
        function = (functions | {"min": np.minimum, "max": np.maximum})[kind]
        return self.op(kind, [a, b], function(a.value, b.value))

    def centred(self, x):
        wide = self.op("cast", [x], x.value.astype(np.int32), to="i32")
        return self.binary("sub", wide, self.constant(self.zero_point(x.value.dtype)))

    def add(self, a, b, kind="add"):
        factors = (4, 2) if self.shifts_only else (1234, 987)
        terms = [
            self.binary("mul", self.centred(x), self.constant(factor))
            for x, factor in zip((a, b), factors, strict=True)
        ]
        return self.requantize(self.binary(kind, *terms))

    def multiply(self, a, b):
        return self.requantize(self.binary("mul", self.centred(a), self.centred(b)))

    def lookup(self, x, dtype=np.uint8):
        table = self.constant(self.draw(256, dtype), dtype)
        return self.op("lookup", [x, table], table.value[x.value.view(np.uint8)])

    def clip(self, x, low, high):
        return self.op("clip", [x], np.clip(x.value, low, high), min=low, max=high)

    def concat(self, *parts, axis=1):
        return self.op("concat", parts, np.concatenate([x.value for x in parts], axis), axis=axis)

    def slice(self, x, axis, start, end):
        value = x.value[(slice(None),) * axis + (slice(start, end),)]
        return self.op("slice", [x], value, starts=[start], ends=[end], axes=[axis])

    def pad(self, x, pads, filler):
        widths = list(zip(pads[: x.value.ndim], pads[x.value.ndim :], strict=True))
        value = np.pad(x.value, widths, constant_values=filler)
        return self.op("pad", [x, self.constant(filler, x.value.dtype)], value, pads=pads)

    def reshape(self, x, *shape):
        return self.op("reshape", [x], x.value.reshape(shape), shape=list(shape))

    def transpose(self, x, *order):
        return self.op("transpose", [x], x.value.transpose(order), perm=list(order))


def constant_line(tensor):
    data = tensor.value.tobytes().hex()
    return f'{tensor.name} = arith.constant dense<"0x{data}"> : {tensor.type}'
