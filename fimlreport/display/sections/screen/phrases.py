"""Names and cells that several of a screen's sections share."""

import math
from collections.abc import Callable
from typing import Any

from fimlreport.analysis.rows import focus_terms
from fimlreport.analysis.screening.session import Screening
from fimlreport.data.features import MAIN
from fimlreport.display import words
from fimlreport.display.blocks import Table, table
from fimlreport.notes import listed

Cells = dict[str, Callable[[Any], str]]
LEADING_NOTES = ("low_values_missing", "one_sided")  # no warnings, and still in the summary


def small(p: float) -> str:
    """A screen ranks by p- and q-values far under 0.001, so they keep their size."""
    if math.isnan(p) or p >= 0.00095:
        return words.p_value(max(p, 0.001))
    return "<1e−300" if p < 1e-300 else f"{p:.0e}".replace("e-0", "e-").replace("-", "−")


def feature_name(row: Any) -> str:
    """A protein group is a long list with no space at which to wrap."""
    return str(row.feature).replace(";", "; ")


def place(screening: Screening, layer: str, time: str) -> str:
    return words.place_text(screening.panel, "features" if layer == MAIN else layer, time)


def family_name(screening: Screening, row: Any) -> str:
    """'protein', 'protein at week 6', or with several comparisons 'protein, high vs low'."""
    several = len(focus_terms(screening.panel)) > 1
    return place(screening, row.layer, row.time) + f", {words.term_text(screening.panel, row.term)}" * several


def subject(screening: Screening) -> str:
    panel, terms = screening.panel, focus_terms(screening.panel)
    if panel.focus is None:
        return "change from the first visit" if len(panel.visits) > 1 else "mean"
    return f"effect of {panel.focus.name}" + f" ({words.term_text(panel, terms[0])})" * (len(terms) == 1)


def _delta(row: Any) -> str:
    if not row.hit:
        return ""
    if math.isnan(row.delta):
        return words.NOTHING
    return (
        f"{'+' * (row.delta > 0)}{words.number(row.delta, abs(row.delta))} (in"
        f" {row.shifted.partition('[')[2][:-1] or row.shifted})"
    )


def _agreement(row: Any) -> str:
    others = (words.method_name(method, mid_sentence=True) for method in row.not_found_by.split())
    return "" if not row.hit else "all" if row.methods_agree else f"not {listed(others, joiner='or')}"


def strongest(screening: Screening, count: int, caption: str) -> Table:
    """The effects with the smallest p-values, apart from those of features that a group lacks."""
    effects = screening.effects
    top = effects[~effects["one_group_only"] & effects["p_value"].notna()].nsmallest(count, "p_value")
    cells: Cells = {"Feature": feature_name}
    if len(screening.tally) > 1:
        cells["In"] = lambda row: family_name(screening, row)
    texts = len(cells)
    cells[f"Effect ({words.level_text(screening.panel)} interval)"] = words.estimate_text
    cells |= {"q": lambda row: small(row.q_value), "q by complete cases": lambda row: small(row.complete_case_q_value)}
    return table(caption, top, cells | {"Methods that find it": _agreement, "Delta to overturn": _delta}, texts)


def tally_table(screening: Screening) -> Table:
    cells: Cells = {
        "": lambda row: family_name(screening, row),
        "Lead method": lambda row: words.method_name(row.method),
    }
    for title, name in (("Tested", "tested"), ("Hits", "hits"), ("Up", "up")):
        cells[title] = counter(name)
    cells |= {"Complete-case hits": counter("complete_case"), "Gained": counter("gained"), "Lost": counter("lost")}
    caption = f"Features with q < {screening.level:g} for the {subject(screening)}, and against complete cases."
    return table(caption, screening.tally, cells, 2)


def counter(name: str) -> Callable[[Any], str]:
    return lambda row: words.count(getattr(row, name))
