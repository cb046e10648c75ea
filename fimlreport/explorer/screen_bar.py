"""From a screen to one of its features as an ordinary study, and back."""

from collections.abc import Callable

from markupsafe import Markup

from fimlreport.api.screen import Screen
from fimlreport.explorer.controls import Picker
from fimlreport.explorer.parts import box, button, html, styled
from fimlreport.explorer.studies import Subject


class ScreenBar:
    """It calls `go` with a function that makes the study to show next."""

    def __init__(self, go: Callable[[Callable[[], Subject]], None]) -> None:
        self._go = go
        self._showing = False
        self._screen: Screen | None = None
        self._picker = Picker(self._pick, "Choose a feature…")
        self._label = html(Markup("<strong>One feature in full</strong>"), "label")
        self._back = button("Back to the screen", self._return)
        self.widget = styled(box(name="row"), "features")

    def _pick(self, name: str) -> None:
        if name and (screen := self._screen) and not self._showing:
            self._go(lambda: screen.feature(name))

    def _return(self) -> None:
        if screen := self._screen:
            self._go(lambda: screen)

    def forget(self) -> None:
        self._screen = None
        self.widget.children = ()

    def show(self, study: Subject) -> None:
        if isinstance(study, Screen):
            self._screen = study
            self._showing = True
            self._picker.show("", list(study.screening.features.columns.index))
            self._showing = False
            self.widget.children = (self._label, self._picker.widget)
        elif self._screen:
            self.widget.children = (self._label, self._picker.widget, self._back)
