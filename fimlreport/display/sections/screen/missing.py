"""What is missing in a screen: layers not run, and features not detected."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.display import words
from fimlreport.display.blocks import (
    Block,
    Cells,
    Figure,
    Folded,
    Heading,
    Paragraph,
    folded_if_long,
    keyed_table,
    table,
)
from fimlreport.display.sections.screen.labels import counter, layer_cells, layer_name, place, place_cells
from fimlreport.display.wording import TrendWording
from fimlreport.display.words import Bracketed
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.summaries import detection_by_abundance, fitted_detection, sample_quartiles

MOST_PANELS = 8


def what_is_missing(screening: Screening) -> Iterator[Block]:
    layers = screening.detection.layers
    if not screening.detection.anything_missing:
        if unused := words.unused_sentence(screening.panel):
            yield Paragraph(f"{unused} Every other sample has every feature.")
        else:
            yield Paragraph("Nothing: every sample has every feature.")
        return
    undetected = bool(layers["not_detected"].any())
    rest = "Every sample that was run has every feature."
    if undetected:
        rest = "An empty cell in a sample that was run counts as not detected, which may mean that the value was low."
    if layers["not_assayed"].any():
        rest = "A feature that a whole plex lacks was not assayed there. Any other empty cell counts as not detected."
    if screening.features.limited:
        rest += " So does a value beyond a known limit."
    yield Paragraph(f"A sample with no value at all in a layer counts as not run. {rest}")
    if skipped := int(screening.detection.skipped.any(axis=1).sum()):
        yield Paragraph(
            f"{counted(skipped, 'feature')} had no value for anyone at some visit. Such a visit counts as not assayed,"
            " and is left out of the shares below."
        )
    cells: Cells = {"": lambda row: layer_name(screening, row.layer), "Features": counter("features")}
    if layers["never_detected"].any():
        cells["Never detected"] = counter("never_detected")
    cells |= _samples(undetected)
    if layers["not_assayed"].any():
        cells["Values not assayed"] = lambda row: words.percent(row.not_assayed)
    if undetected:
        cells["More often if low"] = lambda row: (
            "known limits"
            if row.layer in screening.features.limited
            else "yes"
            if row.rises
            else "not evident"
            if row.not_detected
            else words.NOTHING
        )
    yield table("Samples not run, and values not detected." if undetected else "Samples not run.", layers, cells)
    yield from _against_abundance(screening)
    yield from _by_group(screening, undetected)
    yield from _by_sample(screening)


def _samples(undetected: bool) -> Cells:
    cells: Cells = {"Samples run": counter("run"), "Not run": counter("not_run")}
    return cells | {"Values not detected": lambda row: words.percent(row.not_detected)} if undetected else cells


def _against_abundance(screening: Screening) -> Iterator[Block]:
    from fimlreport.display.figures.screen import detection_curves

    if not len(bins := detection_by_abundance(screening.detection, MOST_PANELS)):
        return
    curves = {screening.panel.slots[slot]: curve for slot, curve in screening.fits.curves.items()}
    fitted = {layer_name(screening, layer): curve for layer, curve in fitted_detection(curves, bins).items()}
    bins = bins.assign(layer=[layer_name(screening, layer) for layer in bins["layer"]])
    text = "Each point is a group of features of similar mean."
    text += " A rise from left to right means that low values go missing."
    if fitted:
        text += " The line is the fitted chance of detecting one value. The points need not lie on it: a feature's"
        text += " values scatter, and its mean is of those that were detected."
    alt = "Share of samples in which a feature is detected, against its mean abundance."
    yield Figure(detection_curves(bins, fitted), "Detection against abundance", text, alt, bins)


def _by_group(screening: Screening, undetected: bool) -> Iterator[Block]:
    detection = screening.detection
    if not detection.groups:
        return
    yield Heading(f"By {listed(detection.groups)}")
    column: Cells = {"Column": lambda row: row.column} if len(detection.groups) > 1 else {}
    cells = column | layer_cells(screening) | {"Level": lambda row: row.level}
    levels = detection.by_level
    if not screening.spec.include_participants:  # one sample's share is a participant's own
        levels = levels.assign(not_detected=levels["not_detected"].mask(levels["participants"] == 1))
    shown = keyed_table("Samples and values at each level.", levels, cells, _samples(undetected))
    yield folded_if_long("Samples by group", shown, 24)
    if undetected:
        cells = column | place_cells(screening)
        counts = {"Features": "features", "Detection differs": "differ", "Absent from a level": "absent_from_a_level"}
        caption = f"Features that are detected more often at some levels than at others, at q < {screening.fits.fdr:g}."
        numbers = {title: counter(name) for title, name in counts.items()}
        yield folded_if_long("Features by group", keyed_table(caption, detection.by_group, cells, numbers))


def _by_sample(screening: Screening) -> Iterator[Block]:
    panel = screening.panel
    shares = screening.detection.sample_shares
    if len(data := sample_quartiles(screening.detection)):
        data = data.assign(slot=[place(screening, *slot) for slot in data["slot"]])
        cells: Cells = {
            "": lambda row: row.slot,
            "Median (quartiles)": lambda row: Bracketed(
                words.percent(row.median), f"{words.percent(row.low)} to {words.percent(row.high)}"
            ),
            "Samples with under half the median": counter("sparse"),
        }
        yield Heading("By sample")
        yield table("The share of the features that a sample has.", data, cells)
    if panel.spec.include_participants:
        listing = pd.DataFrame(shares.T, columns=panel.slot_names)
        listing.insert(0, "participant", panel.participant_ids(), allow_duplicates=True)
        by_slot = {
            name: lambda row, at=at: "not run" if np.isnan(row[at]) else words.percent(row[at])
            for at, name in enumerate(panel.slot_names, 1)
        }
        shown = table("For private use.", listing, {screening.spec.unit.capitalize(): lambda row: row[0]} | by_slot)
        yield Folded("Features detected in each sample", [shown])


def what_is_missing_in_trend(screening: Screening) -> Iterator[Block]:
    """Yield how many stopped coming, and how many of the values sought were not detected."""
    panel = screening.panel
    wording = TrendWording(panel)
    yield Paragraph(
        f"{wording.series.stopped.sum():,} of {counted(int(panel.analysed.sum()), 'participant')} were not followed"
        f" {wording.followed}."
    )
    cells = layer_cells(screening) | {
        "Features": counter("features"),
        "Samples run": counter("run"),
        "Values not detected": lambda row: words.percent(row.not_detected),
    }
    layers = screening.detection.layers[["layer", "features", "run", "not_detected"]]
    yield table("Missing values in the samples that were run.", layers, cells, len(cells) - 3)
