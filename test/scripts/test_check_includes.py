import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_includes.py"
HEADERS = [
    "include/npuc/runtime.h",
    "dialects/te/te.h",
    "passes/passes.h",
    *(f"lib/{name}/{name}.h" for name in ["support", "bridge", "ir", "ops", "analysis", "interp"]),
]


def check(root, source, header):
    files = dict.fromkeys(HEADERS, "") | {source: f"// A comment.\n#include {header}\n"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, SCRIPT, root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("tools/npu-opt/main.c", '"passes/passes.h"'),
        ("tools/npu-run/main.c", '"npuc/runtime.h"'),
        ("tools/npu-runner/main.c", "<mlir-c/IR.h>"),
        ("passes/graph/fuse.c", '"interp/interp.h"'),
        ("dialects/graph/graph.c", '"dialects/te/te.h"'),
        ("lib/ir/builder.c", '"ir.h"'),
        ("lib/ir/builder.c", '"support/support.h"'),
        ("lib/onnx/import.c", '"onnx/onnx.pb-c.h"'),
        ("lib/bridge/bridge.cpp", '"mlir/IR/Dialect.h"'),
        ("lib/runtime/load.c", "<stdio.h>"),
        ("test/unit/pass_test.c", '"passes/passes.h"'),
    ],
)
def test_accepts(tmp_path, source, header):
    result = check(tmp_path, source, header)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header", "message"),
    [
        ("lib/ir/a.c", '"dialects/te/te.h"', ":2: lib/ir may not include dialects/te/te.h"),
        ("lib/ir/a.c", '"../ops/ops.h"', "belongs to lib/ops"),
        ("lib/ir/a.c", "<lib/ops/ops.h>", "belongs to lib/ops"),
        ("lib/ops/a.c", '"analysis/analysis.h"', "belongs to lib/analysis"),
        ("lib/analysis/a.h", '"ops/ops.h"', "belongs to lib/ops"),
        ("lib/onnx/a.c", '"passes/passes.h"', "belongs to passes"),
        ("lib/codegen/a.c", '"interp/interp.h"', "belongs to lib/interp"),
        ("lib/support/a.c", '"npuc/runtime.h"', "belongs to lib/runtime"),
        ("lib/runtime/a.c", '"bridge/bridge.h"', "belongs to lib/bridge"),
        ("tools/npu-run/main.c", '"ir/ir.h"', "belongs to lib/ir"),
        ("tools/npu-run/main.c", '"llvm-c/Core.h"', "must build without LLVM"),
        ("lib/target/a.c", "<mlir-c/IR.h>", "must build without LLVM"),
        ("include/npuc/error.h", '"support/support.h"', "a public header may not"),
        ("passes/a.cpp", "<vector>", "C++ belongs in lib/bridge"),
        ("test/unit/a.cc", "<vector>", "C++ belongs in lib/bridge"),
        ("lib/misc/a.c", "<stdio.h>", "belongs to no layer"),
    ],
)
def test_refuses(tmp_path, source, header, message):
    result = check(tmp_path, source, header)
    assert result.returncode == 1
    assert result.stderr.startswith(source)
    assert message in result.stderr
