"""The lead method's p-values, adjusted for the number of `focus` effects."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Folded, keyed_table
from fimlreport.display.effects import key_cells
from fimlreport.display.sections.relations.sentences import ADJUSTMENTS
from fimlreport.record.procedures import multiplicity_of


def multiplicity(analysis: Analysis) -> Iterator[Block]:
    """Yield a folded table of each effect's plain and adjusted p-value, if there are several."""
    panel = analysis.panel
    if (adjusted := multiplicity_of(analysis)) is None:
        return
    rows = analysis.lead_estimates.dropna(subset="p_adjusted").sort_values(["p_adjusted", "p_value"], kind="stable")
    keys = key_cells(panel, rows)
    cells: Cells = {
        words.interval_heading(panel): words.estimate_text,
        "p": lambda row: words.p_value(row.p_value),
        "Adjusted p": lambda row: words.p_value(row.p_adjusted),
    }
    alpha = f"{1 - panel.spec.confidence:.3g}"
    caption = (
        f"By {words.method_name(analysis.primary, True)}, adjusted by {ADJUSTMENTS[adjusted.method]}. If only those"
        f" with an adjusted p under {alpha} are claimed, the chance of any false claim among them is at most {alpha}."
        " The intervals are not adjusted."
    )
    if adjusted.method != panel.spec.multiplicity:
        caption += " The max-t method needs the correlations of a joint fit, which this method does not have."
    yield Folded(f"Allowing for the number of effects ({adjusted.count:,})", [keyed_table(caption, rows, keys, cells)])
