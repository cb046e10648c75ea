"""The first screen: what the effect is, whether the missing data changed it, and what would overturn it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph
from fimlreport.display.effects import forest_figure, intervals_caption, side_by_side, subject
from fimlreport.display.sections.association import association_answer, association_table
from fimlreport.display.sections.headline import (
    chosen_rows,
    headline_rows,
    keeps_more,
    kept_by_auxiliaries,
    what_changed,
    what_effect,
)
from fimlreport.display.sections.limits import what_limits_change
from fimlreport.display.sections.sensitivity.tipping_points import how_wrong
from fimlreport.methods.comparison import focus_rows
from fimlreport.results.estimates import KEYS

MOST_EFFECTS = 10
ALWAYS_SHOWN = ("nothing_to_borrow", "separate_covariances")  # notes that bear on the headline, whatever their level


def summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the report's first answers, its key figures and warnings, and the headline estimates."""
    panel = analysis.panel
    rows = headline_rows(analysis)
    estimable = rows.dropna(subset="estimate")
    yield Paragraph(what_effect(analysis, estimable), "What is the effect?" if panel.focus else "What is the mean?")
    if len(estimable) and analysis.primary != "complete_case":
        yield Paragraph(what_changed(analysis, estimable), "Did the missing data change it?")
    yield from _robustness(analysis)
    if answer := association_answer(analysis):
        yield Paragraph(answer, "What goes with the clinical outcome?")
    yield Cards(list(_cards(analysis, estimable)))
    yield Notes([note for note in analysis.notes if note.level == "warning" or note.code in ALWAYS_SHOWN])

    rows, remark = chosen_rows(rows, MOST_EFFECTS) if len(rows) > 1 else (analysis.gains.tail(MOST_EFFECTS), "")
    beside = next(
        (f"{name}_case" for name in ("complete", "available") if rows[f"{name}_estimate"].notna().any()), None
    )
    methods = dict.fromkeys(filter(None, [beside, analysis.primary]))
    shown = pd.concat(rows[KEYS].merge(analysis.result(name).estimates) for name in methods)
    shown = shown[analysis.estimates.columns.intersection(shown.columns)]
    title = subject(panel)
    if beside == "complete_case" and analysis.primary != beside and keeps_more(analysis):
        title += ", with and without the incomplete participants"
    if figure := forest_figure(panel, shown, title, remark):
        yield figure
    yield side_by_side(panel, shown, intervals_caption(panel) + remark)


def _robustness(analysis: Analysis) -> Iterator[Paragraph]:
    """Yield the answers on the assay's limits and on the assumptions, where they apply."""
    if answer := what_limits_change(analysis):
        yield Paragraph(answer, "Did the assay's limits change it?")
    if answer := how_wrong(analysis):
        yield Paragraph(answer, "How wrong would the assumptions have to be?")


def _cards(analysis: Analysis, rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    panel = analysis.panel
    analysed = int(analysis.analysed.sum())
    complete = int(panel.complete.sum())
    values = int(panel.as_recorded.seen.sum())
    kept = int(panel.seen[panel.complete].sum())
    whole = {0: "none is", 1: "1 is", analysed: "all are"}.get(complete, f"{complete:,} are") if analysed else "none is"
    further = kept_by_auxiliaries(analysis)
    more = f", and {further:,} more count by their auxiliaries" if further else ""
    yield f"{analysed:,} of {panel.participants_read:,}", f"participants analysed; {whole} complete{more}"
    had = "assayed" if panel.beyond_limits else "measured"
    lost = f"; complete cases discard {values - kept:,} of the {values:,} {had}" if 0 < kept < values else ""
    yield words.percent(panel.as_recorded.share_missing), f"of planned values are missing{lost}"
    # Widths, not standard errors: a few complete cases can have a small error with next to no degrees of freedom.
    widths = ((rows["ci_high"] - rows["ci_low"]) / (rows["complete_ci_high"] - rows["complete_ci_low"])).dropna()
    if analysis.primary != "complete_case" and len(widths) and np.isfinite(ratio := widths.median()):
        median = f" (median of {len(widths)})" if len(widths) > 1 else ""
        if abs(1 - ratio) < 0.005:
            yield "No gain", f"in precision over complete cases{median}"
        else:
            change = f"{words.percent(abs(1 - ratio))} {'narrower' if ratio < 1 else 'wider'}"
            yield change, f"interval than complete cases give{median}"


def short_summary(analysis: Analysis) -> Iterator[Block]:
    """Yield the summary without its figures, for a terminal."""
    panel = analysis.panel
    yield Paragraph(
        f"{panel.participants_read:,} participants: {analysis.analysed.sum():,} analysed, {panel.complete.sum():,}"
        f" complete. The primary method is {words.method_name(analysis.primary, True)}."
    )
    caption = intervals_caption(panel)
    yield side_by_side(panel, focus_rows(panel, analysis.estimates), caption)
    if clinical := association_table(analysis):
        yield clinical
    yield from _robustness(analysis)
    yield Notes(analysis.notes)
