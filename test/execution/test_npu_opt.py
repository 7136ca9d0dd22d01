"""The files that npu-opt reads and writes."""

import resource

import pytest

from harness import assert_refused
from onnx_models import single_op

EMPTY = "func.func @main() {\n  return\n}\n"


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))


@pytest.mark.parametrize(
    ("text", "flags", "options", "cause"),
    [
        ("nonsense", [], {}, "nonsense"),
        (EMPTY, ["--lower-to-loop=target=nothing"], {}, "unknown target"),
        (EMPTY, [], {"preexec_fn": limit_file_size}, "cannot write"),
    ],
)
def test_an_error_leaves_the_output_alone(npuc, text, flags, options, cause):
    path = npuc.save(text)
    assert_refused(npuc.call("npu-opt", path, *flags, "-o", path, **options), cause)
    assert path.read_text() == text
    assert list(npuc.folder.iterdir()) == [path]


def test_a_file_is_rewritten_in_place(npuc):
    path = npuc.save(EMPTY + "// padding, so that the file is mapped and not read\n" * 1000)
    expected = npuc.succeed("npu-opt", path)
    assert "func.func @main" in expected
    npuc.succeed("npu-opt", path, "-o", path)
    assert path.read_text() == expected


def test_a_listing_leaves_the_output_alone(npuc):
    path = npuc.save(EMPTY)
    assert "schedule" in npuc.succeed("npu-opt", "--show-dialects", "-o", path)
    assert path.read_text() == EMPTY


def test_onnx_is_sent_to_npu_compile(npuc):
    path = npuc.save(single_op("Relu", [2]))
    message = assert_refused(npuc.call("npu-opt", path), f"npu-compile {path} --emit graph")
    assert message.removesuffix("\n").isprintable()


def test_a_pipelines_target_may_have_an_apostrophe_in_its_path(npuc):
    description = npuc.folder / "Jo's board.json"
    description.write_text(npuc.succeed("npu-compile", "--print-target", "--target", "aarch64"))
    text = npuc.succeed("npu-opt", npuc.save(EMPTY), f'--lower-to-te=target="{description}"')
    assert 'npuc.target = "aarch64"' in text
