"""The equation that draws one incomplete category from everything else, in every chain at once."""

import numpy as np

from fimlreport.analysis.imputation.model import ImputationModel, found
from fimlreport.data.roles.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.ascent import ascend
from fimlreport.engine.collinearity import standardiser
from fimlreport.engine.linalg import cholesky
from fimlreport.engine.logistic import level_chances, multinomial

PRIOR_SD = 5.0  # of the log odds for one SD of a regressor: it matters only under separation
CLOSE_ENOUGH = 0.03  # a Newton step this short leaves an error of about its square


class Equation:
    """A multinomial logistic regression among those who have the category. `values` (B, n) is its current state."""

    def __init__(self, model: ImputationModel, variable: Variable, size: int, rng: np.random.Generator) -> None:
        own = variable.values[:, 0]
        self.name, self.missing, self._levels = variable.name, np.isnan(own), found(variable)
        self.values = np.repeat(own[None], size, axis=0)
        self.values[:, self.missing] = rng.choice(own[~self.missing], (size, self.missing.sum()))
        self._chosen = (own[~self.missing] == self._levels[1:, None])[None] * 1.0
        self._features = [all(name != self.name for name, _ in parts) for parts in model.design.feature_parts]
        self._slots = model.fitted
        self._beta = np.zeros((size, (len(self._levels) - 1) * (sum(self._features) + self._slots.sum())))

    def draw(self, x: Array, y: Array, rng: np.random.Generator) -> None:
        """Refit on the features x and completed slots y; draw coefficients about that fit, then levels."""
        if len(self._levels) < 2:
            return
        regressors = np.concatenate([x[..., self._features], y[..., self._slots]], axis=2)
        regressors = regressors @ standardiser(regressors[0])
        prior = np.full(regressors.shape[2], PRIOR_SD**-2)
        fitted = ascend(multinomial(regressors[:, ~self.missing], self._chosen, prior), self._beta, 25, CLOSE_ENOUGH)
        self._beta = fitted.coefficients
        noise = cholesky(fitted.covariance)[0] @ rng.standard_normal((*self._beta.shape, 1))
        chances = level_chances(regressors[:, self.missing], self._beta + noise[..., 0])
        at_least = np.cumsum(chances[:, ::-1], axis=1)
        self.values[:, self.missing] = self._levels[(rng.random(chances[:, :1].shape) < at_least).sum(axis=1)]
