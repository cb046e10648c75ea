"""Participants' characteristics at the start, in groups."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.binning import as_groups
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index


@dataclass(frozen=True)
class Characteristic:
    """One column's summary in each of g groups. NaN stands where there is nothing to show."""

    variable: Variable
    known: Index  # (g,) the participants who have it
    levels: tuple[str, ...]  # none for a number
    cells: Array  # (levels, g) counts or, for a number, (2, g): the mean and the SD


def starting_variables(panel: Panel) -> list[Variable]:
    """Return the study's columns besides its outcomes and its clinical response.

    One that changes counts as it was at the first visit.
    """
    clinical = panel.clinical.variables if panel.clinical else {}
    others = {
        panel.spec.cluster,
        panel.spec.block,
        *panel.outcomes,
        *(panel.clinical.response if panel.clinical else ()),
    }
    found = []
    for each in (clinical | panel.auxiliary | panel.subgroups | panel.variables).values():
        if each.scope == "row" and panel.ordered and panel.visits:
            each = each.at(panel.visits[0], each.values[:, 0])
        is_own = each.column not in others and not each.is_derived
        if each.scope == "participant" and is_own and each.visit in ("", *panel.visits[:1]):
            found.append(each)
    unique = {each.name: each for each in found if len(each.values) == len(panel.y) and len(each.distinct)}
    return sorted(unique.values(), key=lambda each: each.column not in panel.predictors)


def categories(variable: Variable) -> tuple[Array, tuple[str, ...]]:
    """Return a variable's values (n,) and its levels. A number with two values counts as a category."""
    if variable.levels is None and len(variable.distinct) > 2:
        return variable.values[:, 0], ()
    values, levels = as_groups(variable)
    return values[:, 0], levels


def characteristic(variable: Variable, groups: Index, count: int) -> Characteristic:
    """Summarise a variable in each of `count` groups, given each participant's group (n,)."""
    values, levels = categories(variable)
    own = [values[(groups == group) & ~np.isnan(values)] for group in range(count)]
    if levels:
        cells = [np.bincount(each.astype(np.intp), minlength=len(levels)) for each in own]
    else:
        cells = [np.array([each.mean(), each.std(ddof=1)] if len(each) > 1 else [np.nan] * 2) for each in own]
    return Characteristic(variable, np.array(list(map(len, own))), levels, np.array(cells, float).T)
