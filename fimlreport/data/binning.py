"""Summaries in bins, so that no figure or table shows one participant's value."""

import numpy as np

from fimlreport.data.terms import factors_of
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index

SMALLEST_CELL = 5  # no mean or quantile of fewer participants than this is kept
FEWEST = 3  # participants that a shared estimate must rest on: the mean of two, with its error, gives both values
FEW_VALUES = 6  # a numeric column with no more distinct values than this is shown by value
BIN_NAMES = {2: ("lower half", "upper half"), 3: ("lowest third", "middle third", "highest third")}


def quantile_bins(values: Array, most: int) -> Index:
    """Number the values' bins from 0. Equal values share a bin, and bins hold about equally many."""
    count = max(min(most, len(values) // SMALLEST_CELL), 1)
    edges = np.quantile(values, np.arange(1, count) / count) if len(values) else values
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def bin_means(bins: Index, values: Array) -> Array:
    """Return the mean of the values in each bin."""
    return np.asarray(np.bincount(bins, values) / np.maximum(np.bincount(bins), 1))


def group_means(values: Array, groups: Index, count: int) -> Array:
    """Return the mean of the known values in each of `count` groups, or NaN where a group has too few.

    If those groups hold only one or two values, the overall mean less the others' would give them back. Each other
    mean is then rounded to a step of two SDs over its group's size, which moves it by a fraction of its error.
    """
    known = ~np.isnan(values)
    sizes = np.bincount(groups[known], minlength=count)
    shown = sizes >= SMALLEST_CELL
    means = np.where(shown, np.bincount(groups[known], values[known], count) / np.maximum(sizes, 1), np.nan)
    if 0 < sizes[~shown].sum() < FEWEST and (spread := values[known].std()):
        steps = 2 * spread / np.maximum(sizes, 1)
        return np.asarray(np.round(means / steps) * steps)
    return means


def as_groups(variable: Variable) -> tuple[Array, tuple[str, ...]]:
    """Return the variable's group at each of its values (NaN where missing), and the groups' names."""
    if variable.levels is not None:
        return variable.values, variable.levels
    known = ~np.isnan(variable.values)
    groups = np.full(known.shape, np.nan)
    distinct, places = np.unique(variable.values[known], return_inverse=True)
    if len(distinct) <= FEW_VALUES and len(places) >= SMALLEST_CELL * len(distinct):
        groups[known] = places
        return groups, tuple(f"{value:g}" for value in distinct)
    groups[known] = bins = quantile_bins(variable.values[known], 3)
    return groups, BIN_NAMES.get(int(bins.max(initial=0)) + 1, ("all",))


def indicators(variable: Variable, values: Array, with_reference: bool) -> dict[str, Array]:
    """Return `values` of the variable as numeric columns by name: itself, or an indicator of each level."""
    if variable.levels is None:
        return {variable.name: values}
    first = 0 if with_reference and len(variable.levels) > 2 else 1
    factors = list(enumerate(factors_of(variable)))[first:]
    return {factor.label: np.where(np.isnan(values), np.nan, values == place) for place, factor in factors}
