"""The interval's width against the assays that are rerun."""

import pandas as pd

from fimlreport.display.figures.canvas import METHOD_STYLES, MUTED, Canvas, legend_height, styled

LINES = {"ranked": ("Best first", METHOD_STYLES["fiml"][0], 1.8), "random": ("In a random order", MUTED, 1.0)}


@styled
def precision_curve(curve: pd.DataFrame, axis: str, unit: str) -> Canvas:
    """Draw the interval's width against the column `axis`, assays or cost. `unit` is the word for an assay."""
    top = legend_height([label for label, _, _ in LINES.values()])
    canvas = Canvas(2.3 + top)
    axes = canvas.axes(0.7, 0.5, top=top)
    for name, (_, colour, width) in LINES.items():
        own = curve[curve["order"] == name]
        axes.plot(own[axis], 100 * own["se_ratio"], color=colour, lw=width)
    axes.set(
        xlabel="Cost" if axis == "cost" else f"{unit.title()}s measured", ylabel="Width (% of today's)", xlim=(0, None)
    )
    canvas.legend([(label, colour, "") for label, colour, _ in LINES.values()])
    return canvas
