"""Words that several sections of a study with `trend` share."""

from collections.abc import Callable

from fimlreport.data.panel import Panel
from fimlreport.data.series import Series
from fimlreport.display import words
from fimlreport.display.effects import about_means, effect_text, scale_remark
from fimlreport.models.rows import MEAN
from fimlreport.results.estimates import Label

METHOD_NAMES = {"fiml": "Mixed model", "complete_case": "Completers", "available_case": "Own slopes"}
WITH_LIMITS = {"censored": "Mixed model", "fiml": "Beyond a limit as missing"}


def method_name(method: str) -> str:
    return METHOD_NAMES.get(method) or words.method_name(method)


def method_names(panel: Panel) -> Callable[[str], str]:
    """Return the function that names this study's methods. With limits, the mixed model is the censored one."""
    own = WITH_LIMITS if panel.censored else {}
    return lambda method: own.get(method) or method_name(method)


def quantity(series: Series) -> str:
    return "slope" if series.is_linear else "change"


def effect_name(panel: Panel, label: Label) -> str:
    """Name a headline row, as 'difference (drug vs placebo) in the slope of protein', or 'mean slope of protein'."""
    outcome, time, term = label
    if term == MEAN:
        return f"mean {words.place_text(panel, words.outcome_text(panel, outcome), time).removeprefix('the ')}"
    return effect_text(panel, label)


def unit(panel: Panel, series: Series) -> str:
    """Return the headline's unit of time, with a leading space; or nothing for a change."""
    return f" per {words.time_unit(panel)}" if series.is_linear else ""


def full_follow_up(panel: Panel, series: Series) -> str:
    """Say how far a completer is followed, as 'to year 8'."""
    text = f"to {words.time_text(panel, series.period[1])}"
    if series.is_staggered:
        text = f"until {panel.spec.time} was {series.duration:g} more than at entry"
    return f"{text}, or for as long as they were eligible" if panel.spec.eligible_until else text


def subject(panel: Panel, series: Series) -> str:
    """Say what the headline's rows are, as 'Effect of arm on the slope, per year'."""
    what = f"slope,{unit(panel, series)}" if series.is_linear else f"change {words.period_text(panel)}"
    return (
        f"Mean {what}" if about_means(panel) or panel.focus is None else f"Effect of {panel.focus.name} on the {what}"
    )


def caption(panel: Panel, series: Series) -> str:
    return f"{subject(panel, series)}, with {words.level_text(panel)} intervals.{scale_remark(panel)}"
