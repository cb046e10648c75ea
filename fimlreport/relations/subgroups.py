"""The `focus` effect within each subgroup, and the test of whether it differs, by each method."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.terms import ReportedTerm, SubgroupTerms
from fimlreport.engine.inference.f_tests import JointTest, heterogeneity
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note, distinct
from fimlreport.relations.study import no_relations
from fimlreport.results.estimates import KEYS

TEST_COLUMNS = ["subgroup", "method", *KEYS, "statistic", "numerator_df", "denominator_df", "p_value"]


@dataclass(frozen=True)
class SubgroupAnalysis:
    """The study's methods, run on the model that has one column of `subgroups` and its interaction with `focus`."""

    fits: Fits
    methods: tuple[str, ...]
    effects: tuple[ReportedTerm, ...]  # of `focus`, and its contrasts, as the study's own estimates name them
    estimates_of: Callable[[str], pd.DataFrame | None]  # a method's rows in that model, or None if it fails

    @property
    def panel(self) -> Panel:
        return self.fits.panel

    @cached_property
    def terms(self) -> list[SubgroupTerms]:
        return [SubgroupTerms.of(effect, self.panel.variables[self.panel.subgroup]) for effect in self.effects]

    def warnings(self, method: str, known: Collection[Note]) -> list[Note]:
        """Return the warnings on this model's design and covariance, besides those that are `known` of the study's."""
        notes = list(self.fits.data_notes)
        if method in (*LIKELIHOODS, "mi") and method in self._by_method:
            notes += self.fits.fullest.step_down_notes(f"The model with {self.panel.subgroup}")
        said = {note.message for note in known}
        new = (note for note in distinct(notes) if note.message not in said)
        return [note for note in new if note.level == "warning" and note.code != "withheld"]  # the tables say that

    @cached_property
    def _by_method(self) -> dict[str, pd.DataFrame]:
        found = {method: self.estimates_of(method) for method in self.methods}
        return {method: self.rows_of(rows) for method, rows in found.items() if rows is not None}

    def rows_of(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """Select a method's subgroup rows at each slot, and count the values in the levels that each concerns."""
        panel = self.panel
        terms = [term for each in self.terms for term in (*each.within, *each.differences)]
        labels = [(*slot, term.label) for slot in panel.slots for term in terms]
        rows = pd.DataFrame(labels, columns=KEYS).merge(estimates, "left")[estimates.columns]
        method = estimates["method"].iloc[0]
        seen = panel.seen if method in ("censored", "mi", "half_limit") else panel.within_limits
        if method == "complete_case":
            seen = seen & panel.complete[:, None]
        elif method == "available_case":
            known = np.column_stack([part.panel.known for part in self.fits.design.by_baseline])
            seen = seen & known.repeat(len(panel.slots) // known.shape[1], axis=1)
        variable = panel.variables[panel.subgroup]
        by_level = seen.T.astype(int) @ (variable.values == np.arange(len(variable.levels or ())))
        counts = np.hstack([by_level, by_level[:, 1:] + by_level[:, :1]])
        return rows.assign(method=method, n_observed=np.tile(counts, len(self.terms)).ravel())

    @cached_property
    def table(self) -> pd.DataFrame:
        """Its rows of subgroups.csv."""
        return stacked(list(self._by_method.values()) or [no_relations()])

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each method, slot and effect, the F test that the effect is the same in all the subgroups."""
        return pd.DataFrame(list(self._test_rows()), columns=TEST_COLUMNS)

    def _test_rows(self) -> Iterator[tuple[object, ...]]:
        panel = self.panel
        for method, table in self._by_method.items():
            rows = table.set_index(KEYS)
            for slot, terms in product(panel.slots, self.terms):
                test = self._test(method, rows, slot, terms)
                numbers = (np.nan,) * 4 if test is None else vars(test).values()
                yield panel.subgroup, method, *slot, terms.effect.label, *numbers

    def _test(self, method: str, rows: pd.DataFrame, slot: tuple[str, str], terms: SubgroupTerms) -> JointTest | None:
        """Test one difference by its t, several by the likelihood's F, and otherwise by Cochran's Q.

        Q takes the subgroups' estimates as independent, which they are not if clusters can span subgroups.
        """
        panel = self.panel
        within = rows.reindex([(*slot, term.label) for term in terms.within]).dropna(subset="estimate")
        if len(within) < 2:
            return None
        if len(terms.within) == 2:
            estimate, se, df = rows.reindex([(*slot, terms.differences[0].label)])[["estimate", "se", "df"]].iloc[0]
            return None if np.isnan(estimate) else JointTest.of((estimate / se) ** 2, 1, df)
        if method in LIKELIHOODS and not unsupported(panel, "across_visits"):
            first, *others = ((key if panel.visits else (key[0], key[2])) for key in within.index)
            return self.fits.model_behind(method).joint_test([{other: 1, first: -1} for other in others])
        if panel.cluster is not None:
            return None
        return heterogeneity(*within[["estimate", "se", "df"]].to_numpy(float).T)
