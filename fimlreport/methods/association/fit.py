"""Linear, logistic or Cox fits of the `association`, to a batch of data sets."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fimlreport.data.design import DesignColumn, code_terms, product_of
from fimlreport.data.panel import Panel
from fimlreport.data.roles.clinical import Clinical
from fimlreport.engine.arrays import Array, Index, Mask, diagonal
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.ascent import ascend
from fimlreport.engine.regression.cox import RiskSets, cox
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.engine.regression.logistic import multinomial
from fimlreport.methods.association.robust import cox_variances, linear_variances, logistic_variances

FEWEST_EVENTS = 5  # in all; and for each term, under which estimates are said to be weak


@dataclass(frozen=True)
class AssociationFit:
    """The fits of B data sets of the same participants. What is not estimable is NaN."""

    estimates: Array  # (B, c)
    variances: Array
    n: int
    df: Array | float  # (c,) for robust variances
    events: int | None  # for a binary response, of the rarer kind
    identified: Mask  # (c,)
    separated: Mask  # (c,) in any of the fits


def formula_columns(panel: Panel, clinical: Clinical) -> tuple[DesignColumn, ...]:
    """Return the columns of the association's design matrix."""
    return code_terms(replace(panel, variables=clinical.variables), clinical.terms)


def _identified(x: Array, columns: tuple[DesignColumn, ...]) -> tuple[Mask, Mask]:
    """Mark the columns of standardised x (n, c) to fit, and those that keep their meaning without the others."""
    kept = LeastSquares(x).kept
    shifted = {column.term for column, own, values in zip(columns, kept, x.T, strict=True) if not own and values.any()}
    return kept, kept & np.array([column.term not in shifted for column in columns])


def _events(y: Array, family: str) -> int | None:
    """Count the fewest events in any of the data sets y (B, n). Of a binary response, the rarer kind counts."""
    if family == "gaussian":
        return None
    counts = y.sum(axis=1)
    return int(min(counts.min(), y.shape[1] - counts.max()) if family == "binomial" else counts.min())


@lru_cache(maxsize=1)
def _risk_sets(time: bytes, event: bytes) -> RiskSets:
    """Sort the participants once for all imputations and deltas, which share their times and events."""
    return RiskSets(np.frombuffer(time), np.frombuffer(event))


def fit_association(panel: Panel, values: dict[str, Array], unequal_spreads: bool = False) -> AssociationFit:
    """Fit each data set in `values`, which holds (B or 1, n) for each name in the formula, on its complete rows.

    Variances allow for the study's clusters and, in a linear model, for `unequal_spreads`.
    """
    clinical = panel.clinical
    assert clinical is not None
    columns = formula_columns(panel, clinical)
    rows = ~np.isnan(sum(each[0] for each in values.values()))
    size = max(map(len, values.values()))
    n = int(rows.sum())
    values = {name: each.compress(rows, axis=1).astype(float, copy=False) for name, each in values.items()}
    y = values[clinical.response[-1]]
    empty = np.full((size, len(columns)), np.nan)
    events = _events(y, clinical.family)
    nothing = np.zeros(len(columns), bool)
    if n < 2:
        return AssociationFit(empty, empty, n, 0, events, nothing, nothing)
    x = np.stack([np.broadcast_to(product_of(column.parts, values), (size, n)) for column in columns], axis=1).mT
    standard = standardiser(x[0])
    kept, identified = _identified((standard.T @ x[0].T).T, columns)
    identified &= ~_without_reference(x[0], columns, clinical)
    df: Array | float = float(((events or 0) + 1 if clinical.family == "cox" else n) - kept.sum())
    if df < 1 or kept.sum() < 2 or (events is not None and events < max(FEWEST_EVENTS, kept.sum())):
        return AssociationFit(empty, empty, n, df, events, identified, nothing)
    kept[0] = clinical.family != "cox"
    standard = standard[:, kept]
    x = (standard.T @ x.mT).mT  # participants stay last in memory, where sums over them are fast
    settled = np.ones((size, kept.sum()), bool)
    if clinical.family == "gaussian":
        solver = LeastSquares(x)
        inverse = solver.inverse
        beta = solver.solve(y[..., None])[..., 0]
        squares = ((y - (x @ beta[..., None])[..., 0]) ** 2).sum(axis=1)
        covariance = inverse * (squares * (squares > 1e-16 * n * y.var(axis=1)) / df)[:, None, None]
    else:
        if clinical.family == "cox":
            derivatives = cox(x, _risk_sets(values[clinical.response[0]][0].tobytes(), y[0].tobytes()))
        else:
            derivatives = multinomial(x, y[:, None], np.zeros(x.shape[2]))
        with np.errstate(all="ignore"):
            fitted = ascend(derivatives, np.zeros(settled.shape))
        beta = fitted.coefficients
        covariance = fitted.covariance
        settled = fitted.settled
    separated = (standard != 0) @ ~settled.all(axis=0)
    variances = diagonal(standard @ covariance @ standard.T)
    cluster = panel.clusters_of(rows)
    if cluster is not None or (unequal_spreads and clinical.family == "gaussian"):
        robust, robust_df = _robust_variances(clinical, values, x, beta, covariance, standard, cluster)
        variances = np.where(variances > 0, robust, np.nan)
        df = robust_df.mean(axis=0)
    shown = identified & ~separated & (variances > 0)
    estimates, variances = (np.where(shown, each, np.nan) for each in (beta @ standard.T, variances))
    return AssociationFit(estimates, variances, n, df, events, identified, separated)


def _robust_variances(
    clinical: Clinical,
    values: dict[str, Array],
    x: Array,
    beta: Array,
    covariance: Array,
    contrasts: Array,
    cluster: Index | None,
) -> Array:
    """Return the variances and df (2, B, c) of `contrasts` (c, p) in each fit, whose design is x (B, n, p)."""
    responses = np.broadcast_to(values[clinical.response[-1]], x.shape[:2])
    found = []
    for own, y, coefficients, inverse in zip(x, responses, beta, covariance, strict=True):
        with np.errstate(all="ignore"):  # a separated fit has no variances, and is not shown
            if cluster is None or clinical.family == "gaussian":
                found.append(linear_variances(own, y, contrasts, cluster))
            elif clinical.family == "binomial":
                found.append(logistic_variances(own, y, coefficients, contrasts, cluster))
            else:
                time = values[clinical.response[0]][0]
                found.append(cox_variances(own, time, y, coefficients, inverse, contrasts, cluster))
    return np.array(found).swapaxes(0, 1)


def _without_reference(x: Array, columns: tuple[DesignColumn, ...], clinical: Clinical) -> Mask:
    """Mark the columns of any category whose reference level nobody in x (n, c) has, and the intercept."""
    lost = np.zeros(len(columns), bool)
    for name in (name for name, variable in clinical.variables.items() if variable.levels):
        own = np.array([column.term == (name,) for column in columns])
        if x[:, own].any(axis=1).all():
            lost |= [name in column.term or not column.term for column in columns]
    return lost


def observed_values(clinical: Clinical) -> dict[str, Array]:
    """Return the values (1, n) of each name in the formula. Whoever is not at risk at the landmark has none."""
    at_risk = True if clinical.at_risk is None else clinical.at_risk
    return {name: np.where(at_risk, variable.values.T, np.nan) for name, variable in clinical.variables.items()}


def complete_fit(panel: Panel) -> AssociationFit:
    """Fit the association to those who have every column of its formula."""
    assert panel.clinical is not None
    return fit_association(panel, observed_values(panel.clinical))
