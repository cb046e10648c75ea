"""Auxiliaries that let a missing value be predicted by a curve, or by slopes that differ between categories.

The joint model predicts by straight lines. If the truth bends, and who lacks a value depends on that same number, the
line is carried from those who have the value to others where it does not hold. A spline of the number mends that. As an
auxiliary, it leaves the meaning of every effect as it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.special import chdtrc, ndtri

from fimlreport.data.binning import indicators
from fimlreport.data.design import model_design
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import Variable, at_visit, mean_filled
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.engine.regression.splines import natural_spline
from fimlreport.notes import info, listed

BY_CHANCE = 0.01  # the most studies in which a term is added where every relation is straight
MOSTLY_KNOWN = 0.75  # the least share of participants who must have a number, for it to give terms
FEWEST_VALUES = 40  # that an outcome must have beyond its coefficients, and on each side of a category
MOST_NUMBERS = 3  # that are tried for each outcome: those that say most about who lacks it
MOST_LEVELS = 5  # of a category whose levels may have their own slopes
MOST_COLUMNS = 8  # that are added
VALUES_PER_COLUMN = 20  # of the outcome with fewest, since each added column costs every outcome a slope
KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles; beyond the outer two the spline is straight, so that it cannot run away


def with_curvature(panel: Panel) -> Panel:
    """Add to the auxiliaries the terms that predict an outcome, where their number tells who lacks that outcome."""
    if not _applies(panel):
        return panel
    search = _Search(panel)
    tests = [test for slot in search.incomplete_slots for test in search.tests(slot)]
    passed = sorted((test for test in tests if test.p_value < BY_CHANCE / len(tests)), key=lambda test: test.p_value)
    terms = {test.term.name: test.term for test in passed}
    counts = panel.seen.sum(axis=0)
    most = min(MOST_COLUMNS, counts[counts > 0].min() // VALUES_PER_COLUMN)
    sizes = accumulate(term.columns.shape[1] for term in terms.values())
    kept = sorted(name for name, size in zip(terms, sizes, strict=True) if size <= most)
    if not kept:
        return panel
    added = {each.name: each for name in kept for each in terms[name].variables}
    slots = sorted({test.slot for test in passed if test.term.name in kept})
    message = (
        f"Straight lines predict {listed(panel.slot_names[slot] for slot in slots)} poorly from the values that go with"
        f" being missing. So the model also has {listed(kept)}. That leaves the meaning of the effects as it was."
    )
    return replace(panel, auxiliary=panel.auxiliary | added, notes=(*panel.notes, info("curvature", message)))


def _applies(panel: Panel) -> bool:
    """Say whether the study leaves its model to the default, and has a joint model that takes auxiliaries."""
    spec = panel.spec
    is_chosen = not spec.groups_may_differ or (spec.methods and "fiml_auxiliary" not in spec.methods)
    # A reference arm's means would be copied for the terms of later visits too, which are no measurements.
    has_reference = spec.sensitivity and spec.sensitivity.reference
    is_other_model = spec.trend or spec.block or panel.many_outcomes or panel.crossover or panel.beyond_limits
    return not (is_chosen or has_reference or is_other_model) and bool(panel.unmeasured.any())


@dataclass(frozen=True)
class _Term:
    """Columns that are made from one number, and that are tested and added together."""

    name: str
    number: Variable
    columns: Array  # (n, k) NaN where the number is

    @property
    def variables(self) -> list[Variable]:
        count = self.columns.shape[1]
        names = [f"{self.name} ({place + 1} of {count})" for place in range(count)] if count > 1 else [self.name]
        return [
            Variable(name, column[:, None], source=self.number.column, visit=self.number.visit, is_derived=True)
            for name, column in zip(names, self.columns.T, strict=True)
        ]

    @property
    def beyond_line(self) -> Array:
        """What a line on the number leaves of the columns. It is zero where they are missing."""
        number = np.nan_to_num(self.number.values - np.nanmean(self.number.values))
        rest = np.nan_to_num(self.columns - np.nanmean(self.columns, axis=0))
        return np.asarray(rest - number @ (number.T @ rest) / (number**2).sum())


@dataclass(frozen=True)
class _Test:
    """Whether a term predicts a slot, beyond the model's straight lines."""

    slot: int
    term: _Term
    p_value: float


@dataclass(frozen=True)
class _Search:
    """The numbers that a missing value is predicted from, and the terms that each could give."""

    panel: Panel

    @property
    def incomplete_slots(self) -> list[int]:
        """The slots that someone lacks, other than binary ones, which imputation gives a logistic curve."""
        panel = self.panel
        wanting = np.flatnonzero(panel.unmeasured.any(axis=0) & (panel.seen.sum(axis=0) > FEWEST_VALUES))
        return [int(slot) for slot in wanting if panel.scale_of(panel.slots[slot][0]) != "binary"]

    @cached_property
    def _predictors(self) -> list[Variable]:
        """The participants' own predictors, other than the focus, whose groups already have their own lines."""
        panel = self.panel
        own = (panel.variables[name] for name in panel.predictors)
        return [each for each in own if each.scope == "participant" and each is not panel.focus and not each.curve]

    @cached_property
    def _numbers(self) -> list[Variable]:
        """The outcomes, auxiliaries and predictors that are numbers, and that nearly everyone has."""
        panel = self.panel
        slots = [
            Variable(at_visit(outcome, visit), values[:, None], source=outcome, visit=visit)
            for (outcome, visit), values in zip(panel.slots, _as_measured(panel).T, strict=True)
        ]
        # An association's equation would hold an imputed assay and a term that was imputed apart from it.
        least = 1 if panel.clinical else MOSTLY_KNOWN
        numbers = (each for each in (*slots, *panel.auxiliary.values(), *self._predictors) if each.levels is None)
        return sorted((each for each in numbers if (~np.isnan(each.values)).mean() >= least), key=lambda x: x.name)

    @cached_property
    def _values(self) -> Array:
        return np.hstack([np.empty((len(self.panel.y), 0)), *(each.values for each in self._numbers)])

    @cached_property
    def _known(self) -> Mask:
        return ~np.isnan(self._values)

    @cached_property
    def _centred(self) -> Array:
        """The numbers (n, k) about their means, and zero where missing."""
        filled = mean_filled(self._values)
        return np.asarray(filled - filled.mean(axis=0))

    @cached_property
    def _features(self) -> Array:
        return model_design(self.panel).x

    def _telling(self, slot: int) -> list[int]:
        """Return the places of the numbers whose size, or distance from the middle, goes most with lacking a slot."""
        due = self.panel.due[:, slot]
        absent = self.panel.unmeasured[due, slot]
        values = self._centred[due]
        known = self._known[due]
        distances = np.abs(values)
        distances -= known * distances.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        z = np.maximum(*(np.abs(_score_z(each, absent - absent.mean())) for each in (values, distances)))
        strongest = np.argsort(-z, kind="stable")[:MOST_NUMBERS]
        return [int(place) for place in strongest if z[place] > -ndtri(BY_CHANCE / 2)]

    def _terms(self, number: Variable, seen: Mask) -> Iterator[_Term]:
        """Yield a number's spline, and its product with each level of a category that many of the `seen` (n,) have."""
        values = number.values[:, 0]
        knots = np.nanquantile(values, KNOTS)
        if np.diff(knots).all():
            yield _Term(f"a curve of {number.name}", number, natural_spline(values, knots)[:, 1:])
        for each in self._predictors:
            if each.name == number.name or each.name in self.panel.lacking:
                continue
            for label, level in _levels(each).items():
                if FEWEST_VALUES <= level[seen].sum() <= seen.sum() - FEWEST_VALUES:
                    product = level * (values - np.nanmean(values))
                    yield _Term(f"a slope on {number.name} for {label}", number, product[:, None])

    def tests(self, slot: int) -> Iterator[_Test]:
        """Test the terms of the numbers that tell who lacks a slot.

        Each is tested in those who have it and every number that tells more. A filled-in value would make a false bend.
        """
        panel = self.panel
        others = np.array([each.name != at_visit(*panel.slots[slot]) for each in self._numbers], bool)
        telling = [place for place in self._telling(slot) if others[place]]
        rows = panel.seen[:, slot]
        for place in telling:
            rows = rows & self._known[:, place]
            terms = list(self._terms(self._numbers[place], rows))
            given = others & self._known[rows].all(axis=0)
            x = self._lines(rows, given, [each for each in telling if given[each]])
            if not terms or len(x) < x.shape[1] + FEWEST_VALUES:
                continue
            fit = LeastSquares(x @ standardiser(x))
            residuals = _left_by(fit, panel.y[rows, slot, None])
            for term in terms:
                yield _Test(slot, term, _score_test(_left_by(fit, term.beyond_line[rows]) * residuals))

    def _lines(self, rows: Mask, given: Mask, telling: list[int]) -> Array:
        """Return the `rows` of a design with the `given` numbers, in which `telling` ones' slopes follow the focus."""
        numbers = self._centred[rows]
        by_focus = [column[rows, None] * numbers[:, telling] for column in _focus_columns(self.panel)]
        return np.hstack([self._features[rows], numbers[:, given], *by_focus])


def _as_measured(panel: Panel) -> Array:
    """Return the slots' values (n, q), with any baseline that they are changes from added back."""
    if not panel.spec.baseline:
        return panel.y
    baselines = np.hstack([panel.variables[name].values for name in baseline_names(panel.outcomes)])
    return np.asarray(panel.y + np.repeat(mean_filled(baselines), len(panel.times), axis=1))


def _levels(variable: Variable) -> dict[str, Array]:
    """Return indicators (n,) of a category's levels but the first, by label. A number with two values counts as one."""
    count = len(variable.distinct)
    if variable.levels is None:
        return {variable.name: variable.values[:, 0] == variable.distinct[-1]} if count == 2 else {}
    return indicators(variable, variable.values[:, 0], False) if count <= MOST_LEVELS else {}


def _focus_columns(panel: Panel) -> list[Array]:
    """Return the columns (n,) by which the default model lets slopes differ."""
    focus = panel.focus
    if focus is None or focus.scope != "participant":
        return []
    return [mean_filled(column) for column in indicators(focus, focus.values[:, 0], False).values()]


def _left_by(fit: LeastSquares, values: Array) -> Array:
    """Return the residuals of `values` (n, k) over their SD, with zeros for a column that the fit determines."""
    residuals = values - fit.x @ fit.solve(values)
    spread = residuals.std(axis=0)
    return np.asarray(residuals / np.where(spread > 1e-6 * values.std(axis=0), spread, np.inf))


def _score_test(scores: Array) -> float:
    """Return the p-value that the participants' `scores` (n, k) have a mean of zero, however their spreads differ."""
    fit = LeastSquares(scores, floor=1e-6)
    statistic = (scores @ fit.solve(np.ones((len(scores), 1)))).sum()
    return float(chdtrc(max(fit.kept.sum(), 1), max(statistic, 0)))


def _score_z(columns: Array, residuals: Array) -> Array:
    """Return each column's (n, k) product with the `residuals` (n,), over its robust standard error."""
    return np.asarray(residuals @ columns / np.sqrt(np.maximum(residuals**2 @ columns**2, np.finfo(float).tiny)))
