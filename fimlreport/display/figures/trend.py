"""Mean trajectories, and the share of participants who still come."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.ticker import PercentFormatter

from fimlreport.display.figures.canvas import GROUP_COLOURS, MARKERS, WIDTH, Canvas, legend_height, short, styled

PANEL_HEIGHT = 2.3  # inches
LEFT = 0.7


def _canvas(panels: int, groups: Sequence[str], width: float) -> tuple[Canvas, float, dict[str, tuple[str, str]]]:
    """Return a canvas with a key to any groups, the height of that key, and each group's colour and marker."""
    styles = dict(zip(groups, cycle(zip(GROUP_COLOURS, MARKERS, strict=True)), strict=False))
    top = legend_height(groups, width) if len(groups) > 1 else 0.1
    canvas = Canvas(panels * PANEL_HEIGHT + top, width)
    if len(groups) > 1:
        canvas.legend([(name, *style) for name, style in styles.items()])
    return canvas, top, styles


@styled
def trajectories(fitted: pd.DataFrame, observed: pd.DataFrame, time_label: str, width: float = WIDTH) -> Canvas:
    """Draw a panel for each `label`. `fitted` has group, time, estimate, ci_low and ci_high; `observed` has mean."""
    labels = list(dict.fromkeys(fitted["label"]))
    canvas, top, styles = _canvas(len(labels), list(dict.fromkeys(fitted["group"])), width)
    for place, label in enumerate(labels):
        axes = canvas.axes(LEFT, (len(labels) - 1 - place) * PANEL_HEIGHT + 0.5, top=top + place * PANEL_HEIGHT + 0.05)
        for group, (colour, marker) in styles.items():
            line, points = (rows[(rows["label"] == label) & (rows["group"] == group)] for rows in (fitted, observed))
            axes.fill_between(line["time"], line["ci_low"], line["ci_high"], color=colour, alpha=0.15, lw=0)
            axes.plot(line["time"], line["estimate"], color=colour, lw=1.6)
            axes.plot(points["time"], points["mean"], marker, color=colour, markerfacecolor="white", markersize=4)
        axes.set(xlabel=short(time_label, 50), ylabel=short(label))
    return canvas


@styled
def retention(rows: pd.DataFrame, time_label: str, width: float = WIDTH) -> Canvas:
    """Draw each group's `share` against `time`."""
    canvas, top, styles = _canvas(1, list(dict.fromkeys(rows["group"])), width)
    axes = canvas.axes(LEFT, 0.5, top=top)
    for group, (colour, marker) in styles.items():
        own = rows[rows["group"] == group]
        axes.plot(own["time"], own["share"], color=colour, marker=marker, markersize=3, lw=1.4)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(xlabel=short(time_label, 50), ylabel="Still coming", ylim=(0, 1.03))
    return canvas
