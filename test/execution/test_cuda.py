"""Programs for `--target cuda`, whose PTX the stand-in driver interprets."""

import numpy as np
from gpu_harness import CUDA, run_on_standin, standin_environment
from gpu_models import Branches, recurrence

from harness import assert_all_close, assert_refused, random_array, random_inputs, reference

# No extent is a multiple of the tile's.
COOPERATIVE_MATMUL = """
func.func @main(%A: tensor<37x45xf32>, %B: tensor<45x21xf32>) -> tensor<37x21xf32> {
  %C = te.compute "C" (%i < 37, %j < 21) reduce add (%k < 45) -> f32 {
    %a = te.read %A[%i, %k] : tensor<37x45xf32>
    %b = te.read %B[%k, %j] : tensor<45x21xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<37x21xf32>
}
schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %ii = schedule.split %i [8]
  %jo, %ji = schedule.split %j [8]
  %ko, %ki = schedule.split %k [8]
  schedule.reorder %io, %jo, %ii, %ji, %ko, %ki
  schedule.bind %io "block.y"
  schedule.bind %jo "block.x"
  schedule.bind %ii "thread.y"
  schedule.bind %ji "thread.x"

  %As = schedule.cache_read %C [0] "shared"
  schedule.compute_at %As, %ko
  %a:7 = schedule.loops %As
  schedule.bind %a#5 "thread.y"
  schedule.bind %a#6 "thread.x"

  %Bs = schedule.cache_read %C [1] "shared"
  schedule.compute_at %Bs, %ko
  %b:7 = schedule.loops %Bs
  schedule.bind %b#5 "thread.y"
  schedule.bind %b#6 "thread.x"
}
"""


def check(npuc, model, inputs=None):
    """Asserts ONNX Runtime's answer, and returns the artifact's bytes, among which is its PTX."""
    inputs = inputs or random_inputs(model)
    artifact = npuc.compile(model, *CUDA)
    assert_all_close(run_on_standin(npuc, artifact, inputs), reference(model, inputs))
    return artifact.read_bytes()


def test_cooperative_matmul_needs_each_of_its_barriers(npuc):
    a, b = (random_array(*shape, dtype=np.int32).astype("f4") for shape in [(37, 45), (45, 21)])
    artifact = npuc.compile(COOPERATIVE_MATMUL, *CUDA)
    np.testing.assert_array_equal(run_on_standin(npuc, artifact, [a, b])[0], a @ b)

    code = artifact.read_bytes()
    for at in code.index(b"bar.sync"), code.rindex(b"bar.sync"):
        artifact.write_bytes(code[:at] + b"//" + code[at + 2 :])
        result = npuc.call("npu-run", artifact, "--random-inputs", env=standin_environment())
        assert_refused(result, "race", "CUDA_ERROR_LAUNCH_FAILED")


def test_reductions_by_shuffles(npuc):
    m = Branches()
    m.reduce("ReduceSum", m.input(5, 300), 1)
    m.reduce("ReduceMin", m.input(3, 130, dtype=np.int64), 1)
    m.output("ArgMax", m.input(3, 200), axis=1)
    assert b"shfl.sync.bfly" in check(npuc, m.model())


def test_convolutional_network(npuc):
    m = Branches()
    same = {"pads": [1, 1, 1, 1]}
    x = m.op("Conv", m.input(1, 3, 18, 15), m.weight(8, 3, 3, 3, scale=0.2), m.weight(8), **same)
    x = m.op("MaxPool", m.op("Relu", x), kernel_shape=[3, 3], strides=[2, 2], **same)
    y = m.op("Relu", m.op("Conv", x, m.weight(8, 1, 3, 3, scale=0.3), group=8, **same))
    x = m.output("Add", x, m.op("Conv", y, m.weight(8, 8, 1, 1, scale=0.3)))
    x = m.op("Flatten", m.op("GlobalAveragePool", x))
    m.output("Softmax", m.op("Gemm", x, m.weight(10, 8, scale=0.3), m.weight(10), transB=1))
    check(npuc, m.model())


def test_attention(npuc):
    m = Branches()
    x = m.input(13, 24)

    def heads(*order):
        projected = m.op("MatMul", x, m.weight(24, 24, scale=0.15))
        split = m.op("Reshape", projected, m.constant(np.array([13, 2, 12])))
        return m.op("Transpose", split, perm=order)

    mask = m.constant(np.triu(np.full((13, 13), -np.inf, np.float32), 1))
    scores = m.op("Add", m.op("MatMul", heads(1, 0, 2), heads(1, 2, 0)), mask)
    mixed = m.op("MatMul", m.op("Softmax", scores), heads(1, 0, 2))
    joined = m.op(
        "Reshape", m.op("Transpose", mixed, perm=[1, 0, 2]), m.constant(np.array([13, 24]))
    )
    normal = m.op("LayerNormalization", m.op("Add", x, joined), m.weight(24), m.weight(24))
    m.output("Erf", normal)
    check(npuc, m.model())


def test_scan(npuc):
    check(npuc, recurrence())
