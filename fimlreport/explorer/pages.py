"""The explorer's tabs. Each is a section of the report, made when it is looked at."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from fimlreport.analysis.reuse import AFTER_ESTIMATING, AFTER_IMPUTING, AFTER_READING
from fimlreport.api.screen import Screen
from fimlreport.api.views import View
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure
from fimlreport.display.markup import to_html
from fimlreport.engine.stopping import checkpoint
from fimlreport.explorer.studies import Subject

Progress = Callable[[str, float], None]
SUMMARY, SENSITIVITY, SCENARIOS = "Summary", "Sensitivity", "Scenarios"


@dataclass(frozen=True)
class Page:
    view: Callable[[Any], View]
    ignores: frozenset[str] = frozenset({"title", "scenarios"})  # keys that do not change it
    compares: bool = False  # it needs every method
    empty: str = "This section does not apply to the study."


STUDY_PAGES = {
    SUMMARY: Page(lambda study: study.summary(), compares=True),
    "Data": Page(lambda study: study.participants(), AFTER_READING - {"standard_errors", "sensitivity", "weighting"}),
    "Missingness": Page(lambda study: study.missingness(), AFTER_READING - {"confidence", "sensitivity", "weighting"}),
    "Comparison": Page(lambda study: study.compare(), compares=True),
    "Imputation": Page(
        lambda study: study.imputation(), AFTER_IMPUTING - {"methods"}, True, "No imputation runs in this study."
    ),
    SENSITIVITY: Page(
        lambda study: study.sensitivity(), compares=True, empty="No value is missing, or 'methods' leaves these out."
    ),
    "Checks": Page(lambda study: study.checks(), AFTER_ESTIMATING),
    "Assumptions": Page(lambda study: study.assumptions(), compares=True),
    SCENARIOS: Page(
        lambda study: study.scenarios(),
        frozenset(),
        empty="Pin a scenario, then change an assumption: both will stand here side by side, and in the report.",
    ),
}
SCREEN_PAGES = {
    SUMMARY: Page(lambda screen: screen.summary()),
    "Data": Page(lambda screen: screen.participants()),
    "Missingness": Page(lambda screen: screen.missingness()),
    "Top features": Page(lambda screen: screen.top_features()),
    "Comparison": Page(lambda screen: screen.compare()),
    "In one group only": Page(lambda screen: screen.one_group_only()),
    "Assumptions": Page(lambda screen: screen.assumptions()),
}


def pages_of(study: Subject | None) -> dict[str, Page]:
    return SCREEN_PAGES if isinstance(study, Screen) else STUDY_PAGES


def run_methods(study: Subject, progress: Progress) -> None:
    """One at a time, so that the user sees which is under way."""
    if not isinstance(study, Screen):
        methods = study.analysis.methods
        for place, method in enumerate(methods, 1):
            progress(words.method_name(method), place / (len(methods) + 2))
            study.analysis.attempted(method)


def as_page(blocks: Iterable[Block]) -> Markup:
    """Without the figure that has the report's scripted sliders: the live one takes its place."""
    parts = []
    for block in blocks:
        checkpoint()
        if not (isinstance(block, Figure) and block.sliders):
            parts.append(to_html(block))
    return Markup().join(parts)
