"""Each assumption in plain words, with what the data do and do not say about it."""

from collections.abc import Iterator

from fimlreport.analysis.session import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.observation import evidence
from fimlreport.display.sections.scales import outcomes_on, scale_assumptions
from fimlreport.notes import listed


def assumptions(analysis: Analysis) -> Iterator[Block]:
    panel, spec, checks = analysis.panel, analysis.panel.spec, analysis.checks
    if panel.unmeasured.any() or panel.lacking:
        own = ["the values that a participant does have"] * (len(panel.slots) > 1)
        known = listed([*panel.predictors[:6], *["the auxiliaries"] * bool(panel.auxiliary), *own], 8)
        example = (
            "people stay away on the days when they are worse"
            if panel.visits
            else "a value goes unrecorded because it is low"
        )
        yield Paragraph(
            f"FIML assumes that{f', given {known},' * bool(known)} whether a value is missing does not depend on what"
            " it would have been, and that how values are lost says nothing else about the outcomes. No test of these"
            f" data can confirm that; it fails if, say, {example}."
            + " The section on values not missing at random shows how much that could matter."
            * ("delta" in analysis.results),
            "Why values are missing.",
        )
        beyond = ", beyond what the predictors explain" * bool(panel.predictors)
        more = "need more:" if len(panel.slots) > 1 or panel.auxiliary else "assume the same:"
        yield Paragraph(
            f"These {more} that being complete has nothing to do with the outcomes{beyond}."
            f" {evidence(analysis.missingness)}",
            "Complete cases.",
        )
    if panel.beyond_limits:
        yield Paragraph(
            "A value beyond a limit is taken to come from the same normal distribution as the rest. The data cannot"
            " show its shape there. That fails if some participants have none of the substance at all.",
            "Beyond the limits.",
        )
    if "ipw" in analysis.results and panel.unmeasured.any():
        yield Paragraph(
            "Weighting assumes that its logistic models hold everything that goes with both the outcome and its being"
            " observed, and that everyone had some chance of being observed.",
            "The weights.",
        )
    shape = "There are too few values to check this."
    if len(checks.shape):
        worst = checks.shape.iloc[int(checks.shape["skewness"].abs().argmax())]
        which = f"The most skewed are those of {worst['outcome']}, with" if len(checks.shape) > 1 else "They have"
        shape = f"{which} a skewness of {words.fixed(worst['skewness'])}; zero is symmetric."
    joint = len(panel.slots) > 1
    spread = "covariance" if joint else "spread"
    spread = (
        f"one {spread} for each level of {spec.covariance_by}"
        if spec.covariance_by
        else f"the same {spread} for everyone"
    )
    if outcomes_on(panel, "continuous"):
        yield Paragraph(
            f"The values' distances from their means, the residuals, are taken to be {'jointly ' * joint}normal, with"
            f" {spread}. {shape}",
            "Normal residuals.",
        )
    yield from scale_assumptions(panel)
    if panel.predictors:
        numeric = [name for name in panel.predictors if panel.variables[name].levels is None]
        said = [f"The means follow the formula {spec.formula}."] * bool(spec.formula)
        if not spec.formula and len(panel.predictors) > 1:
            said.append("No predictor's effect is allowed to depend on another predictor.")
        if numeric:
            said.append(f"The means are taken to change in a straight line with {listed(numeric)}.")
        said.append("An effect is an association, unless the study's design makes it causal.")
        yield Paragraph(" ".join(said), "The form of the means.")
    independent = (
        f"Participants who share a {spec.cluster} may be alike; the standard errors assume only that different ones are"
        " independent."
        if spec.cluster
        else (
            "Participants are taken to be independent. Relatives, or samples that share a plate or site, would make the"
            " intervals too narrow."
        )
    )
    yield Paragraph(independent, "Independence.")
    if any(part.participants and "missing" in part.reason for part in panel.set_aside):
        yield Paragraph(
            "Those who lack a predictor are left out of every method, which assumes that lacking it has nothing to do"
            " with the outcomes.",
            "Missing predictors.",
        )
    if panel.lacking:
        outside = f" FIML leaves out those who lack {listed(panel.unmodelled, joiner='or')}." * bool(panel.unmodelled)
        yield Paragraph(
            f"Where {listed(panel.lacking, joiner='or')} is missing, a method that keeps the participant takes it to be"
            " missing at random, and a number to be normal given the other predictors. A method that leaves them out"
            f" assumes that lacking it has nothing to do with the outcomes.{outside}",
            "Incomplete predictors.",
        )
    if panel.clinical and panel.clinical.family != "gaussian":
        hazards = " Hazards are taken to be proportional, and censoring to say nothing about survival."
        yield Paragraph(
            "A normal imputation model fits a logistic or Cox model only approximately. Where an association is strong,"
            " imputation tends to understate it." + hazards * (panel.clinical.family == "cox"),
            "The association.",
        )
