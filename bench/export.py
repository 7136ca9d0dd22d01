"""Exports networks of the suite to FOLDER/NAME.onnx, with example inputs in NAME.inputs.npz."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

import models


def export(name: str, folder: Path, exporter: str, keep_batchnorm: bool) -> None:
    # The older exporter cannot translate PyTorch's fused attention.
    torch.backends.mha.set_fastpath_enabled(False)
    network, inputs = models.instantiate(name)
    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamo": True, "optimize": not keep_batchnorm, "verbose": False}
    else:
        options = {"dynamo": False, "do_constant_folding": not keep_batchnorm, "opset_version": 17}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = Path(scratch, f"{name}.onnx")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            model,
            input_names=list(inputs),
            output_names=["output"],
            **options,
        )
        arrays: dict[str, Any] = {key: tensor.numpy() for key, tensor in inputs.items()}
        np.savez(model.with_suffix(".inputs.npz"), **arrays)
        # The model moves last, so that its presence means a whole export.
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path == model):
            path.replace(folder / path.name)


def main() -> None:
    names = list(models.WORKLOADS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names, help="default: all")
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
        export(name, folder, arguments.exporter, arguments.keep_batchnorm)


if __name__ == "__main__":
    main()
