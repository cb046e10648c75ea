"""The live delta slider. A move reads the closed-form curve and shifts a marker: nothing is fitted or drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup, escape

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display.blocks import Figure
from fimlreport.display.markup import caption, data_url
from fimlreport.display.sections.sensitivity.delta import curve_figure
from fimlreport.display.sections.sensitivity.shift_text import curve_label, sentence
from fimlreport.display.sections.sensitivity.tipping_points import leading_curves
from fimlreport.explorer.parts import box, html, on_value, set_options, silently, styled
from fimlreport.results.sensitivity import Curve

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
    labels: dict[str, str]  # of every curve on offer, by the repr of its key


def draw(analysis: Analysis, wanted: str) -> DrawnCurve | None:
    """Draw the wanted curve, or else the one that the summary leads with. Return None if there is no curve."""
    leading = leading_curves(analysis) if "delta" in analysis.results else []
    if not leading:
        return None
    others = analysis.sensitivity.delta.focus_curves
    offered = [*leading, *(others[place] for place in range(min(len(others), MOST_CURVES)))]
    curves = {repr(curve.key): curve for curve in offered}
    curve = curves.get(wanted, leading[0])
    figure = curve_figure([curve])
    image = Markup('<img src="{}" alt="{}" width="{}">').format(
        data_url("image/svg+xml", figure.canvas.svg), figure.alt, figure.canvas.pixels[0]
    )
    return DrawnCurve(curve, figure, image, {name: curve_label(each) for name, each in curves.items()})


class DeltaSlider:
    """The slider calls `moved` with each delta that the user sets, and `picked` when they choose another curve."""

    def __init__(self, moved: Callable[[float], None], picked: Callable[[], None]) -> None:
        self._moved = moved
        self.curve = on_value(widgets.Dropdown(), lambda _: picked())
        self._track = box()
        self._label = html("", "label")
        self._sentence = html("", "page", "sentence")
        self._image = html("", "page")
        self._marker = html("", "page", "marker")
        self._caption = html("", "page")
        self.widget = styled(box(), "slider")
        self._parts = (
            box(self.curve, self._label, self._track, self._sentence, name="delta"),
            box(self._image, self._marker, name="plot"),
            self._caption,
        )

    def show(self, drawn: DrawnCurve | None, enabled: bool) -> None:
        if drawn:
            delta = options_of(drawn.curve.panel).at or 0.0
            with silently():
                set_options(self.curve, [(label, name) for name, label in drawn.labels.items()], repr(drawn.curve.key))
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
            self._point(drawn, delta)
            self._moved(delta)

        options = [(f"{stop:g}".replace("-", "−"), stop) for stop in np.union1d(drawn.curve.stops, delta).tolist()]
        old = self._track.children
        slider = widgets.SelectionSlider(options=options, value=delta, disabled=not enabled)
        self._track.children = (on_value(slider, move),)
        for each in old:
            each.close()

    def _point(self, drawn: DrawnCurve, delta: float) -> None:
        from fimlreport.display.figures.sensitivity import markers

        self._sentence.value = escape(sentence(drawn.curve, delta))
        self._marker.value = escape(MARKER.format(*markers(drawn.figure.canvas, 0, drawn.curve.at(delta))[0]))
