"""Gathers, scatters, sorting, prefixes, masks and bits, against ONNX Runtime and NumPy."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from test_onnx_operators import Fed, case, check_cases, fed, ints

from harness import assert_all_close, random_array
from onnx_models import make_model, node, single_op, value_info


def indices(size, *shape, dtype=np.int64):
    return np.random.default_rng([size, *shape]).integers(-size, size, shape).astype(dtype)


def test_gathers_and_masks(npuc):
    x = fed(3, 4, 5)
    check_cases(
        npuc,
        [
            case("GatherElements", x, Fed(indices(4, 2, 7, 3, dtype=np.int32)), axis=-2),
            case("GatherElements", fed(6, dtype=np.bool_), Fed(indices(6, 9))),
            case("GatherND", x, Fed(indices(3, 2, 6, 2))),
            case("GatherND", x, Fed(indices(4, 3, 2, 1)), batch_dims=1),
            case("GatherND", x, Fed(indices(3, 3))),
            case("ReverseSequence", x, Fed(ints(3, 1, 2, 1))),
            case("Trilu", x, Fed(np.int64(-1)), upper=0),
            case("Trilu", fed(0, 3, dtype=np.int64)),
            case("EyeLike", fed(3, 5), k=-1, dtype=TensorProto.INT64),
            case("OneHot", Fed(ints(-4, -3, 2, 3)), np.int64(3), fed(2), axis=0),
            case("CenterCropPad", x, ints(2, 6), axes=[-1, 0]),
            case("IsInf", Fed(np.float32([np.inf, -np.inf, np.nan, 1])), detect_positive=0),
            case("BitwiseXor", fed(3, 4, dtype=np.int8), fed(4, dtype=np.int8)),
            case("BitwiseNot", fed(5, dtype=np.uint16)),
        ],
    )


def test_scatters_apply_duplicates_in_order(npuc):
    x, rows = fed(3, 4, 37), Fed(indices(3, 5, 2, 2))
    whole = np.int32
    check_cases(
        npuc,
        [
            *(
                case("ScatterND", x, rows, fed(5, 2, 37), reduction=reduction)
                for reduction in ("none", "mul", "min")
            ),
            case("ScatterElements", x, Fed(indices(4, 2, 9, 3)), fed(2, 9, 3), axis=1),
            case(
                "ScatterElements",
                *(fed(17000, dtype=whole), Fed(indices(9, 50)), fed(50, dtype=whole)),
                reduction="add",
            ),
            case("ScatterND", x, Fed(indices(3, 0, 1)), fed(0, 4, 37)),
            case("ScatterND", np.zeros((4, 2), np.float32), ints(2, -1), Fed(np.float32(3))),
        ],
    )


def test_means_of_scatters_and_a_circular_cache(npuc):
    nodes = [
        node("ScatterElements", "data at updates", "mean", reduction="mean"),
        node("TensorScatter", "cache new start", "ring", axis=1, mode="circular"),
    ]
    inputs = {
        "data": np.int8([120, -4, 7]),
        "at": ints(0, 0, -2),
        "updates": np.int8([127, 125, 1]),
        "cache": np.zeros((2, 3), np.float16),
        "new": np.float16([[1, 2], [3, 4]]),
        "start": ints(2, 0),
    }
    mean, ring = npuc.evaluate(make_model(nodes, inputs, ["mean", "ring"], opset=29), inputs)
    assert mean.tolist() == [124, -2, 7]
    assert ring.tolist() == [[2, 0, 1], [3, 4, 0]]


def test_order(npuc):
    ties = fed(3, 21, 2, dtype=np.int64)
    check_cases(
        npuc,
        [
            case("TopK", fed(100), ints(5), outputs=2),
            case("TopK", ties, ints(21), outputs=2, axis=1, largest=0),
            case("TopK", fed(2, 1), ints(1), outputs=2),
            case("ArgMax", ties, axis=1, select_last_index=1, keepdims=0),
            case("ArgMin", fed(40, 3)),
            case("CumSum", fed(1001), np.int64(0)),
            case("CumSum", ties, Fed(np.int32(-2)), exclusive=1, reverse=1),
        ],
    )


def test_special_values(npuc):
    nodes = [
        node("TopK", "x count", "values at", largest=0),
        node("ArgMin", "x", "least"),
        node("LogCumSumExp", "logs", "sums"),
        node("BitShift", "bytes distances", "right", direction="RIGHT"),
        node("BitShift", "bytes distances", "left", direction="LEFT"),
        node("BitCast", "x", "bits", to=TensorProto.UINT16),
    ]
    inputs = {
        "x": np.float16([0, np.nan, -0.0, np.inf, -np.nan, -np.inf, 0]),
        "logs": np.float32([-np.inf, -np.inf, 1000, 1000, -5, np.inf, np.inf]),
        "bytes": np.int8([-128, -128, 65, 65]),
        "distances": np.int8([1, 8, 1, -1]),
    }
    names = ["at", "least", "sums", "right", "left", "bits"]
    model = make_model(nodes, inputs, names, {"count": ints(7)}, opset=29)
    expected = [
        ints(5, 0, 2, 6, 3, 1, 4),
        ints(1),
        np.logaddexp.accumulate(inputs["logs"]),
        np.int8([-64, -1, 32, 0]),
        np.int8([0, 0, -126, 0]),
        inputs["x"].view(np.uint16),
    ]
    assert_all_close(npuc.evaluate(model, inputs), expected, 1e-6)


def test_indexing_of_constants_can_decide_a_shape(npuc):
    nodes = [
        node("ScatterND", "ones at sizes", "scattered"),
        node("CumSum", "scattered zero", "sums"),
        node("TopK", "sums two", "largest where"),
        node("GatherElements", "largest order", "shape"),
        node("Reshape", "x shape", "y"),
    ]
    constants = {
        "ones": ints(1, 1, 1),
        "at": np.int64([[2]]),
        "sizes": ints(3),
        "zero": np.int64(0),
        "two": ints(2),
        "order": ints(-1, 0),
    }
    assert "tensor<2x5xf32>" in npuc.emit(make_model(nodes, {"x": [10]}, None, constants), "graph")


def test_an_index_out_of_range_is_an_error(npuc):
    nodes = [
        node("GatherND", "x pair", "a", name="read"),
        node("ScatterElements", "x at one", "b", name="write", axis=1),
        node("CumSum", "x axis", "c", name="sum"),
    ]
    good = {
        "x": random_array(2, 3),
        "pair": ints(1, 2),
        "at": np.int64([[-3]]),
        "one": random_array(1, 1),
        "axis": np.int64(1),
    }
    artifact = npuc.compile(make_model(nodes, good, ["a", "b", "c"]))
    assert npuc.run(artifact, good)[0] == good["x"][1, 2]
    for change, message in [
        ({"pair": ints(0, 3)}, "'read': its index must be from -3 to 2, but is 3"),
        ({"at": np.int64([[2**62]])}, "'write': its index must be from -3 to 2"),
        ({"axis": np.int64(2)}, "'sum': its axis must be from -2 to 1, but is 2"),
    ]:
        npuc.run_refuses(artifact, good | change, message)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (single_op("TopK", [3], constants=[ints(4)], outputs=2), "cannot take 4 elements"),
        (single_op("TopK", [3], ints(1), outputs=2), "--const x1=FILE"),
        (single_op("ArgMax", [0, 2]), "dimension 0 is empty"),
        (single_op("GatherND", [3], ints(0, 0)), "do not fit its data"),
        (single_op("GatherElements", [3, 2], indices(3, 1, 4)), "larger than its data"),
        (single_op("ScatterND", [3, 2], ints(0), [3]), "its updates must have the shape 2"),
        (single_op("RandomNormalLike", [3]), "draws random numbers"),
    ],
)
def test_refusals(npuc, model, cause):
    npuc.compile_refuses(model, cause)


@pytest.mark.parametrize("level", ["graph", "loop"])
def test_the_interpreter_scatters_and_sorts_as_kernels_do(npuc, level):
    nodes = [
        node("TopK", "x count", "best at", axis=0),
        node("ScatterElements", "x at best", "y", reduction="mul"),
    ]
    model = make_model(nodes, {"x": np.zeros((9, 2), np.float16)}, None, {"count": ints(4)})
    npuc.succeed("npu-check", npuc.save(npuc.emit(model, level)))


def test_a_scan_may_sort_and_scatter_its_state(npuc):
    steps = [
        node("TopK", "state two", "best at"),
        node("ScatterElements", "state at row", "next"),
    ]
    body = helper.make_graph(
        steps,
        "body",
        [value_info("state", [6]), value_info("row", [2])],
        [value_info("next", [6]), value_info("best", [2])],
    )
    scan = node("Scan", "x rows", "last taken", body=body, num_scan_inputs=1)
    npuc.check(make_model([scan], {"x": [6], "rows": [5, 2]}, None, {"two": ints(2)}))
