"""Make samples comparable. Each function takes features by samples, (F, m)."""

import numpy as np

from fimlreport.engine.arrays import Array, Mask

POLISHES = 2  # further rounds, since a mean over some of the samples holds their offsets
LEAST_COUNT = 10  # in a library of the median size, and in all samples together, as in edgeR's filterByExpr
LEAST_TOTAL = 15


def median_offsets(y: Array) -> Array:
    """Return each sample's median deviation (m,) from the features' means, which is zero if it shares no feature.

    A plain median would be too high in a sample that lacks its low values.
    """
    y = y[np.count_nonzero(~np.isnan(y), axis=1) > 1]
    offsets = np.zeros(y.shape[1])
    for _ in range(1 + POLISHES if len(y) else 0):
        offsets = np.nan_to_num(sample_medians(y - np.nanmean(y - offsets, axis=1, keepdims=True)))
    return np.asarray(offsets - offsets.mean())


def sample_medians(y: Array) -> Array:
    """Return the median (m,) of each sample's values. One sort is several times faster than `np.nanmedian`."""
    ordered = np.sort(y.T)
    count = np.count_nonzero(~np.isnan(ordered), axis=1)
    return np.asarray(np.take_along_axis(ordered, np.column_stack([(count - 1) // 2, count // 2]), 1).mean(axis=1))


def quantile_normalised(y: Array) -> Array:
    """Give every sample the samples' mean distribution (Bolstad et al. 2003). Ties and NaN are treated as in limma."""
    grid = np.linspace(0, 1, len(y))
    ordered = [np.sort(column[~np.isnan(column)]) for column in y.T]
    target = np.mean([np.interp(grid, np.linspace(0, 1, len(own)), own) for own in ordered if len(own)], axis=0)
    ranks = [_ranks(column, own) / max(len(own) - 1, 1) for column, own in zip(y.T, ordered, strict=True)]
    return np.where(np.isnan(y), np.nan, np.interp(np.transpose(ranks), grid, target))


def _ranks(values: Array, ordered: Array) -> Array:
    """Return the ranks of `values` among `ordered`, from zero. Ties have their mean rank."""
    return np.asarray((np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - 1) / 2)


def expressed(counts: Array, basis: Array) -> Mask:
    """Say which features have enough reads in as many samples as the smallest group has (Chen et al. 2016).

    `basis` (m, p) is the design, orthonormal. That group's size is one over the largest leverage.
    """
    samples = 1 / (basis**2).sum(axis=1).max()
    if samples > 10:
        samples = 10 + 0.7 * (samples - 10)
    library = counts.sum(axis=0)
    enough = np.count_nonzero(counts >= LEAST_COUNT * library / np.median(library), axis=1)
    return np.asarray((enough >= samples - 1e-9) & (counts.sum(axis=1) >= LEAST_TOTAL))


def effective_library_sizes(counts: Array) -> Array:
    """Return the totals (m,) times their trimmed mean of M-values (Robinson and Oshlack 2010), with edgeR's trims."""
    library = counts.sum(axis=0)
    shares = counts / library
    upper = np.quantile(shares, 0.75, axis=0)
    reference = np.abs(upper - upper.mean()).argmin()
    log_factors = np.zeros(len(library))
    for sample in range(len(library)):
        pair = [sample, reference]
        both = shares[:, pair][shares[:, pair].all(axis=1)]
        first, second = np.log2(both).T
        variance = ((1 - both) / (both * library[pair])).sum(axis=1)
        kept = _central(first - second, 0.3) & _central(first + second, 0.05)
        if kept.any():
            log_factors[sample] = np.average((first - second)[kept], weights=1 / variance[kept])
    return np.asarray(library * 2 ** (log_factors - log_factors.mean()))


def _central(values: Array, trim: float) -> Mask:
    ranks = _ranks(values, np.sort(values))
    cut = np.floor(len(values) * trim)
    return np.asarray((ranks >= cut) & (ranks <= len(values) - 1 - cut))


def voom(counts: Array, library: Array, basis: Array) -> tuple[Array, Array]:
    """Return log2 counts per million, and their precision weights under the orthonormal design `basis` (m, p).

    A weight is one over the variance that the features' trend gives at the cell's fitted count (Law et al. 2014).
    """
    log_library = np.log2((library + 1) / 1e6)
    y = np.log2(counts + 0.5) - log_library
    fitted = y @ basis @ basis.T
    df = len(basis) - np.count_nonzero(basis.any(axis=0))
    if df < 1:
        return y, np.ones(y.shape)
    root_sd = (((y - fitted) ** 2).sum(axis=1) / df) ** 0.25
    grid, trend = lowess(y.mean(axis=1) + log_library.mean(), root_sd)
    return y, np.interp(fitted + log_library, grid, np.maximum(trend, 0.01)) ** -4


def lowess(x: Array, y: Array, span: float = 0.5) -> tuple[Array, Array]:
    """Return 100 points across x, and Cleveland's (1979) robust local linear fit at each."""
    grid = np.linspace(x.min(), x.max(), 100)
    gaps = x - grid[:, None]
    reach = np.quantile(np.abs(gaps), span, axis=1, keepdims=True)
    nearness = np.maximum(1 - np.abs(gaps / np.maximum(reach, 1e-9)) ** 3, 0) ** 3
    robustness = np.ones(len(x))
    for _ in range(4):
        weights = nearness * robustness + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * gaps).sum(axis=1)
        leaning = weights * (gaps - centre[:, None])
        trend = weights @ y - centre * (leaning @ y) / np.maximum((leaning * gaps).sum(axis=1), 1e-12)
        residuals = np.abs(y - np.interp(x, grid, trend))
        robustness = np.maximum(1 - (residuals / max(6 * float(np.median(residuals)), 1e-12)) ** 2, 0) ** 2
    return grid, trend
