"""A screen: a study with one joint model for each of many features."""

import json
import sys
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fimlreport.analysis.screening.chunks import Workers
from fimlreport.analysis.screening.keys import check_keys
from fimlreport.analysis.screening.session import CURVE, Screening
from fimlreport.api.study import StrPath, Study
from fimlreport.api.views import View
from fimlreport.data.feature_panel import assemble_features
from fimlreport.data.loading import load
from fimlreport.data.spec import Spec
from fimlreport.data.study_file import load_spec, relative_to, to_yaml
from fimlreport.display.blocks import Block
from fimlreport.display.sections.screen import findings, missing, summary, writing
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note
from fimlreport.report.screen_tables import screen_files

RUNNING = ("jobs", "scheduler", "checkpoints", "progress")


class Screen:
    """`data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    Four more say where it runs, and change no number: `jobs` (processes), `scheduler` (a Dask address), `checkpoints`
    (a folder of finished chunks to resume from) and `progress` (a function of a text and the share done).
    """

    def __init__(self, data: object = None, **keys: Any) -> None:
        self._running = {name: keys.pop(name) for name in RUNNING if name in keys}
        workers = Workers(**self._running)
        is_file = isinstance(data, str | PathLike) or (isinstance(data, dict) and "file" in data)
        self._frame = None if is_file else data
        self._source: Path | None = None
        spec = Spec.parse(keys | {"data": data if is_file else None, "screen": True})
        self.spec = spec.with_paths(lambda path: path.expanduser().resolve())
        check_keys(self.spec)
        self.screening = Screening(assemble_features(load(self.spec, self._frame)), workers)

    @classmethod
    def load(cls, path: StrPath, data: object = None, **overrides: Any) -> Self:
        """Read a study file. `data` and the keywords override its keys."""
        running = {name: overrides.pop(name) for name in RUNNING if name in overrides}
        screen = cls._from_keys(load_spec(Path(path), overrides).keys() | running, data)
        screen._source = Path(path).resolve()
        return screen

    @classmethod
    def from_json(cls, text: str, data: object = None, **running: Any) -> Self:
        """The screen that a report's notebook describes."""
        return cls._from_keys(json.loads(text) | running, data)

    @classmethod
    def _from_keys(cls, keys: dict[str, Any], data: object) -> Self:
        return cls(**keys if data is None else keys | {"data": data})

    def replace(self, **changes: Any) -> Self:
        """A screen of the same data with these keys changed. None restores a key's default."""
        return self._from_keys(self.spec.keys() | self._running | changes, None if "data" in changes else self._frame)

    def save(self, path: StrPath) -> None:
        """Write the study file."""
        Path(path).write_text(to_yaml(relative_to(self.spec, Path(path).parent).keys()), encoding="utf-8")

    @property
    def estimates(self) -> pd.DataFrame:
        """Every method's rows: the table in estimates.csv."""
        return self.screening.estimates

    @property
    def features(self) -> pd.DataFrame:
        """Each feature's status, and its joint test of `focus` across layers and visits."""
        return self.screening.statuses

    @property
    def hits(self) -> pd.DataFrame:
        """The `focus` effects with a small q-value, with the other methods' and the delta that would overturn each."""
        return self.screening.hits

    @property
    def presence(self) -> pd.DataFrame:
        """Tests of whether a feature is detected more often at one level of `focus` than at the reference."""
        return self.screening.detection.presence

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.screening.notes

    def feature(self, name: str, **changes: Any) -> Study:
        """One feature as an ordinary study, by its name or that of one of its columns, with any keys changed.

        Its estimates are the screen's; its standard errors are not moderated.
        """
        features = self.screening.features
        columns = features.columns
        found = columns.loc[[name]] if name in columns.index else columns[(columns == name).any(axis=1) & bool(name)]
        if found.empty:
            raise InputError(f"The screen has no feature '{name}'.{nearest(name, columns.index)}")
        outcomes = [column for column in found.iloc[0] if column]
        used = (*outcomes, *self.screening.panel.variables)
        keys = self.spec.keys() | {
            "title": str(found.index[0]),
            "outcomes": outcomes,
            "transform": {each: features.transforms[each] for each in used if each in features.transforms},
            "as_is": [name for name in used if name in features.as_is],
            "methods": [method for method in self.spec.methods if method != CURVE],
            "incomplete_predictors": "drop",
            **dict.fromkeys(("screen", "moderate", "feature_map")),
        }
        return Study(**keys | changes | ({} if self._frame is None else {"data": self._frame}))

    def _view(self, section: Callable[[Screening], Iterable[Block]]) -> View:
        return View(self.screening, section)  # type: ignore[arg-type]

    def summary(self) -> View:
        return self._view(summary.summary)

    def top_features(self) -> View:
        """The strongest effects, in a table that a report lets its reader search."""
        return self._view(findings.top_features)

    def compare(self) -> View:
        """Hits gained and lost against complete cases, volcano plots and histograms of the p-values."""
        return self._view(findings.comparison)

    def one_group_only(self) -> View:
        """Features that one level of `focus` lacks, with the test of presence."""
        return self._view(findings.one_group_only)

    def missingness(self) -> View:
        """Layers not run and features not detected: against abundance, by group and by batch."""
        return self._view(missing.what_is_missing)

    def participants(self) -> View:
        """Every row, participant and feature accounted for."""
        return self._view(writing.who_is_analysed)

    def assumptions(self) -> View:
        return self._view(writing.assumptions)

    def methods(self) -> View:
        """A paragraph for a manuscript, with its references."""
        return self._view(writing.methods)

    def table_files(self) -> dict[str, bytes]:
        """The content of each numeric output file, by its name."""
        return screen_files(self.screening)

    def report(self, folder: StrPath, template: StrPath | None = None) -> Path:
        """Run the notebook template, write the report and the tables into `folder`, and return the report's path."""
        from fimlreport.report.run import make_report

        own, running = None if template is None else Path(template), dict(self._running)
        progress = running.pop("progress", None) or (lambda step, done: None)
        for remark in make_report(
            self.spec, Path(folder), frame=self._frame, template=own, source=self._source, progress=progress, **running
        ):
            print(remark, file=sys.stderr)
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        panel = self.screening.panel
        visits = f", visits={len(panel.visits)}" * bool(panel.visits)
        return (
            f"Screen(features={len(self.screening.features.columns)}, participants={len(panel.y)},"
            f" layers={list(panel.outcomes)}{visits}, predictors={list(panel.predictors)})"
        )
