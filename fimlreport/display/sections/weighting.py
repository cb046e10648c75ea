"""Inverse-probability weighting: its model, its estimates, and whether the weights can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Notes, Paragraph, TableBlock, table
from fimlreport.methods.weighting.checks import UNLIKELY, WeightChecks, weight_checks
from fimlreport.notes import listed
from fimlreport.record.procedures import WeightingProcedure, weighting_of

MOST_DRAWN = 12
BALANCED = 0.1  # SDs
EVEN = 0.95  # the effective share of the sample from which weights are called even


def model_text(panel: Panel, weights: WeightingProcedure) -> str:
    """Describe the weights' models: 'logistic regressions of dropout at each visit on arm and previous marker'."""
    what = f"{listed(weights.losses)} at each visit" if panel.visits else "having each outcome"
    return f"logistic regressions of {what} on {listed(weights.predictors, 12) or 'a constant'}"


def weighting(analysis: Analysis) -> Iterator[Block]:
    """Yield the weights' model, their spread and the balance that they bring, if weighting ran."""
    if (weights := weighting_of(analysis)) is None:
        return
    ipw = analysis.ipw
    checks = weight_checks(ipw)
    text = (
        "Each observed value counts for itself and for similar participants who lack theirs: its weight is one over"
        f" its chance of being observed, from {model_text(ipw.panel, weights)}. "
    )
    if ipw.options.doubly_robust:
        text += "A regression for the outcome is added, so that the estimate holds if either of the two is right."
    else:
        text += "This needs those chances to be right, but no model of the outcomes' distribution."
    if ipw.options.truncate:
        text += f" Weights are capped at their {ipw.options.truncate:g} quantile, which adds some bias."
    yield Paragraph(text)
    if checks.slots["positivity"].any():
        yield Paragraph(_evenness(checks))
    yield Notes(analysis.result(ipw.method).notes)
    yield Folded(
        "The effective sample, and the weights", [_slots_table(checks, bool(ipw.options.truncate)), _spread(checks)]
    )
    if len(checks.balance):
        yield Folded(
            "Balance, and the models of being observed",
            [_balance(ipw.panel, checks.balance), _models_table(ipw.panel, checks.balance)],
        )


def _evenness(checks: WeightChecks) -> str:
    """Say what the folded tables and figures come to."""
    slots = checks.slots[checks.slots["positivity"]]
    worst = slots.iloc[int((slots["effective"] / slots["observed"]).argmin())]
    text = (
        f"Uneven weights cost precision: {'at worst, ' if len(slots) > 1 else ''}the {worst['observed']:,} values of"
        f" {worst['slot']} count as {words.count(worst['effective'])}."
    )
    if worst["effective"] > EVEN * worst["observed"]:
        text = "The weights are nearly even, so they cost little precision."
    if len(checks.balance):
        before, after = checks.balance[["before", "after"]].abs().max()
        text += (
            f" The largest gap between those observed and everyone is {words.fixed(before)} SDs unweighted, and"
            f" {words.fixed(after)} weighted{', so the weights do not close it' if after > BALANCED else ''}."
        )
    return text


def _slots_table(checks: WeightChecks, truncated: bool) -> TableBlock:
    cells = {
        "Outcome": lambda row: row.slot,
        "Observed": lambda row: f"{row.observed:,} of {row.planned:,}",
        "Effective sample": lambda row: words.count(row.effective),
        f"Chance under {UNLIKELY:.0%}": lambda row: words.percent(row.share_unlikely),
        "Positivity": lambda row: "no sign of failure" if row.positivity else "fails",
    }
    if truncated:
        cells["Capped"] = lambda row: words.count(row.truncated)
    caption = (
        "The effective sample is how many equally weighted values would be as precise. Positivity is that every kind"
        " of participant had some chance of being observed; where it fails, weighting gives no estimate."
    )
    return table(caption, checks.slots, cells)


def _spread(checks: WeightChecks) -> Figure:
    from fimlreport.display.figures.weights import spread_chart

    slots = checks.slots
    spread = checks.spread
    drawn = slots.loc[(slots["effective"] / slots["observed"]).nsmallest(MOST_DRAWN).index.sort_values(), "slot"]
    counts = spread.pivot_table("values", "slot", ["low", "high"]).loc[drawn].astype(int)
    counts.columns = pd.Index(
        [f"over {low:g}" if np.isinf(high) else f"{low:g}–{high:g}" for low, high in counts.columns]
    )
    caption = "The number of values in each band. Weights are scaled so that 1 is typical; a few large ones would mean"
    caption += " that the estimate rests on a few participants."
    if len(slots) > MOST_DRAWN:
        caption += f" The {MOST_DRAWN} most uneven are drawn."
    return Figure(spread_chart(counts), "The weights", caption, "Counts of stabilised weights in bands.", spread)


def _balance(panel: Panel, balance: pd.DataFrame) -> Figure:
    from fimlreport.display.figures.weights import balance_chart

    worst = balance.set_index("term")[["before", "after"]].abs().groupby("term").max().nlargest(MOST_DRAWN, "before")
    caption = (
        "How far the observed differ from everyone who could have been observed, at the worst outcome or visit."
        " Weights that work bring each gap under about 0.1 (dotted). They cannot balance what is not recorded."
    )
    alt = f"The largest gap is {worst['before'].max():.2f} SDs unweighted, and {worst['after'].max():.2f} weighted."
    return Figure(
        balance_chart(worst.rename(index=lambda name: words.column_text(panel, name))), "Balance", caption, alt, balance
    )


def _models_table(panel: Panel, balance: pd.DataFrame) -> TableBlock:
    cells = {
        "Model": lambda row: row.model,
        "Term": lambda row: words.column_text(panel, row.term),
        "Lost": lambda row: f"{row.lost:,} of {row.at_risk:,}",
        "Odds ratio": lambda row: words.number(row.odds_ratio),
        "Gap before": lambda row: words.fixed(row.before),
        "Gap after": lambda row: words.fixed(row.after),
    }
    return table("Odds ratios of being observed, for one SD of each term; gaps are in SDs.", balance, cells, 2)
