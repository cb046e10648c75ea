"""What every fitted model answers. The report and the API ask these questions, whichever model the study has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.models.groups import Groups
from fimlreport.notes import Note

Weights = Mapping[tuple[object, ...], float]  # by row of the estimates: (outcome, term) or (outcome, time, term)


@dataclass(frozen=True)
class Description:
    """What was fitted, as data from which the methods paragraph and the assumptions are written."""

    kind: str  # such as "mixed model for repeated measures"
    structure: str  # of the covariance
    groups: Groups  # those who have a covariance of their own
    # A value of the key `standard_errors`, or "clustered", "robust" (HC2), "delta_method", "completed_data" or, in a
    # crossover, "crossover".
    errors: str
    allows_unequal_spread: bool = False  # the standard errors hold even if the spread is not as the model has it
    corrects_small_sample: bool = False  # some interval is widened, as its outcome has few values
    rejected: tuple[str, ...] = ()  # the structures that had no regular maximum
    ridge: float = 0  # the weight of the covariance's prior, in participants
    own_slopes: tuple[str, ...] = ()  # the predictors whose slopes differ with the focus in the fit alone
    auxiliaries: tuple[str, ...] = ()
    modelled: tuple[str, ...] = ()  # the incomplete predictors that the model holds
    left_out: tuple[str, ...] = ()  # the other incomplete predictors; those who lack one are not in the fit
    most_censored: int = 0  # the largest number of censored values that one participant has
    clustered_by: str | None = None  # the column whose members are not taken to be independent
    among_eligible: bool = False  # each visit's estimates describe only those who are eligible then
    factors: int = 0  # where each of many outcomes has its own model: those through which the others enter it


class FittedModel(Protocol):
    """A likelihood model of one study, which is fitted when it is first asked for something."""

    @property
    def design(self) -> Design: ...

    @property
    def panel(self) -> Panel: ...

    @property
    def method(self) -> str:
        """The name that its rows have in the estimates."""

    @property
    def converged(self) -> bool: ...

    @property
    def estimates(self) -> pd.DataFrame:
        """Its rows of estimates.csv."""

    @property
    def tests(self) -> pd.DataFrame:
        """The joint F tests of the `focus` effect."""

    @property
    def covariance(self) -> pd.DataFrame:
        """The residual covariance of the slots, with NaN where the data do not identify it."""

    @property
    def covariance_by_group(self) -> pd.DataFrame:
        """Each group's residual covariance, one under the other."""

    @property
    def residual_sds(self) -> Array:
        """Each slot's SD (q,) given the predictors, pooled over any groups; NaN if the slot is not fitted."""

    @property
    def conditional_means(self) -> Array:
        """The values (n, columns), with each missing one at its mean given the participant's others.

        The columns are the slots, then the `modelled` predictors, then any auxiliaries.
        """

    @property
    def description(self) -> Description: ...

    @property
    def notes(self) -> tuple[Note, ...]: ...

    @property
    def facts(self) -> dict[str, Any]:
        """Its entry under `fits` in results.json, which has at least `loglik`, `converged` and `covariance`."""

    def conditional_draws(self, rng: np.random.Generator) -> Iterator[Array]:
        """Yield any number of completed data sets (n, columns), drawn at the fitted parameters."""

    def step_down_notes(self, subject: str) -> list[Note]:
        """Tell how the fit had to simplify its covariance, calling it `subject`."""

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        """Estimate a weighted sum of rows of the estimates."""

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        """Test that all of these contrasts are zero. Return None if the data identify none of them."""

    def adopt_fits(self, other: Self) -> None:
        """Take over whatever `other`, the same model of the same values, has already maximised."""
