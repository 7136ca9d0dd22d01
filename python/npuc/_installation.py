"""Where the libraries are, and why one does not load."""

import ctypes
import os
import re
import sys
from pathlib import Path

from npuc._errors import Error

# The number is that of the C API's major version.
COMPILER_LIBRARY = "libnpuc.so.0"
RUNTIME_LIBRARY = "libnpuc_runtime.so.0"

_MISSING = re.compile(r"(lib[\w+-]+\.so[\d.]*): cannot open shared object file")


def installed(name: str) -> Path | None:
    """A file that pip has put in the package. An editable one has a second folder for those."""
    paths = (Path(folder, name).absolute() for folder in sys.modules["npuc"].__path__)
    return next((path for path in paths if path.is_file()), None)


def find_library(name: str) -> Path:
    if given := os.environ.get("NPUC_LIBRARY_DIR"):
        folder = Path(given).absolute()
    elif path := installed(f"lib/{name}"):
        return path
    else:
        folder = Path(__file__).resolve().parents[2] / "build/lib"
    if not (folder / name).is_file():
        raise Error(
            f"there is no {name} in {folder}; "
            "run scripts/build, or set NPUC_LIBRARY_DIR to the folder that has it"
        )
    return folder / name


def open_library(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        if missing := _MISSING.match(str(error)):
            raise Error(
                f"the compiler needs the system's LLVM and MLIR 22, protobuf-c and Jansson, but "
                f"{missing[1]} is missing; on Debian 12, run "
                "'apt-get install libmlir-22 lld-22 libprotobuf-c1 libjansson4'"
            ) from None
        raise Error(f"cannot use {path}: {error}") from None
