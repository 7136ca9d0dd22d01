"""Tuning. See docs/tuning/README.md."""

import concurrent.futures
import ctypes
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from npuc import _native, _options
from npuc._arguments import checked
from npuc._compiler import scratch
from npuc._errors import TuneError
from npuc._files import FilePath
from npuc._options import CompileOptions, ModelSource
from npuc._tensors import as_array

# NpucTuneStrategy
_STRATEGIES = ("model", "random")


@dataclass(frozen=True)
class TuneProgress:
    """A speedup is the default's cost over the tuned model's."""

    activity: str
    seconds: float
    trials: int
    estimated_speedup: float
    confirmed_speedup: float


def _texts(items: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(items))(*map(_native.encode, items))


def _input_arguments(inputs: Mapping[str, Any], folder: Path) -> list[str]:
    arguments = []
    for index, (name, value) in enumerate(inputs.items()):
        path = folder / f"input_{index}.npy"
        np.save(path, as_array(value, f"the input {name!r}"))
        arguments.append(f"{name}={path}")
    return arguments


def _wait(call: Callable[[], Any], stop: ctypes.c_int) -> Any:
    """Makes the call in another thread, since only this one gets KeyboardInterrupt."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(call).result()
        finally:
            stop.value = 1


@checked
def tune(
    model: ModelSource,
    database: FilePath,
    *,
    budget: float | None = None,
    trials: int | None = None,
    threads: int = 0,
    remotes: Sequence[str] = (),
    remote_token: str | None = None,
    device: int | str | None = None,
    inputs: Mapping[str, Any] | None = None,
    seed: int = 0,
    strategy: Literal["model", "random"] = "model",
    shard: tuple[int, int] = (1, 1),
    progress: Callable[[TuneProgress], object] | None = None,
    **options: Unpack[CompileOptions],
) -> dict[str, Any]:
    """Tunes as npu-tune does, and returns the object of its --json.

    KeyboardInterrupt, or an exception in `progress`, ends the run cleanly and is then raised.
    """
    if remote_token is not None and not len(remotes):
        raise ValueError("remote_token needs remotes")
    if budget is not None and not budget > 0:
        raise ValueError(f"budget must be a positive number of seconds, but is {budget}")
    source, stop, summary = _options.read_source(model), ctypes.c_int(), ctypes.c_void_p()
    raised: list[BaseException] = []

    def report(pointer: Any, _: object) -> None:
        now = pointer.contents
        try:
            if progress and not raised:
                speedups = now.estimated_speedup, now.confirmed_speedup
                progress(TuneProgress(now.activity.decode(), now.seconds, now.trials, *speedups))
        except BaseException as error:
            raised.append(error)
            stop.value = 1

    sink = _options.Warnings(source)
    with (
        scratch() as folder,
        _options.native_options(_options.snapshot(options), folder, sink) as handle,
    ):
        path = source if isinstance(source, Path) else folder / "model"
        if isinstance(source, bytes):
            path.write_bytes(source)
        arguments = _input_arguments(inputs or {}, folder)
        tuning = _native.TuneOptions(
            struct_size=ctypes.sizeof(_native.TuneOptions),
            budget_seconds=budget or 0,
            max_trials=0 if trials is None else _native.in_range("trials", trials, 1, 2**31 - 1),
            threads=_native.in_range("threads", threads, 0, 2**31 - 1),
            seed=_native.in_range("seed", seed, 0, 2**63 - 1),
            strategy=_STRATEGIES.index(strategy),
            remotes=_texts(remotes),
            remote_count=len(remotes),
            remote_token=None if remote_token is None else _native.encode(remote_token),
            inputs=_texts(arguments),
            input_count=len(arguments),
            device=None if device is None else _native.encode(str(device)),
            shard_count=_native.in_range("the number of shards", shard[1], 1, 2**31 - 1),
            shard=_native.in_range("the shard", shard[0], 1, shard[1]),
            progress=_native.ProgressHandler(report),
            stop=ctypes.pointer(stop),
        )
        paths = _native.encode_path(path), _native.encode_path(database)
        function = _native.compiler().tune
        error = _wait(lambda: function(*paths, handle, tuning, ctypes.byref(summary)), stop)
    result = dict(json.loads(_native.take_text(summary))) if summary else {}
    try:
        sink.check(error, TuneError)
    except TuneError as failure:
        failure.summary = result or None
        raise
    if raised:
        raise raised[0]
    return result
