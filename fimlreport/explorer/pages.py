"""The explorer's tabs. Each shows sections of the report, and is made when it is looked at."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace

from markupsafe import Markup

from fimlreport.analysis.reuse import RESULT_IGNORES, postponing
from fimlreport.api.study import Screen
from fimlreport.display.blocks import Block, Figure, Folded, Heading, Notes, Paragraph, TableBlock
from fimlreport.display.contents import SCREEN_SECTIONS, STUDY_SECTIONS, TREND_SECTIONS, Section
from fimlreport.display.markup import to_html
from fimlreport.engine.stopping import checkpoint
from fimlreport.explorer.messages import plain
from fimlreport.explorer.studies import AnyStudy
from fimlreport.spec.stages import AFTER_ASSEMBLING, AFTER_IMPUTING

SUMMARY = "Summary"
DATA = "Data"
LIMITS = "Limits"
SENSITIVITY = "Sensitivity"
SCENARIOS = "Scenarios"
FEATURES = "Top features"


@dataclass(frozen=True)
class Page:
    """One tab: its sections, and what the explorer may skip in making it."""

    ignores: frozenset[str] = frozenset({"title", "scenarios"})  # keys that do not change it
    compares: bool = False  # it needs every method
    empty: str = "This section does not apply to the study."
    selection: bool = False  # it shows the selection model, which takes longer than all other methods together
    sections: tuple[Section, ...] = ()

    def blocks(self, study: AnyStudy) -> Iterator[Block]:
        """Yield the sections' blocks. Each section after the first stands under its heading."""
        for place, section in enumerate(self.sections):
            for count, block in enumerate(getattr(study, section.name)().blocks()):
                if place > 0 and count == 0 and section.heading and not isinstance(block, Heading):
                    yield Heading(section.heading)
                yield block


def _filled(tabs: dict[str, Page], sections: Iterable[Section]) -> dict[str, Page]:
    """Put each section in its tab. A tab that `tabs` does not list comes last, and skips nothing."""
    pages = dict(tabs)
    for section in (each for each in sections if each.tab):
        page = pages.get(section.tab, Page(frozenset(), compares=True, selection=True))
        pages[section.tab] = replace(page, sections=(*page.sections, section))
    return pages


NAMING_COLUMNS = {"sensitivity", "weighting"}
STUDY_TABS = {
    SUMMARY: Page(frozenset({"title"}), compares=True),
    DATA: Page(AFTER_ASSEMBLING - NAMING_COLUMNS - {"methods", "primary"}),
    "Missingness": Page(RESULT_IGNORES["missingness"] - NAMING_COLUMNS),
    LIMITS: Page(compares=True),
    "Comparison": Page(compares=True),
    "Relations": Page(compares=True, empty="This needs two measurements, or 'subgroups'."),
    "Imputation": Page(
        AFTER_IMPUTING - {"methods", "primary"}, compares=True, empty="No imputation runs in this study."
    ),
    SENSITIVITY: Page(compares=True, empty="No value is missing, or 'methods' leaves these out.", selection=True),
    "Checks": Page(),
    "Planning": Page(compares=True),
    "Assumptions": Page(frozenset(), compares=True, selection=True),
    SCENARIOS: Page(
        frozenset(),
        empty="Pin a scenario, then change an assumption: both will stand here side by side, and in the report.",
    ),
}
SCREEN_TABS = {
    SUMMARY: Page(),
    DATA: Page(),
    "Missingness": Page(),
    FEATURES: Page(),
    "Comparison": Page(),
    "In one group only": Page(),
    "Relations": Page(empty="This needs features that have two layers."),
    "Assumptions": Page(frozenset()),
}
STUDY_PAGES = _filled(STUDY_TABS, STUDY_SECTIONS)
TREND_PAGES = {title: page for title, page in _filled(STUDY_TABS, TREND_SECTIONS).items() if page.sections}
TREND_PAGES["Missingness"] = replace(TREND_PAGES["Missingness"], ignores=Page.ignores)  # it reads the fit
SCREEN_PAGES = _filled(SCREEN_TABS, SCREEN_SECTIONS)


def pages_of(study: AnyStudy | None) -> dict[str, Page]:
    """Return the tabs that apply to the study, by title."""
    if isinstance(study, Screen):
        return SCREEN_PAGES
    pages = TREND_PAGES if study is not None and study.spec.trend else STUDY_PAGES
    has_limits = study is not None and study.panel.censored is not None
    return {title: page for title, page in pages.items() if title != LIMITS or has_limits}


@contextmanager
def as_needed(study: AnyStudy, page: Page) -> Iterator[AnyStudy]:
    """Yield the study without the methods that the page does not show."""
    if isinstance(study, Screen) or page.selection or "selection" in study.spec.methods:
        yield study
    else:
        part = copy(study)
        with postponing(study.analysis, "selection") as part.analysis:
            yield part


def as_page(blocks: Iterable[Block], columns: Collection[str] = ()) -> Markup:
    """Return the blocks as HTML, without the scripted sliders and table of features, whose places live ones take."""
    parts = []
    for block in blocks:
        checkpoint()
        is_live = block.sliders if isinstance(block, Figure) else isinstance(block, TableBlock) and block.every_feature
        if not is_live:
            parts.append(to_html(_naming_controls(block, columns)))
    return Markup().join(parts)


def _naming_controls(block: Block, columns: Collection[str]) -> Block:
    """Return the block with the labels of controls wherever it speaks of the study file's keys."""
    match block:
        case Paragraph(text):
            return replace(block, text=plain(text, columns))
        case Notes(notes):
            return replace(block, notes=[replace(note, message=plain(note.message, columns)) for note in notes])
        case Folded(_, blocks):
            return replace(block, blocks=[_naming_controls(each, columns) for each in blocks])
    return block
