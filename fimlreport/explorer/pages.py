"""The explorer's tabs. Each is a section of the report, made when it is looked at."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

from markupsafe import Markup

from fimlreport.analysis.reuse import AFTER_ASSEMBLING, AFTER_IMPUTING, RESULT_IGNORES, postponing
from fimlreport.api.screen import Screen
from fimlreport.display.blocks import Block, Figure, Heading
from fimlreport.display.markup import to_html
from fimlreport.engine.stopping import checkpoint
from fimlreport.explorer.studies import Subject

SUMMARY = "Summary"
LIMITS = "Limits"
SENSITIVITY = "Sensitivity"
SCENARIOS = "Scenarios"


@dataclass(frozen=True)
class Page:
    views: tuple[str, ...]  # the methods of a Study, or of a Screen, that the report's template calls
    ignores: frozenset[str] = frozenset({"title", "scenarios"})  # keys that do not change it
    compares: bool = False  # it needs every method
    empty: str = "This section does not apply to the study."
    selection: bool = False  # it shows the selection model, which takes longer than all other methods together

    def blocks(self, study: Subject) -> Iterator[Block]:
        """Each view after the first stands under its own name."""
        for place, name in enumerate(self.views):
            for count, block in enumerate(getattr(study, name)().blocks()):
                if place > 0 and count == 0 and not isinstance(block, Heading):
                    yield Heading(name.replace("_", " ").capitalize())
                yield block


NAMING_COLUMNS = {"sensitivity", "weighting"}
STUDY_PAGES = {
    SUMMARY: Page(("summary",), compares=True),
    "Data": Page(("participants",), AFTER_ASSEMBLING - NAMING_COLUMNS - {"methods", "primary"}),
    "Missingness": Page(("missingness",), RESULT_IGNORES["missingness"] - NAMING_COLUMNS),
    LIMITS: Page(("limits",), compares=True),
    "Comparison": Page(("compare", "weighting"), compares=True),
    "Imputation": Page(
        ("imputation",), AFTER_IMPUTING - {"methods", "primary"}, True, "No imputation runs in this study."
    ),
    SENSITIVITY: Page(
        ("sensitivity",), compares=True, empty="No value is missing, or 'methods' leaves these out.", selection=True
    ),
    "Checks": Page(("checks", "bootstrap")),
    "Planning": Page(("own_patterns", "measure_next"), compares=True),
    "Assumptions": Page(("assumptions", "methods"), frozenset(), compares=True, selection=True),
    SCENARIOS: Page(
        ("scenarios",),
        frozenset(),
        empty="Pin a scenario, then change an assumption: both will stand here side by side, and in the report.",
    ),
}
SCREEN_PAGES = {
    SUMMARY: Page(("summary",)),
    "Data": Page(("participants",)),
    "Missingness": Page(("missingness",)),
    "Top features": Page(("top_features",)),
    "Comparison": Page(("compare",)),
    "In one group only": Page(("one_group_only",)),
    "Assumptions": Page(("assumptions", "methods"), frozenset()),
}


def pages_of(study: Subject | None) -> dict[str, Page]:
    if isinstance(study, Screen):
        return SCREEN_PAGES
    has_limits = study is not None and study.panel.censored is not None
    return {title: page for title, page in STUDY_PAGES.items() if title != LIMITS or has_limits}


@contextmanager
def as_needed(study: Subject, page: Page) -> Iterator[Subject]:
    """The study without the methods that the page does not show."""
    if isinstance(study, Screen) or page.selection or "selection" in study.spec.methods:
        yield study
    else:
        part = copy(study)
        with postponing(study.analysis, "selection") as part.analysis:
            yield part


def as_page(blocks: Iterable[Block]) -> Markup:
    """Without the figure that has the report's scripted sliders: the live one takes its place."""
    parts = []
    for block in blocks:
        checkpoint()
        if not (isinstance(block, Figure) and block.sliders):
            parts.append(to_html(block))
    return Markup().join(parts)
