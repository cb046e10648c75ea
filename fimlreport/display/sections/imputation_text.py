"""The imputation model in words, for its own section and for the methods paragraph."""

from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.sections.association import MODELS, response_text
from fimlreport.display.sections.likelihood_text import groups_text
from fimlreport.notes import listed
from fimlreport.record.procedures import ImputationProcedure


def _outcomes_text(panel: Panel, outcomes: tuple[str, ...]) -> list[str]:
    if not outcomes:
        return []
    if panel.visits:
        return [f"{words.outcomes_text(panel, outcomes)} over the visits"]
    return [words.outcomes_text(panel, outcomes)] if len(outcomes) > words.MOST_NAMED else list(outcomes)


def model_text(panel: Panel, imputation: ImputationProcedure) -> str:
    """Describe the model of the outcomes, as a noun phrase."""
    parts = []
    if normal := [*_outcomes_text(panel, imputation.normal_outcomes), *imputation.added]:
        parts.append(f"a {'joint ' if imputation.several_normal else ''}normal model of {listed(normal, 10)}")
    if binary := _outcomes_text(panel, imputation.binary_outcomes):
        parts.append(f"a sequence of logistic models of {listed(binary, 10)}")
    text = ", and from ".join(parts)
    return f"{text}, given {listed(imputation.given, 10)}" if imputation.given else text


def imputation_sentences(panel: Panel, imputation: ImputationProcedure, cited: bool = False) -> Iterator[str]:
    """Say what else the model holds. With `cited`, name the source of the method, as a methods paragraph does."""
    source = " (Bartlett et al. 2015)" if cited else ""
    if groups := imputation.separate_for:
        who = f"each level of {groups}" if isinstance(groups, str) else groups_text(panel, groups)
        spread = "covariance" if imputation.several_normal else "variance"
        pooled = ", pooled in part with the others" if imputation.partly_pooled else ""
        yield f"There was a separate {spread} for {who}{pooled}."
    if imputation.chained:
        yield (
            f"Missing values of {listed(imputation.chained, 10)} were drawn from a regression on the other predictors,"
            f" weighted by how well each value fitted the participant's outcomes under that model{source}."
        )
    if imputation.compatible and panel.clinical:
        yield (
            f"The draws were also weighted by the likelihood of the {MODELS[panel.clinical.family]} of"
            f" {response_text(panel.clinical)}, so that they are compatible with it{source}."
        )
    if imputation.random_intercepts:
        by_focus = ""
        if imputation.random_intercepts > 1 and panel.focus:
            by_focus = f", and for each level of {panel.focus.name} in it"
        yield f"The imputation model had a random intercept for each {panel.spec.related_by}{by_focus}."
    if panel.beyond_limits:
        yield "A value beyond a limit was drawn beyond it."
