"""Types of fewer than 8 bits, 8-bit floats, and packed codes."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import assert_all_close, random_array
from onnx_models import make_model, node

FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
BITS = dict.fromkeys([*FLOAT8, "FLOAT8E8M0"], 8) | {"FLOAT6E2M3": 6, "FLOAT6E3M2": 6}
BITS |= {"FLOAT4E2M1": 4, "INT4": 4, "UINT4": 4, "INT2": 2, "UINT2": 2}


def code(name):
    return getattr(TensorProto, name)


def every_value(name):
    """An odd number of them, so that the last byte is not full."""
    bits = np.arange(2 ** BITS[name] + 1).astype(np.uint8) & (2 ** BITS[name] - 1)
    return bits.view(helper.tensor_dtype_to_np_dtype(code(name)))


def assert_same(actual, expected):
    for index, (one, other) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_array_equal(one, other, err_msg=f"output {index}", strict=True)


def check_with_reference(npuc, model, inputs):
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, inputs)
    assert_same(npuc.evaluate(model, inputs), expected)


def test_every_value_of_every_type_in_each_kind_of_storage(npuc):
    names = [f"{name}_{storage}" for name in BITS for storage in ("raw", "typed")]
    nodes = [node("Cast", [name], [f"{name}_y"], to=1) for name in names]
    model = make_model([], {}, [], opset=28)
    model.graph.node.extend(nodes)
    model.graph.output.extend(helper.make_empty_tensor_value_info(f"{name}_y") for name in names)
    expected = []
    for name in BITS:
        values = every_value(name)
        raw = numpy_helper.from_array(values, f"{name}_raw")
        typed = TensorProto(name=f"{name}_typed", data_type=code(name), dims=values.shape)
        typed.int32_data.extend(values.view(np.uint8) if BITS[name] == 6 else raw.raw_data)
        model.graph.initializer.extend([raw, typed])
        expected += [values.astype(np.float32)] * 2
    assert_same(npuc.evaluate(model), expected)
    path = npuc.fresh_path("external", ".onnx")
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, location="side")
    assert_same(npuc.evaluate(path), expected)


def test_casts_round_and_saturate(npuc):
    levels = np.concatenate([every_value(name).astype(np.float32) for name in FLOAT8])
    levels = np.unique(levels[np.isfinite(levels)])
    x = np.float32([*levels, *(levels[1:] + levels[:-1]) / 2, 1e5, -1e9, 61439, 61440, 465])
    special = np.float32([*x, np.inf, -np.inf, np.nan])
    casts = [("special", name, {"saturate": s}) for name in FLOAT8 for s in (0, 1)]
    casts += [("x", name, {}) for name in ("FLOAT4E2M1", "FLOAT6E2M3", "FLOAT6E3M2")]
    casts += [("whole", name, {}) for name in ("INT4", "UINT4", "INT2", "UINT2")]
    casts += [("size", "FLOAT8E8M0", {"round_mode": mode}) for mode in ("up", "down", "nearest")]
    nodes = []
    for index, (source, name, attributes) in enumerate(casts):
        nodes.append(node("Cast", source, f"n{index}", to=code(name), **attributes))
        nodes.append(node("Cast", f"n{index}", f"y{index}", to=1))
    inputs = {"x": x, "special": special, "size": x[x > 0], "whole": np.arange(-20, 20)}
    model = make_model(nodes, inputs, [f"y{index}" for index in range(len(casts))], opset=28)
    check_with_reference(npuc, model, inputs)


def test_quantize_and_dequantize(npuc):
    nodes, constants = [], {"scale": np.abs(random_array(4, 3)) / 4}
    names = ["INT4", "UINT4", "INT2", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT4E2M1", "INT16", "UINT16"]
    for name in names:
        zero = np.full((4, 3), 0 if "FLOAT" in name else 1)
        constants[name] = zero.astype(helper.tensor_dtype_to_np_dtype(code(name)))
        nodes += [
            node("QuantizeLinear", f"x scale {name}", f"q{name}", block_size=4),
            node("Identity", f"q{name}", f"same{name}"),
            node("DequantizeLinear", f"same{name} scale {name}", f"y{name}", block_size=4),
        ]
    inputs = {"x": random_array(4, 11) * 3}
    model = make_model(nodes, inputs, [f"y{name}" for name in names], constants, opset=25)
    check_with_reference(npuc, model, inputs)


def test_weights_of_four_bits(npuc):
    int4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    random = np.random.default_rng(0)
    constants = {
        "w": random.integers(-8, 8, (40, 5)).astype(int4),
        "w_scale": random_array(3, 5),
        "b": random.integers(0, 256, (5, 3, 8), np.uint8),
        "b_scale": random_array(15),
        "b_zero": random.integers(0, 256, 10, np.uint8),
    }
    packed = {"domain": "com.microsoft", "K": 40, "N": 5, "bits": 4, "block_size": 16}
    nodes = [
        node("DequantizeLinear", "w w_scale", "real", axis=0, block_size=16),
        node("MatMul", "x real", "y"),
    ]
    model = make_model(nodes, {"x": [2, 40]}, ["y"], constants, opset=21)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name, operands in {"z": "x b b_scale", "shifted": "x b b_scale b_zero"}.items():
        model.graph.node.append(node("MatMulNBits", operands, name, **packed))
        model.graph.output.append(helper.make_tensor_value_info(name, 1, [2, 5]))
    npuc.check(model)
    assert "i8>" not in npuc.emit(model, "te")


def test_packed_codes_and_blocks(npuc):
    random = np.random.default_rng(0)
    inputs = {"codes": random.integers(0, 5, (2, 29, 3), np.uint8)}
    grouped = {"axis": 1, "radix": 5, "group_size": 27}
    nodes = [
        node("Pack", "codes", "words", output_type=TensorProto.UINT32, **grouped),
        node("Unpack", "words count", "again", **grouped),
        node("Pack", "codes", "bytes", bits=7),
    ]
    sizes = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36}
    sizes |= {"iq4_nl": 18, "mxfp4": 17}
    for name, size in sizes.items():
        blocks = random.integers(0, 256, (4, size), np.uint8)
        blocks[:, [0, 1, 3]] &= 0xBF  # finite scales
        inputs[f"x{name}"] = blocks.ravel()
        nodes.append(
            node("DequantizePacked", f"x{name}", name, format=f"gguf:{name}", shape=[2, 64])
        )
    outputs = ["words", "again", "bytes", *sizes]
    model = make_model(nodes, inputs, outputs, {"count": np.int64(29)}, opset=29)
    expected = ReferenceEvaluator(model).run(None, inputs)
    assert_all_close(npuc.evaluate(model, inputs), expected, 1e-6)


def test_narrow_types_stay_inside_the_graph(npuc):
    narrowed = node("Cast", "x", "n", to=TensorProto.FLOAT8E5M2)
    npuc.compile_refuses(make_model([narrowed], {"x": [2]}), "output 'n'", "float8e5m2")
    model = make_model([narrowed, node("Add", "n n", "y")], {"x": [2]}, {"y": [2]})
    npuc.compile_refuses(model, "its input 0 is float8e5m2")
