"""How a model is stored: typed and raw data, side files, and files that are not whole models."""

import os
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import assert_all_close, assert_refused, random_array
from onnx_models import make_model, node, single_op

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
A, B, X = (random_array(70, seed=seed) for seed in range(3))


def sample(dtype, size):
    array = random_array(size, dtype=dtype)
    if dtype in INTEGERS:
        array[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return array


@pytest.mark.parametrize("raw", [False, True])
def test_every_element_type(npuc, raw):
    dtypes = [np.float32, np.float64, np.bool_, *INTEGERS]
    arrays = [sample(dtype, size) for dtype in dtypes for size in (3, 101)]
    arrays += [np.zeros((2, 0), np.float32), np.array(7, np.int16)]
    names = [f"w{index}" for index in range(len(arrays))]
    model = make_model([], {}, dict(zip(names, arrays, strict=True)))
    for name, array in zip(names, arrays, strict=True):
        data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        values = array.tobytes() if raw else array.flatten()
        model.graph.initializer.append(
            helper.make_tensor(name, data_type, array.shape, values, raw=raw)
        )
    for actual, expected in zip(npuc.evaluate(model), arrays, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def two_weights():
    nodes = [node("Mul", "x a", "t"), node("Add", "t b", "y")]
    return make_model(nodes, {"x": X}, constants={"a": A, "b": B})


def save_external(folder, location="weights.bin", gap=0, **entries_of_b):
    """Writes model.onnx, which looks for its weights at `location`, and weights.bin."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").write_bytes(A.tobytes() + bytes(gap) + B.tobytes())
    model = two_weights()
    offset_of_b = {"offset": A.nbytes + gap, "length": B.nbytes}
    for tensor, entries in zip(
        model.graph.initializer, [{}, offset_of_b | entries_of_b], strict=True
    ):
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ({"location": location} | entries).items():
            tensor.external_data.add(key=key, value=str(value))
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def assert_two_weights(npuc, path):
    assert_all_close(npuc.evaluate(path, [X]), [X * A + B])


@pytest.mark.parametrize("gap", [0, 1])
def test_two_weights_in_one_side_file_in_a_read_only_folder(npuc, gap):
    folder = npuc.folder / "models"
    path = save_external(folder, gap=gap)
    (npuc.folder / "weights.bin").write_bytes(bytes(1000))  # in the working directory
    folder.chmod(0o555)
    try:
        assert_two_weights(npuc, path.relative_to(npuc.folder))
    finally:
        folder.chmod(0o755)
    assert sorted(entry.name for entry in folder.iterdir()) == ["model.onnx", "weights.bin"]


def test_side_file_for_each_tensor_and_attribute(npuc):
    value = onnx.numpy_helper.from_array(B, "b")
    nodes = [node("Constant", [], "b", value=value), *two_weights().graph.node]
    path = npuc.folder / "model.onnx"
    onnx.save(
        make_model(nodes, {"x": X}, constants={"a": A}),
        path,
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
        convert_attribute=True,
    )
    assert path.stat().st_size < A.nbytes
    assert_two_weights(npuc, path.relative_to(npuc.folder))


def test_side_file_in_a_subfolder(npuc):
    path = save_external(npuc.folder, "./data/weights.bin")
    (npuc.folder / "data").mkdir()
    (npuc.folder / "weights.bin").rename(npuc.folder / "data" / "weights.bin")
    assert_two_weights(npuc, path)


def test_link_to_a_model(npuc):
    link = npuc.folder / "latest.onnx"
    link.symlink_to(save_external(npuc.folder.joinpath("models")))
    assert_two_weights(npuc, link)


def test_model_and_side_file_linked_into_one_store(npuc):
    store, snapshot = npuc.folder / "store", npuc.folder / "snapshot"
    save_external(store)
    snapshot.mkdir()
    for name, key in [("model.onnx", "1f"), ("weights.bin", "2e")]:
        (snapshot / name).symlink_to((store / name).rename(store / key))
    assert_two_weights(npuc, snapshot / "model.onnx")


def test_missing_side_file(npuc):
    path = save_external(npuc.folder, "absent.bin")
    message = npuc.compile_refuses(path, "initializers 'a', 'b'", "absent.bin", "missing")
    assert message.count("absent.bin") == 1


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (bytes(A.nbytes + B.nbytes - 1), "truncated"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!DOCTYPE html>" + bytes(1000), "HTML"),
    ],
    ids=["short", "empty", "pointer", "page"],
)
def test_damaged_side_file(npuc, contents, cause):
    path = save_external(npuc.folder)
    (npuc.folder / "weights.bin").write_bytes(contents)
    npuc.compile_refuses(path, "weights.bin", cause)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"offset": -4}, "invalid offset '-4'"),
        ({"offset": "many"}, "invalid offset 'many'"),
        ({"offset": 2**63 - 1}, "truncated"),
        ({"length": 8}, "length '8', but takes 280 bytes"),
    ],
)
def test_bad_range_in_a_side_file(npuc, entries, cause):
    npuc.compile_refuses(save_external(npuc.folder, **entries), "initializer 'b'", cause)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_side_file_outside_the_folder(npuc, way):
    outside = save_external(npuc.folder / "models2").with_name("weights.bin")
    location = {"relative": "../models2/weights.bin", "absolute": outside, "link": "link"}[way]
    path = save_external(npuc.folder / "models", location)
    path.with_name("link").symlink_to(outside)
    npuc.compile_refuses(path, "outside the model's folder")


def test_side_file_that_is_a_pipe(npuc):
    os.mkfifo(npuc.folder / "pipe")
    npuc.compile_refuses(save_external(npuc.folder, "pipe"), "not a regular file")


def refuses_bytes(npuc, contents, *words):
    path = npuc.fresh_path("model", ".onnx")
    path.write_bytes(contents)
    return npuc.compile_refuses(path, path.name, *words)


def test_truncated_file(npuc):
    model = two_weights()
    whole = model.SerializeToString()
    model.ClearField("opset_import")
    after_graph = model.ByteSize()
    for size in [1, 2, 3, 40, after_graph - 1, after_graph, after_graph + 1, len(whole) - 1]:
        refuses_bytes(npuc, whole[:size], "truncated")


def test_corrupt_file_never_crashes(npuc):
    weight = random_array(2, 1, 2, 2)
    conv = single_op("Conv", [1, 1, 4, 4], constants=[weight], pads=[1] * 4, strides=[2, 2])
    whole = conv.SerializeToString()
    generator = np.random.default_rng(0)
    path = npuc.folder / "model.onnx"
    refusals = []
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[generator.integers(len(whole))] ^= 1 << generator.integers(8)
        path.write_bytes(damaged)
        result = npuc.call("npu-compile", path, "--emit", "graph", "-o", "model.mlir")
        if result.returncode:
            refusals.append(assert_refused(result, "model.onnx"))
    assert any("corrupt" in message for message in refusals)


def length_prefixed(number, payload):
    size, length = len(payload), bytearray()
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def test_deep_nesting(npuc):
    graph = b""
    for _ in range(10_000):
        graph = length_prefixed(1, length_prefixed(5, length_prefixed(6, graph)))
    refuses_bytes(npuc, b"\x08\x08" + length_prefixed(7, graph), "nests", "100")


def test_fields_from_newer_versions_and_comments_are_skipped(npuc):
    model = single_op("Relu", [2])
    model.graph.node[0].doc_string = "a\0b"
    model.graph.node[0].metadata_props.add(key="stack", value="a\0b")
    model.metadata_props.add(key="author", value="a\0b")
    assert re.findall(r"graph\.\w+", npuc.emit(model, "graph")) == ["graph.relu"]


def test_initializer_with_the_wrong_amount_of_data(npuc):
    model = two_weights()
    first, second = model.graph.initializer
    first.raw_data = first.raw_data[:-1]
    second.ClearField("raw_data")
    second.float_data.extend([1.0, 2.0])
    second.dims[0] = 2**39
    npuc.compile_refuses(
        model,
        "initializer 'a': the data is corrupt: float32[70] takes 280 bytes, and there are 279",
        "initializer 'b': the data is corrupt",
    )


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize("output", ["models/weights.bin", "link"])
def test_the_output_may_not_be_a_side_file(npuc, output, is_read):
    path = save_external(npuc.folder / "models")
    if not is_read:
        model = onnx.load(path, load_external_data=False)
        del model.graph.node[:]
        model.graph.node.append(node("Neg", "x", [model.graph.output[0].name]))
        path.write_bytes(model.SerializeToString())
    (npuc.folder / "link").symlink_to("models/weights.bin")
    result = npuc.call("npu-compile", path, "-o", output)
    assert result.returncode == 1
    assert f"cannot write '{output}': it holds the model's external data" in result.stderr
    assert (npuc.folder / output).read_bytes() == A.tobytes() + B.tobytes()
