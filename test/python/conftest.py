import os
from pathlib import Path

import pytest

if "NPUC_BIN_DIR" in os.environ:
    os.environ["NPUC_LIBRARY_DIR"] = str(Path(os.environ["NPUC_BIN_DIR"]).resolve().parent / "lib")


@pytest.fixture
def without_preload(monkeypatch):
    """A sanitized npu-rpc has its own runtime, and aborts beside the one that Python was given."""
    monkeypatch.delenv("LD_PRELOAD", raising=False)
