"""The live delta slider. A move reads the closed-form curve and shifts a marker: nothing is fitted or drawn."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup, escape

from fimlreport.analysis.study import Analysis
from fimlreport.display.blocks import Figure
from fimlreport.display.markup import caption, data_url
from fimlreport.display.sections.sensitivity.delta import curve_figure
from fimlreport.display.sections.sensitivity.shift_text import curve_label, sentence
from fimlreport.display.sections.sensitivity.tipping_points import leading_curves
from fimlreport.explorer.parts import box, close_all, html, on_value, set_options, silently, styled
from fimlreport.record.delta_curves import named_curve
from fimlreport.results.sensitivity import Curve
from fimlreport.spec import Keys

CurveKey = tuple[str, str, str, str]
Choose = Callable[[float, Keys], None]
MOST_CURVES = 300
MARKER = Markup(
    '<div class="plot"><span class="interval" style="left:{0}%;top:{1}%;bottom:calc(100% - {3}%)"></span>'
    '<span class="point" style="left:{0}%;top:{2}%"></span></div>'
)


@dataclass(frozen=True)
class DrawnCurve:
    curve: Curve
    figure: Figure
    image: Markup
    labels: dict[CurveKey, str]  # of every curve on offer


def draw(analysis: Analysis) -> DrawnCurve | None:
    """Draw the curve that the study names, or else the one that the summary leads with; None if there is no curve."""
    leading = leading_curves(analysis) if "delta" in analysis.results else []
    if not leading:
        return None
    others = analysis.sensitivity.delta.focus_curves
    curve = named_curve(analysis) or leading[0]
    offered = [*leading, *(others[place] for place in range(min(len(others), MOST_CURVES))), curve]
    figure = curve_figure([curve], curve)
    image = Markup('<img src="{}" alt="{}" width="{}">').format(
        data_url("image/svg+xml", figure.canvas.svg), figure.alt, figure.canvas.pixels[0]
    )
    return DrawnCurve(curve, figure, image, {each.key: curve_label(each) for each in offered})


def curve_name(key: CurveKey) -> Keys:
    """Return the value of `sensitivity: curve` that names a curve."""
    return {part: text for part, text in zip(("outcome", "time", "term", "shifted"), key, strict=True) if text}


class DeltaSlider:
    """It gives the delta and its curve to `moved` when the user slides, and to `picked` when they choose a curve."""

    def __init__(self, moved: Choose, picked: Choose, lock: AbstractContextManager[object]) -> None:
        self._lock = lock  # held by whoever calls `show`
        self._moved = moved
        self._picked = picked
        self._drawn: DrawnCurve | None = None
        self._delta = 0.0
        self._menu = on_value(widgets.Dropdown(), self._pick)
        self._track = box()
        self._label = html("", "label")
        self._sentence = html("", "page", "sentence")
        self._image = html("", "page")
        self._marker = html("", "page", "marker")
        self._caption = html("", "page")
        self.widget = styled(box(), "slider")
        self._parts = (
            box(self._menu, self._label, self._track, self._sentence, name="delta"),
            box(self._image, self._marker, name="plot"),
            self._caption,
        )

    def _pick(self, key: CurveKey) -> None:
        """Switch to a curve. A delta is in one outcome's units, so it is reset for another outcome."""
        is_same_scale = self._drawn is not None and key[0] == self._drawn.curve.key[0]
        self._picked(self._delta if is_same_scale else 0.0, curve_name(key))

    def show(self, drawn: DrawnCurve | None, delta: float, enabled: bool) -> None:
        if drawn and (drawn is not self._drawn or delta != self._delta):
            self._drawn = drawn
            with silently():
                set_options(self._menu, [(label, key) for key, label in drawn.labels.items()], drawn.curve.key)
            self._menu.disabled = not enabled
            self._renew_slider(drawn, delta, enabled)
            self._label.value = escape(Markup("<strong>{}</strong>").format(drawn.figure.sliders[0].label))
            self._image.value = escape(drawn.image)
            self._caption.value = escape(Markup("<figcaption>{}</figcaption>").format(caption(drawn.figure)))
            self._point(drawn, delta)
        self.widget.children = self._parts if drawn else ()

    def _renew_slider(self, drawn: DrawnCurve, delta: float, enabled: bool) -> None:
        """Put in a new slider over the report's own stops.

        If it had a step, or its range changed, the browser would round its value and send that back as a user's move.
        """

        def move(delta: float) -> None:
            with self._lock:  # Results shown between these two steps would put the slider back, and end the drag.
                self._point(drawn, delta)
                self._moved(delta, curve_name(drawn.curve.key))

        options = [(f"{stop:g}".replace("-", "−"), stop) for stop in np.union1d(drawn.curve.stops, delta).tolist()]
        old = self._track.children
        slider = widgets.SelectionSlider(options=options, value=delta, disabled=not enabled)
        self._track.children = (on_value(slider, move),)
        close_all(old)

    def _point(self, drawn: DrawnCurve, delta: float) -> None:
        from fimlreport.display.figures.sensitivity import markers

        self._delta = delta
        self._sentence.value = escape(sentence(drawn.curve, delta))
        self._marker.value = escape(MARKER.format(*markers(drawn.figure.canvas, 0, drawn.curve.at(delta))[0]))
