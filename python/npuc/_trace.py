"""Steps as plain data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from npuc._errors import Error
from npuc._files import FilePath, replacing

Attribute = bool | int | float | str | Sequence[int]

_VERSION = 1


@dataclass(frozen=True)
class Step:
    """A primitive's name, its input handles, its attributes, and the names of its outputs."""

    kind: str
    inputs: tuple[str, ...] = ()
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()


def _read_step(fields: dict[str, Any]) -> Step:
    kind, inputs, outputs = fields["kind"], fields["inputs"], fields["outputs"]
    if not all(isinstance(name, str) for name in [kind] + inputs + outputs):  # noqa: RUF005
        raise ValueError("a name is not a string")
    attributes = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in fields["attributes"].items()
    }
    return Step(kind, tuple(inputs), attributes, tuple(outputs))


@dataclass(frozen=True)
class Trace:
    """Steps in order, which Schedule.replay applies."""

    steps: tuple[Step, ...] = ()

    def __getitem__(self, position: int) -> Step:
        return self.steps[position]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def save(self, path: FilePath) -> None:
        """As JSON, with a line for each step."""
        lines = ",\n".join(f"  {json.dumps(asdict(step))}" for step in self.steps)
        with replacing(path) as file:
            file.write(f'{{"version": {_VERSION}, "steps": [\n{lines}\n]}}\n'.encode())

    @classmethod
    def load(cls, path: FilePath) -> "Trace":
        try:
            document = json.loads(Path(path).read_bytes())
            if document["version"] != _VERSION:
                raise ValueError(f"its version is {document['version']!r}, not {_VERSION}")
            return cls(tuple(map(_read_step, document["steps"])))
        except KeyError as error:
            raise Error(f"'{path}' is not a trace: the key {error} is missing") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise Error(f"'{path}' is not a trace: {error}") from None
