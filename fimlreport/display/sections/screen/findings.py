"""A screen's further findings: the features that one group lacks, and the methods side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fimlreport.display import words
from fimlreport.display.blocks import MOST_ROWS, Block, Cells, Figure, Paragraph, table
from fimlreport.display.sections.screen.labels import (
    counter,
    distinct_methods,
    family_name,
    feature_name,
    lead_names,
    place_cells,
    small,
    with_hits,
)
from fimlreport.display.sections.screen.volcano import plotted
from fimlreport.display.sections.screen.wording import screen_wording
from fimlreport.notes import counted
from fimlreport.screening.analysis import Screening
from fimlreport.screening.hits import FAMILY
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.screening.summaries import p_value_counts

MOST_BARS = 30
FEW_ROWS = 20
SMALL_GROUP = 8  # samples; with fewer a group, no p-value of presence is under 0.0005


def one_group_only(screening: Screening) -> Iterator[Block]:
    if len(screening.one_group):
        yield from _presence(screening)
    keys = ["feature", *FAMILY]
    hits = screening.hits[screening.hits["one_group_only"]]
    hits = hits[~hits.set_index(keys).index.isin(screening.one_group.set_index(keys).index)]
    if len(hits):
        cells: Cells = {"Feature": feature_name, "In": lambda row: family_name(screening, row)}
        cells["Direction"] = lambda row: "up" if row.estimate > 0 else "down"
        cells |= {"Values": counter("n_observed"), "q": lambda row: small(row.q_value)}
        caption = "Hits that the measured values alone cannot show, since one side of the comparison has none."
        yield replace(table(caption, hits.head(MOST_ROWS), cells, 3), searchable=len(hits) > FEW_ROWS)


def _presence(screening: Screening) -> Iterator[Block]:
    alone = screening.one_group
    firm = alone["feature"][alone["q_value"] < screening.fits.fdr].nunique()
    when, there = (" at some visit", " there") if screening.panel.visits else ("", "")
    text = (
        f"{counted(alone['feature'].nunique(), 'feature')} had values in one group and none in another{when}, and so no"
        f" measured effect{there}. The test of presence (Fisher's exact test, among the samples that were run) asks"
        f" whether detection differs by more than chance. It gives q < {screening.fits.fdr:g} for"
        f" {f'{firm:,}' if firm else 'none'} of them."
    )
    if max(alone["run"].max(), alone["reference_run"].max()) < SMALL_GROUP:
        text += " With groups this small, even all against none is weak evidence."
    if screening.fits.curves:
        text += " The detection curve also weighs how abundant the feature is where it was seen; the size that it gives"
        text += " such an effect in estimates.csv rests on the curve, not on measurements."
    yield Paragraph(text)
    cells: Cells = {"Feature": feature_name, **place_cells(screening)}
    cells |= {"Seen in": lambda row: _sides(row)[0], "Absent from": lambda row: _sides(row)[1]}
    texts = len(cells)
    cells |= {"p, presence": lambda row: small(row.p_value), "q, presence": lambda row: small(row.q_value)}
    for method in (method for method in (CURVE, CENSORED) if method in screening.fits.methods):
        keys = ["feature", *FAMILY]
        column = f"{method}_q_value"
        alone = alone.merge(screening.effects[[*keys, column]], "left", keys)
        alone = alone.sort_values(["p_value", column], kind="stable")
        cells[f"q, {words.method_name(method, mid_sentence=True)}"] = partial(_q_value, column)
    caption = "With the samples in which each was detected, of those run. All are in presence.csv."
    yield replace(table(caption, alone.head(MOST_ROWS), cells, texts), searchable=len(alone) > FEW_ROWS)


def _q_value(column: str, row: Any) -> str:
    return small(getattr(row, column))


def _sides(row: Any) -> list[str]:
    """Describe the level that has the feature, and then the one that lacks it."""
    own = f"{row.level} ({row.detected}/{row.run})"
    reference = f"{row.reference} ({row.reference_detected}/{row.reference_run})"
    return [own, reference] if row.detected else [reference, own]


def comparison(screening: Screening) -> Iterator[Block]:
    from fimlreport.display.figures import screen as figures

    totals = screening.hit_counts
    gained, lost = totals[["gained", "lost"]].sum()
    methods = distinct_methods(screening)
    some_hit, rest = with_hits(screening)
    text = screen_wording(screening).meanings
    if screening.fits.curves:
        text += " The detection curve takes a value that was not detected as a sign that it was low."
    if CENSORED in screening.fits.methods:
        text += " The censored fit takes a value beyond a limit as lying anywhere beyond it; the others drop it."
    if screening.fits.kernels:
        text += " With auxiliaries, each feature also borrows from the whole of the other layers."
    yield Paragraph(text)
    if len(methods) > 1 and len(some_hit):
        cells: Cells = {"": lambda row: family_name(screening, row)}
        cells |= {words.method_name(method): counter(method) for method in methods}
        yield table(f"Hits by each method.{rest}", some_hit, cells)
    if len(some_hit) > 1 and (gained or lost):
        bars = (
            some_hit.assign(both=lambda each: each["hits"] - each["gained"] - each["only_tested"])
            .nlargest(MOST_BARS, "hits")
            .sort_index()
        )
        yield Figure(
            figures.gains_and_losses([family_name(screening, row) for row in bars.itertuples()], bars),
            "Hits gained and lost",
            f"Right of zero are the hits of {lead_names(totals)}; left of it, those that only available cases find."
            " A feature that only one of the two can test is left out.",
            f"Bars of hits: {gained:,} gained and {lost:,} lost against available cases.",
            bars,
        )
    shown = plotted(screening)
    if not len(shown):
        return
    by_family = dict(list(screening.effects.groupby(FAMILY, sort=False)))
    counts = {
        family_name(screening, row): p_value_counts(by_family[row.layer, row.time, row.term], methods)
        for row in shown.sort_index().itertuples()
    }
    yield Figure(
        figures.p_histograms(counts),
        "Histogram of p-values",
        "Features with no effect spread evenly, and real effects pile up at the left. A hump or a slope elsewhere"
        " suggests a batch effect or a model that does not fit.",
        "Counts of features by p-value, for each method.",
        pd.concat(counts, names=["comparison", "from"]).reset_index(),
    )
