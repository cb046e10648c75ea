"""Values beyond an assay's limits: how many, and what the usual shortcuts would have made of them."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.limits import limit_counts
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
from fimlreport.methods.censored import BESIDE, distortion
from fimlreport.methods.comparison import focus_rows
from fimlreport.notes import counted, listed
from fimlreport.record.counts import Counts, counts_of
from fimlreport.record.findings import Finding
from fimlreport.record.study import Record
from fimlreport.results.estimates import KEYS

MOST_DRAWN = 16


def limits_text(counts: Counts) -> str:
    """Count the censored values: 'Of the 380 values assayed, 26 were under a detection limit (7%).'"""
    beyond = {"under a detection limit": counts.under_limit, "over an upper limit": counts.over_limit}
    sides = (f"{count:,} {'was' if count == 1 else 'were'} {side}" for side, count in beyond.items() if count)
    share = words.percent(sum(beyond.values()) / counts.measured_values)
    return f"Of the {counted(counts.measured_values, 'value')} assayed, {listed(sides)} ({share})."


def shortcut_text(counts: Counts, method: str) -> str:
    """Name one of the usual ways round censored values, as a sentence's subject."""
    if method == "fiml":
        return "Treating them as missing"
    return "Using half the limit" if counts.under_limit else "Using the limit itself"


def what_limits_change(record: Record, finding: Finding) -> str:
    """Answer whether the limits changed a finding; say nothing unless the censored model estimates it."""
    if (censored := finding.censored) is None:
        return ""
    panel = record.panel
    said = [limits_text(record.counts)]
    what = effect_text(panel, censored.label)
    if finding.lead.method == "censored":
        said.append(f"The estimate of the {what} allows for that.")
    else:
        said.append(
            f"Censored FIML allows for that, and gives {words.number(censored.estimate, censored.se)} for the {what}."
        )
    for other in finding.shortcuts:
        value = words.number(other.estimate, censored.se)
        said.append(f"{shortcut_text(record.counts, other.method)} gives {value}.")
    if finding.shortcuts:
        said.insert(0, limits_conclusion(finding))
    return " ".join(said)


def limits_conclusion(finding: Finding) -> str:
    """Say in a word whether the usual shortcuts give another answer than the censored model does."""
    censored = finding.censored
    assert censored is not None
    flips = finding.kind != "mean" and any(each.excludes_zero != censored.excludes_zero for each in finding.shortcuts)
    return words.change_answer(max(map(censored.gap_to, finding.shortcuts)), flips)


def _worst_cases(analysis: Analysis, counts: Counts) -> Iterator[str]:
    """Say where each shortcut is furthest from the censored model, over all outcomes and visits."""
    panel = analysis.panel
    censored = analysis.attempted("censored")
    for method in BESIDE:
        other = analysis.attempted(method)
        if censored and other and len(rows := distortion(panel, censored.estimates, other.estimates)) > 1:
            row = row_of_largest(rows, rows["shift"].abs())
            yield (
                f"{shortcut_text(counts, method)} matters most for the {effect_text(panel, label_of(row))}, where it"
                f" gives {words.number(row.other, row.se)} in place of {words.number(row.estimate, row.se)}."
            )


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
    totals = counts_of(analysis)
    yield Paragraph(
        f"{limits_text(totals)} Such a value is not missing: it is known to lie beyond its limit, and censored FIML"
        " uses just that. A participant with one does not count as a complete case. The descriptive figures put"
        " it at its limit."
    )
    if worst := " ".join(_worst_cases(analysis, totals)):
        yield Paragraph(worst, "What the shortcuts make of such values.")
    yield folded_if_long("Counts by outcome", counts_table(panel))
    rows = rows_by_treatment(analysis)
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


def rows_by_treatment(analysis: Analysis) -> pd.DataFrame:
    """Return the `focus` rows by the censored model and by the two shortcuts."""
    found = (analysis.attempted(method) for method in (*BESIDE, "censored"))
    return focus_rows(analysis.panel, pd.concat([result.estimates for result in found if result], ignore_index=True))
