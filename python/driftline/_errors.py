"""What goes wrong."""

import importlib
import sys
from typing import Any


class Error(ValueError):
    """Bad input, or an operation that failed. The message names the cause."""

    __module__ = "driftline"


def need(module: str, purpose: str) -> Any:
    """Imports a library that only some users want, or says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = (error.name or module).partition(".")[0]
        raise ModuleNotFoundError(
            f"{purpose} needs {package}: {sys.executable} -m pip install {package}", name=package
        ) from error
