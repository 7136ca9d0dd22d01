""".npz archives, and tensors of another type than the model's, in each program that takes them."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest
from test_npu_run_files import BIAS, ECHO_TYPES, SAMPLE, X, echo_array, npy, write

from harness import assert_refused
from onnx_models import make_model, node

ANSWER = 2 * (X - BIAS)
NAMED = {"x=b:0": -BIAS, "x": X}
MODEL = make_model(
    [node("Sub", "a b", "difference"), node("Neg", "b", "negated")],
    {"a": [2, 3], "b": [3]},
    ["difference", "negated"],
)


def npz(*numbered, save=np.savez, **named):
    stream = io.BytesIO()
    save(stream, *numbered, **named)
    return stream.getvalue()


def zipped(method=zipfile.ZIP_DEFLATED, **entries):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.comment = b"a comment"
        for name, contents in entries.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def as_if_huge():
    """With every zip64 record that an archive of more than 4 GiB has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        contents = npz(save=np.savez_compressed, **NAMED)
    assert b"PK\6\6" in contents
    return contents[:-14] + b"\xff" * 12 + b"\0\0"


def streamed():
    """Written to a pipe, so that each entry's sizes follow its data."""
    reading, writing = os.pipe()
    with open(writing, "wb") as sink:
        np.savez_compressed(sink, **NAMED)
    with open(reading, "rb") as source:
        return source.read()


ARCHIVES = {
    "stored": lambda: npz(**NAMED),
    "deflated": lambda: npz(save=np.savez_compressed, **NAMED),
    "zip64": as_if_huge,
    "streamed": streamed,
    "numbered": lambda: npz(X, **{"x=b:0": -BIAS}),
    "big-endian fortran": lambda: npz(**NAMED | {"x": np.asfortranarray(X.astype(">f4"))}),
    "zipped by hand": lambda: zipped(
        **{"README": "text", "__MACOSX/._x.npy": "fork"},
        **{f"{name}.npy": npy(array) for name, array in NAMED.items()},
    ),
}


def run(npuc, *flags, **options):
    """Returns the outputs and the warnings."""
    result = npuc.call("npu-run", SAMPLE, *flags, "--output-dir=out", **options)
    assert result.returncode == 0, result.stderr
    count = len(list(npuc.folder.glob("out/*.npy")))
    return [np.load(npuc.folder / f"out/output_{i}.npy") for i in range(count)], result.stderr


@pytest.mark.parametrize("kind", ARCHIVES)
def test_one_archive_gives_several_inputs(npuc, kind):
    outputs, warnings = run(npuc, "--input", write(npuc, "in.npz", ARCHIVES[kind]()))
    np.testing.assert_array_equal(outputs[0], ANSWER)
    assert not warnings


def test_numbered_arrays_go_by_their_numbers(npuc):
    arrays = [echo_array(dtype) for dtype in ECHO_TYPES]
    entries = sorted((f"arr_{i}.npy", npy(array)) for i, array in enumerate(arrays))
    name = write(npuc, "in.npz", zipped(**dict(entries)))
    outputs, _ = run(npuc, "--input", name, "--random-inputs")
    for output, array in zip(outputs[:-1], arrays, strict=True):
        np.testing.assert_array_equal(output, array, strict=True)


def test_an_archive_serves_for_one_input(npuc):
    lone, several = write(npuc, "a", npz(image=X)), write(npuc, "b", npz(**NAMED | {"x": X.T}))
    for argument in lone, f"x={lone}":
        outputs, _ = run(npuc, "--input", argument, "--input", f"x=b:0={several}")
        np.testing.assert_array_equal(outputs[0], ANSWER)


def test_the_only_array_does_not_pass_for_another_of_the_models_tensors(npuc):
    model, other = npuc.save(MODEL), write(npuc, "b.npz", npz(b=X))
    for program, flags in ("npu-check", ["--input"]), ("npu-compile", ["-o", "m.so", "--const"]):
        result = npuc.call(program, model, *flags, f"a={other}")
        assert_refused(result, "no array called 'a'", "the name of another input, 'b'")
    result = npuc.call("npu-check", model, "--input=a=" + write(npuc, "d.npz", npz(difference=X)))
    assert_refused(result, "for input 'a', although it is called 'difference'", status=0)


def test_a_failure_keeps_the_warnings_before_it(npuc):
    model, archive = npuc.save(MODEL), write(npuc, "in.npz", npz(a=X.T, bb=BIAS))
    for command in (
        ["npu-run", npuc.compile(model), "--input"],
        ["npu-check", model, "--input"],
        ["npu-tune", model, "-o", "db.jsonl", "--trials=1", "--input"],
        ["npu-compile", model, "-o", "m.so", "--const"],
    ):
        assert_refused(npuc.call(*command, archive), "no input is called so: 'bb'", "shape")


def test_an_array_that_is_left_out_is_named_and_not_read(npuc):
    contents = npz(x=X, bais=BIAS, labels=np.array([{}]))
    outputs, warnings = run(npuc, "--input", write(npuc, "in.npz", contents))
    np.testing.assert_array_equal(outputs[0], 2 * (X + BIAS))
    assert "warning: left out of 'in.npz'" in warnings and "'bais', 'labels'" in warnings


def damaged(contents, offset):
    return contents[:offset] + bytes([contents[offset] ^ 1]) + contents[offset + 1 :]


def claiming(size):
    contents = zipped(**{"x.npy": npy(X)})
    field = contents.index(b"PK\1\2") + 24
    return contents[:field] + struct.pack("<I", size) + contents[field + 4 :]


@pytest.mark.parametrize(
    ("contents", "prefix", "cause"),
    [
        (npz(p=X, q=X), "", "it has 'p', 'q', and the model has 'x=b:0', 'x'"),
        (npz(p=X, q=X), "x=", "no array called 'x'; it has 'p', 'q'"),
        (npz(X, X), "", "too many inputs"),
        (npz(x=X.T), "", "the array 'x' of 'bad' holds float32[3,2]"),
        (npz(x=np.array([{}])), "", "pickled Python objects"),
        (npz(), "", "holds no NumPy array"),
        (npz(x=X)[:-30], "", "truncated"),
        (damaged(npz(x=X), npz(x=X).index(X.tobytes())), "", "damaged"),
        (damaged(npz(x=X, save=np.savez_compressed), 90), "", "damaged"),
        (claiming(2**32 - 2), "", "damaged"),
        (claiming(100), "", "damaged"),
        (zipped(zipfile.ZIP_BZIP2, **{"x.npy": npy(X)}), "", "method 12"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_archives(npuc, contents, prefix, cause):
    flags = ["--entry=affine", "--input", prefix + write(npuc, "bad", contents)]
    npuc.run_refuses(SAMPLE, [], "bad", cause, flags=flags)


def test_without_zlib_only_stored_archives_are_read(npuc):
    write(npuc, "libz.so.1", b"no library")
    environment = os.environ | {"LD_LIBRARY_PATH": str(npuc.folder)}
    outputs, _ = run(npuc, "--input", write(npuc, "a", ARCHIVES["stored"]()), env=environment)
    np.testing.assert_array_equal(outputs[0], ANSWER)
    flags = ["--input", write(npuc, "b", ARCHIVES["deflated"]())]
    assert_refused(npuc.call("npu-run", SAMPLE, *flags, env=environment), "zlib", "numpy.savez")


def echo(npuc, name, array):
    outputs, warnings = run(npuc, *npuc.input_flags({name: array}), "--random-inputs")
    assert f"from {array.dtype} to {name} for input '{name}'" in warnings
    return outputs[[*ECHO_TYPES, "bfloat16"].index(name)]


HALF_EDGES = [0, -0.0, 2**-24, 2**-25, 1.5 * 2**-25, 1.5 * 2**-24, 2**-14 - 2**-25, 1e-300, 65519]
HALF_EDGES += [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-40, 2 - 2**-12, -np.inf, np.nan, 0.1]


@pytest.mark.parametrize("name", ["float32", "float16"])
def test_floats_are_rounded_as_numpy_does(npuc, name):
    array = np.resize(HALF_EDGES, (2, 3, 4))
    assert echo(npuc, name, array).tobytes() == array.astype(name).tobytes()


def test_floats_are_rounded_to_bfloat16(npuc):
    array = np.resize(np.float32([1 + 2**-8, 1 + 3 * 2**-8, -3e38, 2**-133, np.inf]), (2, 3, 4))
    expected = np.resize([0x3F80, 0x3F82, 0xFF62, 1, 0x7F80], (2, 3, 4))
    np.testing.assert_array_equal(echo(npuc, "bfloat16", array).view(np.uint16), expected)


@pytest.mark.parametrize(("held", "name"), [("i8", "int32"), ("i4", "int64"), ("i8", "uint8")])
def test_integers_that_fit_are_converted(npuc, held, name):
    limits = [np.iinfo(held), np.iinfo(name)]
    edges = [max(each.min for each in limits), min(each.max for each in limits), 7]
    array = np.resize(np.array(edges, held), (2, 3, 4))
    np.testing.assert_array_equal(echo(npuc, name, array), array.astype(name), strict=True)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("int32", np.int64(2**31), "2147483648 at index 0 is beyond the range of int32"),
        ("uint64", np.int64(-1), "beyond the range of uint64"),
        ("int64", np.uint64(2**63), "beyond the range of int64"),
        ("float32", np.float64(1e39), "1e+39 at index 0 is beyond the range of float32"),
        ("float16", np.float32(65520), "beyond the range of float16"),
        ("float32", np.uint8(1), "scale pixels as the training did"),
        ("int64", np.float32(1), "astype('int64')"),
        ("int8", np.uint8(1), "astype('int8')"),
        ("boolean", np.int64(1), "astype('bool')"),
    ],
)
def test_conversions_that_would_change_the_meaning_are_refused(npuc, name, value, cause):
    inputs = {name: np.full((2, 3, 4), value)}
    npuc.run_refuses(SAMPLE, inputs, cause, flags=["--entry=echo", "--random-inputs"])


def test_floats_for_a_quantised_input_get_the_formula(npuc):
    inputs = {"scalar": np.float32(1)}
    npuc.run_refuses(SAMPLE, inputs, "round(x / 0.25) + -3", flags=["--entry=edges"])


def test_one_archive_holds_a_whole_check(npuc):
    outputs = {"negated": -BIAS, "difference": np.float64(X - BIAS)}
    right = write(npuc, "right.npz", npz(b=BIAS, a=X, **outputs))
    flags = [npuc.save(MODEL), "--input", right, "--expect"]
    result = npuc.call("npu-check", *flags, right)
    assert result.stdout.count("agrees with the expected file") == 2
    (warning,) = result.stderr.splitlines()
    assert "from float64 to float32 for output 'difference'" in warning
    result = npuc.call("npu-check", *flags, write(npuc, "wrong.npz", npz(X - BIAS, BIAS)))
    assert result.returncode == 1 and "output 'negated' differs" in result.stdout


def test_expected_outputs_go_by_name(npuc):
    command = ["npu-check", npuc.save(MODEL), *npuc.input_flags([X, BIAS]), "--expect"]
    difference, negated = npuc.save_array(X - BIAS), write(npuc, "n.npz", npz(-BIAS))
    for first in f"difference={difference}", difference:
        report = npuc.succeed(*command, f"negated={negated}", first)
        assert report.count("agrees with the expected file") == 2
    for name, words in (
        ("sum", "no output 'sum'; the model has 'difference', 'negated'"),
        ("negated", "more than once"),
    ):
        assert_refused(npuc.call(*command, f"negated={negated}", f"{name}={difference}"), words)


def test_constants_come_from_an_archive(npuc):
    model, archive = npuc.save(MODEL), write(npuc, "c.npz", npz(a=X, b=np.float64(BIAS)))
    result = npuc.call("npu-compile", model, "--const", archive, "-o", "both.so")
    assert result.stderr.count("converted the array 'b' of 'c.npz' from float64 to float32") == 1
    np.testing.assert_array_equal(npuc.run("both.so")[0], X - BIAS)
    np.testing.assert_array_equal(npuc.evaluate(model, [-X], f"--const=b={archive}")[0], -X - BIAS)
    assert_refused(npuc.call("npu-compile", model, "--const", archive, "-o", archive), "an input")
    npuc.compile_refuses(model, "NAME=FILE", flags=["--const", npuc.save_array(X)])
