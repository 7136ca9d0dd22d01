"""Results whose size depends on data."""

import json

import numpy as np
import pytest

from harness import assert_all_close, assert_refused, random_array, reference
from onnx_models import make_model, node


def ints(*values):
    return np.int64(values)


def check_all(npuc, model, *feeds):
    artifact = npuc.compile(model)
    for inputs in feeds:
        assert_all_close(npuc.run(artifact, inputs), reference(model, inputs))
    return artifact


def test_non_zero_compress_and_unique(npuc):
    nodes = [
        node("NonZero", "x", "where"),
        node("Compress", "x keep", "rows", axis=-2),
        node("Compress", "x keep", "elements"),
        node("Unique", "x", "a b c d"),
        node("Unique", "x", "e f g h", axis=1, sorted=0),
    ]
    inputs = {"x": np.zeros((2, 9, 2), np.float32), "keep": np.zeros(7, bool)}
    model = make_model(nodes, inputs, ["where", "rows", "elements", *"abcdefgh"])
    few = (random_array(2, 9, 2) > 0.8).astype(np.float32)
    check_all(
        npuc,
        model,
        list(inputs.values()),
        [few, random_array(7, dtype=bool)],
        [random_array(2, 9, 2), np.ones(7, bool)],
    )


def test_more_positions_than_a_table_holds(npuc):
    x = np.zeros(2**20 + 5, np.float32)
    x[[0, 4095, 4096, 2**20 - 1, 2**20 + 4]] = 3, 1, 2, 1, 5
    nodes = [
        node("NonZero", "x", "where"),
        node("Unique", "x", "a b c d", sorted=0),
        node("Range", "start limit step", "range"),
    ]
    bounds = {"start": np.int64(7), "limit": np.int64(7 + 3 * x.size), "step": np.int64(3)}
    check_all(npuc, make_model(nodes, {"x": x}, ["where", *"abcd", "range"], bounds), [x])


def test_a_constant_mask_gives_a_fixed_shape(npuc):
    nodes = [
        node("Shape", "x", "shape"),
        node("ConstantOfShape", "shape", "zeros"),
        node("Exp", "zeros", "ones"),
        node("NonZero", "ones", "range"),
        node("Cast", "range", "floats", to=1),
        node("Add", "floats x", "y"),
    ]
    npuc.check(make_model(nodes, {"x": [5]}))


def detections(count, seed):
    centres = random_array(2, count, 2, seed=seed) * 2
    sizes = np.abs(random_array(2, count, 2, seed=seed + 1)) + 1
    boxes = np.concatenate([centres - sizes, centres + sizes], -1)
    boxes[:, ::3] = boxes[:, ::3, [2, 3, 0, 1]]
    boxes[:, 1] = 0
    return boxes, np.round(random_array(2, 3, count, seed=seed), 1)


def test_non_max_suppression(npuc):
    nodes = [
        node("NonMaxSuppression", "boxes scores limit iou least", "live"),
        node("NonMaxSuppression", "boxes scores", "none"),
    ]
    example = [*detections(37, 0), ints(9), np.float32([0.3]), np.float32([0])]
    inputs = dict(zip(["boxes", "scores", "limit", "iou", "least"], example, strict=True))
    model = make_model(nodes, inputs, ["live", "none"])
    every = [*detections(37, 2), ints(2**63 - 1), np.float32([0.6]), np.float32([-9])]
    check_all(npuc, model, example, every, [*example[:4], np.float32([9])])


def detector_tail():
    """Filters by score, suppresses overlaps, and gives the best six boxes with their scores."""
    nodes = [
        node("Greater", "scores least", "mask"),
        node("NonZero", "mask", "found"),
        node("Transpose", "found", "tuples"),
        node("GatherND", "boxes tuples", "good_boxes"),
        node("Compress", "scores mask", "good_scores"),
        node("Unsqueeze", "good_boxes zero", "b"),
        node("Reshape", "good_scores row", "s"),
        node("NonMaxSuppression", "b s many iou", "selected", name="nms"),
        node("Gather", "selected two", "column", axis=1),
        node("Squeeze", "column one", "all_kept"),
        node("Slice", "all_kept zero six", "kept"),
        node("Gather", "good_boxes kept", "kept_boxes"),
        node("Gather", "good_scores kept", "kept_scores"),
        node("Sigmoid", "kept_scores", "chances"),
        node("Unsqueeze", "chances one", "chance_column"),
        node("Mul", "kept_boxes iou", "scaled"),
        node("Concat", "scaled chance_column", "table", axis=1),
        node("Transpose", "table", "columns"),
        node("Split", "table parts", "left right", axis=1),
        node("ReduceMax", "left one", "widest", keepdims=0),
        node("Flatten", "right", "flat", axis=0),
        node("Cast", "all_kept", "small", to=6),
        node("Shape", "table", "shape"),
        node("Size", "table", "size"),
    ]
    constants = {"zero": ints(0), "one": ints(1), "two": ints(2), "six": ints(6), "many": ints(99)}
    constants |= {"row": ints(1, 1, -1), "parts": ints(2, 3), "iou": np.float32([0.4])}
    outputs = ["table", "columns", "widest", "flat", "small", "shape", "size"]
    inputs = {"boxes": [21, 4], "scores": [21], "least": [1]}
    return make_model(nodes, inputs, outputs, constants)


def test_the_tail_of_a_detector(npuc):
    model = detector_tail()
    boxes, scores = detections(21, 4)
    feeds = [[boxes[0], scores[0, 0], np.float32([least])] for least in (-9, 0.7, 9)]
    artifact = check_all(npuc, model, *feeds)
    signature = json.loads(npuc.succeed("npu-run", artifact, "--signature", "--json"))
    table, columns, *_, size = signature["entries"][0]["outputs"]
    assert (table["shape"], table["bounded_dimensions"]) == ([6, 5], [0])
    assert columns["bounded_dimensions"] == [1]
    assert "bounded_dimensions" not in size


def test_shapes_that_hold_a_true_size_and_reductions_along_it(npuc):
    nodes = [
        node("Compress", "x keep", "kept", axis=0),
        node("Shape", "kept", "shape"),
        node("Gather", "shape zero", "rows"),
        node("Gather", "shape one", "width"),
        node("Div", "width two", "half"),
        node("Concat", "one rows half two", "target", axis=0),
        node("Reshape", "kept target", "pairs"),
        node("ConstantOfShape", "rows", "zeros"),
        node("Expand", "x0 shape", "repeated"),
        node("GatherND", "kept tuples", "corners"),
        node("ReduceSum", "kept", "total"),
        node("ReduceMax", "kept zero", "top", keepdims=0),
        node("ReduceProd", "kept one", "products"),
    ]
    constants = {"zero": ints(0), "one": ints(1), "two": ints(2), "x0": random_array(4)}
    constants["tuples"] = np.int64([[-1, -1], [0, 3]])
    outputs = ["pairs", "zeros", "repeated", "corners", "total", "top", "products"]
    inputs = {"x": random_array(5, 4), "keep": np.array([0, 1, 0, 1, 0], bool)}
    artifact = check_all(npuc, make_model(nodes, inputs, outputs, constants), inputs)
    npuc.run_refuses(artifact, inputs | {"keep": np.zeros(5, bool)}, "GatherND", "but is -1")


def test_npu_check_compares_true_shapes(npuc):
    path = npuc.save(make_model([node("NonZero", "x", "y")], {"x": [2, 3]}))
    x = np.float32([[0, 1, 0], [2, 0, 0]])
    flags = [path, *npuc.input_flags([x])]
    assert "agrees with the interpreter" in npuc.succeed("npu-check", *flags)
    npuc.succeed("npu-check", *flags, "--expect", npuc.save_array(np.int64(np.nonzero(x))))
    result = npuc.call("npu-check", *flags, "--expect", npuc.save_array(np.int64([[0], [1]])))
    assert result.returncode == 1
    assert "int64[2,2] instead of int64[2,1]" in result.stdout


def test_sizes_and_indices_are_checked_at_run_time(npuc):
    nodes = [
        node("Compress", "x a", "first", name="left"),
        node("Compress", "x b", "second", name="right"),
        node("Add", "first second", "sum", name="add"),
        node("Gather", "sum i", "y", name="pick"),
    ]
    x, a = random_array(4), np.array([True, False, True, False])
    model = make_model(nodes, {"x": x, "a": a, "b": a, "i": ints(0, 0)})
    artifact = check_all(npuc, model, [x, a, ~a, ints(-1, 0)])
    npuc.run_refuses(artifact, [x, a, ~a, ints(1, 2)], "node 'pick'", "but is 2")
    npuc.run_refuses(artifact, [x, a, ~a, ints(-3, 1)], "node 'pick'", "but is -3")
    npuc.run_refuses(artifact, [x, a, a & ~a, ints(0, 0)], "node 'add'", "'right'", "but is 0")


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (node("Softmax", "kept", "y", axis=0), "cannot work along that dimension"),
        (node("Squeeze", "kept", "y"), "must name its axes"),
        (node("Add", "kept x", "y"), "another input has a fixed size"),
        (node("Reshape", "kept across", "y"), "must keep that dimension"),
        (node("Slice", "kept last end", "y"), "must count from the start"),
        (node("Tile", "kept twice", "y"), "needs fixed sizes"),
        (node("Tile", "x shape", "y"), "must be known at compile time"),
        (node("Reshape", "x shape", "y"), "must have that size"),
    ],
)
def test_other_uses_are_refused(npuc, use, reason):
    use.name = "user"
    nodes = [node("Compress", "x keep", "kept", axis=0, name="source")]
    nodes += [node("Shape", "kept", "shape"), use]
    constants = {"across": ints(2, -1), "twice": ints(1, 2), "last": ints(-1), "end": ints(9)}
    model = make_model(nodes, {"x": [4, 2], "keep": np.ones(4, bool)}, constants=constants)
    npuc.compile_refuses(model, "'user'", "node 'source'", reason)


SIZED = """
func.func @main(%x: tensor<2x3xi32>, %n: tensor<i64>)
    -> (tensor<i64> {npuc.size = "n"}, tensor<2x3xi32> {npuc.sizes = ["", "n"]}) {
  return %n, %x : tensor<i64>, tensor<2x3xi32>
}"""


def test_sizes_in_text(npuc):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    artifact = npuc.compile(SIZED)
    assert_all_close(npuc.run(artifact, [x, np.int64(2)]), [x[:, :2]])
    npuc.run_refuses(artifact, [x, np.int64(4)], "has the size 4, and room for 3")
    unknown = npuc.save(SIZED.replace('"", "n"', '"", "m"'))
    assert_refused(npuc.call("npu-compile", unknown, "-o", "unused.so"), "npuc.sizes must have")


def test_layers_means_and_scatters_of_selected_rows(npuc):
    nodes = [
        node("Compress", "x keep", "kept", axis=0),
        node("Gemm", "kept w bias", "dense", transB=1),
        node("Transpose", "kept", "columns"),
        node("Gemm", "columns w", "swapped", transA=1),
        node("TopK", "kept two", "best at", axis=1),
        node("ReduceMean", "kept", "mean", keepdims=0),
        node("Cast", "kept", "whole", to=6),
        node("ReduceMean", "whole zero", "means"),
        node("Compress", "places keep", "tuples", axis=0),
        node("ScatterND", "x tuples dense", "merged"),
        node("Abs", "kept", "regions"),
        node("Compress", "images keep", "batch", axis=0),
        node("RoiAlign", "image regions batch", "pooled", output_height=2, sampling_ratio=2),
    ]
    constants = {"zero": ints(0), "two": ints(2), "w": random_array(4, 4), "bias": random_array(4)}
    constants |= {"places": ints(4, -2, 0, 1, 2)[:, None], "image": random_array(2, 2, 6, 6)}
    x, keep = np.sort(np.abs(random_array(5, 4))) * 3, np.array([0, 1, 0, 1, 1], bool)
    inputs = {"x": x, "keep": keep, "images": ints(7, 1, 7, 0, 1)}
    outputs = ["dense", "swapped", "best", "at", "mean", "means", "merged", "pooled"]
    every = [x, np.ones(5, bool), ints(0, 1, 1, 0, 1)]
    check_all(npuc, make_model(nodes, inputs, outputs, constants), inputs, every)


def test_top_k_along_a_true_size(npuc):
    nodes = [
        node("Compress", "x keep", "kept", axis=0),
        node("Compress", "n keep", "numbers", axis=0, name="source"),
        node("Shape", "kept", "size"),
        node("TopK", "kept size", "a b"),
        node("TopK", "kept size", "c d", largest=0),
        node("Min", "size two", "few"),
        node("TopK", "numbers few", "e f"),
        node("TopK", "numbers two", "g h", largest=0, name="pair"),
    ]
    keep = np.array([0, 1, 0, 1, 1], bool)
    inputs = {"x": np.float32([9, -np.inf, 9, np.inf, 1]), "keep": keep}
    inputs["n"] = ints(0, -(2**63), 0, 2**63 - 1, 2**63 - 1)
    artifact = check_all(npuc, make_model(nodes, inputs, [*"abcdefgh"], {"two": ints(2)}), inputs)
    with_nan = inputs | {"x": np.float32([9, np.nan, 9, 2, 1])}
    assert list(npuc.run(artifact, with_nan))[3].tolist() == [2, 1, 0]
    npuc.run_refuses(artifact, inputs | {"keep": np.arange(5) == 1}, "'pair'", "'source'", "is 2")


def test_a_slice_and_a_range_that_start_at_run_time(npuc):
    nodes = [
        node("Add", "p three", "q"),
        node("Range", "p q two", "rising"),
        node("Range", "q p back", "falling"),
        node("Unsqueeze", "p zero", "start"),
        node("Unsqueeze", "q zero", "end"),
        node("Slice", "x start end", "rows", name="window"),
        node("Concat", "one start", "starts", axis=0),
        node("Concat", "far end", "ends", axis=0),
        node("Slice", "x starts ends axes steps", "corner"),
    ]
    constants = {"two": np.int64(2), "three": np.int64(3), "back": np.int64(-1), "zero": ints(0)}
    constants |= {"one": ints(1), "far": ints(2**63 - 1), "axes": ints(-1, 0), "steps": ints(1, 2)}
    x, outputs = random_array(7, 3), ["rising", "falling", "rows", "corner"]
    model = make_model(nodes, {"x": x, "p": np.array(0)}, outputs, constants)
    artifact = check_all(npuc, model, *([x, np.array(p)] for p in (0, 4, -4, -7)))
    for p in 5, -3, -8:
        npuc.run_refuses(
            artifact, [x, np.array(p)], "'window'", "0 to 4 or from -7 to -4", f"is {p}"
        )
