"""What the shared files of a study or a screen may hold of its panel, and the notes that say what they lack."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress

from fimlreport.data.binning import FEWEST
from fimlreport.data.collinearity import drop_redundant
from fimlreport.data.design import Design, model_design
from fimlreport.data.panel import Panel
from fimlreport.data.terms import factors_of
from fimlreport.disclosure.estimates import Suppression, suppression
from fimlreport.disclosure.identifiers import Identifiers, participants_by_level, variables_in, with_variables
from fimlreport.disclosure.small_groups import described_panel
from fimlreport.notes import Note, info, listed, warning
from fimlreport.results.estimates import Label

# These keys name a column without putting its levels into any fit or estimate.
UNFITTED = (
    "cluster",
    "block",
    "explain_by",
    "subset",
    "categorical",
    "missing",
    "as_is",
    "sample",
    "scenarios",
    "title",
)
ASK = "a report with 'include_participants: true'"


class Disclosure:
    """The panel of one design, as it may be shared. Groups of under `fewest` participants are not described."""

    def __init__(self, design: Design, fewest: int) -> None:
        self._design = design
        self._fewest = fewest
        self.identifiers = Identifiers(design.panel)

    @cached_property
    def anonymous(self) -> Panel:
        """The panel with no identifier's levels in its variables or its keys; the panel itself if it has none."""
        panel = with_variables(self._design.panel, self.identifiers.numbered)
        spec = self.identifiers.shared_spec(panel.spec)
        return panel if spec is panel.spec else replace(panel, dataset=replace(panel.dataset, spec=spec))

    @cached_property
    def renames_results(self) -> bool:
        """Whether an identifier's levels may have entered a fit or its labels, so that it must be made again."""
        panel = self._design.panel
        keys = {key: value for key, value in panel.spec.keys().items() if key not in UNFITTED}
        shared = self.anonymous.spec.keys()
        if any(shared.get(key) != value for key, value in keys.items()):
            return True
        text = json.dumps([keys, list(panel.auxiliary)], ensure_ascii=False)
        unfitted = {panel.spec.related_by, *panel.spec.explain_by}
        return any(
            name not in unfitted or json.dumps(name, ensure_ascii=False)[1:-1] in text
            for name in self.identifiers.levels
        )

    @cached_property
    def anonymous_design(self) -> Design:
        return drop_redundant(model_design(self.anonymous))[0] if self.renames_results else self._design

    @cached_property
    def suppression(self) -> Suppression:
        return suppression(self.anonymous_design, self.identifiers.levels)

    @cached_property
    def panel(self) -> Panel:
        """The anonymous panel, which blanks the withheld rows of any table of estimates that is made from it."""
        withheld = self.suppression.withheld
        return replace(self.anonymous, withheld=withheld) if withheld else self.anonymous

    @cached_property
    def described(self) -> Panel:
        """The panel for counts and descriptions by group."""
        return described_panel(self.panel, self.identifiers.levels, self.suppression.exposed, self._fewest)

    @cached_property
    def small_levels(self) -> frozenset[str]:
        """The label, such as 'site[Leeds]', of each level that is too small to describe."""
        labels = set()
        for variable in variables_in(self.panel):
            if variable.levels and variable.scope != "visit":
                sizes = participants_by_level(variable.values)
                fewest = FEWEST if variable is self.panel.focus else self._fewest
                small = (sizes > 0) & ((sizes < fewest) | (variable.name in self.identifiers.levels))
                labels |= {factor.label for factor in compress(factors_of(variable), small)}
        return frozenset(labels)

    def is_nuisance_identifier(self, label: str) -> bool:
        """Say whether a term is an effect of an identifier that is not the `focus`."""
        names = self.identifiers.levels.keys() - {self.panel.focus and self.panel.focus.name}
        return not names.isdisjoint(self.panel.term_named(label).predictors)

    def notes(self, withheld: Collection[Label]) -> Iterator[Note]:
        """Say what the shared files lack, and where it can be had. They would otherwise show the `withheld` rows."""
        panel = self.panel
        private = self.identifiers.levels
        if private:
            yield info(
                "identifier",
                f"The levels of {listed(private)} each stand for one participant or a few, so none is named, described"
                f" or given an estimate here. They are in {ASK}.",
            )
        shown = {*panel.predictors, *panel.spec.explain_by}.difference(private)
        coarse = [name for name, each in self.described.variables.items() if each is not panel.variables[name]]
        if coarse := [name for name in coarse if name in shown]:
            yield info(
                "small_groups",
                f"Where the report describes what is missing by {listed(coarse, joiner='or')}, the smallest"
                " groups are merged with others. That changes no estimate.",
            )
        rows = sorted(row for row in withheld if self._needs_explaining(row[2]))
        if rows:
            outcomes = listed(dict.fromkeys(outcome for outcome, _, _ in rows))
            terms = listed(dict.fromkeys(term for _, _, term in rows), 4)
            yield warning(
                "withheld",
                f"Some estimates for {outcomes} are not shown: those of {terms} that rest on the values of one or two"
                f" {panel.spec.unit}s, or that would give those away by subtraction."
                f" estimates.csv has them, and so does {ASK}.",
            )
        elif self.suppression.complete_case_rows and not panel.spec.screen:
            outcomes = listed(sorted({outcome for outcome, _, _ in self.suppression.complete_case_rows}))
            yield info(
                "withheld",
                f"Some complete-case estimates for {outcomes} are not shown. Alone, or taken from the other methods',"
                " they would give away the values of one or two participants. estimates.csv has them.",
            )

    def _needs_explaining(self, label: str) -> bool:
        """Say whether a withheld term is any other than an identifier's, whose reference the intercept is."""
        term = self.panel.term_named(label)
        private = self.identifiers.levels.keys()
        return not private or (term.kind != "intercept" and private.isdisjoint(term.predictors))
