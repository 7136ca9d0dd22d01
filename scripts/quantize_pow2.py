"""Quantises a float ONNX model to int8 with scales that are powers of two, as VTA needs.

The result is an ordinary QDQ model. Activations and weights are signed, with zero point 0.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

Array = npt.NDArray[Any]
Sample = dict[str, Array]
Overrides = dict[str, list[dict[str, Any]]]

WEIGHTED = ("Conv", "Gemm", "MatMul")
CLAMPS = ("Relu", "Clip")
OPERATORS = (
    *WEIGHTED,
    *CLAMPS,
    *("Add", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool", "Flatten", "Reshape"),
)
# A channel of tiny weights would otherwise get a scale at which its bias overflows.
CHANNEL_SCALE_SPREAD = 2.0**7
# The first in which DequantizeLinear has an axis.
PER_CHANNEL_OPSET = 13


class InputError(Exception):
    """A file or an option that cannot be used."""


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Sample | None:
        return next(self.samples, None)


def model_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def input_dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    return onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def input_shape(value: onnx.ValueInfoProto) -> list[int]:
    """Has 0 for a dimension that the model leaves open."""
    return [max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim]


def random_samples(model: onnx.ModelProto, count: int, seed: int) -> list[Sample]:
    generator = np.random.default_rng(seed)
    samples: list[Sample] = [{} for _ in range(count)]
    for value in model_inputs(model):
        shape = input_shape(value)
        if 0 in shape[1:] or input_dtype(value).kind != "f":
            raise InputError(f"cannot make up values for input '{value.name}'; give --data")
        for sample in samples:
            numbers = generator.standard_normal([size or 1 for size in shape])
            sample[value.name] = numbers.astype(input_dtype(value))
    return samples


def split_array(value: onnx.ValueInfoProto, array: Array) -> list[Array]:
    """Takes one sample, several stacked on a new first axis, or several along the batch axis."""
    shape = input_shape(value)
    pieces = [array]
    if array.ndim == len(shape) + 1:
        pieces = list(array)
    elif shape and array.ndim == len(shape):
        batch = shape[0] or 1
        pieces = [array[start : start + batch] for start in range(0, len(array), batch)]
    if not pieces or any(
        piece.ndim != len(shape)
        or any(want not in (0, got) for want, got in zip(shape, piece.shape, strict=True))
        for piece in pieces
    ):
        raise InputError(f"input '{value.name}' has shape {shape}, not {list(array.shape)}")
    return [piece.astype(input_dtype(value)) for piece in pieces]


def file_samples(model: onnx.ModelProto, path: Path) -> list[Sample]:
    inputs = model_inputs(model)
    try:
        loaded = np.load(path)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if len(arrays) == len(inputs) == 1:
            arrays = {inputs[0].name: next(iter(arrays.values()))}
        columns = {}
        for value in inputs:
            if value.name not in arrays:
                raise InputError(f"there is no array named '{value.name}'")
            columns[value.name] = split_array(value, arrays[value.name])
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError("the arrays hold different numbers of samples")
    except (OSError, ValueError, EOFError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def scale_for(name: str, magnitude: Array) -> Array:
    """The least power of two at which `magnitude` is at most 127 steps."""
    if not np.isfinite(magnitude).all():
        raise InputError(f"tensor '{name}' has values that are not finite")
    steps = np.where(magnitude > 0, magnitude, magnitude.max() or 1).astype(np.float64) / 127
    return np.asarray(np.exp2(np.ceil(np.log2(steps))), np.float32)


def override(scale: Array) -> dict[str, Any]:
    return {"scale": np.asarray(scale, np.float32), "zero_point": np.zeros((), np.int8)}


def activation_overrides(path: Path, samples: Sequence[Sample]) -> Overrides:
    calibrator = quantization.create_calibrator(
        path, OPERATORS, augmented_model_path=str(path.with_name("calibration.onnx"))
    )
    calibrator.collect_data(Reader(samples))
    return {
        name: [override(scale_for(name, np.asarray(np.abs(data.range_value).max())))]
        for name, data in calibrator.compute_data().items()
    }


def channel_axis(node: onnx.NodeProto, rank: int) -> int:
    is_transposed = any(entry.name == "transB" and entry.i for entry in node.attribute)
    return 0 if node.op_type == "Conv" or is_transposed else rank - 1


def constant_overrides(model: onnx.ModelProto, per_channel: bool) -> Overrides:
    """A bias needs none: its scale is the product of two others."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    overrides: Overrides = {}
    for node in model.graph.node:
        is_weighted = node.op_type in WEIGHTED
        if node.op_type not in OPERATORS or node.op_type in CLAMPS:
            continue
        for position, name in enumerate(node.input[:2] if is_weighted else node.input):
            if name not in constants or constants[name].data_type != onnx.TensorProto.FLOAT:
                continue
            values = np.abs(numpy_helper.to_array(constants[name]))
            if per_channel and is_weighted and position == 1 and values.ndim > 1:
                axis = channel_axis(node, values.ndim)
                others = tuple(other for other in range(values.ndim) if other != axis)
                scales = scale_for(name, values.max(others))
                scales = np.maximum(scales, scales.max() / CHANNEL_SCALE_SPREAD)
                overrides[name] = [{**override(scale), "axis": axis} for scale in scales]
            else:
                overrides[name] = [override(scale_for(name, np.asarray(values.max(initial=0))))]
    return overrides


def join_clamps(model: onnx.ModelProto) -> None:
    """Makes op, Q, DQ, Relu, Q into op, Relu, Q, so that the Relu bounds a single rounding."""
    graph = model.graph
    producers = {name: node for node in graph.node for name in node.output}
    uses = Counter(name for node in graph.node for name in node.input)
    uses.update(value.name for value in graph.output)
    dropped: set[str] = set()
    for clamp in (node for node in graph.node if node.op_type in CLAMPS):
        chain = [clamp]
        for wanted in (("DequantizeLinear",), ("QuantizeLinear",), (*WEIGHTED, "Add")):
            name = chain[-1].input[0]
            if name in producers and uses[name] == 1 and producers[name].op_type in wanted:
                chain.append(producers[name])
            else:
                break
        else:
            dropped.update(name for node in chain[1:3] for name in (*node.input[1:], *node.output))
            clamp.input[0] = chain[3].output[0]
    for position in reversed(range(len(graph.node))):
        if graph.node[position].output[0] in dropped:
            del graph.node[position]
    dropped -= {name for node in graph.node for name in node.input}
    for entries in (graph.initializer, graph.value_info):
        for position in reversed(range(len(entries))):
            if entries[position].name in dropped:
                del entries[position]


def check_scales(model: onnx.ModelProto) -> None:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[1] in constants:
            fractions, _ = np.frexp(numpy_helper.to_array(constants[node.input[1]]))
            if (fractions != 0.5).any():
                raise InputError(f"the scale of '{node.input[0]}' is not a power of two")


def quantize(
    model: onnx.ModelProto, samples: Sequence[Sample], per_channel: bool = False
) -> onnx.ModelProto:
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    with tempfile.TemporaryDirectory() as folder:
        prepared, quantized = Path(folder, "prepared.onnx"), Path(folder, "quantized.onnx")
        # This folds batch normalisation into the weights, and makes every constant an initializer.
        quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
        overrides = activation_overrides(prepared, samples)
        overrides |= constant_overrides(onnx.load(prepared), per_channel)
        quantization.quantize_static(
            prepared,
            quantized,
            Reader(samples[:1]),  # the overrides replace every range that it measures
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=list(OPERATORS),
            activation_type=quantization.QuantType.QInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"ActivationSymmetric": True, "TensorQuantOverrides": overrides},
        )
        result = onnx.load(quantized)
    join_clamps(result)
    check_scales(result)
    return result


def load_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path)
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf, onnx and the system each have their own
        raise InputError(f"{path}: cannot read an ONNX model: {error}") from error
    if any(node.op_type in ("QuantizeLinear", "DequantizeLinear") for node in model.graph.node):
        raise InputError(f"{path}: it is quantised already; give the float model")
    return model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the float model")
    parser.add_argument("-o", "--output", type=Path, required=True)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--data",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="calibration inputs: .npy files, or .npz files with an array for each input",
    )
    source.add_argument(
        "--random",
        type=int,
        metavar="COUNT",
        help="calibrate on normal noise, which serves for counting cycles but not for accuracy",
    )
    parser.add_argument("--seed", type=int, default=0, help="of --random (default: 0)")
    parser.add_argument(
        "--per-channel", action="store_true", help="a weight scale for each output channel"
    )
    options = parser.parse_args()
    if not options.data and (options.random < 1 or options.seed < 0):
        parser.error("--random needs a count of 1 or more, and a seed of 0 or more")
    try:
        model = load_model(options.model)
        if options.output.exists() and options.output.samefile(options.model):
            raise InputError(f"{options.output}: the output would replace the model")
        if options.data:
            samples = [sample for path in options.data for sample in file_samples(model, path)]
        else:
            samples = random_samples(model, options.random, options.seed)
        onnx.save(quantize(model, samples, options.per_channel), options.output)
    except (InputError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
