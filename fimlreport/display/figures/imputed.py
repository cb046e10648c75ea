"""Observed against imputed values, beside the chains that drew them."""

import numpy as np
import pandas as pd

from fimlreport.display.figures.canvas import METHOD_STYLES, MUTED, Canvas, label_rows, legend_height, room_for, styled

KINDS = {"Observed": (MUTED, "o"), "Imputed": METHOD_STYLES["mi"]}
PATHS_WIDTH = 1.9  # inches


@styled
def imputed_chart(quantiles: pd.DataFrame, paths: pd.DataFrame) -> Canvas:
    """Draw each slot's observed and imputed quantiles and, if the chains took steps, their mean path."""
    slots = list(quantiles["slot"].unique())
    top = legend_height(list(KINDS))
    stepped = len(paths) > 2
    canvas = Canvas(0.55 + top + 0.42 * len(slots))
    places = np.arange(len(slots))
    axes = canvas.axes(room_for(slots), 0.5, 0.15 + PATHS_WIDTH if stepped else 0.15, top)
    label_rows(axes, places, slots)
    for offset, (kind, (colour, marker)) in zip((-0.14, 0.14), KINDS.items(), strict=True):
        own = quantiles[quantiles["values"] == kind]
        axes.hlines(places + offset, own["p10"], own["p90"], colour, lw=1)
        axes.hlines(places + offset, own["p25"], own["p75"], colour, lw=4, alpha=0.6)
        axes.plot(own["median"], places + offset, marker, color=colour, markersize=5)
    axes.set(ylim=(len(slots) - 0.5, -0.5), xlabel="SDs from the observed mean")
    if stepped:
        right = canvas.axes(canvas.width - PATHS_WIDTH + 0.15, 0.5, top=top)
        colour = KINDS["Imputed"][0]
        label_rows(right, (), ())
        right.barh(places, len(paths) - 1, 0.4, color=MUTED, alpha=0.12)
        right.plot(places - 0.4 * paths[slots].to_numpy().clip(-1.2, 1.2), color=colour, lw=1)
        right.set(
            ylim=axes.get_ylim(), xlim=(0, len(paths) - 1), xticks=[0, len(paths) - 1], xlabel="Step of the chains"
        )
    canvas.legend([(kind, *style) for kind, style in KINDS.items()])
    return canvas
