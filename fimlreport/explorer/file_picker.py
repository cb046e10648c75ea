"""Pick a file from any folder."""

import os
from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets
from markupsafe import escape

from fimlreport.data.cells import natural_key
from fimlreport.explorer.parts import box, button, html, on_value, set_options, silently, styled
from fimlreport.io.files import TABLE_SUFFIXES
from fimlreport.spec.study_file import SUFFIXES

UP = "↑ The folder above"


def entries_of(folder: Path, suffixes: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the label and the path of each file that has one of the suffixes, and then of each folder."""
    found = sorted((each for each in os.scandir(folder) if each.name[0] != "."), key=lambda e: natural_key(e.name))
    files = [(each.name, each.path) for each in found if each.name.lower().endswith(suffixes) and each.is_file()]
    above = [] if folder.parent == folder else [(UP, str(folder.parent))]
    return [*above, *files, *((f"{each.name}/", each.path) for each in found if each.is_dir())]


class FilePicker:
    """A button, named after the file, opens a folder's list under a path that can be typed or pasted."""

    def __init__(self, picked: Callable[[str], None], prompt: str, studies: bool = False) -> None:
        self._picked = picked
        self._prompt = prompt
        self._suffixes = TABLE_SUFFIXES + SUFFIXES if studies else TABLE_SUFFIXES
        self._folder = Path.cwd()
        self._button = button(prompt, self._toggle, name="file")
        self._path = on_value(widgets.Text(continuous_update=False, placeholder="A folder or a file"), self._go)
        self._list = on_value(widgets.Select(rows=8), self._go)
        self._trouble = html("", "refusal")
        self.widget = styled(box(self._button), "picker")

    @property
    def is_open(self) -> bool:
        return len(self.widget.children) > 1

    def show(self, file: str, folder: Path) -> None:
        """Name the chosen file. Its folder, or else `folder`, is where the list will start."""
        self._button.description = Path(file).name if file else self._prompt
        self._button.tooltip = file
        if not self.is_open:
            self._folder = Path(file).parent if file and Path(file).parent.is_dir() else folder

    def _toggle(self) -> None:
        if self.is_open:
            self.close()
        else:
            self.open()

    def close(self) -> None:
        self.widget.children = (self._button,)

    def open(self, folder: Path | None = None) -> None:
        try:
            entries = entries_of(folder or self._folder, self._suffixes)
        except OSError as error:
            self._trouble.value = escape(f"Cannot open {folder or self._folder}: {error.strerror}.")
        else:
            self._folder = folder or self._folder
            self._trouble.value = ""
            with silently():
                self._path.value = str(self._folder)
                set_options(self._list, entries, None)
        self.widget.children = (self._button, self._path, self._list, self._trouble)

    def _go(self, typed: str | None) -> None:
        if not typed:
            return
        path = self._folder / os.path.expanduser(typed.strip().strip('"'))  # Windows copies a path with quotes.
        if os.path.isfile(path):
            self.close()
            self._picked(str(path.resolve()))
        else:
            self.open(Path(os.path.normpath(path)))
