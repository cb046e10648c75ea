"""A screen's volcano plots, on which the strongest hits are named."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.screen.labels import leading
from fimlreport.data.variables import TRANSFORMS
from fimlreport.display.blocks import MOST_ROWS, Figure
from fimlreport.display.sections.screen.labels import family_name, lead_names, scales, with_hits
from fimlreport.display.sections.screen.ranking import ranked
from fimlreport.notes import listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.hits import FAMILY

MOST_PANELS = 5


def plotted(screening: Screening) -> pd.DataFrame:
    """Return the rows of `hit_counts` for the comparisons that get a panel, those with the most hits first."""
    shown, _ = with_hits(screening)
    shown = shown if len(shown) else screening.hit_counts
    return shown[shown["tested"] > 0].sort_values("hits", ascending=False, kind="stable").head(MOST_PANELS)


def volcano_plot(screening: Screening, panels: slice) -> Iterator[Figure]:
    """Yield one figure of these among the `plotted` comparisons, unless they have no point."""
    from fimlreport.display.figures.screen import volcanoes

    chosen = plotted(screening).iloc[panels].sort_index()
    effects = ranked(screening)
    effects = effects[effects["comparison"].isin(chosen.index)]
    points = effects.dropna(subset=["estimate", "p_value"])
    if points.empty:
        return
    points = points[["feature", "label", *FAMILY, "estimate", "p_value", "comparison"]].assign(
        kind=np.select([points["gained"], points["hit"], points["lost"]], ["gained", "both", "lost"], "none"),
        name=points["label"].where(points["hit"], "").map(leading),
    )
    families = {family_name(screening, own.iloc[0]): own for _, own in points.groupby("comparison")}
    caption = f"Each point is a feature, by {lead_names(chosen)}."
    if (total := len(screening.hit_counts)) > 1 and not panels.start:
        caption += f" This is one of {total:,} comparisons{', with the most hits' if len(screening.hits) else ''}."
    elif total > len(plotted(screening)):
        caption += " These comparisons have the next most hits."
    if (effects["one_group_only"] & effects["estimate"].isna()).any():
        caption += " Any that one group lacks are left out."
    leaders = listed(points["name"][points["name"] != ""].unique()[:3])
    scale = scales(screening)
    yield Figure(
        volcanoes(families, f"Effect ({scale})" if scale in TRANSFORMS else "Effect"),
        "Further volcano plots" if panels.start else "Volcano plot",
        caption,
        f"Effect against minus log p for every feature.{f' The strongest hits are {leaders}.' if leaders else ''}",
        points.groupby("comparison").head(MOST_ROWS).drop(columns=["comparison", "name"]),
    )
