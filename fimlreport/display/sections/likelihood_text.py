"""What was fitted by likelihood, in words: for the methods paragraph, and for the assumptions."""

from collections.abc import Iterator

from fimlreport.data.curvature import BY_CHANCE
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.models.groups import Groups
from fimlreport.models.protocol import Description
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import counted, listed
from fimlreport.record.study import Record

STANDARD_ERRORS = {
    "observed": (
        "came from the observed information, which allows for estimating the covariance (Kenward and Molenberghs 1998)"
    ),
    "expected": "came from the expected information",
    "sandwich": "were of the sandwich type (White 1982)",
    "kenward_roger": "were adjusted for small samples (Kenward and Roger 1997)",
    "crossover": (
        "came from the observed information (Kenward and Molenberghs 1998), with an adjustment for small samples added"
        " (Kenward and Roger 1997)"
    ),
}
UNEQUAL_SPREADS = "robust to unequal variances (HC2; MacKinnon and White 1985)"


def groups_text(panel: Panel, groups: Groups) -> str:
    """Say who has a covariance of their own, as in 'each level of arm'. Return nothing for one group."""
    if groups.count == 1:
        return ""
    if groups.is_binned:
        return f"each of {groups.count} ranges of {groups.by}"
    if groups.count < len(panel.variables[groups.by].distinct):
        return f"each of {groups.count} levels of {groups.by} (smaller levels shared that of the largest)"
    return f"each level of {groups.by}"


def completed_variance_text(panel: Panel) -> str:
    """Say how least squares on completed data gets its variances, as a phrase with a leading space.

    Nothing if as usual.
    """
    if panel.spec.related_by:
        return f" with standard errors robust to clustering by {panel.spec.related_by} (CR2; Bell and McCaffrey 2002)"
    if panel.crossover:
        return " with standard errors robust to the covariance of a participant's values (CR2; Bell and McCaffrey 2002)"
    return f" with standard errors {UNEQUAL_SPREADS}" if spreads_may_differ(panel.spec) else ""


def likelihood_sentences(record: Record) -> Iterator[str]:
    """Yield the methods paragraph's sentences on the likelihood fit, if the study reports one."""
    if (fit := record.procedures.likelihood) is None:
        return
    panel = record.panel
    yield _model(record, fit)
    if record.procedures.likelihood_failed:
        yield "That model gave no estimate to report."
        return
    yield from _by_group(panel, fit)
    if fit.factors:
        yield (
            f"The other outcomes entered each model as auxiliaries: through {counted(fit.factors, 'common factor')},"
            " scored without that outcome, and singly where one went with its value or with its absence (Belloni and"
            " others 2014)."
        )
    if fit.auxiliaries:
        yield f"The model held {listed(fit.auxiliaries, 12)} as auxiliary information (Graham 2003)."
        if any(note.code == "layer_summaries" for note in panel.notes):
            yield (
                f"Those from {listed(panel.auxiliary_layers)} were leave-one-out predictions of the outcomes by kernel"
                " regression (Liu and others 2007), and any principal components that went with being missing."
            )
        if any(note.code == "curvature" for note in panel.notes):
            yield (
                "Curves (restricted cubic splines) and slopes by category were added where a number went with being"
                f" missing and a robust score test rejected a single straight line, at an overall {BY_CHANCE:.0%}."
            )
    if fit.most_censored and "censored" in record.procedures.ran:
        several = fit.most_censored > 2
        joint = ", with their joint probabilities by numerical integration (Genz 1992)" if several else ""
        yield f"Values beyond a limit entered the likelihood as censored (Tobin 1958){joint}."
    elif panel.beyond_limits:
        yield "Values beyond a limit were taken as missing."
    if fit.rejected:
        remedy = "a ridge prior worth one participant (Schafer 1997)" if fit.ridge else "that simpler structure"
        yield f"The {words.structure_text(fit.rejected[0])} covariance had no regular maximum, so we used {remedy}."
    if fit.modelled:
        names = listed(fit.modelled, joiner="or")
        yield f"Participants with missing {names} were kept by modelling it jointly with the outcomes."
    if fit.left_out:
        yield f"The likelihood left out participants with missing {listed(fit.left_out, joiner='or')}."
    if panel.by_visit:
        yield f"The likelihood left out visits at which {listed(panel.by_visit, joiner='or')} was missing."
    yield _inference(panel, fit)


def mean_text(panel: Panel) -> str:
    """Describe the model of the means, as in 'effects of arm and age for each visit'."""
    if panel.formula:
        return f"the terms {panel.formula}"
    mean = f"effects of {listed(panel.predictors, 20)}" if panel.predictors else "a mean"
    if len(panel.slots) == 1:
        return mean
    if not panel.visits:
        return f"{mean} for each outcome"
    return f"{mean} for each {'visit' if len(panel.outcomes) == 1 else 'outcome at each visit'}"


def _model(record: Record, fit: Description) -> str:
    panel = record.panel
    single = len(panel.times if panel.many_outcomes else panel.slots) == 1
    groups = groups_text(panel, fit.groups)
    spread = "a variance" if single else f"{words.article(words.structure_text(fit.structure))} covariance"
    each = f" to each of the {len(panel.outcomes):,} outcomes" if panel.many_outcomes else ""
    parts = mean_text(panel)
    if groups:
        parts += f" and {spread} for {groups}"
    elif not single:
        parts += f" and {spread}"
    verb = "fitted" if record.procedures.lead in LIKELIHOODS else "also fitted"
    text = f"We {verb} a {fit.kind}{each}, with {parts}, by full-information {words.likelihood_name(panel)} (FIML)"
    counts = record.counts
    if not counts.has_gaps:
        return f"{text}."
    if fit.left_out or counts.lacking_at_visits or counts.set_aside_lacking or panel.many_outcomes:
        return f"{text}, which assumes that values are missing at random (Little and Rubin 2019)."
    return (
        f"{text}, which uses every observed value and assumes that the others are missing at random"
        " (Little and Rubin 2019)."
    )


def _by_group(panel: Panel, fit: Description) -> Iterator[str]:
    groups = fit.groups
    if shared := [panel.slot_names[slot] for slot in groups.shared if slot < len(panel.slots)]:
        yield f"Too few had {listed(shared, 6)} for that, so the groups shared its regression on the other values."
    if fit.own_slopes and panel.focus:
        yield (
            f"In predicting missing values, the slopes on {listed(fit.own_slopes, 12)} could differ with"
            f" {panel.focus.name}; estimates are the least-squares coefficients of the model without those differences."
        )


def _inference(panel: Panel, fit: Description) -> str:
    spec = panel.spec
    is_normal = spec.degrees_of_freedom == "normal"
    if fit.errors == "completed_data":
        who = "still eligible at it" if spec.eligible_until else "who had not had the event by then"
        return (
            f"Estimates at each visit describe those {who}: they are least squares{completed_variance_text(panel)} on"
            " values completed by their conditional means, and the delta method allowed for the completion."
        )
    if fit.errors == "clustered":
        what = "Standard errors" if is_normal else "Standard errors and degrees of freedom"
        return f"{what} allowed for clustering by {fit.clustered_by} (Bell and McCaffrey 2002)."
    if spec.known_covariance and fit.errors in ("observed", "expected", "kenward_roger"):
        return (
            f"Standard errors took the covariance as known, and {words.level_text(panel)} intervals were normal ones."
        )
    if fit.errors == "robust":
        errors = f"were {UNEQUAL_SPREADS}"
        source = "Bell and McCaffrey 2002"
    elif fit.errors == "delta_method":
        errors = "came from the delta method"
        source = "Barnard and Rubin 1999"
    else:
        errors = STANDARD_ERRORS[fit.errors]
        source = "Satterthwaite 1946"
    reference = (
        "the normal distribution" if is_normal else f"t distributions with approximate degrees of freedom ({source})"
    )
    if fit.corrects_small_sample:
        reference += ", and were widened for any outcome with few values beside those that it borrows from"
    return f"Standard errors {errors}, and {words.level_text(panel)} intervals used {reference}."
