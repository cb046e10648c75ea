"""The reference-based methods, beside missing at random."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Heading, Notes, Paragraph, folded_if_long
from fimlreport.display.effects import forest_figure, intervals_caption, side_by_side, subject
from fimlreport.display.sections.sensitivity.delta import tipping_table
from fimlreport.display.sections.sensitivity.shift_text import selection_text
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.sensitivity.delta import chosen
from fimlreport.methods.sensitivity.reimpute import Leavers
from fimlreport.models.rows import focus_terms
from fimlreport.notes import counted, distinct

MOST_IN_FOREST = 12
MEANINGS = {
    "jump_to_reference": "With jump to reference, they lose the effect of their own arm at once.",
    "copy_reference": "With copy reference, they are treated as if they had been in it all along, so that it fades.",
    "copy_increments": "With copy increments, they keep the effect that they had reached, and gain no more.",
}
VARIANCES = {
    "rubin": (
        "Standard errors are by Rubin's rules over {m:,} imputations. They lose about as much information to dropout"
        " as the primary analysis does, and so are wider than the estimates' spread over repeated trials."
    ),
    "jackknife": (
        "Missing values take their conditional means, and standard errors are by the jackknife, from {refits:,} refits."
        " They estimate the spread over repeated trials if the assumption holds, and so are narrower than Rubin's."
    ),
}


def _to_whom(leavers: Leavers) -> str:
    dropped_out = counted(int(leavers.dropped_out.sum()), "participant")
    text = f"Outside the reference arm, {options_of(leavers.panel).reference}, {dropped_out} dropped out."
    if not (selection := selection_text(leavers.panel)):
        return f"{text} These methods predict their later values from that arm; gaps stay missing at random."
    return (
        f"{text} These methods apply to the {len(leavers.rows):,} of them whose {selection}, and predict their later"
        " values from that arm. Anyone else's dropout, and all gaps, stay missing at random."
    )


def reference_based(analysis: Analysis) -> Iterator[Block]:
    """Yield the reference-based estimates beside those that assume values missing at random."""
    panel = analysis.panel
    sensitivity = analysis.sensitivity
    if not (methods := [name for name in sensitivity.reference_methods if name in analysis.results]):
        return
    facts = analysis.result(methods[0]).facts
    reference = options_of(panel).reference
    yield Heading(f"If those who drop out become like {reference}")
    yield Paragraph(" ".join([_to_whom(sensitivity.reference.leavers), *(MEANINGS[name] for name in methods)]))
    yield Paragraph(VARIANCES[facts["variance"]].format(**facts), "Which variance.")
    yield Notes(distinct(note for name in methods for note in analysis.result(name).notes))
    rows = focus_rows(panel, pd.concat(analysis.result(name).estimates for name in [analysis.primary, *methods]))
    slots = rows[["outcome", "time"]].drop_duplicates()
    drawn = slots if len(slots) <= MOST_IN_FOREST / 2 else slots.drop_duplicates("outcome", keep="last")
    title = f"{subject(panel)} under each assumption about dropout"
    if figure := forest_figure(panel, rows.merge(drawn.head(MOST_IN_FOREST)), title):
        yield figure
    caption = intervals_caption(panel, title)
    yield folded_if_long("Reference-based estimates", side_by_side(panel, rows, caption))
    for name, curves in sensitivity.on_top.items() if "delta" in analysis.results else ():
        if len(own := chosen(curves, focus_terms(panel))):
            yield Folded(f"Tipping points with delta on top of {words.method_name(name, True)}", [tipping_table(own)])
