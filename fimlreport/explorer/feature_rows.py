"""A screen's rows as the explorer shows them: found by any name, and at the head of one feature's own study."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.api.study import Screen
from fimlreport.data.screen.search import found_by, search_names
from fimlreport.disclosure.boundary import shown
from fimlreport.display import words
from fimlreport.display.blocks import Block, Heading, Paragraph, TableBlock, table
from fimlreport.display.redaction import redacted
from fimlreport.display.sections.screen.ranking import ranked
from fimlreport.display.sections.screen.top_features import table_columns
from fimlreport.explorer.labels import quoted_label
from fimlreport.notes import listed
from fimlreport.screening.keys import BORROWED, CURVE
from fimlreport.spec import Keys

NO_ESTIMATE_CHANGES = {"title", "sensitivity", "simulation", "measure_next", "subgroups", "paths", "seed"}


class FeatureRows:
    """Every effect of a screen, hits first and then by p-value."""

    def __init__(self, screen: Screen) -> None:
        self._whole = screen.screening
        self._screening = shown(screen.screening)
        self._effects = ranked(self._screening)
        names = search_names(screen.screening.features)
        self._names = {feature: names[feature] for feature in self._effects["feature"].unique()}

    def found(self, query: str) -> pd.DataFrame:
        """Return the rows of the features that the report's search finds, those with just such a name first."""
        if not query.strip():
            return self._effects
        places = {feature: place for place, feature in enumerate(found_by(query, self._names))}
        rows = self._effects[self._effects["feature"].isin(places)]
        return rows.sort_values("feature", key=lambda features: features.map(places), kind="stable")

    def tabulated(self, rows: pd.DataFrame, caption: str = "") -> TableBlock:
        """Return these rows under the report's own columns."""
        columns = table_columns(self._screening)
        return table(caption, rows, dict(columns.values()), 1 + ("comparison" in columns))

    def lead(self, feature: str, changes: Keys) -> Iterator[Block]:
        """Yield a feature's rows in the screen, and why its own study, with the user's `changes`, differs from them."""
        rows = self._effects[self._effects["feature"] == feature].sort_index()
        methods = listed(words.method_name(method, mid_sentence=True) for method in rows["method"].unique())
        blocks: list[Block] = [
            Heading("In the screen"),
            self.tabulated(rows, f"These are the numbers to report. Method: {methods}."),
            Paragraph(" ".join(self._differences(rows, changes)), "Why what follows differs."),
            Heading("On its own"),
        ]
        return (redacted(self._whole, block) for block in blocks)

    def _differences(self, rows: pd.DataFrame, changes: Keys) -> Iterator[str]:
        screening = self._screening
        methods = set(rows["method"])
        if CURVE in methods:
            yield (
                "The screen takes a value that was not detected as a sign that it was low, which it learns from all the"
                " features. On its own, the feature's missing values are taken as missing at random, so its effect"
                " differs wherever some are missing."
            )
        if rows["one_group_only"].any():
            yield "One group has no value at all, so the measured values alone cannot give an effect."
        if BORROWED in methods:
            yield "The screen also borrows from the whole of the other layers, which this feature's own study does not."
        if "available_case" in methods and screening.fits.borrows:
            yield "The screen's row uses one layer or visit at a time, and the study below all of them together."
        if screening.features.weights is not None:
            yield "The screen weighs each count by its precision, and the study below weighs all alike."
        if screening.spec.moderate:
            yield "The screen steadies each variance by those of the other features, so the intervals differ."
        yield "Its q-value allows for the number of features tested, and the p-values below do not."
        if changed := [quoted_label((key,)) for key in changes if key not in NO_ESTIMATE_CHANGES]:
            yield f"You have also changed {listed(changed)} for single features, and not for the screen."
