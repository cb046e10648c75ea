"""Small widgets. Users' text goes only into escaped HTML, never into a label, which would be set as mathematics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup, escape

_SILENT = ContextVar("silent", default=False)


def styled(widget: Any, *names: str) -> Any:
    for name in names:
        widget.add_class(f"fiml-{name}")
    return widget


def box(*children: Any, name: str = "column") -> Any:
    return styled(widgets.Box(children), name)


def html(markup: Markup | str = "", *names: str) -> Any:
    """Return an HTML widget with these class names. A plain string is escaped."""
    return styled(widgets.HTML(escape(markup)), "html", *names)


def button(text: str, clicked: Callable[[], None], tooltip: str = "", name: str = "button") -> Any:
    made = styled(widgets.Button(description=text, tooltip=tooltip), name)
    made.on_click(lambda _: clicked())
    return made


def on_value(widget: Any, changed: Callable[[Any], None]) -> Any:
    """Call `changed` with each value that the user gives the widget, and return the widget."""
    widget.observe(lambda change: None if _SILENT.get() else changed(change.new), "value")
    return widget


@contextmanager
def silently() -> Iterator[None]:
    """Let this thread set widgets' values without their being taken for the user's choices."""
    token = _SILENT.set(True)
    try:
        yield
    finally:
        _SILENT.reset(token)


def set_options(menu: Any, options: Sequence[tuple[str, object]], value: object) -> None:
    """Set a menu's options and choice. New options reset the choice, so they are sent only if they differ."""
    with menu.hold_sync():
        if tuple(menu.options) != tuple(options):
            menu.options = options
        menu.value = value


def close_all(parts: Iterable[Any]) -> None:
    """Close widgets that are no longer shown, with those inside them. ipywidgets keeps any that is not closed."""
    for part in parts:
        close_all(getattr(part, "children", ()))
        part.close()


def progress_html(step: str, done: float) -> Markup:
    return Markup('<span role="status"><progress value="{:.2f}"></progress> {}</span>').format(done, step)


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
