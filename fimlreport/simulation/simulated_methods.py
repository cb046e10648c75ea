"""Which of a study's methods a report can simulate, in what form, and on how many replicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design
from fimlreport.engine.inference.rubin import PILOT
from fimlreport.errors import InputError
from fimlreport.methods.batch_forms import Estimator
from fimlreport.methods.imputation.sampler import Sampler
from fimlreport.methods.registry import METHODS
from fimlreport.models.costs import BUDGET, OVERHEAD, TOO_LONG, FitSize
from fimlreport.models.joint import JointModel
from fimlreport.notes import listed
from fimlreport.simulation.budget import FEWEST, share_budget
from fimlreport.simulation.estimators import BatchImputation, as_fits, estimator, is_batched
from fimlreport.simulation.simulator import StudySimulator
from fimlreport.spec.groups import Imputation, Simulation
from fimlreport.spec.methods import Simulated

USUAL = 300  # replicates, where they are cheap: a coverage of 95% is then good to 1.3 points
IMPUTATIONS = 5  # of each replicate, unless `mi` is asked for by name
PLAIN = ("complete_case", "available_case", "fiml")


def _obstacle(method: str, design: Design) -> str:
    """Return a clause that says why simulated studies of this design cannot run a method, or nothing if they can."""
    panel = design.panel
    if method == "fiml_auxiliary" and not isinstance(design, AugmentedDesign):
        return "it needs a fitted study with usable 'auxiliary' columns and complete predictors"
    if obstacle := METHODS[method].obstacle(panel):
        return f"it needs {obstacle}"
    named = METHODS[method].simulated.columns(panel.spec)
    held = (*panel.predictors, *panel.outcomes, "baseline")
    if others := [name for name in dict.fromkeys(named) if name not in held]:
        return f"it goes by {listed(others)}, which the model does not hold"
    return ""


def check_methods(design: Design, methods: Sequence[str]) -> None:
    """Refuse any method that simulated studies of this design cannot run."""
    for name in methods or [""]:
        if name not in (choices := get_args(Simulated)):
            raise InputError(f"A simulation cannot try '{name}'; it takes {listed(choices, 12, 'or')}.")
        if reason := _obstacle(name, design):
            raise InputError(f"A simulation cannot try {name} here: {reason}.")


@dataclass(frozen=True)
class SimulatedMethods:
    """The methods of a study's own simulation, with their replicates and estimators."""

    model: JointModel
    options: Simulation
    run: Sequence[str]  # the methods that the study reports
    lead: str = ""  # the one that it leads with, which has first claim on the budget

    @cached_property
    def wanted(self) -> tuple[str, ...]:
        if self.options.methods:
            check_methods(self.model.design, self.options.methods)
        return self.options.methods or tuple(name for name in METHODS if name in (*PLAIN, *self.run))

    @cached_property
    def counts(self) -> dict[str, int]:
        """The replicates of each method that is simulated. Those that run in one batch have as many as each other."""
        design = self.model.design
        asked = self.options.replicates
        able = [name for name in self.wanted if not _obstacle(name, design)]
        batched = tuple(name for name in able if is_batched(name, design, design.panel.spec))
        groups: list[tuple[str, ...]] = [(name,) for name in able if name not in batched]
        if batched:
            groups.append(batched)
        groups.sort(key=lambda names: (self.lead not in names, min(METHODS[name].lead_order for name in names)))
        counts = share_budget({names: sum(map(self._seconds, names)) for names in groups}, USUAL)
        if asked:
            slow = {name for name in able if METHODS[name].simulated.slow}
            unasked = set() if self.options.methods else slow - {self.lead}
            counts = {name: min(counts.get(name, 0), asked) if name in unasked else asked for name in able}
        return {name: counts[name] for name in able if counts.get(name)}

    @property
    def untried(self) -> dict[str, str]:
        """The reason, for each default method that is not simulated."""
        return {name: _obstacle(name, self.model.design) or TOO_LONG for name in self.wanted if name not in self.counts}

    @property
    def imputations(self) -> int | None:
        """The number of imputations of each replicate, or None where that is chosen as in the study."""
        return None if self.options.methods else IMPUTATIONS

    def estimators(self, simulator: StudySimulator) -> dict[str, Estimator]:
        design = simulator.design
        rows = simulator.rows
        spec = design.panel.spec
        if self.imputations:
            spec = spec.model_copy(update={"imputation": Imputation(m=self.imputations)})
        found = {name: estimator(name, design, rows, spec) for name in self.counts}
        if "mi" in found and self._imputes_at_once:
            found["mi"] = BatchImputation(design, rows, self._sampler, IMPUTATIONS)
        return found

    @cached_property
    def _sampler(self) -> Sampler:
        design = self.model.design
        return Sampler(as_fits(design, design.panel.spec, self.model.values).mi.model)

    @property
    def _imputes_at_once(self) -> bool:
        """Whether one batch of chains can impute all the studies, as it can under a normal model with steps."""
        model = self._sampler.model
        same_slots = model.y.shape[1] == len(self.model.design.owner)
        same = same_slots and model.start.converged and not model.goes_beyond_normal
        return bool(self.imputations and same and self._sampler.steps and not self.model.design.panel.censored)

    def _seconds(self, method: str) -> float:
        """Estimate the time that a method takes on one replicate."""
        design = self.model.design
        fit = in_batch = FitSize.of(self.model).seconds
        panel = design.panel
        n = len(design.x)
        p = len(design.feature_parts)
        q = len(panel.slots)
        form = METHODS[method].simulated
        if is_batched(method, design, panel.spec):
            return 3e-8 * n * q + (fit if form.fits_likelihood(design) else 0)
        fit += OVERHEAD * (1 if self.model.solution.structure.is_entries else 2)
        if panel.spec.block and method in ("fiml", "complete_case"):
            return fit + FitSize.of(self.model).seconds_with_blocks
        if form.seconds:
            return OVERHEAD + form.seconds(design)
        if method in ("censored", "mi") and panel.beyond_limits:
            cells = np.count_nonzero(panel.under, axis=1)
            fit = 3 * fit + float(5e-5 * cells.sum() + 2e-4 * cells[cells > 2].sum())
        if method != "mi":
            return OVERHEAD + fit + (5e-8 * n * (p * q) ** 2 if panel.spec.cluster else 0)
        if FEWEST * fit > BUDGET:  # not worth a fit to find out
            return fit
        steps = self._sampler.steps + 1
        m = self.imputations or 2 * PILOT
        chains = m * steps * (2.5e-8 * self._sampler.work + 1e-8 * n * p)
        if self._imputes_at_once:
            return chains + in_batch
        return chains + fit + 2 * OVERHEAD + 8e-4 * steps + 4e-8 * n * q * m
