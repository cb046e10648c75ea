"""The pinned scenarios. A click on one goes back to it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ipywidgets as widgets

from fimlreport.explorer.messages import plain
from fimlreport.explorer.parts import box, button, close_all, html, styled
from fimlreport.explorer.state import Draft, State
from fimlreport.spec.keys import changes_to


class Pins:
    def __init__(self, take: Callable[[Callable[[State], State]], None]) -> None:
        self._take = take
        self._name = styled(widgets.Text(placeholder="Scenario's name"), "name", "pin-name")
        self.button = button("Pin scenario", self._pin, "Keep these assumptions, to compare others with")
        self.bar = box(self._name, self.button, name="row")
        self._label = html("Pinned:", "label")
        self._tags: dict[str, Any] = {}
        self.tags = styled(box(name="row"), "pins")

    def _pin(self) -> None:
        name = self._name.value
        self._name.value = ""
        self._take(lambda state: state.pinned(name))

    def _tag(self, name: str) -> Any:
        def act(step: Callable[[State, str], State]) -> None:
            self._take(lambda state: step(state, name) if name in state.draft.pins else state)

        back = button(name, partial(act, State.at_pin), name="back")
        return box(back, button("✕", partial(act, State.unpinned), "Unpin", "remove"), name="pin")

    def show(self, draft: Draft, refused: Mapping[str, str]) -> None:
        """Show the draft's pins. The one that is on screen stands out, and any that is `refused` is struck through."""
        old = self._tags
        self._tags = {name: old.get(name) or self._tag(name) for name in draft.pins}
        for name, tag in self._tags.items():
            reason = f" It is left out of what is saved. {plain(refused[name])}" if name in refused else ""
            tag.children[0].tooltip = f"Go back to this scenario.{reason}"
            is_present = not changes_to(draft.pins[name], draft.keys)
            for kind, applies in (("fiml-refused", name in refused), ("fiml-present", is_present)):
                (tag.add_class if applies else tag.remove_class)(kind)
        self.tags.children = [self._label, *self._tags.values()] if self._tags else []
        close_all(tag for name, tag in old.items() if name not in self._tags)
