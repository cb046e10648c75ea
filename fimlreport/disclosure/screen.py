"""A screen as its pages show it: without the effects of a level that has one participant, who could be recognised."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.disclosure.single_participants import withheld_rows
from fimlreport.notes import distinct, listed, warning
from fimlreport.screening.hits import FAMILY, families

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening


def shown(screening: "Screening") -> "Screening":
    """A copy that shares the fits. Only what the sections read is blanked."""
    rows = () if screening.spec.include_participants else withheld_rows(screening.panel)
    hidden = [label for label in families(screening) if any(row.covers("", *label) for row in rows)]
    if not hidden:
        return screening

    def among(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(pd.MultiIndex.from_frame(table[FAMILY]).isin(hidden), table.index)

    effects = screening.effects.copy()
    for kind, blank in ((float, np.nan), (bool, False)):
        effects.loc[among(effects), effects.select_dtypes(kind).columns] = blank
    why = "because a level has only one participant, whose values they would reveal"
    where = "The tables have them, and so does a report with 'include_participants: true'."
    terms = listed(dict.fromkeys(term for _, _, term in hidden))
    note = warning("withheld", f"Some effects of {terms} are neither shown nor counted here, {why}. {where}")

    other = copy(screening)
    for name in ("hits", "tally"):  # a cached_property keeps its value in vars()
        vars(other).pop(name, None)
    other.effects = effects
    other.notes = distinct([*(n for n in screening.notes if n.code != "one_sided"), note])
    other.one_group = screening.one_group[~among(screening.one_group)]
    other.statuses = screening.statuses.drop(columns="q_value", errors="ignore")  # the joint test holds those effects
    return other
