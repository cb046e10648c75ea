"""The libraries that only some formats need."""

from importlib import import_module
from typing import Any

from fimlreport.errors import InputError


def library(module: str, file: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {file} needs the library {module.replace('_', '-')}. Install it, in fimlreport's folder, with: "
            'pip install ".[all]"'
        ) from None
