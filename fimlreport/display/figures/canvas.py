"""A matplotlib figure with the report's style, laid out by arithmetic, since automatic layout draws it twice."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from threading import RLock
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fimlreport.methods.registry import LEGENDS
from fimlreport.notes import printable

METHOD_STYLES = {name: (legend.colour, legend.marker) for name, legend in LEGENDS.items()}
# Tol's colours, so that a group is never taken for a method.
GROUP_COLOURS = ("#332288", "#44AA99", "#CC6677", "#999933", "#88CCEE", "#882255", "#117733", "#AA4499")
MARKERS = "osD^vPX*"
INK = "#1F2933"
MUTED = "#52606D"
FAINT = "#D9DEE3"
WIDTH = 5.4  # inches
NARROW = 4.0  # inches, at which a figure's text can be read on a phone with no scrolling
LETTER = 0.074  # inches for a letter
LONGEST = 28  # letters in a label
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "fimlreport",
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 6),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "figure.autolayout": False,
    "savefig.bbox": None,
    "savefig.facecolor": "white",
}
_drawing = RLock()  # matplotlib's settings are global
P = ParamSpec("P")
T = TypeVar("T")


@contextmanager
def _style() -> Iterator[None]:
    with _drawing, mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's browser has its own fonts
        yield


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    @wraps(draw)
    def inner(*args: P.args, **kwargs: P.kwargs) -> T:
        with _style():
            return draw(*args, **kwargs)

    return inner


def short(label: str, longest: int = LONGEST) -> str:
    """Return the label on one line, with its middle cut out if it is long: names tend to differ at their ends."""
    label = " ".join(printable(label).split())
    return label if len(label) <= longest else f"{label[: longest // 2]}…{label[1 - longest // 2 :]}"


def room_for(labels: Iterable[str]) -> float:
    """Return the inches that the longest of these labels needs."""
    widths = (sum(1.25 if letter.isupper() else 1 for letter in short(label)) for label in labels)
    return 0.17 + LETTER * max(widths, default=0)


class Canvas:
    """A figure whose sizes and places are given in inches."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.figure = Figure((width, height))
        self.width = width
        self.height = height
        self.clickable: dict[int, Axes] = {}  # in a screen, the axes of each comparison whose points open features

    def axes(self, left: float, bottom: float, right: float = 0.15, top: float = 0.1) -> Axes:
        """Add and return axes with these margins to the figure's edges."""
        box = (
            left / self.width,
            bottom / self.height,
            1 - (left + right) / self.width,
            1 - (bottom + top) / self.height,
        )
        axes = self.figure.add_axes(box)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        return axes

    def legend(self, entries: Sequence[tuple[str, str, str]]) -> None:
        """Draw a key of (label, colour, marker) along the top. `legend_height` gives the room that it takes."""
        handles = [Line2D([], [], color=colour, marker=marker, markersize=4.5) for _, colour, marker in entries]
        labels = [short(label) for label, _, _ in entries]
        options: dict[str, Any] = {"frameon": False, "handlelength": 1.4, "columnspacing": 1.2, "borderaxespad": 0}
        self.figure.legend(handles, labels, loc="upper center", ncols=_legend_columns(labels, self.width), **options)

    @property
    def pixels(self) -> tuple[int, int]:
        return round(self.width * 110), round(self.height * 110)

    @cached_property
    def svg(self) -> bytes:
        return self._saved(format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})

    @cached_property
    def png(self) -> bytes:
        return self.png_at(130)

    def png_at(self, dpi: int) -> bytes:
        return self._saved(format="png", dpi=dpi, pil_kwargs={"compress_level": 3}, metadata={"Software": None})

    def _saved(self, **options: Any) -> bytes:
        buffer = io.BytesIO()
        with _style():
            self.figure.savefig(buffer, **options)
        return buffer.getvalue()


def _legend_columns(labels: Sequence[str], width: float) -> int:
    if sum(room_for([label]) + 0.25 for label in labels) <= width:
        return max(1, len(labels))
    return max(1, min(len(labels), int(width / (room_for(labels) + 0.25))))


def legend_height(labels: Sequence[str], width: float = WIDTH) -> float:
    return 0.12 + 0.2 * -(-len(labels) // _legend_columns(labels, width))


def label_rows(axes: Axes, places: Iterable[float], labels: Iterable[str], size: float = 9, **options: Any) -> None:
    """Write labels at the left of `axes`. They are plain texts, which cost a tenth of what ticks do."""
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    for place, label in zip(places, labels, strict=True):
        axes.text(
            -0.02,
            place,
            short(label),
            size=size,
            ha="right",
            va="center",
            transform=axes.get_yaxis_transform(),
            **options,
        )
