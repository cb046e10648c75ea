"""Estimates as functions of delta, and the deltas at which their conclusions change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fimlreport.data.delta_adjustment import Shift, options_of
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.tipping import nearest_crossing
from fimlreport.results.estimates import KEYS, MethodResult, estimates_table, interval

TIPPING_COLUMNS = [
    *("method", *KEYS, "shifted", "delta", "delta_in_sd", "sign_delta", "sign_delta_in_sd"),
    *("excludes_zero", "residual_sd", "values_shifted"),
]
SHOWN_SDS = 2  # a curve is drawn at least so far
FURTHEST_SDS = 10  # and to its tipping point, if that is within so many


@dataclass(frozen=True)
class CurveResult(MethodResult):
    """A method whose `estimates` vary with an assumed delta. They go to sensitivity.csv, with `delta` and `shifted`."""

    tipping_points: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TIPPING_COLUMNS))


def no_curves() -> CurveResult:
    return CurveResult(pd.DataFrame(columns=["method", *KEYS, "delta", "shifted"]))


def round_step(size: Array) -> Array:
    """Return the least of 1, 2, 2.5 and 5 times a power of ten that is no smaller than `size`."""
    power = 10 ** np.floor(np.log10(size))
    steps = np.array([1, 2, 2.5, 5, 10])
    return np.asarray(power * steps[np.searchsorted(steps, size / power).clip(max=4)])


def tidy(values: Array) -> Array:
    """Round multiples of a step as one would type them: 0.3, and not 0.30000000000000004."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.reshape(np.array([float(f"{value:z.12g}") for value in distinct])[places], values.shape)


@dataclass(frozen=True)
class Curves:
    """A curve for each row of `table`, which holds the estimates' columns at delta = 0, and these.

    shifted: the key in `shifts`.
    slope, cross, slope_variance: at delta d the estimate gains slope d, its variance 2 cross d + slope_variance d^2.
    values_shifted, residual_sd: of the row's slot.
    delta_per_sd: the delta that moves the shifted values by one residual SD, on average.
    """

    panel: Panel
    shifts: Mapping[str, Shift]
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator["Curve"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, place: int) -> "Curve":
        return Curve(replace(self, table=self.table.iloc[[place]]))

    def take(self, chosen: ArrayLike) -> Self:
        return replace(self, table=self.table[np.asarray(chosen, bool)].reset_index(drop=True))

    def columns(self, *names: str) -> list[Array]:
        return [self.table[name].to_numpy(float) for name in names]

    def moments(self, deltas: Array) -> tuple[Array, Array]:
        """Return the estimates and their variances (curves, g) at `deltas` (curves or 1, g)."""
        estimate, se, slope, cross, slope_variance = (
            each[:, None] for each in self.columns("estimate", "se", "slope", "cross", "slope_variance")
        )
        return estimate + slope * deltas, se**2 + deltas * (2 * cross + slope_variance * deltas)

    def at(self, deltas: ArrayLike) -> pd.DataFrame:
        """Return rows of sensitivity.csv at one delta, at several, or at each curve's own (curves, g), bar any NaN."""
        grid = np.atleast_2d(np.asarray(deltas, float))
        grid = np.broadcast_to(grid, (len(self), grid.shape[1]))
        wanted = ~np.isnan(grid)
        if not wanted.any():
            return no_curves().estimates
        rows = self.table.iloc[wanted.nonzero()[0]]
        estimate, variance = (each[wanted] for each in self.moments(grid))
        share = rows["se"].to_numpy() ** 2 / variance
        return estimates_table(
            self.panel,
            rows["method"].iloc[0],
            list(zip(*(rows[key].tolist() for key in KEYS), strict=True)),
            estimate=estimate,
            variance=variance,
            df=rows["df"].to_numpy(),
            n=rows["n"].to_numpy(),
            n_observed=rows["n_observed"].to_numpy(),
            fraction_missing_information=np.minimum(rows["fraction_missing_information"].to_numpy() * share, 1),
            delta=grid[wanted],
            shifted=rows["shifted"].to_numpy(),
        )

    @cached_property
    def tipping_points(self) -> pd.DataFrame:
        """A row for each curve, with the deltas at which its conclusion changes, or NaN where none does.

        `delta` is the nearest to zero at which the interval ends at zero. At `sign_delta` the estimate itself is zero.
        """
        estimate, se, slope, cross, slope_variance, df = self.columns(
            "estimate", "se", "slope", "cross", "slope_variance", "df"
        )
        critical = stdtrit(df, (1 + self.panel.spec.confidence) / 2)
        return tipping_table(
            self.table,
            nearest_crossing(estimate, se**2, slope, cross, slope_variance, critical),
            -estimate / np.where(slope == 0, np.nan, slope),
        )

    def default_grid(self, tipping: Array) -> Array:
        """Return deltas (curves, 11): round steps to two residual SDs each way, `tipping`, and one beyond it."""
        steps = tidy(round_step(self.columns("delta_per_sd")[0] / 2)[:, None] * np.arange(-4, 5))
        beyond = np.where(np.abs(tipping) >= steps[:, -1], 1.25 * tipping, np.nan)
        own = np.where((steps == tipping[:, None]).any(axis=1), np.nan, tipping)
        return np.sort(np.column_stack([steps, own, beyond]), axis=1)


def tipping_table(rows: pd.DataFrame, delta: Array, sign_delta: Array) -> pd.DataFrame:
    """Return the table of tipping points. `rows` are at delta = 0, with the columns that say what was shifted."""
    delta_per_sd = rows["delta_per_sd"].to_numpy(float)
    return rows.assign(
        delta=delta,
        delta_in_sd=delta / delta_per_sd,
        sign_delta=sign_delta,
        sign_delta_in_sd=sign_delta / delta_per_sd,
        excludes_zero=(rows["ci_low"] > 0) | (rows["ci_high"] < 0),
    )[TIPPING_COLUMNS]


@dataclass(frozen=True)
class Curve:
    """One estimate under one shift. Nothing here refits a model."""

    alone: Curves

    @property
    def panel(self) -> Panel:
        return self.alone.panel

    @cached_property
    def row(self) -> Any:
        """Its row of `Curves.table`."""
        return next(self.alone.table.itertuples())

    @cached_property
    def tipping(self) -> Any:
        """Its row of `Curves.tipping_points`."""
        return next(self.alone.tipping_points.itertuples())

    @property
    def key(self) -> tuple[str, str, str, str]:
        """The curve's outcome, time, term and shift, as sensitivity.csv spells them."""
        return self.row.outcome, self.row.time, self.row.term, self.row.shifted

    @property
    def shift(self) -> Shift:
        return self.alone.shifts[self.row.shifted]

    def at(self, deltas: ArrayLike) -> pd.DataFrame:
        """Return rows of sensitivity.csv, at one delta or at several."""
        return self.alone.at(deltas)

    @cached_property
    def stops(self) -> Array:
        """Round deltas that span the curve, with zero, the tipping point and the study's own among them."""
        options = options_of(self.panel)
        delta_per_sd = self.row.delta_per_sd
        tipping = self.tipping.delta
        marked = [0.0, *options.delta, *([] if options.at is None else [options.at])]
        near = [tipping] if abs(tipping) <= FURTHEST_SDS * delta_per_sd else []
        reach = max([SHOWN_SDS * delta_per_sd, *(1.2 * abs(each) for each in near), *map(abs, marked)])
        step = round_step(np.array(reach / 50))
        count = int(np.ceil(reach / step))
        own = marked if len(marked) <= 50 else marked[-1:]
        return np.unique([*tidy(step * np.arange(-count, count + 1)), *own, *near])

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.stops[0]), float(self.stops[-1])


@dataclass(frozen=True)
class TwoGroupMap:
    """One estimate, with a delta for each of two groups."""

    first: Curve
    second: Curve
    slope_covariance: float  # the variance gains twice this, times the product of the deltas

    def moments(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Return the estimates and their standard errors (second, first) on a grid of the two groups' deltas."""
        across, variance_across = self.first.alone.moments(first[None])
        down, variance_down = self.second.alone.moments(second[None])
        variance = variance_across + variance_down.T - self.first.row.se**2
        variance += 2 * self.slope_covariance * np.outer(second, first)
        return across + down.T - self.first.row.estimate, np.sqrt(np.where(variance > 0, variance, np.nan))

    def axis(self, points: int = 41) -> Array:
        reach = max(self.first.ends[1], self.second.ends[1])
        return tidy(reach * np.linspace(-1, 1, points).round(12))

    def grid(self, points: int = 41) -> pd.DataFrame:
        """Return a row for each pair of deltas. The first two columns are named for the groups."""
        axis = self.axis(points)
        estimate, se = (each.ravel() for each in self.moments(axis, axis))
        low, high, p_value = interval(estimate, se, self.first.row.df, self.first.panel.spec.confidence)
        deltas = {self.first.row.shifted: np.tile(axis, points), self.second.row.shifted: np.repeat(axis, points)}
        return pd.DataFrame(
            deltas | {"estimate": estimate, "se": se, "ci_low": low, "ci_high": high, "p_value": p_value}
        )
