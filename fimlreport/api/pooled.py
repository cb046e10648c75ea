"""Rubin's rules for any analysis of the user's."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.inference import rubin
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.errors import InputError, nearest
from fimlreport.results.estimates import interval


@dataclass(frozen=True, repr=False)
class PooledEstimates(rubin.Pooled):
    """Each attribute is a number for one quantity, and an array for several. `table` has them all."""

    se: Array
    ci_low: Array
    ci_high: Array
    p_value: Array
    terms: tuple[str, ...]
    estimates: Array  # (m, k) as they were given
    covariances: Array | None  # (m, k, k)
    complete_df: float

    @property
    def table(self) -> pd.DataFrame:
        names = ["estimate", "se", "df", "ci_low", "ci_high", "p_value", "within", "between", "total"]
        names += ["share_missing", "fraction_missing_information", "monte_carlo_se"]
        columns = {name: np.atleast_1d(getattr(self, name)) for name in names}
        return pd.DataFrame(columns, pd.Index(self.terms, name="term")).rename(columns={"share_missing": "lambda"})

    def joint_test(self, terms: Iterable[str | int] | None = None) -> JointTest:
        """Return the D1 test, an F test that these terms, or all of them, are zero."""
        if self.covariances is None:
            raise InputError("A joint test needs each imputation's covariance matrix, and only variances were given.")
        names = self.terms if terms is None else [terms] if isinstance(terms, str) else list(map(str, terms))
        for name in names:
            if name not in self.terms:
                raise InputError(f"'{name}' is not among the pooled terms.{nearest(name, self.terms)}")
        chosen = np.isin(self.terms, names)
        return rubin.joint_test(self.estimates[:, chosen], self.covariances[:, chosen][..., chosen], self.complete_df)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table.to_html()


def pool(estimates: Any, variances: Any, df: float = np.inf, confidence: float = 0.95) -> PooledEstimates:
    """Pool m imputations' `estimates`, (m,) or (m, k), by Rubin's rules.

    `variances` are the squared standard errors in the same shape, or covariance matrices (m, k, k). `df` is what the
    analysis would have with nothing missing. A DataFrame, or a list of Series, names the terms.
    """
    names = _names(estimates)
    try:
        values, spread = (np.array(_in_order(each, names), float) for each in (estimates, variances))
    except (ValueError, KeyError):
        raise InputError("Every imputation must give numbers for the same terms, in estimates and variances.") from None
    if values.ndim not in (1, 2) or len(values) < 2:
        raise InputError("Pooling needs two or more imputations: estimates of shape (m,) or (m, k).")
    matrices = values.ndim == 2 and spread.shape == (*values.shape, values.shape[1])
    if not matrices and spread.shape != values.shape:
        raise InputError(f"The estimates have the shape {values.shape}, and the variances {spread.shape}.")
    squares = diagonal(spread) if matrices else spread
    if (squares < 0).any() or not df > 0 or not 0 < confidence < 1:
        raise InputError("Variances cannot be negative, 'df' must be positive, and 'confidence' between 0 and 1.")
    pooled = rubin.pool(values, squares, df)
    se = np.sqrt(pooled.total)
    flat = values.reshape(len(values), -1)
    numbers: dict[str, Any] = {name: np.asarray(value)[()] for name, value in asdict(pooled).items()}
    numbers["m"] = pooled.m
    low, high, p_value = interval(pooled.estimate, se, pooled.df, confidence)
    return PooledEstimates(
        **numbers,
        se=se,
        ci_low=low,
        ci_high=high,
        p_value=p_value,
        terms=tuple(map(str, range(flat.shape[1]) if names is None else names)),
        estimates=flat,
        covariances=spread if matrices else None,
        complete_df=df,
    )


def _names(estimates: Any) -> list[Any] | None:
    if isinstance(estimates, pd.DataFrame):
        return list(estimates.columns)
    first = estimates[0] if isinstance(estimates, Sequence) and len(estimates) else None
    return list(first.index) if isinstance(first, pd.Series) else None


def _in_order(values: Any, names: list[Any] | None) -> Any:
    """Return labelled values in the order of `names`, so that they are matched by label and never by place."""
    if names is None or isinstance(values, np.ndarray):
        return values
    if isinstance(values, pd.DataFrame):
        return values[names]
    if any(len(each) != len(names) for each in values):
        raise ValueError
    return [_by_label(each, names) for each in values]


def _by_label(one: Any, names: list[Any]) -> Any:
    if isinstance(one, pd.DataFrame):
        return one.loc[names, names]
    return one.loc[names] if isinstance(one, pd.Series) else one


def pool_results(results: Iterable[Any], df: float | None, confidence: float) -> PooledEstimates:
    """Pool results, each a pair (estimates, variances) or an object with `params` and `cov_params()`."""
    estimates, variances, own = zip(*map(_numbers, results), strict=True)
    return pool(estimates, variances, min(own) if df is None else df, confidence)


def _numbers(result: Any) -> tuple[Any, Any, float]:
    """Return the estimates, their variances and the df. A fitted model holds its data, so it is not kept."""
    if hasattr(result, "params") and hasattr(result, "cov_params"):
        names = getattr(getattr(result, "model", None), "exog_names", None)
        named = names is not None and isinstance(result.params, np.ndarray) and len(names) == len(result.params)
        estimates = pd.Series(result.params, names) if named else result.params
        return estimates, result.cov_params(), float(getattr(result, "df_resid", np.inf))
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise InputError(
            "The function must return a fitted statsmodels result, or a pair (estimates, variances), not "
            f"{type(result).__name__}."
        )
    return result[0], result[1], np.inf
