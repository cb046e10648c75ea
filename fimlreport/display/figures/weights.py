"""The weights' spread, and the balance that they bring."""

import numpy as np
import pandas as pd

from fimlreport.display.figures.canvas import (
    FAINT,
    INK,
    METHOD_STYLES,
    MUTED,
    Canvas,
    label_rows,
    legend_height,
    room_for,
    styled,
)
from fimlreport.methods.weighting.ipw import Ipw


@styled
def spread_chart(counts: pd.DataFrame) -> Canvas:
    """Draw the weights' histograms. `counts` has a row for each slot and a column for each bin."""
    canvas = Canvas(0.36 * len(counts) + 0.65)
    axes = canvas.axes(room_for(counts.index), 0.55)
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    rows, bins = np.nonzero(shares)
    axes.bar(bins, -0.03 - 0.5 * shares[rows, bins], 0.9, rows + 0.4, color=METHOD_STYLES[Ipw.method][0])
    for row, place in zip(rows.tolist(), bins.tolist(), strict=True):
        axes.text(
            place,
            row + 0.37 - 0.5 * shares[row, place],
            f"{counts.to_numpy()[row, place]:,}",
            ha="center",
            va="bottom",
            size=8,
            color=INK,
        )
    axes.hlines(np.arange(len(counts)) + 0.4, -0.5, counts.shape[1] - 0.5, FAINT, lw=0.5)
    axes.set_xticks(range(counts.shape[1]), counts.columns, size=7.5)
    axes.set(xlim=(-0.5, counts.shape[1] - 0.5), ylim=(len(counts) - 0.5, -0.5), xlabel="Stabilised weight")
    label_rows(axes, range(len(counts)), counts.index)
    return canvas


@styled
def balance_chart(worst: pd.DataFrame) -> Canvas:
    """Draw each term's gap without and with weights, from the columns `before` and `after`."""
    entries = [("Unweighted", *METHOD_STYLES["available_case"]), ("Weighted", *METHOD_STYLES[Ipw.method])]
    top = legend_height([name for name, _, _ in entries])
    places = np.arange(len(worst))
    canvas = Canvas(0.25 * len(worst) + 0.55 + top)
    axes = canvas.axes(room_for(worst.index), 0.5, top=top)
    axes.axvline(0.1, color=MUTED, lw=0.8, ls=":")
    axes.hlines(places, worst["before"], worst["after"], FAINT)
    for column, (_, colour, marker) in zip(("before", "after"), entries, strict=True):
        axes.plot(worst[column], places, marker, color=colour, markersize=5, clip_on=False)
    axes.set(xlim=(0, max(0.12, 1.05 * worst.max().max())), ylim=(len(worst) - 0.5, -0.5), xlabel="Largest gap, in SDs")
    label_rows(axes, places, worst.index)
    canvas.legend(entries)
    return canvas
