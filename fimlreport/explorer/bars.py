"""The bars that keep other studies at hand: pinned scenarios, and the features of a screen."""

from collections.abc import Callable
from functools import partial
from itertools import count

import ipywidgets as widgets
from markupsafe import Markup

from fimlreport.api.study import Screen
from fimlreport.explorer.controls import Picker
from fimlreport.explorer.parts import box, button, html, silently, styled
from fimlreport.explorer.studies import AnyStudy
from fimlreport.spec import Keys
from fimlreport.spec.keys import changes_to, scenario_keys
from fimlreport.writing import numbered


class Pins:
    """Each pin holds all of its keys, so that it stays what it was while the study moves on."""

    def __init__(self, pin: Callable[[str], None], changed: Callable[[], None]) -> None:
        self._changed = changed
        self._pinned: dict[str, tuple[Keys, object]] = {}  # Holding a pin's study keeps its results in memory.
        self._name = styled(widgets.Text(placeholder="Scenario's name"), "name", "pin-name")
        self.button = button("Pin scenario", lambda: pin(self._name.value), "Keep this state, to compare others with")
        self.bar = box(self._name, self.button, name="row")
        self.tags = box(name="row")

    def take(self, keys: Keys) -> Keys:
        """Make a study's scenarios the pins, and return its other keys."""
        others = {key: value for key, value in keys.items() if key != "scenarios"}
        scenarios = keys.get("scenarios", {})
        self._set({name: (scenario_keys(others, changes), None) for name, changes in scenarios.items()})
        return others

    def add(self, name: str, keys: Keys, study: object) -> None:
        names = numbered(name.strip(), " ") if name.strip() else (f"Scenario {number}" for number in count(1))
        name = next(each for each in names if each not in self._pinned)
        self._name.value = ""
        self._set(self._pinned | {name: (keys, study)})
        self._changed()

    def _remove(self, name: str) -> None:
        self._set({other: pin for other, pin in self._pinned.items() if other != name})
        self._changed()

    def _set(self, pinned: dict[str, tuple[Keys, object]]) -> None:
        self._pinned = pinned
        tags = [
            box(html(name), button("✕", partial(self._remove, name), "Unpin", "remove"), name="pin") for name in pinned
        ]
        self.tags.children = [html("Pinned:", "label"), *tags] if tags else []

    def added_to(self, keys: Keys) -> Keys:
        """Return `keys` with the pins as their `scenarios`. A screen has none."""
        if keys.get("screen") or not self._pinned:
            return keys
        return keys | {"scenarios": {name: changes_to(own, keys) for name, (own, _) in self._pinned.items()}}


class ScreenBar:
    """The bar leads from a screen to one feature and back. It calls `go` with a function that makes that study."""

    def __init__(self, go: Callable[[Callable[[], AnyStudy]], None]) -> None:
        self._go = go
        self._screen: Screen | None = None
        self._picker = Picker(self._pick, "Choose a feature…")
        self._label = html(Markup("<strong>One feature in full</strong>"), "label")
        self._back = button("Back to the screen", self._return)
        self.widget = styled(box(name="row"), "features")

    def _pick(self, name: str) -> None:
        screen = self._screen
        if name and screen:
            self._go(lambda: screen.feature(name))

    def _return(self) -> None:
        if screen := self._screen:
            self._go(lambda: screen)

    def forget(self) -> None:
        self._screen = None
        self.widget.children = ()

    def show(self, study: AnyStudy) -> None:
        if isinstance(study, Screen):
            self._screen = study
            with silently():
                self._picker.show("", list(study.screening.features.columns.index))
            self.widget.children = (self._label, self._picker.widget)
        elif self._screen:
            self.widget.children = (self._label, self._picker.widget, self._back)
