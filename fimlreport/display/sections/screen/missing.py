"""What is missing in a screen: layers not run, and features not detected."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.screening.session import Screening
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Heading, Paragraph, folded_if_long, table
from fimlreport.display.sections.screen.phrases import Cells, counter, place

MOST_PANELS = 8


def what_is_missing(screening: Screening) -> Iterator[Block]:
    detection = screening.detection
    yield Paragraph(
        "A sample with no value at all in a layer counts as not run. An empty cell in a sample that was run counts as"
        " not detected. Only the second can say anything about the value."
    )
    cells: Cells = {"Layer": lambda row: row.layer, "Features": counter("features")}
    cells |= {"Never detected": counter("never_detected"), "Samples run": counter("run"), "Not run": counter("not_run")}
    cells["Values not detected"] = lambda row: words.percent(row.not_detected)
    cells["Rises with abundance"] = lambda row: (
        "yes" if row.rises else "not shown" if row.not_detected else words.NOTHING
    )
    yield table("Missing values by layer.", detection.layers, cells)
    yield from _against_abundance(screening)
    yield from _by_group(screening)
    yield from _by_sample(screening)


def _against_abundance(screening: Screening) -> Iterator[Block]:
    from fimlreport.display.figures.screen import detection_curves

    detection, layers = screening.detection, screening.features.layers
    incomplete = np.flatnonzero(detection.layers["not_detected"] > 0)[:MOST_PANELS]
    rows = [
        (
            layers[layer],
            len(members),
            detection.abundance[members, layer].mean(),
            detection.share[members, layer].mean(),
        )
        for layer in incomplete
        for members in detection.abundance_bins(layer)
    ]
    if not rows:
        return
    bins, fitted = pd.DataFrame(rows, columns=["layer", "features", "abundance", "detected"]), {}
    for layer, own in bins.groupby("layer"):
        curves = [each.curve for slot, each in screening.curves.items() if screening.panel.slots[slot][0] == layer]
        if curves:
            grid = np.linspace(own["abundance"].min() - curves[0].spread / 2, own["abundance"].max(), 60)
            chances = np.mean([curve.detected(grid) for curve in curves], axis=0)
            fitted[str(layer)] = pd.DataFrame({"abundance": grid, "detected": chances})
    yield Figure(
        detection_curves(bins, fitted),
        "Detection against abundance",
        "Each point is a group of features of similar mean. A rise from left to right means that low values go missing."
        + " The line is the fitted chance of detecting one value. The points need not lie on it: a feature's values"
        " scatter, and its mean is of those that were detected." * bool(fitted),
        "Share of samples in which a feature is detected, against its mean abundance.",
        bins,
    )


def _by_group(screening: Screening) -> Iterator[Block]:
    detection = screening.detection
    if not detection.groups or not (detection.layers["not_run"].any() or detection.layers["not_detected"].any()):
        return
    yield Heading("By group and batch")
    cells: Cells = {"Column": lambda row: row.column, "In": lambda row: place(screening, row.layer, row.time)}
    cells |= {"Features": counter("features"), "Detection differs": counter("differ")}
    cells["Absent from a whole level"] = counter("absent_from_a_level")
    caption = f"Features whose detection differs between a column's levels, at q < {screening.level:g}."
    yield folded_if_long("Features by group", table(caption, detection.by_group, cells, 2))
    cells = {"Column": lambda row: row.column, "Layer": lambda row: row.layer, "Level": lambda row: row.level}
    cells |= {"Samples run": counter("run"), "Not run": counter("not_run")}
    cells["Values not detected"] = lambda row: words.percent(row.not_detected)
    levels = detection.by_level
    if not screening.spec.include_participants:  # one sample's share is a participant's own
        levels = levels.assign(not_detected=levels["not_detected"].mask(levels["participants"] == 1))
    yield folded_if_long("Samples by group", table("Samples and values at each level.", levels, cells, 3), 24)


def _by_sample(screening: Screening) -> Iterator[Block]:
    panel, shares, rows = screening.panel, screening.detection.sample_shares, []
    for (layer, time), own in zip(panel.slots, shares, strict=True):
        if len(own := own[~np.isnan(own)]) and own.min() < 1:
            low, median, high = np.quantile(own, [0.25, 0.5, 0.75])
            rows.append((place(screening, layer, time), low, median, high, int((own < median / 2).sum())))
    if rows:
        cells: Cells = {
            "In": lambda row: row.slot,
            "Features detected (quartiles)": lambda row: (
                f"{words.percent(row.median)} ({words.percent(row.low)} to {words.percent(row.high)})"
            ),
            "Samples with under half the median": counter("sparse"),
        }
        data = pd.DataFrame(rows, columns=["slot", "low", "median", "high", "sparse"])
        yield Heading("By sample")
        yield table("The share of a layer's features that the median sample has.", data, cells)
    if panel.spec.include_participants:
        listing = pd.DataFrame(shares.T, columns=panel.slot_names)
        listing.insert(0, "participant", panel.participant_ids(), allow_duplicates=True)
        by_slot = {
            name: lambda row, at=at: "not run" if np.isnan(row[at]) else words.percent(row[at])
            for at, name in enumerate(panel.slot_names, 1)
        }
        shown = table("For private use.", listing, {"Participant": lambda row: row[0]} | by_slot)
        yield Folded("Features detected in each sample", [shown])
