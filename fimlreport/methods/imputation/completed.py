"""Completed data sets, kept as their drawn cells alone and rebuilt a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_names, baseline_slots
from fimlreport.data.variables import Variable, at_visit
from fimlreport.engine.arrays import Array, Mask, concatenated
from fimlreport.errors import InputError
from fimlreport.methods.imputation.model import ImputationModel, baseline_keys, slot_keys
from fimlreport.methods.imputation.sampler import BATCH_NUMBERS, Draws, Sampler

MOST_CELLS = 200_000_000  # imputations times the numbers kept for each


@dataclass(frozen=True)
class Batch:
    """Some completed data sets. A cell that was not due, or that the data give no grounds to fill, is NaN."""

    panel: Panel
    y: Array  # (B, n, q) the outcomes, as they are analysed
    columns: dict[str, Array]  # (B, n) every other column that the imputation model can change

    def take(self, chosen: slice) -> "Batch":
        """Return some of the data sets."""
        return Batch(self.panel, self.y[chosen], {name: values[chosen] for name, values in self.columns.items()})

    @property
    def predictors(self) -> dict[str, Array]:
        """The values (B, n) of each incomplete predictor that is drawn."""
        return {name: self.columns[name] for name in self.panel.lacking if name in self.columns}

    @property
    def study_predictors(self) -> dict[str, Array]:
        """The values (B, n, 1 or visits) of each drawn predictor, as the study's own design holds it."""
        panel = self.panel
        drawn = self.predictors
        by_visit = {}
        size = max(map(len, drawn.values()), default=0)
        for name in panel.by_visit:
            grid = np.repeat(panel.variables[name].values[None], size, axis=0)
            for place, visit in enumerate(panel.visits):
                if at_visit(name, visit) in drawn:
                    grid[..., place] = drawn.pop(at_visit(name, visit))
                    by_visit[name] = grid
        return {name: values[..., None] for name, values in drawn.items()} | by_visit

    @property
    def usable(self) -> Mask:
        """The cells (n, q) that have a value and every drawn predictor, in all of these data sets."""
        unknown = np.zeros((len(self.panel.y), len(self.panel.times)), bool)
        for values in self.study_predictors.values():
            unknown |= np.isnan(values[0])
        return np.asarray(~np.isnan(self.y[0]) & ~np.tile(unknown, len(self.panel.outcomes)))

    def designs(self, design: Design) -> Iterator[Design]:
        """Yield the study's `design` with each data set's predictors."""
        variables = design.panel.variables
        drawn = self.study_predictors
        for place in range(len(self.y)):
            own = {name: replace(variables[name], values=values[place]) for name, values in drawn.items()}
            yield replace(design, panel=replace(design.panel, variables=variables | own)) if own else design

    def values(self, variable: Variable) -> Array:
        """Return a participant-level variable (B or 1, n). An assay at a visit is its value there, never its change."""
        panel = self.panel
        name = baseline_keys(panel).get(variable.name, variable.name)
        if name not in (keys := slot_keys(panel)):
            drawn = self.columns.get(name)
            if drawn is None:
                return variable.values.T
            # The association's event may be the first level of a predictor, and is then coded the other way round.
            is_reversed = name in panel.lacking and panel.variables[name].levels != variable.levels
            return 1 - drawn if is_reversed and len(variable.levels or ()) == 2 else drawn
        slot = keys.index(name)
        if not panel.spec.baseline:
            return self.y[..., slot]
        baseline = baseline_names(panel.outcomes)[slot // len(panel.times)]
        return self.y[..., slot] + self.values(panel.variables[baseline])


@dataclass(frozen=True)
class Imputations:
    """The imputations that a sampler has drawn so far."""

    sampler: Sampler
    parts: tuple[Draws, ...] = ()

    @property
    def model(self) -> ImputationModel:
        return self.sampler.model

    @property
    def m(self) -> int:
        return sum(len(part.cells) for part in self.parts)

    @property
    def most(self) -> int:
        """The most imputations that memory is allowed to hold."""
        slots = self.model.y.shape[1]
        return MOST_CELLS // int(self.model.missing.sum() + slots * (slots + self.sampler.steps + 1))

    def affordable(self, work: float) -> int:
        """Return the most imputations that fit within `work`, in the units of `Sampler.work`, and within memory."""
        return min(int(work / (self.sampler.work * (self.sampler.steps + 1))), self.most)

    def extended(self, m: int) -> "Imputations":
        """Return these imputations, and more to make `m`."""
        if m > self.most:
            raise InputError(f"'imputation: m' is {m:,}, and the limit for a study of this size is {self.most:,}.")
        with threadpool_limits(1), np.errstate(all="ignore"):  # threads would change the order of sums
            more = self.sampler.run(self.m, m)
        if not all(np.isfinite(part.cells).all() for part in more):
            raise ArithmeticError("a chain of the imputation model ran to infinity")
        return Imputations(self.sampler, (*self.parts, *more))

    @cached_property
    def trace(self) -> Array:
        """The mean of each slot's drawn values at each step of each chain, (m, steps + 1, slots)."""
        return np.concatenate([part.trace for part in self.parts])

    def batches(self) -> Iterator[Batch]:
        return map(self.completed, self.parts)

    def large_batches(self) -> Iterator[Batch]:
        """Yield the same data sets in fewer batches, for work that makes no copy of the design for each data set."""
        width = self.model.y.size + len(self.model.y) * len(self.model.drawn)
        step = max(1, BATCH_NUMBERS // (width * self.sampler.batch_size))
        for first in range(0, len(self.parts), step):
            yield self.completed(concatenated(self.parts[first : first + step]))

    def completed(self, draws: Draws) -> Batch:
        """Return the data sets that some `draws` complete."""
        model = self.model
        panel = model.panel
        q = len(panel.slots)
        wide = np.repeat(model.y[None], len(draws.cells), axis=0)
        wide[:, model.missing] = np.where(model.unidentified[model.missing], np.nan, draws.cells)
        columns = {name: wide[..., q + place] for place, name in enumerate(model.design.added)}
        used = 0
        for variable in model.drawn:
            lacking = np.flatnonzero(np.isnan(variable.values))
            # The model may have merged some of an auxiliary's levels.
            as_read = variable if variable is model.response else panel.auxiliary.get(variable.name, variable)
            columns[variable.name] = np.repeat(as_read.values.T, len(wide), axis=0)
            columns[variable.name][:, lacking] = draws.variables[:, used : used + len(lacking)]
            used += len(lacking)
        y = wide[..., :q]
        for name, slots in zip(model.drawn_baselines, baseline_slots(panel, model.drawn_baselines) > 0, strict=True):
            y[..., slots] -= columns[name][..., None]
        y[:, ~panel.due] = np.nan
        for name, not_due in model.not_due.items():
            columns[name][:, not_due] = np.nan
        return Batch(panel, y, columns)
