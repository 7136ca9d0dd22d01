"""Long use does not grow a process, and instances do not disturb each other. See test/soak."""

import pytest

from harness import BIN_DIR, ROOT
from onnx_models import make_model, node

SOAK = BIN_DIR.parent / "test/soak/soak"

# The reduction is long enough to be shared among threads.
ON_CPU = make_model([node("ReduceMax", "x", "y", axes=[1])], {"x": [64, 512]}, opset=13)
ON_NPU = ROOT / "examples/npu/relu.mlir"


@pytest.mark.parametrize(
    ("model", "target"), [(ON_CPU, "host"), (ON_NPU, "npu")], ids=["cpu", "npu"]
)
def test_runs_cycles_and_threads(npuc, model, target):
    artifact = npuc.compile(model, "--target", target)
    for mode in ("runs", "cycles", "threads"):
        npuc.succeed(SOAK, mode, artifact)
