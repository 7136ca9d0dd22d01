"""Compiles whole networks as their exporters wrote them, and compares with ONNX Runtime.

Files that are missing are made first. The exit status is 1 if a network fails to compile or gives
a wrong answer.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from benchmark import BENCH_DIR, Table, add_bin_dir_option, checked_error
from contenders import Array, BenchmarkError, Npuc, reference_outputs

EXPORTS = [
    *("resnet18", "resnet50", "mobilenet_v2", "squeezenet", "efficientnet_b0", "vit_b_16"),
    *("dqn", "dcgan", "lstm", "minilm", "distilgpt2"),
    *("pretrained_resnet50", "pretrained_distilgpt2", "pretrained_whisper_encoder"),
]
MODELS = [
    *(f"{exporter}/{name}" for name in EXPORTS for exporter in ("legacy", "dynamo")),
    *("published/published_minilm", "keras/small_cnn", "keras/mobilenet_v3"),
]


def make(model: Path, keras_python: str) -> None:
    source, folder = model.parent.name, str(model.parent)
    if source == "keras":
        command = [keras_python, str(BENCH_DIR / "keras_cnn.py"), folder]
    else:
        command = [sys.executable, str(BENCH_DIR / "export.py"), "--folder", folder]
        command += ["--models", model.stem, *(["--exporter", source] * (source != "published"))]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchmarkError("the export failed")


def dimension_flags(model: Path, inputs: dict[str, Array]) -> list[str]:
    """Gives each symbolic dimension the size that it has in the inputs."""
    sizes = {
        dimension.dim_param: size
        for value in onnx.load(model, load_external_data=False).graph.input
        for dimension, size in zip(
            value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True
        )
        if dimension.dim_param
    }
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def check(model: Path, target: str, bin_dir: Path, folder: Path) -> tuple[str, ...]:
    with np.load(model.with_suffix(".inputs.npz")) as archive:
        inputs = dict(archive)
    flags = dimension_flags(model, inputs)
    npuc, artifact = Npuc(bin_dir, [*flags, "--target", target], folder), folder / "model.so"
    seconds = npuc.compile(model, artifact)
    error = checked_error(npuc.outputs(artifact, inputs, 2), reference_outputs(model, inputs))
    sizes = " ".join(flag.removeprefix("--dim=") for flag in flags)
    return sizes, f"{error:.0e}", f"{seconds:.1f}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression, such as 'keras|legacy/lstm'")
    add("--folder", type=Path, default=BENCH_DIR / "exported", help="default: bench/exported")
    add("--target", default="host", help="as for npu-compile, such as opencl (default: host)")
    add("--keras-python", default=sys.executable, help="a Python that has requirements/keras.txt")
    add_bin_dir_option(parser)
    options = parser.parse_args()
    options.models = [name for name in MODELS if re.search(options.pattern, name)]
    if not options.models:
        parser.error(f"the pattern matches none of {', '.join(MODELS)}")
    return options


def main() -> int:
    options = parse_options()
    table = Table("model", "open dimensions", "error", "compile, s")
    with tempfile.TemporaryDirectory(prefix="npuc-models-") as folder:
        for name in options.models:
            print(f"checking {name}", file=sys.stderr)
            model = options.folder / f"{name}.onnx"
            try:
                if not model.exists():
                    make(model, options.keras_python)
                table.add(name, *check(model, options.target, options.bin_dir, Path(folder)))
            except (BenchmarkError, OSError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
    table.print()
    return 0 if len(table.rows) == len(options.models) else 1


if __name__ == "__main__":
    sys.exit(main())
