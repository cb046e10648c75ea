"""The correlations, paths and subgroups that shared files may show.

Each can rest on far fewer people than the study's estimates do: those who have a pair of outcomes, or one cell of the
`focus` by a subgroup.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.binning import FEWEST, SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.data.paths import OutcomePath
from fimlreport.disclosure.study import shown
from fimlreport.relations.occasions import Occasion, at_visits, levels_of
from fimlreport.relations.path_curves import PathCurve
from fimlreport.relations.study import Relations
from fimlreport.relations.subgroups import SubgroupAnalysis
from fimlreport.results.estimates import KEYS


@dataclass(frozen=True)
class ShownRelations:
    """A study's relations. A row that rests on too few participants keeps its place, without numbers or counts."""

    relations: Relations
    panel: Panel  # which says what the estimates withhold

    @classmethod
    def of(cls, analysis: Analysis) -> "ShownRelations":
        return cls(analysis.relations, shown(analysis).panel)

    def correlations(self, method: str) -> pd.DataFrame:
        rows = self.relations.correlations(method)
        return self._blanked(rows, _is_small(rows))

    def by_group(self, method: str) -> pd.DataFrame:
        """Return the correlations within groups, as they may be shown.

        A difference is withheld if any of its pair's groups is, since the others would give that one back.
        """
        rows = self.relations.by_group(method)
        if not len(rows):
            return rows
        terms = [self.relations.terms[label] for label in rows["term"]]
        pairs = [rows["outcome"], rows["time"], pd.Series([term.name for term in terms], rows.index)]
        is_difference = np.array([term.within is None for term in terms])
        small = _is_small(rows)
        return self._blanked(rows, small | (small.groupby(pairs).transform("any") & is_difference))

    def path_estimates(self, method: str) -> pd.DataFrame:
        rows = self.relations.path_estimates(method)
        if not len(rows):
            return rows
        paths = self.relations.paths
        hidden = [
            label for path in paths for visit in at_visits(self.panel) for label in self._hidden(method, path, visit)
        ]
        return self._blanked(rows, pd.Series(pd.MultiIndex.from_frame(rows[KEYS]).isin(hidden), rows.index))

    @property
    def curves(self) -> list[PathCurve]:
        """The curves of the paths that are shown whole."""
        visits = {visit.time.label: visit for visit in at_visits(self.panel)}
        curves = self.relations.curves
        return [each for each in curves if not self._hidden(self.relations.lead, each.path, visits[each.time])]

    def _hidden(self, method: str, path: OutcomePath, visit: Occasion) -> list[tuple[str, str, str]]:
        """List the rows of a path that are withheld: all if few have it, and its effects if any would reveal someone.

        The two parts add up to the effect on the outcome, and with the slope they give that on a mediator.
        """
        if self.panel.spec.include_participants:
            return []
        time = visit.time.label
        having = self.relations.estimator(method).counted.having(visit)[:, path.columns].all(axis=1)
        if 0 < having.sum() < SMALLEST_CELL:
            return path.labels(time)
        totals = [(name, time, term) for name in (*path.mediators, path.outcome) for term in path.effect_labels]
        levels = levels_of(self.relations.panel.focus)
        sizes = np.bincount(levels.index[having & (levels.index >= 0)]) if levels else np.zeros(0)
        if any(self.panel.hides(method, totals)) or ((sizes > 0) & (sizes < FEWEST)).any():
            return path.labels(time)[len(path.mediators) :]
        return []

    def _blanked(self, rows: pd.DataFrame, hidden: "pd.Series[bool]") -> pd.DataFrame:
        if self.panel.spec.include_participants or not hidden.any():
            return rows
        rows = rows.astype({"n": float, "n_observed": float}).assign(withheld=hidden & rows["estimate"].notna())
        rows.loc[hidden, rows.select_dtypes(float).columns] = np.nan
        return rows


def _is_small(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows["n_observed"] > 0) & (rows["n_observed"] < SMALLEST_CELL)


class ShownSubgroups(SubgroupAnalysis):
    """A subgroup analysis whose model has passed the boundary, as the study's own does."""

    def rows_of(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """Withhold a second level wherever one alone is, since the overall effect would give that one back."""
        rows = super().rows_of(estimates)
        rows["n_observed"] = rows["n_observed"].mask(_is_small(rows))
        if "withheld" not in rows:
            return rows
        count = len(self.terms[0].within)
        hidden = rows["withheld"].eq(True).to_numpy().reshape(-1, 2 * count - 1).copy()
        sizes = np.where(rows["estimate"].isna(), np.inf, rows["n_observed"].fillna(0)).reshape(hidden.shape)
        alone = hidden[:, :count].sum(axis=1) == 1
        hidden[alone, sizes[alone, :count].argmin(axis=1)] = True
        hidden[:, count:] |= hidden[:, 1:count] | hidden[:, :1]
        rows["withheld"] = rows["withheld"].eq(True) | (hidden.ravel() & rows["estimate"].notna())
        rows.loc[hidden.ravel(), rows.select_dtypes(float).columns] = np.nan
        return rows


def shown_subgroups(analysis: Analysis) -> dict[str, SubgroupAnalysis]:
    """Return each subgroup analysis as it may be shown."""
    if analysis.panel.spec.include_participants:
        return analysis.subgroups
    if "shown_subgroups" not in analysis.cache:
        analysis.cache["shown_subgroups"] = {name: _shown(each) for name, each in analysis.subgroups.items()}
    found: dict[str, SubgroupAnalysis] = analysis.cache["shown_subgroups"]
    return found


def _shown(subgroups: SubgroupAnalysis) -> ShownSubgroups:
    assert isinstance(subgroups.fits, Analysis)
    own = shown(subgroups.fits)
    return ShownSubgroups(own, subgroups.methods, subgroups.effects, own.attempted_estimates)
