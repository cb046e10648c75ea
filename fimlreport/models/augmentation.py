"""The joint model with further columns beside the outcomes: incomplete predictors, and auxiliaries."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.binning import indicators
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_slots
from fimlreport.data.variables import Variable, mean_filled
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.models.joint import JointModel, fit_joint
from fimlreport.models.overlap import SMALL_SHARE, aliased, beyond_seen, within_seen
from fimlreport.notes import Note, counted, info, listed, warning


def as_numbers(variables: Iterable[Variable]) -> dict[str, Array]:
    """Return the variables as columns (n,) by name. A category is an indicator of each level but its first."""
    present = (variable.without_empty_levels() for variable in variables)
    return {name: values for each in present for name, values in indicators(each, each.values[:, 0], False).items()}


def _having(panel: Panel) -> Mask:
    """Mark who has each slot, and then each incomplete predictor, (n, q + k). An auxiliary must overlap with all."""
    return np.column_stack([panel.seen, *(~lacking for lacking in panel.lacking.values())])


def usable_auxiliaries(design: Design) -> list[Variable]:
    """Return the auxiliaries that the model can hold, with any level that lacks overlap merged into another.

    One with no more values than a regression on the rest has coefficients would make the likelihood unbounded.
    """
    panel = design.panel
    least = min(design.x.shape[1] + len(panel.slots) + len(panel.auxiliary), len(panel.y) // 2)
    enough = (each for each in panel.auxiliary.values() if np.count_nonzero(~np.isnan(each.values)) > least)
    merged = filter(None, (within_seen(each, _having(panel), design.x.shape[1]) for each in enough))
    return [each for each in merged if not _is_aliased(design, each)]


def _is_aliased(design: Design, variable: Variable) -> bool:
    columns = list(as_numbers([variable]).values())
    return bool(columns) and aliased(design.x, np.column_stack(columns), _having(design.panel))


def augmented_values(panel: Panel, predictors: tuple[str, ...], further: dict[str, Array]) -> Array:
    """Return the outcomes, the predictors and the further columns side by side, (n, q + added).

    A change from an incomplete baseline becomes the later value itself, which is known where the change is not.
    """
    given = np.array([panel.variables[name].values[:, 0] for name in predictors]).reshape(-1, len(panel.y)).T
    return np.column_stack([panel.y + mean_filled(given) @ baseline_slots(panel, predictors), given, *further.values()])


def fit_augmented(design: AugmentedDesign, y: Array) -> JointModel:
    """Fit as `fit_joint` does, except that an added column gives way to any outcome that it determines."""
    spec = design.panel.spec
    q = len(design.panel.slots)
    model = fit_joint(design, y, spec.structures, spec.likelihood == "reml")
    if intruders := [max(slots) for slots in model.dependent if slots[0] < q <= max(slots)]:
        return fit_augmented(design, np.where(np.isin(np.arange(y.shape[1]), intruders), np.nan, y))
    return model


def unused_notes(model: JointModel, design: Design) -> Iterator[Note]:
    """Yield notes on the auxiliaries that `model` lacks or holds in part. With none left, `design` adds no slot."""
    panel = design.panel
    added = design.added if isinstance(design, AugmentedDesign) else ()
    fitted = dict(zip(added, map(np.any, model.used.T[len(panel.slots) :]), strict=True))
    usable = {each.name: each for each in usable_auxiliaries(design)}
    unused = []
    for name, each in panel.auxiliary.items():
        used = each.name in usable and any(map(fitted.get, as_numbers([usable[each.name]])))
        beyond = beyond_seen(each, _having(panel), design.x.shape[1])
        if beyond.any():
            slots = listed(compress((*panel.slot_names, *panel.lacking), beyond.sum(axis=0)), joiner="or")
            done = "Those levels are merged with the commonest other one" if used else "It is left out"
            count = int(beyond.any(axis=1).sum())
            note = warning if count > SMALL_SHARE * len(beyond) else info
            yield note(
                "auxiliary_without_overlap",
                f"At some values of the auxiliary {name} ({counted(count, 'participant')}), nobody has {slots}."
                f" {done}, so the estimates assume that those missing values are like other participants'.",
            )
        elif not used:
            unused.append(name)
    if unused:
        why = "too few values, or are constant, or follow exactly from other columns among those with an outcome"
        yield info("unused_auxiliary", f"Left out, as auxiliaries that have {why}: {listed(unused)}.")


def outcome_loglik(model: JointModel) -> float:
    """Return the model's log-likelihood, less the log density of the added columns at the fitted parameters."""
    solution = model.solution
    q = len(model.design.panel.slots)
    marginal = Conditional(solution.residuals[..., q:], solution.covariance[:, q:, q:], solution.groups)
    return float(model.criteria["loglik"] - marginal.loglik[0])


def fitted_slots(model: JointModel, given: slice) -> Mask:
    """Mark the slots (groups, slots) that are in the fit, and that someone has with each of the `given` slots."""
    return np.asarray((diagonal(model.together) > 0) & (model.together[:, given] > 0).all(axis=1))


@dataclass(frozen=True)
class OutcomeMarginal(JointModel):
    """An augmented model as the notes see it, with its outcomes' slots alone."""

    augmented: JointModel | None = None

    @classmethod
    def of(cls, model: JointModel) -> "OutcomeMarginal":
        own = tuple(slots for slots in model.dependent if max(slots) < len(model.design.panel.slots))
        return cls(model.design, model.solution, model.structure, model.ridge, model.groups, own, model.rejected, model)

    @cached_property
    def together(self) -> Array:
        assert self.augmented is not None
        return self.augmented.together[:, : len(self.design.panel.slots), : len(self.design.panel.slots)]

    @cached_property
    def used(self) -> Mask:
        assert self.augmented is not None
        return self.augmented.used[:, : len(self.design.panel.slots)]
