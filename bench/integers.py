"""Checks an int8 network layer by layer, since a difference of one step grows in later layers."""

from pathlib import Path

import numpy as np
import onnx

from contenders import Array, BenchmarkError, Npuc, execute, reference_outputs


def cut_at_results(model: onnx.ModelProto, results: dict[str, Array]) -> None:
    """Makes each result an output, and has its readers take an input of the same name instead."""
    for node in model.graph.node:
        if node.output[0] in results:
            node.output[0] += " of the peer"
    del model.graph.output[:]
    del model.graph.value_info[:]
    for name, array in results.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(f"{name} of the peer"))


def checked_outputs(npuc: Npuc, path: Path, inputs: dict[str, Array]) -> list[Array]:
    """npuc's outputs, from a program in which every QuantizeLinear result is within one step of
    what ONNX Runtime makes of npuc's results before it."""
    model = onnx.load(path)
    names = [node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    artifact, cut = npuc.folder / "inner.so", npuc.folder / "cut.onnx"
    execute(*npuc.compile_command(path, artifact), *(f"--output={name}" for name in names))
    outputs = npuc.outputs(artifact, inputs, 1)
    results = dict(zip(names, outputs[-len(names) :], strict=True))
    own = [output.name for output in model.graph.output]
    cut_at_results(model, results)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, own))
    onnx.save(model, cut)
    expected = reference_outputs(cut, inputs | results)
    for (name, ours), theirs in zip(results.items(), expected, strict=False):
        if (steps := int(np.abs(ours.astype(int) - theirs).max())) > 1:
            raise BenchmarkError(f"{name} is {steps} steps from ONNX Runtime")
    for name, ours, theirs in zip(own, outputs, expected[len(names) :], strict=False):
        if not np.allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max()):
            raise BenchmarkError(f"{name} does not follow from the last layer")
    return outputs[: len(own)]


def check(npuc: Npuc, model: Path, inputs: dict[str, Array]) -> None:
    """That, and that the program is the interpreter's bit for bit."""
    report = execute(npuc.bin_dir / "npu-check", model, *npuc.compile_flags)
    if report.count("largest error 0,") != report.count("largest error"):
        raise BenchmarkError(f"it is not exact: {report}")
    checked_outputs(npuc, model, inputs)
