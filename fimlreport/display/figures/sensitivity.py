"""Estimates against delta, and the map of two groups' deltas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fimlreport.display.figures.canvas import INK, METHOD_STYLES, MUTED, WIDTH, Canvas, short, styled
from fimlreport.engine.arrays import Array

LEFT = 0.85  # inches
GAP = 0.25  # inches between panels
BELOW, ABOVE = "#C9DDEC", "#F3DCC3"  # where the interval is wholly below zero, and above


@dataclass(frozen=True)
class Trace:
    title: str
    axis_label: str
    rows: pd.DataFrame  # delta, estimate, ci_low and ci_high, in order of delta
    tipping: float = np.nan


@styled
def delta_curves(
    traces: Sequence[Trace], label: str, method: str = "delta", zero: bool = True, width: float = WIDTH
) -> Canvas:
    """Draw a panel for each trace, side by side on one vertical scale."""
    canvas = Canvas(2.6 if width == WIDTH else 2.2, width)
    colour = METHOD_STYLES[method][0]
    pitch = (width - LEFT + GAP - 0.15) / len(traces)
    intervals = (each.rows[["ci_low", "ci_high"]].to_numpy().ravel() for each in traces)
    ends = np.concatenate([[0.0] if zero else [], *intervals])
    low, high = np.nanmin(ends), np.nanmax(ends)
    for place, trace in enumerate(traces):
        left = LEFT + place * pitch
        rows = trace.rows
        axes = canvas.axes(left, 0.5, width - left - pitch + GAP, 0.28)
        axes.fill_between(rows["delta"], rows["ci_low"], rows["ci_high"], color=colour, alpha=0.2, lw=0)
        axes.plot(rows["delta"], rows["estimate"], color=colour, lw=1.6)
        axes.axvline(0, color=MUTED, lw=0.8, ls=":")
        if zero:
            axes.axhline(0, color=MUTED, lw=0.8)
        if zero and rows["delta"].min() <= trace.tipping <= rows["delta"].max():
            axes.plot(trace.tipping, 0, "D", color=INK, markerfacecolor="white", markersize=5.5, clip_on=False)
        letters = int(11.2 * width) // len(traces)
        axes.set(title=short(trace.title, letters - 4), xlabel=short(trace.axis_label, letters + 2))
        axes.set(xlim=rows["delta"].iloc[[0, -1]], ylim=(low - 0.05 * (high - low), high + 0.05 * (high - low)))
        if place:
            axes.set_yticks([])
        else:
            axes.set_ylabel(short(label, int(12.4 * canvas.height)))
    return canvas


def markers(canvas: Canvas, place: int, rows: pd.DataFrame) -> list[list[float]]:
    """Return where `rows` lie in one panel of `delta_curves`, as `Slider.markers`."""
    to_figure = canvas.figure.axes[place].transData + canvas.figure.transFigure.inverted()
    points = [to_figure.transform(rows[["delta", name]].to_numpy()) for name in ("ci_high", "estimate", "ci_low")]
    shares = np.column_stack([points[0][:, 0], *(1 - each[:, 1] for each in points)])
    return list((100 * shares).round(2).tolist())


@styled
def two_group_map(axis: Array, z: Array, across: str, down: str) -> Canvas:
    """Draw contours of `z`, the estimate in half-widths of its interval, over the deltas `axis` of two groups."""
    canvas = Canvas(3.5)
    axes = canvas.axes(LEFT, 0.5, 1.85, 0.15)
    far = np.nanmax(np.abs(z)) + 2
    axes.contourf(axis, axis, z, [-far, -1, 1, far], colors=[BELOW, "white", ABOVE])
    if levels := [level for level in (-1, 0, 1) if np.nanmin(z) < level < np.nanmax(z)]:
        axes.contour(axis, axis, z, levels, colors=INK, linewidths=1, linestyles=["-" if e else "--" for e in levels])
    axes.plot(axis[[0, -1]], axis[[0, -1]], ":", color=MUTED, lw=0.8)
    axes.plot(0, 0, "o", color=INK, markersize=4.5)
    axes.set(xlabel=short(across, 42), ylabel=short(down, 42))
    axes.spines[["top", "right"]].set_visible(True)
    keys = (("Interval above zero", ABOVE), ("Interval includes zero", "white"), ("Interval below zero", BELOW))
    for place, (text, colour) in enumerate(keys):
        box = {"facecolor": colour, "edgecolor": MUTED, "linewidth": 0.5, "pad": 3}
        axes.text(1.07, 0.93 - 0.11 * place, text, transform=axes.transAxes, bbox=box)
    return canvas
