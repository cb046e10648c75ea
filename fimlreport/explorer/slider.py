"""The live delta slider. A move reads the closed-form curve and shifts a marker: nothing is fitted or drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

from fimlreport.analysis.session import Analysis
from fimlreport.data.shifts import options_of
from fimlreport.display.markup import caption, data_url
from fimlreport.display.sections.sensitivity.phrases import curve_label, sentence
from fimlreport.display.sections.sensitivity.shifts import curve_figure
from fimlreport.display.sections.sensitivity.verdict import leading_curves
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


def _decimals(value: float) -> int:
    return len(np.format_float_positional(value).partition(".")[2])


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
        self.delta = on_value(widgets.FloatSlider(), self._move)
        self._label, self._sentence = html("", "label"), html("", "page", "sentence")
        self._image, self._marker, self._caption = html("", "page"), html("", "page", "marker"), html("", "page")
        self.widget = styled(box(), "slider")
        self._parts = (
            box(self.curve, self._label, self.delta, self._sentence, name="delta"),
            box(self._image, self._marker, name="plot"),
            self._caption,
        )

    def show(self, drawn: Drawn | None, enabled: bool) -> None:
        self._drawn = []
        if drawn:
            curve, delta = drawn.curve, options_of(drawn.curve.panel).at or 0.0
            set_options(self.curve, [(label, name) for name, label in drawn.labels.items()], _name(curve))
            step = float(f"{np.median(np.diff(curve.stops)):.6g}")
            with self.delta.hold_trait_notifications():
                self.delta.min, self.delta.max = curve.ends
                self.delta.step, self.delta.value = step, delta
                self.delta.readout_format = f".{max(map(_decimals, (step, delta)))}f"
            self.delta.disabled = not enabled
            self._label.value = as_html(Markup("<strong>{}</strong>").format(drawn.figure.sliders[0].label))
            self._image.value = as_html(drawn.image)
            self._caption.value = as_html(Markup("<figcaption>{}</figcaption>").format(caption(drawn.figure)))
            self._point(drawn, delta)
            self._drawn = [drawn]
        self.widget.children = self._parts if drawn else ()

    def _move(self, delta: float) -> None:
        for drawn in self._drawn:
            delta = float(f"{delta:.12g}")  # the browser's steps add up to 0.30000000000000004
            self._point(drawn, delta)
            self._moved(delta)

    def _point(self, drawn: Drawn, delta: float) -> None:
        from fimlreport.display.figures.sensitivity import markers

        self._sentence.value = as_html(sentence(drawn.curve, delta))
        self._marker.value = as_html(MARKER.format(*markers(drawn.figure.canvas, 0, drawn.curve.at(delta))[0]))
