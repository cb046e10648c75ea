"""The imputation model in words, for its own section and for the methods paragraph."""

from collections.abc import Iterator

from fimlreport.display import words
from fimlreport.display.sections.association import MODELS
from fimlreport.display.sections.likelihood_text import groups_text
from fimlreport.methods.imputation.model import ImputationModel, is_category
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.notes import listed


def _outcomes_text(model: ImputationModel, outcomes: list[str]) -> list[str]:
    panel = model.panel
    is_all = len(outcomes) == len(panel.outcomes)
    if not panel.visits:
        return [words.outcomes_text(panel)] if is_all and len(outcomes) > 4 else outcomes
    named = words.outcomes_text(panel) if is_all else listed(outcomes, 4)
    return [f"{named} at every visit"] if outcomes else []


def model_text(mi: MultipleImputation) -> str:
    """Describe the model of the outcomes, as a noun phrase."""
    model = mi.model
    panel = mi.model.panel
    logistic = {outcome for (outcome, _), is_binary in zip(panel.slots, model.binary, strict=False) if is_binary}
    normal = [*_outcomes_text(model, [name for name in panel.outcomes if name not in logistic]), *model.design.added]
    binary = _outcomes_text(model, [name for name in panel.outcomes if name in logistic])
    parts = [f"a joint normal model of {listed(normal, 10)}"] if normal else []
    if binary:
        parts.append(f"a sequence of logistic models of {listed(binary, 10)}")
    features = dict.fromkeys((*panel.predictors, *(name for column in model.design.columns for name in column.term)))
    given = [name for name in features if name not in (*model.normal_predictors, panel.spec.time)]
    text = ", and from ".join(parts)
    return f"{text}, given {listed(given, 10)}" if given else text


def imputation_sentences(mi: MultipleImputation, cited: bool = False) -> Iterator[str]:
    """Say what else the model holds. With `cited`, name the source of the method, as a methods paragraph does."""
    model = mi.model
    panel = mi.model.panel
    layout = mi.imputations.sampler.factorisation
    groups = layout.groups
    source = " (Bartlett et al. 2015)" if cited else ""
    if groups.count > 1 and len(layout.normal_slots):
        by_level = groups.focus is not None and is_category(groups.focus)
        who = f"each level of {groups.focus.name}" if groups.focus and by_level else ""
        spread = "covariance" if len(layout.normal_slots) > 1 else "variance"
        pooled = ", pooled in part with the others" if groups.are_pooled else ""
        yield f"There was a separate {spread} for {who or groups_text(panel, model.start.groups)}{pooled}."
    if model.chained:
        names = listed((variable.name for variable in model.chained), 10)
        yield (
            f"Missing values of {names} were drawn from a regression on the other predictors, weighted by how well"
            f" each value fitted the participant's outcomes under that model{source}."
        )
    if model.response is not None and panel.clinical:
        yield (
            f"The draws were also weighted by the likelihood of the {MODELS[panel.clinical.family]} of"
            f" {panel.clinical.label}, so that they are compatible with it{source}."
        )
    if layout.clusters:
        by_focus = f", and for each level of {panel.focus.name} in it" if layout.clusters[1:] and panel.focus else ""
        yield f"The imputation model had a random intercept for each {panel.spec.cluster}{by_focus}."
    if panel.beyond_limits:
        yield "A value beyond a limit was drawn beyond it."
