"""Artifacts on disk, each under a hash of all that went into it."""

import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from npuc._errors import Error
from npuc._files import FilePath, absolute


def open_folder(path: FilePath) -> Path:
    folder = absolute(path)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid not in (os.geteuid(), 0) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise Error(f"other users can write to {folder}, so it cannot be a cache of native code")
    return folder


def digest(parts: Iterable[Path | bytes]) -> bytes:
    """Of a path, the contents count."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(hashlib.sha256(part).digest())
    return total.digest()


def version_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
