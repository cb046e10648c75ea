"""The libraries that only some features need."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fimlreport.errors import InputError, command_line


def library(module: str, file: str) -> Any:
    """Import the module that reads `file`."""
    return needed(module, f"Reading {file}")


def needed(module: str, purpose: str) -> Any:
    """Import `module`, or say how to install it for this very Python, whose environment may not be active."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        words = [sys.executable, "-m", "pip", "install", "--upgrade", package]
        if not find_spec("pip"):  # uv makes environments without pip
            words = ["uv", "pip", "install", "--python", sys.executable, "--upgrade-package", package, package]
        raise InputError(f"{purpose} needs the library {package}. Install it with: {command_line(words)}") from None
