"""What a run gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from npuc import _native
from npuc._arguments import accept
from npuc._tensors import Array


@dataclass(frozen=True)
class EngineCounters:
    """Cycles, which add up to those of the run or of the layer. npuc/driver.h describes each."""

    busy: int
    token_from: Mapping[str, int]
    full_token_queue: int
    dram_latency: int
    dram_channel: int
    fetch: int
    idle: int


@dataclass(frozen=True)
class Counters:
    cycles: int
    instructions: int
    load_bytes: int
    store_bytes: int
    fetch_bytes: int
    engines: Mapping[str, EngineCounters]


def read_counters(raw: _native.Counters) -> Counters:
    engines = {
        name: EngineCounters(
            engine.busy,
            dict(zip(_native.ENGINES, engine.token_from, strict=True)),
            engine.full_token_queue,
            engine.dram_latency,
            engine.dram_channel,
            engine.fetch,
            engine.idle,
        )
        for name, engine in zip(_native.ENGINES, raw.engines, strict=True)
    }
    return Counters(
        raw.cycles, raw.instructions, raw.load_bytes, raw.store_bytes, raw.fetch_bytes, engines
    )


@dataclass(frozen=True)
class Layer:
    """The part of a command stream that computes one kernel."""

    name: str
    nodes: str
    macs: int
    counters: Counters


@dataclass(frozen=True, eq=False)
class Result:
    """The outputs, by position or by name, and what an NPU counted or a GPU timed.

    It unpacks as a tuple of the outputs does, while `in` and dict() go by their names.
    """

    names: tuple[str, ...]
    outputs: tuple[Array, ...]
    counters: Counters | None
    layers: tuple[Layer, ...]
    device: str | None  # the GPU's name
    device_time_ms: float | None  # by its own clock, without the copies

    def __getitem__(self, key: int | str) -> Array:
        if not isinstance(key, str):
            return self.outputs[key]
        if key not in self.names:
            raise KeyError(f"no output is called {key!r}; the outputs are {list(self.names)}")
        return self.outputs[self.names.index(key)]

    def __contains__(self, name: str) -> bool:
        return accept("what `in` looks for in a Result", name, str) in self.names

    def keys(self) -> tuple[str, ...]:
        return self.names

    def values(self) -> tuple[Array, ...]:
        return self.outputs

    def items(self) -> tuple[tuple[str, Array], ...]:
        return tuple(zip(self.names, self.outputs, strict=True))

    def __iter__(self) -> Iterator[Array]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)


@dataclass(frozen=True)
class KernelTime:
    kernel: str
    nodes: str
    flops: int
    time_ms: float  # the median


@dataclass(frozen=True)
class Benchmark:
    """Times on the machine that ran the model, without any transfer to it."""

    min_ms: float
    median_ms: float
    max_ms: float
    profile: tuple[KernelTime, ...]  # empty unless it was asked for
    is_emulated: bool  # then the times say nothing of performance
    result: Result  # of the last run
