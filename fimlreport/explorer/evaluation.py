"""From the state to what the explorer shows. This is the slow part, and touches no widget."""

import json
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from markupsafe import Markup

from fimlreport.api.study import Screen, Study, run_methods
from fimlreport.disclosure.study import shown
from fimlreport.display.blocks import Paragraph
from fimlreport.display.markup import NOTHING
from fimlreport.errors import InputError
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.feature_rows import FeatureRows
from fimlreport.explorer.messages import message_of
from fimlreport.explorer.pages import FEATURES, SCENARIOS, SENSITIVITY, SUMMARY, Page, as_needed, as_page, pages_of
from fimlreport.explorer.scenarios import scenario_blocks
from fimlreport.explorer.slider import DrawnCurve, draw
from fimlreport.explorer.state import Draft, State
from fimlreport.explorer.studies import AnyStudy, Studies, Unfinished, cache_key, file_stamps, panel_of
from fimlreport.processes import Progress
from fimlreport.record.delta_curves import named_curve

KEPT_PAGES = 24
FITTING = "The selection model is being fitted…"


@dataclass(frozen=True)
class RenderedTab:
    title: str = SUMMARY
    content: Markup = NOTHING
    drawn: DrawnCurve | None = None
    rows: FeatureRows | None = None  # of a screen, for its table
    rest: Callable[[], Markup] | None = None  # It gives the whole content, where `content` is only its quick part.


@dataclass(frozen=True)
class Runnable:
    """A draft that is known to run, with what it runs on."""

    draft: Draft
    study: AnyStudy  # without the pins
    studies: Studies
    refused_pins: dict[str, str] = field(default_factory=dict)  # each with the reason
    screen: Screen | None = None  # if the study is one of its features

    @property
    def whole(self) -> AnyStudy:
        """The study with its pins as scenarios: what is saved, and what the report is made from."""
        return self.studies.get(self.draft.with_scenarios(self.refused_pins))

    @property
    def has_own_values(self) -> bool:
        """Whether it is a feature whose values the screen normalised, and which are therefore in no file."""
        frame = self.studies.frame
        return self.screen is not None and frame is not None and frame is not self.screen._frame

    @property
    def has_lost_its_curve(self) -> bool:
        options = self.study.spec.sensitivity
        if not (isinstance(self.study, Study) and options and options.curve):
            return False
        analysis = shown(self.study.analysis)
        return "delta" in analysis.methods and analysis.attempted("delta") is not None and not named_curve(analysis)


@dataclass(frozen=True)
class Evaluation:
    choices: Choices
    good: Runnable | None = None  # With an error, this is the last that ran.
    page: RenderedTab = field(default_factory=RenderedTab)
    error: Exception | None = None
    lead: Markup = NOTHING  # a feature's rows in its screen

    @property
    def study(self) -> AnyStudy | None:
        return self.good.study if self.good else None

    @property
    def refusal(self) -> str:
        return message_of(self.error) if self.error else ""


class Evaluator:
    """It answers a state with a study and its rendered tab, and keeps the recent tabs."""

    def __init__(self, frame: object, progress: Progress) -> None:
        self.studies = Studies(frame, progress)
        self._progress = progress
        self._pages: OrderedDict[tuple[Studies, str, str, str], Markup] = OrderedDict()
        self._pinned: dict[tuple[Studies, str, str], AnyStudy | str] = {}  # A pin's study keeps its results alive.
        self._rows: dict[Screen, FeatureRows] = {}
        self._feature: dict[tuple[Screen, str], tuple[Study, Studies]] = {}

    def evaluate(self, state: State, last: Runnable | None = None) -> Evaluation:
        """Work out the state's tab. If the state is refused, that tab is the one of `last`."""
        studies = self.studies
        screen = None
        lead = NOTHING
        try:
            if state.feature:
                screen = cast(Screen, self.studies.checked(state.main.keys))
                studies = self.feature(screen, state.feature)[1]
                lead = as_page(self._rows_of(screen).lead(state.feature, state.feature_changes | state.draft.changes))
            study = studies.checked(state.draft.keys)
            good = Runnable(state.draft, study, studies, self._refused_pins(state.draft, study, studies), screen)
            return Evaluation(studies.choices(state.draft.keys, study), good, self._render(good, state.tab), None, lead)
        except Exception as error:
            choices = studies.choices(state.draft.keys, None)
            page = RenderedTab(state.tab or SUMMARY)
            if last and not isinstance(error, Unfinished):
                choices = replace(studies.choices(state.draft.keys, last.study), dataset=choices.dataset)
                with suppress(Exception):  # This tab may be the very thing that was refused.
                    page = replace(self._render(last, state.tab), rest=None)
            return Evaluation(choices, last, page, error, lead)

    def feature(self, screen: Screen, name: str) -> tuple[Study, Studies]:
        """Return a feature's own study, and the cache for others that are made from its values."""
        if (screen, name) not in self._feature:
            study = screen.feature(name)
            studies = Studies(study._frame, self._progress)
            studies.remember(study)
            self._feature = {(screen, name): (study, studies)}
        return self._feature[screen, name]

    def _rows_of(self, screen: Screen) -> FeatureRows:
        if screen not in self._rows:
            self._rows = {screen: FeatureRows(screen)}
        return self._rows[screen]

    def _refused_pins(self, draft: Draft, study: AnyStudy, studies: Studies) -> dict[str, str]:
        """Try each pin on the study's present files, and return the reason for each that cannot run."""
        if isinstance(study, Screen):
            return dict.fromkeys(draft.pins, "A screen has no scenarios.")
        names = {pin: (studies, json.dumps(draft.scenario(pin)), file_stamps(study.spec)) for pin in draft.pins}
        for pin, name in names.items():
            if name not in self._pinned:
                try:
                    self._pinned[name] = studies.checked(draft.scenario(pin))
                except InputError as error:
                    self._pinned[name] = str(error)
        self._pinned = {name: self._pinned[name] for name in names.values()}
        return {pin: found for pin, name in names.items() if isinstance(found := self._pinned[name], str)}

    def _render(self, good: Runnable, tab: str) -> RenderedTab:
        title = tab if tab in pages_of(good.study) else SUMMARY
        page = pages_of(good.study)[title]
        study = good.study if "scenarios" in page.ignores else good.whole
        whole = partial(self._cached, good.studies, study, title, page)
        if isinstance(study, Screen):
            return RenderedTab(title, whole(), rows=self._rows_of(study) if title == FEATURES else None)
        if title != SENSITIVITY:
            return RenderedTab(title, whole())
        if "selection" not in study.analysis.methods or "results" in study.analysis.cache:
            return RenderedTab(title, whole(), draw(shown(study.analysis)))
        with as_needed(study, replace(page, selection=False)) as part:
            content = self._content(good.studies, part, title, page)
            drawn = draw(shown(cast(Study, part).analysis))

        def rest() -> Markup:
            try:
                return whole()
            except Exception as error:
                return content + as_page([Paragraph(f"The selection model could not be fitted. {message_of(error)}")])

        return RenderedTab(title, content + as_page([Paragraph(FITTING)]), drawn, rest=rest)

    def _cached(self, studies: Studies, study: AnyStudy, title: str, page: Page) -> Markup:
        name = studies, title, cache_key(study.spec, page.ignores), file_stamps(study.spec)
        if name not in self._pages:
            with as_needed(study, page) as needed:
                self._pages[name] = self._content(studies, needed, title, page)
            if len(self._pages) > KEPT_PAGES:
                self._pages.popitem(last=False)
        self._pages.move_to_end(name)
        return self._pages[name]

    def _content(self, studies: Studies, study: AnyStudy, title: str, page: Page) -> Markup:
        if page.compares and isinstance(study, Study):
            run_methods(study.analysis, self._progress)
        self._progress(title, 0.85)
        blocks = page.blocks(study)
        if title == SCENARIOS and isinstance(study, Study):
            blocks = scenario_blocks(study.analysis, studies.analysis)
        return as_page(blocks, panel_of(study).dataset.columns) or as_page([Paragraph(page.empty)])
