"""Steps as plain data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from npuc._arguments import accept_fields, checked
from npuc._errors import Error
from npuc._files import FilePath, absolute, replacing, spare_other_kinds

Attribute = bool | int | float | str | Sequence[int]

_VERSION = 1


@dataclass(frozen=True)
class Step:
    """A primitive's name, its input handles, its attributes, and the names of its outputs."""

    kind: str
    inputs: tuple[str, ...] = ()
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        accept_fields(self)


def _read_step(fields: dict[str, Any]) -> Step:
    values = [fields[key] for key in ("kind", "inputs", "attributes", "outputs")]
    if None in values:
        raise ValueError("a field of a step is null")
    return Step(*values)


def _is_trace(path: Path) -> bool:
    try:
        Trace.load(path)
    except Error:
        return False
    return True


@dataclass(frozen=True)
class Trace:
    """Steps in order, which Schedule.replay applies."""

    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        accept_fields(self)

    def __getitem__(self, position: int) -> Step:
        return self.steps[position]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    @checked
    def save(self, path: FilePath) -> None:
        """As JSON, with a line for each step."""
        lines = ",\n".join(f"  {json.dumps(asdict(step))}" for step in self.steps)
        spare_other_kinds(path, "a trace", _is_trace)
        with replacing(path) as file:
            file.write(f'{{"version": {_VERSION}, "steps": [\n{lines}\n]}}\n'.encode())

    @classmethod
    @checked
    def load(cls, path: FilePath) -> "Trace":
        contents = absolute(path).read_bytes()
        try:
            document = json.loads(contents)
            if document["version"] != _VERSION:
                raise ValueError(f"its version is {document['version']!r}, not {_VERSION}")
            return cls(tuple(map(_read_step, document["steps"])))
        except KeyError as error:
            raise Error(f"'{path}' is not a trace: the key {error} is missing") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise Error(f"'{path}' is not a trace: {error}") from None
