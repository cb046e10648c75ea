"""The few first questions, and under More every other key of the study."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from fimlreport.explorer.choices import Choices
from fimlreport.explorer.controls import Control, Edit
from fimlreport.explorer.edits import edited, is_taken
from fimlreport.explorer.fields import TableFile, control_for, labelled, lazy_accordion, spec_schema
from fimlreport.explorer.messages import plain, remedies
from fimlreport.explorer.parts import Notice, Offer, box, button, html, silently, styled
from fimlreport.explorer.role_controls import Covariates, FocusControl, Layers, Normalisation, Reference
from fimlreport.explorer.session import Session
from fimlreport.explorer.studies import Unfinished
from fimlreport.explorer.time_controls import TimeModel, Windows
from fimlreport.spec import Keys
from fimlreport.spec.keys import SHARED

PINNED = "scenarios"  # Its control is the Pin button.
REFERENCE = "reference"  # This control has no key of its own.
FIRST = (
    ("data", "layers"),
    ("outcomes", "screen"),
    ("focus", REFERENCE, "predictors"),
    ("id", "time", "trend", "windows", "baseline"),
)
FOLDS = {
    "Rows, codes and scales": (
        *("normalise", "transform", "subset", "missing", "categorical", "as_is", "sample", "feature_map"),
        *("visits", "visit_columns", "eligible_until"),
    ),
    "The model": (
        *("block", "cluster", "covariance", "factors", "covariance_by", "formula", "contrasts", "likelihood"),
        *("standard_errors", "degrees_of_freedom", "confidence", "multiplicity", "moderate"),
    ),
    "Missing values": (
        *("auxiliary", "explain_by", "detection_limit", "upper_limit", "incomplete_predictors", "methods", "primary"),
        *("imputation", "weighting"),
    ),
    "If not missing at random": ("sensitivity",),
    "Further questions": ("subgroups", "paths", "association", "measure_next", "simulation"),
}
LAST_FOLD = "The report"  # It takes every other key, so that a new one needs no line here.
OWN_CONTROLS: dict[str, Callable[[Edit], Control]] = {
    "layers": Layers,
    "focus": FocusControl,
    REFERENCE: Reference,
    "predictors": Covariates,
    "trend": TimeModel,
    "windows": Windows,
    "normalise": Normalisation,
}


def folded_keys() -> dict[str, list[str]]:
    keys = spec_schema()["properties"]
    placed = {PINNED}.union(*FIRST, *FOLDS.values())
    folds = {title: [key for key in own if key in keys] for title, own in FOLDS.items()}
    return folds | {LAST_FOLD: [key for key in keys if key not in placed]}


def applies(key: str, choices: Choices, in_feature: bool) -> bool:
    """Say whether a control is worth showing. One whose key is set always is."""
    keys = choices.keys
    if in_feature and key in SHARED and key not in ("title", "include_participants"):
        return False
    if key == REFERENCE:
        return bool(choices.focus_levels)
    if key in keys or key == "data":
        return True
    unwanted = {
        "predictors": keys.get("formula") or not choices.focus,
        "windows": True,
        "visits": keys.get("windows"),
        "factors": "factor" not in keys.get("covariance", ()),
    }
    return choices.dataset is not None and (key == "visit_columns" or is_taken(key, keys)) and not unwanted.get(key)


def offers_for(message: str, session: Session, then: Callable[[Any], Any] = lambda state: state) -> list[Offer]:
    """Return a button for each setting that a message advises. `then` changes the state further."""

    def accept(changes: Keys) -> None:
        session.take(lambda state: then(edited(state, changes)), next(iter(changes)))

    return [(words, partial(accept, changes)) for words, changes in remedies(message, session.state.draft.keys)]


class Form:
    """Each control shows its key in the session's state, and a change at one is a step of the session."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._controls: dict[str, Control] = {}
        self._rows: dict[str, Any] = {}
        self._refusal = Notice("refusal")
        self._refused = ""
        self._afresh = button("Start afresh", session.start_afresh, "Go back to the file. Undo returns here.", "link")
        first = [styled(box(*map(self._row, keys)), "question") for keys in FIRST]
        self._folds = lazy_accordion({title: partial(self._fold, keys) for title, keys in folded_keys().items()})
        self._more = styled(box(html(Markup("<strong>More</strong>"), "label"), self._folds), "more")
        self.widget = box(*first, self._more, name="form")

    def open(self, key: str) -> None:
        """Open the fold that has a key's control, if it is in one."""
        for place, keys in enumerate(folded_keys().values()):
            if key in keys:
                self._folds.selected_index = place

    def _edit(self, key: str, changes: Keys) -> None:
        self._session.take(lambda state: edited(state, changes), key)

    def _control(self, key: str) -> Control:
        def changed(value: Any) -> None:
            self._edit(key, {key: value})

        if key == "data":
            schemas = spec_schema()["$defs"]["Source"]["properties"]
            return TableFile(schemas, (key,), changed, lambda file: self._session.choose_data(Path(file)))
        if key in OWN_CONTROLS:
            return OWN_CONTROLS[key](partial(self._edit, key))
        return control_for(spec_schema()["properties"][key], (key,), changed)

    def _row(self, key: str) -> Any:
        self._controls[key] = self._control(key)
        row = labelled((key,), spec_schema()["properties"].get(key, {}), self._controls[key])
        if key == "data":
            row.children = (styled(box(row.children[0], self._afresh, name="row"), "heading"), *row.children[1:])
        self._rows[key] = box(row)
        return self._rows[key]

    def _fold(self, keys: Sequence[str]) -> Any:
        with self._session.lock:
            rows = [self._row(key) for key in keys]
            self._show_controls(keys)
        return styled(box(*rows), "fold")

    def show(self) -> None:
        """Bring the controls in line with the state, and put any refusal under the one at fault."""
        session = self._session
        evaluation = session.shown
        key = "data" if session.mishap else session.at_fault
        message = "" if isinstance(evaluation.error, Unfinished) else evaluation.refusal
        if session.mishap:  # It may be about a study file's own text, which is quoted as it stands.
            self._refusal.show(session.mishap)
        else:
            self._refusal.show(plain(message, evaluation.choices.columns), offers_for(message, session))
        if key != self._refused:
            self.open(key)
        self._refused = key
        self._show_controls(list(self._controls))
        self._more.layout.display = None if evaluation.choices.dataset or len(session.state.draft.keys) > 1 else "none"
        self._afresh.layout.display = None if session.state.draft.keys else "none"

    def _show_controls(self, keys: Sequence[str]) -> None:
        state = self._session.state
        choices = self._session.shown.choices.given(state.draft.keys)
        with silently():
            for key in keys:
                row = self._rows[key]
                is_shown = key == self._refused or applies(key, choices, bool(state.feature))
                if is_shown:
                    self._controls[key].show(choices.keys.get(key), choices)
                row.layout.display = None if is_shown else "none"
                row.children = (row.children[0], self._refusal.widget) if key == self._refused else row.children[:1]

    def offer_files(self) -> None:
        """Open the list of files, for an explorer that has none yet."""
        control = self._controls["data"]
        if isinstance(control, TableFile):
            control.picker.open()
