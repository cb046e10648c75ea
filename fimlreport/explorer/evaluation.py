"""From keys to what the explorer shows. This is the slow part, and touches no widget."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from markupsafe import Markup

from fimlreport.api.sensitivity import ScenariosView
from fimlreport.api.study import Study, run_methods
from fimlreport.disclosure.study import shown
from fimlreport.display.blocks import Paragraph
from fimlreport.display.markup import NOTHING, to_html
from fimlreport.errors import InputError, RunError
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.pages import SCENARIOS, SENSITIVITY, SUMMARY, Page, as_needed, as_page, pages_of
from fimlreport.explorer.slider import DrawnCurve, draw
from fimlreport.explorer.studies import AnyStudy, Studies, cache_key, file_stamps
from fimlreport.processes import Progress
from fimlreport.spec import Keys

KEPT_PAGES = 24


class Unfinished(InputError):
    """Nothing is wrong yet, but the user has more to choose."""


@dataclass(frozen=True)
class Request:
    keys: Keys
    with_pins: Callable[[Keys], Keys]
    title: str  # of the tab
    curve: str


@dataclass(frozen=True)
class RenderedTab:
    title: str = SUMMARY
    content: Markup = NOTHING
    drawn: DrawnCurve | None = None
    rest: Callable[[], Markup] | None = None  # It gives the whole content, where `content` is only its quick part.


@dataclass(frozen=True)
class Evaluation:
    study: AnyStudy | None  # With an error, this is the last good one.
    page: RenderedTab
    choices: Choices
    error: Exception | None = None

    @property
    def refusal(self) -> str:
        return message_of(self.error) if self.error else ""


def message_of(error: Exception) -> str:
    """Put any error in one line, since no cell is there to show a traceback."""
    return str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"


class Evaluator:
    """It answers a request with a study and its rendered tab, and keeps the recent tabs."""

    def __init__(self, frame: object, progress: Progress) -> None:
        self.studies = Studies(frame, progress)
        self._progress = progress
        self._pages: OrderedDict[tuple[str, str, str], Markup] = OrderedDict()

    def evaluate(self, request: Request, good: AnyStudy | None) -> Evaluation:
        try:
            study = self._checked(request.keys)
            return Evaluation(study, self._render(study, request), self.studies.choices(request.keys, study))
        except Exception as error:
            return self.refused(request, good, error)

    def refused(self, request: Request, good: AnyStudy | None, error: Exception) -> Evaluation:
        page = RenderedTab(request.title)
        choices = self.studies.choices(request.keys, None)
        if good:
            choices = replace(choices, categories=self.studies.choices(request.keys, good).categories)
            with suppress(Exception):  # This tab may be the very thing that was refused.
                page = self._render(good, request)
        return Evaluation(good, page, choices, error)

    def _checked(self, keys: Keys) -> AnyStudy:
        """Return the study, fitted: some keys are refused only by the fit, and that must show on any tab."""
        if not keys.get("data") and self.studies.frame is None:
            raise Unfinished("Choose a data file or a study file, under Files.")
        if not keys.get("outcomes"):
            self.studies.tables(keys)
            advice = (
                "" if keys.get("layers") else " If they are in other files, first add those as layers, under Files."
            )
            raise Unfinished(f"Choose the outcomes, under Columns.{advice}")
        study = self.studies.get(keys)
        if isinstance(study, Study):
            _ = study.analysis.methods, study.analysis.attempted("fiml")
        return study

    def _render(self, study: AnyStudy, request: Request) -> RenderedTab:
        title = request.title if request.title in pages_of(study) else SUMMARY
        page = pages_of(study)[title]
        if "scenarios" not in page.ignores:
            study = self.studies.get(request.with_pins(study.spec.keys()))
        if title != SENSITIVITY or not isinstance(study, Study):
            return RenderedTab(title, self._cached(study, title, page))
        if "selection" not in study.analysis.methods or "results" in study.analysis.cache:
            return RenderedTab(title, self._cached(study, title, page), draw(shown(study.analysis), request.curve))
        with as_needed(study, replace(page, selection=False)) as part:
            content = self._content(part, title, page) + to_html(Paragraph("The selection model is being fitted…"))
            drawn = draw(shown(cast(Study, part).analysis), request.curve)
        return RenderedTab(title, content, drawn, partial(self._cached, study, title, page))

    def _cached(self, study: AnyStudy, title: str, page: Page) -> Markup:
        name = title, cache_key(study.spec, page.ignores), file_stamps(study.spec)
        if name not in self._pages:
            with as_needed(study, page) as needed:
                self._pages[name] = self._content(needed, title, page)
            if len(self._pages) > KEPT_PAGES:
                self._pages.popitem(last=False)
        self._pages.move_to_end(name)
        return self._pages[name]

    def _content(self, study: AnyStudy, title: str, page: Page) -> Markup:
        if page.compares and isinstance(study, Study):
            run_methods(study.analysis, self._progress)
        self._progress(title, 0.85)
        blocks = page.blocks(study)
        if title == SCENARIOS and isinstance(study, Study):  # The study's own view would refit the pinned studies.
            blocks = ScenariosView(study.analysis, self.studies.analysis).blocks()
        return as_page(blocks) or to_html(Paragraph(page.empty))
