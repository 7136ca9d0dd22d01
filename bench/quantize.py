"""Quantises exported networks to int8 with ONNX Runtime: per channel, with signed weights."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

CALIBRATION_SAMPLES = 8
FORMATS = {"qdq": QuantFormat.QDQ, "qoperator": QuantFormat.QOperator}


class SeededSamples:
    """Calibration data that is drawn as the networks' example inputs are."""

    def __init__(self, examples: Path) -> None:
        with np.load(examples) as arrays:
            self.examples = dict(arrays)
        self.random = np.random.default_rng(0)
        self.left = CALIBRATION_SAMPLES

    def draw(self, example: Any) -> Any:
        if not np.issubdtype(example.dtype, np.floating):
            return example
        return self.random.standard_normal(example.shape).astype(example.dtype)

    def get_next(self) -> dict[str, Any] | None:
        if not self.left:
            return None
        self.left -= 1
        return {name: self.draw(example) for name, example in self.examples.items()}


def quantize(model: Path, folder: Path, signed: bool = False, form: str = "qdq") -> None:
    examples = model.with_suffix(".inputs.npz")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        quantized = Path(scratch, model.name)
        quantize_static(
            model,
            quantized,
            SeededSamples(examples),
            quant_format=FORMATS[form],
            per_channel=True,
            activation_type=QuantType.QInt8 if signed else QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        shutil.copyfile(examples, folder / examples.name)
        # The model moves last, so that its presence means a whole export.
        quantized.replace(folder / model.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="files that export.py wrote")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path(__file__).resolve().parent / "exported" / "int8",
        help="default: bench/exported/int8",
    )
    parser.add_argument("--signed", action="store_true", help="int8 activations, not uint8")
    parser.add_argument("--format", choices=list(FORMATS), default="qdq", help="default: qdq")
    arguments = parser.parse_args()
    for model in arguments.models:
        for needed in (model, model.with_suffix(".inputs.npz")):
            if not needed.is_file():
                parser.error(f"there is no file {needed}; bench/export.py writes it")
        if model.parent.resolve() == arguments.folder.resolve():
            parser.error(f"{model} would be overwritten; choose another --folder")
    for model in arguments.models:
        print(f"quantising {arguments.folder / model.name}", file=sys.stderr)
        quantize(model, arguments.folder, arguments.signed, arguments.format)


if __name__ == "__main__":
    main()
