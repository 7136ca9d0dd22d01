"""What random graphs are made of. A recipe adds a node or a few to a random_graphs.Graph."""

import math

import numpy as np
from onnx import helper, numpy_helper

from onnx_models import node, value_info

RECIPES = []
IMAGES = (3, 4, 5)
SOME_RANK = range(1, 7)


def recipe(weight=1):
    def register(function):
        RECIPES.extend([function] * weight)
        return function

    return register


def words(g, text):
    return g.choice(text.split())


def maybe(g, value):
    return value if g.chance(0.5) else None


# Elementwise


@recipe(3)
def exact_unary(g):
    op = words(g, "Relu Relu Neg Abs Floor Ceil Round Sign Identity Not BitwiseNot IsNaN IsInf")
    g.add(op, g.pick())


@recipe(4)
def rounded_unary(g):
    op = words(
        g,
        "Exp Tanh Sigmoid Erf Sin Cos Tan Atan Asinh Sinh Cosh Softplus Softsign Elu Selu Celu "
        "LeakyRelu HardSigmoid HardSwish Gelu Mish ThresholdedRelu Shrink Reciprocal",
    )
    g.add(op, g.pick("f"), rounds=True)


@recipe()
def partial_unary(g):
    x = g.add("Sigmoid", g.pick("f"), rounds=True)
    g.add(words(g, "Sqrt Log Asin Acos Atanh Reciprocal"), x, rounds=True)


@recipe(7)
def arithmetic(g):
    x = g.pick("fiu")
    g.add(words(g, "Add Add Sub Mul"), *[x, g.partner(x)][:: g.choice([1, -1])], rounds=True)


@recipe()
def division(g):
    x = g.pick("fiu")
    divisor = g.partner(x)
    if not all(np.all(value) for value in (divisor.value, *divisor.shadows)):
        divisor = g.leaf(np.where(divisor.value == 0, 3, divisor.value).astype(x.dtype))
    if g.chance(0.6):
        g.add("Div", x, divisor, rounds=True)
    else:
        g.add("Mod", x, divisor, fmod=g.integer(0, 1), rounds=True)


@recipe()
def power(g):
    x = g.pick("f")
    g.add("Pow", x, g.leaf(x.dtype.type(g.choice([0, 0.5, 1, 2, 3, -1]))), rounds=True)


@recipe()
def variadic(g):
    x, op = g.pick("fi"), words(g, "Max Min Sum Mean")
    g.add(op, x, *(g.partner(x) for _ in range(g.integer(0, 2))), rounds=op in ("Sum", "Mean"))


@recipe(2)
def selection(g):
    x = g.pick("fiu")
    condition = g.add(words(g, "Equal Less Greater LessOrEqual GreaterOrEqual"), x, g.partner(x))
    if g.chance(0.3):
        condition = g.add(words(g, "And Or Xor"), condition, g.partner(condition))
    g.add("Where", condition, *[x, g.partner(x)][:: g.choice([1, -1])])


@recipe()
def bits(g):
    x = g.pick("iu")
    g.add(words(g, "BitwiseAnd BitwiseOr BitwiseXor"), x, g.partner(x))


@recipe()
def clip(g):
    x = g.pick("fi")
    g.add("Clip", x, min=maybe(g, x.dtype.type(-1)), max=maybe(g, x.dtype.type(g.integer(0, 2))))


@recipe()
def leak(g):
    x = g.pick("f", empty=False)
    g.add("PRelu", x, g.fresh(x.shape[g.integer(0, x.rank) :], x.dtype), rounds=True)


@recipe(2)
def cast(g):
    dtype = np.dtype(words(g, "float32 float32 float32 float64 int32 int64 bool"))
    x = g.pick()
    g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype), rounds=x.dtype == np.float64)


@recipe()
def quantisation(g):
    x = g.pick("f", empty=False)
    scale = g.leaf(np.float32(g.choice([0.03, 0.25])), constant=False)
    zero = g.leaf(g.choice([np.uint8(100), np.int8(-3)]))
    g.add("DequantizeLinear", g.add("QuantizeLinear", x, scale, zero), scale, zero, rounds=True)


# Movement


def transposed(g, x):
    order = g.random.permutation(x.rank).tolist()
    return g.add("Transpose", x, perm=order), np.argsort(order).tolist()


def reshaped(g, x):
    sizes, rest = [], x.value.size
    for _ in range(g.integer(0, 3)):
        sizes.append(g.choice([d for d in range(1, min(rest, 64) + 1) if rest % d == 0]))
        rest //= sizes[-1]
    sizes.insert(g.integer(0, len(sizes)), g.choice([rest, -1]))
    return g.add("Reshape", x, shape=sizes)


@recipe(4)
def transpose(g):
    transposed(g, g.pick(ranks=SOME_RANK))


@recipe(3)
def reshape(g):
    reshaped(g, g.pick())


@recipe(4)
def there_and_back(g):
    """Work between rearrangements that undo each other."""
    x = g.pick(ranks=SOME_RANK)
    earlier = g.tensors
    y, back = transposed(g, x) if g.chance(0.7) else (reshaped(g, x), None)
    g.tensors = [y]
    steps = [arithmetic, arithmetic, exact_unary, selection, cast]
    if back:
        steps += [pad, part, concat, reduction, softmax, expand]
    try:
        for _ in range(g.integer(0, 4)):
            g.choice(steps)(g)
        if back:
            g.add("Transpose", g.tensors[-1], perm=back)
        else:
            g.add("Reshape", g.tensors[-1], shape=list(x.shape))
    finally:
        g.tensors = earlier + g.tensors


@recipe(2)
def unit_dimensions(g):
    x = g.pick()
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance(0.5):
        g.add("Squeeze", x, axes=maybe(g, [g.choice(ones)]))
    elif g.chance(0.5):
        g.add("Unsqueeze", x, axes=g.axes(x.rank + 1, 1))
    else:
        g.add("Flatten", x, axis=g.integer(0, x.rank))


@recipe()
def expand(g):
    x = g.pick()
    sizes = [g.integer(1, 3) if size == 1 else g.choice([1, size]) for size in x.shape]
    g.add("Expand", x, shape=[2] * g.integer(0, 1) + sizes)


@recipe()
def tile(g):
    x = g.pick(ranks=SOME_RANK)
    g.add("Tile", x, repeats=g.integers(1, 2, x.rank))


@recipe(2)
def concat(g):
    x = g.pick(ranks=SOME_RANK)
    axis = g.axis(x)
    shape = list(x.shape)
    shape[axis] = g.integer(0, 5)
    alike = [other for other in g.tensors if (other.shape, other.dtype) == (x.shape, x.dtype)]
    parts = [x, g.choice(alike), g.fresh(shape, x.dtype)][: g.integer(1, 3)]
    g.add("Concat", *parts[:: g.choice([1, -1])], axis=axis)


@recipe()
def split(g):
    x = g.pick(ranks=SOME_RANK)
    axis = g.axis(x)
    first = g.integer(0, x.shape[axis])
    g.add("Split", x, axis=axis, split=[first, x.shape[axis] - first], outputs=2)


@recipe(2)
def part(g):
    x = g.pick(ranks=SOME_RANK)
    axes = g.axes(x.rank)
    steps = [g.choice([1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1 for _ in axes]
    bounds = [(g.choice([0, 0, 1, -3]), g.choice([-1, 4, 99, 99])) for _ in axes]
    bounds = [(a, b) if s > 0 else (b, -99) for (a, b), s in zip(bounds, steps, strict=True)]
    starts, ends = map(list, zip(*bounds, strict=True))
    g.add("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps if g.opset >= 10 else None)


@recipe(2)
def pad(g):
    x = g.pick("fi", SOME_RANK, empty=False)
    mode = words(g, "constant constant edge reflect" + " wrap" * (g.opset >= 19))
    least = -1 if mode == "constant" and min(x.shape) > 2 else 0
    pads = [g.choice([0, g.integer(least, min(2, size - 1))]) for size in x.shape * 2]
    value = g.fresh((), x.dtype) if g.opset >= 11 and mode == "constant" else None
    g.add("Pad", x, pads=pads, mode=mode, constant_value=maybe(g, value))


@recipe()
def blocks(g):
    g.add(words(g, "DepthToSpace SpaceToDepth"), g.pick("f", [4], empty=False), blocksize=2)


@recipe()
def triangle(g):
    g.add("Trilu", g.pick(ranks=range(2, 7)), upper=g.integer(0, 1), k=g.fresh((), np.int64))


@recipe(2)
def shape_arithmetic(g):
    x = g.pick(ranks=SOME_RANK, empty=False)
    shape = g.add("Shape", x)
    size = g.add("Gather", shape, g.leaf(np.int64(g.axis(x)), constant=True))
    way = g.integer(0, 2)
    if way == 0:
        sizes = g.add("Concat", g.leaf([-1], True), g.add("Unsqueeze", size, axes=[0]), axis=0)
        g.add("Reshape", x, sizes)
    elif way == 1:
        value = numpy_helper.from_array(np.array([2], x.dtype))
        g.add("Add", g.add("ConstantOfShape", shape, value=value), x, rounds=True)
    else:
        g.add("Range", g.leaf(np.int64(0), True), size, g.leaf(np.int64(1), True))


# Indices


def positions(g, size, shape):
    return g.leaf(g.random.integers(-size if g.opset >= 11 else 0, size, shape))


@recipe(2)
def gather(g):
    x = g.pick(ranks=SOME_RANK, empty=False)
    axis = g.axis(x)
    g.add("Gather", x, positions(g, x.shape[axis], g.integers(1, 3, g.integer(0, 2))), axis=axis)


@recipe()
def along_axis(g):
    x = g.pick("fi", SOME_RANK, empty=False)
    axis = g.axis(x)
    at = positions(g, x.shape[axis], [g.integer(1, size) for size in x.shape])
    if g.chance(0.5):
        g.add("GatherElements", x, at, axis=axis)
    else:
        updates, reduction = g.fresh(at.shape, x.dtype), words(g, "add max min")
        g.add("ScatterElements", x, at, updates, axis=axis, reduction=reduction, rounds=True)


@recipe()
def by_coordinates(g):
    x = g.pick("fi", SOME_RANK, empty=False)
    depth, count = g.integer(1, x.rank), g.integer(1, 4)
    at = g.leaf(np.stack([g.random.integers(0, size, count) for size in x.shape[:depth]], axis=1))
    if g.chance(0.5):
        g.add("GatherND", x, at)
    else:
        updates = g.fresh((count, *x.shape[depth:]), x.dtype)
        g.add("ScatterND", x, at, updates, reduction="add", rounds=True)


@recipe()
def ranking(g):
    x = g.pick("fi", SOME_RANK, empty=False)
    axis, op = g.axis(x), words(g, "ArgMax ArgMin TopK Hardmax")
    if op == "TopK":
        count = g.integer(1, x.shape[axis])
        g.add(op, x, axis=axis, outputs=2, **{"K": [count]} if g.opset >= 10 else {"k": count})
    else:
        g.add(op, x, axis=axis, keepdims=None if op == "Hardmax" else g.integer(0, 1))


@recipe()
def one_hot(g):
    at = positions(g, 5, g.integers(1, 4, g.integer(1, 2)))
    axis = g.integer(-1, at.rank)
    g.add("OneHot", at, depth=np.int64(5), values=g.fresh([2]), axis=axis)


@recipe()
def reversal(g):
    x = g.pick("fi", range(2, 7), empty=False)
    lengths = g.leaf(g.random.integers(1, x.shape[0] + 1, x.shape[1]))
    g.add("ReverseSequence", x, lengths)


@recipe()
def prefixes(g):
    x = g.pick("fi", SOME_RANK)
    flags = {"exclusive": g.integer(0, 1), "reverse": g.integer(0, 1)}
    g.add("CumSum", x, axis=np.int64(g.axis(x)), rounds=True, **flags)


# Reductions and layers


@recipe(4)
def reduction(g):
    op = words(g, "Sum Sum Mean Mean Max Min Prod L1 L2 SumSquare LogSumExp")
    # ONNX Runtime takes the others of integers through floats, and of nothing in its own way.
    x = g.pick("fi" if op in ("Sum", "Max", "Min") else "f", SOME_RANK, empty=op == "Sum")
    axes = g.axes(x.rank) if g.chance(0.85) else None
    g.add(f"Reduce{op}", x, axes=axes, keepdims=g.integer(0, 1), rounds=op not in ("Max", "Min"))


@recipe(2)
def softmax(g):
    x = g.pick("f", SOME_RANK)
    g.add(words(g, "Softmax LogSoftmax"), x, axis=g.axis(x), rounds=True)


@recipe(2)
def layer_norm(g):
    x = g.pick("f", SOME_RANK, empty=False)
    axis, op = g.axis(x), words(g, "LayerNormalization RMSNormalization LpNormalization")
    count = {"LayerNormalization": g.integer(1, 2), "RMSNormalization": 1}.get(op, 0)
    parameters = [g.fresh(x.shape[axis:], x.dtype) for _ in range(count)]
    g.add(op, x, *parameters, axis=axis, rounds=True)


def batch_norm(g, x):
    constant = g.chance(0.8)
    parameters = [g.fresh(x.shape[1:2], x.dtype, constant) for _ in range(3)]
    variance = g.leaf(g.random.uniform(0.5, 2, x.shape[1]).astype(x.dtype), constant)
    g.add("BatchNormalization", x, *parameters, variance, rounds=True)


@recipe()
def channel_norm(g):
    x = g.pick("f", IMAGES, empty=False)
    if g.chance(0.5):
        batch_norm(g, x)
    elif g.chance(0.7):
        parameters = [g.fresh(x.shape[1:2], x.dtype) for _ in range(2)]
        g.add("InstanceNormalization", x, *parameters, rounds=True)
    else:
        g.add("LRN", x, size=g.choice([1, 3, 5]), alpha=0.1, rounds=True)


@recipe(4)
def matmul(g):
    x = g.pick("fi", SOME_RANK, empty=False)
    if x.rank > 1 and g.chance(0.2):
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        g.add("MatMul", x, g.add("Transpose", x, perm=order), rounds=True)
        return
    batch = [g.choice([1, size]) for size in x.shape[g.integer(0, x.rank) : -2]]
    shape = [*batch, x.shape[-1], g.choice([1, 3, 8, 17, 40])] if g.chance(0.9) else x.shape[-1:]
    g.add("MatMul", x, g.fresh(shape, x.dtype), rounds=True)


@recipe()
def gemm(g):
    x = g.pick("f", [2], empty=False)
    flip_a, flip_b, columns = g.integer(0, 1), g.integer(0, 1), g.choice([1, 5, 16, 35])
    weight = g.fresh([x.shape[1 - flip_a], columns][:: -1 if flip_b else 1], x.dtype)
    bias = g.fresh(g.choice([(), (columns,), (x.shape[flip_a], 1)]), x.dtype)
    g.add("Gemm", x, weight, bias, transA=flip_a, transB=flip_b, alpha=0.5, beta=2.0, rounds=True)


@recipe()
def einsum(g):
    x = g.pick("f", range(1, 5), empty=False)
    sizes = dict(zip("abcd", x.shape, strict=False)) | {"z": g.integer(1, 9)}
    left = "abcd"[: x.rank]
    right = [letter for letter in g.random.permutation(list(sizes)) if g.chance(0.6)]
    kept = [letter for letter in g.random.permutation(sorted({*left, *right})) if g.chance(0.6)]
    other = g.fresh([sizes[letter] for letter in right], x.dtype)
    g.add("Einsum", x, other, equation=f"{left},{''.join(right)}->{''.join(kept)}", rounds=True)


def window(g, x, dilates=True):
    kernel = [g.integer(1, min(3, size)) for size in x.shape[2:]]
    fits = all(2 * k - 1 <= size for k, size in zip(kernel, x.shape[2:], strict=True))
    return {
        "kernel_shape": kernel,
        "strides": maybe(g, g.integers(1, 3, len(kernel))),
        "pads": maybe(g, [g.integer(0, size - 1) for size in kernel * 2]),
        "dilations": maybe(g, g.integers(1, 2, len(kernel))) if dilates and fits else None,
    }


@recipe(5)
def convolution(g):
    x = g.pick("f", IMAGES, empty=False)
    geometry, channels = window(g, x), x.shape[1]
    groups = g.choice([1, 1, channels, math.gcd(channels, 2)])
    features = groups * g.choice([1, 2] if groups > 2 else [1, 3, 8, 16, 19])
    op = words(g, "Conv Conv Conv ConvTranspose")
    sizes = [features, channels // groups] if op == "Conv" else [channels, features // groups]
    weight = g.fresh(sizes + geometry["kernel_shape"], x.dtype, constant=g.chance(0.8))
    bias = maybe(g, g.fresh([features], x.dtype))
    y = g.add(op, x, weight, B=bias, group=groups, rounds=True, **geometry)
    if g.chance(0.3):
        batch_norm(g, y)


@recipe(3)
def pool(g):
    x = g.pick("f", IMAGES, empty=False)
    op = words(g, "MaxPool MaxPool AveragePool AveragePool LpPool GlobalAveragePool GlobalMaxPool")
    geometry = {} if "Global" in op else window(g, x, dilates=g.opset >= 19)
    if op == "AveragePool":
        geometry["count_include_pad"] = g.integer(0, 1)
    if op == "MaxPool":
        geometry["ceil_mode"] = maybe(g, 1)
    g.add(op, x, rounds="Max" not in op, **geometry)


@recipe()
def resize(g):
    x = g.pick("f", [4], empty=False)
    scales = np.array([1, 1, g.choice([0.5, 1, 2, 4]), g.choice([0.5, 2])], np.float32)
    roi = np.zeros(0, np.float32) if g.opset in (11, 12) else None
    options = {"mode": words(g, "nearest linear cubic")}
    if g.opset >= 11:
        mapping = words(g, "half_pixel asymmetric align_corners pytorch_half_pixel")
        options["coordinate_transformation_mode"] = mapping
        options["nearest_mode"] = words(g, "floor ceil round_prefer_floor round_prefer_ceil")
    # Elsewhere implementations differ on whether the scale or the ratio of the sizes counts.
    g.require(all(size * scale % 1 == 0 for size, scale in zip(x.shape, scales, strict=True)))
    g.add("Resize", x, roi=roi, scales=scales, rounds=True, **options)


@recipe()
def grid_sample(g):
    x = g.pick("f", [4], empty=False)
    grid = g.fresh((x.shape[0], g.integer(1, 5), g.integer(1, 9), 2), x.dtype)
    padding, corners = words(g, "zeros border reflection"), g.integer(0, 1)
    g.add("GridSample", x, grid, padding_mode=padding, align_corners=corners, rounds=True)


@recipe()
def attention(g):
    query = g.pick("f", [4], empty=False)
    batch, heads, length, width = query.shape
    shape = (batch, g.choice([1, heads]), g.choice([length, 1, 6, 19]), width)
    key, value = g.fresh(shape, query.dtype), g.fresh(shape, query.dtype)
    mask = maybe(g, g.fresh((length, shape[2]), query.dtype))
    g.add("Attention", query, key, value, attn_mask=mask, is_causal=g.integer(0, 1), rounds=True)


@recipe()
def integer_product(g):
    x = g.pick("f", range(2, 5), empty=False)
    codes = g.add("QuantizeLinear", x, g.leaf(np.float32(0.125)), g.leaf(np.uint8(100)))
    zero = g.leaf(np.uint8(100))
    if x.rank > 2 and g.chance(0.5):
        geometry = window(g, x)
        weight = g.fresh([g.choice([1, 5, 16]), x.shape[1], *geometry["kernel_shape"]], np.uint8)
        g.add("ConvInteger", codes, weight, zero, **geometry)
    else:
        g.add("MatMulInteger", codes, g.fresh((x.shape[-1], g.choice([1, 5, 16])), np.uint8), zero)


@recipe()
def recurrent(g):
    x = g.pick("f", [3], empty=False)
    op, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, hidden = words(g, "forward reverse bidirectional"), g.choice([1, 3, 8])
    ways = 2 if direction == "bidirectional" else 1
    weights = [
        g.leaf(g.random.uniform(-0.4, 0.4, (ways, gates * hidden, size)).astype(x.dtype))
        for size in (x.shape[2], hidden)
    ]
    g.add(op, x, *weights, hidden_size=hidden, direction=direction, outputs=2, rounds=True)


# Control flow


def body(nodes, inputs, outputs):
    """Inputs and outputs are dictionaries of examples."""
    inputs, outputs = ([value_info(*pair) for pair in side.items()] for side in (inputs, outputs))
    return helper.make_graph(nodes, "body", inputs, outputs)


@recipe()
def branch(g):
    x = g.pick("fi")
    other, branches = g.partner(x), {}
    example = x.value + other.value
    for key in ("then_branch", "else_branch"):
        y, op = g.name("inner"), words(g, "Add Sub Mul")
        branches[key] = body([node(op, [x.name, other.name], [y])], {}, {y: example})
    g.add("If", g.fresh((), np.bool_), captured=[x, other], rounds=True, **branches)


def recurrence(g, state, item):
    """The nodes of a step, and the names of the next state and of the step's output."""
    total, following, output = (g.name("inner") for _ in range(3))
    nodes = [
        node(words(g, "Add Sub Mul"), [state, item], [total]),
        node(words(g, "Tanh Neg Softsign"), [total], [following]),
        node(words(g, "Relu Abs"), [g.choice([state, total, following])], [output]),
    ]
    return nodes, following, output


@recipe()
def scan(g):
    x = g.pick("f", SOME_RANK, empty=False)
    axis = g.integer(0, x.rank - 1)
    first = g.fresh(np.delete(x.shape, axis).tolist(), x.dtype)
    names = [g.name("inner") for _ in range(2)]
    nodes, *results = recurrence(g, *names)
    steps = body(nodes, dict.fromkeys(names, first.value), dict.fromkeys(results, first.value))
    order = {"scan_input_axes": [axis], "scan_input_directions": [g.integer(0, 1)]}
    g.add("Scan", first, x, body=steps, num_scan_inputs=1, outputs=2, rounds=True, **order)


@recipe()
def loop(g):
    x = g.pick("f", empty=False)
    other = g.fresh(x.shape, x.dtype)
    count, going, still_going, state = (g.name("inner") for _ in range(4))
    nodes, *results = recurrence(g, state, other.name)
    steps = body(
        [*nodes, node("Identity", [going], [still_going])],
        {count: np.int64(0), going: np.True_, state: x.value},
        {still_going: np.True_} | dict.fromkeys(results, x.value),
    )
    trips = g.leaf(np.int64(g.integer(1, 4)), constant=True)
    g.add("Loop", trips, None, x, body=steps, captured=[other], outputs=2, rounds=True)
