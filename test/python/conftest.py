import os

from harness import BIN_DIR

os.environ["NPUC_LIBRARY_DIR"] = str(BIN_DIR.parent / "lib")
