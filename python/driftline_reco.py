"""The `reco` command of the Python package. It stands apart so that it starts without loading NumPy."""

import importlib.util
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    package = importlib.util.find_spec("driftline")
    folders = (package and package.submodule_search_locations) or []
    (program,) = {path for folder in folders if (path := Path(folder, "bin", "reco")).exists()}
    os.environ.setdefault("DRIFTLINE_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program, ["reco", *sys.argv[1:]])
