"""Which missing assays, if rerun, would narrow a `focus` interval most. An assay is one person's layer at one visit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fimlreport.data.panel import Panel, slot_name
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.inference.variance_reduction import VarianceReduction
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.results.simulation import NextAssays
from fimlreport.simulation.targets import Target
from fimlreport.spec.groups import MeasureNext

TIE = 1e-9  # of the variance: gains that are this near are ranked at random, and not by rounding error
ROUNDS = 32  # the ranking is renewed this often, since each assay changes what the others are worth


def assay_names(panel: Panel) -> list[str]:
    """Return each outcome's layer, or else its own name."""
    layers = panel.dataset.layers
    return [next((layer for layer in layers if name.startswith(f"{layer}.")), name) for name in panel.outcomes]


def check_costs(panel: Panel, options: MeasureNext) -> None:
    """Refuse costs that name an unknown assay, or that leave out one which someone lacks."""
    names = list(dict.fromkeys(assay_names(panel)))
    for name in sorted(options.costs.keys() - names):
        raise InputError(f"'measure_next: costs' names '{name}'; the assays are {listed(names)}.{nearest(name, names)}")
    lacking = panel.unmeasured.any(axis=0).reshape(len(panel.outcomes), -1).any(axis=1)
    unpriced = [assay_names(panel)[place] for place in np.flatnonzero(lacking)]
    if options.costs and (unpriced := [name for name in dict.fromkeys(unpriced) if name not in options.costs]):
        raise InputError(f"'measure_next: costs' needs a cost for {listed(unpriced)} too.")


@dataclass(frozen=True)
class AssayRanking:
    """Ranks the missing assays greedily, by the variance that each would remove for its cost."""

    target: Target
    options: MeasureNext

    @property
    def panel(self) -> Panel:
        return self.target.model.design.panel

    @cached_property
    def kinds(self) -> dict[tuple[str, str], Index]:
        """The fit's slots, for each assay and visit."""
        panel = self.panel
        found = dict[tuple[str, str], list[int]]()
        for slot, key in enumerate((name, time) for name in assay_names(panel) for time in panel.times):
            found.setdefault(key, []).append(slot)
        return {key: np.array(slots) for key, slots in found.items() if self.wanted[:, slots].any()}

    @cached_property
    def wanted(self) -> Mask:
        """The missing outcomes (n, the fit's slots) that the fit could use."""
        panel = self.panel
        model = self.target.model
        wanted = np.zeros(model.used.shape, bool)
        wanted[:, : len(panel.slots)] = ~panel.seen & panel.known[:, None]
        return np.asarray(wanted & (model.solution.unusable[0, model.group] == 0))

    @property
    def seconds(self) -> float:
        """A rough time for the ranking, from the study's shape."""
        solution = self.target.model.solution
        q = self.wanted.shape[1]
        size = solution.point.beta.shape[1] + solution.local.theta.shape[1]
        cells = int(self.wanted.sum())
        people = int(self.wanted.any(axis=1).sum())
        return 1e-9 * float(cells * (size**2 / 7 + 3000) + ROUNDS * (people * q * (2 * q + 70) + size**3 / 20))

    def ranked(self) -> NextAssays:
        """Rank the assays, and follow the standard error along that order and along a random one."""
        check_costs(self.panel, self.options)
        place = self.target.leading(self.options.outcome, self.options.term)
        costs = np.array([self.options.costs.get(name, 1.0) for name, _ in self.kinds])
        blocks = list(self.kinds.values())
        priorities = self._random_priorities()

        def worth(reduction: VarianceReduction) -> Array:
            return _best_first((reduction.gains(blocks) + TIE * reduction.variance * priorities) / costs)

        with threadpool_limits(1):
            order, ratios = self._follow(place, worth)
            chance = self._follow(place, lambda reduction: priorities)
        names = tuple(slot_name(*kind, self.panel.spec.time) for kind in self.kinds)
        curves = {"ranked": (order, ratios), "random": chance}
        curve = pd.concat([_curve(name, *each, costs, names) for name, each in curves.items()], ignore_index=True)
        ranking = pd.DataFrame(list(self.kinds), columns=["assay", "time"]).assign(cost=costs).iloc[order[:, 1]]
        ranking = ranking.assign(participant=order[:, 0]).reset_index(drop=True)
        se = float(self.target.estimates["se"].iloc[place])
        return NextAssays(self.target.rows.labels[place], se, curve, ranking, names, bool(self.options.costs))

    def _random_priorities(self) -> Array:
        """Draw a number for each kind of assay of each participant who lacks one, whatever the table's order."""
        people = np.argsort(self.panel.canonical_order)[self.wanted.any(axis=1)]
        kinds = np.array([sorted(self.kinds).index(kind) for kind in self.kinds])
        drawn = np.random.default_rng(self.panel.spec.seed).random((len(people), len(kinds)))
        return np.asarray(drawn[np.ix_(np.argsort(np.argsort(people)), kinds)])

    def _follow(self, place: int, worth: Callable[[VarianceReduction], Array]) -> tuple[Index, dict[int, float]]:
        """Return each assay's participant and kind in the order of `worth`, and the SE's ratio after each round."""
        model = self.target.model
        reduction = VarianceReduction(
            model.solution, self.target.rows.padded(model.design).contrasts[place], self.wanted
        )
        member = np.array([np.isin(np.arange(self.wanted.shape[1]), slots) for slots in self.kinds.values()])
        waiting = reduction.wanted @ member.T
        start = reduction.variance
        order = []
        ratios = {0: 1.0}
        for count in np.unique(np.ceil(waiting.sum() * np.linspace(0, 1, ROUNDS + 1)[1:] ** 2).astype(int)):
            left = np.flatnonzero(waiting)
            best = left[_largest(worth(reduction).ravel()[left], count - max(ratios))]
            chosen = np.zeros_like(waiting)
            chosen.flat[best] = True
            waiting.flat[best] = False
            reduction.measure((chosen @ member) & reduction.wanted)
            order.append(np.column_stack([reduction.people[best // len(member)], best % len(member)]))
            ratios[int(count)] = float(np.sqrt(reduction.variance / start))
        return np.concatenate(order), ratios


def _largest(values: Array, count: int) -> Index:
    """Return the places of the `count` largest values, largest first, and the earlier first in a tie."""
    places = np.flatnonzero(~(values < np.partition(values, -count)[-count]))
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _best_first(gains: Array) -> Array:
    """Put off all but each person's best assay to a later round, since theirs overlap in what they tell."""
    return np.where(np.arange(gains.shape[1]) == gains.argmax(axis=1)[:, None], gains, gains * 1e-9)


def _curve(name: str, order: Index, ratios: dict[int, float], costs: Array, kinds: tuple[str, ...]) -> pd.DataFrame:
    counts = np.array([np.bincount(order[:count, 1], minlength=len(kinds)) for count in ratios])
    totals = pd.DataFrame({"order": name, "assays": list(ratios), "cost": counts @ costs, "se_ratio": ratios.values()})
    return totals.join(pd.DataFrame(counts, columns=[f"of {kind}" for kind in kinds]))
