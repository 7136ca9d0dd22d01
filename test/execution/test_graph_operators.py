"""Graph operators in text, with operands and results in arbitrary layouts, compiled and folded."""

import json
import random
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

from harness import assert_close, random_array, reference

ELEMENTS = {
    "float32": "f32",
    "float64": "f64",
    "bool": "i1",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
    "uint8": "ui8",
    "uint64": "ui64",
}
NAN, INF = float("nan"), float("inf")


@dataclass
class Case:
    op: str
    inputs: list
    attributes: dict
    expected: np.ndarray


def given(op, inputs, expected, **attributes):
    return Case(op, [np.asarray(array) for array in inputs], attributes, np.asarray(expected))


def like_onnx(op, inputs, op_type=None, **attributes):
    """A case whose answer is that of the ONNX operator with the same attributes."""
    names = [f"x{index}" for index in range(len(inputs))]
    op_type = op_type or op.title().replace("_", "")
    numbers = {key: int(x) if isinstance(x, bool) else x for key, x in attributes.items()}
    values = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in zip(names, inputs, strict=True)
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op_type, names, ["y"], **numbers)],
        op,
        values,
        [onnx.helper.make_empty_tensor_value_info("y")],
    )
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 19)], ir_version=9
    )
    return given(op, inputs, reference(model, inputs)[0], **attributes)


def floats(*values):
    return np.array(values, np.float32)


def windows():
    x, r = random_array(2, 6, 7, 8), random_array
    pool = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1]}
    return [
        like_onnx("conv", [x, r(5, 6, 3, 3)], pads=[1, 1, 1, 1]),
        like_onnx("conv", [x, r(4, 3, 2, 3)], group=2, strides=[2, 3], pads=[0, 2, 1, 0]),
        like_onnx("conv", [x, r(12, 1, 3, 1)], group=6, dilations=[2, 1]),
        like_onnx("conv", [r(1, 3, 9), r(2, 3, 4)], pads=[5, 0]),
        like_onnx("conv", [r(1, 2, 3, 4, 5), r(3, 2, 2, 2, 2)], strides=[1, 2, 2]),
        like_onnx("conv_transpose", [x, r(6, 2, 3, 2)], strides=[2, 3], pads=[1, 0, 0, 1]),
        like_onnx(
            "conv_transpose",
            [r(1, 6, 5), r(6, 2, 3)],
            group=3,
            strides=[3],
            dilations=[2],
            output_padding=[2],
        ),
        like_onnx("max_pool", [x], **pool),
        like_onnx("max_pool", [x], kernel_shape=[2, 2], dilations=[2, 3], ceil_mode=True),
        like_onnx("average_pool", [x], **pool),
        like_onnx("average_pool", [x], count_include_pad=True, **pool),
        like_onnx("average_pool", [x], kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 2, 1, 2]),
        given(
            "average_pool",
            [floats([[1, 2, 3, 4, 5]])],
            floats([[1, 2.5, 4.5]]),
            kernel_shape=[2],
            strides=[2],
            pads=[1, 1],
            ceil_mode=True,
        ),
        given(
            "average_pool",
            [floats([[1, 2, 3, 4, 6]])],
            floats([[1, 3, 5]]),
            kernel_shape=[3],
            strides=[2],
            pads=[1, 0],
            ceil_mode=True,
            count_include_pad=True,
        ),
        given("max_pool", [floats([[NAN, 1, 2, NAN]])], floats([[NAN, 2, NAN]]), kernel_shape=[2]),
    ]


def products():
    shapes = [
        ((5, 7), (7, 3)),
        ((2, 1, 3, 4), (3, 4, 5)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((6,), (6,)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ]
    pairs = [(random_array(*a), random_array(*b, seed=1)) for a, b in shapes]
    return [given("matmul", pair, np.matmul(*pair)) for pair in pairs]


def reductions():
    x, counts = random_array(3, 5, 4), random_array(4, 5, dtype=np.int32)
    parameters = [np.abs(random_array(5, seed=seed)) for seed in range(4)]
    return [
        given("reduce_sum", [x], x.sum((0, 2), keepdims=True), axes=[-1, 0]),
        given("reduce_sum", [x], x, axes=[]),
        given("reduce_sum", [x[:, :0]], x[:, :0].sum(1), axes=[1], keepdims=False),
        given("reduce_mean", [x], x.mean(1), axes=[1], keepdims=False),
        given("reduce_mean", [np.int32([[-7, 0], [7, 0]])], np.int32([[-3], [3]]), axes=[1]),
        given("reduce_max", [x], x.max(), keepdims=False),
        given("reduce_min", [counts], counts.min(0, keepdims=True), axes=[0]),
        given("reduce_max", [np.uint8([[200, 3]])], np.uint8([[200]])),
        given("reduce_prod", [x], x.prod(2, keepdims=True), axes=[2]),
        like_onnx("softmax", [x * 100], axis=1),
        like_onnx("batch_norm", [x, *parameters], "BatchNormalization", epsilon=0.25),
    ]


def arithmetic():
    a, b = random_array(3, 1, 5), random_array(4, 5)
    binary = ["add", "sub", "mul", "div", "max", "min", "less", "greater_or_equal", "equal"]
    unary = ["neg", "abs", "exp", "erf", "tanh", "sigmoid", "floor", "ceil", "leaky_relu"]
    sevens, threes = np.int64([-7, 7, 6]), np.int64([3, -3, -3])
    return [
        *(like_onnx(op, [a, b]) for op in binary),
        *(like_onnx(op, [b]) for op in unary),
        *(like_onnx(op, [np.abs(b)]) for op in ("sqrt", "log")),
        *(like_onnx(op, [a > 0, b > 0]) for op in ("and", "or", "xor")),
        like_onnx("not", [b > 0]),
        like_onnx("hard_sigmoid", [b * 4], alpha=0.25),
        like_onnx("where", [a > 0, b, floats(7).reshape(())]),
        like_onnx("pow", [np.abs(a), b]),
        like_onnx("mod", [b * 9, a], fmod=True),
        given("mod", [sevens, threes], np.int64([2, -2, 0])),
        given("mod", [sevens, threes], np.int64([-1, 1, 0]), fmod=True),
        given("div", [sevens, threes], np.int64([-2, -2, -2])),
        given("div", [np.uint8([200]), np.uint8([3])], np.uint8([66])),
        given("less", [np.uint8([200, 1]), np.uint8([3])], [False, True]),
        given(
            "pow",
            [np.int64([3, -1, -1, 2, 0, 0]), np.int64([39, 1001, -4, -1, 0, 64])],
            np.int64([3**39, -1, 1, 0, 1, 0]),
        ),
        given("pow", [np.int64([3, 10]), floats(20, 0.5)], np.int64([3**20, 3])),
        given("relu", [floats(NAN, -1, 2)], floats(NAN, 0, 2)),
        given("clip", [floats(NAN, -9, 9)], floats(NAN, -9, 6), max=6),
        given("clip", [np.uint8([0, 150, 255])], np.uint8([1, 150, 200]), min=1, max=200),
        given("cast", [floats(NAN, INF, -INF, -1.9, 127.5)], np.int8([0, 127, -128, -1, 127])),
        given("cast", [np.uint8([200])], np.int32([200])),
        given("cast", [np.int32([-1, 256])], np.uint8([255, 0])),
        given("cast", [floats(0, 0.5, NAN)], [False, True, True]),
        given("cast", [[True, False]], floats(1, 0)),
    ]


def movement():
    x, y = random_array(3, 4, 5), random_array(3, 2, 5)
    pads, widths = [0, 2, 9, 1, 3, 0], [(0, 1), (2, 3), (9, 0)]
    ids = np.int64([[-1, 0], [-4, 2]])
    return [
        given("reshape", [x], x.reshape(10, 1, 6), shape=[10, 1, -1]),
        given("reshape", [x[:, :0]], x[:, :0].reshape(0, 3), shape=[0, 3]),
        given("reshape", [floats([3])], floats(3).reshape(()), shape=[]),
        given("transpose", [x], x.transpose(1, 2, 0), perm=[1, 2, 0]),
        given("transpose", [x], x.T),
        given("upsample", [x], x.repeat(3, 2), factors=[3]),
        given("interleave", [[[[0, 1], [2, 3]]]], [[[2, 1, 3]]], factors=[2], crops=[1, 0]),
        given("broadcast", [y[:, :1]], np.broadcast_to(y[:, :1], (2, 3, 4, 5)), shape=[2, 1, 4, 1]),
        given("concat", [x, x[:, :0], y, x], np.concatenate([x, y, x], 1), axis=-2),
        given("slice", [x], x[1:, :-1], starts=[1, 0], ends=[2**63 - 1, -1]),
        given("slice", [x], x[..., ::-2], starts=[-1], ends=[-(2**63)], axes=[2], steps=[-2]),
        given("slice", [x], x[2:1], starts=[2], ends=[1]),
        given("pad", [x, floats(7)], np.pad(x, widths, constant_values=7), pads=pads),
        given(
            "pad", [x], np.pad(x[1:, :, :3], [(0, 0), (1, 0), (0, 0)]), pads=[-1, 1, 0, 0, 0, -2]
        ),
        *(
            given("pad", [x], np.pad(x, widths, mode), pads=pads, mode=mode)
            for mode in ("edge", "reflect", "wrap")
        ),
        given("pad", [floats(1, 2, 3, 4)], floats(2, 3, 4, 3, 2, 3), pads=[-1, 3], mode="reflect"),
        given("gather", [x, ids], x.take(ids, 1), axis=1),
        given("gather", [x, np.int32(-1)], x[-1]),
        given("gather", [floats(1, 2), np.int64([2, -3, 2**62, 1])], floats(0, 0, 0, 2)),
    ]


def tensor_type(array, layout=""):
    sizes = "".join(f"{size}x" for size in array.shape)
    return f"tensor<{sizes}{ELEMENTS[array.dtype.name]}{layout}>"


def random_layout(generator, rank):
    """Shuffles the dimensions, splits two at most, and pads some."""
    digits = [[f"d{d}"] for d in range(rank)]
    for d in generator.sample(range(rank), generator.randint(0, min(rank, 2))):
        block = generator.choice([2, 3, 4])
        digits[d] = [f"d{d} floordiv {block}", f"d{d} mod {block}"]
    results = [digit for dimension in digits for digit in dimension]
    generator.shuffle(results)
    low, high = ([generator.choice([0, 0, 0, 1]) for _ in range(rank)] for _ in range(2))
    dimensions = ", ".join(f"d{d}" for d in range(rank))
    return (
        f", #graph.layout<({dimensions}) -> ({', '.join(results)}), low = {low}, high = {high}, "
        f"value = {generator.choice([0, 1])}>"
    )


def literal(array):
    if array.size == 0:
        return "dense<>"
    if array.dtype == bool:
        return f"dense<{json.dumps(array.tolist())}>"
    return f'dense<"0x{array.tobytes().hex()}">'


def module(cases, seed, as_constants):
    """One function that has a result for each case. Without a seed, nothing has a layout."""
    generator = random.Random(seed)
    arguments, lines = [], []

    def laid_out(array):
        return tensor_type(array, "" if seed is None else random_layout(generator, array.ndim))

    for index, case in enumerate(cases):
        operands, types = [], []
        for position, array in enumerate(case.inputs):
            name, plain, stored = f"%x{index}_{position}", tensor_type(array), laid_out(array)
            if as_constants:
                lines.append(f"{name} = arith.constant {literal(array)} : {plain}")
            else:
                arguments.append(f"{name}: {plain}")
            if stored != plain:
                lines.append(f"{name}_stored = graph.relayout {name} : {plain} -> {stored}")
            operands.append(name if stored == plain else f"{name}_stored")
            types.append(stored)
        attributes = [f"{key} = {json.dumps(value)}" for key, value in case.attributes.items()]
        if case.op == "cast":
            attributes.append(f"to = {ELEMENTS[case.expected.dtype.name]}")
        result = laid_out(case.expected)
        lines.append(
            f"%r{index} = graph.{case.op} {', '.join(operands)} {{{', '.join(attributes)}}}"
            f" : {', '.join(types)} -> {result}"
        )
        lines.append(f"%y{index} = graph.relayout %r{index} : {result}")
    results = ", ".join(tensor_type(case.expected) for case in cases)
    lines.append(f"return {', '.join(f'%y{index}' for index in range(len(cases)))} : {results}")
    body = "\n  ".join(lines)
    return f"func.func @main({', '.join(arguments)}) -> ({results}) {{\n  {body}\n}}\n"


@pytest.mark.parametrize("as_constants", [False, True], ids=["compiled", "folded"])
@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("family", [windows, products, reductions, arithmetic, movement])
def test_any_layout_gives_the_same_answer(npuc, family, seed, as_constants):
    cases = family()
    inputs = [] if as_constants else [array for case in cases for array in case.inputs]
    outputs = npuc.evaluate(module(cases, seed, as_constants), inputs)
    for case, output in zip(cases, outputs, strict=True):
        print(case.op, case.attributes)
        assert_close(output, case.expected)
