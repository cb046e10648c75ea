"""What every chunk of features needs to know. It holds no names and no ids, since it travels to other machines."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fimlreport.data.blocks import check_blocks
from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.errors import InputError
from fimlreport.models.fallback import Attempt, attempts
from fimlreport.models.inference import takes_crossover_allowance
from fimlreport.models.rows import Rows, focus_terms, model_rows, slot_rows, slot_values
from fimlreport.results.estimates import Label
from fimlreport.screening.borrowing.corrections import SlotKernel
from fimlreport.screening.relation_fits import RelationSettings
from fimlreport.screening.responses import padded_ties
from fimlreport.screening.slot_models import SlotModel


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
    has_crossover_allowance: bool
    capped: bool  # a slot with few values claims no more df than it has to spare
    relations: RelationSettings | None = None  # between the layers, if the screen gives them


@dataclass(frozen=True)
class ChunkSettings:
    methods: tuple[str, ...]
    layers: int
    slots: tuple[Regressors, ...]  # each slot's own regression
    regressions: tuple[SlotModel, ...]  # those, then any changes from the first visit or a crossover's layers
    blocked: bool  # the slots have random intercepts, and so no joint model
    joint: JointSettings
    twins: Index  # for each of the joint model's rows, the same row among the regressions', or -1
    shared_means: bool  # a formula ties the visits together, so complete cases need the joint model too
    single_slot: bool  # there is one slot, so the joint model is its regression
    kernels: dict[int, SlotKernel] = field(default_factory=dict)  # of the slots that borrow from whole layers
    crossover: bool = False

    @property
    def regression_of_row(self) -> Index:
        """The place among `regressions` of each of their rows."""
        sizes = [len(each.regressors.contrasts) for each in self.regressions]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def designs(self) -> tuple[Array, ...]:
        return self.joint.x, self.joint.contrasts, *(slot.x for slot in self.slots)


def _reported(design: Design, term: str) -> bool:
    """A screen is about effects. Means stay only where there is nothing else."""
    return design.panel.focus is None or design.panel.term_named(term).kind != "mean"


def chunk_settings(design: Design, methods: tuple[str, ...]) -> tuple[ChunkSettings, list[Label], list[Label]]:
    """Return the settings, and the (layer, time, term) of each row of the slots' regressions and of the joint model."""
    panel = design.panel
    block = _block(design)
    own = visit_design(design)
    values = {term: each for term, each in slot_values(own).items() if _reported(design, term)}
    labels = [(layer, time, term) for layer, time in panel.slots for term in values]
    rows = model_rows(design) if block is None else slot_rows(own)
    rows = rows.take(np.array([_reported(design, term) for _, _, term in rows.labels]))
    by_slot = np.stack(list(values.values()), axis=1)
    slots = tuple(Regressors.of(own.matrix(slot), contrasts) for slot, contrasts in enumerate(by_slot))
    regressions = [SlotModel((slot,), regressors, block) for slot, regressors in enumerate(slots)]
    changes = [label for label in rows.labels if is_tested_change(panel, label)]
    for layer, time, _ in changes:
        pair = tuple(panel.slots.index((layer, visit)) for visit in panel.time_named(time).visits)
        n = len(panel.y)
        x = np.column_stack([np.ones(2 * n), np.arange(2 * n) >= n])
        regressions.append(SlotModel(pair, Regressors.of(x, np.array([[0.0, 1]])), np.tile(np.arange(n), 2)))
    for own_labels, regression in _over_periods(design, rows) if panel.crossover else ():
        changes += own_labels
        regressions.append(regression)
    places = {} if design.ties_visits else {label: place for place, label in enumerate(labels + changes)}
    settings = ChunkSettings(
        methods=methods,
        layers=len(panel.outcomes),
        slots=slots,
        regressions=tuple(regressions),
        blocked=block is not None,
        joint=_joint_settings(design, rows),
        twins=np.array([places.get(label, -1) for label in rows.labels]),
        shared_means=design.ties_visits,
        crossover=panel.crossover,
        single_slot=labels == rows.labels and len(slots) == 1 and not panel.spec.baseline,
    )
    return settings, labels + changes, rows.labels


def _over_periods(design: Design, rows: Rows) -> Iterator[tuple[list[Label], SlotModel]]:
    """Yield each layer's treatment effects in a crossover, and its regression of all periods within participants."""
    panel = design.panel
    periods = len(panel.times)
    participant = np.tile(np.arange(len(panel.y)), periods)
    terms = focus_terms(panel)
    for place, layer in enumerate(panel.outcomes):
        chosen = [name == layer and time in panel.headline_times and term in terms for name, time, term in rows.labels]
        own = rows.take(np.array(chosen))
        slots = tuple(range(place * periods, (place + 1) * periods))
        contrasts = own.contrasts.reshape(len(own.labels), -1, len(panel.outcomes))[:, :, place]
        regressors = Regressors.of(np.vstack([design.matrix(slot) for slot in slots]), contrasts)
        yield own.labels, SlotModel(slots, regressors, participant)


def is_tested_change(panel: Panel, label: Label) -> bool:
    """With visits and no predictor, a screen is about the changes in the mean."""
    return panel.focus is None and label[2] in focus_terms(panel) and panel.time_named(label[1]).kind == "change"


def _block(design: Design) -> Index | None:
    """Return the blocks that the fits allow for. A change within participants is free of their block's intercept."""
    panel = design.panel
    if panel.block is None or panel.crossover or (panel.focus is None and len(panel.visits) > 1):
        return None
    check_blocks(panel)
    if design.ties_visits:
        raise InputError(
            "A screen does not take 'block' with a 'formula' whose visits share effects. Use 'predictors'."
        )
    return panel.block


def _joint_settings(design: Design, rows: Rows) -> JointSettings:
    panel = design.panel
    spec = panel.spec
    effects = [term for term in focus_terms(panel) if term not in spec.contrasts]
    tested = np.flatnonzero([time in panel.times and term in effects for _, time, term in rows.labels])
    if changes := [place for place, label in enumerate(rows.labels) if is_tested_change(panel, label)]:
        tested = np.array(changes)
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
        has_crossover_allowance=takes_crossover_allowance(design),
        capped=spec.standard_errors == "observed" and not design.ties_visits,
    )
