"""The public simulator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from fimlreport.api.signatures import with_keywords
from fimlreport.api.study import Screen, Study
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.results.estimates import KEYS
from fimlreport.simulation import simulator
from fimlreport.simulation.estimators import estimator
from fimlreport.simulation.fitted import fitted_simulator
from fimlreport.simulation.simulated_methods import PLAIN, check_methods
from fimlreport.simulation.tables import as_screen_table, as_table
from fimlreport.simulation.two_arm import two_arm_screen, two_arm_simulator
from fimlreport.spec.groups import MOST_REPLICATES
from fimlreport.spec.options import many, validated
from fimlreport.spec.simulated_study import SimulatedStudy

if TYPE_CHECKING:
    from fimlreport.api.keywords import SimulatorKeywords

MOST_SCREEN_VALUES = 100_000_000


@with_keywords
class Simulator:
    """Simulated two-arm studies from a given model; `Simulator.like(study)` takes a fitted one.

    `analysis` holds study keys, such as `covariance`, that say how each simulated study is analysed.
    """

    def __init__(self, analysis: dict[str, Any] | None = None, **model: "Unpack[SimulatorKeywords]") -> None:
        plan = validated(SimulatedStudy, model)
        self._plan: SimulatedStudy | None = plan
        self._own: simulator.StudySimulator = two_arm_simulator(plan, analysis or {})

    @classmethod
    def like(cls, study: Study) -> Self:
        """Make a simulator with the study's predictors and fitted model, which loses values in the study's patterns."""
        made = cls.__new__(cls)
        made._plan = None
        made._own = fitted_simulator(study.analysis.simulations.required_target("Simulating this study").model)
        return made

    @property
    def truth(self) -> pd.DataFrame:
        """Return the true `focus` effects."""
        return pd.DataFrame(self._own.rows.labels, columns=KEYS).assign(truth=self._own.truth)

    def draw(self, replicates: int = 1, seed: int = 1) -> Array:
        """Return simulated values of shape (replicates, participants, outcomes x visits), NaN where missing."""
        _check(replicates)
        return np.concatenate(list(self._own.batches(replicates, seed)))[..., : len(self._own.outcome_design.owner)]

    def table(self, seed: int = 1) -> pd.DataFrame:
        """Return one study, with a row for each participant and visit."""
        return as_table(self._own.design.panel, self.draw(1, seed)[0])[0]

    def study(self, seed: int = 1, **keys: Any) -> Study:
        """Return one simulated table as a `Study`, with any further `keys`."""
        table, own = as_table(self._own.design.panel, self.draw(1, seed)[0])
        return Study(table, **own | keys)

    def screen_table(self, features: int, changed: int | Sequence[float] = 0, seed: int = 1) -> pd.DataFrame:
        """Return one screen, with the outcomes as its layers.

        `changed` is how many of the first features have the effect, or a multiple of the effect for each of them.
        """
        return self._screen(features, changed, seed)[0]

    def screen(self, features: int, changed: int | Sequence[float] = 0, seed: int = 1, **keys: Any) -> Screen:
        """Return one simulated screen as a `Screen`, with any further `keys`."""
        table, own = self._screen(features, changed, seed)
        return Screen(table, **own | keys)

    def _screen(self, features: int, changed: int | Sequence[float], seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
        if self._plan is None:
            raise InputError("A screen is simulated from a given model, and not from `Simulator.like`.")
        if not 1 <= features <= (most := MOST_SCREEN_VALUES // self._own.population.means.size):
            raise InputError(f"'features' must be from 1 to {most:,} for a study of this size.")
        sizes = np.asarray(changed, float)
        count = len(sizes) if sizes.ndim else float(sizes)
        if sizes.ndim > 1 or not (np.isfinite(sizes).all() and 0 <= count <= features and count == int(count)):
            raise InputError(f"'changed' must be a count of features up to {features:,}, or a number for each of them.")
        sizes = np.pad(sizes if sizes.ndim else np.ones(int(count)), (0, features - int(count)))
        return as_screen_table(self._own.design.panel, two_arm_screen(self._plan, sizes, seed))

    def performance(self, replicates: int = 1000, methods: Sequence[str] = PLAIN, seed: int = 1) -> pd.DataFrame:
        """Return each method's bias, coverage and power, with their Monte Carlo errors."""
        _check(replicates)
        check_methods(self._own.design, names := many(methods))
        estimators = {name: estimator(name, self._own.design, self._own.rows) for name in names}
        return self._own.run(estimators, replicates, seed).performance()


def _check(replicates: int) -> None:
    if not 1 <= replicates <= MOST_REPLICATES:
        raise InputError(f"'replicates' must be from 1 to {MOST_REPLICATES:,}.")
