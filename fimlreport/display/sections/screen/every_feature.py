"""Every feature's results, as the columns from which features.js makes the report's table and opens a feature.

Numbers are rounded here to the digits that the page shows, and repeated texts become places in a list, so that
20,000 features in three layers take about 3 MB.
"""

from bisect import bisect_left
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.screen.search import search_names
from fimlreport.disclosure.screen import shown_by_method, shown_detection
from fimlreport.display import words
from fimlreport.display.sections.screen.labels import (
    dimensions,
    distinct_methods,
    family_name,
    layer_name,
    place,
    short_name,
    small,
)
from fimlreport.display.sections.screen.ranking import FILTERS, delta_text, effect_heading, ranked
from fimlreport.engine.arrays import Array
from fimlreport.methods.registry import LEGENDS
from fimlreport.notes import listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.keys import CENSORED, CURVE

MOST_EFFECTS = 200_000  # in one page, which is then about 10 MB
MOST_GROUPS = 12


def kept_rows(screening: Screening) -> pd.DataFrame:
    """Return the `ranked` rows that the page holds: all, or else those of the features that rank highest."""
    rows = ranked(screening)
    sizes = rows.groupby("feature", sort=False).size()
    return rows[rows["feature"].isin(sizes.index[sizes.cumsum() <= MOST_EFFECTS])]


def every_feature(screening: Screening) -> dict[str, Any]:
    """Return the page's data. A column under `rows` or `methods` has an entry for each of the `kept_rows`."""
    rows = kept_rows(screening)
    features = screening.features
    kept = np.flatnonzero(features.columns.index.isin(rows["feature"]))
    names = search_names(features)
    own = screening.statuses.iloc[kept]
    methods = distinct_methods(screening)
    hits = rows[rows["hit"]]
    deltas = pd.Series([delta_text(screening.panel, row) for row in hits.itertuples()], hits.index, object)
    has_joint_test = "q_value" in own and bool(dimensions(screening))
    return {
        "comparisons": [family_name(screening, row) for row in screening.hit_counts.itertuples()],
        "features": {
            "shown": [short_name(row) for row in own.itertuples()],
            "names": ["\n".join(names[feature]) for feature in own["feature"]],
            "jointQ": _p_values(own["q_value"]) if has_joint_test else None,
        },
        "effectHeading": effect_heading(screening.panel),
        "jointOver": listed(dimensions(screening)),
        "untested": [
            "\n".join(names[feature])
            for feature in features.columns.index[np.flatnonzero(~features.present.any(axis=1))]
        ],
        "filters": [{"name": name, "rows": np.flatnonzero(rows[column])} for column, name in FILTERS.items()],
        "rows": {
            "feature": pd.Index(own["feature"]).get_indexer(pd.Index(rows["feature"])),
            "comparison": rows["comparison"].to_numpy(),
            "lead": pd.Index(methods).get_indexer(pd.Index(rows["method"])),
            "evidence": _whole(-100 * np.log10(np.maximum(rows["p_value"].to_numpy(), 1e-300))),
            "firmness": _whole(100 * rows["delta_in_sd"].abs().to_numpy()),
            "presenceQ": _p_values(rows["presence_q_value"]),
            "instead": _coded(rows["instead"]),
            "finding": _coded(rows["finding"]),
            "delta": _coded(deltas.reindex(rows.index, fill_value="")),
        },
        "methods": [_method(screening, method, rows) for method in methods],
        "detection": _detection(screening, kept),
    }


def _coded(texts: "pd.Series[str]") -> dict[str, Any]:
    codes, distinct = pd.factorize(texts)
    return {"texts": [str(text) for text in distinct], "codes": codes}


def _whole(values: Array) -> np.ndarray:
    """Round to whole numbers, with None for a missing one."""
    known = np.isfinite(values)
    whole = np.rint(np.where(known, values, 0)).astype(np.int64).astype(object)
    whole[~known] = None
    return whole


def _p_values(values: "pd.Series[float]") -> dict[str, Any]:
    """Return p- or q-values as places in a rising list of their texts. Missing ones come last."""
    rising, places = np.unique(values.to_numpy(float), return_inverse=True)
    starts = [0]
    while (end := _end_of_text(rising, starts[-1])) < len(rising):
        starts.append(end)
    return {"texts": [small(rising[start]) for start in starts], "codes": np.searchsorted(starts, places, "right") - 1}


def _end_of_text(rising: np.ndarray, start: int) -> int:
    """Return the next place at which a value reads otherwise. Bisection spares formatting each of them."""
    text = small(rising[start])
    return bisect_left(rising, True, start, key=lambda value: small(value) != text)


def _method(screening: Screening, method: str, rows: pd.DataFrame) -> dict[str, Any]:
    """Return a method's results. Estimates are in units of their last digit, which is the second of their error."""
    results = shown_by_method(screening, method).loc[rows.index]
    estimate = results["estimate"].to_numpy()
    if method in (CURVE, CENSORED) or (rows["method"] == method).any():
        estimate = np.where(rows["estimate"].isna(), np.nan, estimate)  # no fold change where one group has no value
    like = np.fmax(results["se"].to_numpy(), 1e-9 * np.abs(estimate))
    decimals = np.maximum(1 - np.floor(np.log10(np.where(like > 0, like, 1))), 0)
    unit = np.where(np.isnan(estimate), np.nan, 10**-decimals)
    return {
        "name": words.method_name(method),
        "colour": LEGENDS[method].colour,
        "decimals": decimals.astype(int),
        "estimate": _whole(estimate / unit),
        "low": _ends(results["ci_low"].to_numpy() / unit),
        "high": _ends(results["ci_high"].to_numpy() / unit),
        "p": _p_values(results["p_value"]),
        "q": _p_values(results["q_value"]),
    }


def _ends(units: Array) -> np.ndarray:
    """Round intervals' ends. One near zero keeps its first digit, and so shows which side of zero it is on."""
    ends = _whole(units)
    near = np.abs(units) <= 0.5
    ends[near] = [float(f"{value:.0e}") for value in units[near]]
    return ends


def _detection(screening: Screening, kept: np.ndarray) -> dict[str, Any]:
    """Count, as features by places by groups, the samples in which each was `detected` and those that were `run`."""
    detection = screening.detection
    grouped = shown_detection(screening)
    groups: tuple[str, ...] = ("All samples",)
    detected = detection.count[..., None]
    run = (detection.run.sum(axis=1) - detection.not_assayed)[..., None]
    if grouped and len(grouped.levels) <= MOST_GROUPS:
        groups = grouped.levels
        detected = grouped.detected
        run = grouped.assayed
    counts = np.stack([detected[kept], run[kept]]) * detection.sought[kept, :, None]
    places = [place(screening, *slot) for slot in detection.panel.slots]
    if screening.panel.series:  # its slots are each participant's first, second and later samples
        counts = detection.by_layer(counts.swapaxes(2, 3)).swapaxes(2, 3).astype(np.intp)
        places = [layer_name(screening, layer) for layer in screening.features.layers]
    return {"groups": list(groups), "places": places, "detected": counts[0].ravel(), "run": counts[1].ravel()}
