"""Writes a sample of each stored format, which test_compatibility.py reads in every later release.

Run it when a release raises a format's version, with a new folder such as test/compatibility/v2.
It takes the programs from $NPUC_BIN_DIR, and the answers from ONNX Runtime and NumPy.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "execution"))

from harness import ROOT, Npuc, random_array, reference
from onnx_models import make_model, node
from quantized_models import Net, Style

# Any x86-64 CPU runs these artifacts.
BASELINE = {"extends": "x86-64-v2", "llvm": {"cpu": "x86-64"}, "required_features": "sse2"}
TUNED_TARGET = "x86-64-v2"

TEMPLATE = """\
func.func @main(%A: tensor<64x64xf32> {npuc.name = "a"}, %B: tensor<64x64xf32> {npuc.name = "b"})
    -> (tensor<64x64xf32> {npuc.name = "c"}) {
  %C = te.compute "C" (%i < 64, %j < 64) reduce add (%k < 64) -> f32 {
    %a = te.read %A[%i, %k] : tensor<64x64xf32>
    %b = te.read %B[%k, %j] : tensor<64x64xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<64x64xf32>
}

schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %lanes = schedule.sample "lanes" [1, 16, 32]
  %outer, %lane = schedule.split %j [%lanes]
  schedule.reorder %i, %outer, %k, %lane
  schedule.vectorize %lane
}
"""


def float_model():
    """It has weights, a default, an index that is checked, and an output of bounded size."""
    nodes = [
        node("Conv", "image filters", "features", pads=[1] * 4, name="conv"),
        node("Relu", "features", "active", name="relu"),
        node("GlobalAveragePool", "active", "pooled", name="pool"),
        node("Flatten", "pooled", "flat", name="flatten"),
        node("Gemm", "flat weights bias", "scores", name="dense"),
        node("Softmax", "scores", "shares", name="softmax"),
        node("Gather", "shares index", "chosen", axis=1, name="gather"),
        node("NonZero", "index", "places", name="nonzero"),
    ]
    inputs = {"image": random_array(1, 2, 4, 4), "index": np.int64([2, 0, -1])}
    constants = {
        "filters": random_array(4, 2, 3, 3),
        "weights": random_array(4, 5) / 4,
        "bias": random_array(5),
    }
    model = make_model(nodes, inputs | {"bias": [5]}, ["chosen", "places"], constants)
    return model, inputs


def int8_model():
    net = Net(Style(signed=True, power_of_two=True, per_channel=False))
    features = net.conv(net.input(1, 4, 6, 6), 8, (3, 3), "relu", pads=[1] * 4)
    model, _ = net.finish(net.max_pool(features, (2, 2), strides=[2, 2]))
    return model, net.inputs


def save_model(npuc, name, model, inputs):
    onnx.save(model, npuc.folder / f"{name}.onnx")
    names = [output.name for output in model.graph.output]
    outputs = dict(zip(names, reference(model, inputs), strict=True))
    np.savez(npuc.folder / f"{name}.inputs.npz", **inputs)
    np.savez(npuc.folder / f"{name}.outputs.npz", **outputs)


def write_descriptions(npuc):
    for name in "cpu", "npu", "vta", "opencl", "cuda":
        target = BASELINE if name == "cpu" else {"extends": name, "host": BASELINE}
        text = npuc.succeed("npu-compile", "--target", json.dumps(target), "--print-target")
        (npuc.folder / f"{name}.json").write_text(text)


def write_programs(npuc, model, target, levels):
    flags = [f"{model}.onnx", "--target", f"{target}.json"]
    flags += ["--no-fallback"] if model == "int8" else []
    npuc.succeed("npu-compile", *flags, "-o", f"{model}.{target}.so")
    for level in levels:
        text = f"{model}.{level}.mlir"
        npuc.succeed("npu-compile", *flags, "--emit", level, "-o", text)
        npuc.succeed("npu-opt", text, "--emit-bytecode", "-o", f"{text}bc")


def write_library(npuc):
    flags = ["--target", "cpu.json", "--emit", "static", "--name", "net"]
    npuc.succeed("npu-compile", "float.onnx", *flags, "-o", "float.cpu.a")


def write_stream(npuc, target):
    flags = ["--input", "int8.inputs.npz", "--dump-streams", "dump"]
    npuc.succeed("npu-run", f"int8.{target}.so", *flags)
    for dumped, kept in ("bin", "stream"), ("before", "before"), ("after", "after"):
        (npuc.folder / f"dump/stream_0.{dumped}").rename(npuc.folder / f"{target}.{kept}")
    shutil.rmtree(npuc.folder / "dump")
    npuc.succeed("npu-sim", "disassemble", f"{target}.stream", "-o", f"{target}.stream.txt")


def write_database(npuc):
    (npuc.folder / "template.mlir").write_text(TEMPLATE)
    flags = ["--target", TUNED_TARGET, "--threads", 1, "--trials", 2]
    npuc.succeed("npu-tune", "template.mlir", "-o", "tuning.jsonl", *flags)
    if '"winner"' not in (npuc.folder / "tuning.jsonl").read_text():
        sys.exit("the tuner confirmed no winner; run this again on an idle machine")

    # A record for another target makes the compiler name its own key.
    keys = {}
    (npuc.folder / "other.jsonl").write_text(
        re.sub(rf"{TUNED_TARGET}-\w+", "other", (npuc.folder / "tuning.jsonl").read_text())
    )
    for name in sorted(path.stem for path in (ROOT / "targets").glob("*.json")):
        flags = ["--target", name, "--tuning", "other.jsonl", "--print-target"]
        warning = npuc.call("npu-compile", "template.mlir", *flags).stderr
        keys[name] = re.search(r"no record for the target (\S+);", warning)[1]
    (npuc.folder / "other.jsonl").unlink()
    (npuc.folder / "target_keys.txt").write_text("".join(f"{n} {k}\n" for n, k in keys.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        sys.exit(f"{folder} exists, and a released sample never changes; name a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        npuc = Npuc(Path(scratch))
        write_descriptions(npuc)
        save_model(npuc, "float", *float_model())
        save_model(npuc, "int8", *int8_model())
        write_programs(npuc, "float", "cpu", ["graph", "te", "loop"])
        write_library(npuc)
        write_programs(npuc, "float", "opencl", [])
        write_programs(npuc, "float", "cuda", [])
        write_programs(npuc, "int8", "npu", ["graph", "te", "loop", "npu"])
        write_programs(npuc, "int8", "vta", [])
        write_stream(npuc, "npu")
        write_stream(npuc, "vta")
        write_database(npuc)
        for path in npuc.folder.iterdir():
            if any(os.fsencode(own) in path.read_bytes() for own in (scratch, ROOT)):
                sys.exit(f"{path.name} holds a path of this machine")
            path.chmod(0o644)
        shutil.copytree(scratch, folder)
    folder.chmod(0o755)


if __name__ == "__main__":
    main()
