"""Names and cells that several of a screen's sections share."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from fimlreport.data.screen.links import MAIN
from fimlreport.display import words
from fimlreport.display.blocks import Cells
from fimlreport.models.rows import focus_terms
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import CURVE, Screening

LEADING_NOTES = ("low_values_missing",)  # no warning, and still in the summary


def small(p: float) -> str:
    """A screen ranks by p- and q-values far under 0.001, so they keep their size."""
    if math.isnan(p) or p >= 0.00095:
        return words.p_value(max(p, 0.001))
    return "<1e−300" if p < 1e-300 else f"{p:.0e}".replace("e-0", "e-").replace("-", "−")


def counter(name: str) -> Callable[[Any], str]:
    return lambda row: words.count(getattr(row, name))


def feature_name(row: Any) -> str:
    """A protein group is a long list with no space at which to wrap."""
    return str(row.feature).replace(";", "; ")


def layer_name(screening: Screening, layer: str) -> str:
    if layer != MAIN:
        return layer
    return "other features" if len(screening.features.layers) > 1 else "all features"


def place(screening: Screening, layer: str, time: str) -> str:
    """'protein', 'protein at week 6', or with one layer 'week 6'."""
    if time and len(screening.features.layers) == 1:
        return words.place_text(screening.panel, "", time).removeprefix(" at ")
    return words.place_text(screening.panel, layer_name(screening, layer), time)


def place_cells(screening: Screening) -> Cells:
    """A column that says where each row is, unless there is only one place."""
    return {"In": lambda row: place(screening, row.layer, row.time)} if len(screening.panel.slots) > 1 else {}


def layer_cells(screening: Screening) -> Cells:
    return {"Layer": lambda row: layer_name(screening, row.layer)} if len(screening.features.layers) > 1 else {}


def family_name(screening: Screening, row: Any) -> str:
    """What tells a comparison from the others: its place, its term, or both."""
    where = place(screening, row.layer, row.time)
    term = words.term_text(screening.panel, row.term)
    if len(focus_terms(screening.panel)) == 1:
        return where
    return f"{where}, {term}" if len(screening.panel.slots) > 1 else term


def dimensions(screening: Screening) -> list[str]:
    """What one feature's effects differ in."""
    panel = screening.panel
    layers = screening.features.present.sum(axis=1).max()
    sizes = {"layer": layers, "visit": len(panel.visits), "comparison": len(focus_terms(panel))}
    return [name for name, size in sizes.items() if size > 1]


def subject(screening: Screening) -> str:
    panel = screening.panel
    terms = focus_terms(screening.panel)
    if panel.focus is None:
        return "change from the first visit" if len(panel.visits) > 1 else "mean"
    if panel.focus.levels and len(terms) > 1 and not panel.spec.contrasts:
        return f"effect of {panel.focus.name} (each level against {panel.focus.levels[0]})"
    return f"effect of {panel.focus.name}" + f" ({words.term_text(panel, terms[0])})" * (len(terms) == 1)


def lead_names(screening: Screening) -> str:
    """'FIML and the detection curve'."""
    leads = screening.tally["method"].unique()
    return listed("the " * (method == CURVE) + words.method_name(method, mid_sentence=True) for method in leads)


def distinct_methods(screening: Screening) -> list[str]:
    """With nothing to borrow, complete cases, available cases and FIML are one analysis, which is shown once."""
    if screening.borrows:
        return list(screening.compared)
    leads = set(screening.tally["method"])
    return ["complete_case", CURVE] if CURVE in leads else [each for each in screening.compared if each in leads]


def scales(screening: Screening) -> str:
    """'log2', 'log1p for rna', or 'log2 for 42 features and log1p for 1 feature'. Empty with no transform."""
    features = screening.features
    by_kind = dict[str, list[str]]()
    for layer, columns in features.columns.items():
        kinds = Counter(features.keys.transform.get(name, "") for name in columns if name)
        for kind, count in kinds.items():
            some = counted(count, "feature") + f" of {layer}" * (layer != MAIN)
            by_kind.setdefault(kind, []).append(layer_name(screening, str(layer)) if len(kinds) == 1 else some)
    if len(by_kind) == 1:
        return next(iter(by_kind))
    return listed(f"{kind} for {listed(names)}" for kind, names in by_kind.items() if kind)
