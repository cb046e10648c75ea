"""Delta in the clinical association."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Heading, Paragraph, folded_if_long, table
from fimlreport.display.sections.association import MEASURES, response_text
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.methods.sensitivity.association import MOST_ASSAYS, SEARCHED_SDS, ShiftedAssociation


def delta_in_association(analysis: Analysis) -> Iterator[Block]:
    panel = analysis.panel
    refits = (
        [each for each in analysis.sensitivity.association if len(each.tipping_points)]
        if "delta" in analysis.results
        else []
    )
    if not refits or panel.clinical is None:
        return
    yield Heading(f"The association with {response_text(panel.clinical)}")
    turns = f" One assay is shifted at a time, for at most {MOST_ASSAYS}, those with the smallest p."
    yield Paragraph(
        "Delta is added to the imputed values of the assays, and the association is fitted again to the same"
        f" imputations.{'' if options_of(panel).names_shift else turns}"
    )
    points = pd.concat([each.tipping_points.assign(title=_title(each)) for each in refits])
    cells: Cells = {"Term": lambda row: row.term, "Shifted": lambda row: row.title}
    cells |= shift_text.point_cells(f"none within {SEARCHED_SDS} SD")
    term = points.assign(far=points["delta_in_sd"].abs()).sort_values(["excludes_zero", "far"], ascending=[False, True])
    yield _figure(panel, refits, term["term"].iloc[0])
    caption = "Tipping points of the association, in the assay's units and in its residual SDs."
    yield folded_if_long("Tipping points of the association", table(caption, points, cells, 2), 8)


def _title(refit: ShiftedAssociation) -> str:
    """Name what is shifted, as in 'protein, where died is 1'."""
    if not refit.shift.where:
        return refit.assay or shift_text.shift_title(refit.shift)
    group = shift_text.group_text(refit.panel, refit.shift)
    return f"{refit.assay}, where {group}" if refit.assay else f"Where {group}"


def _figure(panel: Panel, refits: list[ShiftedAssociation], term: str) -> Figure:
    from fimlreport.display.figures.sensitivity import Trace, delta_curves

    traces = [
        Trace(
            _title(each),
            f"Delta{shift_text.per(panel, each.shift)}",
            each.curve[each.curve["term"] == term],
            each.tipping_points.set_index("term")["delta"][term],
        )
        for each in refits
        if term in set(each.tipping_points["term"])
    ][:2]
    family = panel.clinical.family if panel.clinical else "gaussian"
    scale = MEASURES[family].lower() if family == "gaussian" else f"log {MEASURES[family].lower()}"
    if panel.clinical and panel.clinical.event:
        scale += f" of {panel.clinical.event_text}"
    caption = (
        f"The {scale}, with its {words.level_text(panel)} interval, joined between the deltas"
        " that were fitted. A diamond marks a tipping point."
    )
    alt = f"Line chart of the coefficient of {term} against delta."
    data = pd.concat([trace.rows for trace in traces])
    return Figure(delta_curves(traces, term), f"The coefficient of {term}, against delta", caption, alt, data)
