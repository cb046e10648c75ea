"""How time is modelled: planned visits, windows drawn over a histogram of the days, or a trend."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup, escape

from fimlreport.data.visits.actual_times import RecordedTimes
from fimlreport.engine.arrays import Array
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.controls import Control, Edit
from fimlreport.explorer.fields import Group, spec_schema
from fimlreport.explorer.parts import box, button, close_all, html, on_value, styled
from fimlreport.io.numerals import number
from fimlreport.spec.options import as_text

KINDS = [
    ("Planned visits", "visits"),
    ("Actual days, grouped into visits", "windows"),
    ("A straight line over time", "line"),
    ("A curve over time", "curve"),
]
WIDTH = 240
HEIGHT = 56
BARS = 80


def proposed_windows(choices: Choices) -> dict[str, list[float]]:
    """Return windows round the times at which the rows gather or, if they do not, one that spans them."""
    participant, times = choices.times
    known = times[np.isfinite(times)]
    found = list(RecordedTimes(participant, times).windows()) if len(known) else []
    found = found or [np.quantile(known, [0, 0.5, 1], method="nearest").tolist() if len(known) else [0, 0, 0]]
    return {f"{str(choices.keys.get('time')).capitalize()} {as_text(each[1])}": each for each in found}


class TimeModel(Control):
    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._menu = on_value(widgets.Dropdown(options=KINDS), self._chosen)
        schemas = spec_schema()["$defs"]["Trend"]["properties"]
        self._details = Group(schemas, ("trend",), lambda trend: edit({"trend": trend or "linear"}))
        self.widget = box()

    def _chosen(self, kind: str) -> None:
        windows = proposed_windows(self._choices) if kind == "windows" else None
        self._edit({"windows": windows, "trend": {"line": "linear", "curve": {"spline": 3}}.get(kind)})

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        is_curve = isinstance(value, dict)
        plain = "windows" if choices.keys.get("windows") else "visits"
        self._menu.value = "curve" if is_curve else "line" if value else plain
        self._details.show(value, choices)
        self.widget.children = (self._menu, self._details.widget) if is_curve else (self._menu,)


class Windows(Control):
    """A row for each window, under the picture of what each takes in."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._picture = html("", "histogram")
        self._rows: list[Any] = []
        add = button("Add a window", self._add)
        propose = button("Propose", lambda: edit({"windows": proposed_windows(self._choices)}), "From the data")
        self._buttons = box(add, propose, name="row")
        self.widget = box()

    @property
    def _windows(self) -> list[list[Any]]:
        return [[name, *times] for name, times in self._choices.keys.get("windows", {}).items()]

    def _set(self, windows: list[list[Any]], **others: Any) -> None:
        self._edit({"windows": {name: times for name, *times in windows} or None, **others})

    def _typed(self, row: int, part: int, text: str) -> None:
        windows = self._windows
        text = text.strip()
        if part == 0 and (not text or text in [name for name, *_ in windows]):  # It would replace the other window.
            text = f"{text or 'Visit'} ({row + 1})"
        is_baseline = part == 0 and windows[row][0] == self._choices.keys.get("baseline")
        windows[row][part] = text
        self._set(windows, **{"baseline": text} if is_baseline else {})

    def _remove(self, row: int) -> None:
        self._set([each for place, each in enumerate(self._windows) if place != row])

    def _add(self) -> None:
        first, _, last = max(_numeric(self._choices), default=(0.0, 0.0, 0.0))
        width = max(round(last - first), 2)
        times = [last + 1, last + 1 + width // 2, last + 1 + width]
        self._set([*self._windows, [f"{str(self._choices.keys.get('time')).capitalize()} {as_text(times[1])}", *times]])

    def _row(self, row: int) -> Any:
        typed: list[Callable[[str], None]] = [partial(self._typed, row, part) for part in range(4)]
        boxes = [
            on_value(widgets.Text(continuous_update=False, placeholder=name, tooltip=name), changed)
            for name, changed in zip(("Name", "First", "Target", "Last"), typed, strict=True)
        ]
        return styled(box(*boxes, button("✕", partial(self._remove, row), "Remove", "remove"), name="row"), "window")

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        windows = self._windows
        spare = self._rows[len(windows) :]
        self._rows = self._rows[: len(windows)] + [self._row(row) for row in range(len(self._rows), len(windows))]
        for row, window in zip(self._rows, windows, strict=True):
            for text, part in zip(row.children, window, strict=False):
                text.value = as_text(part)
        if windows:
            self._picture.value = escape(histogram(choices.times[1], _numeric(choices)))
        self.widget.children = (self._picture, *self._rows, self._buttons)
        close_all(spare)


def _numeric(choices: Choices) -> list[tuple[float, ...]]:
    """Return the windows whose three times are numbers."""
    read = ([number(as_text(time)) for time in times] for times in choices.keys.get("windows", {}).values())
    kept = (tuple(time for time in times if time is not None and np.isfinite(time)) for times in read)
    return [times for times in kept if len(times) == 3]


def histogram(times: Array, windows: list[tuple[float, ...]]) -> Markup:
    """Return the rows' times as bars, over a band for each window and a line at its target."""
    times = times[np.isfinite(times)]
    if not len(times):
        return Markup()
    everything = np.concatenate([times, np.ravel(windows)])
    counts, edges = np.histogram(times, BARS, (everything.min(), everything.max()))

    def across(time: float) -> float:
        return float(WIDTH * (time - edges[0]) / (edges[-1] - edges[0]))

    shape = Markup('<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>')
    shapes = []
    inside = np.zeros(len(times), bool)
    for first, target, last in windows:
        inside |= (times >= first) & (times <= last)
        shapes.append(shape.format("window", across(first), 0, max(across(last) - across(first) - 1, 1), HEIGHT))
        shapes.append(shape.format("target", across(target) - 0.5, 0, 1, HEIGHT))
    for edge, height in zip(edges, (HEIGHT - 4) * np.sqrt(counts / counts.max()), strict=False):
        shapes.append(shape.format("bar", across(edge), HEIGHT - height, WIDTH / BARS, height))
    outside = len(times) - int(inside.sum())
    return Markup(
        '<svg viewBox="0 0 {} {}" role="img" aria-label="Histogram of the times, with the windows">{}</svg>'
        "<p><span>{:g}</span><span>{:,} of {:,} rows are in no window</span><span>{:g}</span></p>"
    ).format(WIDTH, HEIGHT, Markup().join(shapes), edges[0], outside, len(times), edges[-1])
