"""What the two models with random effects share: that of a study with `trend`, and that of one with `block`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.hypotheses import weighted_sums
from fimlreport.models.protocol import Weights
from fimlreport.models.rows import Rows, combine
from fimlreport.results.estimates import estimates_table


class MixedModel(ABC):
    """A model of a study, or of the participants `among` (n,) it, whose rows are contrasts of its fixed effects."""

    method = "fiml"

    def __init__(self, design: Design, among: Mask | None) -> None:
        self.design = design
        self.panel = design.panel
        self.among = among
        self.used: Mask = self.panel.seen if among is None else self.panel.seen & among[:, None]  # (n, q)
        self.cache: dict[str, Any] = {}  # the fits that `adopt_fits` hands on

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """Every row that the model reports."""

    @abstractmethod
    def test(self, rows: Rows) -> Tested:
        """Return the estimates, variances and df of these rows, each (c,)."""

    @abstractmethod
    def test_jointly(self, rows: Rows) -> JointTest | None:
        """Test that these rows are all zero. Return None if the data identify none of them."""

    @abstractmethod
    def resampled(self, rows: Rows, people: Index, block: Index | None) -> Array:
        """Return the estimates (c,) of these rows from these participants, who may repeat, in these blocks."""

    def missing_information(self, rows: Rows, tested: Tested) -> Array | float:
        """Return the rows' fractions of missing information, or NaN if the model does not work them out."""
        return np.nan

    def table(self, rows: Rows, method: str) -> pd.DataFrame:
        """Return these rows as they stand in estimates.csv, under the name of a `method`."""
        tested = self.test(rows)
        return estimates_table(
            self.panel,
            method,
            rows.labels,
            **vars(tested),
            n=int(self.used.any(axis=1).sum()),
            n_observed=rows.observed(self.panel, self.used),
            fraction_missing_information=self.missing_information(rows, tested) if method == self.method else np.nan,
        )

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return self.table(self.rows, self.method)

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        return self.table(combine(self.rows, *weighted_sums(self.panel, self.rows, [weights], name)), self.method)

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        return self.test_jointly(combine(self.rows, *weighted_sums(self.panel, self.rows, contrasts, "")))
