"""Who lends to each slot, and the kernel that its features share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.borrowing.kernel import learn_kernel
from fimlreport.engine.borrowing.scores import Scores, completed_scores, evenly_spaced, layer_scores
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.models.augmentation import as_numbers
from fimlreport.screening.borrowing.corrections import SlotKernel
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import SlotModel

COLUMNS = "the auxiliary columns"  # together, they are one lender
SAMPLE_CELLS = 300_000  # about this many values teach the kernel
FEWEST_SAMPLED = 200  # and at least this many features
LEAST_REACH = 0.2  # among those who lack a slot, as a share of the best lender's
BASELINE = -1  # the visit before those that are analysed, in a study of changes


@dataclass(frozen=True)
class Lender:
    name: str  # a layer's, or `COLUMNS`
    visit: int | None  # None for the columns
    has: Mask  # (n,)


class Lending:
    """A slot borrows from the other layers at its visit, and from every layer's nearest visits before and after."""

    def __init__(self, features: FeaturePanel, models: Mapping[int, SlotModel], asked: bool) -> None:
        self.features = features
        self.panel = features.panel
        self.models = models
        self.asked = asked or bool(features.spec.auxiliary)  # then empty cells are reason enough to borrow
        self._scores: dict[tuple[str, int | None], Scores] = {}

    def _values(self, name: str, visit: int | None) -> Array:
        """Return a lender's values (F, n)."""
        panel = self.panel
        if visit is None:
            return np.array(list(as_numbers(panel.auxiliary.values()).values())).reshape(-1, len(panel.y))
        if name in panel.auxiliary_layers:  # it still has any visits up to the baseline
            return panel.auxiliary_layers[name][:, visit - len(panel.times)][:, panel.origin]
        layer = self.features.layers.index(name)
        present = self.features.present[:, layer]
        if visit == BASELINE:
            return self.features.baselines[present, layer]
        return self.features.values[present, layer * len(panel.times) + visit]

    @cached_property
    def lenders(self) -> list[Lender]:
        panel = self.panel
        visits = range(len(panel.times))
        found = [
            Lender(layer, panel.times.index(time), run)
            for (layer, time), run in zip(panel.slots, panel.seen.T, strict=True)
        ]
        further: list[tuple[str, int | None]] = [(name, visit) for name in panel.auxiliary_layers for visit in visits]
        if self.features.spec.baseline:
            further += [(name, BASELINE) for name in (*self.features.layers, *panel.auxiliary_layers)]
        for name, visit in [*further, (COLUMNS, None)]:
            found.append(Lender(name, visit, np.asarray(~np.isnan(self._values(name, visit)).all(axis=0))))
        return [lender for lender in found if lender.has.any()]

    def lenders_of(self, slot: int) -> list[Lender]:
        layer, time = self.panel.slots[slot]
        visit = self.panel.times.index(time)
        run = {(each.name, each.visit) for each in self.lenders}

        def is_nearest(lender: Lender) -> bool:
            first, last = sorted((visit, visit if lender.visit is None else lender.visit))
            return run.isdisjoint((lender.name, between) for between in range(first + 1, last))

        return [each for each in self.lenders if is_nearest(each) and (each.name, each.visit) != (layer, visit)]

    def other_layers(self, slot: int) -> list[Lender]:
        """List the slot's lenders but its own layer, each at its closest visit, or the earlier of two as close."""
        layer, time = self.panel.slots[slot]
        visit = self.panel.times.index(time)
        others = [each for each in self.lenders_of(slot) if each.name != layer]
        return [
            min(
                (each for each in others if each.name == name),
                key=lambda each: (abs((each.visit or 0) - visit), each.visit),
            )
            for name in dict.fromkeys(each.name for each in others)
        ]

    def spoken_for(self, slot: int) -> Mask:
        """Mark the samples (n,) that lack the slot, and that have another layer or an auxiliary."""
        others = [each.has for each in self.lenders_of(slot) if each.name != self.panel.slots[slot][0]]
        return np.asarray(~self.panel.seen[:, slot] & np.any(others, axis=0))

    @cached_property
    def slots(self) -> list[int]:
        """The slots that borrow: some sample lacks them that another layer speaks for, and enough have them."""

        def borrows(slot: int) -> bool:
            run = self.panel.seen[:, slot]
            if run.sum() - np.linalg.matrix_rank(self.models[slot].regressors.x * run[:, None]) < HANDFUL:
                return False
            if self.spoken_for(slot).any():
                return True
            own = (self.panel.slots[slot][0], slot % len(self.panel.times))
            return self.asked and bool(self.lenders_of(slot)) and bool(np.isnan(self._values(*own)[:, run]).any())

        return list(filter(borrows, range(len(self.panel.slots))))

    def scores(self, lender: Lender) -> Scores:
        key = (lender.name, lender.visit)
        if key not in self._scores:
            x = self.models[max(lender.visit or 0, 0)].regressors.x
            self._scores[key] = layer_scores(self._values(*key), x)
        return self._scores[key]

    @cached_property
    def kernels(self) -> dict[int, SlotKernel]:
        """The kernel of each slot that borrows, and that has a lender whose values vary."""
        return {slot: kernel for slot in self.slots if (kernel := self._kernel(slot))}

    def _useful(self, slot: int) -> list[Lender]:
        """List the lenders whose values vary, and that were not lost along with the slot.

        One that was would fit the measured samples well, and so crowd out those that can speak for the others.
        """
        lenders = [each for each in self.lenders_of(slot) if self.scores(each).values.any()]
        reached = [np.count_nonzero(each.has & ~self.panel.seen[:, slot]) for each in lenders]
        return [each for each, count in zip(lenders, reached, strict=True) if count >= LEAST_REACH * max(reached)]

    def _kernel(self, slot: int) -> SlotKernel | None:
        model = self.models[slot]
        x = model.regressors.x
        lenders = self._useful(slot)
        if not lenders:
            return None
        known = np.flatnonzero(self.features.present[:, self.features.slot_layer[slot]])
        sample = Responses.of(self.features, evenly_spaced(known, max(SAMPLE_CELLS // len(x), FEWEST_SAMPLED)))
        ratio = None
        if model.block is not None:
            with np.errstate(all="ignore"):
                ratio = np.nanmedian(model.test_seen(model.seen(sample))[0], keepdims=True)
        run = self.panel.seen[None, :, slot].astype(float)
        typical = WorkingModel.plain(x, run, model.block, ratio)
        scores = [self.scores(each) for each in lenders]
        kernel, weights = learn_kernel(completed_scores(scores, x), sample.y[:, slot], typical)
        by_name = dict.fromkeys((each.name for each in lenders), 0.0)
        for lender, weight in zip(lenders, weights, strict=True):
            by_name[lender.name] += float(weight)
        reach = np.asarray(np.any([each.has for each in scores], axis=0))
        everyone = WorkingModel.plain(x, np.maximum(run, reach), model.block, ratio)
        partial = np.asarray(~np.all([each.has for each in scores], axis=0))
        return SlotKernel(kernel.reaching(everyone), reach, partial, tuple(by_name.values()))

    def weights(self, slot: int) -> dict[str, float]:
        """Return each lender's weight in the slot's kernel, by its name, with the largest first."""
        names = dict.fromkeys(each.name for each in self._useful(slot))
        return dict(sorted(zip(names, self.kernels[slot].weights, strict=True), key=lambda item: -item[1]))
