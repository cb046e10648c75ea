"""A lending layer of any size, reduced to its samples' scores on its principal components."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, ndtri

from fimlreport.engine.arrays import Array, Index, Mask, chunks
from fimlreport.engine.linalg.batched import solve_lower
from fimlreport.engine.regression.least_squares import Regressions, Regressors

MOST_COMPONENTS = 512
EXACT_UP_TO = 2500  # features or samples; with more of both, the components are found by subspace iteration
FURTHEST = 4  # SDs; one wild value should not make a sample unlike all others
BOTH_FORMS_UP_TO = 1000  # features
LEADING = 24  # the components of each lender that stand in for the rest when one lender predicts another
NARROWNESS = 3  # of the Gaussian kernel: two samples a typical distance apart have the similarity exp(-3)
COMPARED = 5  # the components of each lender on which those who lack another layer are compared with the rest
RIDGES = np.geomspace(1e-3, 1e3, 13)


@dataclass(frozen=True)
class Scores:
    """Z, whose product Z Z' is the samples' similarity in a layer's residuals. A sample without the layer has zeros."""

    values: Array  # (n, k) in descending order of variance
    has: Mask  # (n,)

    @property
    def leading(self) -> Array:
        return self.values[:, :LEADING]


def layer_scores(values: Array, x: Array) -> Scores:
    """Return the scores of a layer (F, n), with NaN where missing, given the orthonormal predictors x (n, p)."""
    has = np.asarray(~np.isnan(np.fmax.reduce(values, axis=0, initial=np.nan)))
    if not has.any():
        return Scores(np.zeros((len(has), 0)), has)
    residuals = standard_residuals(values[:, has], x[has])
    own = _above_floor(residuals, has.sum() - np.linalg.matrix_rank(x[has]))
    scores = np.zeros((len(has), own.shape[1]))
    scores[has] = own / np.sqrt(max(len(residuals), 1))
    return Scores(scores, has)


def gaussian_scores(lenders: list[Array], x: Array) -> Array:
    """Return scores (n, k) for a Gaussian kernel on all the lenders' scores, which allows for curved relations.

    With many samples it is Nyström's approximation (Williams and Seeger 2001), from evenly spaced ones.
    """
    z = np.hstack([each / np.linalg.norm(each) for each in lenders])
    lengths = (z**2).sum(axis=1)
    landmarks = evenly_spaced(np.arange(len(z)), MOST_COMPONENTS)
    distances = lengths[:, None] + lengths[landmarks] - 2 * z @ z[landmarks].T
    similarity = np.exp(-NARROWNESS * distances / (2 * lengths.mean()))
    root = np.linalg.cholesky(similarity[landmarks] + 1e-8 * np.eye(len(landmarks)))
    features = solve_lower(root[None], similarity.T[None])[0].T
    return _above_floor((features - x @ (x.T @ features)).T, len(x) - int(np.count_nonzero(x.any(axis=0))))


def evenly_spaced(places: Index, most: int) -> Index:
    return places[np.unique(np.linspace(0, len(places) - 1, min(most, len(places))).astype(np.intp))]


def _above_floor(residuals: Array, df: int) -> Array:
    """Return the scores (n, k) of residuals (F, n), with each variance less that of the first component left out.

    That takes a multiple of the identity from the similarity, which a borrower could not tell from its own noise, as
    probabilistic PCA does (Tipping and Bishop 1999).
    """
    vectors, variances = principal_components(residuals, MOST_COMPONENTS + 1)
    kept = int(np.count_nonzero(variances > 1e-5 * variances.max(initial=0)))
    if kept and kept >= min(df, MOST_COMPONENTS + 1):
        kept = min(df, MOST_COMPONENTS + 1) - 1
        variances = variances - variances[kept]
    return np.asarray(vectors[:, :kept] * np.sqrt(variances[:kept]))


def standard_residuals(values: Array, x: Array) -> Array:
    """Return the rows' residuals from x, in their own SDs and as normal scores, with zero in an empty cell.

    The first form keeps straight relations straight, and the second spreads out what skew crowds together. A small
    layer gives every row in both forms, and a large one gives the two in turn. A row with no SD is left out.
    """
    regressors = Regressors.of(x, np.zeros((0, x.shape[1])))
    basis = regressors.x.astype(np.float32)
    step = 1 if len(values) <= BOTH_FORMS_UP_TO else 2
    parts = [np.zeros((0, len(x)), np.float32)]
    for part in chunks(len(values), len(x)):
        fit = Regressions(regressors, values[part])
        varies = fit.variance > 0
        residuals = (values[part] - fit.coefficients @ regressors.x.T)[varies].astype(np.float32)
        residuals /= np.sqrt(fit.variance[varies, None]).astype(np.float32)
        forms = np.vstack([residuals[::step].clip(-FURTHEST, FURTHEST), normal_scores(residuals[step - 1 :: step])])
        forms[np.isnan(forms)] = 0
        parts.append(forms - forms @ basis @ basis.T)
    return np.concatenate(parts)


def normal_scores(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Replace each row's values by the normal quantiles of their ranks. Ties share their mean rank, and NaN stays."""
    order = np.argsort(np.where(np.isnan(rows), np.inf, rows), axis=1)
    ordered = np.take_along_axis(rows, order, axis=1).ravel()
    opens_run = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    opens_run[:: rows.shape[1]] = True
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=len(ordered))
    twice_rank = np.repeat(2 * starts + lengths, lengths).reshape(rows.shape)
    twice_rank -= 2 * rows.shape[1] * np.arange(len(rows))[:, None]
    counts, place = np.unique(np.count_nonzero(~np.isnan(rows), axis=1), return_inverse=True)
    quantiles = ndtri(np.arange(2 * rows.shape[1]) / (2 * counts[:, None])).astype(np.float32)
    scores = np.empty_like(rows)
    np.put_along_axis(scores, order, quantiles[place[:, None], twice_rank], axis=1)
    return scores


def principal_components(rows: Array, most: int) -> tuple[Array, Array]:
    """Return the leading eigenvectors (n, k) and eigenvalues (k,) of R'R for `rows` R (F, n), with k up to `most`.

    R'R itself is formed only if it is small. A large R is first projected on its leading row space, found from a fixed
    start by subspace iteration (Halko, Martinsson and Tropp 2011).
    """
    if min(rows.shape) > EXACT_UP_TO:
        space = np.random.default_rng(0).standard_normal((len(rows), most + 32)).astype(rows.dtype)
        for _ in range(3):
            space = np.linalg.qr(rows @ (rows.T @ space))[0]
        rows = space.T @ rows
    wide = len(rows) < rows.shape[1]
    variances, vectors = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows).astype(float))
    variances = variances[::-1][:most].clip(0)
    vectors = vectors[:, ::-1][:, :most]
    if wide:
        vectors = rows.T @ vectors / np.sqrt(np.where(variances > 0, variances, np.inf))
    return vectors, variances


def completed_scores(lenders: list[Scores], x: Array) -> list[Array]:
    """Return each lender's scores (n, k), with those of the samples that lack it predicted from the other lenders.

    Zeros would say that such samples are average, which is false if they lack the layer for a reason that others show.
    """
    completed = []
    for lender in lenders:
        others = [other.leading for other in lenders if other is not lender and other.has[~lender.has].any()]
        values = lender.values
        if others:
            values = np.where(lender.has[:, None], values, _ridge_predictions(lender, np.hstack(others), x))
        completed.append(values - x @ (x.T @ values))
    return completed


def _ridge_predictions(lender: Scores, others: Array, x: Array) -> Array:
    """Regress each of a lender's scores on x and `others` (n, m), with the penalty on those that REML prefers."""
    has = lender.has
    projection = np.linalg.pinv(x[has], 1e-8)
    others = others - x @ (projection @ others[has])
    y = lender.values[has]
    df = has.sum() - np.linalg.matrix_rank(x[has])
    left, singular, right = np.linalg.svd(others[has], full_matrices=False)
    if not singular.any():
        return np.zeros(lender.values.shape)
    along = left.T @ y
    ratios = np.append(0, RIDGES * df / (singular**2).sum())
    signal = ratios[:, None] * singular**2
    squares = (y**2).sum(axis=0) - (signal / (1 + signal)) @ along**2
    ratio = ratios[(np.log1p(signal).sum(axis=1)[:, None] + df * np.log(squares.clip(1e-300))).argmin(axis=0)]
    return np.asarray(others @ right.T @ (along * ratio * singular[:, None] / (1 + ratio * singular[:, None] ** 2)))


def component_tests(scores: Array, null: Array, further: Array) -> Array:
    """Return the p-values (k,) of F tests that `further` columns (n, m) add to the design `null`, for scores (n, k)."""
    designs = (null, np.column_stack([null, further]))
    without, full = (Regressions(Regressors.of(x, np.zeros((0, x.shape[1]))), scores.T) for x in designs)
    df = without.df - full.df
    with np.errstate(all="ignore"):
        return np.asarray(fdtrc(df, full.df, ((without.squares - full.squares) / df / full.variance).clip(0)))
