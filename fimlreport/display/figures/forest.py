"""Estimates and intervals, method beside method."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fimlreport.display.figures.canvas import (
    FAINT,
    LETTER,
    METHOD_STYLES,
    MUTED,
    Canvas,
    label_rows,
    legend_height,
    room_for,
    short,
    styled,
)
from fimlreport.display.words import method_name


@styled
def forest(
    rows: pd.DataFrame,
    methods: Sequence[str],
    axis_label: str,
    zero: bool = True,
    name: Callable[[str], str] = method_name,
) -> Canvas:
    """Draw a forest plot. `rows` has method, group, label, estimate, ci_low and ci_high."""
    places: dict[tuple[str, str], float] = {}
    titles: dict[str, float] = {}
    pitch = 0.1 + 0.075 * len(methods)
    end = 0.0
    for group, label in dict.fromkeys(zip(rows["group"], rows["label"], strict=True)):
        if group and group not in titles:
            titles[group] = end + 0.16
            end += 0.27
        places[group, label] = end + pitch / 2
        end += pitch
    names = [name(method) for method in methods]
    canvas = Canvas(end + 0.5 + legend_height(names))
    axes = canvas.axes(room_for(rows["label"]), 0.5, top=legend_height(names))
    label_rows(axes, places.values(), (label for _, label in places))
    for group, place in titles.items():
        x = (0.05 - room_for(rows["label"])) / (canvas.width - 0.15 - room_for(rows["label"]))
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(
            x, place, short(group, 56), weight="bold", va="center", transform=axes.get_yaxis_transform(), bbox=box
        )
    axes.hlines(np.array([*places.values()]) + pitch / 2, 0, 1, FAINT, lw=0.5, transform=axes.get_yaxis_transform())
    if zero:
        axes.axvline(0, color=MUTED, lw=0.8)
    for rank, method in enumerate(methods):
        own = rows[rows["method"] == method]
        colour, marker = METHOD_STYLES[method]
        y = np.array([places[key] for key in zip(own["group"], own["label"], strict=True)])
        y = y + 0.075 * (rank - (len(methods) - 1) / 2)
        axes.hlines(y, own["ci_low"], own["ci_high"], colour, lw=1.4)
        axes.plot(own["estimate"], y, marker, color=colour, markersize=4)
    axes.set(ylim=(end, 0), xlabel=short(axis_label, int((canvas.width - room_for(rows["label"])) / LETTER)))
    canvas.legend([(name(method), *METHOD_STYLES[method]) for method in methods])
    return canvas
