"""What kind of values a layer holds, as far as the values themselves show."""

import numpy as np

from fimlreport.data.validation.values import sampled, wanted_log
from fimlreport.data.variables import skewness
from fimlreport.engine.arrays import Array

PANEL = 200  # a layer with fewer features is a targeted panel, most of which may truly change
DEEPER_THAN_TPM = 2e6  # a sample's total
OFTEN_WHOLE = 0.25  # of estimated counts are whole, as a gene's are if it shares no read; far fewer TPM are
ABOVE_LOGS = 100  # no log of a measurement is this large


def spread_through(features: int, samples: int) -> slice:
    """Return every so many features: enough to judge the samples by, and few enough to be quick."""
    return slice(None, None, max(features // int(np.clip(100_000 // samples, 500, 2000)), 1))


def are_counts(values: Array) -> bool:
    """Say whether features by samples, (F, m), are reads: whole numbers, or estimates of them beside true zeros."""
    if not values.min() >= 0 or values.max() < 100:  # NaN fails too
        return False
    some = sampled(values)
    least = values.min(where=values > 0, initial=np.inf)
    if skewness(some) < 1.5:
        return False
    if (some % 1).any():
        is_deep = np.median(values.sum(axis=0)) > DEEPER_THAN_TPM
        often_whole = np.mean(some[some > 0] % 1 == 0) > OFTEN_WHOLE
        return bool(values.min() == 0 and least <= 10 and (is_deep or often_whole))
    return bool(least <= (10 if values.min() == 0 else 1000))


def are_raw(values: Array) -> bool:
    """Say whether the values are unlogged intensities, counts or concentrations."""
    return bool(wanted_log(values, "")) or are_counts(values) or _are_large_and_skewed(values)


def _are_large_and_skewed(values: Array) -> bool:
    """Say whether the values are raw though their logs are skewed too, as by a detection floor or by tiny estimates."""
    some = sampled(values)
    some = some[some > 0]
    if len(some) < 20 or (values < 0).any():
        return False
    return bool(np.quantile(some, 0.99) > ABOVE_LOGS and skewness(some) > 2.5 > skewness(np.log(some)))


def _bulk(values: Array) -> Array:
    """Return the 1%, 50% and 99% quantiles of a sample of the values, or zeros if none of it is positive."""
    some = sampled(values)
    return np.asarray(np.nanquantile(some, [0.01, 0.5, 0.99]) if (some > 0).any() else np.zeros(3))


def are_log_intensities(values: Array) -> bool:
    """Say whether the values lie where an instrument's log2 intensities do, as ratios and most other scales do not."""
    low, middle, high = _bulk(values)
    return bool(low > 0 and middle > 10 and low + 4 < high < 45)


def could_be_log10_intensities(values: Array) -> bool:
    """Say whether the values lie where log10 intensities do. Log counts per million reach lower, and span more."""
    low, middle, high = _bulk(values)
    return bool(low > 3 and middle <= 10 and low + 1.2 < high < low + 5.5)
