"""On this study's own patterns: how each method does on simulated studies like this one."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Folded, Paragraph, TableBlock, left_out, table
from fimlreport.display.effects import effect_text, key_cells
from fimlreport.display.wording import wording_of
from fimlreport.methods.registry import LEAD_ORDER
from fimlreport.models.costs import TOO_LONG
from fimlreport.notes import listed
from fimlreport.results.estimates import KEYS
from fimlreport.results.simulation import AT_RANDOM, DEPARTURE, LeftOut, OwnPerformance
from fimlreport.results.thresholds import BEYOND_CHANCE, falls_short

BIASED = 0.5  # standard deviations of the estimate, from which a bias is why an interval fails
DOUBTFUL = 2  # Monte Carlo standard errors, from which a shortfall rules out a plain yes
ENOUGH = 100  # replicates; with fewer, a coverage of 90% passes for 95%


def own_patterns(analysis: Analysis) -> Iterator[Block]:
    """Yield each method's simulated bias, coverage and power, missing at random and under a departure."""
    panel = analysis.panel
    return _performance(analysis, _source(panel), "that has lost most information", partial(_limits, panel))


def own_patterns_of_trend(analysis: Analysis) -> Iterator[Block]:
    """Yield the same for a study with `trend`."""
    source = "the default mixed model, at this study's own times and at the visits that were missed"
    limits = (
        "The simulation takes the mean's shape over time as right, and everyone's departures from it as normal and"
        " straight. It cannot show a fault in that. Under the departure, a slope changes at the last visit."
    )
    return _performance(analysis, source, "that is clearest", lambda found: limits)


def _performance(
    analysis: Analysis, source: str, chosen: str, limits: Callable[[OwnPerformance], str]
) -> Iterator[Block]:
    """Yield the section, given the words for the studies' source, the choice of effect, and what it cannot show."""
    panel = analysis.panel
    found = analysis.simulations.own_patterns
    if isinstance(found, LeftOut):
        yield from left_out("The simulation", found.reason)
        return
    rows = found.table[(found.table[KEYS] == list(found.leading)).all(axis=1)]
    plain, departed = (rows[rows["assumption"] == name] for name in (AT_RANDOM, DEPARTURE))
    preferred = (analysis.primary, *LEAD_ORDER, *plain["method"])
    best = next(name for name in preferred if name in set(plain["method"]))
    level = words.level_text(panel)
    several = len(found.table) > len(rows)
    by_method = plain.set_index("method", drop=False)
    fails = falls_short(by_method, panel.spec.confidence).get(analysis.primary, False)
    which = "whose interval held least often" if fails else chosen
    yield Paragraph(
        f"These are {found.replicates:,} studies drawn with this study's predictors, from {source}."
        f" Each loses values in this study's patterns, and for the reasons that its"
        f" predictors and seen values show. The true {effect_text(panel, found.leading)} is then"
        f" {words.number(plain['truth'].iloc[0], plain['sd'].min())}."
        + (f" It is the effect {which}." if several else "")
    )
    yield Paragraph(_coverage_answer(panel, by_method, analysis.primary), "Do the intervals hold?")
    power = ", and power how often it excluded zero" if panel.focus else ""
    caption = f"Coverage is how often the {level} interval held the truth{power}. ± is one Monte Carlo standard error."
    if plain["replicates"].nunique() > 1:
        caption += " Slower methods ran on the first studies only."
    yield _table(panel, plain, f"If values are missing at random. {caption}")
    own = departed[departed["method"] == best].iloc[0]
    values = f"missing values {own['shifted']}" if own["shifted"] else "missing values"
    side = "higher" if own["shift"] > 0 else "lower"
    yield Paragraph(
        f"Suppose that the {values} are {abs(own['shift']):g} residual SD {side} than the"
        f" seen ones suggest. The truth is then {words.number(own['truth'], own['sd'])}, and the interval from"
        f" {wording_of(panel).simulated_method(best, True)} holds it in {words.percent(own['coverage'])} of the"
        " studies. The seen values are the same, so no method can tell the two cases apart.",
        "And if values are not missing at random?",
    )
    lucky = departed["bias"].abs().to_numpy() < plain["bias"].abs().to_numpy() - BEYOND_CHANCE * plain["bias_mcse"]
    remark = " Where a bias is smaller than above, two errors happen to cancel." if lucky.any() else ""
    caption = f"Under that departure from missing at random.{remark}"
    yield Folded("Each method under that departure", [_table(panel, departed, caption)])
    if several:
        parts = [
            _table(panel, found.table[found.table["assumption"] == name], text, key_cells(panel, found.table))
            for name, text in (
                (AT_RANDOM, "If values are missing at random."),
                (DEPARTURE, "Under a departure of that size, in the group and direction that weaken each effect most."),
            )
        ]
        yield Folded("Every effect", parts)
    yield Paragraph(limits(found))
    if found.untried:
        yield Folded("Methods that were not simulated", list(_untried(found)))


def _source(panel: Panel) -> str:
    """Say what the studies are drawn from, and what that has which the fitted model may lack."""
    if panel.spec.block and not panel.auxiliary:
        return "the fitted model, with new blocks and with residuals that are resampled from the study's own"
    parts = ["the covariance is unstructured"]
    if panel.focus and panel.focus.scope == "participant":
        parts = [f"slopes and covariances differ by {panel.focus.name} as far as the data show beyond chance"]
    scales = set(map(panel.scale_of, panel.outcomes))
    if scales != {"binary"}:
        parts.append("residuals are resampled from the study's own")
    if "binary" in scales:
        parts.append("binary values stay binary")
    return f"a richer model than the one that was fitted: {', and '.join(parts)}"


def _coverage_answer(panel: Panel, rows: pd.DataFrame, lead: str) -> str:
    """Say whether the lead method's intervals hold, and name any other method whose coverage falls short."""
    short = falls_short(rows, panel.spec.confidence)
    text = _lead_coverage(panel, rows, lead, bool(short.get(lead, False)))
    if others := [each for each in rows.index[short] if each != lead]:
        shares = (
            f"{wording_of(panel).simulated_method(each, True)} ({words.percent(rows['coverage'][each])})"
            for each in others
        )
        text += f" Coverage falls short with {listed(shares)}."
    return text


def _lead_coverage(panel: Panel, rows: pd.DataFrame, lead: str, falls: bool) -> str:
    name = wording_of(panel).simulated_method(lead, True)
    if lead not in rows.index:
        return f"There is no telling: the report leads with {name}, which was not simulated."
    row = rows.loc[[lead]].to_dict("records")[0]
    if pd.isna(row["coverage"]):
        return f"There is no telling: {name} gave no estimate in these studies."
    share = f"{words.percent(row['coverage'])} of {row['estimable']:,} studies"
    held = f"with {name}, the {words.level_text(panel)} interval held the truth in {share}"
    if falls:
        fault = "off centre" if abs(row["bias"]) > BIASED * row["sd"] else "too narrow"
        remedy = " Without the key 'covariance', the groups may have their own." if _pools_by_choice(panel) else ""
        return f"No: {held}, so take this study's interval as {fault}.{remedy}"
    if row["coverage"] < panel.spec.confidence - DOUBTFUL * _chance_error(panel, row["estimable"]):
        return f"Perhaps not: {held}. That is short, though chance could explain it; more 'replicates' would tell."
    if panel.lacking:
        return (
            f"Among those who have every predictor, {held}. That is no sign of failure, but the simulation does not"
            " try how the others are kept."
        )
    if row["estimable"] < ENOUGH:
        return f"{words.capitalised(held)}. That is no sign of failure, but so few can show only a large shortfall."
    return f"Yes, in studies like these and within the simulation's error: {held}."


def _chance_error(panel: Panel, replicates: int) -> float:
    """Return the Monte Carlo standard error of a coverage that is as it should be."""
    return math.sqrt(panel.spec.confidence * (1 - panel.spec.confidence) / replicates)


def _pools_by_choice(panel: Panel) -> bool:
    return bool(panel.focus and panel.spec.covariance and not panel.spec.covariance_by)


def _table(panel: Panel, rows: pd.DataFrame, caption: str, keys: Cells | None = None) -> TableBlock:
    def share(value: float, error: float) -> str:
        return (
            words.NOTHING if pd.isna(value) else f"{value:.0%} ±\N{NO-BREAK SPACE}{100 * error:.{int(error < 0.01)}f}"
        )

    cells: Cells = (keys or {}) | {"Method": lambda row: wording_of(panel).simulated_method(row.method)}
    count = len(cells)
    cells |= {
        "Bias": lambda row: (
            words.NOT_ESTIMABLE
            if pd.isna(row.bias_mcse)
            else f"{words.number(row.bias, row.sd / 3)} ±\N{NO-BREAK SPACE}{words.number(row.bias_mcse, row.sd / 3)}"
        ),
        "Coverage": lambda row: share(row.coverage, row.coverage_mcse),
        "Power": lambda row: share(row.power, row.power_mcse),
        "Interval's width": lambda row: words.number(row.width, row.sd),
    }
    if not panel.focus:  # whether a mean is zero is no question
        del cells["Power"]
    if rows["replicates"].nunique() > 1:
        cells["Studies"] = lambda row: words.count(row.replicates)
    if (rows["estimable"] < rows["replicates"]).any():
        cells["Gave an estimate"] = lambda row: words.percent(row.estimable / row.replicates)
    return table(caption, rows.sort_values(KEYS, kind="stable"), cells, count)


def _limits(panel: Panel, found: OwnPerformance) -> str:
    text = (
        "Within a group, the simulation takes each value to follow the predictors and the other values in straight"
        " lines. It cannot show a fault in that, nor one too small for these data to reveal."
    )
    tried = set(found.table["method"])
    if panel.lacking:
        text += " It leaves out those who lack a predictor."
    if panel.spec.cluster or (panel.spec.block and panel.auxiliary):
        text += (
            f" Two people in one cluster have a correlation of {words.fixed(found.within)}, as in this study's"
            " residuals. They lose values independently."
        )
    if panel.beyond_limits:
        text += " Simulated values are censored at this study's limits."
    if "mi" in tried and found.imputations:
        text += f" Each study is imputed only {found.imputations} times, which can cost imputation some power here."
    if panel.clinical:
        text += " The association is not simulated, so none of this speaks for its intervals."
    return text


def _untried(found: OwnPerformance) -> Iterator[Paragraph]:
    for reason in dict.fromkeys(found.untried.values()):
        names = [name for name, why in found.untried.items() if why == reason]
        text = f"Not simulated: {listed(words.method_name(name, True) for name in names)}, because {reason}"
        keys = f"{{replicates: 100, methods: [{', '.join(names)}]}}"
        yield Paragraph(text + (f"; 'simulation: {keys}' runs it." if reason == TOO_LONG else "."))
