"""A design, the population behind it and its ways to lose values: many studies, and how each method does on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fimlreport.data.augmented_design import outcome_design
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, concatenated
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.batch_forms import Estimator
from fimlreport.models.rows import Rows, model_rows
from fimlreport.progress import long_work
from fimlreport.results.estimates import KEYS, Label, interval
from fimlreport.simulation.mechanisms import Mechanism, lose
from fimlreport.simulation.population import Population
from fimlreport.simulation.targets import last_focus_rows

BATCH_NUMBERS = 400_000  # in a batch's largest array; more fall out of the processor's cache


def batch_sizes(total: int, participants: int, slots: int) -> Iterator[int]:
    """Split `total` studies into batches by the study's shape alone, so that a seed always gives the same draws."""
    most = max(1, BATCH_NUMBERS // max(participants * slots, slots**4 // 16))
    return (min(most, total - start) for start in range(0, total, most))


@dataclass(frozen=True)
class StudySimulator:
    """A data-generating mechanism, with the effects that it is about and their true values."""

    design: Design  # an augmented one draws the auxiliaries too
    population: Population
    mechanisms: tuple[Mechanism, ...]

    @property
    def outcome_design(self) -> Design:
        return outcome_design(self.design).with_own_slopes(())

    @cached_property
    def rows(self) -> Rows:
        """The `focus` effects, at the last visit if there are visits."""
        return last_focus_rows(self.design.panel, model_rows(self.outcome_design))

    def effects_of(self, values: Array) -> Array:
        """Estimate `rows` (c,) by least squares on complete values (n, q)."""
        design = self.outcome_design
        own = values[None, :, : len(design.owner)]
        return np.asarray(self.rows.contrasts @ standardise(own, design.x[None], design.ties).origin[0])

    @cached_property
    def truth(self) -> Array:
        return self.effects_of(self.population.expected)

    def batches(self, replicates: int, seed: int) -> Iterator[Array]:
        """Yield batches of simulated studies (B, n, q), NaN where missing."""
        rng = np.random.default_rng(seed)
        for size in batch_sizes(replicates, *self.population.means.shape):
            yield lose(self.population.draw(size, rng), self.mechanisms, rng)

    def run(
        self, estimators: Mapping[str, Estimator], replicates: int, seed: int, fewer: Mapping[str, int] | None = None
    ) -> "Replicates":
        """Apply every estimator to the same simulated studies. One in `fewer` runs on only so many of the first."""
        wanted = dict.fromkeys(estimators, replicates) | dict(fewer or {})
        found = {name: list[Tested]() for name in estimators}
        lost = np.zeros(self.population.means.shape)
        done = 0
        with long_work() as progress:
            for y in self.batches(replicates, seed):
                lost += np.isnan(y).sum(axis=0)
                for name, estimator in estimators.items():
                    progress(f"Simulated study {done + 1:,} of {replicates:,}", done / replicates)
                    if done < wanted[name]:
                        found[name].append(estimator(y[: wanted[name] - done]))
                done += len(y)
        return Replicates(self, {name: concatenated(parts) for name, parts in found.items()}, lost / replicates)


def _share_mcse(share: ArrayLike, count: ArrayLike) -> Array:
    """Return a share's Monte Carlo standard error. None or all of the replicates counts as one short of that."""
    share = np.asarray(share, float)
    count = np.asarray(count, float)
    return np.asarray(np.sqrt(np.maximum(share * (1 - share), (count - 1) / count**2) / count))


@dataclass(frozen=True)
class Replicates:
    """Each method's estimates in every simulated study."""

    simulator: StudySimulator
    tested: dict[str, Tested]  # (replicates, c) by method
    lost: Array  # (n, q) how often each value was missing

    def performance(self, truth: Array | None = None) -> pd.DataFrame:
        """Return each method's `performance`, against the simulator's own truth or another."""
        simulator = self.simulator
        truth = simulator.truth if truth is None else truth
        return performance(self.tested, simulator.rows.labels, truth, simulator.design.panel.spec.confidence)


def performance(tests: Mapping[str, Tested], labels: Sequence[Label], truth: Array, confidence: float) -> pd.DataFrame:
    """Return a row of performance measures for each method and effect (Morris, White and Crowther 2019).

    A `_mcse` column is the Monte Carlo standard error of the one before it.
    Bias and coverage are among the replicates that gave an estimate. One that gave none counts against power.
    """
    parts = []
    for method, tested in tests.items():
        low, high, p_value = interval(tested.estimate, np.sqrt(tested.variance), tested.df, confidence)
        errors = pd.DataFrame(tested.estimate - truth)
        total = len(low)
        count = errors.count().where(errors.count() > 1)
        coverage = ((low <= truth) & (truth <= high)).sum(axis=0) / count
        power = (p_value < 1 - confidence).mean(axis=0)
        columns = {
            "truth": truth,
            "replicates": total,
            "estimable": errors.count(),
            "bias": errors.mean(),
            "bias_mcse": errors.std() / np.sqrt(count),
            "sd": errors.std(),
            "width": pd.DataFrame(high - low).dropna(how="all").median(),
            "coverage": coverage,
            "coverage_mcse": _share_mcse(coverage, count),
            "power": power,
            "power_mcse": _share_mcse(power, total),
        }
        parts.append(pd.DataFrame(labels, columns=KEYS).assign(**columns).assign(method=method))
    table = pd.concat(parts, ignore_index=True)
    return table[["method", *table.columns[:-1]]]
