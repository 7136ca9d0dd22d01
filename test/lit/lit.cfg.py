"""Configuration of the lit tests: NPUC_BIN_DIR=build/bin /usr/lib/llvm-22/bin/lit test/lit

NPUC_BIN_DIR holds the programs under test, and NPUC_LLVM_ROOT is where LLVM is installed.
"""

import os
import sys
from pathlib import Path

import lit.formats

source_dir = Path(__file__).resolve().parent
bin_dir = Path(os.environ.get("NPUC_BIN_DIR", source_dir.parents[1] / "build" / "bin")).resolve()
llvm_bin_dir = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"), "bin")
if not bin_dir.is_dir():
    lit_config.fatal(f"{bin_dir} does not exist: run scripts/build, or set NPUC_BIN_DIR")

config.name = "npuc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(source_dir)
config.test_exec_root = str(bin_dir.parent / "lit")
config.substitutions.append(("%python", sys.executable))

config.environment["PATH"] = os.pathsep.join([str(bin_dir), str(llvm_bin_dir), os.environ["PATH"]])
for name in ("ASAN_OPTIONS", "ASAN_SYMBOLIZER_PATH", "LSAN_OPTIONS", "UBSAN_OPTIONS"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
