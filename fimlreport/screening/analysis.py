"""The findings of one screen, each worked out from its fits when it is first asked for."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.design import model_design
from fimlreport.data.terms import Factor
from fimlreport.notes import Note, distinct
from fimlreport.screening.borrowed.findings import (
    borrowing_table,
    differences_table,
    selection_notes,
    unused_auxiliary_notes,
)
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.hits import count_hits, focus_effects
from fimlreport.screening.notes import sample_notes, screen_notes
from fimlreport.screening.relations import relation_table
from fimlreport.screening.samples import sample_checks
from fimlreport.screening.statuses import feature_statuses


class Screening:
    """The tables that a screen's files and pages are made from."""

    def __init__(self, fits: ScreenFits) -> None:
        self.fits = fits
        self.features = fits.features
        self.detection = fits.detection
        self.spec = fits.spec
        self.panel = fits.panel
        self.described = fits.panel  # for counts by group; a shared screen's has its small groups merged
        self.analysed = fits.panel.analysed
        self.cache: dict[str, Any] = {}  # what the disclosure boundary has worked out

    def withholds(self, table: pd.DataFrame) -> np.ndarray:
        """Mark the rows of a table whose family of effects is not shown. Only a shared screen has such."""
        return np.zeros(len(table), bool)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return pd.concat([self.fits.tables[method] for method in self.fits.methods], ignore_index=True)

    @cached_property
    def statuses(self) -> pd.DataFrame:
        return feature_statuses(self.fits)

    @cached_property
    def effects(self) -> pd.DataFrame:
        return focus_effects(self.fits)

    @cached_property
    def hits(self) -> pd.DataFrame:
        found = self.effects[self.effects["hit"]].drop(columns="hit")
        return found.sort_values("p_value", kind="stable", ignore_index=True)

    @cached_property
    def all_hits(self) -> pd.DataFrame:
        """The lead method's hits, and then those that only other methods find."""
        found = self.effects[self.effects["found_by"] != ""]
        return found.sort_values(["hit", "p_value"], ascending=[False, True], kind="stable", ignore_index=True)

    @cached_property
    def hit_counts(self) -> pd.DataFrame:
        return count_hits(self.effects, self.fits.compared, self.fits.fdr)

    @cached_property
    def one_group(self) -> pd.DataFrame:
        """The tests of presence for features that one of the two levels lacks, each with its `term`."""
        focus = self.panel.focus
        alone = self.detection.presence.query("only_in != ''")
        return alone.assign(term=[Factor(focus.name, level).label for level in alone["level"]] if focus else "")

    @cached_property
    def relations(self) -> pd.DataFrame:
        return relation_table(self.fits)

    @cached_property
    def samples(self) -> pd.DataFrame:
        return sample_checks(
            self.detection, model_design(self.features.panel) if self.panel.series else self.fits.design
        )

    @cached_property
    def borrowing(self) -> pd.DataFrame:
        return borrowing_table(self.fits)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return differences_table(self.fits.lending)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        found = screen_notes(self.fits, self.statuses, self.effects)
        borrowed = [*selection_notes(self.fits, self.differences), *unused_auxiliary_notes(self.fits)]
        return distinct([*self.fits.data_notes, *found, *borrowed, *sample_notes(self.samples)])
