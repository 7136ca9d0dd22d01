"""Starts a wheel's programs that need LLVM, or says what to install where that is missing."""

import os
import signal
import sys
from functools import partial

from npuc._errors import Error
from npuc._installation import COMPILER_LIBRARY, installed, open_library


def _become(name: str) -> None:
    library, program = installed(f"lib/{COMPILER_LIBRARY}"), installed(f"bin/{name}")
    try:
        if not library or not program:
            raise Error("files of the package npuc are missing; install it again")
        open_library(library)
        # Python ignores these, and the program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execv(program, [str(program), *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"{name}: error: {error}")


npu_check = partial(_become, "npu-check")
npu_compile = partial(_become, "npu-compile")
npu_lsp_server = partial(_become, "npu-lsp-server")
npu_opt = partial(_become, "npu-opt")
npu_tune = partial(_become, "npu-tune")
