"""A screen's figures, each with a panel for every layer or family of tests."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from matplotlib.ticker import PercentFormatter

from fimlreport.display.figures.canvas import (
    METHOD_STYLES,
    MUTED,
    NARROW,
    Canvas,
    label_rows,
    legend_height,
    room_for,
    short,
    styled,
)
from fimlreport.display.words import method_name

Key = Sequence[tuple[str, str, str]]
ROW = 1.95  # inches
LONE_ROW = 2.365
CROWD = 300  # features, beyond which the points are drawn small
MOST_NAMES = 6
NAMES_AVOID = 3000  # the strongest points
NAME_SIZE = 8
KINDS = {"none": "#AEB7C0", "both": "#332288", "gained": "#44AA99", "lost": "#CC6677"}
LEVELS = ("#332288", "#CC6677", "#44AA99", "#DDCC77", "#88CCEE", "#AA4499")
KIND_NAMES = {"both": "Kept", "gained": "Gained", "lost": "Lost"}


def _panels(titles: Sequence[str], key: Key, x: str, y: str) -> tuple[Canvas, Iterator[Axes]]:
    """Stack the panels, so that a phone shows the whole of each."""
    height = ROW if len(titles) > 1 else LONE_ROW
    canvas = Canvas(len(titles) * height + legend_height([label for label, _, _ in key], NARROW), NARROW)
    canvas.legend(key)

    def each() -> Iterator[Axes]:
        for place, title in enumerate(titles, 1):
            bottom = (len(titles) - place) * height
            axes = canvas.axes(0.68, bottom + 0.48, 0.1, canvas.height - bottom - height + 0.28)
            axes.set(title=short(title, 40), xlabel=x, ylabel=y)
            yield axes

    return canvas, each()


@styled
def volcanoes(families: Mapping[str, pd.DataFrame], effect: str) -> Canvas:
    """Plot each table's `estimate` against its `p_value`, by `kind`, and write the `name` of its first hits.

    The points are one image, however many. Each table is one `comparison`.
    """
    kinds = {kind for table in families.values() for kind in table["kind"]}
    names = KIND_NAMES | {"both": "Hit", "none": "No hit"}
    key = [(name, KINDS[kind], "o") for kind, name in names.items() if kind in kinds]
    canvas, panels = _panels(list(families), key, effect, "−log10 p")
    canvas.figure.set_dpi(170)
    for axes, table in zip(panels, families.values(), strict=True):
        table = table.assign(height=-np.log10(np.maximum(table["p_value"], 1e-300)))
        for kind, colour in KINDS.items():
            own = table[table["kind"] == kind]
            size = (2 if len(table) > CROWD else 3.5) + (0 if kind == "none" else 1)
            axes.plot(own["estimate"], own["height"], "o", ms=size, mew=0, c=colour, rasterized=True)
        axes.axvline(0, color=MUTED, linewidth=0.6)
        axes.set_ylim(0, 1.15 * max(table["height"].max(), 1))
        axes.margins(x=0.15)
        _name_points(canvas, axes, table, MOST_NAMES if len(families) == 1 else MOST_NAMES - 2)
        canvas.clickable[int(table["comparison"].iloc[0])] = axes
    return canvas


def _name_points(canvas: Canvas, axes: Axes, table: pd.DataFrame, most: int) -> None:
    """Write the first names, each clear of the others, near its point, and over as few points as may be."""
    size = np.multiply(axes.get_position().size, (canvas.width, canvas.height))
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    values = table[["estimate", "height"]].to_numpy()
    places = (values - limits[:, 0]) / np.ptp(limits, axis=1) * size  # in inches, as all else here
    named = np.flatnonzero(table["name"] != "")[:most]
    taken = [(place, np.full(2, 0.03)) for place in places[named]]  # boxes, by their centres and half sizes
    steps = np.array([(side, rise) for rise in range(-5, 5) for side in (-1.3, -1, 0, 1, 1.3) if side or rise])
    for point in named:
        name = short(table["name"].iloc[point], 14)
        half = np.array([(room_for([name]) - 0.15) / 2 * NAME_SIZE / 9, 0.06])
        centres = places[point] + steps * (half[0] + 0.04, 0.13)
        free = ((centres >= half) & (centres + half <= size + 0.05)).all(axis=1)
        for other, reach in taken:
            free &= (np.abs(centres - other) >= half + reach).any(axis=1)
        if not free.any():
            continue
        covered = (np.abs(centres[free, None] - places[:NAMES_AVOID]) < half + 0.02).all(axis=2).sum(axis=1)
        centre = centres[free][np.argmin(covered + 6 * np.hypot(*(centres[free] - places[point]).T))]
        line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 1.5}
        axes.annotate(
            name,
            tuple(values[point]),
            tuple(72 * (centre - places[point])),
            textcoords="offset points",
            size=NAME_SIZE,
            ha="center",
            va="center",
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.3},
            arrowprops=line,
        )
        taken.append((centre, half))


@styled
def p_histograms(counts: Mapping[str, pd.DataFrame]) -> Canvas:
    """Draw each table, which has a column of counts, in equal bins from 0 to 1, for each method."""
    methods = dict.fromkeys(str(method) for table in counts.values() for method in table)
    key = [(method_name(method), METHOD_STYLES[method][0], "") for method in methods]
    canvas, panels = _panels(list(counts), key, "p-value", "Features")
    for axes, table in zip(panels, counts.values(), strict=True):
        for method, heights in table.items():
            axes.stairs(heights, np.linspace(0, 1, len(table) + 1), color=METHOD_STYLES[str(method)][0], linewidth=1.2)
        axes.set_xlim(-0.01, 1.01)
        axes.locator_params("y", integer=True)
    return canvas


@styled
def gains_and_losses(labels: Sequence[str], counts: pd.DataFrame) -> Canvas:
    """Draw bars of the `both`, `gained` and `lost` hits in `counts`. Losses lie left of zero."""
    key = [(name, KINDS[kind], "s") for kind, name in KIND_NAMES.items()]
    top = legend_height([name for name, _, _ in key], NARROW)
    canvas = Canvas(0.3 * len(labels) + 0.6 + top, NARROW)
    places = np.arange(len(labels))
    canvas.legend(key)
    axes = canvas.axes(room_for(labels), 0.5, top=top)
    for kind, left in (("both", 0), ("gained", counts["both"]), ("lost", -counts["lost"])):
        axes.barh(places, counts[kind], 0.65, left, color=KINDS[kind])
    axes.axvline(0, color=MUTED, linewidth=0.6)
    axes.set(xlabel="Hits", ylim=(len(labels) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(lambda value, _: f"{abs(value):,.0f}")
    axes.locator_params("x", integer=True)
    label_rows(axes, places, labels)
    return canvas


@styled
def sample_maps(groups: Mapping[str, pd.DataFrame], points: Mapping[str, pd.DataFrame]) -> Canvas:
    """Plot each `group`'s mean and SD on `pc1` and `pc2`, with its samples in the panels that have `points`."""
    canvas, panels = _panels(list(groups), [], "", "")
    for axes, (title, own) in zip(panels, groups.items(), strict=True):
        for row, colour in zip(own.to_dict("records"), cycle(LEVELS)):
            centre = (row["pc1"], row["pc2"])
            axes.add_patch(Ellipse(centre, 2 * row["pc1_sd"], 2 * row["pc2_sd"], color=colour, alpha=0.2, lw=0))
            axes.plot(*centre, "+", color=colour)
            axes.annotate(short(row["group"], 16), centre, (0, 4), textcoords="offset points", ha="center")
            if title in points:
                members = points[title][points[title]["group"] == row["group"]]
                axes.plot(members["pc1"], members["pc2"], "o", ms=3, mew=0, color=colour)
        axes.margins(0.15)
        shares = own.iloc[0]
        axes.set(xlabel=f"PC1 ({shares['pc1_share']:.0%})", ylabel=f"PC2 ({shares['pc2_share']:.0%})")
    return canvas


@styled
def detection_curves(bins: pd.DataFrame, fitted: Mapping[str, pd.DataFrame]) -> Canvas:
    """Plot `detected` against `abundance` for each `layer` of `bins`, with its `fitted` curve."""
    layers = list(dict.fromkeys(bins["layer"]))
    line = METHOD_STYLES["detection_curve"][0]
    dot = KINDS["gained"]
    key = [("Features, by their mean", dot, "o")]
    if fitted:
        key.append(("Fitted, for one value", line, ""))
    canvas, panels = _panels(layers, key, "Abundance", "Detected")
    for axes, layer in zip(panels, layers, strict=True):
        own = bins[bins["layer"] == layer]
        if layer in fitted:
            axes.plot(fitted[layer]["abundance"], fitted[layer]["detected"], color=line, linewidth=1.2)
        axes.plot(own["abundance"], own["detected"], "o", ms=4, color=dot)
        axes.set_ylim(0, 1.04)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return canvas
