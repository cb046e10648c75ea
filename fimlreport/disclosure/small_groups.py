"""The panel that descriptions are made from, in which no group is small enough to be recognised."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fimlreport.data.binning import FEWEST, as_groups
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.disclosure.identifiers import participants_by_level
from fimlreport.engine.arrays import Mask
from fimlreport.notes import listed

EVERY_LEVEL = "(all levels)"


def merged(variable: Variable, fewest: int, is_identifier: bool) -> Variable:
    """Return the variable with its groups of under `fewest` participants made one, or itself if it has none.

    While that one is too small, the next smallest joins it, as the total would otherwise give it back by subtraction.
    An identifier's levels are all merged.
    """
    if variable.scope == "visit":
        return variable
    groups, names = as_groups(variable)
    sizes = participants_by_level(groups)
    present = [int(place) for place in np.argsort(sizes, kind="stable") if sizes[place]]
    count = len(present) if is_identifier else np.count_nonzero(sizes[present] < fewest)
    if not count or len(present) < 2:
        return variable
    while count < len(present) and np.isin(groups, present[:count]).any(axis=1).sum() < fewest:
        count += 1
    kept = sorted(present[count:])
    name = listed((names[place] for place in sorted(present[:count])), joiner="or") if kept else EVERY_LEVEL
    if kept and np.count_nonzero(sizes[present] < fewest) > 2:  # so many rare names could be those of people
        name = f"({count} small groups)"
    places = np.full(len(names) + 1, len(kept), float)
    places[kept] = np.arange(len(kept))
    places[-1] = np.nan
    values = places[np.nan_to_num(groups, nan=-1).astype(np.intp)]
    return replace(variable, values=values, levels=(*(names[place] for place in kept), name), transform="")


def described_panel(panel: Panel, identifiers: Collection[str], exposed: Mask, fewest: int) -> Panel:
    """Return the panel with small groups merged, and with the others' mean in place of each `exposed` value (n, q).

    The means of the complete and the incomplete add up to the overall mean, which is withheld where values are exposed.
    The groups of `focus` are described if they are large enough to have estimates.
    """
    variables = {
        name: merged(each, FEWEST if each is panel.focus else fewest, name in identifiers)
        for name, each in panel.variables.items()
    }
    if not exposed.any() and all(each is panel.variables[name] for name, each in variables.items()):
        return panel
    others = panel.seen & ~exposed
    means = np.where(others, panel.y, 0).sum(axis=0) / np.maximum(others.sum(axis=0), 1)
    recorded = None if panel.recorded is None else np.where(exposed, means, panel.recorded)
    if series := panel.series:
        hidden = exposed[series.participant].T & ~np.isnan(series.y)
        series = replace(series, y=np.where(hidden, means[:, None], series.y))
    return replace(panel, variables=variables, y=np.where(exposed, means, panel.y), recorded=recorded, series=series)
