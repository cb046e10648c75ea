"""A methods paragraph for a manuscript."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block
from fimlreport.display.effects import scale_remark
from fimlreport.display.sections import weighting
from fimlreport.display.sections.association import MODELS, model_columns_text, response_text
from fimlreport.display.sections.imputation_text import imputation_sentences, model_text
from fimlreport.display.sections.likelihood_text import (
    UNEQUAL_SPREADS,
    completed_variance_text,
    likelihood_sentences,
    mean_text,
)
from fimlreport.display.sections.limits import limits_text
from fimlreport.display.sections.relations import sentences as relations_text
from fimlreport.display.sections.reproducibility import methods_blocks
from fimlreport.display.sections.scales import model_sentences
from fimlreport.display.sections.sensitivity.methods_text import reference_sentences, sensitivity_sentences
from fimlreport.display.wording import wording_of
from fimlreport.methods.registry import LIKELIHOODS, REFERENCE_BASED
from fimlreport.models.regression import spreads_may_differ
from fimlreport.notes import counted, listed
from fimlreport.record.study import Record, record_of
from fimlreport.results.provenance import provenance
from fimlreport.version import __version__


def methods(analysis: Analysis) -> Iterator[Block]:
    """Yield a methods paragraph for a manuscript, with its references and provenance."""
    paragraph = " ".join(methods_sentences(record_of(analysis)))
    yield from methods_blocks(paragraph, provenance(analysis.panel), analysis.panel.spec)


def methods_sentences(record: Record) -> Iterator[str]:
    """Yield the paragraph's sentences, with the lead method first."""
    yield from _participants(record)
    yield from _missing_data(record)
    lead = record.procedures.lead
    if lead not in LIKELIHOODS or record.panel.spec.primary:
        yield _primary(record)
    parts = {
        LIKELIHOODS: likelihood_sentences(record),
        ("mi",): _imputation(record),
        ("ipw",): _weighting(record),
        ("complete_case", "available_case"): _least_squares(record),
        tuple(REFERENCE_BASED): reference_sentences(record),
    }
    for methods_described in sorted(parts, key=lambda names: lead not in names):
        yield from parts[methods_described]
    yield from model_sentences(record.panel, by_likelihood=record.procedures.likelihood is not None)
    yield from _association(record)
    yield from relations_text.methods_sentences(record)
    yield from sensitivity_sentences(record)
    if record.procedures.little_test:
        yield "We tested whether the outcomes' means differed between patterns of missing values (Little 1988)."
    yield relations_text.multiplicity_sentence(record.procedures.multiplicity)
    yield f"Analyses used fimlreport {__version__}."


def _outcomes(record: Record) -> str:
    """Name the outcomes that anyone has, each with the number of visits at which it was measured."""
    panel = record.panel
    visits = {name: count for name, count in record.counts.visits.items() if count}
    if not panel.visits:
        return words.outcomes_text(panel, [name for name in panel.outcomes if name not in record.counts.never_measured])
    after = f" after {words.baseline_text(panel)}" if panel.spec.baseline else ""
    fewest = min(visits.values())
    most = max(visits.values())
    if fewest == most:
        return f"{words.outcomes_text(panel, list(visits))} at {counted(most, 'visit')}{after}"
    if len(visits) > words.MOST_NAMED:
        return f"{len(visits)} outcomes, each at {fewest} to {most} visits{after},"
    return listed(f"{name} at {counted(count, 'visit')}" for name, count in visits.items()) + after


def _participants(record: Record) -> Iterator[str]:
    """Account for everyone in the table."""
    panel = record.panel
    counts = record.counts
    who = words.some_of(counts.analysed, counts.read)
    yield f"We analysed {_outcomes(record)} in {who}.{scale_remark(panel)}"
    if panel.spec.windows:
        yield words.windows_sentence(panel)
    if panel.spec.baseline:
        which = "each outcome's own value then as its" if panel.baselines else "that value as a"
        yield f"Outcomes were analysed as change from {words.baseline_text(panel)}, with {which} predictor."
    yield from filter(None, (words.left_out_sentence(panel, part) for part in counts.set_aside))
    if without := counts.included - counts.with_outcome:
        after = f" after {words.baseline_text(panel)}" if panel.spec.baseline else ""
        opening = "A further" if counts.included < counts.read else f"Of the {counts.read:,},"
        yield f"{opening} {without:,} had no outcome value{after}."


def _missing_data(record: Record) -> Iterator[str]:
    """Say what was missing, of the outcomes and of the predictors."""
    panel = record.panel
    counts = record.counts
    among = ""
    if counts.included < counts.read:
        among = f" of the {counted(counts.included, 'participant')} not left out"
    elif counts.analysed < counts.read:
        among = f" of all {counted(counts.read, 'participant')}"
    planned = f"{counts.planned_values:,} planned outcome values{among}"
    if counts.missing_values:
        verb = "was" if counts.missing_values == 1 else "were"
        lost = words.lost_text(counts.has_values_set_aside)
        yield f"Of the {planned}, {counts.missing_values:,} ({words.percent(counts.share_missing)}) {verb} {lost}."
    else:
        yield f"All {planned} were {'assayed' if panel.beyond_limits else 'measured'}."
    if counts.never_measured:
        yield f"That does not count {listed(counts.never_measured)}, which nobody had."
    if panel.eligible is not None:
        end = "eligibility ended" if panel.spec.eligible_until else "event"
        yield f"No value was planned after a participant's {end}."
    if panel.beyond_limits:
        yield limits_text(counts)
    if counts.lacking:
        each = (f"{name} for {counted(count, 'participant')}" for name, count in counts.lacking.items())
        yield f"Of the predictors, we lacked {listed(each, 12)}."
    if counts.complete < counts.analysed:
        complete = counted(counts.complete, "participant") if counts.complete else "no participant"
        yield f"In all, {complete} had {wording_of(panel).every_value}."


def _primary(record: Record) -> str:
    counts = record.counts
    lead = record.procedures.lead
    if lead == "mi" and record.procedures.imputation is None:
        return f"There was nothing to impute, so the primary analysis was {_completed_analysis(record.panel)}."
    text = f"The primary analysis was by {words.method_name(lead, True)}"
    if counts.kept_though_lacking:
        who = counted(counts.kept_though_lacking, "participant")
        text += f", which kept {who} with missing {listed(counts.lacking, joiner='or')}"
    return f"{text}."


def _regression_text(panel: Panel) -> str:
    """Describe least squares at each slot, as in 'least squares, with effects of arm for each visit'."""
    if panel.crossover:
        return f"least squares within participants, with {mean_text(panel)}"
    return f"least squares{' at each visit' if panel.spec.formula and panel.visits else ''}, with {mean_text(panel)}"


def _completed_analysis(panel: Panel) -> str:
    variance = completed_variance_text(panel)
    return f"by {_regression_text(panel)}{' and' if variance else ''}{variance}"


def _imputation(record: Record) -> Iterator[str]:
    if (imputation := record.procedures.imputation) is None:
        return
    panel = record.panel
    leads = record.procedures.lead == "mi"
    chosen = ", a number set by the Monte Carlo error (von Hippel 2020)," if imputation.m_was_chosen else ""
    drawn = ""
    if imputation.approximate:
        drawn = ", with parameters from the large-sample approximation to their posterior"
    yield (
        f"We {'drew' if leads else 'also drew'} {imputation.m:,} imputations{chosen} from"
        f" {model_text(panel, imputation)} (Schafer 1997){drawn}."
    )
    yield from imputation_sentences(panel, imputation, cited=True)
    yield (
        f"We analysed each {_completed_analysis(panel)}, and pooled the results (Rubin 1987; Barnard and Rubin 1999),"
        " which assumes that values are missing at random."
    )
    if leads and record.procedures.has_own_coefficients and panel.visits and not panel.crossover:
        yield "The formula's own coefficients came from least squares on all visits together, with robust errors."


def _weighting(record: Record) -> Iterator[str]:
    leads = record.procedures.lead == "ipw"
    regression = _regression_text(record.panel)
    if (weights := record.procedures.weighting) is None:
        if leads:
            yield f"No value needed a weight, so that was {regression}, and sandwich standard errors."
        return
    form = ", in doubly robust form (Bang and Robins 2005)" if weights.doubly_robust else ""
    if weights.truncated_at:
        form += f", truncated at their {weights.truncated_at:g} quantile"
    fitted = f"fitted {regression}, and" if leads else "also fitted least squares"
    yield (
        f"We {fitted} with stabilised inverse-probability weights (Robins and others 1995){form}, from"
        f" {weighting.model_text(record.panel, weights)}; sandwich standard errors allowed for estimating the weights."
    )
    if weights.positivity_fails:
        yield f"Positivity failed for {listed(weights.positivity_fails)}, where weighting gave no estimate."


def _least_squares(record: Record) -> Iterator[str]:
    """Describe the complete and the available cases, which a report always has."""
    counts = record.counts
    lead = record.procedures.lead
    if lead == "complete_case":
        how = f"by {_regression_text(record.panel)}"
        if record.procedures.ties_visits:
            how = f"by a mixed model for repeated measures, with {mean_text(record.panel)}"
        who = counted(counts.complete, "participant")
        yield f"We analysed the {who} with {wording_of(record.panel).every_value} {how}."
    elif lead == "available_case":
        yield f"We analysed each value among all who had it and every predictor, by {_regression_text(record.panel)}."
    if counts.complete == counts.included:
        return
    compared = {}
    if counts.complete:
        compared["complete_case"] = "the complete cases"
    if len(record.panel.slots) > 1:
        compared["available_case"] = "each value's available cases"
    if others := [text for method, text in compared.items() if method != lead]:
        yield f"For comparison we analysed {', and '.join(others)}."


def _association(record: Record) -> Iterator[str]:
    panel = record.panel
    if (clinical := panel.clinical) is None:
        return
    terms = listed((":".join(term) for term in clinical.terms), 20)
    ties = " with Efron's ties" if clinical.family == "cox" else ""
    text = f"We related {response_text(clinical)} to {terms} by {MODELS[clinical.family]}{ties}"
    if not record.association:
        yield f"{text}, which gave no estimate to report."
        return
    finding = record.association[0]
    imputed = record.procedures.imputation is not None and finding.measured < finding.due
    yield f"{text}, among the {model_columns_text(finding.measured)}{' and in the imputed data' if imputed else ''}."
    if clinical.left_out:
        yield (
            f"That was a landmark analysis of those still at risk at {clinical.landmark} (Anderson and others 1983),"
            f" which left out {clinical.left_out:,} whose follow-up had ended by then."
        )
    if panel.spec.related_by:
        sources = "Lin and Wei 1989; Bell and McCaffrey 2002" if ties else "Bell and McCaffrey 2002"
        clustering = f"clustering by {panel.spec.related_by}"
        yield f"Its standard errors and degrees of freedom allowed for {clustering} ({sources})."
    elif clinical.family == "gaussian" and "mi" in record.procedures.ran and spreads_may_differ(panel.spec):
        yield f"{'In the imputed data its' if imputed else 'Its'} standard errors were {UNEQUAL_SPREADS}."
