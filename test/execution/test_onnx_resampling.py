"""Resampling, patches, signals and classical machine learning, against ONNX Runtime and NumPy."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from test_onnx_operators import Fed, case, check_cases, fed, ints, weights

from harness import assert_all_close, random_array
from onnx_models import make_model, node, single_op


def floats(*values):
    return np.array(values, np.float32)


def resize(x, roi=None, scales=None, sizes=None, by="half_pixel", **attributes):
    return case("Resize", x, roi, scales, sizes, coordinate_transformation_mode=by, **attributes)


def test_resize(npuc):
    x = fed(1, 2, 5, 9)
    region = Fed(floats(0.1, -0.2, 0.8, 0.9))
    check_cases(
        npuc,
        [
            resize(fed(1, 2, 5, 9, dtype=np.uint8), sizes=ints(1, 2, 7, 4)),
            resize(x, scales=floats(1, 1, 2, 2), by="asymmetric", nearest_mode="floor"),
            resize(x, sizes=ints(1, 2, 1, 13), by="pytorch_half_pixel", mode="linear"),
            resize(x, scales=floats(1, 1, 1.7, 0.6), mode="cubic", exclude_outside=1),
            resize(x, sizes=ints(1, 2, 4, 2), mode="linear", antialias=1),
            resize(x, sizes=ints(8, 8), axes=[3, 2], keep_aspect_ratio_policy="not_smaller"),
            resize(
                *(x, region, None, ints(4, 6), "tf_crop_and_resize"),
                axes=[2, 3],
                mode="linear",
                extrapolation_value=7.0,
            ),
        ],
    )


@pytest.mark.parametrize(("op", "opset", "width"), [("Upsample", 9, 1.5), ("Resize", 10, 0.7)])
def test_the_oldest_resizing(npuc, op, opset, width):
    x, scales = fed(1, 1, 3, 7), floats(1, 1, 2.5, width)
    check_cases(npuc, [case(op, x, scales), case(op, x, scales, mode="linear")], opset)


def test_nearest_resizing_only_reads(npuc):
    model = single_op("Resize", [1, 8, 16, 16], constants=[None, floats(1, 1, 2, 2)])
    formulas = npuc.emit(model, "te")
    assert "te.read" in formulas
    assert "arith.mulf" not in formulas
    assert "arith.divf" not in formulas


def test_grids(npuc):
    x, grid = fed(2, 3, 4, 5), fed(2, 3, 6, 2)
    check_cases(
        npuc,
        [
            case("GridSample", x, grid),
            case("GridSample", x, grid, mode="cubic", padding_mode="reflection", align_corners=1),
            case("GridSample", x, grid, mode="nearest", padding_mode="reflection"),
            case("GridSample", fed(1, 2, 3, 1, 4), fed(1, 2, 2, 3, 3), padding_mode="border"),
            case("AffineGrid", fed(2, 2, 3), ints(2, 1, 3, 4)),
        ],
        opset=20,
    )


def test_regions(npuc):
    x, batch = fed(2, 2, 9, 7), Fed(ints(1, 0, 1, 0))
    boxes = floats([0.3, 1.2, 12.5, 17], [-5, -3, 6, 21], [4, 4, 4.5, 4.25], [9, 2, 19, 13])
    size = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    numbered = Fed(np.c_[batch.array, boxes].astype(np.float32))
    check_cases(
        npuc,
        [
            case("RoiAlign", x, Fed(boxes), batch, **size),
            case("RoiAlign", x, Fed(boxes), batch, sampling_ratio=2, **size),
            case("RoiAlign", x, Fed(boxes), batch, mode="max", **size),
            case("MaxRoiPool", x, numbered, pooled_shape=[2, 3], spatial_scale=0.5),
        ],
    )


def test_patches(npuc):
    x = fed(2, 4, 5, 6)
    window = {"strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    pool = {"kernel_shape": [3, 2], "ceil_mode": 1, **window}
    places = Fed(np.random.default_rng(0).permutation(48)[:12].reshape(2, 1, 2, 3))
    check_cases(
        npuc,
        [
            case("MaxPool", fed(2, 2, 6, 6, dtype=np.int8), outputs=2, storage_order=1, **pool),
            case("MaxUnpool", fed(2, 1, 2, 3), places, kernel_shape=[2, 2], strides=[2, 2]),
            case("LpPool", fed(1, 2, 6, 6), p=3, **pool),
            case("GlobalLpPool", x),
            case("Col2Im", fed(2, 12, 15), ints(5, 6), ints(3, 2), **window),
            case(
                "DeformConv",
                *(x, weights(6, 2, 3, 2), fed(2, 24, 3, 5), weights(6), fed(2, 12, 3, 5)),
                group=2,
                offset_group=2,
                **window,
            ),
            case("Det", fed(2, 5, 5)),
            case("Det", Fed(floats([0, 1, 2], [0, 3, 4], [0, 5, 7]))),
        ],
    )


def test_fourier_transforms(npuc):
    nodes = [
        node("DFT", "complex length", "composite", inverse=1),
        node("DFT", "real", "prime", onesided=1),
        node("DFT", "complex odd", "reals", inverse=1, onesided=1),
        node("STFT", "real step window", "frames"),
    ]
    inputs = {"complex": random_array(2, 50, 2), "real": random_array(1, 257, 1)}
    window = random_array(12)
    constants = {"length": np.int64(74), "odd": np.int64(9), "step": np.int64(50), "window": window}
    model = make_model(nodes, inputs, ["composite", "prime", "reals", "frames"], constants, 20)
    z, x = inputs["complex"] @ [1, 1j], inputs["real"][..., 0]
    frames = np.lib.stride_tricks.sliding_window_view(x, 12, axis=1)[:, ::50]

    def pairs(numbers):
        return np.float32(np.stack([numbers.real, numbers.imag], -1))

    expected = [
        pairs(np.fft.ifft(z, 74)),
        pairs(np.fft.rfft(x)),
        np.float32(np.fft.irfft(z, 9)[..., None]),
        pairs(np.fft.rfft(frames * window)),
    ]
    assert_all_close(npuc.evaluate(model, inputs), expected, 1e-6)


def test_windows_and_counts(npuc):
    edges = Fed(np.float32(60)), Fed(np.float32(3800))
    check_cases(
        npuc,
        [
            case("HannWindow", np.int64(9), periodic=0),
            case("HammingWindow", np.int64(8)),
            case("BlackmanWindow", np.int64(7)),
            case("MelWeightMatrix", np.int64(20), np.int64(64), Fed(np.int64(8000)), *edges),
            case(
                "TfIdfVectorizer",
                Fed(np.int64([[1, 2, 1, 0, 2, 1], [0, 0, 2, 2, 1, 5]])),
                mode="TFIDF",
                min_gram_length=1,
                max_gram_length=2,
                max_skip_count=2,
                pool_int64s=[1, 0, 1, 2, 2, 0],
                ngram_counts=[0, 2],
                ngram_indexes=[0, 1, 2, 3],
                weights=[0.5, 2.0, 3.0, 4.0],
            ),
        ],
    )


def forest(**changes):
    attributes = {
        "n_targets": 2,
        "tree_roots": [0, 2],
        "nodes_modes": numpy_helper.from_array(np.uint8([0, 6, 3])),
        "nodes_featureids": [0, 1, 0],
        "nodes_splits": numpy_helper.from_array(floats(0.5, 0, 2)),
        "membership_values": numpy_helper.from_array(floats(3, 4, np.nan)),
        "nodes_missing_value_tracks_true": [1, 0, 0],
        "nodes_truenodeids": [1, 0, 3],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [2, 1, 4],
        "nodes_falseleafs": [1, 1, 1],
        "leaf_targetids": [0, 1, 1, 0, 1],
        "leaf_weights": numpy_helper.from_array(floats(1, 2, 4, 8, 16)),
    }
    trees = node("TreeEnsemble", "x", "y", domain="ai.onnx.ml", **attributes | changes)
    model = make_model([node("Identity", "x", "y")], {"x": [4, 2]})
    model.graph.node[0].CopyFrom(trees)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    return model


def test_trees(npuc):
    (y,) = npuc.evaluate(forest(), [floats([0, 4], [0.5, 5], [np.nan, 3], [3, 3])])
    assert y.tolist() == [[1, 16], [0, 18], [1, 16], [8, 4]]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (forest(nodes_truenodeids=[0, 0, 3]), "its trees have a cycle"),
        (forest(nodes_falsenodeids=[2, 1, 5]), "node 2 of its trees has a branch that leads"),
        (single_op("Resize", [4], constants=[None, floats(-1)]), "cannot be resized"),
        (single_op("Resize", [4], constants=[None, floats(2), ints(8)]), "either scales or sizes"),
        (single_op("GridSample", [1, 1, 4, 4], [1, 2, 2, 3]), "does not hold points"),
        (single_op("Col2Im", [1, 4, 5], constants=[ints(3, 3), ints(2, 2)]), "hold 4 blocks"),
        (single_op("DFT", [1, 4, 2], onesided=1), "needs a real input"),
        (single_op("Det", [2, 3]), "holds no square matrices"),
    ],
)
def test_refusals(npuc, model, cause):
    npuc.compile_refuses(model, cause)
