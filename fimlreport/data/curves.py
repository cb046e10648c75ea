"""A numeric predictor that a formula takes as a spline or a polynomial."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.regression.splines import natural_spline, quantile_knots
from fimlreport.errors import InputError
from fimlreport.spec.formula import CurveCall


@dataclass(frozen=True)
class SplineBasis:
    """The basis of one predictor's curve. Every column is zero at the median, and counts in standard deviations."""

    call: CurveCall
    knots: tuple[float, ...]  # empty for a polynomial
    median: float
    sd: float
    span: tuple[float, float]  # the quartiles or, if those are equal, the extremes

    @classmethod
    def of(cls, name: str, values: Array, call: CurveCall) -> Self:
        """Set the basis up on a predictor's values, and refuse one that they are too few or too tied for."""
        values = values[~np.isnan(values)]
        asked = f"'formula' has {call.text(name)}"
        if (distinct := len(np.unique(values))) <= call.size:
            raise InputError(f"{asked}, which needs {call.size + 1} different values, and {name} has {distinct}.")
        knots = quantile_knots(values, call.size) if call.function == "ns" else np.zeros(0)
        if not np.diff(knots).all():
            raise InputError(f"{asked}, but so many share one {name} that its knots coincide. Ask for fewer, or poly.")
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        span = (low, high) if low < high else (float(values.min()), float(values.max()))
        return cls(call, tuple(knots.tolist()), median, float(values.std()), span)

    def basis(self, values: Array) -> Array:
        """Return the columns (..., size) at `values` (...), which are NaN where a value is."""
        if not self.knots:
            return np.asarray(((values - self.median) / self.sd)[..., None] ** np.arange(1, self.call.size + 1))
        columns = natural_spline(np.append(values, self.median), np.array(self.knots))
        return np.reshape((columns[:-1] - columns[-1]) / self.sd, (*values.shape, self.call.size))


@dataclass(frozen=True)
class BasisColumn:
    """One column of a curve's basis. It stands in a part of the design in place of a level."""

    curve: SplineBasis
    place: int
