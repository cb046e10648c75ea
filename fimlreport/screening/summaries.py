"""A screen's many features and samples, reduced to the few numbers that a table or a figure shows."""

import numpy as np
import pandas as pd

from fimlreport.screening.analysis import Screening


def detection_by_abundance(screening: Screening, most_layers: int) -> pd.DataFrame:
    """For the layers with values not detected: bins of features, with their mean abundance and share detected."""
    detection = screening.detection
    rows = []
    for layer in np.flatnonzero(detection.layers["not_detected"] > 0)[:most_layers]:
        for members in detection.abundance_bins(layer):
            means = (each[members, layer].mean() for each in (detection.abundance, detection.share))
            rows.append((screening.features.layers[layer], len(members), *means))
    return pd.DataFrame(rows, columns=["layer", "features", "abundance", "detected"])


def fitted_detection(screening: Screening, bins: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each layer's detection curve, averaged over its visits, across the abundances of its `bins`."""
    fitted = {}
    for layer, own in bins.groupby("layer"):
        if curves := [each.curve for slot, each in screening.curves.items() if screening.panel.slots[slot][0] == layer]:
            grid = np.linspace(own["abundance"].min() - curves[0].spread / 2, own["abundance"].max(), 60)
            chances = np.mean([curve.detected(grid) for curve in curves], axis=0)
            fitted[str(layer)] = pd.DataFrame({"abundance": grid, "detected": chances})
    return fitted


def sample_quartiles(screening: Screening) -> pd.DataFrame:
    """For each slot with a feature not detected: the quartiles of its samples' shares, and how many are sparse."""
    rows = []
    for slot, shares in zip(screening.panel.slots, screening.detection.sample_shares, strict=True):
        if len(shares := shares[~np.isnan(shares)]) and shares.min() < 1:
            low, median, high = np.quantile(shares, [0.25, 0.5, 0.75])
            rows.append((slot, low, median, high, int((shares < median / 2).sum())))
    return pd.DataFrame(rows, columns=["slot", "low", "median", "high", "sparse"])


def p_value_counts(family: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Features in equal bins of the p-value, with a column for each method that has any."""
    values = {method: family[f"{method}_p_value"].dropna() for method in methods}
    bins = 20 if len(family) >= 200 else 10
    counts = {method: np.histogram(p, bins, (0, 1))[0] for method, p in values.items() if len(p)}
    return pd.DataFrame(counts, np.arange(bins) / bins)
