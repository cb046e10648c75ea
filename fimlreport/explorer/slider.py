"""The live delta slider. A move reads the closed-form curve and shifts a marker: nothing is fitted or drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display.markup import caption, data_url
from fimlreport.display.sections.sensitivity.delta import curve_figure
from fimlreport.display.sections.sensitivity.shift_text import curve_label, sentence
from fimlreport.display.sections.sensitivity.tipping_points import leading_curves
from fimlreport.explorer.parts import as_html, box, html, on_value, set_options, styled
from fimlreport.results.sensitivity import Curve

if TYPE_CHECKING:
    from fimlreport.display.blocks import Figure

MOST_CURVES = 300
MARKER = Markup(
    '<div class="plot"><span class="interval" style="left:{0}%;top:{1}%;bottom:calc(100% - {3}%)"></span>'
    '<span class="point" style="left:{0}%;top:{2}%"></span></div>'
)


@dataclass(frozen=True)
class Drawn:
    curve: Curve
    figure: "Figure"
    image: Markup
    labels: dict[str, str]  # of every curve on offer, by its name


def _name(curve: Curve) -> str:
    return repr(curve.key)


def draw(analysis: Analysis, wanted: str) -> Drawn | None:
    """The curve of this name or, failing that, the one that the summary leads with. None if there is no curve."""
    if "delta" not in analysis.results or not (leading := leading_curves(analysis)):
        return None
    others = analysis.sensitivity.delta.focus_curves
    curves = {_name(curve): curve for curve in (*leading, *map(others.__getitem__, range(len(others))[:MOST_CURVES]))}
    curve = curves.get(wanted, leading[0])
    figure = curve_figure([curve])
    image = Markup('<img src="{}" alt="{}" width="{}">').format(
        data_url("image/svg+xml", figure.canvas.svg), figure.alt, figure.canvas.pixels[0]
    )
    return Drawn(curve, figure, image, {name: curve_label(each) for name, each in curves.items()})


class DeltaSlider:
    """Calls `moved` with each delta that the user sets, and `picked` when they choose another curve."""

    def __init__(self, moved: Callable[[float], None], picked: Callable[[], None]) -> None:
        self._moved, self._drawn = moved, list[Drawn]()  # empty while the controls are being set
        self.curve = on_value(widgets.Dropdown(), lambda _: picked() if self._drawn else None)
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

    def show(self, drawn: Drawn | None, enabled: bool) -> None:
        self._drawn = []
        if drawn:
            curve = drawn.curve
            delta = options_of(drawn.curve.panel).at or 0.0
            set_options(self.curve, [(label, name) for name, label in drawn.labels.items()], _name(curve))
            self._set_stops(np.union1d(curve.stops, delta).tolist(), delta, enabled)
            self._label.value = as_html(Markup("<strong>{}</strong>").format(drawn.figure.sliders[0].label))
            self._image.value = as_html(drawn.image)
            self._caption.value = as_html(Markup("<figcaption>{}</figcaption>").format(caption(drawn.figure)))
            self._point(drawn, delta)
            self._drawn = [drawn]
        self.widget.children = self._parts if drawn else ()

    def _set_stops(self, stops: list[float], delta: float, enabled: bool) -> None:
        """Always a new slider over the report's own stops. One with a step, or whose range changes, has the browser
        round its value and send that back, as though the user had moved it."""
        options = [(f"{stop:g}".replace("-", "−"), stop) for stop in stops]
        old = self._track.children
        slider = widgets.SelectionSlider(options=options, value=delta, disabled=not enabled)
        self._track.children = (on_value(slider, self._move),)
        for each in old:
            each.close()

    def _move(self, delta: float) -> None:
        for drawn in self._drawn:
            self._point(drawn, delta)
            self._moved(delta)

    def _point(self, drawn: Drawn, delta: float) -> None:
        from fimlreport.display.figures.sensitivity import markers

        self._sentence.value = as_html(sentence(drawn.curve, delta))
        self._marker.value = as_html(MARKER.format(*markers(drawn.figure.canvas, 0, drawn.curve.at(delta))[0]))
