"""Keyword arguments, and models as the C API takes them."""

import contextlib
import copy
import ctypes
import json
import operator
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, cast, runtime_checkable

import numpy as np

from npuc import _native
from npuc._arguments import is_list
from npuc._errors import CompileError, CompileWarning, Error
from npuc._files import FilePath, absolute, input_path
from npuc._mlir import Mlir, explain, formula_lines
from npuc._tensors import Array, as_array


class CompileOptions(TypedDict, total=False):
    """The flags of npu-compile."""

    target: FilePath | Mapping[str, Any] | None  # --target, or a description
    settings: Mapping[str, str | float | bool | Sequence[Any]]  # --set
    dims: Mapping[str, int | Sequence[int]]  # --dim
    input_shapes: Mapping[str, Sequence[int]]  # --input-shape
    constants: Mapping[str, Any]  # --const: a tensor, or the path of one
    precision: Literal["f32", "bf16"] | None  # --precision
    strict_math: bool  # --strict-math
    outputs: Sequence[str]  # --output
    disabled_passes: Sequence[str] | Set[str]  # --disable-pass
    placements: Mapping[str, str]  # --place
    no_fallback: bool  # --no-fallback
    virtual_threads: int  # --virtual-threads
    intrinsics: Sequence[FilePath]  # --intrinsics
    link: Sequence[FilePath]  # --link
    plugins: Sequence[FilePath]  # --plugin
    tuning: FilePath | None  # --tuning
    report: FilePath | None  # --report


class RunOptions(TypedDict, total=False):
    """The flags of npu-run."""

    threads: int  # --threads
    device: int | str | None  # --device
    driver: FilePath | None  # --driver
    driver_timeout_ms: int  # --driver-timeout
    timing_seed: int | None  # --timing-seed
    remote: str | None  # --remote
    remote_timeout_ms: int  # --remote-timeout
    remote_token: str | None  # in place of $NPUC_RPC_TOKEN


class Options(CompileOptions, RunOptions, total=False):
    """Those of both."""


@runtime_checkable
class ModelProto(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


ModelSource = FilePath | bytes | bytearray | memoryview | Mlir | ModelProto

# NpucEmit
LEVELS = ("so", "graph", "te", "loop", "llvm", "asm", "npu", "source", "static", "c")
# Files for a program to load or to be built with, and their extensions. The rest are text to read.
PRODUCTS = {"so": ".so", "static": ".a", "c": ".c"}

_FILE_LISTS = {"intrinsics": "intrinsics", "link": "link", "plugins": "plugin"}


def split(options: Options) -> tuple[CompileOptions, RunOptions]:
    run = {key: value for key, value in options.items() if key in RunOptions.__annotations__}
    rest = {key: value for key, value in options.items() if key not in run}
    return cast(CompileOptions, rest), cast(RunOptions, run)


def read_source(model: ModelSource) -> Path | bytes:
    if isinstance(model, str | os.PathLike):
        return input_path(model, "give that as npuc.Mlir(text)")
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, Mlir):
        return model.text.encode()
    return model.SerializeToString()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if is_list(value):
        return list(value)
    raise TypeError(f"a target's description is JSON, which has no {type(value).__name__}")


def _json(value: object) -> str:
    return json.dumps(value, default=_plain)


def snapshot(options: CompileOptions) -> CompileOptions:
    """A copy that later changes to the caller's values or working directory do not reach."""
    result: dict[str, Any] = dict(options)
    for key in _FILE_LISTS:
        result[key] = [input_path(path, "write that to a file") for path in result.get(key, ())]
    result["constants"] = {
        name: absolute(value)
        if isinstance(value, str | os.PathLike)
        else as_array(value, f"the constant {name!r}")
        for name, value in options.get("constants", {}).items()
    }
    result["settings"] = {
        key: value if isinstance(value, str) else _json(value)
        for key, value in options.get("settings", {}).items()
    }
    for key in "report", "tuning":
        if result.get(key) is not None:
            result[key] = absolute(result[key])
    target = options.get("target")
    if isinstance(target, Mapping):
        result["target"] = _json(target)
    # A string may also be a built-in name, or the JSON itself.
    elif isinstance(target, os.PathLike) or (
        target and re.fullmatch(r"[^{]*(/|\.json)[^{]*", target)
    ):
        result["target"] = absolute(target)
    return cast(CompileOptions, copy.deepcopy(result))


def option_files(options: CompileOptions) -> list[Path]:
    """The files that a snapshot names."""
    values = [options.get("target"), options.get("tuning"), *options["constants"].values()]
    values += [*options["intrinsics"], *options["link"], *options["plugins"]]
    return [value for value in values if isinstance(value, Path)]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _write_constant(path: Path, array: Array) -> None:
    """As an ONNX TensorProto, which unlike .npy can name every element type."""
    name_of = _native.runtime().element_type_name
    code = next((n for n in range(128) if name_of(n) == array.dtype.name.encode()), None)
    if code is None:
        raise CompileError(f"a constant cannot have the element type {array.dtype}")
    dims = b"".join(b"\x08" + _varint(size) for size in array.shape)
    data = np.asarray(array, array.dtype.newbyteorder("=")).tobytes()
    path.write_bytes(dims + b"\x10" + _varint(code) + b"\x4a" + _varint(len(data)) + data)


def _sizes(sizes: Any, separator: str) -> str:
    return separator.join(str(operator.index(size)) for size in np.ravel(sizes))


def flags(options: CompileOptions) -> Iterator[tuple[str, str]]:
    """Pairs of the end of a npuc_compile_options_add_ function's name and its text."""
    for key, value in options.get("settings", {}).items():
        yield "target_setting", f"{key}={value}"
    for name, sizes in options.get("dims", {}).items():
        yield "dim", f"{name}={_sizes(sizes, ',')}"
    for name, shape in options.get("input_shapes", {}).items():
        yield "input_shape", f"{name}={_sizes(shape, 'x') or 'scalar'}"
    for name in options.get("outputs", ()):
        yield "output", name
    for name in options.get("disabled_passes", ()):
        yield "disabled_pass", name
    for node, device in options.get("placements", {}).items():
        yield "placement", f"{node}={device}"
    for key, flag in _FILE_LISTS.items():
        for path in cast(Mapping[str, list[Path]], options).get(key, ()):
            yield flag, str(path)


class Warnings:
    """Keeps the compiler's warnings until its call has returned, since one may be raised."""

    def __init__(self, source: Path | bytes | None = None) -> None:
        self._formulas = formula_lines(source)
        messages: list[bytes] = []
        self._messages = messages
        self.handler = _native.WarningHandler(lambda message, _: messages.append(message))

    def check(self, error: int | None, kind: type[Error] = CompileError) -> None:
        try:
            _native.compiler().check(error, kind)
        except CompileError as refusal:
            refusal.args = (explain(str(refusal), self._formulas),)
            raise
        finally:
            level, frame = 1, sys._getframe()
            while frame.f_back and frame.f_globals.get("__package__") == "npuc":
                level, frame = level + 1, frame.f_back
            messages, self._messages[:] = list(self._messages), []
            for message in messages:
                warnings.warn(_native.decode_message(message), CompileWarning, stacklevel=level)


@contextlib.contextmanager
def native_options(
    options: CompileOptions, folder: Path, sink: Warnings, level: str = "so"
) -> Iterator[ctypes.c_void_p]:
    """An NpucCompileOptions for a snapshot. Constants are written into `folder`."""
    library = _native.compiler()
    handle = ctypes.c_void_p(library.compile_options_create())
    try:
        library.compile_options_set_warning_handler(handle, sink.handler, None)
        library.compile_options_set_emit(handle, LEVELS.index(level))
        if (target := options.get("target")) is not None:
            library.compile_options_set_target(handle, _native.encode(str(target)))
        if (precision := options.get("precision")) is not None:
            library.compile_options_set_precision(handle, _native.encode(precision))
        if (report := options.get("report")) is not None:
            library.compile_options_set_report(handle, _native.encode_path(report))
        if (tuning := options.get("tuning")) is not None:
            library.compile_options_set_tuning(handle, _native.encode_path(tuning))
        library.compile_options_set_strict_math(handle, options.get("strict_math", False))
        library.compile_options_set_no_fallback(handle, options.get("no_fallback", False))
        count = _native.in_range("virtual_threads", options.get("virtual_threads", 0), 0, 2**31 - 1)
        library.compile_options_set_virtual_threads(handle, count)
        for flag, text in flags(options):
            getattr(library, f"compile_options_add_{flag}")(handle, _native.encode(text))
        for i, (name, value) in enumerate(options["constants"].items()):
            path = value if isinstance(value, Path) else folder / f"constant_{i}.pb"
            if path is not value:
                _write_constant(path, value)
            library.compile_options_add_const(handle, _native.encode(f"{name}={path}"))
        yield handle
    finally:
        library.compile_options_free(handle)


def product_named(path: FilePath) -> str | None:
    suffix = Path(path).suffix.lower()
    return next((product for product in PRODUCTS if PRODUCTS[product] == suffix), None)


def text_level(level: str) -> str:
    levels = [name for name in LEVELS if name not in PRODUCTS]
    if level not in levels:
        hint = "; npuc.export writes that" if level in PRODUCTS else ""
        raise ValueError(f"there is no level {level!r}; there are {levels}{hint}")
    return level
