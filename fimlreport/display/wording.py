"""The words that differ with the kind of model. A section that serves every study asks `wording_of` for them."""

from dataclasses import dataclass
from typing import ClassVar

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.data.series import Series
from fimlreport.display import effects, words
from fimlreport.models.rows import MEAN
from fimlreport.results.estimates import Label

SHIFTED = {"all": "missing values", "dropout": "values missing after dropout", "gap": "values missing in gaps"}
TREND_METHODS = {"fiml": "Mixed model", "complete_case": "Completers", "available_case": "Own slopes"}
TREND_METHODS_WITH_LIMITS = {"censored": "Mixed model", "fiml": "Beyond a limit as missing"}


@dataclass(frozen=True)
class Wording:
    """The words for a study with planned visits, or with no time."""

    panel: Panel

    mean: ClassVar[str] = "mean"  # what a study with no `focus` estimates
    complete_data: ClassVar[str] = "complete data"
    complete: ClassVar[str] = "Complete"
    incomplete: ClassVar[str] = "Incomplete"
    nothing_missing: ClassVar[str] = "no value that it needs is missing"
    shifted_noun: ClassVar[str] = "value"  # what `values_shifted` counts

    def method_name(self, method: str) -> str:
        return words.method_name(method)

    def simulated_method(self, method: str, mid_sentence: bool = False) -> str:
        """Name a method as it runs on simulated studies."""
        return words.method_name(method, mid_sentence)

    def effect_name(self, label: Label) -> str:
        """Name one `focus` row, without an article."""
        return effects.effect_text(self.panel, label)

    @property
    def subject(self) -> str:
        """What the `focus` rows are, as a title."""
        return effects.subject(self.panel)

    @property
    def caption(self) -> str:
        """The caption of a table of the `focus` rows."""
        return effects.intervals_caption(self.panel, self.subject)

    @property
    def unit(self) -> str:
        """The unit of time that follows an estimate, with a leading space; or nothing."""
        return ""

    @property
    def every_value(self) -> str:
        """What a complete case has."""
        panel = self.panel
        if panel.spec.screen:
            return "every assay run"
        text = "every value" if panel.eligible is None else "every value that was due"
        if panel.beyond_limits:
            text += " within its limits"
        return f"{text} and every predictor" if panel.lacking or panel.by_visit else text

    @property
    def every_value_in_brief(self) -> str:
        return f"{self.complete_data} within the assay's limits" if self.panel.beyond_limits else self.complete_data

    @property
    def complete_means(self) -> str:
        """The meaning of the label `complete`."""
        return f"with {self.every_value}"

    @property
    def shifted(self) -> str:
        """The values that a delta is added to."""
        return SHIFTED[options_of(self.panel).kind]

    @property
    def delta_growth(self) -> str:
        """What a delta is added again for, or nothing if it is added once."""
        return "visit since dropout" if options_of(self.panel).growth == "per_visit" else ""


class TrendWording(Wording):
    """The words for a study with `trend`."""

    mean = "trend"
    complete_data = every_value = every_value_in_brief = "full follow-up"
    complete = "Followed in full"
    incomplete = "Followed in part"
    nothing_missing = "everyone was followed up"
    shifted_noun = "participant"
    shifted = SHIFTED["dropout"]

    @property
    def series(self) -> Series:
        assert self.panel.series is not None
        return self.panel.series

    def method_name(self, method: str) -> str:
        """Name a method. With limits, the mixed model is the censored one."""
        own = TREND_METHODS_WITH_LIMITS if self.panel.censored else {}
        return own.get(method) or self.simulated_method(method)

    def simulated_method(self, method: str, mid_sentence: bool = False) -> str:
        name = TREND_METHODS.get(method) or words.method_name(method)
        if not mid_sentence:
            return name
        return f"the {name.lower()}" if method == "fiml" else name.lower()

    def effect_name(self, label: Label) -> str:
        """Name a row as 'difference (drug vs placebo) in the slope of protein', or as 'mean slope of protein'."""
        outcome, time, term = label
        if term != MEAN:
            return super().effect_name(label)
        place = words.place_text(self.panel, words.outcome_text(self.panel, outcome), time)
        return f"mean {place.removeprefix('the ')}"

    def estimand(self, slope: str) -> str:
        """Return the given words for a line's slope or, for a spline, name its change over the period."""
        return slope if self.series.is_linear else f"change {words.period_text(self.panel)}"

    @property
    def subject(self) -> str:
        focus = self.panel.focus
        what = self.estimand(f"slope,{self.unit}")
        if focus is None or effects.about_means(self.panel):
            return f"Mean {what}"
        return f"Effect of {focus.name} on the {what}"

    @property
    def unit(self) -> str:
        return f" per {words.time_unit(self.panel)}" if self.series.is_linear else ""

    @property
    def followed(self) -> str:
        """How far a completer is followed, as in 'to year 8'."""
        spec = self.panel.spec
        text = f"to {words.time_text(self.panel, self.series.period[1])}"
        if self.series.is_staggered:
            text = f"until {spec.time} was {self.series.duration:g} more than at entry"
        return f"{text}, or for as long as they were eligible" if spec.eligible_until else text

    complete_means = followed

    @property
    def delta_growth(self) -> str:
        return f"{words.time_unit(self.panel)} since dropout"


def wording_of(panel: Panel) -> Wording:
    """Return the words for this study."""
    return TrendWording(panel) if panel.series else Wording(panel)
