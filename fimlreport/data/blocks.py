"""What a study with `block` must be like."""

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import sums_by
from fimlreport.errors import InputError

MOST_WITHIN = 0.5  # of the variance of `focus`; with less inside blocks, its effect is a comparison of blocks


def has_block_robust_errors(panel: Panel) -> bool:
    """Say whether the likelihood's errors take only the blocks as independent.

    A block's intercept is the same at all times, but real sites and families also change in their own ways. That
    cancels from a comparison within blocks. So the default is robust where `focus` compares whole blocks over time.
    """
    spec = panel.spec
    if panel.block is None or spec.standard_errors != "observed":
        return panel.block is not None and spec.standard_errors == "sandwich"
    focus = panel.focus
    # At planned visits a screen fits each visit on its own, with intercepts of its own.
    is_repeated = panel.series is not None or (len(panel.visits) > 1 and not spec.screen)
    is_default = not (spec.covariance or spec.covariance_by)
    if not (is_default and is_repeated and focus and focus.scope == "participant"):
        return False
    known = ~np.isnan(focus.values[:, 0])
    block = np.unique(panel.block[known], return_inverse=True)[1]
    values = focus.values[known]
    columns = values if focus.levels is None else (values == focus.distinct).astype(float)
    within = columns - (sums_by(block, columns.T) / np.bincount(block)).T[block]
    return bool((within**2).sum() < MOST_WITHIN * (len(block) - block.max() - 1) * columns.var(axis=0).sum())


def check_blocks(panel: Panel) -> None:
    """Refuse blocks whose variance the data cannot tell from that of participants, or from a predictor's effect."""
    name = panel.spec.block
    assert panel.block is not None
    count = len(set(panel.block[panel.seen.any(axis=1)].tolist()))
    if count in (1, panel.seen.any(axis=1).sum()):
        how = "the same for everyone" if count == 1 else "different for everyone"
        raise InputError(f"'block' names {name}, which is {how} who is analysed. A block holds some of the samples.")
    if name in panel.predictors:
        raise InputError(f"'{name}' is both the 'block' and a predictor. Leave it out of one.")


def check_blocked_study(panel: Panel) -> None:
    """Refuse the first thing that a single study's random intercepts do not go with, with the reason."""
    spec = panel.spec
    instead = f"Give {spec.block} as 'cluster' instead, for standard errors that allow for it."
    for fault, what, why in (
        (spec.cluster, "'cluster'", "The model has one level above the participant. Choose one of the two."),
        (panel.censored, "values that have limits", f"Its likelihood takes every value as measured. {instead}"),
        (panel.eligible is not None, "'eligible_until', or visits after a time to an event", instead),
        (spec.paths, "'paths'", f"A relation within blocks need not be the one between them. {instead}"),
        (spec.known_covariance, "a known 'covariance'", "It estimates the covariance within blocks."),
        (spec.standard_errors == "kenward_roger", "'standard_errors: kenward_roger'", "Use observed or expected."),
    ):
        if fault:
            raise InputError(f"A study with 'block' does not take {what}. {why}")
    check_blocks(panel)
