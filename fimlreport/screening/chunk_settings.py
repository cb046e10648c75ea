"""What every chunk of features needs to know. It holds no names and no ids, since it travels to other machines."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.design import Design, visit_design
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.models.fallback import Attempt, attempts
from fimlreport.models.rows import Rows, focus_terms, model_rows, slot_values
from fimlreport.results.estimates import Label
from fimlreport.screening.baselines import padded_ties


@dataclass(frozen=True)
class JointSettings:
    x: Array  # (n, p) the columns that all features share; `ties` and `contrasts` allow for their baselines too
    ties: Array | None
    contrasts: Array  # (c, P)
    concerns: Mask  # (c, q) the slots that each row is about
    tested: Index  # the rows in the joint test
    attempts: tuple[Attempt, ...]
    reml: bool
    standard_errors: str
    capped: bool  # a slot with few values claims no more df than it has to spare


@dataclass(frozen=True)
class ChunkSettings:
    methods: tuple[str, ...]
    layers: int
    slots: tuple[Regressors, ...]  # each slot's own regression
    joint: JointSettings
    shared_means: bool  # a formula ties the visits together, so complete cases need the joint model too
    single_slot: bool  # there is one slot, so the joint model is its regression


def _reported(design: Design, term: str) -> bool:
    """A screen is about effects. Means stay only where there is nothing else."""
    return design.panel.focus is None or design.panel.term_named(term).kind != "mean"


def slot_regressors(design: Design, slot: int, among: Mask | slice = slice(None)) -> Regressors:
    """Return one slot's design and contrasts, for the participants in `among`."""
    own = visit_design(design)
    contrasts = [values[slot] for term, values in slot_values(own).items() if _reported(design, term)]
    return Regressors.of(own.matrix(slot)[among], np.array(contrasts))


def chunk_settings(design: Design, methods: tuple[str, ...]) -> tuple[ChunkSettings, list[Label], list[Label]]:
    """Return the settings, and the (layer, time, term) of each row of the slots' regressions and of the joint model."""
    panel = design.panel
    rows = model_rows(design)
    rows = rows.take(np.array([_reported(design, term) for _, _, term in rows.labels]))
    terms = [term for term in slot_values(visit_design(design)) if _reported(design, term)]
    labels = [(layer, time, term) for layer, time in panel.slots for term in terms]
    slots = tuple(slot_regressors(design, slot) for slot in range(len(panel.slots)))
    single_slot = labels == rows.labels and len(slots) == 1 and not panel.spec.baseline
    joint = _joint_settings(design, rows)
    return (
        ChunkSettings(methods, len(panel.outcomes), slots, joint, design.ties_visits, single_slot),
        labels,
        rows.labels,
    )


def _joint_settings(design: Design, rows: Rows) -> JointSettings:
    panel = design.panel
    spec = panel.spec
    effects = [term for term in focus_terms(panel) if term not in spec.contrasts]
    tested = np.flatnonzero([time in panel.times and term in effects for _, time, term in rows.labels])
    own = len(panel.outcomes) if spec.baseline else 0
    return JointSettings(
        x=design.x,
        ties=None if design.ties is None else padded_ties(design.ties, own),
        contrasts=np.pad(rows.contrasts, ((0, 0), (0, own * len(panel.slots)))),
        concerns=rows.slots != 0,
        tested=tested,
        attempts=tuple(attempts(design, spec.structures)),
        reml=spec.likelihood == "reml",
        standard_errors=spec.standard_errors,
        capped=spec.standard_errors == "observed" and not design.ties_visits,
    )
