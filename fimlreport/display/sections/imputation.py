"""Multiple imputation: its model, its variances, and what the imputed values look like."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Folded, Notes, Paragraph, TableBlock, keyed_table, table
from fimlreport.display.effects import key_cells, subject
from fimlreport.display.sections.imputation_text import imputation_sentences, model_text
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.imputation.diagnostics import chain_drift, distributions, paths
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.notes import counted
from fimlreport.record.procedures import imputation_of


def imputation(analysis: Analysis) -> Iterator[Block]:
    """Yield the imputation model, its pooled variances and its diagnostics; nothing if no value was imputed."""
    if (procedure := imputation_of(analysis)) is None:
        return
    panel = analysis.panel
    mi = analysis.mi
    opening = (
        f"Each missing value was filled in {procedure.m:,} times, by random draws from {model_text(panel, procedure)}."
    )
    closing = (
        f"Each completed data set of {counted(len(panel.y), 'participant')} was analysed, and the results were pooled."
        " Like FIML, this assumes that values are missing at random."
    )
    yield Paragraph(" ".join([opening, *imputation_sentences(panel, procedure), closing]))
    yield Notes(analysis.result("mi").notes)
    if mi.like_fiml and len(rows := mi.against_fiml) and not rows["beyond"].any():
        gap = (rows["gap"].abs() / rows["se"]).max()
        name = "FIML with auxiliaries" if mi.fiml.auxiliary else "FIML"
        yield Paragraph(
            f"Imputation and {name} use the same model here, and agree within Monte Carlo error, the noise of random"
            f" draws: the largest gap is {words.fixed(gap)} standard errors. That checks the arithmetic, not the"
            " assumption that they share."
        )
    pooled = mi.analysed.effects.pooled
    rows = focus_rows(
        panel,
        mi.analysed.effects.table(panel, "mi").assign(
            within=pooled.within, between=pooled.between, total=pooled.total, share_missing=pooled.share_missing
        ),
    )
    yield from _imputed_values(mi)
    yield Folded("Pooled estimates and their variances", [_variances(key_cells(panel, rows), rows, subject(panel))])


def _variances(keys: Cells, rows: pd.DataFrame, what: str) -> TableBlock:
    cells: Cells = {
        "Estimate": lambda row: words.number(row.estimate, row.se),
        "Within": lambda row: words.number(row.within),
        "Between": lambda row: words.number(row.between),
        "Total": lambda row: words.number(row.total),
        "df": lambda row: words.count(row.df),
        "Lambda": lambda row: words.percent(row.share_missing),
        "Missing information": lambda row: words.percent(row.fraction_missing_information),
        "Monte Carlo error": lambda row: words.number(row.monte_carlo_se, row.se / 10),
    }
    caption = (
        f"{what}, with its variance within and between imputations. Lambda is the share of the total that is due to"
        " missing values; missing information also allows for the finite df. Monte Carlo error is about how far"
        " another seed would move the estimate."
    )
    return keyed_table(caption, rows, keys, cells)


def _imputed_values(mi: MultipleImputation) -> Iterator[Block]:
    from fimlreport.display.figures.imputed import imputed_chart

    steps = mi.imputations.sampler.steps
    if len(quantiles := distributions(mi.imputations)):
        caption = (
            "The mark is the median, the bar the middle half, and the line the middle 80%. The two kinds need not"
            " match: they differ when those who lack a value differ in what was measured."
        )
        if steps > 1:
            caption += (
                " On the right is the mean imputed value at each step; chains that have settled stay within the band,"
                " which is half the SD between chains."
            )
        alt = "Quantiles of the observed and the imputed values of the outcomes with most missing."
        yield Figure(
            imputed_chart(quantiles, paths(mi.imputations)), "Observed and imputed values", caption, alt, quantiles
        )
    if steps and len(drift := chain_drift(mi.imputations)):
        cells: Cells = {
            "Outcome": lambda row: row.slot,
            "Drift": lambda row: words.fixed(row.drift),
            "Monte Carlo error": lambda row: words.fixed(row.monte_carlo_se),
        }
        caption = (
            f"Each imputation ends a chain of its own, of {counted(steps, 'step')}. Drift is how far the mean imputed"
            " value moved in the second half, in SDs between chains: near zero if they have settled."
        )
        yield Folded("Chain diagnostics", [table(caption, drift, cells)])
