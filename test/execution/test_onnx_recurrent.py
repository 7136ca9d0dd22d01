"""RNN, GRU and LSTM, which become scans."""

import numpy as np
import pytest
from test_onnx_operators import Fed, case, check_cases, fed

from harness import assert_all_close, random_array, reference
from onnx_models import single_op

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, FEATURES, HIDDEN = 4, 3, 5, 6
LENGTHS = np.int32([4, 0, 2])


def parameters(op, directions):
    width = GATES[op] * HIDDEN
    shapes = [(directions, width, FEATURES), (directions, width, HIDDEN), (directions, 2 * width)]
    return [random_array(*shape) / 2 for shape in shapes]


def layer(op, direction="forward", lengths=None, states=0, peepholes=False, **attributes):
    directions = 2 if direction == "bidirectional" else 1
    operands = [fed(STEPS, BATCH, FEATURES), *parameters(op, directions), lengths]
    operands += [fed(directions, BATCH, HIDDEN, seed=seed) for seed in range(states)]
    if peepholes:
        operands.append(random_array(directions, 3 * HIDDEN))
    outputs = 3 if op == "LSTM" else 2
    return case(
        op, *operands, outputs=outputs, hidden_size=HIDDEN, direction=direction, **attributes
    )


def test_layers(npuc):
    cases = [
        layer("LSTM", "bidirectional", Fed(LENGTHS), states=2, peepholes=True, clip=0.9),
        layer(
            "LSTM",
            input_forget=1,
            activations=["HardSigmoid", "Softsign", "ScaledTanh"],
            activation_alpha=[0.3, 1.5],
            activation_beta=[0.4, 0.7],
        ),
        layer("GRU", "reverse", Fed(LENGTHS), states=1, linear_before_reset=1),
        layer("GRU", clip=0.7, activations=["Sigmoid", "LeakyRelu"], activation_alpha=[0.2]),
        layer(
            "RNN",
            "bidirectional",
            activations=["Elu", "Affine"],
            activation_alpha=[0.5, 0.25],
            activation_beta=[0.1],
        ),
    ]
    check_cases(npuc, cases, opset=14)


def test_batch_first_with_lengths_that_are_checked(npuc):
    def model(x, h, **attributes):
        built = single_op("GRU", x, LENGTHS, h, constants=parameters("GRU", 1), **attributes)
        built.graph.node[0].input[:] = ["x0", "c0", "c1", "c2", "x1", "x2"]
        for output in built.graph.output:
            output.ClearField("type")
        return built

    x, h = random_array(STEPS, BATCH, FEATURES), random_array(1, BATCH, HIDDEN)
    y, last = reference(model(x, h, outputs=2, hidden_size=HIDDEN), [x, LENGTHS, h])
    x, h = x.swapaxes(0, 1).copy(), h.swapaxes(0, 1).copy()
    artifact = npuc.compile(model(x, h, outputs=2, layout=1))
    expected = [y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)]
    assert_all_close(npuc.run(artifact, [x, LENGTHS, h]), expected)
    npuc.run_refuses(artifact, [x, np.int32([1, 5, 1]), h], "length must be from 0 to 4, but is 5")


def test_a_layer_is_one_scan_whatever_its_length(npuc):
    model = single_op("LSTM", [1000, 1, FEATURES], constants=parameters("LSTM", 1))
    text = npuc.emit(model, "graph")
    assert (text.count("graph.scan 1000"), text.count("graph.matmul")) == (1, 2)
    assert npuc.emit(text, "graph").count("graph.scan 1000") == 1


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"direction": "bidirectional"}, "its W must have the shape 2x18x5, not 1x18x5"),
        ({"hidden_size": 7}, "hidden_size is 7, but R has 6 columns"),
        ({"activations": ["Tanh"]}, "it needs 2 activations, and has 1"),
        ({"activations": ["Tanh", "Gelu"]}, "the activation 'Gelu'"),
    ],
)
def test_refusals(npuc, attributes, cause):
    model = single_op("GRU", [2, 1, FEATURES], constants=parameters("GRU", 1), **attributes)
    npuc.compile_refuses(model, "GRU node 'gru'", cause)
