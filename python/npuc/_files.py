import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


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
