"""Estimates and intervals, method beside method."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fimlreport.display.figures.canvas import (
    FAINT,
    LETTER,
    METHOD_STYLES,
    MUTED,
    NARROW,
    WIDTH,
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
    width: float = WIDTH,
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
    canvas = Canvas(end + 0.5 + legend_height(names, width), width)
    axes = canvas.axes(room_for(rows["label"]), 0.5, top=legend_height(names, width))
    if width < WIDTH:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    label_rows(axes, places.values(), (label for _, label in places))
    for group, place in titles.items():
        x = (0.05 - room_for(rows["label"])) / (canvas.width - 0.15 - room_for(rows["label"]))
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(
            x,
            place,
            short(group, int(10 * width)),
            weight="bold",
            va="center",
            transform=axes.get_yaxis_transform(),
            bbox=box,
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
    axes.set_ylim(end, 0)
    fits = len(axis_label) * LETTER < width - room_for(rows["label"])  # under the axis; if not, it extends leftwards
    axes.set_xlabel(short(axis_label, int((width - 0.15) / LETTER)), loc="center" if fits else "right")
    canvas.legend([(name(method), *METHOD_STYLES[method]) for method in methods])
    return canvas


@styled
def by_method(
    rows: pd.DataFrame, axis_label: str, zero: bool = True, name: Callable[[str], str] = method_name
) -> Canvas:
    """Draw one effect, with a line for each method. `rows` has method, estimate, ci_low and ci_high."""
    names = [name(method) for method in rows["method"]]
    canvas = Canvas(0.22 * len(rows) + 0.55, NARROW)
    axes = canvas.axes(room_for(names), 0.5, top=0.05)
    label_rows(axes, range(len(rows)), names)
    if zero:
        axes.axvline(0, color=MUTED, lw=0.8)
    for place, row in enumerate(rows.to_dict("records")):
        colour, marker = METHOD_STYLES[row["method"]]
        axes.hlines(place, row.get("ci_low", np.nan), row.get("ci_high", np.nan), colour, lw=1.6)
        axes.plot(row["estimate"], place, marker, color=colour, markersize=5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=short(axis_label, 30))
    return canvas
