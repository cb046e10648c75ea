"""A joint model for each of many outcomes, which holds its visits and a few series that stand for the other outcomes.

The series are auxiliaries in the usual likelihood. Their covariances with the outcome are free, so its estimates and
standard errors do not take the factors to be right, and the work grows in step with the outcomes.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.f_tests import JointTest, across_responses, wald
from fimlreport.models.by_outcome.borrowing import Borrowing
from fimlreport.models.by_outcome.notes import gathered
from fimlreport.models.fiml import Fiml
from fimlreport.models.hypotheses import label_of
from fimlreport.models.protocol import Description, Weights
from fimlreport.notes import Note, counted, distinct, info, listed, warning
from fimlreport.results.estimates import Label, estimates_table


class ByOutcome:
    """The model of a study with many outcomes, as a `FittedModel`. `kind` is the class of each outcome's model."""

    def __init__(self, design: Design, auxiliary: bool, kind: Callable[[Design, bool, dict[str, Array]], Fiml]) -> None:
        self.design = design
        self.panel = design.panel
        self.auxiliary = auxiliary
        self._kind = kind
        self._borrowing = Borrowing(design)
        self._parts: dict[str, Fiml] = {}

    def part(self, outcome: str) -> Fiml:
        """Return one outcome's model, which is fitted when it is first asked for something."""
        if outcome not in self._parts:
            place = self.panel.outcomes.index(outcome)
            borrowed = self._borrowing.columns(place)
            self._parts[outcome] = self._kind(self.design.of_outcomes(place), self.auxiliary, borrowed)
        return self._parts[outcome]

    @cached_property
    def parts(self) -> dict[str, Fiml]:
        return {outcome: self.part(outcome) for outcome in self.panel.outcomes}

    def adopt_fits(self, other: Self) -> None:
        if len(other._parts) == len(other.panel.outcomes):
            self._borrowing.adopt(other._borrowing)
            for outcome, part in self.parts.items():
                part.adopt_fits(other.parts[outcome])

    @property
    def method(self) -> str:
        return Fiml(self.design, self.auxiliary).method

    @property
    def converged(self) -> bool:
        return any(part.converged for part in self.parts.values())

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every outcome's rows. `n` counts those with any outcome, as it does in one joint model."""
        tables = [part.estimates for part in self.parts.values()]
        counts = [np.count_nonzero(self.panel.analysed & part.kept) for part in self.parts.values()]
        return pd.concat(tables, ignore_index=True).assign(n=np.repeat(counts, [len(table) for table in tables]))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Each outcome's tests. That of any effect on any outcome would need the covariance of them all."""
        tables = [part.tests for part in self.parts.values()]
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    def _blocks(self, blocks: Sequence[Array]) -> pd.DataFrame:
        """Lay each outcome's covariance along the diagonal. Those between outcomes are not fitted."""
        names = list(self.panel.slot_names)
        is_fitted = block_diag(*map(np.ones_like, blocks)) > 0
        return pd.DataFrame(np.where(is_fitted, block_diag(*blocks), np.nan), names, names)

    @cached_property
    def covariance(self) -> pd.DataFrame:
        if self.panel.spec.covariance_by:
            return self.covariance_by_group
        return self._blocks([part.covariance.to_numpy() for part in self.parts.values()])

    @cached_property
    def covariance_by_group(self) -> pd.DataFrame:
        """Each group's covariances. An outcome with too few values for those groups has its pooled one in each."""

        def block(part: Fiml, group: str) -> Array:
            own = part.covariance_by_group.loc[group] if group in part.joint.group_names else part.covariance
            return np.asarray(own, float)

        groups = self._typical.joint.group_names
        blocks = [self._blocks([block(part, group) for part in self.parts.values()]) for group in groups]
        return pd.concat(blocks, keys=groups)

    @property
    def residual_sds(self) -> Array:
        return np.concatenate([part.residual_sds for part in self.parts.values()])

    @cached_property
    def _typical(self) -> Fiml:
        """The first outcome's model that is of the commonest kind."""
        fitted = [part for part in self.parts.values() if part.converged] or list(self.parts.values())
        kinds = [(part.joint.groups.count, part.joint.groups.robust, part.modelled) for part in fitted]
        return fitted[kinds.index(Counter(kinds).most_common(1)[0][0])]

    def _side_by_side(self, completed: Sequence[Array]) -> Array:
        """Join the outcomes' own columns of each model's completed values, and then the typical one's predictors."""
        visits = len(self.panel.times)
        predictors = completed[list(self.parts).index(self._typical.panel.outcomes[0])][:, visits:]
        return np.hstack([*(each[:, :visits] for each in completed), predictors[:, : len(self._typical.modelled)]])

    @cached_property
    def conditional_means(self) -> Array:
        return self._side_by_side([part.conditional_means for part in self.parts.values()])

    def conditional_draws(self, rng: np.random.Generator) -> Iterator[Array]:
        """Draw each outcome from its own model, which leaves the draws of different outcomes independent."""
        draws = [part.conditional_draws(rng) if part.converged else None for part in self.parts.values()]
        means = [part.conditional_means for part in self.parts.values()]
        while True:
            yield self._side_by_side([next(own) if own else mean for own, mean in zip(draws, means, strict=True)])

    @cached_property
    def description(self) -> Description:
        """That of the typical outcome's model. The notes tell of any that had to simplify its covariance."""
        typical = self._typical.description
        return replace(
            typical,
            groups=replace(typical.groups, shared=()),
            rejected=(),
            ridge=0,
            most_censored=max(int(np.count_nonzero(part.panel.under, axis=1).max()) for part in self.parts.values()),
            factors=self._borrowing.factors,
        )

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        own = {
            outcome: [note for note in part.notes if note.code != "nothing_to_borrow"]
            for outcome, part in self.parts.items()
        }
        notes = [self._structure_note(), *gathered(own)]
        if short := [outcome for outcome, choice in self._borrowing.choices.items() if choice.is_cut_short]:
            message = (
                f"More of the other outcomes go with who lacks {listed(short, joiner='or')} than a model of so few "
                "values can hold, so those estimates may be biased."
            )
            if len(self.panel.visits) > 1:
                message += " The visit with fewest values sets that limit, so leave out any that few attended."
            notes.append(warning("borrowing_cut_short", message))
        return distinct(notes)

    def _structure_note(self) -> Note:
        factors = self._borrowing.factors
        count = len(self.panel.outcomes)
        message = f"One covariance of all {count:,} outcomes would be too large, so each outcome has its own model."
        if factors:
            message += (
                f" It borrows from the others through {counted(factors, 'common factor')}, and from any one of them "
                "that goes with its value or with its absence."
            )
        left_out = "Imputation, weighting, the selection model, correlations, residual checks and simulations"
        return info("many_outcomes", f"{message} {left_out} are left out; for those, choose fewer outcomes.")

    def step_down_notes(self, subject: str) -> list[Note]:
        return list(gathered({outcome: part.step_down_notes(subject) for outcome, part in self.parts.items()}))

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The typical outcome's facts. The models overlap, so the study has no one likelihood."""
        outcomes = self.panel.outcomes
        borrowed = {
            outcome: [each.kind if each.outcome is None else outcomes[each.outcome] for each in choice.series]
            for outcome, choice in self._borrowing.choices.items()
        }
        own = {"covariance": "by_outcome", "factors": self._borrowing.factors, "borrowed": borrowed}
        return self._typical.facts | dict.fromkeys(("loglik", "parameters", "aic", "bic"), np.nan) | own

    def _split(self, weights: Weights) -> dict[str, dict[tuple[object, ...], float]]:
        """Return each outcome's share of a contrast. A key that names none goes to the first, which refuses it."""
        shares: dict[str, dict[tuple[object, ...], float]] = {}
        for key, weight in weights.items():
            outcome = next(iter(label_of(key)), "")
            shares.setdefault(outcome if outcome in self.parts else self.panel.outcomes[0], {})[key] = weight
        return shares

    def _combined(self, contrasts: Sequence[Weights]) -> tuple[pd.DataFrame, Array, Array]:
        """Return the row of each outcome's share of each contrast, the contrasts' sums of those, and their covariance.

        A share has its own model's variance. Two shares are correlated as the participants' influences on them are.
        """
        shares = [(place, *share) for place, weights in enumerate(contrasts) for share in self._split(weights).items()]
        rows = pd.concat([self.parts[outcome].contrast(weights) for _, outcome, weights in shares], ignore_index=True)
        sums = np.arange(len(contrasts))[:, None] == [place for place, _, _ in shares]
        moves = np.hstack([self.parts[outcome].influences([weights]) for _, outcome, weights in shares])
        errors = sums * np.nan_to_num(rows["se"].to_numpy())
        estimates = np.where(sums, rows["estimate"].to_numpy(), 0).sum(axis=1)
        return rows, estimates, errors @ _correlation(moves) @ errors.T

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        outcomes = list(self._split(weights))
        n = int(self.estimates["n"].max())
        if len(outcomes) < 2:
            return self.parts[next(iter(outcomes or self.parts))].contrast(weights, name).assign(n=n)
        rows, estimate, covariance = self._combined([weights])
        return estimates_table(
            self.panel,
            self.method,
            [(", ".join(outcomes), "", name)],
            estimate=estimate,
            variance=covariance[0] + 0 * estimate,
            df=rows["df"].to_numpy().min(keepdims=True),
            n=n,
            n_observed=rows["n_observed"].to_numpy().min(keepdims=True),
        )

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        outcomes = {outcome for weights in contrasts for outcome in self._split(weights)}
        if len(outcomes) < 2:
            return self.parts[next(iter(outcomes or self.parts))].joint_test(contrasts)
        rows, estimates, covariance = self._combined(contrasts)
        (statistic,), kept = wald(estimates[None], covariance[None])
        if not (count := int(kept.sum())):
            return None
        factor, df = across_responses(count, count, float(rows["df"].min()))
        return JointTest.of(factor * statistic / count, count, df) if df > 0 else None

    def correlation_of(self, labels: Sequence[Label]) -> Array:
        """Return the correlations (c, c) among these rows' estimates."""
        places: dict[str, list[int]] = {}
        for place, label in enumerate(labels):
            places.setdefault(label[0], []).append(place)
        moves = [self.part(name).influences([{labels[place]: 1} for place in own]) for name, own in places.items()]
        return _correlation(np.hstack(moves)[:, np.argsort(np.concatenate(list(places.values())))])


def _correlation(moves: Array) -> Array:
    """Return the correlations (c, c) of estimates, from the participants' influences (n, c) on them."""
    lengths = np.linalg.norm(moves, axis=0)
    scaled = np.nan_to_num(moves / np.where(lengths > 0, lengths, np.inf))
    correlation: Array = scaled.T @ scaled
    np.fill_diagonal(correlation, 1)
    return correlation
