"""Names, cells and tables that several of a screen's sections share."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from fimlreport.data.screen.labels import leading
from fimlreport.data.screen.links import MAIN
from fimlreport.display import words
from fimlreport.display.blocks import Cells, TableBlock, table
from fimlreport.models.rows import focus_terms
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.keys import BORROWED, CENSORED, CURVE

LEADING_NOTES = (
    "normalised",
    "selected_samples",
    "unused_layers",
    "low_values_missing",
    "not_assayed",
    "beyond_limits",
    "new_reference",
)  # no warning, and still in the summary
LONGEST_NAME = 32
FEW_ROWS = 6  # a longer table of hits leaves out the comparisons with no hit


def small(p: float) -> str:
    """Format a p- or q-value. A screen ranks by those far under 0.001, so they keep their size."""
    if math.isnan(p) or p >= 0.00095:
        return words.p_value(max(p, 0.001))
    return "<1e−300" if p < 1e-300 else f"{p:.0e}".replace("e-0", "e-").replace("-", "−")


def counter(name: str) -> Callable[[Any], str]:
    return lambda row: words.count(getattr(row, name))


def feature_name(row: Any) -> str:
    """Name a feature by its label and its id. A protein group is a long list, which needs spaces at which to wrap."""
    text = row.feature if f"{row.feature}_".startswith(f"{row.label}_") else f"{row.label} ({row.feature})"
    return str(text).replace(";", "; ")


def short_name(row: Any) -> str:
    """Name a feature in a narrow column, where a protein group is its first member and the number of the others."""
    if len(name := feature_name(row)) <= LONGEST_NAME:
        return name
    label, feature = (leading(text) + (f" +{n}" if (n := text.count(";")) else "") for text in (row.label, row.feature))
    return label if label == feature else f"{label} ({feature})"


def layer_name(screening: Screening, layer: str) -> str:
    if layer != MAIN:
        return layer
    return "other features" if len(screening.features.layers) > 1 else "all features"


def place(screening: Screening, layer: str, time: str) -> str:
    """Name a slot: 'protein', 'protein at week 6', or with one layer 'week 6'."""
    if screening.panel.series:
        return layer_name(screening, layer)
    if time and len(screening.features.layers) == 1:
        return words.visit_text(screening.panel, time)
    return words.place_text(screening.panel, layer_name(screening, layer), time)


def place_cells(screening: Screening) -> Cells:
    """Return a column that says where each row is, unless there is only one place."""
    return {"In": lambda row: place(screening, row.layer, row.time)} if len(screening.panel.slots) > 1 else {}


def layer_cells(screening: Screening) -> Cells:
    return {"Layer": lambda row: layer_name(screening, row.layer)} if len(screening.features.layers) > 1 else {}


def family_name(screening: Screening, row: Any) -> str:
    """Name a comparison by what tells it from the others: its place, its term, or both."""
    where = place(screening, row.layer, row.time)
    term = words.term_text(screening.panel, row.term)
    if len(focus_terms(screening.panel)) == 1:
        return where
    return f"{where}, {term}" if len(screening.panel.slots) > 1 else term


def dimensions(screening: Screening) -> list[str]:
    """List what one feature's effects differ in."""
    panel = screening.panel
    layers = screening.features.present.sum(axis=1).max()
    visits = len(panel.visits) if panel.focus else len(panel.visits) - 1  # changes from the first
    sizes = {"layer": layers, "visit": visits, "comparison": len(focus_terms(panel))}
    return [name for name, size in sizes.items() if size > 1]


def screened_count(screening: Screening) -> int:
    """Count the features, apart from those that had too few reads in every layer."""
    return int(screening.features.present.any(axis=1).sum())


def lead_names(comparisons: pd.DataFrame) -> str:
    """Name the lead methods of these rows of `hit_counts`, as 'FIML and the detection curve'."""
    names = {each: words.method_name(each, mid_sentence=True) for each in comparisons["method"]}
    return listed(f"the {name}" if method == CURVE else name for method, name in names.items())


def has_other_analysis(screening: Screening) -> bool:
    """Say whether some lead method uses more than available cases do."""
    return screening.fits.borrows or not {CURVE, CENSORED, BORROWED}.isdisjoint(screening.hit_counts["method"])


def has_deltas(screening: Screening) -> bool:
    """Say whether the deltas that overturn hits are worked out, which they are for effects at a single visit."""
    return bool(screening.hit_counts["time"].isin(screening.panel.times).all())


def distinct_methods(screening: Screening) -> list[str]:
    """List the methods to show. With nothing to borrow, complete cases, available cases and FIML count as one."""
    if screening.fits.borrows:
        return list(screening.fits.compared)
    leads = set(screening.hit_counts["method"])
    shown = [each for each in screening.fits.compared if each in leads]
    return (
        ["available_case", *shown] if leads & {CURVE, CENSORED, BORROWED} and "available_case" not in leads else shown
    )


def scales(screening: Screening) -> str:
    """Name the transforms, if any: 'log2', 'log1p for rna', or 'log2 for 42 features and log1p for 1 feature'."""
    features = screening.features
    by_kind = dict[str, list[str]]()
    for layer, columns in features.columns.items():
        kinds = Counter(features.transforms.get(name, "") for name in columns if name)
        for kind, count in kinds.items():
            some = counted(count, "feature") + ("" if layer == MAIN else f" of {layer}")
            by_kind.setdefault(kind, []).append(layer_name(screening, str(layer)) if len(kinds) == 1 else some)
    if len(by_kind) == 1:
        return next(iter(by_kind))
    return listed(f"{kind} for {listed(names)}" for kind, names in by_kind.items() if kind)


def with_hits(screening: Screening) -> tuple[pd.DataFrame, str]:
    """Return the counts of hits that are worth showing, and a sentence on the rest."""
    totals = screening.hit_counts
    shown = totals if len(totals) <= FEW_ROWS else totals[(totals[list(screening.fits.compared)] > 0).any(axis=1)]
    rest = len(totals) - len(shown)
    return shown, f" No method has a hit in the other {counted(rest, 'comparison')}." if rest else ""


def hit_count_table(screening: Screening) -> Iterator[TableBlock]:
    """Tabulate each comparison's hits, unless there is only one, whose counts the sentences give."""
    totals, rest = with_hits(screening)
    if len(screening.hit_counts) == 1 or not totals["tested"].any():
        return
    cells: Cells = {"": lambda row: family_name(screening, row)}
    if screening.hit_counts["method"].nunique() > 1:
        cells["Lead method"] = lambda row: words.method_name(row.method)
    texts = len(cells)
    cells |= {name.capitalize(): counter(name) for name in ("tested", "hits", "up")}
    caption = "Hits in each comparison"
    if (totals["gained"] + totals["lost"]).any():
        cells |= {"Gained": counter("gained"), "Lost": counter("lost")}
        caption += ", with those gained and lost against available cases"
    yield table(f"{caption}.{rest}", totals, cells, texts)


def led_by(hits: pd.DataFrame) -> str:
    """Name the first hits' features, to end a sentence: ', led by A, B and C', or ': A and B' if those are all."""
    leaders = listed(list(dict.fromkeys(map(leading, hits["label"])))[:3])
    return f", led by {leaders}" if hits["feature"].nunique() > 3 else f": {leaders}"


def gained_and_lost(gained: int, lost: int, how: str = "") -> str:
    """Count the hits that are gained and lost, as in '3 hits are gained and none lost'."""
    subject = f"{counted(gained, 'hit') if gained else 'no hit'} {'are' if gained > 1 else 'is'}"
    return f"{subject} gained{how} and {f'{lost:,}' if lost else 'none'} lost"
