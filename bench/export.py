"""Exports networks to FOLDER/NAME.onnx, with example inputs in NAME.inputs.npz."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

import models
import pretrained


def exporter_options(
    example: pretrained.Example, exporter: str, keep_batchnorm: bool
) -> dict[str, Any]:
    options: dict[str, Any]
    axes = dict(enumerate(example.open_dimensions))
    if exporter == "dynamo":
        options = {"dynamo": True, "optimize": not keep_batchnorm, "verbose": False}
        if axes:
            options["dynamic_shapes"] = {"tensors": tuple(axes for _ in example.inputs)}
    else:
        options = {"dynamo": False, "do_constant_folding": not keep_batchnorm, "opset_version": 17}
        if axes:
            options["dynamic_axes"] = dict.fromkeys(example.inputs, axes)
    return options


def export(name: str, model: Path, exporter: str, keep_batchnorm: bool) -> None:
    # The older exporter cannot translate PyTorch's fused attention.
    torch.backends.mha.set_fastpath_enabled(False)
    if name in pretrained.EXPORTED:
        example = pretrained.EXPORTED[name]()
    else:
        example = pretrained.Example(*models.instantiate(name), open_dimensions=[])
    torch.onnx.export(
        example.network,
        tuple(example.inputs.values()),
        model,
        input_names=list(example.inputs),
        output_names=["output"],
        **exporter_options(example, exporter, keep_batchnorm),
    )
    arrays: dict[str, Any] = {key: tensor.numpy() for key, tensor in example.inputs.items()}
    np.savez(model.with_suffix(".inputs.npz"), **arrays)


def make(name: str, folder: Path, exporter: str, keep_batchnorm: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = Path(scratch, f"{name}.onnx")
        if name in pretrained.PUBLISHED:
            pretrained.PUBLISHED[name](model)
        else:
            export(name, model, exporter, keep_batchnorm)
        # The model moves last, so that its presence means a whole export.
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path == model):
            path.replace(folder / path.name)


def main() -> None:
    suite = list(models.WORKLOADS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=[*suite, *pretrained.EXPORTED, *pretrained.PUBLISHED],
        default=suite,
        help="default: all that need no download",
    )
    parser.add_argument(
        "--exporter",
        choices=["legacy", "dynamo"],
        default="legacy",
        help="PyTorch's TorchScript exporter (the default) or the one built on torch.export",
    )
    parser.add_argument("--folder", type=Path, help="default: bench/exported/EXPORTER")
    parser.add_argument(
        "--keep-batchnorm", action="store_true", help="do not let the exporter fold constants"
    )
    arguments = parser.parse_args()
    folder = arguments.folder or Path(__file__).resolve().parent / "exported" / arguments.exporter
    for name in arguments.models:
        print(f"exporting {folder / name}.onnx", file=sys.stderr)
        make(name, folder, arguments.exporter, arguments.keep_batchnorm)


if __name__ == "__main__":
    main()
