"""What every chunk of features needs to know. It holds no names and no ids, since it travels to other machines."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.design import Design, visit_design
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.models.batch import Attempt, attempts
from fimlreport.models.rows import MEAN, Rows, focus_terms, model_rows, slot_values
from fimlreport.results.estimates import Label
from fimlreport.screening.baselines import padded, padded_ties


@dataclass(frozen=True)
class JointPlan:
    x: Array  # (n, p) the columns that all features share; `ties` and `contrasts` allow for their baselines too
    ties: Array | None
    contrasts: Array  # (c, P)
    concerns: Mask  # (c, q) the slots that each row is about
    tested: Index  # the rows in the joint test
    effects: int  # how many of those each slot has
    attempts: tuple[Attempt, ...]
    reml: bool
    standard_errors: str
    capped: bool  # a slot with few values claims no more df than it has to spare


@dataclass(frozen=True)
class Plan:
    methods: tuple[str, ...]
    layers: int
    slots: tuple[Regressors, ...]  # each slot's own regression
    joint: JointPlan
    shared_means: bool  # a formula ties the visits together, so complete cases need the joint model too
    alone: bool  # there is one slot, so the joint model is its regression


@dataclass(frozen=True)
class Labels:
    """The rows that each feature has, as (layer, time, term)."""

    by_slot: list[Label]
    joint: list[Label]


def _reported(design: Design, term: str) -> bool:
    """A screen is about effects. Means stay only where there is nothing else."""
    return design.panel.focus is None or term.split("[")[0] != MEAN


def slot_regressors(design: Design, slot: int, among: Mask | slice = slice(None)) -> Regressors:
    """One slot's regression, for the participants in `among`."""
    own = visit_design(design)
    contrasts = [values[slot] for term, values in slot_values(own).items() if _reported(design, term)]
    return Regressors.of(own.matrix(slot)[among], np.array(contrasts))


def make_plan(design: Design, methods: tuple[str, ...]) -> tuple[Plan, Labels]:
    panel = design.panel
    rows = model_rows(design)
    rows = rows.take(np.array([_reported(design, term) for _, _, term in rows.labels]))
    terms = [term for term in slot_values(visit_design(design)) if _reported(design, term)]
    labels = Labels([(layer, time, term) for layer, time in panel.slots for term in terms], rows.labels)
    slots = tuple(slot_regressors(design, slot) for slot in range(len(panel.slots)))
    alone = labels.by_slot == labels.joint and len(slots) == 1 and not panel.spec.baseline
    return Plan(methods, len(panel.outcomes), slots, _joint_plan(design, rows), design.ties_visits, alone), labels


def _joint_plan(design: Design, rows: Rows) -> JointPlan:
    panel = design.panel
    spec = design.panel.spec
    effects = [term for term in focus_terms(panel) if term not in spec.contrasts]
    tested = np.flatnonzero([time in panel.times and term in effects for _, time, term in rows.labels])
    own = len(panel.outcomes) * bool(spec.baseline)
    return JointPlan(
        x=design.x,
        ties=None if design.ties is None else padded_ties(design.ties, own),
        contrasts=padded(rows.contrasts, own * len(panel.slots)),
        concerns=rows.slots != 0,
        tested=tested,
        effects=len(effects),
        attempts=attempts(design),
        reml=spec.likelihood == "reml",
        standard_errors=spec.standard_errors,
        capped=spec.standard_errors == "observed" and not design.ties_visits,
    )
