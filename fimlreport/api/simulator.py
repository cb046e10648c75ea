"""The public simulator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fimlreport.analysis.simulation import simulator
from fimlreport.analysis.simulation.estimators import estimator
from fimlreport.analysis.simulation.fitted import fitted_simulator
from fimlreport.analysis.simulation.given import given_simulator
from fimlreport.analysis.simulation.rehearsal import PLAIN, check_methods
from fimlreport.analysis.simulation.tables import as_table
from fimlreport.data.blueprint import Blueprint
from fimlreport.data.options import many
from fimlreport.data.simulation_options import MOST_REPLICATES
from fimlreport.data.validation import validated
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.results.estimates import KEYS

if TYPE_CHECKING:
    from fimlreport.api.study import Study


class Simulator:
    """Simulated two-arm studies from a given model; `Simulator.like(study)` takes a fitted one.

    The keywords are those of `data.blueprint.Blueprint`. `analysis` holds study keys, such as `covariance`, that
    say how each simulated study is analysed.
    """

    def __init__(self, analysis: dict[str, Any] | None = None, **model: Any) -> None:
        self._own: simulator.Simulator = given_simulator(validated(Blueprint, model), analysis or {})

    @classmethod
    def like(cls, study: "Study") -> Self:
        """With the study's predictors and fitted model, losing values in its own patterns."""
        made = cls.__new__(cls)
        made._own = fitted_simulator(study.analysis.proof.required_target("Simulating this study").model)
        return made

    @property
    def truth(self) -> pd.DataFrame:
        """The true `focus` effects."""
        return pd.DataFrame(self._own.rows.labels, columns=KEYS).assign(truth=self._own.truth)

    def draw(self, replicates: int = 1, seed: int = 1) -> Array:
        """(replicates, participants, outcomes x visits), NaN where missing."""
        _check(replicates)
        return np.concatenate(list(self._own.batches(replicates, seed)))[..., : len(self._own.narrow.owner)]

    def table(self, seed: int = 1) -> pd.DataFrame:
        """One study, with a row for each participant and visit."""
        return as_table(self._own.design.panel, self.draw(1, seed)[0])[0]

    def study(self, seed: int = 1, **keys: Any) -> "Study":
        """That table as a `Study`, with any further `keys`."""
        from fimlreport.api.study import Study

        table, own = as_table(self._own.design.panel, self.draw(1, seed)[0])
        return Study(table, **own | keys)

    def performance(self, replicates: int = 1000, methods: Sequence[str] = PLAIN, seed: int = 1) -> pd.DataFrame:
        """Each method's bias, coverage and power, with their Monte Carlo errors."""
        _check(replicates)
        check_methods(self._own.design, names := many(methods))
        estimators = {name: estimator(name, self._own.design, self._own.rows) for name in names}
        return self._own.run(estimators, replicates, seed).performance()


def _check(replicates: int) -> None:
    if not 1 <= replicates <= MOST_REPLICATES:
        raise InputError(f"'replicates' must be from 1 to {MOST_REPLICATES:,}.")
