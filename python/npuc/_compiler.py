"""Compiling, and compiling again for new shapes."""

import collections
import contextlib
import ctypes
import functools
import json
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from npuc import _cache, _native, _options
from npuc._arguments import checked
from npuc._errors import CompileError, Error, InputError, RunError
from npuc._files import FilePath, absolute
from npuc._options import CompileOptions, ModelSource, Options, RunOptions
from npuc._runtime import Artifact, Entry, Model, bind, instance_options, take_compiled
from npuc._tensors import Array


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="npuc-") as folder:
        yield Path(folder)


def _compile_into(
    folder: Path, source: Path | bytes, options: CompileOptions, level: str = "so"
) -> Path:
    sink, output = _options.Warnings(source), folder / "output"
    with _options.native_options(options, folder, sink, level) as handle:
        sink.check(with_source("compile", source, _native.encode_path(output), handle))
    return output


def with_source(function: str, source: Path | bytes, *arguments: object) -> Any:
    """Calls a function that takes a model's path, or its twin for bytes."""
    library = _native.compiler()
    if isinstance(source, Path):
        return getattr(library, function)(_native.encode_path(source), *arguments)
    twin = "module_parse" if function == "module_open" else f"{function}_bytes"
    return getattr(library, twin)(source, len(source), *arguments)


def _describe(source: Path | bytes | None, options: CompileOptions) -> dict[str, Any]:
    """The model, or without one the target."""
    sink, text = _options.Warnings(source), ctypes.c_void_p()
    options = options | {"constants": {}, "report": None}
    with _options.native_options(options, Path(), sink) as handle:
        if source is None:
            sink.check(_native.compiler().describe_target(None, handle, ctypes.byref(text)))
        else:
            sink.check(with_source("describe_model", source, handle, ctypes.byref(text)))
    return dict(json.loads(_native.take_text(text)))


@dataclass(frozen=True)
class _Input:
    name: str
    shape: list[int | str | None] | None
    has_default: bool


class _Recipe:
    """A model and its options, from which artifacts are made."""

    def __init__(self, model: ModelSource, options: Options, cache: FilePath | None) -> None:
        self.source = _options.read_source(model)
        # A pipe can be read only once.
        if isinstance(self.source, Path) and self.source.is_fifo():
            self.source = self.source.read_bytes()
        compile_options, run_options = _options.split(options)
        self.options = _options.snapshot(compile_options)
        instance_options(run_options)
        self.run_options: RunOptions = run_options
        if (driver := run_options.get("driver")) and run_options.get("remote") is None:
            run_options["driver"] = absolute(driver)
        self.cache = None if cache is None else _cache.open_folder(cache)
        description = _describe(self.source, self.options)
        self.inputs = [_Input(**fields) for fields in description["inputs"]]
        sizes = (size for declared in self.inputs for size in declared.shape or ())
        names = [*(size for size in sizes if isinstance(size, str)), *description.get("dims", ())]
        self.dim_names = list(dict.fromkeys(names))
        self.parts = [self.source, *map(Path, description["files"])]
        self.parts += _options.option_files(self.options)
        self.versions = self._versions()
        self._digests: dict[Path, bytes] = {}

    def _versions(self) -> dict[Path, tuple[int, ...]]:
        files = (part for part in self.parts if isinstance(part, Path) and part.is_file())
        return {file: _cache.version_of(file.stat()) for file in files}

    def _check_unchanged(self) -> None:
        for file, _ in self.versions.items() ^ self._versions().items():
            raise CompileError(f"'{file}' has changed since npuc.compile read it; call that again")

    def remember_contents(self) -> None:
        """Reads every file, so only a cache and later compiles ask for it."""
        if not self._digests:
            digests = {file: _cache.digest([file]) for file in self.versions}
            self._check_unchanged()
            self._digests = digests

    def _accept_rewritten_files(self) -> None:
        """Those that were saved again with the same contents."""
        for file, version in self._versions().items() - self.versions.items():
            if self._digests.get(file) == _cache.digest([file]):
                self.versions[file] = version

    @functools.cached_property
    def _contents(self) -> bytes:
        self.remember_contents()
        # A missing file fails the compile, so nothing is stored under this key.
        parts = [p if isinstance(p, bytes) else self._digests.get(p, b"") for p in self.parts]
        for name, value in self.options["constants"].items():
            if isinstance(value, np.ndarray):
                parts += [ascii((name, value.dtype, value.shape)).encode(), value.tobytes()]
            else:
                parts.append(ascii(name).encode())
        # An MLIR module may name a target of its own, so the host counts whatever the options say.
        host = _describe(None, _options.snapshot({}))
        target = self.options.get("target") and _describe(None, self.options)
        self._check_unchanged()
        compiler = _cache.version_of(_native.compiler().status)
        return _cache.digest([*parts, ascii((host, target, compiler)).encode()])

    def _cache_path(self, options: CompileOptions) -> Path | None:
        if self.cache is None:
            return None
        keys = ("target", "precision", "strict_math", "no_fallback", "virtual_threads")
        scalars = [options.get(key) for key in keys]
        text = ascii((list(_options.flags(options)), scalars))
        return self.cache / f"{_cache.digest([self._contents, text.encode()]).hex()}.so"

    def build(self, options: CompileOptions) -> Artifact:
        self._accept_rewritten_files()
        self._check_unchanged()
        cached = self._cache_path(options)
        if cached and options.get("report") is None:
            with contextlib.suppress(RunError):
                return Artifact(cached, **self.run_options)
        with scratch() as folder:
            artifact = take_compiled(_compile_into(folder, self.source, options), self.run_options)
        self._check_unchanged()
        if cached:
            artifact._file.copy_to(cached)
        return artifact

    def check_options(self) -> None:
        """What can be refused before any shape is known."""
        if self.options.get("target") is not None:
            _describe(None, self.options)
        for name in self.options.get("dims", ()):
            if name not in self.dim_names:
                raise CompileError(f"no dimension is called {name!r}; there are {self.dim_names}")

    def open_inputs(self) -> list[_Input]:
        """Those whose shapes neither the model nor the options give."""
        fixed = {*self.options.get("input_shapes", ()), *self.options["constants"]}
        known = set(self.options.get("dims", ()))
        for declared in self.inputs:
            if declared.name in fixed:
                known.update(size for size in declared.shape or () if isinstance(size, str))
        return [
            declared
            for declared in self.inputs
            if declared.name not in fixed
            and not declared.has_default
            and (
                declared.shape is None
                or any(not isinstance(size, int) and size not in known for size in declared.shape)
            )
        ]


class OpenModel(Model):
    """A model with open dimensions, which is compiled for each set of shapes that it is given."""

    def __init__(self, recipe: _Recipe, capacity: int) -> None:
        recipe.check_options()
        recipe.remember_contents()
        self._recipe, self._capacity = recipe, capacity
        self._open = recipe.open_inputs()
        self._inputs = [i for i in recipe.inputs if i.name not in recipe.options["constants"]]
        self._artifacts = collections.OrderedDict[object, Artifact]()
        # Calls with shapes that are known do not wait for a compile.
        self._lock, self._compile_lock = threading.Lock(), threading.Lock()

    def _options_for(self, arrays: Mapping[str, Array]) -> CompileOptions:
        options = self._recipe.options
        dims: dict[str, int] = {}
        shapes = dict(options.get("input_shapes", {}))
        for declared in self._open:
            shape = arrays[declared.name].shape
            wanted = [None] * len(shape) if declared.shape is None else declared.shape
            fits, earlier = len(wanted) == len(shape), dict(dims)
            for size, actual in zip(wanted, shape, strict=False):
                expected = dims.setdefault(size, actual) if isinstance(size, str) else size
                fits &= expected in (None, actual)
            if not fits:
                sizes = ",".join("?" if size is None else str(size) for size in wanted)
                known = "".join(f", where {n} is {dims[n]}" for n in earlier if n in wanted)
                raise InputError(
                    f"the input {declared.name!r} must have the shape [{sizes}]{known}, "
                    f"but has [{','.join(map(str, shape))}]"
                )
            if declared.shape is None or None in wanted:
                shapes[declared.name] = shape
        for name, given in options.get("dims", {}).items():
            if name in dims and dims[name] not in np.ravel(given):
                allowed = list(given) if isinstance(given, Sequence) else given
                raise InputError(f"the dimension {name!r} must be {allowed}, but is {dims[name]}")
        return options | {"dims": {**options.get("dims", {}), **dims}, "input_shapes": shapes}

    def _find(self, key: object) -> Artifact | None:
        with self._lock:
            if key in self._artifacts:
                self._artifacts.move_to_end(key)
            return self._artifacts.get(key)

    def _artifact_for(self, arrays: Mapping[str, Array]) -> Artifact:
        key = tuple(arrays[declared.name].shape for declared in self._open)
        if artifact := self._find(key):
            return artifact
        with self._compile_lock:
            artifact = self._find(key) or self._recipe.build(self._options_for(arrays))
            with self._lock:
                self._artifacts[key] = artifact
                if len(self._artifacts) > self._capacity:
                    self._artifacts.popitem(last=False)
        return artifact

    def _choose(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Entry, dict[str, Array]]:
        arrays = bind(self._inputs, positional, named)
        return self._artifact_for(arrays)._choose((), arrays)

    def specialize(self, /, *inputs: Any, **named_inputs: Any) -> Artifact:
        return self._artifact_for(bind(self._inputs, inputs, named_inputs))

    def save(self, path: FilePath) -> None:
        raise Error(
            f"the shapes of {[declared.name for declared in self._open]} are open; save what "
            "specialize() gives, or compile with dims or input_shapes"
        )


@checked
def compile(
    model: ModelSource,
    *,
    cache_dir: FilePath | None = None,
    max_specializations: int = 16,
    **options: Unpack[Options],
) -> Model:
    """Compiles a model now or, if the options leave dimensions open, at each call with new shapes.

    `cache_dir` keeps artifacts between processes; `max_specializations` stay loaded.
    """
    capacity = _native.in_range("max_specializations", max_specializations, 1, 2**31 - 1)
    recipe = _Recipe(model, options, cache_dir)
    return OpenModel(recipe, capacity) if recipe.open_inputs() else recipe.build(recipe.options)


@checked
def emit(model: ModelSource, level: str, **options: Unpack[CompileOptions]) -> str:
    """The text of one level, as with --emit: graph, te, loop, npu, llvm, asm or source."""
    source, level = _options.read_source(model), _options.text_level(level)
    with scratch() as folder:
        output = _compile_into(folder, source, _options.snapshot(options), level)
        return _native.decode(output.read_bytes())


@checked
def export(
    model: ModelSource,
    path: FilePath,
    *,
    emit: Literal["so", "static", "c"] | None = None,
    name: str | None = None,
    **options: Unpack[CompileOptions],
) -> None:
    """Writes what npu-compile does with --emit and --name, and loads nothing.

    The extension .so, .a or .c says what to write; any other needs `emit`. A static library and
    portable C get a header and a sample beside them.
    """
    named = _options.product_named(path)
    if (product := emit or named) is None:
        raise ValueError(
            f"the name '{path}' does not say what to write; end it in .so, .a or .c, "
            f"or give emit, one of {list(_options.PRODUCTS)}"
        )
    if named not in (None, product):
        raise ValueError(f"the name '{path}' stands for emit={named!r}, but emit is {emit!r}")
    source, output = _options.read_source(model), _native.encode_path(path)
    sink, options = _options.Warnings(source), _options.snapshot(options)
    with scratch() as folder, _options.native_options(options, folder, sink, product) as handle:
        if name is not None:
            _native.compiler().compile_options_set_name(handle, _native.encode(name))
        sink.check(with_source("compile", source, output, handle))


@checked
def describe_target(**options: Unpack[CompileOptions]) -> dict[str, Any]:
    """The whole description of the target, as with --print-target."""
    return _describe(None, _options.snapshot(options))
