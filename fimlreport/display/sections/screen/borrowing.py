"""What a screen's layers borrowed from each other, and whether those who lack a layer differ."""

from collections.abc import Iterator
from math import isnan
from typing import Any

import pandas as pd

from fimlreport.display import words
from fimlreport.display.blocks import TO_APPENDIX, Block, Cells, Heading, Paragraph, folded_if_long, table
from fimlreport.display.sections.screen.labels import counter, layer_name, place, small
from fimlreport.engine.borrowing.scores import COMPARED
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.borrowed.findings import telling
from fimlreport.screening.keys import BORROWED

NEGLIGIBLE = 0.05  # of a kernel's weight
NOTABLE_SHIFT = 0.5  # standard errors
MOST_SENTENCES = 4


def _where(screening: Screening, row: Any) -> str:
    return place(screening, row.layer, row.time)


def _lenders(screening: Screening, row: Any) -> dict[str, float]:
    return {layer_name(screening, name): weight for name, weight in row.lenders.items() if weight >= NEGLIGIBLE}


def in_summary(screening: Screening) -> str:
    """Say what each layer borrowed from which, what that was worth, and what the hits then assume."""
    rows = screening.borrowing
    matters = (rows["worth"] >= 0.5) | (rows["moved"] >= NOTABLE_SHIFT)
    sentences = [_gain(screening, row) for row in rows[matters].head(MOST_SENTENCES).itertuples()]
    if matters.sum() > MOST_SENTENCES:
        sentences.append(f"A later section has {matters.sum() - MOST_SENTENCES:,} more such gains.")
    if places := [_where(screening, row) for row in rows[~matters].itertuples()]:
        sentences.append(f"Borrowing from whole layers changed little for a typical feature of {listed(places)}.")
    if leaning := int((screening.hits["method"] == BORROWED).sum()):
        sentences.append(
            f"{counted(leaning, 'hit')} in such layers {'leans' if leaning == 1 else 'lean'} on missing at random:"
            " samples that look alike in what was measured are taken to be alike in what was not."
        )
    return " ".join(sentences)


def _gain(screening: Screening, row: Any) -> str:
    where = _where(screening, row)
    whom = f"the {counted(row.lacking, 'sample')} without {where}" if row.lacking else f"the empty cells of {where}"
    gains = []
    if row.worth >= 0.5:
        gains.append(f"was worth {counted(round(row.worth), 'more sample')} to a typical feature")
    if row.moved >= NOTABLE_SHIFT:
        gains.append(f"moved a typical estimate by {row.moved:.1f} standard errors")
    return f"For {whom}, borrowing from {listed(_lenders(screening, row))} {listed(gains)}."


def what_was_borrowed(screening: Screening) -> Iterator[Block]:
    if not len(rows := screening.borrowing):
        return
    yield Paragraph(in_summary(screening))
    yield TO_APPENDIX
    yield Paragraph(
        "The samples that have both show how each feature goes with the whole of the other layers. That says what the"
        " samples without its layer would have shown, and the estimates allow for them. The other layers' own effects"
        " are taken out first, so a difference in one layer is not copied into another."
    )
    cells: Cells = {
        "": lambda row: _where(screening, row),
        "Borrows from (weight)": lambda row: row.lenders,
        "Samples run": counter("run"),
        "Spoken for": counter("lacking"),
        "Worth in more samples": lambda row: _whole(row.worth),
        "In the top tenth": lambda row: _whole(row.worth_high),
        "Typical shift": lambda row: words.NOTHING if isnan(row.moved) else f"{row.moved:.1f} SE",
    }
    caption = (
        "Worth is how many more samples would have narrowed the interval as much, against the layer alone. Where a"
        " feature's own other layers enter a detection curve, they are not counted. It can be nil where borrowing"
        " mainly removes a bias, which shows as a shift of the estimates."
    )
    named = [
        ", ".join(f"{name} ({words.percent(weight)})" for name, weight in _lenders(screening, row).items())
        for row in rows.itertuples()
    ]
    yield table(caption, rows.assign(lenders=named), cells, 2)
    yield Paragraph(
        "'fimlreport next' ranks the samples to send for a missing layer, and 'fimlreport impute' writes a completed"
        " layer as multiple imputations."
    )


def _whole(worth: float) -> str:
    return words.count(round(worth)) if worth >= 0.5 else words.NOTHING


def who_lacks_a_layer(screening: Screening) -> Iterator[Block]:
    if not len(rows := screening.differences):
        return
    focus = screening.panel.focus
    yield Heading("Do those who lack a layer differ?")

    def named(column: str) -> str:
        return listed(dict.fromkeys(_where(screening, row) for row in telling(rows, column).itertuples()))

    if focus and (by_focus := named("p_by_focus")):
        text = (
            f"Yes. The samples without {by_focus} differ from the rest in what else was measured, and differently by"
            f" {focus.name}. An analysis of such a layer alone compares unlike samples, and takes that for an effect."
        )
    elif at_all := named("p_value"):
        text = f"Yes. The samples without {at_all} differ from the rest in what else was measured."
        if focus:
            text += f" There is no sign that this changes with {focus.name}, which would bias its effects most."
    else:
        text = "There is no sign that they do, in what else was measured. They could still differ in the missing layer."
    yield Paragraph(text)
    cells: Cells = {
        "Lacking": lambda row: _where(screening, row),
        "Compared in": lambda row: layer_name(screening, row.lender),
        "Without": counter("lacking"),
        "With": counter("having"),
        "Largest difference": lambda row: words.NOTHING if isnan(row.size) else f"{row.size:.1f} SD",
        "p, any difference": lambda row: small(row.p_value),
    }
    if focus:
        cells[f"p, by {focus.name}"] = lambda row: small(row.p_by_focus)
    caption = f"Samples without a layer against those with it, on up to {COMPARED} principal components of another."
    yield folded_if_long("Each comparison", table(caption, rows, cells, 2))


def samples_to_send(screening: Screening, ranking: pd.DataFrame) -> Iterator[Block]:
    """Yield what the first samples of each layer's ranking would gain. It names nobody."""
    for (layer, *time), own in ranking.groupby([name for name in ("assay", "time") if name in ranking], sort=False):
        gains = 1 - own["se_ratio"].dropna().to_numpy()
        half = int((gains >= gains[-1] / 2).argmax())
        some = f"{len(gains):,} of " if len(gains) < len(own) else ""
        text = f"Measuring {place(screening, str(layer), ''.join(map(str, time)))} in {some}the"
        text += f" {counted(len(own), 'sample')} without it would narrow a typical feature's interval by"
        text += f" {words.percent(gains[-1])}."
        if half + 1 < len(gains):
            first = f"first {half + 1:,}" if half else "first"
            text += f" The {first} on the list would give {words.percent(gains[half])}."
        yield Paragraph(text)
