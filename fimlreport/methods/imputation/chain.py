"""A batch of chains through the imputation model, which is a sequence of conditional distributions.

    incomplete categories, and incomplete numbers under an interaction      an equation each
    numeric outcomes, other incomplete predictors, and auxiliaries          jointly normal
    binary outcomes, visit by visit                                         a logistic equation each
    the association's response                                              its own model

Each is conditional on all before it, so their product is one joint distribution that holds the study's model and the
association's (Ibrahim et al. 2002; Bartlett et al. 2015). A step of the chain is a Gibbs step through it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Index
from fimlreport.methods.imputation.equations import Equation
from fimlreport.methods.imputation.normal import JointNormal
from fimlreport.methods.imputation.regressors import State

Conditional = Equation | JointNormal


@dataclass(frozen=True)
class Chains:
    """The conditionals and `values` change in place as the chains move."""

    conditionals: tuple[Conditional, ...]
    values: State

    @property
    def normal(self) -> JointNormal | None:
        return next((each for each in self.conditionals if isinstance(each, JointNormal)), None)

    def take(self, chains: Index) -> Self:
        """Return copies of some chains, which may repeat."""
        values = {name: each[chains] for name, each in self.values.items()}
        return type(self)(tuple(each.take(chains) for each in self.conditionals), values)

    def step(self, rng: np.random.Generator) -> None:
        """Draw every parameter given the completed data, and then every missing value given the parameters."""
        for conditional in self.conditionals:
            conditional.draw_parameters(self.values, rng)
        for place, conditional in enumerate(self.conditionals):
            later = self.conditionals[place + 1 :]
            dependents = [each for each in later if not each.parents.isdisjoint(conditional.names)]
            conditional.draw_values(self.values, dependents, rng)
