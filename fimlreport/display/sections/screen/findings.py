"""A screen's findings: the top features, those that one group lacks, and the methods side by side."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.screening.hits import FAMILY
from fimlreport.analysis.screening.session import Screening
from fimlreport.display import words
from fimlreport.display.blocks import MOST_ROWS, Block, Figure, Folded, Heading, Paragraph, table
from fimlreport.display.sections.screen.phrases import (
    Cells,
    counter,
    family_name,
    feature_name,
    place,
    small,
    strongest,
)
from fimlreport.notes import counted

MOST_PANELS, MOST_BARS, BINS = 6, 30, 20


def top_features(screening: Screening) -> Iterator[Block]:
    caption = (
        "The effects with the smallest p-values, by each layer's lead method. Every feature is in estimates.csv and"
        " estimates.parquet, and every hit in hits.csv."
    )
    yield replace(strongest(screening, MOST_ROWS, caption), searchable=True)
    yield Paragraph(
        "The smallest shift of one group's missing values, in the outcome's units and from where the lead method puts"
        " them, that would take a hit off the list. It is assumed, not estimated. A dash means that no shift does, as"
        " when nothing is missing.",
        "Delta to overturn.",
    )
    joint = screening.statuses
    if "q_value" in joint and len(screening.plan.joint.tested) > 1:
        cells: Cells = {
            "Feature": feature_name,
            "Layers": lambda row: row.layers,
            "Status": lambda row: row.status,
            "Test": lambda row: row.joint_test,
            "p": lambda row: small(row.p_value),
            "q": lambda row: small(row.q_value),
        }
        top = joint[joint["p_value"].notna()].nsmallest(MOST_ROWS // 2, "p_value")
        caption = "FIML's test that a feature has no effect in any layer or at any visit. All are in features.csv."
        yield Folded("Joint tests", [replace(table(caption, top, cells, 4), searchable=True)])


def one_group_only(screening: Screening) -> Iterator[Block]:
    if not len(alone := screening.one_group):
        return
    firm = int((alone["q_value"] < screening.level).sum())
    yield Paragraph(
        f"{counted(alone['feature'].nunique(), 'feature')} had values in one group and none in the other, and so no"
        " measured fold change. The test of presence (Fisher's exact test, among the samples that were run) asks"
        f" whether detection differs by more than chance; it has q < {screening.level:g} for"
        f" {counted(firm, 'feature')}. With few samples it can show little."
        + " The detection curve also weighs how abundant the feature is where it was seen; the size that it gives such"
        " an effect in estimates.csv rests on the curve, not on measurements." * bool(screening.curves)
    )
    cells: Cells = {
        "Feature": feature_name,
        "In": lambda row: place(screening, row.layer, row.time),
        "Seen in": lambda row: _sides(row)[0],
        "Absent from": lambda row: _sides(row)[1],
        "p, presence": lambda row: small(row.p_value),
        "q, presence": lambda row: small(row.q_value),
    }
    if screening.curves:
        keys, curve = ["feature", *FAMILY], screening.effects
        alone = alone.merge(curve[[*keys, "detection_curve_q_value"]], "left", keys)
        alone = alone.sort_values(["p_value", "detection_curve_q_value"], kind="stable")
        cells["q, detection curve"] = lambda row: small(row.detection_curve_q_value)
    caption = "The smallest p-values first. All are in presence.csv."
    yield replace(table(caption, alone.head(MOST_ROWS), cells, 4), searchable=True)


def _sides(row: Any) -> list[str]:
    """The level that has the feature, and then the one that lacks it."""
    own = f"{row.level} ({row.detected} of {row.run})"
    reference = f"{row.reference} ({row.reference_detected} of {row.reference_run})"
    return [own, reference] if row.detected else [reference, own]


def comparison(screening: Screening) -> Iterator[Block]:
    from fimlreport.display.figures import screen as figures

    tally = screening.tally.assign(both=lambda each: each["hits"] - each["gained"])
    yield Paragraph(
        (
            "Each feature has one value for each participant, so complete cases, available cases and FIML all use those"
            " who have it, and there is nothing to borrow from."
            if len(screening.panel.slots) == 1
            else "Complete cases are, for each feature, the participants who have all of its values. Available cases"
            " use every value, one layer or visit at a time. FIML also borrows from the feature's other layers and"
            " visits."
        )
        + " The detection curve takes a value that was not detected as a sign that it was low." * bool(screening.curves)
    )
    cells: Cells = {"": lambda row: family_name(screening, row)}
    yield table("Hits by each method.", tally, cells | {words.method_name(m): counter(m) for m in screening.compared})
    if (tally["hits"] + tally["lost"]).any():
        bars = tally.nlargest(MOST_BARS, "hits").sort_index()
        yield Figure(
            figures.gains_and_losses([family_name(screening, row) for row in bars.itertuples()], bars),
            "Hits gained and lost",
            "Right of zero are the lead method's hits; left of it, those that only complete cases find.",
            f"Bars of hits: {tally['gained'].sum():,} gained and {tally['lost'].sum():,} lost against complete cases.",
            bars,
        )
    shown = tally[tally["tested"] > 0].nlargest(MOST_PANELS, "hits").sort_index()
    if not len(shown):
        return
    by_family = dict(list(screening.effects.groupby(FAMILY, sort=False)))
    families = {family_name(screening, row): by_family[row.layer, row.time, row.term] for row in shown.itertuples()}
    some = f" These are the {len(shown)} of {len(tally)} comparisons with the most hits." * (len(shown) < len(tally))
    points = {name: _kinds(own, screening.level) for name, own in families.items()}
    yield Heading("Effects and p-values")
    yield Figure(
        figures.volcanoes(points),
        "Volcano plot",
        "Each point is a feature, by the lead method; hits are coloured by whether complete cases have them too."
        f" Features seen in one group only are left out.{some} The download has the smallest p-values.",
        "Effect against minus log p for every feature.",
        pd.concat([own.nsmallest(MOST_ROWS, "p_value") for own in points.values()]),
    )
    counts = {name: _histogram(screening, own) for name, own in families.items()}
    yield Figure(
        figures.p_histograms(counts),
        "Histogram of p-values",
        "Features with no effect spread evenly, and real effects pile up at the left. A hump or a slope elsewhere"
        f" suggests a batch effect or a model that does not fit.{some}",
        "Counts of features by p-value, for each method.",
        pd.concat(counts, names=["comparison", "from"]).reset_index(),
    )


def _kinds(family: pd.DataFrame, level: float) -> pd.DataFrame:
    family = family[~family["one_group_only"] & family["p_value"].notna()]
    hit, complete = family["hit"], family["complete_case_q_value"] < level
    kind = np.select([hit & complete, hit, complete], ["both", "gained", "lost"], "none")
    return family[["feature", *FAMILY, "estimate", "p_value"]].assign(kind=kind)


def _histogram(screening: Screening, family: pd.DataFrame) -> pd.DataFrame:
    values = {method: family[f"{method}_p_value"].dropna() for method in screening.compared}
    counts = {method: np.histogram(p, BINS, (0, 1))[0] for method, p in values.items() if len(p)}
    return pd.DataFrame(counts, np.arange(BINS) / BINS)
