"""A message with buttons for what can be done about it."""

from collections.abc import Callable, Sequence

from markupsafe import Markup, escape

from fimlreport.explorer.parts import box, button, close_all, html, styled

Offer = tuple[str, Callable[[], None]]  # a button's text, and what it does


class Notice:
    """It takes no room while it has nothing to say. With `closed`, it has a cross that calls that."""

    def __init__(self, name: str, closed: Callable[[], None] | None = None) -> None:
        self._text = html("", "page")
        self._buttons = box(name="row")
        self._offers: Sequence[Offer] = ()
        cross = [button("✕", closed, "Close", "remove")] if closed else []
        self._parts = (box(self._text, self._buttons), *cross)
        self.widget = styled(box(name="notice"), name)

    def show(self, message: Markup | str = "", offers: Sequence[Offer] = ()) -> None:
        self._text.value = escape(message)
        if [text for text, _ in offers] != [text for text, _ in self._offers]:
            old = self._buttons.children
            self._buttons.children = [self._button(place, text) for place, (text, _) in enumerate(offers)]
            close_all(old)
        self._offers = offers
        self.widget.children = self._parts if message else ()

    def _button(self, place: int, text: str) -> object:
        return button(text, lambda: self._offers[place][1](), name="offer")
