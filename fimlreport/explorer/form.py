"""Every key of the study, in folds."""

from collections.abc import Callable
from functools import partial
from threading import RLock
from typing import Any

from markupsafe import Markup, escape

from fimlreport.explorer.choices import Choices
from fimlreport.explorer.controls import Control, Picker
from fimlreport.explorer.fields import control_for, labelled, lazy_accordion, spec_schema
from fimlreport.explorer.parts import box, html, silently, styled

PINNED = "scenarios"  # Its control is the Pin button.
FOLDS = {
    "Files": ("data", "layers", "sample", "subset", "missing", "as_is"),
    "Columns": ("outcomes", "predictors", "focus", "id", "time", "auxiliary"),
    "Scales and levels": ("transform", "categorical", "contrasts", "formula", "explain_by"),
    "Visits": ("trend", "visits", "windows", "baseline", "eligible_until", "visit_columns"),
    "Covariance": ("covariance", "factors", "covariance_by", "likelihood"),
    "Inference": (
        "standard_errors",
        "degrees_of_freedom",
        "confidence",
        "cluster",
        "block",
        "incomplete_predictors",
        "methods",
        "primary",
        "multiplicity",
    ),
    "Paths and subgroups": ("paths", "subgroups"),
    "Imputation": ("imputation", "association", "seed"),
    "Not missing at random": ("sensitivity",),
    "Detection limits and weighting": ("detection_limit", "upper_limit", "weighting"),
    "Planning": ("simulation", "measure_next"),
    "Many features": ("screen", "normalise", "moderate", "feature_map"),
}
LAST_FOLD = "Report and more"  # It takes every other key, so that a new one needs no line here.


def folded_keys() -> dict[str, list[str]]:
    keys = spec_schema()["properties"]
    placed = {PINNED}.union(*FOLDS.values())
    folds = {title: [key for key in own if key in keys] for title, own in FOLDS.items()}
    return folds | {LAST_FOLD: [key for key in keys if key not in placed]}


class Form:
    """The form calls `changed` with a key and its new value, for the user's changes only."""

    def __init__(self, changed: Callable[[str, Any], None], choices: Choices, lock: RLock) -> None:
        self._changed = changed
        self._choices = choices
        self._lock = lock
        self.controls: dict[str, Control] = {}
        self._refusals: dict[str, Any] = {}
        self._reference = Picker(self._set_reference)
        label = html(Markup("<strong>Reference</strong> The level that the others are compared with."), "label")
        self._reference_row = styled(box(label, self._reference.widget, name="field"), "key-reference-level")
        self.widget = lazy_accordion({title: partial(self._fold, keys) for title, keys in folded_keys().items()})

    def open(self, title: str) -> None:
        self.widget.selected_index = self.widget.titles.index(title)

    def _fold(self, keys: list[str]) -> Any:
        rows = []
        with self._lock:
            for key in keys:
                schema = spec_schema()["properties"][key]
                self.controls[key] = control_for(schema, (key,), partial(self._changed, key))
                self._refusals[key] = html("", "refusal")
                rows += [labelled((key,), schema, self.controls[key]), self._refusals[key]]
                if key == "focus":
                    rows.append(self._reference_row)
            self.show(self._choices)
        return box(*rows)

    def _focus_levels(self) -> list[str]:
        """Return the focus's levels in the study's order, or none if it is not categorical."""
        choices = self._choices
        return list(choices.keys.get("categorical", {}).get(choices.focus) or choices.categories.get(choices.focus, ()))

    def _set_reference(self, level: str) -> None:
        if level:
            levels = list(dict.fromkeys([level, *self._focus_levels()]))
            self._changed("categorical", self._choices.keys.get("categorical", {}) | {self._choices.focus: levels})

    def show(self, choices: Choices, only: str = "") -> None:
        """Bring every control, or `only` that of one key, in line with the keys of `choices`."""
        with self._lock, silently():
            self._choices = choices
            for key, control in self.controls.items():
                if only in ("", key):
                    control.show(choices.focus if key == "focus" else choices.keys.get(key), choices)
            levels = self._focus_levels()
            self._reference.show(next(iter(levels), ""), levels)
            self._reference_row.layout.display = None if levels else "none"

    def refuse(self, key: str | None, message: str) -> None:
        """Put the message under the control of `key`, and clear any other."""
        for name, refusal in self._refusals.items():
            refusal.value = escape(message if name == key else "")
