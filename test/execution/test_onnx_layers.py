"""Normalisations, Einsum, attention and losses, many nodes to a model."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from test_onnx_operators import Fed, case, check_cases, fed, ints, positive, weights

from harness import assert_all_close, assert_close, random_array
from onnx_models import make_model, node, single_op


def test_normalisations(npuc):
    statistics = [weights(3), weights(3), weights(3), positive(3)]
    zero_row = random_array(3, 4) * np.float32([[1], [0], [1]])
    cases = [
        case("LayerNormalization", fed(2, 3, 5), weights(3, 5), weights(3, 5), axis=1, outputs=3),
        case("LayerNormalization", fed(3, 17, dtype=np.float64), np.ones(17), epsilon=0.5),
        case("RMSNormalization", fed(2, 3, 5), weights(5)),
        case("GroupNormalization", fed(2, 6, 3, 2), weights(6), weights(6), num_groups=3),
        case("BatchNormalization", fed(4, 3, 2), *statistics, training_mode=1, outputs=3),
        case("LpNormalization", Fed(zero_row)),
        case("LpNormalization", fed(3, 4), p=1, axis=0),
        case("MeanVarianceNormalization", fed(3, 4, 5), axes=[0, 2]),
        case("LRN", fed(2, 7, 3, 2), size=5, alpha=0.5, bias=2.0),
        case("Hardmax", Fed(np.float32([[1, 3, 3], [3, 0, 3]])), axis=0),
        case("Shrink", fed(9), bias=0.25),
    ]
    check_cases(npuc, cases, opset=23)


def test_older_meanings(npuc):
    each = [weights(3, 2), weights(3, 2), weights(3, 2), positive(3, 2)]
    cases = [
        case("BatchNormalization", fed(4, 3, 2), *each, spatial=0),
        case("Hardmax", fed(2, 3, 4)),
    ]
    check_cases(npuc, cases, opset=7)


def test_a_large_mean_does_not_cancel_the_variance(npuc):
    x = np.float32([[-1, 1, -1, 1]])
    model = single_op("LayerNormalization", x, constants=[np.ones(4, np.float32)], epsilon=0.0)
    assert_all_close(npuc.evaluate(model, [x + 10000]), [x])


def test_elu_keeps_small_values(npuc):
    x = np.float32([-1e-10, -3e-9])
    assert_all_close(npuc.evaluate(single_op("Elu", x), [x]), [x])


EQUATIONS = [
    ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
    ("...ij, ...kj", (2, 1, 3, 4), (5, 2, 4)),
    ("ba,Ab", (2, 3), (4, 2)),
    ("iji->j", (3, 2, 3)),
    ("iii,ijj->ji", (3, 3, 3), (3, 2, 2)),
    ("ab,cd,bc,d->a", (2, 3), (4, 5), (3, 4), (5,)),
    ("i,j,->ji", (3,), (2,), ()),
    ("ij,ij->i", (3, 1), (3, 4)),
    ("i...,i...->...", (3, 2), (3, 2)),
    ("ik,kj", (2, 0), (0, 3)),
]


def test_einsum(npuc):
    nodes, inputs, expected = [], {}, {}
    for index, (equation, *shapes) in enumerate(EQUATIONS):
        dtype = np.int64 if index % 3 == 2 else np.float32
        operands = {
            f"x{index}_{k}": random_array(*shape, dtype=dtype, seed=k)
            for k, shape in enumerate(shapes)
        }
        inputs |= operands
        nodes.append(node("Einsum", list(operands), f"y{index}", equation=equation))
        expected[f"y{index}"] = np.einsum(equation, *operands.values())
    outputs = npuc.evaluate(make_model(nodes, inputs, expected), inputs)
    assert_all_close(outputs, list(expected.values()))


def test_attention(npuc):
    query, key, value = fed(2, 4, 3, 8), fed(2, 2, 5, 8, seed=1), fed(2, 2, 5, 6)
    flat = [fed(2, 3, 32), fed(2, 3, 16, seed=1), fed(2, 3, 12)]
    past = [fed(2, 2, 4, 8), fed(2, 2, 4, 6)]
    mask = np.arange(15).reshape(3, 5) % 3 > 0
    positions = Fed(ints([0, 6, 2], [3, 3, 1]))
    cases = [
        case("Attention", query, key, value, Fed(mask), scale=0.3),
        case("Attention", query, key, value, softcap=1.5),
        case(
            "Attention", *flat, None, *past, q_num_heads=4, kv_num_heads=2, is_causal=1, outputs=3
        ),
        case("RotaryEmbedding", query, weights(7, 4), positive(7, 4), positions),
        case(
            "RotaryEmbedding",
            flat[0],
            weights(2, 3, 2),
            positive(2, 3, 2),
            num_heads=4,
            interleaved=1,
            rotary_embedding_dim=4,
        ),
    ]
    check_cases(npuc, cases, opset=23)


def test_a_query_that_sees_no_key_gets_zeros(npuc):
    x, mask = random_array(1, 1, 2, 3), np.array([[False, False], [True, False]])
    (y,) = npuc.evaluate(single_op("Attention", x, x, x, mask, opset=24), [x, x, x, mask])
    assert_close(y[0, 0], np.stack([np.zeros(3, np.float32), x[0, 0, 0]]))


def test_operators_that_only_the_reference_has(npuc):
    shapes = {"q": (2, 3, 8), "k": (2, 3, 4), "v": (2, 3, 6), "g": (2, 3, 2), "x": (3, 4)}
    inputs = {name: random_array(*shape) / 2 for name, shape in shapes.items()}
    inputs |= {"few": ints([1], [3], [0]), "many": ints([1, 2], [3, 3], [0, 2])}
    nodes = [
        node(
            "LinearAttention", ["q", "k", "v", "", "g", "g"], "a b", q_num_heads=4, kv_num_heads=2
        ),
        node("CausalConvWithState", "q taps", "c d", dilation=2, activation="silu"),
        node("GroupedMatMul", "x experts few", "e"),
        node("GroupedMatMul", "x experts many", "f"),
    ]
    constants = {"taps": weights(3, 1, 3), "experts": weights(4, 4, 5)}
    model = make_model(nodes, inputs, list("abcdef"), constants, opset=29)
    assert_all_close(npuc.evaluate(model, inputs), ReferenceEvaluator(model).run(None, inputs))


def test_operators_of_onnx_runtime(npuc):
    def fused(op, inputs, outputs, **attributes):
        return node(op, inputs, outputs, domain="com.microsoft", **attributes)

    nodes = [
        fused("FastGelu", "x bias", "a"),
        fused("BiasGelu", "x bias", "b"),
        fused("Gelu", "x", "c"),
        fused("QuickGelu", "x", "d", alpha=1.5),
        fused("SkipLayerNormalization", "x skip scale bias bias", ["e", "", "", "f"], epsilon=0.1),
        fused("SkipSimplifiedLayerNormalization", "x skip scale bias", "g", epsilon=0.1),
        fused("FusedMatMul", "x skip", "h", alpha=0.5, transB=1, transBatchA=1, transBatchB=1),
        node("SimplifiedLayerNormalization", "x scale", "i"),
    ]
    shape = [2, 3, 4]
    outputs = dict.fromkeys("abcdefgi", shape) | {"h": [3, 2, 2]}
    model = make_model(
        [], {"x": shape, "skip": shape}, outputs, {"bias": weights(4), "scale": positive(4)}
    )
    model.graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    npuc.check(model)


def test_losses(npuc):
    targets = Fed(ints([0, -100], [3, 2], [-100, 1]))
    scores = fed(3, 4, 2)
    cases = [
        case("NegativeLogLikelihoodLoss", scores, targets, positive(4), ignore_index=-100),
        case("NegativeLogLikelihoodLoss", fed(2, 3), Fed(ints(2, 0)), reduction="none"),
        case(
            "SoftmaxCrossEntropyLoss",
            scores,
            targets,
            ignore_index=-100,
            reduction="sum",
            outputs=2,
        ),
    ]
    check_cases(npuc, cases)


def test_values_that_are_checked_at_run_time(npuc):
    inputs = {"x": np.float32([[0, -30]]), "t": ints(0), "r": np.float32(0), "m": np.True_}
    nodes = [node("Dropout", "x r m", "kept"), node("SoftmaxCrossEntropyLoss", "kept t", "y")]
    artifact = npuc.compile(make_model(nodes, inputs))
    assert_all_close(npuc.run(artifact, inputs), [np.float32(np.exp(-30))])
    npuc.run_refuses(artifact, inputs | {"t": ints(2)}, "its target must be from 0 to 1, but is 2")
    npuc.run_refuses(artifact, inputs | {"r": np.float32(0.5)}, "training_mode")


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "cause"),
    [
        ("Einsum", [[2, 3], [4]], {"equation": "ij,j"}, "a label that has another size"),
        ("Einsum", [[2, 3]], {"equation": "ij,j"}, "is not for 1 inputs"),
        ("Einsum", [[2, 3]], {"equation": "i->i"}, "names 1 dimensions of input 0, which is 2x3"),
        ("Einsum", [[2, 3]], {"equation": "ij->ik"}, "is in no input"),
        ("Einsum", [[2, 3]], {"equation": "i.j"}, "only letters"),
        ("LayerNormalization", [[2, 3], [2]], {}, "the scale, 2, does not broadcast to 2x3"),
        ("GroupNormalization", [[2, 3], [3], [3]], {"num_groups": 2}, "into 2 groups"),
        ("Attention", [[1, 2, 4]] * 3, {}, "it needs a q_num_heads"),
        ("Attention", [[1, 3, 2, 4], [1, 2, 2, 4], [1, 2, 2, 4]], {}, "do not fit together"),
    ],
)
def test_refusals(npuc, op, shapes, attributes, cause):
    inputs = {f"x{index}": shape for index, shape in enumerate(shapes)}
    model = make_model([], inputs, ["y"], opset=23)
    model.graph.node.append(node(op, list(inputs), "y", **attributes))
    npuc.compile_refuses(model, f"{op} node", cause)
