"""A screen's many features and samples, reduced to the few numbers that a table or a figure shows."""

import numpy as np
import pandas as pd

from fimlreport.screening.missingness import Detection
from fimlreport.screening.slot_models import DetectionModel


def detection_by_abundance(detection: Detection, most_layers: int) -> pd.DataFrame:
    """Bin the features of each layer with undetected values, and return the bins' abundances and shares detected."""
    rows = []
    for layer in np.flatnonzero(detection.layers["not_detected"] > 0)[:most_layers]:
        known = np.flatnonzero(~np.isnan(detection.abundance[:, layer]))
        ordered = known[np.argsort(detection.abundance[known, layer], kind="stable")]
        for members in np.array_split(ordered, min(20, len(known) // 5)) if len(known) >= 10 else []:
            means = (each[members, layer].mean() for each in (detection.abundance, detection.share))
            rows.append((detection.features.layers[layer], len(members), *means))
    return pd.DataFrame(rows, columns=["layer", "features", "abundance", "detected"])


def fitted_detection(by_slot: dict[tuple[str, str], DetectionModel], bins: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each layer's detection curve, averaged over its visits, across the abundances of its `bins`."""
    fitted = {}
    for layer, own in bins.groupby("layer"):
        if curves := [each for slot, each in by_slot.items() if slot[0] == layer]:
            grid = np.linspace(own["abundance"].min() - curves[0].curve.spread / 2, own["abundance"].max(), 60)
            chances = np.mean([curve.detected(grid) for curve in curves], axis=0)
            fitted[str(layer)] = pd.DataFrame({"abundance": grid, "detected": chances})
    return fitted


def sample_quartiles(detection: Detection) -> pd.DataFrame:
    """Return the quartiles of the samples' shares, and how many are sparse, in each slot with undetected values."""
    rows = []
    for slot, shares in zip(detection.panel.slots, detection.sample_shares, strict=True):
        if len(shares := shares[~np.isnan(shares)]) and shares.min() < 1:
            low, median, high = np.quantile(shares, [0.25, 0.5, 0.75])
            rows.append((slot, low, median, high, int((shares < median / 2).sum())))
    return pd.DataFrame(rows, columns=["slot", "low", "median", "high", "sparse"])


def p_value_counts(family: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Count the features in equal bins of the p-value, with a column for each method that has any."""
    values = {method: family[f"{method}_p_value"].dropna() for method in methods}
    bins = 20 if len(family) >= 200 else 10
    counts = {method: np.histogram(p, bins, (0, 1))[0] for method, p in values.items() if len(p)}
    return pd.DataFrame(counts, np.arange(bins) / bins)
