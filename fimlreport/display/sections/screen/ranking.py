"""A screen's effects as the report lists them: hits first, each with what it is in words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.disclosure.screen import shown_effects
from fimlreport.display import words
from fimlreport.display.words import Bracketed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.hits import FAMILY, effect_kinds

# The table's filters: the column of `ranked` that each tests, and its name.
FILTERS = {
    "hit": "Hits",
    "fragile": "Fragile hits",
    "gained": "Gained",
    "lost": "Lost",
    "one_group_only": "Seen in one group only",
}
MEASURED = ["estimate", "se", "ci_low", "ci_high"]


def ranked(screening: Screening) -> pd.DataFrame:
    """Return every effect that may be shown, under its row's number in `screening.effects`.

    Hits come first, by p-value. A feature that one group lacks has no fold change, so it has a remark `instead` of an
    estimate, and follows the others. `comparison` is the row's place in `hit_counts`.
    """
    if "ranked" not in screening.cache:
        screening.cache["ranked"] = _ranked(screening)
    found: pd.DataFrame = screening.cache["ranked"]
    return found


def _ranked(screening: Screening) -> pd.DataFrame:
    effects = shown_effects(screening)
    effects = effects.join(effect_kinds(effects, screening.fits.fdr)[["fragile", "gained", "lost"]])
    effects["comparison"] = effects.groupby(FAMILY, sort=False).ngroup()
    keys = ["feature", *FAMILY]
    presence = effects[keys].merge(screening.one_group[[*keys, "only_in", "q_value"]].astype(object), "left", keys)
    only_in = presence["only_in"]
    effects["presence_q_value"] = presence["q_value"].astype(float)
    # Where a feature's other values give the absent group an estimate, it rests on measurements, and is shown.
    unmeasured = effects["one_group_only"] | (only_in.notna() & effects["estimate"].isna())
    effects["instead"] = np.select(
        [effects["withheld"], unmeasured & only_in.notna(), unmeasured & (effects["estimate"] > 0), unmeasured],
        [words.WITHHELD, "only in " + only_in.fillna("").astype(str), "up from none", "down to none"],
        np.where(effects["estimate"].isna(), words.NOT_ESTIMABLE, ""),
    )
    effects["one_group_only"] |= only_in.notna()
    effects.loc[unmeasured, MEASURED] = np.nan
    hit = np.where(effects["fragile"], "fragile hit", "hit").astype(object)
    kinds = [effects["gained"], effects["hit"], effects["lost"]]
    effects["finding"] = np.select(kinds, [hit + ", gained", hit, "lost"], "")
    order = np.lexsort((effects["p_value"], effects["estimate"].isna(), ~effects["hit"]))
    return effects.iloc[order]


def effect_heading(panel: Panel) -> str:
    return f"Effect ({words.level_text(panel)} interval)"


def effect_text(row: Any) -> str:
    return str(row.instead) if row.instead else words.estimate_text(row)


def delta_text(panel: Panel, row: Any) -> str:
    """Format the delta that overturns a hit, as in '+0.52 (in drug)'."""
    if not row.hit:
        return ""
    if math.isnan(row.delta):
        return words.NOTHING
    whose = panel.factor_named(row.shifted).level or row.shifted
    return Bracketed(words.signed(row.delta, abs(row.delta)), f"in {whose}")
