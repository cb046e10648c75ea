"""A methods paragraph for a manuscript, and what is needed to repeat the analysis."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fimlreport import __version__
from fimlreport.analysis.provenance import provenance
from fimlreport.analysis.session import Analysis
from fimlreport.data.spec import Spec
from fimlreport.data.spec.options import many
from fimlreport.data.spec.study_file import to_yaml
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Listing, Paragraph
from fimlreport.display.effects import scale_remark
from fimlreport.display.references import REFERENCES
from fimlreport.display.sections import weighting
from fimlreport.display.sections.association import MODELS
from fimlreport.display.sections.imputation import model_text
from fimlreport.display.sections.limits import limits_text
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


def methods_blocks(text: str, record: Mapping[str, Any], spec: Spec) -> Iterator[Block]:
    """The paragraph, the works that it cites, and the provenance `record`."""
    yield Paragraph(text)
    yield Folded(
        "References",
        [Paragraph(entry) for key, entry in sorted(REFERENCES.items()) if re.search(rf"(\(|; ){key}", text)],
    )
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    repeat = [
        Paragraph(f"{versions}." + f" Seed {record.get('seed')}." * ("seed" in record), "Versions."),
        Paragraph(record["data_sha256"], "SHA-256 of the data."),
    ]
    yield Folded("Versions, checksum and study file", [*repeat, Listing(shareable(spec))])


def shareable(spec: Spec) -> str:
    """The study file without its folders, or any ids that it lists."""
    keys = spec.with_paths(lambda path: Path(path.name)).keys()
    for own in [keys, *keys.get("scenarios", {}).values()] * (not spec.include_participants):
        subset = own["subset"] if isinstance(own.get("subset"), dict) else {}
        for name in {spec.id, spec.sample, own.get("id"), own.get("sample")}.intersection(subset):
            subset[name] = f"({counted(len(many(subset[name])), 'id')}, not shown)"
    return to_yaml(keys)


def _sentences(analysis: Analysis) -> Iterator[str]:
    panel, spec, model = analysis.panel, analysis.panel.spec, analysis.fiml.joint
    what = words.outcomes_text(panel) + f" at {counted(len(panel.visits), 'visit')}" * bool(panel.visits)
    missing, single = words.percent(1 - panel.seen.sum() / panel.due.sum()), len(panel.slots) == 1
    analysed, read = int(panel.analysed.sum()), counted(panel.participants_read, "participant")
    who = (
        read
        if analysed == panel.participants_read
        else f"the {analysed:,} of {read} who had {'a' if single else 'at least one'} value"
    )
    if len(panel.y) < panel.participants_read or panel.unmodelled:
        who = f"{analysed:,} of {read}"
    whole = f"{panel.complete.sum():,} had every value{' within its limits' * panel.beyond_limits}, and " * (not single)
    yield f"We analysed {what} in {who}; {whole}{missing} of planned values were missing.{scale_remark(panel)}"
    for part in panel.set_aside:
        if part.participants:
            yield (
                f"We left out {counted(part.participants, 'participant')} whose"
                f" {part.reason.replace(' is ', ' was ', 1)}."
            )
    if spec.baseline:
        yield f"Outcomes were analysed as change from {spec.baseline}, with that value as a predictor."
    own = f"each {'visit' if len(panel.outcomes) == 1 else 'outcome at each visit'}" if panel.visits else "each outcome"
    own = f" for {own}" * (not single)
    mean = (
        f"the terms {spec.formula}"
        if spec.formula
        else f"effects of {listed(panel.predictors, 20)}{own}"
        if panel.predictors
        else f"a mean{own}"
    )
    kind = (
        "mixed model for repeated measures"
        if panel.visits
        else "linear regression"
        if single
        else "multivariate normal regression"
    )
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
    if spec.eligible_until:
        yield (
            "Estimates at each visit describe those still eligible at it: they are least squares on values completed by"
            " their conditional means, with delta-method standard errors."
        )
    elif analysis.fiml.modelled:
        df = " and observed-data degrees of freedom (Barnard and Rubin 1999)" * (spec.degrees_of_freedom != "normal")
        yield (
            f"Participants with missing {listed(analysis.fiml.modelled, joiner='or')} were kept by modelling it jointly"
            f" with the outcomes, with delta-method standard errors{df}."
        )
    elif spec.cluster:
        df = " and degrees of freedom" * (spec.degrees_of_freedom != "normal")
        yield f"Standard errors{df} allowed for clustering by {spec.cluster} (Bell and McCaffrey 2002)."
    else:
        reference = (
            "the normal distribution"
            if spec.degrees_of_freedom == "normal"
            else "t distributions with approximate degrees of freedom (Satterthwaite 1946)"
        )
        if not analysis.fiml.auxiliary and analysis.fiml.inference.lowers_df(analysis.fiml.rows):
            reference += ", lowered for any outcome with few values beside those that it borrows from"
        yield (
            f"Standard errors {STANDARD_ERRORS[analysis.fiml.standard_errors]}, and {words.level_text(panel)} intervals"
            f" used {reference}."
        )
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
        terms, ties = (
            listed((":".join(term) for term in clinical.terms), 20),
            " with Efron's ties" * (clinical.family == "cox"),
        )
        hazard = ", whose model held the event and the Nelson-Aalen hazard (White and Royston 2009)" * bool(ties)
        yield (
            f"We related {clinical.label} to {terms} by {MODELS[clinical.family]}{ties}, among complete"
            f" cases{f' and in the imputed data{hazard}' * analysis.imputed}."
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
    yield f"Intervals and p-values were not adjusted for multiple comparisons. Analyses used fimlreport {__version__}."
