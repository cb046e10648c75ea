"""A screen: a study with one joint model for each of many features."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.base import BaseStudy
from fimlreport.api.study import Study
from fimlreport.data.assembly import assemble
from fimlreport.data.loading import load
from fimlreport.data.screen.panel import assemble_features
from fimlreport.disclosure.screen import shareable
from fimlreport.display.contents import SCREEN_SECTIONS
from fimlreport.errors import InputError, nearest
from fimlreport.notes import Note
from fimlreport.report.screen_tables import screen_files
from fimlreport.screening.analysis import Screening
from fimlreport.screening.chunks import Workers
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.keys import CURVE, check_keys
from fimlreport.spec import overridden
from fimlreport.spec.stages import AFTER_READING


class Screen(BaseStudy):
    """A study of many features. `data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    Four more say where it runs, and change no number: `jobs` (processes), `scheduler` (a Dask address), `checkpoints`
    (a folder of finished chunks to resume from) and `progress` (a function of a text and the share done).
    """

    RUNNING = ("jobs", "scheduler", "checkpoints", "progress")
    _SECTIONS = SCREEN_SECTIONS

    def __init__(self, data: object = None, **keys: Any) -> None:
        super().__init__(data, **keys | {"screen": True})
        workers = Workers(**self._running)
        check_keys(self.spec)
        self.screening = Screening(ScreenFits(assemble_features(load(self.spec, self._frame)), workers))
        self._shareable = shareable(self.screening)

    def _analysed(self) -> Screening:
        return self._shareable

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
        """Return one feature as an ordinary study, by its name or that of one of its columns, with any keys changed.

        Its estimates are the screen's; its standard errors are not moderated. It names the screen's one covariance
        for everyone; `covariance=None` gives a study's default instead.
        """
        features = self.screening.features
        columns = features.columns
        found = columns.loc[[name]] if name in columns.index else columns[(columns == name).any(axis=1) & bool(name)]
        if found.empty:
            raise InputError(f"The screen has no feature '{name}'.{nearest(name, columns.index)}")
        keys = self.spec.keys() | features.keys.for_study([column for column in found.iloc[0] if column])
        keys |= {
            "covariance": list(self.spec.structures),
            "as_is": (*keys["as_is"], *features.two_valued(str(found.index[0]))),
            "title": str(found.index[0]),
            "methods": [method for method in self.spec.methods if method != CURVE],
            **dict.fromkeys(("screen", "moderate", "feature_map")),
        }
        keys |= {} if self._frame is None else {"data": self._frame}
        if not changes.keys() <= AFTER_READING - {"sensitivity", "weighting", "scenarios"}:  # those name columns
            return Study(**overridden(keys, changes))
        study = object.__new__(Study)  # the tables are read already, and may take minutes to read again
        BaseStudy.__init__(study, **overridden(keys, changes))
        study.analysis = Analysis(assemble(replace(self.screening.panel.dataset, spec=study.spec)))
        return study

    def table_files(self) -> dict[str, bytes]:
        """Return the content of each numeric output file, by its name."""
        return screen_files(self.screening)

    def __repr__(self) -> str:
        panel = self.screening.panel
        visits = f", visits={len(panel.visits)}" if panel.visits else ""
        return (
            f"Screen(features={len(self.screening.features.columns)}, participants={len(panel.y)},"
            f" layers={list(panel.outcomes)}{visits}, predictors={list(panel.predictors)})"
        )
