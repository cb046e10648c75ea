"""Numbers and names as a reader should see them."""

import math
from collections.abc import Sequence
from typing import Any, Self

from fimlreport.data.panel import Panel, SetAside, slot_name, visit_name
from fimlreport.data.visits.units import unit_in_name
from fimlreport.methods.registry import LEGENDS
from fimlreport.notes import counted, listed

NOTHING = "–"
NOT_ESTIMABLE = "not estimable"
WITHHELD = "withheld"
EXACTLY = 1e-9  # standard errors, within which an interval's end is at zero
MOST_NAMED = 6  # outcomes, past which a sentence counts them
PLURAL_METHODS = ("complete_case", "available_case")  # whose names take a plural verb
NEAR = 0.5  # standard errors between two estimates
FAR_APART = 1


class Bracketed(str):
    """The text 'value (detail)', which keeps its two parts so that a table can set the detail under the value."""

    value: str
    detail: str
    is_interval: bool

    def __new__(cls, value: str, detail: str, is_interval: bool = False) -> Self:
        text = super().__new__(cls, f"{value} ({detail})")
        text.value = value
        text.detail = detail
        text.is_interval = is_interval
        return text


def number(value: float, like: float | None = None) -> str:
    """Format a number to three significant digits or, given a standard error `like`, to two of that one's digits."""
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else "∞" if value > 0 else "−∞"
    if like and math.isfinite(like):
        decimals = 1 - math.floor(math.log10(abs(like)))
    else:
        decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    if value and not -4 <= decimals <= 6:
        digits = min(max(decimals + math.floor(math.log10(abs(value))), 0), 10)
        mantissa, exponent = f"{value:.{digits}e}".split("e")
        return f"{mantissa}e{int(exponent)}".replace("-", "−")
    return f"{value:z,.{max(decimals, 0)}f}".replace("-", "−")


def signed(value: float, like: float | None = None) -> str:
    return f"+{number(value, like)}" if value > 0 else number(value, like)


def fixed(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−") if math.isfinite(value) else number(value)


def count(value: float) -> str:
    return fixed(value, 0)


def percent(share: float) -> str:
    if math.isnan(share):
        return NOTHING
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:z.0%}".replace("-", "−")


def with_share(part: int, whole: int) -> str:
    """Format a count with its share, as in '12 (8%)'."""
    return Bracketed(f"{part:,}", percent(part / max(whole, 1)))


def p_value(p: float) -> str:
    if math.isnan(p):
        return NOTHING
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else f"{p:.{3 if p < 0.1 else 2}f}"


def p_phrase(p: float) -> str:
    """Format a p-value for a sentence: 'p = 0.012' or 'p < 0.001'."""
    return "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else f"p = {p_value(p)}"


def span(low: float, high: float, like: float | None = None) -> str:
    return NOTHING if math.isnan(low) else f"{_end(low, like)} to {_end(high, like)}"


def rounds_to_zero(value: float, like: float | None) -> bool:
    """Return whether `number` would show as zero a value that is more than a rounding error from it."""
    return bool(like and abs(value) > EXACTLY * like and not number(value, like).strip("0."))


def _end(value: float, like: float | None) -> str:
    """Format an interval's end. One near zero keeps its first digit, and so shows which side of zero it is on."""
    return number(value, 10 * value if rounds_to_zero(value, like) else like)


def estimate_text(row: Any, like: float | None = None) -> str:
    """Format a row of estimates as in '2.80 (0.60 to 5.00)'. `like` takes the place of its standard error."""
    if math.isnan(row.estimate):
        return WITHHELD if getattr(row, "withheld", False) is True else NOT_ESTIMABLE
    like = like or row.se
    return Bracketed(number(row.estimate, like), span(row.ci_low, row.ci_high, like), not math.isnan(row.ci_low))


def ratio_number(value: float) -> str:
    """Format a ratio to two significant digits under 1, and three above."""
    rounded = float(f"{value:.{2 if value < 1 else 3}g}")
    return number(rounded, rounded if rounded < 1 else None)


def ratios(ratio: float, low: float, high: float) -> list[str]:
    """Return a ratio and its interval's ends, with more digits where the interval is narrow."""
    narrow = 0 < high - low < 0.2 * ratio
    return [number(value, (high - low) / 4) if narrow else ratio_number(value) for value in (ratio, low, high)]


def ratio_text(ratio: float, low: float, high: float) -> str:
    """Format a ratio with its interval, as in '0.053 (0.0043 to 1.67)'."""
    if math.isnan(ratio):
        return NOT_ESTIMABLE
    value, *ends = ratios(ratio, low, high)
    return Bracketed(value, " to ".join(ends), is_interval=True)


def change_answer(apart: float, flips: bool = False) -> str:
    """Say whether something changed an estimate, from the standard errors that it moved it by."""
    return "Yes." if apart >= FAR_APART else "Somewhat." if apart >= NEAR or flips else "Hardly."


def level_text(panel: Panel) -> str:
    """Format the intervals' level, as in '95%'."""
    return f"{100 * panel.spec.confidence:g}%"


def interval_heading(panel: Panel, measure: str = "Estimate") -> str:
    """Return the heading of a column of intervals, as in 'Estimate (95% CI)'."""
    return f"{measure} ({level_text(panel)} CI)"


def quoted(panel: Panel, row: Any, like: float | None = None, unit: str = "", test: bool = False) -> str:
    """Format a row of estimates for a sentence, as in '0.62 (95% CI 0.49 to 0.72)'. With `test` it has its p-value."""
    like = like or row.se
    p = f"; {p_phrase(row.p_value)}" if test else ""
    return f"{number(row.estimate, like)}{unit} ({level_text(panel)} CI {span(row.ci_low, row.ci_high, like)}{p})"


def back_transformed(row: Any) -> str:
    """Format the ratio or geometric mean of a row of estimates, as precisely as its interval calls for."""
    return ratios(row.ratio, row.ratio_ci_low, row.ratio_ci_high)[0]


def method_name(method: str, mid_sentence: bool = False) -> str:
    name = LEGENDS[method].label if method in LEGENDS else method
    return name[0].lower() + name[1:] if mid_sentence and not name[:2].isupper() else name


def time_unit(panel: Panel) -> str:
    """Name one unit of a trend's time: 'year' if the column's name says so, and else 'unit of t'."""
    name = panel.spec.time or ""
    return unit_in_name(name).removesuffix("s") or f"unit of {name}"


def period_text(panel: Panel) -> str:
    """Name a trend's period, as in 'from month 0 to 24'."""
    assert panel.series is not None
    start, end = panel.series.period
    return f"from {time_text(panel, start)} to {end:g}"


def time_text(panel: Panel, time: float) -> str:
    """Name a time of a trend, as in 'year 5' or 'age 70'."""
    name = panel.spec.time or ""
    unit = time_unit(panel)
    return f"{unit if name.casefold() == f'{unit}s' else name} {time:g}"


def place_text(panel: Panel, outcome: str, time: str) -> str:
    if panel.series and time == panel.series.headline.label:
        return f"the slope of {outcome}" if panel.series.is_linear else f"the change in {outcome} {period_text(panel)}"
    if panel.crossover and time in panel.headline_times:
        return f"{outcome} within participants"
    return slot_name(outcome, time, panel.spec.time)


def visit_text(panel: Panel, time: str) -> str:
    return visit_name(time, panel.spec.time)


def baseline_text(panel: Panel) -> str:
    """Name the visit that changes are from, as in 'month 0'."""
    return visit_text(panel, panel.spec.baseline or "")


def axis_text(panel: Panel, outcome: str, time: str) -> str:
    """Name a slot in a list of slots, which need not repeat the name of the only outcome."""
    return visit_text(panel, time) if time and len(panel.outcomes) == 1 else place_text(panel, outcome, time)


def term_text(panel: Panel, term: str) -> str:
    """Return a `focus` term in words: 'drug vs placebo', 'per unit of age'."""
    focus = panel.focus
    if focus is None or term in panel.spec.contrasts:
        return term
    if focus.levels is None:
        is_slope = panel.term_named(term).main_effect_of(focus.name)
        between = f" from {focus.curve.span[0]:.3g} to {focus.curve.span[1]:.3g}" if focus.curve else ""
        return f"per unit of {scaled_name(focus.name, focus.transform)}{between}" if is_slope else term
    return term if (level := panel.focus_level(term)) is None else f"{level} vs {focus.levels[0]}"


def column_text(panel: Panel, label: str) -> str:
    """Return a design column as a reader would write it: 'arm[drug]' as 'arm: drug'."""
    factor = panel.factor_named(label)
    return label if factor.level is None else f"{factor.predictor}: {factor.level}"


def article(phrase: str) -> str:
    """Put 'a' or 'an' before the phrase."""
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def scaled_name(name: str, transform: str) -> str:
    return f"{transform} {name}" if transform else name


def outcome_text(panel: Panel, outcome: str) -> str:
    """Return the outcome as it is analysed: 'log2 protein', 'change in protein', 'proportion with cured = yes'."""
    if event := panel.events.get(outcome):
        return f"{'change in the ' if panel.spec.baseline else ''}proportion with {outcome} = {event}"
    transform = dict(zip(panel.outcomes, panel.transforms, strict=True)).get(outcome, "")
    name = scaled_name(outcome, transform)
    return f"change in {name}" if panel.spec.baseline else name


def mean_text(panel: Panel, outcome: str) -> str:
    """Name an outcome's mean, as in 'mean log2 protein'. A proportion is a mean already."""
    name = outcome_text(panel, outcome)
    return name if outcome in panel.events else f"mean {name}"


def capitalised(text: str) -> str:
    """Return the text with its first letter in upper case, and the others as they are."""
    return text[:1].upper() + text[1:]


def outcomes_text(panel: Panel, outcomes: Sequence[str] | None = None) -> str:
    """Name these outcomes, or else all: 'rna and protein', or '43 outcomes' if they are many."""
    outcomes = panel.outcomes if outcomes is None else outcomes
    return listed(outcomes) if len(outcomes) <= MOST_NAMED else f"{len(outcomes)} outcomes"


def structure_text(name: str) -> str:
    base = name.removesuffix("_heterogeneous")
    spoken = {"ar1": "first-order autoregressive", "toeplitz": "Toeplitz", "ante_dependence": "ante-dependence"}
    text = spoken.get(base, base.replace("_", " "))
    return text if base == name else f"heterogeneous {text}"


def some_of(count: int, total: int, noun: str = "participant") -> str:
    """Return a count out of a total, as in '90 of 100 participants', or the total alone if that is all of them."""
    return f"{count:,} of {counted(total, noun)}" if count < total else counted(total, noun)


def adjusted_text(predictors: Sequence[str], verb: str = "is") -> str:
    """Say what an estimate is adjusted for, as in 'is adjusted for age, and '; or nothing with no predictor."""
    return f"{verb} adjusted for {listed(predictors, 4)}, and " if predictors else ""


def likelihood_name(panel: Panel) -> str:
    return "restricted maximum likelihood" if panel.spec.likelihood == "reml" else "maximum likelihood"


def left_out_sentence(panel: Panel, part: SetAside) -> str:
    """Say for a methods paragraph how many participants, or else values or rows, were set aside for one reason."""
    counts = {panel.spec.unit: part.participants, "value": part.values, "row": part.rows}
    whose = f"whose {part.subject} was {part.state}" if part.subject else part.state
    return next((f"We left out {counted(count, noun)} {whose}." for noun, count in counts.items() if count), "")


def lost_text(some_set_aside: bool) -> str:
    """Say what became of the values that count as missing."""
    return "missing or set aside" if some_set_aside else "missing"


def windows_text(panel: Panel) -> str:
    """List the study's windows in order of time: 'Week 4 (21 to 35, target 28) and Week 8 (49 to 63, target 56)'."""
    windows = sorted(panel.spec.windows.items(), key=lambda item: item[1])
    return listed((f"{name} ({first:g} to {last:g}, target {target:g})" for name, (first, target, last) in windows), 30)


def windows_sentence(panel: Panel) -> str:
    """Say for a methods paragraph how actual times became visits."""
    return (
        f"Visits were windows of {panel.spec.time}: {windows_text(panel)}. In each we kept the participant's measured "
        "row that was nearest the target, or the later of two as near."
    )


def unused_sentence(panel: Panel) -> str:
    """Say who was set aside because they lack a predictor, or return nothing if nobody was."""
    lost = [part for part in panel.set_aside if part.lack_predictor and part.participants]
    if not lost:
        return ""
    who = counted(sum(part.participants for part in lost), panel.spec.unit)
    return f"No method uses the {who} whose {listed((part.subject for part in lost), joiner='or')} is missing."
