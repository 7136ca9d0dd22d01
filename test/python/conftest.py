import os
from pathlib import Path

if "NPUC_BIN_DIR" in os.environ:
    os.environ["NPUC_LIBRARY_DIR"] = str(Path(os.environ["NPUC_BIN_DIR"]).resolve().parent / "lib")
