"""The two tables of baseline characteristics, without any cell that describes a few participants.

The tables share their totals, so a hidden cell must not follow from the others in either of them.
"""

from dataclasses import dataclass, replace

import numpy as np

from fimlreport.data.binning import FEW_VALUES, FEWEST, SMALLEST_CELL, as_groups
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.diagnostics.baseline import Characteristic, categories, characteristic, starting_variables
from fimlreport.disclosure.boundary import StudyOrScreen, identifiers
from fimlreport.disclosure.small_groups import merged
from fimlreport.engine.arrays import Array, Index, Mask

MOST_GROUPS = 6
MOST_LEVELS = 12


@dataclass(frozen=True)
class BaselineTable:
    groups: tuple[str, ...]
    sizes: Index  # (groups,)
    rows: tuple[Characteristic, ...]


def focus_groups(described: Panel, most: int) -> tuple[Index, tuple[str, ...]]:
    """Return each participant's group of `focus` (n,), and the groups' names. If those are many, all are one."""
    focus = described.focus
    everyone = np.zeros(len(described.y), np.intp), ("All",)
    if focus is None or focus.scope != "participant" or not 1 < len(focus.distinct) <= min(most, FEW_VALUES):
        return everyone
    values, levels = as_groups(focus)
    present, groups = np.unique(np.nan_to_num(values[:, 0], nan=len(levels)).astype(np.intp), return_inverse=True)
    names = tuple(f"{focus.name}: {(*levels, 'not recorded')[place]}" for place in present)
    return (groups, names) if len(names) > 1 else everyone


def baseline_tables(analysis: StudyOrScreen) -> tuple[BaselineTable, BaselineTable | None]:
    """Return the table by group of `focus`, and that of complete against incomplete if the study has both."""
    panel = analysis.described
    ids = identifiers(analysis)
    variables = starting_variables(panel)
    if ids is not None:
        public = (each for each in variables if ids.levels.keys().isdisjoint((each.name, each.column)))
        variables = [merged(each, SMALLEST_CELL, is_identifier=False) for each in public]
    variables = [each for each in variables if len(each.distinct) > 1 and len(each.levels or ()) <= MOST_LEVELS]
    groups, names = focus_groups(panel, MOST_GROUPS)
    sides = (~panel.complete).astype(np.intp)

    def row(variable: Variable, by: Index, count: int) -> Characteristic:
        found = characteristic(variable, by, count)
        if ids is None:
            return found
        hidden = _small_cells(found)
        if by is sides and _nearly_the_groups(variable, groups, sides):
            hidden[:] = True
        return replace(found, cells=np.where(hidden, np.nan, found.cells))

    grouped_by = panel.focus.name if panel.focus and len(names) > 1 else None
    rows = tuple(row(each, groups, len(names)) for each in variables if each.name != grouped_by)
    by_group = BaselineTable(names, np.bincount(groups), rows)
    if sides.all() or not sides.any():
        return by_group, None
    rows = tuple(row(each, sides, 2) for each in variables)
    return by_group, BaselineTable(("Complete", "Incomplete"), np.bincount(sides), rows)


def _small_cells(found: Characteristic) -> Mask:
    """Mark the cells to hide: counts of one or two, means of a few, and enough others that no total gives them back."""
    fewest = FEWEST if found.levels else SMALLEST_CELL
    counts = found.cells if found.levels else found.known[None].astype(float)
    hidden = (counts > 0) & (counts < fewest)
    before = 0
    while hidden.sum() > before:
        before = hidden.sum()
        for line, marks in (*zip(counts, hidden, strict=True), *zip(counts.T, hidden.T, strict=True)):
            _hide_another(line, marks, fewest)
    return np.broadcast_to(hidden, found.cells.shape).copy()


def _hide_another(counts: Array, hidden: Mask, fewest: int) -> None:
    """Hide the smallest further cell of a row or column whose hidden cells could be told from its total."""
    shown = np.flatnonzero(~hidden & (counts > 0))
    if hidden.any() and len(shown) and (hidden.sum() == 1 or counts[hidden].sum() < fewest):
        hidden[shown[counts[shown].argmin()]] = True


def _nearly_the_groups(variable: Variable, groups: Index, sides: Index) -> bool:
    """Say whether the complete cases are some of the groups but for one or two, whom subtraction would then reveal."""
    known = ~np.isnan(categories(variable)[0])
    counts = np.zeros((groups.max() + 1, 2), int)
    np.add.at(counts, (groups[known], sides[known]), 1)
    return bool(0 < counts.min(axis=1).sum() < FEWEST)
