"""Classifies an image file with a pretrained ResNet-18, compiled by npuc.

The first run fetches timm/resnet18.a1_in1k from Hugging Face and exports it to ONNX.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import timm
import timm.data
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

NAME = "resnet18.a1_in1k"
ROOT = Path(__file__).resolve().parents[2]
IS_INSTALLED = not (ROOT / "CMakeLists.txt").exists()  # ROOT is then PREFIX/share/npuc
BUILD_DIR = (Path.cwd() if IS_INSTALLED else ROOT) / "build"
BIN_DIR = Path(
    os.environ.get("NPUC_BIN_DIR", (ROOT.parent.parent if IS_INSTALLED else BUILD_DIR) / "bin")
)


def read_image(path: Path) -> NDArray[np.float32]:
    """The image, upright, then resized, cropped and normalised as the model expects."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except OSError as error:
        sys.exit(f"cannot read the image {path}: {error}")
    if image.mode.startswith("I;16"):
        # Pillow's conversion clips 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    data: Any = timm.data
    config = data.resolve_data_config(pretrained_cfg=timm.get_pretrained_cfg(NAME).to_dict())
    tensor = data.create_transform(**config)(image.convert("RGB"))
    return np.asarray(tensor.unsqueeze(0), dtype=np.float32)


def export(model: Path, example: NDArray[np.float32]) -> None:
    print(f"fetching timm/{NAME} and exporting it to {model}", file=sys.stderr)
    try:
        network = timm.create_model(NAME, pretrained=True).eval()
    except OSError as error:
        sys.exit(f"cannot fetch timm/{NAME}: {error}")
    model.parent.mkdir(parents=True, exist_ok=True)
    partial = model.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (torch.from_numpy(example),),
            partial,
            input_names=["image"],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )
    partial.replace(model)


def npuc(program: str, *arguments: str | Path) -> str:
    if not (BIN_DIR / program).exists():
        sys.exit(f"{BIN_DIR / program} does not exist: run scripts/build, or set NPUC_BIN_DIR")
    command = [BIN_DIR / program, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{program} ended with status {result.returncode}")
    return result.stdout


def infer(model: Path, image: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    """The logits, and the median time of a run in milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        artifact, input_file = Path(folder, "resnet18.so"), Path(folder, "image.npy")
        np.save(input_file, image)
        npuc("npu-compile", model, "-o", artifact)
        flags = ["--output-dir", folder, "--bench", "20", "--json"]
        report = json.loads(npuc("npu-run", artifact, "--input", f"image={input_file}", *flags))
        return np.load(Path(folder, "output_0.npy"))[0], report["time_ms"]["median"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a JPEG, a PNG, or another file that Pillow reads")
    parser.add_argument(
        "--model",
        type=Path,
        default=BUILD_DIR / "examples" / f"{NAME}.onnx",
        help="where the export is kept (default: %(default)s)",
    )
    arguments = parser.parse_args()
    image = read_image(arguments.image)
    if not arguments.model.exists():
        export(arguments.model, image)
    logits, milliseconds = infer(arguments.model, image)

    data: Any = timm.data
    labels = data.ImageNetInfo()
    probabilities = np.exp(logits - logits.max())
    probabilities /= probabilities.sum()
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {labels.index_to_description(int(index))}")
    print(f"time: {milliseconds:.2f} ms")


if __name__ == "__main__":
    main()
