"""The C API of include/npuc, as ctypes sees it. A call releases the GIL."""

import ctypes
import functools
import os
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

from npuc import _installation
from npuc._errors import Error
from npuc._files import absolute

ENGINES = ("load", "matrix", "vector", "store")


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("bytes", c_size_t),
        ("scale", c_double),
        ("zero_point", c_int64),
        ("has_default", c_bool),
        ("bounded_dimensions", ctypes.c_uint32),
    )


class LayerInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("nodes", c_char_p), ("step", c_size_t), ("macs", c_uint64))


class StepInfo(ctypes.Structure):
    _fields_ = (("kernel", c_char_p), ("nodes", c_char_p), ("flops", c_uint64))


class Times(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("min_ms", "median_ms", "max_ms")),
        ("step_ms", POINTER(c_double)),
        ("is_emulated", c_bool),
    )


class RemoteOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("token", c_char_p),
        ("driver", c_char_p),
        ("timeout_ms", c_uint64),
    )


class InstanceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_size_t),
        ("driver", c_void_p),
        ("driver_timeout_ms", c_uint64),
        ("random_timing", c_bool),
        ("timing_seed", c_uint64),
        ("device", c_char_p),
    )


class Buffer(ctypes.Structure):
    """NpucInput and NpucOutput."""

    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


class EngineCounters(ctypes.Structure):
    _fields_ = (
        ("busy", c_uint64),
        ("token_from", c_uint64 * len(ENGINES)),
        *((name, c_uint64) for name in ("full_token_queue", "dram_latency", "dram_channel")),
        *((name, c_uint64) for name in ("fetch", "idle")),
    )


class Counters(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("cycles", "instructions")),
        *((name, c_uint64) for name in ("load_bytes", "store_bytes", "fetch_bytes")),
        ("engines", EngineCounters * len(ENGINES)),
    )


class TuneProgress(ctypes.Structure):
    _fields_ = (
        ("activity", c_char_p),
        ("seconds", c_double),
        ("trials", c_uint64),
        ("estimated_speedup", c_double),
        ("confirmed_speedup", c_double),
    )


WarningHandler = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)
ProgressHandler = ctypes.CFUNCTYPE(None, POINTER(TuneProgress), c_void_p)


class TuneOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("budget_seconds", c_double),
        ("max_trials", c_uint64),
        ("threads", c_size_t),
        ("seed", c_uint64),
        ("strategy", c_int),
        ("remotes", POINTER(c_char_p)),
        ("remote_count", c_size_t),
        ("remote_token", c_char_p),
        ("inputs", POINTER(c_char_p)),
        ("input_count", c_size_t),
        ("device", c_char_p),
        ("shard", c_size_t),
        ("shard_count", c_size_t),
        ("progress", ProgressHandler),
        ("user_data", c_void_p),
        ("stop", POINTER(c_int)),
    )


# Each function's name without "npuc_", and then its result and its arguments.
_Table = dict[str, tuple[Any, ...]]
_ERROR = _OBJECT = _RESULT = c_void_p

_ERRORS: _Table = {"error_message": (c_char_p, _ERROR), "error_free": (None, _ERROR)}

_RUNTIME: _Table = {
    "version": (c_char_p,),
    "model_load": (_ERROR, c_char_p, _RESULT),
    "model_load_remote": (_ERROR, c_char_p, c_char_p, POINTER(RemoteOptions), _RESULT),
    "model_unload": (None, _OBJECT),
    "model_producer": (c_char_p, _OBJECT),
    "model_target": (c_char_p, _OBJECT),
    "model_entry_count": (c_size_t, _OBJECT),
    "model_entry": (_OBJECT, _OBJECT, c_size_t),
    "entry_name": (c_char_p, _OBJECT),
    "entry_input_count": (c_size_t, _OBJECT),
    "entry_input": (POINTER(TensorInfo), _OBJECT, c_size_t),
    "entry_output_count": (c_size_t, _OBJECT),
    "entry_output": (POINTER(TensorInfo), _OBJECT, c_size_t),
    "entry_step_count": (c_size_t, _OBJECT),
    "entry_step": (POINTER(StepInfo), _OBJECT, c_size_t),
    "entry_layer_count": (c_size_t, _OBJECT),
    "entry_layer": (POINTER(LayerInfo), _OBJECT, c_size_t),
    "element_type_name": (c_char_p, c_int),
    "driver_load": (_ERROR, c_char_p, _RESULT),
    "instance_create": (_ERROR, _OBJECT, POINTER(InstanceOptions), _RESULT),
    "instance_destroy": (None, _OBJECT),
    "instance_run": (_ERROR, _OBJECT, POINTER(Buffer), c_size_t, POINTER(Buffer), c_size_t),
    "instance_bench": (_ERROR, _OBJECT, *(POINTER(Buffer), c_size_t) * 2, c_size_t, _RESULT),
    "instance_set_profiling": (None, _OBJECT, c_bool),
    "instance_output_shape": (POINTER(c_int64), _OBJECT, c_size_t),
    "instance_device_name": (c_char_p, _OBJECT),
    "instance_device_time_ns": (c_uint64, _OBJECT),
    "instance_counters": (POINTER(Counters), _OBJECT),
    "instance_layer_counters": (POINTER(Counters), _OBJECT, c_size_t),
}

_COMPILER: _Table = {
    "compile_options_create": (_OBJECT,),
    "compile_options_free": (None, _OBJECT),
    "compile_options_set_warning_handler": (None, _OBJECT, WarningHandler, c_void_p),
    "compile_options_set_emit": (None, _OBJECT, c_int),
    "compile_options_set_name": (None, _OBJECT, c_char_p),
    "compile_options_set_target": (None, _OBJECT, c_char_p),
    "compile_options_set_precision": (None, _OBJECT, c_char_p),
    "compile_options_set_tuning": (None, _OBJECT, c_char_p),
    "compile_options_set_report": (None, _OBJECT, c_char_p),
    "compile_options_set_strict_math": (None, _OBJECT, c_bool),
    "compile_options_set_no_fallback": (None, _OBJECT, c_bool),
    "compile_options_set_virtual_threads": (None, _OBJECT, c_int),
    "compile_options_add_target_setting": (None, _OBJECT, c_char_p),
    "compile_options_add_dim": (None, _OBJECT, c_char_p),
    "compile_options_add_input_shape": (None, _OBJECT, c_char_p),
    "compile_options_add_const": (None, _OBJECT, c_char_p),
    "compile_options_add_disabled_pass": (None, _OBJECT, c_char_p),
    "compile_options_add_output": (None, _OBJECT, c_char_p),
    "compile_options_add_placement": (None, _OBJECT, c_char_p),
    "compile_options_add_intrinsics": (None, _OBJECT, c_char_p),
    "compile_options_add_link": (None, _OBJECT, c_char_p),
    "compile_options_add_plugin": (None, _OBJECT, c_char_p),
    "compile": (_ERROR, c_char_p, c_char_p, _OBJECT),
    "compile_bytes": (_ERROR, c_char_p, c_size_t, c_char_p, _OBJECT),
    "tune": (_ERROR, c_char_p, c_char_p, _OBJECT, POINTER(TuneOptions), _RESULT),
    "describe_model": (_ERROR, c_char_p, _OBJECT, _RESULT),
    "describe_model_bytes": (_ERROR, c_char_p, c_size_t, _OBJECT, _RESULT),
    "describe_target": (_ERROR, c_char_p, _OBJECT, _RESULT),
    "module_open": (_ERROR, c_char_p, _OBJECT, _RESULT),
    "module_parse": (_ERROR, c_char_p, c_size_t, _OBJECT, _RESULT),
    "module_free": (None, _OBJECT),
    "module_kernel_count": (c_int, _OBJECT),
    "module_kernel": (c_char_p, _OBJECT, c_int),
    "module_schedule": (_ERROR, _OBJECT, c_char_p, _RESULT),
    "module_print": (_ERROR, _OBJECT, _RESULT),
    "module_compile": (_ERROR, _OBJECT, c_char_p, c_int),
    "trace_length": (c_int, _OBJECT),
    "trace_step": (_OBJECT, _OBJECT, c_int),
    "trace_print": (_ERROR, _OBJECT, _RESULT),
    "step_create": (_OBJECT, c_char_p),
    "step_free": (None, _OBJECT),
    "step_add_input": (None, _OBJECT, c_char_p),
    "step_add_output": (None, _OBJECT, c_char_p),
    "step_set_int": (None, _OBJECT, c_char_p, c_int64),
    "step_set_ints": (None, _OBJECT, c_char_p, POINTER(c_int64), c_int),
    "step_set_float": (None, _OBJECT, c_char_p, c_double),
    "step_set_text": (None, _OBJECT, c_char_p, c_char_p),
    "step_kind": (c_char_p, _OBJECT),
    "step_input_count": (c_int, _OBJECT),
    "step_input": (c_char_p, _OBJECT, c_int),
    "step_output_count": (c_int, _OBJECT),
    "step_output": (c_char_p, _OBJECT, c_int),
    "step_attribute_count": (c_int, _OBJECT),
    "step_attribute_name": (c_char_p, _OBJECT, c_int),
    "step_attribute_kind": (c_int, _OBJECT, c_char_p),
    "step_int": (c_int64, _OBJECT, c_char_p, c_int64),
    "step_ints": (POINTER(c_int64), _OBJECT, c_char_p, _RESULT),
    "step_float": (c_double, _OBJECT, c_char_p, c_double),
    "step_text": (c_char_p, _OBJECT, c_char_p),
    "schedule_apply": (_ERROR, _OBJECT, _OBJECT, _RESULT),
    "schedule_primitive_count": (c_int, _OBJECT),
    "schedule_primitive": (c_char_p, _OBJECT, c_int),
    "schedule_stage_count": (c_int, _OBJECT),
    "schedule_stage": (c_char_p, _OBJECT, c_int),
    "schedule_loop_extent": (c_int64, _OBJECT, c_char_p),
    "schedule_loop_kind": (c_char_p, _OBJECT, c_char_p),
}


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character")
    return text.encode("utf-8", "surrogateescape")


def encode_path(path: str | os.PathLike[str]) -> bytes:
    """Absolute, so that "-" is a file like any other."""
    return encode(str(absolute(path)))


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def decode_message(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def in_range(what: str, value: int, low: int, high: int) -> int:
    """ctypes would wrap a number that does not fit."""
    if not low <= value <= high:
        raise ValueError(f"{what} must be from {low} to {high}, but is {value}")
    return value


def take_text(pointer: c_void_p) -> str:
    """Frees a string that a function has given to its caller."""
    try:
        return decode(ctypes.string_at(pointer))
    finally:
        ctypes.CDLL(None).free(pointer)


class Library:
    def __init__(self, name: str, table: _Table) -> None:
        self.path = _installation.find_library(name)
        self.status = self.path.stat()
        library = _installation.open_library(self.path)
        try:
            for short_name, (result, *arguments) in (_ERRORS | table).items():
                function = library[f"npuc_{short_name}"]
                function.restype, function.argtypes = result, arguments
                setattr(self, short_name, function)
        except AttributeError as error:
            raise Error(f"cannot use {self.path}: {error}") from None

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def check(self, error: int | None, kind: type[Error]) -> None:
        if error:
            message = decode_message(self.error_message(error))
            self.error_free(error)
            raise kind(message)

    def names(self, what: str, owner: object) -> tuple[str, ...]:
        """Reads a list through the functions npuc_WHAT_count and npuc_WHAT."""
        count = getattr(self, f"{what}_count")(owner)
        return tuple(decode(getattr(self, what)(owner, i)) for i in range(count))


@functools.cache
def runtime() -> Library:
    return Library(_installation.RUNTIME_LIBRARY, _RUNTIME)


@functools.cache
def compiler() -> Library:
    """Loads LLVM, so only compiling calls it."""
    return Library(_installation.COMPILER_LIBRARY, _COMPILER)
