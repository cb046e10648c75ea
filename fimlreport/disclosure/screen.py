"""A screen as its pages show it: without the effects of a level that has one participant, who could be recognised."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from fimlreport.disclosure.single_participants import withheld_rows
from fimlreport.notes import Note, listed, warning
from fimlreport.results.estimates import Label
from fimlreport.screening.analysis import Screening
from fimlreport.screening.hits import FAMILY, families


def shareable(screening: Screening) -> Screening:
    """Return the screen itself if it reveals nobody, and otherwise a redacted view of it."""
    rows = frozenset() if screening.spec.include_participants else withheld_rows(screening.panel)
    labels = families(screening.fits)
    hidden = list(compress(labels, replace(screening.panel, withheld=rows).hides("", labels)))
    return RedactedScreening(screening, hidden) if hidden else screening


class RedactedScreening(Screening):
    """It shares the fits of `whole`, and blanks the `hidden` families in the tables that the pages read."""

    def __init__(self, whole: Screening, hidden: list[Label]) -> None:
        super().__init__(whole.fits)
        self._whole = whole
        self._hidden = hidden

    @cached_property
    def effects(self) -> pd.DataFrame:
        effects = self._whole.effects.copy()
        for kind, blank in ((float, np.nan), (bool, False)):
            effects.loc[effects.set_index(FAMILY).index.isin(self._hidden), effects.select_dtypes(kind).columns] = blank
        return effects

    @cached_property
    def one_group(self) -> pd.DataFrame:
        return self._whole.one_group[~self._whole.one_group.set_index(FAMILY).index.isin(self._hidden)]

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self._whole.samples

    @cached_property
    def statuses(self) -> pd.DataFrame:
        return self._whole.statuses.drop(columns="q_value", errors="ignore")  # the joint test holds those effects

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        message = (
            f"Some effects of {listed(dict.fromkeys(term for _, _, term in self._hidden))} are neither shown nor"
            " counted here, because a level has only one participant, whose values they would reveal. The tables have"
            " them, and so does a report with 'include_participants: true'."
        )
        return (*(note for note in self._whole.notes if note.code != "one_sided"), warning("withheld", message))
