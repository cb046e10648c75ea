"""Delta in an `association`. A shifted assay is a regressor there, so each delta is a refit, on fixed draws."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import Shift, default_shifts, groups_in, options_of, planned_shifts, steps
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask
from fimlreport.methods.association.estimates import with_ratios
from fimlreport.methods.association.fit import AssociationFit, complete_fit, formula_columns
from fimlreport.methods.imputation.association import by_imputation
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.model import slot_keys
from fimlreport.methods.sensitivity.curves import nearest_root, shift_sizes
from fimlreport.results.estimates import interval
from fimlreport.results.sensitivity import round_step, tidy, tipping_table

SEARCHED_SDS = 4
REFITTED_ROWS = 40_000  # with no shift named, a delta is fitted to about so many rows in all
FEWEST_IMPUTATIONS = 5
MOST_ASSAYS = 3  # with no shift named, the clearest so many are shifted


@dataclass(frozen=True)
class ShiftedAssociation:
    """The association under one shift."""

    imputations: Imputations
    primary: pd.DataFrame  # the association on all of them, with no shift
    complete: AssociationFit
    shift: Shift
    steps: Array  # (n, q)
    terms: tuple[str, ...]  # those that hold a shifted assay
    residual_sd: float
    delta_per_sd: float
    values_shifted: int
    assay: str  # the one that is shifted, where several take turns
    _tables: dict[float, pd.DataFrame] = field(default_factory=dict)

    @property
    def panel(self) -> Panel:
        return self.imputations.model.panel

    def _shifted(self, batch: Batch, delta: float) -> Batch:
        panel = self.panel
        assert panel.clinical is not None
        response = panel.clinical.variables[panel.clinical.response[-1]]
        drawn = batch.predictors
        drawn |= {each.name: batch.values(each) for each in self.shift.variables if each is response}
        factor = self.shift.factor(drawn)
        factor = np.tile(factor, len(panel.outcomes)) if factor.shape[2] > 1 else factor
        return replace(batch, y=batch.y + delta * factor * self.steps)

    @cached_property
    def m(self) -> int:
        """The imputations that are refitted: all, unless nobody asked for this shift and that would take long."""
        if options_of(self.panel).names_shift:
            return self.imputations.m
        return min(self.imputations.m, max(FEWEST_IMPUTATIONS, REFITTED_ROWS // len(self.panel.y)))

    @cached_property
    def _some_batches(self) -> list[Batch]:
        """The first `m` completed data sets, where those are so few that they may be kept."""
        batches: list[Batch] = []
        for batch in self.imputations.batches():
            batches.append(batch.take(slice(self.m - sum(len(each.y) for each in batches))))
            if sum(len(each.y) for each in batches) == self.m:
                break
        return batches

    def _batches(self, delta: float) -> Iterator[Batch]:
        batches = self.imputations.batches() if self.m == self.imputations.m else self._some_batches
        return (self._shifted(batch, delta) for batch in batches)

    def _refit(self, delta: float) -> pd.DataFrame:
        if delta not in self._tables:
            fitted = by_imputation(self.panel, self._batches(delta), self.complete)
            assert fitted is not None
            self._tables[delta] = fitted.result.estimates
        return self._tables[delta]

    def _anchored(self, delta: float) -> pd.DataFrame:
        """Return the primary rows, changed as those of the refitted imputations are."""
        rows = self.primary
        start = self._refit(0.0)
        moved = self._refit(delta)
        estimate = (rows["estimate"] + moved["estimate"] - start["estimate"]).to_numpy()
        se = (rows["se"] * moved["se"] / start["se"]).to_numpy()
        low, high, p = interval(estimate, se, rows["df"].to_numpy(), self.panel.spec.confidence)
        rows = rows.assign(estimate=estimate, se=se, ci_low=low, ci_high=high, p_value=p)
        rows = rows.assign(fraction_missing_information=np.nan, monte_carlo_se=np.nan)
        return with_ratios(rows, self.panel.clinical) if self.panel.clinical else rows

    def at(self, delta: float) -> pd.DataFrame:
        """Return the rows of sensitivity.csv at one delta, for every term."""
        if not delta:
            rows = self.primary
        elif self.m == self.imputations.m:
            rows = self._refit(delta)
        else:
            rows = self._anchored(delta)
        label = f"{self.shift.label} in {self.assay}" if self.assay else self.shift.label
        return rows.assign(method="delta", delta=delta, shifted=label)

    @cached_property
    def grid(self) -> list[float]:
        """Round deltas, to `SEARCHED_SDS` or more each way."""
        unit = round_step(np.array(self.delta_per_sd))
        return list(tidy(unit * np.array([-SEARCHED_SDS, -2, -1, 0, 1, 2, SEARCHED_SDS])).tolist())

    def _root(self, measure: Callable[[pd.DataFrame], float]) -> float:
        """Find the delta nearest zero, within the grid, at which `measure` of the table changes sign."""
        from scipy.optimize import brentq

        def value(delta: float) -> float:
            if np.isnan(found := measure(self.at(delta))):
                raise ArithmeticError
            return found

        def root_between(*span: float) -> float:
            near, far = sorted(span, key=abs)
            with suppress(ArithmeticError):  # the model is not estimable that far out
                if value(near) * value(far) <= 0:
                    return float(brentq(value, near, far, xtol=1e-3 * self.delta_per_sd))
            return np.inf

        return nearest_root(self.grid, root_between)

    @cached_property
    def tipping_points(self) -> pd.DataFrame:
        """The deltas at which each shifted term's interval meets zero and its estimate changes sign."""
        start = self.at(0.0)
        rows = start[start["term"].isin(self.terms) & start["estimate"].notna()]

        def roots(place: int) -> tuple[float, float]:
            def margin(table: pd.DataFrame) -> float:
                return float(np.maximum(table["ci_low"][place], -table["ci_high"][place]))

            sign = self._root(lambda table: float(table["estimate"][place]))
            if margin(start) < 0:
                return self._root(margin), sign
            # The interval may pass over zero between two deltas of the grid, so follow its nearer end.
            end = "ci_low" if start["estimate"][place] > 0 else "ci_high"
            return self._root(lambda table: float(table[end][place])), sign

        found = np.array([roots(place) for place in rows.index]).reshape(-1, 2)
        sizes = {
            "delta_per_sd": self.delta_per_sd,
            "residual_sd": self.residual_sd,
            "values_shifted": self.values_shifted,
        }
        return tipping_table(rows.assign(**sizes), *found.T)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The shifted assays' terms on the grid, and at their tipping points."""
        deltas = sorted({*self.grid, *self.tipping_points["delta"].dropna()})
        rows = pd.concat(map(self.at, deltas), ignore_index=True)
        return rows[rows["term"].isin(self.tipping_points["term"])]

    @property
    def estimates(self) -> pd.DataFrame:
        deltas = dict.fromkeys(options_of(self.panel).delta)
        return pd.concat(map(self.at, deltas), ignore_index=True) if deltas else self.curve


def shifted_associations(imputations: Imputations, primary: pd.DataFrame, sds: Array) -> Iterator[ShiftedAssociation]:
    """Yield the association under each of the study's shifts.

    If it names none, one assay is shifted at a time, and the response plays the part of `focus`.
    `primary` is the association by imputation, and `sds` (q,) are the residual SDs.
    """
    panel = imputations.model.panel
    clinical = panel.clinical
    keys = slot_keys(panel)
    options = options_of(panel)
    assert clinical is not None
    slots = {name: keys.index(each.name) for name, each in clinical.variables.items() if each.name in keys}
    columns = formula_columns(panel, clinical)[1:]
    complete = complete_fit(panel)
    moves = steps(panel)
    response = clinical.variables[clinical.response[-1]]

    def terms_of(names: list[str]) -> tuple[str, ...]:
        """List the terms that hold any of these assays, or all of the terms if the response is one."""
        return tuple(c.label for c in columns if not {*c.term, clinical.response[-1]}.isdisjoint(names))

    def under(shift: Shift, names: list[str], assay: str = "") -> Iterator[ShiftedAssociation]:
        chosen: Mask = np.isin(np.arange(len(keys)), [slots[name] for name in names])
        counts, sizes = (each[0] * chosen for each in shift_sizes([shift], moves))
        reached = (counts > 0) & ~np.isnan(sds)
        if reached.any() or options.delta:
            sd = delta_per_sd = 1.0
            if reached.any():
                sd = float(sds[reached].mean())
                delta_per_sd = float((sds[reached] / sizes[reached]).mean())
            terms = terms_of([name for name in names if reached[slots[name]]])
            yield ShiftedAssociation(
                imputations, primary, complete, shift, moves * chosen, terms, sd, delta_per_sd, int(counts.sum()), assay
            )

    if options.names_shift:
        for shift in planned_shifts(panel):
            yield from under(shift, list(slots))
        return
    incomplete = [name for name, slot in slots.items() if moves[:, slot].any()]
    p_values = primary.set_index("term")["p_value"].fillna(2)
    clearest = sorted(incomplete, key=lambda name: p_values[list(terms_of([name]))].min())[:MOST_ASSAYS]
    if groups := groups_in(response):
        shifts = [Shift().among(response, value) for value in reversed(groups)]
    else:
        shifts = default_shifts(None if clinical.response[-1] in slots else response)
    for name in (name for name in incomplete if name in clearest):
        for shift in shifts:
            yield from under(shift, [name], name if len(clearest) > 1 else "")
