"""The sensitivity analyses in a methods paragraph."""

from collections.abc import Iterator

from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.effects import about_means
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.notes import counted, listed
from fimlreport.record.study import Record


def sensitivity_sentences(record: Record) -> Iterator[str]:
    """Describe the delta adjustment and the selection model, if they ran."""
    yield from _delta(record)
    if record.procedures.selection:
        yield (
            f"We fitted selection models in which the log odds of"
            f" {'dropout' if record.panel.visits else 'a missing value'} changed with the unseen value by assumed"
            " amounts (Diggle and Kenward 1994)."
        )


def _delta(record: Record) -> Iterator[str]:
    panel = record.panel
    procedures = record.procedures
    opening = "In a pattern-mixture sensitivity analysis (Little and Rubin 2019) we added an assumed amount to"
    if procedures.shifts:
        shifted = []
        for shift in procedures.shifts:
            unit = shift_text.per(panel, shift)
            shifted.append(f"{shift_text.whose(panel, shift)}{',' if unit else ''}{unit}")
        outcomes = options_of(panel).outcomes
        only = f", in {listed(outcomes)} only" if outcomes else ""
        solved = (
            "" if about_means(panel) else ", and solved for the amount at which a limit of the interval reached zero"
        )
        yield f"{opening} {listed(shifted, 3, 'and then to')}{only}{solved}."
    if procedures.association_shifted and procedures.shifts:
        yield "We also refitted the association with such an amount added to the imputed assays."
    elif procedures.association_shifted:
        yield f"{opening} the imputed assays, and refitted the association."


def reference_sentences(record: Record) -> Iterator[str]:
    """Describe the reference-based methods, if any ran."""
    if (reference := record.procedures.reference) is None:
        return
    panel = record.panel
    arm = options_of(panel).reference
    names = listed(words.method_name(name, True) for name in reference.methods)
    if not reference.leavers:
        yield f"Nobody to whom it applied dropped out, so imputation by {names} assumed only missing at random."
        return
    how = "conditional means and jackknife standard errors (Wolbers et al. 2022)"
    if reference.m:
        how = f"{reference.m:,} imputations and Rubin's rules"
    yield (
        f"For {counted(reference.leavers, 'participant')} outside {arm}, we imputed the values after dropout by"
        f" {names}, with {arm} as the reference (Carpenter et al. 2013), using {how}."
    )
    if selection := shift_text.selection_text(panel):
        yield f"That applied only where {selection}; other dropout was taken as missing at random."
