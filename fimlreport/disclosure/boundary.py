"""The way in to the boundary, for a study or a screen alike."""

from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.disclosure import study
from fimlreport.disclosure.identifiers import Identifiers
from fimlreport.engine.arrays import Mask

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening

StudyOrScreen: TypeAlias = "Analysis | Screening"
Source = TypeVar("Source", bound="Analysis | Screening")
T = TypeVar("T")


def shown(source: Source) -> Source:
    """Return the analysis that shared files are made from. It is `source` itself if that reveals nobody."""
    if source.panel.spec.include_participants:
        return source
    if isinstance(source, Analysis):
        return cast(Source, study.shown(source))
    from fimlreport.disclosure import screen  # an ordinary study does not wait for a screen's modules

    return cast(Source, screen.shown(source))


def identifiers(source: StudyOrScreen) -> Identifiers | None:
    """Return the ids that shared files must not hold, or None if the study asks for them."""
    if source.panel.spec.include_participants:
        return None
    if "identifiers" not in source.cache:
        source.cache["identifiers"] = Identifiers(source.panel)
    return cast(Identifiers, source.cache["identifiers"])


def scrubbed(source: StudyOrScreen, value: T) -> T:
    """Return what was made from `shown(source)` with a stand-in for any id, or the very same value if it has none."""
    found = identifiers(source)
    return value if found is None else found.scrubbed(value)


def describes_small_level(source: StudyOrScreen, table: pd.DataFrame) -> Mask:
    """Mark the rows of a shared table that describe one small level, or are the empty estimates of an identifier."""
    disclosure = getattr(shown(source), "disclosure", None)
    if disclosure is None or ("estimate" in table and "term" not in table):
        return np.zeros(len(table), bool)
    if "estimate" in table:
        terms = [term for term in table["term"].unique() if disclosure.is_nuisance_identifier(term)]
        return np.asarray(table["term"].isin(terms))
    return np.asarray(table.select_dtypes(exclude="number").isin(disclosure.small_levels).any(axis=1), bool)
