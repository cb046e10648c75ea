"""A bootstrap by participant or by cluster, as a check on the model-based intervals."""

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, Index
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.batch import BatchFit
from fimlreport.models.costs import BUDGET, FitSize
from fimlreport.models.mixed import MixedModel
from fimlreport.progress import long_work
from fimlreport.results.estimates import KEYS
from fimlreport.results.simulation import Bootstrap, LeftOut
from fimlreport.simulation.simulator import batch_sizes
from fimlreport.simulation.targets import Target, last_focus_rows

USUAL = 1000  # resamples
FEWEST = 100
MATERIAL = 1.15  # a standard error that is too small by this factor takes 95% coverage down to 91%


def affordable(target: Target) -> int:
    """Return the resamples that fit the budget, or zero where those are too few for a percentile."""
    count = min(USUAL, int(BUDGET / FitSize.of(target.model).seconds) // 50 * 50)
    return count if count >= FEWEST else 0


def _resamples(people: Index, cluster: Index | None, size: int, rng: np.random.Generator) -> Index:
    """Draw `size` rows of `people`, or of their clusters, with replacement. Shorter rows end in -1."""
    if cluster is None:
        return rng.choice(people, (size, len(people)))
    own = np.unique(cluster[people], return_inverse=True)[1]
    count = own.max() + 1
    times = rng.multinomial(count, np.full(count, 1 / count), size)[:, own]
    totals = times.sum(axis=1)
    picks = np.full((size, totals.max()), -1)
    picks[np.arange(totals.max()) < totals[:, None]] = np.repeat(np.tile(people, size), times.ravel())
    return picks


def bootstrap(target: Target, resamples: int) -> Bootstrap:
    """Refit resamples of whole participants or clusters, and set their percentile intervals beside the model's."""
    model = target.model
    spec = model.design.panel.spec
    y = model.values
    rng = np.random.default_rng(spec.seed)
    order = model.design.panel.canonical_order
    people = order[model.used[order].any(axis=1)]
    batch = BatchFit(model.design, target.rows, spec, model.groups)
    # With many patterns, the largest arrays have a row for each of those and a column for each pair of slots.
    q = model.solution.y.shape[2]
    rows = model.solution.problem.data.x.shape[1]
    sizes = batch_sizes(resamples, max(len(people), 2 * q * rows), q)
    estimates: list[Array] = []
    with long_work() as progress:
        for size in sizes:
            progress(f"Resample {len(estimates) + 1:,} of {resamples:,}", len(estimates) / resamples)
            estimates.extend(batch.resampled(y, _resamples(people, model.design.panel.cluster, size, rng)))
    return _compared(target.estimates, np.array(estimates), spec.confidence)


def bootstrap_one_by_one(model: MixedModel, resamples: int) -> Bootstrap | LeftOut:
    """Do the same for a model whose resamples have designs of their own."""
    panel = model.panel
    wanted = model.rows if panel.series else last_focus_rows(panel, model.rows)
    estimates = focus_rows(panel, model.estimates) if panel.series else model.estimates
    estimates = pd.DataFrame(wanted.labels, columns=KEYS).merge(estimates.dropna(subset="estimate"))
    if not len(estimates):
        return LeftOut("the model gives no estimate to build on")
    labels = set(estimates[KEYS].itertuples(index=False, name=None))
    rows = wanted.take(np.array([label in labels for label in wanted.labels]))
    rng = np.random.default_rng(panel.spec.seed)
    order = panel.canonical_order
    people = order[(panel.seen.any(axis=1) & panel.known)[order]]
    draws = []
    with long_work() as progress:
        for done in range(resamples):
            progress(f"Resample {done + 1:,} of {resamples:,}", done / resamples)
            picks = _resamples(people, panel.block, 1, rng)[0]
            draws.append(model.resampled(rows, picks, None if panel.block is None else _new_blocks(picks, panel.block)))
    return _compared(estimates.drop(columns=["method", "n", "n_observed"]), np.array(draws), panel.spec.confidence)


def _new_blocks(picks: Index, block: Index) -> Index:
    """Number the blocks of a resample, in which each copy of a block is a new one."""
    copy = pd.Series(picks).groupby(picks).cumcount().to_numpy()
    return np.unique(block[picks] * len(picks) + copy, return_inverse=True)[1]


def _compared(estimates: pd.DataFrame, resampled: Array, confidence: float) -> Bootstrap:
    """Set the percentile intervals of the `resampled` estimates (resamples, c) beside the model's."""
    draws = pd.DataFrame(resampled)
    low = draws.quantile((1 - confidence) / 2)
    high = draws.quantile((1 + confidence) / 2)
    table = estimates.assign(bootstrap_se=draws.std(), bootstrap_low=low, bootstrap_high=high, estimable=draws.count())
    # By the intervals' widths, which a few wild resamples of a small study do not move.
    ratio = (high - low) / (table["ci_high"] - table["ci_low"])
    noise = 3 / np.sqrt(np.maximum(table["estimable"], 1))
    return Bootstrap(table.assign(width_ratio=ratio, disagrees=ratio > np.maximum(MATERIAL, 1 + noise)), len(draws))
