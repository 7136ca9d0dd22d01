"""Loading artifacts and running them. None of this loads LLVM."""

import abc
import ctypes
import json
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn, Protocol, Self, Unpack

import numpy as np

from npuc import _native
from npuc._arguments import checked
from npuc._errors import InputError, RunError
from npuc._files import FilePath, replacing, spare_other_kinds
from npuc._options import RunOptions, product_named
from npuc._results import Benchmark, KernelTime, Layer, Result, read_counters
from npuc._tensors import Array, as_array, check_layout, dtype_named, is_tensor_list, type_text

Tensors = Mapping[str, Any] | Iterable[Any] | None


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    has_default: bool
    bounded_dimensions: tuple[int, ...]  # where `shape` is only an upper bound
    scale: float | None  # real = scale * (stored - zero_point)
    zero_point: int

    def __str__(self) -> str:
        return f"{self.name}: {type_text(self.dtype, self.shape)}"


def _read_info(raw: _native.TensorInfo) -> TensorInfo:
    return TensorInfo(
        _native.decode(raw.name),
        dtype_named(_native.runtime().element_type_name(raw.type).decode()),
        tuple(raw.shape[: raw.rank]),
        raw.has_default,
        tuple(d for d in range(raw.rank) if raw.bounded_dimensions >> d & 1),
        raw.scale or None,
        raw.zero_point,
    )


class Parameter(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def has_default(self) -> bool: ...


def bind(
    parameters: Sequence[Parameter], positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Array]:
    """As in npu-run, positions fill the inputs that are not named and have no default."""
    names = [parameter.name for parameter in parameters]
    for name in named:
        if name not in names:
            raise InputError(f"no input is called {name!r}; the inputs are {names}")
    rest = [p.name for p in parameters if p.name not in named and not p.has_default]
    if len(positional) > len(rest):
        raise InputError(f"{len(positional)} inputs are given by position, for the inputs {rest}")
    if len(positional) < len(rest):
        raise InputError(f"the inputs {rest[len(positional) :]} are missing")
    values = dict(zip(rest, positional, strict=True), **named)
    return {name: as_array(value, f"the input {name!r}") for name, value in values.items()}


def _separate(tensors: Tensors, what: str) -> tuple[Sequence[Any], Mapping[str, Any]]:
    if tensors is None:
        return (), {}
    if isinstance(tensors, Mapping):
        return (), tensors
    if not is_tensor_list(tensors):
        raise TypeError(f"{what} must be a list or a dictionary, not a {type(tensors).__name__}")
    return tuple(tensors), {}


def _check(array: Array, info: TensorInfo, what: str) -> None:
    if array.dtype != info.dtype or array.shape != info.shape:
        raise InputError(
            f"{what} must be {type_text(info.dtype, info.shape)}, "
            f"but is {type_text(array.dtype, array.shape)}"
        )
    check_layout(array, what)


def _buffers(arrays: Sequence[Array | None]) -> ctypes.Array[_native.Buffer]:
    rows = (
        _native.Buffer() if x is None else _native.Buffer(x.ctypes.data, x.nbytes) for x in arrays
    )
    return (_native.Buffer * len(arrays))(*rows)


class _Instance:
    def __init__(self, entry: int, options: _native.InstanceOptions) -> None:
        library = _native.runtime()
        self.handle = ctypes.c_void_p()
        library.check(library.instance_create(entry, options, ctypes.byref(self.handle)), RunError)
        self.process = os.getpid()
        _release_with(self, library.instance_destroy, self.handle)


def _release_with(owner: object, release: Any, handle: object) -> None:
    """Not at exit, when a daemon thread may still run, nor after a fork, which loses threads."""
    process = os.getpid()
    weakref.finalize(owner, lambda: os.getpid() == process and release(handle)).atexit = False


class _OpenFile:
    """Its name may be gone by the time that it is saved."""

    def __init__(self, path: FilePath) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        _release_with(self, os.close, self._descriptor)

    def copy_to(self, path: FilePath) -> None:
        with replacing(path) as file:
            offset = 0
            while piece := os.pread(self._descriptor, 1 << 20, offset):
                offset += file.write(piece)


def _is_shared_object(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _remote_options(options: RunOptions) -> _native.RemoteOptions:
    token, driver = options.get("remote_token"), options.get("driver")
    return _native.RemoteOptions(
        ctypes.sizeof(_native.RemoteOptions),
        None if token is None else _native.encode(token),
        None if driver is None else _native.encode(os.fspath(driver)),
        _native.in_range("remote_timeout_ms", options.get("remote_timeout_ms", 0), 0, 2**64 - 1),
    )


class _Loaded:
    def __init__(self, path: FilePath, options: RunOptions) -> None:
        library = _native.runtime()
        self.handle = ctypes.c_void_p()
        file, result = _native.encode_path(path), ctypes.byref(self.handle)
        if (url := options.get("remote")) is None:
            error = library.model_load(file, result)
        else:
            settings = _remote_options(options)
            error = library.model_load_remote(file, _native.encode(url), settings, result)
        library.check(error, RunError)
        _release_with(self, library.model_unload, self.handle)


class Runnable(abc.ABC):
    """Any number of threads may call it at once."""

    def __call__(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        """Returns the only output, or a tuple of them all."""
        if len(inputs) == 1 and not named_inputs and isinstance(inputs[0], Mapping | list | tuple):
            raise InputError(
                f"a call takes tensors, not a {type(inputs[0]).__name__}; give a list or a "
                "dictionary of tensors to run(), and convert numbers with numpy.asarray"
            )
        entry, arrays = self._choose(inputs, named_inputs)
        outputs = entry._execute(arrays, ()).outputs
        return outputs[0] if len(outputs) == 1 else outputs

    # Nothing that a caller can see ever changes.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a model cannot be pickled; write it with save() and read it with npuc.load"
        )

    def run(self, inputs: Tensors = (), *, out: Tensors = ()) -> Result:
        """`out` has tensors to write the outputs into: a list of all, or some by name."""
        entry, arrays = self._choose(*_separate(inputs, "the inputs"))
        return entry._execute(arrays, out)

    @checked
    def bench(self, inputs: Tensors = (), *, runs: int = 10, profile: bool = False) -> Benchmark:
        """Times runs after a warm-up, as npu-run's --bench and --profile do."""
        entry, arrays = self._choose(*_separate(inputs, "the inputs"))
        return entry._measure(arrays, _native.in_range("runs", runs, 1, 10**8), profile)

    @abc.abstractmethod
    def _choose(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple["Entry", dict[str, Array]]: ...


class Entry(Runnable):
    """An entry point, which has a fixed signature."""

    def __init__(self, loaded: _Loaded, index: int, options: _native.InstanceOptions) -> None:
        library = _native.runtime()
        self._loaded, self._options = loaded, options
        self._handle = handle = library.model_entry(loaded.handle, index)
        self._idle: list[_Instance] = []
        self.name = _native.decode(library.entry_name(handle))
        self.inputs = tuple(
            _read_info(library.entry_input(handle, i).contents)
            for i in range(library.entry_input_count(handle))
        )
        self.outputs = tuple(
            _read_info(library.entry_output(handle, i).contents)
            for i in range(library.entry_output_count(handle))
        )
        self._output_names = tuple(info.name for info in self.outputs)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, part)) for part in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> ({outputs})"

    def _choose(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple["Entry", dict[str, Array]]:
        arrays = bind(self.inputs, positional, named)
        for info in self.inputs:
            if info.name in arrays:
                _check(arrays[info.name], info, f"the input {info.name!r}")
        return self, arrays

    def _output_arrays(self, out: Tensors) -> list[Array]:
        positional, named = _separate(out, "out")
        if positional and len(positional) != len(self.outputs):
            raise InputError(f"out has {len(positional)} tensors for {list(self._output_names)}")
        given = dict(enumerate(positional))
        for name, value in named.items():
            if name not in self._output_names:
                raise InputError(f"no output is called {name!r}; there are {self._output_names}")
            given[self._output_names.index(name)] = value
        arrays = []
        for i, info in enumerate(self.outputs):
            if i not in given:
                arrays.append(np.empty(info.shape, info.dtype))
                continue
            what = f"the output {info.name!r}"
            arrays.append(as_array(given[i], what))
            _check(arrays[i], info, what)
            if not arrays[i].flags.writeable:
                raise InputError(f"{what} is read-only")
        return arrays

    def _take_instance(self) -> _Instance:
        while True:
            try:
                instance = self._idle.pop()
            except IndexError:
                return _Instance(self._handle, self._options)
            if instance.process == os.getpid():
                return instance

    def _execute(self, arrays: Mapping[str, Array], out: Tensors) -> Result:
        library = _native.runtime()
        inputs = _buffers([arrays.get(info.name) for info in self.inputs])
        results = self._output_arrays(out)
        # An instance whose run fails is dropped, since its device may be beyond use.
        instance = self._take_instance()
        error = library.instance_run(
            instance.handle, inputs, len(inputs), _buffers(results), len(results)
        )
        library.check(error, RunError)
        return self._finish(instance, results)

    def _measure(self, arrays: Mapping[str, Array], runs: int, profile: bool) -> Benchmark:
        library = _native.runtime()
        inputs = _buffers([arrays.get(info.name) for info in self.inputs])
        results, answer = self._output_arrays(()), ctypes.POINTER(_native.Times)()
        instance = self._take_instance()
        library.instance_set_profiling(instance.handle, profile)
        buffers = (inputs, len(inputs), _buffers(results), len(results))
        error = library.instance_bench(instance.handle, *buffers, runs, ctypes.byref(answer))
        library.check(error, RunError)
        library.instance_set_profiling(instance.handle, False)
        times, kernels = answer.contents, []
        for i in range(library.entry_step_count(self._handle) if profile else 0):
            step = library.entry_step(self._handle, i).contents
            kernel, nodes = _native.decode(step.kernel), _native.decode(step.nodes)
            kernels.append(KernelTime(kernel, nodes, step.flops, times.step_ms[i]))
        figures = (times.min_ms, times.median_ms, times.max_ms, tuple(kernels), times.is_emulated)
        return Benchmark(*figures, self._finish(instance, results))

    def _finish(self, instance: _Instance, results: list[Array]) -> Result:
        """Reads what the instance knows of its run, and then lets other calls have it."""
        library = _native.runtime()
        for i, info in enumerate(self.outputs):
            if info.bounded_dimensions:
                shape = library.instance_output_shape(instance.handle, i)[: len(info.shape)]
                results[i] = results[i].reshape(-1)[: math.prod(shape)].reshape(shape)
        raw = library.instance_counters(instance.handle)
        counters = read_counters(raw.contents) if raw else None
        layers = self._read_layers(instance) if raw else ()
        name = library.instance_device_name(instance.handle)
        device = None if name is None else _native.decode(name)
        time_ms = None if name is None else library.instance_device_time_ns(instance.handle) / 1e6
        self._idle.append(instance)
        return Result(self._output_names, tuple(results), counters, layers, device, time_ms)

    def _read_layers(self, instance: _Instance) -> tuple[Layer, ...]:
        library = _native.runtime()
        layers = []
        for i in range(library.entry_layer_count(self._handle)):
            info = library.entry_layer(self._handle, i).contents
            counters = read_counters(library.instance_layer_counters(instance.handle, i).contents)
            name, nodes = _native.decode(info.name), _native.decode(info.nodes)
            layers.append(Layer(name, nodes, info.macs, counters))
        return tuple(layers)


class Model(Runnable):
    """What npuc.compile gives: an Artifact, or an OpenModel."""

    @abc.abstractmethod
    def specialize(self, /, *inputs: Any, **named_inputs: Any) -> "Artifact":
        """The artifact that a call with these inputs would run."""

    @abc.abstractmethod
    def save(self, path: FilePath) -> None:
        """Writes the artifact, which npuc.load and npu-run read."""


def instance_options(options: RunOptions) -> _native.InstanceOptions:
    library, driver = _native.runtime(), ctypes.c_void_p()
    is_remote = options.get("remote") is not None
    if not is_remote and (options.get("remote_timeout_ms") or options.get("remote_token")):
        raise ValueError("remote_timeout_ms and remote_token need remote")
    if not is_remote and (path := options.get("driver")) is not None:
        library.check(
            library.driver_load(_native.encode_path(path), ctypes.byref(driver)), RunError
        )
    seed, most = options.get("timing_seed"), 2**64 - 1
    device = options.get("device")
    return _native.InstanceOptions(
        ctypes.sizeof(_native.InstanceOptions),
        _native.in_range("threads", options.get("threads", 0), 0, 1024),
        driver,
        _native.in_range("driver_timeout_ms", options.get("driver_timeout_ms", 0), 0, most),
        seed is not None,
        _native.in_range("timing_seed", seed or 0, 0, most),
        None if device is None else _native.encode(str(device)),
    )


def _refuse_unused(options: Mapping[str, object], kind: str) -> None:
    """The C API ignores them, and `device="cuda"` would quietly run on the CPU."""
    needs = {"device": "gpu", "driver": "npu", "driver_timeout_ms": "npu", "timing_seed": "npu"}
    for name, needed in needs.items():
        is_default = options.get(name) is None or (
            name == "driver_timeout_ms" and not options[name]
        )
        if kind != needed and not is_default:
            example = "cuda" if needed == "gpu" else "npu"
            raise ValueError(
                f"{name} needs a model that was compiled for the {needed.upper()}, "
                f"as with target={example!r}"
            )


class Artifact(Model):
    """A compiled model. A call runs the first entry point that its inputs fit."""

    @checked
    def __init__(self, path: FilePath, **options: Unpack[RunOptions]) -> None:
        library, settings = _native.runtime(), instance_options(options)
        self._loaded = loaded = _Loaded(path, options)
        self._file = _OpenFile(path)
        self.producer = _native.decode(library.model_producer(loaded.handle))
        self.target: dict[str, Any] = json.loads(library.model_target(loaded.handle))
        _refuse_unused(options, self.target.get("kind", "cpu"))
        entries = (
            Entry(loaded, i, settings) for i in range(library.model_entry_count(loaded.handle))
        )
        self.entries: Mapping[str, Entry] = MappingProxyType({e.name: e for e in entries})

    def __repr__(self) -> str:
        return f"<npuc.Artifact {'; '.join(map(repr, self.entries.values()))}>"

    def _choose(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Entry, dict[str, Array]]:
        problems = []
        for entry in self.entries.values():
            try:
                return entry._choose(positional, named)
            except InputError as error:
                if len(self.entries) == 1:
                    raise
                problems.append(f"\n  {entry.name}: {error}")
        raise InputError("the inputs fit no entry point:" + "".join(problems))

    def specialize(self, /, *inputs: Any, **named_inputs: Any) -> "Artifact":
        self._choose(inputs, named_inputs)
        return self

    @checked
    def save(self, path: FilePath) -> None:
        if product_named(path) not in (None, "so"):
            raise ValueError(f"save writes a shared object; npuc.export writes '{path}'")
        spare_other_kinds(path, "an artifact", _is_shared_object)
        self._file.copy_to(path)


class _ArtifactForElsewhere(Artifact):
    """One that this machine cannot load, so that it can only be saved."""

    def __init__(self, path: FilePath, error: RunError) -> None:
        self._file = _OpenFile(path)
        self._reason = str(error).removeprefix(f"{os.fspath(path)}: ")

    def __repr__(self) -> str:
        return "<npuc.Artifact for another machine>"

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("entries", "producer", "target"):
            raise RunError(f"this model can be saved, but not loaded here: {self._reason}")
        raise AttributeError(name)


def take_compiled(path: FilePath, options: RunOptions) -> Artifact:
    """What the compiler has just written, perhaps for another machine."""
    instance_options(options)
    try:
        return Artifact(path, **options)
    except RunError as error:
        if options.get("remote") is not None:
            raise
        return _ArtifactForElsewhere(path, error)


@checked
def load(path: FilePath, **options: Unpack[RunOptions]) -> Artifact:
    """An artifact is native code: load only what you would run."""
    return Artifact(path, **options)
