"""Scheduling a module's kernels step by step: npuc/schedule.h and npuc/step.h."""

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

from npuc import _native, _options
from npuc._arguments import accept, checked, is_list
from npuc._compiler import scratch, with_source
from npuc._errors import ScheduleError
from npuc._options import CompileOptions, ModelSource, RunOptions
from npuc._runtime import Artifact, take_compiled
from npuc._trace import Attribute, Step, Trace
from npuc.te import Tensor

# NpucAttributeKind
_INT, _INTS, _FLOAT, _BOOL = 1, 2, 3, 4


class Handle(str):
    """The name of a stage or of a loop. In a step, a plain string is its text instead."""

    __slots__ = ()


class Sampled(int):
    """The first value of a sampling point. A step that is given it leaves that number open."""

    point: str


def _handle(value: str | Tensor) -> Handle:
    if not isinstance(value, Tensor):
        return Handle(value)
    if value.name is None:
        raise ScheduleError("a tensor must have a name to stand for its stage")
    return Handle(value.name)


def _integer(name: str, value: int) -> int:
    return _native.in_range(f"the attribute {name!r}", value, -(2**63), 2**63 - 1)


def _set_attribute(step: int, name: str, value: Attribute) -> None:
    library, key = _native.compiler(), _native.encode(name)
    if isinstance(value, str):
        library.step_set_text(step, key, _native.encode(value))
    elif isinstance(value, int):
        library.step_set_int(step, key, _integer(name, value))
    elif isinstance(value, float):
        library.step_set_float(step, key, value)
    else:
        values = [_integer(name, item) for item in value]
        library.step_set_ints(step, key, (ctypes.c_int64 * len(values))(*values), len(values))


def _read_attribute(step: object, key: bytes) -> Attribute:
    library = _native.compiler()
    kind = library.step_attribute_kind(step, key)
    if kind in (_INT, _BOOL):
        value = int(library.step_int(step, key, 0))
        return bool(value) if kind == _BOOL else value
    if kind == _INTS:
        count = ctypes.c_int()
        values = library.step_ints(step, key, ctypes.byref(count))
        return tuple(values[: count.value])
    if kind == _FLOAT:
        return float(library.step_float(step, key, 0.0))
    return _native.decode(library.step_text(step, key))


def _read_step(step: object) -> Step:
    library = _native.compiler()
    keys = [library.step_attribute_name(step, i) for i in range(library.step_attribute_count(step))]
    return Step(
        _native.decode(library.step_kind(step)),
        tuple(map(Handle, library.names("step_input", step))),
        {_native.decode(key): _read_attribute(step, key) for key in keys},
        tuple(map(Handle, library.names("step_output", step))),
    )


class Module:
    """A model that is lowered to loops, and not yet scheduled."""

    @checked
    def __init__(self, model: ModelSource, **options: Unpack[CompileOptions]) -> None:
        library, source = _native.compiler(), _options.read_source(model)
        self._lock = threading.RLock()
        self._warnings = sink = _options.Warnings(source)
        self._handle = ctypes.c_void_p()
        weakref.finalize(self, library.module_free, self._handle).atexit = False
        with (
            scratch() as folder,
            _options.native_options(_options.snapshot(options), folder, sink) as handle,
        ):
            sink.check(with_source("module_open", source, handle, ctypes.byref(self._handle)))
        self.kernels = library.names("module_kernel", self._handle)

    @checked
    def schedule(self, kernel: str | None = None) -> "Schedule":
        """Of the named kernel or the only one, which from now on gets no default schedule."""
        name, handle = None if kernel is None else _native.encode(kernel), ctypes.c_void_p()
        with self._lock:
            error = _native.compiler().module_schedule(self._handle, name, ctypes.byref(handle))
            self._warnings.check(error, ScheduleError)
        return Schedule(self, handle)

    def _print(self, function: Any, handle: ctypes.c_void_p) -> str:
        text = ctypes.c_void_p()
        with self._lock:
            self._warnings.check(function(handle, ctypes.byref(text)))
        return _native.take_text(text)

    def __str__(self) -> str:
        return self._print(_native.compiler().module_print, self._handle)

    def _write(self, path: Path, level: str) -> Path:
        arguments = self._handle, _native.encode_path(path), _options.LEVELS.index(level)
        with self._lock:
            self._warnings.check(_native.compiler().module_compile(*arguments))
        return path

    @checked
    def compile(self, **options: Unpack[RunOptions]) -> Artifact:
        """Compiles a copy, so scheduling may go on."""
        with scratch() as folder:
            return take_compiled(self._write(folder / "output", "so"), options)

    @checked
    def emit(self, level: str) -> str:
        """The text of a level from `loop` down."""
        with scratch() as folder:
            output = self._write(folder / "output", _options.text_level(level))
            return _native.decode(output.read_bytes())


class Schedule:
    """One kernel while it is scheduled. Module.schedule gives it.

    Every primitive, a plugin's too, is a method. Among its positional arguments, handles and
    tensors are the step's inputs, integers its "numbers" and a string its "text". Keywords are
    attributes, but for `names`, which names the outputs. It returns None, a handle, or a tuple.
    """

    def __init__(self, module: Module, handle: ctypes.c_void_p) -> None:
        self.module, self._handle = module, handle
        with module._lock:
            self.primitives = _native.compiler().names("schedule_primitive", handle)

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        if kind not in vars(self).get("primitives", ()):
            raise AttributeError(f"there is no primitive {kind!r}", name=kind, obj=self)
        return functools.partial(self._call, kind)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.primitives})

    def _call(
        self, kind: str, /, *arguments: Any, names: Sequence[str] | None = None, **given: Any
    ) -> Any:
        inputs, attributes = [], {name: x for name, x in given.items() if x is not None}
        opened: tuple[object, ...] = ()
        for argument in arguments:
            for item in argument if is_list(argument) else [argument]:
                if isinstance(item, Handle | Tensor):
                    inputs.append(_handle(item))
                elif not isinstance(item, str):
                    attributes["numbers"] = opened = (*attributes.get("numbers", ()), item)
                elif attributes.setdefault("text", item) is not item:
                    raise TypeError(f"{kind} takes one text; make a name a Handle, as stage() does")
        points = [n.point if isinstance(n, Sampled) else "" for n in opened]
        if any(points):
            attributes["npuc.points"] = ",".join(points)
        names = () if names is None else accept("names", names, str | Sequence[str])
        wanted = (names,) if isinstance(names, str) else tuple(names)
        outputs = self.apply(Step(kind, tuple(inputs), attributes, wanted)).outputs
        return outputs[0] if len(outputs) == 1 else outputs or None

    @checked
    def loops(self, stage: str | Tensor) -> tuple[Handle, ...]:
        """The loops around a stage, outermost first."""
        return tuple(map(Handle, self.apply(Step("loops", (_handle(stage),))).outputs))

    @checked
    def sample(self, name: str, values: Sequence[int]) -> Sampled:
        """Adds a point that the tuner may decide, and gives its first value, the default."""
        self.apply(Step("sample", (), {"text": name, "numbers": values}))
        number = Sampled(values[0])
        number.point = name
        return number

    @checked
    def apply(self, step: Step) -> Step:
        """Returns the step as the trace has it."""
        library, applied = _native.compiler(), ctypes.c_void_p()
        native = library.step_create(_native.encode(step.kind))
        try:
            for handle in step.inputs:
                library.step_add_input(native, _native.encode(handle))
            for name in step.outputs:
                library.step_add_output(native, _native.encode(name))
            for name, value in step.attributes.items():
                _set_attribute(native, name, value)
            with self.module._lock:
                error = library.schedule_apply(self._handle, native, ctypes.byref(applied))
                self.module._warnings.check(error, ScheduleError)
                return _read_step(applied)
        finally:
            library.step_free(native)

    def replay(self, steps: Iterable[Step]) -> None:
        """After a refusal, the steps before it stay applied."""
        # An output whose name is taken here gets another.
        renamed: dict[str, str] = {}
        for position, step in enumerate(steps):
            accept(f"step {position}", step, Step)
            inputs = tuple(renamed.get(name, name) for name in step.inputs)
            try:
                applied = self.apply(Step(step.kind, inputs, step.attributes, step.outputs))
            except ScheduleError as error:
                raise ScheduleError(f"step {position}: {error}") from None
            renamed.update(zip(step.outputs, applied.outputs, strict=False))

    @property
    def trace(self) -> Trace:
        """The steps that were accepted so far."""
        library = _native.compiler()
        with self.module._lock:
            positions = range(library.trace_length(self._handle))
            return Trace(tuple(_read_step(library.trace_step(self._handle, i)) for i in positions))

    @property
    def script(self) -> str:
        """The trace as a schedule.script."""
        return self.module._print(_native.compiler().trace_print, self._handle)

    @property
    def stages(self) -> tuple[Handle, ...]:
        with self.module._lock:
            return tuple(map(Handle, _native.compiler().names("schedule_stage", self._handle)))

    @checked
    def loop_extent(self, loop: str) -> int:
        with self.module._lock:
            self.loop_kind(loop)
            return int(_native.compiler().schedule_loop_extent(self._handle, _native.encode(loop)))

    @checked
    def loop_kind(self, loop: str) -> str:
        """Such as "serial" or "parallel"."""
        with self.module._lock:
            kind = _native.compiler().schedule_loop_kind(self._handle, _native.encode(loop))
        if kind is None:
            raise ScheduleError(f"there is no loop {loop!r}")
        return _native.decode(kind)
