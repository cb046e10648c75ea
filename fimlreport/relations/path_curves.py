"""A path's coefficients, had one of its outcomes' missing values been higher or lower than the model predicts.

A shifted mediator is a regressor, so there is no closed form. The path is refitted to fixed imputations at each delta.
The lead method's coefficients then move as the imputations' do, and its standard errors grow in the same proportion,
so that every curve meets the reported row at delta = 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fimlreport.data.delta_adjustment import Shift, at_slot, options_of, planned_shifts, steps
from fimlreport.data.panel import Panel
from fimlreport.data.paths import OutcomePath
from fimlreport.engine.arrays import Array, concatenated
from fimlreport.engine.relations.paths import PathCoefficients
from fimlreport.methods.sensitivity.curves import nearest_root, shift_sizes
from fimlreport.relations.estimators import Counted
from fimlreport.relations.occasions import Occasion
from fimlreport.relations.samples import PathData, Samples, pooled_path
from fimlreport.relations.tables import PathRows, path_table
from fimlreport.results.sensitivity import FURTHEST_SDS, round_step, tidy, tipping_table

MOST_IMPUTATIONS = 30  # they only say how the lead method's estimates move, which a few show well
SEARCHED_SDS = (0.5, 1, 1.5, 2, 3, 4, 6, FURTHEST_SDS)  # each way, between which a tipping point is sought


@dataclass(frozen=True)
class PathCurve:
    """One path at one visit, under one shift of one of its outcomes."""

    panel: Panel
    path: OutcomePath
    time: str
    moved: str  # the outcome whose missing values are shifted
    shift: Shift
    anchor: PathCoefficients
    data: list[tuple[PathData, Array]]  # the imputations, with how many deltas each value gets
    n: int
    together: int
    values_shifted: int
    residual_sd: float
    delta_per_sd: float  # the delta that moves the shifted values by one residual SD, on average

    @property
    def shifted(self) -> str:
        """The shift's name in sensitivity.csv, such as 'rna in arm[drug]'."""
        return f"{self.moved} in {self.shift.label}"

    def _imputed(self, delta: float) -> PathCoefficients:
        each = concatenated([data.sample.fit(data.y + delta * moves) for data, moves in self.data])
        return pooled_path(each, self.panel)

    @cached_property
    def _unshifted(self) -> PathCoefficients:
        return self._imputed(0)

    def _coefficients(self, delta: float) -> PathCoefficients:
        before = self._unshifted
        after = self._imputed(delta)
        anchor = self.anchor
        moved = replace(anchor, values=anchor.values + after.values - before.values)
        # The indirect effect stays the product of its factors, and the direct one takes the rest of the total's move.
        moved = replace(moved, indirect=anchor.indirect + moved.sums_of_products - anchor.sums_of_products)
        direct = slice(anchor.mediators, anchor.mediators + len(self.path.effects))
        moved.values[:, direct] += after.indirect - before.indirect - (moved.indirect - anchor.indirect)
        return moved.scaled(np.nan_to_num(after.variances / before.variances, nan=1))

    @cached_property
    def _visited(self) -> dict[float, PathRows]:
        return {}

    def _rows(self, delta: float) -> PathRows:
        if delta not in self._visited:
            self._visited[delta] = PathRows.of(self._coefficients(delta))
        return self._visited[delta]

    def at(self, deltas: ArrayLike) -> pd.DataFrame:
        """Return rows of sensitivity.csv, at one delta or at several."""
        grid = np.atleast_1d(np.asarray(deltas, float))
        rows = PathRows.of(concatenated([self._coefficients(delta) for delta in grid.tolist()]))
        labels = self.path.labels(self.time)
        table = path_table(self.panel, "delta", labels, rows, self.n, self.together, delta=grid.repeat(len(labels)))
        return table.assign(shifted=self.shifted).dropna(subset="estimate")

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The rows at the study's own deltas, or else at round steps to two residual SDs each way."""
        own = list(dict.fromkeys(options_of(self.panel).delta))
        return self.at(own or tidy(round_step(np.array(self.delta_per_sd / 2)) * np.arange(-4, 5)))

    @cached_property
    def tipping_points(self) -> pd.DataFrame:
        """For each row, the deltas nearest zero at which its interval ends at zero, and at which it changes sign."""
        rows = self.at(0)
        start = self._rows(0.0)
        critical = start.critical(self.panel.spec.confidence)[0]

        def margin(place: int) -> Callable[[float], float]:
            side = np.sign(start.statistic[0, place])
            if abs(start.statistic[0, place]) > critical[place]:
                return lambda delta: side * self._rows(delta).statistic[0, place] - critical[place]
            return lambda delta: abs(self._rows(delta).statistic[0, place]) - critical[place]

        def estimate(place: int) -> Callable[[float], float]:
            return lambda delta: self._rows(delta).estimate[0, place]

        delta, sign_delta = (np.array([self._root(of(place)) for place in rows.index]) for of in (margin, estimate))
        rows = rows.assign(
            delta_per_sd=self.delta_per_sd, residual_sd=self.residual_sd, values_shifted=self.values_shifted
        )
        return tipping_table(rows, delta, sign_delta)

    def _root(self, function: Callable[[float], float]) -> float:
        from scipy.optimize import brentq  # it is slow to import, and few studies have paths

        def between(low: float, high: float) -> float:
            if not function(low) * function(high) <= 0:
                return np.inf
            return float(brentq(function, low, high, xtol=1e-6 * self.delta_per_sd))

        return nearest_root((side * sds * self.delta_per_sd for side in (-1, 1) for sds in SEARCHED_SDS), between)


def path_curves(
    samples: Samples, occasion: Occasion, path: OutcomePath, anchor: PathCoefficients, counted: Counted, sds: Array
) -> Iterator[PathCurve]:
    """Yield a curve for each of the path's outcomes under each of the study's shifts that reaches it.

    The outcomes take turns, since one delta means nothing across their different units. `sds` (q,) are residual.
    """
    panel = samples.panel
    imputed = _first_imputations(samples.of_path(occasion, path.columns, path.effect_labels))
    if not imputed or np.isnan(anchor.values[0, : anchor.mediators]).any():
        return
    cells = steps(panel.as_recorded)
    shifts = planned_shifts(panel)
    counts, sizes = shift_sizes(shifts, cells)
    together = counted.with_path(occasion, path)
    slots = occasion.slots(panel)[path.columns, 0]
    for (place, slot), (turn, shift) in product(enumerate(slots), enumerate(shifts)):
        if not counts[turn, slot]:
            continue
        unit = np.eye(len(slots))[place]
        data = [
            (each, at_slot(shift.factor(each.predictors), cells, slot)[:, each.rows, None] * unit) for each in imputed
        ]
        yield PathCurve(
            panel=panel,
            path=path,
            time=occasion.time.label,
            moved=panel.slots[slot][0],
            shift=shift,
            anchor=anchor,
            data=data,
            n=counted.n or together,
            together=together,
            values_shifted=int(counts[turn, slot]),
            residual_sd=float(sds[slot]),
            delta_per_sd=float(sds[slot] / sizes[turn, slot]),
        )


def _first_imputations(batches: Iterator[PathData]) -> list[PathData]:
    found: list[PathData] = []
    wanted = MOST_IMPUTATIONS
    for batch in batches:
        found.append(replace(batch, y=batch.y[:wanted]))
        wanted -= len(batch.y)
        if wanted <= 0:
            break
    return found
