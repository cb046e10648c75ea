"""From a screen's values as they were read to those that are fitted."""

from dataclasses import replace

import numpy as np

from fimlreport.data.screen.panel import FeaturePanel, from_baseline
from fimlreport.data.screen.scales import spread_through
from fimlreport.data.trend.keys import refuse
from fimlreport.engine.arrays import Index, Mask
from fimlreport.engine.features.plexes import alike_samples, lost_together, share_lost_together
from fimlreport.screening.normalising import normalised

FEWEST_INCOMPLETE = 20  # features, to see that losses go together
MOSTLY = 0.5  # of the losses are of whole plexes
NEARLY_ALL = 0.85  # or this many, if they are a predictor's levels, from which a feature may truly be absent


def prepared(features: FeaturePanel) -> FeaturePanel:
    """Normalise, take out the values beyond limits, part the baseline off, and mark what was not assayed."""
    features = normalised(features)
    if features.spec.trend and features.under is not None:
        refuse("values beyond a limit in a screen", "each feature would need draws of its own. Give it a study.")
    if features.spec.trend and features.weights is not None:
        refuse("counts", "the mixed model has no weights. Give log counts per million, and 'normalise: none'.")
    if features.under is not None or features.normalisation:
        features = replace(features, recorded=features.values)
    if features.under is not None:
        features = replace(features, values=np.where(features.under == 0, features.values, np.nan))
    if features.spec.baseline:
        return from_baseline(features)
    missing = np.isnan(features.values)
    not_assayed = None
    for layer in features.layers:
        cells = features.cells(layer)
        lost = missing[cells]
        if layer not in features.limited and (plex := _plexes(features, layer, lost)) is not None:
            if not_assayed is None:
                not_assayed = np.zeros(features.values.shape, bool)
            not_assayed[cells] = lost_together(lost, plex) & ~lost.all(axis=1, keepdims=True)
    return replace(features, not_assayed=not_assayed)


def _plexes(features: FeaturePanel, layer: str, lost: Mask) -> Index | None:
    """Return each sample's plex (m,), if the layer's losses (F, m) are mostly of whole sets of samples.

    The sets are those that the losses themselves show, or the levels of a column that the study names.
    """
    lost = lost[lost.any(axis=1) & ~lost.all(axis=1)]
    if len(lost) < FEWEST_INCOMPLETE:
        return None
    lost = lost[spread_through(*lost.shape)]
    panel = features.panel
    visit, participant = features.samples(layer)
    shape = (len(panel.y), len(panel.times))
    levels = {
        name: np.unique(np.broadcast_to(variable.values, shape)[participant, visit], return_inverse=True)[1]
        for name, variable in panel.variables.items()
    }
    modelled = [visit, *(levels[name] for name in panel.predictors)]
    best = None
    most = 0.0
    for plex in (alike_samples(lost), *levels.values()):
        are_pairs = np.median(np.bincount(plex)) < 3  # two samples of one patient lack a low feature together anyway
        is_modelled = any(_same_sets(plex, each) for each in modelled)
        share = share_lost_together(lost, plex)
        if share > max(most, NEARLY_ALL if is_modelled or are_pairs else MOSTLY):
            best, most = plex, share
    return best


def _same_sets(first: Index, second: Index) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))
