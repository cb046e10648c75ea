"""A matrix of correlations."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from fimlreport.display.figures.canvas import FAINT, INK, Canvas, styled
from fimlreport.display.figures.missing import labelled_square
from fimlreport.display.words import fixed

SIGNED = LinearSegmentedColormap.from_list("signed", ["#B35806", "white", "#0B5394"]).with_extremes(bad=FAINT)


@styled
def correlation_chart(matrix: pd.DataFrame) -> Canvas:
    """Draw the matrix, with its numbers if they fit and else with a key."""
    canvas, axes, side = labelled_square(matrix.columns)
    values = matrix.to_numpy(float)
    image = axes.imshow(values, cmap=SIGNED, vmin=-1, vmax=1, interpolation="none", aspect="auto")
    if len(matrix) > 8:
        key = canvas.axes(canvas.width - 0.65, canvas.height - side - 0.1, 0.53)
        canvas.figure.colorbar(image, cax=key, ticks=[-1, 0, 1])
        return canvas
    for (row, column), value in np.ndenumerate(values):
        axes.text(
            column, row, fixed(value), ha="center", va="center", size=8, color="white" if abs(value) > 0.6 else INK
        )
    return canvas
