"""Figures of what is missing."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fimlreport.display.figures.canvas import (
    FAINT,
    GROUP_COLOURS,
    INK,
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
from fimlreport.display.words import percent
from fimlreport.engine.arrays import Array

BAR = "#7B8794"
SHADES = LinearSegmentedColormap.from_list("overlap", ["#FFFFFF", "#C3CFDB", "#3E5468"])


def _pitch(rows: int) -> tuple[float, float]:
    """Return the inches for each row, and the size of its label."""
    return (0.21, 9) if rows <= 20 else (0.135, 7.5)


def _bars(axes: Axes, places: Array, lengths: Array, upright: bool) -> None:
    """Draw the bars as one collection, which is much faster than a patch for each."""
    along = places[:, None] + np.array([-0.36, -0.36, 0.36, 0.36])
    across = lengths[:, None] * np.array([0, 1, 1, 0])
    axes.add_collection(
        PolyCollection(list(np.stack([along, across] if upright else [across, along], axis=2)), color=BAR, lw=0)
    )
    axes.autoscale_view()


@styled
def pattern_chart(patterns: pd.DataFrame, shares: Sequence[float]) -> Canvas:
    """Draw an UpSet plot: a column for each pattern under its count, and each row's share missing at the right."""
    count, slots = patterns.shape
    pitch, size = _pitch(patterns.shape[1])
    grid = slots * pitch
    left = room_for(patterns.columns) * size / 9
    x = np.arange(count)
    y = np.arange(slots)
    canvas = Canvas(grid + 1.15, min(WIDTH, max(left + 0.5 * count + 1.5, 3.6)))
    top = canvas.axes(left, grid + 0.1, 1.25, 0.35)
    dots = canvas.axes(left, 0.05, 1.25, 1.1)
    side = canvas.axes(canvas.width - 1.15, 0.05, 0.05, 1.1)
    _bars(top, x.astype(float), patterns.index.to_numpy(float), upright=True)
    for place, people in enumerate(patterns.index):
        text = f"{people / 1000:.0f}k" if people > 9999 else str(people)
        top.text(place, people, text, ha="center", va="bottom", size=8 if count < 9 or people < 100 else 6.5)
    top.text(0, 1.3, "Participants", color=MUTED, transform=top.transAxes)
    rows, columns = np.nonzero(patterns.to_numpy())
    dots.plot(rows, columns, "o", color=FAINT, markersize=pitch * 36)
    rows, columns = np.nonzero(~patterns.to_numpy())
    dots.plot(rows, columns, "X", color=INK, markersize=pitch * 42, markeredgewidth=0)
    label_rows(dots, y, patterns.columns, size)
    _bars(side, y.astype(float), np.array(shares), upright=False)
    for place, share in enumerate(shares):
        side.text(share + 0.05 * max(shares), place, percent(share), va="center", size=size - 0.5)
    side.text(0, 1, "Missing\n", color=MUTED, linespacing=0.4, va="bottom", transform=side.transAxes)
    top.set(xlim=(-0.5, count - 0.5), ylim=(0, patterns.index.max()))
    dots.set(xlim=(-0.5, count - 0.5), ylim=(slots - 0.5, -0.5))
    side.set(xlim=(0, 1.6 * max(*shares, 0.01)), ylim=(slots - 0.5, -0.5))
    for axes in (top, dots, side):
        axes.set_axis_off()
    return canvas


@styled
def count_chart(by_participant: pd.DataFrame) -> Canvas:
    canvas = Canvas(1.9)
    axes = canvas.axes(0.85, 0.5)
    _bars(
        axes,
        by_participant["values_missing"].to_numpy(float),
        by_participant["participants"].to_numpy(float),
        upright=True,
    )
    axes.set(xlabel="Values that a participant lacks", ylabel="Participants", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return canvas


def labelled_square(names: Collection[str]) -> tuple[Canvas, Axes, float]:
    """Return a canvas with square axes that have the names down and across, and the square's side in inches."""
    slots = len(names)
    size = min(9, (WIDTH - 0.75) / (room_for(names) / 9 + 1.15 * slots / 72))  # so that labels do not touch
    margin = room_for(names) * size / 9
    side = min(WIDTH - margin - 0.75, 0.48 * slots)
    canvas = Canvas(side + margin * (0.75 if slots <= 12 else 1) + 0.15, margin + side + 0.75)
    axes = canvas.axes(margin, canvas.height - side - 0.1, 0.75)
    label_rows(axes, range(slots), names, size)
    turn = (
        {"rotation": 45, "ha": "right", "va": "top"} if slots <= 12 else {"rotation": 90, "ha": "right", "va": "center"}
    )
    for place, name in enumerate(names):
        axes.text(
            place, -0.02, short(name), turn, size=size, rotation_mode="anchor", transform=axes.get_xaxis_transform()
        )
    axes.set_axis_off()
    return canvas, axes, side


@styled
def overlap_chart(overlap: pd.DataFrame, participants: int) -> Canvas:
    slots = len(overlap)
    canvas, axes, side = labelled_square(overlap.columns)
    image = axes.imshow(
        overlap.to_numpy() / participants, cmap=SHADES, vmin=0, vmax=1, interpolation="none", aspect="auto"
    )
    if slots <= 8 and participants < 10_000:
        for (row, column), people in np.ndenumerate(overlap.to_numpy()):
            axes.text(
                column,
                row,
                str(people),
                ha="center",
                va="center",
                size=8,
                color="white" if people > 0.75 * participants else INK,
            )
    else:
        key = canvas.axes(canvas.width - 0.65, canvas.height - side - 0.1, 0.53)
        canvas.figure.colorbar(image, cax=key, format=PercentFormatter(1), ticks=[0, 0.5, 1])
    return canvas


@styled
def difference_chart(differences: pd.DataFrame, sides: str) -> Canvas:
    values = differences["standardised_difference"].to_numpy()
    y = np.arange(len(differences))
    canvas = Canvas(0.21 * len(y) + 0.6)
    axes = canvas.axes(room_for(differences["variable"]), 0.5)
    label_rows(axes, y, differences["variable"])
    axes.axvline(0, color=MUTED, lw=0.8)
    axes.hlines(y, 0, values, BAR, lw=1.2)
    axes.plot(values, y, "o", color=INK, markersize=4.5)
    reach = max(1.1 * np.abs(values).max(), 0.5)
    axes.set(xlim=(-reach, reach), ylim=(len(y) - 0.5, -0.5), xlabel=f"{sides}, in SDs")
    return canvas


@styled
def share_chart(shares: pd.DataFrame) -> Canvas:
    """Draw a bar for each row's share missing in each column, which is a group."""
    groups = [str(name) for name in shares.columns]
    top = legend_height(groups, NARROW) if len(groups) > 1 else 0.05
    canvas = Canvas(len(shares) * (0.13 * len(groups) + 0.08) + top + 0.05, NARROW)
    axes = canvas.axes(room_for(shares.index), 0.05, 0.05, top)
    label_rows(axes, range(len(shares)), shares.index)
    thickness = 0.13 / (0.13 * len(groups) + 0.08)
    longest = max(np.nanmax(shares.to_numpy()), 0.01)
    for rank, values in enumerate(shares.to_numpy(float).T):
        y = np.arange(len(shares)) + thickness * (rank - (len(groups) - 1) / 2)
        axes.barh(y, np.nan_to_num(values), 0.9 * thickness, color=GROUP_COLOURS[rank] if len(groups) > 1 else BAR)
        for place, share in zip(y, values, strict=True):
            axes.text(np.nan_to_num(share) + 0.02 * longest, place, percent(share), va="center", size=8.5)
    axes.set(xlim=(0, 1.25 * longest), ylim=(len(shares) - 0.5, -0.5))
    axes.set_axis_off()
    if len(groups) > 1:
        canvas.legend([(name, colour, "s") for name, colour in zip(groups, GROUP_COLOURS, strict=False)])
    return canvas
