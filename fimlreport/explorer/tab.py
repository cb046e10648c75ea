"""The kernel's half of the extension's tab, which holds one explorer and no notebook."""

from pathlib import Path

from IPython.display import display

from fimlreport.explorer.app import Explorer
from fimlreport.explorer.autosave import Autosave

_explorers: dict[Path, Explorer] = {}  # A page that is reloaded finds its kernel still running.


def show(file: str, resume: bool) -> None:
    """Display the explorer of a file in the working folder or, with no file, of that folder."""
    path = Path(file).resolve()
    if path not in _explorers:
        _explorers[path] = Explorer(path if file else None, Autosave(str(path)), resume)
    display(_explorers[path].widget)
