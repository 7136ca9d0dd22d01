"""npu-run's inputs, outputs and reports, on the artifact of test/unit/artifacts/sample.c."""

import io
import json
import os
import subprocess

import numpy as np
import onnx
import pytest

from harness import BIN_DIR, assert_refused

SAMPLE = BIN_DIR.parent / "test" / "unit" / "sample.so"
ECHO_TYPES = [
    "float32",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "bool",
    "float16",
    "float64",
    "uint32",
    "uint64",
]
X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
BIAS = np.array([10, 20, 30], np.float32)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def typed_proto(array):
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = onnx.helper.make_tensor("t", element_type, array.shape, array.flatten())
    assert not tensor.raw_data
    return tensor.SerializeToString()


ENCODINGS = {
    "npy1": npy,
    "npy2": lambda array: npy(array, (2, 0)),
    "npy3": lambda array: npy(array, (3, 0)),
    "fortran": lambda array: npy(np.asfortranarray(array)),
    "big-endian": lambda array: npy(array.astype(array.dtype.newbyteorder(">"))),
    "raw-proto": lambda array: onnx.numpy_helper.from_array(array).SerializeToString(),
    "typed-proto": typed_proto,
}


def write(npuc, name, contents):
    (npuc.folder / name).write_bytes(contents)
    return name


def echo_array(dtype):
    values = np.arange(-12, 12).reshape(2, 3, 4)
    return values % 3 == 0 if dtype == "bool" else values.astype(dtype)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_type_survives_every_encoding(npuc, encoding):
    arrays = [echo_array(dtype) for dtype in ECHO_TYPES]
    files = [write(npuc, str(array.dtype), ENCODINGS[encoding](array)) for array in arrays]
    flags = [f"--input={file}" for file in files]
    outputs = npuc.run(SAMPLE, (), *flags, "--random-inputs")
    for output, array in zip(outputs[:-1], arrays, strict=True):
        np.testing.assert_array_equal(output, array, strict=True)


def test_bfloat16_travels_as_raw_bytes(npuc):
    bits = (echo_array("float32").view(np.uint32) >> 16).astype(np.uint16)
    inputs = {"bfloat16": bits.view("V2")}
    output = npuc.run(SAMPLE, inputs, "--random-inputs")[-1]
    np.testing.assert_array_equal(output.view(np.uint16), bits)


def test_the_summary_decodes_every_type(npuc):
    arrays = [echo_array(dtype) for dtype in ECHO_TYPES]
    text = npuc.succeed("npu-run", SAMPLE, *npuc.input_flags(arrays), "--random-inputs")
    for array in arrays:
        values = " ".join(str(int(value)) for value in array.flat[:8])
        largest = f"{int(array.max())} at index {array.argmax()}"
        assert f"{array.dtype}[2,3,4]\n  values: {values} ...\n  largest: {largest}\n" in text


def test_the_summary_shows_a_nan_and_escapes_names(npuc):
    text = npuc.succeed("npu-run", SAMPLE, *npuc.input_flags([np.where(X == 2, np.nan, X)]))
    assert "nan at index 1" in text
    assert 'output sum "\\\\x0a\\xff: float32[2,3]' in text


@pytest.mark.parametrize("encoding", ["npy1", "raw-proto", "typed-proto"])
def test_a_scalar_and_an_empty_tensor(npuc, encoding):
    arrays = [np.array(-7, np.int32), np.zeros((0, 3), np.float32)]
    flags = [f"--input={write(npuc, f'{a.size}', ENCODINGS[encoding](a))}" for a in arrays]
    for output, array in zip(npuc.run(SAMPLE, (), *flags), arrays, strict=True):
        np.testing.assert_array_equal(output, array, strict=True)


@pytest.mark.parametrize("threads", [None, 1, 2, 9])
def test_an_input_with_a_default_takes_no_position(npuc, threads):
    np.testing.assert_array_equal(npuc.run(SAMPLE, [X], threads=threads)[0], 2 * (X + BIAS))


@pytest.mark.parametrize("argument", ["x=lr=1.npy", "lr=1.npy"])
def test_names_and_paths_may_hold_equals_signs(npuc, argument):
    write(npuc, "lr=1.npy", npy(X))
    outputs = npuc.run(SAMPLE, {"x=b:0": -BIAS}, "--input", argument)
    np.testing.assert_array_equal(outputs[1], X - BIAS)


@pytest.mark.parametrize("piped", ["artifact", "input"])
def test_a_pipe_serves_as_a_file(npuc, piped):
    contents = {"artifact": SAMPLE.read_bytes(), "input": npy(X)}
    paths = {role: write(npuc, role, data) for role, data in contents.items()}
    paths[piped] = "/dev/stdin"
    arguments = [paths["artifact"], "--input", paths["input"]]
    text = npuc.succeed("npu-run", *arguments, input=contents[piped], text=False, errors=None)
    assert b"values: 22 44 66 28 50 72" in text


def test_random_inputs_repeat_and_stay_in_range(npuc):
    first, second = (npuc.run(SAMPLE, (), "--entry=echo", "--random-inputs") for _ in range(2))
    assert [array.tobytes() for array in first] == [array.tobytes() for array in second]
    bfloat16 = (first[-1].view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    for array in [*first[:-1], bfloat16]:
        if array.dtype.kind == "f":
            assert -1 <= array.min() < -0.5 and 0.5 < array.max() < 1
        elif array.itemsize > 2:
            assert set(array.flat) == {0, 1}


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([X[:1]], ["'x'", "expected float32[2,3]", "holds float32[1,3]", "was compiled for"]),
        ([X.T], ["'x'", "holds float32[3,2]", "transpose(1, 0)"]),
        ([X.astype(np.int64)], ["'x'", "holds int64[2,3]", "astype('float32')"]),
        ([], ["missing input 'x'", "--random-inputs"]),
        ([X, X], ["too many inputs"]),
        ({"z": X}, ["no input 'z'", "'x'"]),
    ],
)
def test_inputs_that_do_not_fit(npuc, inputs, words):
    message = npuc.run_refuses(SAMPLE, inputs, *words, flags=["--entry=affine", "--output-dir=out"])
    assert "--dim" not in message
    assert not (npuc.folder / "out").exists()


def test_other_refusals(npuc):
    npuc.run_refuses(SAMPLE, [X.T], "fit no entry point", "affine: ", "edges: ")
    npuc.run_refuses(SAMPLE, [X], "no entry point 'main'", "'echo'", flags=["--entry=main"])
    npuc.run_refuses(SAMPLE, {"x": X}, "more than once", flags=npuc.input_flags({"x": X}))
    npuc.run_refuses(SAMPLE, [], "cannot read 'absent'", flags=["--input=x=absent"])
    npuc.run_refuses(SAMPLE, [X], "Not a directory", flags=["--output-dir", SAMPLE])


@pytest.mark.parametrize(
    ("contents", "word"),
    [
        (b"", "empty"),
        (npy(X)[:9], "truncated"),
        (npy(X)[:40], "truncated"),
        (npy(X)[:-1], "truncated"),
        (npy(X) * 2, "too long"),
        (npy(X).replace(b"shape", b"shope"), "header is damaged"),
        (npy(X).replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
        (npy(X.astype(np.complex64)), "'<c8' is not supported"),
        (npy(np.zeros(2, "f4,i4")), "records"),
        (npy(np.zeros((1,) * 13)), "13 dimensions"),
        (b"1,2,3\n4,5,6\n", "numpy.save"),
        (typed_proto(X)[:-8], "neither"),
        (onnx.TensorProto(dims=[2**40], data_type=1).SerializeToString(), "its data has 0"),
        (onnx.TensorProto(data_type=8).SerializeToString(), "data type 8"),
        (onnx.TensorProto(data_type=1, data_location=1).SerializeToString(), "another file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_tensor_files(npuc, contents, word):
    npuc.run_refuses(SAMPLE, [], "bad", word, flags=["--input", write(npuc, "bad", contents)])


def test_the_json_report_and_the_trace(npuc):
    flags = ["--random-inputs", "--bench=5", "--threads=2", "--profile", "--trace=trace.json"]
    report = json.loads(npuc.succeed("npu-run", SAMPLE, *flags, "--json"))
    assert (report["entry"], report["threads"], report["runs"]) == ("affine", 2, 5)
    assert 0 < report["time_ms"]["min"] <= report["time_ms"]["median"]
    assert report["load_ms"] > 0
    assert report["outputs"][1] == {"name": 'sum "\\\n\ufffd', "type": "float32", "shape": [2, 3]}
    steps = [(step["kernel"], step["flops"]) for step in report["profile"]]
    assert steps == [("add", 6), ("scale", 6), ("copy", 0)]
    for step in report["profile"]:
        assert step["gflops"] * step["time_ms"] == pytest.approx(step["flops"] / 1e6)
        assert step["share_of_peak"] * report["peak_gflops"] == pytest.approx(step["gflops"])
    events = json.loads((npuc.folder / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == ["/layer/Add", "/layer/Mul, /layer/Relu", "copy"]
    assert "add: /layer/Add" in npuc.succeed("npu-run", SAMPLE, *flags)


def test_the_signature(npuc):
    text = npuc.succeed("npu-run", SAMPLE, "--signature")
    assert "entry affine\n  input x=b:0: float32[3], has a default\n" in text
    assert "input scalar: int32[], scale 0.25, zero point -3\n" in text
    entries = json.loads(npuc.succeed("npu-run", SAMPLE, "--signature", "--json"))["entries"]
    assert [entry["name"] for entry in entries] == ["affine", "echo", "edges"]
    assert entries[2]["inputs"][0]["zero_point"] == -3


@pytest.mark.parametrize("flag", ["--bench=0", "--threads=-1", "--threads=2x", "--inptu=x"])
def test_wrong_usage(npuc, flag):
    assert_refused(npuc.call("npu-run", SAMPLE, flag), flag.split("=")[0], status=2)


def test_a_closed_pipe_is_an_error_and_no_signal():
    reading, writing = os.pipe()
    os.close(reading)
    command = [str(BIN_DIR / "npu-run"), "--help"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert_refused(result, "standard output")
