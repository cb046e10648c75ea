"""Variance that comes from missing values, and the degrees of freedom that it leaves."""

import numpy as np

from fimlreport.engine.arrays import Array


def observed_df(complete_df: Array, share_missing: Array) -> Array:
    """Barnard and Rubin's (1999) observed-data df. With no variance from missing values, the complete df stand."""
    shrunk = complete_df * (1 - share_missing) * (1 - 2 / (complete_df + 3))
    return np.where(share_missing > 1e-12, shrunk, complete_df)
