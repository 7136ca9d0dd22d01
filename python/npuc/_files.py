import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from npuc._errors import Error

FilePath = str | os.PathLike[str]


def absolute(path: FilePath) -> Path:
    if not os.fspath(path):
        raise ValueError("a path cannot be empty")
    return Path(path).absolute()


def input_path(path: FilePath, remedy: str) -> Path:
    """Of a file that may hold MLIR, for a caller who gives the text itself."""
    if isinstance(path, str) and ("\n" in path or "{" in path) and not os.path.lexists(path):
        raise ValueError(f"a string is a path, but this one looks like MLIR text; {remedy}")
    return absolute(path)


def spare_other_kinds(path: FilePath, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """A file may replace only its own kind, which spares models, sources and tuning databases."""
    file = absolute(path)
    if file.is_file() and file.stat().st_size and not is_of_kind(file):
        raise Error(
            f"cannot write '{os.fspath(path)}': it would replace a file that is not {kind}; "
            "move that, or choose another name"
        )


@contextlib.contextmanager
def replacing(path: FilePath, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Replaces a file whole or not at all. A link stays a link, and a pipe is written to."""
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    partial = final.with_name(f".npuc-{secrets.token_hex(8)}")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(descriptor, "wb") as file:
            if final.exists():
                os.fchmod(descriptor, final.stat().st_mode & 0o777)
            yield file
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
