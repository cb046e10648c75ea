"""What a Study and a Screen share: a description, and the ways to load, change, save and report it."""

import json
import sys
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from fimlreport.spec import Spec, overridden
from fimlreport.spec.study_file import load_spec, study_text
from fimlreport.writing import write_whole

StrPath = str | PathLike[str]


class BaseStudy:
    RUNNING: ClassVar[tuple[str, ...]] = ()  # keywords that say where the work is done, and are no keys of the study

    def __init__(self, data: object = None, **keys: Any) -> None:
        self._running = {name: keys.pop(name) for name in self.RUNNING if name in keys}
        is_file = isinstance(data, str | PathLike) or (isinstance(data, dict) and "file" in data)
        self._frame = None if is_file else data
        self._source: Path | None = None
        self.spec = Spec.parse(keys | {"data": data if is_file else None}).resolved()

    @classmethod
    def load(cls, path: StrPath, data: object = None, **overrides: Any) -> Self:
        """Read a study file. `data` and the keywords override its keys."""
        running = {name: overrides.pop(name) for name in cls.RUNNING if name in overrides}
        loaded = cls._from_keys(load_spec(Path(path), overrides).keys() | running, data)
        loaded._source = Path(path).resolve()
        return loaded

    @classmethod
    def from_json(cls, text: str, data: object = None, **running: Any) -> Self:
        """What a report's notebook describes."""
        return cls._from_keys(json.loads(text) | running, data)

    @classmethod
    def _from_keys(cls, keys: dict[str, Any], data: object) -> Self:
        return cls(**keys if data is None else keys | {"data": data})

    def replace(self, **changes: Any) -> Self:
        """The same data with these keys changed. None restores a key's default."""
        return self._from_keys(
            overridden(self.spec.keys() | self._running, changes), None if "data" in changes else self._frame
        )

    def save(self, path: StrPath) -> None:
        """Write the study file."""
        write_whole(Path(path), study_text(self.spec, Path(path).parent).encode())

    def report(self, folder: StrPath, template: StrPath | None = None) -> Path:
        """Run the notebook template, write the report and the tables into `folder`, and return the report's path."""
        from fimlreport.report.run import make_report

        own = None if template is None else Path(template)
        running = {k: v for k, v in self._running.items() if v}
        for remark in make_report(
            self.spec, Path(folder), frame=self._frame, template=own, source=self._source, **running
        ):
            print(remark, file=sys.stderr)
        return Path(folder, "report.html")
