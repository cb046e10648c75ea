"""What a Study and a Screen share: a description, and the ways to load, change, save and report it."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from fimlreport.api.views import View
from fimlreport.atomic_files import write_whole
from fimlreport.disclosure.boundary import identifiers
from fimlreport.display.contents import Section, sections_of
from fimlreport.progress import long_work
from fimlreport.report.catalog import title_of
from fimlreport.report.private_keys import with_private_keys
from fimlreport.spec import Spec, overridden
from fimlreport.spec.source import TablesInMemory
from fimlreport.spec.study_file import load_spec, study_text

StrPath = str | PathLike[str]


class BaseStudy(ABC):
    """The keys and the data of a study or a screen. Each of `_SECTIONS` that has no method of its name is given one."""

    _SECTIONS: ClassVar[tuple[Section, ...]]
    _RUNNING: ClassVar[tuple[str, ...]] = ()  # keywords that say where the work is done, and are no keys of the study

    def __init_subclass__(cls) -> None:
        for section in cls._SECTIONS:
            if not hasattr(cls, section.name):
                setattr(cls, section.name, _section_method(section))

    def __init__(self, data: object = None, **keys: Any) -> None:
        self._running = {name: keys.pop(name) for name in self._RUNNING if name in keys}
        is_file = isinstance(data, str | PathLike) or (isinstance(data, dict) and "file" in data)
        self._frame = None if is_file else data
        self._source: Path | None = None
        self.spec = Spec.parse(keys | {"data": data if is_file else None}).resolved()

    @abstractmethod
    def _analysed(self) -> Any:
        """Return the analysis that the sections show."""

    def _parts(self, *names: str) -> list[Callable[..., Any]]:
        """Return the functions that make these sections."""
        return [part for section in sections_of(self.spec) if section.name in names for part in section.functions()]

    @classmethod
    def load(cls, path: StrPath, data: object = None, **overrides: Any) -> Self:
        """Read a study file. `data` and the keywords override its keys."""
        running = {name: overrides.pop(name) for name in cls._RUNNING if name in overrides}
        loaded = cls._from_keys(load_spec(Path(path), overrides).keys() | running, data)
        loaded._source = Path(path).resolve()
        return loaded

    @classmethod
    def from_json(cls, text: str, data: object = None, **running: Any) -> Self:
        """Make the study whose keys a report's notebook holds as JSON."""
        keys = with_private_keys(json.loads(text)) | running
        if isinstance(data, TablesInMemory):
            for layer, table in data.layers.items():
                entry = keys["layers"][layer]
                keys["layers"][layer] = entry | {"file": table} if isinstance(entry, dict) else table
            data = data.main
        return cls._from_keys(keys, data)

    def withheld_keys(self, text: str) -> dict[str, Any]:
        """Return each of the keys in a notebook's JSON that holds an id, with a value that may be shown instead."""
        found = identifiers(self._analysed())
        return found.withheld_keys(json.loads(text)) if found else {}

    @classmethod
    def _from_keys(cls, keys: dict[str, Any], data: object) -> Self:
        return cls(**keys if data is None else keys | {"data": data})

    def replace(self, **changes: Any) -> Self:
        """Return a study of the same data with these keys changed. None restores a key's default."""
        return self._from_keys(
            overridden(self.spec.keys() | self._running, changes), None if "data" in changes else self._frame
        )

    def save(self, path: StrPath) -> None:
        """Write the study file."""
        write_whole(Path(path), study_text(self.spec, Path(path).parent).encode())

    def word_file(self) -> bytes:
        """Return the content of report.docx: the report's sections as a manuscript and its supplement."""
        from fimlreport.report.manuscript import manuscript

        title = title_of(self.spec, self.withheld_keys(json.dumps(self.spec.keys())))
        return manuscript(self.spec, title, lambda name: getattr(self, name)().blocks())

    def to_word(self, path: StrPath) -> None:
        """Write the report as a Word file, with no notebook and no other file."""
        write_whole(Path(path), self.word_file())

    def report(self, folder: StrPath, template: StrPath | None = None) -> Path:
        """Run the notebook template, write the report and the tables into `folder`, and return the report's path."""
        from fimlreport.report.run import make_report

        own = None if template is None else Path(template)
        running = {k: v for k, v in self._running.items() if v}
        with long_work() as progress:
            options: dict[str, Any] = {"frame": self._frame, "template": own, "progress": progress} | running
            remarks = make_report(self.spec, Path(folder), source=self._source, **options)
        for remark in remarks:
            print(remark, file=sys.stderr)
        return Path(folder, "report.html")


def _section_method(section: Section) -> Callable[[BaseStudy], View[Any]]:
    def method(self: BaseStudy) -> View[Any]:
        return View(self._analysed(), *self._parts(section.name))

    method.__name__ = method.__qualname__ = section.name
    method.__doc__ = f'Return the section "{section.heading or section.tab}", which is empty if it does not apply.'
    return method
