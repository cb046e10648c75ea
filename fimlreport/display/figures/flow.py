"""The flow of participants, from the table that was read to the analysis."""

import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fimlreport.display.figures.canvas import LETTER, MUTED, NARROW, Canvas, short, styled

LINE = 0.165  # inches, as are the next three
PADDING = 0.06
GAP = 0.2
COLUMN = 1.3
WASH = "#F4F6F8"

Stages = Mapping[str, Sequence[int]]  # each stage's count in each group


@styled
def flow_diagram(read: int, aside: Mapping[str, int], groups: Mapping[str, int], lost: Stages, kept: Stages) -> Canvas:
    """Draw those who were read, those set `aside` by reason, and a column of boxes for each group."""
    width = max(NARROW, COLUMN * len(groups))
    pitch = width / len(groups)
    box = min(pitch - 0.08, 2.2)
    top = [f"In the table: {read:,}"]
    reasons = _wrapped([f"{short(why, 70)}: {count:,}" for why, count in aside.items()], width / 2 - 0.3)
    names = [_wrapped([short(name, 40)], box)[:3] if len(groups) > 1 else [] for name in groups]
    tiers = [[[*name, f"Included: {count:,}"] for name, count in zip(names, groups.values(), strict=True)]]
    for stages in filter(None, (lost, kept)):
        lines = ([f"{what}: {counts[place]:,}" for what, counts in stages.items()] for place in range(len(groups)))
        tiers.append([_wrapped(each, box) for each in lines])
    heights = [_height(max(tier, key=len)) for tier in tiers]
    stem = _height(["Set aside", *reasons]) + GAP if aside else GAP / 2
    canvas = Canvas(_height(top) + stem + sum(heights) + GAP * len(tiers) + 0.04, width)
    axes = canvas.axes(0, 0, 0, 0)
    axes.set(xlim=(0, width), ylim=(canvas.height - 0.02, -0.02))
    axes.set_axis_off()
    _box(axes, width / 2, 0, 2.2, _height(top), top)
    y = _height(top)
    axes.vlines(width / 2, y, y + stem, MUTED, lw=0.8)
    if aside:
        axes.hlines(y + stem / 2, width / 2, width / 2 + 0.25, MUTED, lw=0.8)
        _box(axes, 0.75 * width + 0.11, y + GAP / 2, width / 2 - 0.3, stem - GAP, ["Set aside", *reasons], "white")
    y += stem
    centres = [pitch * (place + 0.5) for place in range(len(groups))]
    axes.hlines(y, centres[0], centres[-1], MUTED, lw=0.8)
    for rank, (tier, height) in enumerate(zip(tiers, heights, strict=True)):
        axes.vlines(centres, y, y + GAP, MUTED, lw=0.8)
        axes.plot(centres, [y + GAP - 0.035] * len(centres), "v", color=MUTED, markersize=3.5)
        for centre, texts in zip(centres, tier, strict=True):
            _box(axes, centre, y + GAP, box, height, texts, "white" if lost and rank == 1 else WASH)
        y += GAP + height
    return canvas


def _wrapped(texts: Sequence[str], inches: float) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, int(inches / LETTER))]


def _height(lines: Sequence[str]) -> float:
    return LINE * len(lines) + 2 * PADDING


def _box(axes: Axes, x: float, y: float, width: float, height: float, lines: Sequence[str], fill: str = WASH) -> None:
    """Draw a box whose top is centred on (x, y). A filled one has its first line in bold."""
    axes.add_patch(Rectangle((x - width / 2, y), width, height, facecolor=fill, edgecolor=MUTED, lw=0.8))
    for place, line in enumerate(lines):
        weight = "bold" if place == 0 and fill == WASH and len(line) * LETTER * 1.1 < width else "normal"
        axes.text(x, y + PADDING + LINE * (place + 0.55), line, ha="center", va="center", weight=weight)
