"""Compiles and runs models, and writes and schedules kernels. See docs/python.md."""

import typing as _typing

from npuc import _native, te
from npuc._compiler import OpenModel, compile, describe_target, emit, export
from npuc._errors import (
    CompileError,
    CompileWarning,
    Error,
    InputError,
    RunError,
    ScheduleError,
    TuneError,
)
from npuc._mlir import Mlir
from npuc._options import CompileOptions, Options, RunOptions
from npuc._results import Benchmark, Counters, EngineCounters, KernelTime, Layer, Result
from npuc._runtime import Artifact, Entry, Model, TensorInfo, load
from npuc._schedule import Handle, Module, Sampled, Schedule
from npuc._stream import Stream
from npuc._trace import Step, Trace
from npuc._tuner import TuneProgress, tune

__all__ = [
    "Artifact",
    "Benchmark",
    "CompileError",
    "CompileOptions",
    "CompileWarning",
    "Counters",
    "EngineCounters",
    "Entry",
    "Error",
    "Handle",
    "InputError",
    "KernelTime",
    "Layer",
    "Mlir",
    "Model",
    "Module",
    "OpenModel",
    "Options",
    "Result",
    "RunError",
    "RunOptions",
    "Sampled",
    "Schedule",
    "ScheduleError",
    "Step",
    "Stream",
    "TensorInfo",
    "Trace",
    "TuneError",
    "TuneProgress",
    "compile",
    "describe_target",
    "emit",
    "export",
    "load",
    "te",
    "tune",
]

if _typing.TYPE_CHECKING:
    __version__: str
else:
    # Importing the package loads no library.
    def __getattr__(name):
        if name == "__version__":
            return _native.decode(_native.runtime().version())
        raise AttributeError(f"module 'npuc' has no attribute {name!r}")
