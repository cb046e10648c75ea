"""The libraries that only some features need."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fimlreport.errors import InputError, command_line


def library(module: str, file: str) -> Any:
    """The module that reads `file`."""
    return needed(module, f"Reading {file}")


def needed(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise InputError(f"{purpose} needs the library {package}. Install it with: {_install_line(package)}") from None


def _install_line(package: str) -> str:
    """For this very Python, whose environment may not be active. It names the library, as no index has fimlreport."""
    if find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", "--upgrade", package]
    else:  # uv makes environments without pip
        words = ["uv", "pip", "install", "--python", sys.executable, "--upgrade-package", package, package]
    return command_line(words)
