"""Checks of a screen's samples: their levels, their detection rates, and where they lie among each other."""

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.screen.links import MAIN
from fimlreport.data.screen.scales import spread_through
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.features.normalisation import median_offsets
from fimlreport.engine.features.samples import far_above, nearest_groups, principal_components
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.notes import counted
from fimlreport.screening.missingness import FEWEST_FEATURES, Detection

FEWEST_SAMPLES = 4
MOST_NAMED = 10
OUTLYING = "is far from its group in most features"
SHIFTED = "lies well above or below the other samples"
SPARSE = "has far fewer features than the others"
COLUMNS = ["layer", "sample", "participant", "visit", "level", "detected", "pc1", "pc2", "pc1_share", "pc2_share"]


def sample_checks(detection: Detection, design: Design) -> pd.DataFrame:
    """Return a row for each sample of each layer that is large enough to check. It names samples, so it is private.

    `level` is the median deviation from the features' means, before any normalising. `finding` is empty for most.
    """
    layers = (_layer_checks(detection, design, layer) for layer in detection.features.layers)
    tables = [table for table in layers if table is not None]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*COLUMNS, "finding"])


def _layer_checks(detection: Detection, design: Design, layer: str) -> pd.DataFrame | None:
    features = detection.features
    visit, participant = features.samples(layer)
    if len(visit) < FEWEST_SAMPLES:
        return None
    members, slots, _ = features.cells(layer)
    common = members[detection.share[members[:, 0], features.layers.index(layer)] > 0.5]
    y = features.values[common[spread_through(len(common), len(visit))], slots, participant]
    y = y[np.fmax.reduce(y, axis=1, initial=-np.inf) > np.fmin.reduce(y, axis=1, initial=np.inf)]
    if len(y) < FEWEST_FEATURES:
        return None
    left = median_offsets(y)
    centred = y - np.nanmean(y, axis=1, keepdims=True)
    z = np.nan_to_num(centred / np.nanstd(y, axis=1, keepdims=True)).T
    scores, shares = principal_components(z)
    detected = detection.sample_shares[slots, participant]
    groups = np.unique(features.focus_groups()[participant, visit] + 1000 * visit, return_inverse=True)[1]

    finding = np.full(len(z), "", object)
    finding[far_above(-_within(detected, groups), 0.25 * float(np.median(detected)))] = SPARSE
    finding[far_above(_log_distances(z, ~np.isnan(y.T), groups), np.log(1.5))] = OUTLYING
    finding[far_above(np.abs(_within(left, groups)), 2 * float(np.nanmedian(np.abs(centred - left))))] = SHIFTED
    for place, resembled in _swaps(design, z, visit, participant).items():
        finding[place] = resembled
    level = features.offsets[layer][features.sample_rows(layer)] if layer in features.offsets else left
    cells = (layer, features.sample_names(layer), participant, visit, level, detected, *scores.T, *shares)
    return pd.DataFrame(dict(zip(COLUMNS, cells, strict=True))).assign(finding=finding)


def _within(values: Array, groups: Index) -> Array:
    """Return the values (m,) less their group's median."""
    return np.asarray(values - pd.Series(values).groupby(groups).transform("median"))


def _log_distances(z: Array, seen: Array, groups: Index) -> Array:
    """Return the log of each sample's root mean square distance from the mean of its group's other samples."""
    member = groups[:, None] == np.arange(groups.max() + 1)
    others = (member.T @ seen.astype(float))[groups] - 1
    known = (seen != 0) & (others > 0)
    gaps = z - ((member.T @ z)[groups] - z) / np.maximum(others, 1)
    squares = (known * gaps**2 * others / np.maximum(others + 1, 1)).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return np.asarray(np.log(np.maximum(np.where(squares > 0, squares, np.median(squares)), 1e-300)) / 2)


def _swaps(design: Design, z: Array, visit: Index, participant: Index) -> dict[int, str]:
    """Say, by place, which samples resemble another level of `focus`, once the other predictors are taken out."""
    panel = design.panel
    focus = panel.focus
    if focus is None or not focus.levels:
        return {}
    own = visit_design(design)
    others = [focus.name not in column.term for column in own.columns]
    found = {}
    for each in np.unique(visit):
        places = np.flatnonzero(visit == each)
        codes = np.broadcast_to(focus.values, (len(panel.y), len(panel.times)))[participant[places], each]
        levels, group = np.unique(codes.astype(np.intp), return_inverse=True)
        basis = orthonormalise(own.matrix(each)[participant[places]][:, others])[0]
        residuals = z[places] - basis @ (basis.T @ z[places])
        if panel.block is not None:  # only a sample's own block can show where it belongs
            block = panel.block[participant[places]]
            if (pd.Series(group).groupby(block).nunique() == 1).mean() > 0.25:
                continue
            residuals -= pd.DataFrame(residuals).groupby(block).transform("mean").to_numpy()
        if len(levels) > 1:
            nearest = nearest_groups(residuals, group)
            for place in np.flatnonzero(nearest != group):
                given, like = (focus.levels[levels[side[place]]] for side in (group, nearest))
                found[int(places[place])] = f"has {focus.name} {given} but resembles {like}, and may be swapped"
    return found


def named_findings(checks: pd.DataFrame) -> list[str]:
    """Return a line for each sample with a finding, for the terminal alone."""
    flagged = checks[checks["finding"] != ""]
    lines = [
        f"Check sample '{row.sample}'{'' if row.layer == MAIN else f' of {row.layer}'}: it {row.finding}."
        for row in flagged.head(MOST_NAMED).itertuples()
    ]
    if len(flagged) > MOST_NAMED:
        lines.append(
            f"So it is with {counted(len(flagged) - MOST_NAMED, 'more sample')}: see Screen.samples in Python."
        )
    return lines
