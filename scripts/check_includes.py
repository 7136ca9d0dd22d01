"""Checks that includes point one way, and that LLVM and C++ stay where they belong."""

import argparse
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A component may include itself and the rows below its own, but not its neighbours in a row.
COMPILER_LAYERS = [
    ["tools"],
    ["lib/check", "lib/tune"],
    ["lib/driver"],
    ["lib/plugin", "lib/report"],
    ["lib/onnx", "passes"],
    ["lib/codegen", "lib/interp"],
    ["lib/schedule"],
    ["lib/analysis", "lib/ops", "lib/tuning_db"],
    ["dialects"],
    ["lib/ir"],
    ["lib/bridge"],
]
# These must build for a device that has no LLVM.
DEVICE_LAYERS = [
    ["tools/npu-run", "tools/npu-rpc", "tools/npu-sim"],
    ["lib/rpc"],
    ["lib/runtime"],
    ["lib/sim"],
    ["lib/target"],
    ["lib/support"],
]
LAYERS = COMPILER_LAYERS + DEVICE_LAYERS
DEPTH = {component: depth for depth, row in enumerate(LAYERS) for component in row}

# Each public header counts as part of the component that implements it.
PUBLIC_HEADERS = {
    "include/npuc/tuner.h": "lib/tune",
    "include/npuc/compiler.h": "lib/driver",
    "include/npuc/frontend.h": "lib/driver",
    "include/npuc/schedule.h": "lib/driver",
    "include/npuc/plugin.h": "lib/plugin",
    "include/npuc/step.h": "lib/plugin",
    "include/npuc/remote.h": "lib/rpc",
    "include/npuc/driver.h": "lib/runtime",
    "include/npuc/runtime.h": "lib/runtime",
    "include/npuc/version.h": "lib/runtime",
    "include/npuc/error.h": "lib/support",
    "include/npuc/types.h": "lib/support",
}

LAYERED_FOLDERS = ["include", "lib", "dialects", "passes", "tools"]
OTHER_FOLDERS = ["bench", "examples", "test"]
SEARCH_PATH = ["include", "lib", ""]
C_SUFFIXES = {".c", ".h", ".inc", ".def"}
CXX_SUFFIXES = {".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
LLVM_HEADER = re.compile(r"(llvm|mlir|lld)(-c)?/")


def component_of(path: str) -> str | None:
    folders = [component for component in DEPTH if path.startswith(component + "/")]
    return max(folders, key=len, default=PUBLIC_HEADERS.get(path))


def resolve(root: Path, source: str, header: str) -> str | None:
    """The path of an included file of ours, or None for a system or generated header."""
    for folder in [posixpath.dirname(source), *SEARCH_PATH]:
        candidate = posixpath.normpath(posixpath.join(folder, header))
        if (root / candidate).is_file():
            return candidate
    return None


def include_fault(root: Path, source: str, component: str, header: str) -> str | None:
    target = resolve(root, source, header)
    if target is None:
        if LLVM_HEADER.match(header) and DEPTH[component] >= len(COMPILER_LAYERS):
            return f"{component} must build without LLVM and MLIR, but includes {header}"
        return None
    if source.startswith("include/") and not target.startswith("include/"):
        return f"a public header may not include the internal {header}"
    other = component_of(target)
    if other is None:
        return f"{header} belongs to no layer"
    if other != component and DEPTH[other] <= DEPTH[component]:
        return f"{component} may not include {header}, which belongs to {other}"
    return None


def file_faults(root: Path, path: Path) -> Iterator[str]:
    source = path.relative_to(root).as_posix()
    component = component_of(source)
    if path.suffix in CXX_SUFFIXES and component != "lib/bridge":
        yield f"{source}: C++ belongs in lib/bridge"
    if source.split("/")[0] not in LAYERED_FOLDERS:
        return
    if component is None:
        yield f"{source}: belongs to no layer; give it one in scripts/check_includes.py"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and (fault := include_fault(root, source, component, match[1])):
            yield f"{source}:{number}: {fault}"


def faults(root: Path) -> Iterator[str]:
    for folder in LAYERED_FOLDERS + OTHER_FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in C_SUFFIXES | CXX_SUFFIXES:
                yield from file_faults(root, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[1])
    found = list(faults(parser.parse_args().root))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
