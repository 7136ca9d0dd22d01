"""Long use does not grow a process, and instances do not disturb each other. See test/soak."""

import pytest

from harness import BIN_DIR
from onnx_models import make_model, node

SOAK = BIN_DIR.parent / "test/soak/soak"

# The reduction is long enough to be shared among threads.
ON_CPU = make_model([node("ReduceMax", "x", "y", axes=[1])], {"x": [64, 512]}, opset=13)
ON_NPU = """
!tile = memref<64xi8, "activation">
!tensor = memref<64xi8>
func.func @main(%x: !tensor, %y: !tensor {npuc.output}) attributes {npuc.stream} {
  npu.layer "relu"
  %a = npu.alloc : !tile
  npu.load %a[0], %x[0] width 64 : !tile, !tensor
  npu.vector max i8 %a[0], i8 %a[0], 0 width 64 : !tile, !tile
  npu.store %y[0], %a[0] width 64 : !tensor, !tile
  return
}
"""
# The simulator fills its memories with garbage for each run.
SMALL_NPU = ["--target=npu"] + [
    f"--set=sram.{memory}_bytes=4096" for memory in ("activation", "weight", "accumulator")
]


@pytest.mark.parametrize(
    ("model", "flags"), [(ON_CPU, []), (ON_NPU, SMALL_NPU)], ids=["cpu", "npu"]
)
def test_runs_cycles_and_threads(npuc, model, flags):
    artifact = npuc.compile(model, *flags)
    for mode in ("runs", "cycles", "threads"):
        npuc.succeed(SOAK, mode, artifact)
