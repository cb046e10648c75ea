"""Power and sample size for a future two-arm study, with dropout or with an expensive layer on a subset."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.power import planned_power
from fimlreport.errors import InputError
from fimlreport.simulation.estimators import estimator
from fimlreport.simulation.targets import Target
from fimlreport.simulation.two_arm import covariance_of, two_arm_simulator
from fimlreport.spec.planning import MOST_PARTICIPANTS, PlanOptions
from fimlreport.spec.simulated_study import Loss, SimulatedStudy

POWER = 0.8
CHECKS = 2000  # simulated studies that check the formula
CHECKED_VALUES = 4e6  # the values in all of them, at most
FEWEST_CHECKS = 200
SUBSETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


class Sizing(ABC):
    """The sample sizes that follow from a plan's power."""

    options: PlanOptions
    effect: float

    @property
    def compared(self) -> tuple[str, ...]:
        return "fiml", "complete_case", "nothing_missing"

    @abstractmethod
    def power_at(self, participants: int, method: str = "fiml") -> float: ...

    def size_for(self, method: str = "fiml") -> int | None:
        """Return the fewest participants, in equal arms, who give the power, or None if that is past the limit."""
        sizes = range(4, MOST_PARTICIPANTS + 1, 2)
        wanted = self.options.power or POWER
        place = bisect_left(sizes, True, key=lambda size: self.power_at(size, method) >= wanted)
        return sizes[place] if place < len(sizes) else None

    @cached_property
    def participants(self) -> int:
        if size := self.options.participants or self.size_for():
            return size
        raise InputError(f"An effect of {self.effect:g} needs over {MOST_PARTICIPANTS:,} participants at this SD.")

    @cached_property
    def methods(self) -> pd.DataFrame:
        """Each method's power with `participants`, and the participants that it needs."""
        found = [(name, self.power_at(self.participants, name), self.size_for(name)) for name in self.compared]
        return pd.DataFrame(found, columns=["method", "power", "needed"]).astype({"needed": float})


@dataclass(frozen=True)
class PowerAnalysis(Sizing):
    """A planned study's assumptions, and the power and sample sizes that follow from them."""

    options: PlanOptions
    effect: float
    covariances: Array  # (1 or 2, q, q) of both arms or of each; the effect is that on the last value
    dropout: float = 0
    subset: float | None = None
    pilot: str = ""  # the pilot study's value that the covariance leads up to

    @classmethod
    def of(cls, options: PlanOptions) -> Self:
        """Plan from stated assumptions."""
        count = 2 if options.subset else options.visits or 1
        for fault, message in (
            (options.effect is None, "Give 'effect', the difference to detect, or a pilot study to take it from."),
            (options.outcome, "'outcome' names one of a pilot study's outcomes, and there is no pilot study."),
            (count > 1 and options.correlation is None, "Give 'correlation': it sets what FIML can recover."),
            (count == 1 and (options.correlation or options.decay), "A correlation needs 'visits' or 'subset'."),
        ):
            if fault:
                raise InputError(message)
        shape = SimulatedStudy(
            visits=count, sd=(options.sd or 1,), correlation=options.correlation or 0, decay=options.decay or 1
        )
        return cls(options, options.effect or 0, covariance_of(shape)[None], options.dropout or 0, options.subset)

    @classmethod
    def from_pilot(cls, options: PlanOptions, target: Target) -> Self:
        """Plan with a fitted study's covariance and, unless they are given, its effect and its share missing."""
        model = target.model
        panel = model.design.panel
        if stated := [key for key in ("sd", "correlation", "visits", "decay") if getattr(options, key) is not None]:
            raise InputError(f"The pilot study sets '{stated[0]}'. Leave that out, or plan without the pilot.")
        if panel.focus is None or len(panel.focus.levels or ()) != 2:
            raise InputError("A plan compares two arms, so the pilot study's 'focus' must have two levels.")
        row = target.estimates.iloc[target.leading(options.outcome)]
        last = panel.slots.index((row["outcome"], row["time"]))
        fitted = np.count_nonzero(model.used, axis=0)
        lost = min(round(float(1 - panel.seen[:, last].mean()), 2), 0.95)
        if panel.visits:
            if options.subset or not panel.ordered:
                raise InputError("A pilot study with visits plans for 'dropout', and needs 'visits' in their order.")
            earlier = [slot for slot in range(last - last % len(panel.visits), last) if fitted[slot]]
        else:
            earlier = [slot for slot in range(len(panel.slots)) if slot != last and fitted[slot]]
            if options.dropout is not None or not earlier:
                raise InputError("A pilot study without visits plans for 'subset', and needs two or more outcomes.")
        slots = np.ix_([*earlier, last], [*earlier, last])
        if not model.together.sum(axis=0)[slots].all():
            raise InputError("The pilot study never measured some of these values together, so it cannot relate them.")
        covariances = np.array([each[slots] for each in model.covariances])
        if model.groups.by != panel.focus.name:
            covariances = np.tensordot(model.group_weights, covariances, 1)[None]
        plan = cls(options, options.effect or float(row["estimate"]), covariances, pilot=panel.slot_names[last])
        if panel.visits:
            return replace(plan, dropout=lost if options.dropout is None else options.dropout)
        return replace(plan, subset=options.subset or round(1 - lost, 2))

    @property
    def covariance(self) -> Array:
        """The average (q, q) of the arms' covariances."""
        return np.asarray(self.covariances.mean(axis=0))

    def having(self, participants: int) -> Array:
        """Return how many (q,) are expected to have each value. Dropout runs at a steady rate after the first visit."""
        count = len(self.covariance)
        if self.subset:
            return np.array([*[participants] * (count - 1), round(self.subset * participants)], float)
        return np.asarray(participants * (1 - self.dropout) ** np.linspace(1, 0, count)[::-1])

    def power_at(self, participants: int, method: str = "fiml") -> float:
        """Return the power of `fiml`, `complete_case` or `nothing_missing` with so many participants."""
        having = self.having(participants)
        covariances = self.covariances
        if method != "fiml":
            having = np.array([float(participants)]) if method == "nothing_missing" else having[-1:]
            covariances = covariances[:, -1:, -1:]
        if having[-1] < 1:
            return 0.0
        return planned_power(
            self.effect, covariances, having, None if self.subset else participants, self.options.alpha
        )

    @cached_property
    def subsets(self) -> pd.DataFrame:
        """The size that each share with the expensive layer needs, and its cost in participants without that layer."""
        shares = sorted({*SUBSETS, self.subset}) if self.subset else []
        sizes = np.array([replace(self, subset=share).size_for() for share in shares], float)
        table = pd.DataFrame({"subset": shares, "participants": sizes, "assays": (sizes * shares).round()})
        return table.assign(cost=table["participants"] + (self.options.cost_ratio or np.nan) * table["assays"])

    @cached_property
    def simulated(self) -> "pd.Series[float] | None":
        """FIML's performance on simulated studies of this plan; None if none were asked for, or they would be slow."""
        count = len(self.covariance)
        spread = np.sqrt(self.covariance.diagonal())
        replicates = self.options.replicates
        if replicates is None:
            replicates = min(CHECKS, int(CHECKED_VALUES / (self.participants * count + count**4)) // 100 * 100)
            if replicates < FEWEST_CHECKS:
                return None
        if not replicates:
            return None
        names = tuple(f"y{place}" for place in range(count if self.subset else 1))
        loss = list[Loss]()
        if self.subset and self.subset < 1:
            loss.append(Loss(kind="subset", share=1 - self.subset, outcomes=names[-1:]))
        elif self.dropout and count > 1:
            loss.append(Loss(kind="dropout", share=self.dropout, strength=0))
        elif self.dropout:
            loss.append(Loss(kind="completely_at_random", share=self.dropout))
        study = SimulatedStudy(
            participants=self.participants,
            outcomes=names,
            visits=count // len(names),
            effect=(self.effect / spread[-1],),
            correlation=tuple(map(tuple, self.covariance / np.outer(spread, spread))),
            missing=tuple(loss),
        )
        simulator = two_arm_simulator(study, {"confidence": 1 - self.options.alpha})
        by_arm = np.broadcast_to(self.covariances / np.outer(spread, spread), (2, count, count))
        simulator = replace(simulator, population=replace(simulator.population, covariances=by_arm))
        fiml = estimator("fiml", simulator.design, simulator.rows)
        return simulator.run({"fiml": fiml}, replicates, self.options.seed).performance().iloc[-1]
