"""Each assumption in plain words, with what the data do and do not say about it."""

from collections.abc import Iterator

from fimlreport.analysis.session import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.observation import evidence
from fimlreport.notes import listed


def assumptions(analysis: Analysis) -> Iterator[Block]:
    panel, spec, checks = analysis.panel, analysis.panel.spec, analysis.checks
    if (panel.due & ~panel.seen).any() or panel.lacking:
        known = listed(
            [
                *panel.predictors[:6],
                *["the auxiliaries"] * bool(panel.auxiliary),
                "the values that a participant does have",
            ],
            8,
        )
        example = (
            "people stay away when they are worse" if panel.beyond_limits else "low values fall under a detection limit"
        )
        yield Paragraph(
            f"FIML assumes that, given {known}, whether a value is missing does not depend on what it would have been. "
            f"No test of these data can confirm that; it fails if, say, {example}. "
            "It also assumes that the process that loses values shares no parameter with the outcomes' model."
            + " The tipping points show how far it would have to fail."
            * ("delta" in analysis.results),
            "Missing at random.",
        )
        yield Paragraph(
            "Complete cases need more: that being complete has nothing to do with the outcomes, beyond what the"
            " predictors explain. " + evidence(analysis.missingness.associations),
            "Complete cases stand for everyone.",
        )
    if panel.beyond_limits:
        yield Paragraph(
            "A value beyond a limit is taken to come from the same normal distribution as the rest. The data cannot"
            " show its shape there. That fails if some participants have none of the substance at all.",
            "Beyond the limits.",
        )
    if "ipw" in analysis.results and (panel.due & ~panel.seen).any():
        yield Paragraph(
            "Weighting assumes that its logistic models hold everything that goes with both the outcome and its being"
            " observed, and that everyone had some chance of being observed.",
            "The weights.",
        )
    shape = "There are too few values to check this."
    if len(checks.shape):
        worst = checks.shape.iloc[int(checks.shape["skewness"].abs().argmax())]
        shape = (
            f"The most skewed residuals are those of {worst['outcome']} ({words.fixed(worst['skewness'])}; zero is"
            " symmetric)."
        )
    spread = (
        f"one covariance for each level of {spec.covariance_by}"
        if spec.covariance_by
        else "the same covariance for everyone"
    )
    yield Paragraph(
        f"Around their means the outcomes are taken to be jointly normal, with {spread}. {shape}", "Normal residuals."
    )
    if panel.predictors:
        numeric = [name for name in panel.predictors if panel.variables[name].levels is None]
        lines = f" Effects of {listed(numeric)} are straight lines." * bool(numeric)
        form = (
            f"The means follow the formula {spec.formula}."
            if spec.formula
            else "The predictors' effects add up, with no interactions between them."
        )
        yield Paragraph(
            f"{form}{lines} An effect is an association, unless the study's design makes it causal.",
            "The form of the means.",
        )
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
