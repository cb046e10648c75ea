"""Pinned scenarios, and their bar."""

from collections.abc import Callable
from functools import partial
from itertools import count

import ipywidgets as widgets

from fimlreport.explorer.parts import box, button, html, styled
from fimlreport.spec import Keys
from fimlreport.spec.scenarios import changes_to, scenario_keys


class Pins:
    """Each pin holds all of its keys, so that it stays what it was while the study moves on."""

    def __init__(self, pin: Callable[[str], None], changed: Callable[[], None]) -> None:
        self._changed = changed
        self._pinned: dict[str, Keys] = {}
        self._kept: dict[str, object] = {}  # their studies, so that the results stay in memory
        self._name = styled(widgets.Text(placeholder="Scenario's name"), "name", "pin-name")
        self.button = button("Pin scenario", lambda: pin(self._name.value), "Keep this state, to compare others with")
        self.bar = box(self._name, self.button, name="row")
        self.tags = box(name="row")

    def take(self, keys: Keys) -> Keys:
        """A study's scenarios become the pins. Returns its other keys."""
        others = {key: value for key, value in keys.items() if key != "scenarios"}
        self._pinned = {name: scenario_keys(others, changes) for name, changes in keys.get("scenarios", {}).items()}
        self._kept = {}
        self._show()
        return others

    def add(self, name: str, keys: Keys, study: object) -> None:
        stem = name.strip()
        names = (f"{stem or 'Scenario'}{f' {number}' * (number > 1 or not stem)}" for number in count(1))
        name = next(each for each in names if each not in self._pinned)
        self._pinned = self._pinned | {name: keys}
        self._kept[name] = study
        self._name.value = ""
        self._show()
        self._changed()

    def _remove(self, name: str) -> None:
        self._pinned = {other: keys for other, keys in self._pinned.items() if other != name}
        self._kept.pop(name, None)
        self._show()
        self._changed()

    def _show(self) -> None:
        tags = [
            box(html(name), button("✕", partial(self._remove, name), "Unpin", "remove"), name="pin")
            for name in self._pinned
        ]
        self.tags.children = [html("Pinned:", "label"), *tags] if tags else []

    def added_to(self, keys: Keys) -> Keys:
        """`keys` with the pins as their `scenarios`. A screen has none."""
        if keys.get("screen") or not self._pinned:
            return keys
        return keys | {"scenarios": {name: changes_to(own, keys) for name, own in self._pinned.items()}}
