"""What to measure next. It shows counts, and names nobody."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Folded, Paragraph, left_out, table
from fimlreport.display.effects import effect_text
from fimlreport.notes import counted, listed
from fimlreport.results.simulation import LeftOut, NextAssays

STOPS = (0.25, 0.5, 0.75, 0.9)  # of the most that can be gained
NEGLIGIBLE = 0.01


def next_assays(analysis: Analysis) -> Iterator[Block]:
    """Yield the ranking of the missing assays, or the reason why there is none."""
    found = analysis.simulations.next_assays
    if isinstance(found, LeftOut):
        yield from left_out("The ranking of missing assays", found.reason)
    else:
        yield from ranked_assays(analysis)


def ranked_assays(analysis: Analysis) -> Iterator[Block]:
    """Yield how much the interval would narrow as the best missing assays are measured."""
    from fimlreport.display.figures.next_assays import precision_curve

    panel = analysis.panel
    found = analysis.simulations.ranked
    curve = found.curve.assign(gain=1 - found.curve["se_ratio"])
    ranked, chance = (curve[curve["order"] == name] for name in ("ranked", "random"))
    most = ranked["gain"].iloc[-1]
    total = len(found.ranking)
    unit = "assay" if panel.dataset.layers or len(panel.outcomes) > 1 else "value"
    opening = f"Measuring {f'the one missing {unit}' if total == 1 else f'all {total:,} missing {unit}s'} would narrow"
    opening += f" the interval for the {effect_text(panel, found.effect)} by {words.percent(max(most, 0))}."
    if most < NEGLIGIBLE:
        yield Paragraph(f"{opening} Only more participants would make it much narrower.")
        return
    stops = pd.concat([*(ranked[ranked["gain"] >= share * most].head(1) for share in STOPS), ranked.tail(1)])
    axis = "cost" if found.priced else "assays"
    stops = stops.drop_duplicates().assign(
        by_chance=lambda rows: np.interp(rows[axis], chance[axis], chance["gain"]),
        made_of=lambda rows: [_made_of(found, row) for _, row in rows.iterrows()],
    )
    half = stops[stops["gain"] >= most / 2].iloc[0]
    if half["assays"] < total:
        price = f", at a cost of {half['cost']:,.12g}," if found.priced else ""
        opening += (
            f" The best {counted(half['assays'], unit)}{price} would narrow it by {words.percent(half['gain'])},"
            f" against {words.percent(half['by_chance'])} for {'the same cost' if found.priced else 'as many'} chosen"
            " at random."
        )
        opening += f" The best are of {half['made_of']}."
    yield Paragraph(opening)
    yield Figure(
        precision_curve(found.curve, axis, unit),
        f"Precision against {unit}s measured",
        f"The interval's expected width, as a share of today's. Where the curve flattens, further {unit}s add little.",
        f"The interval's width falls to {words.percent(1 - most)} of today's as {total:,} {unit}s are measured.",
        found.curve,
    )
    cells: Cells = {"Which": lambda row: row.made_of, f"{unit.title()}s": lambda row: words.count(row.assays)}
    if found.priced:
        cells["Cost"] = lambda row: f"{row.cost:,.12g}"
    cells |= {
        "Narrower by": lambda row: words.percent(row.gain),
        "If chosen at random": lambda row: words.percent(row.by_chance),
        "Standard error": lambda row: words.number(found.se * row.se_ratio),
    }
    caption = f"Today's standard error is {words.number(found.se)}."
    yield Folded(f"The best {unit}s to measure", [table(caption, stops, cells)])
    stored = ", which for a missed visit needs a stored sample or record" if panel.visits else ""
    ids = "For the list with ids, run 'fimlreport next' on the study file."
    if panel.spec.include_participants:
        ids = "The list with ids is in next_assays.csv."
    yield Paragraph(
        "The ranking uses only what has been seen, so following it keeps values missing at random. It assumes that"
        f" each {unit} can still be measured{stored}. {ids}"
    )


def _made_of(found: NextAssays, row: "pd.Series[float]") -> str:
    counts = sorted(((int(row[f"of {kind}"]), kind) for kind in found.kinds), key=lambda pair: -pair[0])
    named = [f"{kind} ({count:,})" for count, kind in counts if count]
    if len(named) == 1:
        return counts[0][1]
    if len(named) > 3:
        named[2:] = [f"others ({sum(count for count, _ in counts[2:]):,})"]
    return listed(named)
