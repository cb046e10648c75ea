"""The power or the size of a future study."""

from collections.abc import Iterator

import numpy as np

from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph, table
from fimlreport.notes import counted
from fimlreport.planning.power import POWER, PowerAnalysis

NAMES = {"fiml": "FIML", "complete_case": "Complete cases", "nothing_missing": "If nothing were missing"}


def plan(planned: PowerAnalysis) -> Iterator[Block]:
    """Yield a future study's power and size under each analysis."""
    size = planned.participants
    wanted = f"{100 * (planned.options.power or POWER):g}%"
    effect = words.number(planned.effect)
    sd = words.number(float(np.sqrt(planned.covariance[-1, -1])))
    who = f"{counted(size, 'participant')} in two equal arms"
    who += f", {planned.having(size)[-1]:,.0f} of them with the expensive layer," if planned.subset else ""
    yield Paragraph(
        f"{who} give {planned.power_at(size):.1%} power for an effect of {effect} (SD {sd}), by FIML with a two-sided"
        f" test at {planned.options.alpha:g}."
    )
    yield Paragraph(_assumptions(planned))
    cells = {
        "Analysis": lambda row: NAMES[row.method],
        f"Power with {size:,}": lambda row: f"{row.power:.1%}",
        f"Participants for {wanted}": lambda row: words.count(row.needed),
    }
    yield table("The same study under each analysis.", planned.methods, cells)
    if len(subsets := planned.subsets):
        cells = {
            "Subset": lambda row: (
                words.percent(row.subset) + (" (cheapest)" if row.cost == subsets["cost"].min() else "")
            ),
            "Participants": lambda row: words.count(row.participants),
            "Expensive assays": lambda row: words.count(row.assays),
        }
        caption = f"Other ways to reach {wanted} power."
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
            text += " So is the effect, which is uncertain: it is safer to give the smallest one that would matter."
    return text
