"""Values beyond an assay's limits: how many, and what the usual shortcuts would have made of them."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.lead import imputes
from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph, TableBlock, folded_if_long, table
from fimlreport.display.effects import (
    effect_text,
    forest_figure,
    label_of,
    row_of_largest,
    scale_remark,
    side_by_side,
    subject,
)
from fimlreport.methods.censored import BESIDE, distortion, limit_counts
from fimlreport.methods.comparison import focus_rows
from fimlreport.notes import counted, listed
from fimlreport.results.estimates import KEYS

SHORTCUTS = {"fiml": "Treating them as missing", "half_limit": "Using half the limit"}
MOST_DRAWN = 16


def limits_text(panel: Panel) -> str:
    """Count the censored values: 'Of the 380 values assayed, 26 were under a detection limit (7%).'"""
    counts = {"under a detection limit": (panel.under > 0).sum(), "over an upper limit": (panel.under < 0).sum()}
    sides = (f"{count:,} {'was' if count == 1 else 'were'} {side}" for side, count in counts.items() if count)
    assayed = int(panel.seen.sum())
    share = words.percent(sum(counts.values()) / assayed)
    return f"Of the {counted(assayed, 'value')} assayed, {listed(sides)} ({share})."


def what_limits_change(analysis: Analysis) -> str:
    """Answer whether the limits changed the estimates; say nothing unless the censored fit met censored values."""
    panel = analysis.panel
    if "censored" not in analysis.results or not panel.beyond_limits:
        return ""
    allowing = (
        "The estimates allow"
        if analysis.primary == "censored" or imputes(panel, analysis.primary)
        else "Censored FIML allows"
    )
    source = "" if analysis.primary == "censored" else " by censored FIML"
    text = f"{limits_text(panel)} {allowing} for that."
    furthest = []
    for method in BESIDE:
        other = analysis.attempted(method)
        if other and len(rows := distortion(panel, analysis.result("censored").estimates, other.estimates)):
            row = row_of_largest(rows, rows["shift"].abs())
            where = f", for the {effect_text(panel, label_of(row))}" if len(rows) > 1 else ""
            shortcut = SHORTCUTS[method] if method == "fiml" or (panel.under > 0).any() else "Using the limit itself"
            text += (
                f" {shortcut} would {'at worst ' if where else ''}give {words.number(row.other, row.se)} in place of"
                f" {words.number(row.estimate, row.se)}{source}{where}."
            )
            furthest.append(abs(row.shift))
    return f"{words.change_answer(max(furthest))} {text}" if furthest else text


def counts_table(panel: Panel) -> TableBlock:
    counts = limit_counts(panel)
    cells = {"Outcome": lambda row: words.place_text(panel, row.outcome, row.time)}
    titles = {
        "measured": "Measured",
        "under": "Under the limit",
        "over": "Over the limit",
        "not_measured": "Not measured",
    }
    for name, title in titles.items():
        if counts[name].any():
            cells[title] = lambda row, name=name: _with_share(getattr(row, name), row.planned)  # type: ignore[misc]
    return table("Values by what is known of them, with their share of those planned.", counts, cells)


def _with_share(count: int, planned: int) -> str:
    return words.with_share(count, planned) if count else "0"


def beyond_limits(analysis: Analysis) -> Iterator[Block]:
    """Yield the counts of censored values, and the estimates under each way of treating them."""
    panel = analysis.panel
    if panel.censored is None:
        return
    if not panel.beyond_limits:
        yield Paragraph("No value is beyond the study's limits, so the censored model is FIML.")
        return
    yield Paragraph(
        f"{limits_text(panel)} Such a value is not missing: it is known to lie beyond its limit, and censored FIML"
        " uses just that. A participant with one does not count as a complete case. The descriptive figures above put"
        " it at its limit."
    )
    yield folded_if_long("Counts by outcome", counts_table(panel))
    found = (analysis.attempted(method) for method in (*BESIDE, "censored"))
    rows = focus_rows(panel, pd.concat([result.estimates for result in found if result], ignore_index=True))
    counts = limit_counts(panel)
    remark = ""
    most = max(MOST_DRAWN // rows["term"].nunique(), 1)
    drawn = rows
    if len(counts) > most:
        affected = counts.assign(beyond=counts["under"] + counts["over"]).query("beyond > 0")
        drawn = rows.merge(affected.nlargest(most, "beyond")[KEYS[:2]])
        remark = " Those with the most values beyond a limit are drawn."
    if figure := forest_figure(panel, drawn, f"{subject(panel)}, by how values beyond a limit are treated", remark):
        yield figure
    caption = (
        f"{subject(panel)}, with {words.level_text(panel)} intervals. FIML here treats values beyond a limit as missing"
        " at random, which they are not. Half the limit puts one number in their place"
        + (", or the limit itself for an upper one" if (panel.under < 0).any() else "")
        + f". Both are shown only for comparison.{scale_remark(panel)}"
    )
    yield folded_if_long("Estimates by each treatment", side_by_side(panel, rows, caption), 20)
