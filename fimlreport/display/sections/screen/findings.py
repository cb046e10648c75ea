"""A screen's findings: the top features, those that one group lacks, and the methods side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.variables import TRANSFORMS
from fimlreport.display import words
from fimlreport.display.blocks import MOST_ROWS, Block, Cells, Figure, Folded, Heading, Paragraph, table
from fimlreport.display.sections.screen.phrases import (
    counter,
    dimensions,
    distinct_methods,
    family_name,
    feature_name,
    lead_names,
    place_cells,
    scales,
    small,
    strongest,
    with_hits,
)
from fimlreport.display.sections.screen.trend import COMPARED
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.hits import FAMILY
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.screening.summaries import p_value_counts

MOST_PANELS = 6
MOST_BARS = 30
FEW_ROWS = 20
BORROWING = (
    "Complete cases are, for each feature, the participants who have all of its values. Available cases use every"
    " value, one layer or visit at a time. FIML also borrows from the feature's other values."
)
NO_BORROWING = (
    "Each feature has one value for each participant, so FIML has nothing to borrow from: complete cases, available"
    " cases and FIML are one analysis, of those who have the feature."
)
SMALL_GROUP = 8  # samples; with fewer a group, no p-value of presence is under 0.0005


def top_features(screening: Screening) -> Iterator[Block]:
    top = strongest(screening, MOST_ROWS)
    files = "hits.csv has every method's hits, and estimates.csv every feature."
    yield replace(top, caption=f"{top.caption} {files}", searchable=True)
    if top.data["delta"].notna().any():
        yield Paragraph(
            "The smallest shift of one group's missing values, in the effect's units and from where the model puts"
            " them, that would take a hit off the list. It is assumed, not estimated. A dash means that no shift does,"
            " as when nothing is missing.",
            "Delta to overturn.",
        )
    joint = screening.statuses
    if "q_value" in joint and dimensions(screening):
        joint = joint[joint["p_value"].notna()].nsmallest(MOST_ROWS // 2, "p_value")
        cells: Cells = {"Feature": feature_name}
        for title, column in (("Layers", "layers"), ("Model", "status"), ("Test", "joint_test")):
            if joint[column].nunique() > 1:
                cells[title] = attrgetter(column)
        what = "effect" if screening.panel.focus else "change"
        where = listed(dimensions(screening), joiner="or")
        caption = f"One test that a feature has no {what} in any {where}. All are in features.csv."
        tests: Cells = {"p": lambda row: small(row.p_value), "q": lambda row: small(row.q_value)}
        yield Folded("Joint tests", [replace(table(caption, joint, cells | tests, len(cells)), searchable=True)])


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
    text = BORROWING if screening.fits.borrows else NO_BORROWING
    if screening.panel.series:
        text = COMPARED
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
            f"Right of zero are the hits of {lead_names(screening)}; left of it, those that only available cases find.",
            f"Bars of hits: {gained:,} gained and {lost:,} lost against available cases.",
            bars,
        )
    shown = some_hit if len(some_hit) else totals
    shown = shown[shown["tested"] > 0].nlargest(MOST_PANELS, "hits").sort_index()
    if not len(shown):
        return
    by_family = dict(list(screening.effects.groupby(FAMILY, sort=False)))
    families = {family_name(screening, row): by_family[row.layer, row.time, row.term] for row in shown.itertuples()}
    points = {name: _kinds(own, screening.fits.fdr) for name, own in families.items()}
    scale = scales(screening)
    caption = f"Each point is a feature, by {lead_names(screening)}. The higher it is, the stronger the evidence."
    if gained or lost:
        caption += " A kept hit is one that available cases find too; a lost one, only they do."
    if any(own["one_group_only"].any() for own in families.values()):
        caption += " Features seen in one group only are left out."
    if len(shown) < len(totals):
        caption += f" These are the {len(shown)} of {len(totals)} comparisons with the most hits."
    yield Heading("Effects and p-values")
    yield Figure(
        figures.volcanoes(points, f"Effect ({scale})" if scale in TRANSFORMS else "Effect"),
        "Volcano plot",
        f"{caption} The download has the smallest p-values.",
        "Effect against minus log p for every feature.",
        pd.concat([own.nsmallest(MOST_ROWS, "p_value") for own in points.values()]),
    )
    counts = {name: p_value_counts(own, methods) for name, own in families.items()}
    yield Figure(
        figures.p_histograms(counts),
        "Histogram of p-values",
        "Features with no effect spread evenly, and real effects pile up at the left. A hump or a slope elsewhere"
        " suggests a batch effect or a model that does not fit.",
        "Counts of features by p-value, for each method.",
        pd.concat(counts, names=["comparison", "from"]).reset_index(),
    )


def _kinds(family: pd.DataFrame, level: float) -> pd.DataFrame:
    family = family[~family["one_group_only"] & family["p_value"].notna()]
    hit = family["hit"]
    alone = family["available_case_q_value"] < level
    kind = np.select([hit & alone, hit, alone], ["both", "gained", "lost"], "none")
    return family[["feature", "label", *FAMILY, "estimate", "p_value"]].assign(kind=kind)
