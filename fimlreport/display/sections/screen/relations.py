"""How a screen's layers relate within each feature: correlations, and the parts of the effect under `paths`."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fimlreport.data.paths import path_terms
from fimlreport.data.terms import ReportedTerm
from fimlreport.disclosure.screen import shown_relations
from fimlreport.display import words
from fimlreport.display.blocks import MOST_ROWS, Block, Cells, Folded, Paragraph, left_out, table
from fimlreport.display.sections.screen.labels import feature_name, layer_name, place, small
from fimlreport.screening.analysis import Screening

FAMILY = ["layer", "time", "term"]


def relations(screening: Screening) -> Iterator[Block]:
    """Yield a line for each family of relations, and the clearest features."""
    panel = screening.panel
    if not (screening.features.present.sum(axis=1) > 1).any():
        return
    yield from left_out("The correlation between a feature's layers", screening.fits.no_relations)
    rows = shown_relations(screening).dropna(subset="estimate")
    if not len(rows):
        return
    correlations = [ReportedTerm("correlation", name=layer) for layer in panel.outcomes]
    terms = {term.label: term for term in (*correlations, *path_terms(panel))}

    def name(layer: str, time: str, label: str) -> str:
        term = terms[label]
        what = {"correlation": "correlation with", "slope": "slope on"}.get(term.kind)
        return f"{place(screening, layer, time)}: {f'{what} {layer_name(screening, term.name)}' if what else label}"

    fdr = screening.fits.fdr
    given = ", given the predictors" if panel.predictors else ""
    text = (
        f"Each feature's joint model says how its layers go together{given}, by FIML. These are not moderated, and take"
        " a missing value as missing at random given the feature's others."
    )
    if screening.fits.curves:
        text += " Here low values go undetected, which tends to weaken a correlation or a slope."
    yield Paragraph(text)
    cells: Cells = {
        "Relation": lambda row: name(row.layer, row.time, row.term),
        "Features": lambda row: words.count(row.features),
        "Median": lambda row: words.fixed(row.middle),
        f"Positive, q < {fdr:g}": lambda row: words.count(row.positive),
        f"Negative, q < {fdr:g}": lambda row: words.count(row.negative),
    }
    yield table("Each relation over all features that have an estimate of it.", _by_family(rows, fdr), cells)
    if panel.spec.paths:
        yield Paragraph(
            "The mediator must act on the outcome and not the reverse, nothing that the model lacks may affect both,"
            " and it must be measured without error. A batch or a cell type that moves both layers makes an indirect"
            " effect where there is no cause.",
            "What a causal reading assumes.",
        )
    cells = {
        "Feature": feature_name,
        "Relation": cells["Relation"],
        words.interval_heading(panel): words.estimate_text,
        "q": lambda row: small(row.q_value),
        "Have all": lambda row: words.count(row.n_observed),
    }
    kinds = rows["term"].map({label: term.kind for label, term in terms.items()})
    for kind, title in (("indirect", "The clearest indirect effects"), ("correlation", "The clearest correlations")):
        if len(top := rows[kinds == kind].nsmallest(MOST_ROWS // 4, "p_value")):
            block = table(f"{title}. relations.csv has every feature.", top, cells, 2)
            yield Folded(title, [replace(block, searchable=True)])


def _by_family(rows: pd.DataFrame, fdr: float) -> pd.DataFrame:
    clear = rows["q_value"] < fdr
    rows = rows.assign(positive=clear & (rows["estimate"] > 0), negative=clear & (rows["estimate"] < 0))
    return rows.groupby(FAMILY, sort=False, as_index=False).agg(
        features=("estimate", "size"),
        middle=("estimate", "median"),
        positive=("positive", "sum"),
        negative=("negative", "sum"),
    )
