"""What is placed on an NPU, and that bringing it into the NPU's form changes no bit."""

import itertools
import json
import re

import numpy as np
import pytest

from harness import assert_all_close, assert_refused
from integer_graphs import Graph, Tensor, constant_line

SAME = {"pads": [1, 1, 1, 1]}


def residual_network(g):
    x = g.conv(g.input(1, 3, 18, 17), 20, (7, 7), relu=True, strides=[2, 2], pads=[3, 3, 3, 3])
    x = g.max_pool(x, (3, 3), strides=[2, 2], **SAME)
    x = g.add(g.conv(g.conv(x, 12, (3, 3), **SAME), 20, (3, 3), dtype=np.int8, **SAME), x)
    y = g.add(g.conv(x, 33, (3, 3), strides=[2, 2], **SAME), g.conv(x, 33, strides=[2, 2]))
    return [g.matmul(g.reshape(g.average_pool(y, (3, 3)), 1, 33), (33, 10)), x]


def convolutions(g):
    x = g.conv(g.input(2, 2, 9, 11), 6, (3, 2), strides=[2, 3], dilations=[3, 1], pads=[2, 0, 1, 1])
    line = g.conv(g.input(1, 1, 41, dtype=np.int8), 5, (9,), strides=[4], pads=[3, 0])
    return [
        g.conv(x, 5, (2, 2), dilations=[2, 1], pads=[0, 1, 2, 0], weight_zero=128),
        g.conv(x, 40, (3, 3), weight_zero=np.arange(40) % 4 * 85, **SAME),
        g.max_pool(g.conv(line, 17, (3,), pads=[1, 1], relu=True), (2,), strides=[2]),
    ]


def groups(g):
    x = g.conv(g.input(1, 120, 3, 3), 120, (3, 3), group=120, **SAME)
    ragged = g.concat(g.conv(x, 5), g.conv(x, 19))
    return [
        g.conv(g.conv(x, 120, group=5), 7),
        g.conv(x, 30, group=10, weight_zero=3),
        g.conv(g.conv(ragged, 72, (2, 2), group=24), 9),
        g.conv(ragged, 24, group=3),
    ]


def pools(g):
    x, signed = g.input(2, 5, 6, 7), g.input(1, 18, 9, dtype=np.int8)
    return [
        g.average_pool(x, (3, 2), strides=[1, 2], pads=[1, 0, 1, 1]),
        g.max_pool(x, (2, 3), dilations=[2, 1], **SAME),
        g.average_pool(signed, (4,), pads=[2, 1]),
        g.conv(g.pad(g.max_pool(x, (2, 2)), [0, 0, 1, 0, 0, 0, 2, 3], 7), 4, (3, 3)),
    ]


def matmuls(g):
    image = g.conv(g.input(2, 4, 3, 5), 18)
    tokens = g.transpose(g.reshape(image, 2, 18, 15), 0, 2, 1)
    return [
        g.matmul(g.matmul(g.reshape(image, 2, 270), (270, 20)), (20, 3)),
        g.matmul(g.reshape(g.transpose(image, 0, 2, 3, 1), 2, 3, 90), (90, 4)),
        g.add(g.matmul(tokens, (18, 18)), tokens),
        g.matmul(g.input(2, 1, 3, 2, 2, 7), (7, 5)),
        g.matmul(g.input(21), (21, 40)),
        g.matmul(g.input(40, 21), (21,)),
        g.matmul(g.input(3, 4, 5), (3, 5, 6)),
        g.matmul(g.input(2, 3, 4, 18), g.input(2, 3, 18, 5)),
        g.matmul(g.input(6, 5, dtype=np.int8), g.input(5, 19, dtype=np.int8)),
    ]


def elementwise(g):
    x = g.conv(g.input(2, 4, 3, 4), 21)
    gate = g.lookup(g.conv(g.average_pool(x, (3, 4)), 21), np.int8)
    rows = g.input(5, 20, dtype=np.int8)
    offsets = g.constant(g.draw((3, 4), np.int16))
    return [
        g.multiply(x, gate),
        g.multiply(g.conv(x, 1), x),
        g.multiply(x, g.lookup(x)),
        g.clip(g.binary("max", x, g.constant(g.draw((21, 1, 4), np.uint8), np.uint8)), 30, 200),
        g.requantize(g.binary("sub", offsets, g.conv_sums(x, 3, (1, 1))), 3),
        g.add(g.lookup(rows), g.input(20), "sub"),
        g.add(g.input(2, 3, 2, 3, 4), g.input(3, 1, 1, 1)),
    ]


def movement(g):
    x = g.conv(g.input(1, 4, 4, 3), 36)
    ragged = g.concat(g.conv(x, 3), g.conv(x, 17), g.input(1, 16, 4, 3))
    shuffled = g.reshape(g.transpose(g.reshape(ragged, 1, 3, 12, 4, 3), 0, 2, 1, 3, 4), 1, 36, 4, 3)
    rows = g.matmul(g.input(3, 8), (8, 20))
    return [
        ragged,
        g.add(ragged, x),
        g.conv(g.slice(shuffled, 1, 18, 36), 5),
        g.slice(g.slice(x, 1, 17, 30), 2, 1, -1),
        g.concat(x, ragged, axis=2),
        g.concat(g.conv(x, 1), g.conv(x, 2), g.conv(x, 3)),
        g.matmul(g.concat(rows, rows, axis=-1), (40, 2)),
        g.concat(rows, g.constant(g.draw((2, 20), np.uint8), np.uint8), axis=0),
    ]


def trips_through_the_host(g):
    x = g.conv(g.input(1, 4, 4, 6), 8)
    queries, keys = (g.matmul(g.input(5, 8), (8, 12)) for _ in range(2))
    return [
        g.conv(g.reshape(x, 1, 6, 8, 4), 3),
        g.conv(g.transpose(g.reshape(x, 1, 8, 2, 12), 0, 1, 3, 2), 3),
        g.add(g.reshape(x, 32, 6), g.input(32, 1)),
        g.requantize(g.binary("add", g.centred(g.reshape(x, 3, 64)), g.constant([[9], [0], [70]]))),
        g.matmul(
            g.transpose(g.reshape(queries, 5, 2, 6), 1, 0, 2),
            g.transpose(g.reshape(keys, 5, 2, 6), 1, 2, 0),
        ),
    ]


def interpret(npuc, kernels, inputs):
    """The compiler's interpreter folds the kernels away once their inputs are constants."""
    signature = re.search(r"func.func @main\((.*)\) -> (.*) \{\n", kernels)
    constants = [constant_line(Tensor(f"%arg{i}", x.value)) for i, x in enumerate(inputs)]
    closed = kernels.replace(
        signature[0], "\n".join([f"func.func @main() -> {signature[2]} {{", *constants, ""])
    )
    folded = npuc.succeed("npu-opt", npuc.save(closed), "--te-fold-constants")
    assert "te.compute" not in folded
    return npuc.evaluate(re.sub("module attributes .*", "module {", folded), (), "--target", "host")


def npu_runs(kernels):
    calls = re.findall(r"= call @.*", kernels)
    return sum(key for key, _ in itertools.groupby('device = "npu"' in call for call in calls))


def lower_and_compare(npuc, build, *flags, shifts_only=False):
    g = Graph(shifts_only=shifts_only)
    results = build(g)
    kernels = npuc.emit(g.text(*results), "te", "--no-fallback", *flags)
    assert_all_close(interpret(npuc, kernels, g.inputs), [y.value for y in results])
    return kernels


@pytest.mark.parametrize("size", [16, 8])
@pytest.mark.parametrize(
    "build", [residual_network, convolutions, groups, pools, matmuls, elementwise, movement]
)
def test_a_graph_becomes_one_exact_run(npuc, build, size):
    kernels = lower_and_compare(npuc, build, "--target", "npu", "--set", f"matrix.size={size}")
    assert npu_runs(kernels) == 1


@pytest.mark.parametrize("build", [residual_network, convolutions, groups, matmuls, movement])
def test_a_graph_becomes_one_exact_run_on_vta(npuc, build):
    kernels = lower_and_compare(npuc, build, "--target", "vta", shifts_only=True)
    assert npu_runs(kernels) == 1


def test_the_host_rearranges_what_the_npu_cannot(npuc):
    kernels = lower_and_compare(npuc, trips_through_the_host, "--target", "npu")
    assert npu_runs(kernels) == 2
    assert "only the host can" in kernels


def test_vta_scales_up_by_clamping_and_shifting(npuc):
    def build(g):
        x = g.input(1, 16, 4, 4, dtype=np.int8)
        wide = g.op("cast", [x], x.value.astype(np.int32), to="i32")
        parameters = [g.constant(3), g.constant(16), g.constant(2, np.int8)]
        value = np.clip((wide.value + 3) * 4 + 100, 0, 255).astype(np.uint8)
        return [g.op("requantize", [wide, *parameters], value, to="ui8", zero_point=100)]

    assert npu_runs(lower_and_compare(npuc, build, "--target", "vta")) == 1


@pytest.mark.parametrize("missing", ["fill", "max", "multiply"])
def test_what_needs_a_missing_vector_op_runs_on_the_host(npuc, missing):
    g = Graph()
    x = g.conv(g.input(1, 4, 3, 3), 5)
    y = g.max_pool(g.add(x, x), (2, 2))
    ops = sorted({"fill", "copy", "add", "multiply", "max", "requantize"} - {missing})
    flags = ["--target", "npu", "--set", f"vector.ops={json.dumps(ops)}"]
    assert_all_close(npuc.evaluate(g.text(y), [g.inputs[0].value], *flags), [y.value])
    npuc.compile_refuses(g.text(y), f"the vector op '{missing}'", flags=[*flags, "--no-fallback"])


def three_layers():
    """The nodes conv_integer2, conv_integer9 and conv_integer16, each with a requantize."""
    g = Graph()
    y = g.conv(g.conv(g.conv(g.input(1, 4, 3, 3), 5), 6), 7)
    return g, y


def test_a_pinned_layer_runs_on_the_host_between_two_runs(npuc):
    g, y = three_layers()
    flags = ["--target", "npu", "--no-fallback", "--place", "conv_integer9=host"]
    kernels = npuc.emit(g.text(y), "te", *flags, "--place", "conv_integer2=npu")
    assert npu_runs(kernels) == 2
    assert (
        "is in one layer with the op 'conv_integer' within node 'conv_integer9', which is placed on"
        in kernels
    )
    assert_all_close(npuc.evaluate(g.text(y), [g.inputs[0].value], *flags), [y.value])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--place conv_integr9=host", ["'conv_integr9'", "did you mean 'conv_integer9'?"]),
        ("--place conv_integer2=gpu", ["NODE=host or NODE=npu"]),
        ("--place conv_integer2=npu --place conv_integer2=host", ["both the host and the NPU"]),
        (
            "--place conv_integer2=npu --place requantize6=host",
            ["one layer with the op 'requantize' within node 'requantize6'"],
        ),
        ("--target vta --place requantize6=npu", ["not powers of two", "docs/npu/vta.md"]),
        ("--target vta --no-fallback", ["'requantize6'", "'requantize13'", "'conv_integer16'"]),
        ("--target host --place conv_integer2=host", ["--place needs a target with an NPU"]),
        ("--target host --no-fallback", ["--no-fallback needs a target with an NPU"]),
        ("--target opencl --no-fallback", ["with an NPU, such as 'npu'; 'opencl' is a GPU"]),
        ("--target host --virtual-threads 2", ["--virtual-threads needs a target with an NPU"]),
        ("--set layouts=[]", ["layouts: an NPU needs one row"]),
    ],
)
def test_a_wish_that_cannot_be_met_is_refused(npuc, flags, words):
    g, y = three_layers()
    target = [] if "--target" in flags else ["--target", "npu"]
    npuc.compile_refuses(g.text(y), *words, flags=[*target, *flags.split()])


def test_the_module_keeps_the_flags(npuc):
    g, y = three_layers()
    flags = ["--place", "conv_integer2=host", "--virtual-threads", "3"]
    kernels = npuc.emit(npuc.emit(g.text(y), "graph", *flags), "te", "--target", "npu")
    assert "npuc.virtual_threads = 3" in kernels
    assert "is placed on the host by --place" in kernels
    npuc.compile_refuses(kernels, "has been partitioned", flags=flags)
    result = npuc.call("npu-compile", npuc.save(kernels), "-o", "x.so", "--virtual-threads", "9")
    assert_refused(result, "virtual-threads", status=2)


def test_a_float_model_runs_on_the_host_with_a_warning(npuc):
    model = """func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %b = graph.neg %a : tensor<2x2xf32>
      %c = graph.matmul %a, %b : tensor<2x2xf32>, tensor<2x2xf32> loc("dense")
      return %c : tensor<2x2xf32>
    }"""
    artifact = npuc.fresh_path("artifact", ".so")
    flags = ["--target", "npu", "--no-fallback"]
    result = npuc.call("npu-compile", npuc.save(model), "-o", artifact, *flags)
    assert result.returncode == 0
    assert (
        "nothing runs on the NPU: the op 'matmul' within node 'dense' works on floats"
        in result.stderr
    )
    a = np.array([[1, 2], [3, 4]], np.float32)
    assert_all_close(npuc.run(artifact, [a]), [a @ -a])
