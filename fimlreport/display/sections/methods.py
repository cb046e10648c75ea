"""A methods paragraph for a manuscript."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block
from fimlreport.display.effects import scale_remark
from fimlreport.display.sections import weighting
from fimlreport.display.sections.association import MODELS, response_text
from fimlreport.display.sections.imputation_text import imputation_sentences, model_text
from fimlreport.display.sections.likelihood_text import UNEQUAL_SPREADS, completed_variance_text, likelihood_sentences
from fimlreport.display.sections.reproducibility import methods_blocks
from fimlreport.display.sections.scales import model_sentences
from fimlreport.display.sections.sensitivity.methods_text import sensitivity_sentences
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import counted, listed
from fimlreport.results.provenance import provenance
from fimlreport.version import __version__


def methods(analysis: Analysis) -> Iterator[Block]:
    """Yield a methods paragraph for a manuscript, with its references and provenance."""
    yield from methods_blocks(" ".join(_sentences(analysis)), provenance(analysis.panel), analysis.panel.spec)


def _sentences(analysis: Analysis) -> Iterator[str]:
    """Yield the paragraph's sentences, with the lead method first."""
    yield from _data(analysis)
    yield from _lead(analysis)
    fits = [likelihood_sentences(analysis), _imputation(analysis)]
    for sentences in reversed(fits) if analysis.primary == "mi" else fits:
        yield from sentences
    yield from model_sentences(analysis.panel)
    yield from _association(analysis)
    yield from _further_methods(analysis)
    yield f"Intervals and p-values were not adjusted for multiple comparisons. Analyses used fimlreport {__version__}."


def _data(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    spec = panel.spec
    what = words.outcomes_text(panel)
    if panel.visits:
        what += f" at {counted(len(panel.visits), 'visit')}"
    single = len(panel.slots) == 1
    analysed = int(analysis.analysed.sum())
    who = counted(panel.participants_read, "participant")
    if len(panel.y) < panel.participants_read or analysed < panel.seen.any(axis=1).sum():
        who = f"{analysed:,} of {who}"
    elif analysed < panel.participants_read:
        who = f"the {analysed:,} of {who} who had {'a' if single else 'at least one'} value"
    whole = "" if single else f"{panel.complete.sum():,} had {words.every_value(panel)}, and "
    missing = words.percent(panel.as_recorded.share_missing)
    yield f"We analysed {what} in {who}; {whole}{missing} of planned values were missing.{scale_remark(panel)}"
    for part in panel.set_aside:
        if part.participants:
            yield f"We left out {counted(part.participants, 'participant')} whose {part.subject} was {part.state}."
    if spec.baseline:
        yield f"Outcomes were analysed as change from {spec.baseline}, with that value as a predictor."


def _lead(analysis: Analysis) -> Iterator[str]:
    """Say which analysis was the primary one, unless it is the likelihood fit that is described next."""
    panel = analysis.panel
    lead = analysis.primary
    if lead in LIKELIHOODS and not panel.spec.primary:
        return
    text = f"The primary analysis was by {words.method_name(lead, True)}"
    if lead == "mi" and (lacking := int((analysis.analysed & ~panel.known).sum())):
        text += f", which kept the {counted(lacking, 'participant')} with missing {listed(panel.lacking, joiner='or')}"
    yield f"{text}."


def _imputation(analysis: Analysis) -> Iterator[str]:
    if not analysis.imputed:
        return
    panel = analysis.panel
    mi = analysis.mi
    chosen = "" if mi.asked else ", a number set by the Monte Carlo error (von Hippel 2020),"
    drawn = (
        ""
        if mi.imputations.sampler.steps
        else ", with parameters from the large-sample approximation to their posterior"
    )
    yield f"We drew {mi.imputations.m:,} imputations{chosen} from {model_text(mi)} (Schafer 1997){drawn}."
    yield from imputation_sentences(mi, cited=True)
    yield (
        f"We analysed each by least squares{' at each visit' if panel.visits else ''}{completed_variance_text(panel)},"
        " and pooled the results (Rubin 1987; Barnard and Rubin 1999), which assumes that values are missing at random."
    )
    if analysis.primary == "mi" and not analysis.design.separate:
        yield "The formula's own coefficients came from least squares on all visits together, with robust errors."


def _association(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    clinical = panel.clinical
    if clinical is None:
        return
    terms = listed((":".join(term) for term in clinical.terms), 20)
    ties = " with Efron's ties" if clinical.family == "cox" else ""
    where = "among complete cases and in the imputed data" if analysis.imputed else "among complete cases"
    yield f"We related {response_text(clinical)} to {terms} by {MODELS[clinical.family]}{ties}, {where}."
    if clinical.left_out:
        yield (
            f"That was a landmark analysis of those still at risk at {clinical.landmark} (Anderson and others 1983),"
            f" which left out {clinical.left_out:,} whose follow-up had ended by then."
        )
    if panel.spec.cluster:
        sources = "Lin and Wei 1989; Bell and McCaffrey 2002" if ties else "Bell and McCaffrey 2002"
        yield f"Its standard errors and degrees of freedom allowed for clustering by {panel.spec.cluster} ({sources})."
    elif clinical.family == "gaussian" and analysis.imputed and spreads_may_differ(panel.spec):
        yield f"In the imputed data its standard errors were {UNEQUAL_SPREADS}."


def _further_methods(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    if analysis.weighted and any(own.models for own in analysis.ipw.slots):
        options = analysis.ipw.options
        form = ", in doubly robust form (Bang and Robins 2005)" if options.doubly_robust else ""
        form += f", truncated at their {options.truncate:g} quantile" if options.truncate else ""
        yield (
            f"We {'fitted' if analysis.primary == analysis.ipw.method else 'also fitted'} least squares with stabilised"
            f" inverse-probability weights (Robins and others 1995){form}, from {weighting.model_text(analysis.ipw)};"
            " sandwich standard errors allowed for estimating the weights."
        )
    opening = "We" if analysis.primary.endswith("_case") else "For comparison we"
    yield f"{opening} analysed the complete cases, and each value's available cases."
    yield from sensitivity_sentences(analysis)
    if "selection" in analysis.results and len(analysis.result("selection").estimates):
        yield (
            f"We fitted selection models in which the log odds of {'dropout' if panel.visits else 'a missing value'}"
            " rose with the unseen value by a range of fixed amounts (Diggle and Kenward 1994)."
        )
    if analysis.missingness.associations.little_test:
        yield "We tested whether the outcomes' means differed between patterns of missing values (Little 1988)."
