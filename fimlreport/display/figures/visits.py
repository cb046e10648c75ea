"""Figures with the visits along the bottom."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fimlreport.data.visits.order import visit_times
from fimlreport.display.figures.canvas import (
    GROUP_COLOURS,
    LETTER,
    MARKERS,
    MUTED,
    WIDTH,
    Canvas,
    legend_height,
    short,
    styled,
)
from fimlreport.engine.arrays import Array

Styles = Mapping[str, tuple[str, str]]  # each series' colour and marker
PANEL_HEIGHT = 1.75
MOST_SIDE_BY_SIDE = 12  # visits, past which each panel takes the whole width


def group_styles(names: Sequence[str]) -> Styles:
    return dict(zip(names, zip(GROUP_COLOURS, MARKERS, strict=True), strict=False))


def _positions(visits: Sequence[str]) -> Array:
    """Return the visits' positions: their times where they have them, unless that would crowd two together."""
    times = np.array(visit_times(visits) or range(len(visits)), float)
    even = len(times) < 2 or np.diff(times).min() < np.ptp(times) / 14
    return np.arange(len(visits), dtype=float) if even else times


def _visit_ticks(axes: Axes, visits: Sequence[str], x: Array, inches: float, slanted: bool) -> None:
    need = 0.19 if slanted else LETTER * min(max(map(len, visits)), 14) + 0.09
    scale = inches / (np.ptp(x) + np.diff(x).min(initial=np.ptp(x) or 1))
    shown = [0]
    for place in range(1, len(visits)):
        if (x[place] - x[shown[-1]]) * scale >= need:
            shown.append(place)
    options = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(x[shown], [short(visits[place], 14) for place in shown], **options)  # type: ignore[arg-type]


@styled
def by_visit(
    points: pd.DataFrame,
    visits: Sequence[str],
    styles: Styles,
    labels: tuple[str, str],
    zero: bool = False,
    shares: bool = False,
) -> Canvas:
    """Draw line charts over the visits. `points` has panel, series, time, value, low and high; `labels` are (x, y)."""
    panels = list(dict.fromkeys(points["panel"]))
    x = _positions(visits)
    gap = np.diff(x).min() if len(x) > 1 else 1.0
    columns = 1 if len(visits) > MOST_SIDE_BY_SIDE else 3 if len(panels) == 3 else min(len(panels), 2)
    inches = (WIDTH - 0.8) / columns
    longest = min(max(map(len, visits)), 14)
    slanted = longest > 3 and (LETTER * longest + 0.1) * (np.ptp(x) + gap) > (inches - 0.12) * gap
    top = legend_height(list(styles))
    below = 0.32 + 0.045 * longest if slanted else 0.32
    title_room = 0.22 if any(panels) else 0
    step = PANEL_HEIGHT * (1.3 if len(panels) == 1 else 0.8 if columns == 1 else 1) + below + title_room
    canvas = Canvas(top + step * -(-len(panels) // columns) + 0.2)
    ends = np.concatenate([points["value"], points["low"], points["high"], [0] if zero else []])
    low, high = np.nanmin(ends), np.nanmax(ends)
    dodge = 0 if shares else min(0.1, 0.5 / len(styles))  # so that intervals do not hide each other
    for rank, panel in enumerate(panels):
        row, column = divmod(rank, columns)
        left = 0.75 + column * inches
        above = top + row * step
        axes = canvas.axes(left, canvas.height - above - step + below, WIDTH - left - inches + 0.12, above + title_room)
        if zero:
            axes.axhline(0, color=MUTED, lw=0.8)
        for order, (series, (colour, marker)) in enumerate(styles.items()):
            own = points[(points["panel"] == panel) & (points["series"] == series)].set_index("time").reindex(visits)
            at = x + gap * (order - (len(styles) - 1) / 2) * dodge
            axes.vlines(at, own["low"], own["high"], colour, lw=1, alpha=0.7)
            known = own["value"].notna().to_numpy()
            axes.plot(at[known], own["value"][known], marker=marker, color=colour, markersize=3.5, lw=1.3)
        pad = 0.06 * (high - low) or 0.5
        axes.set(
            title=short(panel, int(inches / LETTER / 1.1)),
            xlim=(x[0] - gap / 2, x[-1] + gap / 2),
            ylim=(low - pad, high + pad),
        )
        _visit_ticks(axes, visits, x, inches - 0.12, slanted)
        if shares:
            axes.set_ylim(0, 1.04)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if column:
            axes.tick_params(labelleft=False)
    canvas.figure.text(0.5 + 0.3 / WIDTH, 0.04 / canvas.height, short(labels[0]), ha="center", va="bottom")
    middle = (canvas.height - top + below) / 2 / canvas.height
    canvas.figure.text(0.03 / WIDTH, middle, short(labels[1], 34), rotation=90, ha="left", va="center")
    canvas.legend([(name, *style) for name, style in styles.items()])
    return canvas


@styled
def last_value_chart(bins: pd.DataFrame, label: str) -> Canvas:
    canvas = Canvas(2.2)
    axes = canvas.axes(0.75, 0.5)
    colour = GROUP_COLOURS[0]
    axes.vlines(bins["last_value"], bins["share_missed"] - bins["se"], bins["share_missed"] + bins["se"], colour, lw=1)
    axes.plot(bins["last_value"], bins["share_missed"], "o-", color=colour, markersize=4, lw=1.3)
    axes.set(xlabel=short(label, 56), ylabel="Missed the next visit", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return canvas
