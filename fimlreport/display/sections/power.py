"""The power or the size of a future study."""

from collections.abc import Iterator, Mapping

import numpy as np

from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph, table
from fimlreport.display.wording import TREND_METHODS, TrendWording
from fimlreport.notes import counted
from fimlreport.planning.power import POWER, PowerAnalysis, Sizing
from fimlreport.planning.trend import TrendPower

UNCERTAIN_EFFECT = "So is the effect, which is uncertain: it is safer to give the smallest one that would matter."
NAMES = {"fiml": "FIML", "complete_case": "Complete cases", "nothing_missing": "If nothing were missing"}


def plan(planned: PowerAnalysis) -> Iterator[Block]:
    """Yield a future study's power and size under each analysis."""
    size = planned.participants
    effect = words.number(planned.effect)
    sd = words.number(float(np.sqrt(planned.covariance[-1, -1])))
    who = f"{counted(size, 'participant')} in two equal arms"
    who += f", {planned.having(size)[-1]:,.0f} of them with the expensive layer," if planned.subset else ""
    yield Paragraph(
        f"{who} give {planned.power_at(size):.1%} power for an effect of {effect} (SD {sd}), by FIML with a two-sided"
        f" test at {planned.options.alpha:g}."
    )
    yield Paragraph(_assumptions(planned))
    yield _by_method(planned, NAMES)
    if len(subsets := planned.subsets):
        cells = {
            "Subset": lambda row: (
                words.percent(row.subset) + (" (cheapest)" if row.cost == subsets["cost"].min() else "")
            ),
            "Participants": lambda row: words.count(row.participants),
            "Expensive assays": lambda row: words.count(row.assays),
        }
        caption = f"Other ways to reach {_wanted(planned)} power."
        if planned.options.cost_ratio:
            cells["Cost"] = lambda row: words.count(row.cost)
            caption += " A participant without the expensive assay costs 1."
        yield table(caption, subsets, cells)
    if (check := planned.simulated) is not None:
        text = (
            f"In {int(check['replicates']):,} simulated studies of this plan, FIML's power was {check['power']:.1%}"
            f" (Monte Carlo error {check['power_mcse']:.1%})."
        )
        if abs(check["power"] - planned.power_at(size)) > max(3 * check["power_mcse"], 0.01):
            text += " Trust this figure: the formula is rough where so few have the outcome."
        yield Paragraph(text)


def trend_plan(planned: TrendPower) -> Iterator[Block]:
    """Yield the power and size of a future study that is followed up as its pilot was."""
    panel = planned.panel
    series = panel.series
    assert series is not None
    size = planned.participants
    what = words.place_text(panel, words.outcome_text(panel, planned.outcome), series.headline.label)
    yield Paragraph(
        f"{counted(size, 'participant')} in two equal arms give {planned.power_at(size):.1%} power for a difference of"
        f" {words.number(planned.effect)}{TrendWording(panel).unit} in {what}, by the mixed model with a two-sided"
        f" test at {planned.options.alpha:g}."
    )
    text = "The variances, the times of the visits and the dropout are the pilot study's."
    yield Paragraph(f"{text} {UNCERTAIN_EFFECT}" if planned.options.effect is None else text)
    yield _by_method(planned, TREND_METHODS)


def _wanted(planned: Sizing) -> str:
    return f"{100 * (planned.options.power or POWER):g}%"


def _by_method(planned: Sizing, names: Mapping[str, str]) -> Block:
    cells = {
        "Analysis": lambda row: names[row.method],
        f"Power with {planned.participants:,}": lambda row: f"{row.power:.1%}",
        f"Participants for {_wanted(planned)}": lambda row: words.count(row.needed),
    }
    return table("The same study under each analysis.", planned.methods, cells)


def _assumptions(planned: PowerAnalysis) -> str:
    visits = len(planned.covariance)
    if planned.subset:
        text = "Everyone has the other layers, and the subset is chosen at random within each arm."
    elif planned.dropout and visits > 1:
        text = f"{words.percent(planned.dropout)} leave by the last of {visits} visits, at a steady rate and by chance."
    else:
        text = f"{words.percent(planned.dropout)} lack the outcome, by chance." if planned.dropout else "Nobody leaves."
    if planned.pilot:
        text += f" The covariance is the pilot study's, for {planned.pilot}, and holds its covariates fixed."
        if planned.options.effect is None:
            text += f" {UNCERTAIN_EFFECT}"
    return text
