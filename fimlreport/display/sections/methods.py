"""A methods paragraph for a manuscript."""

from collections.abc import Iterator

from fimlreport import __version__
from fimlreport.analysis.provenance import provenance
from fimlreport.analysis.session import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block
from fimlreport.display.effects import scale_remark
from fimlreport.display.sections import weighting
from fimlreport.display.sections.association import MODELS, response_text
from fimlreport.display.sections.imputation import model_text
from fimlreport.display.sections.limits import limits_text
from fimlreport.display.sections.record import methods_blocks
from fimlreport.display.sections.scales import model_sentences
from fimlreport.display.sections.sensitivity.writing import sensitivity_sentences
from fimlreport.notes import counted, listed

STANDARD_ERRORS = {
    "observed": (
        "came from the observed information, which allows for estimating the covariance (Kenward and Molenberghs 1998)"
    ),
    "expected": "came from the expected information",
    "sandwich": "were of the sandwich type (White 1982)",
    "kenward_roger": "were adjusted for small samples (Kenward and Roger 1997)",
}


def methods(analysis: Analysis) -> Iterator[Block]:
    yield from methods_blocks(" ".join(_sentences(analysis)), provenance(analysis.panel), analysis.panel.spec)


def _sentences(analysis: Analysis) -> Iterator[str]:
    yield from _data(analysis.panel)
    yield from _model(analysis)
    yield from model_sentences(analysis.panel)
    yield _inference(analysis)
    yield from _further_methods(analysis)
    yield f"Intervals and p-values were not adjusted for multiple comparisons. Analyses used fimlreport {__version__}."


def _data(panel: Panel) -> Iterator[str]:
    spec = panel.spec
    what = words.outcomes_text(panel) + f" at {counted(len(panel.visits), 'visit')}" * bool(panel.visits)
    missing, single = words.percent(panel.share_missing), len(panel.slots) == 1
    analysed, read = int(panel.analysed.sum()), counted(panel.participants_read, "participant")
    who = (
        read
        if analysed == panel.participants_read
        else f"the {analysed:,} of {read} who had {'a' if single else 'at least one'} value"
    )
    if len(panel.y) < panel.participants_read or panel.unmodelled:
        who = f"{analysed:,} of {read}"
    whole = f"{panel.complete.sum():,} had {words.every_value(panel)}, and " * (not single)
    yield f"We analysed {what} in {who}; {whole}{missing} of planned values were missing.{scale_remark(panel)}"
    for part in panel.set_aside:
        if part.participants:
            yield (
                f"We left out {counted(part.participants, 'participant')} whose"
                f" {part.reason.replace(' is ', ' was ', 1)}."
            )
    if spec.baseline:
        yield f"Outcomes were analysed as change from {spec.baseline}, with that value as a predictor."


def _mean_text(panel: Panel) -> str:
    if panel.spec.formula:
        return f"the terms {panel.spec.formula}"
    mean = f"effects of {listed(panel.predictors, 20)}" if panel.predictors else "a mean"
    if len(panel.slots) == 1:
        return mean
    if not panel.visits:
        return f"{mean} for each outcome"
    return f"{mean} for each {'visit' if len(panel.outcomes) == 1 else 'outcome at each visit'}"


def _model(analysis: Analysis) -> Iterator[str]:
    panel, spec, model = analysis.panel, analysis.panel.spec, analysis.fiml.joint
    single, mean = len(panel.slots) == 1, _mean_text(panel)
    regression = "linear regression" if single else "multivariate normal regression"
    kind = "mixed model for repeated measures" if panel.visits else regression
    spread = "a variance" if single else f"{words.article(words.structure_text(model.structure))} covariance"
    spread = f" and {spread}" * (not single or bool(spec.covariance_by))
    yield (
        f"We fitted a {kind}, with"
        f" {mean}{spread}{f' for each level of {spec.covariance_by}' * bool(spec.covariance_by)}, by full-information"
        f" {'restricted ' * (spec.likelihood == 'reml')}maximum likelihood (FIML), which uses every observed value and"
        " assumes that the others are missing at random (Little and Rubin 2019)."
    )
    if panel.beyond_limits and "censored" in analysis.results:
        joint = ", with their joint probabilities by numerical integration (Genz 1992)"
        joint *= bool((panel.under != 0).sum(axis=1).max() > 2)
        yield f"{limits_text(panel)} These entered the likelihood as censored (Tobin 1958){joint}."
    if model.rejected:
        remedy = "a ridge prior worth one participant (Schafer 1997)" if model.ridge else "that simpler structure"
        yield f"The {words.structure_text(model.rejected[0])} covariance had no regular maximum, so we used {remedy}."


def _inference(analysis: Analysis) -> str:
    panel, spec = analysis.panel, analysis.panel.spec
    if spec.eligible_until:
        return (
            "Estimates at each visit describe those still eligible at it: they are least squares on values completed by"
            " their conditional means, with delta-method standard errors."
        )
    if analysis.fiml.modelled:
        df = " and observed-data degrees of freedom (Barnard and Rubin 1999)" * (spec.degrees_of_freedom != "normal")
        return (
            f"Participants with missing {listed(analysis.fiml.modelled, joiner='or')} were kept by modelling it jointly"
            f" with the outcomes, with delta-method standard errors{df}."
        )
    if spec.cluster:
        df = " and degrees of freedom" * (spec.degrees_of_freedom != "normal")
        return f"Standard errors{df} allowed for clustering by {spec.cluster} (Bell and McCaffrey 2002)."
    reference = (
        "the normal distribution"
        if spec.degrees_of_freedom == "normal"
        else "t distributions with approximate degrees of freedom (Satterthwaite 1946)"
    )
    if analysis.fiml.corrects_small_sample:
        reference += ", and were widened for any outcome with few values beside those that it borrows from"
    return (
        f"Standard errors {STANDARD_ERRORS[analysis.fiml.standard_errors]}, and {words.level_text(panel)} intervals"
        f" used {reference}."
    )


def _further_methods(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    if panel.unmodelled:
        yield f"The likelihood left out participants with missing {listed(panel.unmodelled, joiner='or')}."
    if "fiml_auxiliary" in analysis.results or analysis.fiml.auxiliary:
        yield f"The primary analysis added {listed(panel.auxiliary, 12)} as auxiliary information (Graham 2003)."
    if analysis.imputed:
        chosen = "" if analysis.mi.asked else ", a number set by the Monte Carlo error (von Hippel 2020),"
        drawn = " with parameters from the large-sample approximation to their posterior," * (
            not analysis.mi.imputations.sampler.steps
        )
        yield (
            f"We drew {analysis.mi.imputations.m:,} imputations{chosen} from {model_text(analysis.mi)} (Schafer"
            f" 1997),{drawn} analysed each by least squares, and pooled the results (Rubin 1987; Barnard and Rubin"
            " 1999)."
        )
    if clinical := panel.clinical:
        terms = listed((":".join(term) for term in clinical.terms), 20)
        ties = " with Efron's ties" * (clinical.family == "cox")
        hazard = ", whose model held the event and the Nelson-Aalen hazard (White and Royston 2009)" * bool(ties)
        yield (
            f"We related {response_text(clinical)} to {terms} by {MODELS[clinical.family]}{ties}, among complete"
            f" cases{f' and in the imputed data{hazard}' * analysis.imputed}."
        )
        if clinical.left_out:
            yield (
                f"That was a landmark analysis of those still at risk at {clinical.landmark} (Anderson and others"
                f" 1983), which left out {clinical.left_out:,} whose follow-up had ended by then."
            )
    if "ipw" in analysis.results and any(own.models for own in analysis.ipw.slots):
        options = analysis.ipw.options
        form = ", in doubly robust form (Bang and Robins 2005)" * options.doubly_robust
        form += f", truncated at their {options.truncate:g} quantile" if options.truncate else ""
        yield (
            f"We also fitted least squares with stabilised inverse-probability weights (Robins and others 1995){form},"
            f" from {weighting.model_text(analysis.ipw)}; sandwich standard errors allowed for estimating the weights."
        )
    yield "For comparison we analysed the complete cases, and each value's available cases."
    yield from sensitivity_sentences(analysis)
    if "selection" in analysis.results and len(analysis.result("selection").estimates):
        yield (
            f"We fitted selection models in which the log odds of {'dropout' if panel.visits else 'a missing value'}"
            " rose with the unseen value by a range of fixed amounts (Diggle and Kenward 1994)."
        )
    if analysis.missingness.associations.little_test:
        yield "We tested whether the outcomes' means differed between patterns of missing values (Little 1988)."
