"""What a screen's sections say differently with `trend`. They ask `screen_wording` for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.display import words
from fimlreport.display.sections.likelihood_text import STANDARD_ERRORS
from fimlreport.display.sections.screen.labels import dimensions
from fimlreport.display.sections.trend.methods import ERRORS, random_effects, shape
from fimlreport.display.wording import TrendWording
from fimlreport.models.rows import focus_terms
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.statuses import RIDGED, SIMPLER


@dataclass(frozen=True)
class ScreenWording:
    """The words for a screen with planned visits, or with no time."""

    screening: Screening

    why_no_deltas: ClassVar[str] = "That is not worked out for effects that span visits."

    @property
    def subject(self) -> str:
        """What is tested in each feature, as in 'effect of arm (drug vs placebo)'."""
        panel = self.screening.panel
        terms = focus_terms(panel)
        if panel.focus is None:
            return "change from the first visit" if len(panel.visits) > 1 else "mean"
        if panel.focus.levels and len(terms) > 1 and not panel.spec.contrasts:
            return f"effect of {panel.focus.name} (each level against {panel.focus.levels[0]})"
        which = f" ({words.term_text(panel, terms[0])})" if len(terms) == 1 else ""
        return f"effect of {panel.focus.name}{which}"

    @property
    def tested_effect(self) -> str:
        """The subject in full: 'effect of arm (drug vs placebo) on change from week 0 at some visit'."""
        screening = self.screening
        text = self.subject
        if screening.spec.baseline:
            text += f" on change from {words.baseline_text(screening.panel)}"
        if "visit" in dimensions(screening):
            text += " at some visit"
        return f"{text}, allowing for {screening.spec.block}" if screening.fits.shared.blocked else text

    @property
    def methods_can_differ(self) -> bool:
        """Whether the simpler analysis can give other results than the lead method."""
        return self.screening.detection.anything_missing

    @property
    def why_not_compared(self) -> str:
        """A sentence on why no simpler analysis ran, or nothing if one did."""
        return ""

    @property
    def simpler_analysis(self) -> str:
        """The analysis that gains are counted against."""
        screening = self.screening
        if len(screening.features.layers) > 1:
            return "each layer alone (available cases)"
        if screening.fits.borrows:
            return "each visit alone (available cases)" if screening.panel.focus else "whole pairs (available cases)"
        return "the measured values alone (available cases)"

    @property
    def meanings(self) -> str:
        """The sentences that introduce the comparison of methods."""
        unit = self.screening.spec.unit
        if self.screening.fits.borrows:
            return (
                f"Complete cases are, for each feature, the {unit}s that have all of its values. Available cases use"
                " every value, one layer or visit at a time. FIML also borrows from the feature's other values."
            )
        return (
            f"Each feature has one value for each {unit}, so FIML has nothing to borrow from: complete cases, available"
            " cases and FIML are one analysis, of those that have the feature."
        )

    @property
    def simpler_assumption(self) -> str:
        """A sentence, with a leading space, on what the simpler analyses assume; or nothing."""
        text = " Complete and available cases assume that given the predictors alone."
        return text if self.screening.fits.borrows else ""

    @property
    def compared_with(self) -> str:
        """The end of the methods paragraph's sentence on false discoveries."""
        return ", and compared with complete and available cases" if self.screening.fits.borrows else ""

    def model_sentences(self) -> Iterator[str]:
        """Yield the methods paragraph's sentences on each feature's model."""
        screening = self.screening
        spec = screening.spec
        fits = screening.fits
        opening = "Each feature also had" if fits.curves else "Each feature had"
        if fits.shared.blocked or not fits.borrows or "fiml" not in fits.methods:
            yield (
                f"{opening} a linear regression among the {spec.unit}s that have it, which assumes that values are"
                " missing at random given the predictors (Little and Rubin 2019)."
            )
            return
        errors = "crossover" if fits.settings.joint.has_crossover_allowance else spec.standard_errors
        yield (
            f"{opening} its own normal regression, with {words.structure_text(spec.structures[0])} covariance among its"
            f" values, fitted by full-information {words.likelihood_name(screening.panel)} (FIML), which assumes that"
            f" values are missing at random (Little and Rubin 2019). Standard errors {STANDARD_ERRORS[errors]}."
        )
        if changed := int(screening.statuses["status"].isin([RIDGED, SIMPLER]).sum()):
            yield (
                f"For {counted(changed, 'feature')} with no regular maximum, we used a simpler covariance or a ridge"
                f" prior worth one {spec.unit} (Schafer 1997)."
            )


class TrendScreenWording(ScreenWording):
    """The words for a screen with `trend`."""

    why_no_deltas = (
        "That is not worked out in a screen with 'trend'. Screen.feature(name) gives any hit its tipping point."
    )
    methods_can_differ = True
    simpler_analysis = "each participant's own slope (available cases)"
    simpler_assumption = ""
    meanings = (
        "FIML is a mixed model of each feature's values, at the times when they were taken. Available cases take a line"
        " through each participant's values, and count every slope alike; a spline has no such comparison."
    )

    @property
    def _of_study(self) -> TrendWording:
        return TrendWording(self.screening.panel)

    @property
    def subject(self) -> str:
        what = self._of_study.estimand(f"slope{self._of_study.unit}")
        return f"{super().subject} on the {what}" if self.screening.panel.focus else f"mean {what}"

    @property
    def why_not_compared(self) -> str:
        reason = "That is not examined: a spline has no simpler analysis beside it in a screen."
        return "" if self._of_study.series.is_linear else reason

    @property
    def compared_with(self) -> str:
        return ", and compared with the participants' own slopes" if self._of_study.series.is_linear else ""

    def model_sentences(self) -> Iterator[str]:
        panel = self.screening.panel
        errors = "clustered" if has_block_robust_errors(panel) else panel.spec.standard_errors
        yield (
            f"Each feature had its own linear mixed model (Laird and Ware 1982), fitted by"
            f" {words.likelihood_name(panel)}, in which the mean was {shape(panel)} and each participant had"
            f" {random_effects(panel, panel.spec.structures[0])}. That assumes that values are missing at random"
            f" (Little and Rubin 2019). Standard errors {ERRORS[errors]}."
        )
        if changing := self._of_study.series.changing:
            yield f"Each value was also adjusted for {listed(changing, 20)} at that visit."
        if singular := int(self.screening.statuses["boundary"].sum()):
            yield f"For {counted(singular, 'feature')}, the random effects' fitted covariance was singular."


def screen_wording(screening: Screening) -> ScreenWording:
    """Return the words for this screen."""
    return TrendScreenWording(screening) if screening.panel.series else ScreenWording(screening)
