"""Whether a study's outcomes are so many that each gets a model of its own. docs/many-outcomes.md states the rule."""

from dataclasses import replace
from typing import get_args

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.exclusions import KEPT_BY_IMPUTATION
from fimlreport.data.panel import Panel
from fimlreport.errors import InputError
from fimlreport.notes import Note
from fimlreport.spec.methods import ReferenceBased

FEWEST_OUTCOMES = 4
ALWAYS_JOINT = 30  # values a participant, up to which one covariance holds them all
SOMETIMES_JOINT = 60  # and up to which it does so where the participants are many
PARTICIPANTS_PER_VALUE = 10
MOST_BASELINES = 20  # up to which every outcome is adjusted for all of them
JOINT_METHODS = ("mi", "ipw", "selection", *get_args(ReferenceBased))


def with_many_outcomes(panel: Panel) -> Panel:
    """Mark a study whose outcomes each get their own model. Refuse one that neither kind of model takes."""
    spec = panel.spec
    if spec.trend:
        return panel
    n, slots = panel.y.shape
    groups = len(np.unique(panel.variables[spec.covariance_by].values)) if spec.covariance_by else 1
    is_too_censored = panel.beyond_limits and not sizes.fits_censored(panel.under, groups)
    key = key_for_joint_model(panel)
    if spec.baseline and len(panel.outcomes) > MOST_BASELINES and not (key or panel.baselines):
        key = "'baseline' in a crossover, or as more than a slope to adjust for,"
    if panel.baselines:
        is_many = True
    elif slots > sizes.SLOTS:
        if key:
            instead = "Give that column as 'cluster'" if key == "'block'" else "Leave that out"
            raise InputError(
                f"{key} needs one joint model of all the outcomes, which takes {sizes.SLOTS} values a participant, and "
                f"the study has {slots:,}. {instead}, or choose fewer outcomes."
            )
        is_many = True
    else:
        is_poorly_known = slots > SOMETIMES_JOINT or n < PARTICIPANTS_PER_VALUE * slots or panel.beyond_limits
        needs_imputation = panel.unmodelled or panel.by_visit  # to keep those who lack such a predictor
        is_better = slots > ALWAYS_JOINT and is_poorly_known and not (spec.covariance or needs_imputation)
        is_many = (is_better or is_too_censored) and len(panel.outcomes) >= FEWEST_OUTCOMES and not key
    if is_many:
        sizes.check_many_outcomes(n, len(panel.outcomes), slots)
    elif is_too_censored and key and len(panel.outcomes) >= FEWEST_OUTCOMES:
        raise InputError(
            f"{key} needs one joint model of all the outcomes, and the study has too many values beyond a limit for "
            "that. Leave that out, or choose fewer outcomes."
        )
    if panel.beyond_limits:
        for under in np.split(panel.under, len(panel.outcomes) if is_many else 1, axis=1):
            sizes.check_censored(under, groups)
    return replace(panel, many_outcomes=True, notes=_without_imputation(panel.notes)) if is_many else panel


def _without_imputation(notes: tuple[Note, ...]) -> tuple[Note, ...]:
    """Take back the notes' promise that imputation keeps those whom FIML leaves out, since it will not run."""
    return tuple(replace(note, message=note.message.removesuffix(KEPT_BY_IMPUTATION)) for note in notes)


def key_for_joint_model(panel: Panel) -> str:
    """Return what the study asks for that only one model of all its outcomes gives, or nothing."""
    spec = panel.spec
    sensitivity = spec.sensitivity
    per_outcome = {"factor", "diagonal"} | ({*spec.structures} - {"unstructured", "known"} if panel.visits else set())
    asked = {
        "'screen'": spec.screen,
        **{f"'{key}'": getattr(spec, key) for key in ("association", "paths", "block", "imputation", "weighting")},
        **{f"The method {name}": name in (*spec.methods, spec.primary) for name in JOINT_METHODS},
        "'sensitivity: reference'": sensitivity and sensitivity.reference,
        "'sensitivity: log_odds'": sensitivity and sensitivity.log_odds,
        "'simulation'": spec.simulation and (spec.simulation.replicates or spec.simulation.bootstrap),
        "'measure_next'": spec.measure_next,
        "That 'covariance'": spec.covariance and spec.structures[0] not in per_outcome,
    }
    return next((key for key, value in asked.items() if value), "")
