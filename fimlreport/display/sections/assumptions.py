"""Each assumption in plain words, with what the data do and do not say about it."""

from collections.abc import Iterable, Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.data.roles.clinical import Clinical
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.likelihood_text import groups_text
from fimlreport.display.sections.observation import evidence
from fimlreport.display.sections.scales import outcomes_on, scale_assumptions
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.models.registry import unsupported
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import listed
from fimlreport.record.procedures import described_fit


def assumptions(analysis: Analysis) -> Iterator[Block]:
    """Yield a paragraph for each assumption that this study's results rest on."""
    panel = analysis.panel
    if panel.unmeasured.any() or panel.lacking:
        given = list(panel.predictors[:6])
        if panel.auxiliary:
            given.append("the auxiliaries")
        if len(panel.slots) > 1:
            given.append("the values that a participant does have")
        known = listed(given, 8)
        assuming = _assuming(analysis)
        example = (
            "people stay away on the days when they are worse"
            if panel.visits
            else "a value goes unrecorded because it is low"
        )
        text = (
            f"{assuming} that{f', given {known},' if known else ''} whether a value is missing does not"
            " depend on what it would have been, and that how values are lost says nothing else about the outcomes. No"
            f" test of these data can confirm that; it fails if, say, {example}."
        )
        if "delta" in analysis.results and panel.unmeasured.any():
            text += " The section on values not missing at random shows how much that could matter."
        if assuming:
            yield Paragraph(text, "Why values are missing.")
        beyond = ", beyond what the predictors explain" if panel.predictors else ""
        more = "need more:" if len(panel.slots) > 1 or panel.auxiliary else "assume the same:"
        yield Paragraph(
            f"These {more if assuming else 'assume'} that being complete has nothing to do with the outcomes{beyond}."
            f" {evidence(analysis)}",
            "Complete cases.",
        )
    fit = described_fit(analysis)
    if fit.most_censored and ("censored" in analysis.results or analysis.imputed):
        yield Paragraph(
            "A value beyond a limit is taken to come from the same normal distribution as the rest. The data cannot"
            " show its shape there. That fails if some participants have none of the substance at all.",
            "Beyond the limits.",
        )
    if analysis.weighted and panel.unmeasured.any():
        yield Paragraph(
            "Weighting assumes that its logistic models hold everything that goes with both the outcome and its being"
            " observed, and that everyone had some chance of being observed.",
            "The weights.",
        )
    normal = "jointly normal" if len(panel.slots) > 1 else "normal"
    if outcomes_on(panel, "continuous"):
        yield Paragraph(
            f"The values' distances from their means, the residuals, are taken to be {normal}."
            f" {_shape(analysis)} {_spread(analysis)}",
            "Normal residuals.",
        )
    yield from scale_assumptions(panel, analysis.primary)
    if panel.predictors:
        variables = (panel.variables[name] for name in panel.predictors)
        numeric = [each.name for each in variables if each.levels is None and not each.curve]
        said = [f"The means follow the formula {panel.formula}."] if panel.formula else []
        if not panel.formula and len(panel.predictors) > 1:
            said.append(_additive(analysis))
        if panel.crossover:
            said.append("A treatment is taken to have the same effect in every period, and none in later ones.")
        if numeric:
            said.append(f"The means are taken to change in a straight line with {listed(numeric)}.")
        said.append("An effect is an association, unless the study's design makes it causal.")
        yield Paragraph(" ".join(said), "The form of the means.")
    independent = (
        f"Participants who share a {fit.clustered_by} may be alike; the standard errors assume only that different"
        " ones are independent."
        if fit.clustered_by
        else (
            "Participants are taken to be independent. Relatives, or samples that share a plate or site, would make the"
            " intervals too narrow."
        )
    )
    yield Paragraph(independent, "Independence.")
    if any(part.participants and part.lack_predictor for part in panel.set_aside):
        yield Paragraph(
            "Those who lack a predictor are left out of every method, which assumes that lacking it has nothing to do"
            " with the outcomes.",
            "Missing predictors.",
        )
    if panel.lacking:
        outside = ""
        if (left_out := fit.left_out) and _fits_likelihood(analysis.results):
            keeps = ", and multiple imputation keeps them" if analysis.imputed else ""
            outside = f" FIML leaves out those who lack {listed(left_out, joiner='or')}{keeps}."
        yield Paragraph(
            f"Where {listed(panel.lacking, joiner='or')} is missing, a method that keeps the participant takes it to be"
            " missing at random, and a number to be normal given the other predictors. A method that leaves them out"
            f" assumes that lacking it has nothing to do with the outcomes.{outside}",
            "Incomplete predictors.",
        )
    if fit.among_eligible:
        yield Paragraph(
            "Each visit describes those who could still be measured then. If the groups lose different people, a"
            " difference between them may come from who remains.",
            "Who remains.",
        )
    if panel.clinical:
        yield Paragraph(_of_association(panel.clinical, analysis.imputed), "The association.")


def _fits_likelihood(methods: Iterable[str]) -> bool:
    return not set(LIKELIHOODS).isdisjoint(methods)


def _assuming(analysis: Analysis) -> str:
    """Name the methods that ran and take values to be missing at random, with the verb; nothing if there are none."""
    ran = {"fiml": _fits_likelihood(analysis.results), "mi": analysis.imputed, "ipw": analysis.weighted}
    names = [words.method_name(method, True) for method, has_run in ran.items() if has_run]
    return f"{words.capitalised(listed(names))} {'assumes' if len(names) == 1 else 'assume'}" if names else ""


def _shape(analysis: Analysis) -> str:
    """Say how skewed the residuals are."""
    if reason := unsupported(analysis.panel, "checks"):
        return f"This is not checked: {reason}."
    shapes = analysis.checks.shape
    if not len(shapes):
        return "There are too few values to check this."
    worst = shapes.iloc[int(shapes["skewness"].abs().argmax())]
    which = f"The most skewed are those of {worst['outcome']}, with" if len(shapes) > 1 else "They have"
    return f"{which} a skewness of {words.fixed(worst['skewness'])}; zero is symmetric."


def _spread(analysis: Analysis) -> str:
    """Say who shares a covariance in the fit, and whether the standard errors rest on that."""
    panel = analysis.panel
    spread = "covariance" if len(panel.slots) > 1 else "spread"
    if analysis.primary in ("complete_case", "available_case") and not (
        analysis.design.ties_visits or panel.spec.related_by
    ):
        return "The lead method's standard errors take everyone to have the same spread."
    if analysis.primary == "mi" and analysis.imputed:
        groups = groups_text(panel, analysis.mi.model.start.groups)
        is_robust = bool(spreads_may_differ(panel.spec) or panel.asks_for_sandwich)
        if not groups and panel.spec.groups_may_differ and panel.focus:
            return f"The standard errors do not assume that everyone has the same {spread}."
    else:
        fit = described_fit(analysis)
        groups = groups_text(panel, fit.groups)
        is_robust = fit.allows_unequal_spread
    text = f"The model has one {spread} for {groups or 'everyone'}"
    if is_robust:
        return f"{text}, and the standard errors allow for further differences in spread."
    return f"{text}."


def _additive(analysis: Analysis) -> str:
    focus = analysis.panel.focus
    slopes = described_fit(analysis).own_slopes
    if not (focus and slopes and _fits_likelihood(analysis.results)):
        return "No predictor's effect is allowed to depend on another predictor."
    return (
        f"Each predictor has one reported effect. Missing values are predicted with slopes on {listed(slopes)} that may"
        f" differ with {focus.name}, so the estimates do not rest on those being equal."
    )


def _of_association(clinical: Clinical, imputed: bool) -> str:
    scale = {"gaussian": "response", "binomial": "log odds", "cox": "log hazard"}[clinical.family]
    said = [f"The {scale} is taken to change in a straight line with each number in the formula."]
    if imputed:
        said.append("Missing assays are imputed under that same model.")
    if clinical.family == "cox":
        said.append("Hazards are taken to be proportional, and censoring to say nothing about survival.")
    if clinical.left_out:
        said.append(f"It describes those still at risk at {clinical.landmark}, and says nothing of earlier events.")
    return " ".join(said)
