"""Drives the programs in $NPUC_BIN_DIR and compares their answers with ONNX Runtime's.

A model is an onnx.ModelProto, MLIR text, or the Path of a file. Inputs are a list of arrays in the
model's order, or a dictionary of arrays by name.
"""

import itertools
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("NPUC_BIN_DIR", ROOT / "build" / "bin")).resolve()
TOLERANCE = 1e-4
HANG_SECONDS = 600


class Npuc:
    def __init__(self, folder):
        self.folder = folder
        self._serial = itertools.count()

    def fresh_path(self, stem, suffix=""):
        return self.folder / f"{stem}{next(self._serial)}{suffix}"

    def call(self, program, *arguments, **options):
        """Runs a program, whatever its exit status. Options go to subprocess.run."""
        defaults = {"cwd": self.folder, "text": True, "errors": "replace", "timeout": HANG_SECONDS}
        command = [str(BIN_DIR / program), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=False, **defaults | options)

    def succeed(self, program, *arguments, **options):
        """Runs a program that must exit 0, and returns its standard output."""
        result = self.call(program, *arguments, **options)
        assert result.returncode == 0, describe(result)
        return result.stdout

    def save(self, model):
        if isinstance(model, Path):
            return model
        if isinstance(model, str):
            path = self.fresh_path("model", ".mlir")
            path.write_text(model, encoding="utf-8")
        else:
            path = self.fresh_path("model", ".onnx")
            onnx.save(model, path)
        return path

    def save_array(self, array):
        path = self.fresh_path("input", ".npy")
        np.save(path, array)
        return path

    def input_flags(self, inputs):
        if isinstance(inputs, dict):
            values = [f"{name}={self.save_array(array)}" for name, array in inputs.items()]
        else:
            values = [self.save_array(array) for array in inputs]
        return [word for value in values for word in ("--input", value)]

    def compile(self, model, *flags):
        """Returns the path of the artifact."""
        artifact = self.fresh_path("artifact", ".so")
        self.succeed("npu-compile", self.save(model), "-o", artifact, *flags)
        return artifact

    def emit(self, model, level, *flags):
        """Returns the text that --emit writes."""
        path = self.fresh_path(level, ".txt")
        self.succeed("npu-compile", self.save(model), "--emit", level, "-o", path, *flags)
        return path.read_text(encoding="utf-8")

    def run(self, artifact, inputs=(), *flags, threads=None):
        """Returns the outputs in the model's order."""
        folder = self.fresh_path("outputs")
        folder.mkdir()
        if threads is not None:
            flags = (*flags, "--threads", threads)
        self.succeed("npu-run", artifact, *self.input_flags(inputs), "--output-dir", folder, *flags)
        count = len(list(folder.glob("output_*.npy")))
        return [np.load(folder / f"output_{index}.npy") for index in range(count)]

    def evaluate(self, model, inputs=(), *compile_flags, threads=None):
        return self.run(self.compile(model, *compile_flags), inputs, threads=threads)

    def check(self, model, inputs=None, *compile_flags, threads=None, tolerance=TOLERANCE):
        """Asserts that an ONNX model gives ONNX Runtime's answer, and returns its outputs.

        With no inputs given, it draws seeded ones.
        """
        path = self.save(model)
        if inputs is None:
            inputs = random_inputs(onnx.load(path, load_external_data=False))
        outputs = self.evaluate(path, inputs, *compile_flags, threads=threads)
        assert_all_close(outputs, reference(path, inputs), tolerance)
        return outputs

    def compile_refuses(self, model, *words, flags=()):
        """Asserts a refusal that leaves an existing output file alone, and returns the message."""
        artifact = self.fresh_path("artifact", ".so")
        artifact.write_bytes(b"earlier contents")
        result = self.call("npu-compile", self.save(model), "-o", artifact, *flags)
        message = assert_refused(result, *words)
        assert artifact.read_bytes() == b"earlier contents"
        return message

    def run_refuses(self, artifact, inputs, *words, flags=()):
        result = self.call("npu-run", artifact, *self.input_flags(inputs), *flags)
        return assert_refused(result, *words)


def wait_for(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def describe(result):
    return f"{' '.join(result.args)}\nexit status {result.returncode}\n{result.stderr}"


def assert_refused(result, *words, status=1):
    """Asserts the exit status and that the message holds each word. Returns the message."""
    assert result.returncode == status, describe(result)
    assert "Sanitizer" not in result.stderr, describe(result)
    assert result.stderr.strip(), "a refusal must say why"
    for word in words:
        assert word in result.stderr, describe(result)
    return result.stderr


def reference_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def reference(model, inputs):
    """The outputs of ONNX Runtime with its optimisations off."""
    session = reference_session(model)
    if not isinstance(inputs, dict):
        inputs = dict(zip((value.name for value in session.get_inputs()), inputs, strict=True))
    return session.run(None, {name: np.asarray(array) for name, array in inputs.items()})


def assert_close(actual, expected, tolerance=TOLERANCE):
    """Floats agree within `tolerance` of the largest finite value, and integers exactly.

    Types, shapes, NaNs and infinities must match.
    """
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not np.issubdtype(expected.dtype, np.floating):
        np.testing.assert_array_equal(actual, expected)
        return
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, equal_nan=True)


def assert_all_close(actual, expected, tolerance=TOLERANCE):
    assert len(actual) == len(expected)
    for one_actual, one_expected in zip(actual, expected, strict=True):
        assert_close(one_actual, one_expected, tolerance)


def assert_same_bits(actual, expected):
    """But for the payloads and signs of NaNs."""
    assert len(actual) == len(expected) > 0
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        x, y = (np.where(z != z, z.dtype.type(-7), z) if z.dtype.kind == "f" else z for z in pair)
        bits = f"u{x.itemsize}"
        np.testing.assert_array_equal(x.view(bits), y.view(bits), f"output {number}")


def random_array(*shape, dtype=np.float32, seed=0):
    """Standard normal floats, or small integers."""
    generator = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.floating):
        return generator.standard_normal(shape).astype(dtype)
    if np.issubdtype(dtype, np.bool_):
        return np.asarray(generator.random(shape) < 0.5)
    low = -8 if np.issubdtype(dtype, np.signedinteger) else 0
    return generator.integers(low, 9, shape).astype(dtype)


def random_inputs(model):
    """Seeded values for the inputs of an ONNX model that have no default."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    inputs = []
    for value in model.graph.input:
        if value.name in defaults:
            continue
        tensor = value.type.tensor_type
        assert all(dim.HasField("dim_value") for dim in tensor.shape.dim), "give the inputs"
        shape = [dim.dim_value for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        inputs.append(random_array(*shape, dtype=dtype, seed=len(inputs) + 1))
    return inputs
