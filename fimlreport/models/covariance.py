"""Covariance structures by name, the order in which simpler ones are tried, and the criteria that compare them."""

from collections.abc import Callable

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.schedule import require_order
from fimlreport.engine import covariance as structures
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.covariance import Structure
from fimlreport.errors import InputError
from fimlreport.notes import listed

FAMILIES: dict[str, Callable[[int, bool], Structure]] = {
    "compound_symmetry": structures.CompoundSymmetry,
    "ar1": structures.Autoregressive,
    "toeplitz": structures.Toeplitz,
    "ante_dependence": structures.AnteDependence,
}
TIMED: dict[str, Callable[[Array], Structure]] = {
    "spatial_exponential": structures.SpatialExponential,
    "random_slopes": structures.RandomSlopes,
}
STEP_DOWN = (
    "unstructured",
    "toeplitz_heterogeneous",
    "ar1_heterogeneous",
    "compound_symmetry_heterogeneous",
    "ar1",
    "compound_symmetry",
)


def needs_order(name: str) -> bool:
    return name.removesuffix("_heterogeneous") in ("ar1", "toeplitz", "ante_dependence", *TIMED)


def structure_named(name: str, panel: Panel) -> Structure:
    """Return the named structure for the panel's slots. One for visits is crossed with several outcomes."""
    slots = len(panel.slots)
    if name == "known":
        return structures.Known(known_covariance(panel))
    if name == "unstructured" or slots == 1:
        return structures.unstructured(slots)
    if name == "diagonal":
        return structures.diagonal_only(slots)
    if needs_order(name) and not panel.visits:
        raise InputError(f"'covariance: {name}' describes visits. Give 'time', or 'visit_columns' for a wide table.")
    count = len(panel.visits) or slots
    if count == 1:
        return structures.unstructured(slots)
    inner = _over(name, count, panel)
    return inner if count == slots else structures.Crossed(len(panel.outcomes), inner)


def _over(name: str, count: int, panel: Panel) -> Structure:
    """Return the named structure over `count` visits or layers, or refuse it if the study cannot have it."""
    if name == "factor":
        if panel.spec.factors >= count:
            raise InputError(f"'factors' must be fewer than the {count} values that they tie together.")
        return structures.FactorAnalytic(count, panel.spec.factors)
    if needs_order(name):
        require_order(panel.ordered, panel.visits, f"covariance: {name}")
    if name not in TIMED:
        return FAMILIES[name.removesuffix("_heterogeneous")](count, name.endswith("_heterogeneous"))
    if (times := panel.visit_times) is None:
        raise InputError(
            f"'covariance: {name}' needs a number for each visit, and {listed(panel.visits)} do not give one."
        )
    return TIMED[name](np.array(times))


def known_covariance(panel: Panel) -> Array:
    """Return the matrix that the study states, or refuse it unless it is a covariance of the study's slots."""
    rows = panel.spec.known_covariance
    slots = len(panel.slots)
    if [len(row) for row in rows] != [slots] * slots:
        raise InputError(f"A known 'covariance' must be {slots} by {slots}, in the order {listed(panel.slot_names)}.")
    matrix = np.array(rows)
    scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
    if (
        not scale.all()
        or not np.allclose(matrix / scale, matrix.T / scale)
        or np.linalg.eigvalsh(matrix / scale)[0] < 1e-7
    ):
        raise InputError("A known 'covariance' must be symmetric and positive definite.")
    return np.asarray((matrix + matrix.T) / 2)


def simpler_than(name: str, panel: Panel) -> tuple[str, ...]:
    """Return the structures to step down to, for visits. Layers have no order to borrow strength from."""
    if len(panel.visits) < 2 or name in ("known", "diagonal"):
        return ()
    later = STEP_DOWN[STEP_DOWN.index(name) + 1 :] if name in STEP_DOWN else STEP_DOWN[2:]
    return tuple(other for other in later if panel.ordered or not needs_order(other))


def information_criteria(loglik: float, parameters: int, used: Mask) -> dict[str, float]:
    """Return the log-likelihood, its parameters, AIC and BIC. BIC counts the participants in `used` (n, q).

    As in SAS, callers count only the covariance's parameters under REML.
    """
    people = max(int(used.any(axis=1).sum()), 1)
    return {
        "loglik": loglik,
        "parameters": parameters,
        "aic": 2 * (parameters - loglik),
        "bic": float(parameters * np.log(people) - 2 * loglik),
    }
